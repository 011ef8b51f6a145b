"""The rule of the norm. It works on the elements over their norm, which are in range at any scale."""

from __future__ import annotations

import numpy as np

from tfc.ir import ops
from tfc.ir.module import Value
from tfc.ir.types import Axes
from tfc.passes.ad.rules.formulas import cast, conj, equals, is_complex, nonzero, spread, unless
from tfc.passes.ad.rules.registry import linearize_rule
from tfc.passes.ad.zero import Tangent


def squared_magnitude(x: Value) -> Value:
    return ops.real(x) * ops.real(x) + ops.imag(x) * ops.imag(x) if is_complex(x) else x * x


def over_norm(x: Value, norm: Value, axes: Axes) -> Value:
    """`x`, divided by its norm along `axes`, or by 1 where that is 0."""
    divisor = spread(nonzero(norm), x.type, axes)
    return ops.complex(ops.real(x) / divisor, ops.imag(x) / divisor) if is_complex(x) else x / divisor


def _gradient(unit: Value, order: float) -> Value:
    if order == 2:
        return unit
    # An even order is smooth where an element is 0, and `abs` is not.
    is_even = order > 0 and order % 2 == 0
    base, exponent = (squared_magnitude(unit), order / 2 - 1) if is_even else (ops.abs(unit), order - 1)
    return (unit if is_even else ops.sign(unit)) * cast(ops.pow(base, base.like(exponent)), unit.type.dtype)


@linearize_rule(ops.norm)
def _norm(
    out: Value, x: Value, divisor: Value, dx: Tangent, ddivisor: Tangent, axes: Axes, order: np.ndarray
) -> Tangent:
    change = -(ddivisor * (out / float(order)))
    if isinstance(dx, Value):
        slopes = dx * conj(_gradient(over_norm(x, out, axes), float(order)))
        change += ops.reduce_sum(cast(slopes, out.type.dtype), axes=axes)
    return unless(equals(out, 0), change / divisor)
