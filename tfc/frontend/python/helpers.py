"""All that converted code calls. Importing this lets the transforms convert the functions that they are given."""

from __future__ import annotations

from tfc.frontend.core.attempts import Attempt
from tfc.frontend.python import branches, calls, effects, jumps, loops, merging, raising, stand_ins, steps, subscripts


class Helpers:
    """An instance, since a walk over what a function reaches would go into a module."""

    def __init__(self) -> None:
        self.if_, self.then, self.choose, self.result = branches.if_, branches.then, branches.choose, branches.result
        self.truth, self.not_, self.and_, self.or_ = branches.truth, branches.not_, branches.and_, branches.or_
        self.for_, self.while_, self.after_loop, self.steps = loops.for_, loops.while_, loops.after_loop, steps.steps
        self.is_built_in, self.fold, self.search = loops.is_built_in, loops.fold, loops.search
        self.is_none = merging.is_none
        self.returning, self.breaking, self.continuing = jumps.returning, jumps.breaking, jumps.continuing
        self.raised, self.trying, self.decided = raising.raised, raising.trying, branches.decided
        self.indexed, self.is_in, self.is_bool = subscripts.indexed, subscripts.is_in, subscripts.is_bool
        self.call, self.made, self.bound = calls.call, stand_ins.made, merging.bound
        self.text, self.formatted = effects.text, effects.formatted


calls.HELPERS.cell_contents = Helpers()
Attempt.resolve = staticmethod(calls.call)
