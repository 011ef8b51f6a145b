"""The stages of the compiler, from traced functions to text or to a binary."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tfc.codegen.host.module import HostModule
from tfc.codegen.lowering import lower_to_stablehlo
from tfc.codegen.reuse import can_reuse, compile_reusing
from tfc.codegen.stages import generate, text_after
from tfc.codegen.toolchain import cache
from tfc.codegen.toolchain.compiler import cache_key, compile_kernels, compile_module
from tfc.codegen.toolchain.target import Target, check_kind, cuda_target_for, find_target
from tfc.frontend.driver.compile_log import CompileLog
from tfc.ir import ops
from tfc.ir.builder import copy_function
from tfc.ir.errors import ArgumentError, CompileError, DeviceError
from tfc.ir.locks import cached_property
from tfc.ir.module import Function, Module
from tfc.ir.ops.custom import HostFunction
from tfc.ir.source import PACKAGE_FOLDER
from tfc.passes.ad.careful import Form
from tfc.passes.debugging.mode import checks_nan
from tfc.passes.debugging.observers import refuse_callbacks
from tfc.passes.pipeline import for_compiling, run_passes
from tfc.runtime.device import Requirements, survey

STAGES = ("tfc", "ad", "stablehlo", "plan", "iree")


def resolve_target(kind: str, arch: str | None = None) -> Target:
    """Without an arch, that of this machine's device, but for CUDA one that suits most. Compiling needs no GPU."""
    check_kind(kind)
    if arch not in (None, "host"):
        return find_target(kind, arch)
    if kind == "cuda":
        capabilities = [device.capability for device in survey(kind)[0]] if arch == "host" else []
        return cuda_target_for(min(capabilities, default=80))
    found, _ = survey(kind)
    archs = found[0].archs if found else ("any",)
    if not archs:
        raise DeviceError("this processor is neither x86-64-v2 or later, nor AArch64", "Name an arch to compile for.")
    return find_target(kind, archs[-1])


def requirements_of(module: HostModule) -> Requirements:
    target, imported = module.backend.target, sorted({name for name, _ in module.imports})
    return Requirements(target.kind, target.arch, module.scalar_types(), imported)


def _describe_installation() -> str:
    """It changes with any file of tfc, in a checkout too, where the version does not."""
    files = sorted((str(file), file.stat()) for file in Path(PACKAGE_FOLDER).rglob("*.py"))
    return str([(name, status.st_size, status.st_mtime_ns) for name, status in files])


# Read now, since the files may be replaced while this process still runs the old ones.
_INSTALLATION = _describe_installation()


@dataclass(frozen=True)
class Compilation:
    """One module of `functions`, under these names. `structures` says how their arguments and results nest."""

    functions: Mapping[str, Function]
    target: Target
    structures: Mapping[str, Any] = field(default_factory=dict)
    log: CompileLog = field(default_factory=CompileLog)
    form: Form = Form.QUICK
    # An artefact does not, so that its bytes never depend on what the cache holds.
    reuses_routines: bool = False
    is_artefact: bool = False
    with_nan_check: bool = field(default_factory=checks_nan)

    def text(self, stage: str, locations: bool = False) -> str:
        match stage:
            case "tfc":
                return self._traced().text(locations)
            case "ad":
                return self._optimized.text(locations)
            case "stablehlo":
                return Module(lower_to_stablehlo(self._optimized)).text(locations)
            case "plan":
                return text_after("plan-memory", lower_to_stablehlo(self._optimized), self.target)
            case "iree":
                return self._generated().text()
        raise ArgumentError(f"there is no stage {stage!r}", f"The stages are {', '.join(STAGES)}.")

    def binary(self) -> tuple[bytes, Requirements]:
        """The cache holds a module by IREE's input, and by the trace a note that leads to it without the passes."""
        if self.is_artefact and self._module.objects:
            refuse_callbacks(self._optimized)
        with self.log.stage("cache"):
            trace_key = self._trace_key()
            key, *needs = json.loads((trace_key and cache.read(trace_key)) or "[null]")
            binary = key and cache.read(key)
        if not binary:
            binary, key, needs = self._compile()
            if trace_key:
                cache.write(trace_key, json.dumps([key, *needs]).encode())
        self.log.report(self.functions, self.target)
        return binary, Requirements(*needs)

    def _trace_key(self) -> str | None:
        """None if the trace refers to Python's objects, such as rules, which its text does not show."""
        if self._module.objects:
            return None
        parts = [_INSTALLATION, np.__version__, self.target, self.structures, self.form, self.with_nan_check]
        return cache_key("\0".join(map(str, [*parts, self._module.text(locations=True)])), self.target)

    def _compile(self) -> tuple[bytes, str, Any]:
        module, target = self._generated(), self.target
        key = cache_key(text := module.text(), target)
        if (binary := cache.read(key)) is None:
            with self.log.stage("IREE"):
                reuses = self.reuses_routines and can_reuse(target)
                binary = compile_reusing(module, target) if reuses else compile_module(text, target)
            cache.write(key, binary)
        return binary, key, requirements_of(module)

    def bodies(self) -> dict[str, HostFunction]:
        """The NumPy functions that the compiled code calls, by family."""
        functions = self._optimized.functions.values() if self._module.objects else ()
        calls = (o for f in functions for o in f.walk() if o.op is ops.host_call)
        found: dict[str, HostFunction] = {}
        for body in (call.attributes["function"] for call in calls):
            if found.setdefault(body.family, body) != body:
                raise CompileError(f"two extension ops have the id {body.family}", "Give each an id of its own.")
        return found

    def device_code(self) -> bytes:
        """The PTX or the SPIR-V of all the kernels."""
        return compile_kernels(self._generated().kernels_text(), self.target)

    def _traced(self) -> Module:
        module = Module()
        module.reserved.update(self.functions)
        for name, function in self.functions.items():
            copy_function(function, module, name, public=True)
        return module

    @cached_property
    def _module(self) -> Module:
        """The passes change it."""
        return self._traced()

    @cached_property
    def _optimized(self) -> Module:
        with self.log.stage("passes"):
            run_passes(self._module, for_compiling(self.form, self.with_nan_check))
        return self._module

    def stablehlo(self) -> Any:
        optimized = self._optimized
        with self.log.stage("StableHLO"):
            return lower_to_stablehlo(optimized)

    def _generated(self) -> HostModule:
        lowered = self.stablehlo()
        with self.log.stage("kernels"):
            return generate(lowered, self.target, self.structures)
