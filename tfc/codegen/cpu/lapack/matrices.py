"""A matrix in the memory of a kernel, and the copy that gives it LAPACK's layout."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from tfc.codegen.cpu.pointers import Pointer, first_lanes
from tfc.codegen.cpu.squares import transposed
from tfc.codegen.emit.numbers import Number
from tfc.codegen.emit.register import I64, Operand, Register, maximum, minimum

# What becomes of the elements that are copied, from those elements, their rows and their columns.
Filter = Callable[[Number, Register, Register], Number]
# A transposing copy finishes so many columns before the next, so that it writes to few pages at a time.
_PANEL = 32


@dataclass(frozen=True)
class Matrix:
    start: Pointer
    rows: Register
    columns: Register
    # The strides. One that is known to be 1 is the integer.
    down: Operand
    across: Operand

    @staticmethod
    def dense(start: Pointer, rows: Operand, columns: Operand) -> Matrix:
        """In column-major order."""
        rows, columns = map(start.code.integer, (rows, columns))
        return Matrix(start, rows, columns, 1, rows)

    @property
    def is_column_major(self) -> bool:
        return isinstance(self.down, int)

    @property
    def transposed(self) -> Matrix:
        return Matrix(self.start, self.columns, self.rows, self.across, self.down)

    @property
    def argument(self) -> tuple[Pointer, Register]:
        """As LAPACK takes it: its start, and its leading dimension."""
        assert self.is_column_major
        return self.start, maximum(self.start.code.integer(self.across), 1)

    def at(self, row: Operand, column: Operand) -> Pointer:
        return self.start + (row * self.down + column * self.across)

    def __getitem__(self, position: tuple[Operand, Operand]) -> Any:
        return self.at(*position).load()

    def __setitem__(self, position: tuple[Operand, Operand], value: Number) -> None:
        self.at(*position).store(value)

    def block(self, row: Operand, column: Operand, rows: Register, columns: Register) -> Matrix:
        return replace(self, start=self.at(row, column), rows=rows, columns=columns)

    def cells(self) -> Iterator[tuple[Register, Register]]:
        for column in self.start.code.range(0, self.columns):
            for row in self.start.code.range(0, self.rows):
                yield row, column


def copy(source: Matrix, target: Matrix, lanes: int, through: Filter) -> None:
    """Into a column-major `target`, with vectors where the rows or the columns of `source` have no gaps."""
    code = source.start.code
    if lanes > 1 and source.is_column_major:
        for column in code.range(0, source.columns):
            for row, rows, mask in runs(0, source.rows, lanes):
                target.at(row, column).store(through(source.at(row, column).load(lanes, mask), rows, column), mask)
    elif lanes > 1 and source.transposed.is_column_major:
        _copy_across(source, target, lanes, through)
    else:
        for cell in target.cells():
            target[cell] = through(source[cell], *cell)


def runs(start: Operand, stop: Register, lanes: int) -> Iterator[tuple[Register, Register, Register]]:
    """A loop by vectors: the first index, those of all the lanes, and the mask of the lanes before `stop`."""
    for first in stop.code.range(start, stop, lanes):
        yield first, first + stop.code.vector(range(lanes), I64), first_lanes(stop - first, lanes)


def _copy_across(source: Matrix, target: Matrix, lanes: int, through: Filter) -> None:
    """By squares that are transposed in registers. Lanes past the edge hold zeros, or repeat the last row."""
    for panel in source.start.code.range(0, source.columns, _PANEL):
        for row, _, in_rows in runs(0, source.rows, lanes):
            rows = [minimum(row + i, source.rows - 1) for i in range(lanes)]
            for column, columns, mask in runs(panel, minimum(panel + _PANEL, source.columns), lanes):
                square = [through(source.at(i, column).load(lanes, mask), i, columns) for i in rows]
                for j, vector in enumerate(transposed(square)):
                    target.at(row, column + j).store(vector, in_rows & (column + j < source.columns))
