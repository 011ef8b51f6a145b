"""One call of a function under a transform that runs its Python: traced, and with its effects kept for the caller."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import Attempt, as_written, current_attempt
from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.trace import Trace
from tfc.frontend.environment.watch import Watch
from tfc.frontend.mutation import overlap
from tfc.frontend.tracing.changes import (
    Changes,
    TrackedArguments,
    laid_out_like,
    parts_of,
    require_unshared,
    with_outside,
)
from tfc.frontend.tracing.function import TracedFunction, name_of
from tfc.frontend.tracing.retrying import lessons_outside_jit, retrying
from tfc.ir.errors import AliasError, EffectError, TracerError
from tfc.ir.ops.debugging import provisional_results
from tfc.ir.types import DTYPE_NAMES

Arguments = dict[Any, Any]
# From a trace, the arguments that the function gets in it, and the arrays among them that were made for it.
Enter = Callable[[Trace], tuple[Arguments, list[Array]]]


def named(args: Sequence[Any], kwargs: dict[str, Any]) -> Arguments:
    return {f"argument {position}": value for position, value in enumerate(args)} | kwargs


def call_with(function: Callable[..., Any], arguments: Arguments, count: int) -> Any:
    """The first `count` go by position."""
    items = list(arguments.items())
    return as_written(function)(*(value for _, value in items[:count]), **dict(items[count:]))


def _is_numeric(x: Any) -> bool:
    return type(x) is np.ndarray and x.dtype in DTYPE_NAMES


class TracedCall:
    """The results of `traced` are those of `run`, and then the values that `committing` needs."""

    def __init__(
        self,
        function: Any,
        arguments: Arguments,
        run: Callable[[Arguments], Any],
        enter: Enter | None = None,
        is_staged: bool = False,
    ) -> None:
        self._function, self._arguments, self._run, self._is_staged = function, arguments, run, is_staged
        self._enter: Enter = enter or (lambda _: (arguments, []))
        self.changes, self._lent = Changes(), list[np.ndarray]()
        self._watch: Any = None
        with self._aborting():
            if current_attempt() is None:
                retrying(function, lessons_outside_jit(function), self._try, lambda: self._watch)
            else:
                self._try(None)

    def _try(self, attempt: Attempt | None) -> None:
        self._attempt = attempt
        if attempt is not None:
            attempt.may_restart = False  # Until there is a watch, an error is about the arguments.
        try:
            self._trace(wraps=False)
        except (TracerError, EffectError):
            if self._watch is None or not self._lent:
                raise
            # The other arguments stay NumPy's if they can. One that gets a traced value must be tfc's.
            self._watch.restore()
            self._trace(wraps=True)
        finally:
            self._attempt = None

    def _watching(self, others: list[Any]) -> Watch:
        """Arrays are copied only if a second try may have to undo a change to them."""
        if (attempt := self._attempt) is None:
            return Watch(self._function, *others, reads_arrays=bool(self._lent))
        copies = bool(self._lent) or attempt.lessons.may_change_numpy
        watch = Watch(self._function, *others, reads_arrays=copies)
        attempt.lessons.may_change_numpy, attempt.may_restart = watch.may_change_numpy, not watch.iterator
        return Watch(self._function, *others) if watch.may_change_numpy and not copies else watch

    def _trace(self, wraps: bool) -> None:
        trace = Trace(name_of(self._function), self._is_staged)
        with trace.active():  # Building a registered container, or taking it apart, may compute.
            given, own = self._enter(trace)
            tracked = TrackedArguments(given, own)
        # Two views of one memory are both the function's own, or else neither.
        memories = {x._place.memory for x in self._copied(tracked) if isinstance(x, Array) and x._place is not None}

        def must_be_own(x: Any) -> bool:
            return (wraps and _is_numeric(x)) or (isinstance(x, Array) and x._place and x._place.memory in memories)

        if any(map(must_be_own, tracked.leaves())):
            with trace.active():
                leaves, structure = pytrees.flatten(given)
            made = {i: laid_out_like(as_array(x)._snapshot(), x) for i, x in enumerate(leaves) if must_be_own(x)}
            for x in made.values():
                x._born = trace.serial
            with trace.active():
                given = structure.unflatten(made.get(i, x) for i, x in enumerate(leaves))
                tracked = TrackedArguments(given, [*own, *made.values()])
        self._kept, self._lent = dict(tracked.leaves_by_path()), list(filter(_is_numeric, tracked.leaves()))
        watch = self._watch = self._watching([x for x in tracked.leaves() if not isinstance(x, Array)])

        def run() -> tuple[Any, list[Array]]:
            try:
                result = self._run(given)
                self.changes, values = with_outside(*tracked.collect(), watch)
                if self.changes.refilled:  # The result may hold a container whose changes are about to be undone.
                    leaves, structure = pytrees.flatten(result)
                    result = structure.unflatten(leaves)
                return result, values
            finally:
                tracked.undo()

        with watch.standing_in(), provisional_results(bool(own)):
            self.traced = TracedFunction(trace, run)
        require_unshared(self._arguments, given, watch.changed_places() + [probe for probe, _ in self.changes.stored])
        # NumPy has changed these itself, and the function's own copy of an argument did not follow.
        for _, array in watch.changed_numpy_arrays():
            if overlap.finder([array, *self._copied(tracked)])(0) is not None:
                message = f"{trace.name} changes an array that shares memory with another argument"
                raise AliasError(message, "Pass a copy of one of them.")

    def _copied(self, tracked: TrackedArguments) -> list[Any]:
        """The caller's arrays, of which the function has copies."""
        given = dict(tracked.leaves_by_path())
        parts = parts_of(self._arguments)
        return [part for path, part, children in parts if children is None and given.get(path) is not part]

    @contextmanager
    def _aborting(self) -> Iterator[None]:
        """A call that raises changes nothing."""
        try:
            yield
        except BaseException:
            if self._watch is not None:
                self._watch.restore(only_arrays=True)
            raise

    @contextmanager
    def committing(self) -> Iterator[list[Array]]:
        """The block puts the new values in the list. If it succeeds, the caller's arguments get them."""
        with self._aborting():
            yield (values := list[Array]())
            if self.changes:
                watch = Watch(self._function) if self.changes.written or self.changes.refilled else None
                self.changes.apply(self._arguments, values, watch, self._kept)
