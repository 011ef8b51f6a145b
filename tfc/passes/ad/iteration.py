"""The loop that solves a linear fixed point."""

from __future__ import annotations

from functools import reduce

import numpy as np

from tfc.ir import dims, ops
from tfc.ir.builder import Visit, build, current_builder, replay_into
from tfc.ir.module import Function, Value, full
from tfc.ir.ops.control import Loop, shapes_of
from tfc.ir.types import BOOL
from tfc.passes.ad.rules.formulas import cast
from tfc.passes.ad.separate import separate
from tfc.passes.flow import dependents
from tfc.passes.regions import types_of

# An iteration cannot settle closer than its own rounding, in units of the last place.
_NOISE = 16


def iterate(
    visit: Visit, step: Function, batch_rank: int, tolerance: Value, max_steps: Value, *operands: Value
) -> list[Value]:
    """`v = b + step(others, v)`, until each element changes by less than `tolerance` of itself.

    Elements near zero may never get there. So it is enough that all are within `tolerance` of the largest, once
    the change has stopped falling, or the steps have run out.
    """
    count = len(step.output_types)
    others, sources = operands[:-count], list(operands[-count:])
    unknowns = tuple(range(len(others), len(operands)))
    step = separate(step, unknowns)
    linear, operations = dependents(step, unknowns), step.operations()
    # What does not depend on `v` is computed once, before the loop.
    values = dict(zip(step.arguments, others))
    replay_into(values, current_builder(), (o for o in operations if linear.isdisjoint(o.operands)), visit)
    repeated = [o for o in operations if not linear.isdisjoint(o.operands)]
    inputs = [x for o in repeated for x in o.operands] + step.results
    invariant = list(dict.fromkeys(x for x in inputs if x not in linear))
    fixed = [tolerance, max_steps, *sources, *(values[x] for x in invariant)]
    no, change = (
        full(max_steps.type.with_dtype(BOOL), False),
        full(tolerance.type.with_shape(sources[0].type.shape[:batch_rank]), np.inf),
    )
    start = [max_steps.like(0), no, no, change, *sources]

    def body(arguments: list[Value]) -> list[Value]:
        (limit, _, *given), (steps, _, _, change, *old) = arguments[: len(fixed)], arguments[len(fixed) :]
        inner = dict(zip(invariant + step.arguments[-count:], given[count:] + old))
        replay_into(inner, current_builder(), repeated, visit)
        new = [source + inner[result] for source, result in zip(given, step.results)]
        return [steps + 1, *_progress(old, new, change, limit, batch_rank), *new]

    def condition(arguments: list[Value]) -> list[Value]:
        steps, is_done = arguments[len(fixed) :][:2]
        return [ops.and_(ops.not_(is_done), ops.lt(steps, arguments[1]))]

    bodies = tuple(build(types_of(fixed + start), each) for each in (body, condition))
    loop = Loop(
        bodies, len(fixed), len(start), dims.symbol("_iterations"), False, (), (), shapes_of(types_of(start)), ()
    )
    steps, _, has_settled, _, *solution = loop.emit(fixed + start)
    message = "the derivative of fixed_point did not converge in {0} steps"
    hint = "Raise max_steps or tol. The step must be a contraction at the fixed point."
    ops.check(has_settled, steps, error="ConvergenceError", message=message, hint=hint)
    return solution


def _progress(old: list[Value], new: list[Value], last_change: Value, tolerance: Value, batch_rank: int) -> list[Value]:
    """Whether to stop, whether all is within the tolerance of the largest element, and the largest change."""
    dtype, noise = tolerance.type.dtype, _NOISE * max(float(np.finfo(x.type.dtype).eps) for x in new)
    tolerance = ops.maximum(tolerance, tolerance.like(noise))
    changes, sizes = ([cast(ops.abs(x), dtype) for x in each] for each in ([a - b for a, b in zip(new, old)], new))

    def peak(x: Value) -> Value:
        return ops.reduce_max(x, axes=tuple(range(batch_rank, x.type.rank)))

    def spread(x: Value, like: Value) -> Value:
        return ops.broadcast(x, shape=like.type.shape, axes=tuple(range(x.type.rank)))

    def is_within(change: Value, limit: Value) -> Value:
        return ops.le(change - limit, change.like(0))  # An overflow gives NaN here, and never counts.

    change, scale = (reduce(ops.maximum, map(peak, each), last_change.like(0)) for each in (changes, sizes))
    has_settled, is_exact = (
        is_within(change, spread(tolerance, scale) * scale),
        full(change.type.with_dtype(BOOL), True),
    )
    for each, size in zip(changes, sizes):
        limit = spread(tolerance, size) * size + spread(peak(size), size) * noise
        is_exact = ops.and_(is_exact, ops.not_(peak(ops.not_(is_within(each, limit)))))
    is_done = ops.and_(has_settled, ops.or_(is_exact, ops.le(last_change, change)))
    return [*(ops.reduce_min(flag, axes=tuple(range(batch_rank))) for flag in (is_done, has_settled)), change]
