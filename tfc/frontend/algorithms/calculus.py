"""Differences, integrals and interpolation of sampled functions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfc.frontend.algorithms.sorting import argsort, searchsorted
from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axes, as_axis
from tfc.frontend.core.bind import bind
from tfc.frontend.core.broadcasting import stretch
from tfc.frontend.core.conforming import conform, with_shape
from tfc.frontend.core.conversion import ArrayLike, as_array, as_operand, cast, check, result_type
from tfc.frontend.core.dispatch import numpy_function, scipy_function
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.elementwise import isfinite, isnan, maximum, minimum, where
from tfc.frontend.functions.manipulation import along, concatenate, moveaxis, ravel
from tfc.frontend.indexing.selection import take
from tfc.ir import ops
from tfc.ir.errors import ArgumentError, DTypeError, ShapeError
from tfc.ir.relations import at_most
from tfc.ir.types import BOOL, is_inexact, replace_at

_FLOAT64 = np.dtype("f8")


@numpy_function
def diff(a: ArrayLike, n: int = 1, axis: int = -1, prepend: ArrayLike = None, append: ArrayLike = None) -> Array:
    """The `n`-th differences between neighbours, after `prepend` and `append` have extended the axis."""
    x = as_array(a)
    axis = as_axis(axis, x.ndim)
    if n < 0:
        raise ArgumentError(f"the order of diff is {n}, which is negative")
    if n and (prepend is not None or append is not None):
        parts = [as_array(part) for part in (prepend, x, append) if part is not None]
        x = concatenate([z if z.ndim else stretch(z, replace_at(x._type.shape, axis, 1)) for z in parts], axis)
    for _ in range(n):
        later, earlier = along(x, axis, slice(1, None)), along(x, axis, slice(None, -1))
        x = later != earlier if x.dtype == BOOL else later - earlier
    return x


@numpy_function
def ediff1d(ary: ArrayLike, to_end: ArrayLike = None, to_begin: ArrayLike = None) -> Array:
    """The differences of the flattened array, between `to_begin` and `to_end`."""
    x = ravel(ary)
    parts = [ravel(part) for part in (to_begin, x[1:] - x[:-1], to_end) if part is not None]
    if not all(np.can_cast(part.dtype, x.dtype, "same_kind") for part in parts):
        raise DTypeError(f"ediff1d: to_begin and to_end must be of the kind of {x._type}")
    return concatenate(parts, dtype=x.dtype)


def _inexact(a: ArrayLike) -> Array:
    x = as_array(a)
    return x if is_inexact(x.dtype) else cast(x, _FLOAT64)


def _slopes(f: Array, spacing: ArrayLike, edge_order: int) -> Array:
    """Along the last axis: of the parabola through each point and its neighbours."""
    length, steps = f._type.shape[-1], as_operand(spacing)
    guard(at_most(edge_order + 1, length), f"gradient needs at least {edge_order + 1} points along each axis")
    if np.ndim(steps) == 0:
        before = after = steps
        chords, inner = diff(f) / steps, (f[..., 2:] - f[..., :-2]) / (2.0 * steps)
    else:
        steps = diff(conform(_inexact(steps), (length,), "gradient: coordinates must be as long as their axis"))
        before, after, chords = steps[:-1], steps[1:], diff(f) / steps
        inner = (after * chords[..., :-1] + before * chords[..., 1:]) / (before + after)
    first, last = chords[..., :1], chords[..., -1:]
    if edge_order == 2:
        bends = diff(chords) / (before + after)
        first, last = first - (before * bends)[..., :1], last + (after * bends)[..., -1:]
    return conform(concatenate([first, inner, last], -1, dtype=f.dtype), f._type.shape, "gradient: too few points")


@numpy_function
def gradient(f: ArrayLike, *varargs: ArrayLike, axis: Any = None, edge_order: int = 1) -> Any:
    """Central differences along each axis, and one-sided ones at the ends. `varargs` are steps or coordinates."""
    if as_array(f).dtype == BOOL:
        raise DTypeError("gradient does not take bool", "Convert the operand with .astype().")
    x = _inexact(f)
    axes, spacings = as_axes(axis, x.ndim), varargs or (1.0,)
    if len(spacings) == 1 and np.ndim(as_operand(spacings[0])) == 0:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise DTypeError(f"gradient has {len(spacings)} spacings for {len(axes)} axes")
    if edge_order not in (1, 2):
        raise ArgumentError(f"edge_order is {edge_order!r}", "Use 1 or 2.")
    results = [moveaxis(_slopes(moveaxis(x, i, -1), h, edge_order), -1, i) for i, h in zip(axes, spacings)]
    return results[0] if len(results) == 1 else tuple(results)


@scipy_function("integrate")
@numpy_function
def trapezoid(y: ArrayLike, x: ArrayLike = None, dx: ArrayLike = 1.0, axis: int = -1) -> Array:
    """The integral by the trapezoidal rule, over the points `x` or with the step `dx`."""
    values = as_array(y)
    inner = as_axis(axis, values.ndim)
    if x is not None:
        points = as_array(x)
        dx = diff(points, axis=axis) if points.ndim > 1 else diff(points)[(..., *[None] * (values.ndim - 1 - inner))]
    return (as_operand(dx) * (along(values, inner, slice(1, None)) + along(values, inner, slice(-1))) / 2.0).sum(axis)


def _between_knots(x: Array, knots: Array, values: Array, low: Array, high: Array) -> Array:
    x0, x1, y0, y1 = (take(table, end, mode="clip") for table in (knots, values) for end in (low, high))
    slope, is_last = (y1 - y0) / (x1 - x0), x >= x1
    from_low, from_high = slope * (x - x0) + y0, slope * (x - x1) + y1
    # At a knot the formula is kept where it is exact, since it has the slope as its derivative.
    inside = where(is_last | isnan(from_low), from_high, from_low)
    inside = where(isnan(inside) & (y0 == y1) & ~isnan(x), y0, inside)
    return where(~isfinite(slope) & (is_last | (x == x0) | (low == high)), where(is_last, y1, y0), inside)


@numpy_function
def interp(
    x: ArrayLike, xp: ArrayLike, fp: ArrayLike, left: ArrayLike = None, right: ArrayLike = None, period: Any = None
) -> Array:
    """The straight lines through the points `(xp, fp)`, at `x`. `xp` must rise.

    At a knot, the derivative is the slope to its right, and at the last knot that to its left.
    """
    points, knots = as_array(x, _FLOAT64), as_array(xp, _FLOAT64)
    values = as_array(fp, result_type(as_array(fp), _FLOAT64))
    if knots.ndim != 1:
        raise ShapeError(f"interp takes a vector of knots, not {knots._type}")
    values = conform(values, knots._type.shape, f"interp: {knots._type} and {values._type} must be equally long")
    guard(at_most(1, knots._type.size), "interp needs at least one knot")
    if period is not None:
        period, left, right = abs(as_array(period, _FLOAT64)), None, None
        check(period != 0, ArgumentError, "the period of interp is zero")
        points, order = points % period, argsort(knots % period)
        knots, values = (take(table, order, mode="clip") for table in (knots % period, values))
        knots = concatenate([knots[-1:] - period, knots, knots[:1] + period])
        values = concatenate([values[-1:], values, values[:1]])
    high = minimum(maximum(searchsorted(knots, points, "right"), 1), knots.size - 1)
    low = maximum(high - 1, 0)
    if values.dtype.kind == "c":
        inside = bind(ops.complex, *(_between_knots(points, knots, z, low, high) for z in (values.real, values.imag)))
    else:
        inside = _between_knots(points, knots, values, low, high)
    below, above = (values[i] if end is None else as_array(end, values.dtype) for i, end in ((0, left), (-1, right)))
    return where(points < knots[0], below, where(points > knots[-1], above, inside))


@numpy_function
def unwrap(p: ArrayLike, discont: ArrayLike = None, axis: int = -1, *, period: ArrayLike = 2 * math.pi) -> Array:
    """Phases, shifted by whole periods so that no step between neighbours exceeds `discont` or half a period."""
    x, period = moveaxis(p, axis, -1), as_operand(period)
    steps, dtype = diff(x), result_type(x, period)
    half = period / 2 if is_inexact(dtype) else period // 2
    wrapped = (steps + half) % period - half
    wrapped = where((wrapped == -half) & (steps > 0) & (2 * half == period), half, wrapped)
    shifts = where(abs(steps) < (period / 2 if discont is None else discont), 0, wrapped - steps).cumsum(-1)
    result = concatenate([x[..., :1], x[..., 1:] + shifts], -1, dtype=dtype)
    return moveaxis(with_shape(result, x._type.shape), -1, axis)
