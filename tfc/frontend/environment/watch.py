"""Whether all that a function read from outside is still as it was, and what tracing it did out there."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from tfc.frontend.environment import probes, world
from tfc.frontend.environment.built_ins import standing_in
from tfc.frontend.environment.deferred import Deferred
from tfc.frontend.environment.probes import Probe
from tfc.frontend.environment.reach import reach


def _is_of_numpy(probe: Probe) -> bool:
    """A trace itself follows the writes to tfc's arrays."""
    return issubclass(type(probe.array), np.ndarray)


class Watch:
    """It is made before the function is traced, from the function and the objects that it is given."""

    def __init__(self, *roots: Any, reads_arrays: bool = True) -> None:
        self._reach = partial(reach, roots, reads_arrays)
        self._start(Deferred())

    def _start(self, deferred: Deferred) -> None:
        walk = self._reach(deferred)
        self._probes, self._generators, self.wholes = walk.probes, walk.generators, walk.wholes
        self._built_ins, self._listens = list(walk.built_ins.values()), walk.may_ask_the_world
        self.may_vary = walk.may_ask_the_world or bool(walk.generators)
        self.unwatched, self.compares_with_bools = walk.unwatched, walk.compares_with_bools
        self._peeked = walk.users_generator if walk.may_peek else ""
        self.advanced, self._logs = walk.iterator if walk.calls_next else "", walk.logs
        self.iterator, self.meets_traced = walk.iterator, walk.meets_traced
        self.may_change_numpy = walk.may_write and walk.meets_numpy
        # Libraries draw from these without naming them.
        self._generators.append(probes.of_generator("np.random", np.random.mtrand._rand))
        if generator := getattr(sys.modules.get("torch"), "default_generator", None):
            self._generators.append(probes.of_torch_generator("torch", generator))
        self.changed: list[Probe] = []
        self.drawn: list[Probe] = []
        self.questions: list[world.Question] = []
        # Whether the trace stands for one call only, since the next would find or do something else.
        self.is_spent = False
        self.arrays: list[tuple[str, Any]] = [
            (probe.name, probe.array) for probe in self._probes if probe.array is not None
        ]
        self._gather()

    def _gather(self) -> None:
        self._checks = [(probe.read, probe.expected) for probe in self._probes]

    def changed_numpy_arrays(self) -> list[tuple[str, Any]]:
        return [(each.name, each.array) for each in self._probes if _is_of_numpy(each) and not each.holds()]

    def places(self) -> list[Probe]:
        return [probe for probe in self._probes if probe.array is None and not probe.is_private]

    def changed_places(self) -> list[Probe]:
        return [probe for probe in self.places() if not probe.holds()]

    @property
    def may_log(self) -> bool:
        return bool(self._logs)

    def grown_logs(self) -> list[str]:
        return [name for name, log, length in self._logs if len(log) > length]

    def moved_generators(self) -> list[Probe]:
        return [probe for probe in self._generators if not probe.holds()]

    def name_of_container(self, container: Any) -> str | None:
        return next((probe.name for probe in self._probes if probe.holder is container), None)

    def standing_in(self) -> AbstractContextManager[None]:
        return standing_in(self._built_ins)

    def listening(self) -> AbstractContextManager[list[world.Question]]:
        return world.questions() if self._listens else nullcontext([])

    @contextmanager
    def tracing(self) -> Iterator[None]:
        with self.listening() as self.questions, self.standing_in(), (deferred := Deferred()).collecting():
            yield
        self.drawn = self.moved_generators()
        changed = [probe for probe in self._probes if not probe.holds()]
        self.changed = [probe for probe in changed if not probe.is_private]
        self.is_spent = bool(self.changed or self.drawn or self.questions or self.unwatched or self._peeked)
        if deferred.callables and not (self.changed or self.drawn or self.questions):
            logs = self._logs
            self._start(deferred.without_called())  # Only now is it known which functions are callbacks.
            self._logs, self.is_spent = logs, bool(self.unwatched or self._peeked)
        elif len(changed) > len(self.changed):
            # What a library changes as it works is its own affair.
            dropped = {id(probe) for probe in changed if probe.is_private}
            self._probes = [probe for probe in self._probes if id(probe) not in dropped]
            self._gather()

    def holds(self) -> bool:
        try:
            for read, expected in self._checks:
                if read() is not expected:
                    break
            else:
                return True
        except (ValueError, BufferError):
            return False
        return all(probe.holds() for probe in self._probes)

    def describe_change(self) -> str:
        if self.drawn or self.questions:
            return f"it {world.ENTROPY if self.drawn else self.questions[0].what}"
        if self.changed or self.unwatched:
            return f"it changes {self.changed[0].name}" if self.changed else f"it reads {self.unwatched}"
        if self._peeked:
            return f"it may read the state of {self._peeked}"
        return next((f"{probe.name} has changed" for probe in self._probes if not probe.holds()), "something changed")

    def start_again(self) -> None:
        """As `restore`, and the logs lose what a try that has failed added to them."""
        self.restore()
        for _, log, length in self._logs:
            del log[length:]

    def restore(self, only_arrays: bool = False) -> None:
        """Undo what tracing did, before it is done again."""
        for probe in self._probes + self._generators:
            is_undone = _is_of_numpy(probe) or (probe.array is None and not only_arrays)
            if is_undone and not probe.is_private and not probe.holds():
                probe.restore()
