"""The nodes of a graph, and the ops that they apply."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tfc.ir import dims
from tfc.ir.dims import Shape, estimate
from tfc.ir.ops.indexing import Addressing
from tfc.ir.source import SourceLine
from tfc.ir.types import Axes, TensorType, other_axes

# Any other elementwise op is a math function, of dozens of instructions.
_SIMPLE = {
    *("neg", "abs", "sign", "add", "sub", "mul", "eq", "ne", "lt", "le", "maximum", "minimum", "select", "convert"),
    *("not", "and", "or", "xor", "shift_left", "shift_right_logical", "shift_right_arithmetic", "bitcast_convert"),
    *("floor", "ceil", "rint"),
}


def cost_of(name: str, operand: np.dtype) -> int:
    """Of an elementwise op: roughly, in vector additions."""
    is_complex = operand.kind == "c"
    if name in ("real", "imag", "complex", "conj"):
        return 0
    if name in ("div", "sqrt") or (is_complex and name in ("abs", "sign")):
        return 40 if is_complex or operand.kind in "iu" else 5
    if name not in _SIMPLE:
        return 150 if is_complex else 80 if name == "pow" else 30
    return (6 if name == "mul" else 2) if is_complex else 1


class Given(NamedTuple):
    """It is in memory before it is needed: an argument, or the result of an effect."""


class Constant(NamedTuple):
    value: np.ndarray


class Size(NamedTuple):
    sizes: Shape


class Iota(NamedTuple):
    axis: int


class Source(NamedTuple):
    """What a gather reads: a view of `base`, which is read as it lies if it `is_input`, and is otherwise row-major."""

    view: Node
    base: Node
    is_input: bool


class Stride(NamedTuple):
    """Of one axis of a source. It is known once the graph is laid out."""

    source: Source
    axis: int


class Elementwise(NamedTuple):
    name: str


class Broadcast(NamedTuple):
    axes: Axes


class Reshape(NamedTuple):
    """To the type of its node."""


class Transpose(NamedTuple):
    permutation: Axes


class Reverse(NamedTuple):
    axes: Axes


class Slice(NamedTuple):
    starts: Shape
    strides: Shape


class Pad(NamedTuple):
    starts: Shape
    strides: Shape


class Update(NamedTuple):
    starts: Shape
    strides: Shape


class Concatenate(NamedTuple):
    axis: int


class Join(NamedTuple):
    """Its operands laid over each other, each from its own start. The last one that covers an element gives it."""

    starts: tuple[Shape, ...]


class Sort(NamedTuple):
    """Keys, and the values that move with them. Without those, it gives the positions that the keys came from."""

    axis: int


class Reduce(NamedTuple):
    axes: Axes
    combiner: str


class Recurrence(NamedTuple):
    axis: int
    backward: bool


class Dot(NamedTuple):
    x_batch: Axes
    y_batch: Axes
    x_summed: Axes
    y_summed: Axes


class Take(NamedTuple):
    """From the base of `source` and a flat offset for each window, those windows."""

    source: Source
    addressing: Addressing

    def position_axes(self, rank: int) -> Axes:
        """Those of the result that the offsets have."""
        return other_axes(rank, self.addressing.window_axes)


class Put(NamedTuple):
    """An array, flat offsets and updates. If it `is_sorted`, the offsets ascend, and each has one element."""

    strides: Shape
    combiner: str
    may_overlap: bool
    is_sorted: bool


View = Broadcast | Reshape | Transpose | Reverse | Slice
Generator = Constant | Size | Iota | Stride
# A kernel can compute any one of their elements by itself.
Pointwise = Elementwise | Join | Take
Op = Given | Generator | Pointwise | View | Pad | Update | Concatenate | Sort | Reduce | Recurrence | Dot | Put


@dataclass(eq=False)
class Node:
    op: Op
    type: TensorType
    operands: list[Node] = field(default_factory=list)
    where: SourceLine | None = None
    # How many effects of its graph the program has before it, if it is in the program.
    effects_before: int | None = None

    def applies(self, name: str) -> bool:
        return isinstance(self.op, Elementwise) and self.op.name == name

    @property
    def is_generated(self) -> bool:
        """Whether a kernel can make the value from nothing."""
        return self.type.rank == 0 if isinstance(self.op, Constant) else isinstance(self.op, Generator)

    @property
    def is_view(self) -> bool:
        """Whether it only changes where an element is read. Views compose into strides, and never cost a kernel."""
        return self.reshape_groups is not None if isinstance(self.op, Reshape) else isinstance(self.op, View)

    @property
    def base(self) -> Node:
        """What it is a view of, or else itself."""
        node = self
        while node.is_view:
            node = node.operands[0]
        return node

    def moves(self, position: int) -> bool:
        """Whether it is a join or a gather that reads this operand at other indices than its own."""
        return isinstance(self.op, Take) or (isinstance(self.op, Join) and self.operands[position].type != self.type)

    def repeats(self, position: int) -> bool:
        """Whether it has more elements than this operand, in the usual case, so that computing that in line wastes."""
        own, its = self.type.size, self.operands[position].type.size
        if isinstance(self.op, Join):
            return estimate(own) > 2 * estimate(its)
        return isinstance(self.op, Broadcast) and estimate(own) > estimate(its)

    @property
    def reshape_groups(self) -> list[range] | None:
        """The new axes that each old axis splits into, or None if axes merge, which needs a division."""
        old, new = self.operands[0].type.shape, self.type.shape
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


def strip_conjugate(node: Node) -> tuple[Node, bool]:
    return (node.operands[0], True) if node.applies("conj") else (node, False)
