"""`tfc.debug.print`. All that is known while tracing goes into a template, so that an artefact needs no Python."""

from __future__ import annotations

import re
import string
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.conversion import result_type
from tfc.frontend.debugging.observing import is_number, is_operand, observe
from tfc.ir import ops
from tfc.ir.errors import ArgumentError, DTypeError, Error
from tfc.ir.ops.debugging import format_array

_HINT = 'Write tfc.debug.print("x = {}, y = {y:.3f}", x, y=y), without an f before the string.'
# A noncharacter of Unicode, which no text holds. It stands on both sides of a field while the text is put together.
_MARK = "\ufdd0"


class _Field:
    """It stands for an operand in a container, which writes it where the value belongs."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __repr__(self) -> str:
        return f"{_MARK}{self._text}{_MARK}"


class _Template(string.Formatter):
    def __init__(self, text: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.operands: list[Any] = []
        self._conversion, self._depth = "", 0
        parts = self.vformat(text, args, kwargs).encode(errors="backslashreplace").decode().split(_MARK)
        self.text = "".join(f"{{{x}}}" if i % 2 else re.sub("[{}]", r"\g<0>\g<0>", x) for i, x in enumerate(parts))

    def _field(self, leaf: Any, suffix: str = "") -> _Field:
        self.operands.append(leaf)
        return _Field(f"{len(self.operands) - 1}{suffix}")

    def parse(self, format_string: str) -> Any:
        """It is called again for the fields inside a format, such as a width, whose values are needed now."""
        self._depth += 1
        yield from super().parse(format_string)
        self._depth -= 1

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        if conversion not in (None, "r", "s", "a"):
            raise ValueError(f"unknown conversion !{conversion}")
        return value, conversion

    def format_field(self, value: tuple[Any, str | None], format_spec: str) -> str:
        tree, conversion = value
        if self._depth > 1:
            return format(tree.__index__() if hasattr(tree, "__index__") else tree, format_spec)
        if is_operand(tree):
            conversion = "s" if conversion and is_number(tree) else conversion
            # So that a format which does not suit the dtype fails here, and not in the middle of a run.
            format("", format_spec) if conversion else format_array(np.zeros((), result_type(tree)), format_spec)
            return repr(self._field(tree, f"{'!' + conversion if conversion else ''}:{format_spec}"))
        leaves, structure = pytrees.flatten(tree)
        if any(map(is_operand, leaves)):
            if format_spec:
                raise ValueError(f"a {type(tree).__name__} takes no format such as {format_spec!r}")
            return str(structure.unflatten(self._field(x) if is_operand(x) else x for x in leaves))
        return format(super().convert_field(tree, conversion), format_spec)

    def check_unused_args(self, used_args: set[int | str], args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        if unused := [key for key in (*range(len(args)), *kwargs) if key not in used_args]:
            raise ValueError(f"it has no field for argument {unused[0]!r}")


def print(fmt: str, /, *args: Any, ordered: bool = False, partitioned: bool = False, **kwargs: Any) -> None:
    """Print `fmt.format(*args, **kwargs)` each time that the program gets here, from compiled code too.

    Prints are always in order, so `ordered` and `partitioned` are needed for nothing, and are here for JAX's code.
    """
    if not isinstance(fmt, str):
        raise DTypeError(f"tfc.debug.print takes a format string first, not a {type(fmt).__name__}", _HINT)
    try:
        template = _Template(fmt, args, kwargs)
    except Error:
        raise
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        problem = f"nothing is given for a field ({error})" if isinstance(error, LookupError) else error
        raise ArgumentError(f"the format {fmt!r} does not fit its arguments: {problem}", _HINT) from None
    observe(ops.print_, template.operands, template=template.text)
