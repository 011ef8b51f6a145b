"""Stand-ins for the sizes that are bound as a function runs, and from them, how much work it does."""

from __future__ import annotations

import itertools
from collections.abc import Container, Mapping

from tfc.codegen.plan.phases import Block, Function, Invoke, Loop
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.interface import MAX_SHOWN, THREADED_WORK, WORK_PER_LAUNCH, Failure

UNBOUNDED_GUESS = 100
_MAX_WORK_TERMS = 64
_MUCH_WORK = 1 << 40
_TYPICAL_STEPS = 64


def work_needed(launches: int) -> int:
    """For threads to pay in one phase."""
    return THREADED_WORK + WORK_PER_LAUNCH * launches


def shown_by(guard: Failure, bound: Container[str]) -> list[Dim]:
    """The sizes for its message that the caller cannot read from the arguments."""
    assert guard.holds is not None
    return list(map(dims.symbol, [name for name in sorted(guard.holds.symbols) if name in bound][:MAX_SHOWN]))


class Estimates:
    def __init__(self) -> None:
        self.guesses: dict[str, Dim] = {}
        self._numbers = itertools.count(1)

    def expect(self, guesses: Mapping[Dim, Dim]) -> None:
        self.guesses |= {str(name): self.guessed(guess) for name, guess in guesses.items()}

    def guessed(self, dim: Dim) -> Dim:
        return dims.substitute(dim, self.guesses)

    def fresh_symbol(self, meaning: str) -> Dim:
        """The # keeps it apart from the program's own."""
        return dims.symbol(f"{meaning}#{next(self._numbers)}")

    def work(self, block: Block) -> Dim:
        """That of a typical phase, since each one wakes the worker threads anew."""
        total: Dim = 0
        inner: Dim = 0
        for phase in block.phases:
            for launch in phase.launches:
                total += self.guessed(launch.work)
                if len(dims.terms(total)) > _MAX_WORK_TERMS:
                    return _MUCH_WORK
            inner += sum(map(self.work, phase.then.blocks if phase.then else ()))
            if isinstance(phase.then, Invoke) and isinstance(phase.then.callee, Function):
                inner += phase.then.callee.work
        has_loop = any(isinstance(phase.then, Loop) for phase in block.phases)
        needed = sum(work_needed(len(phase.launches)) for phase in block.phases) // THREADED_WORK
        return inner + total // (needed * (_TYPICAL_STEPS if has_loop else 1))
