"""Calls that go straight to a function's kernel. IREE's machine takes longer over a call than a small one computes."""

from __future__ import annotations

import ctypes
import itertools
import mmap
import operator
import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import empty

from tfc.ir.dims import estimate
from tfc.ir.pool import LOCAL_BYTES
from tfc.ir.shortcut import ALIGNMENT, Offer, Verdict
from tfc.ir.types import TensorType

# Larger results are faster in the memory that IREE keeps between calls, which has no page faults.
_MAX_RESULT_BYTES = 1 << 17
_MEMORY_BYTES = LOCAL_BYTES + (1 << 22)
# It lets other threads run meanwhile.
_FUNCTION = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
_BYTES, _first = itertools.repeat(np.dtype(np.uint8)), operator.itemgetter(0)
_view: Any = np.ndarray
_POINTER = ctypes.sizeof(ctypes.c_void_p)
_C_CONTIGUOUS, _ALIGNED = 0x1, 0x100
# Extensions have these places compiled in, by `PyTuple_GET_ITEM`, `Py_TYPE`, `PyArray_DATA` and `PyArray_FLAGS`.
_OF_THIS_PROCESS = {
    Offer.ITEMS_AT: tuple.__basicsize__,
    Offer.TYPE_AT: object.__basicsize__ - _POINTER,
    Offer.DATA_AT: object.__basicsize__,
    Offer.FLAGS_AT: object.__basicsize__ + 6 * _POINTER,
    Offer.TYPE: id(np.ndarray),
    Offer.FLAGS: _C_CONTIGUOUS | _ALIGNED,
}


class _OwnMemory(threading.local):
    """With it, calls from several threads need no lock. Its pages take memory only once they are touched."""

    def __init__(self) -> None:
        self.pages = np.frombuffer(mmap.mmap(-1, _MEMORY_BYTES, access=mmap.ACCESS_COPY), np.uint8)
        self.address = self.pages.ctypes.data


_memory = _OwnMemory()


def suits_a_shortcut(results: Sequence[TensorType]) -> bool:
    """Kernels take their arguments as System V does, which Windows does not."""
    if os.name == "nt" or not all(type.is_static for type in results):
        return False
    return sum(estimate(type.size) * type.dtype.itemsize for type in results) <= _MAX_RESULT_BYTES


def _is_dense(array: Any) -> bool:
    return type(array) is np.ndarray and array.flags.c_contiguous and array.flags.aligned


class Shortcut:
    def __init__(self, offer: np.ndarray, results: Sequence[TensorType], context: object) -> None:
        """The offer points into `context`."""
        self._offer, self._context = offer.copy(), context
        self._offer[list(_OF_THIS_PROCESS)] = list(_OF_THIS_PROCESS.values())
        self._function, self._address = _FUNCTION(int(offer[Offer.FUNCTION])), self._offer.ctypes.data
        self._shapes: list[Any] = [type.shape for type in results]
        self._dtypes = [type.dtype for type in results]
        self._lengths = [estimate(type.size) * type.dtype.itemsize + ALIGNMENT for type in results]

    @staticmethod
    def can_take(offer: np.ndarray) -> bool:
        return bool(offer[Offer.FUNCTION] and offer[Offer.BYTES] <= _MEMORY_BYTES)

    def run(self, arrays: Sequence[Any]) -> list[np.ndarray] | None:
        """Of arrays with the dtypes and sizes of the call that left the offer. None if a check fails."""
        spaces = [*map(empty, self._lengths, _BYTES)]
        if not (verdict := self._function(self._address, (*arrays, *spaces), _memory.address)):
            return [*map(_view, self._shapes, self._dtypes, spaces, map(_first, spaces))]
        if verdict == Verdict.CHECK_FAILED:
            return None
        return self.run([x if _is_dense(x) else np.array(x, order="C") for x in arrays])
