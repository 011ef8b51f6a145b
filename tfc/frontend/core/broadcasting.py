"""NumPy's broadcasting, for symbolic sizes too."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.conforming import with_shape
from tfc.frontend.core.conversion import ArrayLike, as_array
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.journal import current_journal
from tfc.frontend.core.sizes import as_shape, as_size
from tfc.frontend.core.trace import current_scope, guard, holds
from tfc.ir import dims, ops
from tfc.ir.dims import Dim, Shape
from tfc.ir.errors import ShapeError
from tfc.ir.relations import equal, stretches_to, unequal
from tfc.ir.types import Axes

# Symbolic sizes in one broadcast, of which any may turn out to be 1.
_MAX_STRETCHING = 32
_BROADCAST_HINT = "Sizes must be equal or 1, and a size that the signature names never stretches."


def _may_stretch(size: Dim) -> bool:
    if isinstance(size, int):
        return size == 1
    return size not in current_scope().named and not unequal(size, 1).decide()


def common_size(sizes: Sequence[Dim]) -> Dim:
    """What axes of these sizes broadcast to, if they do."""
    fixed = [size for size in sizes if not _may_stretch(size)]
    if fixed:
        return min(fixed, key=lambda size: not isinstance(size, int))
    common, example = dims.broadcast(*sizes), current_scope().example
    atom = dims.as_atom(common)
    is_wide = atom and len(atom.operands) > _MAX_STRETCHING and dims.symbols(sizes) <= example.keys()
    if is_wide and len({dims.substitute(size, example) for size in sizes}) == 1:
        # Each further size would lengthen all that come after it. So the trace holds only while these stay equal.
        for size in sizes[1:]:
            holds(equal(size, sizes[0]))
        return sizes[0]
    return common


def common_shape(shapes: Sequence[Shape]) -> Shape:
    rank = max(map(len, shapes), default=0)
    return tuple(common_size([shape[axis] for shape in shapes if len(shape) >= -axis]) for axis in range(-rank, 0))


def _require_stretch(size: Dim, target: Dim, message: str) -> None:
    if size != target and size != 1:
        guard(stretches_to(size, target) if _may_stretch(size) else equal(size, target), message, _BROADCAST_HINT)


def stretch(x: Array, shape: Shape, message: str = "", axes: Axes | None = None) -> Array:
    """Broadcast `x` to `shape`, with its axes at `axes`, or else last."""
    own = x._type.shape
    if own == shape:
        return x

    message = message or f"cannot broadcast {x._type} to {x._type.with_shape(shape)}"
    if len(own) > len(shape):
        raise ShapeError(message)
    axes = tuple(range(len(shape) - len(own), len(shape))) if axes is None else axes
    for size, axis in zip(own, axes):
        _require_stretch(size, shape[axis], message)
    x = with_shape(x, tuple(size if _may_stretch(size) else shape[axis] for size, axis in zip(own, axes)))
    return x if x._type.shape == shape else bind(ops.broadcast, x, shape=shape, axes=axes)


@lru_cache(1 << 10)
def _static_common(shapes: frozenset[Shape]) -> Shape | None:
    """Eager code broadcasts all the time, and needs none of the guards."""
    try:
        return np.broadcast_shapes(*shapes)  # type: ignore[arg-type]
    except (ValueError, RuntimeError):
        return None


def _stretch_checked(x: Array, shape: Shape) -> Array:
    axes = tuple(range(len(shape) - len(x._type.shape), len(shape)))
    if x._trace is None and x._device is None and current_journal() is None:
        return Array(ops.broadcast.evaluate(x._data, shape=shape, axes=axes))
    return bind(ops.broadcast, x, shape=shape, axes=axes)


def broadcast_together(name: str, arrays: Sequence[Array]) -> Sequence[Array]:
    shapes = {x._type.shape for x in arrays}
    if len(shapes) <= 1:
        return arrays
    if all(x._host is not None for x in arrays) and (shape := _static_common(frozenset(shapes))):
        return [x if x._type.shape == shape else _stretch_checked(x, shape) for x in arrays]

    shape = common_shape([x._type.shape for x in arrays])
    message = f"{name}: cannot broadcast {' and '.join(str(x._type) for x in arrays)}"
    return [stretch(x, shape, message) for x in arrays]


@numpy_function
def broadcast_to(array: ArrayLike, shape: Any) -> Array:
    """`array`, repeated to fill `shape`."""
    return stretch(as_array(array), as_shape(shape))


@numpy_function
def broadcast_arrays(*args: ArrayLike) -> tuple[Array, ...]:
    """The arrays, all with their common shape."""
    arrays = [as_array(x) for x in args]
    shape = broadcast_together("broadcast_arrays", arrays)[0]._type.shape if arrays else ()
    return tuple(stretch(x, shape) for x in arrays)


def broadcast_shapes(*args: Any) -> tuple[Any, ...]:
    """The shape that arrays of these shapes broadcast to."""
    shapes = [as_shape(shape) for shape in args]
    result = common_shape(shapes)
    for shape in shapes:
        for size, target in zip(reversed(shape), reversed(result)):
            _require_stretch(size, target, f"cannot broadcast the shapes {' and '.join(map(str, shapes))}")
    return tuple(map(as_size, result))
