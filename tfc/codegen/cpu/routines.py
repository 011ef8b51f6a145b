"""The library ops that run as kernels. A call of the host would end the phase, and cost far more."""

from __future__ import annotations

from collections.abc import Sequence

from tfc.codegen.cpu import lapack, sparse
from tfc.codegen.cpu.fourier import hoisting
from tfc.codegen.cpu.fourier import launches as fourier
from tfc.codegen.plan.estimates import Estimates
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Stored
from tfc.codegen.plan.phases import Loop, Statement
from tfc.codegen.plan.sparse import written_by
from tfc.codegen.toolchain.target import Target
from tfc.ir.interface import HostCall


def has_routine(call: HostCall, target: Target) -> bool:
    return bool(written_by(call)) or fourier.has_kernel(call) or lapack.has_kernel(call, target)


def call_routine(call: HostCall, operands: Sequence[Stored], target: Target) -> tuple[list[Statement], list[Stored]]:
    if written_by(call):
        return sparse.call_product(call, operands, target)
    if fourier.has_kernel(call):
        return fourier.call_transform(call, operands[0], target)
    return lapack.call_lapack(call, operands, target)


def take_out_of(loop: Loop, estimates: Estimates) -> list[Launch]:
    """Removes from its step what the routines would prepare alike each time, to run before it."""
    return hoisting.take_out_tables(loop, estimates.guesses)
