"""`einsum`: a sequence of pairwise contractions, in the order that a path gives."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import opt_einsum

from tfc.frontend.core.array import Array
from tfc.frontend.core.broadcasting import common_size, stretch
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import DTypeLike, as_dtype, cast, result_type
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.trace import SizeScope, current_trace
from tfc.frontend.functions.diagonals import diagonal
from tfc.frontend.functions.manipulation import permuted
from tfc.frontend.functions.products import contract, working_dtype
from tfc.frontend.functions.subscripts import Labels, parse_einsum
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.errors import ArgumentError
from tfc.ir.types import BOOL, Shapes

# What the search for a path takes a size to be, where no call has shown it.
_TYPICAL_SIZE = 32
# A path is sought again for sizes at which it takes so many operations, and so many times those of the best.
_WORTH_A_COMPILE, _MAX_REGRET = 10**8, 4

Path = Sequence[Sequence[int]]


class _Term(NamedTuple):
    array: Array
    labels: Labels


@numpy_function
def einsum(*operands: Any, optimize: Any = "auto", dtype: DTypeLike = None) -> Array:
    """Einstein summation, with any number of operands and labels.

    `optimize` is "auto" or another of opt_einsum's methods, a list of pairs, or an optimiser from opt_einsum or
    cotengra. False contracts from left to right.
    """
    terms, output, sizes, dtype = normalized(operands, dtype)
    path = _path(optimize, [term.labels for term in terms], output, sizes)
    uses = Counter([*output, *(label for term in terms for label in term.labels)])

    def joined(x: _Term, y: _Term) -> _Term:
        term = _contract_pair(_summed(x, uses), _summed(y, uses), uses)
        # A count of true products could wrap around to 0.
        return term._replace(array=cast(term.array != 0, term.array.dtype)) if dtype == BOOL else term

    for step in path:
        group = [terms.pop(position) for position in sorted(step, reverse=True)]
        terms.append(reduce(joined, reversed(group)))
    array, labels = _summed(terms[0], uses)
    return cast(permuted(array, tuple(labels.index(label) for label in output)), dtype)


def normalized(operands: Sequence[Any], dtype: DTypeLike) -> tuple[list[_Term], Labels, dict[Hashable, Dim], DTypeLike]:
    """Terms of one dtype, with no repeated or broadcast label. Then the output, the sizes and the result's dtype."""
    arrays, inputs, output = parse_einsum(operands)
    dtype = result_type(*arrays) if dtype is None else as_dtype(dtype)
    terms = [
        _without_repeats(_Term(cast(cast(x, dtype), working_dtype(dtype)), labels)) for x, labels in zip(arrays, inputs)
    ]
    terms, sizes = _with_one_size_per_label(terms)
    return terms, output, sizes, dtype


def _without_repeats(term: _Term) -> _Term:
    x, labels = term
    while repeated := [label for label, count in Counter(labels).items() if count > 1]:
        first = labels.index(repeated[0])
        second = labels.index(repeated[0], first + 1)
        square = tuple(x._type.shape[first if axis == second else axis] for axis in range(x.ndim))
        message = f"einsum: the axes of {x._type} with the label {repeated[0]!r} differ in size"
        x = diagonal(conform(x, square, message), 0, first, second)
        labels = (*(label for axis, label in enumerate(labels) if axis not in (first, second)), repeated[0])
    return _Term(x, labels)


def _with_one_size_per_label(terms: list[_Term]) -> tuple[list[_Term], dict[Hashable, Dim]]:
    found: dict[Hashable, list[Dim]] = defaultdict(list)
    for x, labels in terms:
        for label, size in zip(labels, x._type.shape):
            found[label].append(size)
    sizes = {label: common_size(candidates) for label, candidates in found.items()}
    stretched = []
    for i, (x, labels) in enumerate(terms):
        shape = tuple(sizes[label] for label in labels)
        message = f"einsum: operand {i} is {x._type}, but elsewhere its labels {labels} have the sizes {shape}"
        stretched.append(_Term(stretch(x, shape, message), labels))
    return stretched, sizes


