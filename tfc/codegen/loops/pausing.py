"""Lets the kernel of a loop return when its fuel is spent, and go on from there when it is launched again.

Arrays stay in their buffers meanwhile, so only scalars are saved. A loop pauses between two steps, or inside a step
where an inner loop has paused. It gets back there by going through the step again without calling anything.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext

from tfc.codegen.emit.code import Code, Variable
from tfc.codegen.emit.register import I64, Register, maximum, select
from tfc.codegen.loops.steps import Cell

# The status of a loop's kernel: this, or the number of the check that failed, or below it, where the step paused.
RUNNING = -1


class Pausing:
    def __init__(self, code: Code, slots: Iterator[Cell], fuel: Register, resumes: Register, nests: bool) -> None:
        """It `nests` if it has inner loops that pause."""
        self._code, self._slots, self._has_inner_loops = code, slots, nests
        self.fuel, self.resumes = code.variable(fuel), resumes
        self._saved: list[tuple[Cell, Variable]] = []
        # The place in the step that is sought, until it is reached.
        self._sought = self.variable(code.integer(RUNNING))
        self._places = 0

    def variable(self, first: Register) -> Variable:
        """One that keeps its value over a pause."""
        slot = next(self._slots)
        self._saved.append((slot, variable := self._code.variable(select(self.resumes, slot.load(), first))))
        return variable

    def unless_seeking(self) -> AbstractContextManager[object]:
        return self._code.when(self._sought.value == RUNNING) if self._has_inner_loops else nullcontext()

    def spend(self, costs: Iterable[Register]) -> None:
        for cost in costs:
            self.fuel.value -= cost

    def read(self, scalar: Cell) -> Register:
        """On the way back to a pause, the value that it had the first time. Its memory may have been reused."""
        if not self._has_inner_loops:
            return scalar.load()
        slot = next(self._slots)._replace(dtype=scalar.dtype)
        with self.unless_seeking():
            slot.store(scalar.load())
        return slot.load()

    def reach_inner_loop(self) -> tuple[int, Register, Register]:
        """The number of this place, the fuel for the inner loop, and whether that resumes."""
        self._places += 1
        place = RUNNING - self._places
        resumes = self._sought.value == place
        self._sought.value = select(resumes, RUNNING, self._sought.value)
        return place, maximum(self.fuel.value, 0), resumes.astype(I64)

    def save(self, status: Register, is_paused: Register) -> Register:
        """Gives the fuel that is left, which is negative only if the loop has paused."""
        self._sought.value = status
        for slot, variable in self._saved:
            slot.store(variable.value)
        return select(is_paused, self.fuel.value, maximum(self.fuel.value, 0))
