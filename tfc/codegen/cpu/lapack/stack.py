"""A kernel that works through a stack of matrices in chunks, which threads share, and notes how each went."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.pointers import Pointer
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import BOOL, Operand, Register, maximum, select
from tfc.codegen.plan.launch import Kernel
from tfc.codegen.plan.layouts import Buffer, Stored
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.interface import HostCall

# Whether an element takes part, from its row and its column.
Region = Callable[[Register, Register], Register]


def lower_triangle(row: Register, column: Register) -> Register:
    return row >= column


def triangle(lower: bool, strict: bool) -> Region:
    return lambda row, column: (row - column if lower else column - row) >= int(strict)


class Status(NamedTuple):
    """An element for each chunk. `info` is that of the first matrix that failed."""

    is_finite: Buffer
    has_succeeded: Buffer
    info: Buffer


class Buffers(NamedTuple):
    operands: list[Stored]
    results: list[Stored]
    status: Status
    chunks: Dim
    # Each has a part for each chunk that LAPACK takes, of this length.
    scratch: dict[str, tuple[Buffer, Dim]]


class StackCode(CpuCode):
    def __init__(self, blank: CpuCode, call: HostCall, buffers: Buffers) -> None:
        super().__init__(blank.backend, blank.inputs, blank.outputs, blank.scope)
        self.buffers, self.types, self.result_types = buffers, call.inputs, call.outputs
        self.dtype, self.batch = call.inputs[0].dtype, call.inputs[0].shape[:-2]

    @property
    def sides(self) -> list[Register]:
        """The rows of the first operand, its columns, and the lesser of the two."""
        rows, columns = self.types[0].shape[-2:]
        return list(map(self.size, (rows, columns, dims.minimum(rows, columns))))

    def each_chunk(self) -> Iterator[None]:
        """A loop that sets `chunk`, and the `span` of its matrices."""
        count, chunks = self.size(dims.product(self.batch)), self.size(self.buffers.chunks)
        for chunk in [self.integer(0)] if self.buffers.chunks == 1 else self.range(*self.share_of(chunks)):
            self.chunk, self.span = chunk, (count * chunk // chunks, count * (chunk + 1) // chunks)
            self._all_finite, self._first_info = self.variable(self.constant(True, BOOL)), self.variable(0)
            yield
            info = self._first_info.value
            for buffer, value in zip(self.buffers.status, (self._all_finite.value, info == 0, info)):
                self.pointer(buffer)[chunk] = value

    def locate(self, place: Stored, index: Register) -> tuple[Pointer, list[Operand]]:
        """Where the part for one matrix starts, and the strides of its other axes."""
        axes = list[tuple[Dim, Dim]]()
        for size, stride in zip(self.batch, place.layout.strides):
            # Each axis that continues the one before it saves a division.
            axes.append((axes.pop()[0] * size if axes and axes[-1][1] == size * stride else size, stride))
        offset = self.offset(place.layout.offset)
        while axes:
            size, stride = axes.pop()
            length = maximum(self.size(size), 1) if axes else None
            offset += (index if length is None else index % length) * self.size(stride)
            index = index if length is None else index // length
        strides = place.layout.strides[len(self.batch) :]
        return self.pointer(place.buffer) + offset, [1 if stride == 1 else self.size(stride) for stride in strides]

    def require_finite(self, is_finite: Register) -> None:
        self._all_finite.value &= ~(~is_finite).any()

    def require_zero(self, info: Register) -> None:
        for lane in map(info.lane, range(info.lanes)):
            self._first_info.value = select(self._first_info.value == 0, lane, self._first_info.value)


@dataclass(eq=False)
class FirstFailure(Kernel):
    """From the status of each chunk to that of the stack."""

    chunks: Dim

    def describe(self) -> str:
        return f"first failure of {self.chunks} chunks"

    def write(self, code: CpuCode) -> Source:
        (are_finite, infos), all_finite = map(code.pointer, code.inputs), code.variable(code.constant(True, BOOL))
        first = code.variable(0)
        for chunk in code.range(0, code.argument(self.chunks, 1)):
            all_finite.value &= are_finite[chunk]
            first.value = select(first.value == 0, infos[chunk], first.value)
        for buffer, value in zip(code.outputs, (all_finite.value, first.value == 0, first.value)):
            code.pointer(buffer).store(value)
        return code.finish()
