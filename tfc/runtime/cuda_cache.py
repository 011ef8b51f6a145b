"""Decides when the freed buffers of a CUDA device go back to the driver.

IREE's caching allocator keeps them. It calls `cuMemFree` twice for each one that it gives back, so an allocation in
between may get the same address and lose it. With a cap of its own it would do that at any time, on a thread of its
own. So it has none: tfc keeps the count, and empties it while no other thread is using a GPU through tfc.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from threading import get_ident
from typing import Any

from tfc.ir.locks import new_lock

ALLOCATOR = f"caching:device_local=*;*;{1 << 20},host_cached=*;*;{1 << 16}"
MAX_SHARE, MAX_PINNED_BYTES = 0.5, 1 << 30
# Loops let others pass ten times a second. A thread that takes longer is in a long kernel or in a NumPy body.
_PATIENCE_SECONDS = 2.0


class Gate:
    """Any number of threads may be inside, or one alone."""

    def __init__(self) -> None:
        self._lock, self._inside = new_lock(reentrant=True), set[int]()

    def is_inside(self) -> bool:
        return get_ident() in self._inside

    def leave(self) -> None:
        self._inside.discard(get_ident())

    def enter(self) -> None:
        """A thread that waits to be alone goes first, also if this one is inside already."""
        self._inside.discard(thread := get_ident())
        with self._lock:
            self._inside.add(thread)

    def run_alone(self, action: Callable[[], None]) -> None:
        """From inside. It does not run if the others stay too long."""
        self._inside.discard(thread := get_ident())
        with self._lock:
            try:
                deadline = time.monotonic() + _PATIENCE_SECONDS
                while self._inside and time.monotonic() < deadline:
                    time.sleep(0.001)
                if not self._inside:
                    action()
            finally:
                self._inside.add(thread)


# One for all GPUs, since they share a space of addresses.
GATE = Gate()


class Ledger:
    """What a device keeps: all that the driver gave since it was last emptied, less what arrays have taken since."""

    def __init__(self, allocator: Any, device_bytes: int) -> None:
        self._allocator, self._cap = allocator, MAX_SHARE * device_bytes
        self._lock = new_lock(reentrant=True)
        self._seen = self._given()
        self.start_afresh()

    def _given(self) -> tuple[int, int]:
        counts = self._allocator.statistics
        return counts["device_bytes_allocated"], counts["host_bytes_allocated"]

    def start_afresh(self) -> None:
        self._given_before, self._taken, self.is_due = self._given(), 0, False

    def note_taken(self, size: int) -> None:
        """It is negative for an array that has been dropped."""
        with self._lock:
            self._taken += size

    def is_over_cap(self) -> bool:
        (device, pinned), (device_before, pinned_before) = self._given(), self._given_before
        return device - device_before - self._taken > self._cap or pinned - pinned_before > MAX_PINNED_BYTES

    def has_grown(self) -> bool:
        """Since it was last asked."""
        before, self._seen = self._seen, self._given()
        return self._seen != before
