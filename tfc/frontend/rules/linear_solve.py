"""The solution of a linear equation, whose derivative is that of the equation and not that of its solver."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import as_written
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import as_array, cast, result_type
from tfc.frontend.functions.elementwise import conj
from tfc.frontend.rules.call import CallWithRules
from tfc.frontend.rules.closures import Closure, Opened
from tfc.frontend.tracing.function import name_of
from tfc.frontend.transforms.derivatives import jvp, linear_transpose
from tfc.frontend.transforms.tangents import zeros_of
from tfc.ir.errors import DTypeError, MissingRuleError, NonLinearError, ShapeError
from tfc.ir.types import TensorType, is_inexact

# From the values of a closure and the leaves of a vector, to the leaves of another. It closes over nothing traced.
Map = Callable[[Sequence[Array], Sequence[Array]], list[Array]]


@dataclass(frozen=True)
class Equation:
    """`apply(closure, x) = b`, for `x` of the types of `b`. The solvers are traced only when they are needed."""

    name: str
    # Equal keys give equal maps.
    key: Hashable
    apply: Map
    solve: Map
    # A derivative has another right-hand side, for which a first guess or an absolute tolerance means nothing.
    solve_tangent: Map
    solve_adjoint: Map

    def for_tangents(self) -> Equation:
        return replace(self, key=(self.key, "tangent"), solve=self.solve_tangent)

    def adjoint(self) -> Equation:
        solve = self.solve_adjoint
        return Equation(self.name, (self.key, "adjoint"), adjoint_of(self.apply), solve, solve, self.solve_tangent)


def adjoint_of(apply: Map) -> Map:
    """The Hermitian adjoint of a map whose results have the types of its arguments."""

    def apply_adjoint(closure: Sequence[Array], y: Sequence[Array]) -> list[Array]:
        return linear_transpose(partial(apply, closure), [zeros_of(leaf._type) for leaf in y])(list(y))[0]

    return apply_adjoint


def solution_of(equation: Equation, closure: Sequence[Array], b: Sequence[Array]) -> list[Array]:
    """It has derivatives of every order, in both modes, with respect to `closure` and `b`."""
    return _Solve(equation, closure, b).result()


class _Solve(CallWithRules):
    has_transpose_rule = has_fixed_rules = True

    def __init__(self, equation: Equation, closure: Sequence[Array], b: Sequence[Array]) -> None:
        super().__init__(equation.name, equation.key, [*closure, *b])
        self._equation, self._count = equation, len(closure)

    def run(self, inputs: list[Array]) -> list[Array]:
        return self._equation.solve(inputs[: self._count], inputs[self._count :])

    def push_forward(self, inputs: list[Array], tangents: list[Array]) -> tuple[Any, Any]:
        """`A dx = db - dA x`."""
        equation, closure, sources = self._equation, inputs[: self._count], tangents[self._count :]
        x = solution_of(equation, closure, inputs[self._count :])
        if closure:
            _, moved = jvp(lambda values: equation.apply(values, x), (closure,), (tangents[: self._count],))
            sources = [db - change for db, change in zip(sources, moved)]
        return x, solution_of(equation.for_tangents(), closure, sources)

    def pull_back(self, inputs: list[Any], cotangent: Any) -> Sequence[Any]:
        equation, closure = self._equation, inputs[: self._count]
        if any(isinstance(x, TensorType) for x in closure):
            raise NonLinearError(f"{equation.name} is linear only in its right-hand side")
        return [None] * self._count + solution_of(equation.adjoint(), closure, cotangent)


def leaves_like(what: str, tree: Any, structure: pytrees.Structure, types: Sequence[TensorType]) -> list[Array]:
    """The leaves of a vector that `what` gave, which must be like those of the right-hand side."""
    leaves, found = pytrees.flatten(tree)
    if found != structure:
        raise ShapeError(f"{what} gives a value nested as {pytrees.sketch(found)}, not as {pytrees.sketch(structure)}")
    results = []
    for x, type in zip(map(as_array, leaves), types):
        if result_type(x, type.dtype) != type.dtype:
            raise DTypeError(f"{what} gives {x._type} for {type}", f"Convert the vector with .astype('{x.dtype}').")
        results.append(conform(cast(x, type.dtype), type.shape, f"{what} gives {x._type} for {type}"))
    return results


def custom_linear_solve(
    matvec: Callable[[Any], Any],
    b: Any,
    solve: Callable[[Callable[[Any], Any], Any], Any],
    transpose_solve: Callable[[Callable[[Any], Any], Any], Any] | None = None,
    symmetric: bool = False,
) -> Any:
    """`solve(matvec, b)`, with the derivative of the `x` for which `matvec(x) = b`.

    Reverse mode needs `transpose_solve(vecmat, b)`, which solves with the transpose, without conjugation. If the
    matrix is `symmetric`, `solve` serves for that too.
    """
    if stray := [each for each in (matvec, solve, transpose_solve or solve) if not callable(each)]:
        raise DTypeError(f"custom_linear_solve needs a function where it was given a {type(stray[0]).__name__}")
    leaves, structure = pytrees.flatten(b)
    sides = [x if is_inexact(x.dtype) else cast(x, result_type(x, 1.0)) for x in map(as_array, leaves)]
    types, closure = [x._type for x in sides], Closure()

    def opened(name: str, function: Callable[[Any], Any], is_repeated: bool = False) -> Opened:
        def run(xs: list[Array]) -> list[Array]:
            return leaves_like(name, function(structure.unflatten(x._snapshot() for x in xs)), structure, types)

        return Opened(name, run, types, closure, is_repeated)

    def on_trees(apply: Map) -> Callable[[Any], Any]:
        def product(x: Any) -> Any:
            return structure.unflatten(apply(closure.arrays, leaves_like("the solver", x, structure, types)))

        return product

    apply = opened(name_of(matvec), as_written(matvec), is_repeated=True)
    forward = opened(name_of(solve), partial(as_written(solve), on_trees(apply)))
    backward = forward if symmetric else None
    if transpose_solve is not None:
        vecmat = on_trees(apply if symmetric else _conjugated(adjoint_of(apply)))
        backward = opened(name_of(transpose_solve), partial(as_written(transpose_solve), vecmat))
    key = apply.key, forward.key, backward and backward.key
    equation = Equation("custom_linear_solve", key, apply, forward, forward, _conjugated(backward or _refuse))
    return structure.unflatten(solution_of(equation, closure.arrays, sides))


def _conjugated(apply: Map) -> Map:
    """It turns a transpose into an adjoint, and back."""
    return lambda closure, x: list(map(conj, apply(closure, list(map(conj, x)))))


def _refuse(closure: Sequence[Array], b: Sequence[Array]) -> list[Array]:
    hint = "Give it transpose_solve, or symmetric=True."
    raise MissingRuleError("reverse mode needs the transposed solve of custom_linear_solve", hint)
