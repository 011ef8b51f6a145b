"""A traced function on its way through the compiler."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tfc.codegen.compiler import compile_module
from tfc.codegen.cpu.target import host_target
from tfc.codegen.lowering import lower_to_stablehlo
from tfc.codegen.schedule import schedule_module
from tfc.ir import ops
from tfc.ir.builder import Builder, copy_function
from tfc.ir.errors import ArgumentError
from tfc.ir.module import Function, Module
from tfc.ir.ops.calls import inexact_positions
from tfc.ir.types import Axes, TensorType, other_axes
from tfc.passes.pipeline import OPTIMIZE, run_passes
from tfc.runtime.executable import EntryPoint, Executable

STAGES = ("tfc", "ad", "stablehlo", "iree")


def text_at_stage(
    stage: str, functions: Mapping[str, Function], structures: Mapping[str, Any], locations: bool = False
) -> str:
    """One module of `functions`, under these names, as far through the compiler as `stage`."""
    if stage not in STAGES:
        raise ArgumentError(f"there is no stage {stage!r}", f"The stages are {', '.join(STAGES)}.")
    module = Module()
    module.reserved.update(functions)
    for name, function in functions.items():
        copy_function(function, module, name, public=True)
    if stage != "tfc":
        run_passes(module, OPTIMIZE)
    if stage in ("tfc", "ad"):
        return module.text(locations)
    stablehlo = lower_to_stablehlo(module)
    if stage == "stablehlo":
        return Module(stablehlo).text(locations)
    return schedule_module(stablehlo, {name: structures.get(name) for name in functions}, host_target())


def compile_functions(functions: Mapping[str, Function], structures: Mapping[str, Any]) -> bytes:
    return compile_module(text_at_stage("iree", functions, structures), host_target())


def wrap_request(request: ops.Op, callee: Function, wrt: Axes, of: Axes) -> Function:
    """A function, in a module of its own, that does nothing but make this request."""
    inputs, outputs = callee.input_types, callee.output_types
    fixed = [inputs[i] for i in other_axes(len(inputs), wrt if request is ops.linear_transpose else ())]
    seeds = [inputs[i] for i in wrt] if request is ops.jvp else [outputs[i] for i in of]
    with Builder(Module(), f"{callee.name}_{request.name}", fixed + seeds) as builder:
        return builder.finish(request(*builder.arguments, callee=callee, wrt=wrt, of=of))


class Program:
    """Compiled when it is first run. Its derivatives are programs too."""

    def __init__(self, function: Function, on_compile: Callable[[], None] = lambda: None) -> None:
        self.function = function
        self._on_compile = on_compile
        self._entry: EntryPoint | None = None
        self._derived: dict[tuple[ops.Op, Axes], Program] = {}
        self._lock = threading.Lock()

    def entry_point(self) -> EntryPoint:
        with self._lock:
            if self._entry is None:
                self._entry = Executable(compile_functions({"main": self.function}, {})).functions["main"]
                self._on_compile()
            return self._entry

    def run(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        types = [TensorType(array.dtype, array.shape) for array in arrays]
        return self.entry_point().bind(types, [str(i) for i in range(len(arrays))])(arrays)

    def derived(self, request: ops.Op, wrt: Axes) -> Program:
        with self._lock:
            if (request, wrt) not in self._derived:
                wrapper = wrap_request(request, self.function, wrt, inexact_positions(self.function.output_types))
                self._derived[request, wrt] = Program(wrapper, self._on_compile)
            return self._derived[request, wrt]
