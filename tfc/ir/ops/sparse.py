"""Products with a matrix whose rows are compressed: row `i` has the entries from `indptr[i]` up to `indptr[i + 1]`.

All operands start with the same batch axes. Each op tests the indices as it reads them, and raises if one is corrupt.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tfc.ir.dims import Dim
from tfc.ir.errors import DTypeError, IndexingError
from tfc.ir.ops.definition import defop, require, require_kind, require_same_dtype
from tfc.ir.ops.elementwise import NUMBER
from tfc.ir.types import TensorType

INDEX_DTYPES = (np.dtype(np.int32), np.dtype(np.int64))
CORRUPT = (
    "the indices of a sparse matrix are corrupt",
    "Each of its indices must lie inside the shape, and its indptr must ascend from 0 to the number of entries.",
)


def _require_operands(indices: TensorType, indptr: TensorType, *dense: TensorType) -> None:
    for x in (indices, indptr):
        require(x.dtype in INDEX_DTYPES, "the indices are {}, not int32 or int64", x, error=DTypeError)
    is_paired = indices.rank == indptr.rank > 0 and indices.shape[:-1] == indptr.shape[:-1]
    require(is_paired, "{} and {} are not vectors with the same batch axes", indices, indptr)
    for x in dense:
        require_kind(x, NUMBER)
        require(x.dtype != np.float16, "takes no float16", error=DTypeError)
        is_paired = x.rank == indices.rank + 1 and x.shape[:-2] == indices.shape[:-1]
        require(is_paired, "{} is not a matrix with the batch axes of {}", x, indices)


def _require_rows(indptr: TensorType, rows: Dim) -> None:
    require(indptr.shape[-1] == rows + 1, "{} does not bound {} rows", indptr, rows)


@defop()
def sparse_dot(
    data: TensorType, indices: TensorType, indptr: TensorType, x: TensorType, *, transposed: bool, length: Dim
) -> TensorType:
    """A sparse matrix, or its transpose, times the matrix `x`. The result has `length` rows and the dtype of `x`."""
    _require_operands(indices, indptr, x)
    require(data.shape == indices.shape, "the shapes of {} and {} differ", data, indices)
    require(np.can_cast(data.dtype, x.dtype), "{} cannot hold the values of {}", x, data, error=DTypeError)
    _require_rows(indptr, x.shape[-2] if transposed else length)
    return x.with_shape((*x.shape[:-2], length, x.shape[-1]))


@defop()
def sampled_dot(indices: TensorType, indptr: TensorType, x: TensorType, y: TensorType) -> TensorType:
    """The elements of `x @ y.T` at the entries of a sparse matrix."""
    _require_operands(indices, indptr, x, y)
    require_same_dtype(x, y)
    require(x.shape[-1] == y.shape[-1], "the rows of {} and {} differ in length", x, y)
    _require_rows(indptr, x.shape[-2])
    return x.with_shape(indices.shape)


def is_sound(indices: np.ndarray, indptr: np.ndarray, columns: int) -> bool:
    # Without its sign, a negative index is a large one.
    limit = min(columns, np.iinfo(indices.dtype).max + 1)
    is_inside = not indices.size or indices.view(f"u{indices.itemsize}").max() < limit
    return bool(is_inside and indptr[0] == 0 and indptr[-1] == indices.size and (indptr[:-1] <= indptr[1:]).all())


def _each_matrix(indices: np.ndarray, indptr: np.ndarray, columns: int) -> Iterator[tuple[int, ...]]:
    for at in np.ndindex(indices.shape[:-1]):
        if not is_sound(indices[at], indptr[at], columns):
            raise IndexingError(*CORRUPT)
        yield at


@sparse_dot.reference
def _(
    data: np.ndarray, indices: np.ndarray, indptr: np.ndarray, x: np.ndarray, *, transposed: bool, length: Any
) -> np.ndarray:
    import scipy.sparse

    form, columns = (scipy.sparse.csc_array, length) if transposed else (scipy.sparse.csr_array, x.shape[-2])
    result = np.empty((*x.shape[:-2], length, x.shape[-1]), x.dtype)
    for at in _each_matrix(indices, indptr, columns):
        parts = data[at].astype(x.dtype, copy=False), indices[at], indptr[at]
        result[at] = form(parts, shape=(length, x.shape[-2])) @ x[at]
    return result


@sampled_dot.reference
def _(indices: np.ndarray, indptr: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    result = np.empty(indices.shape, x.dtype)
    for at in _each_matrix(indices, indptr, y.shape[-2]):
        np.einsum("kc,kc->k", np.repeat(x[at], np.diff(indptr[at]), axis=0), y[at][indices[at]], out=result[at])
    return result
