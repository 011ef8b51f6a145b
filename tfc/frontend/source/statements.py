"""Branches and loops become calls of helpers, and their blocks functions that share the variables.

A block returns the jump that ends it, or None. Whether it jumps may be known only at run time, so what follows a
statement that may jump is a block too:

    for i in range(n):                  def step(item):
        if x[i] < 0:                        nonlocal i, total
            break                =>         i = item
        total += x[i]                       return if_(site, x[i] < 0, lambda: BREAK, add_to_total)
                                        for_(site, steps(range)(n), step, None)
"""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any

from tfc.frontend.source.expressions import Expressions, sites
from tfc.frontend.source.syntax import assign, define, delayed, helper, load, located, parameters_of
from tfc.frontend.source.variables import (
    NONE,
    Exits,
    Names,
    bound_in,
    declared,
    given_none,
    in_scope,
    live_at_head,
    live_before,
    read_at_any_time,
    read_in,
)

_JUMPS = (ast.Return, ast.Break, ast.Continue)
_LOOPS = (ast.For, ast.While)
# Code that names one of these may look at its own frame.
_INTROSPECTION = frozenset({"locals", "vars", "eval", "exec", "_getframe", "currentframe", "evaluate"})
_ITEM, _JUMP = "<item>", "<jump>"


def rewritten(node: Any, unsure: Names = NONE) -> Any:
    """Of a function or a lambda. `unsure` are those of the function around it."""
    body = node.body if isinstance(node.body, list) else [ast.Return(node.body)]
    nodes = list(in_scope(body))
    called = (each.func for each in nodes if isinstance(each, ast.Call) and (not each.args or _is_evaluation(each)))
    if not _INTROSPECTION.isdisjoint(getattr(each, "id", None) or getattr(each, "attr", "") for each in called):
        return node
    function = _Function(node, body, unsure)
    if isinstance(node, ast.Lambda):
        node.body = function.expressions.visit(node.body)
    elif any(isinstance(each, ast.Yield | ast.YieldFrom) for each in nodes):
        node.body = list(map(function.expressions.visit, body))
    else:
        node.body = [located(each, node) for each in function.whole(body)]
    return node


def _is_evaluation(call: ast.Call) -> bool:
    first = call.args[0]
    return isinstance(first, ast.Constant) or getattr(call.func, "id", "") in ("eval", "exec")


