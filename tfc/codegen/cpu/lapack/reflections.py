"""Applies a product of LAPACK's reflections `1 - scale v v^H` to a matrix, on the threads of the pool.

Columns do not meet, so each thread takes a panel of them through all the reflections while it stays in the cache.
A few reflections go at a time: their overlaps with the panel are summed in registers, as a tile of a product is.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.jumps import given
from tfc.codegen.cpu.lapack.arithmetic import conjugate, like, times
from tfc.codegen.cpu.lapack.matrices import Matrix
from tfc.codegen.cpu.matrix_kernel import accumulate_product, tiling_for
from tfc.codegen.cpu.pointers import Pointer, pointer_at
from tfc.codegen.cpu.pool import Sharing
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.numbers import Complex, Number, NumberVariable, choose, literal, partwise
from tfc.codegen.emit.register import Register, ceildiv, maximum, minimum, select
from tfc.codegen.toolchain.target import Target
from tfc.ir.dims import Dim
from tfc.ir.types import real_dtype

# A panel of so many rows fits in a thread's own memory.
MAX_ROWS = 3072
# The most that go at a time, on any processor.
_MAX_AT_A_TIME = 8
# Of rows, columns and reflections multiplied: from here on a second thread pays.
_SHARED_WORK = 1 << 18


def packed_length(rows: Dim, count: Dim) -> Dim:
    """For each group of reflections: their overlaps with each other, their scales, and their rows side by side."""
    return (count + _MAX_AT_A_TIME) * (rows + _MAX_AT_A_TIME + 1)


class _Job(NamedTuple):
    """What a routine is given, after its share and its thread's memory. The matrix has the rows of the reflections."""

    packed: Any
    total: Any
    # Whether the first reflection is applied first.
    is_ascending: Any
    start: Any
    rows: Any
    columns: Any
    down: Any
    across: Any
    # To pack: the address of the scales, and 1 or -1 for their imaginary parts. To apply: whether the matrix is 1.
    scales_or_is_identity: Any
    sign: Any


class Reflections:
    """The kernel's copy of them, so the matrix that held them may be overwritten."""

    def __init__(self, kernel: CpuCode, sharing: Sharing, packed: Pointer) -> None:
        self._kernel, self._sharing, self._packed = kernel, sharing, packed
        self._tiling = tiling_for(kernel.target, packed.dtype)

    def pack(self, vectors: Matrix, scales: Pointer, adjoint: bool = False, conjugates: bool = False) -> None:
        """For `H_0 H_1 ...`, or its adjoint. Vector j is below the diagonal in column j, with a 1 on the diagonal."""
        self._count, self._is_ascending = vectors.columns, int(adjoint)
        groups = ceildiv(vectors.columns, self._tiling.rows)
        self._run(_pack, groups, vectors, scales.address(), -1 if adjoint != conjugates else 1)

    def apply(self, x: Matrix, is_identity: bool = False) -> None:
        """From the left, in place."""
        self._run(_apply, ceildiv(x.columns, self._tiling.columns), x, int(is_identity), 0)

    def _run(self, write: Callable[..., None], parts: Register, x: Matrix, *rest: Any) -> None:
        kernel, dtype = self._kernel, self._packed.dtype
        name, text = _routine(write, kernel.target, dtype)
        self._sharing.helpers[name] = text
        job = _Job(
            self._packed.address(),
            self._count,
            self._is_ascending,
            x.start.address(),
            x.rows,
            x.columns,
            x.down,
            x.across,
            *rest,
        )
        local = kernel.local_memory(MAX_ROWS * self._tiling.columns * dtype.itemsize)
        parts = select(x.rows * x.columns * self._count >= _SHARED_WORK, parts, 1)
        self._sharing.run(name, parts, local.address(), list(map(kernel.integer, job)))


