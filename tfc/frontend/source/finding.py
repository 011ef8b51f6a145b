"""The syntax tree of a function. A file may have been edited since it was imported, so the bytecode must agree."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import functools
import linecache
import sys
import warnings
from collections.abc import Hashable, Iterator
from types import CodeType
from typing import Any, NamedTuple

from tfc.frontend.source.syntax import HELPERS, as_definition, define, located

_FUTURE = __future__.annotations.compiler_flag
# These depend on what else the module holds, such as its imports.
_INCIDENTAL = frozenset({"PUSH_NULL", "EXTENDED_ARG", "NOP", "COPY_FREE_VARS"})


class Definition(NamedTuple):
    node: ast.FunctionDef
    # Of the class around it, by which Python renames private names.
    class_name: str

    def compiled(self, like: CodeType) -> CodeType:
        """With the free variables of `like`, and one for the helpers."""
        module: Any = ast.parse(f"class {self.class_name}: pass" if self.class_name else "")
        around = located(define("<around>", [*like.co_freevars, HELPERS], [self.node]), self.node)
        (module.body[0] if self.class_name else module).body = [around]
        with warnings.catch_warnings(action="ignore"):  # The import has given them.
            code = compile(module, like.co_filename, "exec", like.co_flags & _FUTURE, dont_inherit=True)
        for _ in range(3 if self.class_name else 2):
            code = next(constant for constant in code.co_consts if isinstance(constant, CodeType))
        return code


def find(code: CodeType, namespace: dict[str, Any]) -> Definition | None:
    linecache.checkcache(code.co_filename)
    for node, class_name in _definitions(_text_of(code.co_filename, namespace)).get(code.co_firstlineno, ()):
        if getattr(node, "name", "<lambda>") == code.co_name:
            found = Definition(as_definition(copy.deepcopy(node)), class_name)
            try:
                if _agree(found.compiled(code), code, node):
                    return found
            except SyntaxError:  # Its `nonlocal` names another variable.
                continue
    return None


def _text_of(file: str, namespace: dict[str, Any]) -> str:
    if file == "<string>" and sys.argv[:1] == ["-c"]:
        return sys.orig_argv[-len(sys.argv)]
    return "".join(linecache.getlines(file, namespace))


@functools.lru_cache(16)
def _definitions(text: str) -> dict[int, list[tuple[ast.FunctionDef | ast.Lambda, str]]]:
    """By their first lines, each with the name of the class around it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            pending: list[tuple[ast.AST, str]] = [(ast.parse(text), "")]
    except (SyntaxError, ValueError):
        return {}
    found: dict[int, list[tuple[ast.FunctionDef | ast.Lambda, str]]] = {}
    for node, class_name in pending:
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            line = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            found.setdefault(line, []).append((node, class_name))
        inner = node.name if isinstance(node, ast.ClassDef) else class_name
        pending += ((child, inner) for child in ast.iter_child_nodes(node))
    return found


def _agree(found: CodeType, code: CodeType, node: ast.AST) -> bool:
    if not any("@pytest_ar" in each.co_names for each in codes_in(code)):
        return _outline(found) == _outline(code)
    # pytest compiles `assert` in its own way, which moves the jumps too.
    asserts = (each for each in ast.walk(node) if isinstance(each, ast.Assert))
    skipped = {line for each in asserts for line in range(each.lineno, (each.end_lineno or 0) + 1)}
    return _mentions(found, skipped) == _mentions(code, skipped)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def _meaning(step: dis.Instruction) -> Hashable:
    name, value = step.opname.replace("LOAD_METHOD", "LOAD_ATTR"), step.argval
    if isinstance(value, CodeType):
        return name, _outline(value)
    if step.opname == "KW_NAMES":
        return name
    is_qualified_name = isinstance(value, str) and "<locals>" in value
    return name, "" if is_qualified_name else repr(sorted(map(repr, value)) if type(value) is frozenset else value)


def _outline(code: CodeType) -> Hashable:
    steps, positions = list[dis.Instruction](), dict[int, int]()
    for step in dis.get_instructions(code):
        positions[step.offset] = len(steps)
        steps += [step] * (step.opname not in _INCIDENTAL)
    keywords = [code.co_consts[step.arg or 0] for step in steps if step.opname == "KW_NAMES"]
    meanings = (
        (step.opname, positions[step.argval]) if step.opcode in dis.hasjrel else _meaning(step) for step in steps
    )
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], *keywords, *meanings


def _mentions(code: CodeType, skipped: set[int]) -> set[Hashable]:
    return {
        (step.positions.lineno, _meaning(step))
        for each in codes_in(code)
        for step in dis.get_instructions(each)
        if step.positions and step.positions.lineno and step.positions.lineno not in skipped
        if step.opname not in _INCIDENTAL and step.opcode not in dis.hasjrel
        if step.argval is not None and not isinstance(step.argval, CodeType)
    }
