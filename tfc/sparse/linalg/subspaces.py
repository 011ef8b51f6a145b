"""Gives an invariant subspace, however it was found, the derivatives of its equation `A X = X T`.

The tangent of `X` is orthogonal to `X`, so `T` need not stay diagonal, and no gap within the subspace is divided by.
A dense factorisation of `T` then takes care of values that are close or equal. Vectors are the rows of their arrays.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import check
from tfc.frontend.functions.creation import iota, zeros_like
from tfc.frontend.functions.elementwise import isfinite, maximum, where
from tfc.frontend.rules.call import CallWithRules
from tfc.frontend.rules.linear_solve import Equation, solution_of
from tfc.frontend.transforms.derivatives import jvp, stop_gradient
from tfc.frontend.transforms.loops import scan
from tfc.ir.errors import AdError, ConvergenceError
from tfc.linalg.norms import norm
from tfc.linalg.operands import adjoint
from tfc.sparse.linalg.operators import Product
from tfc.sparse.linalg.systems import shown

# From the values of a closure and a vector, to a vector.
Apply = Callable[[Sequence[Array], Array], Array]
# From a product, a right-hand side, the residual to reach, the most steps and the length at which to give up, to the
# solution, its residual and the number of steps.
Solver = Callable[[Product, Array, Array, Array, Array], tuple[Array, Array, Array]]
# By precision, the share that rounding may leave of a right-hand side with nothing outside the subspace.
_ROUNDING = {32: 4e-6, 64: 2e-13}


class Found(NamedTuple):
    """None of it has a derivative. `form` is upper triangular."""

    basis: Array
    form: Array
    scale: Array
    # A value outside the subspace that is this near to one inside cannot be told from it.
    resolution: Array
    tolerance: Array
    max_steps: Array


def each_row(product: Product, rows: Array) -> Array:
    return product(rows[0])[None] if rows._type.shape[0] == 1 else scan(lambda _, x: (None, product(x)), None, rows)[1]


def _outside(basis: Array, x: Array) -> Array:
    return x - (x @ adjoint(basis)) @ basis


def _split(inputs: Sequence[Array]) -> tuple[list[Array], Found]:
    count = len(Found._fields)
    return list(inputs[:-count]), Found(*inputs[-count:])


@dataclass(frozen=True)
class Eigenproblem:
    name: str
    # Equal keys give equal functions.
    key: Hashable
    apply: Apply
    # What solvers call for the product with the operator and with its adjoint. Nothing differentiates them.
    products: tuple[Apply, Apply]
    solver: Solver
    is_hermitian: bool

    def basis(self, closure: Sequence[Array], found: Found) -> Array:
        return _Basis(self, closure, found).result()

    def form(self, closure: Sequence[Array], found: Found) -> Array:
        """`T`, of a Hermitian operator."""

        def quotient(closure: Sequence[Array], basis: Array) -> Array:
            form = basis.conj() @ each_row(partial(self.apply, closure), basis).T
            return (form + adjoint(form)) / 2

        return self.stationary("form", quotient, found.form, closure, found)

    def stationary(self, what: str, function: Apply, value: Array, closure: Sequence[Array], found: Found) -> Array:
        """The `value` of `function(closure, basis)`, which the basis changes only at second order."""
        return _Stationary(self, what, function, value, closure, found).result()

    def sylvester(self) -> Equation:
        """`Y T - A Y = B` outside the subspace. Inside, it only scales, so that it is regular."""

        def apply(inputs: Sequence[Array], unknowns: Sequence[Array]) -> list[Array]:
            (closure, at), (y,) = _split(inputs), unknowns
            outer = _outside(at.basis, y)
            moved = at.form.T @ outer - each_row(partial(self.apply, closure), outer)
            return [_outside(at.basis, moved) + at.scale * (y - outer)]

        forward, backward = partial(self._solve, False), partial(self._solve, True)
        return Equation(self.name, (self.key, "sylvester"), apply, forward, forward, backward)

    def _solve(self, is_adjoint: bool, inputs: Sequence[Array], sides: Sequence[Array]) -> list[Array]:
        """By substitution, since `T` is triangular."""
        (closure, at), (b,) = _split(inputs), sides
        product, outside = partial(self.products[is_adjoint], closure), partial(_outside, at.basis)
        weights, places = at.form.conj() if is_adjoint else at.form.T, iota(b.shape[0])
        rounding = _ROUNDING[np.finfo(b.dtype).bits]
        what = f"the {'adjoint' if is_adjoint else 'tangent'} solve of {self.name}"

        def solve_row(solved: Array, row: tuple[Array, ...]) -> tuple[Array, None]:
            place, weights, whole = row
            shift, source = where(places == place, weights, 0).sum(), whole - weights @ solved
            side = outside(outside(source))
            goal = maximum(at.tolerance * norm(side), rounding * norm(source))
            longest = norm(side) / at.resolution

            def shifted(x: Array) -> Array:
                if self.is_hermitian:
                    return outside(shift * x - product(x))
                outer = outside(x)  # GMRES would blow up rounding errors that the operator takes to 0.
                return outside(shift * outer - product(outer)) + at.scale * (x - outer)

            y, left, steps = self.solver(shifted, side, goal, at.max_steps, longest)
            goal = goal if self.is_hermitian else goal + rounding * at.scale * norm(y)  # A true residual has a floor.
            # NaN in a tangent goes through, as it does elsewhere.
            is_number = isfinite(goal)
            message = f"{self.name} has no derivative here: a value that it left out equals one that it kept"
            hint = "Raise k to take in all the equal values. If they are only close, lower tol."
            check((norm(y) <= longest) | ~is_number, AdError, message, hint)
            hint = "Values that were left out may be close to those that were kept. Raise k, or tol."
            message = f"{what} did not converge in {{0}} steps: the residual is {{1:e}}, and the tolerance {{2:e}}"
            check((left <= goal) | ~is_number, ConvergenceError, message, hint, [steps, shown(left), shown(goal)])
            y = where(is_number, y, np.nan)
            return where(places[:, None] == place, outside(y), solved), None

        outer = scan(solve_row, zeros_like(b), (places, weights, b), reverse=is_adjoint)[0]
        return [outer + (b - outside(b)) / at.scale]


class _Basis(CallWithRules):
    has_fixed_rules = True

    def __init__(self, problem: Eigenproblem, closure: Sequence[Array], found: Found) -> None:
        super().__init__(problem.name, (problem.key, "basis"), [*closure, *found])
        self._problem = problem

    def run(self, inputs: list[Array]) -> Array:
        return _split(inputs)[1].basis

    def push_forward(self, inputs: list[Array], tangents: list[Array]) -> tuple[Any, Any]:
        """`dX T - A dX = dA X`, outside the subspace."""
        problem, (closure, found) = self._problem, _split(inputs)
        basis = problem.basis(closure, found)
        images, moved = jvp(lambda at: each_row(partial(problem.apply, at), basis), (closure,), (_split(tangents)[0],))
        form = with_value(found.form, basis.conj() @ images.T)
        (y,) = solution_of(problem.sylvester(), [*closure, *found._replace(basis=basis, form=form)], [moved])
        # Projecting `y` would hide from the adjoint solve how much of its right-hand side is only rounding.
        return basis, y - (moved - _outside(basis, moved)) / stop_gradient(found.scale)


class _Stationary(CallWithRules):
    has_fixed_rules = True

    def __init__(
        self, problem: Eigenproblem, what: str, function: Apply, value: Array, closure: Sequence[Array], found: Found
    ) -> None:
        super().__init__(problem.name, (problem.key, what), [value, *closure, *found])
        self._problem, self._what, self._function = problem, what, function

    def run(self, inputs: list[Array]) -> Array:
        return inputs[0]

    def push_forward(self, inputs: list[Array], tangents: list[Array]) -> tuple[Any, Any]:
        problem, (closure, found) = self._problem, _split(inputs[1:])
        basis = problem.basis(closure, found)
        _, moved = jvp(lambda at: self._function(at, basis), (closure,), (_split(tangents[1:])[0],))
        return problem.stationary(self._what, self._function, inputs[0], closure, found), moved


def with_value(value: Array, x: Array) -> Array:
    """`value`, which is `x` but for small errors, with the derivatives of `x`."""
    return value + (x - stop_gradient(x))
