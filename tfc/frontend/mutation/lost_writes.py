"""A NumPy array cannot take a traced value. That does no harm if nothing looks at the array again.

In `out = fori_loop(0, n, fill, np.zeros(n))`, NumPy's zeros would have been filled, and nobody would know.
"""

from __future__ import annotations

import gc
import sys
import weakref
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from tfc.frontend.core.attempts import base_of, take_over
from tfc.frontend.core.bytecode import is_read_later
from tfc.frontend.core.callers import users_frames
from tfc.frontend.core.trace import Trace, current_trace
from tfc.ir.errors import Error

_MAX_DEPTH = 4


def _holds(value: Any, array: np.ndarray, depth: int = _MAX_DEPTH) -> bool:
    if issubclass(type(value), np.ndarray):
        return np.may_share_memory(value, array)
    if not depth or issubclass(type(value), ModuleType | type) or type(value).__module__.startswith("tfc."):
        return False
    parts = (value.__closure__ or ()) if type(value) is FunctionType else gc.get_referents(value)
    if type(value) is dict:  # The collector does not list what holds no container.
        parts = list(value.values())
    return any(_holds(part, array, depth - 1) for part in parts)


def abandon(array: np.ndarray, error: Error) -> None:
    """Raise if a variable that holds `array` may be read again, or if it outlives the traces that are under way."""
    take_over(array)
    for frame in users_frames(sys._getframe()):
        named = {key: frame.f_globals[key] for key in frame.f_code.co_names if key in frame.f_globals}
        for variable, value in (named | dict(frame.f_locals)).items():
            if _holds(value, array) and is_read_later(frame, variable):
                raise error
    if trace := current_trace():
        trace.abandoned.append((weakref.ref(base_of(array)), error))


def require_none_alive(trace: Trace) -> None:
    """At the end of a trace. What the trace around it made may live a little longer."""
    if trace.parent is not None:
        trace.parent.abandoned += trace.abandoned
        return
    if any(reference() is not None for reference, _ in trace.abandoned):
        gc.collect()
    for reference, error in trace.abandoned:
        if reference() is not None:
            raise error
