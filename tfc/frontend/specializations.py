"""Which sizes of a jitted function are symbolic, and the traces that have been made for it."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tfc.frontend import pytrees
from tfc.frontend.array import Array
from tfc.frontend.compile_log import CompileLog
from tfc.frontend.program import Program
from tfc.frontend.trace import SizeScope, Trace
from tfc.frontend.traced import Traced, placeholder
from tfc.ir import dims
from tfc.ir.builder import Builder, replay
from tfc.ir.dims import Shape
from tfc.ir.module import Function, Module, literal
from tfc.ir.relations import Relation
from tfc.ir.signature import Spec, check_form, match_arguments, solve
from tfc.ir.types import TensorType


@dataclass
class Specialization:
    """One trace. It serves the calls that fit `types` and meet its `assumptions`."""

    types: list[TensorType]
    assumptions: list[Relation]
    program: Program
    captured: list[Array]
    structure: pytrees.Structure

    def serves(self, shapes: Sequence[Shape]) -> bool:
        sizes, unmet = solve([type.shape for type in self.types], shapes)
        return not unmet and all(relation.substitute(sizes).decide() for relation in self.assumptions)

    def standalone(self) -> Function:
        """The traced function, with the arrays that it captured as constants."""
        function = self.program.function
        with Builder(Module(), function.name, self.types, public=True) as builder:
            constants = [literal(array._concrete("a constant")) for array in self.captured]
            return builder.finish(replay(builder, function, builder.arguments + constants))


@dataclass
class Request:
    """A call, as far as tracing is concerned. `run` calls the Python function on flat arguments."""

    name: str
    run: Callable[[list[Array]], Any]
    names: list[str]
    specs: list[Spec | None]
    weak: list[bool]
    make_program: Callable[[Function], Program]

    def trace(self, types: list[TensorType], example: dict[str, dims.Dim], reason: str) -> Specialization:
        written = [size for spec in self.specs if spec for size in spec.shape]
        scope = SizeScope({*written, *map(dims.symbol, dims.symbols(written))}, example)
        with (log := CompileLog(reason)).stage("trace"):
            trace = Trace(self.name, is_staged=True, scope=scope)
            arguments = [placeholder(trace, type, is_weak=is_weak) for type, is_weak in zip(types, self.weak)]
            traced = Traced(trace, lambda: self.run(arguments))
        program = self.make_program(traced.function)
        program.log = log
        return Specialization(types, scope.assumptions, program, traced.captured, traced.structure)


@dataclass
class Family:
    """The calls that differ only in their sizes."""

    dynamic: bool | str
    first_shapes: list[Shape]
    # Why no other family served its first call.
    reason: str
    varying: set[tuple[int, int]] = field(default_factory=set)
    traces: list[Specialization] = field(default_factory=list)

    def specialize(self, request: Request, actual: list[TensorType]) -> Specialization:
        shapes = [type.shape for type in actual]
        for name, spec, type in zip(request.names, request.specs, actual):
            if spec:
                check_form(name, spec, type)
        if found := next((trace for trace in self.traces if trace.serves(shapes)), None):
            return found
        exact = [type.with_shape(spec.shape) if spec else type for spec, type in zip(request.specs, actual)]
        match_arguments(request.names, exact, actual)
        general, example, varying = self._generalized(request, exact)
        reason = self._mismatch(request.names, actual) if self.traces else self.reason
        try:
            made = request.trace(general, example, reason)
        except Exception:
            if not example:
                raise
            # Results must not depend on the mode, and some Python works only with plain integers. A real
            # error comes again, with the numbers in it.
            made = request.trace(exact, {}, f"{reason}, and it cannot be traced with symbolic sizes")
        self.varying = varying
        # A trace that captured a value of an outer `grad` is valid for this call alone.
        if all(array._trace is None for array in made.captured):
            self.traces.append(made)
        return made

    def _mismatch(self, names: list[str], actual: list[TensorType]) -> str:
        last = self.traces[-1]
        for name, old, new in zip(names, last.types, actual):
            if any(isinstance(a, int) and a != b for a, b in zip(old.shape, new.shape)):
                return f"{name} is {new}, and was {old}"
        return f"the last trace holds only for {', '.join(map(str, last.assumptions)) or 'other sizes'}"

    def _generalized(
        self, request: Request, exact: list[TensorType]
    ) -> tuple[list[TensorType], dict[str, dims.Dim], set[tuple[int, int]]]:
        taken = set(dims.symbols(size for type in exact for size in type.shape))
        types, varying = [], set(self.varying)
        example: dict[str, dims.Dim] = {}
        for i, (type, first) in enumerate(zip(exact, self.first_shapes)):
            shape = list(type.shape)
            for axis, size in enumerate(() if request.specs[i] or not self.dynamic else type.shape):
                if self.dynamic is True or size != first[axis] or (i, axis) in varying:
                    name = re.sub(r"\W+", "_", f"{request.names[i]}_{axis}", flags=re.ASCII).replace("__", "_")
                    while name in taken:
                        name += "_"
                    taken.add(name)
                    varying.add((i, axis))
                    example[name], shape[axis] = size, dims.symbol(name)
            types.append(type.with_shape(shape))
        return types, example, varying
