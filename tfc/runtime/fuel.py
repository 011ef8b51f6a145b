"""Grants fuel to compiled loops, about a tenth of a second's worth at a time.

Python runs its signal handlers whenever the main thread runs Python code. So being asked is all that it takes for
Ctrl-C to stop a loop: no handler is replaced, and calls on other threads see no signal.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from tfc.ir.interface import FIRST_FUEL, FUEL_FUNCTION, FUEL_MODULE, MAX_FUEL
from tfc.runtime.callbacks import Callbacks
from tfc.runtime.vm import iree

# Asking takes the GIL, for which a busy thread makes it wait 5 ms.
_SECONDS_PER_GRANT = 0.1
_MAX_GROWTH = 16


def fuel_module(callbacks: Callbacks, between_steps: Callable[[], None] | None = None) -> Any:
    asked_at = 0.0

    def grant(last: int) -> int:
        """`last` is the grant that has run out, or 0 if this loop has not asked before."""
        nonlocal asked_at
        if between_steps:
            between_steps()
        before, asked_at = asked_at, time.perf_counter()
        growth = _SECONDS_PER_GRANT / max(asked_at - before, _SECONDS_PER_GRANT / _MAX_GROWTH)
        return min(int(last * growth) + 1, MAX_FUEL) if last else FIRST_FUEL

    module = iree().PyModuleInterface(FUEL_MODULE, lambda _: None)
    callbacks.export(module, FUEL_FUNCTION, "0I_I", grant)
    return module.create()
