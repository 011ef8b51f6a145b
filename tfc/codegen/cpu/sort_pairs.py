"""A stable sort of pairs of int64 on one thread: a key, and what moves along with it.

A segment is spread into buckets by the leading bits in which its keys differ, until no bucket is large. Each pair is
then near its place, and finds it by counting on vectors, with no branch that depends on a key. A key has only so many
bits, so the time is linear at worst.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.pointers import Pointer, stack_array
from tfc.codegen.emit.register import I64, U64, Operand, Register, maximum, minimum, select

# The pairs that a vector may read past the last one. It does not use them.
OVERRUN = 8
# The counts of so many buckets, and the lines that they are filled in, stay in the nearest caches.
_MAX_DIGIT_BITS = 11


def _lanes(code: CpuCode) -> int:
    return max(code.target.vector_bytes // I64.itemsize, 4)


def _keys_at(pairs: Pointer, first: Register, lanes: int) -> Register:
    both = (pairs + 2 * first).load(2 * lanes)
    return both.shuffle(both, range(0, 2 * lanes, 2))


def _bit_length(x: Register) -> Register:
    return 64 - x.code.define(f'"llvm.intr.ctlz"({x}) <{{is_zero_poison = false}}> : (i64) -> i64', I64)


def places_of(code: CpuCode, pairs: Pointer, count: Register, reach: Register) -> Iterator[tuple[Register, Register]]:
    """Loops over the pairs, and gives each one's position with its place in the sorted order.

    Any two that are more than `reach` apart must be in order already.
    """
    lanes = _lanes(code)
    places = stack_array(code, I64, lanes)
    for start in code.range(0, count, lanes):
        stop, first = minimum(start + lanes, count), maximum(start - reach, 0)
        keys, positions = _keys_at(pairs, start, lanes), start + code.vector(range(lanes), I64)
        earlier = code.variable(first.spread(lanes))
        for i in code.range(first, start):
            earlier.value += (pairs[2 * i] <= keys).astype(I64)
        for i in code.range(start, stop):
            earlier.value += select(i < positions, pairs[2 * i] <= keys, pairs[2 * i] < keys).astype(I64)
        for i in code.range(stop, minimum(stop + reach, count)):
            earlier.value += (pairs[2 * i] < keys).astype(I64)
        places.store(earlier.value)
        for i in code.range(start, stop):
            yield i, places[i - start]


def sort_pairs(
    code: CpuCode, pairs: Pointer, spare: Pointer, count: Register, put: Callable[[Register, Register], None]
) -> None:
    """Calls `put` with each place and the payload that belongs there. It overwrites `count` pairs of both arrays."""
    segments = _Segments(code, pairs, spare)
    segments.push(code.integer(0), count, code.integer(0), count)
    with code.repeat_while(lambda: segments.top.value >= 0):
        start, length, side, widest = segments.pop()
        source = segments.at(start, side)
        with code.when(widest > segments.max_bucket) as otherwise:
            _spread(code, segments, start, length, side)
            otherwise()
            for i, place in places_of(code, source, length, maximum(widest - 1, 0)):
                put(start + place, source[2 * i + 1])


class _Segments:
    """A stack of the segments that wait. Each lies in one of two arrays, and keeps its entry in the other."""

    def __init__(self, code: CpuCode, pairs: Pointer, spare: Pointer) -> None:
        self._code, self._pairs = code, pairs
        self._to_spare = (spare.address() - pairs.address()) >> 3
        self.max_bucket = 5 * _lanes(code)
        self.top = code.variable(-1)

    def at(self, start: Register, side: Register) -> Pointer:
        return self._pairs + (2 * start + side * self._to_spare)

    def push(self, start: Register, length: Register, side: Register, widest: Operand) -> None:
        """It is made of buckets that are in order, of at most `widest` pairs."""
        with self._code.when(length > 0):
            entry = self.at(start, 1 - side)
            entry[0], entry[1] = self.top.value, length << 8 | minimum(self._code.integer(widest), 255)
            self.top.value = 2 * start + side

    def pop(self) -> tuple[Register, Register, Register, Register]:
        start, side = self.top.value >> 1, self.top.value & 1
        entry = self.at(start, 1 - side)
        self.top.value, sizes = entry[0], entry[1]
        return start, sizes >> 8, side, sizes & 255


def _extremes(code: CpuCode, pairs: Pointer, count: Register) -> tuple[Register, Register]:
    """Of at least one vector of keys."""
    last = _keys_at(pairs, count - (lanes := _lanes(code)), lanes)
    least, most = code.variable(last), code.variable(last)
    for start in code.range(0, count - lanes, lanes):
        keys = _keys_at(pairs, start, lanes)
        least.value, most.value = minimum(least.value, keys), maximum(most.value, keys)

    def across(kind: str, x: Register) -> Register:
        return code.define(f"vector.reduction <{kind}>, {x} : {x.type} into i64", I64)

    return across("minsi", least.value), across("maxsi", most.value)


def _spread(code: CpuCode, segments: _Segments, start: Register, length: Register, side: Register) -> None:
    """Moves a segment into buckets on the other side, and pushes them."""
    source, target = segments.at(start, side), segments.at(start, 1 - side)
    least, most = _extremes(code, source, length)
    with code.when(least == most) as otherwise:
        segments.push(start, length, side, 1)
        otherwise()
        shift = maximum(_bit_length(most - least) - minimum(_bit_length(length), _MAX_DIGIT_BITS), 0)

        def bucket_of(key: Register) -> Register:
            return ((key - least).bitcast(U64) >> shift.bitcast(U64)).bitcast(I64)

        buckets, lanes = bucket_of(most) + 1, _lanes(code)
        ends = code.local_memory(I64.itemsize << _MAX_DIGIT_BITS).cast(I64)
        for bucket in code.range(0, buckets, lanes):
            (ends + bucket).store(code.constant(0, I64, lanes))
        for i in code.range(0, length):
            ends[bucket_of(source[2 * i])] += 1
        total, widest = code.variable(0), code.variable(0)
        for bucket in code.range(0, buckets):
            size, ends[bucket] = ends[bucket], total.value
            total.value, widest.value = total.value + size, maximum(widest.value, size)
        for i in code.range(0, length):
            place = (end := ends + bucket_of(source[2 * i])).load()
            (target + 2 * place).store((source + 2 * i).load(2))
            end.store(place + 1)
        # With no bits left, the keys of a bucket are equal.
        widest.value = select(shift == 0, 1, widest.value)
        _push_buckets(code, segments, start, length, 1 - side, ends, buckets, widest.value)


def _push_buckets(
    code: CpuCode,
    segments: _Segments,
    start: Register,
    length: Register,
    side: Register,
    ends: Pointer,
    buckets: Register,
    widest: Register,
) -> None:
    """Each large bucket is a segment, and so is each run of small ones."""
    has_large = widest > segments.max_bucket
    run, reached, widest_in_run = code.variable(0), code.variable(0), code.variable(select(has_large, 0, widest))
    for bucket in code.range(0, select(has_large, buckets, 0)):
        first, reached.value = reached.value, ends[bucket]
        with code.when((size := reached.value - first) > segments.max_bucket) as otherwise:
            segments.push(start + run.value, first - run.value, side, widest_in_run.value)
            segments.push(start + first, size, side, size)
            run.value, widest_in_run.value = reached.value, 0
            otherwise()
            widest_in_run.value = maximum(widest_in_run.value, size)
    segments.push(start + run.value, length - run.value, side, widest_in_run.value)
