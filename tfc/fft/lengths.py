"""The lengths that have only small prime factors."""

from __future__ import annotations

import bisect
from functools import lru_cache
from typing import Any

import numpy as np

from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_dim, as_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.elementwise import where
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.errors import ArgumentError
from tfc.ir.relations import at_most

# A symbolic target is at most this power of two.
_SYMBOLIC_BITS = 31


@lru_cache(16)
def _fast_lengths(bits: int, real: bool) -> tuple[int, ...]:
    """All up to `2**bits`, ascending from 0."""
    lengths = [1]
    for prime in (2, 3, 5) if real else (2, 3, 5, 7, 11):
        for length in lengths:  # It grows as it is read.
            if length * prime <= 1 << bits:
                lengths.append(length * prime)
    return (0, *sorted(lengths))


def _as_target(name: str, target: Any) -> Dim:
    length = as_dim(target)
    guard(at_most(0, length), f"{name}: the length {length} is negative", error=ArgumentError)
    guard(at_most(length, 1 << 62), f"{name}: the length {length} is too large", error=ArgumentError)
    return length


def next_fast_len(target: Any, real: bool = False) -> Any:
    """The least length from `target` on with no prime factor above 11, or above 5 if `real`. It may be symbolic."""
    length = _as_target("next_fast_len", target)
    if isinstance(length, int):
        lengths = _fast_lengths(length.bit_length(), bool(real))
        return lengths[bisect.bisect_left(lengths, length)]
    table = as_array(np.array(_fast_lengths(_SYMBOLIC_BITS, bool(real))))
    return as_size(dims.maximum(measure(where(table >= as_size(length), table, 1 << _SYMBOLIC_BITS).min()), length))


def prev_fast_len(target: Any, real: bool = False) -> Any:
    """The greatest length up to `target` that `next_fast_len` can give."""
    length = _as_target("prev_fast_len", target)
    if isinstance(length, int):
        lengths = _fast_lengths(length.bit_length(), bool(real))
        return lengths[bisect.bisect_right(lengths, length) - 1]
    table = as_array(np.array(_fast_lengths(_SYMBOLIC_BITS, bool(real))))
    return as_size(measure(where(table <= as_size(length), table, 0).max(), length))
