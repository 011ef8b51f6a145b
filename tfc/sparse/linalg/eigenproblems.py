"""What `eigsh`, `eigs` and `svds` share: their options, their errors, and the phases of their vectors."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array, cast, check
from tfc.frontend.core.sizes import as_size, is_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.creation import eye, iota
from tfc.frontend.functions.elementwise import maximum, sign, where
from tfc.frontend.functions.manipulation import moveaxis
from tfc.frontend.functions.reductions import squared_magnitude
from tfc.frontend.transforms.branches import scalar_of
from tfc.frontend.transforms.derivatives import stop_gradient
from tfc.ir.errors import ArgumentError, ConvergenceError, DTypeError, UnsupportedError
from tfc.ir.ops.factorizations.perturbation import ANCHOR_SHARE
from tfc.ir.relations import at_most
from tfc.ir.types import INT64, TensorType, real_dtype
from tfc.sparse.linalg.krylov_schur import Budget, Subspace, Wanted, invariant_subspace
from tfc.sparse.linalg.operators import Product, Space
from tfc.sparse.linalg.subspaces import Found
from tfc.sparse.linalg.systems import shown

# As in SciPy.
_LEAST_DEFAULT_NCV, _RESTARTS_FOR_EACH_ROW = 20, 10
# The solves of a derivative may take this many steps for each row, or else the least.
_STEPS_FOR_EACH_ROW, _LEAST_STEPS = 10, 1000


def require_among(name: str, what: str, value: Any, choices: Collection[Any]) -> None:
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise ArgumentError(f"{name}: {what} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def refuse_transformations(name: str, **arguments: Any) -> None:
    if given := [what for what, value in arguments.items() if value is not None]:
        hint = "Pass the transformed operator as a function, such as lambda x: solve(a - sigma * m, m @ x) to eigs."
        raise UnsupportedError(f"{name} does not take {given[0]}", hint)


def _integer(name: str, what: str, value: Any) -> int:
    if not (is_size(value) or (isinstance(value, Array) and value.dtype.kind in "iu" and not value.ndim)):
        raise DTypeError(f"{name}: {what} must be an integer, not {value!r}")
    return operator.index(value)


class Options:
    """SciPy's arguments, checked, for an operator on vectors of this `type`."""

    def __init__(self, name: str, type: TensorType, k: Any, ncv: Any, maxiter: Any, tol: Any) -> None:
        self.name, self.type, self.count = name, type, _integer(name, "k", k)
        (rows,), count = type.shape, self.count
        if count < 1:
            raise ArgumentError(f"{name}: k must be at least 1, not {count}")
        message = f"{name}: k is {count}, and there are only {rows} values"
        guard(at_most(count, rows), message, "Give a smaller k. The default is 6.", ArgumentError)
        self.ncv = max(2 * count + 1, _LEAST_DEFAULT_NCV) if ncv is None else _integer(name, "ncv", ncv)
        if self.ncv <= count:
            guard(at_most(rows, self.ncv), f"{name}: ncv must be more than k = {count}, not {ncv}", error=ArgumentError)
        self.rows = as_array(as_size(rows), INT64)
        limit = _RESTARTS_FOR_EACH_ROW * self.rows if maxiter is None else maxiter
        self.max_restarts = cast(scalar_of("maxiter", limit, "iu"), INT64)
        self.tolerance = stop_gradient(cast(scalar_of("tol", tol, "iuf"), real_dtype(type.dtype)))
        check(self.tolerance >= 0, ArgumentError, f"{name}: tol must not be negative")
        if maxiter is not None:
            check(self.max_restarts > 0, ArgumentError, f"{name}: maxiter must be at least 1")

    def subspace(self, product: Product, start: Array | None, wanted: Wanted) -> Subspace:
        # Beside the locked vectors, a round needs room for its own, which in a real Schur form may come in pairs.
        capacity = max(self.ncv, self.count + (2 * wanted.ends + 1 if wanted.is_hermitian else 6))
        if isinstance(rows := self.type.shape[0], int):
            capacity = min(capacity, rows + 1)
        budget = Budget(capacity, self.tolerance, self.max_restarts)
        end = invariant_subspace(product, self.type, None if start is None else stop_gradient(start), wanted, budget)
        if wanted.is_hermitian:
            is_near = ~(end.asymmetry > (0.01 + 4 * self.tolerance) * end.scale)
            check(is_near, ArgumentError, f"the operator of {self.name} is not Hermitian", "Use eigs.")
        message = f"the solve of {self.name} did not converge in {{0}} restarts: the residual is {{1:e}}"
        hint = "Raise maxiter, ncv or tol. A product that holds NaN stops it early."
        check(end.has_converged, ConvergenceError, message, hint, [end.restarts, shown(end.residual)])
        return end

    def found(self, basis: Array, form: Array, end: Subspace) -> Found:
        max_steps = maximum(_STEPS_FOR_EACH_ROW * self.rows, _LEAST_STEPS)
        scale, limits = where(end.scale > 0, end.scale, 1), np.finfo(end.scale.dtype)
        resolution = maximum(end.residual, float(limits.eps) ** (2 / 3) * end.grain) + float(limits.tiny)
        return Found(basis, form, scale, resolution, self.tolerance, max_steps)


def diagonalized(factorize: Callable[[Array], Any], form: Array, scale: Array) -> tuple[Array, Array]:
    """The values and vectors of a small matrix. Shifted, values are equal within the operator's rounding."""
    identity = eye(count := form.shape[0], dtype=form.dtype)
    if count == 1:
        return form[0], identity
    shift = 2 * stop_gradient(scale)
    values, vectors = factorize(form + shift * identity)
    return values - shift, vectors


def as_columns(space: Space, rows: Array) -> Any:
    """As in SciPy, the last axis tells the vectors apart."""
    leaves, structure = pytrees.flatten(space.unflatten(rows))
    return structure.unflatten(moveaxis(x, 0, -1) for x in leaves)


def phases_of(rows: Array) -> Array:
    """Of the anchor in each row, as a column. Turned back by them, vectors do not depend on their start."""
    sizes, places = squared_magnitude(stop_gradient(rows)), iota(rows.shape[1])
    is_large = sizes >= ANCHOR_SHARE**2 * sizes.max(1, keepdims=True, initial=0)
    first = where(is_large, places, rows.shape[1]).min(1, keepdims=True, initial=2**62)
    anchors = where(places == first, rows, 0).sum(1, keepdims=True)
    return sign(anchors if rows.dtype.kind == "c" else stop_gradient(anchors))
