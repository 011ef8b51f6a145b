"""The library ops that run as kernels. A call of the host would end the phase, and cost far more."""

from __future__ import annotations

from collections.abc import Sequence

from tfc.codegen.cpu import lapack
from tfc.codegen.plan.layouts import Stored
from tfc.codegen.plan.phases import Statement
from tfc.codegen.toolchain.target import Target
from tfc.ir.interface import HostCall


def has_routine(call: HostCall, target: Target) -> bool:
    return lapack.has_kernel(call, target)


def call_routine(call: HostCall, operands: Sequence[Stored], target: Target) -> tuple[list[Statement], list[Stored]]:
    return lapack.call_lapack(call, operands, target)
