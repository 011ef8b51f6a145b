"""Sums of exponentials."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axes
from tfc.frontend.core.broadcasting import broadcast_together
from tfc.frontend.core.conversion import ArrayLike, promote
from tfc.frontend.core.dispatch import scipy_function
from tfc.frontend.functions.elementwise import (
    exp,
    expm1,
    isfinite,
    isinf,
    isnan,
    log,
    log1p,
    sign,
    stop_gradient_of,
    where,
)
from tfc.special.operands import inexact


def _largest(x: Array, axis: Any) -> Array:
    """A shift that keeps `exp` from overflowing. It cancels exactly, so it needs no derivative."""
    return stop_gradient_of(x.real).max(axis, keepdims=True, initial=-math.inf)


class _Split(NamedTuple):
    """`logsumexp` is `peak + lead + log1p(rest)`.

    Beside a term that outweighs all others together, they would round away, and so would their derivatives. Such a
    leader is left out of `rest`.
    """

    peak: Array
    lead: Array  # It is 0, with the derivative of the leader, if there is one.
    rest: Array
    leader: Array  # Its value, or else NaN.


def _split(x: Array, axis: Any, peak: Array) -> _Split:
    # Each test of all elements is one comparison with a number of their row. A combination of tests would be stored.
    is_finite = isfinite(peak)
    # The number of peaks, or their infinity. Either has the sum of their derivatives.
    peaks = where(x == peak, x - where(is_finite, peak, 0) + 1, 0).sum(axis, keepdims=True)
    is_alone = peaks == 1
    # A single peak is left out, and infinite ones are counted.
    is_replaced = x == where(is_alone | ~is_finite, peak, math.nan)
    others = exp(where(is_replaced, where(is_alone, -math.inf, 0).astype(x.dtype), x - peak)).sum(axis, keepdims=True)
    is_led, own = is_alone & (others < 1), where(is_alone, peaks - 1, -math.inf)
    lead = where(is_led, own, 0)
    rest = others * exp(-lead) + where(is_led, 0, expm1(own))
    # Infinite terms share the derivative as ties do. It stays finite, for a sum in which this one has no weight.
    limit = where(isinf(peaks) & ~is_finite, peaks / stop_gradient_of(others), peak)
    return _Split(limit, lead, rest, where(is_led, peak, math.nan))


def _weighted(x: Array, weights: Array, axis: Any) -> tuple[Array, Array, Array]:
    """The peak, the sum relative to it, and that sum less 1, with the precision that `log1p` needs."""
    peak = _largest(where(weights == 0, -math.inf, x), axis)
    is_peak = (x.real == peak) & (weights != 0)
    is_limit = is_peak & isinf(peak)
    powers = exp(where(is_limit, 0, x - where(isinf(peak) & (peak < 0), 0, peak)))
    is_void = (weights == 0) & ~isfinite(powers)
    total, head, tail = (
        where(is_void, 0, weights * part).sum(axis, keepdims=True) for part in (powers, is_peak, powers - is_peak)
    )
    ties = is_limit.sum(axis, keepdims=True).astype(peak.dtype)
    limit = where(is_limit, x.real, 0).sum(axis, keepdims=True) / ties
    # Infinities of both signs have no sum.
    clash = isnan(where(is_limit & (peak > 0), weights.real * math.inf, 0).sum(axis, keepdims=True))
    return where(clash, math.nan, where(ties > 0, limit, peak)), total, (head - 1) + tail


def _reduced(result: Array, axis: Any, keepdims: bool) -> Array:
    return result if keepdims else result.squeeze(as_axes(axis, result.ndim))


@scipy_function("special")
def logsumexp(
    a: ArrayLike, axis: Any = None, b: ArrayLike = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    """`log(sum(b * exp(a)))`, without overflow."""
    x = inexact(a)
    if b is None and x.dtype.kind == "f" and not return_sign:
        peak, lead, rest, _ = _split(x, axis, _largest(x, axis))
        result = (peak + lead) + log1p(rest)
        return _reduced(result, axis, keepdims)
    x, weights = broadcast_together("logsumexp", promote(x, 1 if b is None else b))
    peak, total, excess = _weighted(x, weights, axis)
    near_one = log1p(excess).real if return_sign else log1p(excess)
    result = peak + where(abs(excess) < 0.5, near_one, log(abs(total) if return_sign else total))
    if not return_sign:
        return _reduced(result, axis, keepdims)
    return _reduced(result, axis, keepdims), _reduced(where(peak == -math.inf, 0, sign(total)), axis, keepdims)


@scipy_function("special")
def softmax(x: ArrayLike, axis: Any = None) -> Array:
    """`exp(x)`, scaled to sum to 1 along `axis`."""
    x = inexact(x)
    # An infinite peak is kept, so that every weight is NaN, as in SciPy.
    weights = exp(x - _largest(x, axis))
    return weights / weights.sum(axis, keepdims=True)


@scipy_function("special")
def log_softmax(x: ArrayLike, axis: Any = None) -> Array:
    """The logarithm of `softmax`, without its underflow."""
    x = inexact(x)
    peak = _largest(x, axis)
    if x.dtype.kind == "c":
        return (x - peak) - logsumexp(x - peak, axis, keepdims=True)
    _, lead, rest, leader = _split(x, axis, peak)
    return where(x == leader, 0, x - peak - lead) - log1p(rest)
