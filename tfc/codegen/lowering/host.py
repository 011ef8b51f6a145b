"""Calls: of a function that stays one, and of the host, which answers for library ops and NumPy bodies."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

from tfc.codegen.lowering.matrices import DECOMPOSED
from tfc.codegen.lowering.portable import PORTABLE, is_portable
from tfc.codegen.lowering.registry import LOWERINGS, lower_body, lowering
from tfc.codegen.lowering.writer import Tensor, Writer, notes, text_attribute
from tfc.ir import bindings as mlir
from tfc.ir import dims, ops
from tfc.ir.dim_text import format_shapes
from tfc.ir.dims import Dim, Shape
from tfc.ir.interface import library_parameters
from tfc.ir.module import Function
from tfc.ir.ops.calls import all_sizes
from tfc.ir.ops.control import shapes_of
from tfc.ir.ops.custom import HostFunction
from tfc.ir.symbols import bound_in, used_in
from tfc.ir.types import TensorType


def write_call(
    writer: Writer,
    name: str,
    parameters: str,
    types: list[TensorType],
    operands: Sequence[Tensor],
    sizes: Sequence[Dim],
    definition: str | None = None,
    may_expand: bool = False,
) -> list[Tensor]:
    """A composite if it has a `definition`, which names a function.

    If it `may_expand`, that is from `define_function`, and runs in the place of the host where there is no kernel.
    """
    symbols = ", ".join(sorted(dims.symbols([*sizes, *all_sizes(types)])))
    texts = notes(symbols=symbols, shapes=format_shapes(shapes_of(types)))
    texts |= notes(expands="") if may_expand else {}
    if definition is None:
        texts |= {"call_target_name": text_attribute(name), "backend_config": text_attribute(parameters)}
    else:
        texts |= {
            "name": text_attribute(name),
            "composite_attributes": mlir.DictAttr.get({"parameters": text_attribute(parameters)}, mlir.context),
            "decomposition": mlir.FlatSymbolRefAttr.get(definition, mlir.context),
        }
    call = writer.create("custom_call" if definition is None else "composite", types, operands, **texts)
    return [Tensor(writer, result, type) for result, type in zip(call.results, types)]


def define_function(writer: Writer, name: str, function: Function) -> Shape:
    """Gives the symbols whose values follow its arguments."""
    symbols = tuple(map(dims.symbol, sorted(used_in(function))))
    if name not in writer.private:
        writer.private.add(name)
        inner = Writer(writer.module, writer.private, name, function.input_types, symbols)
        inner.finish(lower_body(inner, function, inner.arguments))
    return symbols


@lowering(ops.call)
def _function_call(writer: Writer, types: list[TensorType], *operands: Tensor, callee: Function) -> list[Tensor]:
    if bound_in(callee):  # Its caller may use the sizes that it binds.
        return lower_body(writer, callee, operands)
    symbols = define_function(writer, name := f"{callee.name}.body", callee)
    texts = notes(symbols=", ".join(map(str, symbols)), shapes=format_shapes(shapes_of(types)))
    reference = mlir.FlatSymbolRefAttr.get(name, mlir.context)
    call = writer.create("func.call", types, [*operands, *map(writer.size, symbols)], callee=reference, **texts)
    return [Tensor(writer, result, type) for result, type in zip(call.results, types)]


@lowering(ops.host_call)
def _host_call(
    writer: Writer, types: list[TensorType], *operands: Tensor, function: HostFunction, parameters: str, **_: Any
) -> list[Tensor]:
    return write_call(writer, function.family, parameters, types, operands, ())


def _define(op: ops.Op, writer: Writer, inputs: Sequence[TensorType], attributes: dict[str, Any]) -> str:
    """The name of a function that computes the op in StableHLO. It reads its sizes from its arguments."""
    varying = dict.fromkeys(size for size in all_sizes(inputs) if not isinstance(size, int))
    symbols: dict[Dim, Dim] = {size: dims.symbol(f"d{i}") for i, size in enumerate(varying)}
    types = [type.with_shape(tuple(symbols.get(size, size) for size in type.shape)) for type in inputs]
    variant = repr((list(map(str, types)), library_parameters(op, attributes)))
    if (name := f"{op}.{hashlib.sha256(variant.encode()).hexdigest()[:12]}") not in writer.private:
        writer.private.add(name)
        inner = Writer(writer.module, writer.private, name, types)
        inner.finish([PORTABLE[op](*op.infer(types, attributes), *inner.arguments, **attributes)])
    return name


def _library_call(op: ops.Op, writer: Writer, types: Any, /, *operands: Tensor, **attributes: Any) -> Any:
    parameters, sizes = library_parameters(op, attributes), op.sizes_in(attributes)
    inputs, outputs = [x.type for x in operands], types if op.has_result_list else [types]
    definition = _define(op, writer, inputs, attributes) if is_portable(op, inputs + outputs, attributes) else None
    results = write_call(writer, str(op), parameters, outputs, operands, sizes, definition)
    return results if op.has_result_list else results[0]


LOWERINGS.update({op: partial(_library_call, op) for op in ops.REGISTRY.values() if op.is_library} | DECOMPOSED)
