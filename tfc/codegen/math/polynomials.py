"""Polynomial approximations, derived from Taylor series when they are first used."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from tfc.codegen.emit.register import Register, multiply_add
from tfc.codegen.math.floats import constant
from tfc.codegen.math.pairs import Pair
from tfc.ir.approximations import Fit
from tfc.ir.locks import cached_property

# Every series here has converged far below its approximation error by twice the degree plus this.
_EXTRA_TERMS = 8


def horner(x: Register, coefficients: Sequence[float]) -> Register:
    """The constant term comes first."""
    total = constant(coefficients[-1], x)
    for coefficient in reversed(coefficients[:-1]):
        total = multiply_add(total, x, coefficient)
    return total


def fitted(fit: Fit, v: Pair) -> Pair:
    """The last steps of Horner's scheme, which decide the error, are taken in pairs."""
    offset = (v - fit.center).normalized() if fit.center else v
    total = Pair.of(horner(offset.high, fit.coefficients[len(fit.corrections) :]))
    for parts in reversed(list(zip(fit.coefficients, fit.corrections))):
        total = total * offset + Pair(*(constant(part, v.high) for part in parts))
    return total


def _chebyshev_polynomials(count: int, start: Fraction, stop: Fraction) -> list[list[Fraction]]:
    """The coefficients of T_0, T_1, ... with [-1, 1] mapped to [start, stop]."""
    offset, slope = (start + stop) / (start - stop), 2 / (stop - start)
    rows, zero = [[Fraction(1)], [offset, slope]], [Fraction(0)]
    while len(rows) < count:
        columns = zip(rows[-1] + zero, zero + rows[-1], rows[-2] + 2 * zero)
        rows.append([2 * (offset * same + slope * lower) - older for same, lower, older in columns])
    return rows


@dataclass(frozen=True)
class Series:
    """The sum of `term(n) * x**n` over n >= 0, approximated on `interval` by a polynomial of `degree`.

    Chebyshev economization, in exact arithmetic, cancels each higher power with a multiple of the
    Chebyshev polynomial of that degree. The error is close to the least that the degree allows.
    """

    term: Callable[[int], Fraction]
    interval: tuple[float, float]
    degree: int

    @cached_property
    def coefficients(self) -> list[float]:
        kept = [self.term(n) for n in range(2 * self.degree + _EXTRA_TERMS)]
        start, stop = (Fraction(end).limit_denominator(10_000) for end in self.interval)
        for chebyshev in reversed(_chebyshev_polynomials(len(kept), start, stop)[self.degree + 1 :]):
            multiple = kept.pop() / chebyshev[-1]
            kept = [coefficient - multiple * part for coefficient, part in zip(kept, chebyshev)]
        return [float(coefficient) for coefficient in kept]

    def __call__(self, x: Register) -> Register:
        return horner(x, self.coefficients)

    def by_halves(self, x: Register) -> Register:
        """The even and the odd terms apart, which takes half as long where the processor waits for each step."""
        even, odd = (horner(x * x, self.coefficients[start::2]) for start in (0, 1))
        return multiply_add(odd, x, even)
