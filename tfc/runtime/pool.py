"""The memory and the locks of the threads that help with kernels. The first kernel that needs them starts them."""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
import weakref
from functools import cache
from typing import Any

import numpy as np

from tfc.ir.pool import LOCAL_BYTES, POOL_FUNCTION, POOL_MODULE, Helper, Pool, Seat
from tfc.ir.shortcut import MAX_WORDS, Offer
from tfc.runtime.vm import iree

# The first are Python's own, since they are the same on every system. None of them needs the GIL.
_FUNCTIONS = {
    Pool.START: "PyThread_start_new_thread",
    Pool.ACQUIRE: "PyThread_acquire_lock",
    Pool.RELEASE: "PyThread_release_lock",
    Pool.YIELD: "sched_yield",
}


def _keep_for_ever(thing: Any) -> None:
    """A helper may still use it while Python exits."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))


@cache
def _address_of(function: str) -> int:
    return ctypes.cast(ctypes.pythonapi[function], ctypes.c_void_p).value or 0


def _held_lock() -> int:
    lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))()
    ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)((_FUNCTIONS[Pool.ACQUIRE], ctypes.pythonapi))(
        lock, 1
    )
    return int(lock)


def new_pool(helpers: int) -> int:
    """Its address, or 0 if there is none. Kernels call C as System V does, which Windows does not."""
    if not helpers or os.name == "nt":
        return 0
    # Pages are aligned, and take memory only once they are touched.
    memory = np.frombuffer(mmap.mmap(-1, (1 + helpers) * LOCAL_BYTES, mmap.MAP_PRIVATE), np.int64)
    _keep_for_ever(memory)
    address = memory.ctypes.data
    memory[Pool.UNSTARTED] = helpers
    for place, name in _FUNCTIONS.items():
        memory[place] = _address_of(name)
    for number, record in enumerate(memory[Pool.HELPERS :][: helpers * len(Helper)].reshape(helpers, -1)):
        record[Helper.POOL], record[Helper.BIT], record[Helper.LOCK] = address, 1 << number, _held_lock()
        record[Helper.LOCAL] = address + (1 + number) * LOCAL_BYTES
    return address


class PoolSeat:
    """One module's way into a pool."""

    def __init__(self, pool: int, threads: int) -> None:
        self._words = np.zeros(Seat.OFFER + Offer.WORDS + MAX_WORDS, np.int64)
        self.offer = self._words[Seat.OFFER :]
        self._words[Seat.POOL], self._words[Seat.THREADS] = pool, threads if pool else 1
        if sys.platform == "linux":
            self._words[Seat.ADVISE] = _address_of("madvise")
        address, module = self._words.ctypes.data, iree().PyModuleInterface(POOL_MODULE, lambda _: None)
        module.export(POOL_FUNCTION, "0v_I", lambda _: address)
        self.module = module.create()

    def watch(self, holder: object, context: Any) -> None:
        """When `holder` goes, its `context` stays if the helpers run its code."""
        weakref.finalize(holder, self._keep_if_host, context)

    def _keep_if_host(self, context: Any) -> None:
        if self._words[Seat.IS_HOST]:
            _keep_for_ever(context)
