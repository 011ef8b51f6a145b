"""Reading sizes and relations from text, in Python's expression syntax."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Iterable
from functools import lru_cache, reduce
from itertools import accumulate
from typing import Any

from tfc.ir import dims, relations
from tfc.ir.dims import Dim, Shape
from tfc.ir.errors import Error, LimitError, SignatureError
from tfc.ir.relations import Relation

_HINT = "A size is made of integers, names, + - * // %, min and max, as in 2*n + 1."


def _dividing(function: Callable[[Any, Any], Dim]) -> Callable[[Dim, Dim], Dim]:
    def checked(a: Dim, b: Dim) -> Dim:
        if b == 0:
            raise SignatureError(f"the size {a} is divided by zero", _HINT)
        return function(a, b)

    return checked


_OPERATORS: dict[type, Callable[[Any, Any], Dim]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: _dividing(operator.floordiv),
    ast.Mod: _dividing(operator.mod),
}
_FUNCTIONS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "min": dims.minimum,
    "max": dims.maximum,
    "floordiv": _OPERATORS[ast.FloorDiv],
    "broadcast": dims.broadcast,
}
_RELATIONS = {"eq": relations.equal, "ne": relations.unequal, "le": relations.at_most}


def _fitting(size: Dim) -> Dim:
    operands = [operand for monomial, _ in dims.terms(size) for atom in monomial for operand in atom.operands]
    if any(abs(coefficient) >= 2**63 for part in (size, *operands) for _, coefficient in dims.terms(part)):
        raise LimitError("a size must fit in 64 bits", _HINT)
    return size


def _size(node: ast.expr) -> Dim:
    # A long sum leans to the left, deeper than Python can recurse.
    steps = []
    while isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        steps.append((_OPERATORS[type(node.op)], node.right))
        node = node.left
    size = _fitting(_operand(node))
    for function, right in reversed(steps):
        size = _fitting(function(size, _size(right)))
    return size


def _operand(node: ast.expr) -> Dim:
    match node:
        case ast.Constant(value=int(value)) if not isinstance(value, bool):
            return value
        case ast.Name(id=name):
            return dims.symbol(name)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_size(operand)
        case ast.Call(func=ast.Name(id=name), args=[_, _, *_] as args, keywords=[]) if name in _FUNCTIONS:
            return reduce(_FUNCTIONS[name], map(_size, args))
    raise SignatureError(f"{ast.unparse(node)!r} is not a size", _HINT)


@lru_cache(maxsize=1 << 12)
def parse_shape(text: str) -> Shape:
    """Sizes separated by commas, as in `n, 2*m + 1`."""
    try:
        brackets = accumulate((character == "(") - (character == ")") for character in text)
        if len(text) > dims.MAX_TEXT or max(brackets, default=0) > 2 * dims.MAX_DEPTH:
            raise RecursionError
        match ast.parse(f"[{text}]", mode="eval").body:
            case ast.List(elts=sizes) if "#" not in text:
                return tuple(map(_size, sizes))
    except (RecursionError, MemoryError):
        raise LimitError("a size is too long or too deeply nested to read", _HINT) from None
    except Error:
        raise
    except (SyntaxError, ValueError):
        pass
    raise SignatureError(f"cannot read the sizes {text!r}", _HINT)


def parse_dim(text: str) -> Dim:
    match parse_shape(text):
        case (size,):
            return size
    raise SignatureError(f"{text!r} is not one size", _HINT)


def format_shape(shape: Shape) -> str:
    return ", ".join(map(str, shape))


def parse_relation(text: str) -> Relation:
    """`eq(a, b)`, `ne(a, b)` or `le(a, b)`: MLIR does not allow a bare `<` in an attribute."""
    kind, _, rest = text.partition("(")
    if kind not in _RELATIONS or not rest.endswith(")") or len(sides := parse_shape(rest[:-1])) != 2:
        raise SignatureError(f"{text!r} is not a relation", "Write eq(a, b), ne(a, b) or le(a, b).")
    return _RELATIONS[kind](*sides)


def format_shapes(shapes: Iterable[Shape]) -> str:
    return ", ".join(f"[{format_shape(shape)}]" for shape in shapes)


def parse_shapes(text: str) -> tuple[Shape, ...]:
    """As in `[n, 3], [], [k]`."""
    return tuple(map(parse_shape, re.findall(r"\[(.*?)\]", text)))


def format_relation(relation: Relation) -> str:
    return f"{relation.kind}({relation.left}, {relation.right})"
