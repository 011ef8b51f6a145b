"""Builds the body of a nest from nodes: it reads those that are stored, and computes the others."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tfc.codegen.graph import nodes
from tfc.codegen.graph.nodes import Node, cost_of
from tfc.codegen.plan.layouts import Affine, Index, Stored, identity_index, operand_index, source_layout
from tfc.codegen.plan.nest import Apply, Body, Lines, Literal, Load, Position, Step, Within
from tfc.ir import dims
from tfc.ir.dims import Shape
from tfc.ir.types import BOOL

# Where the array that a gather reads lies, from the op and its first operand.
Gathered = Callable[[nodes.Take, Node], Stored]
Tests = tuple[Within, ...]


class _Element(NamedTuple):
    node: Node
    at: Index
    # Where one of these fails, the index may be outside the node, and the value is not used.
    tests: Tests


def body_of(outputs: Sequence[Node], stored: Mapping[Node, Stored], gathered: Gathered) -> tuple[Body, tuple[int, ...]]:
    """Over the common shape of `outputs`. With the step of each."""
    builder = _Builder(outputs[0].type.shape, stored, gathered)
    values = tuple(map(builder.compute, outputs))
    return Body(outputs[0].type.shape, builder.steps, lines=builder.lines), values


class _Builder:
    def __init__(self, shape: Shape, stored: Mapping[Node, Stored], gathered: Gathered) -> None:
        self._shape, self._rank, self._stored, self._gathered = shape, len(shape), stored, gathered
        self.steps: list[Step] = []
        self.lines = Lines()
        self._done: dict[_Element, int] = {}
        self._guards: dict[Tests, int] = {}

    def compute(self, output: Node) -> int:
        pending = [root := self._element(output, identity_index(self._rank), ())]
        while pending:
            if (element := pending[-1]) not in self._done:
                operands = list(self._operands(element))
                if missing := [operand for operand in operands if operand not in self._done]:
                    pending += reversed(missing)
                    continue
                self._done[element] = self._step_of(element, operands)
            pending.pop()
        return self._done[root]

    def _add(self, step: Step) -> int:
        self.steps.append(step)
        return len(self.steps) - 1

    def _element(self, node: Node, index: Index, tests: Tests) -> _Element:
        while node not in self._stored and node.is_view:
            node, index = node.operands[0], operand_index(node, index, self._rank)
        return _Element(node, index, tests if index else ())

    def _operands(self, element: _Element) -> Iterator[_Element]:
        node, index, tests = element
        match None if node in self._stored else node.op:
            case nodes.Elementwise():
                yield from (self._element(operand, index, tests) for operand in node.operands)
            case nodes.Take() as take:
                yield self._element(node.operands[1], tuple(index[i] for i in take.position_axes(len(index))), tests)
            case nodes.Join():
                for piece, inside, own in self._pieces(node, index):
                    yield self._element(piece, inside, tuple(dict.fromkeys(tests + own)))

    def _pieces(self, join: Node, index: Index) -> list[tuple[Node, Index, Tests]]:
        """Those that this nest can reach, each with its index, and the tests for whether it covers an element."""
        assert isinstance(join.op, nodes.Join)
        found: list[tuple[Node, Index, Tests]] = []
        for piece, starts in zip(join.operands, join.op.starts):
            inside = tuple(position.scaled(1, -start) for position, start in zip(index, starts))
            sizes = zip(inside, piece.type.shape, join.type.shape)
            outcomes = {(test := Within(at, size)): self._decide(test) for at, size, whole in sizes if size != whole}
            if False not in outcomes.values():
                tests = tuple(test for test, outcome in outcomes.items() if outcome is None)
                found = [*(found if tests else ()), (piece, inside, tests)]
        return found

    def _decide(self, test: Within) -> bool | None:
        """For all iterations, if that can be proved."""
        first = last = test.address.offset
        for stride, size in zip(test.address.strides, self._shape):
            if not isinstance(stride, int):
                return None
            first, last = first + min(stride, 0) * (size - 1), last + max(stride, 0) * (size - 1)
        if test.size == 0 or dims.is_nonnegative(-last - 1) or dims.is_nonnegative(first - test.size):
            return False
        return (dims.is_nonnegative(first) and dims.is_nonnegative(test.size - 1 - last)) or None

    def _all(self, tests: Tests) -> int:
        if tests not in self._guards:
            parts = map(self._all, (tests[:-1], tests[-1:]))
            self._guards[tests] = self._add(Apply("and", BOOL, tuple(parts)) if tests[1:] else tests[0])
        return self._guards[tests]

    def _load(self, place: Stored, index: Index, tests: Tests, shift: int | None = None) -> int:
        guard = self._all(tests) if tests else None
        return self._add(Load(place.buffer, place.layout.at(index, self._rank), shift, guard))

    def _step_of(self, element: _Element, operands: list[_Element]) -> int:
        (node, index, tests), values = element, [self._done[operand] for operand in operands]
        dtype, fixed = node.type.dtype, (0,) * self._rank
        match None if node in self._stored else node.op:
            case nodes.Elementwise(name):
                self.lines[node.where] += cost_of(name, node.operands[0].type.dtype)
                return self._add(Apply(name, dtype, tuple(values)))
            case nodes.Join():
                value = values[0] if values else self._add(Literal(0, dtype))
                for (_, _, own), piece in zip(self._pieces(node, index)[1:], values[1:]):
                    value = self._add(Apply("select", dtype, (self._all(own), piece, value)))
                return value
            case nodes.Take(source, addressing) as take:
                self.lines[node.where] += 1
                buffer, (start, strides) = self._gathered(take, node.operands[0])
                window = Affine(start, tuple(strides[axis] for axis in addressing.spanned_axes(len(strides))))
                # An empty operand has nothing to clamp to.
                has_elements = Within(Affine(0, fixed), source.view.type.size)
                tests += () if self._decide(has_elements) else (has_elements,)
                return self._load(
                    Stored(buffer, window), tuple(index[i] for i in addressing.window_axes), tests, *values
                )
            case nodes.Constant(constant):
                return self._add(Literal(constant, dtype))
            case nodes.Iota(axis):
                return self._add(Position(index[axis]))
            case nodes.Size(sizes):
                return self._add(Position(Affine(sizes[0], fixed)))
            case nodes.Stride(source, axis):
                return self._add(Position(Affine(source_layout(source, self._stored).strides[axis], fixed)))
        return self._load(self._stored[node], index, tests)
