"""NumPy's indexing, `x[key]`, and its functional updates, `x.at[key]`.

A key is taken in two steps: its slices select a window, and its arrays then pick from that by one gather or scatter.
"""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.broadcasting import broadcast_together, stretch
from tfc.frontend.core.conforming import conform, with_shape
from tfc.frontend.core.conversion import ArrayLike
from tfc.frontend.core.sizes import SymbolicSize, as_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.elementwise import add, maximum, minimum, multiply, where
from tfc.frontend.functions.manipulation import stack
from tfc.frontend.functions.unmasking import is_same_mask, note_selection, unmasked
from tfc.frontend.indexing.bounds import as_index_array, as_indices, check_mode, require_in_range, wrapped
from tfc.frontend.indexing.gather_scatter import as_updates, gather_windows, scatter_windows
from tfc.frontend.indexing.masks import flatnonzero, nonzero
from tfc.frontend.indexing.slicing import Window, resolve_position, resolve_slice
from tfc.ir import dims
from tfc.ir.dims import Dim, Shape
from tfc.ir.errors import IndexingError, ShapeError
from tfc.ir.ops.indexing import Addressing
from tfc.ir.relations import at_most, equal
from tfc.ir.types import BOOL, other_axes

_COMBINERS = {"add": add, "multiply": multiply, "min": minimum, "max": maximum}


def _is_integer(item: Any) -> bool:
    return isinstance(item, int | np.integer | SymbolicSize) and not isinstance(item, bool)


def _is_mask(item: Any) -> bool:
    return isinstance(item, Array) and item.dtype == BOOL


def _items(x: Array, key: Any) -> list[Any]:
    """The parts of a key, as slices, None, integers and arrays. An ellipsis becomes slices, and stays as a marker."""
    given = key if isinstance(key, tuple) else (key,)
    items = [i if i is None or i is ... or isinstance(i, slice) or _is_integer(i) else as_index_array(i) for i in given]
    ellipses = [position for position, item in enumerate(items) if item is ...]
    used = sum(item.ndim if _is_mask(item) else item is not None and item is not ... for item in items)
    if len(ellipses) > 1:
        raise IndexingError("an index can have only one ellipsis")
    if used > x.ndim:
        raise IndexingError(f"{used} indices are too many for {x._type}")
    gap = ellipses[0] if ellipses else len(items)
    return items[:gap] + [slice(None)] * (x.ndim - used) + items[gap:]


class _Selection:
    """What a key selects from arrays of one shape."""

    def __init__(self, x: Array, key: Any, mode: str) -> None:
        items, sizes = _items(x, key), x._type.shape
        # Beside an array, an integer is an array too, as far as the order of the result's axes goes.
        has_arrays = mode != "raise" or any(isinstance(item, Array) for item in items)
        is_array = [isinstance(item, Array) or (has_arrays and _is_integer(item)) for item in items]
        self.mode = mode
        self.shape: list[Dim] = []  # Of the window, with new axes, and without those that integers took.
        self.picks: dict[int, Array] = {}  # By the axis of that shape.
        resolved: list[tuple[Dim, Dim, Dim, bool]] = []
        for item, picks in zip(items, is_array):
            axis = len(resolved)
            if item is None:
                self.shape.append(1)
            elif isinstance(item, slice):
                resolved.append(resolve_slice(item, sizes[axis]))
                self.shape.append(resolved[-1][1])
            elif picks:
                covered = sizes[axis : axis + (item.ndim if _is_mask(item) else 1)]
                self._pick(item, axis, covered)
                resolved += [(0, size, 1, False) for size in covered]
            elif item is not ...:
                resolved.append((resolve_position(item, axis, sizes[axis]), 1, 1, False))
        self.window = Window.of(resolved)
        found = [position for position, picks in enumerate(is_array) if picks]
        self.are_adjacent = not found or found[-1] - found[0] == len(found) - 1

    def _pick(self, item: Any, axis: int, covered: Shape) -> None:
        if _is_mask(item):
            for offset, (found, size) in enumerate(zip(item._type.shape, covered)):
                message = f"a mask of {item._type} does not match axis {axis + offset}, of size {size}"
                guard(equal(found, size), message, error=IndexingError)
            arrays = list(nonzero(item)) if item.ndim else [flatnonzero(item)]
        else:
            indices = as_indices(item)
            if self.mode == "raise":
                require_in_range(indices, axis, covered[0])
            arrays = [wrapped(indices, covered[0])]
        for indices, size in zip(arrays, covered or (1,)):
            self.picks[len(self.shape)] = indices
            self.shape.append(size)

    def part_of(self, x: Array) -> Array:
        return with_shape(self.window.read(x), tuple(self.shape))

    def addressing(self) -> tuple[Array, Addressing, Shape]:
        """The index vectors, how they address the part, and the sizes of its windows."""
        try:
            arrays = broadcast_together("the arrays of an index", list(self.picks.values()))
        except ShapeError as error:
            raise IndexingError(error.message) from None
        axes, rank = tuple(self.picks), arrays[0].ndim
        first = axes[0] if self.are_adjacent else 0
        window_axes = other_axes(len(self.shape) - len(axes) + rank, range(first, first + rank))
        slice_sizes = tuple(1 if axis in self.picks else size for axis, size in enumerate(self.shape))
        if self.mode == "clip":
            arrays = [indices.clip(0, as_size(self.shape[axis] - 1)) for axis, indices in zip(axes, arrays)]
        vectors = stack(arrays, -1) if len(arrays) > 1 else arrays[0]
        return vectors, Addressing(window_axes, axes, axes, rank, (), ()), slice_sizes


