"""The variables, attributes and entries that a block can change. It is traced once, and leaves them as they were."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from types import CellType, MappingProxyType
from typing import Any

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.attempts import take_over
from tfc.frontend.environment.probes import MISSING, Probe, is_empty
from tfc.frontend.environment.watch import Watch
from tfc.frontend.python.jumps import UNUSED, Names, Site
from tfc.ir.errors import EffectError

_SEQUENCES = (list, collections.deque)
_ONCE = "but a loop or a branch on traced values is traced once for all its runs"
_GROWTH_HINT = "Fill an array that is made beforehand, or pass the values to tfc.debug.callback."


@dataclass(frozen=True)
class Place:
    identity: int
    key: Any
    container: Any = field(compare=False)
    name: str = field(compare=False)
    # Whether it is a variable of the function that the block belongs to.
    is_own: bool = field(compare=False, default=False)

    def get(self) -> Any:
        if type(self.container) is CellType:
            return MISSING if is_empty(self.container) else self.container.cell_contents
        if isinstance(self.container, dict):
            return self.container.get(self.key, MISSING)
        is_item = isinstance(self.container, _SEQUENCES) and isinstance(self.key, int)
        return self.container[self.key] if is_item else getattr(self.container, self.key, MISSING)

    def assign(self, value: Any) -> None:
        """As `set`, but a value that nothing will read leaves it empty."""
        self.set(MISSING if value is UNUSED else value)

    def set(self, value: Any) -> None:
        holder, key = self.container, "cell_contents" if type(self.container) is CellType else self.key
        if isinstance(holder, dict):
            holder.pop(key, None) if value is MISSING else holder.__setitem__(key, value)
        elif isinstance(holder, _SEQUENCES) and isinstance(key, int):
            holder[key] = value
        elif value is not MISSING:
            object.__setattr__(holder, key, value)
        else:
            with suppress(AttributeError):
                object.__delattr__(holder, key)


def _variables(site: Site, blocks: Iterable[Any]) -> dict[str, Place]:
    closures = (zip(each.__code__.co_freevars, each.__closure__ or ()) for each in blocks if each is not None)
    return {name: Place(id(x), None, x, name, True) for cells in closures for name, x in cells if name in site.own}


class _Whole(Place):
    """All that a registered container of a library holds."""

    def get(self) -> Any:
        return pytrees.rebuilt(pytrees.children(self.container) or {})

    def set(self, value: Any) -> None:
        if type(value) is type(self.container):
            pytrees.refill(self.container, pytrees.children(value) or {})


class Surroundings:
    """All that `blocks` and the objects `given` to them reach. Of the variables that they assign, only `kept` stay.

    The others lose their values, here and after a block. So if one is read after all, that is an error.
    """

    def __init__(self, site: Site, blocks: Sequence[Any], given: Sequence[Any], kept: Names) -> None:
        self.site, self.variables = site, _variables(site, blocks)
        self.forget(kept)
        self._roots = [*blocks, *given]
        self.watch = Watch(*self._roots)
        self._entries = [(probe, self._entries_of(probe)) for probe in self.watch.places()]
        self._holders = {id(each) for probe, _ in self._entries for each in (probe.holder, probe.container)}
        self._wholes = {_Whole(id(x), None, x, name): pytrees.children(x) or {} for name, x, _ in self.watch.wholes}
        self._holders |= {place.identity for place in self._wholes}

    def forget(self, kept: Names) -> None:
        for name in (self.site.assigned - kept) & self.variables.keys():
            self.variables[name].set(MISSING)

    def holds(self, thing: Any) -> bool:
        """Whether this container or NumPy array was there before the block."""
        if isinstance(thing, np.ndarray):
            return any(isinstance(x, np.ndarray) and np.may_share_memory(x, thing) for _, x in self.watch.arrays)
        return id(thing) in self._holders

    def arrays_reached_with(self, values: Mapping[Place, Any]) -> list[Any]:
        """If these places had these values."""
        before = {place: place.get() for place in values}
        try:
            for place, value in values.items():
                place.set(value)
            return [x for _, x in Watch(*self._roots).arrays]
        finally:
            for place, value in before.items():
                place.set(value)

    @staticmethod
    def _entries_of(probe: Probe) -> dict[Any, Any]:
        """Only for a whole container."""
        if probe.key is not MISSING or probe.container is None:
            return {}
        return dict(probe.container if isinstance(probe.container, Mapping) else enumerate(probe.container))

    def changed(self) -> list[Place]:
        """It raises for a change that is not that of a place."""
        self._require_repeatable()
        found = (place for probe, before in self._entries if not probe.holds() for place in self._in(probe, before))
        return [*dict.fromkeys(found), *self._changed_wholes()]

    def _changed_wholes(self) -> list[_Whole]:
        return [x for x, before in self._wholes.items() if pytrees.changed_children(x.container, before) is not None]

    @contextmanager
    def with_wholes_restored(self) -> Iterator[None]:
        """This goes inside the trace of a block, since taking them apart may compute."""
        try:
            yield
        finally:
            for place in self._changed_wholes():
                pytrees.refill(place.container, self._wholes[place])

    def _in(self, probe: Probe, before: dict[Any, Any]) -> Iterator[Place]:
        container, now = probe.container, self._entries_of(probe)
        if container is None and probe.is_filled():
            return
        if container is None or isinstance(container, set | MappingProxyType):
            raise EffectError(f"this changes {probe.name}, {_ONCE}", "Keep it in a variable or an array.")
        if isinstance(container, _SEQUENCES) and probe.key is MISSING and len(now) != len(before):
            raise EffectError(f"this changes the length of {probe.name}, {_ONCE}", _GROWTH_HINT)
        if type(container) is CellType:
            own = self.variables.get(probe.key)
            yield own if own and own.container is container else Place(id(container), None, container, probe.name)
        elif probe.key is not MISSING:
            yield Place(id(container), probe.key, container, probe.name)
        for key in before | now:
            if before.get(key, MISSING) is not now.get(key, MISSING):
                yield Place(id(container), key, container, f"{probe.name}[{key!r}]")

    def _require_repeatable(self) -> None:
        for name, array in self.watch.changed_numpy_arrays():
            take_over(array)
            raise EffectError(f"this changes {name}, a NumPy array from outside, {_ONCE}", "Pass it as an argument.")
        for log in self.watch.grown_logs():
            raise EffectError(f"this appends to {log}, {_ONCE}", _GROWTH_HINT)
        for generator in self.watch.moved_generators():
            hint = "Use a generator of np.random.default_rng, or tfc.random, or draw the numbers beforehand."
            raise EffectError(f"this draws from {generator.name}, {_ONCE}", hint)

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        if self.watch.unwatched:
            raise EffectError(f"this reads {self.watch.unwatched}, {_ONCE}", "Take its items beforehand.")
        try:
            with self.watch.listening() as questions:
                yield
        finally:
            self.watch.start_again()
        for what, where in questions:
            raise EffectError(f"this {what}, {_ONCE}", "Do that beforehand, or in tfc.debug.callback.", where)
