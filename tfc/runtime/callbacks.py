"""Python functions that compiled code calls. IREE turns their exceptions into text, so the original is kept."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Generator
from functools import partial
from typing import Any


class Callbacks:
    """Those of one context. The signal handlers that are pending run first, and may raise too."""

    def __init__(self) -> None:
        self.raised: BaseException | None = None
        # A pending handler runs as a function starts, ahead of its `try`, but a generator goes on inside its own.
        # So IREE calls an object whose `__call__` is found by resuming one, with no Python function in between.
        # If two handlers raise at once the generator ends, and the next takes over.
        calls = itertools.chain.from_iterable(iter(self._after_handlers, None))
        next(calls)
        self._entrance = type("Entrance", (), {"__call__": property(partial(next, calls))})()

    def export(self, module: Any, name: str, convention: str, function: Callable[..., Any]) -> None:
        module.export(name, convention, partial(self._entrance, function))

    def _after_handlers(self) -> Generator[Callable[..., Any], None, None]:
        first: Callable[..., Any] = self._call
        while True:
            try:
                yield first
                while True:
                    yield self._call
            except GeneratorExit:
                return
            except BaseException as error:
                self.raised, first = error, self._fail

    def _call(self, function: Callable[..., Any], module_state: None, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except BaseException as error:
            self.raised = error
        self._fail()

    def _fail(self, *arguments: Any) -> None:
        raise RuntimeError("Python raised an exception")
