"""Lowerings of reductions, recurrences and sorting."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tfc.codegen.lowering.composite import composite
from tfc.codegen.lowering.registry import LOWERINGS, lowering
from tfc.codegen.lowering.writer import Tensor, Writer, array_attribute, integer_attribute
from tfc.ir import ops
from tfc.ir.encoding import CODECS
from tfc.ir.ops.reduce import identity_of
from tfc.ir.types import INT64, Axes, TensorType, replace_at


def _reduction(op: ops.Op, combiner: str) -> Callable[..., Tensor]:
    def lower(writer: Writer, type: TensorType, x: Tensor, axes: Axes) -> Tensor:
        initial = writer.constant(identity_of(op, type.dtype))
        reduce = writer.create("reduce", [type], [x, initial], regions=1, dimensions=array_attribute(axes))
        with writer.region(reduce, 0, [initial.type] * 2) as pair:
            writer.end_region(writer.op(combiner, initial.type, pair))
        return Tensor(writer, reduce.results[0], type)

    return lower


COMBINERS = {ops.reduce_sum: "add", ops.reduce_prod: "multiply", ops.reduce_max: "maximum", ops.reduce_min: "minimum"}
LOWERINGS.update({op: _reduction(op, combiner) for op, combiner in COMBINERS.items()})


@lowering(ops.sort_by)
def _sort_by(writer: Writer, type: TensorType, keys: Tensor, values: Tensor, axis: int) -> Tensor:
    options = {"dimension": integer_attribute(axis), "is_stable": CODECS["bool"].encode(True)}
    sort = writer.create("sort", [keys.type, type], [keys, values], regions=1, **options)
    key, value = keys.type.with_shape(()), type.with_shape(())
    with writer.region(sort, 0, [key, key, value, value]) as (a, b, _, _):
        writer.end_region((a < b) | ((b != b) & (a == a)))
    return Tensor(writer, sort.results[1], type)


@lowering(ops.recurrence)
def _recurrence(writer: Writer, type: TensorType, a: Tensor, b: Tensor, axis: int, backward: bool) -> Tensor:
    options = {"axis": integer_attribute(axis), "backward": CODECS["bool"].encode(backward)}
    return composite(writer, "recurrence", [a, b], lambda inner: _step_by_step(inner, axis, backward), **options)


def _step_by_step(writer: Writer, axis: int, backward: bool) -> Tensor:
    type, size = writer.arguments[1].type, writer.calculator
    zero, one, length = size(0), size(1), size(type.shape[axis])
    row, origin, ones = type.with_shape(replace_at(type.shape, axis, 1)), (0,) * type.rank, (1,) * type.rank
    extents, unit_strides = writer.sizes(row.shape), writer.sizes(ones)
    # With a spare row, the loop's slices are valid even where the axis is empty.
    longer = type.with_shape(replace_at(type.shape, axis, type.shape[axis] + 1))
    fill = writer.constant(np.zeros((), type.dtype))
    a, b = (LOWERINGS[ops.pad](writer, longer, x, fill, origin, ones, longer.shape) for x in writer.arguments)

    def corner(position: Tensor) -> list[Tensor]:
        return [position if i == axis else zero for i in range(type.rank)]

    def row_of(x: Tensor, position: Tensor) -> Tensor:
        if row.is_static:
            return writer.op("dynamic_slice", row, [x, *corner(position)], slice_sizes=array_attribute(row.shape))
        # Shape refinement makes a `dynamic_slice` of this, if the limits are written as starts plus sizes.
        starts = writer.pack(corner(position))
        return writer.op("real_dynamic_slice", row, [x, starts, starts + extents, unit_strides])

    state = [TensorType(INT64, ()), longer]
    loop = writer.create("while", state, [one, b], regions=2)
    with writer.region(loop, 0, state) as (step, _):
        writer.end_region(step < length)
    with writer.region(loop, 1, state) as (step, y):
        later = length - step if backward else step
        source, destination = (later, later - one) if backward else (later - one, later)
        element = row_of(a, later) * row_of(y, source) + row_of(y, destination)
        writer.end_region(step + one, writer.op("dynamic_update_slice", longer, [y, element, *corner(destination)]))
    return LOWERINGS[ops.slice](writer, type, Tensor(writer, loop.results[1], longer), origin, type.shape, ones)
