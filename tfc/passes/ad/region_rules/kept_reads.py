"""The derivative of a branch gets the small parts that the branch has read, and does not read them again.

Otherwise a loop around it would keep the whole array of every step.
"""

from __future__ import annotations

from collections.abc import Sequence

from tfc.ir import dims, ops
from tfc.ir.builder import build, current_builder, inline, replay_into
from tfc.ir.dims import estimate
from tfc.ir.module import Function, Operation, Value, full
from tfc.ir.ops.control import shapes_of
from tfc.ir.symbols import bound_in
from tfc.passes.regions import has_any_of, types_of

# A part is kept if its array is so many times larger, and is not small itself.
_MIN_RATIO, _SMALL = 4, 64


def _small_reads(derivative: Function, primals: int) -> list[Value]:
    moving, local, reads = set(derivative.arguments[primals:]), bound_in(derivative), []
    for operation in derivative.operations():
        if not moving.isdisjoint(operation.operands):
            moving.update(operation.results)
        elif operation.op in (ops.slice, ops.gather):
            (part,), whole = operation.results, estimate(operation.operands[0].type.size)
            # The other branches give zeros of its shape.
            has_shape = not has_any_of(part.type, local) and all(map(dims.is_nonnegative, part.type.shape))
            if has_shape and whole > max(_SMALL, _MIN_RATIO * estimate(part.type.size)):
                reads.append(part)
    return reads


def _computed(reads: list[Value], derivative: Function, arguments: list[Value]) -> list[Value]:
    needed, operations = set(reads), []
    for operation in reversed(derivative.operations()):
        if not needed.isdisjoint(operation.results):
            needed.update(operation.operands)
            operations.append(operation)
    values = dict(zip(derivative.arguments, arguments))
    replay_into(values, current_builder(), reversed(operations))
    return [values[x] for x in reads]


def run_keeping_reads(
    switch: Operation, operands: list[Value], derivatives: list[Function]
) -> tuple[list[Value], list[Value], list[Function]]:
    """The results of `switch`, the parts that it keeps, and the derivatives, with those as their last arguments."""
    reads = [_small_reads(derivative, len(operands) - 1) for derivative in derivatives]
    if not (kept := [x for each in reads for x in each]):
        return ops.switch(*operands, **switch.attributes), [], derivatives

    def keeping(body: Function, derivative: Function, own: list[Value]) -> Function:
        def run(arguments: list[Value]) -> list[Value]:
            results, found = inline(body, arguments), dict(zip(own, _computed(own, derivative, arguments)))
            return results + [found.get(x) or full(x.type, 0) for x in kept]

        return build(body.input_types, run)

    def taking(derivative: Function) -> Function:
        def run(arguments: list[Value]) -> list[Value]:
            given = dict(zip(kept, arguments[-len(kept) :]))

            def visit(operation: Operation, _: list[Value]) -> Sequence[Value] | None:
                return [given[x] for x in operation.results if x in given] or None

            return inline(derivative, arguments[: -len(kept)], visit)

        return build(derivative.input_types + types_of(kept), run)

    bodies = tuple(map(keeping, switch.bodies, derivatives, reads))
    shapes, count = switch.attributes["shapes"] + shapes_of(types_of(kept)), len(switch.results)
    results = ops.switch(*operands, **switch.attributes | {"bodies": bodies, "shapes": shapes})
    return results[:count], results[count:], list(map(taking, derivatives))
