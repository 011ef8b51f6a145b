"""tfc inside other libraries. None of them is imported until it is needed."""

from tfc.interop import einops_backend, quimb_backend
from tfc.interop.packages import after_import
from tfc.interop.pytorch import to_torch
from tfc.interop.scipy_optimize import scipy_objective

__all__ = ["scipy_objective", "to_torch"]

# These libraries have no entry points for backends, so tfc registers itself whichever is imported first.
after_import("autoray", quimb_backend.register_functions)
after_import("quimb.tensor.optimize", quimb_backend.register_optimizer)
after_import("einops._backends", einops_backend.register)
