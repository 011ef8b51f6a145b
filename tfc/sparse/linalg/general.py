"""Some eigenvalues and eigenvectors of any square operator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind, bind_many
from tfc.frontend.core.conversion import check
from tfc.frontend.functions.creation import iota
from tfc.frontend.functions.diagonals import diagonal, triu
from tfc.frontend.functions.elementwise import hypot, maximum, minimum, sqrt, where
from tfc.frontend.functions.manipulation import flip, stack
from tfc.frontend.rules.closures import in_one_call
from tfc.frontend.transforms.derivatives import stop_gradient
from tfc.ir import ops
from tfc.ir.errors import ArgumentError, ConvergenceError
from tfc.ir.ops import factorizations
from tfc.ir.ops.factorizations.schur import SCHUR_ORDERS, rank_of
from tfc.linalg.eigen import eig
from tfc.linalg.norms import norm
from tfc.linalg.operands import adjoint
from tfc.sparse.linalg.eigenproblems import (
    Options,
    as_columns,
    diagonalized,
    phases_of,
    refuse_transformations,
    require_among,
)
from tfc.sparse.linalg.krylov_schur import Ritz, Subspace, Wanted
from tfc.sparse.linalg.minimal_residual import gmres_method
from tfc.sparse.linalg.operators import Product, as_operator
from tfc.sparse.linalg.subspaces import Apply, Eigenproblem, Found, each_row, with_value
from tfc.sparse.linalg.systems import iterate

_RESTART = 60
# Values lie inside a spectrum that reaches this share of its size to every side of them.
_DEPTH = 0.2


def _decompose(which: str, projection: Array) -> Ritz:
    return Ritz(*bind_many(factorizations.ordered_schur, [projection], {"order": which}))


def _triangulating(form: Array) -> Array:
    """The unitary matrix that makes a real Schur form triangular. Of a pair, the value above the axis comes first."""
    rows, columns = iota(form.shape[0])[:, None], iota(form.shape[0])
    # LAPACK's block [[a, b], [c, a]] has the vector (b, i y) for its value a + i y, where y * y = -b * c.
    is_block = (columns == rows + 1) & (form.T != 0)
    y = sqrt(abs(form)) * sqrt(abs(form.T))
    cosines, sines = (where(is_block, x / hypot(form, y), 0) for x in (form, y))
    middle = where((is_block | is_block.T).any(0), (cosines + cosines.T).sum(0), 1)
    return bind(ops.complex, where(rows == columns, middle, 0), sines + sines.T)


def _box(values: Array) -> list[Array]:
    """How far they reach to the right, to the left, up and down."""
    return [x.max(initial=-np.inf) for x in (values.real, -values.real, values.imag, -values.imag)]


def _require_in_sight(which: str, end: Subspace, distances: Array) -> None:
    """Restarts damp what the discarded values surround, so the search may settle on values that are not the best."""
    right, left, up, down = end.extents
    width = (right + left) / 2
    depth = minimum(minimum(right, left) if which == "SM" else width, minimum(up, down))
    is_inside = (end.restarts > 0) & (depth > _DEPTH * maximum(width, (up + down) / 2))
    is_best = distances.max() <= float(np.finfo(distances.dtype).eps) ** 0.5 * end.scale
    message = f"the solve of eigs cannot tell that it has the values for which={which!r}: others surround them"
    hint = "Raise ncv to the size of the operator, or ask for the largest values of its shifted inverse."
    check(~is_inside | is_best, ConvergenceError, message, hint)


def _require_linear(found: Found, images: Array) -> None:
    """The search knows the images of its results only as sums of other images."""
    residual = norm(images - found.form.T @ found.basis, axis=1).max()
    is_near = ~(residual > 0.01 * found.scale + 4 * found.resolution + 4 * found.tolerance * norm(found.form))
    hint = "A constant term or a conjugate makes it so."
    check(is_near, ArgumentError, "the operator of eigs is not linear", hint)


def _on_complex_vectors(apply: Apply) -> Apply:
    """A real function need not take them."""

    def apply_to_parts(closure: Sequence[Array], x: Array) -> Array:
        parts = each_row(partial(apply, closure), stack([x.real, x.imag]))
        return bind(ops.complex, parts[0], parts[1])

    return apply_to_parts


def _solve(product: Product, b: Array, goal: Array, max_steps: Array, max_length: Array) -> tuple[Array, Array, Array]:
    """GMRES needs no `max_length`, since it stops when its residual no longer falls."""
    return iterate(gmres_method(_RESTART, counts_steps=True), product, b, goal, max_steps)[:3]


def eigs(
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
    OPpart: Any = None,
    rng: Any = None,
) -> Any:
    """`k` eigenvalues of a square matrix or a function, the best first, and their vectors along a last axis.

    Both are complex. For a function, `v0` gives the shape of a vector. The derivative is that of the solution.
    """
    require_among("eigs", "which", which, SCHUR_ORDERS)
    refuse_transformations("eigs", M=M, sigma=sigma, Minv=Minv, OPinv=OPinv, OPpart=OPpart)
    operator = as_operator("eigs", A, v0)
    options = Options("eigs", operator.domain.type, k, ncv, maxiter, tol)
    count, is_real = options.count, operator.dtype.kind == "f"
    start = None if v0 is None else operator.flatten("v0", v0)
    wanted = Wanted(count, partial(_decompose, which), partial(rank_of, order=which, is_real=is_real), False)
    if looks_inward := which == "SM" or (which == "SI" and is_real):
        wanted = replace(wanted, extents_of=_box)
    products: tuple[Apply, Apply] = operator.apply, operator.apply_adjoint
    if is_real:
        products = _on_complex_vectors(products[0]), _on_complex_vectors(products[1])
    problem = Eigenproblem("eigs", operator.key, products[0], products, _solve, False)

    def solve(closure: list[Array]) -> tuple[Array, Array, Array]:
        end = options.subspace(partial(operator.apply, stop_gradient(closure)), start, wanted)
        basis, form = end.basis[:count], end.form[:count, :count]
        if is_real:  # One more row holds the other half of a pair.
            turn = _triangulating(form := end.form[: count + 1, : count + 1])[:, :count]
            basis, form = turn.T @ end.basis[: count + 1], triu(adjoint(turn) @ form @ turn)
        if looks_inward:
            _require_in_sight(which, end, abs(diagonal(form) if which == "SM" else diagonal(form).imag))
        basis = problem.basis(closure, found := options.found(basis, form, end))
        images = each_row(partial(problem.apply, closure), basis)
        _require_linear(found, stop_gradient(images))
        return with_value(form, basis.conj() @ images.T), basis, found.scale

    form, basis, scale = in_one_call("eigs", solve, operator.closure)
    values, turn = diagonalized(eig, form, scale)
    if not return_eigenvectors:
        return flip(values)  # As SciPy has them.
    rows = turn.T @ basis
    return values, as_columns(operator.domain, rows * phases_of(rows).conj())
