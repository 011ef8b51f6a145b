"""Lowerings of reductions, recurrences and sorting."""

from __future__ import annotations

from collections.abc import Callable

from tfc.codegen.lowering.composite import composite
from tfc.codegen.lowering.registry import LOWERINGS, lowering
from tfc.codegen.lowering.writer import Tensor, Writer, array_attribute, integer_attribute, select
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
    return composite(writer, "recurrence", [a, b], lambda inner: _by_doubling(inner, axis, backward), **options)


def _by_doubling(writer: Writer, axis: int, backward: bool) -> Tensor:
    """Each round composes every step with the one `reach` before it, then doubles `reach`."""
    a, b = writer.arguments
    type, size = b.type, writer.calculator
    zero, one, two, length = size(0), size(1), size(2), size(type.shape[axis])
    extents, unit_strides = writer.sizes(type.shape), writer.sizes((1,) * type.rank)
    position = writer.iota(type.shape, axis)

    def rolled(x: Tensor, shift: Tensor) -> Tensor:
        doubled_type = type.with_shape(replace_at(type.shape, axis, 2 * type.shape[axis]))
        doubled = writer.op("concatenate", doubled_type, [x, x], dimension=integer_attribute(axis))
        starts = [length - shift if i == axis else zero for i in range(type.rank)]
        if type.is_static:
            return writer.op("dynamic_slice", type, [doubled, *starts], slice_sizes=array_attribute(type.shape))
        # Shape refinement makes a `dynamic_slice` of this, if the limits are written as starts plus sizes.
        origin = writer.pack(starts)
        return writer.op("real_dynamic_slice", type, [doubled, origin, origin + extents, unit_strides])

    def flipped(x: Tensor) -> Tensor:
        return writer.op("reverse", type, [x], dimensions=array_attribute((axis,)))

    if backward:
        a, b = rolled(flipped(a), one), flipped(b)
    state = [TensorType(INT64, ()), type, type]
    loop = writer.create("while", state, [one, a, b], regions=2)
    with writer.region(loop, 0, state) as (reach, _, _):
        writer.end_region(reach < length)
    with writer.region(loop, 1, state) as (reach, a, b):
        has_partner = writer.broadcast(reach, type.shape, ()) <= position
        b = select(has_partner, a * rolled(b, reach) + b, b)
        # Not `reach + reach`, on which the loop analysis of XLA aborts.
        writer.end_region(reach * two, a * rolled(a, reach), b)
    result = Tensor(writer, loop.results[2], type)
    return flipped(result) if backward else result
