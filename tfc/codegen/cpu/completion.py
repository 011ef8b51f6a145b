"""The kernels that finish a contraction: one adds up the chunks of its sum, and one mirrors a triangle."""

from __future__ import annotations

from dataclasses import dataclass

from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.pointers import first_lanes
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import NumberVariable
from tfc.codegen.emit.register import ceildiv, maximum, minimum
from tfc.codegen.math.elementwise import compute
from tfc.codegen.plan.launch import Kernel
from tfc.ir.dims import Dim

_LANES, _STRIP = 8, 8


@dataclass(eq=False)
class AddChunks(Kernel):
    """The result holds the first chunk, and the input the others, one after another."""

    size: Dim
    others: Dim

    def describe(self) -> str:
        return f"add the chunks of a sum, {self.others} more"

    def write(self, code: CpuCode) -> Source:
        partials, result = map(code.pointer, code.inputs + code.outputs)
        size, others = code.argument(self.size, 1), code.argument(self.others, 1)
        for start in code.range(0, size, _LANES):
            total = NumberVariable((result + start).load(_LANES, mask := first_lanes(size - start, _LANES)))
            for chunk in code.range(0, others):
                term = (partials + chunk * size + start).load(_LANES, mask)
                total.value = compute("add", result.dtype, total.value, term)
            (result + start).store(total.value, mask)
        return code.finish()


@dataclass(eq=False)
class Mirror(Kernel):
    """Fills a square matrix below its diagonal from above it."""

    side: Dim
    # The strides of a row and of a column.
    strides: tuple[Dim, Dim]
    conjugates: bool

    def describe(self) -> str:
        return f"mirror a triangle of {self.side} rows"

    def write(self, code: CpuCode) -> Source:
        result, side = code.pointer(code.outputs[0]), code.argument(self.side, 2)
        down, across = (code.argument(stride, 2) for stride in self.strides)
        for strip in code.range(*code.share_of(ceildiv(side, _STRIP))):
            end = minimum(strip * _STRIP + _STRIP, side)
            for column in code.range(0, end):
                for row in code.range(maximum(strip * _STRIP, column + 1), end):
                    value = result[column * down + row * across]
                    value = compute("conj", result.dtype, value) if self.conjugates else value
                    result[row * down + column * across] = value
        return code.finish()
