"""The steps of a loop on CUDA. One workgroup does the work of each launch in turn, with a barrier after it.

All its threads follow the loop alike. IREE makes a kernel of every function, so each launch is written in line.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import Register
from tfc.codegen.gpu.cuda import MAX_BUFFERS, CudaCode
from tfc.codegen.loops.steps import Steps
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.sizes import SizeCalculator
from tfc.ir import dims
from tfc.ir.dims import Dim

# What one workgroup does in the time that a launch from the host takes, at some 16 units of work in a cycle.
_LAUNCH = 1 << 16


class CudaSteps(Steps):
    code: CudaCode
    max_buffers, max_launches, per_launch, short = MAX_BUFFERS, 64, _LAUNCH // 4, 1 << 30

    @staticmethod
    def small_step(launches: int, reads: int) -> int:
        """A wait costs several launches."""
        return _LAUNCH * (1 + launches + 3 * reads)

    def load(self, address: Register, dtype: np.dtype) -> Register:
        value = self.code.load_at(address, dtype)
        self.code.barrier()  # The next launch may reuse that memory.
        return value

    def store(self, address: Register, value: Register) -> None:
        with self.code.when(self.code.thread == 0):
            self.code.store_at(address, value.dtype, value)
        self.code.barrier()

    def copy(self, source: Register, destination: Register, dtype: np.dtype, count: Register) -> None:
        code = self.code
        for index in code.together(count):
            offset = index * dtype.itemsize
            code.store_at(destination + offset, dtype, code.load_at(source + offset, dtype))
        code.barrier()

    def run(self, launch: Launch, addresses: Sequence[Register], size: SizeCalculator) -> None:
        inlined = _InlinedCode(self.code, launch, addresses, size)
        with inlined.when(inlined.size(launch.workgroups) > 0):
            launch.kernel.write(inlined)
            inlined.barrier()

    def finish(self) -> Source:
        return self.code.finish()


class _InlinedCode(CudaCode):
    is_alone = True

    def __init__(self, outer: CudaCode, launch: Launch, addresses: Sequence[Register], size: SizeCalculator) -> None:
        super().__init__(outer.backend, launch.inputs, launch.outputs)
        self.write_into(outer)
        self._outer, self._arguments, self._size = outer, launch.arguments, size
        self._addresses = dict(zip(launch.buffers, addresses))

    def address_of(self, buffer: Buffer) -> Register:
        return self._addresses[buffer]

    def is_constant(self, buffer: Buffer) -> bool:
        return False

    def parameter(self, dim: Dim) -> Register:
        with self._size.scope():  # It may be asked for again outside the branch that is open.
            return self._size(dims.substitute(dim, self._arguments))

    def size(self, dim: Dim) -> Register:
        return self.parameter(dim)

    def argument(self, dim: Dim, words: int) -> Register:
        return self.parameter(dim)

    def own_task(self, count: Register) -> Iterator[Register]:
        return self.range(0, count)

    def share_of(self, count: Register) -> Iterator[Register]:
        return self.range(0, count)

    def finish(self, helpers: Mapping[str, str] = {}) -> Source:
        """Launches never overlap, so all use the same shared memory."""
        self._outer.shared_bytes = max(self._outer.shared_bytes, self.shared_bytes)
        return Source("", "", "", [])
