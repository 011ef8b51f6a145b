"""What Vulkan and CUDA devices share: arrays in their memory, transfers in batches, and failures.

Each submission to IREE costs a wait. So an upload is only noted, and all that are noted leave together when the device
next needs one.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tfc.ir.errors import AllocationError, DeviceError, Error
from tfc.ir.locks import new_lock
from tfc.runtime.vm import Queue, element_type, iree

T = TypeVar("T")

# What IREE's bindings make of a status.
STATUS_ERRORS = (RuntimeError, ValueError, IndexError)
# Kernels rely on it in each buffer, and arrays that share a staging buffer start at multiples of it.
ALIGNMENT = 16
# So that all small transfers reuse one buffer.
_LEAST_STAGING = 1 << 20


class Resident:
    """An array in a device's memory. Nothing in tfc writes to it once it is filled."""

    __slots__ = ("__weakref__", "dtype", "fetched", "on_download", "owner", "queue", "shape", "view")

    def __init__(self, queue: GpuQueue, view: Any, dtype: np.dtype, shape: tuple[int, ...], owner: Any = None) -> None:
        self.queue, self.view, self.dtype, self.shape = queue, view, dtype, shape
        # If the memory is another library's, which may change it, what keeps it alive.
        self.owner = owner
        # Its elements, if they reached the host before they were asked for.
        self.fetched: np.ndarray | None = None
        # Gives the arrays that are likely to be asked for next.
        self.on_download: Callable[[], list[Resident]] | None = None

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class Upload(NamedTuple):
    data: np.ndarray  # Its bytes.
    target: Resident


@contextmanager
def device_errors(action: str) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except STATUS_ERRORS as error:
        raise status_error(action, str(error)) from None


def is_out_of_memory(status: str) -> bool:
    return "RESOURCE_EXHAUSTED" in status or "CUDA_ERROR_OUT_OF_MEMORY" in status


def status_error(action: str, status: str) -> DeviceError:
    if is_out_of_memory(status):
        return AllocationError(f"there is not enough memory to {action}: {status}", "Use smaller arrays.")
    return DeviceError(f"the device failed to {action}: {status}")