def _default_fill(dtype: np.dtype) -> Any:
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if dtype.kind == "u" else np.iinfo(dtype).min
    return True if dtype.kind == "b" else np.nan


class At:
    """`x.at[key]`. An index out of range raises, unless `mode` is "clip", "drop" (updates) or "fill" (reads)."""

    def __init__(self, x: Array, key: Any) -> None:
        self._x, self._key = x, key

    def get(self, *, mode: str = "raise", fill_value: ArrayLike = None) -> Array:
        """`x[key]`. The default `fill_value` is NaN, or the integer farthest from 0, or True."""
        check_mode(mode, "raise", "clip", "fill")
        selection = _Selection(self._x, self._key, mode)
        part = selection.part_of(self._x)
        if not selection.picks:
            return part
        indices, addressing, slice_sizes = selection.addressing()
        result = gather_windows(part, indices, addressing, slice_sizes)
        if mode == "clip":
            guard(
                at_most(dims.minimum(result._type.size, 1), part._type.size),
                f"{self._x._type} has no element to clip to",
                error=IndexingError,
            )
        if _is_mask(self._key) and self._key._type.shape == self._x._type.shape:
            note_selection(result, self._x, self._key)
        if mode != "fill":
            return result
        inside = [(each >= 0) & (each < as_size(selection.shape[axis])) for axis, each in selection.picks.items()]
        mask = stretch(
            reduce(operator.and_, inside), result._type.shape, axes=other_axes(result.ndim, addressing.window_axes)
        )
        return where(mask, result, as_updates(_default_fill(part.dtype) if fill_value is None else fill_value, part))

    def set(self, values: ArrayLike, *, mode: str = "raise") -> Array:
        """With duplicate indices, the last value wins."""
        return self._update("set", values, mode)

    def add(self, values: ArrayLike, *, mode: str = "raise") -> Array:
        return self._update("add", values, mode)

    def multiply(self, values: ArrayLike, *, mode: str = "raise") -> Array:
        return self._update("multiply", values, mode)

    def min(self, values: ArrayLike, *, mode: str = "raise") -> Array:
        return self._update("min", values, mode)

    def max(self, values: ArrayLike, *, mode: str = "raise") -> Array:
        return self._update("max", values, mode)

    def _update(self, combine: str, values: ArrayLike, mode: str) -> Array:
        check_mode(mode, "raise", "clip", "drop")
        x, updates = self._x, as_updates(values, self._x, combine)
        is_by_mask = combine == "set" and _is_mask(self._key) and self._key._type.shape == x._type.shape
        if is_by_mask and (found := unmasked(updates)) and is_same_mask(found[1], self._key):
            return where(found[1], found[0], x)
        selection = _Selection(x, self._key, mode)
        part = selection.part_of(x)
        if selection.picks:
            indices, addressing, slice_sizes = selection.addressing()
            updates = _fitted(updates, addressing.windows_shape(indices._type.shape, slice_sizes))
            if combine not in ("set", "add") and all(each.ndim == 0 for each in selection.picks.values()):
                # The derivative of such a scatter allows for repeated indices, at the cost of the whole array.
                old = gather_windows(part, indices, addressing, slice_sizes)
                updates, combine = _COMBINERS[combine](old, updates), "set"
            part = scatter_windows(part, indices, updates, addressing, combine)
        else:
            updates = _fitted(updates, part._type.shape)
            part = updates if combine == "set" else _COMBINERS[combine](part, updates)
        return selection.window.replace(x, with_shape(part, selection.window.sizes))


def _fitted(updates: Array, shape: Shape) -> Array:
    """As in NumPy, values may have extra leading axes of size 1."""
    extra = max(updates.ndim - len(shape), 0)
    message = (
        f"cannot broadcast the values {updates._type} to the {updates._type.with_shape(shape)} that the index selects"
    )
    return stretch(
        conform(updates, (1,) * extra + updates._type.shape[extra:], message).reshape(updates.shape[extra:]),
        shape,
        message,
    )
