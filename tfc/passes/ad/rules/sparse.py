"""Rules of the sparse products. Each is linear in either of two operands, and transposes to one of them."""

from __future__ import annotations

from typing import Any

from tfc.ir import ops
from tfc.ir.dims import Dim
from tfc.ir.module import Value
from tfc.passes.ad.rules.formulas import cast, conj
from tfc.passes.ad.rules.registry import Linear, linearize_rule, transpose_rule
from tfc.passes.ad.zero import ZERO, Tangent


@linearize_rule(ops.sparse_dot)
def _sparse_dot(
    out: Value, data: Value, indices: Value, indptr: Value, x: Value, *tangents: Tangent, **form: Any
) -> Tangent:
    ddata, _, _, dx = tangents
    return (ZERO if ddata is ZERO else ops.sparse_dot(ddata, indices, indptr, x, **form)) + (
        ZERO if dx is ZERO else ops.sparse_dot(data, indices, indptr, dx, **form)
    )


@transpose_rule(ops.sparse_dot, linear_in=(0, 3))
def _transpose_sparse_dot(
    ct: Value, data: Any, indices: Value, indptr: Value, x: Any, transposed: bool, length: Dim
) -> Any:
    if isinstance(data, Linear):
        sides = (conj(x), ct) if transposed else (ct, conj(x))
        return cast(ops.sampled_dot(indices, indptr, *sides), data.type.dtype), ZERO, ZERO, ZERO
    # The vectors are conjugated in the place of the entries, which are more.
    flipped = conj if data.type.dtype.kind == "c" else lambda same: same
    product = ops.sparse_dot(data, indices, indptr, flipped(ct), transposed=not transposed, length=x.type.shape[-2])
    return ZERO, ZERO, ZERO, flipped(product)


@linearize_rule(ops.sampled_dot)
def _sampled_dot(out: Value, indices: Value, indptr: Value, x: Value, y: Value, *tangents: Tangent) -> Tangent:
    _, _, dx, dy = tangents
    return (ZERO if dx is ZERO else ops.sampled_dot(indices, indptr, dx, y)) + (
        ZERO if dy is ZERO else ops.sampled_dot(indices, indptr, x, dy)
    )


@transpose_rule(ops.sampled_dot, linear_in=(2, 3))
def _transpose_sampled_dot(ct: Value, indices: Value, indptr: Value, x: Any, y: Any) -> Any:
    if isinstance(x, Linear):
        return ZERO, ZERO, ops.sparse_dot(ct, indices, indptr, conj(y), transposed=False, length=x.type.shape[-2]), ZERO
    return ZERO, ZERO, ZERO, ops.sparse_dot(ct, indices, indptr, conj(x), transposed=True, length=y.type.shape[-2])
