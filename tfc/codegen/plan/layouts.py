"""Where the elements of a value lie: in which buffer, and at what strides."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tfc.codegen.graph import nodes
from tfc.codegen.graph.nodes import Node
from tfc.ir import dims
from tfc.ir.dims import Dim, Shape
from tfc.ir.types import TensorType, inverse_permutation


class Affine(NamedTuple):
    """`offset + sum(stride * i)`, over the counters `i` of a loop nest or the axes of a tensor."""

    offset: Dim
    strides: Shape

    @staticmethod
    def counter(position: int, rank: int) -> Affine:
        return Affine(0, tuple(int(i == position) for i in range(rank)))

    def scaled(self, factor: Dim, shift: Dim = 0) -> Affine:
        return Affine(self.offset * factor + shift, tuple(stride * factor for stride in self.strides))

    def at(self, index: Sequence[Affine], rank: int) -> Affine:
        """Substitute, for each of its counters, a function of `rank` others."""
        offset, strides = self.offset, list[Dim]([0] * rank)
        for stride, position in zip(self.strides, index):
            offset += stride * position.offset if position.offset != 0 else 0
            for i, step in enumerate(position.strides):
                if step != 0:
                    strides[i] += stride * step
        return Affine(offset, tuple(strides))


Index = tuple[Affine, ...]


def identity_index(rank: int) -> Index:
    return tuple(Affine.counter(axis, rank) for axis in range(rank))


def dense_layout(shape: Shape, order: Sequence[int] | None = None) -> Affine:
    """No gaps, with the axes in `order` from the outermost to the innermost."""
    strides: list[Dim] = [0] * len(shape)
    step: Dim = 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis], step = step, step * shape[axis]
    return Affine(0, tuple(strides))


@dataclass(eq=False)
class Buffer:
    """A flat run of elements: an argument, a constant or the output of a kernel."""

    dtype: np.dtype
    size: Dim
    is_output: bool = True
    # Whether its memory may also be known as another buffer, or to the host. Then nothing overwrites it.
    is_shared: bool = False
    constant: np.ndarray | None = None

    @staticmethod
    def holding(array: np.ndarray) -> Buffer:
        return Buffer(array.dtype, array.size, is_output=False, constant=array)

    @property
    def bytes(self) -> Dim:
        return self.size * self.dtype.itemsize


class Stored(NamedTuple):
    buffer: Buffer
    layout: Affine

    @staticmethod
    def new(type: TensorType, order: Sequence[int] | None = None) -> Stored:
        return Stored(Buffer(type.dtype, type.size), dense_layout(type.shape, order))

    def is_row_major(self, shape: Shape) -> bool:
        expected = dense_layout(shape).strides
        return all(size == 1 or a == b for size, a, b in zip(shape, self.layout.strides, expected))


def operand_index(view: Node, index: Index, rank: int) -> Index:
    """Where the operand of `view` is read for the element at `index`, a function of `rank` counters."""
    shape = view.type.shape
    match view.op:
        case nodes.Transpose(permutation):
            return tuple(index[axis] for axis in inverse_permutation(permutation))
        case nodes.Reverse(axes):
            return tuple(i.scaled(-1, shape[axis] - 1) if axis in axes else i for axis, i in enumerate(index))
        case nodes.Slice(starts, strides):
            return tuple(map(Affine.scaled, index, strides, starts))
        case nodes.Broadcast(axes):
            # The factor is 0 for a size of 1, and 1 for any larger. It is one atom, so a chain of them stays short.
            return tuple(
                index[axis] if size == shape[axis] else index[axis].scaled(dims.floordiv(2 * size - 2, size))
                for size, axis in zip(view.operands[0].type.shape, axes)
            )
    groups = view.reshape_groups or []
    return tuple(dense_layout(shape[g.start : g.stop]).at(index[g.start : g.stop], rank) for g in groups)


def layout_of(view: Node, base: Node, layout: Affine) -> Affine:
    """That of a view of `base`, which has `layout`."""
    index = identity_index(rank := view.type.rank)
    while view is not base:
        view, index = view.operands[0], operand_index(view, index, rank)
    return layout.at(index, rank)


def source_layout(source: nodes.Source, stored: Mapping[Node, Stored]) -> Affine:
    """From where its base starts."""
    layout = stored[source.base].layout if source.is_input else dense_layout(source.base.type.shape)
    return layout_of(source.view, source.base, layout._replace(offset=0))
