"""Decides whether a loop becomes one kernel, and plans that kernel's buffers.

A step of the host code costs allocations and launches, which take far longer than a small step computes.
Unless the loop is known to be short, its kernel pauses now and then, so that Ctrl-C can stop it.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from tfc.codegen.emit.register import I64, U8
from tfc.codegen.graph.graph import Binding
from tfc.codegen.loops.kernel import WholeLoop, exits_of
from tfc.codegen.loops.steps import Steps
from tfc.codegen.plan.estimates import Estimates, shown_by
from tfc.codegen.plan.launch import Launch, costs, symbols_in
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.phases import Block, Exit, Loop, Phase, Read, Resume, Statement, Switch
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.extents import largest
from tfc.ir.interface import MAX_AXIS_SIZE, MAX_FUEL, Failure
from tfc.ir.relations import at_most

# A dispatch takes 64 words.
_MAX_SYMBOLS = 29
# Of the areas of a workspace: a cache line.
_ALIGNMENT = 64
# A temporary whose size differs from step to step gets room for the largest. Past this, the host allocates each.
_MAX_SPARE_BYTES = 1 << 28


def run_loop(loop: Loop, estimates: Estimates, steps: type[Steps]) -> list[Statement]:
    if not (survey := _Survey(loop, estimates, steps)).fits_a_kernel():
        return [loop]
    excess = survey.spare_bytes // _MAX_SPARE_BYTES
    if survey.small_step:
        launches = (launch for phase in loop.step.block.walk() for launch in phase.launches)
        excess += sum(estimates.guessed(survey.at_first(launch.work)) for launch in launches) // survey.small_step
    is_small = at_most(excess, 0).decide()
    if is_small is False or (is_small and not loop.finals):
        return survey.as_kernel() if is_small else [loop]
    # Both ways: as a kernel for steps that turn out small and keep their sizes, and on the host for the others.
    results, binds = loop.results + loop.fresh, tuple(loop.finals)
    exits = [Exit(Block(way), binds, results) for way in (survey.as_kernel(), [loop])]
    return [Switch(dims.minimum(excess + survey.change, 1), exits, binds, results, is_by_work=True)]


def _phases(block: Block) -> Iterator[Phase]:
    for phase in block.phases:
        yield phase
        for exit in exits_of(phase.then) if isinstance(phase.then, Switch) else ():
            yield from _phases(exit.block)


def _taking_turns(buffers: list[Buffer], phases: list[Phase], lasting: set[Buffer]) -> list[list[Buffer]]:
    """Groups of buffers of one size, of which each is dead before the next is written."""
    uses = [each for phase in phases for each in (*(launch.buffers for launch in phase.launches), phase.scalars)]
    last = {buffer: time for time, used in enumerate(uses) for buffer in used}
    first = {buffer: time for time, used in reversed(list(enumerate(uses))) for buffer in used}
    groups: list[list[Buffer]] = []
    for buffer in sorted(buffers, key=first.__getitem__):
        free = (g for g in reversed(groups) if last[g[-1]] < first[buffer] and g[-1] not in lasting)
        if group := next((group for group in free if group[0].bytes == buffer.bytes), None):
            group.append(buffer)
        else:
            groups.append([buffer])
    return groups


def _limits_of(loop: Loop, reads: list[Read]) -> dict[str, Dim | None]:
    """The largest value of each symbol that a step binds, in the order in which it does."""
    limits: dict[str, Dim | None] = {str(counter.symbol): None for counter in loop.counters}
    bindings = (read.action for read in reads if isinstance(read.action, Binding))
    return limits | {str(x.symbol): None if x.bound == MAX_AXIS_SIZE else x.bound for x in bindings}


class _Survey:
    """What a kernel of the loop would hold."""

    def __init__(self, loop: Loop, estimates: Estimates, steps: type[Steps]) -> None:
        self._estimates, self._steps = estimates, steps
        # Sizes that the loop carries may stay as they are, as where a step broadcasts. Then a kernel can run it.
        steady = [counter for counter in loop.counters if counter.symbol in loop.finals.values()]
        self._firsts = {str(counter.symbol): counter.first for counter in steady}
        growths = [self.at_first(counter.next) - counter.first for counter in steady]
        self.change = sum(dims.maximum(growth, -growth) for growth in growths)
        self.loop = loop = loop._replace(counters=[counter for counter in loop.counters if counter not in steady])
        self.phases = list(_phases(loop.step.block))
        self.switches = [phase.then for phase in self.phases if isinstance(phase.then, Switch)]
        self.launches = [launch for phase in self.phases for launch in phase.launches]
        self.guards = [guard for phase in self.phases for guard in phase.guards]
        self.reads = [read for phase in self.phases for read in phase.reads]
        self.has_inner_pauses = any(isinstance(phase.then, Resume) for phase in self.phases)
        self.written = dict.fromkeys(buffer for launch in self.launches for buffer in launch.outputs)
        self.made = {*loop.carried, *self.written, *(b for switch in self.switches for b in switch.results)}
        used = [*loop.passed, *(buffer for phase in self.phases for buffer in phase.buffers + phase.scalars)]
        used += [buffer for switch in self.switches for exit in exits_of(switch) for buffer in exit.buffers]
        self.from_outside = [buffer for buffer in dict.fromkeys(used) if buffer not in self.made]
        bindings = [read.action.symbol for read in self.reads if isinstance(read.action, Binding)]
        self.bound = dims.symbols([*(counter.symbol for counter in loop.counters), *bindings])
        self._limits = _limits_of(loop, self.reads)
        self.small_step = steps.small_step(len(self.launches), len(self.reads))
        self.checks = [read for read in self.reads if not isinstance(read.action, Binding)]
        shown = [len(shown_by(guard, estimates.guesses)) for guard in self.guards]
        # Which check has failed, and the numbers for its message.
        count = 1 + max([*shown, *(len(check.scalars) - 1 for check in self.checks)], default=-1)
        self.status = [Buffer(I64, 1) for _ in range(count)]

    def at_first(self, size: Dim) -> Dim:
        return dims.substitute(size, self._firsts)

    def _room_for(self, buffer: Buffer) -> Dim | None:
        """In bytes, in every step."""
        return largest(buffer.bytes, self._limits) if self.bound & dims.symbols([buffer.size]) else buffer.bytes

    @property
    def spare_bytes(self) -> Dim:
        varying = (buffer for buffer in self.written if self.bound & dims.symbols([buffer.size]))
        return sum(self.at_first(room) for room in map(self._room_for, varying) if room is not None)

    def symbols(self) -> frozenset[str]:
        rooms = [self._room_for(buffer) for buffer in self.written]
        sizes = (
            rooms,
            [b.size for b in self.made],
            [guard.holds for guard in self.guards],
            [s.choice for s in self.switches],
        )
        grids = [launch.workgroups for launch in self.launches]
        own = symbols_in([sizes, self.loop.holds, self.loop.counters, costs(self.launches, 0), grids])
        return own.union(*(launch.kernel.symbols for launch in self.launches))

    def bound_further_in(self) -> frozenset[str]:
        return frozenset[str]().union(*(x.kernel.bound for x in self.launches if isinstance(x.kernel, WholeLoop)))

    def fits_a_kernel(self) -> bool:
        """A kernel can neither allocate nor call the host, so all its buffers must have their sizes beforehand."""
        own = len(self.loop.results + self.loop.fresh + self.status) + 2  # With the workspace and the fuel left.
        return (
            not any(switch.binds for switch in self.switches)
            and self.bound.isdisjoint(dims.symbols([self.change, *self.loop.finals.values()]))
            and at_most(self.change, 0).decide() is not False
            and all(not phase.growths and isinstance(phase.then, Switch | Resume | None) for phase in self.phases)
            and len(self.launches) <= self._steps.max_launches
            and len(self.from_outside) + own <= self._steps.max_buffers
            and self.bound.isdisjoint(dims.symbols(x.size for x in (*self.loop.carried, *self.loop.fresh)))
            and all(self._room_for(buffer) is not None for buffer in self.written)
            and len(self.symbols() - self.bound_further_in()) <= _MAX_SYMBOLS
        )

    def _cost_if_short(self) -> Dim | None:
        """All the fuel that the loop spends, where that is known to be little. It then saves the host a wait."""
        steps = self.loop.holds.right - self.loop.holds.left + self.loop.counters[0].symbol + 1
        work = sum(self.at_first(launch.work) for launch in self.launches)
        rest = sum(launch.other_work for launch in self.launches) + self._steps.per_launch * (len(self.launches) + 1)
        # With more work than this in a step, the loop runs on the host.
        most = steps * (rest + (work if isinstance(work, int) else self.small_step or work))
        is_short = isinstance(most, int) and most <= self._steps.short and self._estimates.guessed(work) == work
        return steps * (rest + work) if is_short and not self.has_inner_pauses else None

    def _workspace(self) -> tuple[Buffer, int, dict[Buffer, Dim], set[Buffer]]:
        """With its number of scalars, where each area starts, and the next values that go straight to theirs."""
        loop, top = self.loop, self.loop.step.block.phases
        # A carried value moves back and forth between its result and an area, unless it is changed in place.
        moving = [(old, new) for old, new in zip(loop.carried, loop.step.buffers) if old is not new]
        # The result of a branch is where the branch has put it, even if it is changed in place later.
        chosen = {b for phase in top if isinstance(phase.then, Switch) for b in phase.then.results}
        elsewhere = {*loop.fresh, *loop.carried}
        direct = {new for _, new in moving} & ({b for phase in top for b in phase.outputs} - elsewhere - chosen)
        elsewhere |= direct | {b for switch in self.switches for b in switch.results if b not in switch.passed}
        scalars = 1 + len(moving) + len(loop.counters) + sum(len(read.scalars) for read in self.reads)
        areas: dict[Buffer, Dim] = {}
        end = dims.ceildiv(scalars * I64.itemsize, _ALIGNMENT) * _ALIGNMENT
        passed = {*loop.passed, *(buffer for switch in self.switches for buffer in (*switch.passed, *switch.results))}
        written = [buffer for buffer in self.written if buffer not in elsewhere]
        for slot in [[old] for old, _ in moving] + _taking_turns(written, self.phases, passed):
            areas |= dict.fromkeys(slot, end)
            room = self._room_for(slot[0])
            assert room is not None
            end += dims.ceildiv(room, _ALIGNMENT) * _ALIGNMENT
        # A gather from an empty area still reads one element.
        return Buffer(U8, end + _ALIGNMENT), scalars, areas, direct

    def as_kernel(self) -> list[Statement]:
        loop, estimates, status, cost = self.loop, self._estimates, self.status, self._cost_if_short()
        failures = self.guards + [x for a, _ in self.checks for x in (a if isinstance(a, list) else [a])]
        fuel = None if cost is not None else (estimates.fresh_symbol("fuel"), estimates.fresh_symbol("resumes"))
        kernel = WholeLoop(
            loop,
            self._steps,
            *self._workspace(),
            list(dict.fromkeys(failure for failure in failures if isinstance(failure, Failure))),
            status,
            fuel,
            None if fuel is None else Buffer(I64, 1),
            self.has_inner_pauses,
            self.bound | self.bound_further_in(),
            frozenset(estimates.guesses),
        )
        kernel.symbols = self.symbols()
        outputs = [*loop.results, *loop.fresh, kernel.workspace, *status, *filter(None, [kernel.fuel_left])]
        inputs = [buffer for buffer in self.from_outside if buffer not in outputs]
        sizes: dict[Dim, Dim] = {dims.symbol(name): first for name, first in self._firsts.items()}
        sizes |= {name: self.at_first(final) for name, final in loop.finals.items()}
        # A branch with one way is how the host gives values to symbols.
        definitions = [Switch(0, [Exit(Block([]), list(sizes.values()), [])], tuple(sizes), [])] * bool(sizes)
        launch, reads = Launch(kernel, inputs, outputs, 1), [Read(kernel.failures, status)] * bool(status)
        if cost is not None:
            return [*definitions, replace(launch, other_work=cost), *reads]
        assert fuel and kernel.fuel_left
        refill, left = estimates.fresh_symbol("refill"), estimates.fresh_symbol("fuel_left")
        reads.append(Read(Binding(left, MAX_FUEL), [kernel.fuel_left]))
        again = Block([replace(launch, arguments=dict(zip(map(str, fuel), (refill, 1)))), *reads])
        return [*definitions, launch, *reads, Resume(*fuel, refill, left, [again])]
