"""Products of two tensors. Those that sum are one `dot` op, with the axes that each names."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axes
from tfc.frontend.core.bind import bind
from tfc.frontend.core.broadcasting import common_shape, stretch
from tfc.frontend.core.conforming import conform, with_shape
from tfc.frontend.core.conversion import ArrayLike, as_array, cast, promote
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.trace import expect
from tfc.frontend.functions.manipulation import moveaxis, ravel, stack
from tfc.ir import ops
from tfc.ir.errors import ShapeError
from tfc.ir.relations import unequal
from tfc.ir.types import BOOL, INT64, Axes


def working_dtype(dtype: np.dtype) -> np.dtype:
    """The dtype in which sums of products of `dtype` are computed."""
    return INT64 if dtype == BOOL else np.dtype("f4") if dtype == np.float16 else dtype


def contract(
    name: str, x: Array, y: Array, x_summed: Axes, y_summed: Axes, x_batch: Axes = (), y_batch: Axes = ()
) -> Array:
    x, y = promote(x, y)
    if (sizes := [x._type.shape[i] for i in x_summed]) != [y._type.shape[j] for j in y_summed]:
        message = f"{name}: axes {list(x_summed)} of {x._type} do not match axes {list(y_summed)} of {y._type}"
        if len(x_summed) != len(y_summed):
            raise ShapeError(message)
        paired = dict(zip(y_summed, sizes))
        y = conform(y, tuple(paired.get(axis, size) for axis, size in enumerate(y._type.shape)), message)
    axes = {"x_batch": x_batch, "y_batch": y_batch, "x_summed": x_summed, "y_summed": y_summed}
    dtype = working_dtype(x.dtype)
    return cast(bind(ops.dot, cast(x, dtype), cast(y, dtype), **axes), x.dtype)


def _against_rows(name: str, x: Array, y: Array) -> Array:
    return contract(name, x, y, (x.ndim - 1,), (max(y.ndim - 2, 0),))


def _with_common_batch(name: str, x: Array, y: Array, core_rank: int) -> tuple[Array, Array, Axes]:
    batch = common_shape([z._type.shape[:-core_rank] for z in (x, y)])
    message = f"{name}: cannot broadcast the leading axes of {x._type} and {y._type}"
    x, y = (stretch(z, batch + z._type.shape[-core_rank:], message) for z in (x, y))
    return x, y, tuple(range(len(batch)))


@numpy_function
def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The matrix product, over the last two axes."""
    x, y = as_array(x1), as_array(x2)
    if not x.ndim or not y.ndim:
        raise ShapeError(f"matmul takes no scalars, and was given {x._type} and {y._type}", "Use * for a scalar.")
    if x.ndim == 1 or y.ndim <= 2:
        return _against_rows("matmul", x, y)
    x, y, batch = _with_common_batch("matmul", x, y, 2)
    return contract("matmul", x, y, (x.ndim - 1,), (y.ndim - 2,), batch, batch)


@numpy_function
def dot(a: ArrayLike, b: ArrayLike) -> Array:
    """The sum over the last axis of `a` and the second to last of `b`."""
    x, y = as_array(a), as_array(b)
    return _against_rows("dot", x, y) if x.ndim and y.ndim else x * y


@numpy_function
def inner(a: ArrayLike, b: ArrayLike, /) -> Array:
    """The sum over the last axes."""
    x, y = as_array(a), as_array(b)
    return contract("inner", x, y, (x.ndim - 1,), (y.ndim - 1,)) if x.ndim and y.ndim else x * y


def conjugated(x: Array) -> Array:
    return x.conj() if x.dtype.kind == "c" else x


@numpy_function
def vdot(a: ArrayLike, b: ArrayLike, /) -> Array:
    """The inner product of the flattened arrays, the first conjugated."""
    return contract("vdot", conjugated(ravel(a)), ravel(b), (0,), (0,))


@numpy_function
def vecdot(x1: ArrayLike, x2: ArrayLike, /, *, axis: int = -1) -> Array:
    """Inner products along one axis, the first operand conjugated."""
    x, y, batch = _with_common_batch("vecdot", moveaxis(x1, axis, -1), moveaxis(x2, axis, -1), 1)
    return contract("vecdot", conjugated(x), y, (len(batch),), (len(batch),), batch, batch)


@numpy_function
def matvec(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Each matrix of a stack times each vector of a stack."""
    return matmul(_with_axes("matvec", x1, 2), _with_axes("matvec", x2, 1)[..., None])[..., 0]


@numpy_function
def vecmat(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Each vector of a stack, conjugated, times each matrix of a stack."""
    return matvec(_with_axes("vecmat", x2, 2).mT, conjugated(_with_axes("vecmat", x1, 1)))


def _with_axes(name: str, a: ArrayLike, count: int) -> Array:
    if (x := as_array(a)).ndim < count:
        raise ShapeError(f"{name} needs a {'vector' if count == 1 else 'matrix'} in place of {x._type}")
    return x


def _components(x: Array) -> list[Array]:
    length, message = x._type.shape[-1], f"cross takes vectors of length 2 or 3, not {x._type.shape[-1]}"
    hint = "Give a length of 2 in the signature."
    count = 3 if length != 2 and expect(unequal(length, 2), message, hint, ShapeError) else 2
    x = conform(x, (*x._type.shape[:-1], count), message)
    return [x[..., i] for i in range(count)]


@numpy_function
def cross(
    a: ArrayLike, b: ArrayLike, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Array:
    """The cross product. A vector of length 2 lies in the plane, and two such give only the third component."""
    axisa, axisb, axisc = (axisa, axisb, axisc) if axis is None else (axis,) * 3
    x, y = _components(moveaxis(a, axisa, -1)), _components(moveaxis(b, axisb, -1))

    def minor(i: int, j: int) -> Array:
        if max(i, j) < min(len(x), len(y)):
            return x[i] * y[j] - x[j] * y[i]
        return x[i] * y[j] if i < len(x) and j < len(y) else -(x[j] * y[i])

    return minor(0, 1) if len(x) == len(y) == 2 else stack([minor(1, 2), minor(2, 0), minor(0, 1)], axisc)


@numpy_function
def outer(a: ArrayLike, b: ArrayLike) -> Array:
    """The product of each element of `a` with each of `b`."""
    return ravel(a)[:, None] * ravel(b)[None, :]


@numpy_function
def kron(a: ArrayLike, b: ArrayLike) -> Array:
    """The Kronecker product."""
    x, y = as_array(a), as_array(b)
    rank = max(x.ndim, y.ndim)
    xs, ys = ((1,) * (rank - z.ndim) + z._type.shape for z in (x, y))
    x, y = (
        with_shape(x, tuple(s for size in xs for s in (size, 1))),
        with_shape(y, tuple(s for size in ys for s in (1, size))),
    )
    return with_shape(x * y, tuple(m * n for m, n in zip(xs, ys)))


@numpy_function
def tensordot(a: ArrayLike, b: ArrayLike, axes: Any = 2) -> Array:
    """The sum over pairs of axes: the last `axes` of `a` with the first of `b`, or two lists of axes."""
    x, y = as_array(a), as_array(b)
    if isinstance(axes, int | np.integer):
        axes = range(-axes, 0), range(axes)
    if len(axes) != 2:
        raise ShapeError(f"tensordot takes a number of axes or two lists of them, not {axes}")
    return contract("tensordot", x, y, as_axes(axes[0], x.ndim), as_axes(axes[1], y.ndim))
