"""Keys, and the bits that they give."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import ArrayLike, DTypeLike, as_array, as_dtype, cast
from tfc.frontend.core.sizes import as_shape
from tfc.frontend.functions.manipulation import stack
from tfc.frontend.numpy.new_arrays import giving_new_arrays
from tfc.ir.dims import Shape
from tfc.ir.errors import DTypeError, ShapeError
from tfc.random.threefry import UINT32, UINT64, encrypt, halves, words


def as_key(name: str, given: ArrayLike) -> Array:
    x = as_array(given)
    if x.dtype != UINT32:
        raise DTypeError(f"{name} takes a key, which is u32[2], not {x._type}", "Make one with tfc.random.key(seed).")
    return conform(x, (2,), f"{name} takes one key, which is u32[2], not {x._type}. For many, use vmap")


def dtype_of_kind(name: str, dtype: DTypeLike, default: type, kinds: str, wanted: str) -> np.dtype:
    chosen = as_dtype(default if dtype is None else dtype)
    if chosen.kind not in kinds:
        raise DTypeError(f"{name} gives {wanted}, not {chosen}")
    return chosen


def _as_integer(name: str, given: ArrayLike) -> Array:
    x = as_array(given)
    if x.dtype.kind not in "iu":
        raise DTypeError(f"{name} takes an integer, not {x._type}")
    if x.ndim:
        raise ShapeError(f"{name} takes one integer, not {x._type}", "For many, use vmap.")
    return x


def subkeys(parent: Array, shape: Shape) -> Array:
    return stack(words(parent, shape), axis=-1)


def draw_bits(source: Array, shape: Shape, dtype: np.dtype = UINT64) -> Array:
    high, low = words(source, shape)
    return (cast(high, UINT64) << 32) | cast(low, UINT64) if dtype == UINT64 else cast(high ^ low, dtype)


@giving_new_arrays
def key(seed: ArrayLike) -> Array:
    """The key of an integer seed: two uint32."""
    return stack(halves(_as_integer("key", seed)))


@giving_new_arrays
def split(key: ArrayLike, num: Any = 2) -> Array:
    """`num` independent keys, as rows. `num` may be a shape."""
    return subkeys(as_key("split", key), as_shape(num))


@giving_new_arrays
def fold_in(key: ArrayLike, data: ArrayLike) -> Array:
    """A new key for each integer `data`, such as the number of a step."""
    return stack(encrypt(as_key("fold_in", key), _as_integer("fold_in", data)))


@giving_new_arrays
def bits(key: ArrayLike, shape: Any = (), dtype: DTypeLike = None) -> Array:
    """Unsigned integers of random bits, uint64 by default."""
    dtype = dtype_of_kind("bits", dtype, np.uint64, "u", "unsigned integers")
    return draw_bits(as_key("bits", key), as_shape(shape), dtype)
