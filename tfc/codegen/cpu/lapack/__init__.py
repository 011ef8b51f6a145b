"""The kernels of linear algebra: calls of LAPACK, and vector code for stacks of small matrices."""

from tfc.codegen.cpu.lapack.launches import call_lapack, has_kernel

__all__ = ["call_lapack", "has_kernel"]
