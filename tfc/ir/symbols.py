"""Which symbols ops and functions bind, and which they take from outside.

One name is one value wherever it is bound: a derivative repeats the bindings of its function under the same names.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tfc.ir import dims, ops
from tfc.ir.module import Function
from tfc.ir.ops import Op
from tfc.ir.ops.calls import all_sizes

Symbols = frozenset[str]


def bound_by(op: Op, attributes: Mapping[str, Any]) -> Symbols:
    """Those that later ops may use."""
    if "callee" in attributes:
        return bound_in(attributes["callee"])
    return dims.symbols([attributes["name"]] if op is ops.bind_size else attributes.get("binds", ()))


def bound_in(function: Function) -> Symbols:
    return Symbols().union(*(bound_by(o.op, o.attributes) for o in function.operations() if o.op.has_result_list))


def per_step(attributes: Mapping[str, Any]) -> Symbols:
    """Those that a loop binds for its body."""
    return dims.symbols(attributes.get("varying", ()) + attributes.get("tabled", ()))


def _functions_of(attributes: Mapping[str, Any]) -> Sequence[Function]:
    return [attributes["callee"]] if "callee" in attributes else attributes.get("bodies", ())


def all_bound_by(op: Op, attributes: Mapping[str, Any]) -> list[str]:
    """At any depth, in the order of the program. A copy of the op that runs on other values must rename them all."""
    names = [name for function in _functions_of(attributes) for name in all_bound_symbols(function)]
    own = [*attributes.get("varying", ()), *attributes.get("tabled", ()), *attributes.get("binds", ())]
    if op in (ops.while_, ops.bind_size):
        own.append(attributes["steps" if op is ops.while_ else "name"])
    return list(dict.fromkeys([*names, *map(str, own)]))


def all_bound_symbols(function: Function) -> list[str]:
    binders = (operation for operation in function.operations() if operation.op.has_result_list)
    return list(dict.fromkeys(name for o in binders for name in all_bound_by(o.op, o.attributes)))


def used_by(op: Op, attributes: Mapping[str, Any]) -> Symbols:
    """Those that the op needs from outside, beyond the types of its operands."""
    used = dims.symbols(op.sizes_in(attributes)).union(*map(used_in, _functions_of(attributes)))
    own = dims.symbols([attributes["steps"]] if op is ops.while_ else [])
    return used - own - per_step(attributes) - bound_by(op, attributes)


def used_in(function: Function) -> Symbols:
    used, bound = set(dims.symbols(all_sizes(function.input_types))), set[str]()
    for operation in function.operations():
        if operation.op.attribute_kinds:
            used |= used_by(operation.op, operation.attributes) - bound
            bound |= bound_by(operation.op, operation.attributes)
    return frozenset(used)
