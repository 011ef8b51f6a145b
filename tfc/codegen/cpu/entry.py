"""The function that IREE dispatches, as one workgroup on the caller's thread. It runs a routine, or shares it out."""

from __future__ import annotations

from tfc.codegen.cpu.code import call
from tfc.codegen.cpu.float_mode import set_default_mode
from tfc.codegen.cpu.pointers import stack_array
from tfc.codegen.cpu.pool import Sharing
from tfc.codegen.cpu.shortcut import leave_offer
from tfc.codegen.cpu.whole_function import WholeFunction
from tfc.codegen.emit.kernel import KernelCode, Source
from tfc.codegen.emit.register import I32, I64, U8, Register
from tfc.codegen.plan.backend import Backend
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.phases import LoopKernel
from tfc.ir import dims
from tfc.ir.pool import LOCAL_BYTES

# IREE's own tools run a kernel on a stack of 128 KiB.
_MAX_ON_STACK = 56 << 10

# The kernel is final: IREE has only to lower it to LLVM.
_AS_WRITTEN = "translation_info = #iree_codegen.translation_info<pipeline = #iree_cpu.pipeline<Default>>"


def entry_for(launch: Launch, written: Source, backend: Backend) -> Source:
    """`written` holds the routine of its kernel."""
    assert written.routine and written.routine.local_bytes <= LOCAL_BYTES
    scratch = [Buffer(U8, written.routine.local_bytes)] * (written.routine.local_bytes > _MAX_ON_STACK)
    # Some launches give their kernel one buffer twice.
    inputs, outputs = ([Buffer(U8, 0) for _ in side] for side in (launch.inputs, launch.outputs))
    return _Entry(backend, inputs, outputs + scratch).write(launch, written, bool(scratch))


class _Entry(KernelCode):
    def write(self, launch: Launch, written: Source, has_scratch: bool) -> Source:
        assert written.routine
        name, local_bytes = written.routine
        set_default_mode(self, self.target)
        addresses = list(map(self._bound_address, self.inputs + self.outputs))
        local = addresses.pop() if has_scratch else stack_array(self, U8, local_bytes + 64).address() + 63 & -64
        words = [Register(self, word, I32) for each in written.parameters for word in self._new_words(*each)]
        helpers = dict(written.helpers)
        if isinstance(launch.kernel, WholeFunction):
            helpers |= leave_offer(self, launch.kernel.whole, written.routine, addresses, words)
        sharing = Sharing(self, "entry")
        self.backend.mark(self, launch)
        if not dims.is_nonnegative(1 - launch.workgroups):
            sharing.run(name, self.argument(launch.workgroups, 1), local, addresses + words)
        elif isinstance(launch.kernel, LoopKernel):  # Its steps share helpers in any way.
            sharing.run_alone(name, local, addresses + words)
        else:
            call(self, name, [self.integer(0), self.integer(1), local, *addresses, *words])
        self.backend.mark(self, None)
        helpers |= sharing.helpers
        return self.source(_AS_WRITTEN)._replace(helpers=helpers, scratch_bytes=local_bytes * has_scratch)

    def _bound_address(self, buffer: Buffer) -> Register:
        start = self.assign("arith.constant 0 : index")
        memory = self.assign(f"stream.binding.subspan {self.binding(buffer)}[{start}] : !stream.binding -> memref<i8>")
        index = self.assign(f"memref.extract_aligned_pointer_as_index {memory} : memref<i8> -> index")
        address = self.assign(f"arith.index_cast {index} : index to i64")
        # IREE tells LLVM that buffers are aligned to 64 bytes, and NumPy's are not. Behind an empty assembly
        # statement LLVM knows nothing of the address, so arguments need no copy.
        return self.define(f'llvm.inline_asm "", "=r,0" {address} : (i64) -> i64', I64)
