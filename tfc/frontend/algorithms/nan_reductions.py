"""Reductions that leave out NaN. An element that is left out has the derivative 0."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from tfc.frontend.algorithms.statistics import median_of, quantile_of
from tfc.frontend.core.array import Array
from tfc.frontend.core.broadcasting import stretch
from tfc.frontend.core.conversion import ArrayLike, DTypeLike, as_array, as_operand, check
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.functions import reductions
from tfc.frontend.functions.elementwise import isnan, where
from tfc.ir.errors import ArgumentError
from tfc.ir.types import BOOL, is_inexact


def _filled(a: ArrayLike, value: float) -> Array:
    x = as_array(a)
    return where(isnan(x), value, x) if is_inexact(x.dtype) else x


def _counted(a: ArrayLike, chosen: ArrayLike) -> Array:
    is_number = ~isnan(as_array(a))
    return is_number if chosen is None else is_number & stretch(as_array(chosen, BOOL), is_number._type.shape)


def _extremum(reduce: Callable[..., Array], loser: float, a: ArrayLike, axis: Any, **options: Any) -> Array:
    result = reduce(_filled(a, loser), axis, **options)
    if options["initial"] is not None or not is_inexact(result.dtype):
        return result
    return where(_counted(a, None).any(axis, keepdims=options["keepdims"]), result, math.nan)


def _position(find: Callable[..., Array], loser: float, a: ArrayLike, axis: int | None, keepdims: bool) -> Array:
    found = find(_filled(a, loser), axis, keepdims=keepdims)
    check(_counted(a, None).any(axis).all(), ArgumentError, "a slice is all NaN, so it has no extreme element")
    return found


@numpy_function
def nansum(
    a: ArrayLike,
    axis: Any = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> Array:
    """`sum`, with NaN as 0."""
    return reductions.sum(_filled(a, 0), axis, dtype, keepdims=keepdims, initial=initial, where=where)


@numpy_function
def nancumsum(a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None) -> Array:
    """`cumsum`, with NaN as 0."""
    return reductions.cumsum(_filled(a, 0), axis, dtype)


@numpy_function
def nanprod(
    a: ArrayLike,
    axis: Any = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> Array:
    """`prod`, with NaN as 1."""
    return reductions.prod(_filled(a, 1), axis, dtype, keepdims=keepdims, initial=initial, where=where)


@numpy_function
def nancumprod(a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None) -> Array:
    """`cumprod`, with NaN as 1."""
    return reductions.cumprod(_filled(a, 1), axis, dtype)


@numpy_function
def nanmax(a: ArrayLike, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = None) -> Array:
    """`max` without NaN, unless there is nothing else."""
    return _extremum(reductions.max, -math.inf, a, axis, keepdims=keepdims, initial=initial, where=where)


@numpy_function
def nanargmax(a: ArrayLike, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """`argmax` without NaN."""
    return _position(reductions.argmax, -math.inf, a, axis, keepdims)


@numpy_function
def nanmin(a: ArrayLike, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = None) -> Array:
    """`min` without NaN, unless there is nothing else."""
    return _extremum(reductions.min, math.inf, a, axis, keepdims=keepdims, initial=initial, where=where)


@numpy_function
def nanargmin(a: ArrayLike, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """`argmin` without NaN."""
    return _position(reductions.argmin, math.inf, a, axis, keepdims)


@numpy_function
def nanmean(
    a: ArrayLike, axis: Any = None, dtype: DTypeLike = None, *, keepdims: bool = False, where: Any = None
) -> Array:
    """`mean` without NaN."""
    return reductions.mean(a, axis, dtype, keepdims=keepdims, where=_counted(a, where))


def _spread(
    measure: Callable[..., Array], a: ArrayLike, axis: Any, dtype: DTypeLike, keepdims: bool, chosen: Any, **lost: float
) -> Array:
    counted = _counted(a, chosen)
    result = measure(_filled(a, 0), axis, dtype, keepdims=keepdims, where=counted, **lost)
    has_freedom = counted.sum(axis, keepdims=keepdims) > sum(lost.values())
    return where(has_freedom, result, math.nan) if is_inexact(as_array(a).dtype) else result


@numpy_function
def nanvar(
    a: ArrayLike,
    axis: Any = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
    ddof: float = 0,
    where: Any = None,
    correction: float = 0,
) -> Array:
    """`var` without NaN."""
    return _spread(reductions.var, a, axis, dtype, keepdims, where, ddof=ddof, correction=correction)


@numpy_function
def nanstd(
    a: ArrayLike,
    axis: Any = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
    ddof: float = 0,
    where: Any = None,
    correction: float = 0,
) -> Array:
    """`std` without NaN."""
    return _spread(reductions.std, a, axis, dtype, keepdims, where, ddof=ddof, correction=correction)


@numpy_function
def nanmedian(a: ArrayLike, axis: Any = None, *, keepdims: bool = False) -> Array:
    """`median` without NaN."""
    return median_of(a, axis, keepdims, skips_nan=True)


@numpy_function
def nanquantile(
    a: ArrayLike, q: ArrayLike, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Array:
    """`quantile` without NaN."""
    return quantile_of(a, as_operand(q), axis, method, keepdims, skips_nan=True)


@numpy_function
def nanpercentile(
    a: ArrayLike, q: ArrayLike, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> Array:
    """`percentile` without NaN."""
    return nanquantile(a, as_operand(q) / 100, axis, method=method, keepdims=keepdims)
