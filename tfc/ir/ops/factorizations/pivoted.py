"""The factorisations that choose their columns too, and so reveal a rank."""

from __future__ import annotations

import numpy as np

from tfc.ir.ops.definition import defop
from tfc.ir.ops.factorizations.matrices import matrix_sizes, require_finite, routine
from tfc.ir.ops.factorizations.work_sizes import require_fit, work_arrays
from tfc.ir.types import INT64, TensorType, real_dtype


@defop(library=True)
def column_pivots(a: TensorType) -> TensorType:
    """The order of the columns in a pivoted QR. NaN and infinity count as 0, and are left for `qr` to report."""
    batch, _, n, _ = matrix_sizes(a)
    return TensorType(INT64, (*batch, n))


@column_pivots.reference
def _(a: np.ndarray) -> np.ndarray:
    require_fit("column_pivots", a)
    (*batch, m, n), finite = a.shape, np.where(np.isfinite(a), a, 0)
    orders = np.tile(np.arange(n, dtype=INT64), (*batch, 1))
    length = work_arrays("column_pivots", m, n, a.dtype.kind == "c")["work"]
    for index in np.ndindex(*batch) if a.size else ():
        orders[index] = routine("geqp3", a.dtype)(finite[index], lwork=length, overwrite_a=True)[1] - 1
    return orders


@defop(library=True)
def full_piv_lu(a: TensorType) -> list[TensorType]:
    """Both factors in one matrix, the permutations with `p a q^T = l u`, and the product of their determinants.

    LAPACK's `getc2` takes only square matrices, and replaces small pivots.
    """
    (batch, m, n, _), real = matrix_sizes(a), real_dtype(a.dtype)
    return [a, TensorType(real, (*batch, m, m)), TensorType(real, (*batch, n, n)), TensorType(real, batch)]


@full_piv_lu.reference
def _(a: np.ndarray) -> list[np.ndarray]:
    require_finite("full_piv_lu", a)
    (*batch, m, n), real = a.shape, real_dtype(a.dtype)
    packed, parity = a.copy(), np.ones(batch, real)
    p, q = (np.tile(np.eye(side, dtype=real), (*batch, 1, 1)) for side in (m, n))
    for index in np.ndindex(*batch):
        x = packed[index]
        for step in range(min(m, n)):
            # Of equal elements, the first in the first column.
            column, row = (step + i for i in divmod(int(abs(x[step:, step:]).T.argmax()), m - step))
            for lines, other in ((x, row), (p[index], row), (x.T, column), (q[index], column)):
                lines[[step, other]] = lines[[other, step]]
            parity[index] *= -1 if (row == step) != (column == step) else 1
            if x[step, step] == 0:
                break
            x[step + 1 :, step] /= x[step, step]
            x[step + 1 :, step + 1 :] -= x[step + 1 :, step, None] * x[step, step + 1 :]
    return [packed, p, q, parity]
