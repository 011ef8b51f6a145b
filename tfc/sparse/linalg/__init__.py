"""Matrix-free solvers, with SciPy's names and arguments."""

from tfc.sparse.linalg.interface import LinearOperator

__all__ = ["LinearOperator"]
