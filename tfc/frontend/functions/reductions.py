"""Reductions, and their cumulative forms."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axes
from tfc.frontend.core.bind import bind
from tfc.frontend.core.broadcasting import stretch
from tfc.frontend.core.conforming import with_shape
from tfc.frontend.core.conversion import ArrayLike, DTypeLike, as_array, as_dtype, cast
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.sizes import as_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions import elementwise
from tfc.frontend.functions.comparisons import isclose
from tfc.frontend.functions.creation import full, ones_like
from tfc.frontend.functions.manipulation import along_one_axis, concatenate, merged_last, window
from tfc.frontend.functions.unmasking import unmasked
from tfc.ir import dims, ops
from tfc.ir.errors import ArgumentError
from tfc.ir.ops.reduce import identity_of
from tfc.ir.relations import at_most
from tfc.ir.types import BOOL, INT64, is_inexact, other_axes, real_dtype, replace_at

_COMBINERS = {
    ops.reduce_sum: elementwise.add,
    ops.reduce_prod: elementwise.multiply,
}
_ON_BOOLEANS = {ops.reduce_sum: ops.reduce_max, ops.reduce_prod: ops.reduce_min}


def _reduce(op: ops.Op, x: Array, axis: Any, keepdims: bool, initial: Any = None, where: Any = None) -> Array:
    op = _ON_BOOLEANS.get(op, op) if x.dtype == BOOL else op
    axes, shape = tuple(sorted(as_axes(axis, x.ndim))), x._type.shape
    if where is not None:
        x = elementwise.where(stretch(as_array(where), shape), x, identity_of(op, x.dtype))
    if initial is None or (isinstance(initial, float) and initial == identity_of(op, x.dtype)):
        result = bind(op, x, axes=axes)
    elif op in _COMBINERS:
        result = _COMBINERS[op](bind(op, x, axes=axes), as_array(initial, x.dtype))
    else:
        # As one more element, `initial` gets an equal share of a tie.
        flat = merged_last(x, axes)
        first = stretch(as_array(initial, x.dtype), (*flat._type.shape[:-1], 1))
        result = bind(op, concatenate([first, flat], -1), axes=(flat.ndim - 1,))
    return with_shape(result, tuple(1 if i in axes else size for i, size in enumerate(shape))) if keepdims else result


def _for_accumulating(a: ArrayLike, dtype: DTypeLike) -> Array:
    """Small integers and booleans add up in 64 bits."""
    x = as_array(a, dtype)
    return x if dtype is not None or is_inexact(x.dtype) else cast(x, np.dtype("u8") if x.dtype.kind == "u" else INT64)


@numpy_function
def sum(
    a: ArrayLike,
    axis: Any = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> Array:
    """The sum over some axes, or over all."""
    x = _for_accumulating(a, dtype)
    if where is None and not keepdims and axis in (None, 0, -1) and (found := unmasked(x)):
        (x, where), axis = found, None
    return _reduce(ops.reduce_sum, x, axis, keepdims, initial, where)


@numpy_function
def prod(
    a: ArrayLike,
    axis: Any = None,
    dtype: DTypeLike = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> Array:
    """The product over some axes, or over all. Its derivative is exact at zeros."""
    return _reduce(ops.reduce_prod, _for_accumulating(a, dtype), axis, keepdims, initial, where)


def _extremum(op: ops.Op, a: ArrayLike, axis: Any, keepdims: bool, initial: Any = None, where: Any = None) -> Array:
    x = as_array(a)
    if initial is None:
        if where is not None:
            raise ArgumentError("with where=, a maximum or a minimum needs initial=")
        for i in as_axes(axis, x.ndim):
            message = f"axis {i} of {x._type} is empty, so it has no maximum or minimum"
            guard(at_most(1, x._type.shape[i]), message, "Pass initial= to max or min.")
    return _reduce(op, x, axis, keepdims, initial, where)


@numpy_function
def max(a: ArrayLike, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = None) -> Array:
    """The largest element. Ties share the derivative equally."""
    return _extremum(ops.reduce_max, a, axis, keepdims, initial, where)


@numpy_function
def min(a: ArrayLike, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = None) -> Array:
    """The smallest element. Ties share the derivative equally."""
    return _extremum(ops.reduce_min, a, axis, keepdims, initial, where)


amax, amin = numpy_function(max, "amax"), numpy_function(min, "amin")


@numpy_function
def ptp(a: ArrayLike, axis: Any = None, *, keepdims: bool = False) -> Array:
    """The largest element minus the smallest."""
    return max(a, axis, keepdims=keepdims) - min(a, axis, keepdims=keepdims)


@numpy_function
def any(a: ArrayLike, axis: Any = None, *, keepdims: bool = False, where: Any = None) -> Array:
    """Whether some element is true."""
    return _reduce(ops.reduce_max, as_array(a, BOOL), axis, keepdims, where=where)


@numpy_function
def all(a: ArrayLike, axis: Any = None, *, keepdims: bool = False, where: Any = None) -> Array:
    """Whether every element is true."""
    return _reduce(ops.reduce_min, as_array(a, BOOL), axis, keepdims, where=where)


@numpy_function
def count_nonzero(a: ArrayLike, axis: Any = None, *, keepdims: bool = False) -> Array:
    """How many elements are not zero."""
    return sum(as_array(a, BOOL), axis, keepdims=keepdims)


@numpy_function
def allclose(a: ArrayLike, b: ArrayLike, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Array:
    """Whether `isclose` holds everywhere."""
    return all(isclose(a, b, rtol, atol, equal_nan))


@numpy_function
def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> Array:
    """Whether the shapes and all the elements are equal."""
    x, y = as_array(a1), as_array(a2)
    if x.ndim != y.ndim:
        return as_array(False)
    # Symbolic sizes may differ at run time, so only the part that both have is compared.
    common = tuple(map(dims.minimum, x._type.shape, y._type.shape))
    verdicts = [as_array(m == n) for m, n in zip(x.shape, y.shape)]
    for axis, size in enumerate(common):
        x, y = window(x, axis, 0, size), window(y, axis, 0, size)
    return all([*verdicts, all((x == y) | ((x != x) & (y != y) & equal_nan))])


def _count(x: Array, axis: Any, keepdims: bool, where: Any) -> Array:
    if where is not None:
        return count_nonzero(stretch(as_array(where), x._type.shape), axis, keepdims=keepdims)
    return as_array(as_size(dims.product(x._type.shape[i] for i in as_axes(axis, x.ndim))))


def _averaging_dtypes(x: Array, dtype: DTypeLike) -> tuple[np.dtype, np.dtype]:
    """That of the result, and that in which to compute it."""
    result = as_dtype(dtype) if dtype is not None or not is_inexact(x.dtype) else x.dtype
    return result, np.promote_types(result, np.float32)


@numpy_function
def mean(
    a: ArrayLike, axis: Any = None, dtype: DTypeLike = None, *, keepdims: bool = False, where: Any = None
) -> Array:
    """The average over some axes, or over all."""
    x = as_array(a)
    result, working = _averaging_dtypes(x, dtype)
    return cast(
        sum(x, axis, working, keepdims=keepdims, where=where) / cast(_count(x, axis, keepdims, where), working), result
    )


@numpy_function
def var(
    a: ArrayLike,
    axis: Any = None,
    dtype: DTypeLike = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = None,
    correction: float = 0,
) -> Array:
    """The variance, with `ddof` taken off the number of elements. `correction` is another name for it."""
    deviations, freedom, result = _deviations(a, axis, dtype, keepdims, where, ddof, correction)
    squares = sum(squared_magnitude(deviations), axis, keepdims=keepdims, where=where)
    return cast(squares / cast(freedom, squares.dtype), result)


def _deviations(
    a: ArrayLike, axis: Any, dtype: DTypeLike, keepdims: bool, where: Any, ddof: float, correction: float
) -> tuple[Array, Array, np.dtype]:
    """Those from the mean, their degrees of freedom, and the dtype of their variance."""
    if not builtins.any(isinstance(each, int | float) and each == 0 for each in (ddof, correction)):
        raise ArgumentError("a variance takes ddof or correction, and was given both")
    x = as_array(a)
    result, working = _averaging_dtypes(x, dtype)
    deviations = cast(x, working) - mean(x, axis, working, keepdims=True, where=where)
    return deviations, elementwise.maximum(_count(x, axis, keepdims, where) - ddof - correction, 0), real_dtype(result)


def squared_magnitude(x: Array) -> Array:
    return x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x


def root_of_powers(x: Array, order: float, axis: Any, keepdims: bool, divisor: ArrayLike = 1) -> Array:
    """`(sum(abs(x)**order) / divisor) ** (1 / order)`, at any scale. Its derivative at 0 is 0, as that of `abs` is."""
    axes, shape = tuple(sorted(as_axes(axis, x.ndim))), x._type.shape
    divisors = stretch(as_array(divisor, real_dtype(x.dtype)), tuple(shape[i] for i in other_axes(x.ndim, axes)))
    result = bind(ops.norm, x, divisors, axes=axes, order=np.array(order, np.float64))
    return with_shape(result, tuple(1 if i in axes else size for i, size in enumerate(shape))) if keepdims else result


@numpy_function
def std(
    a: ArrayLike,
    axis: Any = None,
    dtype: DTypeLike = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    where: Any = None,
    correction: float = 0,
) -> Array:
    """The standard deviation: the root of `var`."""
    deviations, freedom, result = _deviations(a, axis, dtype, False, where, ddof, correction)
    if where is not None:
        deviations = elementwise.where(where, deviations, 0)
    return cast(root_of_powers(deviations, 2, axis, keepdims, freedom), result)


def positions_along(x: Array, axis: int) -> Array:
    return stretch(bind(ops.iota, length=x._type.shape[axis]), x._type.shape, axes=(axis,))


def _first_extremum(op: ops.Op, a: ArrayLike, axis: int | None, keepdims: bool) -> Array:
    given = as_array(a)
    x, along_axis = along_one_axis(given, axis)
    wins = (x == _extremum(op, x, along_axis, keepdims=True)) | (x != x)
    first = _reduce(ops.reduce_min, positions_along(x, along_axis), along_axis, keepdims, where=wins)
    return with_shape(first, (1,) * given.ndim) if keepdims and (axis is None or not given.ndim) else first


@numpy_function
def argmax(a: ArrayLike, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The position of the first largest element, or of the first NaN."""
    return _first_extremum(ops.reduce_max, a, axis, keepdims)


