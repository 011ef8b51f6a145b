"""Stand-ins for the sizes that are bound as a function runs."""

from __future__ import annotations

import itertools
from collections.abc import Container, Mapping

from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.interface import MAX_SHOWN, Failure

UNBOUNDED_GUESS = 100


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
