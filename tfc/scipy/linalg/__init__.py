"""`scipy.linalg`. `overwrite_*` and `check_finite` change nothing: no argument is changed, and each matrix checked."""

from tfc.linalg.banded import solve_banded
from tfc.linalg.factored import cho_factor, cho_solve, lu_factor, lu_solve
from tfc.linalg.spaces import null_space, polar
from tfc.linalg.structured import block_diag, circulant, hankel, toeplitz
from tfc.linalg.tridiagonal import eigh_tridiagonal, eigvalsh_tridiagonal
from tfc.scipy.linalg.eigen import eig, eigh, eigvals, eigvalsh
from tfc.scipy.linalg.factorizations import cholesky, lu, orth, qr, svd, svdvals
from tfc.scipy.linalg.functions import det, expm, logm, norm, sqrtm
from tfc.scipy.linalg.least_squares import lstsq, pinv, pinvh
from tfc.scipy.linalg.solves import inv, solve, solve_triangular
from tfc.scipy.publishing import publish

__all__ = [
    "block_diag",
    "cho_factor",
    "cho_solve",
    "cholesky",
    "circulant",
    "det",
    "eig",
    "eigh",
    "eigh_tridiagonal",
    "eigvals",
    "eigvalsh",
    "eigvalsh_tridiagonal",
    "expm",
    "hankel",
    "inv",
    "logm",
    "lstsq",
    "lu",
    "lu_factor",
    "lu_solve",
    "norm",
    "null_space",
    "orth",
    "pinv",
    "pinvh",
    "polar",
    "qr",
    "solve",
    "solve_banded",
    "solve_triangular",
    "sqrtm",
    "svd",
    "svdvals",
    "toeplitz",
]

publish(globals())
