"""The stages of the compiler, from traced functions to text or to a binary."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tfc.codegen.compiler import compile_kernels, compile_module
from tfc.codegen.host_module import HostModule
from tfc.codegen.lowering import lower_to_stablehlo
from tfc.codegen.schedule import schedule_module
from tfc.codegen.target import Target, check_kind, find_target
from tfc.ir import ops
from tfc.ir.builder import copy_function
from tfc.ir.errors import ArgumentError, CompileError, DeviceError
from tfc.ir.locks import cached_property
from tfc.ir.module import Function, Module
from tfc.ir.ops.custom import HostFunction
from tfc.passes.pipeline import OPTIMIZE, run_passes
from tfc.runtime.device import Requirements, survey

STAGES = ("tfc", "ad", "stablehlo", "iree")


def resolve_target(kind: str, arch: str | None = None) -> Target:
    """Without an arch, that of this machine's device. Compiling needs no GPU, so each kind of GPU has a default."""
    check_kind(kind)
    if arch not in (None, "host"):
        return find_target(kind, arch)
    if kind == "cuda":
        return find_target(kind, "sm_80")
    found, _ = survey(kind)
    archs = found[0].archs if found else ("any",)
    if not archs:
        raise DeviceError("this processor is neither x86-64-v2 or later, nor AArch64", "Name an arch to compile for.")
    return find_target(kind, archs[-1])


@dataclass(frozen=True)
class Compilation:
    """One module of `functions`, under these names. `structures` says how their arguments and results nest."""

    functions: Mapping[str, Function]
    target: Target
    structures: Mapping[str, Any] = field(default_factory=dict)

    def text(self, stage: str, locations: bool = False) -> str:
        match stage:
            case "tfc":
                return self._traced().text(locations)
            case "ad":
                return self._optimized.text(locations)
            case "stablehlo":
                return Module(lower_to_stablehlo(self._optimized)).text(locations)
            case "iree":
                return self._scheduled().text()
        raise ArgumentError(f"there is no stage {stage!r}", f"The stages are {', '.join(STAGES)}.")

    def binary(self) -> tuple[bytes, Requirements]:
        scheduled, target = self._scheduled(), self.target
        scalar_types = scheduled.scalar_types() if target.kind == "vulkan" else []
        needs = Requirements(target.kind, target.arch, scalar_types, sorted({name for name, _ in scheduled.imports}))
        return compile_module(scheduled.text(), target), needs

    def bodies(self) -> dict[str, HostFunction]:
        """The NumPy functions that the compiled code calls, by family."""
        calls = (o for f in self._optimized.functions.values() for o in f.walk() if o.op is ops.host_call)
        found: dict[str, HostFunction] = {}
        for body in (call.attributes["function"] for call in calls):
            if found.setdefault(body.family, body) != body:
                raise CompileError(f"two extension ops have the id {body.family}", "Give each an id of its own.")
        return found

    def device_code(self) -> bytes:
        """The PTX or the SPIR-V of all the kernels."""
        return compile_kernels(self._scheduled().kernels_text(), self.target)

    def _traced(self) -> Module:
        module = Module()
        module.reserved.update(self.functions)
        for name, function in self.functions.items():
            copy_function(function, module, name, public=True)
        return module

    @cached_property
    def _optimized(self) -> Module:
        module = self._traced()
        run_passes(module, OPTIMIZE)
        return module

    def _scheduled(self) -> HostModule:
        structures = {name: self.structures.get(name) for name in self.functions}
        return schedule_module(lower_to_stablehlo(self._optimized), structures, self.target)
