"""A loop nest: the fused computation of one stored value, with every read as an affine address."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from tfc.codegen.emit.kernel import Kernel
from tfc.codegen.emit.numbers import Number, choose
from tfc.codegen.emit.register import Register
from tfc.codegen.graph.nodes import Node
from tfc.codegen.lowering.reduce import COMBINERS
from tfc.codegen.math.elementwise import ELEMENTWISE, compute, cost_of
from tfc.codegen.plan.fusion import is_generated
from tfc.codegen.plan.layouts import Affine, Buffer, Index, Stored, dense_layout, identity_index, is_view, operand_index
from tfc.ir import dims
from tfc.ir.dims import Dim, Shape, estimate
from tfc.ir.ops.reduce import identity_of
from tfc.ir.types import INT64, Axes


class Step(NamedTuple):
    """`op` is elementwise, or "load" from `source`, or "position", the address itself, or "literal".

    A load may have one operand, which is added to its address.
    """

    op: str
    dtype: np.dtype
    operands: tuple[int, ...] = ()
    source: Any = None
    address: Any = None


@dataclass(frozen=True)
class Nest:
    sizes: Shape
    steps: list[Step]
    outputs: list[int]
    # Loops that are reduced by `combiner`, or, for a recurrence, the one loop that runs in order.
    serial: Axes = ()
    combiner: str = ""
    destination: Affine = field(default=Affine(0, ()))
    # Then the serial loops count windows in order, and the outputs are a window's offset and an update.
    is_scatter: bool = False

    @property
    def reads(self) -> list[Step]:
        return [step for step in self.steps if step.op == "load"]

    @property
    def buffers(self) -> list[Buffer]:
        return list(dict.fromkeys(step.source for step in self.reads))

    @property
    def dtype(self) -> np.dtype:
        return self.steps[self.outputs[-1]].dtype

    @property
    def parallel(self) -> Axes:
        return tuple(loop for loop in range(len(self.sizes)) if loop not in self.serial)

    @property
    def cost(self) -> int:
        """Of one element, in additions."""
        computed = (step for step in self.steps if step.op in ELEMENTWISE)
        return 1 + len(self.reads) + sum(cost_of(step.op, self.steps[step.operands[0]].dtype) for step in computed)

    @property
    def work(self) -> Dim:
        return dims.product(self.sizes) * self.cost

    def footprint(self, address: Affine) -> int:
        """About how many different elements `address` reaches."""
        return estimate(dims.product(size for size, stride in zip(self.sizes, address.strides) if stride != 0))

    def reads_what_it_overwrites(self, output: Buffer) -> bool:
        """Whether the store of one element to `output` may change what another element reads."""
        moving = [loop for loop, size in enumerate(self.sizes) if size != 1]

        def is_safe(read: Affine) -> bool:
            if any(read.strides[loop] != self.destination.strides[loop] for loop in moving):
                return False
            # Both move alike, and a window moves forwards.
            gap = read.offset - self.destination.offset
            span = sum(read.strides[loop] * (self.sizes[loop] - 1) for loop in moving)
            return gap == 0 or dims.is_nonnegative(gap - span - 1) or dims.is_nonnegative(-gap - span - 1)

        return not all(is_safe(step.address) for step in self.reads if step.source is output)

    def in_memory_order(self) -> Nest:
        """Parallel loops in the order of the result, then serial ones in the order of the largest input.

        Loops of size 1 are dropped, and neighbours are merged where every address allows it.
        """
        leader = max((step.address for step in self.reads), key=self.footprint, default=self.destination)
        order = sorted(self.parallel, key=lambda loop: -abs(estimate(self.destination.strides[loop])))
        order += sorted(self.serial, key=lambda loop: 0 if self.is_scatter else -abs(estimate(leader.strides[loop])))
        addresses = [self.destination, *(step.address for step in self.steps if step.address)]
        kept: list[int] = []
        sizes: list[Dim] = []
        for loop in order:
            size = self.sizes[loop]
            if size == 1 and not (self.is_recurrence and loop in self.serial):
                continue
            alike = kept and (kept[-1] in self.serial) == (loop in self.serial)
            if alike and all(a.strides[kept[-1]] == a.strides[loop] * size for a in addresses):
                kept[-1], sizes[-1] = loop, sizes[-1] * size
            else:
                kept.append(loop)
                sizes.append(size)

        def renumbered(address: Affine) -> Affine:
            return Affine(address.offset, tuple(address.strides[loop] for loop in kept))

        return replace(
            self,
            sizes=tuple(sizes),
            steps=[step._replace(address=renumbered(step.address)) if step.address else step for step in self.steps],
            serial=tuple(position for position, loop in enumerate(kept) if loop in self.serial),
            destination=renumbered(self.destination),
        )

    @property
    def is_recurrence(self) -> bool:
        return self.combiner in ("forward", "backward")

    @property
    def is_float_product(self) -> bool:
        """Then neighbours must be multiplied first: every other one of 10, 0.1, 10, 0.1, ... would overflow."""
        return self.combiner == "mul" and self.dtype.kind in "fc"

    def repeated(self, times: Dim) -> Nest:
        """Inside one more loop, which moves nothing."""
        steps = [
            s._replace(address=Affine(s.address.offset, (0, *s.address.strides))) if s.address else s
            for s in self.steps
        ]
        destination = Affine(self.destination.offset, (0, *self.destination.strides))
        return replace(self, sizes=(times, *self.sizes), steps=steps, destination=destination)

    def in_chunks(self, chunks: Dim, dtype: np.dtype) -> tuple[Nest, Buffer, Dim, Nest]:
        """A reduction in two steps: the nest that reduces one chunk into a buffer of partial results, that
        buffer, its stride from chunk to chunk, and the nest that reduces the buffer.
        """
        shape = (chunks, *(self.sizes[loop] for loop in self.parallel))
        partials, layout = Buffer(dtype, dims.product(shape)), dense_layout(shape)
        strides = dict(zip(self.parallel, layout.strides[1:]))
        first = replace(self, destination=Affine(0, tuple(strides.get(loop, 0) for loop in range(len(self.sizes)))))
        destination = Affine(self.destination.offset, (0, *(self.destination.strides[i] for i in self.parallel)))
        second = Nest(shape, [Step("load", dtype, (), partials, layout)], [0], (0,), self.combiner, destination)
        return first, partials, layout.strides[0], second

    def identity(self, dtype: np.dtype) -> np.ndarray:
        return identity_of(next(op for op, name in COMBINERS.items() if name.startswith(self.combiner)), dtype)

    def evaluate(self, code: Kernel, load: Callable[..., Number], position: Callable[[Affine], Number]) -> list[Number]:
        values: list[Number] = []
        for step in self.steps:
            if step.op == "literal":
                values.append(code.literal(step.source, step.dtype))
            elif step.address:
                values.append(
                    load(step, *(values[i] for i in step.operands)) if step.op == "load" else position(step.address)
                )
            else:
                values.append(compute(step.op, step.dtype, *(values[operand] for operand in step.operands)))
        return [values[output] for output in self.outputs]

    def recur(self, factors: Sequence[Number], carry: Number, is_first: Register) -> tuple[Number, Number]:
        """One step of a recurrence: its element, and what it carries to the next."""
        (a, b), dtype, backward = factors, self.dtype, self.combiner == "backward"
        y = choose(is_first, b, compute("add", dtype, carry if backward else compute("mul", dtype, a, carry), b))
        return y, compute("mul", dtype, a, y) if backward else y


def fuse(outputs: Sequence[Node], stored: Mapping[Node, Stored]) -> Nest:
    """The nest over the common shape of `outputs`, which reads what is in `stored` and computes the rest."""
    shape = outputs[0].type.shape
    rank, steps = len(shape), list[Step]()
    done: dict[tuple[Node, Index], int] = {}

    def resolve(node: Node, index: Index) -> tuple[Node, Index]:
        while node not in stored and is_view(node):
            node, index = node.operands[0], operand_index(node, index, rank)
        return node, index

    def leaf(node: Node, index: Index) -> Step:
        if node in stored:
            buffer, layout = stored[node]
            return Step("load", node.type.dtype, source=buffer, address=layout.at(index, rank))
        if node.op == "constant":
            return Step("literal", node.type.dtype, source=node.params["value"])
        position = index[node.params["axis"]] if node.op == "iota" else Affine(node.params["sizes"][0], (0,) * rank)
        return Step("position", INT64, address=position)

    roots = [resolve(node, identity_index(rank)) for node in outputs]
    pending = list(reversed(roots))
    while pending:
        node, index = key = pending[-1]
        if key not in done:
            if node in stored or is_generated(node):
                steps.append(leaf(node, index))
            else:
                operands = [resolve(operand, index) for operand in node.operands]
                if missing := [operand for operand in operands if operand not in done]:
                    pending += reversed(missing)
                    continue
                steps.append(Step(node.op, node.type.dtype, tuple(done[operand] for operand in operands)))
            done[key] = len(steps) - 1
        pending.pop()
    return Nest(shape, steps, [done[root] for root in roots])
