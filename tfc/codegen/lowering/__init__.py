"""From the `tfc` dialect to portable StableHLO, by family of ops."""

from __future__ import annotations

from typing import Any

from tfc.codegen.lowering import checks, control, elementwise, host, indexing, linalg, norms, reduce, shape, sparse
from tfc.codegen.lowering.registry import LOWERINGS, lower_body
from tfc.codegen.lowering.writer import Writer
from tfc.ir import bindings as mlir
from tfc.ir.encoding import encode_location
from tfc.ir.errors import CompileError
from tfc.ir.module import Module

__all__ = [
    "LOWERINGS",
    "checks",
    "control",
    "elementwise",
    "host",
    "indexing",
    "linalg",
    "lower_to_stablehlo",
    "norms",
    "reduce",
    "shape",
    "sparse",
]


def lower_to_stablehlo(module: Module) -> Any:
    """A new MLIR module, of only StableHLO and `func` ops."""
    lowered, private = mlir.Module.create(encode_location(None)), set[str]()
    for function in module.functions.values():
        if function.is_public:
            writer = Writer(lowered, private, function.name, function.input_types)
            checks.assert_signature(writer)
            writer.finish(lower_body(writer, function, writer.arguments))
    try:
        lowered.operation.verify()
    except mlir.MLIRError as error:
        raise CompileError(f"tfc made invalid StableHLO, which is a bug in tfc: {error}") from None
    return lowered
