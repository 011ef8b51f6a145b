"""Learning a recipe: the function runs on stand-ins for its arguments, and a journal notes what it does."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array, Tracer, Variable
from tfc.frontend.core.journal import MAX_ELEMENTS, Journal, Unrepeatable, active_journal
from tfc.frontend.core.nodes import Tape, is_recording, leaf
from tfc.frontend.recipes.looks import INEXACT_NUMBERS, OTHER
from tfc.frontend.recipes.source import Recipe, require
from tfc.frontend.recipes.writing import write_recipe
from tfc.ir.types import DTYPE_NAMES
from tfc.runtime.device import CPU

Look = Callable[..., Hashable]


class _StandIns:
    """Arguments that look like those of a call. They share nothing with them or with each other, except `real` data.

    A tracer's stand-in is a variable, since the tape notes the same ops.
    """

    def __init__(self, look: Look, args: tuple[Any, ...], kwargs: dict[str, Any], real: bool) -> None:
        self._look, self._real, self._tape = look, real, Tape(None)
        # Those whose values are no part of their looks, by the expressions that find them in a call.
        self.operands: dict[str, Any] = {}
        self.kinds: set[type] = set()
        self.args = tuple(self._of(x, f"args[{i}]") for i, x in enumerate(args))
        self.kwargs = {name: self._of(x, f"kwargs[{name!r}]") for name, x in kwargs.items()}

    def _of(self, x: Any, path: str, depth: int = 0) -> Any:
        kind, look = type(x), self._look(x, depth)
        require(look is not OTHER)
        if kind is tuple or kind is list:
            return kind(self._of(item, f"{path}[{i}]", depth + 1) for i, item in enumerate(x))
        if kind is slice:
            require(all(part is None or type(part) is int for part in (x.start, x.stop, x.step)))
        elif isinstance(x, Array):
            x = self.operands[path] = self._array(x)
        elif kind is np.ndarray:
            require(
                x.size <= MAX_ELEMENTS and x.dtype in DTYPE_NAMES and (ones := np.ones_like(x)).strides == x.strides
            )
            x = self.operands[path] = x if self._real else ones
        elif kind in INEXACT_NUMBERS and look is kind:
            x = self.operands[path] = x if self._real else kind("1.5")  # A new object each time.
        return x

    def _array(self, x: Any) -> Array:
        require(x._host.size <= MAX_ELEMENTS and x._device in (None, CPU))
        data = x._host if self._real else np.ones(x._host.shape, x.dtype)
        if type(x) is Array:
            made = Array(data, device=x._device)
        else:
            made = Variable(data, leaf(x._type, data), self._tape, device=x._device)
            self.kinds.add(type(x))
        made._strides = x._strides
        return made


def learn(function: Callable[..., Any], look: Look, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Recipe | None:
    """None if what the function does follows from more than the looks of its arguments."""
    try:
        return contextvars.Context().run(_learn, function, look, args, kwargs, is_recording.get())
    except (Unrepeatable, Exception):  # The stand-ins may be outside the function's domain.
        return None


def _learn(function: Callable[..., Any], look: Look, args: Any, kwargs: Any, records: bool) -> Recipe:
    is_recording.set(records)
    np.seterr(all="raise")  # A recipe would lose a warning of the function's own.
    given = _StandIns(look, args, kwargs, real=False)
    require(len(given.kinds) <= 1)
    token = active_journal.set(journal := Journal())
    result = function(*given.args, **given.kwargs)
    recipe = write_recipe(journal, given.operands, given.args, result, in_trace=False)
    # The journal saw other values. So if anything was computed behind its back, the two differ on the real ones.
    first, second = (_StandIns(look, args, kwargs, real=True) for _ in range(2))
    expected = function(*first.args, **first.kwargs)
    active_journal.reset(token)
    require(_facts(recipe(second.args, second.kwargs)) == _facts(expected))
    return write_recipe(journal, given.operands, given.args, result, in_trace=True) if Tracer in given.kinds else recipe


def _facts(x: Any) -> tuple[Any, ...]:
    return type(x), x._type, x._host.dtype, x._host.shape, x._host.tobytes(), x._strides, x._device
