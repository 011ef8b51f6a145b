"""Matrix-free solvers, with SciPy's names and arguments."""

from tfc.frontend.core.dispatch import scipy_function
from tfc.sparse.linalg.conjugate_gradients import cg
from tfc.sparse.linalg.exponential import expm_multiply
from tfc.sparse.linalg.general import eigs
from tfc.sparse.linalg.hermitian import eigsh
from tfc.sparse.linalg.linear_operator import LinearOperator, aslinearoperator
from tfc.sparse.linalg.minimal_residual import gmres
from tfc.sparse.linalg.singular import svds

__all__ = ["LinearOperator", "aslinearoperator", "cg", "eigs", "eigsh", "expm_multiply", "gmres", "svds"]

for _name in __all__:
    scipy_function("sparse.linalg")(globals()[_name])
