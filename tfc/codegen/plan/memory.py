"""Which launches run together, and which temporaries share memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from tfc.codegen.emit.kernel import Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.ir.dims import estimate

# Launches that are far apart stay apart, so that a buffer is used while it is still in the cache.
_MAX_WAVE = 8


def group_into_waves(launches: Sequence[Launch]) -> list[list[Launch]]:
    """Runs of consecutive launches of which none touches what another writes."""
    waves: list[list[Launch]] = []
    for launch in launches:
        if not waves or len(waves[-1]) == _MAX_WAVE or any(_conflict(launch, other) for other in waves[-1]):
            waves.append([])
        waves[-1].append(launch)
    return waves


def _conflict(first: Launch, second: Launch) -> bool:
    return any(not set(a.outputs).isdisjoint(b.inputs + b.outputs) for a, b in ((first, second), (second, first)))


def assign_slots(
    waves: Sequence[Sequence[Launch]], elsewhere: Collection[Buffer], read_at_end: Collection[Buffer]
) -> list[list[Buffer]]:
    """Groups of temporaries that are never alive together. A slot is as large as its largest member.

    Sizes may be symbolic, so buffers are matched by their estimates. A slot takes only buffers within a factor
    of four of each other, so that a small one that lives long does not hold on to much.
    """
    last_use: dict[Buffer, int] = {}
    for time, wave in enumerate(waves):
        last_use.update((buffer, time) for launch in wave for buffer in launch.inputs + launch.outputs)
    last_use.update(dict.fromkeys(read_at_end, len(waves)))
    slots: list[list[Buffer]] = []
    free: dict[int, list[list[Buffer]]] = defaultdict(list)  # By the bit length of their size.
    releases: dict[int, list[tuple[int, list[Buffer]]]] = defaultdict(list)
    placed = set(elsewhere)
    for time, wave in enumerate(waves):
        for buffer in (buffer for launch in wave for buffer in launch.outputs if buffer not in placed):
            placed.add(buffer)
            needed = max(estimate(buffer.bytes), 0).bit_length()
            size_class = next((bits for bits in (needed, needed + 1, needed - 1, needed + 2) if free[bits]), None)
            if size_class is None:
                slots.append(slot := [])
            else:
                slot = free[size_class].pop()
            slot.append(buffer)
            releases[last_use[buffer]].append((max(needed, size_class or 0), slot))
        for size_class, slot in releases.pop(time, ()):
            free[size_class].append(slot)
    return slots
