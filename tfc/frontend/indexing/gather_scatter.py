"""The low level of indexing, which is StableHLO's: starts never wrap, reads are clamped, and updates are dropped."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_integers
from tfc.frontend.core.bind import bind
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import ArrayLike, as_array, as_operand, cast, result_type
from tfc.frontend.core.sizes import as_shape, as_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.elementwise import clip
from tfc.frontend.functions.manipulation import stack
from tfc.frontend.indexing.bounds import as_indices
from tfc.ir import dims, ops
from tfc.ir.dims import Shape
from tfc.ir.errors import DTypeError, ShapeError
from tfc.ir.ops.indexing import GATHER_NAMES, SCATTER_NAMES, Addressing
from tfc.ir.relations import at_most
from tfc.ir.types import BOOL, INT64

_ON_BOOLEANS = {"add": "max", "multiply": "min"}


def _addressing(
    window: Any, dropped: Any, starts: Any, vector: Any, operand_batch: Any, indices_batch: Any
) -> Addressing:
    (vector_axis,) = as_integers([vector])
    return Addressing(
        as_integers(window),
        as_integers(dropped),
        as_integers(starts),
        vector_axis,
        as_integers(operand_batch),
        as_integers(indices_batch),
    )


def _agreeing(x: Array, indices: ArrayLike, addressing: Addressing) -> Array:
    """The indices, with the sizes that `x` and the dimension numbers give them. The op reports malformed numbers."""
    array = as_indices(indices)
    pairs = zip(addressing.indices_batch, addressing.operand_batch)
    wanted = {i: x._type.shape[j] for i, j in pairs if 0 <= j < x.ndim} | {
        addressing.vector_axis: len(addressing.start_axes)
    }
    sizes = array._type.shape
    if all(isinstance(size, int) for size in (*sizes, *wanted.values())):
        return array
    message = f"the indices {array._type} do not fit {x._type} and the dimension numbers"
    return conform(array, tuple(wanted.get(axis, size) for axis, size in enumerate(sizes)), message)


def _require_room(name: str, x: Array, sizes: Shape, axes: Sequence[int]) -> None:
    for axis in axes:
        guard(at_most(sizes[axis], x._type.shape[axis]), f"{name}: a window of {sizes} does not fit in {x._type}")


def gather_windows(x: Array, indices: Array, addressing: Addressing, slice_sizes: Shape) -> Array:
    return bind(ops.gather, x, indices, **addressing.named(GATHER_NAMES), slice_sizes=slice_sizes)


def scatter_windows(x: Array, indices: Array, updates: Array, addressing: Addressing, combine: str) -> Array:
    combine = _ON_BOOLEANS.get(combine, combine) if x.dtype == BOOL else combine
    return bind(ops.scatter, x, indices, updates, **addressing.named(SCATTER_NAMES), combine=combine)


def as_updates(updates: ArrayLike, x: Array, combine: str = "set") -> Array:
    """In the dtype of `x`. A cast that would lose a fraction or an imaginary part is refused."""
    operand = as_operand(updates)
    kinds = "bifc"
    if kinds.index(result_type(operand).kind.replace("u", "i")) > kinds.index(x.dtype.kind.replace("u", "i")):
        hint = "Convert the array or the updates with .astype()."
        raise DTypeError(f"{x._type} cannot hold updates of {result_type(operand)}", hint)
    if combine in ("min", "max") and isinstance(operand, Array) and {x.dtype.kind, operand.dtype.kind} <= {"i", "u"}:
        # An integer that wrapped could win a comparison that it should lose.
        ours, theirs = np.iinfo(x.dtype), np.iinfo(operand.dtype)
        if theirs.min < ours.min or theirs.max > ours.max:
            operand = clip(operand, max(ours.min, theirs.min), min(ours.max, theirs.max))
    return cast(operand, x.dtype)


def gather(
    x: ArrayLike,
    indices: ArrayLike,
    *,
    offset_dims: Sequence[int],
    collapsed_slice_dims: Sequence[int],
    start_index_map: Sequence[int],
    index_vector_dim: int,
    slice_sizes: Sequence[Any],
    operand_batching_dims: Sequence[int] = (),
    start_indices_batching_dims: Sequence[int] = (),
) -> Array:
    """StableHLO's gather: a window of `slice_sizes` for each index vector, with its starts clamped to fit."""
    x, sizes = as_array(x), as_shape(slice_sizes)
    addressing = _addressing(
        offset_dims,
        collapsed_slice_dims,
        start_index_map,
        index_vector_dim,
        operand_batching_dims,
        start_indices_batching_dims,
    )
    indices = _agreeing(x, indices, addressing)
    (type,) = ops.gather.infer([x._type, indices._type], {**addressing.named(GATHER_NAMES), "slice_sizes": sizes})
    _require_room("gather", x, sizes, addressing.spanned_axes(x.ndim))
    guard(at_most(dims.minimum(type.size, 1), x._type.size), f"gather: {x._type} has no element to read")
    return gather_windows(x, indices, addressing, sizes)


