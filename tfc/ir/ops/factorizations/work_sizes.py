"""The largest matrices that LAPACK's 32-bit integers allow. Past them its own sums wrap round, without an error.

The lengths are those of all the arrays that a kernel would give it, so a matrix fits on every path or on none.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.ir.dims import Dim, minimum
from tfc.ir.errors import LimitError

MAX_INT32 = 2**31 - 1
TOO_LARGE = "the matrix is too large for LAPACK's 32-bit integers", "Use a smaller matrix."
_BLOCK = 64


def _for_blocks(length: Dim) -> Dim:
    """A panel of reflections, and their triangular factor."""
    return _BLOCK * (length + _BLOCK + 1)


def work_arrays(name: str, rows: Dim, columns: Dim, is_complex: bool) -> dict[str, Dim]:
    """Their lengths: LAPACK's documented minima, plus room for its blocked algorithms."""
    name = "svd" if name == "partial_svd" else name
    least, matrix, vectors = minimum(rows, columns), rows * columns, name in ("svd", "eigh")
    match name:
        case "svd" | "svdvals":
            work = (2 if is_complex else 4) * least * least * vectors + rows + columns + _for_blocks(3 * least)
            reals = {"reals": (5 * least * least + 2 * matrix) * vectors + 7 * least} if is_complex else {}
            return {"a": matrix, "work": work, "integers": 8 * least, **reals}
        case "eigh" | "eigvalsh":
            work = 2 * matrix * vectors + 6 * rows + _for_blocks(rows)
            reals = {"reals": work} if is_complex else {}
            return {"a": matrix * (not vectors), "work": work, **reals, "integers": 5 * rows + 3}
        case "eig":
            return {"a": matrix, "work": _for_blocks(2 * rows)}
        case "qr":
            return {"a": matrix, "scales": least, "work": (minimum(rows, _BLOCK) + 1) * columns + 1}
        case "column_pivots":
            reals = {"reals": 2 * columns} if is_complex else {}
            return {
                "a": matrix,
                "scales": least,
                "work": 2 * columns + _for_blocks(columns),
                "integers": columns,
                **reals,
            }
        case "lu":
            return {"integers": least}
        case "lu_solve":
            return {"a": matrix, "integers": rows}
    return {"a": matrix} if name == "solve_triangular" else {}


def require_fit(name: str, a: np.ndarray) -> None:
    rows, columns = a.shape[-2:]
    lengths: Any = work_arrays(name, rows, columns, a.dtype.kind == "c").values()
    if max(rows, columns, sum(lengths)) > MAX_INT32:
        raise LimitError(f"{name}: {TOO_LARGE[0]}", TOO_LARGE[1])
