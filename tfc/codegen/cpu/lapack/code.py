"""A kernel that hands each matrix of a stack to LAPACK, in column-major order."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from tfc.codegen.cpu.lapack.arithmetic import conjugate, is_finite, like
from tfc.codegen.cpu.lapack.foreign import Argument, call_by_reference
from tfc.codegen.cpu.lapack.matrices import Matrix, copy, runs
from tfc.codegen.cpu.lapack.stack import Region, StackCode
from tfc.codegen.cpu.pointers import Pointer, pointer_at, stack_array
from tfc.codegen.cpu.pool import Sharing
from tfc.codegen.emit.numbers import Number, choose, literal
from tfc.codegen.emit.register import BOOL, I32, I64, Operand, Register
from tfc.codegen.plan.launch import LAPACK_TABLE
from tfc.ir.lapack import GET_THREADS, SET_THREADS, TABLE, full_name

# Vectors do not repay their compile in a matrix that is known to have fewer rows or columns.
_LEAST_FOR_VECTORS = 16
# That of a square matrix of about 400 rows.
_WORK_FOR_BLAS_THREADS = 1 << 26


class LapackCode(StackCode):
    @cached_property
    def sharing(self) -> Sharing:
        return Sharing(self, "lapack")

    def scratch(self, name: str) -> Pointer:
        buffer, length = self.buffers.scratch[name]
        return self.pointer(buffer) + (0 if self.buffers.chunks == 1 else self.chunk * self.size(length))

    def work(self, name: str) -> tuple[Pointer, Register]:
        """A scratch array, with its length."""
        return self.scratch(name), self.size(self.buffers.scratch[name][1])

    def each_matrix(self) -> Iterator[list[Pointer]]:
        """A loop over the chunk, which gives where the results of this matrix go."""
        for index in self.range(*self.span):
            self._index = index
            yield [self.locate(result, index)[0] for result in self.buffers.results]

    def operand(self, position: int) -> tuple[Pointer, list[Operand]]:
        """Where this matrix's part of an operand starts, and the strides of its other axes."""
        return self.locate(self.buffers.operands[position], self._index)

    def matrix(self, position: int) -> Matrix:
        (start, (down, across)), (rows, columns) = self.operand(position), self.types[position].shape[-2:]
        return Matrix(start, self.size(rows), self.size(columns), down, across)

    def is_in_order(self, position: int) -> bool:
        """Whether LAPACK can read an operand where it lies."""
        return self.buffers.operands[position].layout.strides[-2:] == (1, self.types[position].shape[-2])

    def _lanes_for(self, position: int) -> int:
        is_small = any(isinstance(side, int) and side < _LEAST_FOR_VECTORS for side in self.types[position].shape[-2:])
        return 1 if is_small else min(self.target.vector_bytes // self.dtype.itemsize, 8)

    def load(self, position: int, into: Pointer, region: Region | None = None, checked: bool = True) -> Matrix:
        """Copy a matrix. NaN and infinity fail the call, and become 0 until then, since LAPACK might hang on them."""
        source = self.matrix(position)
        has_runs = source.is_column_major or source.transposed.is_column_major
        lanes = self._lanes_for(position) if has_runs else 1
        all_finite = self.variable(self.constant(True, BOOL, lanes))

        def admitted(x: Number, row: Register, column: Register) -> Number:
            x = x if region is None else choose(region(row, column), x, like(x, 0))
            if checked:
                all_finite.value &= (is_number := is_finite(x))
                x = choose(is_number, x, like(x, 0))
            return x

        copy(source, target := Matrix.dense(into, source.rows, source.columns), lanes, admitted)
        self.require_finite(all_finite.value)
        return target

    def load_adjoint(self, position: int, into: Pointer) -> Matrix:
        """Nothing is checked."""
        source = self.matrix(position).transposed
        target = Matrix.dense(into, source.rows, source.columns)
        copy(source, target, self._lanes_for(position), lambda x, *_: conjugate(x))
        return target

    def check_triangle(self, a: Matrix, lower: bool, strict: bool) -> None:
        """Fail the call on NaN or infinity in one triangle of a column-major matrix."""
        lanes = self._lanes_for(0)
        all_finite = self.variable(self.constant(True, BOOL, lanes))
        for column in self.range(0, a.columns):
            start, stop = (column + int(strict), a.rows) if lower else (self.integer(0), column + int(not strict))
            for row, _, mask in runs(start, stop, lanes):
                all_finite.value &= is_finite(a.at(row, column).load(lanes, mask))
        self.require_finite(all_finite.value)

    def _address(self, function: str) -> Register:
        return pointer_at(self.wide_symbol(LAPACK_TABLE), I64)[TABLE.index(function)]

    @contextmanager
    def blas_threads(self, is_small: bool = False) -> Iterator[None]:
        """Small work leaves those of OpenBLAS asleep. Once woken they spin for milliseconds, on the cores of tfc's.

        The setting is the process's. Only a count above 1 is put back, so kernels that overlap cannot leave it at 1.
        """
        last = [type for type in self.types if type.dtype == self.dtype][-1]
        (rows, columns, _), width = self.sides, self.size(last.shape[-1])
        get_threads, set_threads = self._address(GET_THREADS), self._address(SET_THREADS)
        count = self.variable(self.constant(1, I32))
        with self.when(((rows * columns * width < _WORK_FOR_BLAS_THREADS) | is_small) & (get_threads != 0)):
            count.value = call_by_reference(self, get_threads, [])
        with self.when(count.value > 1):
            call_by_reference(self, set_threads, [1])
        yield
        with self.when(count.value > 1):
            call_by_reference(self, set_threads, [count.value])

    def call(self, name: str, *arguments: Argument, dtype: np.dtype | None = None) -> Register:
        """Call a routine, by default for the dtype of its first array, and give its last argument, `info`."""
        dtype = next(x.dtype for x in arguments if isinstance(x, Pointer)) if dtype is None else dtype
        status = stack_array(self, I32, 1)
        status.store(self.constant(-1, I32))
        call_by_reference(self, self._address(full_name(name, dtype)), [*arguments, status])
        return status.load().astype(I64)

    def coefficient(self, value: Number | float, dtype: np.dtype) -> Pointer:
        """As the BLAS take it."""
        slot = stack_array(self, dtype, 1)
        slot.store(literal(self, value, dtype) if isinstance(value, int | float) else value)
        return slot

    def multiply(
        self, x: Matrix, y: Matrix, into: Matrix, forms: str = "NN", times: Number | float = 1, keep: Number | float = 0
    ) -> None:
        """`into = times * x @ y + keep * into`. A factor whose form is "C" is replaced by its adjoint."""
        alpha, beta = (self.coefficient(value, into.start.dtype) for value in (times, keep))
        sizes = into.rows, into.columns, x.columns if forms[0] == "N" else x.rows
        self.call("gemm", *forms, *sizes, alpha, *x.argument, *y.argument, beta, *into.argument)
