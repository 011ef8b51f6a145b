"""Rules of the elementwise ops."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.ir import ops
from tfc.ir.constants import fill_of
from tfc.ir.errors import NonLinearError
from tfc.ir.module import Value
from tfc.ir.types import Axes, is_inexact, other_axes
from tfc.passes.ad.rules.formulas import cast, conj, equals, is_below, is_complex, nonzero, spread, unless
from tfc.passes.ad.rules.registry import (
    FLAT,
    LINEARIZE_RULES,
    NONLINEAR_HINT,
    Linear,
    linear_op,
    linearize_rule,
    transpose_rule,
)
from tfc.passes.ad.zero import ZERO, Tangent

FLAT.update(dict.fromkeys((ops.floor, ops.ceil, ops.rint), "it is constant between its jumps"))
FLAT[ops.stop_gradient] = "that is its purpose"


def _times_i(z: Value) -> Value:
    return ops.complex(-ops.imag(z), ops.real(z))


def _sech_squared(z: Value) -> Value:
    # The reciprocal of a complex infinity is NaN.
    is_finite = is_below(ops.real(z), np.log(np.finfo(z.type.dtype).max))
    sech = ops.select(ops.or_(is_finite, ops.ne(z, z)), 1 / ops.cosh(z), z.like(0))
    return sech * sech


def _slope_of_tanh(out: Value, x: Value) -> Value:
    if is_complex(x):
        return _sech_squared(x)
    # The first form cancels where tanh(x) nears 1, and the derivative of the second near 0. cosh would be slower.
    decay = ops.exp(ops.abs(x) * -2)
    return ops.select(is_below(x, 0.5), 1 - out * out, 4 * decay / ((1 + decay) * (1 + decay)))


def _one_minus_square(x: Value) -> tuple[Value, Value]:
    """As two factors, which cannot overflow, nor cancel near 1. Near 0 their derivatives would, so there it is one."""
    is_small = is_below(x, 0.5)
    # Each form gives the zeros of the right sign: for the side of a branch cut, and for the slope at 1.
    below_one = -(x - 1) if is_complex(x) else 1 - x
    return ops.select(is_small, 1 - x * x, below_one), ops.select(is_small, x.like(1), x - -1)


def _one_plus_square(x: Value) -> tuple[Value, Value]:
    if is_complex(x):
        return _one_minus_square(_times_i(x))
    is_small = is_below(x, 1)
    return ops.select(is_small, 1 + x * x, x + 1 / x), ops.select(is_small, x.like(1), x)


def _over(dx: Value, factors: tuple[Value, Value]) -> Value:
    return dx / factors[0] / factors[1]


def _root_of_one_minus_square(x: Value) -> Value:
    # As two roots, it lands on the same side of a branch cut as asin and acos.
    first, second = _one_minus_square(x)
    return ops.sqrt(first) * ops.sqrt(second)


def _root_of_one_plus_square(x: Value) -> Value:
    return _root_of_one_minus_square(_times_i(x)) if is_complex(x) else ops.hypot(x, x.like(1))


def _root_of_square_minus_one(x: Value) -> Value:
    if not is_complex(x):
        return ops.sqrt(x - 1) * ops.sqrt(x + 1)
    root = _times_i(_root_of_one_minus_square(x))
    return ops.select(ops.signbit(ops.imag(x)), -root, root)


_UNARY: dict[ops.Op, Callable[[Value, Value, Value], Value]] = {
    ops.exp: lambda out, x, dx: dx * out,
    ops.exp2: lambda out, x, dx: dx * (out * math.log(2)),
    ops.expm1: lambda out, x, dx: dx * ops.exp(x),
    ops.log: lambda out, x, dx: dx / x,
    ops.log2: lambda out, x, dx: dx * math.log2(math.e) / x,
    ops.log10: lambda out, x, dx: dx * math.log10(math.e) / x,
    ops.log1p: lambda out, x, dx: dx / (1 + x),
    ops.sqrt: lambda out, x, dx: dx / (2 * out),
    ops.cbrt: lambda out, x, dx: dx / (3 * out * out),
    ops.sin: lambda out, x, dx: dx * ops.cos(x),
    ops.cos: lambda out, x, dx: dx * -ops.sin(x),
    ops.tan: lambda out, x, dx: dx * (_sech_squared(_times_i(x)) if is_complex(x) else 1 + out * out),
    ops.asin: lambda out, x, dx: dx / _root_of_one_minus_square(x),
    ops.acos: lambda out, x, dx: dx / -_root_of_one_minus_square(x),
    ops.atan: lambda out, x, dx: _over(dx, _one_plus_square(x)),
    ops.sinh: lambda out, x, dx: dx * ops.cosh(x),
    ops.cosh: lambda out, x, dx: dx * ops.sinh(x),
    ops.tanh: lambda out, x, dx: dx * _slope_of_tanh(out, x),
    ops.asinh: lambda out, x, dx: dx / _root_of_one_plus_square(x),
    ops.acosh: lambda out, x, dx: dx / _root_of_square_minus_one(x),
    ops.atanh: lambda out, x, dx: _over(dx, _one_minus_square(x)),
    ops.erf: lambda out, x, dx: dx * (2 / math.sqrt(math.pi) * ops.exp(-(x * x))),
}
LINEARIZE_RULES.update(_UNARY)


@linearize_rule(ops.abs)
def _abs(out: Value, x: Value, dx: Value) -> Tangent:
    return cast(dx * conj(ops.sign(x)), out.type.dtype)


@linearize_rule(ops.sign)
def _sign(out: Value, z: Value, dz: Value) -> Tangent:
    if not is_complex(z):
        return ZERO
    turn = ops.imag(dz * ops.conj(out)) / nonzero(ops.abs(z))
    return ops.complex(turn.like(0), turn) * out


LINEARIZE_RULES[ops.add] = lambda out, x, y, dx, dy: dx + dy
LINEARIZE_RULES[ops.sub] = lambda out, x, y, dx, dy: dx - dy
LINEARIZE_RULES[ops.mul] = lambda out, x, y, dx, dy: dx * y + dy * x
LINEARIZE_RULES[ops.fmod] = lambda out, x, y, dx, dy: dx if dy is ZERO else dx - dy * ops.rint((x - out) / y)


@linearize_rule(ops.div)
def _div(out: Value, x: Value, y: Value, dx: Tangent, dy: Tangent) -> Tangent:
    # Reusing `out` avoids y*y, which can overflow. So can 1/y/y, at second order, unless `out` comes between them.
    if dx is ZERO:
        return -(dy / y * out)
    tangent = (dx - dy * out) / y
    if not isinstance(tangent, Value) or (axes := _summed_axes(y, x)) is None:
        return tangent
    # Shares of a sum, as in softmax. The tangent of one near 1 has cancelled, but all tangents must add up to 0.
    error = spread(ops.reduce_sum(tangent, axes=axes), out.type, axes)
    return tangent - error * cast(is_below(out - 1, 0.25), out.type.dtype)


def _summed_axes(total: Value, x: Value) -> Axes | None:
    """The axes, if `total` is `x.sum(axes, keepdims=True)`, stretched to the shape of `x`."""
    if not (stretch := total.produced_by(ops.broadcast)):
        return None
    (source,), rank = stretch.operands, x.type.rank
    reshape = source.produced_by(ops.reshape)
    sum = (reshape.operands[0] if reshape else source).produced_by(ops.reduce_sum)
    if not sum or sum.operands[0] != x:
        return None
    axes = sum.attributes["axes"]
    if reshape:
        return axes if source.type.shape == tuple(1 if i in axes else x.type.shape[i] for i in range(rank)) else None
    return axes if stretch.attributes["axes"] == other_axes(rank, axes) else None


@linearize_rule(ops.pow)
def _pow(out: Value, x: Value, y: Value, dx: Tangent, dy: Tangent) -> Tangent:
    tangent: Tangent = ZERO
    if is_complex(x) and (fill := fill_of(y)) is not None and fill.real < 0:
        tangent += dx / x * (y * out)  # A lower power of a large complex number would be NaN.
    elif dx is not ZERO:
        # x**0 is 1 at 0 too, where the formula would give 0 * inf.
        exponent = ops.select(ops.and_(equals(y, 0), _could_be_zero(x, y)), y, y - 1)
        tangent += dx * (y * ops.pow(x, exponent))
    if dy is not ZERO:
        tangent += dy * (out * ops.log(nonzero(x)))
    return tangent


def _could_be_zero(base: Value, exponent: Value) -> Value:
    # For a literal exponent the test folds away, and a small power then becomes products.
    return equals(exponent if fill_of(exponent) is not None else base, 0)


@linearize_rule(ops.atan2)
def _atan2(out: Value, y: Value, x: Value, dy: Tangent, dx: Tangent) -> Tangent:
    radius = nonzero(ops.hypot(x, y))
    return dy * (x / radius / radius) - dx * (y / radius / radius)


@linearize_rule(ops.hypot)
def _hypot(out: Value, x: Value, y: Value, dx: Tangent, dy: Tangent) -> Tangent:
    # The derivative of x / out would cancel where x is the longer side.
    is_wide = ops.lt(ops.abs(y), ops.abs(x))
    longer, shorter = ops.select(is_wide, x, y), ops.select(is_wide, y, x)
    ratio = shorter / nonzero(longer)
    along = ops.sign(longer) / ops.sqrt(1 + ratio * ratio)
    across = along * ratio
    return dx * ops.select(is_wide, along, across) + dy * ops.select(is_wide, across, along)


def _winner(x: Value, y: Value, dx: Tangent, dy: Tangent, x_loses: Value, y_loses: Value) -> Tangent:
    share = ops.select(ops.eq(x, y), x.like(0.5), x.like(1))
    return (unless(x_loses, dx) + unless(y_loses, dy)) * share


LINEARIZE_RULES[ops.maximum] = lambda out, x, y, dx, dy: _winner(x, y, dx, dy, ops.lt(x, y), ops.lt(y, x))
LINEARIZE_RULES[ops.minimum] = lambda out, x, y, dx, dy: _winner(x, y, dx, dy, ops.lt(y, x), ops.lt(x, y))

linear_op(ops.add)(lambda ct, x, y: (ct, ct))
linear_op(ops.sub)(lambda ct, x, y: (ct, -ct))
linear_op(ops.neg)(lambda ct, x: (-ct,))
linear_op(ops.conj)(lambda ct, z: (ops.conj(ct),))
linear_op(ops.real)(lambda ct, z: (ops.complex(ct, ct.like(0)),))
linear_op(ops.imag)(lambda ct, z: (ops.complex(ct.like(0), ct),))
linear_op(ops.complex)(lambda ct, real, imag: (ops.real(ct), ops.imag(ct)))


@linear_op(ops.convert)
def _transpose_convert(ct: Value, x: Linear, dtype: np.dtype) -> Any:
    if not is_inexact(x.type.dtype) or not is_inexact(dtype):
        raise NonLinearError(f"the conversion of {x.type} to {dtype} is not linear", NONLINEAR_HINT)
    return (cast(ct, x.type.dtype),)


@linear_op(ops.select, fixed=1)
def _transpose_select(ct: Value, condition: Value, if_true: Any, if_false: Any) -> Any:
    zero = ct.like(0)
    return ZERO, ops.select(condition, ct, zero), ops.select(condition, zero, ct)


@transpose_rule(ops.mul, linear_in=(0, 1))
def _transpose_mul(ct: Value, x: Any, y: Any) -> Any:
    return (ct * conj(y), ZERO) if isinstance(x, Linear) else (ZERO, ct * conj(x))


@transpose_rule(ops.div, linear_in=(0,))
def _transpose_div(ct: Value, x: Linear, y: Value) -> Any:
    return ct / conj(y), ZERO
