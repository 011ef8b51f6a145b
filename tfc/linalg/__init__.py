"""Linear algebra, with NumPy's names. Matrices are the last two axes, and the axes before them are a batch."""

from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.functions.manipulation import matrix_transpose
from tfc.frontend.functions.products import matmul, tensordot, vecdot
from tfc.ir.errors import LinAlgError as LinAlgError
from tfc.linalg.banded import solve_banded
from tfc.linalg.eigen import eig, eigh, eigvals, eigvalsh
from tfc.linalg.factored import cho_factor, cho_solve, lu_factor, lu_solve
from tfc.linalg.functions import det, expm, logm, matrix_power, slogdet, sqrtm
from tfc.linalg.least_squares import lstsq, pinv
from tfc.linalg.norms import cond, matrix_norm, norm, vector_norm
from tfc.linalg.pivoted import full_piv_lu, rank_revealing_qr
from tfc.linalg.products import cross, diagonal, multi_dot, outer, trace
from tfc.linalg.singular import matrix_rank, svd, svdvals
from tfc.linalg.solves import inv, solve, solve_triangular, tensorinv, tensorsolve
from tfc.linalg.spaces import null_space, polar
from tfc.linalg.structured import block_diag
from tfc.linalg.triangular import cholesky, lq, lu, qr
from tfc.linalg.tridiagonal import eigh_tridiagonal, eigvalsh_tridiagonal
from tfc.linalg.truncation import low_rank, svd_truncated

__all__ = [
    "block_diag",
    "cho_factor",
    "cho_solve",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigh_tridiagonal",
    "eigvals",
    "eigvalsh",
    "eigvalsh_tridiagonal",
    "expm",
    "full_piv_lu",
    "inv",
    "logm",
    "low_rank",
    "lq",
    "lstsq",
    "lu",
    "lu_factor",
    "lu_solve",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "null_space",
    "outer",
    "pinv",
    "polar",
    "qr",
    "rank_revealing_qr",
    "slogdet",
    "solve",
    "solve_banded",
    "solve_triangular",
    "sqrtm",
    "svd",
    "svd_truncated",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]

for _name in __all__:
    numpy_function(globals()[_name], f"linalg.{_name}")
