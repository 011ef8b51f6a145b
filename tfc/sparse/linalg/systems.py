"""What `cg` and `gmres` share: rounds that correct a solution, the test of its true residual, and its equation."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array, cast, check
from tfc.frontend.functions.creation import zeros_like
from tfc.frontend.functions.elementwise import isfinite, maximum, minimum, stop_gradient_of, where
from tfc.frontend.rules.closures import call_function
from tfc.frontend.rules.linear_solve import Equation, solution_of
from tfc.frontend.tracing.staging import unnamed
from tfc.frontend.transforms.branches import scalar_of
from tfc.frontend.transforms.loops import while_loop
from tfc.ir.errors import ArgumentError, ConvergenceError, DTypeError
from tfc.ir.ops.custom import FLOAT64
from tfc.ir.types import INT64, real_dtype
from tfc.linalg.norms import norm
from tfc.passes.ad.rules.formulas import shown_magnitude
from tfc.sparse.linalg.operators import Operator, Product, Space, as_operator

DEFAULT_RTOL = 1e-5


class Task(NamedTuple):
    """One round's work: an `x` for which `product(x)` leaves the share `goal` of `residual`, within `budget`."""

    product: Product
    preconditioner: Product | None
    residual: Array
    left: Array  # Its norm.
    goal: Array
    budget: Array
    # Only for the callback: the solution so far, and the norm of the right-hand side.
    x: Array
    size: Array


class Progress(NamedTuple):
    correction: Array
    steps: Array
    cost: Array  # What it took of the budget.


@dataclass(frozen=True)
class Method:
    name: str
    # Equal keys give equal rounds.
    key: Hashable
    improve: Callable[[Task], Progress]
    hint: str
    is_hermitian: bool = False


class _State(NamedTuple):
    x: Array
    residual: Array
    left: Array
    steps: Array
    budget: Array
    is_falling: Array


class Outcome(NamedTuple):
    x: Array
    left: Array  # The norm of the true residual.
    steps: Array
    has_stalled: Array


def iterate(
    method: Method,
    product: Product,
    b: Array,
    target: Array,
    maxiter: Array,
    x0: Array | None = None,
    preconditioner: Product | None = None,
    true_product: Product | None = None,
) -> Outcome:
    """Rounds of `method` until the norm of `b - product(x)` is within `target`, or falls no more. Nothing is raised.

    A method's own residual drifts from the true one. So each round starts from the latter, by `true_product` if given.
    """
    apply, size = true_product or product, norm(b)
    eps = float(np.finfo(b.dtype).eps)

    def goes_on(state: _State) -> Array:
        return (state.left > target) & state.is_falling & (state.budget > 0)

    def one_round(old: _State) -> _State:
        goal = maximum(minimum(target / old.left, 0.5), eps)
        progress = method.improve(Task(product, preconditioner, old.residual, old.left, goal, old.budget, old.x, size))
        x = old.x + progress.correction
        left = norm(residual := b - apply(x))
        return _State(x, residual, left, old.steps + progress.steps, old.budget - progress.cost, left < old.left)

    x, residual = zeros_like(b), b
    if x0 is not None:
        rest = b - apply(x0)
        # Beside the rounding of a guess that is far too large, `b` would be lost.
        helps = ~(norm(rest) * eps >= size)
        x, residual = where(helps, x0, x), where(helps, rest, b)
    start = _State(x, residual, norm(residual), as_array(np.int64(0)), maxiter, as_array(True))
    end = while_loop(goes_on, one_round, start)
    return Outcome(end.x, end.left, end.steps, ~end.is_falling)


def shown(magnitude: Array) -> Array:
    """What a check takes for a field such as `{0:e}` of its message."""
    return call_function(unnamed([magnitude._type], lambda xs: [shown_magnitude(xs[0])]), [magnitude])[0]


def _require(holds: Array, what: str, hint: str, outcome: Outcome, target: Array) -> None:
    message = f"{what} did not converge in {{0}} steps: the residual is {{1:e}}, and the tolerance {{2:e}}"
    check(holds, ConvergenceError, message, hint, [outcome.steps, shown(outcome.left), shown(target)])


def solve_for_derivative(
    what: str,
    method: Method,
    product: Product,
    b: Array,
    rtol: Array,
    maxiter: Array,
    preconditioner: Product | None = None,
    true_product: Product | None = None,
) -> Array:
    """A solve from zero, which raises if it fails. Nobody chose `rtol` for it, so it may stop where rounding does.

    Like any linear map it passes NaN on, for which the careful form of the derivative may have a cure.
    """
    size = norm(b)
    outcome = iterate(method, product, b, target := rtol * size, maxiter, None, preconditioner, true_product)
    is_rounding = outcome.has_stalled & (outcome.left <= float(np.finfo(b.dtype).eps) ** 0.5 * size)
    _require((outcome.left <= target) | is_rounding | ~isfinite(size), what, method.hint, outcome, target)
    return where(isfinite(size), outcome.x, np.nan)