def _summed(term: _Term, uses: Counter[Hashable]) -> _Term:
    """Sum over the labels that nothing else has."""
    axes = tuple(axis for axis, label in enumerate(term.labels) if uses[label] == 1)
    if not axes:
        return term
    return _Term(term.array.sum(axes, term.array.dtype), tuple(label for label in term.labels if uses[label] > 1))


def _contract_pair(x: _Term, y: _Term, uses: Counter[Hashable]) -> _Term:
    shared = [label for label in x.labels if label in y.labels]
    summed, batch = ([label for label in shared if (uses[label] == 2) == last] for last in (True, False))
    uses.subtract(shared)
    axes = (tuple(map(term.labels.index, group)) for group in (summed, batch) for term in (x, y))
    free = (label for term in (x, y) for label in term.labels if label not in shared)
    return _Term(contract("einsum", x.array, y.array, *axes), (*batch, *free))


def _path(optimize: Any, inputs: list[Labels], output: Labels, sizes: dict[Hashable, Dim]) -> Path:
    if isinstance(optimize, list | tuple):
        return checked_path(optimize, len(inputs))
    is_method = isinstance(optimize, str | bool) or optimize is None
    if optimize is False or (is_method and len(inputs) <= 2):
        return [range(len(inputs))]
    symbols = {label: opt_einsum.get_symbol(i) for i, label in enumerate(sizes)}
    spelled = ["".join(symbols[label] for label in labels) for labels in (*inputs, output)]
    subscripts, method = f"{','.join(spelled[:-1])}->{spelled[-1]}", optimize or "auto"

    def shapes_at(values: dict[str, Dim]) -> Shapes:
        return tuple(tuple(typical_size(sizes[label], values) for label in labels) for labels in inputs)

    def is_far_too_slow(values: dict[str, Dim]) -> bool:
        shapes = shapes_at(values)
        cost = _cost(subscripts, shapes, path)
        return cost > _WORTH_A_COMPILE and cost > _MAX_REGRET * _cost(
            subscripts, shapes, _search(subscripts, shapes, method)
        )

    scope = trace.scope if (trace := current_trace()) else SizeScope()
    search, known = _search if is_method else _search.__wrapped__, scope.example | scope.hints
    path = checked_path(search(subscripts, shapes_at(known), method), len(inputs))
    if is_method and not dims.symbols(sizes.values()).isdisjoint(known):
        scope.regrets.append(is_far_too_slow)
    return path


def typical_size(size: Dim, values: dict[str, Dim]) -> int:
    value = dims.substitute(size, values)
    if isinstance(value, int):
        return max(value, 1 if isinstance(size, int) else 2)  # A call with size 1 says little of the next.
    return max(dims.estimate(value, _TYPICAL_SIZE), 1)


def _cost(subscripts: str, shapes: Shapes, path: Path) -> int:
    return int(opt_einsum.contract_path(subscripts, *shapes, shapes=True, optimize=path)[1].opt_cost)


@lru_cache(maxsize=256)
def _search(subscripts: str, shapes: Shapes, optimize: Any) -> Path:
    try:
        return opt_einsum.contract_path(subscripts, *shapes, shapes=True, optimize=optimize)[0]
    except (KeyError, TypeError) as error:
        hint = 'Use "auto", "greedy", "optimal", a list of pairs, or an optimiser.'
        raise ArgumentError(f"einsum cannot use optimize={optimize!r}: {error}", hint) from error


def checked_path(path: Path, count: int) -> Path:
    path = [step for step in path if step != "einsum_path"]
    hint = "Each step lists positions among the operands that are left; its result goes to the end."
    for step in path:
        is_valid = isinstance(step, list | tuple) and 0 < len(set(step)) == len(step) and set(step) <= set(range(count))
        if not is_valid:
            raise ArgumentError(f"einsum: {step!r} is not a step of a path, with {count} operands left", hint)
        count -= len(step) - 1
    if count != 1:
        raise ArgumentError(f"einsum: the path leaves {count} operands", hint)
    return path
