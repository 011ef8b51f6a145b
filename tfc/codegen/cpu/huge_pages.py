"""Asks for huge pages for a large allocation, as NumPy does. Work on tens of megabytes then takes half the time."""

from __future__ import annotations

from dataclasses import dataclass

from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.jumps import call_c
from tfc.codegen.cpu.pointers import pointer_at
from tfc.codegen.cpu.pool import seat_of
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import I64
from tfc.codegen.plan.launch import Kernel
from tfc.ir.dims import Dim
from tfc.ir.pool import Seat

LEAST_BYTES = 4 << 20
_HUGE_PAGE, _MADV_HUGEPAGE = 2 << 20, 14


@dataclass(eq=False)
class AdviseHugePages(Kernel):
    size: Dim

    def describe(self) -> str:
        return "ask for huge pages"

    def write(self, code: CpuCode) -> Source:
        start = code.address_of(code.outputs[0])
        first, end = start + _HUGE_PAGE - 1 & -_HUGE_PAGE, start + code.argument(self.size, 2) & -_HUGE_PAGE
        with code.when((seat := seat_of(code)) != 0), code.when((advise := pointer_at(seat, I64)[Seat.ADVISE]) != 0):
            helpers = call_c(code, "advice", advise, (first, end - first, _MADV_HUGEPAGE), code.target)
        return code.finish(helpers)
