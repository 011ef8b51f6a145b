"""Calls of LAPACK from a kernel. A call of the host would end the phase, and cost far more."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from tfc.codegen.cpu.factorizations import KERNELS
from tfc.codegen.cpu.lapack_kernel import TABLE_ADDRESS, LapackKernel
from tfc.codegen.host.function import HostFunction
from tfc.codegen.plan.layouts import Stored
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims, ops
from tfc.ir.interface import Failure, HostCall, library_attributes
from tfc.ir.lapack import NOT_FINITE
from tfc.ir.relations import at_most

# Cycles for each element. What LAPACK does is not counted, since IREE's threads cannot share it.
_COST_OF_COPYING = 2
_COST_OF_CALLING = 1000
_MAX_INT32 = 2**31 - 1


def has_kernel(call: HostCall, target: Target) -> bool:
    is_system_v = target.arch.startswith("x86-64") and os.name != "nt"
    return is_system_v and call.function.startswith("tfc.") and call.function.removeprefix("tfc.") in KERNELS


def call_lapack(host: HostFunction, target: Target, call: HostCall, operands: Sequence[Stored]) -> list[Stored]:
    name = call.function.removeprefix("tfc.")
    write, problems = KERNELS[name]
    kernel = LapackKernel(target, operands, call.inputs, call.outputs)
    write(kernel, **library_attributes(ops.REGISTRY[name], call.parameters))
    if not (fits := at_most(kernel.scratch_length, _MAX_INT32)).decide():
        message = f"{name}: the matrix is too large for LAPACK's 32-bit integers"
        host.perform(Failure("LimitError", message, "Use a smaller matrix.", call.where, fits), [])
    host.use_lapack(TABLE_ADDRESS)
    elements = sum(type.size for type in call.inputs)
    other_work = _COST_OF_CALLING + elements * dims.minimum(*call.inputs[0].shape[-2:])
    host.launch(replace(kernel.finish(1, _COST_OF_COPYING * elements), other_work=other_work))
    for problem in problems:
        scalars = [kernel.is_finite] if problem is NOT_FINITE else [kernel.has_succeeded, kernel.info]
        host.perform(Failure("LinAlgError", f"{name}: {problem.message}", problem.hint, call.where), scalars)
    return kernel.results
