"""What passes share when they take the ops with regions apart."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from tfc.ir import dims, ops
from tfc.ir.builder import Visit, build, inline
from tfc.ir.dims import Shape
from tfc.ir.interface import MAX_AXIS_SIZE
from tfc.ir.module import Function, Value, full
from tfc.ir.ops.control import Loop, shapes_of
from tfc.ir.types import Axes, TensorType

T = TypeVar("T")


def picked(items: Sequence[T], positions: Iterable[int]) -> list[T]:
    return [items[i] for i in positions]


def restored(items: Sequence[T], positions: Sequence[int]) -> list[T]:
    """The inverse of `picked`, for positions that are a permutation."""
    return [item for _, item in sorted(zip(positions, items), key=lambda pair: pair[0])]


def types_of(values: Iterable[Value]) -> list[TensorType]:
    return [value.type for value in values]


def with_zeros(values: Iterable[Value], positions: Axes, types: Sequence[TensorType]) -> list[Value]:
    given = dict(zip(positions, values))
    return [given.get(i) or full(type, 0) for i, type in enumerate(types)]


def fitted(values: Sequence[Value], types: Sequence[TensorType], binds: Shape = ()) -> list[Value]:
    """The results of a body, in the types of its op's results. The symbols `binds` take their sizes."""
    sizes = {name: size for x, type in zip(values, types) for size, name in zip(x.type.shape, type.shape)}
    for name in binds:
        if sizes[name] != name:
            ops.bind_size(ops.size(value=sizes[name]), name=name, bound=MAX_AXIS_SIZE)
    return [x if x.type == type else ops.reshape(x, shape=type.shape) for x, type in zip(values, types)]


def restricted(body: Function, arguments: Axes, results: Axes, visit: Visit | None = None) -> Function:
    """`body` with only these arguments and results. The other arguments are zero."""
    types = body.input_types
    return build(
        picked(types, arguments), lambda xs: picked(inline(body, with_zeros(xs, arguments, types), visit), results)
    )


def run_one(op: ops.Op, operands: Sequence[Value], bodies: Iterable[Function], types: list[TensorType]) -> list[Value]:
    """A switch or a checkpoint whose results have sizes that are known already."""

    def fitting(body: Function) -> Function:
        return build(body.input_types, lambda arguments: fitted(inline(body, arguments), types))

    return op(*operands, bodies=tuple(map(fitting, bodies)), shapes=shapes_of(types), binds=())


def repeat(
    name: str,
    step: Callable[[list[Value], list[Value]], list[Value]],
    goes_on: Callable[[list[Value], list[Value]], Value],
    fixed: list[Value],
    start: list[Value],
) -> list[Value]:
    """`carried = step(fixed, carried)`, while `goes_on(fixed, carried)`. `name` stands for the count of steps."""
    types, count = types_of(fixed + start), len(fixed)
    body = build(types, lambda xs: step(xs[:count], xs[count:]))
    condition = build(types, lambda xs: [goes_on(xs[:count], xs[count:])])
    loop = Loop((body, condition), count, len(start), dims.symbol(name), False, (), (), shapes_of(types_of(start)), ())
    return loop.emit(fixed + start)


def bound_among(binds: Shape, types: Iterable[TensorType]) -> Shape:
    present = {size for type in types for size in type.shape}
    return tuple(name for name in dict.fromkeys(binds) if name in present)


def has_any_of(type: TensorType, symbols: frozenset[str]) -> bool:
    return not symbols.isdisjoint(dims.symbols(type.shape))
