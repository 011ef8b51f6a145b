"""Sparse matrices from diagonals and from Kronecker products."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.broadcasting import stretch
from tfc.frontend.core.conversion import DTypeLike, as_array, promote
from tfc.frontend.core.sizes import as_shape, as_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.creation import iota
from tfc.frontend.functions.elementwise import clip
from tfc.frontend.functions.manipulation import ravel
from tfc.frontend.mutation.results import as_new
from tfc.ir import dims
from tfc.ir.errors import ArgumentError, ShapeError
from tfc.ir.relations import at_most
from tfc.ir.types import is_inexact
from tfc.sparse.arrays import Compressed, as_sparse, csr_array, in_format
from tfc.sparse.constructors import Sides, as_sides, require_sides
from tfc.sparse.entries import Entries, Rows


def diags_array(
    diagonals: Any, /, *, offsets: Any = 0, shape: Any = None, format: str | None = None, dtype: DTypeLike = None
) -> Compressed:
    """The matrix with these diagonals. One value fills a whole diagonal, if the `shape` is given."""
    given, places = ([diagonals], [offsets]) if np.ndim(offsets) == 0 else (list(diagonals), list(offsets))
    if len(given) != len(places) or not places or len(set(places := list(map(operator.index, places)))) != len(places):
        raise ArgumentError(f"diags_array has {len(given)} diagonals for the offsets {places}", "Give one for each.")
    arrays = promote(*(as_array(x, dtype) for x in given))
    if stray := [x for x in arrays if x.ndim > 1]:
        raise ShapeError(f"a diagonal is a vector, not {stray[0]._type}")
    if dtype is None and not is_inexact(arrays[0].dtype):  # As in SciPy.
        arrays = [as_array(x, np.float64) for x in arrays]
    sides = as_sides([as_size(arrays[0]._type.size + abs(places[0]))] * 2 if shape is None else shape)
    matrices = (_with_diagonal(x, offset, sides) for x, offset in zip(arrays, places))
    return in_format(functools.reduce(operator.add, matrices), format)


def eye_array(m: Any, n: Any = None, *, k: int = 0, dtype: DTypeLike = float, format: str | None = None) -> Compressed:
    """The matrix with ones on the diagonal `k`."""
    return diags_array(1, offsets=k, shape=(m, m if n is None else n), format=format, dtype=dtype)


def _with_diagonal(values: Array, offset: int, sides: Sides) -> csr_array:
    top, left = max(-offset, 0), max(offset, 0)
    length = dims.minimum(sides[0] - top, sides[1] - left)
    guard(at_most(0, length), f"a matrix of the shape {sides} has no diagonal {offset}")
    data = stretch(
        ravel(values), (length,), f"the diagonal {offset} has {length} elements, and is given {values._type}"
    )
    indptr = clip(iota(as_size(sides[0] + 1)) - top, 0, as_size(length))
    rows = Rows(as_new(data), iota(as_size(length)) + left, indptr, sides)
    return csr_array._of(rows.data, rows.pattern, False)


def kron(A: Any, B: Any, format: str | None = None) -> Compressed:
    """The Kronecker product of two matrices, sparse or dense."""
    first, second = as_sparse(A), as_sparse(B)
    (a, i, j), (b, k, m), (height, width) = first._entries(), second._entries(), second.shape
    entries = Entries(ravel(a[:, None] * b), ravel(i[:, None] * height + k), ravel(j[:, None] * width + m))
    sides = as_sides(as_shape([first.shape[0] * height, first.shape[1] * width]))
    return in_format(csr_array._of_entries(entries, sides, False), format)


def kronsum(A: Any, B: Any, format: str | None = None) -> Compressed:
    """`kron(I, A) + kron(B, I)`, of two square matrices."""
    first, second = as_sparse(A), as_sparse(B)
    for x in (first, second):
        require_sides(x._sides, x._sides[::-1], f"kronsum takes square matrices, not one of the shape {x._sides}")
    inner, outer = (eye_array(x.shape[0], dtype=x.dtype) for x in (first, second))
    return in_format(kron(outer, first) + kron(second, inner), format)
