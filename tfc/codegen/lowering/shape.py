"""Lowerings of the ops that create or move elements. Symbolic sizes take StableHLO's dynamic forms."""

from __future__ import annotations

import numpy as np

from tfc.codegen.lowering.registry import LOWERINGS, lowering
from tfc.codegen.lowering.writer import Tensor, Writer, array_attribute, integer_attribute, notes
from tfc.ir import ops
from tfc.ir.dim_text import format_shape
from tfc.ir.dims import Shape
from tfc.ir.ops.shape import window_extent
from tfc.ir.types import BOOL, Axes, TensorType

LOWERINGS[ops.constant] = lambda writer, type, value: writer.constant(value)
LOWERINGS[ops.size] = lambda writer, type, value: writer.size(value)
LOWERINGS[ops.iota] = lambda writer, type, length: writer.iota((length,), 0)
LOWERINGS[ops.broadcast] = lambda writer, type, x, shape, axes: writer.broadcast(x, shape, axes)


@lowering(ops.reshape)
def _reshape(writer: Writer, type: TensorType, x: Tensor, shape: Shape) -> Tensor:
    if type.is_static:
        return writer.op("reshape", type, [x])
    return writer.op("dynamic_reshape", type, [x, writer.sizes(shape)])


@lowering(ops.transpose)
def _transpose(writer: Writer, type: TensorType, x: Tensor, permutation: Axes) -> Tensor:
    return writer.op("transpose", type, [x], permutation=array_attribute(permutation))


@lowering(ops.reverse)
def _reverse(writer: Writer, type: TensorType, x: Tensor, axes: Axes) -> Tensor:
    return writer.op("reverse", type, [x], dimensions=array_attribute(axes))


@lowering(ops.concatenate)
def _concatenate(writer: Writer, type: TensorType, *parts: Tensor, axis: int) -> Tensor:
    return writer.op("concatenate", type, parts, dimension=integer_attribute(axis))


def _with_sizes(
    writer: Writer, static: str, dynamic: str, type: TensorType, operands: list[Tensor], **sizes: Shape
) -> Tensor:
    if all(isinstance(size, int) for shape in sizes.values() for size in shape):
        return writer.op(static, type, operands, **{name: array_attribute(shape) for name, shape in sizes.items()})
    return writer.op(dynamic, type, operands + [writer.sizes(shape) for shape in sizes.values()])


def _ends(starts: Shape, sizes: Shape, strides: Shape) -> Shape:
    return tuple(start + window_extent(size, stride) for start, size, stride in zip(starts, sizes, strides))


@lowering(ops.slice)
def _slice(writer: Writer, type: TensorType, x: Tensor, starts: Shape, sizes: Shape, strides: Shape) -> Tensor:
    bounds = {"start_indices": starts, "limit_indices": _ends(starts, sizes, strides), "strides": strides}
    return _with_sizes(writer, "slice", "real_dynamic_slice", type, [x], **bounds)


@lowering(ops.pad)
def _pad(
    writer: Writer, type: TensorType, x: Tensor, fill: Tensor, starts: Shape, strides: Shape, shape: Shape
) -> Tensor:
    after = tuple(size - end for size, end in zip(shape, _ends(starts, x.type.shape, strides)))
    between = tuple(stride - 1 for stride in strides)
    widths = {"edge_padding_low": starts, "edge_padding_high": after, "interior_padding": between}
    return _with_sizes(writer, "pad", "dynamic_pad", type, [x, fill], **widths)


@lowering(ops.update_slice)
def _update_slice(writer: Writer, type: TensorType, x: Tensor, update: Tensor, starts: Shape, strides: Shape) -> Tensor:
    window = notes(starts=format_shape(starts), strides=format_shape(strides))
    if set(strides) <= {1}:
        return writer.op("dynamic_update_slice", type, [x, update, *map(writer.size, starts)], **window)

    def padded(y: Tensor) -> Tensor:
        zero = writer.constant(np.zeros((), y.type.dtype))
        return _pad(writer, y.type.with_shape(type.shape), y, zero, starts, strides, type.shape)

    # StableHLO updates no window with gaps. The notes tell tfc's own back end that this select is one.
    is_inside = padded(writer.full(update.type.with_dtype(BOOL), True))
    return writer.op("select", type, [is_inside, padded(update), x], **window)
