"""Functions that pick, count or repeat elements by their positions."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axis
from tfc.frontend.core.broadcasting import stretch
from tfc.frontend.core.conforming import conform, with_shape
from tfc.frontend.core.conversion import ArrayLike, as_array, check, promote
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_dim, as_shape, as_size, is_size
from tfc.frontend.functions.creation import full, iota, zeros
from tfc.frontend.functions.elementwise import maximum
from tfc.frontend.functions.manipulation import along_one_axis, concatenate, expand_dims, ravel, window
from tfc.frontend.indexing.bounds import as_index_array, as_indices, check_mode, is_traced
from tfc.ir import dims
from tfc.ir.errors import ArgumentError, NonIntegerIndexError, ShapeError
from tfc.ir.interface import MAX_AXIS_SIZE
from tfc.ir.types import INT64, other_axes, replace_at


@numpy_function
def take(
    a: ArrayLike, indices: ArrayLike, axis: int | None = None, *, mode: str = "raise", fill_value: Any = None
) -> Array:
    """Elements along an axis. As in NumPy, `mode="clip"` takes a negative index to 0, and "wrap" wraps any index."""
    check_mode(mode, "raise", "clip", "fill", "wrap")
    (x, axis), positions = along_one_axis(a, axis), as_indices(indices)
    if mode in ("clip", "wrap"):
        positions, mode = maximum(positions, 0) if mode == "clip" else positions % x.shape[axis], "clip"
    return x.at[(slice(None),) * axis + (positions,)].get(mode=mode, fill_value=fill_value)


@numpy_function
def take_along_axis(
    arr: ArrayLike, indices: ArrayLike, axis: int | None = -1, *, mode: str = "raise", fill_value: Any = None
) -> Array:
    """For each position on the other axes, the elements at `indices` along this one."""
    (x, axis), positions = along_one_axis(arr, axis), as_integer_array("take_along_axis", indices)
    if positions.ndim != x.ndim:
        raise ShapeError(f"take_along_axis: {x._type} and the indices {positions._type} must have equally many axes")
    key = [
        positions if i == axis else expand_dims(iota(size), other_axes(x.ndim, [i])) for i, size in enumerate(x.shape)
    ]
    return x.at[tuple(key)].get(mode=mode, fill_value=fill_value)


def as_integer_array(name: str, positions: ArrayLike) -> Array:
    array = as_index_array(positions)
    if array.dtype == bool:
        raise NonIntegerIndexError(f"{name} takes positions, not the mask {array._type}", "Write x[mask].")
    return as_indices(array)


def _positions(name: str, positions: ArrayLike) -> Array:
    array = as_integer_array(name, positions)
    if array.ndim != 1:
        raise ShapeError(f"{name} takes a list of positions, not {array._type}", "Use tfc.take for other shapes.")
    return array


def _matrix(name: str, x: Array) -> Array:
    """Rows and columns are the first two axes, and any others are kept whole."""
    if x.ndim < 2:
        raise ShapeError(f"{name} takes a matrix or more axes, not {x._type}", "Use take_axis.")
    return x


@numpy_function
def take_axis(x: Array, axis: int, indices: ArrayLike) -> Array:
    # `take` follows NumPy, for which a scalar has an axis 0.
    return take(x, _positions("take_axis", indices), as_axis(axis, x.ndim))


@numpy_function
def index_select(x: Array, axis: int, positions: ArrayLike) -> Array:
    return take(x, _positions("index_select", positions), as_axis(axis, x.ndim))


@numpy_function
def take_rows(x: Array, rows: ArrayLike) -> Array:
    return take(_matrix("take_rows", x), _positions("take_rows", rows), 0)


@numpy_function
def take_cols(x: Array, cols: ArrayLike) -> Array:
    return take(_matrix("take_cols", x), _positions("take_cols", cols), 1)


@numpy_function
def take_block(x: Array, rows: ArrayLike, cols: ArrayLike) -> Array:
    return _matrix("take_block", x)[_positions("take_block", rows)[:, None], _positions("take_block", cols)]


def as_count(count: Any, what: str) -> Any:
    """A size, from a number or from a traced scalar."""
    if not is_traced(count):
        return as_size(as_shape([count])[0])
    scalar = conform(as_indices(count), (), f"{what} must be a scalar")
    check(scalar >= 0, ShapeError, f"{what} is {{0}}, which is negative", shown=[scalar])
    return as_size(measure(scalar))


def segment_sum(data: ArrayLike, ids: ArrayLike, num_segments: Any, mode: str = "raise") -> Array:
    """The sums of the rows of `data` that have the same id."""
    x, segments = as_array(data), as_indices(ids)
    message = f"segment_sum: the ids {segments._type} must have the leading sizes of the data {x._type}"
    segments = conform(segments, x._type.shape[: segments.ndim], message)
    totals = zeros(
        (as_count(num_segments, "num_segments"), *x.shape[segments.ndim :]), INT64 if x.dtype == bool else x.dtype
    )
    return totals.at[segments].add(x, mode=mode)


@numpy_function
def bincount(x: ArrayLike, /, weights: ArrayLike = None, minlength: Any = 0) -> Array:
    """How often each integer from 0 up occurs, or the sum of its weights."""
    bins = _positions("bincount", as_indices(x))
    smallest = bins.min(initial=0)
    check(smallest >= 0, ArgumentError, "bincount takes no negative number, and got {0}", shown=[smallest])
    length = measure(maximum(bins.max(initial=-1).clip(None, MAX_AXIS_SIZE) + 1, as_count(minlength, "minlength")))
    amounts = full(bins.shape, 1) if weights is None else promote(weights, np.float64(0))[0]
    amounts = conform(amounts, bins._type.shape, f"bincount needs one weight for each of {bins._type}")
    return segment_sum(amounts, bins, as_size(length), "drop")


@numpy_function
def roll(a: ArrayLike, shift: Any, axis: Any = None) -> Array:
    """Elements moved along axes, with those that leave at the end coming back at the start."""
    x = as_array(a)
    if axis is None:
        return with_shape(roll(ravel(x), shift, 0), x._type.shape)
    shifts, axes = (list(each) if isinstance(each, list | tuple) or np.ndim(each) else [each] for each in (shift, axis))
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise ShapeError(f"roll has {len(shifts)} shifts for {len(axes)} axes")
    for step, each in zip(
        shifts * (len(axes) if len(shifts) == 1 else 1), axes * (len(shifts) if len(axes) == 1 else 1)
    ):
        length = x.shape[each := as_axis(each, x.ndim)]
        if is_size(step):
            size = as_dim(length)
            x = window(concatenate([x, x], each), each, -as_dim(step) % dims.maximum(size, 1), size)
        else:
            x = take(x, iota(length) - as_indices(step) % length, each, mode="wrap")
    return x


@numpy_function
def tile(A: ArrayLike, reps: Any) -> Array:
    """Copies of an array, side by side."""
    x, counts = as_array(A), as_shape(reps)
    rank = max(x.ndim, len(counts))
    sizes, counts = ((1,) * (rank - len(shape)) + shape for shape in (x._type.shape, counts))
    copies = stretch(with_shape(x, sizes), sum(zip(counts, sizes), ()), axes=tuple(range(1, 2 * rank, 2)))
    return with_shape(copies, as_shape([as_size(count * size) for count, size in zip(counts, sizes)]))


@numpy_function
def repeat(a: ArrayLike, repeats: Any, axis: int | None = None) -> Array:
    """Each element along an axis, as many times as `repeats` says. The result's size may depend on the data."""
    x, axis = along_one_axis(a, axis)
    shape = x._type.shape
    if is_size(repeats) or np.ndim(repeats) == 0:
        count = as_dim(as_count(repeats, "repeats"))
        copies = stretch(x, (*shape[: axis + 1], count, *shape[axis + 1 :]), axes=other_axes(x.ndim + 1, [axis + 1]))
        return with_shape(copies, replace_at(shape, axis, shape[axis] * count))
    counts = stretch(
        as_indices(repeats),
        (shape[axis],),
        f"repeat needs one count, or one for each element on axis {axis} of {x._type}",
    )
    smallest = counts.min(initial=0)
    check(smallest >= 0, ShapeError, "repeats holds {0}, which is negative", shown=[smallest])
    counts = counts.clip(0, MAX_AXIS_SIZE + 1)
    # The source moves on by one at the end of each element's copies.
    steps = zeros(as_size(measure(counts.sum())), INT64).at[counts.cumsum()].add(1, mode="drop")
    return take(x, steps.cumsum(), axis, mode="clip")
