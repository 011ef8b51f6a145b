"""Finds the runs of ops in which each step does to its values what the step before did to its own."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from tfc.ir import ops
from tfc.ir.constants import constant_of
from tfc.ir.module import Function, Operation, Value
from tfc.ir.structure import attributes_key, function_key
from tfc.ir.symbols import all_bound_by

# In ops. Fewer compile in about the time that the loop adds, and gain more from fusing across steps.
LEAST_SAVED, _LEAST_STEP = 400, 24
_LEAST_STEPS = 6
# The steps back that a value may come from, as in a scheme of several levels.
_MAX_AGE = 4
_PERIODS_TRIED = 8
_OPS_OF_A_DERIVATIVE = 3


class Origin(NamedTuple):
    position: int
    result: int


class Run(NamedTuple):
    start: int
    period: int
    steps: int

    @property
    def stop(self) -> int:
        return self.start + self.period * self.steps


class Stepping(NamedTuple):
    """How the window of a slice moves from step to step."""

    axis: int
    distance: int


def weight_of(operation: Operation, known: dict[Function, int]) -> int:
    """The ops that it stands for."""
    if "callee" not in operation.op.attribute_kinds:
        return 1 + sum(weight_of(inner, known) for body in operation.bodies for inner in body.operations())
    if (callee := operation.attributes["callee"]) not in known:
        known[callee] = sum(weight_of(inner, known) for inner in callee.operations())
    return 1 + known[callee] * (_OPS_OF_A_DERIVATIVE if operation.op in (ops.jvp, ops.vjp) else 1)


def literal_in(value: Value) -> np.ndarray | None:
    """That of a constant, or the scalar that a broadcast spreads."""
    spread = value.produced_by(ops.broadcast)
    return constant_of(spread.operands[0] if spread and not spread.operands[0].type.rank else value)


class Listing:
    """The ops of a function, but for its literals, which the steps may share or not."""

    def __init__(self, function: Function, weights: dict[Function, int]) -> None:
        self.function, self.literals, self.operations = function, dict[Value, np.ndarray](), list[Operation]()
        for operation in function.operations():
            is_candidate = operation.op in (ops.constant, ops.complex, ops.broadcast)
            if is_candidate and (found := literal_in(operation.results[0])) is not None:
                self.literals[operation.results[0]] = found
            else:
                self.operations.append(operation)
        self.origins = {x: Origin(i, j) for i, o in enumerate(self.operations) for j, x in enumerate(o.results)}
        self.weights = list(itertools.accumulate((weight_of(o, weights) for o in self.operations), initial=0))
        self._callee_key, numbers = cache(function_key), dict[Hashable, int]()
        self.kinds = [numbers.setdefault(self._kind(operation), len(numbers)) for operation in self.operations]

    def _kind(self, operation: Operation) -> Hashable:
        op, attributes = operation.op, operation.attributes
        if op.has_result_list and all_bound_by(op, attributes):
            return object()  # A size that depends on data has one name for one value.
        key: Hashable
        if "callee" in attributes:
            key = self._callee_key(attributes["callee"]), *(x for name, x in attributes.items() if name != "callee")
        else:
            key = attributes_key(op, attributes | {"starts": ()} if op is ops.slice else attributes)
        return op, key, operation.source, *(operand.type for operand in operation.operands)

    def link(self, position: int, period: int) -> Hashable | None:
        """How the op one period on follows from this one, if it does: whether each operand stays, and its stepping."""
        if self.kinds[position] != self.kinds[position + period]:
            return None
        first, second = self.operations[position], self.operations[position + period]
        stays: list[bool | None] = []
        for old, new in zip(first.operands, second.operands):
            if old in self.literals and new in self.literals:
                if self.literals[old].shape != self.literals[new].shape:
                    return None
                stays.append(None)
            elif old == new:
                stays.append(True)
            else:
                origin = self.origins.get(old)
                is_next = origin and self.origins.get(new) == (origin.position + period, origin.result)
                if not (origin and is_next and position - origin.position <= _MAX_AGE * period):
                    return None
                stays.append(False)
        if first.op is not ops.slice or first.attributes["starts"] == second.attributes["starts"]:
            return tuple(stays), None
        stepping = stepping_of(first, second)
        return (tuple(stays), stepping) if stepping and first.operands == second.operands else None


def stepping_of(first: Operation, second: Operation) -> Stepping | None:
    """If two slices each take one position of the same axis, and are alike on the others."""
    moves = [new - old for old, new in zip(first.attributes["starts"], second.attributes["starts"])]
    moved = [Stepping(axis, move) for axis, move in enumerate(moves) if move != 0]
    is_simple = len(moved) == 1 and isinstance(moved[0].distance, int)
    return moved[0] if is_simple and first.attributes["sizes"][moved[0].axis] == 1 else None


def find_runs(listing: Listing) -> list[Run]:
    """In order, and apart."""

    def saved(run: Run) -> int:
        return listing.weights[run.stop] - listing.weights[run.start + run.period]

    found = [_in_longer_steps(listing, run) for period in _likely_periods(listing) for run in _runs(listing, period)]
    chosen: list[Run] = []
    for run in sorted((run for run in found if run.steps >= _LEAST_STEPS), key=saved, reverse=True):
        is_apart = all(run.stop <= other.start or other.stop <= run.start for other in chosen)
        if is_apart and saved(run) >= LEAST_SAVED:
            chosen.append(run)
    return sorted(chosen)


def _likely_periods(listing: Listing) -> list[int]:
    """The gaps between ops of one kind that span the most ops. Steps may alternate, so also those over one more."""
    places, spans = defaultdict[int, list[int]](list), Counter[int]()
    for position, kind in enumerate(listing.kinds):
        places[kind].append(position)
    for positions in places.values():
        for skip in (1, 2):
            for gap, count in Counter(b - a for a, b in zip(positions, positions[skip:])).items():
                spans[gap] = max(spans[gap], gap * count // skip * (count >= _LEAST_STEPS - 1))
    return [gap for gap, span in spans.most_common(_PERIODS_TRIED) if span]


def _runs(listing: Listing, period: int) -> Iterator[Run]:
    links = [listing.link(position, period) for position in range(len(listing.operations) - period)]
    start = 0
    for position, link in enumerate([*links, None]):
        if link is None or (position - period >= start and link != links[position - period]):
            if (steps := (position - start) // period + 1) >= _LEAST_STEPS:
                yield _with_fixed_values_before(listing, Run(start, period, steps))
            start = position + 1 if link is None else position - period + 1


def _with_fixed_values_before(listing: Listing, run: Run) -> Run:
    """The first step may be the one that computes what all steps use."""
    first, second = (listing.operations[start : start + run.period] for start in (run.start, run.start + run.period))
    kept = (old for a, b in zip(first, second) for old, new in zip(a.operands, b.operands) if old == new)
    is_inside = any(value in listing.origins and listing.origins[value].position >= run.start for value in kept)
    return Run(run.start + run.period, run.period, run.steps - 1) if is_inside else run


def _in_longer_steps(listing: Listing, run: Run) -> Run:
    """Each step of a loop is at least one pass over memory."""
    times = -(-_LEAST_STEP // (listing.weights[run.start + run.period] - listing.weights[run.start]))
    return Run(run.start, run.period * times, run.steps // times)
