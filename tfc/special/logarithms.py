"""The logistic function and its inverse, and weighted logarithms."""

from __future__ import annotations

from collections.abc import Callable

from tfc.frontend.core.array import Array
from tfc.frontend.core.broadcasting import broadcast_together
from tfc.frontend.core.conversion import ArrayLike, promote
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.functions.elementwise import arctanh, exp, isinf, isnan, log, log1p, stop_gradient_of, where
from tfc.special.operands import in_double, inexact


@numpy_function
def expit(x: ArrayLike) -> Array:
    """The logistic function `1 / (1 + exp(-x))`."""
    x = inexact(x)
    decay = exp(where(x < 0, x, -x))
    return where(x < 0, decay, 1) / (1 + decay)


@numpy_function
def log_expit(x: ArrayLike) -> Array:
    """`log(expit(x))`, accurate in both tails."""
    return in_double("log_expit", lambda x: -(log1p(exp(where(x < 0, x, -x))) - where(x < 0, x, 0)), x)


@numpy_function
def logit(p: ArrayLike) -> Array:
    """`log(p / (1 - p))`, the inverse of `expit`."""
    # Around 1/2 the logarithm would magnify the rounding of the odds, and 2p - 1 is exact.
    return in_double("logit", lambda p: where(abs(p - 0.5) < 0.15, 2 * arctanh(2 * p - 1), log(p / (1 - p))), p)


def _weighted(name: str, logarithm: Callable[[Array], Array], pole: int, weight: ArrayLike, of: ArrayLike) -> Array:
    x, y = map(inexact, broadcast_together(name, promote(weight, of)))
    is_singular = ((y == pole) if y.dtype.kind == "c" else (y <= pole)) | (isinf(y) & ~isnan(y))
    # Only a logarithm that is not finite is replaced, since any other is the derivative at a weight of 0.
    product = x * logarithm(where((x == 0) & is_singular, pole + 1, y))
    # The product may be -0.0.
    return product - where(x == 0, stop_gradient_of(product), 0)


@numpy_function
def xlogy(x: ArrayLike, y: ArrayLike) -> Array:
    """`x * log(y)`, and 0 where `x` is 0, unless `y` is NaN."""
    return _weighted("xlogy", log, 0, x, y)


@numpy_function
def xlog1py(x: ArrayLike, y: ArrayLike) -> Array:
    """`x * log1p(y)`, and 0 where `x` is 0, unless `y` is NaN."""
    return _weighted("xlog1py", log1p, -1, x, y)
