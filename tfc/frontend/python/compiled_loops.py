"""The steps of a Python loop as one op."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tfc.frontend.core import ranges
from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import NotAsPython
from tfc.frontend.core.bind import bind_many
from tfc.frontend.core.conversion import as_array, weakened, with_magnitude
from tfc.frontend.core.sizes import as_size
from tfc.frontend.core.trace import Trace, current_scope, decided, is_in_eager_derivative
from tfc.frontend.mutation.write_back import write
from tfc.frontend.python.blocks import KIND, VALUE, Block, value_of
from tfc.frontend.python.carry import Carry, blaming_first_values
from tfc.frontend.python.jumps import BREAK, END, Jump, Site, jump_of, spelled_out
from tfc.frontend.python.loop_sharing import Sharing
from tfc.frontend.python.merging import Path
from tfc.frontend.python.notes import attempt, notes, setting
from tfc.frontend.python.places import Surroundings
from tfc.frontend.python.steps import Steps
from tfc.frontend.tracing.changes import whole_of
from tfc.frontend.tracing.function import placeholder
from tfc.frontend.tracing.staging import bind_staged, share_captures, stage
from tfc.frontend.transforms.loops import MANY_STEPS
from tfc.ir import dims, ops
from tfc.ir.errors import ArgumentError, EffectError, TracerError
from tfc.ir.interface import MAX_AXIS_SIZE
from tfc.ir.module import Function, Value
from tfc.ir.ops.control import Loop, shapes_of
from tfc.ir.relations import at_most
from tfc.ir.types import INT64, TensorType
from tfc.passes.ad.kinks.driver import holds_magnitude
from tfc.passes.flow import dependents

_COUNTER = TensorType(INT64, ())
_MAX_ROUNDS = 64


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


class CompiledLoop:
    """From step `first` on, unless `jump` has ended the loop."""

    def __init__(self, course: Course, first: int, jump: Jump | None) -> None:
        self._course, self._site, self._first, self._jump = course, course.site, first, jump
        self._count = None if course.steps is None else course.steps.count
        self._takes_a_step = jump is None and (self._count is None or bool(decided(at_most(first + 1, self._count))))
        site = course.site
        live = site.live_at_entry | site.live_at_break if self._takes_a_step else site.live_after([END, BREAK])
        self.around = Surroundings(site, course.blocks, course.given, live)

    def trace(self, only_if_traced: bool, is_cautious: bool) -> None:
        current, around = attempt(), self.around
        has_own = current.lessons.owned and any(isinstance(x, Array) for _, x in around.watch.arrays)
        if only_if_traced and not (around.watch.meets_traced or has_own):
            raise NothingTraced
        self._carry = carry = Carry(around, self._jump, self._takes_a_step, is_cautious)
        checks = len(current.final_checks)
        for _ in range(_MAX_ROUNDS):
            del current.final_checks[checks:]
            with setting(current, cautions=(cautions := list[str]())):
                self._trace_body()
            if not carry.widen(self._block):
                break
        else:
            raise TracerError("tfc finds no types that the variables of this loop keep", "Use tfc.while_loop.")
        if is_cautious and cautions:
            raise NotAsPython(cautions[0])
        if current.is_optional and self._carries_a_kink():
            current_scope().is_for_eager_derivative = is_in_eager_derivative()
            if self._block.trace.order > 1:
                raise NotAsPython("a second derivative cannot follow a magnitude from step to step")
        carry.remember()
        with blaming_first_values(around):
            self._sharing = Sharing(around, self._block, carry.slots, self._entered, carry.reached_otherwise)

    def _carries_a_kink(self) -> bool:
        ends = (part for slot in self._carry.slots for part in (slot.parts[0], slot.parts[-1]))
        arrays = [part.array for part in ends if part is not None]
        arrays += [*(memory.contents for memory in self._carry.memories), *self._block.memories.values()]
        return holds_magnitude([x._value for x in arrays if type(x._value) is Value and x.dtype.kind in "fc"])

    def _trace_body(self) -> None:
        trace, scope = Trace("loop", is_staged=True), current_scope()
        self._counter = counter = placeholder(trace, _COUNTER)
        self._entered = {path: placeholder(trace, x.type, is_weak=x.is_weak) for path, x in self._carry.forms.items()}
        for path, x in self._entered.items():
            x._strides = self._carry.forms[path].strides
        self._contents = contents = [placeholder(trace, memory.contents._type) for memory in self._carry.memories]
        places = self._carry.places

        def run() -> Jump | None:
            for memory, value in zip(self._carry.memories, contents):
                write(whole_of(memory), value)
            for place in places:
                place.assign(self._carry.merged[place].value(self._entered, self.around.holds))
            self.around.forget(self._site.live_at_entry)
            steps = self._course.steps
            return self._course.step(steps and steps.item(self._position(counter, steps)))

        try:
            with setting(scope, limits=dict(scope.limits)):
                self._block = Block(self.around, trace, run, places)
        finally:
            for memory, reason in trace.invalidated:  # Until it is known that this trace is the one that is used.
                memory.revalidate(reason)
        for memory, value in zip(self._carry.memories, contents):
            self._block.forget_if_kept(memory, value)
        sources = self._course.steps.sources if self._course.steps else ()
        if any(place.container is source for place in self._block.parts for source in sources):
            raise EffectError("this changes the list that it goes through", "Loop over a copy of it.")
        if self._block.raised:
            raise TracerError(f"every step of this loop raises {self._block.raised!r}") from self._block.raised

    def _position(self, counter: Array, steps: Steps) -> Any:
        """As a size where it fits one, so that slices and indices that use it need no arrays."""
        if isinstance(steps.count, int) and steps.count > MAX_AXIS_SIZE:
            return with_magnitude(weakened(counter), MANY_STEPS)
        name = current_scope().new_symbol("step_")
        bind_many(ops.bind_size, [counter], {"name": name, "bound": dims.maximum(steps.count - 1, 0)})
        current_scope().limits[str(name)] = steps.reach - 1
        self._carry.counters.add(str(name))
        return as_size(name)

    @property
    def _ends_early(self) -> bool:
        return self._jump is not None or self._block.kinds != {END}

    def emit(self) -> Jump | None:
        if self._count is None and not self._ends_early:
            raise ArgumentError("this loop never ends")
        for memory, (doubt, error) in self._block.trace.invalidated:
            memory.invalidate(error, doubt)
        slots, forms, block, scope = self._carry.slots, list(self._carry.forms.values()), self._block, current_scope()
        types = [_COUNTER, *(form.type for form in forms), *(memory.contents._type for memory in self._carry.memories)]

        def next_values() -> list[Array]:
            given = [
                as_array(self._entered[slot.path]) if slot.parts[-1] is None else value_of(slot.parts[-1], form.type)
                for slot, form in zip(slots, forms)
            ]
            return [self._counter + 1, *given, *map(block.memories.get, self._carry.memories, self._contents)]

        bodies, count = [block.giving(next_values)], self._count
        is_open = count is None or self._ends_early or (isinstance(count, int) and count > MAX_AXIS_SIZE)
        if count is None or is_open:
            bodies.append(stage("test", self._goes_on, types))
            steps = scope.new_symbol()
        else:
            steps = ranges.larger(count - self._first, 0, scope.limits)
        captured, functions = share_captures(bodies)
        finals = {str(name): scope.new_symbol() for name in self._carry.varying if any(name in t.shape for t in types)}
        varying = tuple(map(dims.symbol, finals))
        shapes = shapes_of([type.substitute(finals) for type in types])
        loop = Loop(
            tuple(functions), len(captured), len(types), steps, False, varying, (), shapes, tuple(finals.values())
        )
        firsts = [
            value_of(slot.parts[0], form.type.with_shape(self._carry.fillers.get(slot.path, ())))
            for slot, form in zip(slots, forms)
        ]
        operands = [*captured, as_array(self._first), *firsts, *(memory.contents for memory in self._carry.memories)]
        self.hides_values = self._hides_values(functions[0], len(captured), operands)
        counter, *results = bind_staged(ops.while_ if is_open else ops.scan, operands, loop._asdict(), bodies)
        for memory, value in zip(self._carry.memories, results[len(slots) :]):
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
        are_read = [place.name in after or not place.is_own for place, *_ in self._carry.forms] + [True] * len(
            self._carry.memories
        )
        return bool(self._carry.spoiled) or any(
            is_read and fixed + i not in traced for i, is_read in enumerate(are_read, 1)
        )

    def _goes_on(self, arguments: list[Array]) -> Array:
        paths = list(self._carry.forms)
        holds = [arguments[0] < as_size(self._count)] if self._count is not None else []
        holds += [arguments[1 + paths.index((KIND,))] == END] if (KIND,) in paths else []
        return holds[0] & holds[1] if holds[1:] else holds[0]

    def _finish(self, leaves: dict[Path, Any]) -> Jump | None:
        def may_remain(container: Any) -> bool:
            givens = (part.value for parts in self._carry.parts.values() for part in parts[1:] if part is not None)
            return self.around.holds(container) and (not self._takes_a_step or any(x is container for x in givens))

        values = {place: each.value(leaves, may_remain) for place, each in self._carry.merged.items()}
        kind, returned = values.pop(KIND), values.pop(VALUE)
        for place, value in values.items():
            place.assign(value)
        kinds = (spelled_out(self._jump).kinds | self._block.kinds) - {END} | (
            {END} if self._count is not None else set()
        )
        self.around.forget(self._site.live_after(kinds | {END}))
        return jump_of(kinds, kind, returned)