@numpy_function
def argmin(a: ArrayLike, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The position of the first smallest element, or of the first NaN."""
    return _first_extremum(ops.reduce_min, a, axis, keepdims)


@numpy_function
def cumsum(a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None) -> Array:
    """The running sum."""
    x, axis = along_one_axis(_for_accumulating(a, dtype), axis)
    if x.dtype.kind == "c":  # A complex product with 1 would turn an infinity into NaN.
        return bind(ops.complex, cumsum(x.real, axis), cumsum(x.imag, axis))
    if x.dtype == BOOL:
        return cumsum(x, axis) != 0
    return bind(ops.recurrence, ones_like(x), x, axis=axis, backward=False)


@numpy_function
def cumprod(a: ArrayLike, axis: int | None = None, dtype: DTypeLike = None) -> Array:
    """The running product. Its derivative is exact at zeros."""
    x, axis = along_one_axis(_for_accumulating(a, dtype), axis)
    if x.dtype == BOOL:
        return cumprod(x, axis) != 0
    # Adding -0.0 changes nothing, not even the sign of a zero.
    seed = elementwise.where(positions_along(x, axis) == 0, x, -np.zeros((), x.dtype))
    return bind(ops.recurrence, x, seed, axis=axis, backward=False)


def _cumulative(
    running: Callable[..., Array], identity: int, a: ArrayLike, axis: int | None, dtype: DTypeLike, has_initial: bool
) -> Array:
    x = as_array(a)
    if axis is None and x.ndim > 1:
        raise ArgumentError(f"{x._type} has several axes, so a cumulative function needs axis=")
    x, axis = along_one_axis(x, axis)
    result = running(x, axis, dtype)
    if not has_initial:
        return result
    return concatenate([full(replace_at(x._type.shape, axis, 1), identity, result.dtype), result], axis)


@numpy_function
def cumulative_sum(
    x: ArrayLike, /, *, axis: int | None = None, dtype: DTypeLike = None, include_initial: bool = False
) -> Array:
    """`cumsum`, which may start with 0."""
    return _cumulative(cumsum, 0, x, axis, dtype, include_initial)


@numpy_function
def cumulative_prod(
    x: ArrayLike, /, *, axis: int | None = None, dtype: DTypeLike = None, include_initial: bool = False
) -> Array:
    """`cumprod`, which may start with 1."""
    return _cumulative(cumprod, 1, x, axis, dtype, include_initial)
