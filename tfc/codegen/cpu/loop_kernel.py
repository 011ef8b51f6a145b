"""A whole loop as one kernel, which calls the routines of its steps and does the host's work between them.

A step of the host code costs a microsecond and its allocations, which is far more than a small step computes.
Unless the loop is known to be short, its kernel pauses now and then, so that Ctrl-C can stop it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial

from tfc.codegen.cpu.kernel import CpuKernel, call
from tfc.codegen.cpu.memory import CACHE_LINE, first_lanes, pointer_at
from tfc.codegen.cpu.pausing import RUNNING, Pausing
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.kernel import Launch, split_words
from tfc.codegen.emit.register import I64, U8, Register, select
from tfc.codegen.graph.nodes import Binding
from tfc.codegen.host import fuel
from tfc.codegen.host.control import Exit, Repeat, Resume, Switch
from tfc.codegen.host.function import HostFunction
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.phases import Block, Failures, Phase
from tfc.codegen.sizes import SizeCalculator
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.interface import MAX_FUEL, THREADED_WORK, Failure
from tfc.ir.relations import at_most

# A dispatch takes 32 buffers and 64 words, and LLVM's time grows faster than a kernel's length.
_MAX_BUFFERS, _MAX_SYMBOLS, _MAX_LAUNCHES = 24, 30, 200
_COPY = "@copy"
# Cycles up to which a whole loop is not worth pausing: some milliseconds.
_SHORT = 1 << 24


class _EitherWay(Switch):
    """One loop twice: as a kernel for steps that turn out small, and on the host, with threads, for the others."""


def run_loop(host: HostFunction, target: Target, loop: Repeat) -> None:
    if not _fits_a_kernel(loop):
        host.control(loop)
        return
    work = sum(host.guessed(launch.work) for phase in loop.step.block.walk() for launch in phase.launches)
    is_small = at_most(work, THREADED_WORK).decide()
    if is_small is None:
        with host.region() as in_kernel:
            _LoopKernel(host, target, loop).run()
        with host.region() as on_host:
            host.control(loop)
        results = loop.results + loop.fresh
        exits = [Exit(block, (), results) for block in (in_kernel, on_host)]
        host.control(_EitherWay(dims.minimum(work // THREADED_WORK, 1), exits, (), results))
    elif is_small:
        _LoopKernel(host, target, loop).run()
    else:
        host.control(loop)


def _exits(switch: Switch) -> list[Exit]:
    """The work of a step includes that of a loop inside it. So where the one is small, the other is too."""
    return switch.exits[:1] if isinstance(switch, _EitherWay) else switch.exits


def _phases(block: Block) -> Iterator[Phase]:
    for phase in block.phases:
        yield phase
        for exit in _exits(phase.then) if isinstance(phase.then, Switch) else ():
            yield from _phases(exit.block)


def _fits_a_kernel(loop: Repeat) -> bool:
    """A kernel can neither allocate nor call the host, so all its buffers must have their sizes beforehand."""
    phases = list(_phases(loop.step.block))
    switches = [phase.then for phase in phases if isinstance(phase.then, Switch)]
    if loop.finals or any(phase.growths or not isinstance(phase.then, Switch | Resume | None) for phase in phases):
        return False
    launches = [launch for phase in phases for launch in phase.launches]
    bound = [counter.symbol for counter in loop.counters]
    bound += [action.symbol for phase in phases for action, _ in phase.effects if isinstance(action, Binding)]
    made = {*loop.carried, *(b for launch in launches for b in launch.outputs)}
    made.update(b for switch in switches for b in switch.results)
    used = {*loop.passed, *(b for phase in phases for b in phase.buffers + phase.scalars)}
    used.update(b for switch in switches for exit in _exits(switch) for b in exit.buffers)
    sizes = [dim for launch in launches for dim, _ in launch.parameters] + [buffer.size for buffer in made]
    sizes += [side for phase in phases for guard in phase.guards if guard.holds for side in guard.holds[1:]]
    sizes += [*loop.holds[1:], *(switch.choice for switch in switches), *(c.first + c.next for c in loop.counters)]
    sizes += fuel.costs(launches, 0)
    of_inner_loops = dims.symbols(
        s for p in phases if isinstance(p.then, Resume) for s in (p.then.fuel, p.then.resumes)
    )
    return (
        len(launches) <= _MAX_LAUNCHES
        and len(used - made) + len(loop.results + loop.fresh) <= _MAX_BUFFERS
        and len(dims.symbols(sizes) - of_inner_loops) <= _MAX_SYMBOLS
        and not any(switch.binds for switch in switches)
        and dims.symbols(bound).isdisjoint(dims.symbols(buffer.size for buffer in made))
    )


def _has_inner_pauses(loop: Repeat) -> bool:
    return any(isinstance(phase.then, Resume) for phase in _phases(loop.step.block))


def _cost_if_short(host: HostFunction, loop: Repeat) -> Dim | None:
    """All the fuel that a loop spends, where that is known to be little. It then saves the host a wait."""
    steps = loop.holds.right - loop.holds.left + loop.counters[0].symbol + 1
    launches = [launch for phase in _phases(loop.step.block) for launch in phase.launches]
    work = sum(launch.work for launch in launches)
    rest = sum((launch.other_work + fuel.PER_CALL for launch in launches), fuel.PER_CALL)
    # With more work than this in a step, the loop runs on the host.
    most = steps * (rest + (work if isinstance(work, int) else THREADED_WORK))
    is_short = isinstance(most, int) and most <= _SHORT and host.guessed(work) == work and not _has_inner_pauses(loop)
    return steps * (rest + work) if is_short else None


@cache
def _copy_function() -> str:
    code = Code()
    source, destination, size = (Register(code, f"%{name}", I64) for name in ("source", "destination", "size"))
    for start in code.range(0, size, CACHE_LINE):
        mask = first_lanes(size - start, CACHE_LINE)
        pointer_at(destination + start, U8).store(pointer_at(source + start, U8).load(CACHE_LINE, mask), mask)
    return code.as_helper(f"{_COPY}(%source: i64, %destination: i64, %size: i64)")


def _with_own_helpers(loop: Launch) -> tuple[str, dict[str, str]]:
    """IREE takes a function that is reached on two paths for a recursion, so an inner loop shares none."""
    assert loop.routine is not None
    rename = partial(re.compile(r"@\w+").sub, rf"\g<0>_{loop.routine.name[-16:]}")
    return rename(loop.routine.name), {rename(name): rename(text) for name, text in loop.helpers.items()}


class _LoopKernel:
    def __init__(self, host: HostFunction, target: Target, loop: Repeat) -> None:
        self._host, self._loop, self._workspace = host, loop, Buffer(U8, 0)
        self._kernel = kernel = CpuKernel(target, [], [*loop.results, *loop.fresh, self._workspace])
        # A bare symbol would be passed in 32 bits, and one of them is an address.
        self._size = SizeCalculator(kernel.integer, select, lambda symbol: kernel.parameter(symbol + 1) - 1)
        self._addresses = {buffer: kernel.address_of(buffer) for buffer in loop.fresh}
        self._helpers = {_COPY: _copy_function()}
        self._failures: list[Failure] = []
        # Which of them has happened, and the numbers for its message.
        self._status, self._shown = kernel.variable(RUNNING), list[Buffer]()
        self._stops = 0
        self._short_cost = _cost_if_short(host, loop)
        self._given = (host.fresh_symbol("fuel"), host.fresh_symbol("resumes")) if self._short_cost is None else (0, 0)
        given_fuel, resumes = map(self._size, self._given)
        self._pausing = Pausing(kernel, self._reserve, given_fuel, resumes != 0, _has_inner_pauses(loop))

    def run(self) -> None:
        kernel, loop, size, pausing = self._kernel, self._loop, self._size, self._pausing
        homes = list(map(kernel.address_of, loop.results))
        with kernel.when(~pausing.resumes), size.scope():
            for first, result, home, buffer in zip(loop.initial, loop.results, homes, loop.carried):
                if first is not result:
                    self._copy(self._address(first), home, buffer)
        # A carried value moves back and forth between two areas, unless it is changed in place.
        moving = [i for i, pair in enumerate(zip(loop.carried, loop.step.buffers)) if pair[0] is not pair[1]]
        areas = {i: (pausing.variable(homes[i]), pausing.variable(self._reserve(loop.carried[i]))) for i in moving}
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
            return is_due & (pausing.fuel.value >= 0) if self._short_cost is None else is_due

        with kernel.repeat_while(goes_on), size.scope():
            define_counters()
            spare = {i: other.value for i, (_, other) in areas.items()}
            self._addresses |= {b: areas[i][0].value if i in areas else homes[i] for i, b in enumerate(loop.carried)}
            fresh = {buffer for phase in loop.step.block.phases for buffer in phase.outputs} - self._addresses.keys()
            # The result of a branch is where the branch has put it, even if it is changed in place later.
            fresh -= {
                b for phase in loop.step.block.phases if isinstance(phase.then, Switch) for b in phase.then.results
            }
            self._addresses |= {loop.step.buffers[i]: spare[i] for i in moving if loop.step.buffers[i] in fresh}
            with self._block(loop.step.block):
                for i, (current, other) in areas.items():
                    if loop.step.buffers[i] not in fresh:
                        self._copy(self._address(loop.step.buffers[i]), spare[i], loop.carried[i])
                    current.value, other.value = spare[i], current.value
                for counter, variable in counters.items():
                    variable.value = size(counter.next)
                pausing.spend([kernel.integer(fuel.PER_CALL)])
        is_unfinished = holds()
        with kernel.when(~is_unfinished), size.scope():
            for i, (current, _) in areas.items():
                self._copy(current.value, homes[i], loop.carried[i])
        self._finish(is_paused=is_unfinished & (self._status.value <= RUNNING))

    def _finish(self, is_paused: Register) -> None:
        host, kernel, status, left = self._host, self._kernel, Buffer(I64, 1), Buffer(I64, 1)
        if self._failures:
            kernel.outputs += [status, *self._shown]
            kernel.pointer(status).store(self._status.value)
        if self._short_cost is not None:
            self._launch(replace(kernel.finish(1, 0, self._helpers), other_work=self._short_cost), status)
            return
        kernel.outputs.append(left)
        kernel.pointer(left).store(self._pausing.save(self._status.value, is_paused))
        launch, refill = kernel.finish(1, 0, self._helpers), host.fresh_symbol("refill")
        leaves = Binding(host.fresh_symbol("fuel left"), MAX_FUEL)
        later: dict[str, Dim] = dict(zip(map(str, self._given), (refill, 1)))
        with host.region() as again:
            parameters = [(dims.substitute(dim, later), words) for dim, words in launch.parameters]
            self._launch(replace(launch, parameters=parameters), status)
            host.perform(leaves, [left])
        self._launch(launch, status)
        host.perform(leaves, [left])
        host.control(Resume(*self._given, refill, leaves.symbol, again))

    def _launch(self, launch: Launch, status: Buffer) -> None:
        self._host.launch(launch)
        if self._failures:
            self._host.perform(Failures(self._failures), [status, *self._shown])

    def _reserve(self, buffer: Buffer) -> Register:
        start = self._kernel.address_of(self._workspace) + self._size(self._workspace.size)
        self._workspace.size += dims.ceildiv(buffer.bytes, CACHE_LINE) * CACHE_LINE
        return start

    def _address(self, buffer: Buffer, is_written: bool = False) -> Register:
        if buffer not in self._addresses and is_written:
            self._addresses[buffer] = self._reserve(buffer)
        if buffer not in self._addresses and buffer not in self._kernel.inputs:
            self._kernel.inputs.append(buffer)
        return self._addresses[buffer] if buffer in self._addresses else self._kernel.address_of(buffer)

    def _copy(self, source: Register, destination: Register, like: Buffer) -> None:
        call(self._kernel, _COPY, [source, destination, self._size(like.bytes)])

    @contextmanager
    def _block(self, block: Block) -> Iterator[None]:
        """What is written inside runs after `block`, unless that has failed or paused."""
        outer = dict(self._addresses)
        with self._size.scope(), ExitStack() as unless_stopped:
            for phase in block.phases:
                stops = self._stops
                for guard in phase.guards:
                    assert guard.holds is not None
                    self._check(self._size.holds(guard.holds), guard, list(map(self._size, self._host.shown_by(guard))))
                stops = self._skip_rest_if_stopped(unless_stopped, stops)
                if isinstance(phase.then, Resume):
                    self._run_up_to_inner_loop(phase, phase.then)
                else:
                    self._call_all(phase.launches)
                    phase.perform(self._read, self._size, self._check)
                stops = self._skip_rest_if_stopped(unless_stopped, stops)
                if isinstance(phase.then, Switch):
                    self._branch(phase.then)
                    self._skip_rest_if_stopped(unless_stopped, stops)
            yield
        self._addresses = outer

    def _skip_rest_if_stopped(self, stack: ExitStack, known_stops: int) -> int:
        if self._stops > known_stops:
            stack.enter_context(self._kernel.when(self._status.value == RUNNING))
        return self._stops

    def _run_up_to_inner_loop(self, phase: Phase, inner: Resume) -> None:
        pausing, size = self._pausing, self._size
        self._call_all(phase.launches[:-1])
        place, *given = pausing.reach_inner_loop()
        for symbol, value in zip((inner.fuel, inner.resumes), given):
            size.define(symbol, value)
        self._call(phase.launches[-1])
        phase.perform(self._read, size, self._check)
        left = size(inner.left)
        with pausing.unless_seeking():
            pausing.fuel.value = left
        self._status.value = select((left < 0) & (self._status.value == RUNNING), place, self._status.value)
        self._stops += 1

    def _call_all(self, launches: list[Launch]) -> None:
        for launch in launches:
            if not launch.is_alternative:
                self._call(launch)
        if self._short_cost is None:
            costs = list(map(self._size, fuel.costs(launches, fuel.PER_CALL)))
            with self._pausing.unless_seeking():
                self._pausing.spend(costs)

    def _call(self, launch: Launch) -> None:
        kernel, routine = self._kernel, launch.routine
        assert routine is not None
        name, helpers = _with_own_helpers(launch) if _COPY in launch.helpers else (routine.name, launch.helpers)
        self._helpers |= helpers
        group = [kernel.integer(0), kernel.integer(1), kernel.local_memory(routine.local_bytes).address()]
        addresses = [*map(self._address, launch.inputs), *(self._address(b, is_written=True) for b in launch.outputs)]
        words = [word for dim, count in launch.parameters for word in split_words(self._size(dim), count)]
        with self._pausing.unless_seeking():
            call(kernel, name, group + addresses + words)

    def _read(self, scalar: Buffer) -> Register:
        return self._pausing.read(pointer_at(self._address(scalar), scalar.dtype))

    def _check(self, holds: Register, failure: Failure, shown: list[Register]) -> None:
        self._shown += [Buffer(I64, 1) for _ in shown[len(self._shown) :]]
        with self._kernel.when(~holds & (self._status.value == RUNNING)):
            self._status.value = len(self._failures)
            for buffer, value in zip(self._shown, shown):
                self._kernel.pointer(buffer).store(value)
        self._failures.append(failure)
        self._stops += 1

    def _branch(self, switch: Switch) -> None:
        results, exits = [self._kernel.variable(0) for _ in switch.results], _exits(switch)
        choice = self._size(switch.choice if exits[1:] else 0)
        for number, exit in enumerate(exits):
            with self._kernel.when(choice == number), self._block(exit.block):
                for result, buffer in zip(results, exit.buffers):
                    result.value = self._address(buffer)
        self._addresses |= {buffer: result.value for buffer, result in zip(switch.results, results)}
