"""Branches, loops and calls of the host, as blocks and jumps. IREE cannot carry a resource through `scf.while`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tfc.codegen.graph.nodes import Counter
from tfc.codegen.host.code import HostCode
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.phases import Block
from tfc.ir import dims
from tfc.ir.dims import Dim, Shape
from tfc.ir.interface import HOST_MODULE, HostCall
from tfc.ir.relations import Relation, equal


class Exit(NamedTuple):
    """A block, with the sizes and the buffers that it passes on."""

    block: Block
    sizes: Sequence[Dim]
    buffers: list[Buffer]

    def write(self, code: HostCode, write_block: Callable[[Block], None], label: str) -> None:
        with code.scope():
            write_block(self.block)
            code.jump(label, self.sizes, self.buffers)


class Switch(NamedTuple):
    choice: Dim
    exits: list[Exit]
    binds: Shape
    results: list[Buffer]

    @property
    def blocks(self) -> list[Block]:
        return [exit.block for exit in self.exits]

    @property
    def passed(self) -> list[Buffer]:
        return [buffer for exit in self.exits for buffer in exit.buffers]

    def write(self, code: HostCode, write_block: Callable[[Block], None]) -> None:
        end = code.fresh_label()
        with code.scope():
            for number, exit in enumerate(self.exits):
                otherwise = (
                    code.only_if(code.size.holds(equal(self.choice, number))) if self.exits[number + 1 :] else ""
                )
                exit.write(code, write_block, end)
                if otherwise:
                    code.start_block(otherwise)
        code.start_block(end, self.binds, self.results)


class Repeat(NamedTuple):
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

    def write(self, code: HostCode, write_block: Callable[[Block], None]) -> None:
        for buffer in self.fresh:
            code.place_alone(buffer)
        if not code.is_in_loop:
            code.fuel_for_loop()
        head, end = code.fresh_label(), code.fresh_label()
        code.jump(head, [counter.first for counter in self.counters], self.initial)
        with code.scope():
            code.start_block(head, [counter.symbol for counter in self.counters], self.carried)
            done = code.only_if(code.size.holds(self.holds))
            with code.loop_body():
                self.step.write(code, write_block, head)
            code.start_block(done)
            code.jump(end, list(self.finals.values()), self.carried)
        code.start_block(end, list(self.finals), self.results)


class Resume(NamedTuple):
    """Follows the launch of a loop's kernel, and launches it again for as long as it pauses for want of fuel."""

    # Symbols: the two parameters of the first launch, the fuel of a later one, and what any of them leaves.
    fuel: Dim
    resumes: Dim
    refill: Dim
    left: Dim
    again: Block
    passed: Sequence[Buffer] = ()

    @property
    def blocks(self) -> list[Block]:
        return [self.again]

    def prepare(self, code: HostCode) -> None:
        """Before the phase of the first launch."""
        code.size.define(self.fuel, code.fuel_for_loop())
        code.size.define(self.resumes, code.integer(0))

    def write(self, code: HostCode, write_block: Callable[[Block], None]) -> None:
        head = code.fresh_label()
        code.jump(head, [self.fuel, self.left], [])
        code.start_block(head, [self.fuel, self.left], [])
        code.size.define(self.refill, code.spend(code.size(self.fuel) - code.size(self.left)))
        done = code.only_if(code.size(self.left) < 0)
        with code.scope():
            write_block(self.again)
            code.jump(head, [self.refill, self.left], [])
        code.start_block(done)


class CallHost(NamedTuple):
    call: HostCall
    passed: list[Buffer]
    results: list[Buffer]
    blocks: Sequence[Block] = ()

    @property
    def signature(self) -> str:
        inputs = ["!hal.buffer_view"] * len(self.passed) + ["i64"] * len(self.call.symbols)
        return f"({', '.join(inputs)}) -> ({', '.join(['!hal.buffer_view'] * len(self.results))})"

    @property
    def callee(self) -> str:
        return f"@{HOST_MODULE}.{self.call.import_name}"

    def write(self, code: HostCode, write_block: Callable[[Block], None]) -> None:
        sizes = [code.size(dims.symbol(name)).name for name in self.call.symbols]
        arguments, views = (
            [*map(code.export, self.passed, self.call.inputs), *sizes],
            [code.fresh_name() for _ in self.results],
        )
        code.emit(f"{', '.join(views)} = util.call {self.callee}({', '.join(arguments)}) : {self.signature}")
        for view, buffer, type in zip(views, self.results, self.call.outputs):
            code.import_view(view, buffer, type)
