"""The recorded nodes that some results need, as a key of their structure and as a function of the dialect."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

import numpy as np

from tfc.frontend.core.nodes import Node, Output, type_of
from tfc.ir import dims, ops
from tfc.ir.builder import Builder, substituted_attributes
from tfc.ir.dims import Dim
from tfc.ir.module import Function, Module
from tfc.ir.structure import attributes_key
from tfc.ir.symbols import all_bound_by


def _reachable(outputs: Sequence[Output | np.ndarray], is_input: Callable[[Output], bool]) -> list[Node]:
    seen: set[Node] = set()
    groups: set[int] = set()
    pending = [x.node for x in outputs if isinstance(x, Output) and not is_input(x)]
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            for x in node.operands:
                if type(x) is Output and not is_input(x):
                    pending.append(x.node)
            for group in node.needs:
                pending += () if id(group) in groups else group
                groups.add(id(group))
    return sorted(seen, key=lambda node: node.serial)


class Subgraph:
    """Its `inputs` are `first`, then the other leaves and the constants. So no data is in `key`."""

    def __init__(
        self,
        outputs: Sequence[Output | np.ndarray],
        first: Collection[Output] = (),
        stops_at_checkpoints: bool = False,
        shares_symbols: bool = True,
    ) -> None:
        self.inputs: list[Output | np.ndarray] = list(first)
        # The symbols that are bound inside get names by their order, so that equal graphs have equal keys.
        self.names: dict[str, Dim] = {}
        self._steps: list[tuple[Node, ops.Op, Any, tuple[int, ...]]] = []
        # A value is numbered by its place among the computed ones, or by the complement of its place in the inputs.
        self._numbers: dict[Any, int] = {x[:2]: ~i for i, x in enumerate(first)}
        chosen, count, renamed = set(self._numbers), 0, 0

        def is_input(x: Output) -> bool:
            return x.node.op is None or x[:2] in chosen or (stops_at_checkpoints and x.position in x.node.data)

        for node in _reachable(outputs, is_input):
            assert node.op is not None
            for name in all_bound_by(node.op, node.attributes) if node.op.has_result_list else ():
                if name not in self.names or not shares_symbols:
                    self.names[name] = dims.symbol(f"found_{(renamed := renamed + 1)}")
            attributes = substituted_attributes(node.op, node.attributes, self.names) if self.names else node.attributes
            self._steps.append((node, node.op, attributes, tuple(map(self._number, node.operands))))
            for position in range(len(node.types)):
                if (node, position) not in chosen and not (stops_at_checkpoints and position in node.data):
                    self._numbers[node, position] = count + position
            count += len(node.types)
        self._results = tuple(map(self._number, outputs))
        self._types = list(map(type_of, self.inputs))

    def _number(self, operand: Output | np.ndarray) -> int:
        identity = operand[:2] if isinstance(operand, Output) else id(operand)
        if identity not in self._numbers:
            self._numbers[identity] = ~len(self.inputs)
            self.inputs.append(operand)
        return self._numbers[identity]

    def key(self) -> Hashable:
        steps = [(op, numbers, attributes_key(op, named) if named else ()) for _, op, named, numbers in self._steps]
        return tuple(self._types), tuple(steps), self._results

    def function(self) -> Function:
        builder = Builder(Module(), "graph", self._types, public=True)
        values, arguments = list[Any](), builder.arguments
        for node, op, attributes, operands in self._steps:
            builder.move_to(node.source)
            values += builder.emit(op, [arguments[~i] if i < 0 else values[i] for i in operands], attributes)
        return builder.finish([arguments[~i] if i < 0 else values[i] for i in self._results])
