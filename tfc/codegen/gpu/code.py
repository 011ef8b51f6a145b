"""GPU kernels and their access to memory, one element at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tfc.codegen.emit.kernel import GRID_WIDTH, KernelCode, Source
from tfc.codegen.emit.numbers import Complex, Number
from tfc.codegen.emit.register import BOOL, F32, F64, I64, U8, Register, machine_type, select
from tfc.codegen.plan.launch import Kernel, Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.types import real_dtype

WORKGROUP_SIZE = 64

# Without the NoContraction mark, a Vulkan driver may turn `(a + b) - b` into `a`, and `NaN * 0` into 0.
_EXACT_SPIRV = {"arith.addf": "FAdd", "arith.subf": "FSub", "arith.mulf": "FMul", "arith.divf": "FDiv"}


def launch_on(threads: Dim, kernel: Kernel, inputs: list[Buffer], outputs: list[Buffer], work: Dim) -> Launch:
    return Launch(kernel, inputs, outputs, dims.maximum(dims.ceildiv(threads, WORKGROUP_SIZE), 1), other_work=work)


class GpuCode(KernelCode):
    pipeline: str

    @contextmanager
    def thread(self, count: Dim) -> Iterator[Register]:
        """The body runs once for each index below `count`."""
        local = self.define(f"arith.index_castui {self.assign('gpu.thread_id x')} : index to i64", I64)
        index = (self.workgroup(axis=1) * GRID_WIDTH + self.workgroup()) * WORKGROUP_SIZE + local
        with self.when(index < self.offset(count)):
            yield index

    def finish(self) -> Source:
        """The kernel is final: IREE has only to lower it to SPIR-V or PTX."""
        info = f"pipeline = #iree_gpu.{self.pipeline}<BaseLowering> workgroup_size = [{WORKGROUP_SIZE}, 1, 1]"
        return self.source(f"translation_info = #iree_codegen.translation_info<{info}>")

    def _element(self, buffer: Buffer, index: Register) -> tuple[str, np.dtype]:
        """Complex elements are pairs of reals, and booleans are bytes."""
        unit = U8 if buffer.dtype == BOOL else real_dtype(buffer.dtype)
        # The length is nominal: no access is checked against it, and every index is in range.
        type = f"memref<?x{machine_type(unit)}>"
        start, length = (self.assign(f"arith.constant {value} : index") for value in (0, 2**31 - 1))
        memory = self.assign(
            f"stream.binding.subspan {self.binding(buffer)}[{start}] : !stream.binding -> {type}{{{length}}}"
        )
        return f"{memory}[{self.assign(f'arith.index_cast {index} : i64 to index')}] : {type}", unit

    def _load_unit(self, buffer: Buffer, index: Register) -> Register:
        place, unit = self._element(buffer, index)
        return self.define(f"memref.load {place}", unit)

    def load(self, buffer: Buffer, index: Register) -> Any:
        if buffer.dtype.kind == "c":
            return Complex(self._load_unit(buffer, 2 * index), self._load_unit(buffer, 2 * index + 1))
        return self._load_unit(buffer, index).astype(buffer.dtype)

    def store(self, buffer: Buffer, index: Register, value: Number) -> None:
        parts = zip((2 * index, 2 * index + 1), value) if isinstance(value, Complex) else [(index, value)]
        for position, part in parts:
            place, unit = self._element(buffer, position)
            self.emit(f"memref.store {part.astype(unit)}, {place}")


class CudaCode(GpuCode):
    pipeline = "pipeline"

    def arithmetic(self, op: str, operands: Sequence[Register], dtype: np.dtype) -> Register:
        if op == "math.sqrt" and dtype == F32:
            return operands[0].astype(F64).apply(op).astype(F32)  # IREE would use the approximate instruction.
        return super().arithmetic(op, operands, dtype)


class VulkanCode(GpuCode):
    pipeline = "spirv_pipeline"

    def arithmetic(self, op: str, operands: Sequence[Register], dtype: np.dtype) -> Register:
        x = operands[0]
        if op in _EXACT_SPIRV:
            return self.define(f"spirv.{_EXACT_SPIRV[op]} {x}, {operands[1]} {{no_contraction}} : {x.type}", dtype)
        if op in ("arith.negf", "math.absf", "math.copysign"):
            return _with_sign(op, *operands)
        if op == "math.trunc":
            return select(x < 0, x.apply("math.ceil"), x.apply("math.floor"))
        return _nearest_even(x) if op == "math.roundeven" else super().arithmetic(op, operands, dtype)

    def constant(self, value: Any, dtype: np.dtype, lanes: int = 1) -> Register:
        if dtype.kind != "f" or value != 0 or np.signbit(value):
            return super().constant(value, dtype, lanes)
        # Whatever the marks, lavapipe folds `x * 0` and `x + 0`. It cannot see the value of a parameter.
        return self.parameter(0).astype(np.dtype(f"i{dtype.itemsize}")).bitcast(dtype)


def _nearest_even(x: Register) -> Register:
    """On a processor without AVX-512, lavapipe rounds negative doubles wrongly: -1.5 gives -1."""
    below = abs(x).apply("math.floor")
    excess, is_odd = abs(x) - below, below != (below * 0.5).apply("math.floor") * 2
    return _with_sign("math.copysign", select((excess > 0.5) | ((excess == 0.5) & is_odd), below + 1, below), x)


def _with_sign(op: str, x: Register, other: Register | None = None) -> Register:
    """On the bits, since a Vulkan driver need not keep the sign of a zero through float ops."""
    integer = np.dtype(f"i{x.dtype.itemsize}")
    bits, sign = x.bitcast(integer), int(np.iinfo(integer).min)
    if op == "arith.negf":
        return (bits ^ sign).bitcast(x.dtype)
    return (bits & ~sign if other is None else bits & ~sign | other.bitcast(integer) & sign).bitcast(x.dtype)
