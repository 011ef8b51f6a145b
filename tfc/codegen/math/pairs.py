"""Arithmetic on unevaluated sums of two floats, which carry about twice the precision of one."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

from tfc.codegen.emit.register import Operand, Register, fma, select
from tfc.codegen.math.floats import constant, split_constant, sqrt


@dataclass(frozen=True)
class Pair:
    """`high + low`, for finite values only.

    To save work, results are not normalized: `low` may be far more than a rounding error of `high`.
    Products drop `low * low`, so normalize their operands where that matters.
    """

    high: Register
    low: Register

    @staticmethod
    def of(x: Register) -> Pair:
        # Adding -0.0 changes nothing, so LLVM removes those additions.
        return Pair(x, constant(-0.0, x))

    @staticmethod
    def constant(value: Fraction, like: Register) -> Pair:
        return Pair(*(constant(part, like) for part in split_constant(value, like.dtype)))

    def rounded(self) -> Register:
        return self.high + self.low

    def normalized(self) -> Pair:
        return ordered_sum(self.high, self.low)

    def scaled(self, factor: Operand) -> Pair:
        """Multiply by a signed power of two."""
        return Pair(self.high * factor, self.low * factor)

    def plus_small(self, term: Register) -> Pair:
        """Add a term so small that its rounding errors do not matter."""
        return Pair(self.high, self.low + term)

    def plus_smaller(self, other: Pair) -> Pair:
        """A cheaper sum, for when `self` is zero or the larger in magnitude."""
        return ordered_sum(self.high, other.high).plus_small(self.low + other.low)

    def __neg__(self) -> Pair:
        return Pair(-self.high, -self.low)

    def __abs__(self) -> Pair:
        return select_pair(self.high < 0, -self, self)

    def __add__(self, other: Pair | Operand) -> Pair:
        if isinstance(other, Pair):
            return exact_sum(self.high, other.high).plus_small(self.low + other.low)
        return exact_sum(self.high, other).plus_small(self.low)

    def __sub__(self, other: Pair | Operand) -> Pair:
        return self + -other

    def __mul__(self, other: Pair | Register) -> Pair:
        if isinstance(other, Pair):
            partial = self * other.high
            return Pair(partial.high, fma(self.high, other.low, partial.low))
        product = exact_product(self.high, other)
        return Pair(product.high, fma(self.low, other, product.low))

    def __truediv__(self, other: Pair) -> Pair:
        return self.normalized().over(other.normalized())

    def over(self, divisor: Pair) -> Pair:
        """The quotient of two whose low parts are no more than rounding errors."""
        inverse = 1 / divisor.high
        quotient = self.high * inverse
        remainder = fma(-quotient, divisor.high, self.high) + fma(-quotient, divisor.low, self.low)
        return Pair(quotient, remainder * inverse)

    def sqrt(self) -> Pair:
        square = self.normalized()
        root = sqrt(square.high)
        remainder = fma(-root, root, square.high) + square.low
        return Pair(root, select(root == 0, 0, remainder / (root + root)))


def ordered_sum(larger: Operand, smaller: Register) -> Pair:
    """Dekker's sum: exact if `larger` is a multiple of the last place of `smaller`."""
    total = larger + smaller
    return Pair(total, (larger - total) + smaller)


def exact_sum(a: Register, b: Operand) -> Pair:
    """Knuth's sum: exact for operands in either order."""
    total = a + b
    b_part = total - a
    return Pair(total, (a - (total - b_part)) + (b - b_part))


def exact_product(a: Register, b: Operand) -> Pair:
    product = a * b
    return Pair(product, fma(a, b, -product))


def select_pair(condition: Register, if_true: Pair, if_false: Pair) -> Pair:
    return Pair(select(condition, if_true.high, if_false.high), select(condition, if_true.low, if_false.low))


class PairVariable:
    """A mutable pair."""

    def __init__(self, initial: Pair) -> None:
        self._high, self._low = map(initial.high.code.variable, (initial.high, initial.low))

    @property
    def value(self) -> Pair:
        return Pair(self._high.value, self._low.value)

    @value.setter
    def value(self, new: Pair) -> None:
        self._high.value, self._low.value = new.high, new.low
