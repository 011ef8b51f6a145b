"""Cutting a contraction into slices. cotengra chooses the path, and the labels that each slice fixes."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import opt_einsum

from tfc.frontend.functions.einsum import checked_path
from tfc.frontend.functions.subscripts import Labels
from tfc.interop.packages import require
from tfc.ir.errors import ArgumentError

# For each axis of an array, the value that a slice fixes, or None.
Position = tuple[int | None, ...]


class Slicing(NamedTuple):
    """`terms` has a letter for each axis of each operand, and last of the result. `fixed` are the sliced letters."""

    terms: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]
    fixed: tuple[tuple[str, int], ...]
    path: tuple[tuple[int, ...], ...]

    @property
    def count(self) -> int:  # type: ignore[override]
        return math.prod(size for _, size in self.fixed)

    def positions(self, number: int) -> list[Position]:
        """Where that slice lies in each operand, and in the result."""
        values = {}
        for letter, size in reversed(self.fixed):
            number, values[letter] = divmod(number, size)
        return [tuple(map(values.get, term)) for term in self.terms]

    def one_slice(self) -> tuple[str, list[tuple[int, ...]]]:
        """The subscripts and shapes that are the same for every slice."""
        fixed = dict(self.fixed)
        *inputs, output = ("".join(letter for letter in term if letter not in fixed) for term in self.terms)
        shapes = [
            tuple(size for letter, size in zip(term, shape) if letter not in fixed)
            for term, shape in zip(self.terms, self.shapes)
        ]
        return f"{','.join(inputs)}->{output}", shapes


def choose_slices(terms: Sequence[Labels], sizes: Mapping[Hashable, int], max_size: int, optimize: Any) -> Slicing:
    if isinstance(optimize, bool | None):
        optimize = _left_to_right(len(terms) - 1) if optimize is False else "auto"
    if isinstance(optimize, list | tuple):
        optimize = tuple(map(tuple, checked_path(optimize, len(terms) - 1)))
    # A search is random, so only one that is remembered gives the same slices, and needs no new compile.
    search = _search if isinstance(optimize, str | tuple) else _search.__wrapped__
    return search(_spelled(terms), tuple(tuple(sizes[label] for label in term) for term in terms), max_size, optimize)


def _left_to_right(count: int) -> list[tuple[int, ...]]:
    return [(0, left - 1 if left < count else 1) for left in range(count, 1, -1)]


def _spelled(terms: Sequence[Labels]) -> tuple[str, ...]:
    letters: dict[Hashable, str] = {}
    return tuple(
        "".join(letters.setdefault(label, opt_einsum.get_symbol(len(letters))) for label in term) for term in terms
    )


@lru_cache(maxsize=64)
def _search(terms: tuple[str, ...], shapes: tuple[tuple[int, ...], ...], max_size: int, optimize: Any) -> Slicing:
    cotengra = require("cotengra", "dask")
    inputs, output = [tuple(term) for term in terms[:-1]], tuple(terms[-1])
    sizes = {letter: size for term, shape in zip(terms, shapes) for letter, size in zip(term, shape)}
    if len(inputs) == 1:  # Nothing is larger than the operand.
        return Slicing(terms, shapes, (), ((0,),))
    try:
        tree = optimize
        if not isinstance(tree, cotengra.ContractionTree):
            tree = cotengra.array_contract_tree(inputs, output, sizes, optimize=optimize, canonicalize=False)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        hint = 'Use "auto", "greedy", a list of pairs, or an optimiser or a tree of cotengra.'
        raise ArgumentError(f"distributed.einsum cannot use optimize={optimize!r}: {error}", hint) from error
    theirs = [*tree.inputs, tree.output]
    if _spelled(theirs) != terms or tuple(tuple(map(tree.size_dict.get, term)) for term in theirs) != shapes:
        raise ArgumentError("the tree is of another contraction", "Build it from these subscripts and shapes.")
    if tree.max_size() > max_size:
        # A path that the caller gave is kept. Any other is improved for the slices as they are chosen.
        is_given = isinstance(optimize, tuple | cotengra.ContractionTree)
        tree = (tree.slice if is_given else tree.slice_and_reconfigure)(target_size=max_size)
    ours = {label: letter for term, spelled in zip(theirs, terms) for label, letter in zip(term, spelled)}
    # The result's letters change most slowly, so that neighbouring slices add to the same block of it.
    fixed = sorted((ours[label] for label in tree.sliced_inds), key=lambda letter: (letter not in output, letter))
    return Slicing(terms, shapes, tuple((letter, sizes[letter]) for letter in fixed), tuple(tree.get_path()))
