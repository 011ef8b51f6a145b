"""Building functions. A pass reads an old function and builds a new one, so no op is ever edited in place."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from tfc.ir import bindings as mlir
from tfc.ir.dims import Dim
from tfc.ir.encoding import encode_location, encode_type
from tfc.ir.errors import Error
from tfc.ir.module import Function, Module, Operation, Value, close_function, create_function
from tfc.ir.ops.definition import Op, current_emitter
from tfc.ir.source import SourceLine
from tfc.ir.types import TensorType


class Builder:
    """Builds one function. Inside `with builder:`, calling an op appends it."""

    def __init__(self, module: Module, name: str, inputs: Sequence[TensorType] = (), public: bool = False) -> None:
        handle = create_function(name, [encode_type(type) for type in inputs], public, None)
        self.function = Function(module, name, handle)
        if public:
            module.reserved.add(name)
        self.location = encode_location(None)
        self._end = mlir.InsertionPoint(self.function.block)
        self._tokens: list[Any] = []
        self._adopted: dict[Function, Function] = {}

    def __enter__(self) -> Builder:
        self._tokens.append(current_emitter.set(self))
        return self

    def __exit__(self, *exception: object) -> None:
        current_emitter.reset(self._tokens.pop())

    @property
    def arguments(self) -> list[Value]:
        return self.function.arguments

    def add_argument(self, type: TensorType) -> Value:
        return Value(self.function.block.add_argument(encode_type(type), encode_location(None)), self.function)

    def move_to(self, source: SourceLine | None) -> None:
        self.location = encode_location(source)

    @contextmanager
    def at(self, operation: Operation) -> Iterator[None]:
        """Give new ops, and errors, the user's line of `operation`."""
        outer, self.location = self.location, operation.handle.location
        try:
            yield
        except Error as error:
            error.place_at(operation.source)
            raise
        self.location = outer

    def emit(self, op: Op, operands: Sequence[Value], attributes: Mapping[str, Any]) -> list[Value]:
        module = self.function.module
        types = op.infer([operand.type for operand in operands], attributes)
        if (callee := attributes.get("callee")) is not None and callee.module is not module:
            if callee not in self._adopted:
                self._adopted[callee] = copy_function(callee, module)
            attributes = {**attributes, "callee": self._adopted[callee]}
        handle = mlir.Operation.create(
            f"tfc.{op.name}",
            [encode_type(type) for type in types],
            [operand.handle for operand in operands],
            {name: module.encode_attribute(kind, attributes[name]) for name, kind in op.attribute_kinds.items()},
            loc=self.location,
            ip=self._end,
        )
        return [Value(result, self.function) for result in handle.results]

    def finish(self, results: Sequence[Value], replacing: Function | None = None) -> Function:
        """Put the function in its module, as a new one or as the new body of `replacing`."""
        function, module = self.function, self.function.module
        close_function(function.handle, [result.handle for result in results])
        if replacing is not None:
            mlir.InsertionPoint(replacing.handle).insert(function.handle)
            replacing.handle.erase()
            replacing.handle = function.handle
            return replacing
        if not function.is_public:
            function.name = module.unused_name(function.name)
        function.handle.attributes["sym_name"] = module.encode_attribute("str", function.name)
        module.handle.body.append(function.handle)
        module.functions[function.name] = function
        return function


# Given an old op and its new operands, the new results; or None, to copy the op as it is.
Visit: TypeAlias = Callable[[Operation, list[Value]], Sequence[Value] | None]


def replay(
    builder: Builder,
    function: Function,
    arguments: Sequence[Value],
    visit: Visit | None = None,
    sizes: Mapping[str, Dim] | None = None,
) -> list[Value]:
    """Build the ops of `function` again, on `arguments`, with `sizes` for its symbols."""
    values = dict(zip(function.arguments, arguments))
    with builder:
        for operation in function.operations():
            operands = [values[operand] for operand in operation.operands]
            with builder.at(operation):
                if sizes:
                    operation.attributes = operation.op.substitute(operation.attributes, sizes)
                results = visit(operation, operands) if visit else None
                if results is None:
                    results = builder.emit(operation.op, operands, operation.attributes)
            values.update(zip(operation.results, results))
    return [values[result] for result in function.results]


def builder_like(function: Function) -> Builder:
    return Builder(function.module, function.name, function.input_types, function.is_public)


def rewrite(function: Function, visit: Visit) -> None:
    builder = builder_like(function)
    builder.finish(replay(builder, function, builder.arguments, visit), replacing=function)


def copy_function(function: Function, module: Module, name: str = "", public: bool = False) -> Function:
    """Copy `function`, and whatever it calls, into `module`."""
    builder = Builder(module, name or function.name, function.input_types, public)
    return builder.finish(replay(builder, function, builder.arguments))
