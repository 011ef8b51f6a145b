"""Transposing a square of elements in registers."""

from __future__ import annotations

from typing import Any

from tfc.codegen.emit.numbers import Number, partwise


def transposed(vectors: list[Any], width: int = 1) -> list[Any]:
    """Each round exchanges one bit of the position of a vector with that bit of the lane.

    An element takes `width` lanes.
    """
    count = len(vectors)
    for bit in (1 << i for i in range(count.bit_length() - 1)):
        low = [lane - bit + count if lane & bit else lane for lane in range(count)]
        lows, highs = ([(lane + shift) * width + part for lane in low for part in range(width)] for shift in (0, bit))
        vectors = [_shuffled(vectors[i & ~bit], vectors[i | bit], highs if i & bit else lows) for i in range(count)]
    return vectors


def _shuffled(x: Number, y: Number, positions: list[int]) -> Number:
    return partwise(lambda first, second: first.shuffle(second, positions), x, y)
