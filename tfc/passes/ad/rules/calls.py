"""Rules of a call to a jitted function: its derivative is a call to another jitted function."""

from __future__ import annotations

from typing import Any

from tfc.ir import ops
from tfc.ir.dims import Shape
from tfc.ir.module import Value
from tfc.ir.ops.calls import Compiled, all_sizes, inexact_positions
from tfc.passes.ad.rules.registry import TRANSPOSE_RULES, Linear, linearize_rule
from tfc.passes.ad.zero import ZERO, Tangent, materialize


def _placed(values: list[Value], positions: tuple[int, ...], count: int) -> list[Tangent]:
    by_position = dict(zip(positions, values))
    return [by_position.get(i, ZERO) for i in range(count)]


@linearize_rule(ops.call_compiled)
def _call(outs: list[Value], *slots: Any, target: Compiled, sizes: Shape) -> list[Tangent]:
    operands, tangents = slots[: len(slots) // 2], slots[len(slots) // 2 :]
    wrt = tuple(i for i, tangent in enumerate(tangents) if tangent is not ZERO)
    of = inexact_positions([out.type for out in outs])
    derived, sizes = target.derived(ops.jvp, wrt), all_sizes(outs[i].type for i in of)
    return _placed(
        ops.call_compiled(*operands, *(tangents[i] for i in wrt), target=derived, sizes=sizes), of, len(outs)
    )


def _transpose_call(cts: list[Tangent], *operands: Any, target: Compiled, sizes: Shape) -> list[Tangent]:
    wrt = tuple(i for i, operand in enumerate(operands) if isinstance(operand, Linear))
    fixed = [operand for operand in operands if not isinstance(operand, Linear)]
    seeds = map(materialize, cts, ops.call_compiled.infer([], {"target": target, "sizes": sizes}))
    derived, sizes = target.derived(ops.linear_transpose, wrt), all_sizes(operands[i].type for i in wrt)
    return _placed(ops.call_compiled(*fixed, *seeds, target=derived, sizes=sizes), wrt, len(operands))


TRANSPOSE_RULES[ops.call_compiled] = _transpose_call
