"""What compiled code, the runtime and the references agree on about LAPACK: its routines, and its failures."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

# A module that calls LAPACK from its kernels imports a function, which gives the address of a table of routines.
LIBRARY, TABLE_MODULE = "LAPACK", "tfc_lapack"
# Each release that lengthens the table adds a name. So an older tfc refuses the module, and reads past no table's end.
TABLE_FUNCTIONS = ("table", "table_with_blas", "table_with_pivots")
TABLE_FUNCTION = TABLE_FUNCTIONS[-1]

PREFIXES = {"f": "s", "d": "d", "F": "c", "D": "z"}
_COMPLEX_NAMES = {"syevd": "heevd", "syevd_lwork": "heevd_lwork", "orgqr": "ungqr", "symm": "hemm", "sytrd": "hetrd"}


def full_name(name: str, dtype: np.dtype) -> str:
    """The routine for `dtype`, from the name of the real one, less its first letter."""
    return PREFIXES[dtype.char] + (_COMPLEX_NAMES.get(name, name) if dtype.kind == "c" else name)


_ROUTINES = (
    *("gesdd", "gesvd", "syevd", "geqrf", "orgqr", "potrf", "getrf", "getrs", "trtrs"),
    *("geev", "getri", "gemm", "symm", "trmm", "trsm"),
)
# Their addresses are 0 if SciPy has another BLAS.
THREAD_FUNCTIONS = GET_THREADS, SET_THREADS = "openblas_get_num_threads_", "openblas_set_num_threads_"
# Compiled files hold positions in this table, so it may only grow at its end.
TABLE = [*(full_name(name, np.dtype(char)) for name in _ROUTINES for char in PREFIXES), *THREAD_FUNCTIONS]
TABLE += [
    *(full_name(name, np.dtype(char)) for name in ("sytrd", "stedc", "gebrd") for char in PREFIXES),
    "sbdsdc",
    "dbdsdc",
    *(full_name("geqp3", np.dtype(char)) for char in PREFIXES),
]


class Problem(NamedTuple):
    """The text of a `LinAlgError`. LAPACK's `info` fills `{0}`."""

    message: str
    hint: str


NOT_FINITE = Problem("the matrix holds NaN or infinity", "Look for the step that overflows or gives NaN.")
NO_CONVERGENCE = Problem("the iteration did not converge (LAPACK gave info = {0})", "Rescale the matrix.")
NOT_DEFINITE = Problem(
    "the matrix is not positive definite: its leading block of size {0} is not",
    "Add a multiple of the identity, or use eigh.",
)
SINGULAR = Problem(
    "the matrix is singular: pivot number {0} is zero", "For a matrix that may be singular, use lstsq, pinv or svd."
)
