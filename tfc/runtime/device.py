"""The CPU as IREE devices, and the passing of NumPy arrays to and from them without a copy."""

from __future__ import annotations

import ctypes
import importlib
import itertools
import os
import threading
from functools import cache
from typing import Any

import numpy as np

from tfc.ir.errors import ArgumentError

# Freed buffers are kept for the next call, which saves the page faults: at most 1024 of them, and 2 GiB.
_ALLOCATOR = "caching:device_local=*;2gib;1024"
# The allocator reuses only exact sizes, and once full it keeps what is oldest. So it is emptied now and then.
_NEW_SIZES_BETWEEN_TRIMS = 16
_WORKER_MEMORY = 1 << 20
_MAX_THREADS = 64  # IREE's limit for one executor.

_lock = threading.RLock()


@cache
def iree() -> Any:
    return importlib.import_module("iree.runtime")


def thread_count() -> int:
    setting = os.environ.get("TFC_NUM_THREADS", "").strip()
    if not setting:
        usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(usable, _MAX_THREADS)
    if not setting.isdecimal() or int(setting) < 1:
        raise ArgumentError(f"TFC_NUM_THREADS is {setting!r}", "Set it to a positive whole number, or unset it.")
    return min(int(setting), _MAX_THREADS)


@cache
def instance() -> Any:
    return iree().VmInstance()


class Device:
    def __init__(self, driver: str) -> None:
        runtime = iree()
        self._device = runtime.get_driver(driver).create_default_device(allocators=[_ALLOCATOR])
        self.hal_module = runtime.create_hal_module(instance(), self._device)
        self._allocator = self._device.allocator
        self._memory = int(runtime.MemoryType.DEVICE_LOCAL | runtime.MemoryType.HOST_VISIBLE)
        self._usage = int(runtime.BufferUsage.DEFAULT | runtime.BufferUsage.MAPPING)
        self._view = runtime.HalBufferView
        self._new_sizes = itertools.count(1)

    def expect_new_sizes(self) -> None:
        if next(self._new_sizes) % _NEW_SIZES_BETWEEN_TRIMS == 0:
            self._allocator.trim()

    def borrow(self, array: np.ndarray, element_type: int) -> Any:
        """A view of a contiguous, aligned array, which must outlive the call. Kernels never write to it."""
        memory: Any = array
        if not array.flags.writeable:  # IREE insists on a writable buffer.
            memory = (ctypes.c_char * array.nbytes).from_address(array.__array_interface__["data"][0])
        buffer = self._allocator.import_host_allocation(memory, self._memory, self._usage)
        return self._view(buffer, array.shape, element_type)

    def read(self, results: Any, position: int, dtype: np.dtype) -> np.ndarray:
        view = results.get_as_object(position, self._view)
        return view.map().asarray(view.shape, dtype)


@cache
def element_type(dtype: np.dtype) -> int:
    kind = {"b": "BOOL", "i": "INT", "u": "INT", "f": "FLOAT", "c": "COMPLEX"}[dtype.kind]
    return int(getattr(iree().HalElementType, f"{kind}_{8 * dtype.itemsize}"))


_devices: dict[bool, Device] = {}
_forked = False


def cpu_device(threaded: bool) -> Device:
    """Waking the worker threads takes tens of microseconds, so small work runs on the caller's thread."""
    with _lock:
        threads = thread_count()
        threaded = threaded and threads > 1 and not _forked
        if threaded not in _devices:
            if threaded:
                iree().flags.parse_flags(
                    f"--task_topology_group_count={threads}", f"--task_worker_local_memory={_WORKER_MEMORY}"
                )
            _devices[threaded] = Device("local-task" if threaded else "local-sync")
        return _devices[threaded]


def has_lost_workers() -> bool:
    return _forked


def _after_fork() -> None:
    # A child has none of its parent's worker threads, and would wait for them for ever.
    global _forked
    _forked = True in _devices


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
