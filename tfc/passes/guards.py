"""Shape guards: prove each size relation, refute it, or leave a check where its sizes are first known.

The relations are those of `tfc.guard` ops, and those that other ops assume. An equality that names a size
then removes that name from the rest of the function:

    func @f(%x: [n], %y: [m])                  func @f(%x: [n], %y: [m])
      ...                                        guard eq(n, m)
      guard eq(n, m)                     =>      %z = reshape %y : [n]
      guard eq(n + 1, m + 1)                     ...
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from tfc.ir import dims, ops
from tfc.ir.builder import builder_like, replay, replay_into
from tfc.ir.dims import Dim
from tfc.ir.errors import GUARD_ERRORS
from tfc.ir.module import Function, Operation, Value
from tfc.ir.relations import Relation
from tfc.ir.verifier import assumptions_of, callees_of


class _Facts:
    """What the guards so far have established."""

    def __init__(self, renamable: frozenset[str]) -> None:
        self._renamable = renamable
        self.sizes: dict[str, Dim] = {}
        self._relations: list[Relation] = []

    def for_region(self) -> _Facts:
        """A region may never run, so nothing that is learnt there holds outside."""
        inner = _Facts(frozenset())
        inner.sizes, inner._relations = self.sizes, list(self._relations)
        return inner

    def decide(self, relation: Relation) -> bool | None:
        relation = relation.substitute(self.sizes)
        if (verdict := relation.decide()) is not None:
            return verdict
        return True if self._implies(relation) else False if self._implies(relation.negated()) else None

    def _implies(self, claim: Relation) -> bool:
        gap = claim.right - claim.left
        for fact in self._relations:
            known = fact.right - fact.left
            if claim.kind == fact.kind == "le":
                if dims.is_nonnegative(gap - known):
                    return True
            elif claim.kind == fact.kind and gap in (known, -known):
                return True
        return False

    def add(self, relation: Relation) -> None:
        relation = relation.substitute(self.sizes)
        # A size that depends on data is known too late to stand for another, and its name must stay.
        definition = _definition(relation) if relation.symbols <= self._renamable else {}
        self.sizes = {name: dims.substitute(size, definition) for name, size in self.sizes.items()} | definition
        self._relations.append(relation)
        if definition:
            facts = (fact.substitute(definition) for fact in self._relations)
            self._relations = [fact for fact in facts if not fact.decide()]


def _definition(relation: Relation) -> dict[str, Dim]:
    """One symbol in terms of the others. Symbols are never negative, so neither may its replacement be."""
    for name in sorted(relation.symbols, reverse=True) if relation.kind == "eq" else ():
        slope, rest = dims.split_linear(relation.right - relation.left, name)
        if slope in (1, -1) and name not in dims.symbols([rest]) and dims.is_nonnegative(-slope * rest):
            return {name: -slope * rest}
    return {}


def _claims(operation: Operation) -> Iterator[dict[str, Any]]:
    if operation.op is ops.guard:
        yield operation.attributes
    elif operation.op.attribute_kinds:  # Without attributes an op brings no new size.
        for relation in assumptions_of(operation):
            if not relation.decide():
                message = f"{operation.op.name} needs {relation}"
                yield {"holds": relation, "error": "ShapeError", "message": message, "hint": ""}


def _guard_region(body: Function, facts: _Facts) -> None:
    def visit(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        for claim in _claims(operation):
            if not facts.decide(claim["holds"]):
                ops.guard(**claim)
                facts.add(claim["holds"])
        for inner in operation.bodies:
            _guard_region(inner, facts.for_region())
        return [] if operation.op is ops.guard else None

    builder = builder_like(body)
    builder.finish(replay(builder, body, builder.arguments, visit), replacing=body)


def resolve_guards(function: Function) -> None:
    if not function.is_public:
        return  # Its symbols are its callers' business.
    at_entry = dims.symbols(size for type in function.input_types for size in type.shape)
    builder, facts = builder_like(function), _Facts(at_entry)
    in_place: dict[Any, list[dict[str, Any]]] = defaultdict(list)

    def replace_guards(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        for claim in in_place[operation.handle]:
            ops.guard(**claim)
        return [] if operation.op is ops.guard else None

    operations = function.operations()
    with builder:
        for operation in operations:
            with builder.at(operation):
                for claim in _claims(operation):
                    verdict = facts.decide(claim["holds"])
                    if verdict is False:
                        raise GUARD_ERRORS[claim["error"]](claim["message"], claim["hint"])
                    if verdict is None:
                        if claim["holds"].symbols <= at_entry:
                            ops.guard(**claim)
                        else:
                            in_place[operation.handle].append(claim)
                        facts.add(claim["holds"])
            for body in operation.bodies:
                _guard_region(body, facts.for_region())
        # A callee is shared, so it keeps its names.
        sizes = {} if callees_of(function) else facts.sizes
        arguments = [
            x if (renamed := x.type.substitute(sizes)) == x.type else ops.reshape(x, shape=renamed.shape)
            for x in builder.arguments
        ]
    values = dict(zip(function.arguments, arguments))
    replay_into(values, builder, operations, replace_guards, sizes)
    builder.finish([values[result] for result in function.results], replacing=function)
