"""Rules of the loops. Tangents ride along in the same loop, and a linear scan transposes to one that runs backwards."""

from __future__ import annotations

from typing import Any

from tfc.ir import ops
from tfc.ir.builder import build, inline
from tfc.ir.module import Operation, Value
from tfc.ir.ops.control import Loop, shapes_of
from tfc.passes.ad.linearize import linearize
from tfc.passes.ad.rules.registry import JOINT_RULES, TRANSPOSE_RULES, linear_positions, require_no_constant_term
from tfc.passes.ad.transpose import transpose
from tfc.passes.ad.zero import ZERO, Tangent, among_zeros, materialize, nonzero_positions
from tfc.passes.flow import positions_in
from tfc.passes.regions import picked, restored, types_of


def _linearize(
    operation: Operation, operands: list[Value], tangents: list[Tangent], active: set[Value]
) -> tuple[list[Value], list[Tangent]]:
    loop, count, results = Loop(**operation.attributes), len(operands), len(operation.results)
    groups, arguments = loop.split(range(count)), loop.body.arguments
    carried = [i for i in groups[1] if arguments[i] in active]
    fixed, pieces = ([i for i in group if tangents[i] is not ZERO] for group in groups[::2])
    wrt = (*fixed, *carried, *pieces)
    stacked = [i for i in positions_in(operation.results, active) if i >= loop.carried]
    of = (*(i - loop.fixed for i in carried), *stacked)
    derivative = linearize(loop.body, wrt, of, with_values=True)

    # The passes put tangents last. A loop needs each in the group of its primal.
    seed = {i: count + position for position, i in enumerate(wrt)}
    inward = [i for group in groups for i in (*group, *(seed[j] for j in group if j in seed))]
    moved = range(results, results + len(of))
    outward = [*range(loop.carried), *moved[: len(carried)], *range(loop.carried, results), *moved[len(carried) :]]

    types = picked(derivative.input_types, inward)
    bodies = [build(types, lambda xs: picked(inline(derivative, restored(xs, inward)), outward))]
    if operation.op is ops.while_:
        bodies.append(build(types, lambda xs: inline(loop.bodies[1], restored(xs, inward)[:count])))
    seeds = [materialize(tangents[i], operands[i].type, tangents) for i in wrt]
    joint = loop._replace(
        bodies=tuple(bodies),
        fixed=loop.fixed + len(fixed),
        carried=loop.carried + len(carried),
        shapes=tuple(picked([*loop.shapes, *picked(loop.shapes, of)], outward)),
    )
    values = restored(joint.emit(picked(operands + seeds, inward)), outward)
    return values[:results], among_zeros(values[results:], of, results)


JOINT_RULES[ops.scan] = JOINT_RULES[ops.while_] = _linearize


def _transpose(cts: list[Any], *operands: Any, **attributes: Any) -> list[Tangent]:
    """The sums of the cotangents of fixed operands go on in carried values. Pieces in and out change places."""
    loop, linear = Loop(**attributes), linear_positions(operands)
    groups = loop.split(range(len(operands)))
    require_no_constant_term("the start of a loop", picked(operands, groups[1]))
    (summed, plain_fixed), (pieces, plain_pieces) = (
        ([i for i in group if i in linear], [i for i in group if i not in linear]) for group in groups[::2]
    )
    wrt = (*summed, *groups[1], *pieces)
    stacked = [i for i in nonzero_positions(cts) if i >= loop.carried]
    step = transpose(loop.body, wrt, (*range(loop.carried), *stacked), onto=tuple(summed))

    def backward_step(arguments: list[Value]) -> list[Value]:
        fixed, carry, taken = backward.split(arguments)
        sums, carry = carry[: len(summed)], carry[len(summed) :]
        return inline(step, fixed + taken[: len(plain_pieces)] + carry + taken[len(plain_pieces) :] + sums)

    inputs, outputs = loop.body.input_types, loop.body.output_types
    types = picked(inputs, plain_fixed + summed) + outputs[: loop.carried]
    types += picked(inputs, plain_pieces) + picked(outputs, stacked)
    backward = loop._replace(
        fixed=len(plain_fixed),
        carried=len(summed) + loop.carried,
        reverse=not loop.reverse,
        shapes=shapes_of(types_of(picked(operands, wrt))),
    )
    start = [materialize(x.take_sum(), x.type, cts) for x in picked(operands, summed)]
    start += [materialize(ct, t.with_shape(s), cts) for ct, t, s in zip(cts, outputs[: loop.carried], loop.shapes)]
    given = [*picked(operands, plain_fixed), *start, *picked(operands, plain_pieces), *picked(cts, stacked)]
    return among_zeros(backward._replace(bodies=(build(types, backward_step),)).emit(given), wrt, len(operands))


TRANSPOSE_RULES[ops.scan] = _transpose
