"""How the workgroups of one launch share its work: each draws tickets from a counter until none is left.

A ticket stands for some short lines, or for a part of one step of a long line. Such a part waits for the steps before
it. Their tickets were drawn by threads that are running, so it never waits for a workgroup that has yet to start.
"""

from __future__ import annotations

from collections.abc import Iterator

from tfc.codegen.cpu.atomics import acquire, fetch_and, relax
from tfc.codegen.cpu.fourier.steps import StepList
from tfc.codegen.cpu.fourier.subroutines import FourierCode
from tfc.codegen.cpu.pointers import CACHE_LINE, Pointer, pointer_at
from tfc.codegen.emit.register import I64, Register, ceildiv, select

# Of the tickets that were drawn and of the parts that are done, each on a cache line.
COUNTER_BYTES = 2 * CACHE_LINE
_TICKETS_PER_WORKGROUP = 2


def counters_at(address: Register) -> list[Pointer]:
    return [pointer_at(address + offset, I64) for offset in range(0, COUNTER_BYTES, CACHE_LINE)]


class Alone:
    """For a launch of one workgroup."""

    def __init__(self, code: FourierCode) -> None:
        self._code = code

    def tasks(self, count: Register) -> Iterator[Register]:
        return self._code.range(0, count)

    def run(self, steps: StepList) -> None:
        for index in steps.indices():
            steps.run(index, 0, 1)


class Tickets(Alone):
    def __init__(self, code: FourierCode, counters: Register, workgroups: Register, is_long: Register) -> None:
        super().__init__(code)
        (self._drawn, self._done), self._workgroups = counters_at(counters), workgroups
        self._shares_steps = is_long & (workgroups > 1)
        # The ticket in hand, and the first of the present step.
        self._ticket, self._first = code.variable(-1), code.variable(0)
        self._draw()

    def _draw(self) -> None:
        with self._code.when(self._workgroups > 1) as otherwise:
            self._ticket.value = fetch_and("add", self._drawn, 1)
            otherwise()
            self._ticket.value += 1

    def _wait_for_earlier_steps(self) -> None:
        with self._code.repeat_while(lambda: acquire(self._done) < self._first.value):
            relax(self._code, self._code.machine.target)

    def tasks(self, count: Register) -> Iterator[Register]:
        """Where steps are shared, each workgroup goes through all tasks."""
        code = self._code
        each = ceildiv(count, self._workgroups * _TICKETS_PER_WORKGROUP)
        task = code.variable(select(self._shares_steps, 0, self._ticket.value * each))
        with code.repeat_while(lambda: task.value < count):
            yield task.value
            task.value += 1
            with code.when(~self._shares_steps & (task.value == (self._ticket.value + 1) * each)):
                self._draw()
                task.value = self._ticket.value * each

    def run(self, steps: StepList) -> None:
        code, parts = self._code, self._workgroups
        for index in steps.indices():
            with code.when(self._shares_steps) as otherwise:
                with code.repeat_while(lambda: self._ticket.value < self._first.value + parts):
                    self._wait_for_earlier_steps()
                    steps.run(index, self._ticket.value - self._first.value, parts)
                    fetch_and("add", self._done, 1)
                    self._draw()
                self._first.value += parts
                otherwise()
                steps.run(index, 0, 1)
