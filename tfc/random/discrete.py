"""Distributions of integers and booleans."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.frontend.algorithms.sorting import argsort
from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axis
from tfc.frontend.core.broadcasting import stretch
from tfc.frontend.core.conforming import with_shape
from tfc.frontend.core.conversion import ArrayLike, DTypeLike, as_array, cast, check
from tfc.frontend.core.sizes import as_shape, as_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.elementwise import isfinite, isnan, stop_gradient_of, where
from tfc.frontend.functions.manipulation import moveaxis, window
from tfc.frontend.numpy.new_arrays import giving_new_arrays
from tfc.ir import dims
from tfc.ir.dims import Shape
from tfc.ir.errors import ArgumentError, DTypeError, RangeError
from tfc.ir.relations import at_most
from tfc.random.continuous import draw_fractions, draw_gumbel
from tfc.random.keys import as_key, draw_bits, dtype_of_kind
from tfc.random.threefry import UINT64

_LOW_WORD = 0xFFFFFFFF


def as_real(name: str, given: ArrayLike) -> Array:
    """In float32 or float64. What is drawn with it is discrete, so no derivative passes."""
    x = stop_gradient_of(as_array(given))
    if x.dtype.kind == "c":
        raise DTypeError(f"{name} must be real, not {x._type}")
    return cast(x, np.result_type(x.dtype, np.float32 if x.dtype.kind == "f" else np.float64))


def _high_product(x: Array, y: Array) -> Array:
    """The upper 64 bits of the product of two uint64."""
    x_high, x_low, y_high, y_low = x >> 32, x & _LOW_WORD, y >> 32, y & _LOW_WORD
    middle = x_high * y_low + (x_low * y_low >> 32)
    return x_high * y_high + (middle >> 32) + (x_low * y_high + (middle & _LOW_WORD) >> 32)


def draw_below(key: Array, shape: Shape, count: Array) -> Array:
    """uint64 below `count`, in which 0 stands for 2^64.

    It is `count` times a fraction of 128 bits. That needs no rejection, and no chance is off by 2^-64 of itself.
    """
    bits = draw_bits(key, (*shape, 2))
    high, low = bits[..., 0], bits[..., 1]
    carried = _high_product(low, count)
    carry = cast(high * count + carried < carried, UINT64)
    return where(count == 0, high, _high_product(high, count) + carry)


def _as_bound(name: str, given: ArrayLike, dtype: np.dtype, less: int) -> Array:
    """`given - less`, which must fit in `dtype` though `given` need not."""
    limits, message = np.iinfo(dtype), f"randint: {name} is outside the range of {dtype}"
    if type(given) is int:
        if not limits.min <= given - less <= limits.max:
            raise RangeError(message, "Use a wider dtype.")
        return as_array(given - less, dtype)
    x = as_array(given)
    if x.dtype.kind not in "iu":
        raise DTypeError(f"randint: {name} must be an integer, not {x._type}")
    own = np.iinfo(x.dtype)
    fits = (x >= max(limits.min + less, own.min)) & (x <= min(limits.max + less, own.max))
    check(fits.all(), RangeError, message, "Use a wider dtype.")
    return cast(x, dtype) - less


@giving_new_arrays
def randint(key: ArrayLike, shape: Any, minval: ArrayLike, maxval: ArrayLike, dtype: DTypeLike = None) -> Array:
    """Uniform integers in `[minval, maxval)`, int64 by default."""
    dtype, shape = dtype_of_kind("randint", dtype, np.int64, "iu", "integers"), as_shape(shape)
    first, last = _as_bound("minval", minval, dtype, 0), _as_bound("maxval", maxval, dtype, 1)
    check((first <= last).all(), ArgumentError, "randint: maxval must be above minval")
    start = cast(first, UINT64)
    count = cast(last, UINT64) - start + 1
    count = stretch(count, shape, f"randint: bounds of {count._type} do not broadcast to the shape {shape}")
    return cast(start + draw_below(as_key("randint", key), shape, count), dtype)


@giving_new_arrays
def bernoulli(key: ArrayLike, p: ArrayLike = 0.5, shape: Any = None) -> Array:
    """Booleans that are true with the probability `p`. By default they have its shape."""
    chance = as_real("bernoulli: p", p)
    check(~isnan(chance).any(), ArgumentError, "bernoulli: p holds NaN")
    chance = chance if shape is None else stretch(chance, as_shape(shape))
    return draw_fractions(as_key("bernoulli", key), chance._type.shape, chance.dtype) < chance


@giving_new_arrays
def categorical(key: ArrayLike, logits: ArrayLike, axis: int = -1, shape: Any = None, replace: bool = True) -> Array:
    """Positions along `axis`, with the probabilities `softmax(logits)`. `shape` ends in that of the other axes."""
    source, scores = as_key("categorical", key), as_real("categorical: logits", logits)
    axis = as_axis(axis, scores.ndim)
    own = scores._type.shape
    count, batch = own[axis], own[:axis] + own[axis + 1 :]
    shape = batch if shape is None else as_shape(shape)
    guard(at_most(1, count), f"categorical: axis {axis} of {scores._type} has no categories")
    largest = scores.max(axis, keepdims=True)
    check(isfinite(largest).all(), ArgumentError, "categorical: the logits hold NaN or +inf, or are all -inf")
    # A large common term would round the noise away.
    scores, added = scores - largest, max(len(shape) - len(batch), 0)
    draws, rest = shape[:added], shape[added:]
    message = f"categorical: the shape {shape} does not end in {batch}, which the logits have"
    scores = moveaxis(stretch(moveaxis(scores, axis, -1), (*rest, count), message), -1, axis)
    if replace:
        return (draw_gumbel(source, draws + scores._type.shape, scores.dtype) + scores).argmax(added + axis)
    wanted = dims.product(draws)
    message = f"categorical: without replacement, {wanted} draws need as many possible categories"
    guard(at_most(wanted, count), message, error=ArgumentError)
    check((isfinite(scores).sum(axis) >= as_size(wanted)).all(), ArgumentError, message)
    order = argsort(draw_gumbel(source, scores._type.shape, scores.dtype) + scores, axis, descending=True)
    return with_shape(moveaxis(window(order, axis, 0, wanted), axis, 0), shape)
