"""A kernel that hands each matrix of a stack to LAPACK, in column-major order, and notes how that went."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.foreign import Argument, call_by_reference
from tfc.codegen.cpu.pointers import Pointer, pointer_at, stack_array
from tfc.codegen.emit.numbers import Complex, choose, literal
from tfc.codegen.emit.register import BOOL, I32, I64, Register, maximum, select
from tfc.codegen.plan.launch import LAPACK_TABLE
from tfc.codegen.plan.layouts import Buffer, Stored
from tfc.ir import dims
from tfc.ir.interface import HostCall
from tfc.ir.lapack import TABLE, full_name

# Whether an element takes part, from its row and its column.
Region = Callable[[Register, Register], Register]


class Buffers(NamedTuple):
    operands: list[Stored]
    results: list[Buffer]
    is_finite: Buffer
    has_succeeded: Buffer
    info: Buffer
    stack: Buffer
    scratch: dict[str, Buffer]


class LapackCode(CpuCode):
    def __init__(self, blank: CpuCode, call: HostCall, buffers: Buffers) -> None:
        super().__init__(blank.backend, blank.inputs, blank.outputs, blank.scope)
        self._buffers, self.types, self._result_types = buffers, call.inputs, call.outputs
        self.dtype, self._batch = call.inputs[0].dtype, call.inputs[0].shape[:-2]
        self._stack, self._status = self.pointer(buffers.stack), stack_array(self, I32, 1)
        # A bare symbol would be taken for an axis, and passed in 32 bits.
        self._table = pointer_at(self.parameter(LAPACK_TABLE + 1) - 1, I64)
        self.scratch = {name: self.pointer(buffer) for name, buffer in buffers.scratch.items()}

    def length_of(self, scratch: str) -> Register:
        return self.size(self._buffers.scratch[scratch].size)

    def each_matrix(self) -> Iterator[list[Pointer]]:
        """A loop over the stack, which gives where the results of this matrix go."""
        self._all_finite, self._first_info = self.variable(self.constant(True, BOOL)), self.variable(0)
        starts = list(map(self.pointer, self._buffers.results))
        sizes = [self.size(dims.product(type.shape[len(self._batch) :])) for type in self._result_types]
        for index in self.range(0, self.size(dims.product(self._batch))):
            self._index = index
            yield [start + index * size for start, size in zip(starts, sizes)]
        self.pointer(self._buffers.is_finite).store(self._all_finite.value)
        self.pointer(self._buffers.has_succeeded).store(self._first_info.value == 0)
        self.pointer(self._buffers.info).store(self._first_info.value)

    def operand(self, position: int) -> tuple[Pointer, list[Register]]:
        """Where this matrix's part of an operand starts, and the strides of its other axes."""
        (buffer, layout), rest = self._buffers.operands[position], self._index
        start = self.pointer(buffer) + self.offset(layout.offset)
        for size, stride in reversed(list(zip(self._batch, layout.strides))):
            length = maximum(self.size(size), 1)
            start, rest = start + rest % length * self.size(stride), rest // length
        return start, [self.size(stride) for stride in layout.strides[len(self._batch) :]]

    def load(self, position: int, into: Pointer, region: Region | None = None, checked: bool = True) -> None:
        """Copy a matrix. NaN and infinity fail the call, and become 0 until then, since LAPACK might hang on them."""
        source, (down, across) = self.operand(position)
        rows, columns = map(self.size, self.types[position].shape[-2:])
        zero = literal(self, 0, self.dtype)
        for column in self.range(0, columns):
            for row in self.range(0, rows):
                x = source[row * down + column * across]
                x = x if region is None else choose(region(row, column), x, zero)
                if checked:
                    is_finite = _is_finite(x.real) & _is_finite(x.imag) if isinstance(x, Complex) else _is_finite(x)
                    self._all_finite.value &= is_finite
                    x = choose(is_finite, x, zero)
                into[row + column * rows] = x

    def call(self, name: str, *arguments: Argument) -> Register:
        """Call a routine, and give its last argument, `info`."""
        self._status.store(self.constant(-1, I32))
        function = self._table[TABLE.index(full_name(name, self.dtype))]
        call_by_reference(self, function, self._stack, [*arguments, self._status])
        return self._status.load().astype(I64)

    def require_zero(self, info: Register) -> None:
        self._first_info.value = select(self._first_info.value == 0, info, self._first_info.value)


def _is_finite(x: Register) -> Register:
    return abs(x) < np.inf
