"""Changes in place in the body of a loop. They have the effects that a Python loop over the same body has.

An array from outside that the body writes is carried too. The first value of a carry that the body writes is changed
for the caller, for as long as the steps pass that same array on.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.trace import current_trace
from tfc.frontend.functions.elementwise import where
from tfc.frontend.mutation.memory import Memory, is_from_outside
from tfc.frontend.mutation.write_back import write
from tfc.frontend.tracing.changes import claim_outside, invalidate, name_of_path, part_at, whole_of
from tfc.frontend.tracing.operands import BodyInputs, Operands, Replacement, Write
from tfc.ir.errors import AliasError, EffectError

_COPY_HINT = "Return a copy of it, or copy the carry before changing it."
_NOWHERE = -1


def _memory(x: Any) -> Hashable:
    return x._place.memory if isinstance(x, Array) and x._place is not None else id(x)


class CarriedChanges:
    """Its own carried values follow those of the user: one for each array from outside, two for each traveller."""

    def __init__(self, init: Any, xs: Any, has_counter: bool) -> None:
        self._has_counter = has_counter
        self.carry, self.rows = Operands(self._named(init)), Operands({"xs": xs})
        # What each is: a memory, or the value (True) or the place (False) of a first array that changes its place.
        self._extras: list[Memory | tuple[int, bool]] = []
        self._wanted: list[Memory | tuple[int, bool]] = []
        self._kept: list[int] = []
        self._passed_on: list[int] = []
        self._lost: list[int] = []
        self._replaced: list[Hashable] = []
        self._changed_rows: list[int] = []

    def _named(self, carry: Any) -> dict[str, Any]:
        return dict(zip(("the counter", "the carry"), carry)) if self._has_counter else {"the carry": carry}

    def value_of(self, inputs: BodyInputs) -> Any:
        return tuple(inputs.values) if self._has_counter else inputs.values[0]

    def grow(self) -> list[Array]:
        """The first values of the carried values that the last trace found to be missing."""
        new = [extra for extra in self._wanted if extra not in self._extras]
        self._extras += new
        return [
            each.contents if isinstance(each, Memory) else as_array(self.carry.leaves[each[0]] if each[1] else each[0])
            for each in new
        ]

    def enter(self, leaves: list[Array], extras: list[Array]) -> BodyInputs:
        for extra, value in zip(self._extras, extras):
            if isinstance(extra, Memory):
                write(whole_of(extra), value)
        return self.carry.for_body(leaves)

    def require_unchanged(self, inputs: BodyInputs, extras: list[Array]) -> None:
        """For the condition of a loop."""
        entered = {extra: value._value for extra, value in zip(self._extras, extras)}
        is_changed = any(memory.contents._value is not entered.get(memory) for memory in claim_outside())
        if is_changed or inputs.changes():
            raise EffectError("the condition of while_loop changes an array", "Change it in the body.")

    def leave(
        self, inputs: BodyInputs, extras: list[Array], carry: Any, row: BodyInputs
    ) -> tuple[list[Array], list[Array]]:
        """After a step that gave `carry`: the next of its own carried values, and the rows that were changed."""
        given, written = pytrees.flatten(carry)[0], set(inputs.written())
        following = self._follow(inputs, given, written, row)
        chains = {first: list(_chain(first, following)) for first in range(len(given))} if written else {}
        reached = [first for first, chain in chains.items() if not written.isdisjoint(chain)]
        self._passed_on = [first for first, place in following.items() if place == first and _is_whole(given[first])]
        self._kept = [first for first in reached if following.get(first) == first]
        types = [as_array(x)._type for x in self.carry.leaves] if reached else []
        movers = [first for first in reached if first not in self._kept]
        self._lost = [first for first in movers if any(inputs.leaves[i]._type != types[first] for i in chains[first])]
        travellers = [(first, part) for first in movers if first not in self._lost for part in (True, False)]
        self._wanted = [*claim_outside(), *travellers]
        for path, container in inputs.refilled():
            if part_at(self._named(carry), path) is not container:
                raise AliasError(f"the body changes {name_of_path(path)}, and returns another container", _COPY_HINT)
        self._replaced, self._changed_rows = list(inputs.replaced()), row.written()
        values, results = dict(zip(self._extras, extras)), list[Array]()
        for extra in self._extras:
            if isinstance(extra, Memory):
                results.append(extra.contents)
                continue
            first, is_value = extra
            result, place = values[extra] if is_value else as_array(_NOWHERE), values[first, False]
            for i in chains.get(first, ()) if extra in travellers else ():
                if i in (written if is_value else following):
                    result = where(place == i, inputs.leaves[i] if is_value else following[i], result)
            results.append(result)
        return results, [row.leaves[i] for i in self._changed_rows]

    def _follow(self, inputs: BodyInputs, given: list[Any], written: set[int], row: BodyInputs) -> dict[int, int]:
        """By the place of an array in the carry, its place in the next. One that will be written must be alone."""
        places, trace = {_memory(x): i for i, x in enumerate(inputs.leaves)}, current_trace()
        following = {places[_memory(x)]: j for j, x in enumerate(given) if _memory(x) in places}
        for j, x in enumerate(given):
            if not isinstance(x, Array) or written.isdisjoint(_chain(j, following)) or trace is None:
                continue
            memory = _memory(x)
            is_view = memory in places and x._place is not None and bool(x._place.steps)
            if is_view or is_from_outside(x, trace) or sum(_memory(y) == memory for y in (*given, *row.leaves)) > 1:
                message = (
                    f"the body changes {self.carry.name_of(j)} in place, and returns for it an array that it shares"
                )
                raise AliasError(message, _COPY_HINT, self.carry.line_of(j))
        return following

    def finish(self, function: Any, carry: list[Array], extras: list[Array], rows: list[Array]) -> list[Any]:
        """Change the caller's arrays. Returns the leaves of the last carry."""
        final = dict(zip(self._extras, extras))
        values: dict[Hashable, Array] = {Write(i): carry[i] for i in self._kept}
        values |= {key: carry[key.leaf] for key in self._replaced if type(key) is Replacement}
        for extra in self._wanted:
            if isinstance(extra, Memory) or extra[1]:
                values[extra if isinstance(extra, Memory) else Write(extra[0])] = final[extra]
        for i in self._lost:
            invalidate(self.carry.leaves[i], self.carry.name_of(i), self.carry.line_of(i))
        self.rows.apply({Write(i): x for i, x in zip(self._changed_rows, rows)}, function, self.carry.tree)
        self.carry.apply(values, function, self.rows.tree)
        firsts = self.carry.leaves
        return [firsts[i] if i in self._passed_on and isinstance(firsts[i], Array) else x for i, x in enumerate(carry)]


def _is_whole(x: Array) -> bool:
    return not x._is_scalar and (x._place is None or not x._place.steps)


def _chain(first: int, following: dict[int, int]) -> Iterator[int]:
    """The places that an array takes in turn."""
    seen: set[int] = set()
    place: int | None = first
    while place is not None and place not in seen:
        seen.add(place)
        yield place
        place = following.get(place)
