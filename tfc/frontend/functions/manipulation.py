"""Functions that change the shape of an array, or join and split arrays."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axes, as_axis
from tfc.frontend.core.bind import bind
from tfc.frontend.core.conforming import conform, with_shape
from tfc.frontend.core.conversion import ArrayLike, DTypeLike, as_array, promote
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.sizes import as_dims, as_shape
from tfc.frontend.core.trace import guard, holds
from tfc.ir import dims, ops
from tfc.ir.errors import ArgumentError, AxisError, ShapeError
from tfc.ir.relations import at_most, equal, unequal
from tfc.ir.types import Axes, other_axes, replace_at


@numpy_function
def shape(a: ArrayLike) -> tuple[Any, ...]:
    """The sizes of the axes."""
    return as_array(a).shape


@numpy_function
def ndim(a: ArrayLike) -> int:
    """The number of axes."""
    return as_array(a).ndim


@numpy_function
def size(a: ArrayLike, axis: int | None = None) -> Any:
    """The number of elements, in all or along one axis."""
    x = as_array(a)
    return x.size if axis is None else x.shape[as_axis(axis, x.ndim)]


@numpy_function
def reshape(a: ArrayLike, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Array:
    """The same elements in another shape, in which one size may be -1. `order="F"` goes by columns."""
    x, sizes = as_array(a), as_dims(shape)
    if order not in ("C", "F"):
        raise ArgumentError(f"order is {order!r}", 'Use "C" or "F".')
    message = f"cannot reshape {x._type} to {sizes}"
    if sizes.count(-1) > 1:
        raise ShapeError(message, "Only one size can be -1.")
    if -1 in sizes:
        known = dims.product(size for size in sizes if size != -1)
        guard(unequal(known, 0), message, "The -1 could be any size, since the other sizes give 0 elements.")
        sizes = replace_at(sizes, sizes.index(-1), x._type.size // known)
    sizes = as_shape(sizes)
    guard(equal(x._type.size, dims.product(sizes)), message)
    return with_shape(x.T, sizes[::-1]).T if order == "F" else with_shape(x, sizes)


@numpy_function
def ravel(a: ArrayLike, order: str = "C") -> Array:
    """The elements along one axis."""
    return reshape(a, -1, order)


def permuted(x: Array, permutation: Axes) -> Array:
    return x if list(permutation) == list(range(x.ndim)) else bind(ops.transpose, x, permutation=permutation)


def merged_last(x: Array, axes: Axes) -> Array:
    """These axes as one, after the others."""
    kept, sizes = other_axes(x.ndim, axes), x._type.shape
    return with_shape(permuted(x, kept + axes), (*(sizes[i] for i in kept), dims.product(sizes[i] for i in axes)))


def along_one_axis(a: ArrayLike, axis: int | None) -> tuple[Array, int]:
    """The operand and the axis of a function for which `axis=None` means the flattened array."""
    x = ravel(a) if axis is None else _with_rank(a, 1)
    return x, as_axis(0 if axis is None else axis, x.ndim)


@numpy_function
def transpose(a: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """The axes in the order `axes`, or else reversed."""
    x = as_array(a)
    return permuted(x, tuple(reversed(range(x.ndim))) if axes is None else as_axes(axes, x.ndim))


permute_dims = transpose


@numpy_function
def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Array:
    """Two axes exchanged."""
    x = as_array(a)
    first, second = as_axis(axis1, x.ndim), as_axis(axis2, x.ndim)
    return permuted(x, tuple({first: second, second: first}.get(axis, axis) for axis in range(x.ndim)))


@numpy_function
def matrix_transpose(x: ArrayLike, /) -> Array:
    """The last two axes exchanged."""
    return swapaxes(x, -2, -1)


@numpy_function
def moveaxis(a: ArrayLike, source: Any, destination: Any) -> Array:
    """Axes moved to new positions. The others keep their order."""
    x = as_array(a)
    sources, destinations = as_axes(source, x.ndim), as_axes(destination, x.ndim)
    if len(sources) != len(destinations):
        raise AxisError(f"moveaxis has {len(sources)} sources and {len(destinations)} destinations")
    placed, rest = dict(zip(destinations, sources)), iter(other_axes(x.ndim, sources))
    return permuted(x, tuple(placed[axis] if axis in placed else next(rest) for axis in range(x.ndim)))


@numpy_function
def expand_dims(a: ArrayLike, axis: Any = 0) -> Array:
    """New axes of size 1, at these positions of the result."""
    x = as_array(a)
    rank = x.ndim + np.size(axis)
    new, sizes = as_axes(axis, rank), iter(x._type.shape)
    return with_shape(x, as_shape(1 if position in new else next(sizes) for position in range(rank)))


@numpy_function
def squeeze(a: ArrayLike, axis: Any = None) -> Array:
    """Without axes of size 1: those given, or else all."""
    x = as_array(a)
    sizes = x._type.shape
    axes = [i for i, size in enumerate(sizes) if holds(equal(size, 1))] if axis is None else as_axes(axis, x.ndim)
    for i in axes:
        guard(equal(sizes[i], 1), f"cannot squeeze axis {i} of {x._type}, whose size is not 1")
    return with_shape(x, tuple(sizes[i] for i in other_axes(x.ndim, axes)))


def _with_rank(a: ArrayLike, rank: int) -> Array:
    x = as_array(a)
    return with_shape(x, (1,) * (rank - x.ndim) + x._type.shape)


@numpy_function
def atleast_1d(*arys: ArrayLike) -> Any:
    """Scalars as vectors."""
    return _with_rank(arys[0], 1) if len(arys) == 1 else tuple(map(atleast_1d, arys))


@numpy_function
def atleast_2d(*arys: ArrayLike) -> Any:
    """Scalars and vectors as matrices of one row."""
    return _with_rank(arys[0], 2) if len(arys) == 1 else tuple(map(atleast_2d, arys))


@numpy_function
def flip(m: ArrayLike, axis: Any = None) -> Array:
    """Reversed along these axes, or along all."""
    x = as_array(m)
    return bind(ops.reverse, x, axes=tuple(sorted(as_axes(axis, x.ndim))))


@numpy_function
def flipud(m: ArrayLike) -> Array:
    """Reversed along the first axis."""
    return flip(m, 0)


@numpy_function
def fliplr(m: ArrayLike) -> Array:
    """Reversed along the second axis."""
    return flip(m, 1)


def _parts(name: str, arrays: Sequence[ArrayLike], dtype: DTypeLike = None) -> list[Array]:
    parts = [as_array(x, dtype) for x in arrays]
    if not parts:
        raise ShapeError(f"{name} needs at least one array")
    return promote(*parts)


@numpy_function
def concatenate(arrays: Sequence[ArrayLike], /, axis: int | None = 0, *, dtype: DTypeLike = None) -> Array:
    """Arrays joined along an axis that they have. With `axis=None` they are flattened first."""
    parts = _parts("concatenate", arrays, dtype)
    if axis is None:
        parts, axis = [ravel(part) for part in parts], 0
    first = parts[0]._type
    if not first.rank:
        raise ShapeError("scalars cannot be concatenated", "Use tfc.stack.")
    axis = as_axis(axis, first.rank)
    for i, part in enumerate(parts):
        length = part._type.shape[axis] if part.ndim == first.rank else 0
        message = f"concatenate: {first} and {part._type} may differ only on axis {axis}"
        parts[i] = conform(part, replace_at(first.shape, axis, length), message)
    return bind(ops.concatenate, *parts, axis=axis)


concat = concatenate


@numpy_function
def stack(arrays: Sequence[ArrayLike], axis: int = 0, *, dtype: DTypeLike = None) -> Array:
    """Arrays of one shape, joined along a new axis."""
    parts = _parts("stack", arrays, dtype)
    first = parts[0]._type
    same = (conform(x, first.shape, f"stack: the shapes of {first} and {x._type} differ") for x in parts)
    return concatenate([expand_dims(x, axis) for x in same], axis)


@numpy_function
def hstack(tup: Sequence[ArrayLike], *, dtype: DTypeLike = None) -> Array:
    """Arrays joined side by side."""
    parts = [_with_rank(x, 1) for x in _parts("hstack", tup)]
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1, dtype=dtype)


@numpy_function
def vstack(tup: Sequence[ArrayLike], *, dtype: DTypeLike = None) -> Array:
    """Arrays joined one above the other."""
    return concatenate([_with_rank(x, 2) for x in tup], dtype=dtype)


@numpy_function
def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The slices along an axis."""
    return tuple(moveaxis(x, axis, 0))


def along(x: Array, axis: int, index: Any) -> Array:
    return x[(slice(None),) * axis + (index,)]


def is_sequence(x: Any) -> bool:
    return isinstance(x, Sequence) or getattr(x, "ndim", 0) > 0


@numpy_function
def split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """An array cut into equal parts, or at these positions."""
    x = as_array(ary)
    axis = as_axis(axis, x.ndim)
    if is_sequence(indices_or_sections):
        return [along(x, axis, slice(*ends)) for ends in itertools.pairwise([None, *indices_or_sections, None])]
    count, length = int(indices_or_sections), x._type.shape[axis]
    guard(at_most(1, count), f"cannot split into {count} parts")
    guard(equal(length % count, 0), f"axis {axis} of {x._type} does not split into {count} equal parts")
    return [window(x, axis, i * (length // count), length // count) for i in range(count)]


def window(x: Array, axis: int, start: dims.Dim, size: dims.Dim, stride: dims.Dim = 1) -> Array:
    """A slice of one axis that is known to lie inside it."""
    starts, strides = replace_at((0,) * x.ndim, axis, start), replace_at((1,) * x.ndim, axis, stride)
    return bind(ops.slice, x, starts=starts, sizes=replace_at(x._type.shape, axis, size), strides=strides)
