"""The parts of SciPy's matrices."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array, borrow
from tfc.frontend.core.patterns import Pattern
from tfc.frontend.core.trace import current_trace
from tfc.ir.errors import IndexingError, ShapeError
from tfc.ir.ops.sparse import CORRUPT, is_sound

_SAMPLES = 16
# By a few of their elements.
_copies = weakref.WeakValueDictionary[tuple[Any, ...], np.ndarray]()


def borrowed_parts(matrix: Any, keeps_columns: bool = False) -> tuple[Any, Pattern]:
    """Those of a matrix in CSR, or if it `keeps_columns` in CSC, are its own arrays."""
    if len(shape := matrix.shape) != 2:
        raise ShapeError(f"tfc's sparse matrices have two axes, and this one has the shape {shape}", "Reshape it.")
    if keeps_columns:
        shape = shape[::-1]
    elif matrix.format != "csr":
        _require_sound(matrix)
        matrix = matrix.tocsr()
    data, indices, indptr = matrix.data, matrix.indices, matrix.indptr
    if indptr.shape != (shape[0] + 1,):
        raise IndexingError(*CORRUPT)
    if type(indptr) is np.ndarray and 0 <= (end := indptr.item(-1)) < indices.size:  # SciPy allows spare room.
        data, indices = data[:end], indices[:end]
    return data, Pattern(indices, indptr, np.empty((shape[1], 0), bool))


def _require_sound(matrix: Any) -> None:
    """SciPy converts without a look at the indices, and would write out of bounds."""
    rows, columns = matrix.shape
    is_valid = True
    if matrix.format == "coo":
        pairs = zip((matrix.row, matrix.col), matrix.shape)
        is_valid = all(not x.size or (x.min() >= 0 and x.max() < size) for x, size in pairs)
    elif matrix.format in ("csc", "bsr"):
        blocks = (columns, rows) if matrix.format == "csc" else np.floor_divide(matrix.shape, matrix.blocksize)
        indptr = matrix.indptr
        is_valid = len(indptr) == blocks[0] + 1 and len(matrix.data) >= indptr[-1]
        is_valid = is_valid and is_sound(matrix.indices[: indptr[-1]], indptr, blocks[1])
    if not is_valid:
        raise IndexingError(*CORRUPT)


def copied(part: Any) -> Array:
    """A trace that uses one matrix many times holds one copy of it."""
    if type(part) is not np.ndarray or part.ndim != 1 or current_trace() is None:
        return as_array(part)
    part = np.ascontiguousarray(borrow(part))
    key = part.dtype, part.size, part[:: part.size // _SAMPLES + 1].tobytes()
    bits = f"u{min(part.itemsize, 8)}"
    if (copy := _copies.get(key)) is None or not np.array_equal(copy.view(bits), part.view(bits)):
        copy = _copies[key] = part.copy()
    return Array(copy)
