"""How many derivatives will be taken of a function. Most kinks matter only from the second."""

from __future__ import annotations

from contextlib import AbstractContextManager
from contextvars import ContextVar
from weakref import WeakKeyDictionary

from tfc.ir import ops
from tfc.ir.contexts import holding
from tfc.ir.module import Function, Module
from tfc.ir.verifier import callees_first

_later = ContextVar("later_derivatives", default=0)
_known = WeakKeyDictionary[Module, dict[str, int]]()


def more_derivatives(count: int = 1) -> AbstractContextManager[None]:
    """The modules that are differentiated inside may be differentiated again, by requests that they do not hold."""
    return holding(_later, _later.get() + count)


def later_derivatives() -> int:
    return _later.get()


def requested_order(function: Function) -> int:
    """The depth of the requests above `function`, or 0 if none is made of it directly: it is then only inlined."""
    if function.name not in _known.get(function.module, ()):
        _known[function.module] = _requested_orders(function.module)
    return _known[function.module][function.name]


def _requested_orders(module: Module) -> dict[str, int]:
    depths, direct = dict.fromkeys(module.functions, 0), dict.fromkeys(module.functions, 0)
    for function in reversed(callees_first(module)):
        for operation in function.walk():
            if "callee" in operation.op.attribute_kinds:
                name, is_derivative = operation.attributes["callee"].name, operation.op in (ops.jvp, ops.vjp)
                depths[name] = max(depths[name], depths[function.name] + is_derivative)
                direct[name] = max(direct[name], (depths[function.name] + 1) * is_derivative)
    return direct
