"""Sums down the columns of wide rows. Vectors that each went down all rows would cross a page at every step."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.nest_writer import NestWriter, TiledNest
from tfc.codegen.cpu.tiling import BAND, accumulator_dtype
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import NumberVariable, literal
from tfc.codegen.emit.register import Register, minimum, select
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
    def _my_tasks(self, count: Register) -> Iterator[Register]:
        """From the middle outwards. Threads meet there in other kernels, so those rows are still in the cache."""
        half = count // 2
        return (select(task < half, half - 1, count + half - 1) - task for task in super()._my_tasks(count))

    def _write_tile(self) -> None:
        self._run([loop for loop in self.nest.parallel if loop != self.vector_loop], self._write_band)

    def _write_band(self) -> None:
        code, nest, lanes, columns = self.code, self.nest, self.lanes, self.vector_loop
        assert columns is not None
        (*outer, rows), dtype = nest.serial, accumulator_dtype(nest)
        (left, right), (top, bottom) = self.bounds[columns], self.bounds[rows]
        memory = code.local_memory(len(nest.reductions) * BAND * dtype.itemsize).cast(dtype)
        bands = [memory + (i * BAND - left) for i in range(len(nest.reductions))]
        for column in code.range(left, right, lanes):
            for band in bands:
                (band + column).store(literal(code, identity(nest, dtype), dtype, lanes))

        def add_rows() -> None:
            for first in code.range(top, bottom, _ROWS):
                for column in self._vector_steps(columns):
                    self.counters[columns] = column
                    totals = [NumberVariable((band + column).load(lanes)) for band in bands]
                    for self.counters[rows] in code.range(first, minimum(first + _ROWS, bottom)):
                        self._add_terms(totals)
                    for band, total in zip(bands, totals):
                        (band + column).store(total.value)

        self._run(outer, add_rows)
        for column in self._vector_steps(columns):
            self.counters[columns] = column
            for store, band in zip(nest.reductions, bands):
                self._store(store, compute("convert", store.buffer.dtype, (band + column).load(lanes)))
