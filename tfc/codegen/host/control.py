"""Branches and loops as blocks and jumps, since IREE cannot carry a resource through `scf.while`."""

from __future__ import annotations

from collections.abc import Callable

from tfc.codegen.emit.register import Register
from tfc.codegen.graph.graph import Binding
from tfc.codegen.host.code import HostCode
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.phases import Block, Exit, Loop, Read, Resume, Switch
from tfc.codegen.sizes import SizeCalculator
from tfc.ir.interface import Failure
from tfc.ir.relations import equal

WriteBlock = Callable[[Block], None]


def act_on(
    reads: list[Read],
    load: Callable[[Buffer], Register],
    size: SizeCalculator,
    require: Callable[[Register, Failure, list[Register]], None],
) -> None:
    for action, scalars in reads:
        first, *shown = map(load, scalars)
        if isinstance(action, Binding):
            size.define(action.symbol, first)
        elif isinstance(action, Failure):
            require(first, action, shown)
        else:
            for number, failure in enumerate(action):
                require(first != number, failure, shown)


def _write_exit(exit: Exit, code: HostCode, write_block: WriteBlock, label: str) -> None:
    with code.scope():
        write_block(exit.block)
        code.jump(label, exit.sizes, exit.buffers)


def write_switch(switch: Switch, code: HostCode, write_block: WriteBlock) -> None:
    end = code.fresh_label()
    with code.scope():
        for number, exit in enumerate(switch.exits[:-1]):
            otherwise = code.only_if(code.size.holds(equal(switch.choice, number)))
            _write_exit(exit, code, write_block, end)
            code.start_other(otherwise)
        _write_exit(switch.exits[-1], code, write_block, end)
    code.start_block(end, switch.binds, switch.results)


def write_loop(loop: Loop, code: HostCode, write_block: WriteBlock) -> None:
    for buffer in loop.fresh:
        code.place_alone(buffer)
    if not code.is_in_loop:
        code.fuel_for_loop()
    head, end = code.fresh_label(), code.fresh_label()
    code.jump(head, [counter.first for counter in loop.counters], loop.initial)
    with code.scope():
        code.start_block(head, [counter.symbol for counter in loop.counters], loop.carried)
        done = code.only_if(code.size.holds(loop.holds))
        with code.loop_body():
            _write_exit(loop.step, code, write_block, head)
        code.start_other(done)
        code.jump(end, list(loop.finals.values()), loop.carried)
    code.start_block(end, list(loop.finals), loop.results)


def write_resume(resume: Resume, code: HostCode, write_block: WriteBlock) -> None:
    head = code.fresh_label()
    code.jump(head, [resume.fuel, resume.left], [])
    code.start_block(head, [resume.fuel, resume.left], [])
    code.size.define(resume.refill, code.spend(code.size(resume.fuel) - code.size(resume.left)))
    done = code.only_if(code.size(resume.left) < 0)
    _write_exit(Exit(resume.blocks[0], [resume.refill, resume.left], []), code, write_block, head)
    code.start_other(done)
