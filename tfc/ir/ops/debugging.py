"""Ops that show values to the user, and the one that says where a NaN was made. None has a result."""

from __future__ import annotations

import json
import string
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

import numpy as np

from tfc.ir.contexts import holding
from tfc.ir.errors import NanError
from tfc.ir.interface import fill_in
from tfc.ir.ops.custom import HostFunction
from tfc.ir.ops.definition import defop, require
from tfc.ir.source import SourceLine
from tfc.ir.types import INT64, TensorType

IN_A_RESULT = "which reached a result"
_are_provisional = ContextVar("results_are_provisional", default=False)
_NAN_HINT = "Its operands had no NaN. Look for a value outside its domain, or for 0 / 0, inf - inf or 0 * inf."


def format_array(array: np.ndarray, spec: str) -> str:
    """NumPy takes a format only for a scalar. Here it applies to each element."""
    if not spec:
        return str(array)
    if not array.ndim:
        return format(array.item(), spec)
    formatter: Any = {"all": lambda x: format(x.item(), spec)}
    return np.array2string(array, formatter=formatter)


class _ArrayFormatter(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        return format_array(value, format_spec) if isinstance(value, np.ndarray) else format(value, format_spec)


@defop("print", effect=True, library=True)
def print_(*shown: TensorType, template: str) -> list[TensorType]:
    """Write a line to standard output. The operands fill `{0}`, `{1:.3f}` and so on in the template."""
    return []


@print_.reference
def _(*shown: np.ndarray, template: str) -> list[np.ndarray]:
    # One write, so that the lines of two threads do not mix.
    print(_ArrayFormatter().vformat(template, shown, {}) + "\n", end="", flush=True)
    return []


@defop(effect=True)
def callback(*shown: TensorType, function: HostFunction) -> list[TensorType]:
    """Call a Python function for its effects."""
    return []


callback.reference(lambda *shown, function: function(shown, "{}", []))

# Unlike a check, each must run exactly as often as the program says.
OBSERVERS = (print_, callback)


@defop(effect=True, library=True)
def blame(site: TensorType, *shown: TensorType, sites: str, outcome: str) -> list[TensorType]:
    """Raise `NanError` for an entry of `sites`, a JSON list of culprits with their lines. `shown` fill `outcome`."""
    require({site, *shown} == {TensorType(INT64, ())}, "it takes int64 scalars")
    return []


def provisional_results(are_provisional: bool) -> AbstractContextManager[None]:
    """For a derivative outside `jit`. Its function may yet mask what a part returns, and is checked as a whole."""
    return holding(_are_provisional, are_provisional or _are_provisional.get())


@blame.reference
def _(site: np.ndarray, *shown: np.ndarray, sites: str, outcome: str) -> list[np.ndarray]:
    if outcome == IN_A_RESULT and _are_provisional.get():
        return []
    culprit, line = json.loads(sites)[int(site)]
    raise NanError(f"{culprit} made a NaN, {fill_in(outcome, shown)}", _NAN_HINT, line and SourceLine(*line))
