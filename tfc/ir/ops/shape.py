"""Ops that move elements and compute nothing."""

from __future__ import annotations

import builtins
from collections.abc import Iterator

import numpy as np

from tfc.ir import dims
from tfc.ir.dims import Dim, Shape
from tfc.ir.ops.definition import defop, require, require_axes, require_same_dtype
from tfc.ir.relations import Relation, at_most, equal, stretches_to
from tfc.ir.types import Axes, TensorType, replace_at


@defop()
def broadcast(x: TensorType, *, shape: Shape, axes: Axes) -> TensorType:
    """Axis i of `x` becomes axis `axes[i]` of the result. An axis whose size is 1 at run time stretches."""
    result = x.with_shape(shape)
    require_axes(result, axes)
    require(len(axes) == x.rank and list(axes) == sorted(axes), "{} do not place {} in order", list(axes), x)
    return result


@broadcast.assumes
def _(x: TensorType, *, shape: Shape, axes: Axes) -> Iterator[Relation]:
    return (stretches_to(size, shape[axis]) for size, axis in zip(x.shape, axes))


@broadcast.reference
def _(x: np.ndarray, *, shape: tuple[int, ...], axes: Axes) -> np.ndarray:
    if not axes:  # A quarter of the time of `broadcast_to`, for each Python number that meets an array.
        return np.ndarray(shape, x.dtype, x.tobytes(), 0, (0,) * len(shape))
    placed = dict(zip(axes, x.shape))
    return np.broadcast_to(x.reshape([placed.get(axis, 1) for axis in range(len(shape))]), shape)


@defop()
def reshape(x: TensorType, *, shape: Shape) -> TensorType:
    """The same elements, in row-major order, in another shape."""
    return x.with_shape(shape)


reshape.assumes(lambda x, *, shape: [equal(x.size, dims.product(shape))])
reshape.reference(lambda x, *, shape: x.reshape(shape))


@defop()
def transpose(x: TensorType, *, permutation: Axes) -> TensorType:
    """Axis i of the result is axis `permutation[i]` of `x`."""
    valid = sorted(permutation) == list(range(x.rank))
    require(valid, "{} is not a permutation of the axes of {}", list(permutation), x)
    return x.with_shape(x.shape[axis] for axis in permutation)


transpose.reference(lambda x, *, permutation: x.transpose(permutation))


@defop()
def reverse(x: TensorType, *, axes: Axes) -> TensorType:
    """`x`, read backwards along `axes`."""
    require_axes(x, axes)
    return x


reverse.reference(lambda x, *, axes: np.flip(x, axes))


def window_extent(size: Dim, stride: Dim) -> Dim:
    """The span from the first to the last of `size` elements that lie `stride` apart."""
    return size + (stride - 1) * dims.maximum(size - 1, 0)


def _window_fits(outer: Shape, starts: Shape, sizes: Shape, strides: Shape) -> Iterator[Relation]:
    for limit, start, size, stride in zip(outer, starts, sizes, strides):
        yield at_most(0, start)
        yield at_most(1, stride)
        yield at_most(start + window_extent(size, stride), limit)


def window_key(starts: tuple[int, ...], sizes: tuple[int, ...], strides: tuple[int, ...]) -> tuple[builtins.slice, ...]:
    return tuple(builtins.slice(a, a + n * step, step) for a, n, step in zip(starts, sizes, strides))


def _require_one_per_axis(x: TensorType, *lists: Shape) -> None:
    require(all(len(each) == x.rank for each in lists), "needs one entry for each axis of {}", x)


@defop()
def slice(x: TensorType, *, starts: Shape, sizes: Shape, strides: Shape) -> TensorType:
    """On each axis, `size` elements from `start`, `stride` apart."""
    _require_one_per_axis(x, starts, sizes, strides)
    return x.with_shape(sizes)


slice.assumes(lambda x, *, starts, sizes, strides: _window_fits(x.shape, starts, sizes, strides))
slice.reference(lambda x, *, starts, sizes, strides: x[window_key(starts, sizes, strides)])


@defop()
def pad(x: TensorType, fill: TensorType, *, starts: Shape, strides: Shape, shape: Shape) -> TensorType:
    """A tensor of `fill`, with `x` where `slice` would read it."""
    require_same_dtype(x, fill)
    require(fill.rank == 0, "the fill value {} is not a scalar", fill)
    _require_one_per_axis(x, starts, strides, shape)
    return x.with_shape(shape)


pad.assumes(lambda x, fill, *, starts, strides, shape: _window_fits(shape, starts, x.shape, strides))


@pad.reference
def _(x: np.ndarray, fill: np.ndarray, *, starts: Axes, strides: Axes, shape: Axes) -> np.ndarray:
    result = np.full(shape, fill)
    result[window_key(starts, x.shape, strides)] = x
    return result


@defop()
def update_slice(x: TensorType, update: TensorType, *, starts: Shape, strides: Shape) -> TensorType:
    """`x`, with `update` where `slice` would read it."""
    require_same_dtype(x, update)
    _require_one_per_axis(x, starts, strides, update.shape)
    return x


update_slice.assumes(lambda x, update, *, starts, strides: _window_fits(x.shape, starts, update.shape, strides))


@update_slice.reference
def _(x: np.ndarray, update: np.ndarray, *, starts: Axes, strides: Axes) -> np.ndarray:
    result = np.array(x, order="C")
    result[window_key(starts, update.shape, strides)] = update
    return result


@defop()
def concatenate(first: TensorType, *rest: TensorType, axis: int) -> TensorType:
    """Tensors joined end to end along `axis`."""
    require_axes(first, (axis,))
    for part in rest:
        require_same_dtype(first, part)
        same = part.rank == first.rank and replace_at(part.shape, axis, first.shape[axis]) == first.shape
        require(same, "{} and {} may differ only on axis {}", first, part, axis)
    return first.with_shape(replace_at(first.shape, axis, sum(part.shape[axis] for part in (first, *rest))))


concatenate.reference(lambda *parts, axis: np.concatenate(parts, axis))