def size_class(size: int) -> int:
    """The cache reuses only exact sizes, so they are rounded up to four significant bits. Vulkan binds no empty one."""
    step = 1 << max(size.bit_length() - 4, 6)
    return max(-(-size // step), 1) * step


def packed(sizes: Sequence[int]) -> list[int]:
    """Where each starts in one staging buffer, and where the last ends."""
    return list(accumulate((-(-size // ALIGNMENT) * ALIGNMENT for size in sizes), initial=0))


def mapped_bytes(buffer: Any) -> np.ndarray:
    return buffer.map().asarray([buffer.byte_length()], np.dtype(np.uint8))


class GpuQueue(Queue):
    # The device as DLPack names it.
    dlpack_device: tuple[int, int]

    def __init__(self, driver: str, device_id: int, allocator: str | None = None) -> None:
        with device_errors("start"):
            super().__init__(driver, device_id, allocator)
        memory, usage = iree().MemoryType, iree().BufferUsage
        self._on_device = int(memory.DEVICE_LOCAL), int(usage.DEFAULT)
        # Without HOST_CACHED it is write-combined, which processors read slowly.
        coherent = int(memory.DEVICE_VISIBLE) | int(memory.HOST_VISIBLE) | int(memory.HOST_COHERENT)
        cached, mapped = coherent | int(memory.HOST_CACHED), int(usage.DEFAULT) | int(usage.MAPPING_SCOPED)
        best = (kind for kind in (cached | int(memory.HOST_LOCAL), cached) if self._can_allocate(kind, mapped))
        self._staging = next(best, coherent), mapped
        self.process = os.getpid()
        # A signal handler may call a function while its thread holds it.
        self._lock = new_lock(reentrant=True)
        self._uploads: list[Upload] = []
        self._fault = ""

    def _can_allocate(self, memory: int, usage: int) -> bool:
        found = self._allocator.query_buffer_compatibility(memory, usage, usage, ALIGNMENT)
        return bool(found & int(iree().BufferCompatibility.ALLOCATABLE))

    def check_usable(self) -> None:
        if self.process != os.getpid():
            hint = 'Start workers with multiprocessing.get_context("spawn").'
            raise DeviceError("a GPU that was opened before a fork cannot be used after it", hint)
        if self._fault:
            hint = "Its arrays are lost, and only a new process can use it. If tfc's code caused this, it is a bug."
            raise DeviceError(f"the GPU has had a fault: {self._fault}", hint)

    def entered(self) -> AbstractContextManager[None]:
        """Around all use of the device."""
        return nullcontext()

    def waiting(self) -> AbstractContextManager[None]:
        """Around a wait for kernels."""
        return nullcontext()

    def release_with(self, holder: object, handle: Any) -> None:
        """`holder` has a `handle` of IREE's, and may be dropped on any thread."""

    def tidy(self) -> None:
        """At a point where this thread is in the device and allocates nothing."""

    def attempt(self, action: str | None, use: Callable[[], T]) -> T:
        """Use the device. If its memory runs out, that which is kept for later is freed, and `use` runs again.

        Without an `action` to name, a failure stays as it was raised, unless the device is lost.
        """
        self.check_usable()
        try:
            with self.entered():
                self.tidy()
                try:
                    return self._watched(use)
                except STATUS_ERRORS as error:
                    if not is_out_of_memory(str(error)):
                        raise
                self.trim()
                return self._watched(use)
        except STATUS_ERRORS as error:
            if isinstance(error, Error) or action is None:
                raise
            raise status_error(action, str(error)) from None

    def _watched(self, use: Callable[[], T]) -> T:
        try:
            return use()
        except STATUS_ERRORS as error:
            self.check_usable()  # A call of the host may have met the fault.
            self.check_for_fault(str(error))
            raise

    def check_for_fault(self, status: str) -> None:
        """After a failure: wait for what is queued. If the device cannot even do that, it is lost."""
        try:
            with self.waiting():
                self._copy_and_wait([])
        except STATUS_ERRORS:
            self._fault = self._describe_fault() or status
            self.never_close()  # IREE would wait for ever for the work that failed.
            self.check_usable()

    def _describe_fault(self) -> str:
        return ""

    def trim(self) -> None:
        if self.process == os.getpid() and not self._fault:
            with self.entered():
                # IREE lets go of the buffers of a submission only after it has reported its end.
                self.check_for_fault("its queue has stopped")
                self._empty_cache()

    def _empty_cache(self) -> None:
        self._allocator.trim()

    def _copy_and_wait(self, copies: Sequence[tuple[Any, Any, int, int, int]]) -> None:
        """Each is two buffers, an offset in each, and a length."""
        commands = iree().HalCommandBuffer(self.handle)
        for copy in copies:
            commands.copy(*copy)
        commands.end()
        done = self.handle.create_semaphore(0)
        self.handle.queue_execute(commands, [], [(done, 1)])
        done.wait(1)

    def allocate_staging(self, size: int) -> Any:
        return self._allocator.allocate_buffer(*self._staging, size_class(max(size, _LEAST_STAGING)))

    def _allocate(self, dtype: np.dtype, shape: tuple[int, ...]) -> Resident:
        buffer = self._allocator.allocate_buffer(*self._on_device, size_class(math.prod(shape) * dtype.itemsize))
        return self.result(self._view(buffer, shape, element_type(dtype)), dtype)

    def upload(self, array: np.ndarray) -> Resident:
        """`array` must stay as it is until the next call, download or `finish_uploads`."""
        target = self.attempt("take an array", lambda: self._allocate(array.dtype, array.shape))
        if array.size:
            self._uploads.append(Upload(np.ascontiguousarray(array).reshape(-1).view(np.uint8), target))
        return target

    def send_uploads(self) -> None:
        """Whatever the device is given after this finds the arrays in place."""
        if self._uploads:
            with self._lock:
                if uploads := self._uploads[:]:
                    self._send(uploads)
                    # Only now, so that no other thread takes them for sent. By identity, since one may have added more.
                    for upload in uploads:
                        if self._uploads and self._uploads[0] is upload:
                            del self._uploads[0]

    def _send(self, uploads: list[Upload]) -> None:
        raise NotImplementedError

    def let_go_of_sources(self) -> None:
        """After this, nothing reads the host's arrays that were sent."""

    def finish_uploads(self) -> None:
        self.attempt("take an array", self.send_uploads)
        self.attempt("take an array", self.let_go_of_sources)

    def before_reading(self, arrays: Sequence[Resident]) -> None:
        self.send_uploads()

    def download(self, array: Resident) -> np.ndarray:
        hook, array.on_download = array.on_download, None
        others = hook() if hook else []
        data, array.fetched = array.fetched, None
        if data is None:
            data, *rest = self._download_all([array, *others])
            for other, fetched in zip(others, rest):
                other.fetched = fetched
        return data

    def _download_all(self, arrays: Sequence[Resident]) -> list[np.ndarray]:
        results = [np.empty(array.shape, array.dtype) for array in arrays]
        wanted = [(array, result.reshape(-1).view(np.uint8)) for array, result in zip(arrays, results) if result.size]

        def fetch() -> None:
            self.before_reading(arrays)
            self._fetch([(array.view.get_buffer(), data) for array, data in wanted])
            self.let_go_of_sources()

        self.attempt("give back an array", fetch)
        return results

    def _fetch(self, wanted: list[tuple[Any, np.ndarray]]) -> None:
        """Fill these bytes from these buffers."""
        if not wanted:
            return
        *starts, end = packed([data.size for _, data in wanted])
        staging = self.allocate_staging(end)
        self._copy_and_wait([(source, staging, 0, at, data.size) for (source, data), at in zip(wanted, starts)])
        staged = mapped_bytes(staging)
        for (_, data), at in zip(wanted, starts):
            data[:] = staged[at : at + data.size]

    def result(self, view: Any, dtype: np.dtype) -> Resident:
        self.release_with(array := Resident(self, view, dtype, tuple(view.shape)), view)
        return array

    def read(self, views: Sequence[Any], dtypes: Sequence[np.dtype]) -> list[np.ndarray]:
        return self._download_all(
            [Resident(self, view, dtype, tuple(view.shape)) for view, dtype in zip(views, dtypes)]
        )

    def write(self, arrays: Sequence[np.ndarray]) -> list[Any]:
        # A NumPy body may return an array that it changes at its next call, but that waits for its operands first.
        views = [self.upload(array).view for array in arrays]
        self.attempt("take an array", self.send_uploads)
        return views
