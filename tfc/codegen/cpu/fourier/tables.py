"""The tables of one length: how it is factored, and its roots of unity. Here those of a static length are computed.

A length is `first * second`, or if it has a large prime factor, it is padded to such a product for a convolution.
`planner.py` makes the same tables as the program runs.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tfc.codegen.cpu.fourier.subroutines import Machine
from tfc.codegen.emit.register import I32, I64
from tfc.ir.dims import Dim

# A butterfly takes time for the square of its radix. Beyond this one, a convolution is faster.
MAX_RADIX = 127
# A padded length is one of these times a power of two, so it is less than a quarter too long.
PADDED_FACTORS = (8, 9, 10, 12, 15)
# The roots that part the halves of a real transform are products of a fine one and a coarse one.
FINE_ROOTS = 256
# Roots are written in whole vectors, past the end of their table.
ALIGNMENT = 128
# The table of a factor has its length, its number of passes and their radices. The slots and the twiddles follow.
RADICES_AT, SLOTS_AT = 2, 256
# A bundle of so many points takes up to 1 MiB.
LONG_FACTOR = 8192


class Sizes(NamedTuple):
    """What the tables start with. `second` is 1 for lines that are transformed whole."""

    length: Any
    first: Any
    second: Any
    # The rest are numbers of entries.
    lane_roots: Any
    bundle_roots: Any
    fine_roots: Any
    coarse_roots: Any
    chirp: Any
    spectrum: Any


class Places(NamedTuple):
    first: Any
    second: Any
    lane_roots: Any
    bundle_roots: Any
    fine_roots: Any
    coarse_roots: Any
    chirp: Any
    spectrum: Any
    end: Any


def aligned(size: Any) -> Any:
    return (size + (ALIGNMENT - 1)) & -ALIGNMENT


def twiddles_at(length: Any, align: Callable[[Any], Any] = aligned) -> Any:
    return SLOTS_AT + align(length * I32.itemsize)


def places_of(sizes: Sizes, machine: Machine, start: Any = 0, align: Callable[[Any], Any] = aligned) -> Places:
    entry = machine.dtype.itemsize
    factors = [twiddles_at(length, align) + align(length * (2 * entry)) for length in (sizes.first, sizes.second)]
    lengths = factors + [align(count * entry) for count in sizes[3:]]
    return Places(*itertools.accumulate(lengths, initial=start + aligned(len(sizes) * I64.itemsize)))


def longest_factor(length: Any) -> Any:
    """The factors of a padded length are at most `sqrt(12.5 * length)`, which is less than this."""
    return LONG_FACTOR + length // 1024


def largest_sizes(length: Dim, machine: Machine) -> Sizes:
    """Upper bounds. They have few terms, since the sizes of a loop's buffers are added up in one polynomial."""
    blocks = length // 1024 + 1
    most, padded, factor = 1024 * blocks, 2560 * blocks, longest_factor(length)
    roots = factor * machine.lanes, padded // machine.lanes + factor, FINE_ROOTS, most // FINE_ROOTS
    return Sizes(most, factor, factor, *roots, most, padded)


def most_bytes(length: Dim, machine: Machine) -> Dim:
    return places_of(largest_sizes(length, machine), machine, align=lambda size: size + ALIGNMENT).end


def _small_primes(length: int) -> list[int]:
    primes = []
    for divisor in range(2, MAX_RADIX + 1):
        while length % divisor == 0:
            primes.append(divisor)
            length //= divisor
    return primes


def _balanced(length: int) -> tuple[int, int]:
    """Two factors of about equal size, the lesser first. Their product lacks the large primes."""
    first = second = 1
    for prime in reversed(_small_primes(length)):
        first, second = sorted((first * prime, second))
    return first, second


def radices_of(length: int) -> list[int]:
    radices = []
    for radix in (8, 4, 2, 9, *range(3, MAX_RADIX + 1, 2)):
        # 16 is better as 4 * 4 than as 8 * 2.
        while length % radix == 0 and (radix, length % 32) != (8, 16):
            radices.append(radix)
            length //= radix
    return radices


def sizes_for(points: int, is_real: bool, longest_whole: int, machine: Machine) -> Sizes:
    """An even number of real `points` is transformed as half as many complex ones."""
    is_halved = is_real and points % 2 == 0
    length = points // 2 if is_halved else points
    (first, second), padded = _balanced(length), 0
    if first * second != length or second > longest_factor(length):
        padded = min(c << ((2 * length - 2) // c).bit_length() for c in PADDED_FACTORS)
        first, second = _balanced(padded)
    elif length <= longest_whole or first == 1:
        first, second = length, 1
    rows, pairs = first * (second > 1), length // 2 * is_halved
    roots = rows * machine.lanes, rows * -(-second // machine.lanes), min(pairs, FINE_ROOTS), -(-pairs // FINE_ROOTS)
    return Sizes(length, first, second, *roots, length * bool(padded), padded)


def roots_of_unity(numerators: Any, denominator: int) -> np.ndarray:
    """`exp(-2j * pi * numerators / denominator)`, in long double. Whole quarter turns are exact."""
    fourfold = 4 * np.asarray(numerators, I64).ravel()
    quarters = (fourfold + denominator // 2) // denominator
    angle = (fourfold - quarters * denominator) * (2 * np.arctan(np.longdouble(1)) / denominator)
    return (np.cos(angle) - 1j * np.sin(angle)) * np.array([1, -1j, -1, 1j])[quarters % 4]


def constant_tables(sizes: Sizes, machine: Machine) -> np.ndarray:
    places, lanes, (length, first, second) = places_of(sizes, machine), machine.lanes, sizes[:3]
    memory = np.zeros(places.end, np.uint8)

    def put(place: int, values: Any, dtype: np.dtype = machine.dtype) -> None:
        data = np.asarray(values, dtype).view(np.uint8)
        memory[place : place + data.size] = data

    put(0, sizes, I64)
    for place, factor in ((places.first, first), (places.second, second)):
        radices, slots, twiddles = radices_of(factor), np.zeros(1, I64), list[Any]()
        for position, radix in enumerate(radices):
            span = math.prod(radices[:position])
            slots = np.add.outer(slots, span * np.arange(radix)).ravel()
            twiddles += [*roots_of_unity(np.outer(range(span), range(1, radix)), span * radix)]
            twiddles += [*roots_of_unity(range(radix), radix)]
        put(place, [factor, len(radices), *radices], I64)
        put(place + SLOTS_AT, slots, I32)
        put(place + twiddles_at(factor), twiddles)
    if second > 1:
        put(places.lane_roots, roots_of_unity(np.outer(range(first), range(lanes)), first * second))
        put(places.bundle_roots, roots_of_unity(np.outer(range(0, second, lanes), range(first)), first * second))
    put(places.fine_roots, roots_of_unity(1 + np.arange(sizes.fine_roots), 2 * length))
    put(places.coarse_roots, roots_of_unity(FINE_ROOTS * np.arange(sizes.coarse_roots), 2 * length))
    if sizes.chirp:
        chirp = roots_of_unity(np.arange(length, dtype=I64) ** 2 % (2 * length), 2 * length)
        wrapped = np.concatenate([chirp, np.zeros(sizes.spectrum - 2 * length + 1), chirp[:0:-1]])
        put(places.chirp, chirp)
        put(places.spectrum, np.fft.fft(wrapped.conj(), norm="forward"))
    return memory
