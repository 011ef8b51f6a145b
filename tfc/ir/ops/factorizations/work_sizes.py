"""The largest matrices that LAPACK's 32-bit integers allow. Past them its own sums wrap round, without an error.

The lengths are those of all the arrays that a kernel would give it, so a matrix fits on every path or on none.
"""

from __future__ import annotations

import numpy as np

from tfc.ir.errors import LimitError

_MAX_INT32 = 2**31 - 1
_BLOCK = 64


def _for_blocks(length: int) -> int:
    return _BLOCK * (length + _BLOCK + 1)


def scratch_length(name: str, rows: int, columns: int, is_complex: bool) -> int:
    least, matrix, vectors = min(rows, columns), rows * columns, name in ("svd", "eigh")
    match name:
        case "svd" | "svdvals":
            work = (2 if is_complex else 4) * least * least * vectors + rows + columns + _for_blocks(3 * least)
            reals = (5 * least * least + 2 * matrix) * vectors + 7 * least
            return matrix + work + 8 * least + reals * is_complex
        case "eigh" | "eigvalsh":
            work = 2 * matrix * vectors + 6 * rows + _for_blocks(rows)
            return matrix * (not vectors) + work * (1 + is_complex) + 5 * rows + 3
        case "eig":
            return matrix + _for_blocks(2 * rows)
        case "qr":
            return matrix + least + (min(rows, _BLOCK) + 1) * columns + 1
        case "lu":
            return least
        case "lu_solve":
            return matrix + rows
        case "solve_triangular":
            return matrix
    return 0


def require_fit(name: str, a: np.ndarray) -> None:
    rows, columns = a.shape[-2:]
    if max(rows, columns, scratch_length(name, rows, columns, a.dtype.kind == "c")) > _MAX_INT32:
        raise LimitError(f"{name}: the matrix is too large for LAPACK's 32-bit integers", "Use a smaller matrix.")
