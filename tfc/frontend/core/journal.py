"""What one call of an array function does with data, noted so that `frontend.recipes` can do the same again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from tfc.ir import ops

# Beside the work on more elements, the fixed cost of a call is small. And a journal keeps every temporary.
MAX_ELEMENTS = 1 << 16


class Unrepeatable(BaseException):
    """It ends a call that is being noted. No handler of errors may take it for one."""


class Computed(NamedTuple):
    op: ops.Op
    operands: Sequence[np.ndarray]
    attributes: Mapping[str, Any]
    # A check has none.
    result: np.ndarray | None


class Converted(NamedTuple):
    """A Python number, or an array or a scalar of NumPy's, became tfc's own."""

    source: Any
    result: np.ndarray


class Journal:
    def __init__(self) -> None:
        self.entries: list[Computed | Converted] = []
        # By the identity of the data of each operand.
        self.devices: dict[int, Any] = {}
        # A memory, one that was made from it where NumPy might have made a view, and their link.
        self.doubts: list[tuple[Any, Any, Any]] = []

    def computed(
        self, op: ops.Op, operands: Sequence[Any], attributes: Mapping[str, Any], results: Sequence[np.ndarray]
    ) -> list[np.ndarray]:
        """The results as new objects, since values are told apart by identity, and an op may give its operand."""
        if (op.has_result_list and op is not ops.check) or any(result.size > MAX_ELEMENTS for result in results):
            raise Unrepeatable
        distinct = [result.view() for result in results]
        self.devices |= {id(x._host): x._device for x in operands}
        self.entries.append(Computed(op, [x._host for x in operands], attributes, distinct[0] if distinct else None))
        return distinct


active_journal: ContextVar[Journal | None] = ContextVar("journal", default=None)
current_journal = active_journal.get


def converted(source: Any, result: np.ndarray) -> np.ndarray:
    if (journal := current_journal()) is not None:
        journal.entries.append(Converted(source, result))
    return result


def unrepeatable() -> None:
    """Before Python reads data, writes it or starts a trace: the next call may go another way."""
    if current_journal() is not None:
        raise Unrepeatable
