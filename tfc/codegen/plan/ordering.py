"""An order of a phase's launches in which its temporaries die sooner.

The graph computes one result after another. So a cotangent that two gradients need would wait for the second, with all
that was saved for it.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.phases import Phase, Resume
from tfc.ir.dims import estimate

# The usual order is kinder to the cache. Another must save so many bytes, and this share of the peak.
_LEAST_SAVING, _LEAST_SHARE = 1 << 18, 1 / 32

# A launch with its alternatives, which stay next to it.
Unit = list[Launch]


def in_thrifty_order(phase: Phase, temporaries: Collection[Buffer]) -> list[Launch]:
    sizes = {buffer: max(estimate(buffer.bytes), 0) for buffer in temporaries}
    if sum(sizes.values()) < _LEAST_SAVING or isinstance(phase.then, Resume):
        return phase.launches
    units: list[Unit] = []
    for launch in phase.launches:
        units.append([*units.pop(), launch] if launch.is_alternative else [launch])
    thrifty = [launch for unit in _Hoisting(units, sizes).order() for launch in unit]
    before, after = _peak(phase.launches, sizes), _peak(thrifty, sizes)
    return thrifty if before - after >= max(_LEAST_SAVING, before * _LEAST_SHARE) else phase.launches


def _peak(launches: Sequence[Launch], sizes: dict[Buffer, int]) -> int:
    uses = Counter(buffer for launch in launches for buffer in set(launch.buffers))
    unborn, live, peak = dict(sizes), 0, 0
    for launch in launches:
        live += sum(unborn.pop(buffer, 0) for buffer in launch.outputs)
        peak = max(peak, live)
        uses.subtract(touched := set(launch.buffers))
        live -= sum(sizes.get(buffer, 0) for buffer in touched if not uses[buffer])
    return peak


class _Hoisting:
    """A unit runs before its turn as soon as it can, if it then frees as much as it takes."""

    def __init__(self, units: list[Unit], sizes: dict[Buffer, int]) -> None:
        self._units, self._sizes, self._unborn = units, sizes, dict(sizes)
        self._touched = [dict.fromkeys(buffer for launch in unit for buffer in launch.buffers) for unit in units]
        self._users = defaultdict[Buffer, set[int]](set)
        self._awaited, self._followers = [set[int]() for _ in units], [list[int]() for _ in units]
        writers, readers = dict[Buffer, int](), defaultdict[Buffer, list[int]](list)
        for number, unit in enumerate(units):
            written = {buffer for launch in unit for buffer in launch.outputs}
            for buffer in self._touched[number]:
                self._users[buffer].add(number)
                self._awaited[number].update([writers[buffer]] if buffer in writers else ())
                if buffer in written:
                    self._awaited[number].update(readers.pop(buffer, ()))
                    writers[buffer] = number
                else:
                    readers[buffer].append(number)
            for earlier in self._awaited[number]:
                self._followers[earlier].append(number)

    def order(self) -> list[Unit]:
        done: dict[int, Unit] = {}
        for turn in range(len(self._units)):
            pending = [turn]
            while pending:
                if (number := pending.pop()) not in done and (number == turn or self._is_worth_hoisting(number)):
                    done[number] = self._units[number]
                    pending += sorted(self._run(number), reverse=True)
        return list(done.values())

    def _is_worth_hoisting(self, number: int) -> bool:
        touched = self._touched[number]
        freed = sum(self._sizes.get(buffer, 0) for buffer in touched if len(self._users[buffer]) == 1)
        return not self._awaited[number] and freed >= max(sum(self._unborn.get(buffer, 0) for buffer in touched), 1)

    def _run(self, number: int) -> set[int]:
        """Gives the units that may have become worth hoisting."""
        changed = set(self._followers[number])
        for follower in changed:
            self._awaited[follower].remove(number)
        for buffer in self._touched[number]:
            self._unborn.pop(buffer, None)
            self._users[buffer].remove(number)
            changed.update(self._users[buffer] if len(self._users[buffer]) == 1 else ())
        return changed
