"""Factorisations and solves, by LAPACK. Each works on the last two axes of a stack of matrices."""

from tfc.ir.ops.factorizations.banded import solve_banded
from tfc.ir.ops.factorizations.functions import cofactor, det, expm, slogdet
from tfc.ir.ops.factorizations.partial import partial_resolvent, partial_svd
from tfc.ir.ops.factorizations.perturbation import anchors, leading_triplets, resolvent, singular_resolvent
from tfc.ir.ops.factorizations.pivoted import column_pivots, full_piv_lu
from tfc.ir.ops.factorizations.principal import logm, sqrtm
from tfc.ir.ops.factorizations.schur import ordered_schur
from tfc.ir.ops.factorizations.spectral import eig, eigh, eigvalsh, svd, svdvals
from tfc.ir.ops.factorizations.triangular import (
    cholesky,
    cholesky_cotangent,
    cholesky_tangent,
    lu,
    lu_solve,
    qr,
    solve_triangular,
)

__all__ = [
    "anchors",
    "cholesky",
    "cholesky_cotangent",
    "cholesky_tangent",
    "cofactor",
    "column_pivots",
    "det",
    "eig",
    "eigh",
    "eigvalsh",
    "expm",
    "full_piv_lu",
    "leading_triplets",
    "logm",
    "lu",
    "lu_solve",
    "ordered_schur",
    "partial_resolvent",
    "partial_svd",
    "qr",
    "resolvent",
    "singular_resolvent",
    "slogdet",
    "solve_banded",
    "solve_triangular",
    "sqrtm",
    "svd",
    "svdvals",
]
