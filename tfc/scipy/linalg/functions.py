"""SciPy's matrix functions and norms."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import ArrayLike, as_array, cast
from tfc.frontend.functions.manipulation import atleast_2d
from tfc.linalg import functions, norms


def _in_double(a: ArrayLike) -> Array:
    x = as_array(a)
    return cast(x, np.result_type(x.dtype, np.float64))


def det(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    """The determinant, in double precision."""
    return functions.det(_in_double(a))


def expm(A: ArrayLike) -> Array:
    """The matrix exponential."""
    return functions.expm(atleast_2d(A))


def sqrtm(A: ArrayLike, disp: bool = True, blocksize: int = 64) -> Any:
    """The principal square root, and without `disp` an estimate of its error."""
    a = atleast_2d(A)
    root = functions.sqrtm(a)
    return root if disp else (root, norms.matrix_norm(root @ root - a) ** 2 / norms.matrix_norm(a))


def logm(A: ArrayLike, disp: bool = True) -> Any:
    """The principal logarithm in double precision, and without `disp` an estimate of its error."""
    a = atleast_2d(_in_double(A))
    logarithm = functions.logm(a)
    if disp:
        return logarithm
    return logarithm, norms.matrix_norm(functions.expm(logarithm) - a, ord=1) / norms.matrix_norm(a, ord=1)


def norm(a: ArrayLike, ord: Any = None, axis: Any = None, keepdims: bool = False, check_finite: bool = True) -> Array:
    """A vector or matrix norm."""
    return norms.norm(a, ord, axis, keepdims)
