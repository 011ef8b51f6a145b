"""A cache that is bounded by entries and by bytes at once, and counts its hits."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, TypeVar

from tfc.ir.errors import ArgumentError
from tfc.ir.locks import new_lock

T = TypeVar("T")


class CacheLimits(NamedTuple):
    """The bounds of a context's cache. Past either, what was used longest ago goes."""

    max_entries: int
    max_bytes: int


class CacheStats(NamedTuple):
    """`retained_bytes` estimates the programs that are kept, and is not the memory of the process."""

    entries: int
    retained_bytes: int
    hits: int
    misses: int


class BoundedCache(Generic[T]):
    """The entry that was used longest ago goes first."""

    def __init__(self, limits: CacheLimits, size_of: Callable[[T], int] = lambda value: 0) -> None:
        self._size_of, self._lock = size_of, new_lock()
        self._entries: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._bytes = self._hits = self._misses = 0
        self.set_limits(limits)

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        """`make` runs outside the lock, since it may run users' rules. Of two threads that miss, the first wins."""
        with self._lock:
            if (entry := self._entries.pop(key, None)) is not None:
                self._entries[key], self._hits = entry, self._hits + 1
                return entry[0]
            self._misses += 1
        value = make()
        entry = value, self._size_of(value)
        with self._lock:
            if entry[1] <= self.limits.max_bytes and self._entries.setdefault(key, entry) is entry:
                self._bytes += entry[1]
                self._evict()
        return value

    def _evict(self) -> None:
        while len(self._entries) > self.limits.max_entries or self._bytes > self.limits.max_bytes:
            self._bytes -= self._entries.popitem(last=False)[1][1]

    def set_limits(self, limits: CacheLimits) -> None:
        for name, limit in limits._asdict().items():
            if type(limit) is not int or limit < 1:
                raise ArgumentError(f"{name} is {limit!r}", "Give a positive integer.")
        with self._lock:
            self.limits = limits
            self._evict()

    def stats(self) -> CacheStats:
        with self._lock:
            return CacheStats(len(self._entries), self._bytes, self._hits, self._misses)

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._bytes = self._hits = self._misses = 0
