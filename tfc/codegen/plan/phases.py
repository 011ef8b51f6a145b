"""The host's work, as it is planned before it is written.

A phase runs without the host looking at any value. It ends where a size that depends on data is first needed, and
at a branch, a loop or a call. So a function without those has one phase, and its guards all come before any kernel.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from tfc.codegen.emit.kernel import Launch
from tfc.codegen.emit.register import Register
from tfc.codegen.graph.nodes import Binding
from tfc.codegen.host.code import HostCode
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.sizes import SizeCalculator
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.interface import Failure

Require = Callable[[Register, Failure, list[Register]], None]


class Control(Protocol):
    @property
    def blocks(self) -> Sequence[Block]: ...

    @property
    def passed(self) -> Sequence[Buffer]:
        """The buffers that it hands on whole. Each needs an allocation of its own."""

    def write(self, code: HostCode, write_block: Callable[[Block], None]) -> None: ...


class Failures(NamedTuple):
    """The checks that a kernel has made itself. Its first scalar tells which one failed, if any."""

    each: list[Failure]


@dataclass(eq=False)
class Phase:
    guards: list[Failure] = field(default_factory=list)
    # Pairs of a buffer, and a longer one that starts with the same elements.
    growths: list[tuple[Buffer, Buffer]] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    # What is done after the launches, with the scalars that it reads.
    effects: list[tuple[Failure | Failures | Binding, list[Buffer]]] = field(default_factory=list)
    then: Control | None = None

    @property
    def buffers(self) -> list[Buffer]:
        return [buffer for launch in self.launches for buffer in launch.inputs + launch.outputs]

    @property
    def outputs(self) -> list[Buffer]:
        return [buffer for launch in self.launches for buffer in launch.outputs]

    @property
    def scalars(self) -> list[Buffer]:
        return list(dict.fromkeys(buffer for _, buffers in self.effects for buffer in buffers))

    def perform(self, read: Callable[[Buffer], Register], size: SizeCalculator, require: Require) -> None:
        for action, scalars in self.effects:
            first, *shown = map(read, scalars)
            if isinstance(action, Binding):
                size.define(action.symbol, first)
            elif isinstance(action, Failures):
                for number, failure in enumerate(action.each):
                    require(first != number, failure, shown)
            else:
                require(first, action, shown)

    @property
    def needed_by_control(self) -> list[Buffer]:
        inner = (phase for block in (self.then.blocks if self.then else ()) for phase in block.walk())
        return [buffer for phase in inner for buffer in phase.buffers + phase.scalars]


class Block:
    """The body of a function, a branch or a loop."""

    def __init__(self) -> None:
        self.phases = [Phase()]
        # Symbols that are bound at the end of the last phase.
        self.pending: set[str] = set()

    def walk(self) -> Iterator[Phase]:
        for phase in self.phases:
            yield phase
            for block in phase.then.blocks if phase.then else ():
                yield from block.walk()

    def start_phase(self) -> None:
        self.phases.append(Phase())
        self.pending = set()

    def phase_that_knows(self, sizes: Sequence[Dim]) -> Phase:
        if self.pending and not self.pending.isdisjoint(dims.symbols(sizes)):
            self.start_phase()
        return self.phases[-1]
