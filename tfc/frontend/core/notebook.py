"""The ops of a trace that computes as it goes.

Such a trace is made anew at each call, and mostly comes out as before. Making an MLIR op takes longer than a small op
does, so the ops are only noted, and a function is built of them if something needs it.
"""

from __future__ import annotations

import operator
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from tfc.ir import ops
from tfc.ir.builder import Builder
from tfc.ir.module import Function, Module
from tfc.ir.ops.definition import current_emitter
from tfc.ir.source import SourceLine
from tfc.ir.structure import attributes_key
from tfc.ir.types import TensorType

# Their keys leave out source lines, or what a rule may come to do.
_OPAQUE_KINDS = frozenset({"Callee", "Bodies", "Rules", "HostFunction"})
_number_of = operator.attrgetter("number")


class Noted:
    """It stands for a `Value`. Its number is its place among the results, or the complement of that of an argument."""

    __slots__ = ("number", "source", "type")

    def __init__(self, number: int, type: TensorType, source: SourceLine | None) -> None:
        self.number, self.type, self.source = number, type, source

    @property
    def producer(self) -> Noted | None:
        """Only its `source` is ever asked for."""
        return self if self.number >= 0 else None


class Notebook:
    """It stands for a `Builder`, and when it is finished, for a callee."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.input_types: list[TensorType] = []
        self.output_types: list[TensorType] = []
        self._steps: list[tuple[ops.Op, tuple[int, ...], Hashable, SourceLine | None]] = []
        self._attributes: list[Mapping[str, Any]] = []
        self._results: tuple[int, ...] = ()
        self._count, self._has_key = 0, True
        self._source: SourceLine | None = None

    def __enter__(self) -> Notebook:
        self._token = current_emitter.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        current_emitter.reset(self._token)

    def add_argument(self, type: TensorType) -> Noted:
        self.input_types.append(type)
        return Noted(-len(self.input_types), type, None)

    def move_to(self, source: SourceLine | None) -> None:
        self._source = source

    def emit(
        self,
        op: ops.Op,
        operands: Sequence[Noted],
        attributes: Mapping[str, Any],
        types: list[TensorType] | None = None,
    ) -> list[Noted]:
        types = types or op.infer([x.type for x in operands], attributes)
        self._has_key &= _OPAQUE_KINDS.isdisjoint(op.attribute_kinds.values())
        key = attributes_key(op, attributes) if self._has_key else None
        return self.add(op, tuple(map(_number_of, operands)), attributes, key, types, self._source)

    def add(
        self,
        op: ops.Op,
        operands: tuple[int, ...],
        attributes: Mapping[str, Any],
        key: Hashable,
        types: Sequence[TensorType],
        source: SourceLine | None,
    ) -> list[Noted]:
        """For a caller that knows the `key` of the attributes, and the `types` of the results."""
        self._steps.append((op, operands, key, source))
        self._attributes.append(attributes)
        results = []
        for type in types:
            results.append(Noted(self._count, type, source))
            self._count += 1
        return results

    def finish(self, results: Sequence[Noted]) -> Notebook:
        self._results, self.output_types = tuple(map(_number_of, results)), [x.type for x in results]
        return self

    def key(self) -> Hashable:
        """It shows all of the function, with its source lines. None if it has ops that no key shows."""
        return (self.name, tuple(self.input_types), tuple(self._steps), self._results) if self._has_key else None

    def function(self) -> Function:
        builder = Builder(Module(), self.name, self.input_types, public=True)
        values, arguments = list[Any](), builder.arguments
        for (op, operands, _, source), attributes in zip(self._steps, self._attributes):
            builder.move_to(source)
            values += builder.emit(op, [arguments[~i] if i < 0 else values[i] for i in operands], attributes)
        return builder.finish([arguments[~i] if i < 0 else values[i] for i in self._results])