class _Routine(Code):
    def __init__(self, target: Target, dtype: np.dtype) -> None:
        super().__init__()
        self.has_fma, self.dtype, self.tiling = target.has_fma, dtype, tiling_for(target, dtype)
        self.given = given(self, 3 + len(_Job._fields))
        self.job = job = _Job(*self.given[3:])
        self.matrix = Matrix(pointer_at(job.start, dtype), job.rows, job.columns, job.down, job.across)
        self.width, self.groups = self.tiling.rows, ceildiv(job.total, self.tiling.rows)

    def my_share_of(self, tasks: Register) -> Any:
        mine, parts = self.given[:2]
        return self.range(tasks * mine // parts, tasks * (mine + 1) // parts)

    def column_of(self, turn: Register) -> Register:
        """Of the reflection that is applied at this turn. Turns past the last repeat it."""
        turn = minimum(turn, self.job.total - 1)
        return select(self.job.is_ascending != 0, turn, self.job.total - 1 - turn)

    def group(self, number: Register) -> tuple[Pointer, Pointer, Pointer, Register]:
        """Its overlaps, its scales and its rows, and the first row in which one of its vectors is not 0."""
        width = self.width
        overlaps = pointer_at(self.job.packed, self.dtype) + number * width * (width + 1 + self.job.rows)
        top = minimum(self.column_of(number * width), self.column_of(number * width + width - 1))
        return overlaps, overlaps + width * width, overlaps + width * (width + 1), top


@cache
def _routine(write: Callable[[_Routine], None], target: Target, dtype: np.dtype) -> tuple[str, str]:
    name = f"@reflections{write.__name__}_{dtype}"
    write(code := _Routine(target, dtype))
    return name, code.as_helper(f"{name}({', '.join(f'{each}: i64' for each in code.given)})")


def _pack(code: _Routine) -> None:
    """Turns past the last get a scale of 0."""
    job, width, zero = code.job, code.width, literal(code, 0, code.dtype)
    for number in code.my_share_of(code.groups):
        overlaps, scales, rows, top = code.group(number)
        for member in code.range(0, width):
            column = code.column_of(turn := number * width + member)
            scale = pointer_at(job.scales_or_is_identity, code.dtype)[column]
            if isinstance(scale, Complex):
                scale = Complex(scale.real, scale.imag * job.sign.astype(scale.imag.dtype))
            scales[member] = choose(turn < job.total, scale, zero)
            for row in code.range(top, column + 1):
                rows[row * width + member] = choose(row == column, like(zero, 1), zero)
            for row in code.range(column + 1, job.rows):
                rows[row * width + member] = code.matrix[row, column]
        sums = [NumberVariable(literal(code, 0, code.dtype, width)) for _ in range(width)]
        for row in code.range(top, job.rows):
            elements = (rows + row * width).load(width)
            for place, total in enumerate(sums):
                total.value = accumulate_product(conjugate(rows[row * width + place]), elements, total.value)
        for place, total in enumerate(sums):
            (overlaps + place * width).store(total.value)


def _apply(code: _Routine) -> None:
    job, x, columns, panel = code.job, code.matrix, code.tiling.columns, _Panel(code)
    for number in code.my_share_of(ceildiv(job.columns, columns)):
        left, count = number * columns, minimum(job.columns - number * columns, columns)
        for column in code.range(0, columns):  # Those past the end repeat the last one.
            for row in code.range(0, job.rows):
                panel.put(row, column, x[row, left + minimum(column, count - 1)])
        # A column of the identity is left alone by the reflections after its own.
        idle = maximum(job.total - left - columns, 0) * job.scales_or_is_identity // code.width
        for group in code.range(idle, code.groups):
            _reflect(code, panel, *code.group(group))
        for column in code.range(0, count):
            for row in code.range(0, job.rows):
                x[row, left + column] = panel.get(row, column)


class _Panel:
    """In the thread's memory. A row is whole vectors, the real parts before the imaginary ones."""

    def __init__(self, code: _Routine) -> None:
        self._reals, self._columns = pointer_at(code.given[2], real_dtype(code.dtype)), code.tiling.columns
        self._parts = 2 if code.dtype.kind == "c" else 1

    def _places(self, row: Register, column: Any) -> list[Pointer]:
        return [self._reals + ((row * self._parts + part) * self._columns + column) for part in range(self._parts)]

    def get(self, row: Register, column: Any, lanes: int = 1) -> Number:
        first, *second = (place.load(lanes) for place in self._places(row, column))
        return Complex(first, *second) if second else first

    def put(self, row: Register, column: Any, value: Number) -> None:
        for place, part in zip(self._places(row, column), value if isinstance(value, Complex) else [value]):
            place.store(part)


def _reflect(code: _Routine, panel: _Panel, overlaps: Pointer, scales: Pointer, rows: Pointer, top: Register) -> None:
    """Each reflection's weight is its scaled overlap with the panel as the earlier ones would have left it."""
    width, lanes = code.width, code.tiling.lanes
    starts = range(0, code.tiling.columns, lanes)
    sums = [[NumberVariable(literal(code, 0, code.dtype, lanes)) for _ in starts] for _ in range(width)]
    for row in code.range(top, code.job.rows):
        vectors = [panel.get(row, start, lanes) for start in starts]
        for place, totals in enumerate(sums):
            element = conjugate(rows[row * width + place])
            for vector, total in zip(vectors, totals):
                total.value = accumulate_product(element, vector, total.value)
    weights: list[list[Number]] = []
    for place, totals in enumerate(sums):
        found = _plus_multiples([total.value for total in totals], overlaps + place * width, weights)
        weights.append([times(each, partwise(lambda part: -part, scales[place])) for each in found])
    for row in code.range(top, code.job.rows):
        vectors = _plus_multiples([panel.get(row, start, lanes) for start in starts], rows + row * width, weights)
        for start, vector in zip(starts, vectors):
            panel.put(row, start, vector)


def _plus_multiples(vectors: list[Number], factors: Pointer, weights: list[list[Number]]) -> list[Number]:
    for place, each in enumerate(weights):
        factor = factors[place]
        vectors = [accumulate_product(factor, weight, vector) for weight, vector in zip(each, vectors)]
    return vectors
