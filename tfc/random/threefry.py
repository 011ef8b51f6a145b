"""Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3")."""

from __future__ import annotations

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind_many
from tfc.frontend.core.broadcasting import stretch
from tfc.frontend.core.conforming import with_shape
from tfc.frontend.core.conversion import cast
from tfc.frontend.core.sizes import as_size
from tfc.frontend.core.trace import current_trace
from tfc.ir import ops
from tfc.ir.dims import Shape

UINT32, UINT64 = np.dtype(np.uint32), np.dtype(np.uint64)

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = 0x1BD11BDA
_GROUPS_OF_ROUNDS = 5


def halves(x: Array) -> tuple[Array, Array]:
    """The high and the low word of each integer. One of 32 bits or fewer has no high word, even if it is negative."""
    wide = cast(x if x.dtype.itemsize == 8 else cast(x, UINT32), UINT64)
    return cast(wide >> 32, UINT32), cast(wide, UINT32)


def encrypt(key: Array, counter: Array) -> tuple[Array, Array]:
    """Two words for each element of `counter`."""
    first, second = key[0], key[1]
    schedule = (first, second, first ^ second ^ _PARITY)
    high, low = halves(counter)
    x, y = high + first, low + second
    for group in range(1, _GROUPS_OF_ROUNDS + 1):
        for distance in _ROTATIONS[(group - 1) % 2]:
            x = x + y
            y = ((y << distance) | (y >> (32 - distance))) ^ x
        x, y = x + schedule[group % 3], y + (schedule[(group + 1) % 3] + group)
    return x, y


def words(key: Array, shape: Shape) -> tuple[Array, Array]:
    """Each element encrypts its own position, so none waits for another."""
    # Counted while tracing, the positions would be a constant as large as the result.
    waits = key._data is None and current_trace() is not None
    position = stretch(cast(0, UINT64), ())
    for axis, length in enumerate(shape):
        (index,) = bind_many(ops.iota, [], {"length": length}, uses_symbols=waits)
        index = stretch(cast(index, UINT64), shape[: axis + 1])
        position = with_shape(position, (*shape[:axis], 1)) * as_size(length) + index if axis else index
    return encrypt(key, position)
