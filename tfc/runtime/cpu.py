"""The CPU: its threads, its instruction sets, and passing NumPy arrays without a copy."""

from __future__ import annotations

import ctypes
import itertools
import os
import platform
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__ as _features

from tfc.ir.errors import ArgumentError
from tfc.ir.locks import in_forked_child, new_lock
from tfc.ir.pool import LOCAL_BYTES, MAX_HELPERS
from tfc.runtime.pool import new_pool
from tfc.runtime.vm import Queue, element_type, iree

# Freed buffers are kept for the next call, which saves the page faults: at most 1024 of them, and 2 GiB.
_ALLOCATOR = "caching:device_local=*;2gib;1024"
# Cycles of work from which waking IREE's threads pays.
_THREADED_WORK = 400_000
_MAX_THREADS = MAX_HELPERS + 1

# What each level adds to the one before, by NumPy's names.
_X86_LEVELS = {
    "x86-64-v2": ("SSE42", "POPCNT"),
    "x86-64-v3": ("AVX2", "FMA3", "F16C"),
    "x86-64-v4": ("AVX512F", "AVX512BW", "AVX512CD", "AVX512DQ", "AVX512VL"),
}


def supported_archs() -> list[str]:
    """Those whose code this processor runs, the best last."""
    if platform.machine().lower() in ("aarch64", "arm64"):
        return ["aarch64"]
    return list(itertools.takewhile(lambda level: all(map(_features.get, _X86_LEVELS[level])), _X86_LEVELS))


def thread_count() -> int:
    setting = os.environ.get("TFC_NUM_THREADS", "").strip()
    if not setting:
        usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(usable, _MAX_THREADS)
    if not setting.isdecimal() or int(setting) < 1:
        raise ArgumentError(f"TFC_NUM_THREADS is {setting!r}", "Set it to a positive whole number, or unset it.")
    return min(int(setting), _MAX_THREADS)


class CpuQueue(Queue):
    def __init__(self, driver: str, helpers: int) -> None:
        super().__init__(driver, allocator=_ALLOCATOR)
        self.pool = new_pool(helpers), helpers + 1
        runtime = iree()
        self._memory = int(runtime.MemoryType.DEVICE_LOCAL | runtime.MemoryType.HOST_VISIBLE)
        self._usage = int(runtime.BufferUsage.DEFAULT | runtime.BufferUsage.MAPPING)

    def argument(self, array: np.ndarray) -> Any:
        """The array's own memory. Kernels never write to it, and need no more alignment than its elements."""
        memory: Any = array
        if not array.flags.writeable:  # IREE insists on a writable buffer.
            memory = (ctypes.c_char * array.nbytes).from_address(array.__array_interface__["data"][0])
        buffer = self._allocator.import_host_allocation(memory, self._memory, self._usage)
        return self._view(buffer, array.shape, element_type(array.dtype))

    def result(self, view: Any, dtype: np.dtype) -> np.ndarray:
        return np.ndarray(view.shape, dtype, view.map())

    def read(self, views: Sequence[Any], dtypes: Sequence[np.dtype]) -> list[np.ndarray]:
        return list(map(self.result, views, dtypes))

    def write(self, arrays: Sequence[np.ndarray]) -> list[Any]:
        return list(map(self._copy, arrays))

    def _copy(self, array: np.ndarray) -> Any:
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        buffer = self._allocator.allocate_buffer_copy(self._memory, self._usage, self.handle, data)
        return self._view(buffer, array.shape, element_type(array.dtype))


_lock = new_lock()
_queues: dict[bool, CpuQueue] = {}
_opened_by: int | None = None


@in_forked_child
def _start_afresh() -> None:
    """Another thread of the parent may have been in the middle of a call."""
    _queues.clear()


def cpu_queue(work: int) -> CpuQueue:
    """Kernels run on the caller's thread, with the helpers of a pool. Format 1 leaves `work` to IREE's threads."""
    global _opened_by
    threads = thread_count()
    # A forked child has none of its parent's worker threads, and would wait for them for ever.
    threaded = work >= _THREADED_WORK and threads > 1 and _opened_by in (None, os.getpid())
    with _lock:
        if threaded not in _queues:
            if threaded:
                _opened_by = os.getpid()
                iree().parse_flags(
                    f"--task_topology_group_count={threads}", f"--task_worker_local_memory={LOCAL_BYTES}"
                )
            _queues[threaded] = CpuQueue("local-task", 0) if threaded else CpuQueue("local-sync", threads - 1)
        return _queues[threaded]
