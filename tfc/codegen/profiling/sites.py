"""The sites that time is charged to, and which of them each launch belongs to."""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum

from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.nest import Lines
from tfc.codegen.plan.phases import Block, LoopKernel
from tfc.ir.source import SourceLine


class Overhead(Enum):
    """Work that belongs to no line."""

    HOST = "outside the kernels: the call, allocation and dispatch"
    LOOP = "starting loops, and copying what they carry"
    UNPLACED = "work of no line, such as copying arguments or judging a derivative"


# Lines that share a kernel come in the order of their estimated costs, the highest first.
Site = tuple[SourceLine, ...] | Overhead


class Sites:
    """Numbers them as they are met. The host is 0."""

    def __init__(self) -> None:
        self._numbers: dict[frozenset[SourceLine] | Overhead, int] = {Overhead.HOST: 0}
        self.by_number: list[Site] = [Overhead.HOST]

    def number(self, site: Site) -> int:
        if (key := site if isinstance(site, Overhead) else frozenset(site)) not in self._numbers:
            self._numbers[key] = len(self.by_number)
            self.by_number.append(site)
        return self._numbers[key]


def site_of(launch: Launch) -> Site:
    if isinstance(launch.kernel, LoopKernel):
        inner = set(map(site_of, _launches(launch.kernel.loop.step.block)))
        return inner.pop() if len(inner) == 1 else Overhead.LOOP
    # A comprehension or a lambda is another function on the same line.
    costs = Lines()
    for line, cost in (launch.lines + Lines([launch.where])).items():
        if line:
            costs[SourceLine(line.file, line.line)] += cost
    return tuple(line for line, _ in costs.most_common() if line) or Overhead.UNPLACED


def place_preparations(body: Block, caller: SourceLine | None) -> None:
    """Give each launch that has no line that of the next one which uses its result, since it runs for that one.

    The ops that a transform adds around a function have the line of its `caller`, which is none of its own.
    """
    next_user: dict[Buffer, SourceLine] = {}
    for launch in reversed(list(_launches(body))):
        launch.where = None if launch.where == caller else launch.where
        launch.lines = Lines({line: cost for line, cost in launch.lines.items() if line != caller})
        if site_of(launch) is Overhead.UNPLACED:
            launch.where = next((next_user[buffer] for buffer in launch.outputs if buffer in next_user), None)
        if launch.where:
            next_user |= dict.fromkeys(launch.buffers, launch.where)


def _launches(block: Block) -> Iterator[Launch]:
    for launch in (launch for phase in block.walk() for launch in phase.launches):
        yield from _launches(launch.kernel.loop.step.block) if isinstance(launch.kernel, LoopKernel) else [launch]
