"""Which buffers a kernel may overwrite, since nothing reads them after it, and what has to run first for that."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from tfc.codegen.graph import nodes
from tfc.codegen.graph.nodes import Node
from tfc.codegen.plan.fusion import Groups
from tfc.codegen.plan.layouts import Affine, Buffer, Stored
from tfc.codegen.plan.nest import Body
from tfc.ir.dims import estimate, symbols

# Of the nodes that are computed ahead of their turn for the sake of one reader.
_MAX_ADVANCED = 256


class Overwriting:
    def __init__(self, groups: Groups, stored: Mapping[Node, Stored], owned: Iterable[Node]) -> None:
        """`stored` grows as the graph is laid out. Of its given nodes, those that are `owned` may be overwritten."""
        self._groups, self._stored = groups, stored
        # The buffers that belong to this graph, each with the node that was last written to it.
        self._owners = {stored[node].buffer: node for node in owned}
        # How often each node is still to be read by an effect, or as a result.
        self._waiting = Counter(groups.graph.outputs)
        self._effects_done = 0
        self._uses: dict[Node, list[Node]] = defaultdict(list)
        for node in groups.graph.nodes:
            for operand in node.operands:
                self._uses[operand].append(node)

    def note(self, node: Node, buffer: Buffer) -> None:
        """`node` has just been written to `buffer`."""
        self._owners[buffer] = node

    def owns(self, buffer: Buffer) -> bool:
        return buffer in self._owners and buffer.is_output and not buffer.is_shared

    def finish_effect(self, reads: Iterable[Node]) -> None:
        self._waiting.subtract(reads)
        self._effects_done += 1

    def _readers(self, start: Node, buffer: Buffer, parts: list[Node] | None = None) -> dict[Node, None]:
        """What will still read `buffer` through `start`: kernels, and the nodes that effects and results wait for.

        With `parts`, the search ends at small views, which are gathered there.
        """
        readers, pending, seen = dict[Node, None](), [(start, True)], {start}
        while pending:
            alias, is_plain = pending.pop()
            if self._waiting[alias]:
                readers[alias] = None
            for user in self._uses[alias]:
                if user in seen or (user in self._stored and self._stored[user].buffer is not buffer):
                    continue
                seen.add(user)
                if self._groups.has_kernel(user) and user not in self._stored:
                    readers[user] = None
                elif parts is not None and is_plain and self._is_small_part(user, buffer):
                    parts.append(user)
                else:
                    pending.append((user, is_plain and (user.is_view or user in self._stored)))
        return readers

    def _is_small_part(self, node: Node, buffer: Buffer) -> bool:
        is_part = isinstance(node.op, nodes.Slice) and self._is_due(node)
        # An estimate says nothing of two sizes that have no symbol in common.
        own, whole = symbols([node.type.size]), symbols([buffer.size])
        is_unrelated = bool(own and whole) and own.isdisjoint(whole)
        return is_part and (is_unrelated or 2 * estimate(node.type.size) <= estimate(buffer.size))

    def _is_due(self, node: Node) -> bool:
        """An effect before it may bind one of its sizes, or guard one."""
        return node.effects_before is not None and node.effects_before <= self._effects_done

    def clearing(self, buffer: Buffer, taker: Node, busy: Collection[Node], reads: int) -> list[Node] | None:
        """What to store, in order, for `taker` to be the last reader of `buffer`. None if it cannot be.

        `taker` is an update, or a value that the next effect `reads` so many times. Those that are `busy` are being
        stored, and cannot be had yet.
        """
        if not self.owns(buffer) or (reads and self._waiting[taker] > reads):
            return None
        parts, steps = list[Node](), dict[Node, None]()
        for reader in self._readers(self._owners[buffer], buffer, parts):
            if reader is not taker and not self._advance(reader, busy, steps):
                return None
        return [*(part for part in parts if self._readers(part, buffer).keys() - {taker}), *steps]

    def _advance(self, reader: Node, busy: Collection[Node], steps: dict[Node, None]) -> bool:
        """Add the kernel of `reader` to `steps`, after those that it needs, if they can all run now."""
        if reader in self._stored or reader.is_view or not self._is_due(reader):
            return False
        pending, seen = [(reader, False)], set[Node]()
        while pending:
            node, is_expanded = pending.pop()
            if is_expanded:
                steps[node] = None
            elif node not in seen and node not in self._stored and node not in steps:
                seen.add(node)
                if node in busy or isinstance(node.op, nodes.Given) or len(seen) > _MAX_ADVANCED:
                    return False
                pending += [(node, True)] * self._groups.has_kernel(node)
                pending += [(operand, False) for operand in node.operands]
        return True

    def buffer_for(self, node: Node, body: Body, layout: Affine) -> Buffer | None:
        """One that the elementwise `body` of `node` reads for the last time, and each element where it writes it."""
        for buffer in dict.fromkeys(load.buffer for load in body.loads):
            fits = self.owns(buffer) and (buffer.dtype, buffer.size) == (node.type.dtype, node.type.size)
            is_aligned = fits and all((x.address, x.shift) == (layout, None) for x in body.loads if x.buffer is buffer)
            if is_aligned and self._readers(self._owners[buffer], buffer).keys() <= {node}:
                return buffer
        return None
