"""A box of a nest's iterations, which one workgroup takes at a time. Its shape follows the sizes as the kernel runs."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from functools import reduce

from tfc.codegen.emit.register import BOOL, Register
from tfc.codegen.gpu.code import GpuCode
from tfc.codegen.gpu.integers import Count, SmallDivisor, digits, least, most, parts, pick, quotient
from tfc.codegen.plan.layouts import Affine
from tfc.ir.dims import Shape, estimate

Counters = dict[int, Register]


def fastest_first(address: Affine) -> list[int]:
    """The loops that move it."""
    moving = [loop for loop, stride in enumerate(address.strides) if stride != 0]
    return sorted(moving, key=lambda loop: (abs(estimate(address.strides[loop])), -loop))


class Tile:
    """It starts as one iteration, and grows up to `capacity`. Sequences of loops have the fastest first."""

    def __init__(self, code: GpuCode, sizes: Shape, capacity: int) -> None:
        self._code, self._shape, self._capacity = code, sizes, capacity
        self._sizes: list[Count] = [size if isinstance(size, int) else code.size(size) for size in sizes]
        self.extents: list[Count] = [1] * len(sizes)

    def volume(self, loops: Sequence[int]) -> Count:
        return reduce(operator.mul, (self.extents[loop] for loop in loops), 1)

    def grow(self, loops: Sequence[int], target: int | None = None) -> None:
        """Until those loops span `target` iterations, or there is no room. A loop that nearly fits is taken whole."""
        span: Count = 1
        for loop in loops:
            others = self.volume([other for other in range(len(self._sizes)) if other != loop])
            wanted = least(self._sizes[loop], quotient(self._capacity, others, is_narrow=True))
            if target:
                wanted = pick(wanted * span <= 2 * target, wanted, quotient(span + target - 1, span, is_narrow=True))
            self.extents[loop] = most(self.extents[loop], wanted)
            span *= self.extents[loop]

    def settle(self) -> None:
        """After the last growth, and outside any loop of the kernel."""
        counts = map(parts, self._sizes, self.extents)
        self._counts: list[Count] = [x if isinstance(x, Register) or x == 1 else self._code.size(x) for x in counts]
        self._divisors = list(map(SmallDivisor, self.extents))

    def count(self, loops: Sequence[int]) -> Register:
        """Of the tiles that cover those loops."""
        return self._code.integer(reduce(operator.mul, (self._counts[loop] for loop in loops), 1))

    def corner(self, loops: Sequence[int], number: Register) -> Counters:
        """Where one of those tiles starts."""
        cut = [loop for loop in loops if isinstance(self._counts[loop], Register)]
        found = dict(zip(cut, digits(number, [self._counts[loop] for loop in cut])))
        return {loop: found[loop] * self.extents[loop] if loop in found else self._code.integer(0) for loop in loops}

    def inside(self, loops: Sequence[int], slot: Register) -> Counters:
        """The place of a slot, from the corner."""
        found = dict.fromkeys(loops, self._code.integer(0))
        wide = [loop for loop in loops if isinstance(self.extents[loop], Register) or self.extents[loop] > 1]
        for loop in wide[:-1]:
            slot, found[loop] = self._divisors[loop].divmod(slot)
        return found | dict.fromkeys(wide[-1:], slot)

    def slot(self, loops: Sequence[int], inside: Mapping[int, Register]) -> Register:
        return reduce(lambda slot, loop: slot * self.extents[loop] + inside[loop], loops[::-1], self._code.integer(0))

    def holds(self, counters: Mapping[int, Register]) -> Register:
        """Whether they are in the nest, which the last tiles overhang."""
        tests = (counter < self._code.size(self._shape[loop]) for loop, counter in counters.items())
        return reduce(operator.and_, tests, self._code.constant(True, BOOL))


def shifted(corner: Counters, inside: Counters) -> Counters:
    return {loop: start + inside[loop] for loop, start in corner.items()}
