"""Tracing a block of the user's function as a region. Which of its values are results is decided afterwards."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array, cast, check
from tfc.frontend.core.trace import Trace
from tfc.frontend.functions.creation import zeros
from tfc.frontend.mutation.memory import Memory
from tfc.frontend.numpy.python_numbers import magnitude_of
from tfc.frontend.python.jumps import Jump, spelled_out
from tfc.frontend.python.merging import Part
from tfc.frontend.python.notes import attempt, notes, setting
from tfc.frontend.python.places import Place, Surroundings
from tfc.frontend.tracing.function import TracedFunction, leaving_nothing
from tfc.ir import dims
from tfc.ir.errors import RangeError
from tfc.ir.types import TensorType

_EXACT_INTEGERS = 2**53
# The jump that ends a block is merged as two more places.
KIND, VALUE = Place(0, "kind", None, "the way out"), Place(0, "value", None, "the result")


def parts_of(jump: Jump | None, trace: Trace | None) -> dict[Place, Part | None]:
    return {KIND: Part(spelled_out(jump).kind, trace), VALUE: Part(spelled_out(jump).value, trace)}


class Block:
    """`also` are places to note at its end, though they may seem unchanged."""

    def __init__(
        self, around: Surroundings, trace: Trace, run: Callable[[], Jump | None], also: Iterable[Place] = ()
    ) -> None:
        self.trace, self._around, known = trace, around, set(trace.scope.measured)
        self.kinds: frozenset[int] = frozenset()
        self.parts: dict[Place, Part | None] = {}
        self.memories: dict[Memory, Array] = {}
        # The exception of the `raise` that it always ends with.
        self.raised: Exception | None = None
        with (
            around.unchanged(),
            leaving_nothing(trace),
            around.with_wholes_restored(),
            setting(attempt(), is_in_block=True),
        ):
            trace.is_claimed = trace.is_block = True
            try:
                jump = run()
            except Exception as error:
                if error is not notes().raised:
                    raise
                self.raised = error
                return
            self.kinds = spelled_out(jump).kinds
            for place in (*around.changed(), *also):
                self.parts[place] = Part(place.get(), trace) if self.keeps(place) else None
            self.parts |= parts_of(jump, trace)
            self.memories = {memory: memory.contents for memory in trace.written}
        self.symbols = trace.scope.measured - known

    def keeps(self, place: Place) -> bool:
        return not place.is_own or place.name in self._around.site.live_after(self.kinds)

    def forget_if_kept(self, memory: Memory, entered: Array) -> None:
        """A memory that has only been given the value that the region takes for it."""
        if memory in self.memories and self.memories[memory]._value is entered._value:
            del self.memories[memory]

    def has_bound(self, size: dims.Dim) -> bool:
        return not self.symbols.isdisjoint(dims.symbols([size]))

    def outside_memories(self, part: Part | None) -> list[Memory]:
        """Those from before the block that the part may be a view of."""
        if part is None or (type(part.value) is np.ndarray and part.trace and not self._around.holds(part.value)):
            return []
        found = part.memory.sources() if part.memory else ()
        return [memory for memory in found if memory.original is not None or memory.born < self.trace.serial]

    def giving(self, results: Callable[[], Sequence[Array]]) -> TracedFunction:
        return TracedFunction(self.trace, lambda: list(results()))


def value_of(part: Part | None, type: TensorType) -> Array:
    """Where nothing will read it, any value of the type does."""
    return zeros(type.shape, type.dtype) if part is None else promoted(part.array, type.dtype)


def promoted(x: Array, dtype: np.dtype) -> Array:
    if x.dtype.kind in "iu" and x.itemsize == 8 and dtype.kind in "fc" and magnitude_of(x) > _EXACT_INTEGERS:
        message = "an integer that is a float on another way is too large to be one exactly"
        check(abs(as_array(x, float)) < _EXACT_INTEGERS, RangeError, message, "Give it one type on every way.")
    return as_array(cast(x, dtype))


def may_share(a: Part | None, b: Part | None) -> bool:
    if a is None or b is None:
        return False
    if type(a.value) is np.ndarray and type(b.value) is np.ndarray:
        return np.may_share_memory(a.value, b.value)
    are_arrays = isinstance(a.value, Array) or isinstance(b.value, Array)
    return are_arrays and a.memory is not None and b.memory is not None and a.memory.may_be(b.memory)
