"""A function, with its code rewritten. It keeps its variables, its name and its lines."""

from __future__ import annotations

from types import CellType, CodeType, FunctionType

from tfc.frontend.core.bytecode import is_part, parts_of
from tfc.frontend.core.lru import BoundedCache, CacheLimits
from tfc.frontend.source.finding import find
from tfc.frontend.source.statements import rewritten
from tfc.frontend.source.syntax import HELPERS

_codes = BoundedCache[CodeType](CacheLimits(1 << 12, 1))


def converted(function: FunctionType, helpers: CellType) -> FunctionType:
    """`function` itself, if it has been converted already or its source cannot be found."""
    old = function.__code__
    if HELPERS in old.co_freevars:
        return function
    # Equal code may come from several files.
    code = _codes.get((old, old.co_filename, old.co_qualname), lambda: _converted_code(function))
    if HELPERS not in code.co_freevars:
        return function
    cells = dict(zip(old.co_freevars, function.__closure__ or ())) | {HELPERS: helpers}
    closure = tuple(cells[name] for name in code.co_freevars)
    new = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, closure)
    new.__kwdefaults__, new.__qualname__ = function.__kwdefaults__, function.__qualname__
    return new


def _converted_code(function: FunctionType) -> CodeType:
    old = function.__code__
    try:
        if (definition := find(old, function.__globals__)) is None:
            return old
        code = definition._replace(node=rewritten(definition.node)).compiled(old)
    except RecursionError:  # A generated formula may have thousands of terms.
        return old
    return _named(code, old.co_name, old.co_qualname, _names_with_parts(code))


def _names_with_parts(code: CodeType) -> frozenset[str]:
    return frozenset(code.co_names).union(*(part.co_names for part in parts_of(code)))


def _named(code: CodeType, name: str, qualified: str, names: frozenset[str]) -> CodeType:
    """A part passes for its function, in tracebacks and wherever tfc asks which names a function uses."""

    def inner(each: CodeType) -> CodeType:
        if is_part(each):
            return _named(each, name, qualified, names)
        return _named(each, each.co_name, f"{qualified}.<locals>.{each.co_name}", _names_with_parts(each))

    constants = tuple(inner(each) if isinstance(each, CodeType) else each for each in code.co_consts)
    every = (*code.co_names, *sorted(names.difference(code.co_names)))
    return code.replace(co_name=name, co_qualname=qualified, co_consts=constants, co_names=every)
