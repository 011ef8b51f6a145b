"""Drops the operands, results and carried values of branches and loops that nothing needs."""

from __future__ import annotations

from collections.abc import Sequence

from tfc.ir import dims, ops
from tfc.ir.builder import builder_like, replay
from tfc.ir.dims import Shape
from tfc.ir.module import Function, Operation, Value
from tfc.ir.ops.control import LOOPS, Loop, shapes_of
from tfc.ir.symbols import per_step
from tfc.passes.flow import CONTROL, Flow, deciders, passed_on, positions_in
from tfc.passes.regions import bound_among, picked, restricted, types_of, with_zeros


def has_effect(operation: Operation) -> bool:
    if "callee" in operation.op.attribute_kinds:
        return any(map(has_effect, operation.attributes["callee"].operations()))
    if operation.op in (*CONTROL, ops.custom, ops.derivative):  # A size that a region binds stays inside it.
        return any(o.op is not ops.bind_size and has_effect(o) for body in operation.bodies for o in body.operations())
    return operation.op.has_effect


def _holders(values: Sequence[Value], symbols: Shape) -> list[Value]:
    """For each symbol, the first value that it can be read from."""
    return [next(x for x in values if symbol in x.type.shape) for symbol in symbols]


def _live_values(function: Function) -> set[Value]:
    flow, roots, used_sizes = Flow(function.operations()), function.results, set[str]()
    for operation in function.walk():
        attributes = operation.attributes
        own = dims.symbols(attributes.get("binds", ())) | per_step(attributes)
        own |= dims.symbols([attributes["steps"]] if operation.op is ops.while_ else [])
        used_sizes |= dims.symbols(operation.op.sizes_in(attributes)) - own

    def keep(values: list[Value], owner: Operation | None) -> None:
        """They are needed whenever `owner` runs. None stands for what always runs."""
        if owner is None:
            roots.extend(values)
        else:
            flow.link(values, owner.results)

    def search(body: Function, owner: Operation | None) -> None:
        for operation in body.operations():
            binds = tuple(name for name in operation.attributes.get("binds", ()) if str(name) in used_sizes)
            keep(_holders(operation.results, binds), owner)
            if operation.op not in CONTROL:
                keep(operation.operands if has_effect(operation) else [], owner)
                continue
            inner_owner = None if has_effect(operation) else operation
            keep(deciders(operation), inner_owner)
            if operation.op in LOOPS:
                loop = Loop(**operation.attributes)
                _, carried, pieces = loop.split(loop.body.arguments)
                keep(_holders(carried, loop.varying) + pieces[: len(loop.tabled)], inner_owner)
            for inner in operation.bodies:
                search(inner, inner_owner)

    search(function, None)
    return flow.backward(roots)


def prune_regions(function: Function) -> None:
    """What is dropped becomes zeros, which only dead ops use."""
    live = _live_values(function)

    def visit(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        if operation.op not in CONTROL:
            return None
        kept = positions_in(operation.results, live)
        if not kept and not has_effect(operation):
            return with_zeros([], (), types_of(operation.results))
        if operation.op in LOOPS:
            return prune_loop(operation, Loop(**operation.attributes), operands)
        taken = tuple(sorted({i for body in operation.bodies for i in positions_in(body.arguments, live)}))
        types = picked(types_of(operation.results), kept)
        results = operation.op(
            *operands[: operation.op is ops.switch],
            *picked(passed_on(operation, operands), taken),
            bodies=tuple(restricted(body, taken, kept, visit) for body in operation.bodies),
            shapes=shapes_of(types),
            binds=bound_among(operation.attributes["binds"], types),
        )
        return with_zeros(results, kept, types_of(operation.results))

    def prune_loop(operation: Operation, loop: Loop, operands: list[Value]) -> list[Value]:
        taken = positions_in(loop.body.arguments, live)
        _, carried, _ = loop.split(loop.body.arguments)
        kept = positions_in(carried + operation.results[loop.carried :], live)
        types = picked(types_of(operation.results), kept)
        pruned = loop._replace(
            bodies=tuple(restricted(body, taken, of, visit) for body, of in zip(loop.bodies, (kept, (0,)))),
            fixed=sum(i < loop.fixed for i in taken),
            carried=sum(i < loop.carried for i in kept),
            shapes=shapes_of(types),
            binds=bound_among(loop.binds, types),
        )
        return with_zeros(pruned.emit(picked(operands, taken)), kept, types_of(operation.results))

    builder = builder_like(function)
    builder.finish(replay(builder, function, builder.arguments, visit), replacing=function)
