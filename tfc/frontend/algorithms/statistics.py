"""Weighted averages, quantiles and covariances."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfc.frontend.algorithms.sorting import sort
from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axes
from tfc.frontend.core.broadcasting import stretch
from tfc.frontend.core.conforming import conform, with_shape
from tfc.frontend.core.conversion import ArrayLike, DTypeLike, Operand, as_array, as_operand, cast, check, result_type
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.trace import expect
from tfc.frontend.functions.creation import full
from tfc.frontend.functions.diagonals import diagonal
from tfc.frontend.functions.elementwise import isnan, maximum, sqrt, stop_gradient_of, where
from tfc.frontend.functions.manipulation import (
    atleast_2d,
    concatenate,
    expand_dims,
    merged_last,
    moveaxis,
    permuted,
    ravel,
)
from tfc.frontend.functions.rounding import ceil, floor, rint
from tfc.frontend.functions.ufuncs import on_parts
from tfc.frontend.indexing.selection import take_along_axis
from tfc.ir.errors import ArgumentError, DTypeError, ShapeError, SizeDivisionError, UnsupportedError
from tfc.ir.relations import equal, unequal
from tfc.ir.types import BOOL, INT64, is_inexact

# Hyndman and Fan's alpha and beta, for the methods that interpolate.
_PLOTTING_POSITIONS = {
    "linear": (1, 1),
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
_ROUNDINGS = {"lower": floor, "higher": ceil, "nearest": rint}
_METHODS = (*_PLOTTING_POSITIONS, *_ROUNDINGS, "midpoint")


def _weights_for(x: Array, weights: Array, axis: Any) -> Array:
    """With the shape of `x`. They are given with that shape, or with the sizes of the averaged axes."""
    shape, message = x._type.shape, f"average: the weights {weights._type} do not fit {x._type} with axis={axis}"
    may_match = weights.ndim == x.ndim and False not in (
        equal(*pair).decide() for pair in zip(weights._type.shape, shape)
    )
    if may_match or axis is None:
        return conform(weights, shape, message)
    axes = as_axes(axis, x.ndim)
    weights = conform(weights, tuple(shape[i] for i in axes), message)
    return stretch(permuted(weights, tuple(map(axes.index, sorted(axes)))), shape, axes=tuple(sorted(axes)))


@numpy_function
def average(
    a: ArrayLike, axis: Any = None, weights: ArrayLike = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    """The weighted mean, and with `returned` the sum of the weights."""
    x = as_array(a)
    if weights is None:
        result = x.mean(axis, keepdims=keepdims)
        total = full(result.shape, math.prod(x.shape[i] for i in as_axes(axis, x.ndim)), result.dtype)
    else:
        shares = _weights_for(x, as_array(weights), axis)
        shares = cast(shares, result_type(shares, x.dtype, *[np.float64] * (not is_inexact(x.dtype))))
        total = shares.sum(axis, keepdims=keepdims)
        check((total != 0).all(), SizeDivisionError, "average: the weights sum to zero")
        result = (x * shares).sum(axis, keepdims=keepdims) / total
    return (result, total) if returned else result


class _Ranked:
    """The elements of some axes in order, along a last axis."""

    def __init__(self, a: ArrayLike, axis: Any, skips_nan: bool) -> None:
        x = as_array(a)
        if x.dtype.kind == "c":
            raise DTypeError(f"{x._type} has no quantiles, since complex numbers have no order", "Take x.real.")
        self.axes = as_axes(axis, x.ndim)
        self.values = sort(merged_last(x, self.axes))
        self.count = (~isnan(self.values)).sum(-1, keepdims=True)
        self.is_undefined = (self.count == 0) | ((self.count < self.values.shape[-1]) & (not skips_nan))

    def at(self, ranks: Array) -> Array:
        """A slice that has no quantiles gives NaN. Integers cannot, so an empty slice of them raises."""
        ranks = maximum(cast(ranks, INT64).clip(None, self.count - 1), 0)
        if self.values.dtype.kind != "f":
            return take_along_axis(self.values, ranks, -1)
        return where(self.is_undefined, math.nan, take_along_axis(self.values, ranks, -1, mode="fill"))

    def shaped(self, results: Array, leading: tuple[Any, ...], keepdims: bool) -> Array:
        """With the last axis of `results` in front, as the axes `leading`."""
        x = with_shape(moveaxis(results, -1, 0), leading + results._type.shape[:-1])
        return expand_dims(x, [len(leading) + i for i in self.axes]) if keepdims else x


def median_of(a: ArrayLike, axis: Any, keepdims: bool, skips_nan: bool) -> Array:
    x = as_array(a)
    ranked = _Ranked(x if is_inexact(x.dtype) else as_array(x, float), axis, skips_nan)
    low, high = ranked.at((ranked.count - 1) // 2), ranked.at(ranked.count // 2)
    middle = where(ranked.count % 2 == 1, low, concatenate([low, high], -1).mean(-1, keepdims=True))
    return ranked.shaped(middle, (), keepdims)


def quantile_of(a: ArrayLike, q: Operand, axis: Any, method: str, keepdims: bool, skips_nan: bool) -> Array:
    if method not in _METHODS:
        raise UnsupportedError(f"tfc has no quantile method {method!r}", f"The methods are {', '.join(_METHODS)}.")
    ranked, levels = _Ranked(a, axis, skips_nan), as_array(q)
    is_valid = ((levels >= 0) & (levels <= 1)).all()
    check(is_valid, ArgumentError, "a quantile must lie between 0 and 1, and a percentile between 0 and 100")
    alpha, beta = _PLOTTING_POSITIONS.get(method, (1, 1))
    rank = (ranked.count + (1 - alpha - beta)) * as_array(ravel(levels), float) + (alpha - 1)
    if method in _ROUNDINGS or (method == "linear" and not is_inexact(levels.dtype)):
        return ranked.shaped(ranked.at(_ROUNDINGS.get(method, floor)(rank)), levels._type.shape, keepdims)
    if ranked.values.dtype == BOOL:
        raise DTypeError(f"the quantile method {method!r} does not take bool", "Convert the operand with .astype().")
    rank = (floor(rank) + ceil(rank)) / 2 if method == "midpoint" else rank
    dtype = result_type(ranked.values, q, 1.0)
    low, high, share = (
        cast(z, dtype) for z in (ranked.at(floor(rank)), ranked.at(floor(rank) + 1), rank - floor(rank))
    )
    # From the nearer end, so that the result never passes the other.
    between = where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))
    return ranked.shaped(between, levels._type.shape, keepdims)


@numpy_function
def median(a: ArrayLike, axis: Any = None, *, keepdims: bool = False) -> Array:
    """The middle element, or the mean of the middle two."""
    return median_of(a, axis, keepdims, skips_nan=False)


@numpy_function
def quantile(a: ArrayLike, q: ArrayLike, axis: Any = None, *, method: str = "linear", keepdims: bool = False) -> Array:
    """The value below which a fraction `q` of the elements lie. The axes of `q` come first."""
    return quantile_of(a, as_operand(q), axis, method, keepdims, skips_nan=False)


@numpy_function
def percentile(
    a: ArrayLike, q: ArrayLike, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Array:
    """`quantile`, with `q` in percent."""
    return quantile(a, as_operand(q) / 100, axis, method=method, keepdims=keepdims)


def _variables(a: ArrayLike, rowvar: bool) -> Array:
    x = as_array(a)
    if x.ndim > 2:
        raise ShapeError(f"a covariance is of vectors or matrices, not {x._type}")
    return atleast_2d(x if rowvar else x.T)


def _observation_weights(name: str, given: ArrayLike, x: Array) -> Array:
    weights = conform(as_array(given, float), x._type.shape[1:], f"cov: {name} needs one weight for each observation")
    check(~(weights < 0).any(), ArgumentError, f"cov: {name} holds a negative weight")
    return weights


@numpy_function
def cov(
    m: ArrayLike,
    y: ArrayLike = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike = None,
    aweights: ArrayLike = None,
    *,
    dtype: DTypeLike = None,
) -> Array:
    """The covariance matrix of the rows of `m` and `y`, or of their columns. That of one variable is a scalar."""
    x = concatenate([_variables(part, rowvar) for part in (m, y) if part is not None])
    x = as_array(x, result_type(x, np.float64) if dtype is None else dtype)
    lost = int(not bias) if ddof is None else ddof
    if fweights is None and aweights is None:
        weighted = deviations = x - x.mean(1, keepdims=True)
        freedom = as_array(x.shape[1] - lost)
    else:
        repeats = 1.0 if fweights is None else _observation_weights("fweights", fweights, x)
        check((rint(repeats) == repeats).all(), ArgumentError, "cov: fweights must be whole numbers")
        trust = 1.0 if aweights is None else _observation_weights("aweights", aweights, x)
        weights = as_array(repeats * trust)
        deviations = cast(x - average(x, 1, weights, keepdims=True), x.dtype)
        weighted, freedom = deviations * weights, weights.sum() - lost * (weights * trust).sum() / weights.sum()
    products = deviations @ (weighted.T.conj() if x.dtype.kind == "c" else weighted.T)
    result = products * cast(1 / maximum(freedom, 0), products.real.dtype)
    message, hint = "the covariance of one variable is a scalar", "Give the number of variables in the signature."
    if x._type.shape[0] != 1 and expect(unequal(x._type.shape[0], 1), message, hint, ShapeError):
        return result
    return conform(result, (1, 1), message)[0, 0]


def _within_unit(x: Array) -> Array:
    """Only rounding takes a correlation past 1, so the derivative is left as it is."""
    return where(abs(x) > 1, stop_gradient_of(x.clip(-1, 1) - x) + x, x)


@numpy_function
def corrcoef(x: ArrayLike, y: ArrayLike = None, rowvar: bool = True, *, dtype: DTypeLike = None) -> Array:
    """Pearson's correlation coefficients of the variables of `cov`."""
    covariance = cov(x, y, rowvar, dtype=dtype)
    if not covariance.ndim:
        return covariance / covariance
    spread = sqrt(diagonal(covariance).real)
    result = covariance / spread[:, None] / spread
    return on_parts(_within_unit)(result) if result.dtype.kind == "c" else _within_unit(result)
