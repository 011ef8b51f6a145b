"""Making pieces of syntax. The names that are added are no identifiers, so they cannot meet one of the user's."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any, TypeVar

from tfc.frontend.core.bytecode import PART

N = TypeVar("N", bound=ast.AST)

HELPERS = "<tfc>"


def located(new: N, old: Any) -> N:
    """What has no line in `new` gets the first of `old`."""
    pending: list[Any] = [new]
    for node in pending:
        if "lineno" in node._attributes:
            if getattr(node, "lineno", None) is not None:
                continue
            node.lineno = node.end_lineno = old.lineno
            node.col_offset = node.end_col_offset = old.col_offset
        pending += ast.iter_child_nodes(node)
    return new


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assign(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def helper(name: str, *arguments: Any) -> ast.Call:
    """A call of a helper. Arguments that are no syntax are constants."""
    given = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in arguments]
    return ast.Call(ast.Attribute(load(HELPERS), name, ast.Load()), given, [])


def _parameters(names: Sequence[str], is_part: bool) -> ast.arguments:
    return ast.arguments([], list(map(ast.arg, names)), ast.arg(PART) if is_part else None, [], [], None, [])


def define(name: str, parameters: Sequence[str], body: list[ast.stmt], is_part: bool = False) -> ast.FunctionDef:
    # Parsed, since its fields differ between versions of Python.
    node: Any = ast.parse("def f(): pass").body[0]
    node.name, node.args, node.body, node.lineno = name, _parameters(parameters, is_part), body, None
    return node


def delayed(body: ast.expr, *parameters: str) -> ast.Lambda:
    return ast.Lambda(_parameters(parameters, True), body)


def parameters_of(arguments: ast.arguments) -> list[ast.arg]:
    every = (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, arguments.vararg, arguments.kwarg)
    return [each for each in every if each is not None]


def as_definition(node: ast.FunctionDef | ast.Lambda) -> ast.FunctionDef:
    """Without all that has been evaluated already: decorators, defaults and annotations."""
    bare = define("<function>", (), [ast.Return(node.body)] if isinstance(node, ast.Lambda) else node.body)
    bare.args = node.args
    bare.args.defaults, bare.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    for parameter in parameters_of(node.args):
        parameter.annotation = None
    return located(bare, node)
