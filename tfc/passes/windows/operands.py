"""Branches and loops that take an array in a way that would cost a copy of it, or a cotangent of its own."""

from __future__ import annotations

from tfc.ir import dims, ops
from tfc.ir.builder import build, inline
from tfc.ir.module import Function, Operation, Value
from tfc.ir.ops.control import LOOPS, Loop
from tfc.ir.types import Axes, other_axes
from tfc.passes.regions import has_any_of, picked, types_of


def has_repeats(operation: Operation, operands: list[Value]) -> bool:
    return operation.op is ops.switch and len(set(operands[1:])) < len(operands[1:])


def without_repeats(switch: Operation, index: Value, *operands: Value) -> tuple[list[Value], tuple[Function, ...]]:
    """The operands and the bodies of a switch that takes each array once."""
    distinct = list(dict.fromkeys(operands))

    def merged(body: Function) -> Function:
        return build(types_of(distinct), lambda xs: inline(body, [xs[distinct.index(x)] for x in operands]))

    return [index, *distinct], tuple(map(merged, switch.bodies))


def unchanged_carries(operation: Operation) -> Axes:
    """The positions of the arrays that a loop only reads and hands on."""
    if operation.op not in LOOPS:
        return ()
    loop = Loop(**operation.attributes)
    pairs, varying = zip(loop.split(loop.body.arguments)[1], loop.body.results), dims.symbols(loop.varying)
    return tuple(i for i, (x, y) in enumerate(pairs) if x == y and x.type.rank and not has_any_of(x.type, varying))


def run_with_fixed(loop: Loop, operands: list[Value], unchanged: Axes) -> list[Value]:
    """The results of `loop`, whose carried values `unchanged` become fixed operands."""
    first = [*range(loop.fixed), *(loop.fixed + i for i in unchanged)]
    order, kept = [*first, *other_axes(len(operands), first)], other_axes(len(loop.shapes), unchanged)

    def reordered(body: Function, results: Axes) -> Function:
        def run(xs: list[Value]) -> list[Value]:
            return picked(inline(body, [xs[order.index(i)] for i in range(len(xs))]), results)

        return build(picked(body.input_types, order), run)

    changed = loop._replace(
        bodies=tuple(map(reordered, loop.bodies, (kept, (0,)))),
        fixed=len(first),
        carried=loop.carried - len(unchanged),
        shapes=tuple(picked(loop.shapes, kept)),
    )
    results = dict(zip(kept, changed.emit(picked(operands, order))))
    return [results.get(i) or operands[loop.fixed + i] for i in range(len(loop.shapes))]
