"""Sparse matrices, and solvers that need only products with a matrix."""

from tfc.sparse import containers, linalg, scipy_names  # noqa: F401  The first and the last register what they hold.
from tfc.sparse.arrays import csc_array, csr_array, issparse
from tfc.sparse.building import diags_array, eye_array, kron, kronsum
from tfc.sparse.stacking import block_array, block_diag, hstack, vstack

__all__ = ["block_array", "block_diag", "csc_array", "csr_array", "diags_array", "eye_array", "hstack", "issparse"]
__all__ += ["kron", "kronsum", "linalg", "vstack"]
