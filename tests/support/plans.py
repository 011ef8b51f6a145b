"""The plan of a function as data, for tests that count its kernels."""

import tfc
from tfc.codegen import stages
from tfc.codegen.plan.phases import LoopKernel
from tfc.codegen.toolchain.target import find_target
from tfc.ir import bindings as mlir


def plan_of(f, signature, kind="cpu", arch="x86-64-v3"):
    stablehlo = mlir.Module.parse(tfc.jit(f, signature=signature).lower().text("stablehlo"), mlir.context)
    (plan,) = stages.plan(stablehlo, stages.BACKENDS[kind](find_target(kind, arch)))
    return plan


def launches_in(block):
    """At any depth, inside the kernels of loops too."""
    for launch in (launch for phase in block.walk() for launch in phase.launches):
        yield launch
        if isinstance(launch.kernel, LoopKernel):
            yield from launches_in(launch.kernel.loop.step.block)
