"""The factorisations that choose their columns too, and so reveal a rank."""

from __future__ import annotations

from typing import NamedTuple

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind_many
from tfc.frontend.core.conversion import ArrayLike
from tfc.frontend.functions.diagonals import diagonal
from tfc.ir.ops import factorizations
from tfc.linalg.operands import as_matrices, as_tolerance
from tfc.linalg.singular import is_above, rounding_level
from tfc.linalg.triangular import qr, unpacked


class RankRevealingQRResult(NamedTuple):
    Q: Array
    R: Array
    P: Array
    rank: Array


class FullPivLUResult(NamedTuple):
    P: Array
    L: Array
    U: Array
    Q: Array
    parity: Array


def rank_revealing_qr(a: ArrayLike, rtol: ArrayLike = None, atol: ArrayLike = 0.0) -> RankRevealingQRResult:
    """The thin `a[:, P] = Q @ R`, and how many leading pivots exceed both `atol` and `rtol` times the first."""
    name = "rank_revealing_qr"
    q, r, order = qr(x := as_matrices(name, a), pivoting=True)
    sizes, share = abs(diagonal(r, 0, -2, -1)), rounding_level(x) if rtol is None else as_tolerance(name, "rtol", rtol)
    is_large = is_above(sizes, share) & (sizes > as_tolerance(name, "atol", atol)[..., None])
    return RankRevealingQRResult(q, r, order, ((~is_large).cumsum(-1) == 0).sum(-1))


def full_piv_lu(a: ArrayLike) -> FullPivLUResult:
    """`P @ a @ Q.T = L @ U`, where each pivot is the largest element that is left. `parity` is `det(P) * det(Q)`."""
    packed, p, q, parity = bind_many(factorizations.full_piv_lu, [as_matrices("full_piv_lu", a)], {})
    return FullPivLUResult(p, *unpacked(packed), q, parity)
