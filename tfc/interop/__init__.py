"""tfc inside other libraries. None of them is imported until it is needed."""

from tfc.interop import einops_backend, quimb_backend, quimb_containers, symmetric
from tfc.interop.packages import after_import
from tfc.interop.pytorch import to_torch
from tfc.interop.scipy_optimize import scipy_objective
from tfc.interop.symmetric import networks

__all__ = ["scipy_objective", "to_torch"]

# These libraries have no entry points for backends, so tfc registers itself whichever is imported first.
after_import("autoray", quimb_backend.register_functions)
after_import("quimb.tensor.optimize", quimb_backend.register_optimizer)
after_import("quimb.tensor.tensor_core", quimb_containers.register)
after_import("quimb.tensor.decomp", networks.register_split)
after_import("cotengra", networks.register_contraction)
after_import("symmray", symmetric.register)
after_import("einops._backends", einops_backend.register)
