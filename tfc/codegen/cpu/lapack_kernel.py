"""A kernel that hands each matrix of a stack to LAPACK, in column-major order, and notes how that went."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tfc.codegen.cpu.foreign import STACK_BYTES, Argument, call_by_reference
from tfc.codegen.cpu.kernel import CpuKernel
from tfc.codegen.cpu.memory import Pointer, pointer_at, stack_array
from tfc.codegen.emit.numbers import Complex, choose, literal
from tfc.codegen.emit.register import BOOL, I32, I64, U8, Register, select
from tfc.codegen.math.elementwise import maximum
from tfc.codegen.plan.layouts import Buffer, Stored, dense_layout
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.lapack import TABLE, full_name
from tfc.ir.types import TensorType

# The host defines this size as the address of the table of routines.
TABLE_ADDRESS = dims.symbol("address of LAPACK")

# Whether an element takes part, from its row and its column.
Region = Callable[[Register, Register], Register]


class LapackKernel(CpuKernel):
    def __init__(
        self, target: Target, operands: Sequence[Stored], types: Sequence[TensorType], results: Sequence[TensorType]
    ) -> None:
        super().__init__(target, list(dict.fromkeys(place.buffer for place in operands)), [])
        self._operands, self.types, self._result_types = operands, types, results
        self.dtype, self._batch = types[0].dtype, types[0].shape[:-2]
        self.results = [self._column_major(type) for type in results]
        self.is_finite, self.has_succeeded, self.info = (self._output(dtype, 1) for dtype in (BOOL, BOOL, I64))
        self._stack, self._status = self.pointer(self._output(U8, STACK_BYTES)), stack_array(self, I32, 1)
        # A bare symbol would be taken for an axis, and passed in 32 bits.
        self._table = pointer_at(self.parameter(TABLE_ADDRESS + 1) - 1, I64)
        self.scratch_length: Dim = 0

    def _output(self, dtype: np.dtype, size: Dim) -> Buffer:
        self.outputs.append(Buffer(dtype, size))
        return self.outputs[-1]

    def _column_major(self, type: TensorType) -> Stored:
        count = len(self._batch)
        order = (*range(count), *reversed(range(count, type.rank)))
        return Stored(self._output(type.dtype, type.size), dense_layout(type.shape, order))

    def scratch(self, size: Dim, dtype: np.dtype | None = None) -> Pointer:
        self.scratch_length += size
        return self.pointer(self._output(self.dtype if dtype is None else dtype, size))

    def each_matrix(self) -> Iterator[list[Pointer]]:
        """A loop over the stack, which gives where the results of this matrix go."""
        self._all_finite, self._first_info = self.variable(self.constant(True, BOOL)), self.variable(0)
        starts = [self.pointer(place.buffer) for place in self.results]
        sizes = [self.size(dims.product(type.shape[len(self._batch) :])) for type in self._result_types]
        for index in self.range(0, self.size(dims.product(self._batch))):
            self._index = index
            yield [start + index * size for start, size in zip(starts, sizes)]
        self.pointer(self.is_finite).store(self._all_finite.value)
        self.pointer(self.has_succeeded).store(self._first_info.value == 0)
        self.pointer(self.info).store(self._first_info.value)

    def operand(self, position: int) -> tuple[Pointer, list[Register]]:
        """Where this matrix's part of an operand starts, and the strides of its other axes."""
        (buffer, layout), rest = self._operands[position], self._index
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
