"""Arrays of indices: their dtype, wrapping, and what happens to one that is out of range."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.conversion import as_array, cast, check
from tfc.frontend.core.sizes import as_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.elementwise import maximum, minimum, where
from tfc.ir import ops
from tfc.ir.dims import Dim
from tfc.ir.errors import ArgumentError, DTypeError, IndexingError, NonIntegerIndexError, RangeError
from tfc.ir.relations import at_most
from tfc.ir.types import INT64

OUT_OF_RANGE = "index {index} is out of range for axis {axis}, of size {size}"
_HINT = 'To clamp or skip it instead, use x.at[...] with mode="clip", "drop" or "fill".'
_LARGEST, _UINT64 = np.iinfo(INT64).max, np.dtype(np.uint64)


def is_traced(x: Any) -> bool:
    return isinstance(x, Array) and x._trace is not None and x._data is None


def as_index_array(indices: Any) -> Array:
    """Integers or booleans."""
    hint = "Index with integers, slices, None, the ellipsis, and arrays of integers or booleans."
    try:
        array = as_array(indices)
    except (DTypeError, RangeError) as error:
        raise IndexingError(f"{indices!r} is not an index: {error.message}", hint) from None
    if array.dtype.kind in "biu":
        return array
    if isinstance(indices, list | tuple) and array._type.size == 0:
        return cast(array, INT64)
    raise NonIntegerIndexError(f"{array._type} is not an index", hint)


def as_indices(indices: Any) -> Array:
    array = as_index_array(indices)
    # The largest of these would wrap to negative indices, which are valid.
    return cast(minimum(array, _LARGEST) if array.dtype == np.uint64 else array, INT64)


def wrapped(indices: Array, size: Dim) -> Array:
    return indices + cast(indices < 0, INT64) * as_size(size)


def check_mode(mode: str, *allowed: str) -> None:
    if mode not in allowed:
        raise ArgumentError(f"mode is {mode!r}", f"Use one of {', '.join(allowed)}.")


def require_in_range(indices: Array, axis: int, size: Dim) -> None:
    """Indices that are known are checked now, or by a guard. The compiled module checks the others."""
    if indices._data is not None:
        for extreme in (int(indices._data.min()), int(indices._data.max())) if indices._data.size else ():
            message = OUT_OF_RANGE.format(index=extreme, axis=axis, size=size)
            guard(at_most(max(extreme + 1, -extreme), size), message, _HINT, IndexingError)
        return
    length = as_array(as_size(size))
    # Index i and index ~i, which is -i - 1, are in range for the same sizes.
    farthest, culprit = maximum(indices, ~indices), indices
    if indices.ndim:
        # With the sign in the last bit, one reduction finds both.
        marked = cast(farthest, _UINT64) * 2 + cast(indices < 0, _UINT64)
        worst = bind(ops.reduce_max, marked, axes=tuple(range(indices.ndim)))
        farthest = where(as_array(indices.size) > 0, cast(worst >> 1, INT64), -1)
        culprit = where((worst & 1) > 0, ~farthest, farthest)
    message = OUT_OF_RANGE.format(index="{0}", axis=axis, size="{1}")
    check(farthest < length, IndexingError, message, _HINT, [culprit, length])
