"""Whole Jacobians and Hessians: `vmap` of a derivative, over a basis."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array, cast
from tfc.frontend.core.patterns import pattern_positions
from tfc.frontend.functions.creation import iota
from tfc.frontend.functions.manipulation import moveaxis
from tfc.frontend.mutation.results import as_new
from tfc.frontend.transforms.derivatives import Chosen, grad, jvp, linearize, require_inexact, transformed, vjp
from tfc.frontend.transforms.vmap import vmap
from tfc.ir.errors import DTypeError, IntegerGradError, UnsupportedError
from tfc.ir.types import is_inexact

Function = Callable[..., Any]
Positions = int | Sequence[int]


def jacfwd(fun: Function, argnums: Positions = 0, has_aux: bool = False, holomorphic: bool = False) -> Function:
    """The Jacobian, column by column. Its axes are those of the result, then those of the argument."""
    return transformed(_jacobian, fun, True, argnums, has_aux, holomorphic)


def jacrev(fun: Function, argnums: Positions = 0, has_aux: bool = False, holomorphic: bool = False) -> Function:
    """The Jacobian, row by row. For a complex argument, each row is a gradient."""
    return transformed(_jacobian, fun, False, argnums, has_aux, holomorphic)


def hessian(fun: Function, argnums: Positions = 0, has_aux: bool = False, holomorphic: bool = False) -> Function:
    """`jacfwd` of `jacrev`."""
    return jacfwd(jacrev(fun, argnums, has_aux, holomorphic), argnums, has_aux, holomorphic)


def hvp(fun: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> Any:
    """The derivative of the gradient along `tangents`: a tuple, if there are several primals."""
    several = isinstance(primals, tuple | list) and len(primals) > 1
    return jvp(grad(fun, tuple(range(len(primals))) if several else 0), primals, tangents)[1]


def _jacobian(
    fun: Function, is_forward: bool, argnums: Positions, has_aux: bool, holomorphic: bool, /, *args: Any, **kwargs: Any
) -> Any:
    chosen, name = Chosen(fun, argnums, args, kwargs), "jacfwd" if is_forward else "jacrev"
    require_inexact(name, chosen.primals)
    leaves, input_nesting = pytrees.flatten(tuple(chosen.primals))
    inputs = [as_array(leaf)._snapshot() for leaf in leaves]
    value, linear, *aux = (linearize if is_forward else vjp)(chosen, *chosen.primals, has_aux=has_aux)
    outputs, output_nesting = pytrees.flatten(value)
    if pattern_positions(input_nesting) or pattern_positions(output_nesting):
        message = f"{name} has no form for the Jacobian of an ArrayList or of a sparse matrix"
        raise UnsupportedError(message, "Use grad, jvp or vjp, or make it in the function, from arrays.")
    seeded = inputs if is_forward else outputs
    _check_dtypes(name, seeded, inputs + outputs, holomorphic)

    def apply(seeds: list[Array]) -> list[Array]:
        result = linear(*input_nesting.unflatten(seeds)) if is_forward else linear(output_nesting.unflatten(seeds))
        return pytrees.flatten(result)[0]

    blocks = _on_basis(apply, seeded)

    def block(i: int, j: int) -> Array:
        if is_forward:
            rank = inputs[j].ndim
            return as_new(moveaxis(blocks[j][i], tuple(range(rank)), tuple(range(-rank, 0))))
        return as_new(blocks[i][j].conj() if holomorphic else blocks[i][j])

    rows = (input_nesting.unflatten(block(i, j) for j in range(len(inputs))) for i in range(len(outputs)))
    jacobian = output_nesting.unflatten(map(chosen.as_asked, rows))
    return (jacobian, *aux) if has_aux else jacobian


def _check_dtypes(name: str, seeded: list[Array], every: list[Array], holomorphic: bool) -> None:
    """Real seeds give only half of the derivative of a complex array, unless the function is holomorphic."""
    if stray := [x for x in seeded if not is_inexact(x.dtype)]:
        raise IntegerGradError(f"a result is {stray[0]._type}, which has no derivative", "Return it with has_aux=True.")
    if holomorphic and (stray := [x for x in every if x.dtype.kind != "c"]):
        raise DTypeError(f"with holomorphic=True all arguments and results are complex, and one is {stray[0]._type}")
    if not holomorphic and (stray := [x for x in seeded if x.dtype.kind == "c"]):
        side = "arguments" if name == "jacfwd" else "results"
        hint = "Pass holomorphic=True if the function is, or split the real and imaginary parts."
        raise DTypeError(f"{name} needs real {side}, and one is {stray[0]._type}", hint)


def _on_basis(linear: Callable[[list[Array]], list[Array]], like: list[Array]) -> list[list[Array]]:
    """For each of `like`, the results of `linear` on its unit vectors, with its axes in front."""
    starts = [0, *itertools.accumulate(x.size for x in like)]

    def on_unit_vector(position: Array) -> list[Array]:
        return linear(
            [cast(iota(x.size) + start == position, x.dtype).reshape(x.shape) for x, start in zip(like, starts)]
        )

    results = vmap(on_unit_vector)(iota(starts[-1]))
    return [[y[start:][: x.size].reshape((*x.shape, *y.shape[1:])) for y in results] for x, start in zip(like, starts)]
