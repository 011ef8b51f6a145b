"""The steps of a Python loop as one op. Its body is traced until it changes only what the loop carries."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core import ranges
from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import NotAsPython
from tfc.frontend.core.bind import bind_many
from tfc.frontend.core.conversion import as_array, weakened, with_magnitude
from tfc.frontend.core.sizes import as_size
from tfc.frontend.core.trace import Trace, current_scope, decided, is_in_eager_derivative
from tfc.frontend.environment.probes import MISSING
from tfc.frontend.mutation.layouts import UNKNOWN, Strides
from tfc.frontend.mutation.memory import Memory, memory_of, place_of
from tfc.frontend.mutation.write_back import write
from tfc.frontend.python.blocks import KIND, VALUE, Block, parts_of, value_of
from tfc.frontend.python.jumps import BREAK, END, UNUSED, Jump, Site, jump_of, spelled_out
from tfc.frontend.python.loop_sharing import Sharing
from tfc.frontend.python.merging import Merged, Part, Path, Slot, Spoiled, merged, mismatch
from tfc.frontend.python.notes import attempt, notes, setting
from tfc.frontend.python.places import Place, Surroundings
from tfc.frontend.python.steps import Steps
from tfc.frontend.tracing.changes import whole_of
from tfc.frontend.tracing.function import placeholder
from tfc.frontend.tracing.staging import bind_staged, share_captures, stage
from tfc.frontend.transforms.loops import with_free_sizes
from tfc.ir import dims, ops
from tfc.ir.dims import Shape
from tfc.ir.errors import ArgumentError, EffectError, MismatchError, TracerError
from tfc.ir.interface import MAX_AXIS_SIZE
from tfc.ir.module import Function, Value
from tfc.ir.ops.control import Loop, shapes_of
from tfc.ir.relations import at_most
from tfc.ir.types import INT64, TensorType
from tfc.passes.ad.kinks.driver import holds_magnitude
from tfc.passes.flow import dependents

_COUNTER = TensorType(INT64, ())
_MAX_ROUNDS = 64
# No loop lasts for this many steps.
_MANY_STEPS = 2**56


class NothingTraced(Exception):
    """The loop reaches no traced value, so Python can compute its result."""


class Course(NamedTuple):
    site: Site
    # The user's blocks, and the objects that they get.
    blocks: Sequence[Any]
    given: Sequence[Any]
    step: Callable[[Any], Jump | None]
    # None for a `while`, whose step ends with its test.
    steps: Steps | None


class _Form(NamedTuple):
    """Of a carried leaf, in every step."""

    type: TensorType
    is_weak: bool
    strides: Strides


class _Found(NamedTuple):
    """What an earlier trace of the same loop carried: by name and keys, the first and the last dtype of each leaf."""

    leaves: dict[Path, tuple[Any, Any]]
    memories: list[Memory]
    written: set[str]


def _by_name(path: Path) -> Path:
    return path[0].name, *path[1:]


class CompiledLoop:
    """From step `first` on, unless `jump` has ended the loop."""

    def __init__(self, course: Course, first: int, jump: Jump | None) -> None:
        self._course, self._site, self._first, self._jump = course, course.site, first, jump
        self._count = None if course.steps is None else course.steps.count
        self._takes_a_step = jump is None and (self._count is None or bool(decided(at_most(first + 1, self._count))))
        self._found: _Found = notes().carried.get(self._site.number, _Found({}, [], set()))
        # For each place, its first value and those that the traces of the body have given it.
        self._parts: dict[Place, list[Part | None]] = {}
        self._forms: dict[Path, _Form] = {}
        # The memories from outside that are carried, and those that a trace has been seen to write.
        self._memories: list[Memory] = []
        self._written: list[Memory] = []
        self._varying: Shape = ()
        self._fillers: dict[Path, Shape] = {}
        # The symbols that the traces of the body have bound, and those among them that count its steps.
        self._per_step: set[str] = set()
        self._counters: list[str] = []

    def trace(self, only_if_traced: bool, is_cautious: bool) -> None:
        site, live = self._site, self._site.live_after([END, BREAK])
        kept = site.live_at_entry if self._takes_a_step else live
        self._around = around = Surroundings(site, self._course.blocks, self._course.given, kept | site.live_at_break)
        has_own = attempt().lessons.owned and any(isinstance(x, Array) for _, x in around.watch.arrays)
        if only_if_traced and not (around.watch.meets_traced or has_own):
            raise NothingTraced
        self._is_cautious, current = is_cautious, attempt()
        self._guess()
        checks = len(current.final_checks)
        for _ in range(_MAX_ROUNDS):
            del current.final_checks[checks:]
            with setting(current, cautions=(cautions := list[str]())):
                self._trace_body()
            if not self._widen():
                break
        else:
            raise TracerError("tfc finds no types that the variables of this loop keep", "Use tfc.while_loop.")
        if is_cautious and cautions:
            raise NotAsPython(cautions[0])
        if current.is_optional and self._carries_a_kink():
            current_scope().is_for_eager_derivative = is_in_eager_derivative()
            if self._block.trace.order > 1:
                raise NotAsPython("a second derivative cannot follow a magnitude from step to step")
        self._remember()
        self._sharing = self._as_own(
            lambda: Sharing(self._around, self._block, self._slots, self._entered, self._reached_otherwise)
        )

    def _carries_a_kink(self) -> bool:
        arrays = [part.array for slot in self._slots for part in (slot.parts[0], slot.parts[-1]) if part is not None]
        arrays += [*(memory.contents for memory in self._memories), *self._block.memories.values()]
        return holds_magnitude([x._value for x in arrays if type(x._value) is Value and x.dtype.kind in "fc"])

    def _reached_otherwise(self) -> list[Any]:
        blanks = dict.fromkeys(self._entered)
        places = (place for place in self._merged if place.container is not None)
        return self._around.arrays_reached_with({x: self._merged[x].value(blanks, lambda _: False) for x in places})

    def _as_own(self, find: Callable[[], Any]) -> Any:
        try:
            return find()
        except MismatchError as error:
            error.loop = error.loop or self
            raise

    def _guess(self) -> None:
        """Each thing that is carried from the start saves a trace of the body."""
        variables, found = self._around.variables, self._found
        for name in sorted(self._site.assigned & self._site.live_at_entry & variables.keys()):
            self._add(variables[name])
        self._parts |= {place: [part] for place, part in parts_of(self._jump, None).items()}
        arrays = [(name, x) for name, x in self._around.watch.arrays if isinstance(x, Array) and not x._is_scalar]
        reached = [(name, place_of(x).memory) for name, x in arrays]
        self._memories = list(dict.fromkeys(x for name, x in reached if name in found.written or x in found.memories))
        self._merge()
        self._forms = self._widened_forms()

    def _add(self, place: Place) -> None:
        is_overwritten = self._takes_a_step and place.is_own and place.name not in self._site.live_at_entry
        self._parts[place] = [None if is_overwritten else Part(place.get(), None)]

    def _is_traced(self, path: Path) -> bool:
        """Whether to carry a leaf that has not been seen to change."""
        place, *keys = path
        if place.container is None:
            return place is KIND and self._jump is not None
        if any(_by_name(path) == known[: len(path)] for known in self._found.leaves):
            return True
        first = self._parts[place][0]
        return not keys and place.is_own and place.name in self._site.live_at_entry and _is_number(first)

    def _merge(self) -> None:
        def merge(place: Place) -> Merged:
            is_unsure = place.is_own and place.name in self._site.unsure
            found = merged((place,), place.name, self._parts[place], is_unsure, self._is_traced)
            if type(spoiled := found.constant) is Spoiled and isinstance(spoiled.error, MismatchError):
                spoiled.error.loop = spoiled.error.loop or self
            return found

        self._merged: dict[Place, Merged] = self._as_own(lambda: {place: merge(place) for place in self._parts})
        self._slots = [slot for each in self._merged.values() for slot in each.slots()]

    def _widened_forms(self) -> dict[Path, _Form]:
        forms = {slot.path: self._as_own(lambda slot=slot: self._form_of(slot)) for slot in self._slots}  # type: ignore[misc]
        given = [(slot.parts[-1] if slot.parts[1:] else None, forms[slot.path].type) for slot in self._slots]
        last = [type if part is None else part.array._type for part, type in given]
        types, added = with_free_sizes([type for _, type in given], last, self._varying)
        if added and self._is_cautious and not self._has_sizes_from_data(last):
            raise NotAsPython("the sizes of an array change from step to step")
        self._varying += added
        return {path: form._replace(type=type) for (path, form), type in zip(forms.items(), types)}

    def _has_sizes_from_data(self, given: list[TensorType]) -> bool:
        """Or sizes that are symbolic anyway, which Python's own loop could not keep plain either."""
        before = {slot.path: slot.used[0].array._type for slot in self._slots}
        changed = [new for new, old in zip(given, before.values()) if new.shape != old.shape]
        return not any(type.is_static or dims.symbols(type.shape) & set(self._counters) for type in changed)

    def _form_of(self, slot: Slot) -> _Form:
        (dtype, is_weak), first, old = slot.dtype(), slot.parts[0], self._forms.get(slot.path)
        if first is not None and not first.array._is_weak and first.array.dtype != dtype:
            raise mismatch(slot.name, [part.describe() for part in slot.used])
        start, end = self._found.leaves.get(_by_name(slot.path), (None, None))
        if first is not None and is_weak and start == _dtype_of(first):
            dtype, is_weak = end if np.can_cast(dtype, end[0], "same_kind") else (dtype, is_weak)
        shape = old.type.shape if old else self._first_shape(slot)
        return _Form(TensorType(dtype, shape), is_weak, UNKNOWN if old and old.strides is UNKNOWN else slot.strides)

    def _first_shape(self, slot: Slot) -> Shape:
        """A leaf without a first value starts with zeros."""
        shape = slot.used[0].array._type.shape
        if slot.parts[0] is not None:
            return shape
        self._fillers[slot.path] = tuple(0 if self._is_of_a_step(size) else size for size in shape)
        return self._fillers[slot.path]

    def _is_of_a_step(self, size: dims.Dim) -> bool:
        return not dims.symbols([size]).isdisjoint(self._per_step)

    def _trace_body(self) -> None:
        trace, scope = Trace("loop", is_staged=True), current_scope()
        known = set(scope.measured)
        self._counter = counter = placeholder(trace, _COUNTER)
        self._entered = {path: placeholder(trace, x.type, is_weak=x.is_weak) for path, x in self._forms.items()}
        for path, x in self._entered.items():
            x._strides = self._forms[path].strides
        self._contents = contents = [placeholder(trace, memory.contents._type) for memory in self._memories]
        places = [place for place in self._parts if place.container is not None]

        def run() -> Jump | None:
            for memory, value in zip(self._memories, contents):
                write(whole_of(memory), value)
            for place in places:
                _assign(place, self._merged[place].value(self._entered, self._around.holds))
            self._around.forget(self._site.live_at_entry)
            steps = self._course.steps
            return self._course.step(steps and steps.item(self._position(counter, steps)))

        try:
            with setting(scope, limits=dict(scope.limits)):
                self._block = Block(self._around, trace, run, places)
        finally:
            for memory, reason in trace.invalidated:  # Until it is known that this trace is the one that is used.
                memory.revalidate(reason)
        for memory, value in zip(self._memories, contents):
            self._block.forget_if_kept(memory, value)
        self._per_step |= (scope.measured - known) | dims.symbols(self._varying)
        if self._block.raised:
            raise TracerError(f"every step of this loop raises {self._block.raised!r}") from self._block.raised

    def _position(self, counter: Array, steps: Steps) -> Any:
        """As a size where it fits one, so that slices and indices that use it need no arrays."""
        if isinstance(steps.count, int) and steps.count > MAX_AXIS_SIZE:
            return with_magnitude(weakened(counter), _MANY_STEPS)
        name = current_scope().new_symbol("step_")
        bind_many(ops.bind_size, [counter], {"name": name, "bound": dims.maximum(steps.count - 1, 0)})
        current_scope().limits[str(name)] = steps.reach - 1
        self._counters.append(str(name))
        return as_size(name)

    def _widen(self) -> bool:
        """Returns whether the last trace has changed anything that it took to be fixed."""
        block, spoiled = self._block, self._spoiled()
        for place, part in block.parts.items():
            if any(place.container is source for source in (self._course.steps.sources if self._course.steps else ())):
                raise EffectError("this changes the list that it goes through", "Loop over a copy of it.")
            if place not in self._parts and part is not None:
                self._add(place)
            if place in self._parts:
                self._parts[place].append(part)
        self._merge()
        before, self._forms, carried = self._forms, self._widened_forms(), self._memories
        # What was written under a name that is carried from now on may never be written again.
        firsts = [slot.parts[0] for slot in self._slots if slot.path not in before]
        passed = [part.memory for part in firsts if part is not None and isinstance(part.value, Array)]
        self._written = [memory for memory in dict.fromkeys([*self._written, *block.memories]) if memory not in passed]
        if set(self._written) != set(carried):
            self._memories = list(self._written)
        return self._memories is not carried or before != self._forms or self._spoiled() != spoiled

    def _spoiled(self) -> list[Place]:
        return [place for place, each in self._merged.items() if type(each.constant) is Spoiled]

    def _remember(self) -> None:
        leaves = {
            _by_name(slot.path): (_dtype_of(slot.parts[0]), (form.type.dtype, form.is_weak))
            for slot, form in zip(self._slots, self._forms.values())
            if slot.parts[0] is not None
        }
        arrays = ((name, x) for name, x in self._around.watch.arrays if issubclass(type(x), Array))
        written = {name for name, x in arrays if memory_of(x) in self._memories}
        notes().carried[self._site.number] = _Found(leaves, self._memories, written)

    @property
    def _ends_early(self) -> bool:
        return self._jump is not None or self._block.kinds != {END}

    def emit(self) -> Jump | None:
        if self._count is None and not self._ends_early:
            raise ArgumentError("this loop never ends")
        for memory, (doubt, error) in self._block.trace.invalidated:
            memory.invalidate(error, doubt)
        slots, forms, block, scope = self._slots, list(self._forms.values()), self._block, current_scope()
        types = [_COUNTER, *(form.type for form in forms), *(memory.contents._type for memory in self._memories)]

        def next_values() -> list[Array]:
            given = [
                as_array(self._entered[slot.path]) if slot.parts[-1] is None else value_of(slot.parts[-1], form.type)
                for slot, form in zip(slots, forms)
            ]
            return [self._counter + 1, *given, *map(block.memories.get, self._memories, self._contents)]

        bodies, count = [block.giving(next_values)], self._count
        is_open = count is None or self._ends_early or (isinstance(count, int) and count > MAX_AXIS_SIZE)
        if count is None or is_open:
            bodies.append(stage("test", self._goes_on, types))
            steps = scope.new_symbol()
        else:
            steps = ranges.larger(count - self._first, 0, scope.limits)
        captured, functions = share_captures(bodies)
        finals = {str(name): scope.new_symbol() for name in self._varying if any(name in t.shape for t in types)}
        varying = tuple(map(dims.symbol, finals))
        shapes = shapes_of([type.substitute(finals) for type in types])
        loop = Loop(
            tuple(functions), len(captured), len(types), steps, False, varying, (), shapes, tuple(finals.values())
        )
        firsts = [
            value_of(slot.parts[0], form.type.with_shape(self._fillers.get(slot.path, ())))
            for slot, form in zip(slots, forms)
        ]
        operands = [*captured, as_array(self._first), *firsts, *(memory.contents for memory in self._memories)]
        self.hides_values = self._hides_values(functions[0], len(captured), operands)
        counter, *results = bind_staged(ops.while_ if is_open else ops.scan, operands, loop._asdict(), bodies)
        for memory, value in zip(self._memories, results[len(slots) :]):
            write(whole_of(memory), value)
        leaves = {slot.path: weakened(x, form.is_weak) for slot, form, x in zip(slots, forms, results)}
        for x, form in zip(leaves.values(), forms):
            x._strides = form.strides
        self._sharing.finish(leaves, counter - self._first if is_open else steps, self._takes_a_step)
        notes().has_compiled = True
        notes().compiled_loops += 1
        return self._finish(leaves)

    def _hides_values(self, body: Function, fixed: int, operands: list[Array]) -> bool:
        """Whether it gives later code a traced value that depends on none, which Python's own loop would not."""
        traced, known = {i for i, x in enumerate(operands) if x._trace is not None}, set[int]()
        while traced != known:
            known, moving = traced, dependents(body, tuple(traced))
            traced = known | {fixed + i for i, result in enumerate(body.results) if result in moving}
        after = self._site.live_at_break | self._site.live_when_done
        are_read = [place.name in after or not place.is_own for place, *_ in self._forms] + [True] * len(self._memories)
        return bool(self._spoiled()) or any(
            is_read and fixed + i not in traced for i, is_read in enumerate(are_read, 1)
        )

    def _goes_on(self, arguments: list[Array]) -> Array:
        paths = list(self._forms)
        holds = [arguments[0] < as_size(self._count)] if self._count is not None else []
        holds += [arguments[1 + paths.index((KIND,))] == END] if (KIND,) in paths else []
        return holds[0] & holds[1] if holds[1:] else holds[0]

    def _finish(self, leaves: dict[Path, Any]) -> Jump | None:
        def may_remain(container: Any) -> bool:
            givens = (part.value for parts in self._parts.values() for part in parts[1:] if part is not None)
            return self._around.holds(container) and (not self._takes_a_step or any(x is container for x in givens))

        values = {place: each.value(leaves, may_remain) for place, each in self._merged.items()}
        kind, returned = values.pop(KIND), values.pop(VALUE)
        for place, value in values.items():
            _assign(place, value)
        kinds = (spelled_out(self._jump).kinds | self._block.kinds) - {END} | (
            {END} if self._count is not None else set()
        )
        self._around.forget(self._site.live_after(kinds | {END}))
        return jump_of(kinds, kind, returned)


def _assign(place: Place, value: Any) -> None:
    place.set(MISSING if value is UNUSED else value)


def _dtype_of(part: Part) -> tuple[np.dtype, bool]:
    return part.array.dtype, part.array._is_weak


def _is_number(part: Part | None) -> bool:
    return part is not None and part.is_numeric and part.strides is None and not part.array.ndim
