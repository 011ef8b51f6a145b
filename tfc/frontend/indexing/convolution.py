"""Sliding windows, and the sums over them."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axis
from tfc.frontend.core.conversion import ArrayLike, as_array, cast, promote
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.sizes import as_shape, as_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.creation import iota
from tfc.frontend.functions.elementwise import where
from tfc.frontend.functions.manipulation import atleast_1d, concatenate, flip, moveaxis, window
from tfc.frontend.functions.padding import pad
from tfc.frontend.functions.products import conjugated, working_dtype
from tfc.frontend.indexing.bounds import check_mode
from tfc.frontend.indexing.gather_scatter import gather_windows
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.errors import ShapeError
from tfc.ir.ops.indexing import Addressing
from tfc.ir.relations import at_most
from tfc.ir.types import other_axes, replace_at


def _windows(x: Array, axis: int, starts: Array, size: Dim) -> Array:
    """`axis` counts the windows, and a new last axis runs through each."""
    addressing = Addressing(other_axes(x.ndim + 1, [axis]), (), (axis,), 1, (), ())
    return moveaxis(gather_windows(x, starts, addressing, replace_at(x._type.shape, axis, size)), axis + 1, -1)


def sliding_window_view(x: ArrayLike, window_shape: Any, axis: Any = None) -> Array:
    """Every window of this shape, along new last axes."""
    result, sizes = as_array(x), as_shape(window_shape)
    given = range(result.ndim) if axis is None else axis if np.ndim(axis) else [axis]
    axes = [as_axis(each, result.ndim) for each in given]
    if len(axes) != len(sizes):
        raise ShapeError(f"the window {sizes} needs one size for each of {len(axes)} axes")
    for each, size in zip(axes, sizes):
        length = result._type.shape[each]
        guard(at_most(size, length), f"a window of {size} does not fit in axis {each}, of size {length}")
        result = _windows(result, each, iota(as_size(length - size + 1)), size)
    return result


numpy_function(sliding_window_view, "lib.stride_tricks.sliding_window_view")


def _signals(name: str, a: Array, v: Array) -> list[Array]:
    for x in (a, v):
        if x.ndim != 1:
            raise ShapeError(f"{name} takes vectors, not {x._type}")
        guard(at_most(1, x._type.size), f"{name} takes no empty vector")
    return promote(a, v)


def _convolution(x: Array, y: Array, mode: str, is_correlation: bool) -> Array:
    """The part of the full convolution that `mode` asks for."""
    check_mode(mode, "full", "same", "valid")
    n, m = x._type.size, y._type.size
    short, long = dims.minimum(n, m), dims.maximum(n, m)
    is_swapped = dims.minimum(long - n, 1)
    # Where the middle is ambiguous, NumPy's correlate leans the other way if `y` is the longer.
    middle = (short - 1 + is_swapped * int(is_correlation)) // 2
    start, count = {"full": (0, n + m - 1), "same": (middle, long), "valid": (short - 1, long - short + 1)}[mode]
    both = cast(concatenate([x, y]), working_dtype(x.dtype))
    # The shorter one is the window, even where only the run decides which that is.
    signal, kernel = window(both, 0, n * is_swapped, long), window(both, 0, n * (1 - is_swapped), short)
    if both._trace is None and both._device is None:  # NumPy's loop needs no memory for the windows.
        sums = Array(
            np.convolve(signal._known("a signal"), kernel._known("a kernel"), "valid" if mode == "valid" else "full")
        )
        return cast(window(sums, 0, start, count) if mode == "same" else sums, x.dtype)
    starts, margin = iota(as_size(count)) + as_size(start), as_size(short - 1)
    terms = _windows(pad(signal, margin), 0, starts, short) * flip(kernel)
    if mode != "valid":  # The padding must not meet an infinity of the kernel.
        places = starts[:, None] + iota(as_size(short)) - margin
        terms = where((places >= 0) & (places < as_size(long)), terms, 0)
    return cast(terms.sum(1, terms.dtype), x.dtype)


@numpy_function
def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> Array:
    """The discrete convolution of two vectors, by direct sums."""
    x, y = _signals("convolve", atleast_1d(a), atleast_1d(v))
    return _convolution(x, y, mode, is_correlation=False)


@numpy_function
def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> Array:
    """`sum(a[n + k] * conj(v[n]))` over `n`, for each shift `k`."""
    x, y = _signals("correlate", as_array(a), as_array(v))
    return _convolution(x, flip(conjugated(y)), mode, is_correlation=True)
