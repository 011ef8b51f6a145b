"""Ops that only change where an element is read. They compose into strides, and never cost a kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tfc.codegen.graph.nodes import Node
from tfc.ir import dims
from tfc.ir.dims import Dim, Shape, estimate
from tfc.ir.types import inverse_permutation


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

    @property
    def bytes(self) -> Dim:
        return self.size * self.dtype.itemsize


class Stored(NamedTuple):
    buffer: Buffer
    layout: Affine

    def is_row_major(self, shape: Shape) -> bool:
        expected = dense_layout(shape).strides
        return all(size == 1 or a == b for size, a, b in zip(shape, self.layout.strides, expected))


def is_view(node: Node) -> bool:
    if node.op == "reshape":
        return _reshape_groups(node.operands[0].type.shape, node.type.shape) is not None
    return node.op in ("broadcast", "transpose", "reverse", "slice")


def _reshape_groups(old: Shape, new: Shape) -> list[range] | None:
    """The new axes that each old axis splits into, or None if axes merge, which needs a division."""
    groups, start = [], 0
    for axis, size in enumerate(old):
        ends = (end for end in range(start, len(new) + 1) if dims.product(new[start:end]) == size)
        # Where only a guard shows that the sizes agree, the axes that follow tell where this one ends.
        tail = len(new) - len(old[axis + 1 :])
        end = next(ends, tail if tail >= start and new[tail:] == old[axis + 1 :] else None)
        if end is None or size == 0:
            return None
        groups.append(range(start, end))
        start = end
    return groups if all(size == 1 for size in new[start:]) else None


def operand_index(view: Node, index: Index, rank: int) -> Index:
    """Where the operand of `view` is read for the element at `index`, a function of `rank` counters."""
    shape, source, params = view.type.shape, view.operands[0].type.shape, view.params
    match view.op:
        case "transpose":
            return tuple(index[axis] for axis in inverse_permutation(params["permutation"]))
        case "reverse":
            return tuple(i.scaled(-1, shape[a] - 1) if a in params["axes"] else i for a, i in enumerate(index))
        case "slice":
            return tuple(map(Affine.scaled, index, params["strides"], params["starts"]))
        case "broadcast":
            # The factor is 0 for a size of 1, and 1 for any larger. It is one atom, so a chain of them stays short.
            return tuple(
                index[axis] if size == shape[axis] else index[axis].scaled(dims.floordiv(2 * size - 2, size))
                for size, axis in zip(source, params["axes"])
            )
    groups = _reshape_groups(source, shape) or []
    return tuple(dense_layout(shape[g.start : g.stop]).at(index[g.start : g.stop], rank) for g in groups)


def repeats_elements(view: Node) -> bool:
    """Whether the view reads elements of its operand more than once, in the usual case."""
    return view.op == "broadcast" and estimate(view.type.size) > estimate(view.operands[0].type.size)
