"""The back end, from StableHLO to the input of IREE. Each stage takes a value and gives one.

IREE's own code generator is not used. It has no fast float64 path, fails or gives wrong results for many ops with
dynamic sizes or complex elements, and overwrites arguments. So every op reaches IREE as the launch of a kernel that tfc
wrote, and IREE compiles those with LLVM and runs them.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tfc.codegen.cpu.backend import CpuBackend
from tfc.codegen.gpu.backend import CudaBackend, VulkanBackend
from tfc.codegen.graph.printer import format_graph
from tfc.codegen.graph.reader import read
from tfc.codegen.host.function import emit
from tfc.codegen.host.module import HostModule
from tfc.codegen.plan.backend import Backend
from tfc.codegen.plan.fusion import fuse
from tfc.codegen.plan.laying_out import lay_out
from tfc.codegen.plan.memory import Plan, plan_memory
from tfc.codegen.plan.printer import format_groups, format_plan
from tfc.codegen.toolchain.target import Target

BACKENDS: dict[str, type[Backend]] = {"cpu": CpuBackend, "vulkan": VulkanBackend, "cuda": CudaBackend}
STAGES = {
    "read": "read StableHLO into a graph",
    "fuse": "group each stored value with what is computed for it",
    "lay-out": "choose buffers, loop nests and kernels",
    "plan-memory": "decide which buffers share memory",
    "emit": "write the input of IREE",
}


def plan(stablehlo: Any, backend: Backend) -> list[Plan]:
    return [
        plan_memory(lay_out(fuse(graph, backend.repeatable_cost), backend), backend)
        for graph in read(stablehlo, backend)
    ]


def generate(stablehlo: Any, target: Target, structures: Mapping[str, Any] = {}) -> HostModule:
    backend = BACKENDS[target.kind](target)
    return emit(plan(stablehlo, backend), backend, structures)


def text_after(stage: str, stablehlo: Any, target: Target) -> str:
    backend = BACKENDS[target.kind](target)
    match stage:
        case "read":
            return "".join(map(format_graph, read(stablehlo, backend)))
        case "fuse":
            return "".join(format_groups(fuse(graph, backend.repeatable_cost)) for graph in read(stablehlo, backend))
        case "lay-out" | "plan-memory":
            return "".join(format_plan(each, stage == "plan-memory") for each in plan(stablehlo, backend))
    return generate(stablehlo, target).text()
