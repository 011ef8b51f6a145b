"""Primals, and the tangents and cotangents that must match them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.conforming import with_shape
from tfc.frontend.core.conversion import as_array, as_operand, cast, is_weak, result_type, weakened
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.creation import full
from tfc.ir.errors import DTypeError, ShapeError
from tfc.ir.ops.calls import inexact_positions
from tfc.ir.relations import equal
from tfc.ir.types import TensorType, is_inexact


def as_primal(leaf: Any) -> Array:
    operand = as_operand(leaf)
    return weakened(as_array(operand), is_weak(operand))


def zeros_of(type: TensorType) -> Array:
    return full(type.shape, 0, type.dtype)


def flat_seeds(what: str, tree: Any, structure: pytrees.Structure, types: Sequence[TensorType]) -> list[Array]:
    try:
        leaves = structure.flatten_up_to(tree)
    except ValueError:
        found = pytrees.sketch(pytrees.flatten(tree)[1])
        raise ShapeError(
            f"the {what}s are nested as {found}, not as {pytrees.sketch(structure)}", _hint(what)
        ) from None
    return [as_seed(what, leaves[i], types[i]) for i in inexact_positions(types)]


def as_seed(what: str, leaf: Any, type: TensorType) -> Array:
    if leaf is None:
        raise DTypeError(f"the {what} of a {type} is None", _hint(what))
    seed = as_operand(leaf)
    message = f"the {what} of a {type} is {as_array(seed)._type}"
    if result_type(seed, type.dtype) != type.dtype:
        raise DTypeError(message, f"Convert it with .astype('{type.dtype}').")
    seed = cast(seed, type.dtype)
    if seed.ndim != type.rank:
        raise ShapeError(message, _hint(what))
    for found_size, size in zip(seed._type.shape, type.shape):
        guard(equal(found_size, size), message, _hint(what))
    return with_shape(seed, type.shape)._snapshot()


def _hint(what: str) -> str:
    return f"Give each array one {what} of its own shape: tfc.zeros_like makes one that has no effect."


def nest_with_zeros(results: Sequence[Array], structure: pytrees.Structure, types: Sequence[TensorType]) -> Any:
    inexact = iter(results)
    return structure.unflatten(next(inexact) if is_inexact(type.dtype) else zeros_of(type) for type in types)
