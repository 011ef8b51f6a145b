"""Basic indexing: integers, slices, `None` and the ellipsis, with symbolic sizes in any of them."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.frontend.array import Array
from tfc.frontend.bind import bind
from tfc.frontend.broadcasting import with_shape
from tfc.frontend.dispatch import numpy_function
from tfc.frontend.sizes import SymbolicSize, as_dim
from tfc.frontend.trace import guard, holds
from tfc.ir import dims, ops
from tfc.ir.dims import Dim
from tfc.ir.errors import ArgumentError, IndexingError, UnsupportedError
from tfc.ir.interface import MAX_AXIS_SIZE
from tfc.ir.relations import at_most, unequal


def _wrapped(position: Dim, size: Dim) -> Dim:
    """A negative position counts from the end."""
    if dims.is_nonnegative(position + 1 - size):
        return position  # It is negative only if the axis is empty, and then adding 0 changes nothing.
    return position + size * dims.minimum(dims.maximum(-position, 0), 1)


def _limited(value: Dim) -> Dim:
    """No axis is long enough to tell larger bounds and strides apart, and they would overflow."""
    return max(-MAX_AXIS_SIZE - 1, min(value, MAX_AXIS_SIZE)) if isinstance(value, int) else value


def resolve_slice(index: slice, size: Dim) -> tuple[Dim, Dim, Dim, bool]:
    """The start, the length and the positive stride, on the axis reversed if the last is true."""
    step = 1 if index.step is None else as_dim(index.step)
    guard(unequal(step, 0), "the step of a slice is zero", error=ArgumentError)
    backward = not dims.is_nonnegative(step) and (dims.is_nonnegative(-step) or holds(at_most(step, 0)))

    def bound(given: Any, default: Dim) -> Dim:
        if given is None:
            return default
        position = _wrapped(_limited(as_dim(given)), size)
        return dims.minimum(dims.maximum(size - 1 - position if backward else position, 0), size)

    start, stride = bound(index.start, 0), _limited(-step if backward else step)
    length = dims.ceildiv(dims.maximum(bound(index.stop, size) - start, 0), stride)
    return start, length, stride, backward


def _resolve_position(index: Any, axis: int, size: Dim) -> Dim:
    is_scalar = isinstance(index, int | SymbolicSize) or getattr(index, "ndim", None) == 0
    kind = np.dtype(getattr(index, "dtype", type(index))).kind if not isinstance(index, SymbolicSize) else "i"
    if isinstance(index, list | tuple) or (kind in "biu" and not is_scalar) or kind == "b":
        raise UnsupportedError("tfc does not index with arrays or booleans", "Use slices, or tfc.where.")
    if kind not in "iu":
        raise IndexingError(f"{index!r} is not an index", "Index with integers, slices, None and the ellipsis.")
    position = as_dim(index)
    for relation in (at_most(-size, position), at_most(position + 1, size)):
        guard(relation, f"index {position} is out of range for axis {axis}, of size {size}", error=IndexingError)
    return _wrapped(position, size)


@numpy_function
def getitem(x: Array, key: Any) -> Array:
    indices = list(key) if isinstance(key, tuple) else [key]
    ellipses = [i for i, index in enumerate(indices) if index is ...]
    used = sum(index is not None and index is not ... for index in indices)
    if len(ellipses) > 1:
        raise IndexingError("an index can have only one ellipsis")
    if used > x.ndim:
        raise IndexingError(f"{used} indices are too many for {x._type}")
    gap = ellipses[0] if ellipses else len(indices)
    indices[gap : gap + 1] = [slice(None)] * (x.ndim - used)
    windows: list[tuple[Dim, Dim, Dim, bool]] = []
    shape: list[Dim] = []
    for index in indices:
        if index is None:
            shape.append(1)
        elif isinstance(index, slice):
            windows.append(resolve_slice(index, x._type.shape[len(windows)]))
            shape.append(windows[-1][1])
        else:
            windows.append((_resolve_position(index, len(windows), x._type.shape[len(windows)]), 1, 1, False))
    starts, sizes, strides, backward = (tuple(window[field] for window in windows) for field in range(4))
    if any(backward):
        x = bind(ops.reverse, x, axes=tuple(axis for axis, flag in enumerate(backward) if flag))
    if sizes != x._type.shape or set(starts) - {0}:
        x = bind(ops.slice, x, starts=starts, sizes=sizes, strides=strides)
    return with_shape(x, tuple(shape))
