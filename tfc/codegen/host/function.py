"""The stage that writes plans as the input of IREE: for each function its guards, its memory and its launches."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

from tfc.codegen.emit.register import I64, Register
from tfc.codegen.host import control, support
from tfc.codegen.host.code import HostCode, quoted
from tfc.codegen.host.deferred import DeferredCode
from tfc.codegen.host.immediate import ImmediateCode
from tfc.codegen.host.module import HostModule
from tfc.codegen.host.overflow import TOO_LARGE, bytes_fit
from tfc.codegen.lowering.checks import SIGNATURE_MESSAGE
from tfc.codegen.plan.backend import Backend
from tfc.codegen.plan.estimates import shown_by
from tfc.codegen.plan.launch import LAPACK_TABLE, costs
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.memory import Plan
from tfc.codegen.plan.phases import Block, Function, Invoke, Loop, Phase, Resume, Switch
from tfc.ir import dims
from tfc.ir.interface import FAILURE_PREFIX, HOST_MODULE, REFLECTION_KEY, Failure, HostCall, Interface
from tfc.ir.lapack import LIBRARY

_VIEW = "!hal.buffer_view"


def emit(plans: Iterable[Plan], backend: Backend, structures: Mapping[str, Any] = {}) -> HostModule:
    """`structures` gives functions the nesting that their interfaces record."""
    module = HostModule(backend)
    for plan in plans:
        writer, (*callees, public) = _PlanWriter(module, plan), plan.schedule.functions
        for callee in callees:
            writer.write_callee(callee)
        writer.write_public(public, structures.get(public.name))
    return module


class _PlanWriter:
    def __init__(self, module: HostModule, plan: Plan) -> None:
        self._module, self._schedule, self._allocations = module, plan.schedule, plan.allocations
        self._failures, self._calls = list[Failure](), list[HostCall]()

    def _name_of(self, callee: Function) -> str:
        return quoted(f"tfc.{self._schedule.functions[-1].name}.{callee.name}")

    def write_public(self, function: Function, structure: Any) -> None:
        self._start(function)
        for condition in self._code.check_arguments(function.inputs):
            self._code.require(self._code.size.holds(condition), SIGNATURE_MESSAGE)
        self._code.begin()
        self._write_body(function)
        self._code.drain()
        rest = self._write_return(function, [], [])
        interface = Interface(function.inputs, function.outputs, self._failures, 0, structure, self._calls)
        attributes = f"iree.abi.stub, iree.reflection = {{{REFLECTION_KEY} = {quoted(interface.to_json())}}}"
        self._finish(f"public @{quoted(function.name)}{rest}", attributes)

    def write_callee(self, function: Function) -> None:
        self._start(function)
        code, symbols = self._code, [f"%symbol{i}" for i in range(len(function.symbols))]
        code.state = [f"%state{i}" for i in range(len(code.state_types))]
        declared = [f"{name}: i64" for name in symbols] + list(map("{}: {}".format, code.state, code.state_types))
        for symbol, name in zip(function.symbols, symbols):
            code.size.define(symbol, Register(code, name, I64))
        with code.loop_body():  # Its caller may be a loop, whose fuel it must not refill.
            self._write_body(function)
        rest = self._write_return(function, declared, code.state_types)
        self._finish(f"private @{self._name_of(function)}{rest}", "inlining_policy = #util.inline.never")

    def _start(self, function: Function) -> None:
        code = (ImmediateCode if self._module.backend.shares_memory else DeferredCode)(self._module)
        self._code: HostCode = code
        sources = (self._module.backend.write(x) for phase in function.body.walk() for x in phase.launches)
        needed = dims.symbols(size for source in sources for size, _ in source.parameters)
        if str(LAPACK_TABLE) in needed:
            if (LIBRARY, support.LAPACK_TABLE) not in self._module.imports:
                self._module.imports.append((LIBRARY, support.LAPACK_TABLE))
            code.size.define(LAPACK_TABLE, code.define("util.global.load immutable @tfc.lapack : i64", I64))

    def _write_body(self, function: Function) -> None:
        code = self._code
        for position, (buffer, type) in enumerate(zip(function.arguments, function.inputs)):
            code.import_view(f"%argument{position}", buffer, type)
        code.place_constants(dict.fromkeys(buffer for phase in function.body.walk() for buffer in phase.buffers))
        self._write_block(function.body)

    def _write_return(self, function: Function, more_arguments: list[str], state_types: Sequence[str]) -> str:
        """Gives its arguments and the types of its results."""
        code = self._code
        values = [*map(code.export, function.results, function.outputs), *code.state[: len(state_types)]]
        types = ", ".join([*[_VIEW] * len(function.results), *state_types])
        code.emit(f"util.return {', '.join(values)} : {types}" if values else "util.return")
        declared = [f"%argument{i}: {_VIEW}" for i in range(len(function.inputs))] + more_arguments
        return f"({', '.join(declared)}) -> ({types})"

    def _finish(self, header: str, attributes: str) -> None:
        self._module.functions.append(f"util.func {header} attributes {{{attributes}}} {{\n{self._code.text()}\n}}")

    def _write_block(self, block: Block) -> None:
        for phase in block.phases:
            self._write_phase(phase, is_first=phase is block.phases[0])
            match phase.then:
                case Switch() as switch:
                    control.write_switch(switch, self._code, self._write_block)
                case Loop() as loop:
                    self._check_sizes(loop.fresh)
                    control.write_loop(loop, self._code, self._write_block)
                case Resume() as resume:
                    control.write_resume(resume, self._code, self._write_block)
                case Invoke() as call:
                    self._write_call(call)

    def _write_phase(self, phase: Phase, is_first: bool) -> None:
        code, (limits, new, alone, *_, lodgers) = self._code, self._allocations[phase]
        for guard in phase.guards + limits:
            assert guard.holds is not None
            holds = code.size.holds(guard.holds)
            self._fail_unless(holds, guard, list(map(code.size, shown_by(guard, self._schedule.bound))))
        self._check_sizes(new)
        for old, longer in phase.growths:
            code.grow(old, longer)
        for buffer in alone:
            code.place_alone(buffer)
        code.places |= {lodger: code.places[host] for lodger, host in lodgers.items()}
        public = self._schedule.functions[-1]
        values = code.run_whole(public, self._allocations[phase]) if public.body.phases == [phase] else None
        if values is None:
            values = self._run(phase, is_first)
        control.act_on(phase.reads, values.__getitem__, code.size, self._fail_unless)

    def _run(self, phase: Phase, is_first: bool) -> dict[Buffer, Register]:
        code, waves = self._code, self._allocations[phase].waves
        for slots in self._allocations[phase].workspaces:
            code.place_temporaries(slots)
        if code.is_in_loop and (waves or is_first):  # Even a step that launches nothing must spend something.
            overhead = self._module.backend.dispatch_cycles
            code.spend(reduce(operator.add, map(code.size, costs(phase.launches, overhead) or [overhead])))
        if isinstance(phase.then, Resume):
            code.size.define(phase.then.fuel, code.fuel_for_loop())
            code.size.define(phase.then.resumes, code.integer(0))
        public = self._schedule.functions[-1]
        return code.run(waves, phase.scalars, public.results if phase is public.body.phases[-1] else ())

    def _write_call(self, call: Invoke) -> None:
        code, callee, imports = self._code, call.callee, self._module.imports
        state_types = () if isinstance(callee, HostCall) else code.state_types
        inputs = [*[_VIEW] * len(call.passed), *["i64"] * len(call.symbols), *state_types]
        outputs = [*[_VIEW] * len(call.results), *state_types]
        signature = f"({', '.join(inputs)}) -> ({', '.join(outputs)})"
        if isinstance(callee, HostCall):
            self._calls.append(callee._replace(import_name=f"call{len(imports)}"))
            name = f"{HOST_MODULE}.call{len(imports)}"
            imports.append((callee.function, f"util.func private @{name}{signature}"))
            code.drain()
        else:
            name = self._name_of(callee)
        sizes = [code.size(symbol).name for symbol in call.symbols]
        arguments = [*map(code.export, call.passed, callee.inputs), *sizes, *code.state[: len(state_types)]]
        results = [code.fresh_name() for _ in outputs]
        assigned = f"{', '.join(results)} = " if results else ""
        code.emit(f"{assigned}util.call @{name}({', '.join(arguments)}) : {signature}")
        code.state = results[len(call.results) :]
        if isinstance(callee, HostCall):
            code.begin()
        for view, buffer, type in zip(results, call.results, callee.outputs):
            code.import_view(view, buffer, type)

    def _check_sizes(self, buffers: list[Buffer]) -> None:
        if (fit := bytes_fit(self._code.size, (buffer.bytes for buffer in buffers))) is not None:
            self._fail_unless(fit, TOO_LARGE, ())

    def _fail_unless(self, condition: Register, failure: Failure, shown: Sequence[Register]) -> None:
        self._code.require(condition, f"{FAILURE_PREFIX}{len(self._failures)}: {failure.message}", shown)
        self._failures.append(failure)
