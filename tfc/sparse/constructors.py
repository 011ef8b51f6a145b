"""SciPy's ways to give a sparse matrix: by its compressed parts, its entries, its shape or a dense matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import as_array, cast, check
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.patterns import Pattern
from tfc.frontend.core.sizes import as_shape, as_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.creation import zeros
from tfc.frontend.indexing.masks import nonzero
from tfc.ir.dims import Dim
from tfc.ir.errors import ArgumentError, IndexingError, ShapeError
from tfc.ir.ops.sparse import CORRUPT, is_sound
from tfc.ir.relations import equal
from tfc.ir.types import BOOL, INT64
from tfc.sparse.entries import Entries, Rows, are_below, as_index_vector, compressed

Sides = tuple[Dim, Dim]


def as_sides(shape: Any) -> Sides:
    if len(sides := as_shape(shape)) != 2:
        raise ShapeError(f"a sparse matrix has two axes, and the shape is {sides}")
    return sides[0], sides[1]


def require_sides(found: Sides, wanted: Sides, message: str) -> None:
    for a, b in zip(found, wanted):
        guard(equal(a, b), message)


def rows_from(given: Any, shape: Sides | None, by_columns: bool) -> Rows:
    """Those of the matrix, or `by_columns` of its transpose."""
    step = -1 if by_columns else 1
    sides = (shape[1], shape[0]) if shape and by_columns else shape
    if not isinstance(given, tuple):
        return _of_dense(as_array(given), by_columns)
    if len(given) == 3:
        return _of_parts(*given, sides)
    if len(given) == 2 and not any(map(_is_sequence, given)):
        rows, columns = as_sides(given)[::step]
        return Rows(zeros(0), zeros(0, np.int32), zeros(as_size(rows + 1), np.int32), (rows, columns))
    if len(given) == 2 and _is_sequence(given[1]) and len(given[1]) == 2:
        rows, columns = (given[1][0], given[1][1])[::step]
        return _of_entries(as_array(given[0]), rows, columns, sides)
    hint = "Give a matrix, (data, indices, indptr), (data, (rows, columns)) or a shape."
    raise ArgumentError("this tuple describes no sparse matrix", hint)


def _is_sequence(x: Any) -> bool:
    return isinstance(x, tuple | list) or getattr(x, "ndim", 0) > 0


def _extent(indices: Array) -> Dim:
    return measure(cast(indices, INT64).max(initial=-1) + 1)


def _of_dense(x: Array, by_columns: bool) -> Rows:
    if x.ndim != 2:
        raise ShapeError(f"a sparse matrix has two axes, and is given {x._type}")
    matrix = x.T if by_columns else x
    rows, columns = nonzero(matrix)
    return compressed(Entries(matrix[rows, columns], rows, columns), as_sides(matrix.shape))


def _of_parts(data: Any, indices: Any, indptr: Any, shape: Sides | None) -> Rows:
    indices, indptr = as_index_vector(indices), as_index_vector(indptr)
    width = _extent(indices) if shape is None else shape[1]
    rows = Rows.of(data, Pattern(indices, indptr, zeros((as_size(width), 0), BOOL)))
    if shape is not None:
        message = f"the indptr {indptr._type} must have one element more than {shape[0]}"
        rows = rows._replace(indptr=conform(indptr, (shape[0] + 1,), message), shape=shape)
    # What is not known yet is tested where it is used.
    known = indices._data, indptr._data
    if (
        known[0] is not None
        and known[1] is not None
        and isinstance(width, int)
        and not is_sound(known[0], known[1], width)
    ):
        raise IndexingError(*CORRUPT)
    return rows


def _of_entries(values: Array, given_rows: Any, given_columns: Any, shape: Sides | None) -> Rows:
    message = f"a sparse matrix needs a vector of values, and a row and a column for each of {values._type}"
    values = conform(values, (values._type.size,), message)
    rows, columns = (
        conform(cast(as_index_vector(x), INT64), values._type.shape, message) for x in (given_rows, given_columns)
    )
    shape = shape or (_extent(rows), _extent(columns))
    is_inside = are_below(rows, shape[0]) & are_below(columns, shape[1])
    check(is_inside, IndexingError, "an entry of a sparse matrix lies outside its shape")
    return compressed(Entries(values, rows, columns), shape)
