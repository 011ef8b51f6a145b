"""Typed views of MLIR modules, functions, ops and values. The program itself lives in MLIR alone."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from tfc.ir import bindings as mlir
from tfc.ir import ops
from tfc.ir.encoding import CODECS, decode_location, decode_type, encode_location
from tfc.ir.errors import IRError
from tfc.ir.locks import cached_property
from tfc.ir.source import SourceLine
from tfc.ir.types import TensorType

OBJECT_KINDS = ("Compiled", "Rules", "HostFunction")


class Value:
    """An SSA value. Its operators build ops, and a Python number beside it takes its type."""

    __slots__ = ("_producer", "function", "handle", "type")

    def __init__(self, handle: Any, function: Function) -> None:
        self.handle = handle
        self.function = function
        self.type = decode_type(handle.type)
        self._producer: Operation | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and self.handle == other.handle

    def __hash__(self) -> int:
        return hash(self.handle)

    @property
    def producer(self) -> Operation | None:
        """The op that defines this value, or None for an argument."""
        if self._producer is None and isinstance(self.handle, mlir.OpResult):
            self._producer = Operation(self.handle.owner.operation, self.function)
        return self._producer

    def produced_by(self, *candidates: ops.Op) -> Operation | None:
        producer = self.producer
        return producer if producer is not None and producer.op in candidates else None

    def like(self, other: Any) -> Value:
        return other if isinstance(other, Value) else full(self.type, other)

    def __add__(self, other: Any) -> Value:
        return ops.add(self, self.like(other)) if isinstance(other, Value | Number) else NotImplemented

    def __sub__(self, other: Any) -> Value:
        return ops.sub(self, self.like(other)) if isinstance(other, Value | Number) else NotImplemented

    def __rsub__(self, other: complex) -> Value:
        return ops.sub(self.like(other), self)

    def __mul__(self, other: Value | complex) -> Value:
        return ops.mul(self, self.like(other))

    def __truediv__(self, other: Value | complex) -> Value:
        return ops.div(self, self.like(other))

    def __rtruediv__(self, other: complex) -> Value:
        return ops.div(self.like(other), self)

    def __neg__(self) -> Value:
        return ops.neg(self)

    __radd__ = __add__
    __rmul__ = __mul__


def literal(array: np.ndarray) -> Value:
    if array.dtype.kind == "c":
        return ops.complex(literal(array.real), literal(array.imag))
    return ops.constant(value=array)


def full(type: TensorType, fill: Any) -> Value:
    scalar = literal(np.array(fill, type.dtype))
    return ops.broadcast(scalar, shape=type.shape, axes=()) if type.shape else scalar


class Operation:
    """One op of a function."""

    def __init__(self, handle: Any, function: Function) -> None:
        self.handle = handle
        self.function = function
        dialect, _, name = handle.name.partition(".")
        if dialect != "tfc" or name not in ops.REGISTRY:
            raise IRError(f"{handle.name} is not an op of the tfc dialect", where=self.source)
        self.op = ops.REGISTRY[name]

    @cached_property
    def operands(self) -> list[Value]:
        return [Value(operand, self.function) for operand in self.handle.operands]

    @cached_property
    def results(self) -> list[Value]:
        return [Value(result, self.function) for result in self.handle.results]

    @cached_property
    def attributes(self) -> dict[str, Any]:
        stored, module = self.handle.attributes, self.function.module
        attributes = {name: module.decode_attribute(kind, stored[name]) for name, kind in self.op.stored_kinds.items()}
        if self.op.has_bodies:
            attributes["bodies"] = tuple(Function(module, "", self.handle, i) for i in range(len(self.handle.regions)))
        return attributes

    @property
    def bodies(self) -> tuple[Function, ...]:
        return self.attributes["bodies"] if self.op.has_bodies else ()

    @property
    def source(self) -> SourceLine | None:
        return decode_location(self.handle.location)


class Function:
    """A `func.func` of one block. Passes replace its body, and the `Function` stays the same object.

    One without a name is a region of an op, or is about to become one, and is not listed in its module.
    """

    def __init__(self, module: Module, name: str, handle: Any, region: int = 0) -> None:
        self.module = module
        self.name = name
        self.handle = handle
        self.region = region

    @property
    def block(self) -> Any:
        return self.handle.regions[self.region].blocks[0]

    @property
    def is_public(self) -> bool:
        attributes = self.handle.attributes
        return bool(self.name) and (
            "sym_visibility" not in attributes or attributes["sym_visibility"].value == "public"
        )

    def name_with(self, suffix: str) -> str:
        return self.name and f"{self.name}_{suffix}"

    def set_public(self, public: bool) -> None:
        if public and not self.is_public:
            del self.handle.attributes["sym_visibility"]
        elif not public:
            self.handle.attributes["sym_visibility"] = CODECS["str"].encode("private")

    @property
    def input_types(self) -> list[TensorType]:
        return [decode_type(type) for type in self.block.arguments.types]

    @property
    def output_types(self) -> list[TensorType]:
        return [decode_type(result.type) for result in self._terminator.operands]

    @property
    def _terminator(self) -> Any:
        return self.block.operations[-1]

    @property
    def arguments(self) -> list[Value]:
        return [Value(argument, self) for argument in self.block.arguments]

    @property
    def results(self) -> list[Value]:
        return [Value(operand, self) for operand in self._terminator.operands]

    def operations(self) -> list[Operation]:
        return [Operation(view.operation, self) for view in list(self.block)[:-1]]

    def walk(self) -> Iterator[Operation]:
        """Its ops, and those in their regions."""
        for operation in self.operations():
            yield operation
            for body in operation.bodies:
                yield from body.walk()

    def holds(self, *candidates: ops.Op) -> bool:
        return any(operation.op in candidates for operation in self.walk())


class Module:
    """Functions by name."""

    def __init__(self, handle: Any = None) -> None:
        self.handle = handle or mlir.Module.create(encode_location(None))
        self.functions: dict[str, Function] = {}
        # Jitted functions, rules and NumPy bodies are Python objects, so an op refers to one by its position here.
        self.objects: list[Any] = []
        self._positions: dict[Any, int] = {}
        # Names that are kept for public functions.
        self.reserved: set[str] = set()

    @classmethod
    def parse(cls, text: str, file_name: str = "<text>") -> Module:
        """Read MLIR text. Only MLIR's own rules are checked: see `verifier`."""
        try:
            module = cls(mlir.Module.parse(text, mlir.context))
        except mlir.MLIRError as error:
            first = error.error_diagnostics[0]
            # The bindings give a diagnostic's location no fields.
            position = re.search(r'"-":(\d+):', str(first.location))
            raise IRError(first.message, where=SourceLine(file_name, int(position[1]) if position else 1)) from None
        for view in module.handle.body:
            for nested in _with_nested(view):
                line = decode_location(nested.location)
                if line is not None and line.file == "-":
                    nested.operation.location = encode_location(SourceLine(file_name, line.line))
            if view.operation.name != "func.func" or len(view.regions[0].blocks) != 1:
                raise IRError("a module holds only functions of one block", where=decode_location(view.location))
            name = view.attributes["sym_name"].value
            module.functions[name] = Function(module, name, view.operation)
        return module

    def text(self, locations: bool = False) -> str:
        return str(self.handle.operation.get_asm(enable_debug_info=locations, use_local_scope=locations))

    def unused_name(self, stem: str) -> str:
        name, count = stem, 0
        while name in self.functions or name in self.reserved:
            count += 1
            name = f"{stem}_{count}"
        return name

    def remove(self, function: Function) -> None:
        del self.functions[function.name]
        function.handle.erase()

    def encode_attribute(self, kind: str, value: Any) -> Any:
        if kind == "Callee":
            return mlir.FlatSymbolRefAttr.get(value.name, mlir.context)
        if kind in OBJECT_KINDS:
            if self._positions.setdefault(value, len(self.objects)) == len(self.objects):
                self.objects.append(value)
            return CODECS["int"].encode(self._positions[value])
        return CODECS[kind].encode(value)

    def decode_attribute(self, kind: str, stored: Any) -> Any:
        if kind == "Callee":
            return self.functions[mlir.FlatSymbolRefAttr(stored).value]
        if kind in OBJECT_KINDS:
            return self.objects[CODECS["int"].decode(stored)]
        return CODECS[kind].decode(stored)


