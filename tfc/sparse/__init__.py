"""Sparse matrices, and solvers that need only products with a matrix."""

from tfc.sparse import linalg

__all__ = ["linalg"]
