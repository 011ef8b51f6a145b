"""Calls of LAPACK from a kernel."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.factorizations import KERNELS
from tfc.codegen.cpu.foreign import STACK_BYTES
from tfc.codegen.cpu.lapack_code import Buffers, LapackCode
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import BOOL, I32, I64, U8
from tfc.codegen.plan.launch import LAPACK_TABLE, Kernel, Launch
from tfc.codegen.plan.layouts import Buffer, Stored
from tfc.codegen.plan.phases import Read, Statement
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims, ops
from tfc.ir.dims import Dim
from tfc.ir.interface import Failure, HostCall, library_attributes
from tfc.ir.lapack import NOT_FINITE
from tfc.ir.ops.factorizations.work_sizes import MAX_INT32, TOO_LARGE, work_arrays
from tfc.ir.relations import at_most
from tfc.ir.types import real_dtype

# Cycles for each element. What LAPACK does is not counted, since IREE's threads cannot share it.
_COST_OF_COPYING = 2
_COST_OF_CALLING = 1000


def has_kernel(call: HostCall, target: Target) -> bool:
    is_system_v = target.arch.startswith("x86-64") and os.name != "nt"
    return is_system_v and call.function.startswith("tfc.") and call.function.removeprefix("tfc.") in KERNELS


@dataclass(eq=False)
class Lapack(Kernel):
    name: str
    call: HostCall
    buffers: Buffers
    table: Dim = LAPACK_TABLE

    def describe(self) -> str:
        return f"LAPACK {self.name} of {', '.join(map(str, self.call.inputs))}"

    def write(self, code: CpuCode) -> Source:
        attributes = library_attributes(ops.REGISTRY[self.name], self.call.parameters)
        KERNELS[self.name][0](code := LapackCode(code, self.call, self.buffers), **attributes)
        return code.finish()


def call_lapack(call: HostCall, operands: Sequence[Stored], target: Target) -> tuple[list[Statement], list[Stored]]:
    name, (dtype, (*batch, rows, columns)) = call.function.removeprefix("tfc."), call.inputs[0]
    results = [Stored.new(t, (*range(len(batch)), *reversed(range(len(batch), t.rank)))) for t in call.outputs]
    lengths, dtypes = work_arrays(name, rows, columns, dtype.kind == "c"), {"integers": I32, "reals": real_dtype(dtype)}
    scratch = {array: Buffer(dtypes.get(array, dtype), length) for array, length in lengths.items()}
    is_finite, has_succeeded, info, stack = status = *(Buffer(t, 1) for t in (BOOL, BOOL, I64)), Buffer(U8, STACK_BYTES)
    buffers = Buffers(list(operands), [x.buffer for x in results], is_finite, has_succeeded, info, stack, scratch)
    statements: list[Statement] = []
    if not (fits := at_most(sum(lengths.values()), MAX_INT32)).decide():
        statements.append(Failure("LimitError", f"{name}: {TOO_LARGE[0]}", TOO_LARGE[1], call.where, fits))
    inputs, outputs = list(dict.fromkeys(x.buffer for x in operands)), [*buffers.results, *status, *scratch.values()]
    elements = sum(type.size for type in call.inputs)
    work = _COST_OF_COPYING * elements, _COST_OF_CALLING + elements * dims.minimum(rows, columns)
    statements.append(Launch(Lapack(name, call, buffers), inputs, outputs, 1, *work, call.where))
    for problem in KERNELS[name][1]:
        failure = Failure("LinAlgError", f"{name}: {problem.message}", problem.hint, call.where)
        statements.append(Read(failure, [is_finite] if problem is NOT_FINITE else [has_succeeded, info]))
    return statements, results
