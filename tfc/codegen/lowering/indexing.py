"""Lowerings of gather and scatter, and of sizes that depend on data."""

from __future__ import annotations

from typing import Any

from tfc.codegen.lowering.registry import lowering
from tfc.codegen.lowering.writer import Tensor, Writer, array_attribute, parse_attribute, text_attribute
from tfc.ir import ops
from tfc.ir.dims import Dim, Shape
from tfc.ir.types import TensorType

SCATTER_COMBINERS = {"add": "add", "multiply": "multiply", "min": "minimum", "max": "maximum"}


def _dimension_numbers(kind: str, numbers: dict[str, Any]) -> Any:
    fields = (f"{name} = {value if isinstance(value, int) else list(value)}" for name, value in numbers.items())
    return parse_attribute(f"#stablehlo.{kind}<{', '.join(fields)}>")


@lowering(ops.gather)
def _gather(writer: Writer, type: TensorType, x: Tensor, indices: Tensor, slice_sizes: Shape, **numbers: Any) -> Tensor:
    # StableHLO has no window of one element on an empty axis.
    if 0 in x.type.shape:
        return writer.full(type, 0)
    options = {"dimension_numbers": _dimension_numbers("gather", numbers)}
    if all(isinstance(size, int) for size in slice_sizes):
        return writer.op("gather", type, [x, indices], slice_sizes=array_attribute(slice_sizes), **options)
    return writer.op("dynamic_gather", type, [x, indices, writer.sizes(slice_sizes)], **options)


@lowering(ops.scatter)
def _scatter(
    writer: Writer, type: TensorType, x: Tensor, indices: Tensor, updates: Tensor, combine: str, **numbers: Any
) -> Tensor:
    options = {"scatter_dimension_numbers": _dimension_numbers("scatter", numbers)}
    scatter = writer.create("scatter", [type], [x, indices, updates], regions=1, **options)
    with writer.region(scatter, 0, [type.with_shape(())] * 2) as (old, new):
        writer.end_region(new if combine == "set" else writer.op(SCATTER_COMBINERS[combine], old.type, [old, new]))
    return Tensor(writer, scatter.results[0], type)


@lowering(ops.bind_size)
def bind_size(writer: Writer, types: Any, count: Tensor, name: Dim, bound: Dim) -> list[Tensor]:
    if not writer.calculator.knows(name):  # A derivative repeats the bindings of its function.
        limited = writer.op("minimum", count.type, [count, writer.size(bound)])
        note = {"tfc.binds": text_attribute(f"{name}, {bound}")}
        writer.calculator.define(name, writer.op("maximum", count.type, [limited, writer.size(0)], **note))
    return []
