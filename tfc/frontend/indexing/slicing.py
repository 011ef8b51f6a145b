"""Slices and single positions, with symbolic sizes or traced integers as their bounds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from tfc.frontend.core import ranges
from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_dim, as_size
from tfc.frontend.core.trace import current_scope, guard, holds
from tfc.frontend.indexing.bounds import OUT_OF_RANGE, as_indices, is_traced, wrapped
from tfc.ir import dims, ops
from tfc.ir.dims import Dim, Shape
from tfc.ir.errors import ArgumentError, IndexingError
from tfc.ir.interface import MAX_AXIS_SIZE
from tfc.ir.ops.shape import window_extent
from tfc.ir.relations import at_most, unequal
from tfc.ir.types import Axes


def _wrapped(position: Dim, size: Dim) -> Dim:
    """A negative position counts from the end."""
    if ranges.is_nonnegative(position, current_scope().limits):
        return position
    if dims.is_nonnegative(position + 1 - size):
        return position  # It is negative only if the axis is empty, and then adding 0 changes nothing.
    return position + size * dims.minimum(dims.maximum(-position, 0), 1)


def _limited(value: Dim) -> Dim:
    """No axis is long enough to tell larger bounds and strides apart, and they would overflow."""
    return max(-MAX_AXIS_SIZE - 1, min(value, MAX_AXIS_SIZE)) if isinstance(value, int) else value


def resolve_slice(index: slice, size: Dim) -> tuple[Dim, Dim, Dim, bool]:
    """The start, the length and the positive stride, on the axis reversed if the last is true."""
    step, limits = 1 if index.step is None else as_dim(index.step), current_scope().limits
    guard(unequal(step, 0), "the step of a slice is zero", error=ArgumentError)
    backward = not dims.is_nonnegative(step) and (dims.is_nonnegative(-step) or holds(at_most(step, 0)))

    def bound(given: Any, default: Dim) -> Dim:
        if given is None:
            return default
        if is_traced(given):
            place = as_indices(given)
            if place.ndim:
                raise IndexingError(f"the bound of a slice is {place._type}, not a scalar")
            place = wrapped(place, size)
            return measure(as_size(size - 1) - place if backward else place, size)
        position = _wrapped(_limited(as_dim(given)), size)
        return ranges.smaller(ranges.larger(size - 1 - position if backward else position, 0, limits), size, limits)

    start, stride = bound(index.start, 0), _limited(-step if backward else step)
    length = dims.ceildiv(ranges.larger(bound(index.stop, size) - start, 0, limits), stride)
    return start, length, stride, backward


def resolve_position(index: Any, axis: int, size: Dim) -> Dim:
    position = as_dim(index)
    message = OUT_OF_RANGE.format(index=position, axis=axis, size=size)
    for relation in (at_most(-size, position), at_most(position + 1, size)):
        guard(relation, message, error=IndexingError)
    return _wrapped(position, size)


class Window(NamedTuple):
    """What slices select: on each axis a start, a size and a stride, counted from the end if it is backward."""

    starts: Shape
    sizes: Shape
    strides: Shape
    backward: Axes

    @classmethod
    def of(cls, resolved: Sequence[tuple[Dim, Dim, Dim, bool]]) -> Window:
        starts, sizes, strides = (tuple(each[field] for each in resolved) for field in range(3))
        return cls(starts, sizes, strides, tuple(axis for axis, each in enumerate(resolved) if each[3]))

    def _is_whole(self, x: Array) -> bool:
        return self.sizes == x._type.shape and set(self.starts) <= {0}

    def _turned(self, x: Array) -> Array:
        return bind(ops.reverse, x, axes=self.backward) if self.backward else x

    def read(self, x: Array) -> Array:
        x = self._turned(x)
        return (
            x if self._is_whole(x) else bind(ops.slice, x, starts=self.starts, sizes=self.sizes, strides=self.strides)
        )

    def replace(self, x: Array, part: Array) -> Array:
        if self._is_whole(x):
            return self._turned(part)
        starts = tuple(
            limit - start - window_extent(size, stride) if axis in self.backward else start
            for axis, (limit, start, size, stride) in enumerate(zip(x._type.shape, *self[:3]))
        )
        return bind(ops.update_slice, x, self._turned(part), starts=starts, strides=self.strides)
