"""The lowering of the contraction."""

from __future__ import annotations

from tfc.codegen.lowering.registry import lowering
from tfc.codegen.lowering.writer import Tensor, Writer, parse_attribute
from tfc.ir import ops
from tfc.ir.types import Axes, TensorType

DIMENSION_FIELDS = {
    "x_batch": "lhs_batching_dimensions",
    "y_batch": "rhs_batching_dimensions",
    "x_summed": "lhs_contracting_dimensions",
    "y_summed": "rhs_contracting_dimensions",
}


@lowering(ops.dot)
def _dot(writer: Writer, type: TensorType, x: Tensor, y: Tensor, **axes: Axes) -> Tensor:
    fields = ", ".join(f"{field} = {list(axes[name])}" for name, field in DIMENSION_FIELDS.items())
    return writer.op("dot_general", type, [x, y], dot_dimension_numbers=parse_attribute(f"#stablehlo.dot<{fields}>"))
