"""The rules of the dialect, which MLIR cannot check for unregistered ops."""

from __future__ import annotations

import graphlib

from tfc.ir import dims, ops
from tfc.ir.encoding import decode_location
from tfc.ir.errors import Error, IRError
from tfc.ir.module import Function, Module, Operation
from tfc.ir.ops.calls import all_sizes
from tfc.ir.relations import Relation, at_most
from tfc.ir.symbols import bound_by, used_by


def assumptions_of(operation: Operation) -> list[Relation]:
    """What must be true of the sizes for `operation` to stay inside its buffers."""
    relations = list(operation.op.assumptions(*(x.type for x in operation.operands), **operation.attributes))
    sizes = [size for result in operation.results for size in result.type.shape]
    inherited = {size for operand in operation.operands for size in operand.type.shape}
    return [at_most(0, size) for size in sizes if size not in inherited] + relations


def callees_of(function: Function) -> list[Function]:
    return [o.attributes["callee"] for o in function.walk() if "callee" in o.op.attribute_kinds]


def callees_first(module: Module) -> list[Function]:
    graph = {function: callees_of(function) for function in module.functions.values()}
    try:
        return list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        function = error.args[1][0]
        raise IRError(f"@{function.name} calls itself", where=decode_location(function.handle.location)) from None


def verify(module: Module) -> None:
    for function in module.functions.values():
        _verify_block(function, "func.return")
    callees_first(module)
    for function in module.functions.values():
        if function.is_public:  # A private function may use the symbols of its callers.
            _verify_symbols(function)


def _verify_block(function: Function, terminator: str) -> None:
    view, views = function.handle, list(function.block)
    try:
        if not views or views[-1].operation.name != terminator:
            raise IRError(f"@{function.name} does not end with a return" if function.name else "a region has no yield")
        defined = {argument.handle for argument in function.arguments}
        for view in views:
            if not defined.issuperset(view.operands):
                raise IRError("a region sees only its own arguments and results")
            defined.update(view.results)
            if view is not views[-1]:
                _verify_operation(Operation(view.operation, function))
    except Error as error:
        error.place_at(decode_location(view.location))
        raise IRError(error.message, error.hint, error.where) from None


def _verify_operation(operation: Operation) -> None:
    op, stored, regions = operation.op, operation.handle.attributes, operation.handle.regions
    if regions and not op.has_bodies:
        raise IRError(f"{op} has no regions")
    if regions and any(len(region.blocks) != 1 for region in regions):
        raise IRError(f"each region of {op} is one block")
    # Analyses may leave notes, in attributes that carry the dialect's name.
    if (names := {name for name in stored if not name.startswith("tfc.")}) != op.stored_kinds.keys():
        raise IRError(f"{op} has the attributes {sorted(op.stored_kinds)}, not {sorted(names)}")
    for name, kind in op.stored_kinds.items():
        try:
            operation.function.module.decode_attribute(kind, stored[name])
        except Error:
            raise
        except (ValueError, LookupError):
            raise IRError(f"{op}: {name} = {stored[name]} is not a valid {kind}") from None
    for body in operation.bodies:
        _verify_block(body, "tfc.yield")
    types = [operand.type for operand in operation.operands]
    try:
        op.signature.bind(*types, **operation.attributes)
    except TypeError:
        raise IRError(f"{op} cannot take {len(types)} operands") from None
    expected, found = op.infer(types, operation.attributes), [result.type for result in operation.results]
    if expected != found:
        raise IRError(f"{op} gives ({', '.join(map(str, expected))}), not ({', '.join(map(str, found))})")
    for relation in assumptions_of(operation):
        if relation.decide() is False:
            raise IRError(f"{op} needs {relation}, which never holds")


def _verify_symbols(function: Function) -> None:
    bound = dims.symbols(all_sizes(function.input_types))
    for operation in (each for each in function.operations() if each.op.attribute_kinds):
        op, attributes = operation.op, operation.attributes
        if free := (dims.symbols([attributes["bound"]]) if op is ops.bind_size else used_by(op, attributes)) - bound:
            raise IRError(f"{op} uses the size {min(free)}, which no argument has", where=operation.source)
        bound |= bound_by(op, attributes)
