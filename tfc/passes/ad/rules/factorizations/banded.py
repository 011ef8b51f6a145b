"""Rules of the solve with a band matrix. Nothing in them is larger than the band times the columns of the solution."""

from __future__ import annotations

from typing import Any

from tfc.ir import ops
from tfc.ir.dims import Dim
from tfc.ir.module import Value, full
from tfc.ir.ops.factorizations import solve_banded
from tfc.ir.types import other_axes, replace_at
from tfc.passes.ad.rules.factorizations.matrices import as_columns, only, row_and_column
from tfc.passes.ad.rules.formulas import conj
from tfc.passes.ad.rules.registry import Linear, linearize_rule, transpose_rule
from tfc.passes.ad.zero import ZERO, Tangent, materialize


def _padded(x: Value, start: Dim, count: Dim) -> Value:
    """`count` rows of zeros, with those of `x` from `start` on."""
    rank, zero = x.type.rank, full(x.type.with_shape(()), 0)
    starts, shape = replace_at((0,) * rank, rank - 2, start), replace_at(x.type.shape, rank - 2, count)
    return ops.pad(x, zero, starts=starts, strides=(1,) * rank, shape=shape)


def _rows(x: Value, start: Dim, count: Dim) -> Value:
    rank = x.type.rank
    starts, sizes = replace_at((0,) * rank, rank - 2, start), replace_at(x.type.shape, rank - 2, count)
    return ops.slice(x, starts=starts, sizes=sizes, strides=(1,) * rank)


def _sheared(x: Value, step: int) -> Value:
    """Each matrix along the third axis from the end, moved down by `step` rows more than the one before.

    The rows are dealt out again, to matrices that are shorter by `step`. Each must end in enough rows of zeros.
    """
    *batch, width, rows, columns = x.type.shape
    flat, length = ops.reshape(x, shape=(*batch, width * rows, columns)), width * (rows - step)
    resized = _rows(flat, 0, length) if step > 0 else _padded(flat, 0, length)
    return ops.reshape(resized, shape=(*batch, width, rows - step, columns))


def _repeated(x: Value, width: Dim) -> Value:
    *batch, rows, columns = x.type.shape
    return ops.broadcast(x, shape=(*batch, width, rows, columns), axes=other_axes(len(batch) + 3, [len(batch)]))


def _product(band: Value, x: Value, above: Dim, adjoint: bool) -> Value:
    """`a x` or `a^H x`, for the matrix `a` that `band` holds."""
    (*batch, width, n), diagonals = band.type.shape, (band.type.rank - 2,)
    diagonal, column = row_and_column(band.type)
    first, end = (ops.broadcast(ops.size(value=i), shape=(*batch, width, n), axes=()) for i in (above, above + n))
    is_inside = ops.and_(ops.le(first, diagonal + column), ops.lt(diagonal + column, end))
    elements = as_columns(only(is_inside, band), x.type.shape[-1])
    if adjoint:
        met = _rows(_sheared(_repeated(_padded(x, above, n + width), width), -1), 0, n)
        return ops.reduce_sum(conj(elements) * met, axes=diagonals)
    terms = _sheared(_padded(elements * _repeated(x, width), 0, n + width), 1)
    return _rows(ops.reduce_sum(terms, axes=diagonals), above, n)


@linearize_rule(solve_banded)
def _solve_banded(x: Value, band: Value, b: Value, dband: Tangent, db: Tangent, **options: Any) -> Value:
    if isinstance(dband, Value):
        db -= _product(dband, x, **options)
    return solve_banded(band, materialize(db, x.type), **options)


@transpose_rule(solve_banded, linear_in=(1,))
def _transpose_solve_banded(ct: Value, band: Value, b: Linear, above: Dim, adjoint: bool) -> Any:
    return ZERO, solve_banded(band, ct, above=above, adjoint=not adjoint)
