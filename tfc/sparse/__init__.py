"""Sparse matrices, and solvers that need only products with a matrix."""

from tfc.sparse import containers, linalg  # noqa: F401  The first makes pytrees of the matrices.
from tfc.sparse.arrays import csc_array, csr_array, issparse
from tfc.sparse.building import diags_array, kron

__all__ = ["csc_array", "csr_array", "diags_array", "issparse", "kron", "linalg"]
