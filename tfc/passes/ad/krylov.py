"""One cycle of GMRES, which serves both `tfc.sparse.linalg.gmres` and the derivative of `fixed_point`.

The last axis of a vector holds its elements. Any others count equations, which take their steps together.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tfc.ir import dims, ops
from tfc.ir.dims import Dim
from tfc.ir.module import Value, full
from tfc.ir.ops.indexing import GATHER_NAMES, SCATTER_NAMES, Addressing
from tfc.ir.types import BOOL, INT64, TensorType, real_dtype, replace_at
from tfc.passes.ad.rules.formulas import cast, conj, equals, nonzero, positions
from tfc.passes.regions import repeat

# A basis of up to so many elements is used whole, with the zeros of the rows that are still to come.
_SMALL_BASIS = 1024
_FILLED = dims.symbol("_filled")


class Cycle(NamedTuple):
    correction: Value
    steps: Value
    # The norm of the residual after each step, as a share of the first.
    history: Value
    # About the most by which the inverse of the operator lengthens a vector of the space.
    gain: Value


class _Arnoldi(NamedTuple):
    """`A V = V' H`, and `Q H = R` is triangular. Each array has a row or an element for each step."""

    steps: Value
    is_active: Value
    vector: Value  # The next row of the basis.
    basis: Value
    rotated: Value  # The row of `Q` that the next rotation changes. Its first element is what is left of the residual.
    rotations: Value  # The rows of `Q` that are final.
    columns: Value  # Of `R`, above the diagonal, each over its pivot.
    pivots: Value
    history: Value


def gmres_cycle(
    apply: Callable[[list[Value], Value], Value],
    fixed: list[Value],
    residual: Value,
    scale: Value,
    goal: Value,
    length: Dim,
    budget: Value,
) -> Cycle:
    """The `x` in a Krylov space that brings `apply(fixed, x)` nearest to `residual`, whose norm is `scale`.

    The space grows until the share `goal` of the residual is left, or it has `length` or `budget` vectors. An
    equation whose `scale` is 0 is left out.
    """
    *batch, size = residual.type.shape
    dtype, length = residual.type.dtype, dims.maximum(length, 1)
    is_small = isinstance(elements := length * size, int) and elements <= _SMALL_BASIS

    def extend(given: list[Value], carried: list[Value]) -> list[Value]:
        old = _Arnoldi(*carried)
        product = apply(given[2:], old.vector)
        basis = _with_row(old.basis, old.steps, old.vector)
        if not is_small:
            ops.bind_size(old.steps + 1, name=_FILLED, bound=length)
        count = length if is_small else _FILLED
        return list(_rotated(old._replace(basis=basis), *_orthogonalized(product, basis, count), given[0]))

    def goes_on(given: list[Value], carried: list[Value]) -> Value:
        state = _Arnoldi(*carried)
        return ops.and_(ops.lt(state.steps, given[1]), anywhere(state.is_active))

    def zeros(*shape: Dim) -> Value:
        return full(residual.type.with_shape((*batch, *shape)), 0)

    is_active, row, square = ops.lt(scale.like(0), scale), zeros(length), zeros(length, length)
    reals = full(row.type.with_dtype(real_dtype(dtype)), 0)
    start = _Arnoldi(
        steps=budget.like(0),
        is_active=is_active,
        vector=only(is_active, over(residual, nonzero(scale))),
        basis=zeros(length, size),
        rotated=cast(_is_at(row, budget.like(0)), dtype),
        rotations=square,
        columns=square,
        pivots=reals,
        history=reals.like(1),
    )
    limits = [ops.maximum(goal, goal.like(np.finfo(dtype).eps)), ops.minimum(budget, ops.size(value=length))]
    end = _Arnoldi(*repeat("_iterations", extend, goes_on, limits + fixed, list(start)))
    probe = cast(ops.sign(end.pivots), dtype)
    y, probed = _substituted(end, [_summed(_first(end.rotations, 1, -1)), probe])
    return Cycle(times(_combined(y, end.basis), scale), end.steps, end.history, peak(probed))


def _orthogonalized(vector: Value, basis: Value, count: Dim) -> tuple[Value, Value, Value]:
    """What the first `count` rows of `basis` leave of the vector, the norm of that, and its overlaps with them.

    One pass loses orthogonality as the residual falls. That shows against the first row, and calls for a second pass.
    """
    *batch, length, _ = basis.type.shape
    allowed = float(np.finfo(vector.type.dtype).eps) ** (2 / 3)

    def one_pass(given: list[Value], carried: list[Value]) -> list[Value]:
        rows, (passes, _, vector, _, overlaps) = _first(given[0], count, -2), carried
        found = conj(_applied(rows, conj(vector)))
        rest = vector - _combined(found, rows)
        size, first = norm(rest), ops.reshape(_first(given[0], 1, -2), shape=rest.type.shape)
        is_skew = anywhere(ops.lt(size * allowed, ops.abs(_summed(conj(first) * rest))))
        return [passes + 1, ops.and_(is_skew, equals(passes, 0)), rest, size, overlaps + _padded(found, length)]

    size = full(TensorType(real_dtype(vector.type.dtype), tuple(batch)), 0)
    start = [full(TensorType(INT64, ()), 0), full(TensorType(BOOL, ()), True), vector, size]
    start.append(full(vector.type.with_shape((*batch, length)), 0))
    *_, rest, size, overlaps = repeat("_iterations", one_pass, lambda _, carried: carried[1], [basis], start)
    return rest, size, _first(overlaps, count, -1)


def _rotated(old: _Arnoldi, rest: Value, lower: Value, overlaps: Value, goal: Value) -> _Arnoldi:
    """A new column of `H` holds `overlaps` and `lower`, the norm of `rest`. A Givens rotation takes that norm out."""
    dtype, count, length = rest.type.dtype, overlaps.type.shape[-1], old.pivots.type.shape[-1]
    column = _padded(_applied(_first(_first(old.rotations, count, -2), count, -1), overlaps), length)
    upper = _summed(_first(old.rotated, count, -1) * overlaps)
    pivot = ops.hypot(ops.abs(upper), lower)
    # An equation that is done, or whose matrix is singular on the space, gets a column that changes nothing.
    counts = ops.and_(old.is_active, ops.ne(pivot, pivot.like(0)))
    pivot = ops.select(counts, pivot, pivot.like(1))
    cosine, sine = (only(counts, x / cast(pivot, dtype)) for x in (upper, cast(lower, dtype)))
    here, following = _is_at(column, old.steps), cast(_is_at(column, old.steps + 1), dtype)
    final = times(old.rotated, conj(cosine)) + times(following, sine)
    rotated = times(following, cosine) - times(old.rotated, sine)
    left = ops.abs(_summed(_first(rotated, 1, -1)))
    is_active = ops.and_(counts, ops.lt(goal, left))
    return _Arnoldi(
        steps=old.steps + 1,
        is_active=is_active,
        vector=only(is_active, over(rest, nonzero(lower))),
        basis=old.basis,
        rotated=rotated,
        rotations=_with_row(old.rotations, old.steps, final),
        columns=_with_row(old.columns, old.steps, over(column, pivot)),
        pivots=ops.select(here, spread(only(counts, pivot), old.pivots), old.pivots),
        history=ops.select(here, spread(ops.select(counts, left, left.like(1)), old.history), old.history),
    )


def _substituted(end: _Arnoldi, sides: list[Value]) -> list[Value]:
    """For each of `sides`, the `y` with `R y = side`."""

    def eliminate(given: list[Value], carried: list[Value]) -> list[Value]:
        step = carried[0] - 1
        column = _row(given[0], step)
        return [step, *(y - times(column, _summed(only(_is_at(y, step), y))) for y in carried[1:])]

    start = [end.steps, *sides]
    _, *ys = repeat("_iterations", eliminate, lambda _, xs: ops.lt(xs[0].like(0), xs[0]), [end.columns], start)
    return [y / cast(nonzero(end.pivots), y.type.dtype) for y in ys]


def norm(x: Value) -> Value:
    ones = full(x.type.with_dtype(real_dtype(x.type.dtype)).with_shape(x.type.shape[:-1]), 1)
    return ops.norm(x, ones, axes=(x.type.rank - 1,), order=np.array(2.0))


def peak(x: Value) -> Value:
    largest = ops.reduce_max(ops.abs(x), axes=(x.type.rank - 1,))
    return ops.maximum(largest, largest.like(0))


def anywhere(flags: Value) -> Value:
    return ops.reduce_max(flags, axes=tuple(range(flags.type.rank))) if flags.type.rank else flags


def spread(each: Value, like: Value) -> Value:
    """A value of each equation, for all of its elements."""
    return ops.broadcast(each, shape=like.type.shape, axes=tuple(range(each.type.rank)))


def times(x: Value, factor: Value) -> Value:
    return x * spread(cast(factor, x.type.dtype), x)


def over(x: Value, divisor: Value) -> Value:
    """For a real divisor. A complex division costs far more."""
    if x.type.dtype.kind == "c":
        return ops.complex(over(ops.real(x), divisor), over(ops.imag(x), divisor))
    return x / spread(divisor, x)


def only(flag: Value, x: Value) -> Value:
    return ops.select(spread(flag, x), x, x.like(0))


def _summed(x: Value) -> Value:
    return ops.reduce_sum(x, axes=(x.type.rank - 1,))


def _is_at(x: Value, position: Value) -> Value:
    return ops.eq(positions(x.type, x.type.rank - 1), spread(position, x))


def _applied(rows: Value, x: Value) -> Value:
    batch = tuple(range(x.type.rank - 1))
    return ops.dot(rows, x, x_batch=batch, y_batch=batch, x_summed=(len(batch) + 1,), y_summed=(len(batch),))


def _combined(weights: Value, rows: Value) -> Value:
    batch = tuple(range(weights.type.rank - 1))
    return ops.dot(weights, rows, x_batch=batch, y_batch=batch, x_summed=(len(batch),), y_summed=(len(batch),))


def _first(x: Value, count: Dim, axis: int) -> Value:
    rank = x.type.rank
    return ops.slice(x, starts=(0,) * rank, sizes=replace_at(x.type.shape, rank + axis, count), strides=(1,) * rank)


def _padded(x: Value, length: Dim) -> Value:
    rank, zero = x.type.rank, full(x.type.with_shape(()), 0)
    return ops.pad(x, zero, starts=(0,) * rank, strides=(1,) * rank, shape=(*x.type.shape[:-1], length))


def _by_row(rows: Value) -> Addressing:
    axis = rows.type.rank - 2
    return Addressing(tuple(range(axis + 1)), (axis,), (axis,), 0, (), ())


def _row(rows: Value, position: Value) -> Value:
    sizes = replace_at(rows.type.shape, rows.type.rank - 2, 1)
    return ops.gather(rows, position, **_by_row(rows).named(GATHER_NAMES), slice_sizes=sizes)


def _with_row(rows: Value, position: Value, row: Value) -> Value:
    return ops.scatter(rows, position, row, **_by_row(rows).named(SCATTER_NAMES), combine="set")
