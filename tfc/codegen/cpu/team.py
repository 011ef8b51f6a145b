"""Lets the threads share the launches inside a loop's kernel. From the host, each step would have to wake them.

The first workgroup to arrive leads: it runs the loop, and posts each large launch in a mailbox. The others help until
it has finished. All claim parts one by one, so the leader never waits for a thread that has not taken one. It claims
from the front and the others from the back, so that a part tends to stay in one core's cache from launch to launch.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from tfc.codegen.cpu.atomics import acquire, fetch_and_add, relax, release
from tfc.codegen.cpu.code import CpuCode, call
from tfc.codegen.cpu.jumps import address_of_function, as_callee, call_at, given
from tfc.codegen.cpu.pointers import Pointer, pointer_at, stack_array
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import I32, I64, Register, minimum, select
from tfc.codegen.plan.launch import Kernel, Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.toolchain.target import Target

# One word counts the parts of a launch, and those that are claimed from either end.
_FIELD = 20
_MAX_PARTS = 1 << _FIELD - 1
# Addresses and words of one launch.
_MAX_ARGUMENTS = 128
# An inner loop is called as this workgroup, with the mailbox in place of their number.
_INNER = -1


class _Mailbox(NamedTuple):
    arrivals: Pointer
    is_finished: Pointer
    claims: Pointer
    function: Pointer
    arguments: Pointer
    done: Pointer


# The places of those, with `done` on a cache line of its own.
_PLACES = (0, 1, 2, 3, 4, 8)


def _mailbox_at(address: Register) -> _Mailbox:
    return _Mailbox(*(pointer_at(address, I64) + place for place in _PLACES))


@dataclass(eq=False)
class ClearMailbox(Kernel):
    def describe(self) -> str:
        return "clear a mailbox"

    def write(self, code: CpuCode) -> Source:
        for field in _mailbox_at(code.address_of(code.outputs[0])):
            field.store(code.integer(0))
        return code.finish()


def new_mailbox() -> Launch:
    return Launch(ClearMailbox(), [], [Buffer(I64, _PLACES[-1] + 1)], 1)


class Team:
    def __init__(self, code: CpuCode, mailbox: Buffer) -> None:
        self._code, self._name = code, f"@team{code.scope}"
        self.helpers = dict(_team_function(self._name, code.target))
        self._is_inner = code.own_workgroup == _INNER
        # It is 0 where there is no team.
        self._mailbox = select(
            self._is_inner, code.workgroups, select(code.workgroups > 1, code.address_of(mailbox), 0)
        )
        self._arguments = stack_array(code, I64, _MAX_ARGUMENTS)

    @contextmanager
    def leading(self) -> Iterator[None]:
        code, box = self._code, _mailbox_at(self._mailbox)
        gathers, earlier = ~self._is_inner & (self._mailbox != 0), code.variable(0)
        with code.when(gathers):
            earlier.value = fetch_and_add(box.arrivals)
        with code.when(earlier.value == 0) as otherwise:
            yield
            with code.when(gathers):
                release(box.is_finished, 1)
            otherwise()
            self._take_part(code.integer(0))

    def for_inner_loop(self) -> list[Register]:
        return [self._code.integer(_INNER), self._mailbox]

    def can_share(self, parts: Register) -> Register:
        return (parts > 1) & (self._mailbox != 0)

    def share(self, routine: str, parts: Register, addresses: Sequence[Register], words: Sequence[Register]) -> None:
        code, box, name = self._code, _mailbox_at(self._mailbox), f"{routine}_shared"
        self.helpers[name] = _unpacking_function(name, routine, len(addresses), len(words))
        for position, argument in enumerate([*addresses, *words]):
            self._arguments[position] = argument.astype(I64)
        box.function.store(address_of_function(code, name))
        box.arguments.store(self._arguments.address())
        self._take_part(minimum(parts, _MAX_PARTS))

    def _take_part(self, parts: Register) -> None:
        call(self._code, self._name, [self._mailbox, self._code.local_memory(0).address(), parts])


def _unpacking_function(name: str, routine: str, addresses: int, words: int) -> str:
    *group, packed = given(code := Code(), 4)
    arguments = [pointer_at(packed, I64)[i].astype(I64 if i < addresses else I32) for i in range(addresses + words)]
    call(code, routine, group + arguments)
    return as_callee(code, name, 4)


@cache
def _team_function(name: str, target: Target) -> dict[str, str]:
    """The leader posts a launch of so many parts, and returns when all are done. With 0 parts, a thread helps."""
    code = Code()
    address, local, posted = (Register(code, f"%{each}", I64) for each in ("mailbox", "local", "parts"))
    box, leads = _mailbox_at(address), posted > 0

    def fields(claims: Register) -> list[Register]:
        return [claims >> shift & (1 << _FIELD) - 1 for shift in (0, _FIELD, 2 * _FIELD)]

    with code.when(leads):
        release(box.done, 0)
        release(box.claims, posted << 2 * _FIELD)
    with code.repeat_while(lambda: acquire(pointer_at(_awaited(box, leads), I64)) < select(leads, posted, 1)):
        front, back, parts = fields(acquire(box.claims))
        with code.when(front + back < parts) as otherwise:
            # The claim may be on a later launch than the one just seen. While it is open, the leader posts no other.
            front, back, parts = fields(fetch_and_add(box.claims, select(leads, code.integer(1), 1 << _FIELD)))
            with code.when(front + back < parts):
                arguments = select(leads, front, parts - 1 - back), parts, local, box.arguments.load()
                helpers = call_at(code, name[1:], box.function.load(), arguments, target)
                fetch_and_add(box.done)
            otherwise()
            relax(code, target)
    return helpers | {name: code.as_helper(f"{name}(%mailbox: i64, %local: i64, %parts: i64) attributes {{no_inline}}")}


def _awaited(box: _Mailbox, leads: Register) -> Register:
    return select(leads, box.done.address(), box.is_finished.address())
