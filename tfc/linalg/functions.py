"""Determinants, powers, the exponential and the logarithm."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind, bind_many
from tfc.frontend.core.broadcasting import stretch
from tfc.frontend.core.conversion import ArrayLike, as_array
from tfc.frontend.functions.creation import eye
from tfc.ir.errors import DTypeError
from tfc.ir.ops import factorizations
from tfc.linalg.operands import as_square, require_square
from tfc.linalg.solves import inv


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


def det(a: ArrayLike) -> Array:
    """The determinant. Its derivatives are exact at singular matrices too."""
    return bind(factorizations.det, as_square("det", a))


def slogdet(a: ArrayLike) -> SlogdetResult:
    """The sign of the determinant and the logarithm of its magnitude: 0 and -inf for a singular matrix."""
    return SlogdetResult(*bind_many(factorizations.slogdet, [as_square("slogdet", a)], {}))


def expm(a: ArrayLike) -> Array:
    """The matrix exponential."""
    return bind(factorizations.expm, as_square("expm", a))


def sqrtm(A: ArrayLike) -> Array:
    """The principal square root. A real matrix with a negative eigenvalue must be passed as a complex one."""
    return bind(factorizations.sqrtm, as_square("sqrtm", A))


def logm(A: ArrayLike) -> Array:
    """The principal logarithm. A real matrix with a negative eigenvalue must be passed as a complex one."""
    return bind(factorizations.logm, as_square("logm", A))


def matrix_power(a: ArrayLike, n: Any) -> Array:
    """`a` to the power `n`, which is an integer that is known while tracing. A negative one inverts `a`."""
    base = require_square("matrix_power", as_array(a))
    if not hasattr(n, "__index__"):
        raise DTypeError(f"matrix_power takes an integer exponent, not {n!r}")
    exponent = operator.index(n)
    if exponent == 0:
        return stretch(eye(base.shape[-1], dtype=base.dtype), base._type.shape)
    result = base = inv(base) if exponent < 0 else base
    for bit in f"{abs(exponent):b}"[1:]:
        result = result @ result @ base if bit == "1" else result @ result
    return result
