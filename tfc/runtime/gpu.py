"""Vulkan and CUDA devices: copying arrays to them, and keeping results there."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

import numpy as np

from tfc.ir.errors import AllocationError, DeviceError
from tfc.ir.locks import new_lock
from tfc.runtime.vm import Queue, element_type, iree


class Resident(NamedTuple):
    """An array in a device's memory."""

    queue: GpuQueue
    view: Any
    dtype: np.dtype
    shape: tuple[int, ...]


@contextmanager
def device_errors(action: str) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, IndexError) as error:
        raise status_error(action, str(error)) from None


def status_error(action: str, status: str) -> DeviceError:
    if "RESOURCE_EXHAUSTED" in status:
        return AllocationError(f"there is not enough memory to {action}: {status}", "Use smaller arrays.")
    return DeviceError(f"the device failed to {action}: {status}")


class GpuQueue(Queue):
    def __init__(self, driver: str, device_id: int, while_waiting: AbstractContextManager[None]) -> None:
        with device_errors("start"):
            super().__init__(driver, device_id)
        self.process = os.getpid()
        self._lock = new_lock()
        self._while_waiting = while_waiting

    def invoker(self, context: Any) -> Callable[..., None]:
        def invoke(*arguments: Any) -> None:
            with self._while_waiting:
                context.invoke(*arguments)

        return invoke

    def check_process(self) -> None:
        if self.process != os.getpid():
            hint = 'Start workers with multiprocessing.get_context("spawn").'
            raise DeviceError("a GPU that was opened before a fork cannot be used after it", hint)

    def upload(self, array: np.ndarray) -> Resident:
        self.check_process()
        runtime = iree()
        # Vulkan refuses to bind an empty buffer.
        data = np.ascontiguousarray(array).reshape(-1) if array.size else np.zeros(1, array.dtype)
        with device_errors("take an array"):
            buffer = self._allocator.allocate_buffer_copy(
                int(runtime.MemoryType.DEVICE_LOCAL), int(runtime.BufferUsage.DEFAULT), self.handle, data.view(np.uint8)
            )
        return Resident(self, self._view(buffer, array.shape, element_type(array.dtype)), array.dtype, array.shape)

    def download(self, array: Resident) -> np.ndarray:
        """IREE's own `to_host` fails on Vulkan."""
        self.check_process()
        if 0 in array.shape:
            return np.empty(array.shape, array.dtype)
        runtime, source = iree(), array.view.get_buffer()
        if source.allowed_usage() & int(runtime.BufferUsage.MAPPING_SCOPED):
            return np.array(array.view.map().asarray(list(array.shape), array.dtype))
        memory = int(runtime.MemoryType.HOST_LOCAL | runtime.MemoryType.DEVICE_VISIBLE)
        usage = int(runtime.BufferUsage.TRANSFER_TARGET | runtime.BufferUsage.MAPPING_SCOPED)
        with self._lock, device_errors("give back an array"):
            staging = self._allocator.allocate_buffer(memory, usage, source.byte_length())
            semaphore = self.handle.create_semaphore(0)
            now, copied = (runtime.HalFence.create_at(semaphore, step) for step in (0, 1))
            self.handle.queue_copy(source, staging, now, copied)
            copied.wait()
            return np.array(staging.map().asarray(list(array.shape), array.dtype))

    def argument(self, array: Resident | np.ndarray) -> Any:
        return (array if isinstance(array, Resident) else self.upload(array)).view

    def result(self, view: Any, dtype: np.dtype) -> Resident:
        return Resident(self, view, dtype, tuple(view.shape))

    def read(self, view: Any, dtype: np.dtype) -> np.ndarray:
        return self.download(self.result(view, dtype))

    def write(self, array: np.ndarray) -> Any:
        return self.upload(array).view
