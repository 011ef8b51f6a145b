"""The loop that solves a linear fixed point, `x = b + J x`.

Each round takes the true residual, leaves out the elements that have settled, and corrects for the rest by a cycle of
GMRES. So a small leaf gets rounds of its own once the large ones are done. Where GMRES makes no headway, or finds
`1 - J` singular, a round is a plain step.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from tfc.ir import dims, ops
from tfc.ir.builder import Visit, current_builder, replay_into
from tfc.ir.dims import Dim
from tfc.ir.module import Function, Value, full
from tfc.ir.types import BOOL, INT64, TensorType, real_dtype
from tfc.passes.ad.krylov import anywhere, gmres_cycle, norm, only, peak, spread
from tfc.passes.ad.rules.formulas import cast, is_complex, nonzero, shown_magnitude
from tfc.passes.ad.separate import separate
from tfc.passes.flow import dependents
from tfc.passes.regions import repeat, types_of

# A cycle has at least so many steps, and as many more as keep its basis within so many elements.
_SHORTEST_CYCLE, _BASIS_ELEMENTS = 30, 2**17
# A slower mode may hide behind those that were seen. So an element settles at this share of the tolerance.
_SHARE = 1e-5
# In units of the last place: the residual that an exact answer has, and the most that may be put down to rounding.
_GRAIN, _JITTER = 4, 256
# Plain steps go on while each multiplies the residual by this much: they find the scale, or that the point repels.
_GROWTH = 1.5
# What a round must leave of the lowest residual to count as progress, and the most that a cycle sets out to leave.
_PROGRESS, _MODEST_GOAL = 0.9, 1 / 32

# From the values that stay fixed and the unknowns, to `J x`.
Step = Callable[[list[Value], list[Value]], list[Value]]


class _Layout:
    """The unknowns as one real vector for each equation. A step that conjugates is linear only over the reals."""

    def __init__(self, types: Sequence[TensorType], batch_rank: int) -> None:
        self.types, self.batch = types, types[0].shape[:batch_rank]
        self.dtype = np.result_type(np.float32, *(real_dtype(type.dtype) for type in types))
        self.counts = [dims.product(type.shape[batch_rank:]) for type in types]
        self.sizes = [count * (2 if type.dtype.kind == "c" else 1) for count, type in zip(self.counts, types)]

    def joined(self, parts: Sequence[Value]) -> Value:
        return ops.concatenate(*parts, axis=len(self.batch)) if parts[1:] else parts[0]

    def split(self, x: Value, sizes: Sequence[Dim] = ()) -> list[Value]:
        sizes, origin, ones = sizes or self.sizes, (0,) * len(self.batch), (1,) * x.type.rank
        return [
            ops.slice(x, starts=(*origin, sum(sizes[:i])), sizes=(*self.batch, size), strides=ones)
            for i, size in enumerate(sizes)
        ]

    def flatten(self, leaves: Sequence[Value]) -> Value:
        rows = [ops.reshape(x, shape=(*self.batch, count)) for x, count in zip(leaves, self.counts)]
        parts = [part for x in rows for part in ((ops.real(x), ops.imag(x)) if is_complex(x) else (x,))]
        return self.joined([cast(part, self.dtype) for part in parts])

    def unflatten(self, x: Value) -> list[Value]:
        leaves = []
        for part, count, type in zip(self.split(x), self.counts, self.types):
            part = cast(part, real_dtype(type.dtype))
            row = ops.complex(*self.split(part, (count, count))) if type.dtype.kind == "c" else part
            leaves.append(ops.reshape(row, shape=type.shape))
        return leaves


class _State(NamedTuple):
    """All but the first has a value for each equation."""

    steps: Value
    goes_on: Value
    x: Value
    residual: Value
    floor: Value  # For each element, the residual that has proved to be rounding.
    unsettled: Value
    left: Value  # The norm of what is unsettled.
    lowest: Value
    idle_steps: Value
    gain: Value  # The most by which the error has been seen to exceed the residual.
    is_growing: Value


def iterate(
    visit: Visit, step: Function, batch_rank: int, tolerance: Value, max_steps: Value, *operands: Value
) -> list[Value]:
    """`x = b + step(others, x)`, for the last operands `b`.

    A good first guess shortens the iteration of the value, but not this one. So it goes on past `max_steps`, for as
    long as it makes progress.
    """
    count = len(step.output_types)
    layout, sources = _Layout(types_of(operands[-count:]), batch_rank), operands[-count:]
    fixed, linear_step = _hoisted(visit, step, operands[:-count])

    def apply(fixed: list[Value], x: Value) -> Value:
        return x - layout.flatten(linear_step(fixed, layout.unflatten(x)))

    def one_round(given: list[Value], carried: list[Value]) -> list[Value]:
        tolerance, max_steps, b, *fixed = given
        return list(_Round(layout, _State(*carried), tolerance, max_steps).take(apply, fixed, b))

    b = layout.flatten(sources)
    size, yes = norm(b), full(TensorType(BOOL, layout.batch), True)
    no_steps = full(yes.type.with_dtype(INT64), 0)
    start = _State(max_steps.like(0), yes, b.like(0), b, b.like(0), b, size, size, no_steps, size.like(1), yes)
    given = [spread(cast(tolerance, layout.dtype), size), spread(max_steps, size), b, *fixed]
    end = _State(*repeat("_iterations", one_round, lambda _, xs: anywhere(_State(*xs).goes_on), given, list(start)))

    axes = tuple(range(batch_rank))
    has_failed = anywhere(ops.ne(end.left, size.like(0)))
    worst = shown_magnitude(ops.reduce_max(end.left / nonzero(size), axes=axes))
    message = "the derivative of fixed_point did not converge in {0} steps of its adjoint or tangent solve"
    message += ": the relative residual is {1:e}"
    hint = "Raise max_steps or tol. The step must be a contraction: if it conserves a sum, divide by that in it."
    ops.check(ops.not_(has_failed), end.steps, worst, error="ConvergenceError", message=message, hint=hint)
    return layout.unflatten(end.x)


def _hoisted(visit: Visit, step: Function, others: Sequence[Value]) -> tuple[list[Value], Step]:
    """What does not depend on the unknowns is computed now. Gives what the rest needs of that, and the rest."""
    unknowns = tuple(range(len(others), len(step.input_types)))
    step = separate(step, unknowns)
    linear, operations = dependents(step, unknowns), step.operations()
    values = dict(zip(step.arguments, others))
    replay_into(values, current_builder(), (o for o in operations if linear.isdisjoint(o.operands)), visit)
    repeated = [o for o in operations if not linear.isdisjoint(o.operands)]
    inputs = [x for o in repeated for x in o.operands] + step.results
    invariant = list(dict.fromkeys(x for x in inputs if x not in linear))

    def rest(fixed: list[Value], xs: list[Value]) -> list[Value]:
        inner = dict(zip(invariant + step.arguments[len(others) :], fixed + xs))
        replay_into(inner, current_builder(), repeated, visit)
        return [inner[result] for result in step.results]

    return [values[x] for x in invariant], rest


class _Round:
    def __init__(self, layout: _Layout, old: _State, tolerance: Value, max_steps: Value) -> None:
        self.layout, self.old, self.tolerance, self.max_steps = layout, old, tolerance, max_steps
        self.eps = float(np.finfo(layout.dtype).eps)
        size = old.x.type.shape[-1]
        affordable = dims.floordiv(_BASIS_ELEMENTS, dims.maximum(size, 1))
        self.length = dims.minimum(size, dims.maximum(affordable, _SHORTEST_CYCLE))
        self.patience = ops.maximum(max_steps, spread(ops.size(value=2 * self.length + 2), max_steps))

    def take(self, apply: Callable[[list[Value], Value], Value], fixed: list[Value], b: Value) -> _State:
        old = self.old
        is_plain = _any(old.is_growing, ops.lt(self.patience, old.idle_steps), self.is_singular(old.gain))
        wanted = _at_least(self.share(old.gain), _GRAIN * self.eps) * peak(old.x) / nonzero(old.left)
        goal = ops.minimum(wanted / 2, wanted.like(_MODEST_GOAL))
        scale = only(ops.and_(old.goes_on, ops.not_(is_plain)), old.left)
        cycle = gmres_cycle(apply, fixed, old.unsettled, scale, goal, self.length, ops.size(value=self.length))
        gain = ops.maximum(old.gain, cycle.gain)
        # Where `1 - J` is singular, GMRES may add any multiple of a null vector.
        is_plain = ops.or_(is_plain, self.is_singular(gain))
        x = old.x + only(old.goes_on, ops.select(spread(is_plain, b), old.residual, cycle.correction))
        has_promised = ops.and_(ops.not_(is_plain), ops.le(ops.reduce_min(cycle.history, axes=_last(b)), goal))
        return self.judged(x, b - apply(fixed, x), gain, has_promised, cycle.steps + 1)

    def is_singular(self, gain: Value) -> Value:
        return ops.not_(ops.lt(gain, gain.like(16 / math.sqrt(self.eps))))

    def share(self, gain: Value) -> Value:
        return self.tolerance * ops.minimum(0.1 / gain, gain.like(_SHARE))

    def judged(self, x: Value, residual: Value, gain: Value, has_promised: Value, steps: Value) -> _State:
        old, layout = self.old, self.layout
        leaves = list(zip(layout.split(x), layout.split(old.floor), layout.types))
        limits = layout.joined([self.limits(*leaf, gain) for leaf in leaves])
        unsettled = _beyond(limits, residual)
        found = norm(unsettled)

        # A residual that a cycle could not lower as it promised is rounding, and so is one that outlasts all patience.
        is_idle, is_late = ops.le(old.lowest * _PROGRESS, found), ops.lt(2 * self.patience, old.idle_steps)
        is_noise, whole = ops.and_(is_idle, ops.or_(has_promised, is_late)), (peak(x), peak(unsettled))
        floors = [
            self.floor(*leaf, own, whole, gain, is_idle, is_noise) for leaf, own in zip(leaves, layout.split(unsettled))
        ]
        floor = layout.joined(floors)
        unsettled = only(old.goes_on, _beyond(floor, unsettled))
        left = ops.select(old.goes_on, norm(unsettled), old.left)

        # Once some elements are put down to rounding, the others have a record of their own.
        is_news = ops.or_(ops.not_(is_idle), ops.lt(left, found * _PROGRESS))
        is_growing, total = ops.and_(old.is_growing, ops.le(old.left * _GROWTH, left)), old.steps + steps
        repels = ops.and_(is_growing, ops.le(self.max_steps, spread(total, left)))
        gives_up = _any(repels, ops.and_(is_late, ops.not_(is_news)))
        is_open = ops.and_(ops.lt(left.like(0), left), ops.lt(left, left.like(math.inf)))
        is_news = ops.or_(is_news, old.is_growing)
        return _State(
            steps=total,
            goes_on=ops.and_(ops.and_(old.goes_on, is_open), ops.not_(gives_up)),
            x=x,
            residual=residual,
            floor=floor,
            unsettled=unsettled,
            left=left,
            lowest=ops.select(is_news, left, old.lowest),
            idle_steps=only(ops.not_(is_news), old.idle_steps + spread(steps, left)),
            gain=gain,
            is_growing=is_growing,
        )

    def limits(self, x: Value, floor: Value, type: TensorType, gain: Value) -> Value:
        """The residual at which each element of a leaf has settled."""
        numbers = np.finfo(type.dtype)
        share = _at_least(self.share(gain), _GRAIN * float(numbers.eps))
        return _at_least(ops.maximum(ops.abs(x) * spread(share, x), floor), _GRAIN * float(numbers.smallest_subnormal))

    def floor(
        self,
        x: Value,
        floor: Value,
        type: TensorType,
        unsettled: Value,
        whole: tuple[Value, Value],
        gain: Value,
        is_idle: Value,
        is_noise: Value,
    ) -> Value:
        """A leaf's floor rises above its residual if that is rounding, and does no harm."""
        eps, size, left = float(np.finfo(type.dtype).eps), peak(x), peak(unsettled)
        is_exact = ops.le(left, size * _at_least(self.share(gain), 4 * _GRAIN * eps))
        is_near = ops.le(left, size * _at_least(self.tolerance / gain, _JITTER * eps))
        # An answer of 0 has no size of its own. It shows as the rounding of the other leaves.
        is_zero = ops.and_(ops.le(whole[1], left * 16), ops.le(left, whole[0] * (_JITTER * eps)))
        rises = ops.or_(ops.and_(is_idle, is_exact), ops.and_(is_noise, ops.or_(is_near, is_zero)))
        return ops.maximum(floor, spread(only(rises, left * 2), floor))


def _beyond(limits: Value, x: Value) -> Value:
    """NaN and infinity are beyond any."""
    is_within = ops.and_(ops.le(ops.abs(x), limits), ops.lt(ops.abs(x), x.like(math.inf)))
    return ops.select(is_within, x.like(0), x)


def _last(x: Value) -> tuple[int]:
    return (x.type.rank - 1,)


def _at_least(x: Value, number: float) -> Value:
    return ops.maximum(x, x.like(number))


def _any(*flags: Value) -> Value:
    return reduce(ops.or_, flags)
