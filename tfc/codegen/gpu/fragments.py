"""The part of a product's tile that one thread keeps in registers, and the arithmetic on it.

A warp is 8 by 4 lanes, as a tensor core sees it. Lane `4*g + t` holds the rows `g + 8*i` and the columns `t + 4*j` of
the warp's part, so the lanes together write whole sectors in either layout.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from tfc.codegen.emit.numbers import Complex, Number
from tfc.codegen.emit.register import Register
from tfc.codegen.gpu.code import THREADS, GpuCode
from tfc.codegen.gpu.cuda import CudaCode
from tfc.ir.types import real_dtype

WARP = 32
# Of the sum, in one pass through shared memory.
DEPTH = 8

# An operand's element in shared memory, by its place in the sum, its row or column, and how many rows further it is.
Panel = Callable[[Register, Register, int], Any]


class Tiling(NamedTuple):
    rows: int
    columns: int
    # The rows of one instruction of the tensor cores, or 0 to do without them.
    core_rows: int = 0

    @property
    def warp_rows(self) -> int:
        return min(self.rows, 32)

    @property
    def warp_columns(self) -> int:
        return self.columns * (self.rows // self.warp_rows) // (THREADS // WARP)

    def place_of_column(self, column: Register) -> Register:
        """In the panel of B. Tensor cores give a lane their columns 2*t and 2*t + 1, which must be its t and t + 4."""
        return column & -8 | (column & 3) << 1 | column >> 2 & 1 if self.core_rows else column


def _terms(a: Number, b: Number) -> list[tuple[int, Register, Register]]:
    """The real products in `a * b`, each with the part of the result that it goes to."""
    if isinstance(a, Complex) and isinstance(b, Complex):
        return [(0, a.real, b.real), (1, a.real, b.imag), (0, -a.imag, b.imag), (1, a.imag, b.real)]
    assert isinstance(a, Register) and isinstance(b, Register)
    return [(0, a, b)]


class Fragment:
    def __init__(self, code: GpuCode, tiling: Tiling, dtype: np.dtype) -> None:
        self._code, self._tiling = code, tiling
        thread, down = code.thread, tiling.rows // tiling.warp_rows
        warp, self._g, self._t = thread >> 5, thread >> 2 & 7, thread & 3
        # Those of the warp.
        self.first_row, self.first_column = warp % down * tiling.warp_rows, warp // down * tiling.warp_columns
        self._rows = [self.first_row + self._g + i for i in range(0, tiling.warp_rows, 8)]
        self._columns = [self.first_column + self._t + j for j in range(0, tiling.warp_columns, 4)]
        zero, parts = code.constant(0, real_dtype(dtype)), range(1 + (dtype.kind == "c"))
        self._sums = [[[code.variable(zero) for _ in parts] for _ in self._columns] for _ in self._rows]

    def elements(self) -> Iterator[tuple[Register, Register, Number]]:
        for row, sums in zip(self._rows, self._sums):
            for column, parts in zip(self._columns, sums):
                yield row, column, Complex(*(part.value for part in parts)) if parts[1:] else parts[0].value

    def add_product(self, a: Panel, b: Panel) -> None:
        code = self._code
        if self._tiling.core_rows:
            assert isinstance(code, CudaCode)
            for first in range(0, DEPTH, 4):
                self._on_tensor_cores(code, a, b, self._t + first)
            return
        # One instruction for each term, even where a driver may round it twice.
        for k in code.range(0, DEPTH):
            xs = [a(k, self._rows[0], 8 * i) for i in range(len(self._rows))]
            ys = [b(k, self._columns[0], 4 * j) for j in range(len(self._columns))]
            for x, sums in zip(xs, self._sums):
                for y, parts in zip(ys, sums):
                    for part, left, right in _terms(x, y):
                        parts[part].value = left.apply("math.fma", right, parts[part].value)

    def _on_tensor_cores(self, code: CudaCode, a: Panel, b: Panel, k: Register) -> None:
        column, tall = self.first_column + self._g, self._tiling.core_rows // 8
        xs = [a(k, self._rows[0], 8 * i) for i in range(len(self._rows))]
        for j in range(0, len(self._columns), 2):
            y = b(k, column, 4 * j)
            for i in range(0, len(xs), tall):
                for stacked in zip(*(_terms(x, y) for x in xs[i : i + tall])):
                    part, _, right = stacked[0]
                    sums = [parts[part] for row in self._sums[i : i + tall] for parts in row[j : j + 2]]
                    lefts = [left for _, left, _ in stacked]
                    for total, value in zip(sums, code.tensor_product(lefts, right, [each.value for each in sums])):
                        total.value = value
