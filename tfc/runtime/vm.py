"""IREE's runtime, imported on first use, and what all of tfc's queues share."""

from __future__ import annotations

import ctypes
import importlib
import itertools
import weakref
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from tfc.ir.locks import in_forked_child, new_lock

# The allocator reuses only exact sizes, and once full it keeps what is oldest. So it is emptied now and then.
_NEW_SIZES_BETWEEN_TRIMS = 64


@cache
def iree() -> Any:
    """The native module alone. The package around it imports `ml_dtypes`, which can take longer than a compile."""
    runtime = importlib.import_module("iree._runtime.libs._runtime")
    # It calls whatever is alive at exit a leak, and a daemon thread or `gc.freeze` keeps everything alive.
    runtime.disable_leak_checker()
    return runtime


@cache
def instance() -> Any:
    return iree().VmInstance()


@cache
def hal_driver(name: str) -> Any:
    if name != "cuda":
        return iree().get_cached_hal_driver(name)
    # tfc has no use for CUDA's own pools, and their statistics would replace the allocator's.
    iree().parse_flags("--cuda_async_allocations=false")
    try:
        return iree().create_hal_driver(name)
    finally:
        iree().parse_flags("--cuda_async_allocations=true")


@cache
def element_type(dtype: np.dtype) -> int:
    kind = {"b": "BOOL", "i": "INT", "u": "INT", "f": "FLOAT", "c": "COMPLEX"}[dtype.kind]
    return int(getattr(iree().HalElementType, f"{kind}_{8 * dtype.itemsize}"))


_open_queues: weakref.WeakSet[Queue] = weakref.WeakSet()
_listing = new_lock()


def release_memory() -> None:
    """Give back the freed buffers that are kept for later calls, on every device."""
    with _listing:
        queues = list(_open_queues)
    for queue in queues:
        queue.trim()


@in_forked_child
def _never_close_queues() -> None:
    """Closing one, even at exit, would wait for threads that only the parent has."""
    for queue in _open_queues:
        queue.never_close()
    _open_queues.clear()


class Queue:
    """An open device of IREE's, and the way that arrays get to it and back."""

    def __init__(self, driver: str, device_id: int | None = None, allocator: str | None = None) -> None:
        source, options = hal_driver(driver), {"allocators": [allocator] if allocator else None}
        self.handle = (
            source.create_default_device(**options) if device_id is None else source.create_device(device_id, **options)
        )
        self.hal_module = iree().create_hal_module(instance(), self.handle)
        self._allocator = self.handle.allocator
        self._view = iree().HalBufferView
        self._new_sizes = itertools.count(1)
        with _listing:
            _open_queues.add(self)

    def never_close(self) -> None:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    def expect_new_sizes(self) -> None:
        if next(self._new_sizes) % _NEW_SIZES_BETWEEN_TRIMS == 0:
            self.trim()

    def trim(self) -> None:
        self._allocator.trim()

    def argument(self, array: Any) -> Any:
        """A buffer view of `array`, which is valid while `array` is alive."""
        raise NotImplementedError

    def result(self, view: Any, dtype: np.dtype) -> Any:
        raise NotImplementedError

    def read(self, views: Sequence[Any], dtypes: Sequence[np.dtype]) -> list[np.ndarray]:
        """For a call of the host: its operands as NumPy arrays."""
        raise NotImplementedError

    def write(self, arrays: Sequence[np.ndarray]) -> list[Any]:
        """For a call of the host: buffer views of copies of its results."""
        raise NotImplementedError
