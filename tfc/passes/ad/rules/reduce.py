"""Rules of reductions, recurrences and sorting."""

from __future__ import annotations

from typing import Any

from tfc.ir import dims, ops
from tfc.ir.module import Value
from tfc.ir.types import INT64, Axes, TensorType, other_axes
from tfc.passes.ad.rules.exponents import running_exponents, scaled
from tfc.passes.ad.rules.formulas import cast, conj, positions, shifted, spread, unless
from tfc.passes.ad.rules.registry import LINEARIZE_RULES, Linear, linear_op, linearize_rule, transpose_rule
from tfc.passes.ad.zero import ZERO, Tangent


linear_op(ops.reduce_sum)(lambda ct, x, axes: (spread(ct, x.type, axes),))


@linearize_rule(ops.reduce_max, ops.reduce_min)
def _extremum(out: Value, x: Value, dx: Value, axes: Axes) -> Tangent:
    beaten = ops.and_(ops.ne(x, spread(out, x.type, axes)), ops.eq(x, x))  # A NaN wins.
    ties = ops.reduce_sum(cast(ops.not_(beaten), INT64), axes=axes)
    return ops.reduce_sum(unless(beaten, dx), axes=axes) / cast(ties, out.type.dtype)


@linearize_rule(ops.reduce_prod)
def _product(out: Value, x: Value, dx: Value, axes: Axes) -> Tangent:
    # Each element's derivative is the product before it times the product after it. Nothing is divided, so
    # zeros are no special case.
    axis = out.type.rank
    x, dx = _merged_last(x, axes), _merged_last(dx, axes)
    levels = running_exponents(x, axis)
    exponents = levels - shifted(levels, axis, 1, 0)
    mantissas, position = scaled(x, -exponents), positions(x.type, axis)
    last = ops.broadcast(ops.size(value=x.type.shape[axis] - 1), shape=x.type.shape, axes=())
    at_start, at_end = (cast(ops.eq(position, end), x.type.dtype) for end in (position.like(0), last))
    before = ops.recurrence(shifted(mantissas, axis, 1, 1), at_start, axis=axis, backward=False)
    after = ops.recurrence(mantissas, at_end, axis=axis, backward=True)
    whole = spread(ops.reduce_sum(exponents, axes=(axis,)), x.type, (axis,))
    return ops.reduce_sum(dx * scaled(before * after, whole - exponents), axes=(axis,))


def _merged_last(x: Value, axes: Axes) -> Value:
    kept, shape = other_axes(x.type.rank, axes), x.type.shape
    moved = ops.transpose(x, permutation=kept + tuple(sorted(axes)))
    return ops.reshape(moved, shape=(*(shape[i] for i in kept), dims.product(shape[i] for i in axes)))


@linearize_rule(ops.recurrence)
def _recurrence(y: Value, a: Value, b: Value, da: Tangent, db: Tangent, axis: int, backward: bool) -> Tangent:
    if isinstance(da, Value):
        db += shifted(da * y, axis, -1, 0) if backward else da * shifted(y, axis, 1, 0)
    return ops.recurrence(a, db, axis=axis, backward=backward)


@transpose_rule(ops.recurrence, linear_in=(1,))
def _transpose_recurrence(ct: Value, a: Value, b: Linear, axis: int, backward: bool) -> Any:
    return ZERO, ops.recurrence(conj(a), ct, axis=axis, backward=not backward)


LINEARIZE_RULES[ops.sort_by] = lambda out, keys, values, dkeys, dvalues, axis: (
    ZERO if dvalues is ZERO else ops.sort_by(keys, dvalues, axis=axis)
)


@transpose_rule(ops.sort_by, linear_in=(1,))
def _transpose_sort_by(ct: Value, keys: Value, values: Linear, axis: int) -> Any:
    origins = ops.sort_by(keys, positions(keys.type, axis), axis=axis)
    return ZERO, ops.sort_by(origins, ct, axis=axis)
