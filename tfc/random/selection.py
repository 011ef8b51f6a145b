"""Drawing from the elements of an array."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.frontend.algorithms.sorting import argsort, searchsorted
from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axis
from tfc.frontend.core.conforming import conform, with_shape
from tfc.frontend.core.conversion import ArrayLike, as_array, cast, check
from tfc.frontend.core.sizes import as_shape, as_size, is_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.elementwise import isfinite, where
from tfc.frontend.functions.manipulation import window
from tfc.frontend.indexing.selection import take, take_along_axis
from tfc.frontend.numpy.new_arrays import giving_new_arrays
from tfc.ir import dims
from tfc.ir.dims import Dim, Shape
from tfc.ir.errors import ArgumentError, DTypeError
from tfc.ir.relations import at_most
from tfc.ir.types import INT64
from tfc.random.continuous import draw_exponential
from tfc.random.discrete import as_real, draw_below
from tfc.random.keys import as_key, draw_bits
from tfc.random.threefry import UINT64


def _as_population(name: str, given: Any, axis: int) -> tuple[Array | None, int, Dim]:
    """The array, the axis and its length. An integer stands for its range, which needs no array."""
    x = None if is_size(given) else as_array(given)
    if x is not None and x.ndim:
        axis = as_axis(axis, x.ndim)
        return x, axis, x._type.shape[axis]
    if x is not None and x.dtype.kind not in "iu":
        raise DTypeError(f"{name} takes an integer or an array with an axis, not {x._type}")
    return None, as_axis(axis, 1), as_shape(given)[0]


def _shuffled_positions(key: Array, shape: Shape, axis: int) -> Array:
    return argsort(draw_bits(key, shape), axis)


@giving_new_arrays
def permutation(key: ArrayLike, x: Any, axis: int = 0, independent: bool = False) -> Array:
    """`x` shuffled along an axis, or `arange(x)` shuffled. With `independent`, each line has an order of its own."""
    source, (array, axis, count) = as_key("permutation", key), _as_population("permutation", x, axis)
    if array is not None and independent:
        return take_along_axis(array, _shuffled_positions(source, array._type.shape, axis), axis, mode="clip")
    order = _shuffled_positions(source, (count,), 0)
    return order if array is None else take(array, order, axis, mode="clip")


def _relative_weights(p: ArrayLike, count: Dim) -> Array:
    """In float64, with 1 as the largest."""
    given = cast(as_real("choice: p", p), np.dtype(np.float64))
    weights = conform(given, (count,), f"choice: p must have the shape ({count},), and it is {given._type}")
    largest = weights.max(initial=0)
    is_valid = (weights >= 0).all() & isfinite(largest) & (largest > 0)
    check(is_valid, ArgumentError, "choice: p must be finite, never negative, and not all 0")
    return weights / largest


def _with_replacement(key: Array, shape: Shape, count: Dim, weights: Array | None) -> Array:
    length = as_array(as_size(dims.maximum(count, 1)), INT64)
    if weights is None:
        return cast(draw_below(key, shape, cast(length, UINT64)), INT64)
    # Sums of integers are the same in any order, and so on every target.
    ends = cast(weights * cast(2**62 // length, weights.dtype), INT64).cumsum()
    return searchsorted(ends, cast(draw_below(key, shape, cast(ends.max(initial=1), UINT64)), INT64), "right")


def _without_replacement(key: Array, shape: Shape, count: Dim, weights: Array | None) -> Array:
    wanted = dims.product(shape)
    message = f"choice: without replacement, {wanted} draws need as many possible elements"
    guard(at_most(wanted, count), message, error=ArgumentError)
    if weights is None:
        order = _shuffled_positions(key, (count,), 0)
    else:
        check((weights > 0).sum() >= as_size(wanted), ArgumentError, message)
        # The elements arrive in a race, each at the rate of its weight.
        speeds = weights / draw_exponential(key, (count,), weights.dtype)
        order = argsort(where(weights > 0, -speeds, 1))
    return with_shape(window(order, 0, 0, wanted), shape)


@giving_new_arrays
def choice(key: ArrayLike, a: Any, shape: Any = (), replace: bool = True, p: ArrayLike = None, axis: int = 0) -> Array:
    """Elements along an axis of `a`, or of `arange(a)`, with probabilities in proportion to `p`, or else equal."""
    source, shape, (array, axis, count) = as_key("choice", key), as_shape(shape), _as_population("choice", a, axis)
    has_enough = at_most(dims.minimum(dims.product(shape), 1), count)
    guard(has_enough, "choice: there is nothing to choose from", error=ArgumentError)
    weights = None if p is None else _relative_weights(p, count)
    positions = (_with_replacement if replace else _without_replacement)(source, shape, count, weights)
    return positions if array is None else take(array, positions, axis, mode="clip")
