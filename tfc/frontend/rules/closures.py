"""Making what a function closes over into its arguments, so that a rule can differentiate with respect to it."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import identity_of
from tfc.frontend.core.conforming import with_shape
from tfc.frontend.core.trace import current_trace
from tfc.frontend.tracing.staging import bind_staged, call_staged, canonical, is_staged, stage
from tfc.ir import ops
from tfc.ir.locks import cached_property
from tfc.ir.module import Function
from tfc.ir.structure import function_key
from tfc.ir.types import TensorType
from tfc.passes.invariants import split_off_invariants


class Closure:
    """The arrays that some functions close over, each once."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._positions: dict[Hashable, int] = {}

    def position_of(self, x: Array) -> int:
        position = self._positions.setdefault(identity_of(x), len(self.arrays))
        if position == len(self.arrays):
            self.arrays.append(x)
        return position


class Opened:
    """A function of a list of arrays, traced once. A call takes values for all of `closure`, then that list.

    If it `is_repeated`, the costly work that does not depend on that list is done now, and joins the closure.
    """

    def __init__(
        self,
        name: str,
        run: Callable[[list[Array]], Any],
        types: Sequence[TensorType],
        closure: Closure,
        is_repeated: bool = False,
    ) -> None:
        body = stage(name, run, types)
        self.function, self.structure, captured = body.function, body.structure, body.captured
        if is_repeated and (parts := split_off_invariants(body.function, len(types))):
            self.function, captured = parts.rest, captured + call_function(parts.invariants, captured)
        self._inlined = body.trace.inlined
        self._positions = tuple(map(closure.position_of, captured))

    @cached_property
    def key(self) -> Hashable:
        return function_key(canonical(self.function)), self._positions

    def __call__(self, closure: Sequence[Array], arguments: Sequence[Array]) -> list[Array]:
        if self._inlined and (trace := current_trace()) and trace.is_staged:
            trace.note_inlined(self._inlined)  # So a loop around a jitted function is compiled.
        return call_function(self.function, [*arguments, *(closure[i] for i in self._positions)])


def call_function(function: Function, arrays: Sequence[Array]) -> list[Array]:
    operands = [with_shape(x, type.shape) for x, type in zip(arrays, function.input_types, strict=True)]
    if is_staged(operands):
        return call_staged(function, operands)
    return bind_staged(ops.call, operands, {"callee": function}, [])


def in_one_call(name: str, run: Callable[[list[Array]], Any], arrays: Sequence[Array]) -> Any:
    """`run(arrays)`. Outside `jit`, what a solver finds is otherwise a constant, which a limit cannot move."""
    if is_staged(arrays) or not any(x._trace for x in arrays):
        return run(list(arrays))
    opened = Opened(name, run, [x._type for x in arrays], closure := Closure())
    return opened.structure.unflatten(opened(closure.arrays, arrays))
