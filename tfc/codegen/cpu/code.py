"""A CPU kernel is a routine on plain addresses, which a dispatch enters, or another routine calls."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from tfc.codegen.cpu.pointers import Pointer, pointer_at, stack_array
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.kernel import KernelCode, Routine, Source
from tfc.codegen.emit.numbers import Complex, Number
from tfc.codegen.emit.register import I32, I64, U8, Register
from tfc.codegen.plan.layouts import Buffer
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.types import real_dtype

_WORK_PER_GROUP = 1 << 16
_MAX_WORKGROUPS = 256
# LLVM simplifies arithmetic with these.
_FOLDED = (0, 0.5, 1, -1, 2)
# IREE's workers have stacks of 128 KiB. Other local memory is allocated and zeroed at each dispatch of a small call.
_MAX_ON_STACK = 56 << 10

# The kernel is final: IREE has only to lower it to LLVM.
_AS_WRITTEN = "translation_info = #iree_codegen.translation_info<pipeline = #iree_cpu.pipeline<Default>>"

# IREE's runtime has its threads flush denormals to zero. Each kernel first restores IEEE 754's default mode.
_KEEP_DENORMALS = {
    "x86": ("ldmxcsr ($0)", 0x1F80),
    "aarch64": ("ldr x9, [$0]; msr fpcr, x9", 0),
}

# Ends the scope of a routine that is called from two places, and should be compiled once.
OUT_OF_LINE = "_out_of_line"

_shared: dict[Hashable, Source] = {}


def call(code: Code, name: str, arguments: Sequence[Register]) -> None:
    names, types = (", ".join(side) for side in (map(str, arguments), (x.type for x in arguments)))
    code.emit(f"llvm.call {name}({names}) : ({types}) -> ()")


class CpuCode(KernelCode):
    """The routine takes its workgroup, their number, its local memory, the address of each buffer, and the sizes."""

    _local_bytes = 0

    def once(self, key: Hashable, write: Callable[[CpuCode], Source]) -> Source:
        """For a kernel that serves many launches, of which some give it one buffer twice."""
        if (key := (key, self.target, self.scope)) not in _shared:
            inputs, outputs = ([Buffer(b.dtype, 0) for b in side] for side in (self.inputs, self.outputs))
            _shared[key] = write(CpuCode(self.backend, inputs, outputs, self.scope))
        return _shared[key]

    def address_of(self, buffer: Buffer) -> Register:
        return Register(self, self.binding(buffer), I64)

    def pointer(self, buffer: Buffer) -> Pointer:
        return pointer_at(self.address_of(buffer), buffer.dtype)

    def literal(self, value: Any, dtype: np.dtype) -> Number:
        """A float is a parameter while there is room, so that kernels which differ only in coefficients are one."""
        if dtype.kind == "c":
            return Complex(*(self.literal(part, real_dtype(dtype)) for part in (np.real(value), np.imag(value))))  # type: ignore[arg-type]
        if dtype.kind != "f" or value in _FOLDED or len(self.words) >= self.target.max_words // 4:
            return super().literal(value, dtype)
        bits = np.asarray(value, dtype).view(f"i{dtype.itemsize}")
        return self.parameter(int(bits)).astype(bits.dtype).bitcast(dtype)

    def local_memory(self, size: int) -> Pointer:
        """Bytes that belong to the worker thread, aligned to a cache line."""
        self._local_bytes = max(self._local_bytes, size)
        return pointer_at(Register(self, "%local", I64), U8)

    @property
    def workgroups(self) -> Register:
        return Register(self, "%workgroups", I64)

    @property
    def own_workgroup(self) -> Register:
        return Register(self, "%workgroup", I64)

    def share_of(self, tasks: Register) -> tuple[Register, Register]:
        """The range of `tasks` that falls to this workgroup."""
        mine = self.own_workgroup
        return tasks * mine // self.workgroups, tasks * (mine + 1) // self.workgroups

    def finish(self, helpers: Mapping[str, str] = {}, is_shared: bool = False) -> Source:
        """A routine that `is_shared` by several kernels is compiled once."""
        addresses = ["%workgroup", "%workgroups", "%local", *map(self.binding, self.inputs + self.outputs)]
        parameters = [f"{name}: i64" for name in addresses] + [f"{word}: i32" for word in self.words]
        is_shared |= self.scope.endswith(OUT_OF_LINE)
        header = f"({', '.join(parameters)}){' attributes {no_inline}' * is_shared}"
        digest = hashlib.sha256((header + self.text()).encode()).hexdigest()[:16]
        routine = Routine(f"@routine_{digest}{self.scope}", self._local_bytes)
        entry = _Entry(self.backend, self.inputs, self.outputs).write(self, routine).source(_AS_WRITTEN)
        return entry._replace(helpers={**helpers, routine.name: self.as_helper(routine.name + header)}, routine=routine)


class _Entry(KernelCode):
    def write(self, kernel: CpuCode, routine: Routine) -> _Entry:
        self._parameters = kernel._parameters
        instructions, mode = _KEEP_DENORMALS[self.target.arch.partition("-")[0]]
        word = stack_array(self, I64, 1)
        word.store(self.integer(mode))
        clobbers = "~{memory}" + (",~{x9}" if "x9" in instructions else "")
        self.emit(f'llvm.inline_asm has_side_effects "{instructions}", "r,{clobbers}" {word.name} : (!llvm.ptr) -> ()')
        group = [self.workgroup(), self.workgroup("count"), self._local_address(routine.local_bytes)]
        addresses = list(map(self._bound_address, self.inputs + self.outputs))
        call(self, routine.name, group + addresses + [Register(self, word, I32) for word in self.words])
        return self

    def _bound_address(self, buffer: Buffer) -> Register:
        start = self.assign("arith.constant 0 : index")
        memory = self.assign(f"stream.binding.subspan {self.binding(buffer)}[{start}] : !stream.binding -> memref<i8>")
        return self._opaque_address(memory, "memref<i8>")

    def _local_address(self, size: int) -> Register:
        if not size:
            return self.integer(0)
        if size <= _MAX_ON_STACK:
            return stack_array(self, U8, size + 64).address() + 63 & -64
        type = f"memref<{size + 64}xi8, #iree_codegen.workgroup_local>"
        return self._opaque_address(self.assign(f"memref.alloc() : {type}"), type) + 63 & -64

    def _opaque_address(self, memory: str, type: str) -> Register:
        index = self.assign(f"memref.extract_aligned_pointer_as_index {memory} : {type} -> index")
        address = self.assign(f"arith.index_cast {index} : index to i64")
        # IREE tells LLVM that buffers are aligned to 64 bytes, and NumPy's are not. Behind an empty assembly
        # statement LLVM knows nothing of the address, so arguments need no copy.
        return self.define(f'llvm.inline_asm "", "=r,0" {address} : (i64) -> i64', I64)


def workgroups_for(work: Dim) -> Dim:
    """Enough to balance any number of threads, and no more than pay for being handed out."""
    return dims.minimum(work // _WORK_PER_GROUP + 1, _MAX_WORKGROUPS)
