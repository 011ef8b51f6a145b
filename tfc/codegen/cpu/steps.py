"""The steps of a loop on the CPU, as calls of their kernels' routines."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import numpy as np

from tfc.codegen.cpu.code import OUT_OF_LINE, CpuCode, call
from tfc.codegen.cpu.pointers import CACHE_LINE, first_lanes, pointer_at
from tfc.codegen.cpu.team import Team, new_mailbox
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.kernel import Source, split_words
from tfc.codegen.emit.register import I64, U8, Register
from tfc.codegen.loops.steps import Steps
from tfc.codegen.plan.launch import LAPACK_TABLE, Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.phases import LoopKernel
from tfc.codegen.sizes import SizeCalculator
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.interface import THREADED_WORK
from tfc.ir.relations import at_most

# Beside a step of some milliseconds, waking the threads costs little, and the host saves the copies of what is carried.
_LARGEST_STEP = 1 << 23
_WORK_OF_A_MEMBER, _MAX_TEAM = 50_000, 64


@cache
def _copy_function(name: str) -> str:
    code = Code()
    source, destination, size = (Register(code, f"%{each}", I64) for each in ("source", "destination", "size"))
    for start in code.range(0, size, CACHE_LINE):
        mask = first_lanes(size - start, CACHE_LINE)
        pointer_at(destination + start, U8).store(pointer_at(source + start, U8).load(CACHE_LINE, mask), mask)
    return code.as_helper(f"{name}(%source: i64, %destination: i64, %size: i64)")


class CpuSteps(Steps):
    max_buffers, max_launches, per_launch, short = 31, 200, 4, 1 << 24

    def __init__(self, code: CpuCode) -> None:
        super().__init__(code)
        self._copy_name = f"@copy{code.scope}"
        self._helpers = {self._copy_name: _copy_function(self._copy_name)}

    @staticmethod
    def small_step(launches: Sequence[Launch], reads: int) -> int:
        """LAPACK has threads of its own, from which a team that waits would take the cores."""
        calls_out = any(str(LAPACK_TABLE) in launch.kernel.symbols for launch in launches)
        return THREADED_WORK if calls_out else _LARGEST_STEP

    @staticmethod
    def team_for(work: Dim, launches: Sequence[Launch]) -> tuple[Dim, Launch | None]:
        is_shared = any(not at_most(launch.workgroups, 1).decide() for launch in launches)
        if not is_shared or CpuSteps.small_step(launches, 0) == THREADED_WORK:
            return 1, None
        size = dims.minimum(work // _WORK_OF_A_MEMBER + 1, _MAX_TEAM)
        return size, None if size == 1 else new_mailbox()

    def leading(self, mailbox: Buffer | None) -> AbstractContextManager[None]:
        self._team = Team(self.code, mailbox) if mailbox else None
        return self._team.leading() if self._team else nullcontext()

    def load(self, address: Register, dtype: np.dtype) -> Register:
        return pointer_at(address, dtype).load()

    def store(self, address: Register, value: Register) -> None:
        pointer_at(address, value.dtype).store(value)

    def copy(self, source: Register, destination: Register, dtype: np.dtype, count: Register) -> None:
        call(self.code, self._copy_name, [source, destination, count * dtype.itemsize])

    def run(self, launch: Launch, addresses: Sequence[Register], size: SizeCalculator) -> None:
        code, scope = self.code, self.code.scope
        if isinstance(launch.kernel, LoopKernel):
            # IREE takes a function that is reached on two paths for a recursion, so an inner loop shares none.
            scope += code.backend.write(launch).routine.name.removeprefix("@routine")
        elif self._team and launch.workgroups != 1:
            scope += OUT_OF_LINE
        source = code.backend.write(launch, scope)
        self._helpers |= source.helpers
        alone, local = [code.integer(0), code.integer(1)], code.local_memory(source.routine.local_bytes).address()
        words = [word for dim, count in source.given(launch) for word in split_words(size(dim), count)]
        name, team = source.routine.name, self._team if launch.workgroups != 1 else None
        if team is None or isinstance(launch.kernel, LoopKernel):
            call(code, name, [*(team.for_inner_loop() if team else alone), local, *addresses, *words])
            return
        with code.when(team.can_share(parts := size(launch.workgroups))) as otherwise:
            team.share(name, parts, addresses, words)
            otherwise()
            call(code, name, [*alone, local, *addresses, *words])

    def finish(self) -> Source:
        return self.code.finish(self._helpers | (self._team.helpers if self._team else {}))
