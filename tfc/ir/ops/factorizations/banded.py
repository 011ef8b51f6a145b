"""The solve with a band matrix."""

from __future__ import annotations

import numpy as np

from tfc.ir.dims import Dim
from tfc.ir.errors import LimitError
from tfc.ir.lapack import SINGULAR
from tfc.ir.ops.definition import defop
from tfc.ir.ops.factorizations.matrices import (
    for_each_matrix,
    matrix_sizes,
    require_finite,
    require_type,
    require_zero,
    routine,
)
from tfc.ir.ops.factorizations.triangular import CONJUGATE_TRANSPOSE
from tfc.ir.ops.factorizations.work_sizes import MAX_INT32, TOO_LARGE
from tfc.ir.types import TensorType


@defop(library=True)
def solve_banded(band: TensorType, b: TensorType, *, above: Dim, adjoint: bool) -> TensorType:
    """`x` with `a @ x = b`, or `a^H @ x = b`, where `band[above + i - j, j]` is `a[i, j]`. The corners are not read."""
    batch, _, n, _ = matrix_sizes(band)
    require_type(b, band.dtype, *batch, n, *b.shape[-1:])
    return b


@for_each_matrix(solve_banded)
def _solve_banded(band: np.ndarray, b: np.ndarray, *, above: int, adjoint: bool) -> np.ndarray:
    (width, n), below = band.shape, len(band) - above - 1
    if max((width + below) * n, b.size) > MAX_INT32:
        raise LimitError(f"solve_banded: {TOO_LARGE[0]}", TOO_LARGE[1])
    if not np.isfinite(band).all():
        rows = np.arange(width)[:, None] + np.arange(n) - above
        require_finite("solve_banded", band := np.where((rows >= 0) & (rows < n), band, 0))
    if below == above == 1 and n > 1 and b.size:
        return _solve_tridiagonal(band, b, adjoint)
    # Pivoting fills as many more diagonals as there are below the main one.
    packed = np.zeros((width + below, n), band.dtype, order="F")
    packed[below:] = band
    packed, swaps, info = routine("gbtrf", band.dtype)(packed, below, above, overwrite_ab=True)
    require_zero(info, "solve_banded", SINGULAR)
    if not b.size:
        return b
    return routine("gbtrs", band.dtype)(packed, below, above, b, swaps, trans=CONJUGATE_TRANSPOSE * adjoint)[0]


def _solve_tridiagonal(band: np.ndarray, b: np.ndarray, adjoint: bool) -> np.ndarray:
    """With the same pivots, in a third of the time."""
    diagonals = [band[2, :-1], band[1], band[0, 1:]]
    *_, x, info = routine("gtsv", band.dtype)(*([d.conj() for d in diagonals[::-1]] if adjoint else diagonals), b)
    require_zero(info, "solve_banded", SINGULAR)
    return x
