"""Batching rules of the ops without regions. Elementwise and library ops need none."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfc.ir import ops
from tfc.ir.dims import Dim
from tfc.ir.module import Operation, Value, full
from tfc.ir.ops.indexing import GATHER_NAMES, SCATTER_NAMES, Addressing
from tfc.ir.types import BOOL, other_axes
from tfc.passes.batching.driver import BATCH_RULES, Batch, RaggedError, behind_batch

# How each attribute changes when a batch axis goes in front of all the operands.
_SHIFTS: dict[str, Callable[[Any, Dim], Any]] = {
    "axis": lambda axis, size: axis + 1,
    "axes": lambda axes, size: behind_batch(axes),
    "permutation": lambda axes, size: (0, *behind_batch(axes)),
    "shape": lambda shape, size: (size, *shape),
    "sizes": lambda shape, size: (size, *shape),
    "starts": lambda starts, size: (0, *starts),
    "strides": lambda strides, size: (1, *strides),
    "backward": lambda backward, size: backward,
    "order": lambda order, size: order,
}


def _shifted(batch: Batch, operation: Operation) -> dict[str, Any]:
    return {name: _SHIFTS[name](value, batch.size) for name, value in operation.attributes.items()}


def _on_all(batch: Batch, operation: Operation, operands: list[Value]) -> Value:
    return operation.op(*batch.lifted(operation.operands, operands), **_shifted(batch, operation))


def _broadcast(batch: Batch, operation: Operation, operands: list[Value]) -> Value:
    attributes = _shifted(batch, operation)
    return ops.broadcast(*operands, shape=attributes["shape"], axes=(0, *attributes["axes"]))


def _pad(batch: Batch, operation: Operation, operands: list[Value]) -> Value:
    (x, fill), window = batch.lifted(operation.operands, operands, [0]), _shifted(batch, operation)
    if not fill.type.rank:
        return ops.pad(x, fill, **window)
    scalar = x.type.with_shape(())
    is_inside = ops.pad(full(x.type.with_dtype(BOOL), True), full(scalar.with_dtype(BOOL), False), **window)
    fills = ops.broadcast(fill, shape=window["shape"], axes=(0,))
    return ops.select(is_inside, ops.pad(x, full(scalar, 0), **window), fills)


def _dot(batch: Batch, operation: Operation, operands: list[Value]) -> Value:
    """With one side batched, the batch joins its free axes, so that the product stays one large one."""
    axes = dict(operation.attributes)
    # The supports of a `masked_dot` go with their operands.
    mapped = tuple(sorted({i % 2 for i in batch.mapped(operation.operands, operands)}))
    operands = batch.lifted(operation.operands, operands, [i for i in range(len(operands)) if i % 2 in mapped])
    for side in ("xy"[i] for i in mapped):
        axes[f"{side}_batch"] = (0,) * (len(mapped) == 2) + behind_batch(axes[f"{side}_batch"])
        axes[f"{side}_summed"] = behind_batch(axes[f"{side}_summed"])
    product = operation.op(*operands, **axes)
    if len(mapped) == 2:
        return product
    place = len(axes["x_batch"]) if mapped == (0,) else operands[0].type.rank - len(axes["x_summed"])
    return ops.transpose(product, permutation=(place, *other_axes(product.type.rank, [place])))


def _sparse_product(batch: Batch, operation: Operation, operands: list[Value]) -> Value:
    """If only the dense side is batched, the batch joins its columns, so that the matrix is read once."""
    if operation.op is ops.sampled_dot or batch.mapped(operation.operands, operands) != (3,):
        return operation.op(*batch.lifted(operation.operands, operands), **operation.attributes)
    (*matrix, x), (*rows, columns) = operands, operation.results[0].type.shape
    beside = ops.transpose(x, permutation=(*range(1, x.type.rank), 0))
    wide = ops.reshape(beside, shape=(*x.type.shape[1:-1], columns * batch.size))
    product = ops.reshape(ops.sparse_dot(*matrix, wide, **operation.attributes), shape=(*rows, columns, batch.size))
    return ops.transpose(product, permutation=(x.type.rank - 1, *range(x.type.rank - 1)))


def _addressing(operation: Operation, is_operand_batched: bool) -> Addressing:
    """For batched indices."""
    old = Addressing.of(operation.attributes)
    new = old._replace(
        window_axes=behind_batch(old.window_axes),
        vector_axis=old.vector_axis + 1,
        indices_batch=behind_batch(old.indices_batch),
    )
    if not is_operand_batched:
        return new
    return new._replace(
        dropped_axes=behind_batch(old.dropped_axes),
        start_axes=behind_batch(old.start_axes),
        operand_batch=(0, *behind_batch(old.operand_batch)),
        indices_batch=(0, *new.indices_batch),
    )


def _gather(batch: Batch, operation: Operation, operands: list[Value]) -> Value:
    is_batched = 0 in batch.mapped(operation.operands, operands)
    slice_sizes = (1,) * is_batched + operation.attributes["slice_sizes"]
    numbers = _addressing(operation, is_batched).named(GATHER_NAMES)
    return ops.gather(*batch.lifted(operation.operands, operands, [1]), **numbers, slice_sizes=slice_sizes)


def _scatter(batch: Batch, operation: Operation, operands: list[Value]) -> Value:
    numbers = _addressing(operation, True).named(SCATTER_NAMES)
    return ops.scatter(*batch.lifted(operation.operands, operands), **numbers, combine=operation.attributes["combine"])


def _check(batch: Batch, operation: Operation, operands: list[Value]) -> list[Value]:
    """The message shows the numbers of the first element that fails."""
    holds, *shown = batch.lifted(operation.operands, operands)
    rows = ops.iota(length=batch.size)
    first = ops.reduce_min(ops.select(holds, rows.like(2**62), rows), axes=(0,))
    is_first = ops.eq(rows, ops.broadcast(first, shape=(batch.size,), axes=()))
    shown = [ops.reduce_sum(ops.select(is_first, x, x.like(0)), axes=(0,)) for x in shown]
    return ops.check(ops.reduce_min(holds, axes=(0,)), *shown, **operation.attributes)


def _bind_size(batch: Batch, operation: Operation, operands: list[Value]) -> list[Value]:
    raise RaggedError


_REDUCTIONS = (ops.reduce_sum, ops.reduce_prod, ops.reduce_max, ops.reduce_min, ops.recurrence, ops.sort_by)
_MOVES = (ops.reshape, ops.transpose, ops.reverse, ops.slice, ops.update_slice, ops.concatenate)
BATCH_RULES.update(dict.fromkeys((*_REDUCTIONS, ops.norm, *_MOVES), _on_all))
BATCH_RULES.update({ops.broadcast: _broadcast, ops.pad: _pad, ops.dot: _dot, ops.gather: _gather})
BATCH_RULES.update({ops.scatter: _scatter, ops.check: _check, ops.bind_size: _bind_size, ops.masked_dot: _dot})
BATCH_RULES.update({ops.sparse_dot: _sparse_product, ops.sampled_dot: _sparse_product})