def _may_jump(node: ast.AST, kinds: tuple[type, ...] = _JUMPS) -> bool:
    if isinstance(node, _LOOPS):
        return any(_may_jump(x, (ast.Return,)) for x in node.body) or any(_may_jump(x, kinds) for x in node.orelse)
    if isinstance(node, ast.expr | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return False
    return isinstance(node, kinds) or any(_may_jump(child, kinds) for child in ast.iter_child_nodes(node))


def _always_jumps(body: Sequence[ast.stmt]) -> bool:
    last = body[-1] if body else None
    return isinstance(last, _JUMPS) or (isinstance(last, ast.If) and all(map(_always_jumps, (last.body, last.orelse))))


class _Function:
    def __init__(self, node: Any, body: list[ast.stmt], unsure: Names) -> None:
        parameters = [each.arg for each in parameters_of(node.args)]
        self._globals, self._nonlocals = declared(body, ast.Global), declared(body, ast.Nonlocal)
        self._own = bound_in(body).union(parameters) - self._globals - self._nonlocals
        self._lasting = read_at_any_time(body) & self._own
        self._unsure = ((live_before(body, Exits()) & self._own) - set(parameters)) | self._lasting
        self._unsure |= given_none(body) & self._own
        every = self._unsure | (unsure - self._own)
        self.expressions = Expressions(every, next(iter(parameters), None), lambda inner: rewritten(inner, every))

    def whole(self, body: list[ast.stmt]) -> list[ast.stmt]:
        # So that the variables belong to this function, though only its blocks assign to them.
        binding = ast.If(ast.Constant(False), [assign(name, ast.Constant(None)) for name in sorted(self._own)], [])
        definition, name = self._block(body, Exits())
        result = ast.Return(helper("result", ast.Call(name, [], [])))
        return [*[binding] * bool(self._own), *definition, result]

    def _block(self, body: Sequence[ast.stmt], exits: Exits, *parameters: str) -> tuple[list[ast.stmt], ast.expr]:
        if not body:
            return [], ast.Constant(None)
        name, declarations = f"<block {next(sites)}>", self._declarations(bound_in(body))
        definition = define(name, parameters, declarations + self._sequence(body, exits), is_part=True)
        return [located(definition, body[0])], load(name)

    def _declarations(self, bound: Names) -> list[ast.stmt]:
        shared, outside = sorted(bound - self._globals), sorted(self._globals)
        return [*[ast.Nonlocal(shared)] * bool(shared), *[ast.Global(outside)] * bool(outside)]

    def _site(self, body: Sequence[ast.AST], entry: Names, exits: Exits, ended: Names = NONE) -> tuple[Any, ...]:
        """The fields of a `Site`."""
        live = ((names | self._lasting) & self._own for names in (entry, *exits, NONE, ended))
        has_loop = any(isinstance(node, _LOOPS) for node in in_scope(body))
        return next(sites), has_loop, self._own, bound_in(body) & self._own, self._unsure, *live

    def _sequence(self, body: Sequence[ast.stmt], exits: Exits) -> list[ast.stmt]:
        """Statements that return a jump, or run to their end."""
        found: list[ast.stmt] = []
        for i, node in enumerate(body):
            rest = list(body[i + 1 :])
            if isinstance(node, ast.Assert):
                node = _as_branch(node)
            if not isinstance(node, (ast.If, *_LOOPS, ast.With, ast.Try, ast.TryStar, ast.Match)):
                found += (located(each, node) for each in self._simple(node))
                continue
            if isinstance(node, ast.If) and (_always_jumps(node.body) or _always_jumps(node.orelse)):
                (node.orelse if _always_jumps(node.body) else node.body).extend(rest)
                rest = []
            jumps, live = _may_jump(node), live_before(rest, exits)
            before, jump = self._compound(node, exits._replace(end=live), jumps)
            if jumps and rest:
                site, (definition, name) = self._site(rest, live, exits), self._block(rest, exits)
                before, jump = before + definition, helper("then", site, jump, name)
            after = [] if jump is None else [ast.Return(jump) if jumps else ast.Expr(jump)]
            found += (located(each, node) for each in (*before, *after))
            if jumps or (isinstance(node, ast.If) and not rest):
                break
        return found

    def _simple(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.Return():
                return [ast.Return(helper("returning", node.value and self.expressions.visit(node.value)))]
            case ast.Break() | ast.Continue():
                return [ast.Return(helper("breaking" if isinstance(node, ast.Break) else "continuing"))]
            case ast.Global() | ast.Nonlocal():
                return [ast.Pass()]
            case ast.AugAssign(target=ast.Name(id=name)) if name in self.expressions.unsure:
                return [assign(name, helper("bound", load(name))), self.expressions.visit(node)]
        return [self.expressions.visit(node)]

    def _compound(self, node: Any, exits: Exits, jumps: bool) -> tuple[list[ast.stmt], ast.expr | None]:
        """Statements, and then the expression that gives the jump."""
        if isinstance(node, ast.If):
            entry = live_before(node.body, exits) | live_before(node.orelse, exits)
            site = self._site(node.body + node.orelse, entry, exits)
            (first, then), (second, otherwise) = self._block(node.body, exits), self._block(node.orelse, exits)
            return first + second, helper("if_", site, self.expressions.test(node.test), then, otherwise)
        if isinstance(node, _LOOPS):
            return self._loop(node, exits)
        declarations, name = self._declarations(bound_in([node])), f"<block {next(sites)}>"
        self._enclosing(node, exits)
        if not jumps:
            return [node], None
        return [define(name, (), [*declarations, node], is_part=True)], ast.Call(load(name), [], [])

    def _loop(self, node: ast.For | ast.While, exits: Exits) -> tuple[list[ast.stmt], ast.expr]:
        head, ended = live_at_head(node, exits), live_before(node.orelse, exits)
        inner, body = Exits(head, head, exits.end), node.body
        if isinstance(node, ast.For):
            body = [located(ast.Assign([node.target], load(_ITEM)), node), *body]
        # A step of a `while` ends with the test.
        entry, parts = live_before(body, inner), [*body, getattr(node, "test", ast.Pass())]
        site = self._site(parts, entry, Exits(entry | ended, head, exits.end), ended)
        ending = self._site(node.orelse, ended, exits)
        if isinstance(node, ast.For):
            name, first, steering = "for_", [], self.expressions.steps(node.iter)
        else:
            name, steering = "while_", load(f"<block {next(sites)}>")
            declarations, test = self._declarations(bound_in([node.test])), self.expressions.test(node.test)
            first = [define(steering.id, (), [*declarations, ast.Return(test)], is_part=True)]
        (second, step), (third, otherwise) = (
            self._block(body, inner, *[_ITEM] * (name == "for_")),
            self._block(node.orelse, exits),
        )
        return [*first, *second, *third], helper("after_loop", ending, helper(name, site, steering, step), otherwise)

    def _enclosing(self, node: Any, exits: Exits) -> None:
        """`with`, `try` and `match` stay what they are."""
        if isinstance(node, ast.With):
            node.items, node.body = list(map(self.expressions.visit, node.items)), self._sequence(node.body, exits)
            return
        if isinstance(node, ast.Match):
            node.subject = self.expressions.visit(node.subject)
            for case in node.cases:
                case.guard = case.guard and self.expressions.visit(case.guard)
                case.body = self._sequence(case.body, exits)
            return
        exits = exits._replace(end=exits.end | NONE.union(*map(read_in, node.orelse)))
        body = self._decided(node.body, exits) if node.orelse else self._sequence(node.body, exits)
        caught = ast.Tuple([each.type or load("BaseException") for each in node.handlers], ast.Load())
        trying = ast.With([ast.withitem(helper("trying", delayed(caught)))], body)
        node.body = [located(trying, node)] if node.handlers else body
        node.orelse, node.finalbody = self._sequence(node.orelse, exits), self._decided(node.finalbody, exits)
        for handler in node.handlers:
            handler.body = self._sequence(handler.body, exits)

    def _decided(self, body: list[ast.stmt], exits: Exits) -> list[ast.stmt]:
        """For a block after which Python itself must know whether it has jumped."""
        if not any(map(_may_jump, body)):
            return self._sequence(body, exits)
        definition, name = self._block(body, exits)
        jump = assign(_JUMP, helper("decided", ast.Call(name, [], [])))
        leave = ast.If(load(_JUMP), [ast.Return(load(_JUMP))], [])
        return [located(each, body[0]) for each in (*definition, jump, leave)]


def _as_branch(node: ast.Assert) -> Any:
    if not __debug__:
        return located(ast.Pass(), node)
    failure = ast.Raise(ast.Call(load("AssertionError"), [node.msg] if node.msg else [], []))
    return located(ast.If(ast.UnaryOp(ast.Not(), node.test), [failure], []), node)
