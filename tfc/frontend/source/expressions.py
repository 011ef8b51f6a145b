"""Expressions that Python or NumPy would evaluate without asking tfc."""

from __future__ import annotations

import ast
import copy
import itertools
from collections.abc import Callable
from typing import Any

from tfc.frontend.source.syntax import delayed, helper, load, located
from tfc.frontend.source.variables import Names, is_none

# Each names one place in the source.
sites = itertools.count()
# What tfc finds in bytecode by these names must stay there, and the last looks at the frame that calls it.
_LEFT_ALONE = frozenset({"getattr", "hasattr", "isinstance", "type", "super"})
_SHOWING = frozenset(
    {"print", "write", "warn", "debug", "info", "warning", "error", "critical", "save", "savez", "savetxt"}
)
_SUM, _ITEM = "<sum>", "<item>"
_BOUND_TO_A_SCOPE = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)
_MAY_BE_NEW_ARRAYS = (ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Subscript, ast.Attribute)


def _can_wait(*nodes: ast.expr) -> bool:
    """Whether they mean the same inside a lambda."""
    return not any(isinstance(each, _BOUND_TO_A_SCOPE) for node in nodes for each in ast.walk(node))


def _is_bool(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is bool


class Expressions(ast.NodeTransformer):
    """`unsure` are the variables that may have a value on some ways only. `instance` is a method's first parameter."""

    def __init__(self, unsure: Names, instance: str | None, define: Callable[[Any], ast.AST]) -> None:
        self.unsure, self._instance = unsure, instance
        self.visit_FunctionDef = self.visit_Lambda = define  # type: ignore[method-assign,assignment]

    def visit(self, node: Any) -> Any:
        new = self._operand(node)
        if not isinstance(node, _MAY_BE_NEW_ARRAYS) or not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
            return new
        # Most attributes and plain subscripts give what was there already.
        is_old = isinstance(node, ast.Attribute) and node.attr not in ("T", "real", "imag")
        is_old |= isinstance(node, ast.Subscript) and _is_named_entry(node)
        return new if is_old else located(helper("made", next(sites), new), node)

    def _operand(self, node: Any) -> Any:
        """For a value that nothing keeps."""
        new = super().visit(node)
        return located(new, node) if new is not node else new

    def test(self, node: ast.expr) -> ast.expr:
        """For an expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp) and _can_wait(*node.values[1:]):
            return self._chained(node, list(map(self.test, node.values)))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return located(helper("not_", self.test(node.operand)), node)
        return located(helper("truth", self._operand(node)), node)

    def steps(self, node: ast.expr) -> ast.expr:
        """For what a `for` goes through."""
        if not isinstance(node, ast.Call) or (isinstance(node.func, ast.Name) and node.func.id in _LEFT_ALONE):
            return self.visit(node)
        is_adapter = isinstance(node.func, ast.Name) and node.func.id in ("enumerate", "zip", "reversed")
        node.func = located(helper("steps", self._operand(node.func)), node)
        node.args = [self.steps(each) if is_adapter else self.visit(each) for each in node.args]
        node.keywords = list(map(self.visit, node.keywords))
        return node

    def _chained(self, node: ast.BoolOp, values: list[ast.expr]) -> ast.expr:
        name, result = "and_" if isinstance(node.op, ast.And) else "or_", values[-1]
        for value in reversed(values[:-1]):
            result = helper(name, value, delayed(result))
        return located(result, node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        if not _can_wait(*node.values[1:]):
            return self.generic_visit(node)
        return self._chained(node, list(map(self.visit, node.values)))

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if not _can_wait(node.body, node.orelse):
            return self.generic_visit(node)
        return helper("choose", self.test(node.test), delayed(self.visit(node.body)), delayed(self.visit(node.orelse)))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return self.test(node)
        node.operand = self._operand(node.operand)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        node.left, node.right = self._operand(node.left), self._operand(node.right)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        match node:
            case ast.Compare(ast.Name() | ast.Subscript() as left, [ast.Is() | ast.IsNot() as test], [other]):
                if is_none(other):
                    found = helper("is_none", left if isinstance(left, ast.Name) else self._operand(left))
                    return found if isinstance(test, ast.Is) else helper("not_", found)
        if node.ops[1:] and not _can_wait(*node.comparators[1:]):
            return self.generic_visit(node)
        return self._compared(self._operand(node.left), node.ops, list(map(self._operand, node.comparators)))

    def _compared(self, left: ast.expr, operators: list[ast.cmpop], others: list[ast.expr]) -> ast.expr:
        if operators[1:]:
            first = self._compared(load("<left>"), operators[:1], [load("<middle>")])
            rest = self._compared(load("<middle>"), operators[1:], others[1:])
            return ast.Call(delayed(helper("and_", first, delayed(rest)), "<left>", "<middle>"), [left, others[0]], [])
        (operator,), (right,) = operators, others
        if isinstance(operator, ast.In | ast.NotIn):
            found = helper("is_in", left, right)
        elif isinstance(operator, ast.Is | ast.IsNot) and _is_bool(right):
            found = helper("is_bool", left, right)
        else:
            return ast.Compare(left, operators, others)
        return helper("not_", found) if isinstance(operator, ast.NotIn | ast.IsNot) else found

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("sum"), [ast.GeneratorExp() | ast.ListComp() as terms, *start], []):
                if len(start) < 2 and _can_wait(terms) and not any(isinstance(x, ast.Starred) for x in start):
                    loop = self._summed(copy.deepcopy(terms), self.visit(copy.deepcopy(start[0])) if start else 0)
                    return ast.IfExp(helper("is_built_in", load("sum"), "sum"), loop, self._call(node))
            case ast.Call(ast.Name("any" | "all" as name), [ast.GeneratorExp() as tests], []) if _can_wait(tests):
                loop = self._searched(name, copy.deepcopy(tests))
                return ast.IfExp(helper("is_built_in", load(name), name), loop, self._call(node))
        return self._call(node)

    def _summed(self, terms: ast.GeneratorExp | ast.ListComp, start: Any) -> ast.expr:
        clause, *inner = terms.generators
        total: ast.expr = ast.BinOp(load(_SUM), ast.Add(), terms.elt)
        if inner:
            total = ast.Call(load("sum"), [ast.GeneratorExp(terms.elt, inner), load(_SUM)], [])
        step = delayed(self._for_one(clause, total, load(_SUM)), _SUM, _ITEM)
        return helper("fold", next(sites), bool(inner), self.steps(clause.iter), step, start)

    def _searched(self, name: str, tests: ast.GeneratorExp) -> ast.expr:
        clause, *inner = tests.generators
        test = ast.Call(load(name), [ast.GeneratorExp(tests.elt, inner)], []) if inner else tests.elt
        step = delayed(
            self._for_one(clause, ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), test)), ast.Constant(name == "all")),
            _ITEM,
        )
        return helper("search", next(sites), bool(inner), self.steps(clause.iter), step, name == "any")

    def _for_one(self, clause: ast.comprehension, value: ast.expr, if_skipped: ast.expr) -> ast.expr:
        """A comprehension of one item binds the variables of a step."""
        for condition in reversed(clause.ifs):
            value = ast.IfExp(condition, value, copy.copy(if_skipped))
        one = ast.comprehension(clause.target, ast.Tuple([load(_ITEM)], ast.Load()), [], 0)
        return ast.Subscript(ast.ListComp(self.visit(located(value, clause.iter)), [one]), ast.Constant(0), ast.Load())

    def _call(self, node: ast.Call) -> ast.expr:
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        if name == "super" and not node.args and self._instance:  # A part of a method has no instance of its own.
            node.args = [located(load(each), node) for each in ("__class__", self._instance)]
        shower = copy.deepcopy(node.func) if _may_show(node.func) else None
        if name not in _LEFT_ALONE:
            node.func = located(helper("call", self._operand(node.func)), node)
        node.args = [self._text(shower, each) if shower else self.visit(each) for each in node.args]
        node.keywords = list(map(self.visit, node.keywords))
        return node

    def _text(self, shower: ast.expr, node: ast.expr) -> ast.expr:
        """Text that is shown may have to wait for its values."""
        match node:
            case ast.BinOp(ast.Constant(str(template)), ast.Mod(), values) if not isinstance(values, ast.Dict):
                return located(helper("formatted", shower, template, True, self.visit(values)), node)
            case ast.Call(ast.Attribute(ast.Constant(str(template)), "format"), arguments, []):
                values = ast.Tuple(list(map(self.visit, arguments)), ast.Load())
                return located(helper("formatted", shower, template, False, values), node)
        if (parts := _joined(node)) is None:
            return self.visit(node)
        pieces = [
            ast.Tuple(
                [self.visit(x.value), ast.Constant(x.conversion), self.visit(x.format_spec or ast.Constant(""))],
                ast.Load(),
            )
            if isinstance(x, ast.FormattedValue)
            else x
            for x in (located(each, node) for each in parts)
        ]
        return located(helper("text", shower, *pieces), node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        node.value, node.slice = self.visit(node.value), self.visit(node.slice)
        if not isinstance(node.ctx, ast.Del) and not _is_named_entry(node):
            node.value = located(helper("indexed", node.value), node)
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return helper("bound", node) if isinstance(node.ctx, ast.Load) and node.id in self.unsure else node

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        if node.exc is not None and _can_wait(node.exc):
            node.exc = located(helper("raised", delayed(self.visit(node.exc))), node)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        """A variable with an annotation cannot be shared with a part of the function."""
        return ast.Assign([self.visit(node.target)], self.visit(node.value)) if node.value else ast.Pass()

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        """Its methods are converted when they are called. A lambda could not see its variables."""
        return node

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.AST:
        return node

    def visit_match_case(self, node: ast.match_case) -> ast.AST:
        node.guard, node.body = node.guard and self.visit(node.guard), list(map(self.visit, node.body))
        return node


def _joined(node: ast.expr) -> list[ast.expr] | None:
    """The pieces of an f-string, or of a sum of strings such as `"x = " + str(x)`."""
    match node:
        case ast.JoinedStr(values):
            return values
        case ast.Constant(str()):
            return [node]
        case ast.Call(ast.Name("str"), [value], []) if not isinstance(value, ast.Starred):
            return [ast.FormattedValue(value, ord("s"), None)]
        case ast.BinOp(left, ast.Add(), right):
            first, second = _joined(left), _joined(right)
            return None if first is None or second is None else first + second
    return None


def _may_show(function: ast.expr) -> bool:
    """It is evaluated once more for each text, so it must be a plain name."""
    root = function
    while isinstance(root, ast.Attribute):
        root = root.value
    return isinstance(root, ast.Name) and getattr(function, "attr", root.id) in _SHOWING


def _is_named_entry(node: ast.Subscript) -> bool:
    return isinstance(node.slice, ast.Constant) and isinstance(node.slice.value, str)
