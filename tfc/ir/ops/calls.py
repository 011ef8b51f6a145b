"""Calls, and requests to differentiate or batch a function. Passes replace them by ordinary ops."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from tfc.ir.dims import Dim, Shape
from tfc.ir.ops.definition import Op, defop, require
from tfc.ir.types import Axes, TensorType, is_inexact, other_axes


class Callee(Protocol):
    """A function of the module. It shares its symbols with the caller."""

    @property
    def input_types(self) -> list[TensorType]: ...

    @property
    def output_types(self) -> list[TensorType]: ...


class Compiled(Protocol):
    """A jitted function, which has symbols of its own and runs as a unit."""

    @property
    def function(self) -> Any: ...

    @property
    def quiet(self) -> Compiled:
        """The same without its prints and callbacks: itself, if it has none."""

    def run(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]: ...

    def runner(self, types: Sequence[TensorType]) -> Callable[[Sequence[np.ndarray]], list[np.ndarray]]: ...

    def derived(self, request: Op, wrt: Axes, *, is_part: bool) -> Compiled:
        """The jitted function that answers a `jvp` or `linear_transpose` request on this one."""


def require_operands(operands: Sequence[TensorType], expected: Sequence[TensorType]) -> None:
    found, wanted = (", ".join(map(str, types)) for types in (operands, expected))
    require(list(operands) == list(expected), "the operands are ({}), not ({})", found, wanted)


def _pick(types: Sequence[TensorType], positions: Axes) -> list[TensorType]:
    valid = len(set(positions)) == len(positions) and all(0 <= i < len(types) for i in positions)
    require(valid, "{} are not distinct positions below {}", list(positions), len(types))
    require(all(is_inexact(types[i].dtype) for i in positions), "integers and booleans have no derivative")
    return [types[i] for i in positions]


def inexact_positions(types: Sequence[TensorType]) -> Axes:
    return tuple(i for i, type in enumerate(types) if is_inexact(type.dtype))


@defop()
def call(*operands: TensorType, callee: Callee) -> list[TensorType]:
    """The results of `callee`."""
    require_operands(operands, callee.input_types)
    return callee.output_types


@defop()
def jvp(*operands: TensorType, callee: Callee, wrt: Axes, of: Axes) -> list[TensorType]:
    """From the arguments of `callee` and tangents of those in `wrt`, the tangents of the results in `of`."""
    require_operands(operands, callee.input_types + _pick(callee.input_types, wrt))
    return _pick(callee.output_types, of)


@defop()
def vjp(*operands: TensorType, callee: Callee, wrt: Axes, of: Axes) -> list[TensorType]:
    """From the arguments of `callee` and cotangents of the results in `of`, the cotangents of `wrt`."""
    require_operands(operands, callee.input_types + _pick(callee.output_types, of))
    return _pick(callee.input_types, wrt)


@defop()
def linear_transpose(*operands: TensorType, callee: Callee, wrt: Axes, of: Axes) -> list[TensorType]:
    """As `vjp`, for a `callee` that is linear in the arguments `wrt`, which are then not operands."""
    results = _pick(callee.input_types, wrt)
    fixed = [callee.input_types[i] for i in other_axes(len(callee.input_types), wrt)]
    require_operands(operands, fixed + _pick(callee.output_types, of))
    return results


@defop()
def vmap(*operands: TensorType, callee: Callee, mapped: Axes, size: Dim) -> list[TensorType]:
    """The results of `callee` for each of `size` rows of the operands `mapped`, stacked."""
    inputs = callee.input_types
    require_operands(operands, [type.stacked(size) if i in mapped else type for i, type in enumerate(inputs)])
    return [type.stacked(size) for type in callee.output_types]


@defop()
def call_compiled(*operands: TensorType, target: Compiled, sizes: Shape) -> list[TensorType]:
    """A call of a jitted function from code that is differentiated outside `jit`.

    `sizes` are those of all its results in turn. They may depend on data, and are known since the call has run.
    """
    remaining = iter(sizes)
    return [type.with_shape(itertools.islice(remaining, type.rank)) for type in target.function.output_types]


def all_sizes(tensors: Iterable[Any]) -> Shape:
    return tuple(size for tensor in tensors for size in tensor.shape)


call_compiled.reference(lambda *arrays, target, sizes: target.run(arrays))

REQUESTS = (jvp, vjp, linear_transpose, vmap)
