"""Library ops and NumPy bodies become custom calls, which the host answers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from tfc.codegen.lowering.perturbation import DECOMPOSED
from tfc.codegen.lowering.registry import LOWERINGS, lowering
from tfc.codegen.lowering.writer import Tensor, Writer, notes, text_attribute
from tfc.ir import dims, ops
from tfc.ir.dim_text import format_shapes
from tfc.ir.dims import Dim
from tfc.ir.interface import library_parameters
from tfc.ir.ops.calls import all_sizes
from tfc.ir.ops.control import shapes_of
from tfc.ir.ops.custom import HostFunction
from tfc.ir.types import TensorType


def _call(
    writer: Writer,
    name: str,
    parameters: str,
    types: list[TensorType],
    operands: Sequence[Tensor],
    sizes: Sequence[Dim],
) -> list[Tensor]:
    symbols = ", ".join(sorted(dims.symbols([*sizes, *all_sizes(types)])))
    call = writer.create(
        "custom_call",
        types,
        operands,
        call_target_name=text_attribute(name),
        backend_config=text_attribute(parameters),
        **notes(symbols=symbols, shapes=format_shapes(shapes_of(types))),
    )
    return [Tensor(writer, result, type) for result, type in zip(call.results, types)]


@lowering(ops.host_call)
def _host_call(
    writer: Writer, types: list[TensorType], *operands: Tensor, function: HostFunction, parameters: str, **_: Any
) -> list[Tensor]:
    return _call(writer, function.family, parameters, types, operands, ())


def _library_call(op: ops.Op, writer: Writer, types: Any, /, *operands: Tensor, **attributes: Any) -> Any:
    parameters, sizes = library_parameters(op, attributes), op.sizes_in(attributes)
    results = _call(writer, str(op), parameters, types if op.has_result_list else [types], operands, sizes)
    return results if op.has_result_list else results[0]


LOWERINGS.update({op: partial(_library_call, op) for op in ops.REGISTRY.values() if op.is_library} | DECOMPOSED)
