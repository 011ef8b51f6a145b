"""Building functions. A pass reads an old function and builds a new one, so no op is ever edited in place."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias, cast

from tfc.ir import bindings as mlir
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.encoding import encode_location, encode_type
from tfc.ir.errors import Error
from tfc.ir.module import Function, Module, Operation, Value, close_function, create_function
from tfc.ir.ops.definition import Op, current_emitter
from tfc.ir.source import SourceLine
from tfc.ir.symbols import all_bound_symbols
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
        if (callee := attributes.get("callee")) is not None and (callee.module is not module or not callee.name):
            if callee not in self._adopted:
                self._adopted[callee] = copy_function(callee, module)
            attributes = {**attributes, "callee": self._adopted[callee]}
        bodies = attributes.get("bodies", ())
        handle = mlir.Operation.create(
            f"tfc.{op.name}",
            [encode_type(type) for type in types],
            [operand.handle for operand in operands],
            {name: module.encode_attribute(kind, attributes[name]) for name, kind in op.stored_kinds.items()},
            regions=len(bodies),
            loc=self.location,
            ip=self._end,
        )
        for region, body in enumerate(bodies):
            self._fill(Function(module, "", handle.operation, region), body)
        return [Value(result, self.function) for result in handle.results]

    def _fill(self, region: Function, body: Function) -> None:
        types = [encode_type(type) for type in body.input_types]
        region.handle.regions[region.region].blocks.append(*types, arg_locs=[self.location] * len(types))
        inner = copy.copy(self)
        inner.function, inner._end = region, mlir.InsertionPoint(region.block)
        results = [result.handle for result in replay(inner, body, region.arguments)]
        mlir.Operation.create("tfc.yield", operands=results, loc=self.location, ip=inner._end)

    def finish(self, results: Sequence[Value], replacing: Function | None = None) -> Function:
        """Put the function in its module, as a new one or as the new body of `replacing`.

        A region is not edited: its `Function` moves on to the new body, from which the op can be built again.
        """
        function, module = self.function, self.function.module
        close_function(function.handle, [result.handle for result in results])
        if replacing is not None:
            if replacing.name:
                mlir.InsertionPoint(replacing.handle).insert(function.handle)
                replacing.handle.erase()
            replacing.handle, replacing.region = function.handle, 0
            return replacing
        if function.name:
            if not function.is_public:
                function.name = module.unused_name(function.name)
            function.handle.attributes["sym_name"] = module.encode_attribute("str", function.name)
            module.handle.body.append(function.handle)
            module.functions[function.name] = function
        return function


def current_builder() -> Builder:
    return cast(Builder, current_emitter.get())


def build(inputs: Sequence[TensorType], body: Callable[[list[Value]], Sequence[Value]]) -> Function:
    """A function without a name, for a region of an op of the function under construction."""
    outer = current_builder()
    with Builder(outer.function.module, "", inputs) as builder:
        builder.location = outer.location
        return builder.finish(body(builder.arguments))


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
    replay_into(values, builder, function.operations(), visit, sizes)
    return [values[result] for result in function.results]


def replay_into(
    values: dict[Value, Value],
    builder: Builder,
    operations: Iterable[Operation],
    visit: Visit | None = None,
    sizes: Mapping[str, Dim] | None = None,
) -> None:
    """As `replay`, for some ops. `values` maps old values to new ones, and gains the results."""
    with builder:
        for operation in operations:
            operands = [values[operand] for operand in operation.operands]
            with builder.at(operation):
                if sizes:
                    operation.attributes = substituted_attributes(operation.op, operation.attributes, sizes)
                results = visit(operation, operands) if visit else None
                if results is None:
                    results = builder.emit(operation.op, operands, operation.attributes)
            values.update(zip(operation.results, results))


def inline(function: Function, arguments: Sequence[Value], visit: Visit | None = None) -> list[Value]:
    """The results of `function`, whose ops are added to the function under construction."""
    return replay(current_builder(), function, arguments, visit)


def substituted(function: Function, sizes: Mapping[str, Dim]) -> Function:
    """A copy without a name, with `sizes` for its symbols."""
    builder = Builder(Module(), "", [type.substitute(sizes) for type in function.input_types])
    return builder.finish(replay(builder, function, builder.arguments, sizes=sizes))


def substituted_attributes(op: Op, attributes: Mapping[str, Any], sizes: Mapping[str, Dim]) -> dict[str, Any]:
    result = op.substitute(attributes, sizes)
    if "bodies" in result:
        result["bodies"] = tuple(substituted(body, sizes) for body in result["bodies"])
    if "callee" in result:
        result["callee"] = substituted(result["callee"], sizes)
    if "rules" in result:
        fixed = dict(sizes)
        result["rules"] = result["rules"].changed(tuple(fixed.items()), lambda rule: _with_own_symbols(rule, fixed))
    return result


def _with_own_symbols(rule: Function, sizes: dict[str, Dim]) -> Function:
    """The rule of each copy of an op measures sizes of its own."""
    suffix = zlib.crc32(repr(sorted(sizes.items())).encode())
    return substituted(rule, {name: dims.symbol(f"{name}_{suffix:x}") for name in all_bound_symbols(rule)} | sizes)


def builder_like(function: Function) -> Builder:
    return Builder(function.module, function.name, function.input_types, function.is_public)


def inside_out(visit: Visit) -> Visit:
    """Visit each op after those in its regions."""

    def visit_all(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        for body in operation.bodies:
            rewrite(body, visit)
        return visit(operation, operands)

    return visit_all


def rewrite(function: Function, visit: Visit) -> None:
    builder = builder_like(function)
    builder.finish(replay(builder, function, builder.arguments, inside_out(visit)), replacing=function)


def copy_function(function: Function, module: Module, name: str = "", public: bool = False) -> Function:
    """Copy `function`, and whatever it calls, into `module`."""
    builder = Builder(module, name or function.name or "function", function.input_types, public)
    return builder.finish(replay(builder, function, builder.arguments))
