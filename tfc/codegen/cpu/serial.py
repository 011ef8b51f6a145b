"""A whole loop as one kernel, which calls the routines of its steps and does the host's work between them.

A step of the host code costs a microsecond and its allocations, which is far more than a small step computes.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial

from tfc.codegen.cpu.kernel import CpuKernel, call
from tfc.codegen.cpu.memory import CACHE_LINE, first_lanes, pointer_at
from tfc.codegen.graph import Binding
from tfc.codegen.host import HostFunction
from tfc.codegen.host_control import Exit, Repeat, Switch
from tfc.codegen.kernel.code import Code
from tfc.codegen.kernel.function import Launch, split_words
from tfc.codegen.kernel.register import I64, U8, Register, select
from tfc.codegen.phases import Block, Failures, Phase
from tfc.codegen.sizes import SizeCalculator
from tfc.codegen.target import Target
from tfc.codegen.views import Buffer
from tfc.ir import dims
from tfc.ir.interface import THREADED_WORK, Failure
from tfc.ir.relations import at_most

# A dispatch takes 32 buffers and 64 words, and LLVM's time grows faster than a kernel's length.
_MAX_BUFFERS, _MAX_SYMBOLS, _MAX_LAUNCHES = 24, 32, 200
_COPY = "@copy"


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
    if loop.finals or any(phase.growths or not isinstance(phase.then, Switch | None) for phase in phases):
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
    return (
        len(launches) <= _MAX_LAUNCHES
        and len(used - made) + len(loop.results + loop.fresh) <= _MAX_BUFFERS
        and len(dims.symbols(sizes)) <= _MAX_SYMBOLS
        and not any(switch.binds for switch in switches)
        and dims.symbols(bound).isdisjoint(dims.symbols(buffer.size for buffer in made))
    )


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
        self._failed, self._shown = kernel.variable(-1), list[Buffer]()

    def run(self) -> None:
        kernel, loop, size = self._kernel, self._loop, self._size
        homes = list(map(kernel.address_of, loop.results))
        for first, home, buffer in zip(loop.initial, homes, loop.carried):
            self._copy(self._address(first), home, buffer)
        # A carried value moves back and forth between two areas, unless it is changed in place.
        moving = [i for i, pair in enumerate(zip(loop.carried, loop.step.buffers)) if pair[0] is not pair[1]]
        areas = {i: (kernel.variable(homes[i]), kernel.variable(self._reserve(loop.carried[i]))) for i in moving}
        counters = {counter: kernel.variable(size(counter.first)) for counter in loop.counters}

        def define_counters() -> None:
            for counter, variable in counters.items():
                size.define(counter.symbol, variable.value)

        def goes_on() -> Register:
            with size.scope():
                define_counters()
                return size.holds(loop.holds) & (self._failed.value < 0)

        with kernel.repeat_while(goes_on), size.scope():
            define_counters()
            spare = {i: other.value for i, (_, other) in areas.items()}
            self._addresses |= {b: areas[i][0].value if i in areas else homes[i] for i, b in enumerate(loop.carried)}
            fresh = {buffer for phase in loop.step.block.phases for buffer in phase.outputs} - self._addresses.keys()
            self._addresses |= {loop.step.buffers[i]: spare[i] for i in moving if loop.step.buffers[i] in fresh}
            with self._block(loop.step.block):
                for i, (current, other) in areas.items():
                    if loop.step.buffers[i] not in fresh:
                        self._copy(self._address(loop.step.buffers[i]), spare[i], loop.carried[i])
                    current.value, other.value = spare[i], current.value
                for counter, variable in counters.items():
                    variable.value = size(counter.next)
        for i, (current, _) in areas.items():
            self._copy(current.value, homes[i], loop.carried[i])
        self._finish()

    def _finish(self) -> None:
        kernel, status = self._kernel, Buffer(I64, 1)
        if self._failures:
            kernel.outputs += [status, *self._shown]
            kernel.pointer(status).store(self._failed.value)
        self._host.launch(kernel.finish(1, 0, self._helpers))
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
        """What is written inside runs after `block`, unless that has failed."""
        outer = dict(self._addresses)
        with self._size.scope(), ExitStack() as unless_failed:
            for phase in block.phases:
                for guard in phase.guards:
                    assert guard.holds is not None
                    self._check(self._size.holds(guard.holds), guard, list(map(self._size, self._host.shown_by(guard))))
                self._skip_rest_on_failure(unless_failed, bool(phase.guards))
                for launch in phase.launches:
                    if not launch.is_alternative:
                        self._call(launch)
                phase.perform(self._read, self._size, self._check)
                self._skip_rest_on_failure(unless_failed, any(not isinstance(e[0], Binding) for e in phase.effects))
                if isinstance(phase.then, Switch):
                    known = len(self._failures)
                    self._branch(phase.then)
                    self._skip_rest_on_failure(unless_failed, len(self._failures) > known)
            yield
        self._addresses = outer

    def _skip_rest_on_failure(self, stack: ExitStack, may_have_failed: bool) -> None:
        if may_have_failed:
            stack.enter_context(self._kernel.when(self._failed.value < 0))

    def _call(self, launch: Launch) -> None:
        kernel, routine = self._kernel, launch.routine
        assert routine is not None
        name, helpers = _with_own_helpers(launch) if _COPY in launch.helpers else (routine.name, launch.helpers)
        self._helpers |= helpers
        group = [kernel.integer(0), kernel.integer(1), kernel.local_memory(routine.local_bytes).address()]
        addresses = [*map(self._address, launch.inputs), *(self._address(b, is_written=True) for b in launch.outputs)]
        words = [word for dim, count in launch.parameters for word in split_words(self._size(dim), count)]
        call(kernel, name, group + addresses + words)

    def _read(self, scalar: Buffer) -> Register:
        return pointer_at(self._address(scalar), scalar.dtype).load()

    def _check(self, holds: Register, failure: Failure, shown: list[Register]) -> None:
        self._shown += [Buffer(I64, 1) for _ in shown[len(self._shown) :]]
        with self._kernel.when(~holds & (self._failed.value < 0)):
            self._failed.value = len(self._failures)
            for buffer, value in zip(self._shown, shown):
                self._kernel.pointer(buffer).store(value)
        self._failures.append(failure)

    def _branch(self, switch: Switch) -> None:
        results, exits = [self._kernel.variable(0) for _ in switch.results], _exits(switch)
        choice = self._size(switch.choice if exits[1:] else 0)
        for number, exit in enumerate(exits):
            with self._kernel.when(choice == number), self._block(exit.block):
                for result, buffer in zip(results, exit.buffers):
                    result.value = self._address(buffer)
        self._addresses |= {buffer: result.value for buffer, result in zip(switch.results, results)}
