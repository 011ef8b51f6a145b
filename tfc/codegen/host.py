"""The host's part of one function: its guards and checks, and its launches, in phases.

A phase runs without the host looking at any value. It ends where a size that depends on data is first needed, so
a function without such sizes has one phase, and its guards all come before any kernel.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfc.codegen.graph import Binding
from tfc.codegen.host_code import HostCode, quoted
from tfc.codegen.host_module import HostModule
from tfc.codegen.kernel.function import Launch
from tfc.codegen.lowering.checks import SIGNATURE_MESSAGE
from tfc.codegen.views import Buffer
from tfc.codegen.workspace import assign_slots, group_into_waves
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.interface import FAILURE_PREFIX, MAX_AXIS_SIZE, MAX_SHOWN, REFLECTION_KEY, Failure, Interface
from tfc.ir.relations import at_most
from tfc.ir.types import TensorType

_MAX_WORK_TERMS = 64
_MUCH_WORK = 1 << 40
_UNBOUNDED_GUESS = 1000


@dataclass
class _Phase:
    guards: list[Failure] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    # What is done after the launches, with the scalars that it reads.
    effects: list[tuple[Failure | Binding, list[Buffer]]] = field(default_factory=list)

    @property
    def buffers(self) -> list[Buffer]:
        return [buffer for launch in self.launches for buffer in launch.inputs + launch.outputs]

    @property
    def scalars(self) -> list[Buffer]:
        return list(dict.fromkeys(buffer for _, buffers in self.effects for buffer in buffers))


class HostFunction:
    def __init__(self, module: HostModule, name: str, types: list[TensorType]) -> None:
        self._module = module
        self._name = name
        self._types = types
        self._code = HostCode(module)
        self._constants: dict[Buffer, int] = {}
        self._phases = [_Phase()]
        self._pending: set[str] = set()
        # For the estimate of the work, a stand-in for each size that depends on data.
        self._guesses: dict[str, Dim] = {}
        self._failures: list[Failure] = []
        self.arguments = [Buffer(type.dtype, type.size, is_output=False) for type in types]

    def constant(self, array: np.ndarray) -> Buffer:
        buffer = Buffer(array.dtype, array.size, is_output=False)
        self._constants[buffer] = self._module.constant_offset(array.tobytes())
        return buffer

    def launch(self, launch: Launch) -> None:
        """An output that has been written before is updated in place."""
        sizes = [launch.workgroups, *(dim for dim, _ in launch.parameters)]
        self._phase_that_knows(sizes + [b.size for b in launch.inputs + launch.outputs]).launches.append(launch)

    def perform(self, action: Failure | Binding, scalars: list[Buffer]) -> None:
        if isinstance(action, Failure) and action.holds:
            self._phase_that_knows(action.holds[1:]).guards.append(action)
            return
        self._phases[-1].effects.append((action, scalars))
        if isinstance(action, Binding):
            self._pending.add(str(action.symbol))
            guess = _UNBOUNDED_GUESS if action.bound == MAX_AXIS_SIZE else action.bound
            self._guesses[str(action.symbol)] = dims.substitute(guess, self._guesses)

    def _phase_that_knows(self, sizes: Sequence[Dim]) -> _Phase:
        if self._pending and not self._pending.isdisjoint(dims.symbols(sizes)):
            self._phases.append(_Phase())
            self._pending = set()
        return self._phases[-1]

    def finish(self, results: Sequence[Buffer], outputs: list[TensorType], structure: Any) -> None:
        code = self._code
        for condition in code.check_arguments(self._types):
            code.require(code.size.holds(condition), SIGNATURE_MESSAGE)
        for position, (buffer, type) in enumerate(zip(self.arguments, self._types)):
            code.import_argument(position, buffer, type)
        code.place_constants(self._constants)
        last_phase = {buffer: phase for phase in self._phases for buffer in phase.buffers + phase.scalars}
        for phase in self._phases:
            self._write_phase(phase, set(results), [b for b in phase.buffers if last_phase[b] is not phase])
        views = list(map(code.export, results, outputs))
        view_types = ", ".join(["!hal.buffer_view"] * len(views))
        code.emit(f"util.return {', '.join(views)} : {view_types}" if views else "util.return")
        interface = Interface(self._types, outputs, self._failures, self._work(), structure)
        arguments = ", ".join(f"%argument{i}: !hal.buffer_view" for i in range(len(self._types)))
        attributes = f"iree.abi.stub, iree.reflection = {{{REFLECTION_KEY} = {quoted(interface.to_json())}}}"
        header = f"util.func public @{quoted(self._name)}({arguments}) -> ({view_types}) attributes {{{attributes}}}"
        self._module.functions.append(f"{header} {{\n{code.text()}\n}}")

    def _write_phase(self, phase: _Phase, results: set[Buffer], needed_later: list[Buffer]) -> None:
        code = self._code
        for guard in phase.guards + self._buffer_limits(phase):
            assert guard.holds is not None
            measured = sorted(guard.holds.symbols & self._guesses.keys())[:MAX_SHOWN]
            self._fail_unless(code.size.holds(guard.holds), guard, [code.size(dims.symbol(name)) for name in measured])
        for buffer in dict.fromkeys(phase.buffers):
            if buffer in results and buffer not in code.places:
                code.place_result(buffer)
        waves = group_into_waves(phase.launches)
        code.place_temporaries(assign_slots(waves, code.places, needed_later + phase.scalars))
        values = code.run(waves, phase.scalars)
        for action, (first, *shown) in phase.effects:
            if isinstance(action, Binding):
                code.size.define(action.symbol, values[first])
            else:
                self._fail_unless(values[first], action, [values[buffer] for buffer in shown])

    def _fail_unless(self, condition: Any, failure: Failure, shown: Sequence[Any]) -> None:
        self._code.require(condition, f"{FAILURE_PREFIX}{len(self._failures)}: {failure.message}", shown)
        self._failures.append(failure)

    def _buffer_limits(self, phase: _Phase) -> list[Failure]:
        target = self._module.target
        sizes = dict.fromkeys(buffer.bytes for buffer in phase.buffers)
        fits = [at_most(size, target.max_buffer_bytes) for size in sizes if target.max_buffer_bytes]
        message = f"an array or a temporary takes over {target.max_buffer_bytes} bytes, the limit for {target.arch}"
        return [Failure("LimitError", message, "Use smaller arrays.", None, r) for r in fits if not r.decide()]

    def _work(self) -> Dim:
        total: Dim = 0
        for launch in (launch for phase in self._phases for launch in phase.launches):
            total += dims.substitute(launch.work, self._guesses)
            if len(dims.terms(total)) > _MAX_WORK_TERMS:
                return _MUCH_WORK
        return total
