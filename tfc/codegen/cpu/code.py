"""A CPU kernel is a routine on plain addresses, which a dispatch enters, or another routine calls."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from tfc.codegen.cpu.pointers import Pointer, pointer_at
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.kernel import KernelCode, Routine, Source
from tfc.codegen.emit.numbers import Complex, Number
from tfc.codegen.emit.register import I64, U8, Register
from tfc.codegen.plan.layouts import Buffer
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.types import real_dtype

# In additions, of which a core does some thirty in a nanosecond.
_WORK_PER_GROUP = 1 << 18
_MAX_WORKGROUPS = 256
# LLVM simplifies arithmetic with these.
_FOLDED = (0, 0.5, 1, -1, 2, -2)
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
        """Bytes that belong to the thread, aligned to a cache line."""
        self._local_bytes = max(self._local_bytes, size)
        return pointer_at(Register(self, "%local", I64), U8)

    @property
    def workgroups(self) -> Register:
        return Register(self, "%workgroups", I64)

    def share_of(self, tasks: Register) -> tuple[Register, Register]:
        """The range of `tasks` that falls to this workgroup."""
        mine = Register(self, "%workgroup", I64)
        return tasks * mine // self.workgroups, tasks * (mine + 1) // self.workgroups

    def finish(self, helpers: Mapping[str, str] = {}, is_shared: bool = False) -> Source:
        """A routine that `is_shared` by several kernels is compiled once."""
        addresses = ["%workgroup", "%workgroups", "%local", *map(self.binding, self.inputs + self.outputs)]
        parameters = [f"{name}: i64" for name in addresses] + [f"{word}: i32" for word in self.words]
        is_shared |= self.scope.endswith(OUT_OF_LINE)
        header = f"({', '.join(parameters)}){' attributes {no_inline}' * is_shared}"
        digest = hashlib.sha256((header + self.text()).encode()).hexdigest()[:16]
        routine = Routine(f"@routine_{digest}{self.scope}", self._local_bytes)
        own = {routine.name: self.as_helper(routine.name + header)}
        return Source("", "", "", [(dim, len(words)) for dim, words in self._parameters], {**helpers, **own}, routine)


def workgroups_for(work: Dim) -> Dim:
    """Enough to balance any number of threads, and no more than pay for being handed out."""
    return dims.minimum(work // _WORK_PER_GROUP + 1, _MAX_WORKGROUPS)
