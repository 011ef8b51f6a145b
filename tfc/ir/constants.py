"""Recognising values that are known at compile time."""

from __future__ import annotations

import numpy as np

from tfc.ir import ops
from tfc.ir.module import Value

# The result of these holds only elements of their one operand.
REARRANGING = (ops.broadcast, ops.reshape, ops.transpose, ops.reverse, ops.slice)


def constant_of(value: Value) -> np.ndarray | None:
    """The array, if `value` is a literal."""
    if constant := value.produced_by(ops.constant):
        return constant.attributes["value"]
    if (pair := value.produced_by(ops.complex)) and all(p.produced_by(ops.constant) for p in pair.operands):
        return ops.complex.evaluate(*map(constant_of, pair.operands))
    return None


def fill_of(value: Value) -> np.ndarray | None:
    """The scalar, if every element of `value` is that one literal."""
    while step := value.produced_by(*REARRANGING):
        value = step.operands[0]
    return constant_of(value) if value.type.rank == 0 else None


def is_zero(value: Value) -> bool:
    while step := value.produced_by(*REARRANGING, ops.convert):
        value = step.operands[0]
    constant = constant_of(value)
    return bool(value.produced_by(ops.zero_map)) if constant is None else not constant.any()
