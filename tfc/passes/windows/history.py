"""Follows an array back through the writes to its parts, also those in branches and loops."""

from __future__ import annotations

from typing import NamedTuple

from tfc.ir import ops
from tfc.ir.constants import is_zero
from tfc.ir.module import Value
from tfc.ir.ops.control import LOOPS, Loop
from tfc.passes.flow import CONTROL, passed_on


class History(NamedTuple):
    origin: Value
    clears: bool  # Whether one of the writes is of zeros.


def history_of(x: Value) -> History:
    clears = False
    while step := x.produced_by(ops.update_slice, ops.scatter, ops.reshape, ops.transpose, ops.reverse, *CONTROL):
        if step.op not in CONTROL:
            is_set = step.op is ops.update_slice or step.attributes.get("combine") == "set"
            x, clears = step.operands[0], clears or (is_set and _holds_zeros(step.operands[-1]))
            continue
        position, given = step.results.index(x), passed_on(step, step.operands)
        if step.op in LOOPS and position >= Loop(**step.attributes).carried:
            break
        bodies = step.bodies[:1] if step.op in LOOPS else step.bodies
        inner = [(dict(zip(body.arguments, given)), history_of(body.results[position])) for body in bodies]
        origins = [outside[each.origin] for outside, each in inner if each.origin in outside]
        if not origins:
            break
        x, clears = origins[0], clears or any(each.clears for _, each in inner)
    return History(x, clears)


def _holds_zeros(update: Value) -> bool:
    """A window with gaps is written with what the gaps held."""
    inner = update.produced_by(ops.update_slice)
    return is_zero(inner.operands[1] if inner else update)
