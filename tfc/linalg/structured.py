"""Matrices that are put together from blocks or vectors."""

from __future__ import annotations

from tfc.frontend.core.array import Array
from tfc.frontend.core.broadcasting import common_shape, stretch
from tfc.frontend.core.conversion import ArrayLike, as_array, promote
from tfc.frontend.functions.creation import iota
from tfc.frontend.functions.manipulation import atleast_1d, atleast_2d, concatenate, flip
from tfc.frontend.functions.padding import pad
from tfc.frontend.indexing.selection import take


def _in_one_batch(arrays: list[Array], rank: int) -> list[Array]:
    """With one dtype, and the same axes before their last `rank`."""
    batch = common_shape([x._type.shape[:-rank] for x in arrays])
    return [stretch(x, batch + x._type.shape[-rank:]) for x in promote(*arrays)]


def block_diag(*arrs: ArrayLike) -> Array:
    """The matrix with these blocks along its diagonal. A vector counts as one row."""
    blocks = _in_one_batch([atleast_2d(as_array(x)) for x in arrs or [as_array([])]], 2)
    before, total, rows = 0, sum(x.shape[-1] for x in blocks), []
    for x in blocks:
        rows.append(pad(x, [*[(0, 0)] * (x.ndim - 1), (before, total - before - x.shape[-1])]))
        before += x.shape[-1]
    return concatenate(rows, axis=-2)


def toeplitz(c: ArrayLike, r: ArrayLike = None) -> Array:
    """The matrix with constant diagonals, the first column `c` and the first row `r`, by default `conj(c)`."""
    column = atleast_1d(as_array(c))
    row = atleast_1d(as_array(r)) if r is not None else column.conj() if column.dtype.kind == "c" else column
    column, row = _in_one_batch([column, row], 1)
    m, n = column.shape[-1], row.shape[-1]
    values = concatenate([flip(column, -1), row[..., 1:]], axis=-1)
    return take(values, (m - 1) - iota(m)[:, None] + iota(n), -1, mode="clip")


def circulant(c: ArrayLike) -> Array:
    """The matrix with the first column `c`, in which each column is the one before, rolled down by one."""
    column = atleast_1d(as_array(c))
    return toeplitz(column, concatenate([column[..., :1], flip(column[..., 1:], -1)], axis=-1))


def hankel(c: ArrayLike, r: ArrayLike = None) -> Array:
    """The matrix with constant antidiagonals, the first column `c` and the last row `r`, by default zeros."""
    column = as_array(c).ravel()
    row = stretch(as_array(0, column.dtype), column._type.shape) if r is None else as_array(r).ravel()
    return flip(toeplitz(flip(column, 0), row), 0)
