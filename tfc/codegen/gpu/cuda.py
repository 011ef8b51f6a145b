"""Kernels as CUDA spells them: on plain addresses, with tensor cores, and with workgroups that meet."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import Complex, Number
from tfc.codegen.emit.register import F32, F64, I32, I64, Register, machine_type
from tfc.codegen.gpu.code import FULL_GRID, GpuCode, Plane, SharedArray, unit_of
from tfc.codegen.plan.layouts import Buffer

# IREE binds so many buffers. A kernel finds the addresses of the rest in a table.
MAX_BINDINGS, MAX_BUFFERS = 16, 64
# Variables of the module, which start as zeros. Launches run one after another, so all share them.
_VARIABLES = {"@arrivals": (FULL_GRID, "i32"), "@addresses": (MAX_BUFFERS, "i64")}
_GLOBAL, _SHARED = "!llvm.ptr<1>", "!llvm.ptr<3>"


class CudaCode(GpuCode):
    pipeline = "pipeline"
    shared_bytes = 0
    _variables: tuple[str, ...] = ()

    def arithmetic(self, op: str, operands: Sequence[Register], dtype: np.dtype) -> Register:
        if op == "math.sqrt" and dtype == F32:
            return operands[0].astype(F64).apply(op).astype(F32)  # IREE would use the approximate instruction.
        return super().arithmetic(op, operands, dtype)

    def address_of(self, buffer: Buffer) -> Register:
        return Register(self, f"{self.binding(buffer)}_address", I64)

    def is_constant(self, buffer: Buffer) -> bool:
        return buffer not in self.outputs

    def load(self, buffer: Buffer, index: Register) -> Any:
        address = self.address_of(buffer) + index * buffer.dtype.itemsize
        return self.load_at(address, buffer.dtype, "invariant" * self.is_constant(buffer))

    def load_foreign(self, buffer: Buffer, index: Register) -> Any:
        """A volatile load passes by the multiprocessor's own cache."""
        return self.load_at(self.address_of(buffer) + index * buffer.dtype.itemsize, buffer.dtype, "volatile")

    def store(self, buffer: Buffer, index: Register, value: Number) -> None:
        self.store_at(self.address_of(buffer) + index * buffer.dtype.itemsize, buffer.dtype, value)

    def load_at(self, address: Register, dtype: np.dtype, manner: str = "", space: str = _GLOBAL) -> Any:
        """A complex number is one access, since two would each use half of every sector."""
        unit, lanes = unit_of(dtype), 1 + (dtype.kind == "c")
        pointer = self.assign(f"llvm.inttoptr {address} : i64 to {space}")
        options = (
            f"alignment = {dtype.itemsize}" + {"": "", "invariant": ", invariant", "volatile": ", volatile_"}[manner]
        )
        text = f'"llvm.load"({pointer}) <{{{options}}}> : ({space}) -> {machine_type(unit, lanes)}'
        value = self.define(text, unit, lanes)
        return Complex(value.lane(0), value.lane(1)) if lanes == 2 else value.astype(dtype)

    def store_at(self, address: Register, dtype: np.dtype, value: Number, space: str = _GLOBAL) -> None:
        if isinstance(value, Complex):
            type = machine_type(unit_of(dtype), 2)
            data = self.define(f"vector.from_elements {value.real}, {value.imag} : {type}", unit_of(dtype), 2)
        else:
            data = value.astype(unit_of(dtype))
        pointer = self.assign(f"llvm.inttoptr {address} : i64 to {space}")
        self.emit(f'"llvm.store"({data}, {pointer}) <{{alignment = {dtype.itemsize}}}> : ({data.type}, {space}) -> ()')

    def plane(self, dtype: np.dtype, count: int) -> Plane:
        start = self.shared_bytes
        self.shared_bytes += -(-count * dtype.itemsize // 16) * 16

        def address(index: Register, further: int) -> Register:
            return Register(self, "%shared", I64) + index * dtype.itemsize + (start + further * dtype.itemsize)

        return Plane(
            lambda index, further: self.load_at(address(index, further), dtype, space=_SHARED),
            lambda index, further, value: self.store_at(address(index, further), dtype, value, _SHARED),
        )

    def barrier(self) -> None:
        self.emit("nvvm.barrier")

    def _variable(self, name: str) -> Register:
        """Its address."""
        self._variables += (name,)
        pointer = self._at_entry(f"llvm.mlir.addressof {name} : {_GLOBAL}")
        return Register(self, self._at_entry(f"llvm.ptrtoint {pointer} : {_GLOBAL} to i64"), I64)

    def table_entry(self, position: Register | int) -> Register:
        """Where the address of a kernel's buffer is kept, if it cannot be bound."""
        return self._variable("@addresses") + position * I64.itemsize

    def _fence(self) -> None:
        self.emit('llvm.inline_asm has_side_effects "membar.gl;", "~{memory}" : () -> ()')

    def arrives_last(self, meeting: Register, expected: Register) -> Register:
        """Only the order of arrival depends on timing, and no value does. The count wraps to 0 at the last arrival."""
        earlier, last = SharedArray(self, I32, 1), (expected - 1).astype(I32)
        self._fence()
        self.barrier()
        with self.when(self.thread == 0):
            address = self._variable("@arrivals") + meeting * I32.itemsize
            increment = '"atom.acq_rel.gpu.global.inc.u32 $0, [$1], $2;", "=r,l,r,~{memory}"'
            text = f"llvm.inline_asm has_side_effects {increment} {address}, {last} : (i64, i32) -> i32"
            earlier[0] = self.define(text, I32)
        self.barrier()
        self._fence()
        return earlier[0] == last

    def tensor_product(self, a: Sequence[Register], b: Register, c: Sequence[Register]) -> list[Register]:
        """A warp adds to `c` the product of 8 rows for each of `a`, 4 deep, with 8 columns.

        Lane `4*g + t` gives A[g, t] and B[t, g], and holds C[g, 2*t] and C[g, 2*t + 1]. Then come those of row `g + 8`.
        """
        result = f"!llvm.struct<({', '.join(['f64'] * len(c))})>"
        names, types = ", ".join(map(str, (*a, b, *c))), ", ".join(["f64"] * (len(a) + 1 + len(c)))
        # MLIR's own op lacks the shape with 16 rows.
        intrinsic = f"llvm.nvvm.mma.m{8 * len(a)}n8k4.row.col.f64"
        sums = self.assign(f'llvm.call_intrinsic "{intrinsic}"({names}) : ({types}) -> {result}')
        return [self.define(f"llvm.extractvalue {sums}[{i}] : {result}", F64) for i in range(len(c))]

    def _read_table(self, buffers: Sequence[Buffer]) -> None:
        body, self._lines = self._lines, self._entry
        for position, buffer in enumerate(buffers, MAX_BINDINGS):
            address = self.load_at(self.table_entry(position), I64)
            self.emit(f"{self.address_of(buffer)} = arith.addi {address}, {self.integer(0)} : i64")
        self._lines = body

    def finish(self, helpers: Mapping[str, str] = {}) -> Source:
        start, buffers = self._at_entry("arith.constant 0 : index"), self.inputs + self.outputs
        for binding in map(self.binding, buffers[:MAX_BINDINGS]):
            memory = self._at_entry(f"stream.binding.subspan {binding}[{start}] : !stream.binding -> memref<i8>")
            index = self._at_entry(f"memref.extract_aligned_pointer_as_index {memory} : memref<i8> -> index")
            address = self._at_entry(f"arith.index_cast {index} : index to i64")
            # IREE tells LLVM that nothing else touches a buffer, so a load could be moved across a barrier.
            self._entry.append(
                f'{binding}_address = llvm.inline_asm "mov.u64 $0, $1;", "=l,l" {address} : (i64) -> i64'
            )
        self._read_table(buffers[MAX_BINDINGS:])
        if self.shared_bytes:
            # IREE would give each kernel the shared memory of all kernels of the module together.
            declaration = f'".shared .align 16 .b8 tile[{self.shared_bytes}];\\0A\\09mov.u64 $0, tile;", "=l"'
            self._entry.append(f"%shared = llvm.inline_asm has_side_effects {declaration} : () -> i64")
        source = super().finish({name: _definition(name) for name in self._variables})
        residency = f", nvvm.minctasm = {self.resident} : i32" * bool(self.resident)
        return source._replace(attributes=source.attributes + residency)


def _definition(variable: str) -> str:
    type = "{} x {}".format(*_VARIABLES[variable])
    zeros = f"dense<0> : tensor<{type}>"
    return f"llvm.mlir.global internal {variable}({zeros}) {{addr_space = 1 : i32}} : !llvm.array<{type}>"
