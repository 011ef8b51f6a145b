"""The stage that plans memory: which buffers are allocated when, which share memory, and which launches overlap."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from tfc.codegen.plan.backend import Backend
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.ordering import in_thrifty_order
from tfc.codegen.plan.phases import Block, Loop, Phase, Schedule
from tfc.codegen.toolchain.target import Target
from tfc.ir.dims import estimate, is_nonnegative
from tfc.ir.interface import Failure
from tfc.ir.relations import at_most

# Buffers that are never alive together. A slot is as large as its largest member.
Slot = list[Buffer]

_LEAST_LODGER = 1 << 14


class Allocation(NamedTuple):
    """The memory that a phase takes before its launches, and how those are grouped."""

    limits: list[Failure]
    # All the buffers that had no memory before it.
    new: list[Buffer]
    alone: list[Buffer]
    # Each is one allocation, and is freed as a whole.
    workspaces: list[list[Slot]]
    waves: list[list[Launch]]
    # Temporaries that live in one of `alone`, before that is written.
    lodgers: dict[Buffer, Buffer]


class Plan(NamedTuple):
    schedule: Schedule
    allocations: dict[Phase, Allocation]


def plan_memory(schedule: Schedule, backend: Backend) -> Plan:
    plan = Plan(schedule, {})
    for function in schedule.functions:
        controls = [phase.then for phase in function.body.walk() if phase.then]
        alone = {*function.results, *(buffer for control in controls for buffer in control.passed)}
        _plan_block(plan, function.body, set(function.arguments), alone, backend)
    return plan


def _plan_block(plan: Plan, block: Block, placed: set[Buffer], alone: set[Buffer], backend: Backend) -> None:
    last_use: dict[Buffer, float] = {}
    for time, phase in enumerate(block.phases):
        last_use |= dict.fromkeys(phase.buffers + phase.scalars, time)
        last_use |= dict.fromkeys((b for inner in phase.inside() for b in inner.buffers + inner.scalars), time + 0.5)
    for time, phase in enumerate(block.phases):
        new = [buffer for buffer in dict.fromkeys(phase.buffers) if buffer not in placed and buffer.constant is None]
        grown = [growth.new for growth in phase.growths]
        # What outlives the phase shares memory only with what dies with it, so that the rest is freed at once.
        own, lasting, temporaries = list[Buffer](), defaultdict[float, list[Slot]](list), set[Buffer]()
        for buffer in (buffer for buffer in new if buffer not in grown):
            if buffer in alone:
                own.append(buffer)
            elif last_use[buffer] > time:
                lasting[last_use[buffer]].append([buffer])
            else:
                temporaries.add(buffer)
        launches = in_thrifty_order(phase, temporaries)
        waves = _group_into_waves(launches, backend.widest_wave)
        slots, lodgers = _assign_slots(waves, temporaries, phase.scalars, own if backend.shares_memory else ())
        workspaces = [*lasting.values(), slots]
        limits = _limits(phase, backend.target)
        plan.allocations[phase] = Allocation(limits, new, own, list(filter(None, workspaces)), waves, lodgers)
        placed.update(new, grown, phase.then.fresh + phase.then.carried if isinstance(phase.then, Loop) else ())
        if phase.then is not None:
            for inner in phase.then.blocks:
                _plan_block(plan, inner, set(placed), alone, backend)
            placed.update(phase.then.results)


def _limits(phase: Phase, target: Target) -> list[Failure]:
    sizes = dict.fromkeys(buffer.bytes for buffer in phase.buffers) if target.max_buffer_bytes else {}
    fits = [at_most(size, target.max_buffer_bytes) for size in sizes]
    message = f"an array or a temporary takes over {target.max_buffer_bytes} bytes, the limit for {target.arch}"
    return [Failure("LimitError", message, "Use smaller arrays.", None, r) for r in fits if not r.decide()]


def _group_into_waves(launches: Sequence[Launch], widest: int) -> list[list[Launch]]:
    """Runs of consecutive launches of which none touches what another writes."""
    waves: list[list[Launch]] = []
    for launch in launches:
        if not waves or len(waves[-1]) == widest or any(_conflict(launch, other) for other in waves[-1]):
            waves.append([])
        waves[-1].append(launch)
    return waves


def _conflict(first: Launch, second: Launch) -> bool:
    return any(not set(a.outputs).isdisjoint(b.buffers) for a, b in ((first, second), (second, first)))


def _assign_slots(
    waves: list[list[Launch]], waiting: set[Buffer], read_at_end: Collection[Buffer], results: Collection[Buffer]
) -> tuple[list[Slot], dict[Buffer, Buffer]]:
    """Sizes may be symbolic, so buffers are matched by their estimates.

    A slot takes only buffers within a factor of four, so that a small one that lives long does not hold on to much.
    """
    last_use: dict[Buffer, int] = {}
    for time, wave in enumerate(waves):
        last_use.update((buffer, time) for launch in wave for buffer in launch.buffers)
    last_use.update(dict.fromkeys(read_at_end, len(waves)))
    slots, lodgings = list[Slot](), _Lodgings(waves, results)
    free: dict[int, list[Slot]] = defaultdict(list)  # By the bit length of their size.
    releases: dict[int, list[tuple[int, Slot]]] = defaultdict(list)
    for time, wave in enumerate(waves):
        for buffer in (buffer for launch in wave for buffer in launch.outputs if buffer in waiting):
            waiting.remove(buffer)
            needed = max(estimate(buffer.bytes), 0).bit_length()
            size_class = next((bits for bits in (needed, needed + 1, needed - 1, needed + 2) if free[bits]), None)
            if size_class is None and lodgings.take_in(buffer, time, last_use[buffer]):
                continue
            if size_class is None:
                slots.append(slot := [])
            else:
                slot = free[size_class].pop()
            slot.append(buffer)
            releases[last_use[buffer]].append((max(needed, size_class or 0), slot))
        for size_class, slot in releases.pop(time, ()):
            free[size_class].append(slot)
    return slots, lodgings.lodgers


class _Lodgings:
    """Results that are not written yet. Gradients are, one by one, as what was saved for them dies."""

    def __init__(self, waves: list[list[Launch]], results: Collection[Buffer]) -> None:
        large = {buffer for buffer in results if estimate(buffer.bytes) >= _LEAST_LODGER}
        uses = [(buffer, time) for time, wave in enumerate(waves) for launch in wave for buffer in launch.buffers]
        self._needed_from = {buffer: time for buffer, time in reversed(uses) if buffer in large}
        self._taken_until = dict.fromkeys(self._needed_from, -1)
        self.lodgers: dict[Buffer, Buffer] = {}

    def take_in(self, temporary: Buffer, first: int, last: int) -> bool:
        size = estimate(temporary.bytes)
        hosts = [
            host
            for host, needed in (self._needed_from.items() if size >= _LEAST_LODGER else ())
            if self._taken_until[host] < first and last < needed and is_nonnegative(host.bytes - temporary.bytes)
        ]
        if hosts:
            self.lodgers[temporary] = host = min(hosts, key=lambda x: (estimate(x.bytes), self._needed_from[x]))
            self._taken_until[host] = last
        return bool(hosts)
