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
from tfc.ir.types import is_inexact
from tfc.passes.ad.rules.formulas import cast, conj, equals, is_complex, nonzero, unless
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


def _sech_squared(x: Value) -> Value:
    # Unlike 1 - tanh(x)**2, this keeps its precision where tanh(x) rounds to 1.
    real = cast(x, np.finfo(x.type.dtype).dtype)
    decay = ops.exp(ops.select(ops.lt(real, real.like(0)), x, -x) * 2)
    return 4 * decay / ((1 + decay) * (1 + decay))


def _root_of_one_minus_square(x: Value) -> Value:
    # As two roots, it lands on the same side of a branch cut as asin and acos, and cannot overflow.
    return ops.sqrt(-(x - 1)) * ops.sqrt(x - -1)


def _root_of_one_plus_square(x: Value) -> Value:
    if is_complex(x):
        return _root_of_one_minus_square(ops.complex(-ops.imag(x), ops.real(x)))
    return ops.hypot(x, x.like(1))


_UNARY: dict[ops.Op, Callable[[Value, Value, Value], Value]] = {
    ops.exp: lambda out, x, dx: dx * out,
    ops.exp2: lambda out, x, dx: dx * (out * math.log(2)),
    ops.expm1: lambda out, x, dx: dx * ops.exp(x),
    ops.log: lambda out, x, dx: dx / x,
    ops.log2: lambda out, x, dx: dx / (x * math.log(2)),
    ops.log10: lambda out, x, dx: dx / (x * math.log(10)),
    ops.log1p: lambda out, x, dx: dx / (1 + x),
    ops.sqrt: lambda out, x, dx: dx / (2 * out),
    ops.cbrt: lambda out, x, dx: dx / (3 * out * out),
    ops.sin: lambda out, x, dx: dx * ops.cos(x),
    ops.cos: lambda out, x, dx: dx * -ops.sin(x),
    ops.tan: lambda out, x, dx: dx * (1 + out * out),
    ops.asin: lambda out, x, dx: dx / _root_of_one_minus_square(x),
    ops.acos: lambda out, x, dx: dx / -_root_of_one_minus_square(x),
    ops.atan: lambda out, x, dx: dx / (1 + x * x),
    ops.sinh: lambda out, x, dx: dx * ops.cosh(x),
    ops.cosh: lambda out, x, dx: dx * ops.sinh(x),
    ops.tanh: lambda out, x, dx: dx * _sech_squared(x),
    ops.asinh: lambda out, x, dx: dx / _root_of_one_plus_square(x),
    ops.acosh: lambda out, x, dx: dx / (ops.sqrt(x - 1) * ops.sqrt(x - -1)),
    ops.atanh: lambda out, x, dx: dx / ((1 - x) * (1 + x)),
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
# Reusing `out` avoids y*y, which can overflow.
LINEARIZE_RULES[ops.div] = lambda out, x, y, dx, dy: (dx - dy * out) / y
LINEARIZE_RULES[ops.fmod] = lambda out, x, y, dx, dy: dx if dy is ZERO else dx - dy * ops.rint((x - out) / y)


@linearize_rule(ops.pow)
def _pow(out: Value, x: Value, y: Value, dx: Tangent, dy: Tangent) -> Tangent:
    tangent: Tangent = ZERO
    if dx is not ZERO:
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
    radius = nonzero(out)
    return dx * (x / radius) + dy * (y / radius)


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
