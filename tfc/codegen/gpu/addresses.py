"""Lets a CUDA kernel use more buffers than IREE binds: launches before it note where the others are."""

from __future__ import annotations

from dataclasses import dataclass

from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import I64
from tfc.codegen.gpu.cuda import MAX_BINDINGS, CudaCode
from tfc.codegen.plan.launch import Kernel, Launch


def note_addresses(launch: Launch) -> list[Launch]:
    starts = range(MAX_BINDINGS, len(launch.buffers), MAX_BINDINGS)
    return [Launch(NoteAddresses(start), launch.buffers[start : start + MAX_BINDINGS], [], 1) for start in starts]


@dataclass(eq=False)
class NoteAddresses(Kernel):
    first: int

    def describe(self) -> str:
        return f"note the addresses of buffers from {self.first}"

    def write(self, code: CudaCode) -> Source:
        with code.when(code.thread == 0):
            for position, buffer in enumerate(code.inputs, self.first):
                code.store_at(code.table_entry(position), I64, code.address_of(buffer))
        return code.finish()
