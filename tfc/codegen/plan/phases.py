"""The host's work: launches, checks and control flow, in phases.

A phase runs without the host looking at any value. It ends where a size that depends on data is first needed, and
at a branch, a loop or a call. So a function without those has one phase, and its guards all come before any kernel.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tfc.codegen.graph.graph import Binding, Counter
from tfc.codegen.plan.launch import Kernel, Launch, symbols_in
from tfc.codegen.plan.layouts import Buffer
from tfc.ir.dims import Dim, Shape
from tfc.ir.interface import Failure, HostCall
from tfc.ir.relations import Relation
from tfc.ir.types import TensorType


class Read(NamedTuple):
    """The first scalar is a size to bind, a condition, or which of a kernel's own checks has failed, if any.

    The others are for the message.
    """

    action: Binding | Failure | list[Failure]
    scalars: list[Buffer]


class Growth(NamedTuple):
    """A buffer, and a longer one that starts with the same elements."""

    old: Buffer
    new: Buffer


class Exit(NamedTuple):
    """A block, with the sizes and the buffers that it passes on."""

    block: Block
    sizes: Sequence[Dim]
    buffers: list[Buffer]


class Switch(NamedTuple):
    choice: Dim
    exits: list[Exit]
    binds: Shape
    results: list[Buffer]
    # All exits compute the same, and the first is the one for little work.
    is_by_work: bool = False

    @property
    def blocks(self) -> list[Block]:
        return [exit.block for exit in self.exits]

    @property
    def passed(self) -> list[Buffer]:
        return [buffer for exit in self.exits for buffer in exit.buffers]


class Loop(NamedTuple):
    counters: list[Counter]
    holds: Relation
    # Results that get their memory before the loop. Those of `initial` that grow get their first.
    fresh: list[Buffer]
    initial: list[Buffer]
    carried: list[Buffer]
    step: Exit
    finals: dict[Dim, Dim]
    results: list[Buffer]

    @property
    def blocks(self) -> list[Block]:
        return [self.step.block]

    @property
    def passed(self) -> list[Buffer]:
        return self.initial + self.step.buffers


@dataclass(eq=False)
class LoopKernel(Kernel):
    """It runs a whole loop, and does the host's work between the steps."""

    loop: Loop


class Resume(NamedTuple):
    """Follows the launch of a loop's kernel, and launches it again for as long as it pauses for want of fuel."""

    # Symbols: the two parameters of the first launch, the fuel of a later one, and what any of them leaves.
    fuel: Dim
    resumes: Dim
    refill: Dim
    left: Dim
    blocks: list[Block]
    passed: Sequence[Buffer] = ()
    results: Sequence[Buffer] = ()


class Invoke(NamedTuple):
    callee: HostCall | Function
    symbols: Shape
    passed: list[Buffer]
    results: list[Buffer]
    blocks: Sequence[Block] = ()


# Each has `blocks` inside it, and `results`. What it has `passed` on whole needs an allocation of its own.
Control = Switch | Loop | Resume | Invoke
# A failure is a guard here, which needs only sizes.
Statement = Failure | Growth | Launch | Read | Control


@dataclass(eq=False)
class Phase:
    """Its parts run in this order."""

    guards: list[Failure] = field(default_factory=list)
    growths: list[Growth] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    then: Control | None = None

    @property
    def buffers(self) -> list[Buffer]:
        return [buffer for launch in self.launches for buffer in launch.buffers]

    @property
    def outputs(self) -> list[Buffer]:
        return [buffer for launch in self.launches for buffer in launch.outputs]

    @property
    def scalars(self) -> list[Buffer]:
        return list(dict.fromkeys(buffer for read in self.reads for buffer in read.scalars))

    def inside(self) -> Iterator[Phase]:
        return (phase for block in (self.then.blocks if self.then else ()) for phase in block.walk())


class Block:
    """The body of a function, a branch or a loop."""

    def __init__(self, statements: Iterable[Statement]) -> None:
        self.phases = [phase := Phase()]
        pending: set[str] = set()  # The symbols that are bound at the end of the last phase.
        for each in statements:
            if pending and not pending.isdisjoint(_needed_by(each)):
                self.phases.append(phase := Phase())
                pending = set()
            if isinstance(each, Failure):
                phase.guards.append(each)
            elif isinstance(each, Growth):
                phase.growths.append(each)
            elif isinstance(each, Launch):
                phase.launches.append(each)
            elif isinstance(each, Read):
                phase.reads.append(each)
                pending |= symbols_in(each.action.symbol if isinstance(each.action, Binding) else ())
            else:
                phase.then, pending = each, set()
                self.phases.append(phase := Phase())

    def walk(self) -> Iterator[Phase]:
        for phase in self.phases:
            yield phase
            yield from phase.inside()


def _needed_by(statement: Statement) -> frozenset[str]:
    """The symbols that must be bound before its phase starts."""
    if isinstance(statement, Failure):
        return symbols_in(statement.holds)
    if isinstance(statement, Growth):
        return symbols_in(statement.new.size)
    return statement.symbols if isinstance(statement, Launch) else frozenset()


@dataclass(eq=False)
class Function:
    name: str
    inputs: list[TensorType]
    outputs: list[TensorType]
    arguments: list[Buffer]
    body: Block
    results: list[Buffer]
    # What a callee gets from its caller.
    symbols: Shape = ()


class Schedule(NamedTuple):
    """A public function, after those that it calls. Each is laid out once, however often it is called."""

    functions: list[Function]
    # The symbols that are bound as it runs.
    bound: frozenset[str]
