"""Sums down the columns of wide rows. Vectors that each went down all rows would cross a page at every step."""

from __future__ import annotations

from dataclasses import dataclass

from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.nest_writer import NestWriter, TiledNest
from tfc.codegen.cpu.tiling import BAND, accumulator_dtype
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import NumberVariable, literal
from tfc.codegen.emit.register import minimum
from tfc.codegen.math.elementwise import compute
from tfc.codegen.math.nests import identity

# They are read side by side, each as one stream.
_ROWS = 8


@dataclass(eq=False)
class Columns(TiledNest):
    """It keeps the totals of a band of columns in memory, and adds a few rows at a time. The order is the usual one."""

    def write(self, code: CpuCode) -> Source:
        _ColumnWriter(code, self).write_tiles()
        return code.finish()


class _ColumnWriter(NestWriter):
    def _write_tile(self) -> None:
        self._run([loop for loop in self.nest.parallel if loop != self.vector_loop], self._write_band)

    def _write_band(self) -> None:
        code, nest, lanes, columns = self.code, self.nest, self.lanes, self.vector_loop
        assert columns is not None
        (*outer, rows), dtype = nest.serial, accumulator_dtype(nest)
        (left, right), (top, bottom) = self.bounds[columns], self.bounds[rows]
        totals = code.local_memory(BAND * dtype.itemsize).cast(dtype) + -left
        for column in code.range(left, right, lanes):
            (totals + column).store(literal(code, identity(nest, dtype), dtype, lanes))

        def add_rows() -> None:
            for first in code.range(top, bottom, _ROWS):
                for column in self._vector_steps(columns):
                    self.counters[columns], place = column, totals + column
                    total = NumberVariable(place.load(lanes))
                    for self.counters[rows] in code.range(first, minimum(first + _ROWS, bottom)):
                        term = compute("convert", dtype, self._evaluate()[0])
                        total.value = compute(nest.last.combiner, dtype, total.value, term)
                    place.store(total.value)

        self._run(outer, add_rows)
        for column in self._vector_steps(columns):
            self.counters[columns], total = column, (totals + column).load(lanes)
            self._store(nest.last, compute("convert", nest.last.buffer.dtype, total))
