"""The Python source of a recipe, which is straight-line code: a loop over its steps would cost more than they do."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array, Tracer, Variable
from tfc.frontend.core.bind import value_in
from tfc.frontend.core.journal import Unrepeatable
from tfc.frontend.core.nodes import Node, Output
from tfc.frontend.core.trace import current_trace
from tfc.frontend.mutation.memory import Memory, Place, place_of
from tfc.ir.direct import quiet_context
from tfc.ir.source import user_line

# From the positional arguments of a call and its keywords, to the result. None leaves the call to the function.
Recipe = Callable[[tuple[Any, ...], dict[str, Any]], Any]

_NAMED = (Array, Tracer, Variable, Node, Output, Memory, Place, place_of, value_in, user_line, np.array, np.asarray)
_GLOBALS: dict[str, Any] = {each.__name__: each for each in _NAMED} | {
    "__name__": __name__,
    "current_trace": current_trace,
    "quiet_context": quiet_context,
    "new_object": object.__new__,
    "new_tuple": tuple.__new__,
}


def require(is_repeatable: object) -> None:
    if not is_repeatable:
        raise Unrepeatable


class Source:
    """Constants are no part of the text, so recipes that differ only in those share their code."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._constants: list[Any] = []
        self._numbers = itertools.count()

    def constant(self, value: Any) -> str:
        if value is None or type(value) is bool:
            return repr(value)
        self._constants.append(value)
        return f"k{len(self._constants) - 1}"

    def line(self, *statements: str) -> None:
        self._lines += statements

    def assign(self, expression: str) -> str:
        self.line(f"{(name := f'v{next(self._numbers)}')} = {expression}")
        return name

    def recipe(self) -> Recipe:
        parameters = ", ".join(f"k{i}" for i in range(len(self._constants)))
        body = "".join(f"\n  {line}" for line in self._lines)
        return _compiled(f"def make({parameters}):\n def recipe(args, kwargs):{body}\n return recipe")(*self._constants)


@functools.lru_cache(1 << 10)
def _compiled(text: str) -> Callable[..., Recipe]:
    defined: dict[str, Any] = {}
    # By the name of its file, a frame is known to be tfc's, and is not blamed in an error.
    exec(compile(text, f"{__file__} <recipe>", "exec"), _GLOBALS, defined)
    return defined["make"]
