"""The constants of a function that is traced again and again. Those that change become hidden arguments."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np


class Constants:
    """Those of one trace, numbered as they come. The numbers of an earlier trace mostly mean the same constants."""

    def __init__(self, earlier: Constants | None = None) -> None:
        self.is_repeat = earlier is not None
        self._earlier = earlier._found if earlier else []
        self._found: list[Hashable] = []
        self._varying: set[int] = set(earlier._varying) if earlier else set()
        # A constant passes through each trace around the one that meets it.
        self._verdicts: dict[int, tuple[np.ndarray, bool]] = {}

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)
            self._verdicts, self._earlier = {}, []

    def varies(self, data: np.ndarray) -> bool:
        if id(data) not in self._verdicts:
            number = len(self._found)
            self._found.append((data.dtype, data.shape, data.tobytes()))
            if number < len(self._earlier) and self._earlier[number] != self._found[number]:
                self._varying.add(number)
            # A transpose must see that a term of a linear function is zero.
            is_zero = data.ndim == 0 and data.dtype.kind in "fc" and not data
            self._verdicts[id(data)] = data, number in self._varying and not is_zero
        return self._verdicts[id(data)][1]


_current: ContextVar[Constants | None] = ContextVar("constants", default=None)
current_constants = _current.get
