"""Factorising a matrix once, and solving with the factors many times, as SciPy does."""

from __future__ import annotations

from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind, bind_many
from tfc.frontend.core.broadcasting import stretch
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import ArrayLike, as_array, cast, check
from tfc.frontend.functions.creation import eye, iota, tri
from tfc.frontend.functions.elementwise import where
from tfc.frontend.indexing.selection import take_along_axis
from tfc.ir.errors import ArgumentError, DTypeError
from tfc.ir.ops import factorizations
from tfc.ir.types import INT64, real_dtype
from tfc.linalg.operands import adjoint, as_matrices, as_square
from tfc.linalg.solves import Spread, solve_system, solve_triangular
from tfc.linalg.triangular import cholesky


def _as_pair(name: str, factors: Any, source: str) -> tuple[Any, Any]:
    if not isinstance(factors, tuple | list) or len(factors) != 2:
        raise ArgumentError(f"{name} takes the pair that {source} gives, not this {type(factors).__name__}")
    return factors[0], factors[1]


def cho_factor(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, bool]:
    """`a` with its Cholesky factor in the triangle that is read, and `lower`. The pair is for `cho_solve`."""
    x = as_square("cho_factor", a)
    is_lower = tri(x.shape[-1], dtype=bool)
    return where(is_lower if lower else is_lower.T, cholesky(x, upper=not lower), x), bool(lower)


def cho_solve(c_and_lower: Any, b: ArrayLike, overwrite_b: bool = False, check_finite: bool = True) -> Array:
    """`x` with `a @ x = b`, from the result of `cho_factor(a)`."""
    c, lower = _as_pair("cho_solve", c_and_lower, "cho_factor")
    factor = as_square("cho_solve", c)
    if not isinstance(lower, int):  # The flag is an array once it has passed through a transform.
        factor, lower = where(as_array(lower, bool)[..., None, None], factor, adjoint(factor)), True

    def substitute(matrix: Array, columns: Array, _: Spread) -> Array:
        for trans in "NC" if lower else "CN":
            columns = solve_triangular(matrix, columns, trans, lower)
        return columns

    return solve_system("cho_solve", factor, b, substitute)


def lu_factor(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> tuple[Array, Array]:
    """Both factors of `lu` in one matrix, and the row that each row was swapped with. The pair is for `lu_solve`."""
    packed, swaps, _ = bind_many(factorizations.lu, [as_matrices("lu_factor", a)], {})
    return packed, swaps.astype("int32")


def _as_swaps(piv: ArrayLike, packed: Array) -> Array:
    given, n = as_array(piv), packed.shape[-1]
    if given.dtype.kind not in "iu":
        raise DTypeError(f"lu_solve: the pivots must be integers, not {given._type}")
    message = f"lu_solve: the factors {packed._type} and the pivots {given._type} do not fit"
    swaps = conform(cast(given, INT64), packed._type.shape[:-1], message)
    is_valid = (swaps >= iota(n)) & (swaps < n)
    check(is_valid.all(), ArgumentError, "lu_solve: each piv[i] must be a row from i on, as lu_factor gives them")
    # LAPACK would write outside its arrays, and compiled code may report a check later than that.
    return where(is_valid, swaps, iota(n))


def _row_order(swaps: Array, packed: Array, inverse: bool) -> Array:
    """Where the swaps take each row from, as a column. A solve with unit factors does nothing but apply them."""
    shape, dtype = packed._type.shape, real_dtype(packed.dtype)
    units = stretch(eye(packed.shape[-1], dtype=dtype), shape)
    rows = stretch(cast(iota(shape[-1]), dtype)[:, None], (*shape[:-1], 1))
    return cast(bind(factorizations.lu_solve, units, units, swaps, rows, adjoint=inverse), INT64)


def lu_solve(
    lu_and_piv: Any, b: ArrayLike, trans: int = 0, overwrite_b: bool = False, check_finite: bool = True
) -> Array:
    """`x` with `a @ x = b`, from the result of `lu_factor(a)`. `trans` 1 transposes `a`, and 2 conjugates it too."""
    if trans not in (0, 1, 2):
        raise ArgumentError(f"lu_solve: trans must be 0, 1 or 2, not {trans!r}")
    lu, piv = _as_pair("lu_solve", lu_and_piv, "lu_factor")

    def substitute(packed: Array, columns: Array, spread: Spread) -> Array:
        order = spread(_row_order(_as_swaps(piv, packed), packed, inverse=trans != 0), 2)
        if trans == 0:
            columns = take_along_axis(columns, order, -2, mode="clip")
        for lower in (True, False) if trans == 0 else (False, True):
            columns = solve_triangular(packed, columns, trans, lower, unit_diagonal=lower)
        return columns if trans == 0 else take_along_axis(columns, order, -2, mode="clip")

    return solve_system("lu_solve", lu, b, substitute)
