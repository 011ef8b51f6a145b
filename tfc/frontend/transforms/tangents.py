"""Primals, and the tangents and cotangents that must match them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import identity_of
from tfc.frontend.core.conforming import conform, with_shape
from tfc.frontend.core.conversion import as_array, as_operand, cast, check, is_weak, result_type, weakened
from tfc.frontend.core.patterns import containers, pattern_positions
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


def patterns_among(leaves: Sequence[Any], structure: pytrees.Structure) -> dict[int, Array]:
    """The leaves that tell where the entries of sparse matrices and packed lists lie, by their positions."""
    return {i: as_array(leaves[i])._snapshot() for i in pattern_positions(structure)}


def require_same_pattern(found: Any, wanted: Any, message: str) -> None:
    """Of one leaf of two patterns."""
    found, wanted = as_array(found), as_array(wanted)
    if identity_of(found) != identity_of(wanted):
        hint = "Make it from the indices and the indptr of the matrix, or from a copy with other .data."
        check((conform(found, wanted._type.shape, message) == wanted).all(), ShapeError, message, hint)


def aligned(
    what: str,
    leaves: list[Any],
    structure: pytrees.Structure,
    types: Sequence[TensorType],
    patterns: Mapping[int, Array],
) -> list[Any]:
    """The leaves of a tangent, with the `patterns` of its primal. None stands for zeros."""
    leaves = list(leaves)
    for own, node in containers(structure) if patterns else ():
        registration = node.type and pytrees.registration_of(node.type)
        if registration and registration.align and own and leaves[own.start] is not None:
            primal = node.unflatten(patterns[i] if i in patterns else zeros_of(types[i]) for i in own)
            tangent = registration.align(node.unflatten(leaves[own.start : own.stop]), primal, what)
            leaves[own.start : own.stop] = node.flatten_up_to(tangent)
    for i in (i for i in patterns if leaves[i] is not None):
        require_same_pattern(leaves[i], patterns[i], f"the {what} of a sparse matrix has its entries in other places")
    return leaves


def flat_seeds(
    what: str, tree: Any, structure: pytrees.Structure, types: Sequence[TensorType], patterns: Mapping[int, Array] = {}
) -> list[Array]:
    try:
        leaves = structure.flatten_up_to(pytrees.with_own_matrices(tree))
    except ValueError:
        found = pytrees.sketch(pytrees.flatten(tree)[1])
        raise ShapeError(
            f"the {what}s are nested as {found}, not as {pytrees.sketch(structure)}", _hint(what)
        ) from None
    leaves = aligned(what, leaves, structure, types, patterns)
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


def nest_with_zeros(
    results: Sequence[Array],
    structure: pytrees.Structure,
    types: Sequence[TensorType],
    patterns: Mapping[int, Array] = {},
) -> Any:
    inexact = iter(results)
    return structure.unflatten(
        next(inexact) if is_inexact(type.dtype) else patterns[i]._snapshot() if i in patterns else zeros_of(type)
        for i, type in enumerate(types)
    )
