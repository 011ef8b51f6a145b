"""Some eigenvalues and eigenvectors of a Hermitian operator."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from tfc.frontend.algorithms.sorting import argsort
from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind_many
from tfc.frontend.core.conversion import cast
from tfc.frontend.functions.creation import iota
from tfc.frontend.functions.elementwise import where
from tfc.frontend.functions.manipulation import flip
from tfc.frontend.indexing.selection import take
from tfc.frontend.rules.closures import in_one_call
from tfc.frontend.transforms.derivatives import stop_gradient
from tfc.ir.ops import factorizations
from tfc.linalg.eigen import eigh
from tfc.linalg.operands import as_hermitian
from tfc.sparse.linalg.eigenproblems import (
    Options,
    as_columns,
    diagonalized,
    phases_of,
    refuse_transformations,
    require_among,
)
from tfc.sparse.linalg.interface import has_matvec
from tfc.sparse.linalg.krylov_schur import Ritz, Wanted
from tfc.sparse.linalg.minres import minres
from tfc.sparse.linalg.operators import Product, as_operator
from tfc.sparse.linalg.subspaces import Eigenproblem, Found

_WHICH = ("LM", "SM", "LA", "SA", "BE")


def _best_first(which: str, values: Array) -> Array:
    """The order of preference among ascending values."""
    places, last = iota(values.shape[0]), values.shape[0] - 1
    if which in ("LM", "SM"):
        return argsort(abs(values) if which == "SM" else -abs(values))
    if which == "BE":
        return where(places % 2 == 0, last - places // 2, places // 2)
    return places if which == "SA" else last - places


def _diagonal_matrix(values: Array, dtype: Any) -> Array:
    places = iota(values.shape[0])
    return cast(where(places[:, None] == places, values, 0), dtype)


def _decompose(which: str, projection: Array) -> Ritz:
    """Only the lower triangle is read. It holds Lanczos's coefficients, and leaves locked vectors alone."""
    values, vectors = bind_many(factorizations.eigh, [as_hermitian("eigsh", projection)], {})
    order = _best_first(which, values)
    values, vectors = (take(x, order, -1, mode="clip") for x in (values, vectors))
    return Ritz(values, _diagonal_matrix(values, projection.dtype), vectors)


def hermitian_subspace(
    options: Options, product: Product, start: Array | None, which: str, is_graded: bool = False
) -> Found:
    place_of, count = abs if which in ("LM", "SM") else (lambda values: values), options.count
    wanted = Wanted(count, partial(_decompose, which), place_of, True, 2 if which == "BE" else 1, is_graded)
    end = options.subspace(product, start, wanted)
    return options.found(end.basis[:count], end.form[:count, :count], end)


def eigsh(
    A: Any,
    k: Any = 6,
    M: Any = None,
    sigma: Any = None,
    which: str = "LM",
    v0: Any = None,
    ncv: Any = None,
    maxiter: Any = None,
    tol: Any = 0,
    return_eigenvectors: bool = True,
    Minv: Any = None,
    OPinv: Any = None,
    mode: str = "normal",
    rng: Any = None,
) -> Any:
    """`k` eigenvalues of a Hermitian matrix or function, ascending, and their vectors along a last axis.

    For a function, `v0` gives the shape of a vector. The derivative is that of the solution.
    """
    require_among("eigsh", "which", which, _WHICH)
    require_among("eigsh", "mode", mode, ("normal", "buckling", "cayley"))  # It matters only with sigma.
    refuse_transformations("eigsh", M=M, sigma=sigma, Minv=Minv, OPinv=OPinv)
    operator = as_operator("eigsh", A, v0)
    options = Options("eigsh", operator.domain.type, k, ncv, maxiter, tol)
    start = None if v0 is None else operator.flatten("v0", v0)

    def hermitian_part(closure: Sequence[Array], x: Array) -> Array:
        """With it the gradient for a matrix is Hermitian, so that a step along it keeps the matrix so."""
        return (operator.apply(closure, x) + operator.apply_adjoint(closure, x)) / 2

    is_matrix = not (operator.is_function or has_matvec(A))
    apply, key = hermitian_part if is_matrix else operator.apply, (operator.key, is_matrix)
    problem = Eigenproblem("eigsh", key, apply, (operator.apply, operator.apply), minres, True)

    def solve(closure: list[Array]) -> tuple[Array, Array, Array]:
        found = hermitian_subspace(options, partial(operator.apply, stop_gradient(closure)), start, which)
        return problem.form(closure, found), problem.basis(closure, found), found.scale

    form, basis, scale = in_one_call("eigsh", solve, operator.closure)
    values, turn = diagonalized(eigh, form, scale)
    if not return_eigenvectors:
        return _worst_first(which, values.real)
    rows = turn.T @ basis
    return values.real, as_columns(operator.domain, rows * phases_of(rows).conj())


def _worst_first(which: str, values: Array) -> Array:
    """SciPy's order for values without their vectors."""
    return values if which == "BE" else take(values, flip(_best_first(which, stop_gradient(values))), mode="clip")
