"""Makes the tables of `tables.py` as the program runs, for a length that is symbolic or whose tables are large."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from tfc.codegen.cpu.fourier import tables
from tfc.codegen.cpu.fourier.butterflies import conjugate
from tfc.codegen.cpu.fourier.sharing import Alone
from tfc.codegen.cpu.fourier.steps import StepList, dense
from tfc.codegen.cpu.fourier.subroutines import ONE, FourierCode
from tfc.codegen.cpu.fourier.sweeps import Radices, add_two_sweeps
from tfc.codegen.cpu.fourier.tables import FINE_ROOTS, MAX_RADIX, Places, Sizes
from tfc.codegen.cpu.pointers import pointer_at, stack_array
from tfc.codegen.emit.numbers import Complex, literal
from tfc.codegen.emit.register import F64, I32, I64, Register, ceildiv, fma, maximum, minimum, select
from tfc.codegen.math.constants import PI
from tfc.codegen.math.floats import nearest_integer, negate_if, split_constant
from tfc.codegen.math.pairs import Pair
from tfc.codegen.math.trigonometric import near_zero

# The passes that these tables may ask for. Each unrolled one adds to the time of a compile.
ANY_RADICES = Radices((2, 3, 4, 5, 8), has_others=True)
_QUARTER_TURN = split_constant(PI / 2, F64)
_MAX_PRIMES = 64


def _roots(code: FourierCode, table: Register, count: Register, denominator: Register) -> None:
    """Each entry holds a numerator, and becomes its root of unity. The angle is reduced exactly, in integers."""
    lanes, whole = code.machine.target.vector_bytes // F64.itemsize, denominator.astype(F64)
    unit = _QUARTER_TURN[0] / whole
    unit_error = (fma(-unit, whole, _QUARTER_TURN[0]) + _QUARTER_TURN[1]) / whole
    for i in code.range(0, count, lanes):
        entries = code.numbers_at(table) + i
        words = entries.cast(F64).load(lanes * code.dtype.itemsize // F64.itemsize)
        fourfold = 4 * words.shuffle(words, range(0, words.lanes, words.lanes // lanes))
        turns, quarters = nearest_integer(fourfold * (1 / whole))
        rest = fourfold - turns * whole
        angle = rest * unit
        sine, cosine = (x.rounded() for x in near_zero(Pair(angle, fma(rest, unit, -angle) + rest * unit_error)))
        is_odd = (quarters & 1) != 0
        real = negate_if(((quarters + 1) & 2) != 0, select(is_odd, sine, cosine))
        imag = negate_if((quarters & 2) == 0, select(is_odd, cosine, sine))
        entries.store(Complex(real.astype(code.real), imag.astype(code.real)))


class _Numerators:
    def __init__(self, code: FourierCode, table: Register) -> None:
        self.count, self._entries = code.variable(0), code.numbers_at(table)

    def add(self, numerator: Register) -> None:
        (self._entries + self.count.value).cast(F64).store(numerator.astype(F64))
        self.count.value += 1


@contextmanager
def _roots_at(code: FourierCode, table: Register, denominator: Register) -> Iterator[_Numerators]:
    yield (numerators := _Numerators(code, table))
    code.call(_roots, table, numerators.count.value, denominator)


def _products(code: FourierCode, table: Register, denominator: Register, *bounds: Register) -> None:
    """The roots of `i * j`. The range of `i` has the first three `bounds`, and that of `j` the other two."""
    with _roots_at(code, table, denominator) as numerators:
        for i in code.range(*bounds[:3]):
            for j in code.range(*bounds[3:]):
                numerators.add(i * j)


def _factor_table(code: FourierCode, table: Register, length: Register) -> None:
    header, slots = pointer_at(table, I64), pointer_at(table + tables.SLOTS_AT, I32)
    rest, span, passes, odd = code.variable(length), code.variable(1), code.variable(0), code.variable(3)
    slots.store(code.constant(0, I32))
    roots = _roots_at(code, table + tables.twiddles_at(length), length)
    with roots as twiddles, code.repeat_while(lambda: rest.value > 1):
        twos = rest.value & -rest.value
        with code.repeat_while(lambda: (twos == 1) & (rest.value % odd.value != 0)):
            odd.value += 2
        radix = select(twos == 1, odd.value, select(twos == 16, 4, minimum(twos, 8)))
        header[tables.RADICES_AT + passes.value] = radix
        rest.value //= radix
        for j in code.range(0, span.value):
            # From the end, so that no slot is overwritten before it is read.
            old = span.value - 1 - j
            slot = slots[old]
            for k in code.range(1, radix):
                twiddles.add(j * k * rest.value)
                slots[old * radix + k] = slot + (k * span.value).astype(I32)
            slots[old * radix] = slot
        for k in code.range(0, radix):
            twiddles.add(k * span.value * rest.value)
        span.value, passes.value = span.value * radix, passes.value + 1
    code.store_words(header, [length, passes.value])


def _balance(code: FourierCode, length: Register, result: Register) -> None:
    primes, count = stack_array(code, I64, _MAX_PRIMES), code.variable(0)
    rest, divisor = code.variable(length), code.variable(2)
    with code.repeat_while(lambda: (rest.value > 1) & (divisor.value <= MAX_RADIX)):
        quotient = code.variable(rest.value >> 1)
        with code.when(divisor.value > 2):
            quotient.value = rest.value // divisor.value
        divides = quotient.value * divisor.value == rest.value
        primes[count.value] = divisor.value
        count.value += divides.astype(I64)
        rest.value = select(divides, quotient.value, rest.value)
        divisor.value = select(divides, divisor.value, divisor.value + 1 | 1)
    first, second = code.variable(1), code.variable(1)
    for i in code.range(0, count.value):
        grown = first.value * primes[count.value - 1 - i]
        first.value, second.value = minimum(grown, second.value), maximum(grown, second.value)
    code.store_words(pointer_at(result, I64), [first.value, second.value])


def _sizes(code: FourierCode, points: Register, is_real: Register, longest_whole: Register) -> Sizes:
    is_halved = is_real & ~points & 1
    length, factors, padded = points >> is_halved, stack_array(code, I64, 2), code.variable(0)
    code.call(_balance, length, factors.address())
    with code.when((factors[0] * factors[1] != length) | (factors[1] > tables.longest_factor(length))) as otherwise:
        least, power = 2 * length - 1, code.variable(1)
        with code.repeat_while(lambda: power.value * (2 * tables.PADDED_FACTORS[0]) < least):
            power.value *= 2
        padded.value = power.value * (2 * tables.PADDED_FACTORS[0])
        for factor in reversed(tables.PADDED_FACTORS):
            padded.value = select(power.value * factor >= least, power.value * factor, padded.value)
        code.call(_balance, padded.value, factors.address())
        otherwise()
        with code.when((length <= longest_whole) | (factors[0] == 1)):
            code.store_words(factors, [length, 1])
    first, second, pairs = factors[0], factors[1], (length >> 1) * is_halved
    rows = select(second > 1, first, 0)
    roots = (
        rows * code.lanes,
        rows * ceildiv(second, code.lanes),
        minimum(pairs, FINE_ROOTS),
        ceildiv(pairs, FINE_ROOTS),
    )
    return Sizes(length, first, second, *roots, select(padded.value != 0, length, 0), padded.value)


def _convolution_tables(code: FourierCode, sizes: Sizes, places: Places, bundles: Register, spare: Register) -> None:
    length, padded, square = sizes.length, sizes.spectrum, code.variable(0)
    with _roots_at(code, places.chirp, 2 * length) as numerators:
        for i in code.range(0, length):
            numerators.add(square.value)
            following = square.value + 2 * i + 1
            square.value = select(following < 2 * length, following, following - 2 * length)
    chirp, wrapped = code.numbers_at(places.chirp), code.numbers_at(places.spectrum)
    for i in code.range(length, padded - length + 1):
        wrapped[i] = literal(code, 0, code.dtype)
    for i in code.range(0, length):
        wrapped[i] = wrapped[select(i == 0, 0, padded - i)] = conjugate(chirp[i])
    steps, line, scale = StepList(code, bundles), dense(code, places.spectrum), (1 / padded.astype(F64)).bitcast(I64)
    add_two_sweeps(steps, (line, dense(code, spare), line), sizes, places, ANY_RADICES, ONE, scale, scale)
    Alone(code).run(steps)


def make_tables(
    code: FourierCode,
    start: Register,
    points: Register,
    is_real: Register,
    longest_whole: Register,
    bundles: Register,
    spare: Register,
    *,
    may_pad: bool,
) -> None:
    sizes = _sizes(code, points, is_real, longest_whole)
    places, (length, first, second) = tables.places_of(sizes, code.machine, start), sizes[:3]
    code.store_words(pointer_at(start, I64), sizes)
    code.call(_factor_table, places.first, first)
    with code.when(second > 1):
        code.call(_factor_table, places.second, second)
        code.call(_products, places.lane_roots, first * second, 0, first, 1, 0, code.lanes)
        code.call(_products, places.bundle_roots, first * second, 0, second, code.lanes, 0, first)
    with code.when(sizes.fine_roots > 0):
        code.call(_products, places.fine_roots, 2 * length, 1, 2, 1, 1, sizes.fine_roots + 1)
        code.call(_products, places.coarse_roots, 2 * length, 0, length >> 1, FINE_ROOTS, 1, 2)
    if may_pad:
        with code.when(sizes.chirp != 0):
            _convolution_tables(code, sizes, places, bundles, spare)
