"""The host's part of one function: its guards and checks, its memory, and its launches."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np

from tfc.codegen.emit.kernel import Launch
from tfc.codegen.graph.nodes import Binding
from tfc.codegen.host import fuel
from tfc.codegen.host.code import HostCode, quoted
from tfc.codegen.host.control import CallHost, Repeat, Resume
from tfc.codegen.host.module import HostModule
from tfc.codegen.host.overflow import TOO_LARGE, bytes_fit
from tfc.codegen.lowering.checks import SIGNATURE_MESSAGE
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.memory import assign_slots, group_into_waves
from tfc.codegen.plan.phases import Block, Control, Failures, Phase
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.interface import (
    FAILURE_PREFIX,
    MAX_AXIS_SIZE,
    MAX_SHOWN,
    REFLECTION_KEY,
    THREADED_WORK,
    WORK_PER_LAUNCH,
    Failure,
    HostCall,
    Interface,
)
from tfc.ir.relations import at_most
from tfc.ir.types import INT64, TensorType

_MAX_WORK_TERMS = 64
_MUCH_WORK = 1 << 40
UNBOUNDED_GUESS = 100
_TYPICAL_STEPS = 64


def _work_needed(launches: int) -> int:
    """For threads to pay in one phase."""
    return THREADED_WORK + WORK_PER_LAUNCH * launches


class HostFunction:
    def __init__(self, module: HostModule, name: str, types: list[TensorType]) -> None:
        self._module = module
        self._name = name
        self._types = types
        self._code = HostCode(module)
        self._constants: dict[Buffer, int] = {}
        self._block = Block()
        # For the estimate of the work, a stand-in for each size that the arguments do not give.
        self._guesses: dict[str, Dim] = {}
        self._counts_work = False
        self._failures: list[Failure] = []
        self._calls: list[HostCall] = []
        self._alone: set[Buffer] = set()
        self._symbols = 0
        self.arguments = [Buffer(type.dtype, type.size, is_output=False) for type in types]

    def constant(self, array: np.ndarray) -> Buffer:
        buffer = Buffer(array.dtype, array.size, is_output=False)
        self._constants[buffer] = self._module.constant_offset(array.tobytes())
        return buffer

    def launch(self, launch: Launch) -> None:
        """An output that has been written before is updated in place."""
        self._counts_work |= self._module.target.kind == "cpu" and self.guessed(launch.work) != launch.work
        sizes = [launch.workgroups, launch.work, launch.other_work, *(dim for dim, _ in launch.parameters)]
        self._block.phase_that_knows(sizes + [b.size for b in launch.inputs + launch.outputs]).launches.append(launch)

    def perform(self, action: Failure | Failures | Binding, scalars: list[Buffer]) -> None:
        if isinstance(action, Failure) and action.holds:
            self._block.phase_that_knows(action.holds[1:]).guards.append(action)
            return
        self._block.phases[-1].effects.append((action, scalars))
        if isinstance(action, Binding):
            self._block.pending.add(str(action.symbol))
            self.expect({action.symbol: UNBOUNDED_GUESS if action.bound == MAX_AXIS_SIZE else action.bound})

    def expect(self, guesses: Mapping[Dim, Dim]) -> None:
        """Announce symbols that are bound as the function runs."""
        self._guesses |= {str(name): self.guessed(guess) for name, guess in guesses.items()}

    def fresh_symbol(self, meaning: str) -> Dim:
        """The space keeps it apart from the program's own."""
        self._symbols += 1
        return dims.symbol(f"{meaning} {self._symbols}")

    def guessed(self, dim: Dim) -> Dim:
        return dims.substitute(dim, self._guesses)

    def shown_by(self, guard: Failure) -> list[Dim]:
        """The sizes for its message that the caller cannot read from the arguments."""
        assert guard.holds is not None
        return list(map(dims.symbol, sorted(guard.holds.symbols & self._guesses.keys())[:MAX_SHOWN]))

    def grow(self, old: Buffer, new: Buffer) -> None:
        self._block.phase_that_knows([new.size]).growths.append((old, new))

    @contextmanager
    def region(self) -> Iterator[Block]:
        outer, self._block = self._block, Block()
        yield self._block
        self._block = outer

    def control(self, step: Control) -> None:
        self._alone.update(step.passed)
        self._block.phases[-1].then = step
        self._block.start_phase()

    def call(self, call: HostCall, operands: list[Buffer], results: list[Buffer]) -> None:
        step = CallHost(call._replace(import_name=f"call{len(self._module.imports)}"), operands, results)
        self._module.imports.append((call.function, f"util.func private {step.callee}{step.signature}"))
        self._calls.append(step.call)
        self.control(step)

    def use_lapack(self, address: Dim) -> None:
        """Define the symbol `address` as that of the table of routines. This comes before the whole body."""
        if not self._code.size.knows(address):
            self._code.size.define(address, self._code.define(self._module.load_lapack_table(), INT64))

    def finish(self, results: Sequence[Buffer], outputs: list[TensorType], structure: Any) -> None:
        code = self._code
        for condition in code.check_arguments(self._types):
            code.require(code.size.holds(condition), SIGNATURE_MESSAGE)
        for position, (buffer, type) in enumerate(zip(self.arguments, self._types)):
            code.import_view(f"%argument{position}", buffer, type)
        code.place_constants(self._constants)
        self._alone.update(results)
        self._write_block(self._block)
        views = list(map(code.export, results, outputs))
        view_types = ", ".join(["!hal.buffer_view"] * len(views))
        code.emit(f"util.return {', '.join(views)} : {view_types}" if views else "util.return")
        interface = Interface(self._types, outputs, self._failures, self._work(self._block), structure, self._calls)
        arguments = ", ".join(f"%argument{i}: !hal.buffer_view" for i in range(len(self._types)))
        attributes = f"iree.abi.stub, iree.reflection = {{{REFLECTION_KEY} = {quoted(interface.to_json())}}}"
        header = f"util.func public @{quoted(self._name)}({arguments}) -> ({view_types}) attributes {{{attributes}}}"
        self._module.functions.append(f"{header} {{\n{code.text()}\n}}")

    def _write_block(self, block: Block) -> None:
        last_use: dict[Buffer, float] = {}
        for time, phase in enumerate(block.phases):
            last_use |= dict.fromkeys(phase.buffers + phase.scalars, time)
            last_use |= dict.fromkeys(phase.needed_by_control, time + 0.5)
        for time, phase in enumerate(block.phases):
            self._write_phase(phase, {b: last_use[b] for b in phase.buffers if last_use[b] > time}, is_first=not time)
            self._check_new_sizes(phase.then.fresh if isinstance(phase.then, Repeat) else [])
            if phase.then is not None:
                phase.then.write(self._code, self._write_block)

    def _write_phase(self, phase: Phase, needed_until: dict[Buffer, float], is_first: bool) -> None:
        code = self._code
        for guard in phase.guards + self._buffer_limits(phase):
            assert guard.holds is not None
            self._fail_unless(code.size.holds(guard.holds), guard, list(map(code.size, self.shown_by(guard))))
        self._check_new_sizes(phase.buffers)
        for old, new in phase.growths:
            code.grow(old, new)
        # What outlives the phase shares memory only with what dies with it, so that the rest is freed at once.
        lasting: dict[float, list[list[Buffer]]] = defaultdict(list)
        for buffer in dict.fromkeys(buffer for buffer in phase.buffers if buffer not in code.places):
            if buffer in self._alone:
                code.place_alone(buffer)
            elif buffer in needed_until:
                lasting[needed_until[buffer]].append([buffer])
        for slots in lasting.values():
            code.place_temporaries(slots)
        waves = group_into_waves(phase.launches)
        code.place_temporaries(assign_slots(waves, code.places, phase.scalars))
        if self._counts_work and waves:
            code.count_work((launch.work for launch in phase.launches), _work_needed(len(waves)))
        if code.is_in_loop and (waves or is_first):  # Even a step that launches nothing must spend something.
            overhead = fuel.PER_DISPATCH[self._module.target.kind]
            code.spend(reduce(operator.add, map(code.size, fuel.costs(phase.launches, overhead) or [overhead])))
        if isinstance(phase.then, Resume):
            phase.then.prepare(code)
        values = code.run(waves, phase.scalars)
        phase.perform(values.__getitem__, code.size, self._fail_unless)

    def _check_new_sizes(self, buffers: list[Buffer]) -> None:
        fit = bytes_fit(self._code.size, (buffer.bytes for buffer in buffers if buffer not in self._code.places))
        if fit is not None:
            self._fail_unless(fit, TOO_LARGE, ())

    def _fail_unless(self, condition: Any, failure: Failure, shown: Sequence[Any]) -> None:
        self._code.require(condition, f"{FAILURE_PREFIX}{len(self._failures)}: {failure.message}", shown)
        self._failures.append(failure)

    def _buffer_limits(self, phase: Phase) -> list[Failure]:
        target = self._module.target
        sizes = dict.fromkeys(buffer.bytes for buffer in phase.buffers)
        fits = [at_most(size, target.max_buffer_bytes) for size in sizes if target.max_buffer_bytes]
        message = f"an array or a temporary takes over {target.max_buffer_bytes} bytes, the limit for {target.arch}"
        return [Failure("LimitError", message, "Use smaller arrays.", None, r) for r in fits if not r.decide()]

    def _work(self, block: Block) -> Dim:
        """That of a typical phase, since each one wakes the worker threads anew."""
        total: Dim = 0
        inner: Dim = 0
        for phase in block.phases:
            for launch in phase.launches:
                total += self.guessed(launch.work)
                if len(dims.terms(total)) > _MAX_WORK_TERMS:
                    return _MUCH_WORK
            inner += sum(map(self._work, phase.then.blocks if phase.then else ()))
        has_loop = any(isinstance(phase.then, Repeat) for phase in block.phases)
        needed = sum(_work_needed(len(phase.launches)) for phase in block.phases) // THREADED_WORK
        return inner + total // (needed * (_TYPICAL_STEPS if has_loop else 1))
