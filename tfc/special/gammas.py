"""The gamma function of real numbers, and its relatives."""

from __future__ import annotations

import math

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.broadcasting import broadcast_together
from tfc.frontend.core.conversion import ArrayLike, as_array, cast
from tfc.frontend.core.dispatch import numpy_function, scipy_function
from tfc.frontend.functions.elementwise import where
from tfc.ir import ops
from tfc.ir.errors import DTypeError
from tfc.special.operands import FLOAT64, apply, in_double


@numpy_function
def gamma(x: ArrayLike) -> Array:
    """The gamma function."""
    return apply(ops.gamma, x)


@numpy_function
def gammaln(x: ArrayLike) -> Array:
    """`log(abs(gamma(x)))`, without its overflow."""
    return apply(ops.gammaln, x)


@numpy_function
def beta(a: ArrayLike, b: ArrayLike) -> Array:
    """`gamma(a) * gamma(b) / gamma(a + b)`, without its overflow."""
    return apply(ops.beta, a, b)


@numpy_function
def betaln(a: ArrayLike, b: ArrayLike) -> Array:
    """`log(abs(beta(a, b)))`, without its underflow."""
    return apply(ops.betaln, a, b)


@numpy_function
def loggamma(x: ArrayLike) -> Array:
    """`gammaln` of a real number, and NaN below 0."""
    return in_double("loggamma", lambda x: gammaln(x) * where(x < 0, math.nan, 1), x)


def _polygamma(name: str, n: ArrayLike, x: ArrayLike) -> Array:
    order = as_array(n)
    if order.dtype.kind not in "biu":
        raise DTypeError(f"the order of {name} must be an integer, not {order.dtype}")
    return in_double(name, lambda x: bind(ops.polygamma, *broadcast_together(name, [cast(order, FLOAT64), x])), x)


@scipy_function("special")
def polygamma(n: ArrayLike, x: ArrayLike) -> Array:
    """The derivative of order `n` of `digamma`. `n` is an integer, or an array of them."""
    return _polygamma("polygamma", n, x)


@numpy_function
def digamma(x: ArrayLike) -> Array:
    """The derivative of `gammaln`."""
    return _polygamma("digamma", 0, x)


# This is the name of SciPy's ufunc.
psi = numpy_function(digamma, "psi")
