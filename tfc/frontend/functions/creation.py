"""Functions that make an array. Any size may be symbolic."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import ask_for_value
from tfc.frontend.core.bind import bind
from tfc.frontend.core.broadcasting import broadcast_together, stretch
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import (
    ArrayLike,
    DTypeLike,
    as_array,
    as_dtype,
    as_operand,
    cast,
    check,
    placed,
    promote,
)
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import SymbolicSize, as_dim, as_shape, as_size, is_size
from tfc.frontend.core.trace import guard, has_example, holds
from tfc.frontend.functions.elementwise import log10, maximum, sign, stop_gradient_of, where
from tfc.frontend.functions.manipulation import expand_dims, moveaxis, ravel
from tfc.frontend.functions.rounding import floor
from tfc.ir import dims, ops
from tfc.ir.errors import ArgumentError, SizeDivisionError
from tfc.ir.relations import at_most, unequal
from tfc.ir.types import INT64, other_axes
from tfc.runtime.device import find_device


@numpy_function
def asarray(a: ArrayLike, dtype: DTypeLike = None, *, device: Any = None, copy: bool | None = None) -> Array:
    """`a` as a `tfc.Array`. Foreign data is copied, so that changing it later changes nothing here."""
    x = as_array(np.asarray(a) if isinstance(a, np.matrix) else a, dtype)
    is_as_given = isinstance(a, Array) and a.dtype == x.dtype
    if copy is False and not (is_as_given and find_device(device or x.device) is x.device):
        raise ArgumentError(f"asarray must copy this {type(a).__name__}, and copy is False", "Pass copy=None.")
    return placed(x, device if x._trace is not None else device or x.device)


@numpy_function
def array(
    object: ArrayLike, dtype: DTypeLike = None, *, device: Any = None, copy: bool | None = True, ndmin: int = 0
) -> Array:
    """As `asarray`, with at least `ndmin` axes."""
    x = asarray(object, dtype, device=device, copy=copy)
    return expand_dims(x, tuple(range(ndmin - x.ndim)))


@numpy_function
def copy(a: ArrayLike) -> Array:
    """A copy of `a`. No data moves until one of the two is changed."""
    return as_array(a)


@numpy_function
def full(shape: Any, fill_value: ArrayLike, dtype: DTypeLike = None, *, device: Any = None) -> Array:
    """An array of `fill_value`."""
    return placed(stretch(as_array(fill_value, dtype), as_shape(shape)), device)


@numpy_function
def zeros(shape: Any, dtype: DTypeLike = None, *, device: Any = None) -> Array:
    """An array of zeros, float64 by default."""
    return full(shape, 0, as_dtype(dtype), device=device)


@numpy_function
def ones(shape: Any, dtype: DTypeLike = None, *, device: Any = None) -> Array:
    """An array of ones, float64 by default."""
    return full(shape, 1, as_dtype(dtype), device=device)


@numpy_function
def full_like(
    a: ArrayLike, fill_value: ArrayLike, dtype: DTypeLike = None, *, shape: Any = None, device: Any = None
) -> Array:
    """An array of `fill_value`, with the shape and the dtype of `a`."""
    x = as_array(a)
    result = full(x.shape if shape is None else shape, fill_value, x.dtype if dtype is None else dtype)
    if device is not None or x._device is None or result._trace:
        return placed(result, device)
    return Array(result._data, device=x._device)


@numpy_function
def zeros_like(a: ArrayLike, dtype: DTypeLike = None, *, shape: Any = None, device: Any = None) -> Array:
    """Zeros with the shape and the dtype of `a`."""
    return full_like(a, 0, dtype, shape=shape, device=device)


@numpy_function
def ones_like(a: ArrayLike, dtype: DTypeLike = None, *, shape: Any = None, device: Any = None) -> Array:
    """Ones with the shape and the dtype of `a`."""
    return full_like(a, 1, dtype, shape=shape, device=device)


empty, empty_like = numpy_function(zeros, "empty"), numpy_function(zeros_like, "empty_like")


def iota(length: Any) -> Array:
    return bind(ops.iota, length=as_shape(length)[0])


def _has_unknown_fraction(arguments: list[Any]) -> bool:
    sizes = [as_dim(x) for x in arguments if isinstance(x, SymbolicSize)]
    return not all(map(is_size, arguments)) and not has_example(dims.symbols(sizes))


def _traced_arange(arguments: list[Any], dtype: DTypeLike) -> Array:
    for x in arguments:
        if isinstance(x, Array) and x._data is None and x.dtype.kind in "iu":
            ask_for_value(x)
    start, stop, step = promote(*(conform(as_array(x), (), "arange takes scalars") for x in (*arguments, 0)))[:3]
    check(step != 0, SizeDivisionError, "the step of arange is zero")
    span, stride = (stop_gradient_of(x) for x in (stop - start, step))
    count = -(-span // stride) if span.dtype.kind == "i" else -floor(-span / stride)
    check(count == count, ArgumentError, "the length of arange is NaN")
    first, second = as_array(start, dtype), as_array(start + step, dtype)
    length = measure(cast(count.clip(0, 2**62), INT64))
    return first + cast(iota(as_size(length)), first.dtype) * (second - first)  # As NumPy rounds it.


@numpy_function
def arange(start: Any, stop: Any = None, step: Any = 1, dtype: DTypeLike = None, *, device: Any = None) -> Array:
    """Evenly spaced values in `[start, stop)`. With traced arguments, their number depends on data."""
    start, stop = (0, start) if stop is None else (start, stop)
    arguments = [start, stop, 1 if step is None else step]
    if any(isinstance(x, Array) and x._trace is not None for x in arguments) or _has_unknown_fraction(arguments):
        return placed(_traced_arange(arguments, dtype), device)
    if not (any(isinstance(x, SymbolicSize) for x in arguments) and all(map(is_size, arguments))):
        numbers: list[Any] = [int(x) if isinstance(x, SymbolicSize) else np.asarray(x)[()] for x in arguments]
        if numbers[2] == 0:
            raise SizeDivisionError("the step of arange is zero")
        return placed(Array(np.arange(*numbers, dtype=None if dtype is None else as_dtype(dtype))), device)
    first, last, stride = map(as_dim, arguments)
    guard(unequal(stride, 0), "the step of arange is zero", error=SizeDivisionError)
    direction = 1 if dims.is_nonnegative(stride) or holds(at_most(1, stride)) else -1
    length = dims.ceildiv(dims.maximum(direction * (last - first), 0), direction * stride)
    return placed(as_array(iota(length) * as_size(stride) + as_size(first), dtype), device)


@numpy_function
def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: Any = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    axis: int = 0,
    *,
    device: Any = None,
) -> Any:
    """`num` evenly spaced values from `start` to `stop`, differentiable in both."""
    first, last = broadcast_together("linspace", promote(start, stop, 1.0)[:2])
    index = expand_dims(iota(num), tuple(range(1, first.ndim + 1)))
    intervals = as_array(num) - int(endpoint)
    step = (last - first) / cast(maximum(intervals, 1), first.dtype)
    values = cast(index, first.dtype) * step + first
    values = moveaxis(where((index == intervals) & (index > 0), last, values), 0, axis)
    if dtype is not None:
        values = as_array(floor(values) if as_dtype(dtype).kind in "iu" else values, dtype)
    values = placed(values, device)
    return (values, where(intervals > 0, step, np.nan)) if retstep else values


@numpy_function
def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: Any = 50,
    endpoint: bool = True,
    base: ArrayLike = 10.0,
    dtype: DTypeLike = None,
    axis: int = 0,
) -> Array:
    """`base` to the powers that `linspace` gives."""
    first, last, _ = broadcast_together("logspace", [*promote(start, stop, 1.0)[:2], as_array(base)])
    return as_array(moveaxis(as_operand(base) ** linspace(first, last, num, endpoint), 0, axis), dtype)


@numpy_function
def geomspace(
    start: ArrayLike, stop: ArrayLike, num: Any = 50, endpoint: bool = True, dtype: DTypeLike = None, axis: int = 0
) -> Array:
    """`num` values from `start` to `stop`, each the same multiple of the one before."""
    first, last = broadcast_together("geomspace", promote(as_array(start), as_array(stop), zeros((), dtype), 1.0)[:2])
    check(((first != 0) & (last != 0)).all(), ArgumentError, "geomspace cannot start or stop at 0")
    direction, index = sign(first), expand_dims(iota(num), tuple(range(1, first.ndim + 1)))
    values = direction * logspace(log10(first / direction), log10(last / direction), num, endpoint)
    values = where(index == 0, first, where((index == num - 1) & endpoint, last, values))
    return as_array(moveaxis(values, 0, axis), dtype)


def _band(rows: Any, columns: Any, compare: Callable[[Array], Array], dtype: DTypeLike) -> Array:
    """`compare` gets each element's distance above the main diagonal."""
    distance = iota(rows if columns is None else columns)[None, :] - iota(rows)[:, None]
    return cast(compare(distance), as_dtype(dtype))


@numpy_function
def eye(N: Any, M: Any = None, k: Any = 0, dtype: DTypeLike = None, *, device: Any = None) -> Array:
    """A matrix with ones on its `k`-th diagonal."""
    return placed(_band(N, M, lambda distance: distance == k, dtype), device)


@numpy_function
def identity(n: Any, dtype: DTypeLike = None) -> Array:
    """The identity matrix."""
    return eye(n, dtype=dtype)


@numpy_function
def tri(N: Any, M: Any = None, k: Any = 0, dtype: DTypeLike = None) -> Array:
    """A matrix with ones on and below its `k`-th diagonal."""
    return _band(N, M, lambda distance: distance <= k, dtype)


@numpy_function
def meshgrid(*xi: ArrayLike, indexing: str = "xy", sparse: bool = False, copy: bool = True) -> tuple[Array, ...]:
    """Coordinate arrays from coordinate vectors."""
    if indexing not in ("xy", "ij"):
        raise ArgumentError(f"indexing is {indexing!r}", 'Use "xy" or "ij".')
    order = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else range(len(xi))
    grids = [expand_dims(ravel(x), other_axes(len(xi), [axis])) for x, axis in zip(xi, order)]
    return tuple(grids if sparse else broadcast_together("meshgrid", grids))
