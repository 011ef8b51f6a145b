"""The rules of the dialect, which MLIR cannot check for unregistered ops."""

from __future__ import annotations

import graphlib

from tfc.ir import dims, ops
from tfc.ir.encoding import decode_location
from tfc.ir.errors import Error, IRError
from tfc.ir.module import Function, Module, Operation
from tfc.ir.relations import Relation, at_most


def assumptions_of(operation: Operation) -> list[Relation]:
    """What must be true of the sizes for `operation` to stay inside its buffers."""
    relations = list(operation.op.assumptions(*(x.type for x in operation.operands), **operation.attributes))
    sizes = [size for result in operation.results for size in result.type.shape]
    inherited = {size for operand in operation.operands for size in operand.type.shape}
    return [at_most(0, size) for size in sizes if size not in inherited] + relations


def callees_of(function: Function) -> list[Function]:
    return [o.attributes["callee"] for o in function.operations() if "callee" in o.op.attribute_kinds]


def callees_first(module: Module) -> list[Function]:
    graph = {function: callees_of(function) for function in module.functions.values()}
    try:
        return list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        function = error.args[1][0]
        raise IRError(f"@{function.name} calls itself", where=decode_location(function.handle.location)) from None


def verify(module: Module) -> None:
    for function in module.functions.values():
        source = decode_location(function.handle.location)
        try:
            if function.block.operations[-1].operation.name != "func.return":
                raise IRError(f"@{function.name} does not end with a return")
            bound = dims.symbols(size for type in function.input_types for size in type.shape)
            for view in list(function.block)[:-1]:
                source = decode_location(view.location)
                bound = _verify_operation(Operation(view.operation, function), bound)
        except Error as error:
            raise IRError(error.message, error.hint, source) from None
    callees_first(module)


def _verify_operation(operation: Operation, bound: frozenset[str]) -> frozenset[str]:
    """Returns the symbols that are bound after it."""
    op, stored = operation.op, operation.handle.attributes
    if operation.handle.regions:
        raise IRError(f"{op} has no regions")
    # Analyses may leave notes, in attributes that carry the dialect's name.
    if (names := {name for name in stored if not name.startswith("tfc.")}) != op.attribute_kinds.keys():
        raise IRError(f"{op} has the attributes {sorted(op.attribute_kinds)}, not {sorted(names)}")
    for name, kind in op.attribute_kinds.items():
        try:
            operation.function.module.decode_attribute(kind, stored[name])
        except Error:
            raise
        except (ValueError, LookupError):
            raise IRError(f"{op}: {name} = {stored[name]} is not a valid {kind}") from None
    types = [operand.type for operand in operation.operands]
    try:
        op.signature.bind(*types, **operation.attributes)
    except TypeError:
        raise IRError(f"{op} cannot take {len(types)} operands") from None
    expected, found = op.infer(types, operation.attributes), [result.type for result in operation.results]
    if expected != found:
        raise IRError(f"{op} gives ({', '.join(map(str, expected))}), not ({', '.join(map(str, found))})")
    if op is ops.bind_size:
        bound |= dims.symbols([operation.attributes["name"]]) - dims.symbols([operation.attributes["bound"]])
    elif (callee := operation.attributes.get("callee")) is not None:
        bound |= dims.symbols(size for type in callee.output_types for size in type.shape)
    # A private function may use the symbols of its callers.
    if operation.function.is_public and (free := dims.symbols(op.sizes_in(operation.attributes)) - bound):
        raise IRError(f"{op} uses the size {min(free)}, which no argument has")
    for relation in assumptions_of(operation):
        if relation.decide() is False:
            raise IRError(f"{op} needs {relation}, which never holds")
    return bound
