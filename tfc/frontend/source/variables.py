"""Which variables a piece of syntax reads and binds, and which may be read later."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tfc.frontend.source.syntax import parameters_of

Names = frozenset[str]
NONE = Names()
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """These and all inside them, but for the insides of functions and classes."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        elif not isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
            pending += ast.iter_child_nodes(node)


def bound_in(nodes: Iterable[ast.AST]) -> Names:
    found: set[str | None] = set()
    for node in in_scope(nodes):
        if isinstance(node, ast.Name):
            found.add(None if isinstance(node.ctx, ast.Load) else node.id)
        elif isinstance(node, ast.alias):
            found.add(node.asname or node.name.partition(".")[0])
        else:  # Definitions, handlers and patterns.
            found.add(getattr(node, "name", None) or getattr(node, "rest", None))
    return Names(name for name in found if isinstance(name, str))


def given_none(body: Iterable[ast.AST]) -> Names:
    """Those of each assignment that spells None out."""
    assignments = (node for node in in_scope(body) if isinstance(node, ast.Assign | ast.AnnAssign))
    values = ((node, getattr(node.value, "elts", [node.value])) for node in assignments)
    return bound_in(node for node, each in values if any(is_none(x) for x in each))


def is_none(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def declared(nodes: Iterable[ast.AST], kind: type[ast.Global | ast.Nonlocal]) -> Names:
    return Names(name for node in in_scope(nodes) if isinstance(node, kind) for name in node.names)


def read_in(node: ast.AST) -> Names:
    """With those that the functions inside it take from around them."""
    if isinstance(node, ast.Name):
        return NONE if isinstance(node.ctx, ast.Store) else Names([node.id])
    if isinstance(node, _FUNCTIONS):
        body: Sequence[ast.AST] = node.body if isinstance(node.body, list) else [node.body]
        own = bound_in(body).union(each.arg for each in parameters_of(node.args))
        now = _read_in_all([node.args, *getattr(node, "decorator_list", ())])
        return now | (_read_in_all(body) - own) | declared(body, ast.Nonlocal)
    found = _read_in_all(ast.iter_child_nodes(node))
    if isinstance(node, _COMPREHENSIONS):
        return (found - bound_in(each.target for each in node.generators)) | read_in(node.generators[0].iter)
    return found | bound_in([node.target]) if isinstance(node, ast.AugAssign) else found


def _read_in_all(nodes: Iterable[ast.AST]) -> Names:
    return NONE.union(*map(read_in, nodes))


def read_at_any_time(body: Sequence[ast.stmt]) -> Names:
    """By a closure or a handler. What is passed straight to a call is taken to be done with when that returns."""
    nodes = list(in_scope(body))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    passed = {id(each) for call in calls for each in (*call.args, *(keyword.value for keyword in call.keywords))}
    closures = (node for node in nodes if isinstance(node, (*_FUNCTIONS, ast.ClassDef, ast.GeneratorExp)))
    handlers = (each for node in nodes for field in ("handlers", "finalbody") for each in getattr(node, field, ()))
    return _read_in_all(node for node in closures if id(node) not in passed) | _read_in_all(handlers)


class Exits(NamedTuple):
    """The variables that may be read after each way out of a block."""

    end: Names = NONE
    on_continue: Names = NONE
    on_break: Names = NONE


def live_before(body: Sequence[ast.stmt], exits: Exits) -> Names:
    live = exits.end
    for statement in reversed(body):
        live = _live_before(statement, exits._replace(end=live))
    return live


def live_at_head(loop: ast.For | ast.While, exits: Exits) -> Names:
    """Before the loop decides whether to take another step."""
    step = live_before(loop.body, Exits(on_break=exits.end))
    if isinstance(loop, ast.For):
        return (step - bound_in([loop.target])) | read_in(loop.target) | live_before(loop.orelse, exits)
    is_endless = isinstance(loop.test, ast.Constant) and bool(loop.test.value)
    named = (
        bound_in([loop.test]) if not any(isinstance(x, ast.BoolOp | ast.IfExp) for x in ast.walk(loop.test)) else NONE
    )
    return read_in(loop.test) | ((step | (NONE if is_endless else live_before(loop.orelse, exits))) - named)


def _live_before(node: ast.stmt, exits: Exits) -> Names:
    match node:
        case ast.Return() | ast.Raise():
            return read_in(node)
        case ast.Break():
            return exits.on_break
        case ast.Continue():
            return exits.on_continue
        case ast.If():
            return read_in(node.test) | live_before(node.body, exits) | live_before(node.orelse, exits)
        case ast.For():
            return read_in(node.iter) | live_at_head(node, exits)
        case ast.While():
            return live_at_head(node, exits)
        case ast.With():
            return _read_in_all(node.items) | (live_before(node.body, exits) - bound_in(node.items))
        case ast.Assign():
            return read_in(node) | (exits.end - bound_in(node.targets))
        case ast.AnnAssign(value=ast.expr()):
            return read_in(node) | (exits.end - bound_in([node.target]))
        case ast.FunctionDef() | ast.ClassDef() | ast.Import() | ast.ImportFrom():
            return read_in(node) | (exits.end - bound_in([node]))
        case ast.Try() | ast.TryStar() | ast.Match():
            return read_in(node).union(*exits)
    return read_in(node) | exits.end
