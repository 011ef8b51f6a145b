"""`if`, `and`, `or` and `not`. Where Python knows the condition it decides, and otherwise both ways are traced."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import NotAsPython, ask_for_value, integers_behind, is_in_block, require_python
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import as_array, as_operand, cast, weakened, with_magnitude
from tfc.frontend.core.dispatch import Operators
from tfc.frontend.core.sizes import SizeCondition, SymbolicSize
from tfc.frontend.core.trace import Trace, current_scope, has_example
from tfc.frontend.mutation.aliases import Link
from tfc.frontend.mutation.memory import place_of
from tfc.frontend.mutation.write_back import write
from tfc.frontend.numpy.python_numbers import magnitude_of
from tfc.frontend.python.blocks import KIND, VALUE, Block, may_share, value_of
from tfc.frontend.python.jumps import END, RETURN, Jump, Names, Site, jump_of, returning
from tfc.frontend.python.merging import Merged, Part, Path, Slot, merged
from tfc.frontend.python.notes import attempt, is_staging, notes, setting
from tfc.frontend.python.places import Place, Surroundings
from tfc.frontend.python.raising import from_a_body, raise_unless
from tfc.frontend.tracing.changes import whole_of
from tfc.frontend.tracing.staging import bind_staged, share_captures
from tfc.frontend.transforms.branches import returning as with_results
from tfc.ir import dims, ops
from tfc.ir.dims import Dim
from tfc.ir.errors import MismatchError, ShapeError, TracerError
from tfc.ir.ops.control import shapes_of
from tfc.ir.types import BOOL, INT64, TensorType

Way = Callable[[], Jump | None] | None
MAY_BE_ONE = Link(
    "this changes one of two arrays that may be the same, depending on traced values, and the other is used",
    "Copy it where the branch or the loop assigns it, or write x = x + y for x += y.",
)


def truth(x: Any) -> Any:
    """A bool, or a traced one."""
    if type(x) is bool or not issubclass(type(x), Operators) or not is_staging():
        return bool(x)
    if type(x) is SymbolicSize:
        return truth(x != 0)
    if type(x) is SizeCondition:
        # A loop that may change the length of an ArrayList must not be tied to the length that it starts with.
        may_change = is_in_block() and x.relation.symbols & current_scope().varying
        return bool(x) if has_example(x.relation.symbols) and not may_change else as_operand(x)
    if x._data is not None:
        return bool(x)
    if x.ndim:
        message = f"{x._type} is not one number"
        if isinstance(x._type.size, int) and x._type.size != 1:
            raise ShapeError(message, "Reduce it first, with .any(), .all() or .sum().")
        x = conform(x.ravel(), (1,), message)[0]
    return weakened(cast(x, BOOL))


def not_(x: Any) -> Any:
    return not x if type(x := truth(x)) is bool else weakened(~as_array(x))


def if_(site: tuple[Any, ...], holds: Any, first: Way, second: Way) -> Jump | None:
    if type(holds) is bool:
        return None if (way := first if holds else second) is None else way()
    return branch(Site(*site), holds, first, second, (first, second))


def then(site: tuple[Any, ...], jump: Jump | None, rest: Way, *reach: Sequence[Any]) -> Jump | None:
    """`rest`, unless the code before it has jumped. `reach` is as for `Surroundings`, if `rest` is not the user's."""
    if jump is None or rest is None:
        return jump if rest is None else rest()
    if END not in jump.kinds:
        return jump
    taken, blocks, given = jump_of(jump.kinds - {END}, jump.kind, jump.value), *(reach or ([rest], ()))
    return branch(
        Site(*site), jump.kind == END, rest, lambda: taken, blocks, given, Site(*site).live_after(jump.kinds - {END})
    )


def choose(holds: Any, first: Callable[[], Any], second: Callable[[], Any]) -> Any:
    if type(holds) is bool:
        return first() if holds else second()
    return result(branch(Site(), holds, lambda: returning(first()), lambda: returning(second()), (first, second)))


def and_(x: Any, rest: Callable[[], Any]) -> Any:
    if type(holds := truth(x)) is bool:
        return rest() if holds else x
    return result(branch(Site(), holds, lambda: returning(rest()), lambda: returning(x), [rest], [x]))


def or_(x: Any, rest: Callable[[], Any]) -> Any:
    if type(holds := truth(x)) is bool:
        return x if holds else rest()
    return result(branch(Site(), holds, lambda: returning(x), lambda: returning(rest()), [rest], [x]))


def result(jump: Jump | None) -> Any:
    """Of a function."""
    if jump is not None and jump.kinds != {RETURN} and jump.value is not None:
        raise MismatchError(
            "depending on traced values, the function returns a value or None", "End it with return or raise."
        )
    return jump and jump.value


def decided(jump: Jump | None) -> Jump | None:
    if jump is not None and END in jump.kinds:
        raise TracerError("traced values decide whether this jumps past an else or out of a finally", "Move the jump.")
    return jump


def branch(
    site: Site,
    holds: Array,
    first: Way,
    second: Way,
    blocks: Sequence[Any],
    given: Sequence[Any] = (),
    kept: Names = frozenset(),
) -> Jump | None:
    """If it cannot be traced, and integer arguments decide it, the next try gets their values."""
    current, has_way_out = attempt(), bool(integers_behind(holds))
    try:
        with from_a_body(), setting(current, is_optional=current.is_optional or has_way_out):
            around = Surroundings(site, blocks, given, site.live_at_entry | kept)
            ways = [Block(around, Trace("branch", True), first or _nothing)]
            if ways[0].raised is None:
                ways.append(Block(around, Trace("branch", True), second or _nothing))
            if (error := ways[-1].raised) is None:
                return _Join(around, ways, holds).run()
            raise_unless(as_array(holds) == bool(ways[1:]), error)
    except (Exception, NotAsPython):
        ask_for_value(holds)
        raise
    return ((first if ways[1:] else second) or _nothing)()


