"""The products and diagonals that NumPy keeps in `linalg`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import ArrayLike, DTypeLike, as_array
from tfc.frontend.functions import diagonals, products
from tfc.frontend.functions.einsum import einsum
from tfc.frontend.functions.manipulation import moveaxis
from tfc.ir.errors import ArgumentError, ShapeError
from tfc.linalg.operands import MatrixShapeError


def diagonal(x: ArrayLike, /, *, offset: Any = 0) -> Array:
    """A diagonal of each matrix."""
    return diagonals.diagonal(x, offset, -2, -1)


def trace(x: ArrayLike, /, *, offset: Any = 0, dtype: DTypeLike = None) -> Array:
    """The sum of a diagonal of each matrix."""
    return diagonals.trace(x, offset, -2, -1, dtype)


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The outer product of two vectors."""
    x, y = as_array(x1), as_array(x2)
    if x.ndim != 1 or y.ndim != 1:
        raise ShapeError(f"linalg.outer takes two vectors, not {x._type} and {y._type}")
    return products.outer(x, y)


def cross(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """The cross product of vectors of length 3."""
    x, y = (
        conform(z, (*z._type.shape[:-1], 3), f"cross takes vectors of length 3, not {z._type.shape[-1]}")
        for z in (moveaxis(x1, axis, -1), moveaxis(x2, axis, -1))
    )
    return products.cross(x, y, axisc=axis)


def multi_dot(arrays: Sequence[ArrayLike]) -> Array:
    """The product of a chain of matrices, in a cheap order. The first and the last may be vectors."""
    chain = [as_array(x) for x in arrays]
    if len(chain) < 2:
        raise ArgumentError(f"multi_dot takes at least two arrays, not {len(chain)}")
    if len(chain) == 2:
        return products.dot(*chain)
    if any(x.ndim != 2 for x in chain[1:-1]) or not {chain[0].ndim, chain[-1].ndim} <= {1, 2}:
        raise MatrixShapeError(f"multi_dot takes matrices, not {', '.join(str(x._type) for x in chain)}")
    for i in range(1, len(chain)):  # Unlike einsum, a product stretches no axis of size 1.
        message = f"multi_dot: {chain[i - 1]._type} does not fit {chain[i]._type}"
        chain[i] = conform(chain[i], (chain[i - 1]._type.shape[-1], *chain[i]._type.shape[1:]), message)
    first, *others = ([i, i + 1] for i in range(len(chain)))
    labels = [first[-chain[0].ndim :], *others[:-1], others[-1][: chain[-1].ndim]]
    return einsum(*(item for pair in zip(chain, labels) for item in pair), labels[0][:-1] + labels[-1][1:])
