"""Where the elements of a view lie in the array that it is a view of. Nothing here builds an op."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfc.ir import dims, ops
from tfc.ir.dims import Dim, Shape
from tfc.ir.module import Value
from tfc.ir.ops.indexing import Addressing
from tfc.ir.ops.shape import window_extent
from tfc.ir.types import Axes


class Move(NamedTuple):
    """A start that comes from data: one component of index vectors, which fits if it is from 0 to `last`."""

    indices: Value
    vector_axis: int
    component: int
    last: Dim
    factor: Dim


class Span(NamedTuple):
    """On one axis, `size` elements that lie `step` apart. The lowest is at `low`, plus the moves."""

    size: Dim
    low: Dim = 0
    step: Dim = 1
    backward: bool = False
    moves: tuple[Move, ...] = ()

    @property
    def extent(self) -> Dim:
        return window_extent(self.size, self.step)

    def part(self, start: Dim, size: Dim, stride: Dim = 1) -> Span:
        skipped = self.size - start - window_extent(size, stride) if self.backward else start
        if self.step != 1 and not dims.is_nonnegative(size - 1):  # An empty part may start past the last element.
            skipped = dims.minimum(skipped, dims.maximum(self.size - 1, 0))
        low = self.low + self.step * skipped
        return (
            Span(1, low, moves=self.moves) if size == 1 else self._replace(size=size, low=low, step=self.step * stride)
        )

    def moved_part(self, indices: Value, vector_axis: int, component: int, size: Dim) -> Span:
        move = Move(indices, vector_axis, component, self.size - size, -self.step if self.backward else self.step)
        return self.part(0, size)._replace(moves=(*self.moves, move))


class Place(NamedTuple):
    base: Value
    spans: tuple[Span, ...]  # One for each axis of the base.
    shape: Shape  # Of the view.
    order: Axes  # For each axis of the view whose size is not 1, the axis of the base.
    # With many windows, the shape of their positions, whose axes come before those of `shape`.
    positions: Shape = ()

    @classmethod
    def whole(cls, x: Value) -> Place:
        shape = x.type.shape
        return cls(x, tuple(map(Span, shape)), shape, tuple(axis for axis, size in enumerate(shape) if size != 1))

    @property
    def is_whole(self) -> bool:
        return self == Place.whole(self.base)

    @property
    def sizes(self) -> Shape:
        return tuple(span.size for span in self.spans)

    @property
    def moves(self) -> list[Move]:
        return [move for span in self.spans for move in span.moves]

    @property
    def has_gaps(self) -> bool:
        return any(span.step != 1 for span in self.spans)

    def _base_axes(self) -> dict[int, int]:
        return dict(zip((axis for axis, size in enumerate(self.shape) if size != 1), self.order))

    def _with_spans(self, spans: dict[int, Span], shape: Shape) -> Place:
        changed = tuple(spans.get(axis, span) for axis, span in enumerate(self.spans))
        return Place(self.base, changed, shape, tuple(axis for axis in self.order if changed[axis].size != 1))

    def rearranged(self, op: ops.Op, attributes: dict[str, Any]) -> Place | None:
        """After a transpose, a reverse, or a reshape that only adds and drops axes of size 1."""
        axes = self._base_axes()
        if op is ops.transpose:
            shape = tuple(self.shape[axis] for axis in attributes["permutation"])
            return self._replace(shape=shape, order=tuple(axes[i] for i in attributes["permutation"] if i in axes))
        if op is ops.reverse:
            turned = {axes[i]: self.spans[axes[i]] for i in attributes["axes"] if i in axes}
            return self._with_spans({i: s._replace(backward=not s.backward) for i, s in turned.items()}, self.shape)
        is_alike = [size for size in attributes["shape"] if size != 1] == [self.shape[axis] for axis in axes]
        return self._replace(shape=attributes["shape"]) if is_alike else None

    def sliced(self, starts: Shape, sizes: Shape, strides: Shape) -> Place | None:
        axes = self._base_axes()
        if any(size != 1 for axis, size in enumerate(sizes) if axis not in axes):
            return None
        return self._with_spans(
            {a: self.spans[a].part(starts[i], sizes[i], strides[i]) for i, a in axes.items()}, sizes
        )

    def indexed(self, indices: Value, addressing: Addressing, windows: Shape) -> Place | None:
        """The windows of a gather or a scatter, with their positions first."""
        axes, sizes = self._base_axes(), addressing.slice_sizes(len(self.shape), windows)
        starts = {axis: component for component, axis in enumerate(addressing.start_axes)}
        is_plain = (
            starts and not addressing.operand_batch and set(addressing.dropped_axes) <= starts.keys() <= axes.keys()
        )
        if not is_plain or any(size != 1 for axis, size in enumerate(sizes) if axis not in axes):
            return None
        spans = {
            a: self.spans[a].moved_part(indices, addressing.vector_axis, starts[i], sizes[i])
            if i in starts
            else self.spans[a].part(0, sizes[i])
            for i, a in axes.items()
        }
        place = self._with_spans(spans, tuple(windows[axis] for axis in addressing.window_axes))
        positions = tuple(indices.type.shape[axis] for axis in addressing.position_axes(indices.type.rank))
        # Windows with gaps are written back whole, which would undo what their neighbours wrote.
        return None if positions and place.has_gaps else place._replace(positions=positions)
