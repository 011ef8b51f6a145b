"""Many rows in one jitted function, since a compile costs far more than a call.

A kernel is compiled for each dtype, which makes the whole table slow. So by default a row is compiled in
float64 and in a few other dtypes, which go round from row to row. `TFC_ALL_DTYPES=1` compiles all of them.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pytest

import tfc
from support.op_cases import FAMILIES
from support.op_cases.case import ANY, LARGE, SIZES, SMALL, Case, Sizes, assert_matches, sample
from support.sampling import ALL_DTYPES
from tfc.ir.types import DTYPE_NAMES

_ROWS_PER_BATCH = 6 if ALL_DTYPES else 16
# A derivative is a longer formula than its function, and its terms cancel.
_DERIVATIVE_ULPS = 1024


class Item(NamedTuple):
    """A row in one dtype, with static sizes or, if they are None, symbolic ones."""

    case: Case
    dtype: np.dtype
    static: Sizes | None = None
    is_derivative: bool = False

    def function(self, *arrays: Any) -> list[Any]:
        return derivatives(self.case, arrays) if self.is_derivative else self.case.function(*arrays)

    def inputs(self, sizes: Sizes) -> list[np.ndarray]:
        return self.case.arguments(self.dtype, self.static or sizes)

    def signature(self) -> list[str]:
        shapes = [str(list(x.shape))[1:-1] for x in self.inputs(self.static)] if self.static else self.case.specs
        return [f"{DTYPE_NAMES[self.dtype]}[{shape}]" for shape in shapes]

    def expected(self, sizes: Sizes) -> list[np.ndarray]:
        if self.is_derivative:
            return [np.asarray(x) for x in self.function(*self.inputs(sizes))]
        return self.case.expected(self.dtype, self.static or sizes)

    def check(self, found: list[Any], sizes: Sizes, expected: list[np.ndarray] | None = None) -> None:
        what = f"{self.case} in {self.dtype} at {self.static or sizes}"
        for x, y in zip(found, expected or self.expected(sizes), strict=True):
            ulps = self.case.ulps
            if self.is_derivative:  # A row may widen its result, but its formula rounds in the dtype of its input.
                ulps = _DERIVATIVE_ULPS * max(float(np.finfo(self.dtype).eps / np.finfo(y.dtype).eps), 1)
            assert_matches([x], [y], ulps, what)


def derivatives(case: Case, arrays: Sequence[Any]) -> list[Any]:
    """A forward derivative, a reverse one, and the forward derivative of that. The seeds follow from the values."""

    def gradient(*xs: Any) -> Any:
        values, pull_back = tfc.vjp(case.inexact_function, *xs)
        return pull_back(values)

    tangents = tuple(tfc.asarray(x) * x + 0.5 for x in arrays)
    first, second = tfc.jvp(gradient, tuple(arrays), tangents)
    return [*tfc.jvp(case.inexact_function, tuple(arrays), tangents)[1], *first, *second]


def directions(arrays: Sequence[Any], position: int) -> list[np.ndarray]:
    return [sample(ANY, x.shape, x.dtype, position + i) for i, x in enumerate(arrays)]


@dataclass(frozen=True, eq=False)
class Batch:
    name: str
    items: list[Item]
    sizes: Sequence[Sizes]  # One compile serves them all.

    def function(self, arguments: list[list[Any]]) -> list[list[Any]]:
        return [item.function(*arrays) for item, arrays in zip(self.items, arguments)]

    @property
    def signature(self) -> tuple[list[list[str]]]:
        return ([item.signature() for item in self.items],)

    def inputs(self, sizes: Sizes) -> list[list[np.ndarray]]:
        return [item.inputs(sizes) for item in self.items]

    def expected(self, sizes: Sizes) -> list[list[np.ndarray]]:
        return [item.expected(sizes) for item in self.items]

    def only(self, case: Case) -> Batch:
        return Batch(case.name, [item for item in self.items if item.case is case], self.sizes)


Runner = Callable[[Batch], list[Any]]


@cache
def on_target(target: str) -> Runner:
    def run(batch: Batch) -> list[Any]:
        compiled = tfc.jit(batch.function, signature=batch.signature, target=target)
        results = [compiled(batch.inputs(sizes)) for sizes in batch.sizes]
        assert compiled.compile_count == 1
        return results

    return run


@cache
def _results(run: Runner, batch: Batch) -> list[Any] | Exception:
    try:
        return run(batch)
    except Exception as error:
        return error


def check_row(run: Runner, batch: Batch, case: Case) -> None:
    results = _results(run, batch)
    if isinstance(results, Exception):
        run(batch.only(case))  # So that the row at fault fails with its own error.
        pytest.fail(f"the batch {batch.name} fails, though not on this row alone: {str(results)[:300]}")
    for sizes, outputs in zip(batch.sizes, results, strict=True):
        for item, found in zip(batch.items, outputs, strict=True):
            if item.case is case:
                item.check(found, sizes)


def _in_turn(dtypes: list[np.dtype], turn: int, count: int) -> list[np.dtype]:
    """float64, and `count` of the others, spread over the kinds."""
    others = [dtype for dtype in dtypes if dtype != np.float64]
    chosen = {others[(turn + i * len(others) // count) % len(others)] for i in range(count) if others}
    return [dtype for dtype in dtypes if ALL_DTYPES or dtype in chosen or dtype == np.float64]


def _static(case: Case, turn: int) -> list[Item]:
    dtypes = _in_turn(case.dtypes(), turn + 2, 1)
    return [Item(case, t, LARGE if t == np.float64 else SIZES[(turn + i) % len(SIZES)]) for i, t in enumerate(dtypes)]


def _symbolic(case: Case, turn: int) -> list[Item]:
    return [Item(case, dtype) for dtype in _in_turn(case.dtypes(), turn, 2)]


def _derivative(case: Case, turn: int) -> list[Item]:
    doubles = case.differentiable_dtypes
    singles = [np.dtype(dtype.char.replace("d", "f").replace("D", "F")) for dtype in doubles]
    if ALL_DTYPES or not doubles:
        chosen = doubles + singles
    else:
        chosen = [doubles[turn % len(doubles)]] + [singles[turn % len(singles)]] * (turn % 3 == 0)
    return [Item(case, dtype, is_derivative=True) for dtype in chosen]


def _batches(kind: str, items_of: Callable[[Case, int], list[Item]], sizes: Sequence[Sizes]) -> Iterator[Batch]:
    for family, cases in FAMILIES.items():
        rows = [items for turn, case in enumerate(cases) if (items := items_of(case, turn))]
        for start in range(0, len(rows), _ROWS_PER_BATCH):
            items = [item for row in rows[start : start + _ROWS_PER_BATCH] for item in row]
            yield Batch(f"{kind}-{family}-{start}", items, sizes)


STATIC = list(_batches("static", _static, [SMALL]))
SYMBOLIC = list(_batches("symbolic", _symbolic, SIZES))
DERIVATIVES = list(_batches("derivatives", _derivative, [LARGE, Sizes(1, 1, 1), Sizes(2, 0, 1)]))


def _sampled(batches: list[Batch], choose: Callable[[list[Item]], Item], every: int = 1) -> list[Batch]:
    """One item of each row, or of every so many rows."""

    def sample(batch: Batch) -> Batch:
        rows = [list(items) for _, items in itertools.groupby(batch.items, lambda item: item.case)]
        return Batch(f"sample-{batch.name}", list(map(choose, rows[::every])), batch.sizes)

    return batches if ALL_DTYPES else list(map(sample, batches))


def _is_double(item: Item) -> bool:
    return item.dtype == np.float64


# For lavapipe and ptxas, which take longer over each kernel than IREE does. Derivatives add no op of their own.
STATIC_SAMPLE = _sampled(STATIC, partial(min, key=_is_double))
SYMBOLIC_SAMPLE = _sampled(SYMBOLIC, partial(max, key=_is_double))
DERIVATIVES_SAMPLE = _sampled(DERIVATIVES, operator.itemgetter(0), every=5)


def rows_of(batches: Sequence[Batch]) -> list[Any]:
    """A pytest parameter `(batch, case)` for each row. The rows of a batch go to one worker."""
    return [
        pytest.param(batch, case, id=case.name, marks=pytest.mark.xdist_group(batch.name))
        for batch in batches
        for case in dict.fromkeys(item.case for item in batch.items)
    ]
