"""Kernels as Vulkan spells them, with arithmetic that a driver may not rewrite."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfc.codegen.emit.numbers import Complex, Number
from tfc.codegen.emit.register import Register, machine_type, select
from tfc.codegen.gpu.code import GpuCode, Plane, unit_of
from tfc.codegen.plan.layouts import Buffer

# Without the NoContraction mark, a Vulkan driver may turn `(a + b) - b` into `a`, and `NaN * 0` into 0.
_EXACT_SPIRV = {"arith.addf": "FAdd", "arith.subf": "FSub", "arith.mulf": "FMul", "arith.divf": "FDiv"}


class VulkanCode(GpuCode):
    pipeline = "spirv_pipeline"

    def _plane(self, memory: str, type: str, dtype: np.dtype) -> Plane:
        def place(index: Register, further: int) -> str:
            index = index + further if further else index
            return f"{memory}[{self.assign(f'arith.index_cast {index} : i64 to index')}] : {type}"

        return Plane(
            lambda index, further: self.define(f"memref.load {place(index, further)}", dtype),
            lambda index, further, value: self.emit(f"memref.store {value}, {place(index, further)}"),
        )

    def _bound(self, buffer: Buffer) -> Plane:
        # The length is nominal: no access is checked against it, and every index is in range.
        type = f"memref<?x{machine_type(unit_of(buffer.dtype))}>"
        start, length = (self.assign(f"arith.constant {value} : index") for value in (0, 2**31 - 1))
        memory = self.assign(
            f"stream.binding.subspan {self.binding(buffer)}[{start}] : !stream.binding -> {type}{{{length}}}"
        )
        return self._plane(memory, type, unit_of(buffer.dtype))

    def load(self, buffer: Buffer, index: Register) -> Any:
        load = self._bound(buffer).load
        if buffer.dtype.kind == "c":
            return Complex(load(2 * index, 0), load(2 * index, 1))
        return load(index, 0).astype(buffer.dtype)

    def store(self, buffer: Buffer, index: Register, value: Number) -> None:
        first, parts = (2 * index, value) if isinstance(value, Complex) else (index, [value])
        for further, part in enumerate(parts):
            self._bound(buffer).store(first, further, part.astype(unit_of(buffer.dtype)))

    def plane(self, dtype: np.dtype, count: int) -> Plane:
        type = f"memref<{count}x{machine_type(dtype)}, #gpu.address_space<workgroup>>"
        return self._plane(self._at_entry(f"memref.alloc() : {type}"), type, dtype)

    def barrier(self) -> None:
        self.emit("gpu.barrier")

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
