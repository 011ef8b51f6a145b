"""The derivative at equal values, as the limit of those beside the point.

The first attempt takes no step, and its probes tell whether the rules were right after all. Later attempts try steps of
several sizes, until one is accurate. The loops hold the derivative once, so it is compiled once.
"""

from __future__ import annotations

import numpy as np

from tfc.ir import ops
from tfc.ir.builder import current_builder
from tfc.ir.errors import AdError
from tfc.ir.module import Function, Value, full
from tfc.ir.ops.careful import judged
from tfc.ir.ops.careful.judging import FIELDS
from tfc.ir.ops.careful.runs import RUNS, Probe
from tfc.ir.types import BOOL, Axes, real_dtype
from tfc.passes.ad.careful.arrays import chosen, scalar, spread
from tfc.passes.ad.careful.decisions import empty_table
from tfc.passes.ad.careful.trial import Trial
from tfc.passes.ad.rules.formulas import equals, positions
from tfc.passes.regions import picked, repeat

_MESSAGE = "this function has no derivative here, where a factorisation has equal values or deficient rank"
_HINT = (
    "It may depend on one vector out of an equal group, or have a kink or a cut among them. "
    "Use the whole group, as in (v * f(w)) @ v.T, or move off the point."
)


class Limit:
    """`function` gives `values` results, and then their derivatives for the operands `wrt` and the last `seeds`."""

    def __init__(self, function: Function, wrt: Axes, seeds: int, values: int, is_forward: bool) -> None:
        self._function, self._wrt, self._values, self._is_forward = function, wrt, values, is_forward
        inputs, self._gaps = function.input_types, [o for o in function.walk() if o.op is ops.needs_gaps]
        self._seeds = range(len(inputs) - seeds, len(inputs))
        # Under `vmap`, many tangents may share one point.
        self._along = self._seeds if is_forward and picked(inputs, wrt) == picked(inputs, self._seeds) else ()
        types = [
            *picked(inputs, wrt),
            *function.output_types,
            *(operation.operands[1].type for operation in self._gaps),
        ]
        dtypes = [np.promote_types(real_dtype(type.dtype), np.float32) for type in types]
        self._widest = np.result_type(*dtypes)
        order = max(operation.attributes["order"] for operation in self._gaps)
        self._precision = {"order": order, "dtype": min(dtypes, key=lambda dtype: dtype.itemsize)}

    def __call__(self, operands: list[Value]) -> list[Value]:
        types, no = self._function.output_types, scalar(False, BOOL)
        options = {"results": len(types), "values": self._values, "wrt": len(self._wrt), "is_forward": self._is_forward}

        def step(operands: list[Value], carried: list[Value]) -> list[Value]:
            table, attempt, _, *known = carried
            table, *stacks = self._runs(operands, attempt, table)
            given = picked(operands, [*self._wrt, *self._seeds])
            return [table, *judged(attempt, *known, *stacks, *given, **options, **self._precision)]

        blanks = [
            (full(t, 0), full(t.with_dtype(BOOL), False), scalar(0, self._widest), no, no, scalar(0)) for t in types
        ]
        start = [empty_table(self._function), scalar(0), no, *(x for blank in blanks for x in blank)]
        _, _, exist, *known = repeat("_attempts", step, lambda _, xs: ops.le(scalar(0), xs[1]), operands, start)
        with current_builder().at(self._gaps[0]):
            ops.check(exist, error=AdError.__name__, message=_MESSAGE, hint=_HINT)
        # Without a valid attempt, only a result that held a NaN gets here, and nothing in it can be trusted.
        pairs = list(zip(known[::FIELDS], known[3::FIELDS]))[self._values :]
        return [chosen(is_valid, value, value.like(np.nan)) for value, is_valid in pairs]

    def _runs(self, operands: list[Value], attempt: Value, table: Value) -> list[Value]:
        """The table of decisions, and the results of all the runs of this attempt, stacked."""

        def goes_on(fixed: list[Value], carried: list[Value]) -> Value:
            attempt, (run, is_unsure, *_) = fixed[-1], carried
            direct = ops.select(is_unsure, scalar(len(Probe)), scalar(1))
            return ops.lt(run, ops.select(equals(attempt, 0), direct, scalar(RUNS)))

        def step(fixed: list[Value], carried: list[Value]) -> list[Value]:
            (*operands, attempt), (run, was_unsure, table, *stacks) = fixed, carried
            trial = Trial(attempt * RUNS + run, table, self._precision)
            results = trial.beside(self._function, operands, self._wrt, picked(operands, self._along))
            is_unsure = ops.or_(was_unsure, trial.state["is_unsure"])
            return [run + 1, is_unsure, trial.state["table"], *(_from_row(*each, run) for each in zip(stacks, results))]

        stacks = [full(type.stacked(RUNS), 0) for type in self._function.output_types]
        start = [scalar(0), scalar(False, BOOL), table, *stacks]
        return repeat("_runs", step, goes_on, [*operands, attempt], start)[2:]


def _from_row(stack: Value, x: Value, first: Value) -> Value:
    """`stack`, with `x` in every row from `first` on. So the runs that are left out agree with the last."""
    rows = ops.broadcast(x, shape=stack.type.shape, axes=tuple(range(1, stack.type.rank)))
    return ops.select(ops.le(spread(first, stack), positions(stack.type, 0)), rows, stack)
