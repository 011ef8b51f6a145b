"""Reduction of an angle modulo pi/2.

Some float64 values come within 2**-61 of a multiple of pi/2, so the remainder must be right to 2**-117.
"""

from __future__ import annotations

from itertools import pairwise

from tfc.codegen.emit.register import F64, I64, U64, Register, fma, select
from tfc.codegen.math.constants import PI
from tfc.codegen.math.floats import fraction_bits, is_finite, max_exponent, nearest_integer, split_constant
from tfc.codegen.math.pairs import Pair, exact_product, exact_sum

# Below 2**36, three floats hold enough of pi/2.
_HUGE_EXPONENT = 36
_FRACTION_BITS = fraction_bits(F64)
_HALF_WORD = 2**32 - 1

# The digits of 1 / (2 pi) in 64-bit words, aligned so that the smallest huge angle starts at the first.
_TURN = 1 / (2 * PI) / 2 ** (_FRACTION_BITS - _HUGE_EXPONENT)
_TURN_WORDS = [int(_TURN * 2 ** (64 * (n + 1))) % 2**64 for n in range(19)]


def reduce_angle(angle: Register) -> tuple[Pair, Register]:
    """A non-negative float64 as r + k pi/2, with |r| at most about pi/4. Only k's last two bits count."""
    k, quadrant = nearest_integer(angle, float(2 / PI))
    first, second, third = split_constant(-PI / 2, F64, 3)
    r = (exact_product(k, second) + fma(k, first, angle)).plus_small(k * third)

    code = angle.code
    results = [code.variable(part) for part in (r.high, r.low, quadrant)]
    huge = (angle >= 2.0**_HUGE_EXPONENT) & is_finite(angle)
    with code.when(huge.any()):
        r, quadrant = _reduce_huge(angle)
        for result, part in zip(results, (r.high, r.low, quadrant)):
            result.value = select(huge, part, result.value)
    high, low, quadrant = (result.value for result in results)
    return Pair(high, low), quadrant


def _reduce_huge(angle: Register) -> tuple[Pair, Register]:
    """Payne and Hanek's method: the leading digits of 1 / (2 pi) only add whole turns, so skip them."""
    word = angle.bitcast(U64)
    mantissa = (word & (2**_FRACTION_BITS - 1)) | 2**_FRACTION_BITS
    first, second, third = _turn_digits((word >> _FRACTION_BITS) - (max_exponent(F64) + _HUGE_EXPONENT))

    # The fraction of a turn, in 128-bit fixed point.
    middle = mantissa * second
    low = middle + _multiply_high(mantissa, third)
    high = mantissa * first + _multiply_high(mantissa, second) + (low < middle).astype(U64)

    quadrant = (high + 2**61) >> 62
    signed = (high - (quadrant << 62)).bitcast(I64)
    # Cut the rest into three pieces, each short enough to convert exactly.
    top = (signed >> 20).astype(F64) * 2.0**-44
    centre = (((high & (2**20 - 1)) << 32) | (low >> 32)).astype(F64) * 2.0**-96
    bottom = (low & _HALF_WORD).astype(F64) * 2.0**-128
    turns = exact_sum(top, centre).plus_small(bottom).normalized()
    return turns * Pair.constant(2 * PI, angle), quadrant.bitcast(I64)


def _turn_digits(position: Register) -> list[Register]:
    """The three words of digits that start at a bit position, picked by a barrel shifter of selects."""
    words = [position.code.constant(word, U64, position.lanes) for word in _TURN_WORDS]
    for distance in (8, 4, 2, 1):
        moves = (position & (64 * distance)) != 0
        words = [select(moves, far, near) for near, far in zip(words, words[distance:])]
    offset = position & 63
    # Two right shifts, because one by 64 bits would be undefined.
    return [(word << offset) | (following >> 1 >> (63 - offset)) for word, following in pairwise(words)]


def _multiply_high(a: Register, b: Register) -> Register:
    """The upper word of a product of unsigned words."""
    a_high, a_low, b_high, b_low = a >> 32, a & _HALF_WORD, b >> 32, b & _HALF_WORD
    first = a_high * b_low + ((a_low * b_low) >> 32)
    second = a_low * b_high + (first & _HALF_WORD)
    return a_high * b_high + (first >> 32) + (second >> 32)
