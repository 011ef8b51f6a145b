"""The recorded nodes that some results need, as a key of their structure and as a function of the dialect."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np

from tfc.frontend.recording import Node, Output, type_of
from tfc.ir import dims, ops
from tfc.ir.builder import Builder, substituted_attributes
from tfc.ir.dims import Dim
from tfc.ir.module import Function, Module
from tfc.ir.structure import attributes_key
from tfc.ir.symbols import all_bound_by
from tfc.ir.types import TensorType


def _reachable(outputs: Sequence[Output | np.ndarray], stops_at_checkpoints: bool) -> list[Node]:
    seen: set[Node] = set()
    groups: set[int] = set()
    pending = [x.node for x in outputs if isinstance(x, Output)]
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        if node.data is None or not stops_at_checkpoints:
            pending += [x.node for x in node.operands if isinstance(x, Output)]
            for group in node.needs:
                pending += () if id(group) in groups else group
                groups.add(id(group))
    return sorted(seen, key=lambda node: node.serial)


class Subgraph:
    """Its `inputs` are the nodes `first`, then the other leaves and the constants. So no data is in `key`.

    An input that is computed, as a checkpoint is, takes the place of its graph if `stops_at_checkpoints`. Otherwise
    it is added to the computed value: given zeros, it receives that value's derivative.
    """

    def __init__(
        self,
        outputs: Sequence[Output | np.ndarray],
        first: Collection[Node] = (),
        stops_at_checkpoints: bool = False,
        shares_symbols: bool = True,
    ) -> None:
        self.inputs: list[Node | np.ndarray] = list(first)
        # The symbols that are bound inside get names by their order, so that equal graphs have equal keys.
        self.names: dict[str, Dim] = {}
        self._types: list[TensorType] = [node.types[0] for node in first]
        self._steps: list[tuple[Node, ops.Op, Any, tuple[int, ...]]] = []
        # A value is numbered by its place among the computed ones, or by the complement of its place in the inputs.
        self._numbers: dict[Any, int] = {(node, 0): ~i for i, node in enumerate(first)}
        self._count, renamed = 0, 0
        for node in _reachable(outputs, stops_at_checkpoints):
            if node.op is None or (stops_at_checkpoints and node.data is not None):
                self._number_input((node, 0), node, node.types[0])
                continue
            for name in all_bound_by(node.op, node.attributes) if node.op.has_result_list else ():
                if name not in self.names or not shares_symbols:
                    self.names[name] = dims.symbol(f"found_{(renamed := renamed + 1)}")
            attributes = substituted_attributes(node.op, node.attributes, self.names) if self.names else node.attributes
            added = self._numbers.get((node, 0))
            self._add_step(node, node.op, attributes, tuple(map(self._number, node.operands)))
            if added is not None:
                self._add_step(node, ops.add, {}, (self._numbers[node, 0], added))
        self._results = tuple(map(self._number, outputs))

    def _number_input(self, identity: Any, input: Node | np.ndarray, type: TensorType) -> int:
        if identity not in self._numbers:
            self._numbers[identity] = ~len(self.inputs)
            self.inputs.append(input)
            self._types.append(type)
        return self._numbers[identity]

    def _number(self, operand: Output | np.ndarray) -> int:
        if isinstance(operand, Output):
            return self._numbers[operand[:2]]
        return self._number_input(id(operand), operand, type_of(operand))

    def _add_step(self, node: Node, op: ops.Op, attributes: Any, operands: tuple[int, ...]) -> None:
        self._steps.append((node, op, attributes, operands))
        for position in range(len(node.types)):
            self._numbers[node, position], self._count = self._count, self._count + 1

    def key(self) -> Hashable:
        steps = tuple((op, operands, attributes_key(op, attributes)) for _, op, attributes, operands in self._steps)
        return tuple(self._types), steps, self._results

    def function(self) -> Function:
        builder = Builder(Module(), "graph", self._types, public=True)
        values, arguments = list[Any](), builder.arguments
        for node, op, attributes, operands in self._steps:
            builder.move_to(node.source)
            values += builder.emit(op, [arguments[~i] if i < 0 else values[i] for i in operands], attributes)
        return builder.finish([arguments[~i] if i < 0 else values[i] for i in self._results])
