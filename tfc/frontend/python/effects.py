"""Prints, logs, warnings and writes to files in a compiled loop or branch. They happen each time that it gets there."""

from __future__ import annotations

import functools
import io
import logging
import string
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import is_in_block
from tfc.frontend.debugging import printing
from tfc.frontend.debugging.callbacks import callback
from tfc.frontend.python.notes import is_staging, notes
from tfc.frontend.python.tracedness import lacks_value
from tfc.ir.errors import EffectError, TracerError

_LEVELS = ("debug", "info", "warning", "error", "critical", "log")
_SAVING = (np.save, np.savez, np.savez_compressed, np.savetxt)
_IDENTITIES = frozenset(map(id, (print, warnings.warn, *_SAVING, *(getattr(logging, level) for level in _LEVELS))))


class _Text(str):
    """A `template` for `str.format` or for `%`, with values that come as the program runs."""

    template: str
    values: tuple[Any, ...]
    is_percent: bool


def _only_shows(function: Any) -> bool:
    holder, name = getattr(function, "__self__", None), getattr(function, "__name__", None)
    if issubclass(type(holder), logging.Logger | io.IOBase):
        return name in (*_LEVELS, "write", "flush")
    return id(function) in _IDENTITIES


def _waits(function: Any, values: Any, needs_values: bool) -> bool:
    """Outside those bodies text is shown as the function is traced, with a description of each traced value."""
    if not is_staging() or not lacks_value(values):
        return False
    if _only_shows(function):
        return is_in_block() or (function is print and (needs_values or notes().has_compiled))
    if is_in_block():
        raise TracerError("this text needs a traced value, which has none yet", "Pass it to tfc.debug.callback.")
    return False


def _waiting(template: str, values: tuple[Any, ...], is_percent: bool) -> _Text:
    text = _Text(template)
    text.template, text.values, text.is_percent = template, values, is_percent
    return text


def text(function: Any, *pieces: Any) -> str:
    """An f-string that is passed to `function`. A piece is a string, or a value with its conversion and its format."""
    fields = [piece for piece in pieces if not isinstance(piece, str)]
    if not _waits(function, [value for value, _, _ in fields], any(spec and lacks_value(x) for x, _, spec in fields)):
        return "".join(x if isinstance(x, str) else format(_CONVERSIONS[x[1]](x[0]), x[2]) for x in pieces)
    parts = (
        x.replace("{", "{{").replace("}", "}}")
        if isinstance(x, str)
        else f"{{{'!' + chr(x[1]) if x[1] > 0 else ''}:{x[2]}}}"
        for x in pieces
    )
    return _waiting("".join(parts), tuple(value for value, _, _ in fields), False)


_CONVERSIONS: dict[int, Callable[[Any], Any]] = {-1: lambda x: x, ord("s"): str, ord("r"): repr, ord("a"): ascii}


def formatted(function: Any, template: str, is_percent: bool, values: Any) -> str:
    """`template % values` or `template.format(*values)`, likewise."""
    needs_values = "%" in template.replace("%s", "").replace("%r", "") if is_percent else ":" in template
    if _waits(function, values, needs_values):
        return _waiting(template, values if isinstance(values, tuple) else (values,), is_percent)
    if is_percent and _only_shows(function):  # `%f` would ask for a float, which has no derivative.
        values = tuple(map(_as_shown, values)) if isinstance(values, tuple) else _as_shown(values)
    return template % values if is_percent else template.format(*values)


def _as_shown(x: Any) -> Any:
    return x._data[()] if isinstance(x, Array) and x._trace is not None and x._data is not None else x


def deferred(function: Any) -> Any:
    """None for any other function."""
    is_due = _only_shows(function) and is_staging() and (is_in_block() or function in (print, *_SAVING))
    return functools.partial(_show, function) if is_due else None


def _show(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    texts = {i: x for i, x in enumerate(args) if type(x) is _Text}
    is_own = any(
        id(x) in notes().births
        for x in (getattr(function, "__self__", None), *args, *kwargs.values())
        if isinstance(x, io.IOBase)
    )
    if is_own and (is_in_block() or texts):
        message = "this writes to a file that the function has opened, and may close or read before compiled code runs"
        raise EffectError(message, "Open it outside the function, or write in tfc.debug.callback.")
    has_to_wait = lacks_value((*args, *kwargs.values())) and (notes().has_compiled or function is not print)
    if not (is_in_block() or texts or has_to_wait or (notes().shows_later and not is_own)):
        return function(*args, **kwargs)
    notes().shows_later = True
    if function is print and kwargs.keys() <= {"flush"} and not any(x.is_percent for x in texts.values()):
        # Unlike a callback, this can be stored in an artefact.
        template = " ".join(x.template if type(x) is _Text else "{}" for x in args)
        if all(_is_numbered_in_turn(x.template) for x in texts.values()):
            return printing.print(template, *(v for x in args for v in (x.values if type(x) is _Text else [x])))
    forms = tuple((i, x.template, x.is_percent) for i, x in texts.items())
    return callback(_replayer(function, forms), *(x.values if type(x) is _Text else x for x in args), **kwargs)


def _is_numbered_in_turn(template: str) -> bool:
    return not any(name for _, name, _, _ in string.Formatter().parse(template))


@functools.lru_cache(1 << 8)
def _replayer(function: Callable[..., Any], forms: tuple[tuple[int, str, bool], ...]) -> Callable[..., None]:
    """The same object for each trace, so that those can share a program."""

    def replay(*args: Any, **kwargs: Any) -> None:
        given = list(args)
        for i, template, is_percent in forms:
            given[i] = template % args[i] if is_percent else template.format(*args[i])
        function(*given, **kwargs)

    return replay
