"""The steps of a loop on the CPU, as calls of their kernels' routines."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

from tfc.codegen.cpu.code import OUT_OF_LINE, CpuCode, call
from tfc.codegen.cpu.pointers import CACHE_LINE, pointer_at
from tfc.codegen.cpu.pool import Sharing
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.kernel import Source, split_words
from tfc.codegen.emit.register import I64, U8, Register
from tfc.codegen.loops.steps import Steps
from tfc.codegen.plan.launch import Launch
from tfc.codegen.sizes import SizeCalculator
from tfc.ir import dims


@cache
def _copy_function(name: str) -> str:
    code = Code()
    source, destination, size = (Register(code, f"%{each}", I64) for each in ("source", "destination", "size"))
    # Without AVX-512, a masked move of bytes is a branch for each. So the rest goes in words, and then in bytes.
    done = code.integer(0)
    for width in (CACHE_LINE, I64.itemsize, 1):
        end = size - size % width
        for start in code.range(done, end, width):
            pointer_at(destination + start, U8).store(pointer_at(source + start, U8).load(width))
        done = end
    return code.as_helper(f"{name}(%source: i64, %destination: i64, %size: i64)")


class CpuSteps(Steps):
    max_buffers, max_launches, per_launch, short = 31, 200, 4, 1 << 24

    def __init__(self, code: CpuCode) -> None:
        super().__init__(code)
        self._copy_name = f"@copy{code.scope}"
        self._helpers = {self._copy_name: _copy_function(self._copy_name)}
        self._sharing: Sharing | None = None

    def load(self, address: Register, dtype: np.dtype) -> Register:
        return pointer_at(address, dtype).load()

    def store(self, address: Register, value: Register) -> None:
        pointer_at(address, value.dtype).store(value)

    def copy(self, source: Register, destination: Register, dtype: np.dtype, count: Register) -> None:
        call(self.code, self._copy_name, [source, destination, count * dtype.itemsize])

    def run(self, launch: Launch, addresses: Sequence[Register], size: SizeCalculator) -> None:
        code, scope = self.code, self.code.scope
        is_shared = not dims.is_nonnegative(1 - launch.workgroups)
        source = code.backend.write(launch, scope + OUT_OF_LINE * is_shared)
        self._helpers |= source.helpers
        name, local = source.routine.name, code.local_memory(source.routine.local_bytes).address()
        words = [word for dim, count in source.given(launch) for word in split_words(size(dim), count)]
        alone = [code.integer(0), code.integer(1), local, *addresses, *words]
        if not is_shared:
            call(code, name, alone)
            return
        self._sharing = self._sharing or Sharing(code, f"loop{code.scope}")
        with code.when((parts := size(launch.workgroups)) > 1) as otherwise:
            self._sharing.run(name, parts, local, [*addresses, *words])
            otherwise()
            call(code, name, alone)

    def finish(self) -> Source:
        return self.code.finish(self._helpers | (self._sharing.helpers if self._sharing else {}))
