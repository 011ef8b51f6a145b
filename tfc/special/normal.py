"""The error function and the normal distribution, of real numbers."""

from __future__ import annotations

import math

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.conversion import ArrayLike
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.functions.elementwise import isinf, log, log1p, where
from tfc.ir import ops
from tfc.special.operands import apply, in_double, inexact


@numpy_function
def erf(x: ArrayLike) -> Array:
    """The error function of a real number."""
    return bind(ops.erf, inexact(x))


@numpy_function
def erfc(x: ArrayLike) -> Array:
    """`1 - erf(x)`, without its cancellation."""
    return apply(ops.erfc, x)


@numpy_function
def erfcx(x: ArrayLike) -> Array:
    """`exp(x**2) * erfc(x)`, without its underflow."""
    return apply(ops.erfcx, x)


@numpy_function
def erfinv(y: ArrayLike) -> Array:
    """The inverse of `erf`."""
    return apply(ops.erfinv, y)


@numpy_function
def erfcinv(y: ArrayLike) -> Array:
    """The inverse of `erfc`."""
    return apply(ops.erfcinv, y)


@numpy_function
def ndtr(x: ArrayLike) -> Array:
    """The cumulative distribution function of the standard normal distribution."""
    return apply(ops.ndtr, x)


@numpy_function
def ndtri(p: ArrayLike) -> Array:
    """The inverse of `ndtr`."""
    return apply(ops.ndtri, p)


def _log_ndtr(x: Array) -> Array:
    # At -inf the first term is negligible, and would make the derivative NaN.
    left = log(erfcx(where(isinf(x), 0, x * -math.sqrt(0.5))) * 0.5) - (x * 0.5) * x
    return where(x < 0, left, log1p(-ndtr(-x)))


@numpy_function
def log_ndtr(x: ArrayLike) -> Array:
    """`log(ndtr(x))`, accurate in both tails."""
    return in_double("log_ndtr", _log_ndtr, x)
