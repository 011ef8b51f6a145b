"""The arrays that have been read from a packed list. They are copies, where a Python list would give its own."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.sizes import as_dim
from tfc.frontend.core.trace import current_trace
from tfc.frontend.lists.packing import Packed
from tfc.frontend.mutation.aliases import Link
from tfc.frontend.mutation.layouts import Doubt
from tfc.frontend.mutation.memory import Memory, Place
from tfc.ir.errors import AliasError, Error

IN_A_LIST = Link(
    "this changes in place an array that a list may hold, or that another name may have from it",
    "Write xs[i] = xs[i] + y for xs[i] += y, or copy the array.",
)


class Items(Memory):
    """Stands for all that is in a list. While `is_closed`, a write that may reach it unseen is an error."""

    def __init__(self, is_closed: Callable[[], bool] = lambda: True) -> None:
        super().__init__(Array(np.empty(0)))
        self.born, self._is_closed = 0, is_closed

    def invalidate(self, error: Error, doubt: Doubt = None) -> None:
        if self._is_closed():
            raise error


def _distance(a: Any, b: Any) -> int | None:
    """Between two positions, if it is known."""
    return distance if isinstance(distance := as_dim(a) - as_dim(b), int) else None


class History:
    """What one trace has read from a list and written to it, while nothing else has changed it."""

    def __init__(self, packed: Packed, items: Items) -> None:
        self.packed, self.items, self._serial = packed, items, _serial()
        self.reads, self.written = weakref.WeakSet[Read](), list[Any]()

    def leads_to(self, contents: Any) -> bool:
        return contents is self.packed and self._serial == _serial()


def _serial() -> int:
    return trace.serial if (trace := current_trace()) else 0


class Read(Memory):
    """A write to it goes through to the list, if it is sure to be there still. `store` does that."""

    def __init__(self, x: Array, position: Any, history: History, store: Callable[[Read], None]) -> None:
        super().__init__(x)
        self.position, self._history, self._store, self._since = position, history, store, len(history.written)
        self.add(x, Place(self))
        history.reads.add(self)
        history.items.doubt(self, IN_A_LIST)
        self.differs_from(history.items)

    def is_at(self, position: Any, contents: Any) -> bool:
        """Whether a list with these contents is known to hold it there."""
        later = (_distance(position, each) for each in self._history.written[self._since :])
        return self._history.leads_to(contents) and _distance(position, self.position) == 0 and all(later)

    @property
    def is_concrete(self) -> bool:
        """So that no write goes straight to its data."""
        return False

    def before_write(self) -> None:
        for other in self._history.reads:
            if _distance(self.position, other.position):
                self.differs_from(other)
        super().before_write()

    def replace(self, value: Array) -> None:
        super().replace(value)
        self._store(self)
        self._since = len(self._history.written)


def lost_write() -> AliasError:
    return AliasError("this changes in place an array that its list may no longer hold", "Change a copy of it.")
