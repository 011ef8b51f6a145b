"""Groups of any number of axes, which a kernel walks as one index, through tables of offsets into three tensors.

The axes are data, so one kernel serves all ranks and layouts. A descriptor is a header, then for each group where its
axes start, their number and their product, and then the axes, each as a size and three strides.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from tfc.codegen.cpu.code import CpuCode, call
from tfc.codegen.cpu.pointers import Pointer, first_lanes, pointer_at, stack_array
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import I64, Register, ceildiv, maximum, minimum, select
from tfc.codegen.plan.contractions import Axis, size_of
from tfc.codegen.plan.launch import Kernel, Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.ir.dims import Dim
from tfc.ir.types import MAX_RANK

# Tables are written in whole vectors, past their last index.
_EXCESS = 8


def table_bytes(block: Any) -> Any:
    """Of one group, for blocks of at most `block` indices."""
    return 3 * I64.itemsize * (block + _EXCESS)


@dataclass(eq=False)
class Descriptor(Kernel):
    entries: list[Dim]

    def describe(self) -> str:
        return "describe axes"

    def write(self, code: CpuCode) -> Source:
        pointer = code.pointer(code.outputs[0])
        for position, entry in enumerate(self.entries):
            pointer[position] = code.size(entry)
        return code.finish()


def descriptor_of(header: list[Dim], groups: Sequence[list[Axis]]) -> tuple[list[Launch], Buffer]:
    """Each group has its innermost axis first."""
    entries, axes = list(header), list[Dim]()
    for group in (group or [Axis(1, 0, 0)] for group in groups):
        entries += [3 * len(groups) + len(axes), len(group), size_of(group)]
        axes += [entry for axis in group for entry in axis[:4]]
    return buffer_of_sizes(entries + axes)


def buffer_of_sizes(entries: list[Dim]) -> tuple[list[Launch], Buffer]:
    """With the launch that fills it, unless it is a constant."""
    if all(isinstance(entry, int) for entry in entries):
        return [], Buffer.holding(np.array(entries, I64))
    descriptor = Buffer(I64, len(entries))
    return [Launch(Descriptor(entries), [], [descriptor], 1)], descriptor


def read_groups(
    code: CpuCode, header_end: Pointer, count: int, memory: Pointer, block: Register, name: str
) -> list[Group]:
    """`memory` has `table_bytes(block)` for each group."""
    function, groups = f"@offsets_of_{name}{code.scope}", []
    for i in range(count):
        first, rank, size = (header_end[3 * i + field] for field in range(3))
        tables = (memory + table_bytes(block) * i).cast(I64)
        groups.append(Group(code, function, header_end + first, rank, size, block, tables, block + _EXCESS))
    return groups


@cache
def _offsets_function(name: str) -> str:
    """Fills three tables with the offsets of `count` indices from `start`, counting like an odometer."""
    code = Code()
    names = ("axes", "rank", "start", "count", "tables", "length")
    axes_address, rank, start, count, tables_address, length = (Register(code, f"%{name}", I64) for name in names)
    axes, tables = pointer_at(axes_address, I64), pointer_at(tables_address, I64)
    digits, rest = stack_array(code, I64, MAX_RANK + 1), code.variable(start)
    offsets = [code.variable(0) for _ in range(3)]

    def advance(axis: Any, steps: Register) -> None:
        for tensor, offset in enumerate(offsets):
            offset.value += steps * axes[4 * axis + 1 + tensor]

    for axis in code.range(0, rank):
        digits[axis] = rest.value % axes[4 * axis]
        rest.value //= axes[4 * axis]
        advance(axis, digits[axis])
    done, size, strides = code.variable(0), axes[0], [axes[1 + tensor] for tensor in range(3)]
    with code.repeat_while(lambda: done.value < count):
        run = minimum(size - digits[0], count - done.value)
        for i in code.range(0, run, _EXCESS):
            for tensor, offset in enumerate(offsets):
                values = offset.value + (i + code.vector(range(_EXCESS), I64)) * strides[tensor]
                (tables + tensor * length + done.value + i).store(values)
        done.value += run
        advance(0, -digits[0])
        digits[0] = code.integer(0)
        carry = code.variable(1)
        with code.repeat_while(lambda: carry.value < rank):
            axis = carry.value
            wraps = digits[axis] + 1 == axes[4 * axis]
            steps = select(wraps, -digits[axis], 1)
            advance(axis, steps)
            digits[axis] += steps
            carry.value = select(wraps, axis + 1, rank)
    return code.as_helper(f"{name}({', '.join(f'%{each}: i64' for each in names)}) attributes {{no_inline}}")


@dataclass
class Group:
    code: Code
    offsets_function: str
    axes: Pointer
    rank: Register
    size: Register
    block: Register
    tables: Pointer
    table_length: Register

    @property
    def blocks(self) -> Register:
        return ceildiv(self.size, self.block)

    @property
    def helpers(self) -> dict[str, str]:
        return {self.offsets_function: _offsets_function(self.offsets_function)}

    def enter_block(self, start: Register, is_new: Register | bool = True) -> None:
        """Unless it `is_new`, the tables hold it already."""
        self.start, self.count = start, minimum(self.block, self.size - start)
        with self.code.when((self.count > 0) & is_new):
            arguments = (self.axes.address(), self.rank, start, self.count, self.tables.address(), self.table_length)
            call(self.code, self.offsets_function, arguments)

    def offsets(self, tensor: int) -> Pointer:
        return self.tables + tensor * self.table_length

    def is_contiguous(self, tensor: int, start: Any, count: Register, width: int) -> Register:
        """Whether the `count` indices from `start`, at most `width`, are adjacent in `tensor`."""
        offsets, lanes = self.offsets(tensor) + start, 1 << (width - 1).bit_length()
        mask = first_lanes(minimum(count, width), lanes)
        expected = offsets.load() + self.code.vector(range(lanes), I64)
        return ~(mask & (offsets.load(lanes, mask) != expected)).any()

    def is_one_run(self, tensor: int) -> Register:
        """Whether all of the block is adjacent in `tensor`, and on the innermost axis."""
        return (self.axes[1 + tensor] == 1) & (self.start % maximum(self.axes[0], 1) + self.count <= self.axes[0])
