"""Sparse matrices, and solvers that need only products with a matrix."""

from tfc.sparse import linalg
from tfc.sparse.arrays import csc_array, csr_array, issparse

__all__ = ["csc_array", "csr_array", "issparse", "linalg"]
