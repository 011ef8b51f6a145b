"""Matrix-free solvers, with SciPy's names and arguments."""

from tfc.sparse.linalg.conjugate_gradients import cg
from tfc.sparse.linalg.exponential import expm_multiply
from tfc.sparse.linalg.hermitian import eigsh
from tfc.sparse.linalg.interface import LinearOperator
from tfc.sparse.linalg.minimal_residual import gmres

__all__ = ["LinearOperator", "cg", "eigsh", "expm_multiply", "gmres"]