class System:
    """The arguments that `cg` and `gmres` have in common."""

    def __init__(self, name: str, a: Any, b: Any, x0: Any, m: Any, callback: Any) -> None:
        if callback is not None and not callable(callback):
            raise DTypeError(f"the callback of {name} is a {type(callback).__name__}, not a function")
        self.name, self.matrix = name, as_operator(name, a, b, dtype=None if x0 is None else Space.of(name, x0).dtype)
        self.preconditioner: Operator | None = None
        if m is not None:
            self.preconditioner = self._preconditioner(m, b)
            if self.preconditioner.dtype != self.matrix.dtype:
                self.matrix = as_operator(name, a, b, dtype=self.preconditioner.dtype)
        self.b = self.matrix.flatten(f"the right-hand side of {name}", b)
        self.guess = [] if x0 is None else [self.matrix.flatten(f"the first guess of {name}", x0)]
        self.size = self.b.shape[0]

    def _preconditioner(self, m: Any, b: Any) -> Operator:
        example = self.matrix.domain.unflatten(self.matrix.flatten(f"the right-hand side of {self.name}", b))
        operator = as_operator(f"the preconditioner of {self.name}", m, example)
        operator.flatten(f"a vector for the preconditioner of {self.name}", example)
        return operator

    def solve(self, method: Method, quiet: Method, rtol: Any, atol: Any, maxiter: Any) -> tuple[Any, int]:
        """`quiet` is the method without its callback, for derivatives."""
        matrix, preconditioner, dtype = self.matrix, self.preconditioner, real_dtype(self.b.dtype)
        limit = maxiter_of(self.name, 10 * self.size if maxiter is None else maxiter)
        rtol, atol = (_tolerance(self.name, *pair) for pair in (("rtol", rtol), ("atol", atol)))
        # An absolute tolerance is about `b`, and not about the right-hand side of a derivative.
        share = where(rtol > 0, rtol, minimum(atol, float(np.finfo(dtype).eps) ** (2 / 3)))
        settings = [*(cast(x, dtype) for x in (rtol, atol, share)), limit]
        aids = [*(preconditioner.closure if preconditioner else ()), *self.guess, *settings]
        count, has_guess = len(matrix.closure), bool(self.guess)

        def aid(closure: Sequence[Array], is_adjoint: bool = False) -> Product | None:
            if preconditioner is None:
                return None
            return partial(preconditioner.apply_adjoint if is_adjoint else preconditioner.apply, closure[count:])

        def apply(closure: Sequence[Array], x: Sequence[Array]) -> list[Array]:
            return [matrix.apply(closure, x[0])]

        def solve(closure: Sequence[Array], b: Sequence[Array]) -> list[Array]:
            (rtol, atol, _, maxiter), x0 = closure[-4:], closure[-5] if has_guess else None
            target = maximum(rtol * norm(b[0]), atol)
            outcome = iterate(method, partial(matrix.apply, closure), b[0], target, maxiter, x0, aid(closure))
            _require((outcome.left <= target) & isfinite(outcome.left), method.name, method.hint, outcome, target)
            return [outcome.x]

        def solve_tangent(closure: Sequence[Array], b: Sequence[Array]) -> list[Array]:
            what, product = f"the tangent solve of {quiet.name}", partial(matrix.apply, closure)
            return [solve_for_derivative(what, quiet, product, b[0], closure[-2], closure[-1], aid(closure))]

        def solve_adjoint(closure: Sequence[Array], b: Sequence[Array]) -> list[Array]:
            # The residual is that of the real adjoint, so a matrix that only claims to be Hermitian does no harm.
            what, adjoint = f"the adjoint solve of {quiet.name}", partial(matrix.apply_adjoint, closure)
            product = partial(matrix.apply, closure) if quiet.is_hermitian else adjoint
            helper = aid(closure, not quiet.is_hermitian)
            return [solve_for_derivative(what, quiet, product, b[0], closure[-2], closure[-1], helper, adjoint)]

        key = method.name, method.key, matrix.key, preconditioner and preconditioner.key, has_guess
        equation = Equation(method.name, key, apply, solve, solve_tangent, solve_adjoint)
        (x,) = solution_of(equation, [*matrix.closure, *map(stop_gradient_of, aids)], [self.b])
        return matrix.domain.unflatten(x), 0


def _tolerance(name: str, what: str, given: Any) -> Array:
    if given is None or isinstance(given, str):
        raise ArgumentError(f"the {what} of {name} is {given!r}, not a number")
    tolerance = cast(scalar_of(f"the {what} of {name}", given, "iuf"), FLOAT64)
    check(tolerance >= 0, ArgumentError, f"the {what} of {name} must not be negative")
    return tolerance


def maxiter_of(name: str, given: Any) -> Array:
    limit = cast(scalar_of(f"the maxiter of {name}", given, "iu"), INT64)
    check(limit >= 0, ArgumentError, f"the maxiter of {name} is {{0}}, which is negative", shown=[limit])
    return limit
