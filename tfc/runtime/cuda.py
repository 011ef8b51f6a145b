"""A CUDA device: its context, the lifetime of its buffers, and the copies that tfc makes on a stream of its own.

IREE does not show its stream. So where its kernels must follow other work, the whole context is made to wait for an
event, which the host does not notice. Drivers before CUDA 12.5 cannot do that, and there the host waits.
"""

from __future__ import annotations

import math
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_int, c_size_t, c_void_p
from typing import Any

import numpy as np

from tfc.runtime import capsules
from tfc.runtime.cuda_cache import ALLOCATOR, GATE, Ledger
from tfc.runtime.cuda_driver import Driver, DriverError
from tfc.runtime.gpu import ALIGNMENT, GpuQueue, Resident, Upload, device_errors
from tfc.runtime.vm import element_type

_NON_BLOCKING, _NO_TIMING = 1, 2


class CudaQueue(GpuQueue):
    def __init__(self, index: int, device_id: int) -> None:
        self.dlpack_device = capsules.CUDA, index
        # By a weak reference to its holder, what must be dropped in the context, and the bytes that this frees. The
        # callbacks run no Python, in which a Ctrl-C would be lost.
        self._held: dict[weakref.ref[Any], tuple[Any, int]] = {}
        self._dropped: deque[weakref.ref[Any]] = deque()
        self._returned: deque[weakref.ref[Any]] = deque()
        self._sources: list[np.ndarray] = []
        with device_errors("start"):
            self._driver = driver = Driver()
            device = driver.get(c_int, "cuDeviceGet", index)
            self._context = driver.get(c_void_p, "cuDevicePrimaryCtxRetain", device)
            with self.entered():
                super().__init__("cuda", device_id, ALLOCATOR)
                self._ledger = Ledger(self._allocator, driver.get(c_size_t, "cuDeviceTotalMem", device))
                self.stream: int = driver.get(c_void_p, "cuStreamCreate", _NON_BLOCKING)
                self._copied, self._caught_up = (driver.get(c_void_p, "cuEventCreate", _NO_TIMING) for _ in range(2))
        # Another library may cause a fault that tfc never sees, and memory that was lent may outlive all else.
        self.never_close()

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Each thread has a current context. It is put back, since it is also PyTorch's and CuPy's current device."""
        driver = self._driver
        outer, is_nested = driver.get(c_void_p, "cuCtxGetCurrent"), GATE.is_inside()
        try:
            if outer != self._context:
                driver.call("cuCtxSetCurrent", self._context)
            GATE.enter()
            self._release()
            yield
        finally:
            if not is_nested:
                GATE.leave()
            if outer != self._context:
                driver.call("cuCtxSetCurrent", outer)

    def release_with(self, holder: object, handle: Any) -> None:
        """Without the context the driver would refuse to free it, and IREE would not say so."""
        size = handle.get_buffer().byte_length() if isinstance(holder, Resident) else 0
        self._held[weakref.ref(holder, self._dropped.append)] = handle, size
        self._ledger.note_taken(size)

    def _release(self) -> None:
        if self._returned and not self._fault:
            with self._lock:
                count = len(self._returned)
                self._catch_up()  # The borrower may have queued kernels that still use it.
                self._forget(self._returned, count)
        if self._dropped:
            self._forget(self._dropped, len(self._dropped))

    def _forget(self, holders: deque[weakref.ref[Any]], count: int) -> None:
        for _ in range(count):
            try:
                holder = holders.popleft()
            except IndexError:  # Another thread has taken the rest.
                return
            self._ledger.note_taken(-self._held.pop(holder)[1])

    def tidy(self) -> None:
        GATE.enter()
        if self._ledger.is_due or self._ledger.is_over_cap():
            self.trim()

    def _empty_cache(self) -> None:
        def empty() -> None:
            self._allocator.trim()
            self._ledger.start_afresh()

        self._ledger.is_due = True
        GATE.run_alone(empty)

    def expect_new_sizes(self) -> None:
        """Sizes count as new only while they make the driver allocate."""
        if self._ledger.has_grown():
            super().expect_new_sizes()

    def _describe_fault(self) -> str:
        """IREE keeps only a code."""
        try:
            self._driver.call("cuCtxSynchronize")
        except DriverError as error:
            return str(error).split()[0]
        return ""

    def _follow_stream(self) -> None:
        """All later work in the context comes after what is on tfc's stream."""
        self._driver.call("cuEventRecord", self._copied, self.stream)
        if not self._driver.call_if_known("cuCtxWaitEvent", self._context, self._copied):
            self._driver.call("cuStreamSynchronize", self.stream)

    def _catch_up(self) -> None:
        """All later work in the context comes after what any library has queued in it."""
        if self._driver.call_if_known("cuCtxRecordEvent", self._context, self._caught_up):
            self._driver.call("cuCtxWaitEvent", self._context, self._caught_up)
        else:
            self._driver.call("cuCtxSynchronize")

    def _address(self, array: Resident) -> int:
        return capsules.address_in(self.handle.create_dlpack_capsule(array.view, *self.dlpack_device))

    def _send(self, uploads: list[Upload]) -> None:
        for data, target in uploads:
            self._sources.append(data)
            self._driver.call("cuMemcpyHtoDAsync", self._address(target), data.ctypes.data, data.size, self.stream)
        self._follow_stream()

    def let_go_of_sources(self) -> None:
        """After a call that has waited for its kernels, the stream is idle."""
        if self._sources:
            with self._lock:
                if not self._driver.is_idle(self.stream):
                    self._driver.call("cuStreamSynchronize", self.stream)
                self._sources.clear()

    def before_reading(self, arrays: Sequence[Resident]) -> None:
        self.send_uploads()
        if any(array.owner is not None for array in arrays):
            self._catch_up()

    def _copy_from(self, address: int, dtype: np.dtype, shape: tuple[int, ...]) -> Resident:
        copy = self._allocate(dtype, shape)
        if copy.nbytes:
            self._driver.call("cuMemcpyAsync", self._address(copy), address, copy.nbytes, self.stream)
            self._follow_stream()
        return copy

    def copy(self, array: Resident) -> Resident:
        def run() -> Resident:
            self.before_reading([array])
            return self._copy_from(self._address(array), array.dtype, array.shape)

        return self.attempt("copy an array", run)

    def adopt(self, foreign: capsules.Foreign, may_share: bool) -> Resident:
        """A row-major array whose producer was given `stream`. Kernels read it in place if they may and can."""

        def run() -> Resident:
            _, _, address, dtype, shape, _ = foreign
            if not may_share or address % ALIGNMENT or 0 in shape:
                return self._copy_from(address, dtype, shape)
            buffer = capsules.import_bytes(self.handle, address, math.prod(shape) * dtype.itemsize)
            return Resident(self, self._view(buffer, shape, element_type(dtype)), dtype, shape, foreign.capsule)

        return self.attempt("take an array", run)

    def lend(self, array: Resident, is_copy: bool, is_versioned: bool) -> Any:
        """A capsule that is ready on every stream: of a copy, or else read-only."""
        lent = self.copy(array) if is_copy else array

        def run() -> Any:
            self.before_reading([lent])
            loan = capsules.Loan(self._address(lent), lent.dtype, lent.shape, is_copy)
            self._held[weakref.ref(loan, self._returned.append)] = lent, 0
            return loan.capsule(self.dlpack_device, is_versioned)

        return self.attempt("lend an array", run)
