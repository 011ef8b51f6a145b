"""Which steps of a loop Python runs itself, and from which on the loop is compiled."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from tfc.frontend.core.attempts import NotAsPython, Restart
from tfc.frontend.core.conversion import as_array, check
from tfc.frontend.core.sizes import as_size
from tfc.frontend.core.trace import current_scope, expect, has_example, specialize
from tfc.frontend.python.branches import branch, then, truth
from tfc.frontend.python.compiled_loops import CompiledLoop, Course, NothingTraced
from tfc.frontend.python.jumps import BREAK, END, Jump, Site, jump_of
from tfc.frontend.python.notes import attempt, notes, setting
from tfc.frontend.python.plain_lists import Holding, NeedsPacking, can_pack
from tfc.frontend.python.raising import from_a_body
from tfc.frontend.python.steps import Steps
from tfc.ir import dims
from tfc.ir.errors import AliasError, MismatchError, ShapeError, TracerError
from tfc.ir.relations import at_most
from tfc.ir.source import user_line

# Up to so many steps, counting those of the loops around it, a loop is unrolled. One with another inside counts more.
_FEW_STEPS, _WEIGHT_OF_A_NEST = 32, 8
# Up to so many, it is also unrolled if its sizes change or its integers may outgrow 64 bits.
_SOME_STEPS = 1024
# So many steps may be needed before all variables have the types that they keep.
_MAX_FIRST_STEPS = 3
_NO_ITEM: Any = object()


def goes_on(jump: Jump | None) -> bool:
    return jump is None or END in jump.kinds


class While:
    def __init__(self, course: Course) -> None:
        self._course, self._site = course, course.site
        self._taken = self._first_steps = 0
        self._refused: set[tuple[int, bool]] = set()
        self._is_plain, self._reason = notes().is_plain, object()

    def _length(self) -> int:
        """As far as it is known."""
        return max(self._taken, attempt().lessons.long_loops.get(self._site.number, 0))

    def _is_open(self, jump: Jump | None) -> bool:
        """Whether Python lacks a value that it needs to go on."""
        return jump is not None

    def _can_unroll(self, jump: Jump | None) -> bool:
        return jump is None

    def _is_long(self) -> bool:
        return self._length() > _FEW_STEPS

    def _repeats(self) -> int:
        return 1

    def _next(self) -> Any:
        return None

    def _require_step(self, jump: Jump | None, reason: MismatchError) -> None:
        if jump is not None:
            check(as_array(jump.kind == END), ShapeError, *_without_steps(reason))

    def _unroll(self) -> None:
        """From here on Python runs the steps."""

    def _wants_compiling(self, jump: Jump | None) -> bool:
        if not self._can_unroll(jump):
            return True
        key, current = (self._site.number, self._length() <= _SOME_STEPS), attempt()
        # A handler around it may be meant for an error that Python raises in some step.
        if current.unrolls or notes().handlers or key in self._refused or key in notes().refused:
            return False
        is_known = self._site.number in current.lessons.long_loops
        return self._is_open(jump) or (not self._is_plain and (is_known or self._is_long()))

    def _takes_a_step(self, jump: Jump | None) -> Any:
        return True if jump is None else jump.kind == END

    def _from_a_first_step(self, jump: Jump | None, reason: MismatchError) -> Jump | None:
        """The loop as a branch, unless what is read afterwards is of another kind when there is no step."""
        site, course, state = self._site, self._course, dict(vars(self))
        ended = jump and jump_of(jump.kinds - {END}, jump.kind, jump.value)
        site = site._replace(
            live_at_entry=site.live_after([END, BREAK]), live_at_end=site.live_when_done, unsure=frozenset()
        )
        try:
            return branch(
                site,
                self._takes_a_step(jump),
                partial(self.run, None, True),
                lambda: ended,
                course.blocks,
                course.given,
            )
        except MismatchError:
            vars(self).update(state)
        self._require_step(jump, reason)
        return self.run(None, steps_first=True)

    def run(self, jump: Jump | None, steps_first: bool = False) -> Jump | None:
        while goes_on(jump):
            if steps_first:
                steps_first = False
            elif self._wants_compiling(jump):
                try:
                    return self._compiled(jump)
                except _StepFirst as request:
                    if not self._taken and type(self._takes_a_step(jump)) is not bool:
                        return self._from_a_first_step(jump, *request.args)
                    if jump is None:
                        self._require_step(jump, *request.args)
                except _Unroll:
                    self._unroll()
            else:
                self._unroll()
            if (item := self._next()) is _NO_ITEM:
                break
            with setting(notes(), repeats=notes().repeats * self._repeats(), is_plain=self._is_plain):
                jump = then(self._site, jump, partial(self._course.step, item), self._course.blocks, [item])
            self._taken += 1
        if self._refused:
            notes().refused |= self._refused
            attempt().unrolled.append(f"{user_line()}\n    since {self._reason}")
        return jump

    def _compiled(self, jump: Jump | None) -> Jump | None:
        """The lists that it writes at traced indices are packed before it, and taken apart after it."""
        with ExitStack() as undoing:
            holdings: list[Holding] = []
            while True:
                loop = CompiledLoop(self._course, self._taken, jump)
                try:
                    with setting(notes(), loops=[*notes().loops, loop.around]):
                        jump = self._as_one_op(loop, jump)
                    break
                except NeedsPacking as request:
                    if request.around is not loop.around:
                        raise
                    if not can_pack(request.items):  # A step had changed it, and that has been undone.
                        self._refused.add((self._site.number, self._length() <= _SOME_STEPS))
                        self._reason = "a list holds different kinds of values"
                        raise _Unroll if self._can_unroll(jump) else TracerError(str(self._reason)) from None
                    holdings.append(Holding(request.items, request.like))
                    undoing.callback(holdings[-1].undo)
            for holding in holdings:
                holding.release()
            undoing.pop_all()
        return jump

    def _as_one_op(self, loop: CompiledLoop, jump: Jump | None) -> Jump | None:
        current, is_optional = attempt(), self._can_unroll(jump)
        is_cautious, checks = is_optional and self._length() <= _SOME_STEPS, len(current.final_checks)
        try:
            with from_a_body(), setting(current, is_optional=is_optional):
                loop.trace(not self._is_open(jump), is_cautious)
        except NothingTraced:
            self._is_plain = True
            raise _Unroll from None
        except (Exception, NotAsPython) as error:
            del current.final_checks[checks:]
            if isinstance(error, MismatchError) and error.loop is loop.around and self._first_steps < _MAX_FIRST_STEPS:
                self._first_steps += 1
                raise _StepFirst(error) from None
            # A trace with other symbols for its sizes may find that the arrays can be swapped.
            if not is_optional or (isinstance(error, AliasError) and not current.may_unroll):
                raise
            self._refused.add((self._site.number, is_cautious))
            self._reason = getattr(error, "message", error)
            raise _Unroll from None
        current.has_compiled_by_choice |= is_optional
        known = current.lessons.long_loops
        if (
            self._taken > self._first_steps
            and current.may_restart
            and known.get(self._site.number, -1) < self._length()
        ):
            # The steps that Python has run would be compiled too, each on its own.
            known[self._site.number] = self._length()
            raise Restart(current)
        with from_a_body():
            jump = loop.emit()
        current.has_hidden_values |= is_optional and loop.hides_values
        return jump


class _StepFirst(Exception):
    pass


class _Unroll(Exception):
    pass


def _without_steps(reason: MismatchError) -> tuple[str, str]:
    return f"this loop was compiled for at least one step, since {reason.message}", reason.hint


class For(While):
    """One whose steps are counted."""

    def __init__(self, site: Site, body: Any, step: Callable[[Any], Jump | None], steps: Steps, *given: Any) -> None:
        super().__init__(Course(site, [body], [*steps.sources, *given], step, steps))
        self._steps, self._count, self._loops_before = steps, steps.count, notes().compiled_loops
        self._items = iter(steps) if isinstance(self._count, int) else None

    def _length(self) -> int:
        """One whose length differs at each call would have to be unrolled for each, and so counts as long."""
        scope = current_scope()
        count, varies = dims.substitute(self._count, scope.example), scope.varying & dims.symbols([self._count])
        return count if isinstance(count, int) and not varies else _SOME_STEPS + 1

    def _is_open(self, jump: Jump | None) -> bool:
        return jump is not None or not isinstance(self._count, int)

    def _can_unroll(self, jump: Jump | None) -> bool:
        """Steps that may not run are each a branch."""
        return has_example(dims.symbols([self._count])) and (jump is None or self._length() <= _SOME_STEPS)

    def _is_a_nest(self) -> bool:
        """A loop in a function that it calls shows only after a step."""
        return self._site.has_loop or notes().compiled_loops > self._loops_before

    def _is_long(self) -> bool:
        weight = notes().repeats * (_WEIGHT_OF_A_NEST if self._is_a_nest() else 1)
        return self._length() > 1 and self._length() * weight > _FEW_STEPS

    def _wants_compiling(self, jump: Jump | None) -> bool:
        is_short = isinstance(self._count, int) and (self._taken >= self._count or self._count == 1)
        return not is_short and super()._wants_compiling(jump)

    def _repeats(self) -> int:
        return self._count if isinstance(self._count, int) and not self._first_steps else 1

    def _takes_a_step(self, jump: Jump | None) -> Any:
        return truth(as_size(self._count) > 0)

    def _unroll(self) -> None:
        self._count = specialize(self._count)

    def _next(self) -> Any:
        if self._items is not None:
            return next(self._items, _NO_ITEM)
        is_over = isinstance(self._count, int) and self._taken >= self._count
        return _NO_ITEM if is_over else self._steps.item(self._taken)

    def _require_step(self, jump: Jump | None, reason: MismatchError) -> None:
        if not isinstance(self._count, int) and not expect(
            at_most(self._taken + 1, self._count), *_without_steps(reason), ShapeError
        ):
            self._unroll()
