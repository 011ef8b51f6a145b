"""Rules of the ops of the quick form and the careful form."""

from __future__ import annotations

from typing import Any

from tfc.ir import ops
from tfc.ir.module import Value, full
from tfc.ir.types import BOOL, Axes
from tfc.passes.ad.rules.linalg import transposed_contraction
from tfc.passes.ad.rules.registry import FLAT, Linear, linear_op, linearize_rule, transpose_rule
from tfc.passes.ad.zero import ZERO, Tangent

FLAT[ops.noise] = "it is only compared with"

# They are about a derivative as it was asked for. A further request gets its own.
for _op in (ops.nudged, ops.needs_numbers):
    linearize_rule(_op)(lambda out, x, dx: dx)
    linear_op(_op)(lambda ct, x: (ct,))


@linearize_rule(ops.needs_gaps)
def _needs_gaps(out: Value, x: Value, gaps: Value, dx: Tangent, _: Tangent, order: int) -> Tangent:
    return ZERO if dx is ZERO else ops.needs_gaps(dx, gaps, order=order + 1)


@transpose_rule(ops.needs_gaps, linear_in=(0,))
def _transpose_needs_gaps(ct: Value, x: Linear, gaps: Value, order: int) -> Any:
    return ops.needs_gaps(ct, gaps, order=order), ZERO


@linearize_rule(ops.masked_dot)
def _masked_dot(out: Value, x: Value, y: Value, *slots: Any, **axes: Axes) -> Tangent:
    *supports, dx, dy = slots[:4]
    from_x = ZERO if dx is ZERO else ops.masked_dot(dx, y, *supports, **axes)
    return from_x + (ZERO if dy is ZERO else ops.masked_dot(x, dy, *supports, **axes))


@transpose_rule(ops.masked_dot, linear_in=(0, 1))
def _transpose_masked_dot(ct: Value, x: Any, y: Any, x_support: Value, y_support: Value, **axes: Axes) -> Any:
    own, other = (x_support, y_support) if isinstance(x, Linear) else (y_support, x_support)

    def contract(ct: Value, fixed: Value, **axes: Axes) -> Value:
        return ops.masked_dot(ct, fixed, full(ct.type.with_dtype(BOOL), True), other, **axes)

    results = transposed_contraction(contract, ct, x, y, **axes)
    return *(ops.select(own, z, z.like(0)) if isinstance(z, Value) else z for z in results), ZERO, ZERO
