"""Calls: of a function that stays one, and of the host, which answers for library ops and NumPy bodies."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from tfc.codegen.lowering.perturbation import DECOMPOSED
from tfc.codegen.lowering.registry import LOWERINGS, lower_body, lowering
from tfc.codegen.lowering.writer import Tensor, Writer, notes, text_attribute
from tfc.ir import bindings as mlir
from tfc.ir import dims, ops
from tfc.ir.dim_text import format_shapes
from tfc.ir.dims import Dim
from tfc.ir.interface import library_parameters
from tfc.ir.module import Function
from tfc.ir.ops.calls import all_sizes
from tfc.ir.ops.control import shapes_of
from tfc.ir.ops.custom import HostFunction
from tfc.ir.symbols import bound_in, used_in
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


@lowering(ops.call)
def _function_call(writer: Writer, types: list[TensorType], *operands: Tensor, callee: Function) -> list[Tensor]:
    if bound_in(callee):  # Its caller may use the sizes that it binds.
        return lower_body(writer, callee, operands)
    names = sorted(used_in(callee))
    symbols = tuple(map(dims.symbol, names))
    if (name := f"{callee.name}.body") not in writer.private:
        writer.private.add(name)
        inner = Writer(writer.module, writer.private, name, callee.input_types, symbols)
        inner.finish(lower_body(inner, callee, inner.arguments))
    texts = notes(symbols=", ".join(names), shapes=format_shapes(shapes_of(types)))
    reference = mlir.FlatSymbolRefAttr.get(name, mlir.context)
    call = writer.create("func.call", types, [*operands, *map(writer.size, symbols)], callee=reference, **texts)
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
