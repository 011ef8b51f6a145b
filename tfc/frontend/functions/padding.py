"""`pad`, in the modes that copy elements."""

from __future__ import annotations

from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.broadcasting import stretch
from tfc.frontend.core.conforming import with_shape
from tfc.frontend.core.conversion import ArrayLike, as_array
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.sizes import as_dim
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.manipulation import along, concatenate, flip, is_sequence, window
from tfc.ir import dims, ops
from tfc.ir.dims import Dim
from tfc.ir.errors import ShapeError, UnsupportedError
from tfc.ir.relations import at_most
from tfc.ir.types import other_axes, replace_at

_MODES = ("constant", "edge", "wrap", "reflect", "symmetric")


def _pairs(name: str, given: Any, rank: int) -> list[tuple[Any, Any]]:
    """`given`, broadcast to one (before, after) for each axis."""
    rows = list(given) if is_sequence(given) and any(map(is_sequence, given)) else [given]
    rows = [list(row) if is_sequence(row) else [row] for row in rows]
    if len(rows) not in (1, rank) or any(len(row) not in (1, 2) for row in rows):
        raise ShapeError(f"pad: {name} must be one number, one pair, or a pair for each of {rank} axes")
    return [(row[0], row[-1]) for row in rows] * (rank if len(rows) == 1 else 1)


@numpy_function
def pad(array: ArrayLike, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Array:
    """An array with a border. The modes are "constant", "edge", "wrap", "reflect" and "symmetric"."""
    x = as_array(array)
    if mode not in _MODES:
        raise UnsupportedError(f"pad has no mode {mode!r}", f"The modes are {', '.join(_MODES)}.")
    widths = [(as_dim(before), as_dim(after)) for before, after in _pairs("pad_width", pad_width, x.ndim)]
    for width in (width for pair in widths for width in pair):
        guard(at_most(0, width), f"pad: the width {width} is negative", "To shorten an axis, slice it.")
    if mode == "constant" and not is_sequence(constant_values):
        shape = tuple(size + before + after for size, (before, after) in zip(x._type.shape, widths))
        starts = tuple(before for before, _ in widths)
        return bind(ops.pad, x, as_array(constant_values, x.dtype), starts=starts, strides=(1,) * x.ndim, shape=shape)
    for axis, (pair, fills) in enumerate(zip(widths, _pairs("constant_values", constant_values, x.ndim))):
        if pair == (0, 0):
            continue
        if mode != "constant":
            guard(at_most(1, x._type.shape[axis]), f"pad: axis {axis} of {x._type} is empty, so it has no {mode}")
        if mode in ("constant", "edge"):
            ends = [as_array(fill, x.dtype) for fill in fills] if mode == "constant" else _edges(x, axis)
            before, after = (stretch(end, replace_at(x._type.shape, axis, width)) for end, width in zip(ends, pair))
            x = concatenate([before, x, after], axis)
        elif mode == "wrap" and all(at_most(width, dims.maximum(x._type.shape[axis], 1)).decide() for width in pair):
            tail = window(x, axis, x._type.shape[axis] - pair[0], pair[0])
            x = concatenate([tail, x, window(x, axis, 0, pair[1])], axis)
        else:
            x = _periodic(x, axis, mode, *pair)
    return x


def _edges(x: Array, axis: int) -> list[Array]:
    return [window(x, axis, start, 1) for start in (0, x._type.shape[axis] - 1)]


def _periodic(x: Array, axis: int, mode: str, before: Dim, after: Dim) -> Array:
    """A window of repeated periods, which needs no case for a border wider than the array."""
    total = x._type.shape[axis] + before + after
    if mode != "wrap":
        x = concatenate([x, along(flip(x, axis), axis, slice(1, -1) if mode == "reflect" else slice(None))], axis)
    shape = x._type.shape
    period = dims.maximum(shape[axis], 1)
    start = -before % period
    copies = dims.ceildiv(start + total, period)
    tiled = bind(ops.broadcast, x, shape=(*shape[:axis], copies, *shape[axis:]), axes=other_axes(x.ndim + 1, [axis]))
    return window(with_shape(tiled, replace_at(shape, axis, copies * shape[axis])), axis, start, total)
