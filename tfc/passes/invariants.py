"""Taking out of a function what it would compute alike in each of many calls.

    f(x, a) = (a @ a.T + 1) @ x    becomes    invariants(a) = a @ a.T,  rest(x, a, product) = (product + 1) @ x

Elementwise work stays. It is fused into its users, and storing its result could take the memory of a whole matrix.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tfc.ir import ops
from tfc.ir.builder import Builder, inline, replay_into
from tfc.ir.module import Function, Module, Operation, Value
from tfc.ir.symbols import bound_in
from tfc.passes.debugging.observers import is_observed
from tfc.passes.regions import types_of

_STORED = (ops.dot, ops.scatter, ops.sort_by, ops.reduce_sum, ops.norm, ops.call, ops.vmap)


class Parts(NamedTuple):
    invariants: Function  # Of the arguments that stay the same.
    rest: Function  # Of all the arguments, and then the results of `invariants`.


def split_off_invariants(function: Function, count: int) -> Parts | None:
    """The first `count` arguments differ from call to call. None if there is nothing to gain."""
    if bound_in(function) or is_observed(function):
        return None
    varying, steady = set(function.arguments[:count]), list[Operation]()
    for operation in function.operations():
        if varying.isdisjoint(operation.operands):
            steady.append(operation)
        else:
            varying.update(operation.results)
    costly = [x for o in steady if o.op in _STORED or o.op.is_library or o.bodies for x in o.results]
    if not costly:
        return None

    with Builder(Module(), "", function.input_types[count:]) as builder:
        values = dict(zip(function.arguments[count:], builder.arguments))
        replay_into(values, builder, steady)
        invariants = builder.finish([values[x] for x in costly])

    with Builder(Module(), "", function.input_types + types_of(costly)) as builder:
        given = dict(zip(costly, builder.arguments[len(function.arguments) :]))

        def visit(operation: Operation, _: list[Value]) -> Sequence[Value] | None:
            results = operation.results
            return [given[x] for x in results] if results and results[0] in given else None

        return Parts(invariants, builder.finish(inline(function, builder.arguments[: len(function.arguments)], visit)))
