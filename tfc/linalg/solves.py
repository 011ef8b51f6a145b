"""Square linear systems, and inverses."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind, bind_many
from tfc.frontend.core.broadcasting import common_shape, stretch
from tfc.frontend.core.conforming import conform, with_shape
from tfc.frontend.core.conversion import ArrayLike, as_array
from tfc.frontend.functions.creation import eye
from tfc.frontend.functions.elementwise import stop_gradient_of
from tfc.frontend.functions.manipulation import moveaxis
from tfc.ir import dims
from tfc.ir.dims import Shape
from tfc.ir.errors import ArgumentError, ShapeError
from tfc.ir.ops import factorizations
from tfc.linalg.operands import as_square, in_common_precision, require_square

# Repeats an array that has this many axes after its batch, over the batch of the whole system.
Spread = Callable[[Array, int], Array]


def solve_system(
    name: str,
    a: ArrayLike,
    b: ArrayLike,
    solver: Callable[[Array, Array, Spread], Array],
    require_form: Callable[[str, Array], Array] = require_square,
) -> Array:
    """As in NumPy, `b` is a vector only if it has one axis, and the batches broadcast."""
    matrix, given = in_common_precision(name, a, b)
    matrix, message = require_form(name, matrix), f"{name}: the shapes of {matrix._type} and {given._type} do not fit"
    if not given.ndim:
        raise ShapeError(message)
    columns = given[:, None] if given.ndim == 1 else given
    *own_batch, _, count = columns._type.shape
    columns = conform(columns, (*own_batch, matrix._type.shape[-1], count), message)
    batch: Shape = common_shape([matrix._type.shape[:-2], tuple(own_batch)])

    def spread(x: Array, rank: int) -> Array:
        return stretch(x, batch + x._type.shape[-rank:], message)

    solution = solver(matrix, spread(columns, 2), spread)
    return solution[..., 0] if given.ndim == 1 else solution


def _by_lu(matrix: Array, columns: Array, spread: Spread) -> Array:
    packed, swaps, _ = bind_many(factorizations.lu, [stop_gradient_of(matrix)], {})
    return bind(factorizations.lu_solve, spread(matrix, 2), spread(packed, 2), spread(swaps, 1), columns, adjoint=False)


def solve(a: ArrayLike, b: ArrayLike) -> Array:
    """`x` with `a @ x = b`."""
    return solve_system("solve", a, b, _by_lu)


def solve_triangular(
    a: ArrayLike, b: ArrayLike, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False
) -> Array:
    """`x` with `a @ x = b`, from one triangle of `a`. `trans` "T" transposes `a`, and "C" conjugates it as well."""
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ArgumentError(f'solve_triangular: trans must be "N", "T", "C", 0, 1 or 2, not {trans!r}')
    options = {"lower": bool(lower), "unit_diagonal": bool(unit_diagonal), "adjoint": trans not in (0, "N")}

    def substitute(matrix: Array, columns: Array, spread: Spread) -> Array:
        matrix = matrix.conj() if trans in (1, "T") else matrix
        return bind(factorizations.solve_triangular, spread(matrix, 2), columns, **options)

    return solve_system("solve_triangular", a, b, substitute)


def inv(a: ArrayLike) -> Array:
    """The inverse."""
    matrix = as_square("inv", a)
    return solve(matrix, eye(matrix.shape[-1], dtype=matrix.dtype))


def tensorinv(a: ArrayLike, ind: int = 2) -> Array:
    """The inverse of `a` as a matrix whose rows are its first `ind` axes."""
    if ind <= 0:
        raise ArgumentError(f"tensorinv: ind must be positive, not {ind}")
    x = as_array(a)
    rows, columns = x._type.shape[:ind], x._type.shape[ind:]
    return inv(with_shape(x, (dims.product(rows), dims.product(columns)))).reshape(columns + rows)


def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """`x` with `tensordot(a, x, x.ndim) = b`, after `axes` of `a` have moved to the end."""
    x, y = as_array(a), as_array(b)
    x = x if axes is None else moveaxis(x, axes, range(-len(axes), 0))
    rows, columns = x._type.shape[: y.ndim], x._type.shape[y.ndim :]
    return solve(with_shape(x, (dims.product(rows), dims.product(columns))), y.ravel()).reshape(columns)
