"""Ends the daemon threads that are inside tfc when the interpreter exits.

Python would end them later, by unwinding their stacks. In the C++ of IREE or optree, that aborts the process.
"""

from __future__ import annotations

import atexit
import ctypes
import sys
import threading
import time
import traceback
from types import FrameType

# A thread ends when its compiled call returns. One that takes longer is unlikely to return during the exit.
_PATIENCE_SECONDS = 5.0


def _is_in_tfc(innermost: FrameType) -> bool:
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(innermost))
    return any(str(module).startswith("tfc.") for module in modules)


@atexit.register
def _end_daemon_threads() -> None:
    busy = {ident for ident, frame in sys._current_frames().items() if _is_in_tfc(frame)} - {threading.get_ident()}
    deadline = time.monotonic() + _PATIENCE_SECONDS
    threads = [thread for thread in threading.enumerate() if thread.ident in busy]
    for ident in busy:
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(ident), ctypes.py_object(SystemExit))
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
