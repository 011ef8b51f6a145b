"""The loop that solves a linear fixed point."""

from __future__ import annotations

import math
from functools import reduce

from tfc.ir import ops
from tfc.ir.builder import Visit, current_builder, replay_into
from tfc.ir.module import Function, Value, full
from tfc.ir.ops.custom import FLOAT64
from tfc.ir.types import BOOL, INT64
from tfc.passes.ad.rules.formulas import cast
from tfc.passes.ad.separate import separate
from tfc.passes.ad.settling import FIRST_RECORD, WINDOW_DIVISOR, Path, Record, judge
from tfc.passes.flow import dependents
from tfc.passes.regions import repeat


def iterate(
    visit: Visit, step: Function, batch_rank: int, tolerance: Value, max_steps: Value, *operands: Value
) -> list[Value]:
    """`v = b + step(others, v)`, until it has settled.

    A good first guess shortens the iteration of the value, but not this one. So it goes on past `max_steps`, for as
    long as it makes progress.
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
    fixed = [*sources, *(values[x] for x in invariant)]

    def one_step(given: list[Value], carried: list[Value]) -> list[Value]:
        left, old = carried[0], carried[-count:]
        inner = dict(zip(invariant + step.arguments[-count:], given[count:] + old))
        replay_into(inner, current_builder(), repeated, visit)
        return [left - 1, *old, *(source + inner[result] for source, result in zip(given, step.results))]

    def has_steps_left(given: list[Value], carried: list[Value]) -> Value:
        return ops.lt(carried[0].like(0), carried[0])

    def one_window(given: list[Value], carried: list[Value]) -> list[Value]:
        (tolerance, max_steps, *given), (_, had_settled, steps, earlier, *rest) = given, carried
        older, old, kept = rest[:count], rest[count : 2 * count], rest[2 * count :]
        share = cast(cast(steps, FLOAT64) / WINDOW_DIVISOR, INT64)
        later = ops.minimum(share + 1, ops.maximum(max_steps, steps.like(1)))
        _, *ends = repeat("_iterations", one_step, has_steps_left, given, [later, *old, *old])
        paths = list(map(Path, older, old, ends[:count], ends[count:]))
        records = list(map(Record, kept[::3], kept[1::3], kept[2::3]))
        verdicts = judge(paths, records, (earlier, later), tolerance, max_steps, batch_rank)
        is_done = reduce(ops.and_, (each.is_done for each in verdicts))
        is_spent = reduce(ops.and_, (ops.or_(each.is_done, each.has_stalled) for each in verdicts))
        # In a batch, an equation that was done stays so while it waits for the others.
        is_done, steps = ops.or_(had_settled, is_done), steps + later
        has_settled = ops.or_(is_done, reduce(ops.and_, (each.is_near for each in verdicts)))
        gives_up = ops.and_(everywhere(ops.or_(is_done, is_spent)), ops.le(max_steps, steps))
        is_finite = reduce(ops.and_, (ops.lt(each.size, each.size.like(math.inf)) for each in verdicts))
        goes_on = ops.and_(everywhere(is_finite), ops.not_(ops.or_(everywhere(is_done), gives_up)))
        outcome = ops.select(ops.broadcast(goes_on, shape=is_done.type.shape, axes=()), is_done, has_settled)
        return [goes_on, outcome, steps, later, *old, *ends[count:], *(x for each in verdicts for x in each.record)]

    def everywhere(flags: Value) -> Value:
        return ops.reduce_min(flags, axes=tuple(range(batch_rank)))

    batch = tolerance.type.with_shape(sources[0].type.shape[:batch_rank])
    start = [full(max_steps.type.with_dtype(BOOL), True), full(batch.with_dtype(BOOL), False)]
    start += [max_steps.like(0), max_steps.like(1), *sources, *sources, *(full(batch, x) for x in FIRST_RECORD * count)]
    given = [tolerance, max_steps, *fixed]
    _, has_settled, steps, _, *rest = repeat("_iterations", one_window, lambda _, carried: carried[0], given, start)
    message = "the derivative of fixed_point did not converge in {0} steps"
    hint = "Raise max_steps or tol. The step must be a contraction at the fixed point."
    ops.check(everywhere(has_settled), steps, error="ConvergenceError", message=message, hint=hint)
    return rest[count : 2 * count]