def scatter(
    x: ArrayLike,
    indices: ArrayLike,
    updates: ArrayLike,
    *,
    update_window_dims: Sequence[int],
    inserted_window_dims: Sequence[int],
    scatter_dims_to_operand_dims: Sequence[int],
    index_vector_dim: int,
    input_batching_dims: Sequence[int] = (),
    scatter_indices_batching_dims: Sequence[int] = (),
    combine: str = "add",
) -> Array:
    """StableHLO's scatter. A window that does not fit is dropped whole, and with "set" the last update wins.

    `combine` is "add", "set", "multiply", "min" or "max".
    """
    x = as_array(x)
    addressing = _addressing(
        update_window_dims,
        inserted_window_dims,
        scatter_dims_to_operand_dims,
        index_vector_dim,
        input_batching_dims,
        scatter_indices_batching_dims,
    )
    indices, updates = _agreeing(x, indices, addressing), as_updates(updates, x, combine)
    addressing.check(x._type, indices._type, SCATTER_NAMES)
    if updates.ndim == len(addressing.window_axes) + len(addressing.position_axes(indices.ndim)):
        sizes = addressing.slice_sizes(x.ndim, updates._type.shape)
        message = f"scatter: the updates {updates._type} do not have one window for each of the indices {indices._type}"
        updates = conform(updates, addressing.windows_shape(indices._type.shape, sizes), message)
        _require_room("scatter", x, sizes, addressing.spanned_axes(x.ndim))
    return scatter_windows(x, indices, updates, addressing, combine)


def _one_window(name: str, x: Array, starts: Any, sizes: Shape) -> tuple[Array, Addressing]:
    is_list = isinstance(starts, list | tuple)
    vector = stack([as_indices(start) for start in starts]) if is_list and starts else as_indices(starts)
    message = f"{name} needs a start and a size for each axis of {x._type}"
    if len(sizes) != x.ndim:
        raise ShapeError(message)
    axes = tuple(range(x.ndim))
    _require_room(name, x, sizes, axes)
    return conform(vector, (x.ndim,), message), Addressing(axes, (), axes, 0, (), ())


def dynamic_slice(x: ArrayLike, starts: Any, sizes: Sequence[Any]) -> Array:
    """The window of `sizes` at `starts`, which may be traced and are clamped to fit."""
    x, shape = as_array(x), as_shape(sizes)
    return gather_windows(x, *_one_window("dynamic_slice", x, starts, shape), shape)


def dynamic_update_slice(x: ArrayLike, update: ArrayLike, starts: Any) -> Array:
    """`x` with `update` at `starts`, which may be traced and are clamped to fit."""
    x = as_array(x)
    update = as_updates(update, x)
    vector, addressing = _one_window("dynamic_update_slice", x, starts, update._type.shape)
    lasts = as_array([as_size(last) for last in addressing.last_starts(x._type.shape, update._type.shape)], INT64)
    return scatter_windows(x, clip(vector, 0, lasts), update, addressing, "set")
