"""Rules of a call to a jitted function: its derivative is a call to another jitted function."""

from __future__ import annotations

from typing import Any

from tfc.ir import ops
from tfc.ir.dims import Shape
from tfc.ir.module import Value
from tfc.ir.ops.calls import Compiled, all_sizes, inexact_positions
from tfc.passes.ad.rules.registry import TRANSPOSE_RULES, Linear, linear_positions, linearize_rule
from tfc.passes.ad.zero import Tangent, among_zeros, materialize, nonzero_positions


@linearize_rule(ops.call_compiled)
def _call(outs: list[Value], *slots: Any, target: Compiled, sizes: Shape) -> list[Tangent]:
    operands, tangents = slots[: len(slots) // 2], slots[len(slots) // 2 :]
    wrt = nonzero_positions(tangents)
    of = inexact_positions([out.type for out in outs])
    derived, sizes = target.derived(ops.jvp, wrt, is_part=True), all_sizes(outs[i].type for i in of)
    return among_zeros(
        ops.call_compiled(*operands, *(tangents[i] for i in wrt), target=derived, sizes=sizes), of, len(outs)
    )


def _transpose_call(cts: list[Tangent], *operands: Any, target: Compiled, sizes: Shape) -> list[Tangent]:
    wrt = linear_positions(operands)
    fixed = [operand for operand in operands if not isinstance(operand, Linear)]
    seeds = map(materialize, cts, ops.call_compiled.infer([], {"target": target, "sizes": sizes}))
    derived = target.derived(ops.linear_transpose, wrt, is_part=True)
    sizes = all_sizes(operands[i].type for i in wrt)
    return among_zeros(ops.call_compiled(*fixed, *seeds, target=derived, sizes=sizes), wrt, len(operands))


TRANSPOSE_RULES[ops.call_compiled] = _transpose_call
