"""The passes of a transform, in place and by decimation in time, on bundles.

A bundle is as many lines as a vector has lanes. Its slot for one point is a vector of real parts and one of imaginary
parts, so all lanes take the same twiddle.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any

from tfc.codegen.cpu.fourier.subroutines import FourierCode
from tfc.codegen.cpu.fourier.tables import MAX_RADIX, roots_of_unity
from tfc.codegen.cpu.pointers import Pointer, stack_array
from tfc.codegen.emit.numbers import Complex, NumberVariable
from tfc.codegen.emit.register import Operand, Register, minimum, multiply_add, select

# A long sum is added up in runs, which keeps its rounding error near that of the other passes.
_TERMS_IN_A_RUN = 16


class Slots:
    def __init__(self, code: FourierCode, start: Pointer) -> None:
        self._code, self._start = code, start.cast(code.real)

    def __add__(self, count: Operand) -> Slots:
        return Slots(self._code, self._start + count * (2 * self._code.lanes))

    def part(self, is_imag: int) -> Pointer:
        return self._start + self._code.lanes if is_imag else self._start

    def load(self) -> Complex:
        return Complex(*(self.part(i).load(self._code.lanes) for i in range(2)))

    def store(self, value: Complex) -> None:
        for i, part in enumerate(value):
            self.part(i).store(part)


def plus(a: Complex, b: Complex) -> Complex:
    return Complex(a.real + b.real, a.imag + b.imag)


def minus(a: Complex, b: Complex) -> Complex:
    return Complex(a.real - b.real, a.imag - b.imag)


def times(a: Complex, b: Any) -> Complex:
    return Complex(multiply_add(a.real, b.real, -(a.imag * b.imag)), multiply_add(a.real, b.imag, a.imag * b.real))


def conjugate(a: Complex) -> Complex:
    return Complex(a.real, -a.imag)


def _weighted(total: Complex | None, x: Complex, weight: Operand) -> Complex:
    if total is None:
        return Complex(x.real * weight, x.imag * weight)
    return Complex(multiply_add(x.real, weight, total.real), multiply_add(x.imag, weight, total.imag))


def _mirrored(even: Complex, odd: Complex) -> tuple[Complex, Complex]:
    """`even + 1j * odd` and `even - 1j * odd`."""
    return Complex(even.real - odd.imag, even.imag + odd.real), Complex(even.real + odd.imag, even.imag - odd.real)


def _root(numerator: int, denominator: int) -> complex:
    return complex(roots_of_unity(numerator, denominator)[0])


def _turned(x: Complex, numerator: int, denominator: int) -> Complex:
    if 4 * numerator >= denominator and denominator % 4 == 0:
        return _turned(Complex(x.imag, -x.real), numerator - denominator // 4, denominator)
    if 8 * numerator == denominator:
        return _weighted(None, Complex(x.real + x.imag, x.imag - x.real), _root(1, 8).real)
    return times(x, _root(numerator, denominator)) if numerator else x


def _butterfly(points: Sequence[Complex]) -> list[Complex]:
    count = len(points)
    factor = next(divisor for divisor in range(2, count + 1) if count % divisor == 0)
    if factor < count:
        parts = [_butterfly(points[j::factor]) for j in range(factor)]
        rows = [_butterfly([_turned(x, j * k, count) for j, x in enumerate(row)]) for k, row in enumerate(zip(*parts))]
        return [x for column in zip(*rows) for x in column]
    if count == 2:
        return [plus(*points), minus(*points)]
    pairs = {j: (plus(points[j], points[-j]), minus(points[j], points[-j])) for j in range(1, count // 2 + 1)}
    results = list(points)
    for k, (both, _) in pairs.items():
        even, odd = points[0], None
        for j, (total, difference) in pairs.items():
            root = _root(j * k, count)
            even, odd = _weighted(even, total, root.real), _weighted(odd, difference, root.imag)
        assert odd is not None
        results[0], (results[k], results[-k]) = plus(results[0], both), _mirrored(even, odd)
    return results


def unrolled_pass(
    code: FourierCode, memory: Register, count: Register, span: Register, table: Register, *, radix: int
) -> None:
    """Joins each `radix` transforms of the length `span`, in `count` slots."""
    slots, twiddles = Slots(code, code.reals_at(memory)), code.numbers_at(table)
    position, start = code.variable(0), code.variable(0)
    with code.repeat_while(lambda: start.value < count):
        first, own = slots + start.value, twiddles + position.value * (radix - 1)
        places = [first + span * k for k in range(radix)]
        points = [NumberVariable(place.load()) for place in places]
        with code.when(position.value != 0):
            for k, point in enumerate(points[1:]):
                point.value = times(point.value, own[k])
        for place, result in zip(places, _butterfly([point.value for point in points])):
            place.store(result)
        wraps = position.value + 1 == span
        start.value += select(wraps, span * (radix - 1) + 1, 1)
        position.value = select(wraps, 0, position.value + 1)


def odd_pass(
    code: FourierCode, memory: Register, count: Register, span: Register, table: Register, radix: Register
) -> None:
    """The same for any odd radix, whose own roots follow the twiddles."""
    slots, twiddles, half = Slots(code, code.reals_at(memory)), code.numbers_at(table), radix >> 1
    roots = twiddles + span * (radix - 1)
    pairs = Slots(code, stack_array(code, code.dtype, MAX_RADIX * code.lanes))
    # So many sums at a time hide the latency of each, and still fit in the registers.
    together = 3 if code.machine.target.vector_registers >= 32 else 2
    for block in code.range(0, count, span * radix):
        for position in code.range(0, span):
            first, own = slots + (block + position), twiddles + (position * (radix - 1) - 1)
            total = NumberVariable(origin := first.load())
            for j in code.range(1, half + 1):
                a, b = (times((first + span * k).load(), own[k]) for k in (j, radix - j))
                (pairs + (2 * j - 2)).store(both := plus(a, b))
                (pairs + (2 * j - 1)).store(minus(a, b))
                total.value = plus(total.value, both)
            first.store(total.value)
            for start in code.range(1, half + 1, together):
                frequencies = [minimum(start + i, half) for i in range(together)]
                for k, results in zip(frequencies, _sums(code, origin, pairs, roots, radix, frequencies)):
                    for index, result in zip((k, radix - k), results):
                        (first + span * index).store(result)


def _sums(
    code: FourierCode, origin: Complex, pairs: Slots, roots: Pointer, radix: Register, frequencies: list[Register]
) -> list[tuple[Complex, Complex]]:
    """For each `k`, the frequencies `k` and `radix - k`, from the sums and differences of opposite points."""
    zero = Complex(*[code.constant(0, code.real, code.lanes)] * 2)
    totals = [(NumberVariable(origin), NumberVariable(zero)) for _ in frequencies]
    turns = list(map(code.variable, frequencies))
    for start in code.range(0, radix - 1, 2 * _TERMS_IN_A_RUN):
        runs = [(NumberVariable(zero), NumberVariable(zero)) for _ in frequencies]
        for j in code.range(start, minimum(start + 2 * _TERMS_IN_A_RUN, radix - 1), 2):
            terms = (pairs + j).load(), (pairs + (j + 1)).load()
            for k, run, turn in zip(frequencies, runs, turns):
                for part, term, weight in zip(run, terms, roots[turn.value]):
                    part.value = _weighted(part.value, term, weight)
                turn.value += select(turn.value < radix - k, k, k - radix)
        for total, part in zip(chain(*totals), chain(*runs)):
            total.value = plus(total.value, part.value)
    return [_mirrored(even.value, odd.value) for even, odd in totals]
