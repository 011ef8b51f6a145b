"""Which buffers a kernel may overwrite, since nothing reads them after it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping

from tfc.codegen.fusion import Plan
from tfc.codegen.graph import Graph, Node
from tfc.codegen.nest import Nest
from tfc.codegen.views import Buffer, Stored, is_view

Reader = tuple[Node, int]


class Overwriting:
    def __init__(self, graph: Graph, plan: Plan, stored: Mapping[Node, Stored], owned: Collection[Node]) -> None:
        """`stored` grows as the graph is scheduled. Of its given nodes, those that are `owned` may be overwritten."""
        self._plan, self._stored, self._owned = plan, stored, owned
        self._owners: dict[Buffer, Node] = {}
        self._outputs = set(graph.outputs)
        self._uses: dict[Node, list[Reader]] = defaultdict(list)
        for node in graph.nodes():
            for position, operand in enumerate(node.operands):
                self._uses[operand].append((node, position))

    def _later(self, x: Node) -> set[Reader] | None:
        """The operands that will still read the buffer of `x`. None if something else may."""
        if x not in self._stored or (x.op in ("given", "reshape", "constant") and x not in self._owned):
            return None
        buffer, readers, aliases, seen = self._stored[x].buffer, set(), [x], {x}
        while aliases:
            if (alias := aliases.pop()) in self._outputs:
                return None
            for user, position in self._uses[alias]:
                if user in self._stored and self._stored[user].buffer is not buffer:
                    continue
                if user in self._plan.stored and user not in self._stored and not is_view(user):
                    readers.add((user, position))
                elif user not in seen:
                    seen.add(user)
                    aliases.append(user)
        return readers

    def readers_in_update(self, put: Node) -> set[int] | None:
        """If `put` may change its first operand in place, which of its operands read that buffer."""
        x = put.operands[0]
        readers = self._later(x)
        if readers is None or not readers <= {(put, 0), (put, 2)} or not self._stored[x].is_row_major(x.type.shape):
            return None
        return {position for _, position in readers}

    def note(self, node: Node, buffer: Buffer) -> None:
        """`node` has just been stored."""
        if node.op != "reshape":
            self._owners[buffer] = node

    def buffer_for(self, node: Node, nest: Nest) -> Buffer | None:
        """One that the elementwise `nest` of `node` reads for the last time, and each element where it writes it."""
        for buffer in nest.buffers:
            fits = buffer in self._owners and (buffer.dtype, buffer.size) == (node.type.dtype, node.type.size)
            if fits and all(step.address == nest.destination for step in nest.reads if step.source is buffer):
                readers = self._later(self._owners[buffer])
                if readers is not None and all(user is node for user, _ in readers):
                    return buffer
        return None
