"""Memories that tfc keeps apart, where NumPy might have made one a view of the other."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from tfc.frontend.mutation.layouts import Doubt


class Link(NamedTuple):
    # The words of the error, unless `doubt` holds.
    message: str
    hint: str
    doubt: Doubt = None


class Aliases:
    """That of one memory. Two may be one if they have a source in common, so it outlives its memory."""

    def __init__(self, memory: Any) -> None:
        self._memory = weakref.ref(memory)
        self._sources: dict[Aliases, Link] = {}
        self._heirs = weakref.WeakSet[Aliases]()

    def add_source(self, source: Aliases, link: Link) -> None:
        source._skip_the_dead()
        self._attach(source, link)

    def _attach(self, source: Aliases, link: Link) -> None:
        self._sources[source] = link
        source._heirs.add(self)

    def _skip_the_dead(self) -> None:
        """So that a long chain of results holds no more than those that are in use."""
        for source in [each for each in self._sources if each._memory() is None and len(each._heirs) == 1]:
            del self._sources[source]
            for older, link in source._sources.items():
                if older._memory() is not None or older._sources or len(older._heirs) > 1:
                    self._attach(older, link._replace(doubt=None))

    def relatives(self) -> Iterator[tuple[Any, Link]]:
        """The other memories that may be the same as its own."""
        for other in _closure(_closure([self], lambda each: each._sources), lambda each: each._heirs):
            if other is not self and (memory := other._memory()) is not None:
                direct = self._sources.get(other) or other._sources.get(self)
                yield memory, direct or next(iter((self._sources or other._sources).values()))._replace(doubt=None)


def _closure(start: Iterable[Aliases], step: Callable[[Aliases], Iterable[Aliases]]) -> list[Aliases]:
    found = list(start)
    seen = set(found)
    for each in found:
        found += (new := [other for other in step(each) if other not in seen])
        seen.update(new)
    return found
