"""A whole loop as one kernel, which runs the launches of its steps and does the host's work between them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import I64, Register, select
from tfc.codegen.host.control import act_on
from tfc.codegen.loops.pausing import RUNNING, Pausing
from tfc.codegen.loops.steps import Cell, Steps
from tfc.codegen.plan.estimates import shown_by
from tfc.codegen.plan.launch import Launch, costs
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.phases import Block, Exit, LoopKernel, Phase, Resume, Switch
from tfc.codegen.sizes import SizeCalculator
from tfc.ir.dims import Dim
from tfc.ir.interface import Failure


def exits_of(switch: Switch) -> list[Exit]:
    """The work of a step includes that of a loop inside it. So where the one is small, the other is too."""
    return switch.exits[:1] if switch.is_by_work else switch.exits


@dataclass(eq=False)
class WholeLoop(LoopKernel):
    steps: type[Steps]
    # It starts with the scalars that last over a pause. Then come the areas: of temporaries, and of carried values.
    workspace: Buffer
    scalars: int
    areas: dict[Buffer, Dim]
    # Next values that their kernels write straight into those areas.
    direct: set[Buffer]
    failures: list[Failure]
    # Which of those has happened, and the numbers for its message.
    status: list[Buffer]
    # If it pauses: the symbols of its fuel and of whether it resumes, and where it leaves the rest.
    fuel: tuple[Dim, Dim] | None
    fuel_left: Buffer | None
    has_inner_pauses: bool
    # The symbols that are bound inside it, and all that its function has bound by then.
    bound: frozenset[str]
    known: frozenset[str]

    def describe(self) -> str:
        return "loop that pauses" if self.fuel else "short loop"

    def write(self, code: Any) -> Source:
        return _LoopWriter(self.steps(code), self).write()


class _LoopWriter:
    def __init__(self, steps: Steps, kernel: WholeLoop) -> None:
        self._steps, self._code, self._kernel = steps, (code := steps.code), kernel
        self._size = SizeCalculator(code.integer, select, code.wide_symbol)
        # Of the buffers that are not always in one place.
        self._addresses: dict[Buffer, Register] = {}
        self._status, self._stops = code.variable(RUNNING), 0
        fuel, resumes = map(self._size, kernel.fuel or (0, 0))
        slots = (Cell(steps, code.address_of(kernel.workspace) + 8 * i, I64) for i in range(kernel.scalars))
        self._pausing = Pausing(code, slots, fuel, resumes != 0, kernel.has_inner_pauses)

    def write(self) -> Source:
        code, kernel, loop, size, pausing = self._code, self._kernel, self._kernel.loop, self._size, self._pausing
        homes = list(map(code.address_of, loop.results))
        moving = [i for i, buffer in enumerate(loop.carried) if buffer in kernel.areas]
        with code.when(~pausing.resumes), size.scope():
            for i, (first, result) in enumerate(zip(loop.initial, loop.results)):
                if first is not result and i not in moving:
                    self._copy(self._address(first), homes[i], loop.carried[i])
        areas = {i: self._address(loop.carried[i]) for i in moving}
        places = {i: pausing.variable(self._address(loop.initial[i])) for i in moving}
        counters = {counter: pausing.variable(size(counter.first)) for counter in loop.counters}

        def define_counters() -> None:
            for counter, variable in counters.items():
                size.define(counter.symbol, variable.value)

        def holds() -> Register:
            with size.scope():
                define_counters()
                return size.holds(loop.holds)

        def goes_on() -> Register:
            is_due = holds() & (self._status.value == RUNNING)
            return is_due & (pausing.fuel.value >= 0) if kernel.fuel else is_due

        with code.repeat_while(goes_on), size.scope():
            define_counters()
            spare = {i: select(place.value == homes[i], areas[i], homes[i]) for i, place in places.items()}
            following = loop.step.buffers
            self._addresses |= {b: places[i].value if i in places else homes[i] for i, b in enumerate(loop.carried)}
            self._addresses |= {following[i]: spare[i] for i in moving if following[i] in kernel.direct}
            with self._block(loop.step.block):
                for i, place in places.items():
                    if following[i] not in kernel.direct:
                        self._copy(self._address(following[i]), spare[i], loop.carried[i])
                    place.value = spare[i]
                for counter, variable in counters.items():
                    variable.value = size(counter.next)
                pausing.spend([code.integer(self._steps.per_launch)])
        is_unfinished = holds()
        for i, place in places.items():
            with code.when(~is_unfinished & (place.value != homes[i])), size.scope():
                self._copy(place.value, homes[i], loop.carried[i])
        if kernel.status:
            self._cell(kernel.status[0]).store(self._status.value)
        if kernel.fuel_left:
            is_paused = is_unfinished & (self._status.value <= RUNNING)
            self._cell(kernel.fuel_left).store(pausing.save(self._status.value, is_paused))
        return self._steps.finish()

    def _address(self, buffer: Buffer) -> Register:
        if buffer in self._addresses:
            return self._addresses[buffer]
        if buffer in self._kernel.areas:
            return self._code.address_of(self._kernel.workspace) + self._size(self._kernel.areas[buffer])
        return self._code.address_of(buffer)

    def _copy(self, source: Register, destination: Register, like: Buffer) -> None:
        self._steps.copy(source, destination, like.dtype, self._size(like.size))

    def _cell(self, scalar: Buffer) -> Cell:
        return Cell(self._steps, self._address(scalar), scalar.dtype)

    @contextmanager
    def _block(self, block: Block) -> Iterator[None]:
        """What is written inside runs after `block`, unless that has failed or paused."""
        outer, size = dict(self._addresses), self._size
        with size.scope(), ExitStack() as unless_stopped:
            for phase in block.phases:
                stops = self._stops
                for guard in phase.guards:
                    assert guard.holds is not None
                    self._check(size.holds(guard.holds), guard, list(map(size, shown_by(guard, self._kernel.known))))
                stops = self._skip_rest_if_stopped(unless_stopped, stops)
                if isinstance(phase.then, Resume):
                    self._run_up_to_inner_loop(phase, phase.then)
                else:
                    self._call_all(phase.launches)
                    act_on(phase.reads, self._read, size, self._check)
                stops = self._skip_rest_if_stopped(unless_stopped, stops)
                if isinstance(phase.then, Switch):
                    self._branch(phase.then)
                    self._skip_rest_if_stopped(unless_stopped, stops)
            yield
        self._addresses = outer

    def _skip_rest_if_stopped(self, stack: ExitStack, known_stops: int) -> int:
        if self._stops > known_stops:
            stack.enter_context(self._code.when(self._status.value == RUNNING))
        return self._stops

    def _run_up_to_inner_loop(self, phase: Phase, inner: Resume) -> None:
        pausing, size = self._pausing, self._size
        self._call_all(phase.launches[:-1])
        place, *given = pausing.reach_inner_loop()
        for symbol, value in zip((inner.fuel, inner.resumes), given):
            size.define(symbol, value)
        self._call(phase.launches[-1])
        act_on(phase.reads, self._read, size, self._check)
        left = size(inner.left)
        with pausing.unless_seeking():
            pausing.fuel.value = left
        self._status.value = select((left < 0) & (self._status.value == RUNNING), place, self._status.value)
        self._stops += 1

    def _call_all(self, launches: list[Launch]) -> None:
        usual: list[Launch] = []
        for launch in launches:
            if launch.is_alternative:
                usual[-1] = replace(usual[-1], workgroups=usual[-1].workgroups + launch.workgroups)
            else:
                usual.append(launch)
        for launch in usual:
            self._call(launch)
        if self._kernel.fuel:
            spent = list(map(self._size, costs(launches, self._steps.per_launch)))
            with self._pausing.unless_seeking():
                self._pausing.spend(spent)

    def _call(self, launch: Launch) -> None:
        addresses = list(map(self._address, launch.buffers))
        with self._pausing.unless_seeking(), self._size.scope():
            self._steps.run(launch, addresses, self._size)

    def _read(self, scalar: Buffer) -> Register:
        return self._pausing.read(self._cell(scalar))

    def _check(self, holds: Register, failure: Failure, shown: list[Register]) -> None:
        with self._code.when(~holds & (self._status.value == RUNNING)):
            self._status.value = self._kernel.failures.index(failure)
            for buffer, value in zip(self._kernel.status[1:], shown):
                self._cell(buffer).store(value)
        self._stops += 1

    def _branch(self, switch: Switch) -> None:
        results, exits = [self._code.variable(0) for _ in switch.results], exits_of(switch)
        choice = self._size(switch.choice if exits[1:] else 0)
        for number, exit in enumerate(exits):
            with self._code.when(choice == number), self._block(exit.block):
                for result, buffer in zip(results, exit.buffers):
                    result.value = self._address(buffer)
        self._addresses |= {buffer: result.value for buffer, result in zip(switch.results, results)}