def _nothing() -> None:
    pass


class _Join:
    """What follows from the two ways together."""

    def __init__(self, around: Surroundings, ways: list[Block], holds: Array) -> None:
        self._around, self._ways, self._holds = around, ways, holds
        places = dict.fromkeys(place for way in ways for place in way.parts)
        self._merged = {place: self._merge(place, False) for place in places}
        # A name that only one way leaves in use may have an array which a result has on the other way. The two differ.
        arrays = {id(part.value) for each in self._merged.values() for slot in each.slots() for part in slot.used}
        for place in places:
            if (
                id(array := self._merged[place].constant) in arrays
                and isinstance(array, Array)
                and None in self._parts(place)
            ):
                self._merged[place] = self._merge(place, True)
        self._slots = [slot for each in self._merged.values() for slot in each.slots()]
        self._symbols: dict[tuple[Dim | None, ...], Dim] = {}

    def _merge(self, place: Place, is_traced: bool) -> Merged:
        is_unsure = place.is_own and place.name in self._around.site.unsure
        return merged((place,), place.name, self._parts(place), is_unsure, lambda _: is_traced, self._may_give_none)

    def _may_give_none(self) -> bool:
        """A loop's counter may decide it. Python's own loop could then pass the None on, which compiled code cannot."""
        test = self._holds._value.producer
        if test is not None and any(operand.produced_by(ops.size) for operand in test.operands):
            require_python("a variable is None in some steps")
        return True

    def _parts(self, place: Place) -> list[Part | None]:
        return [
            way.parts[place] if place in way.parts else Part(place.get(), None) if way.keeps(place) else None
            for way in self._ways
        ]

    def _type_of(self, slot: Slot) -> TensorType:
        """A size that the ways do not agree on, or that one finds for itself, is a new symbol."""
        shape = []
        for axis in range(slot.used[0].array.ndim):
            sizes = tuple(None if part is None else part.array._type.shape[axis] for part in slot.parts)
            used = [size for size in sizes if size is not None]
            is_free = len(set(used)) > 1 or any(way.has_bound(used[0]) for way in self._ways)
            if is_free and sizes not in self._symbols:
                self._symbols[sizes] = current_scope().new_symbol()
            shape.append(self._symbols[sizes] if is_free else used[0])
        return TensorType(slot.dtype_of_either()[0], tuple(shape))

    def run(self) -> Jump | None:
        ways, slots = self._ways, self._slots
        memories = list(dict.fromkeys(memory for way in ways for memory in way.memories))
        types, binds = list(map(self._type_of, slots)), list(self._symbols.values())
        fillers = [type.substitute(dict.fromkeys(dims.symbols(binds), 0)) for type in types]
        types += [memory.contents._type for memory in memories]

        def results_of(i: int) -> list[Array]:
            values = [value_of(slot.parts[i], filler) for slot, filler in zip(slots, fillers)]
            return values + [ways[i].memories.get(x, x.contents) for x in memories]

        bodies = [ways[i].giving(lambda i=i: results_of(i)) for i in (1, 0)]  # type: ignore[misc]
        captured, functions = share_captures(bodies)
        regions = tuple(with_results(function, types, binds) for function in functions)
        attributes = {"bodies": regions, "shapes": shapes_of(types), "binds": tuple(binds)}
        results = bind_staged(ops.switch, [cast(self._holds, INT64), *captured], attributes, bodies)
        for memory, value in zip(memories, results[len(slots) :]):
            write(whole_of(memory), value)
        leaves, notes().has_compiled = self._leaves(results), True
        values = {place: each.value(leaves, self._around.holds) for place, each in self._merged.items()}
        kinds, kind, returned = ways[0].kinds | ways[1].kinds, values.pop(KIND), values.pop(VALUE)
        for place, value in values.items():
            place.assign(value)
        return jump_of(kinds, kind, returned)

    def _leaves(self, results: list[Array]) -> dict[Path, Array]:
        leaves, arrays = dict[Path, Array](), dict[tuple[int, ...], tuple[Slot, Array]]()
        for slot, value in zip(self._slots, results):
            leaves[slot.path] = x = weakened(value, slot.dtype_of_either()[1])
            x._strides = slot.strides
            if x._is_weak and x.dtype == INT64:
                with_magnitude(x, max(magnitude_of(part.array) for part in slot.used))
            if not x._is_scalar:  # Two names that have one array on each way keep one.
                leaves[slot.path] = arrays.setdefault(tuple(id(part and part.value) for part in slot.parts), (slot, x))[
                    1
                ]
        for slot, x in arrays.values():
            sources = (memory for way, part in zip(self._ways, slot.parts) for memory in way.outside_memories(part))
            for memory in dict.fromkeys(sources):
                memory.doubt(place_of(x).memory, MAY_BE_ONE)
        for (one, x), (other, y) in itertools.combinations(arrays.values(), 2):
            if any(map(may_share, one.parts, other.parts)):
                place_of(x).memory.doubt(place_of(y).memory, MAY_BE_ONE)
            else:
                place_of(x).memory.differs_from(place_of(y).memory)
        return leaves
