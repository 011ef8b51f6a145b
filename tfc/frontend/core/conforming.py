"""Giving an array sizes that equal its own, under a guard where that cannot be proved."""

from __future__ import annotations

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.trace import guard
from tfc.ir import ops
from tfc.ir.dims import Shape
from tfc.ir.errors import ShapeError
from tfc.ir.relations import equal

SAME_NAME_HINT = "If two symbolic sizes are always equal, give them one name in the signature."


def with_shape(x: Array, shape: Shape) -> Array:
    """A reshape whose sizes are already known to fit."""
    return x if x._type.shape == shape else bind(ops.reshape, x, shape=shape)


def conform(x: Array, shape: Shape, message: str) -> Array:
    """`x` with exactly these sizes, which a guard checks if they cannot be proved."""
    if x.ndim != len(shape):
        raise ShapeError(message)
    for found, expected in zip(x._type.shape, shape):
        if found != expected:
            is_symbolic = not (isinstance(found, int) and isinstance(expected, int))
            guard(equal(found, expected), message, SAME_NAME_HINT * is_symbolic)
    return with_shape(x, shape)
