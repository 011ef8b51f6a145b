"""The two kinds of kink. Each is a whole tensor of them, and its `members` are the values that have it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from tfc.ir import ops
from tfc.ir.module import Operation, Value
from tfc.ir.types import TensorType
from tfc.passes.ad.kinks.patterns import Difference
from tfc.passes.ad.rules.formulas import equals

JUMPING = (ops.sign, ops.signbit, ops.lt, ops.le)


@dataclass(eq=False)
class Magnitude:
    """A value `base + r`, where `r**power` is smooth. The functions build their ops when they are first needed."""

    type: TensorType
    is_met: Callable[[], Value]
    smooth_power: Callable[[], Value]
    power: int = 2
    base: Value | None = None
    # A root of what may cross 0. Its infinite slope is real, so only functions that are plainly even are smooth.
    is_steep: bool = False


@dataclass(eq=False)
class Corner:
    """Where a real difference changes its sign. On either side, each member is a smooth function."""

    type: TensorType
    difference: Difference
    # Each with whether its own difference is this one, and not the negative.
    members: dict[Value, tuple[Operation, bool]] = field(default_factory=dict)
    is_steep: bool = False

    @property
    def variable(self) -> Value:
        return next(x for x in self.difference if x is not None)

    def is_met(self) -> Value:
        return equals(self.variable, 0) if None in self.difference else ops.eq(*self.difference)

    def on_side(self, member: Value, is_positive: bool) -> Value:
        """The formula that `member` has where the difference is positive, or negative."""
        operation, is_aligned = self.members[member]
        op, operands, is_above = operation.op, operation.operands, is_positive == is_aligned
        if op is ops.abs:
            return operands[0] if is_above else -operands[0]
        if op in (ops.maximum, ops.minimum):
            return operands[is_above == (op is ops.minimum)]
        return member.like((1 if is_above else -1) if op is ops.sign else not is_above)


Kink: TypeAlias = Magnitude | Corner
