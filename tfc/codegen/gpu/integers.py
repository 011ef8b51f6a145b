"""Arithmetic on sizes, each a Python integer where it is known, and otherwise a register. None is negative."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfc.codegen.emit.register import I64, U32, U64, Register, maximum, minimum, select

# An `int` or an int64 `Register`.
Count = Any


def least(a: Count, b: Count) -> Count:
    return minimum(a, b) if isinstance(a, Register) else minimum(b, a) if isinstance(b, Register) else min(a, b)


def most(a: Count, b: Count) -> Count:
    return maximum(a, b) if isinstance(a, Register) else maximum(b, a) if isinstance(b, Register) else max(a, b)


def pick(condition: Register | bool, a: Count, b: Count) -> Count:
    if isinstance(condition, bool):
        return a if condition else b
    return select(condition, condition.code.integer(a), b)


def quotient(a: Count, b: Count, is_narrow: bool = False) -> Count:
    """A GPU divides in software: faster without signs, and much faster where both are known to fit in 32 bits."""
    if not (registers := [x for x in (a, b) if isinstance(x, Register)]):
        return a // b
    code, unsigned = registers[0].code, U32 if is_narrow else U64
    # An empty nest never runs this, but IREE crashes on a constant divisor of 0.
    return (code.integer(a).astype(unsigned) // code.integer(most(b, 1)).astype(unsigned)).astype(I64)


def parts(size: Count, part: Count) -> Count:
    return quotient(size + part - 1, part)


def digits(number: Register, sizes: Sequence[Count]) -> list[Register]:
    """In a mixed radix, the fastest first. The last takes all that is left."""
    found = []
    for size in sizes[:-1]:
        rest = quotient(number, size)
        found.append(number - rest * size)
        number = rest
    return [*found, number][: len(sizes)]


class SmallDivisor:
    """Divides by a multiplication, which is exact while dividend and divisor are below 2**16."""

    def __init__(self, value: Count) -> None:
        self._value, self._inverse = value, quotient(2**32 - 1, value, is_narrow=True) + 1

    def divmod(self, dividend: Register) -> tuple[Register, Register]:
        whole = dividend * self._inverse >> 32
        return whole, dividend - whole * self._value