def _with_nested(view: Any) -> Iterator[Any]:
    yield view
    for nested in (op for region in view.regions for block in region for op in block):
        yield from _with_nested(nested)


def create_function(
    name: str, inputs: Sequence[Any], public: bool, source: SourceLine | None, extra: Mapping[str, Any] = {}
) -> Any:
    """An empty, detached `func.func`, whose arguments have the MLIR types `inputs`."""
    attributes = {"sym_name": CODECS["str"].encode(name), **extra}
    if not public:
        attributes["sym_visibility"] = CODECS["str"].encode("private")
    location = encode_location(source)
    handle = mlir.Operation.create("func.func", attributes=attributes, regions=1, loc=location, ip=False)
    handle.regions[0].blocks.append(*inputs, arg_locs=[location] * len(inputs))
    return handle.operation


def close_function(handle: Any, results: Sequence[Any]) -> None:
    """End the body with a return of the MLIR values `results`, and give the function its type."""
    block = handle.regions[0].blocks[0]
    mlir.Operation.create("func.return", operands=results, loc=handle.location, ip=mlir.InsertionPoint(block))
    type = mlir.FunctionType.get(list(block.arguments.types), [r.type for r in results], mlir.context)
    handle.attributes["function_type"] = mlir.TypeAttr.get(type, mlir.context)
