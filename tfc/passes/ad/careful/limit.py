"""The derivative at equal values, as the limit of those beside the point.

Where a function has a derivative that is smooth, the values at `x ± h d`, `x ± 2h d` and `x ± 3h d` give that at `x` to
the sixth order in `h`. A step in the arguments parts just those values that a tangent can part, each at its own scale.
The others stay equal, where the rules are exact. Where there is no derivative, the values jump or have a pole.

The first attempt takes no step, and its probes tell whether the rules were right after all. Later attempts try other
steps, until one is accurate. The loops hold the derivative once, so it is compiled once.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from tfc.ir import ops
from tfc.ir.errors import AdError
from tfc.ir.module import Function, Value, full, literal
from tfc.ir.ops.indexing import GATHER_NAMES, Addressing
from tfc.ir.types import BOOL, INT64, Axes, real_dtype
from tfc.passes.ad.careful.arrays import chosen, finite_part, is_finite, peak, repeat, scalar, spread
from tfc.passes.ad.careful.ranks import empty_table
from tfc.passes.ad.careful.trial import EACH, JITTER, LARGEST, LIFT, NO_PROBE, TURN, UNIT, Trial
from tfc.passes.ad.rules.factorizations.matrices import ROUNDING
from tfc.passes.ad.rules.formulas import cast, equals, positions
from tfc.passes.regions import picked


class _Attempt(NamedTuple):
    # As a multiple of the step that suits a function which changes on the scale of its arguments.
    step: float
    measure: int
    # Whether values count as equal within the rounding of the largest, and not within their own.
    is_coarse: bool = False


_ATTEMPTS = (
    _Attempt(0, LARGEST),
    _Attempt(1, LARGEST),
    _Attempt(1, EACH),
    _Attempt(1, UNIT),
    _Attempt(1, LARGEST, is_coarse=True),
    _Attempt(8, UNIT, is_coarse=True),
    _Attempt(1 / 16, LARGEST),
    _Attempt(1 / 256, LARGEST),
    _Attempt(1 / 64, EACH),
    _Attempt(1 / 8192, LARGEST),
    _Attempt(1024, UNIT),
)
# The runs of an attempt. The first attempt makes four of them.
_MULTIPLES = (1, 1, 1, 1, -1, 2, -2, 3, -3)
_PROBES = (NO_PROBE, JITTER, TURN, LIFT, *(NO_PROBE,) * 5)
_DIRECT_RUNS = 4

_MESSAGE = "this function has no derivative here, where a factorisation has equal values or deficient rank"
_HINT = (
    "It may depend on one vector out of an equal group, or have a kink or a cut among them. "
    "Use the whole group, as in (v * f(w)) @ v.T, or move off the point."
)


class _Best(NamedTuple):
    """What is known of one result."""

    value: Value
    # The elements that are NaN or infinite whatever the probe. They are left as they are.
    is_lost: Value
    error: Value
    is_valid: Value
    is_final: Value


class Limit:
    """`function` gives `values` results, and then their derivatives for the operands `wrt` and the last `seeds`."""

    def __init__(self, function: Function, wrt: Axes, seeds: int, values: int, is_forward: bool) -> None:
        self._function, self._wrt, self._seeds, self._values = function, wrt, seeds, values
        inputs, gaps = function.input_types, [o for o in function.walk() if o.op is ops.needs_gaps]
        self._is_along_tangents = is_forward and picked(inputs, wrt) == inputs[len(inputs) - seeds :]
        self._is_forward = is_forward
        self._order = max(operation.attributes["order"] for operation in gaps)
        types = [*picked(inputs, wrt), *function.output_types, *(operation.operands[1].type for operation in gaps)]
        dtypes = [np.promote_types(real_dtype(type.dtype), np.float32) for type in types]
        self._dtype, self._eps = np.result_type(*dtypes), max(float(np.finfo(dtype).eps) for dtype in dtypes)
        # In double precision, 2.5e-9 and 1e-6. Both bound an estimate that is mostly far above the error.
        self._goal, self._tolerance = self._eps**0.55, self._eps**0.38

    def __call__(self, operands: list[Value]) -> list[Value]:
        count, no = len(operands), scalar(False, BOOL)
        blanks = [
            _Best(full(type, 0), full(type.with_dtype(BOOL), False), scalar(np.inf, self._dtype), no, no)
            for type in self._function.output_types
        ]

        def goes_on(xs: list[Value]) -> Value:
            is_done = _all(best.is_final for best in _bests(xs[count + 2 :])[self._values :])
            return ops.and_(ops.not_(is_done), ops.lt(xs[count], scalar(len(_ATTEMPTS))))

        def attempt(xs: list[Value]) -> list[Value]:
            operands, (number, table), bests = xs[:count], xs[count : count + 2], _bests(xs[count + 2 :])
            is_unsure, table, *runs = self._runs(operands, number, table)
            bests = self._improved(bests, runs, operands, equals(number, 0), ops.not_(is_unsure))
            return [number + 1, table, *(x for best in bests for x in best)]

        start = [scalar(0), empty_table(self._function), *(x for best in blanks for x in best)]
        derivatives = _bests(repeat("_attempts", operands, start, goes_on, attempt)[2:])[self._values :]
        ops.check(_all(best.is_valid for best in derivatives), error=AdError.__name__, message=_MESSAGE, hint=_HINT)
        return [best.value for best in derivatives]

    def _runs(self, operands: list[Value], number: Value, table: Value) -> list[Value]:
        """Whether values were close, the table of ranks, and the results of all the runs of this attempt, stacked."""
        count = len(operands)
        # It balances the rounding, eps / h**order, against the h**4 of the estimate of the error.
        natural = self._eps ** (1 / (4 + self._order)) / (4 if self._order == 1 else 1.25)

        def goes_on(xs: list[Value]) -> Value:
            number, run, is_unsure = xs[count : count + 3]
            direct = ops.select(is_unsure, scalar(_DIRECT_RUNS), scalar(1))
            return ops.lt(run, ops.select(equals(number, 0), direct, scalar(len(_MULTIPLES))))

        def step(xs: list[Value]) -> list[Value]:
            operands, (number, run, was_unsure, table, *stacks) = xs[:count], xs[count:]
            steps, measures, coarse = zip(*_ATTEMPTS)
            trial = Trial(
                self._order,
                step=_entry(steps, number, self._dtype) * _entry(_MULTIPLES, run, self._dtype) * natural,
                measure=_entry(measures, number, INT64),
                probe=_entry(_PROBES, run, INT64),
                is_coarse=equals(_entry(coarse, number, INT64), 1),
                is_first=equals(number + run, 0),
                table=table,
            )
            along = operands[count - self._seeds :] if self._is_along_tangents else []
            results = trial.beside(self._function, operands, self._wrt, along)
            is_unsure = ops.or_(was_unsure, trial.state["is_unsure"])
            return [run + 1, is_unsure, trial.state["table"], *(_from_row(*each, run) for each in zip(stacks, results))]

        stacks = [full(type.stacked(len(_MULTIPLES)), 0) for type in self._function.output_types]
        return repeat("_runs", [*operands, number], [scalar(0), scalar(False, BOOL), table, *stacks], goes_on, step)[1:]

    def _improved(
        self, bests: list[_Best], stacks: list[Value], operands: list[Value], is_direct: Value, is_sure: Value
    ) -> list[_Best]:
        found = [_Estimate(stack, best, is_direct, self._dtype) for stack, best in zip(stacks, bests)]
        # A result that is 0 by cancellation is judged by the size of its terms, which the jitter shows.
        with_terms = ops.and_(ops.not_(is_direct), scalar(self._order == 1, BOOL))
        sizes = [x.size + chosen(with_terms, x.jitter / (ROUNDING * self._eps), x.size.like(0)) for x in found]
        sizes, one = list(map(finite_part, sizes[: self._values])), scalar(1, self._dtype)
        seed = self._largest(operands[len(operands) - self._seeds :])
        rate = seed / ops.maximum(self._largest(picked(operands, self._wrt)), one)
        typical = sizes if self._is_forward else [self._largest(sizes)] * (len(found) - self._values)
        scales = [ops.maximum(x.size, y) for x, y in zip(found, [*sizes, *(size * rate for size in typical)])]
        is_valid = [ops.le(x.error, scale * self._tolerance) for x, scale in zip(found, scales)]
        agrees = [
            ops.le(x.change, (best.error + x.error) * 64 + scale * (self._tolerance / 8))
            for x, best, scale in zip(found, bests, scales)
        ]
        is_continuous = _all([*is_valid[: self._values], *agrees[: self._values]])
        is_sure, improved = ops.and_(is_direct, is_sure), []
        for x, best, scale, valid, agreeing in zip(found, bests, scales, is_valid, agrees):
            is_better = _all([is_continuous, valid, agreeing, ops.not_(best.is_final)])
            is_final = ops.le(x.error, ops.select(is_direct, x.size, scale) * self._goal)
            is_closer = ops.or_(ops.lt(x.error, best.error), ops.not_(best.is_valid))
            is_taken = ops.or_(is_direct, ops.and_(is_better, is_closer))
            value = ops.select(x.is_lost, chosen(is_direct, x.value, best.value), x.value)
            new = _Best(value, x.is_lost, x.error, ops.or_(valid, is_sure), ops.or_(is_final, is_sure))
            improved.append(_Best(*(chosen(is_taken, a, b) for a, b in zip(new, best))))
        return improved

    def _largest(self, arrays: Iterable[Value]) -> Value:
        peaks = (cast(peak(ops.abs(finite_part(x))), self._dtype) for x in arrays)
        return reduce(ops.maximum, peaks, scalar(0, self._dtype))


class _Estimate:
    """One result at the point, from the runs of one attempt. Sizes are those of the largest element."""

    def __init__(self, stack: Value, best: _Best, is_direct: Value, dtype: np.dtype) -> None:
        first, jittered, turned, lifted, *others = runs = [_row(stack, i) for i in range(len(_MULTIPLES))]
        is_lost = ops.not_(reduce(ops.or_, map(is_finite, runs[:_DIRECT_RUNS])))
        self.is_lost = chosen(is_direct, is_lost, best.is_lost)

        def size(x: Value) -> Value:
            magnitudes = ops.select(is_finite(x), ops.abs(x), ops.abs(x).like(np.inf))
            return cast(peak(ops.select(self.is_lost, magnitudes.like(0), magnitudes)), dtype)

        def beside(x: Value) -> Value:
            return ops.select(is_direct, x.like(0), x)

        pairs = list(zip([first, *others[1::2]], others[::2]))
        (m1, m2, m3), (d1, d2, d3) = ([a * 0.5 + b * sign for a, b in pairs] for sign in (0.5, -0.5))
        self.value = chosen(is_direct, first, m1 + (m1 - m2) * 0.6 - (m1 - m3) * 0.1)
        # What a polynomial of lower degree leaves over, in the even part and in the odd part.
        misfit = ops.maximum(size((m1 - m2) * (4 / 15) - (m1 - m3) * 0.1), size(d1 * 0.5 - d2 * 0.4 + d3 * 0.1))
        self.jitter = size(jittered - first)
        self.error = reduce(ops.maximum, [beside(misfit), size(lifted - turned), self.jitter / 16])
        self.size = finite_part(ops.maximum(size(self.value), beside(size(d1))))
        self.change = size(ops.select(is_finite(best.value), self.value - best.value, first.like(0)))


def _all(flags: Iterable[Value]) -> Value:
    return reduce(ops.and_, flags, scalar(True, BOOL))


def _bests(values: list[Value]) -> list[_Best]:
    return [_Best(*values[i : i + len(_Best._fields)]) for i in range(0, len(values), len(_Best._fields))]


def _entry(numbers: Sequence[float], position: Value, dtype: np.dtype) -> Value:
    numbering = Addressing((), (0,), (0,), 0, (), ()).named(GATHER_NAMES)
    return ops.gather(literal(np.array(numbers, dtype)), position, **numbering, slice_sizes=(1,))


def _row(stack: Value, i: int) -> Value:
    shape, rank = stack.type.shape[1:], stack.type.rank
    row = ops.slice(stack, starts=(i, *(0,) * (rank - 1)), sizes=(1, *shape), strides=(1,) * rank)
    return ops.reshape(row, shape=shape)


def _from_row(stack: Value, x: Value, first: Value) -> Value:
    """`stack`, with `x` in every row from `first` on."""
    rows = ops.broadcast(x, shape=stack.type.shape, axes=tuple(range(1, stack.type.rank)))
    return ops.select(ops.le(spread(first, stack), positions(stack.type, 0)), rows, stack)
