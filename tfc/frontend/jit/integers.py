"""Integer arguments that a function uses as sizes. As with the sizes of arrays, one that changes becomes symbolic."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import Lessons
from tfc.frontend.core.bind import bind_many
from tfc.frontend.core.conversion import as_array, check
from tfc.frontend.core.sizes import SymbolicSize
from tfc.frontend.core.trace import SizeScope
from tfc.ir import dims, ops
from tfc.ir.errors import ArgumentError
from tfc.ir.interface import MAX_AXIS_SIZE

# By the position of each such argument, the value that a trace holds for, or the name of its symbol.
Held = Mapping[int, int | str]


def is_integer(leaf: Any) -> bool:
    return type(leaf) in (int, bool) or issubclass(type(leaf), np.integer | np.bool_)


def _fits_a_size(leaf: Any) -> bool:
    return type(leaf) in (int, np.int64) and 0 <= leaf <= MAX_AXIS_SIZE


def values_of_symbols(held: Held, leaves: Sequence[Any]) -> dict[str, dims.Dim] | None:
    """None if the trace does not hold for these arguments."""
    for i, each in held.items():
        if not (_fits_a_size(leaves[i]) if isinstance(each, str) else is_integer(leaves[i]) and leaves[i] == each):
            return None
    return {name: int(leaves[i]) for i, name in held.items() if isinstance(name, str)}


@dataclass
class Integers:
    """Those of the calls that share their traces."""

    dynamic: bool | str = False
    lessons: Lessons = field(default_factory=Lessons)
    _first: dict[int, Any] = field(default_factory=dict)

    def are_symbolic(self, leaves: Sequence[Any]) -> list[int]:
        return [
            i
            for i, is_bound in self.lessons.integers.items()
            if self.dynamic and _fits_a_size(leaves[i])
            if is_bound or self.dynamic is True or self._first.setdefault(i, leaves[i]) != leaves[i]
        ]

    def held(self, leaves: Sequence[Any], names: Sequence[str], scope: SizeScope, is_exact: bool) -> Held:
        held: dict[int, int | str] = {i: int(leaves[i]) for i in self.lessons.integers if is_integer(leaves[i])}
        for i in () if is_exact else self.are_symbolic(leaves):
            name = re.sub(r"\W+", "_", f"{names[i]}_value", flags=re.ASCII)
            while name in scope.example or dims.symbol(name) in scope.named:
                name += "_"
            scope.example[name], held[i] = int(leaves[i]), name
        return held


def stand_in(held: int | str, leaf: Any, argument: Array, name: str) -> Any:
    """What the function gets. The checks are for those who call the compiled code by another way."""
    x = as_array(argument)
    if isinstance(held, int):
        check(x == leaf, ArgumentError, f"this function was compiled for {name} = {leaf}")
        return leaf
    check((x >= 0) & (x <= MAX_AXIS_SIZE), ArgumentError, f"this function was compiled for a {name} that is a size")
    bind_many(ops.bind_size, [x], {"name": dims.symbol(held), "bound": MAX_AXIS_SIZE})
    return SymbolicSize(dims.symbol(held), is_numpy=type(leaf) is not int)
