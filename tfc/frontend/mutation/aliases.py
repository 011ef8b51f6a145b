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
        self._apart = weakref.WeakSet[Aliases]()

    def set_apart(self, other: Aliases) -> None:
        self._apart.add(other)
        other._apart.add(self)

    def sources(self) -> list[Any]:
        found = (each._memory() for each in _closure([self], lambda each: each._sources))
        return [memory for memory in found if memory is not None]

    def add_source(self, source: Aliases, link: Link) -> None:
        source._skip_the_dead()
        self._attach(source, link)

    def _attach(self, source: Aliases, link: Link) -> None:
        self._sources[source] = link
        source._heirs.add(self)

    def _skip_the_dead(self) -> None:
        """So that a long chain of results holds no more than those that are in use."""
        for source in [each for each in self._sources if each._memory() is None and len(each._heirs) == 1]:
            link = self._sources.pop(source)
            for older in source._sources:
                if older._memory() is not None or older._sources or len(older._heirs) > 1:
                    self._attach(older, link._replace(doubt=None) if older in self._sources else link)

    def relatives(self) -> Iterator[tuple[Any, Link]]:
        """The other memories that may be the same as its own."""
        heirs = set(_closure([self], lambda each: each._heirs))
        for other in _closure(_closure([self], lambda each: each._sources), lambda each: each._heirs):
            if other is not self and other not in self._apart and (memory := other._memory()) is not None:
                # Of the two, the later is apart from all before it if it is from each of its sources.
                links = list((other if other in heirs else self)._sources.values())
                direct = self._sources.get(other) or other._sources.get(self)
                is_sure = any(link.doubt is None for link in links)
                doubt = None if is_sure else [relation for link in links for relation in link.doubt or ()]
                yield memory, direct or links[0]._replace(doubt=doubt)


def _closure(start: Iterable[Aliases], step: Callable[[Aliases], Iterable[Aliases]]) -> list[Aliases]:
    found = list(start)
    seen = set(found)
    for each in found:
        found += (new := [other for other in step(each) if other not in seen])
        seen.update(new)
    return found
