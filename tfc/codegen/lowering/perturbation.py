"""Lowerings of the library ops that are only products and slices, and need no library."""

from __future__ import annotations

from typing import Any

from tfc.codegen.lowering.registry import LOWERINGS, Rule
from tfc.codegen.lowering.writer import Tensor, Writer
from tfc.ir import ops
from tfc.ir.ops.factorizations import leading_triplets, resolvent, singular_resolvent
from tfc.ir.types import TensorType


def _apply(op: ops.Op, *operands: Tensor, **attributes: Any) -> Tensor:
    (type,) = op.infer([operand.type for operand in operands], attributes)
    return LOWERINGS[op](operands[0].writer, type, *operands, **attributes)


def _product(x: Tensor, y: Tensor, adjoint: bool = False) -> Tensor:
    """`x y`, or `x^H y`."""
    *batch, rows, columns = range(x.type.rank)
    x = _apply(ops.conj, x) if adjoint and x.type.dtype.kind == "c" else x
    summed = {"x_summed": (rows if adjoint else columns,), "y_summed": (rows,)}
    return _apply(ops.dot, x, y, x_batch=tuple(batch), y_batch=tuple(batch), **summed)


def _leading_triplets(writer: Writer, types: list[TensorType], a: Tensor, *factors: Tensor, use: str) -> list[Tensor]:
    kept = [
        _apply(ops.slice, x, starts=(0,) * type.rank, sizes=type.shape, strides=(1,) * type.rank)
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
    leading_triplets: _leading_triplets,
    resolvent: _resolvent,
    singular_resolvent: _singular_resolvent,
}
