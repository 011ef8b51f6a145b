"""SciPy's pseudo-inverses and least squares."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import ArrayLike, as_array, check
from tfc.frontend.core.trace import has_example, holds
from tfc.frontend.functions.creation import zeros
from tfc.frontend.functions.elementwise import stop_gradient_of, where
from tfc.frontend.functions.reductions import squared_magnitude
from tfc.ir.errors import ArgumentError
from tfc.ir.relations import at_most
from tfc.ir.types import real_dtype
from tfc.linalg import least_squares
from tfc.linalg.operands import as_hermitian, as_matrices, in_common_precision, require_among
from tfc.linalg.singular import rounding_level, svdvals
from tfc.scipy.linalg.options import refuse


def _pseudo_inverse(name: str, a: Array, atol: Any, rtol: Any, return_rank: bool) -> Any:
    for tolerance in (atol, rtol):
        if tolerance is not None:
            check((as_array(tolerance) >= 0).all(), ArgumentError, f"{name}: atol and rtol must be 0 or more")
    relative = rounding_level(a) if rtol is None else as_array(rtol)
    if atol is not None:
        largest = svdvals(stop_gradient_of(a)).max(-1, initial=0)
        relative = relative + as_array(atol) / where(largest == 0, 1, largest)
    inverse, is_kept = least_squares.pseudo_inverse_times(a, relative, None)
    return (inverse, is_kept.sum(-1)) if return_rank else inverse


def pinv(
    a: ArrayLike, *, atol: Any = None, rtol: Any = None, return_rank: bool = False, check_finite: bool = True
) -> Any:
    """The pseudo-inverse. Singular values up to `atol` plus `rtol` times the largest count as zero."""
    return _pseudo_inverse("pinv", as_matrices("pinv", a), atol, rtol, return_rank)


def pinvh(
    a: ArrayLike,
    atol: Any = None,
    rtol: Any = None,
    lower: bool = True,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Any:
    """`pinv` of a Hermitian matrix, from one triangle."""
    return _pseudo_inverse("pinvh", as_hermitian("pinvh", a, lower), atol, rtol, return_rank)


def _may_be_tall(a: Array) -> bool:
    """It is taken to be, where a signature leaves that to run time."""
    rows, columns = a._type.shape
    is_tall = at_most(columns + 1, rows)
    return holds(is_tall) if has_example(is_tall.symbols) else is_tall.decide() is not False


def lstsq(
    a: ArrayLike,
    b: ArrayLike,
    cond: Any = None,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    lapack_driver: str | None = None,
) -> tuple[Array, Array, Array, Array | None]:
    """The shortest `x` that minimises `|a @ x - b|`, the squared residuals, the rank and the singular values."""
    require_among("lstsq", "lapack_driver", lapack_driver, (None, "gelsd", "gelss", "gelsy"))
    matrix, given = in_common_precision("lstsq", a, b)
    refuse("lstsq", "stacks of matrices", max(matrix.ndim, given.ndim) > 2, "Use pinv(a) @ b.")
    # That driver estimates the rank from a pivoted QR, so a cut-off among the singular values means something else.
    refuse("lstsq", 'cond together with "gelsy"', lapack_driver == "gelsy" and cond is not None)
    cond = float(np.finfo(matrix.dtype).eps) if cond is None else cond
    x, residuals, rank, values = least_squares.lstsq(matrix, given, cond)
    if lapack_driver == "gelsy":
        return x, zeros(0, real_dtype(x.dtype)), rank.astype("int64"), None
    if given.ndim == 1 and _may_be_tall(matrix):
        # SciPy has a scalar here, or an empty vector at deficient rank. The number of axes cannot depend on values.
        residuals = squared_magnitude(matrix @ x - given).sum()
    return x, residuals, rank.astype("int64"), values
