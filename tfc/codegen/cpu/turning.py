"""Nests that read an array across its rows. Each tile of it is first transposed, so the body reads whole vectors."""

from __future__ import annotations

from dataclasses import dataclass

from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.nest_writer import NestWriter, TiledNest
from tfc.codegen.cpu.pointers import Pointer, first_lanes
from tfc.codegen.cpu.squares import transposed
from tfc.codegen.cpu.tiling import TRANSPOSE_TILE
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import Number
from tfc.codegen.emit.register import Register, minimum
from tfc.codegen.plan.nest import Load

_MAX_LANES = 8


@dataclass(eq=False)
class Turning(TiledNest):
    def write(self, code: CpuCode) -> Source:
        _TurningWriter(code, self).write_tiles()
        return code.finish()


class _TurningWriter(NestWriter):
    def __init__(self, code: CpuCode, kernel: TiledNest) -> None:
        super().__init__(code, kernel)
        self.columns, self.rows = kernel.tiling.order[:2]
        area = TRANSPOSE_TILE**2 * max(load.dtype.itemsize for load in kernel.tiling.turned)
        memory = code.local_memory(area * len(kernel.tiling.turned))
        self.copies = {load: (memory + i * area).cast(load.dtype) for i, load in enumerate(kernel.tiling.turned)}

    def _tile_sizes(self) -> dict[int, Register]:
        tiles = super()._tile_sizes()
        return tiles | {self.rows: minimum(tiles[self.rows], TRANSPOSE_TILE)}

    def _write_tile(self) -> None:
        self._run([loop for loop in self.nest.parallel if loop not in (self.rows, self.columns)], self._write_square)

    def _write_square(self) -> None:
        self.counters |= {loop: self.bounds[loop][0] for loop in (self.rows, self.columns)}
        for load, copy in self.copies.items():
            self._turn(load, copy)
        self._run([self.rows, self.columns], self._evaluate)

    def _turn(self, load: Load, copy: Pointer) -> None:
        code, corner = self.code, self.pointers[load.buffer] + self._offset(load.address)
        height, width = (self.bounds[loop][1] - self.bounds[loop][0] for loop in (self.rows, self.columns))
        down, across = (code.size(load.address.strides[loop]) for loop in (self.rows, self.columns))
        with code.when(down == 1) as otherwise:
            _turn_by_squares(code, corner, across, height, width, copy)
            otherwise()
            for row in () if load.address.strides[self.rows] == 1 else code.range(0, height):
                for column in code.range(0, width):
                    copy[row * TRANSPOSE_TILE + column] = corner[row * down + column * across]

    def _read(self, step: Load, shift: Register | None, mask: Register | None) -> Number:
        if step not in self.copies:
            return super()._read(step, shift, mask)
        row, column = (self.counters[loop] - self.bounds[loop][0] for loop in (self.rows, self.columns))
        return (self.copies[step] + (row * TRANSPOSE_TILE + column)).load(self.lanes, mask)


def _turn_by_squares(
    code: CpuCode, corner: Pointer, stride: Register, height: Register, width: Register, copy: Pointer
) -> None:
    """Those at the edges repeat the last column, and have zeros for the rows that are missing."""
    lanes = min(max(code.target.vector_bytes // corner.dtype.itemsize, 2), _MAX_LANES)
    for left in code.range(0, width, lanes):
        sources = [corner + minimum(left + lane, width - 1) * stride for lane in range(lanes)]
        for top in code.range(0, height, lanes):
            mask = first_lanes(height - top, lanes)
            for lane, row in enumerate(transposed([(source + top).load(lanes, mask) for source in sources])):
                (copy + ((top + lane) * TRANSPOSE_TILE + left)).store(row)
