"""Rules of reductions, recurrences and sorting."""

from __future__ import annotations

from typing import Any

from tfc.ir import ops
from tfc.ir.module import Value
from tfc.ir.types import INT64, Axes
from tfc.passes.ad.rules.formulas import cast, conj, positions, spread, unless
from tfc.passes.ad.rules.products import tangent_of_product, tangent_of_recurrence
from tfc.passes.ad.rules.registry import LINEARIZE_RULES, Linear, linear_op, linearize_rule, transpose_rule
from tfc.passes.ad.zero import ZERO, Tangent

linear_op(ops.reduce_sum)(lambda ct, x, axes: (spread(ct, x.type, axes),))


@linearize_rule(ops.reduce_max, ops.reduce_min)
def _extremum(out: Value, x: Value, dx: Value, axes: Axes) -> Tangent:
    beaten = ops.and_(ops.ne(x, spread(out, x.type, axes)), ops.eq(x, x))  # A NaN wins.
    ties = ops.reduce_sum(cast(ops.not_(beaten), INT64), axes=axes)
    return ops.reduce_sum(unless(beaten, dx), axes=axes) / cast(ties, out.type.dtype)


LINEARIZE_RULES[ops.reduce_prod] = lambda out, x, dx, axes: tangent_of_product(x, dx, axes)
LINEARIZE_RULES[ops.recurrence] = tangent_of_recurrence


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
