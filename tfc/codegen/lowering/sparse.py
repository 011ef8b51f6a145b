"""The sparse products are composites. A back end without a kernel for one runs its definition, a gather and a sum."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any

from tfc.codegen.lowering.host import define_function, write_call
from tfc.codegen.lowering.registry import LOWERINGS
from tfc.codegen.lowering.writer import Tensor, Writer
from tfc.ir import ops
from tfc.ir.builder import Builder
from tfc.ir.dims import Dim
from tfc.ir.errors import IndexingError
from tfc.ir.interface import library_parameters
from tfc.ir.module import Module, Value, full
from tfc.ir.ops.indexing import GATHER_NAMES, SCATTER_NAMES, Addressing
from tfc.ir.ops.sparse import CORRUPT
from tfc.ir.types import INT64, TensorType


def _of_rows(positions: Value) -> Addressing:
    batch, axis = tuple(range(positions.type.rank - 1)), positions.type.rank - 1
    return Addressing((axis + 1,), (axis,), (axis,), axis + 1, batch, batch)


def _rows_at(x: Value, positions: Value) -> Value:
    sizes = (1,) * positions.type.rank + x.type.shape[-1:]
    return ops.gather(x, positions, **_of_rows(positions).named(GATHER_NAMES), slice_sizes=sizes)


def _added_at(type: TensorType, positions: Value, rows: Value) -> Value:
    return ops.scatter(full(type, 0), positions, rows, **_of_rows(positions).named(SCATTER_NAMES), combine="add")


def _part(x: Value, start: Dim, size: Dim) -> Value:
    *batch, _ = x.type.shape
    return ops.slice(x, starts=(0,) * len(batch) + (start,), sizes=(*batch, size), strides=(1,) * x.type.rank)


def _size_like(x: Value, size: Dim) -> Value:
    return ops.broadcast(ops.size(value=size), shape=x.type.shape, axes=())


def _coordinates(indices: Value, indptr: Value, width: Dim) -> tuple[Value, Value]:
    """The row and the column of each entry."""
    columns, bounds = (x if x.type.dtype == INT64 else ops.convert(x, dtype=INT64) for x in (indices, indptr))
    height, count = bounds.type.shape[-1] - 1, columns.type.shape[-1]
    first, last, ends = _part(bounds, 0, 1), _part(bounds, height, 1), _part(bounds, 1, height)
    conditions = (
        ops.and_(ops.eq(first, first.like(0)), ops.eq(last, _size_like(last, count))),
        ops.le(_part(bounds, 0, height), ends),
        ops.and_(ops.le(columns.like(0), columns), ops.lt(columns, _size_like(columns, width))),
    )
    a, b, c = (ops.reduce_min(x, axes=tuple(range(x.type.rank))) for x in conditions)
    ops.check(ops.and_(ops.and_(a, b), c), error=IndexingError.__name__, message=CORRUPT[0], hint=CORRUPT[1])
    # The row moves on by one at the end of each.
    ones, shape = full(ends.type.with_shape((*ends.type.shape, 1)), 1), columns.type.shape
    steps = ops.reshape(_added_at(TensorType(INT64, (*shape, 1)), ends, ones), shape=shape)
    return ops.recurrence(steps.like(1), steps, axis=len(shape) - 1, backward=False), columns


def _sparse_dot(type: TensorType, data: Value, indices: Value, indptr: Value, x: Value, **form: Any) -> Value:
    rows, columns = _coordinates(indices, indptr, (type if form["transposed"] else x.type).shape[-2])
    sources, destinations = (rows, columns) if form["transposed"] else (columns, rows)
    met, values = _rows_at(x, sources), data if data.type.dtype == type.dtype else ops.convert(data, dtype=type.dtype)
    terms = ops.broadcast(values, shape=met.type.shape, axes=tuple(range(data.type.rank))) * met
    return _added_at(type, destinations, terms)


def _sampled_dot(type: TensorType, indices: Value, indptr: Value, x: Value, y: Value) -> Value:
    rows, columns = _coordinates(indices, indptr, y.type.shape[-2])
    return ops.reduce_sum(_rows_at(x, rows) * _rows_at(y, columns), axes=(type.rank,))


def _product(
    op: ops.Op, formula: Callable[..., Value], writer: Writer, type: TensorType, *operands: Tensor, **attributes: Any
) -> Tensor:
    inputs, parameters = [x.type for x in operands], library_parameters(op, attributes)
    variant = hashlib.sha256(repr((list(map(str, inputs)), parameters)).encode()).hexdigest()[:12]
    with Builder(Module(), "formula", inputs) as builder:
        builder.location = writer.location
        function = builder.finish([formula(type, *builder.arguments, **attributes)])
    symbols = define_function(writer, name := f"{op}.{variant}", function)
    given = [*operands, *map(writer.size, symbols)]
    return write_call(writer, str(op), parameters, [type], given, symbols, name, may_expand=True)[0]


LOWERINGS[ops.sparse_dot] = partial(_product, ops.sparse_dot, _sparse_dot)
LOWERINGS[ops.sampled_dot] = partial(_product, ops.sampled_dot, _sampled_dot)
