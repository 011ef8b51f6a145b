"""Special functions, with SciPy's names."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfc.frontend.array import Array
from tfc.frontend.bind import bind
from tfc.frontend.broadcasting import broadcast_together
from tfc.frontend.conversion import ArrayLike, as_array, cast, promote
from tfc.frontend.dispatch import numpy_function
from tfc.frontend.elementwise import exp, isfinite, log, sign, stop_gradient_of, where
from tfc.ir import ops
from tfc.ir.types import is_inexact

__all__ = ["erf", "expit", "log_softmax", "logsumexp", "softmax"]


def _inexact(a: ArrayLike) -> Array:
    x = as_array(a)
    return x if is_inexact(x.dtype) else cast(x, np.dtype(np.float64))


def _largest(x: Array, axis: Any) -> Array:
    """A shift that keeps `exp` from overflowing. It cancels exactly, so it needs no derivative."""
    return stop_gradient_of(x.real).max(axis, keepdims=True, initial=-math.inf)


def _peak(x: Array, axis: Any) -> Array:
    peak = _largest(x, axis)
    return where(isfinite(peak), peak, 0)


def logsumexp(
    a: ArrayLike, axis: Any = None, b: ArrayLike = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    """`log(sum(b * exp(a)))`, without overflow."""
    x = _inexact(a)
    if b is None:
        peak = _peak(x, axis)
        terms = exp(x - peak)
    else:
        x, weights = broadcast_together("logsumexp", promote(x, b))
        peak = _peak(where(weights == 0, -math.inf, x), axis)
        terms = where((weights == 0) & ~isfinite(exp(x - peak)), 0, weights * exp(x - peak))
    total = terms.sum(axis, keepdims=keepdims)
    result = log(abs(total) if return_sign else total) + peak.reshape(total.shape)
    return (result, sign(total)) if return_sign else result


def softmax(x: ArrayLike, axis: Any = None) -> Array:
    """`exp(x)`, scaled to sum to 1 along `axis`."""
    x = _inexact(x)
    # An infinite peak is kept, so that every weight is NaN, as in SciPy.
    weights = exp(x - _largest(x, axis))
    return weights / weights.sum(axis, keepdims=True)


def log_softmax(x: ArrayLike, axis: Any = None) -> Array:
    """The logarithm of `softmax`, without its underflow."""
    x = _inexact(x)
    shifted = x - _peak(x, axis)
    return shifted - log(exp(shifted).sum(axis, keepdims=True))


@numpy_function
def expit(x: ArrayLike) -> Array:
    """The logistic function `1 / (1 + exp(-x))`."""
    x = _inexact(x)
    decay = exp(where(x < 0, x, -x))
    return where(x < 0, decay, 1) / (1 + decay)


@numpy_function
def erf(x: ArrayLike) -> Array:
    """The error function of a real number."""
    return bind(ops.erf, _inexact(x))
