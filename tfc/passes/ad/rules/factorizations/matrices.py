"""Matrix notation for the rules. Everything works on the last axes of a stack."""

from __future__ import annotations

import numpy as np

from tfc.ir import ops
from tfc.ir.dims import Dim
from tfc.ir.module import Value
from tfc.ir.ops import factorizations
from tfc.ir.ops.careful.marks import ROUNDING
from tfc.ir.types import TensorType, other_axes
from tfc.passes.ad.rules.formulas import cast, conj, positions
from tfc.passes.ad.zero import ZERO, Tangent


def transposed(x: Value) -> Value:
    *batch, rows, columns = range(x.type.rank)
    return ops.transpose(x, permutation=(*batch, columns, rows))


def adjoint(x: Value) -> Value:
    return conj(transposed(x))


def product(x: Value, y: Value) -> Value:
    *batch, rows, columns = range(x.type.rank)
    return ops.dot(x, y, x_batch=tuple(batch), y_batch=tuple(batch), x_summed=(columns,), y_summed=(rows,))


def overlaps(x: Value, y: Value) -> Value:
    """`x^H y`."""
    *batch, rows, _ = range(x.type.rank)
    return ops.dot(conj(x), y, x_batch=tuple(batch), y_batch=tuple(batch), x_summed=(rows,), y_summed=(rows,))


def column_overlaps(x: Value, y: Value) -> Value:
    """The diagonal of `x^H y`."""
    return ops.reduce_sum(conj(x) * y, axes=(x.type.rank - 2,))


def leading(x: Value, *sizes: Dim) -> Value:
    """The first `sizes` elements along the last axes."""
    shape, rank = x.type.shape[: -len(sizes)] + sizes, x.type.rank
    return x if shape == x.type.shape else ops.slice(x, starts=(0,) * rank, sizes=shape, strides=(1,) * rank)


def as_rows(x: Value, count: Dim) -> Value:
    """The matrix with `count` rows, each of which is the vector `x`."""
    *batch, length = x.type.shape
    return ops.broadcast(x, shape=(*batch, count, length), axes=other_axes(len(batch) + 2, [len(batch)]))


def as_columns(x: Value, count: Dim) -> Value:
    return ops.broadcast(x, shape=(*x.type.shape, count), axes=tuple(range(x.type.rank)))


def only(condition: Value, x: Value) -> Value:
    return ops.select(condition, x, x.like(0))


def row_and_column(type: TensorType) -> tuple[Value, Value]:
    return positions(type, type.rank - 2), positions(type, type.rank - 1)


def triangle(x: Value, lower: bool, strict: bool = False) -> Value:
    row, column = row_and_column(x.type)
    compare = ops.lt if strict else ops.le
    return only(compare(column, row) if lower else compare(row, column), x)


def diagonal_part(x: Value) -> Value:
    return only(ops.eq(*row_and_column(x.type)), x)


def pivots(x: Value) -> Value:
    """The diagonal of a square matrix."""
    *batch, k, _ = x.type.shape
    flat = ops.reshape(x, shape=(*batch, k * k))
    return ops.slice(flat, starts=(0,) * flat.type.rank, sizes=(*batch, k), strides=(*(1,) * len(batch), k + 1))


def identity(type: TensorType) -> Value:
    return cast(ops.eq(*row_and_column(type)), type.dtype)


def inverse(a: Value) -> Value:
    packed, swaps, _ = factorizations.lu(ops.stop_gradient(a))
    return factorizations.lu_solve(a, packed, swaps, identity(a.type), adjoint=False)


def is_constant(*tangents: Tangent) -> bool:
    return all(tangent is ZERO for tangent in tangents)


def largest(values: Value, like: Value) -> Value:
    """The largest magnitude along the last axis, and never 0, for each element of `like`."""
    last = values.type.rank - 1
    peak = ops.reduce_max(ops.abs(values), axes=(last,))
    peak = ops.maximum(peak, peak.like(np.finfo(peak.type.dtype).tiny))
    return ops.broadcast(peak, shape=like.type.shape, axes=tuple(range(last)))


def is_within(gaps: Value, noise: Value) -> Value:
    return ops.le(ops.abs(gaps), ops.maximum(noise, noise.like(np.finfo(noise.type.dtype).tiny)))


def inverse_gaps(gaps: Value, noise: Value) -> Value:
    """`1 / gaps`, and 0 where a gap is no more than `noise`."""
    return ops.select(is_within(gaps, noise), gaps.like(0), 1 / gaps)


def shared_among_ties(values: Value, tangents: Value) -> Value:
    """Equal values have no order, so each gets the mean of their tangents, as ties do in `max`."""
    n, last, fixed = values.type.shape[-1], values.type.rank, ops.stop_gradient(values)
    own, other = as_columns(fixed, n), as_rows(fixed, n)
    is_tied = ops.le(ops.abs(own - other), ops.abs(own) * (ROUNDING * float(np.finfo(values.type.dtype).eps)))
    count = ops.reduce_sum(cast(is_tied, values.type.dtype), axes=(last,))
    return ops.reduce_sum(only(is_tied, as_rows(tangents, n)), axes=(last,)) / count
