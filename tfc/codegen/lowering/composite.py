"""Ops that StableHLO lacks become `stablehlo.composite`: a name for tfc, and a definition for anyone else."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tfc.codegen.lowering.writer import Tensor, Writer, text_attribute
from tfc.ir import bindings as mlir
from tfc.ir import dims
from tfc.ir.types import DTYPE_NAMES, TensorType


def composite(
    writer: Writer, name: str, operands: Sequence[Tensor], define: Callable[[Writer], Tensor], **attributes: Any
) -> Tensor:
    """The operands and the result have one type. `define` writes the decomposition, once for each type."""
    type = operands[0].type
    extents = [size if isinstance(size, int) else dims.symbol(f"d{axis}") for axis, size in enumerate(type.shape)]
    variant = [str(attribute.value) for attribute in attributes.values()]
    symbol = ".".join(["tfc", name, DTYPE_NAMES[type.dtype], *map(str, extents), *variant])
    if symbol not in writer.private:
        writer.private.add(symbol)
        inner = Writer(writer.module, writer.private, symbol, [TensorType(type.dtype, tuple(extents))] * len(operands))
        inner.finish([define(inner)])
    return writer.op(
        "composite",
        type,
        operands,
        name=text_attribute(f"tfc.{name}"),
        composite_attributes=mlir.DictAttr.get(attributes, mlir.context),
        decomposition=mlir.FlatSymbolRefAttr.get(symbol, mlir.context),
    )
