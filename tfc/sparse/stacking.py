"""Sparse matrices from blocks."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any

from tfc.frontend.core.conversion import DTypeLike
from tfc.frontend.core.sizes import as_size
from tfc.ir.dims import Dim
from tfc.ir.errors import ArgumentError
from tfc.sparse.arrays import Compressed, as_sparse, csr_array, in_format
from tfc.sparse.constructors import as_sides, require_sides
from tfc.sparse.entries import Entries, joined


def block_array(blocks: Iterable[Iterable[Any]], *, format: str | None = None, dtype: DTypeLike = None) -> Compressed:
    """The matrix with this grid of sparse or dense blocks. None stands for zeros."""
    grid = [list(row) for row in blocks]
    own = {(i, j): as_sparse(x) for i, row in enumerate(grid) for j, x in enumerate(row) if x is not None}
    if not own or len(set(map(len, grid))) > 1:
        raise ArgumentError("the blocks of a sparse matrix come in rows of one length, and not all are None")
    heights: list[Dim] = [0] * len(grid)
    widths: list[Dim] = [0] * len(grid[0])
    for (i, j), block in own.items():
        heights[i], widths[j] = block._sides
    tops, lefts = ([as_size(end) for end in itertools.accumulate(sizes, initial=0)] for sizes in (heights, widths))
    parts = []
    for (i, j), block in own.items():
        wanted = heights[i], widths[j]
        require_sides(block._sides, wanted, f"the block {i, j} has the shape {block._sides}, and its place {wanted}")
        values, rows, columns = block._entries()
        parts.append(Entries(values, rows + tops[i], columns + lefts[j]))
    matrix = csr_array._of_entries(joined(parts), as_sides((tops[-1], lefts[-1])), False)
    return in_format(matrix if dtype is None else matrix.astype(dtype), format)


def block_diag(mats: Iterable[Any], format: str | None = None, dtype: DTypeLike = None) -> Compressed:
    """The matrix with these blocks on its diagonal."""
    blocks = list(mats)
    grid = ([x if i == j else None for j in range(len(blocks))] for i, x in enumerate(blocks))
    return block_array(grid, format=format, dtype=dtype)


def hstack(blocks: Iterable[Any], format: str | None = None, dtype: DTypeLike = None) -> Compressed:
    """These matrices side by side."""
    return block_array([blocks], format=format, dtype=dtype)


def vstack(blocks: Iterable[Any], format: str | None = None, dtype: DTypeLike = None) -> Compressed:
    """These matrices, each below the one before."""
    return block_array(([x] for x in blocks), format=format, dtype=dtype)
