"""Turning arguments into stacks of matrices that LAPACK takes, and checking options."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.conforming import with_shape
from tfc.frontend.core.conversion import ArrayLike, as_array, cast, check
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.creation import eye, tri
from tfc.frontend.functions.elementwise import sign, stop_gradient_of, where
from tfc.ir.errors import ArgumentError, DTypeError, LinAlgError, ShapeError
from tfc.ir.ops import factorizations
from tfc.ir.relations import equal
from tfc.ir.types import is_inexact


class MatrixShapeError(ShapeError, LinAlgError):
    """An operand is not a matrix, or not square, which NumPy reports as a `LinAlgError`."""


def require_among(name: str, option: str, value: Any, allowed: Collection[Any]) -> None:
    if value not in tuple(allowed):
        raise ArgumentError(f"{name}: {option} must be one of {', '.join(map(repr, allowed))}, not {value!r}")


def as_tolerance(name: str, option: str, value: ArrayLike) -> Array:
    x = stop_gradient_of(as_array(value))
    if x.dtype.kind == "c":
        raise DTypeError(f"{name}: {option} must be real, not {x._type}")
    check((x >= 0).all(), ArgumentError, f"{name}: {option} must be 0 or more")
    return x


def in_common_precision(name: str, *operands: ArrayLike) -> list[Array]:
    """As in NumPy, integers count as float64."""
    arrays = [as_array(x) for x in operands]
    if any(x.dtype == np.float16 for x in arrays):
        raise DTypeError(f"{name} does not take float16", "Convert the operand with .astype('float32').")
    dtype = np.result_type(*(x.dtype if is_inexact(x.dtype) else np.float64 for x in arrays))
    return [cast(x, dtype) for x in arrays]


def require_matrices(name: str, x: Array) -> Array:
    if x.ndim < 2:
        raise MatrixShapeError(f"{name} takes a matrix or a stack of them, not {x._type}", "Reshape it to two axes.")
    return x


def require_square(name: str, x: Array) -> Array:
    *batch, rows, columns = require_matrices(name, x)._type.shape
    message = f"{name} takes square matrices, not {x._type}"
    if equal(rows, columns).decide() is False:
        raise MatrixShapeError(message)
    guard(equal(rows, columns), message, error=LinAlgError)
    side = columns if isinstance(columns, int) else rows
    return with_shape(x, (*batch, side, side))


def as_matrices(name: str, a: ArrayLike) -> Array:
    return require_matrices(name, *in_common_precision(name, a))


def as_square(name: str, a: ArrayLike) -> Array:
    return require_square(name, *in_common_precision(name, a))


def as_hermitian(name: str, a: ArrayLike, lower: bool = True) -> Array:
    """The Hermitian matrix that one triangle of `a` stands for. The rest is not read, so its derivative is 0."""
    x = as_square(name, a)
    is_lower = tri(x.shape[-1], dtype=bool)
    return with_real_diagonal(where(is_lower, x, adjoint(x)) if lower else where(is_lower, adjoint(x), x))


def with_real_diagonal(x: Array) -> Array:
    return where(eye(x.shape[-1], dtype=bool), x.real, x) if x.dtype.kind == "c" else x


def adjoint(x: Array) -> Array:
    return x.mT.conj() if x.dtype.kind == "c" else x.mT


def in_phase(columns: Array, *rows: Array, sets_signs: Array | None = None) -> list[Array]:
    """Complex vectors with their anchors real and positive, and the `rows` that they multiply, turned back.

    Real vectors get positive anchors only if `sets_signs` holds.
    """
    if columns.dtype.kind != "c" and sets_signs is None:
        return [columns, *rows]
    phases = sign((bind(factorizations.anchors, columns) * columns).sum(-2, keepdims=True))
    phases = phases if columns.dtype.kind == "c" else where(sets_signs, phases, 1)
    return [columns * phases.conj(), *(phases.mT * x for x in rows)]
