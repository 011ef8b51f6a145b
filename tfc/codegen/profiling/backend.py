"""The CPU's back end, with one store before each launch and each step of a loop. Its plans are the usual ones."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from tfc.codegen.cpu.backend import CpuBackend
from tfc.codegen.cpu.entry import entry_for
from tfc.codegen.cpu.pointers import pointer_at
from tfc.codegen.cpu.steps import CpuSteps
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import I64, Register
from tfc.codegen.loops.kernel import WholeLoop
from tfc.codegen.plan.launch import Launch
from tfc.codegen.profiling.sites import Overhead, Site, Sites, site_of
from tfc.codegen.sizes import SizeCalculator
from tfc.codegen.toolchain.target import Target


class _MarkingSteps(CpuSteps):
    """The few instructions between two steps count for the first, which saves a second store."""

    def copy(self, source: Register, destination: Register, dtype: np.dtype, count: Register) -> None:
        self.code.backend.enter(self.code, Overhead.LOOP)
        super().copy(source, destination, dtype, count)

    def run(self, launch: Launch, addresses: Sequence[Register], size: SizeCalculator) -> None:
        self.code.backend.mark(self.code, launch)
        super().run(launch, addresses, size)


class MarkingBackend(CpuBackend):
    """Its code holds the `address` of the word, so it is valid in this process alone and must never be cached."""

    def __init__(self, target: Target, address: int, sites: Sites) -> None:
        super().__init__(target)
        self._address, self._sites = address, sites
        self._marked_entries: dict[Hashable, Source] = {}

    def enter(self, code: Code, site: Site) -> None:
        word, number = pointer_at(code.integer(self._address), I64), code.integer(self._sites.number(site))
        # LLVM would drop a plain store that the next one overwrites.
        code.emit(f"llvm.store volatile {number}, {word.name} <alignment = 8> : i64, !llvm.ptr")

    def mark(self, code: Code, launch: Launch | None) -> None:
        self.enter(code, site_of(launch) if launch else Overhead.HOST)

    def write(self, launch: Launch, scope: str = "") -> Source:
        """A loop of one site needs no marks inside. They would keep the values of its tiny steps out of registers."""
        if isinstance(launch.kernel, WholeLoop) and site_of(launch) is Overhead.LOOP:
            launch.kernel.steps = _MarkingSteps
        return super().write(launch, scope)

    def dispatched(self, launch: Launch) -> Source:
        """Equal kernels of different lines need different entries."""
        written = self.write(launch)
        key = written.routine, *written.parameters, launch.workgroups, site_of(launch)
        if key not in self._marked_entries:
            self._marked_entries[key] = entry_for(launch, written, self)
        return self._marked_entries[key]
