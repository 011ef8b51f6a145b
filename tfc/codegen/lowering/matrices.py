"""Lowerings of the library ops that are formulas of other ops."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

from tfc.codegen.lowering.registry import LOWERINGS, Rule
from tfc.codegen.lowering.writer import Tensor, Writer, select
from tfc.ir import ops
from tfc.ir.interface import MAX_AXIS_SIZE
from tfc.ir.ops.factorizations import (
    anchors,
    cholesky_tangent,
    leading_triplets,
    resolvent,
    singular_resolvent,
    solve_triangular,
)
from tfc.ir.ops.factorizations.perturbation import ANCHOR_SHARE
from tfc.ir.types import TensorType, other_axes


def apply(op: ops.Op, *operands: Tensor, **attributes: Any) -> Tensor:
    (type,) = op.infer([operand.type for operand in operands], attributes)
    return LOWERINGS[op](operands[0].writer, type, *operands, **attributes)


def _conjugate(x: Tensor) -> Tensor:
    return apply(ops.conj, x) if x.type.dtype.kind == "c" else x


def _adjoint(x: Tensor) -> Tensor:
    *batch, rows, columns = range(x.type.rank)
    return _conjugate(apply(ops.transpose, x, permutation=(*batch, columns, rows)))


def _rows_and_columns(x: Tensor) -> list[Tensor]:
    return [x.writer.iota(x.type.shape, x.type.rank - back) for back in (2, 1)]


def triangle(x: Tensor, diagonal: Tensor | None = None) -> Tensor:
    """The lower one, with its own diagonal or that of another matrix."""
    row, column = _rows_and_columns(x)
    x = x if diagonal is None else select(row == column, diagonal, x)
    return select(column <= row, x, x.writer.full(x.type, 0))


def _halved_triangle(x: Tensor) -> Tensor:
    """With its adjoint, it adds up to the Hermitian matrix that the lower triangle of `x` stands for."""
    return triangle(x, (x + _conjugate(x)) * x.writer.full(x.type, 0.25))


def _whitened(factor: Tensor, x: Tensor, adjoint: bool) -> Tensor:
    """`l^-1 h l^-H`, or `l^-H h l^-1`, for the Hermitian `h` that the lower triangle of `x` stands for."""
    options, half = {"lower": True, "unit_diagonal": False, "adjoint": adjoint}, _halved_triangle(x)
    from_left = apply(solve_triangular, factor, half + _adjoint(half), **options)
    return apply(solve_triangular, factor, _adjoint(from_left), **options)


def _cholesky_tangent(writer: Writer, type: TensorType, factor: Tensor, da: Tensor) -> Tensor:
    return _product(factor, _halved_triangle(_whitened(factor, da, adjoint=False)))


def cholesky_cotangent_formula(type: TensorType, factor: Tensor, ct: Tensor) -> Tensor:
    return _halved_triangle(_whitened(factor, _product(factor, triangle(ct), adjoint=True), adjoint=True))


def _anchors(writer: Writer, type: TensorType, vectors: Tensor) -> Tensor:
    down, rows = type.rank - 2, writer.iota(type.shape, type.rank - 2)

    def of_column(reduction: ops.Op, x: Tensor) -> Tensor:
        return writer.broadcast(apply(reduction, x, axes=(down,)), type.shape, other_axes(type.rank, (down,)))

    parts = [apply(part, vectors) for part in (ops.real, ops.imag)] if type.dtype.kind == "c" else [vectors]
    sizes = reduce(operator.add, (part * part for part in parts))
    is_large = writer.full(sizes.type, ANCHOR_SHARE**2) * of_column(ops.reduce_max, sizes) <= sizes
    first = of_column(ops.reduce_min, select(is_large, rows, writer.full(rows.type, MAX_AXIS_SIZE)))
    return select(rows == first, writer.full(type, 1), writer.full(type, 0))


def _product(x: Tensor, y: Tensor, adjoint: bool = False) -> Tensor:
    """`x y`, or `x^H y`."""
    *batch, rows, columns = range(x.type.rank)
    x = _conjugate(x) if adjoint else x
    summed = {"x_summed": (rows if adjoint else columns,), "y_summed": (rows,)}
    return apply(ops.dot, x, y, x_batch=tuple(batch), y_batch=tuple(batch), **summed)


def _leading_triplets(writer: Writer, types: list[TensorType], a: Tensor, *factors: Tensor, use: str) -> list[Tensor]:
    kept = [
        apply(ops.slice, x, starts=(0,) * type.rank, sizes=type.shape, strides=(1,) * type.rank)
        for x, type in zip(factors[:3], types)
    ]
    return [*kept, a]


def _resolvent(
    writer: Writer, type: TensorType, a: Tensor, right: Tensor, left: Tensor, gaps: Tensor, p: Tensor
) -> Tensor:
    return _product(right, gaps * _product(left, p, adjoint=True))


def _singular_resolvent(writer: Writer, types: list[TensorType], *operands: Tensor, adjoint: bool) -> list[Tensor]:
    all_u, all_v, gaps, sums, beyond_u, beyond_v, p, q = operands[3:]
    in_u, in_v = _product(all_u, p, adjoint=True), _product(all_v, q, adjoint=True)
    half = writer.full(gaps.type, 0.5)
    even, odd = gaps * (in_u + in_v) * half, sums * (in_u - in_v) * half

    def scaled(x: Tensor, row: Tensor) -> Tensor:
        return x * writer.broadcast(row, x.type.shape, range(x.type.rank))

    return [
        _product(all_u, even + odd - scaled(in_u, beyond_u)) + scaled(p, beyond_u),
        _product(all_v, even - odd - scaled(in_v, beyond_v)) + scaled(q, beyond_v),
    ]


DECOMPOSED: dict[ops.Op, Rule] = {
    anchors: _anchors,
    cholesky_tangent: _cholesky_tangent,
    leading_triplets: _leading_triplets,
    resolvent: _resolvent,
    singular_resolvent: _singular_resolvent,
}
