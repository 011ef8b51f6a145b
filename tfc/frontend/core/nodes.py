"""What is kept of ops that are applied outside any trace: to lazy tensors, or to variables.

Making an MLIR op takes longer than a small op does, and these records have no end and no single function. So a
node only notes the op and its operands. `subgraph` makes IR of the nodes that a result needs.
"""

from __future__ import annotations

import itertools
import sys
import threading
import weakref
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from tfc.ir.contexts import holding
from tfc.ir.ops import Op
from tfc.ir.source import SourceLine, is_user_file, user_line
from tfc.ir.symbols import bound_by, used_by
from tfc.ir.types import TensorType

_serials = itertools.count()
_NO_DATA: Mapping[int, np.ndarray] = {}
is_recording = ContextVar("is_recording", default=True)


def recording(is_on: bool) -> AbstractContextManager[None]:
    return holding(is_recording, is_on)


class Node:
    """An op, or without one a leaf. `data` holds the value of a leaf, and of each result that is a checkpoint."""

    # Most nodes never set these, and each op on a variable makes a node.
    data: Mapping[int, np.ndarray] = _NO_DATA
    gradient: Any = None
    # A variable that is updated under `no_grad` gets a new leaf, whose gradient gathers in the first.
    original: Node | None = None
    source: SourceLine | None = None
    # Groups of other nodes that must run whenever it does.
    needs: Sequence[Sequence[Node]] = ()

    def __init__(
        self,
        op: Op | None,
        operands: Sequence[Output | np.ndarray],
        attributes: Mapping[str, Any],
        types: Sequence[TensorType],
    ) -> None:
        self.op, self.operands = op, operands
        self.attributes, self.types = attributes, types
        self.serial = next(_serials)


class Output(NamedTuple):
    node: Node
    position: int
    type: TensorType

    @property
    def data(self) -> np.ndarray | None:
        return self.node.data.get(self.position)


def leaf(type: TensorType, data: np.ndarray | None) -> Output:
    node = Node(None, (), {}, [type])
    node.data = _NO_DATA if data is None else {0: data}
    return Output(node, 0, type)


def type_of(operand: Output | np.ndarray) -> TensorType:
    return operand.type if isinstance(operand, Output) else TensorType(operand.dtype, operand.shape)


class Tape:
    """Stands where a trace would, for the variables of one context."""

    def __init__(self, context: Any) -> None:
        self.context = context


class LazyGraph:
    """Stands where a trace would, for all lazy tensors. They share one `scope` of symbols."""

    def __init__(self, scope: Any) -> None:
        self.scope = scope
        self.leaves: weakref.WeakSet[Node] = weakref.WeakSet()
        self._binders: weakref.WeakValueDictionary[str, Node] = weakref.WeakValueDictionary()
        self._thread = threading.local()

    def emit(self, op: Op, operands: Sequence[Output | np.ndarray], attributes: Mapping[str, Any]) -> list[Output]:
        node = Node(op, operands, attributes, op.infer(map(type_of, operands), attributes))
        effects = self._effects_of_this_call()
        binders = [binder for name in sorted(used_by(op, attributes)) if (binder := self._binders.get(name))]
        node.source, node.needs = user_line(), (effects, binders)
        if op.has_effect:
            effects.append(node)
        for name in bound_by(op, attributes):
            self._binders.setdefault(name, node)
        return [Output(node, position, type) for position, type in enumerate(node.types)]

    def _effects_of_this_call(self) -> list[Node]:
        """No value depends on a guard or a check. So each belongs to all that the same call into tfc makes."""
        entry: FrameType = sys._getframe()
        while entry.f_back is not None and not is_user_file(entry.f_back.f_code.co_filename):
            entry = entry.f_back
        if getattr(self._thread, "entry", None) is not entry:
            self._thread.entry, self._thread.effects = entry, []
        return self._thread.effects
