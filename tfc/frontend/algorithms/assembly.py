"""Arrays that are put together from others, or taken apart, beyond plain joins and splits."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from tfc.frontend.algorithms.sorting import argsort
from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axes, as_axis
from tfc.frontend.core.broadcasting import common_size, stretch
from tfc.frontend.core.conforming import with_shape
from tfc.frontend.core.conversion import ArrayLike, as_array, check
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.sizes import as_shape, as_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.creation import array, full, iota
from tfc.frontend.functions.manipulation import (
    along,
    along_one_axis,
    atleast_1d,
    atleast_2d,
    concatenate,
    flip,
    is_sequence,
    moveaxis,
    ravel,
    split,
    swapaxes,
    window,
)
from tfc.frontend.indexing.bounds import as_index_array, as_indices, require_in_range, wrapped
from tfc.frontend.indexing.masks import flatnonzero
from tfc.frontend.indexing.selection import take
from tfc.ir import dims
from tfc.ir.errors import ArgumentError, AxisError, DTypeError, IndexingError, ShapeError
from tfc.ir.relations import at_most
from tfc.ir.types import BOOL, replace_at


@numpy_function
def atleast_3d(*arys: ArrayLike) -> Any:
    """Vectors as `(1, n, 1)`, and matrices as `(m, n, 1)`."""
    if len(arys) != 1:
        return tuple(map(atleast_3d, arys))
    x = atleast_2d(arys[0])
    return x[..., None] if x.ndim == 2 else x


@numpy_function
def dstack(tup: Sequence[ArrayLike]) -> Array:
    """Arrays joined along the third axis."""
    return concatenate([atleast_3d(x) for x in tup], 2)


@numpy_function
def column_stack(tup: Sequence[ArrayLike]) -> Array:
    """Vectors and matrices, joined as columns."""
    return concatenate([x[:, None] if x.ndim == 1 else x for x in map(atleast_1d, tup)], 1)


def _depth_and_rank(blocks: Any) -> tuple[int, int]:
    if isinstance(blocks, tuple):
        raise DTypeError("block takes nested lists, not tuples")
    if not isinstance(blocks, list):
        return 0, as_array(blocks).ndim
    found = list(map(_depth_and_rank, blocks))
    if len({depth for depth, _ in found}) != 1:
        raise ShapeError("block takes lists that are not empty, and are nested equally deep")
    return found[0][0] + 1, max(rank for _, rank in found)


@numpy_function
def block(arrays: Any) -> Array:
    """An array from nested lists of blocks. The innermost lists are joined along the last axis."""
    depth, rank = _depth_and_rank(arrays)

    def joined(blocks: Any, levels: int) -> Array:
        if not levels:
            return array(blocks, ndmin=max(depth, rank))
        return concatenate([joined(each, levels - 1) for each in blocks], -levels)

    return joined(arrays, depth)


@numpy_function
def array_split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """`split`, in which the first parts are one longer if the axis does not divide."""
    if is_sequence(indices_or_sections):
        return split(ary, indices_or_sections, axis)
    x, count = as_array(ary), int(indices_or_sections)
    axis = as_axis(axis, x.ndim)
    guard(at_most(1, count), f"cannot split into {count} parts")
    length = x._type.shape[axis]
    ends = [i * (length // count) + dims.minimum(i, length % count) for i in range(count + 1)]
    return [window(x, axis, start, stop - start) for start, stop in itertools.pairwise(ends)]


@numpy_function
def hsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """`split` between columns."""
    x = as_array(ary)
    return split(x, indices_or_sections, int(x.ndim != 1))


@numpy_function
def vsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """`split` between rows."""
    if (x := as_array(ary)).ndim < 2:
        raise ShapeError(f"{x._type} has no rows", "Use tfc.split.")
    return split(x, indices_or_sections)


@numpy_function
def dsplit(ary: ArrayLike, indices_or_sections: Any) -> list[Array]:
    """`split` along the third axis."""
    return split(ary, indices_or_sections, 2)


@numpy_function
def append(arr: ArrayLike, values: ArrayLike, axis: int | None = None) -> Array:
    """`values` joined to the end of `arr`."""
    return concatenate([arr, values], axis)


@numpy_function
def insert(arr: ArrayLike, obj: Any, values: ArrayLike, axis: int | None = None) -> Array:
    """`values` put in before the positions `obj`."""
    x, axis = along_one_axis(arr, axis)
    length, new = x._type.shape[axis], array(values, x.dtype, ndmin=x.ndim)
    given = iota(as_size(length))[obj] if isinstance(obj, slice) else as_index_array(obj)
    if given.ndim > 1 or (given.dtype == BOOL and not given.ndim):
        raise ShapeError(f"insert takes a position, a slice or a vector, not {given._type}")
    places = flatnonzero(given) if given.dtype == BOOL else as_indices(given)
    is_inside = ((places >= as_size(-length)) & (places <= as_size(length))).all()
    check(is_inside, IndexingError, f"insert: a position is out of range for axis {axis} of {x._type}")
    new = new if places.ndim else moveaxis(new, 0, axis)
    # One position takes all the values.
    count = common_size([places._type.size, new._type.shape[axis]])
    order = argsort(concatenate([stretch(wrapped(places, length), (count,)), iota(as_size(length))]))
    return take(concatenate([stretch(new, replace_at(x._type.shape, axis, count)), x], axis), order, axis, mode="clip")


@numpy_function
def delete(arr: ArrayLike, obj: Any, axis: int | None = None) -> Array:
    """Without the positions `obj`: an integer, a slice, integers or a mask."""
    x, axis = along_one_axis(arr, axis)
    length = x._type.shape[axis]
    if isinstance(obj, slice) or (given := as_index_array(obj)).ndim or given.dtype == BOOL:
        return along(x, axis, full(as_size(length), True).at[obj if isinstance(obj, slice) else given].set(False))
    # One position leaves a size that does not depend on the data.
    require_in_range(place := as_indices(given), axis, length)
    kept = iota(as_size(dims.maximum(length - 1, 0)))
    return take(x, kept + (kept >= wrapped(place, length)), axis, mode="clip")


@numpy_function
def resize(a: ArrayLike, new_shape: Any) -> Array:
    """The elements, repeated or cut to fill a shape. An empty array gives zeros."""
    x, shape = ravel(a), as_shape(new_shape)
    places = iota(as_size(dims.product(shape))) % x.size
    return with_shape(take(x, places, mode="fill", fill_value=x.dtype.type(0)), shape)


@numpy_function
def trim_zeros(filt: ArrayLike, trim: str = "fb") -> Array:
    """A vector without its zeros at the front ("f") and at the back ("b"). Its size depends on the data."""
    x, ends = as_array(filt), trim.lower()
    if ends not in ("f", "b", "fb", "bf"):
        raise ArgumentError(f"trim is {trim!r}", 'Use "f", "b" or "fb".')
    if x.ndim != 1:
        raise ShapeError(f"trim_zeros takes a vector, not {x._type}")
    places, is_kept = iota(x.size), x != 0
    start = places.min(initial=x.size, where=is_kept) if "f" in ends else None
    return x[start : places.max(initial=-1, where=is_kept) + 1 if "b" in ends else None]


@numpy_function
def rot90(m: ArrayLike, k: int = 1, axes: Sequence[int] = (0, 1)) -> Array:
    """Turned `k` times by a right angle, from the first of `axes` towards the second."""
    x = as_array(m)
    if len(plane := as_axes(axes, x.ndim)) != 2:
        raise AxisError(f"rot90 takes two axes, not {axes}")
    for _ in range(k % 4):
        x = swapaxes(flip(x, plane[1]), *plane)
    return x


@numpy_function
def rollaxis(a: ArrayLike, axis: int, start: int = 0) -> Array:
    """An axis moved to just before the axis `start`."""
    x = as_array(a)
    axis, start = as_axis(axis, x.ndim), start if start == x.ndim else as_axis(start, x.ndim)
    return moveaxis(x, axis, start - (axis < start))
