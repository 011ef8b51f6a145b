"""Constant folding, by the NumPy reference of each op."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tfc.ir import ops
from tfc.ir.builder import rewrite
from tfc.ir.constants import constant_of, fill_of
from tfc.ir.interpreter import evaluate
from tfc.ir.module import Function, Operation, Value, full, literal
from tfc.ir.ops.custom import EXPANDED

# A larger result is cheaper to compute than to store in the module.
MAX_FOLDED_ELEMENTS = 256


def fold_operation(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
    op, attributes = operation.op, operation.attributes
    if op is ops.check:
        return [] if constant_of(operands[0]) else None
    # A library op may fail, and must do so only if it is reached.
    if op.has_result_list or op.is_library or op is ops.constant or op in EXPANDED:
        return None
    (type,) = op.infer([operand.type for operand in operands], attributes)
    if op.is_elementwise and type.rank:
        fills = _all_known(fill_of, operands)
        if fills is not None:
            return [full(type, evaluate(op, fills, attributes)[0])]
    is_fill = op is ops.broadcast and operands[0].type.rank == 0
    is_literal = op is ops.complex and all(operand.produced_by(ops.constant) for operand in operands)
    if is_fill or is_literal or not all(isinstance(s, int) for s in [*op.sizes_in(attributes), *type.shape]):
        return None
    arrays = _all_known(constant_of, operands) if type.size <= MAX_FOLDED_ELEMENTS else None  # type: ignore[operator]
    return None if arrays is None else [literal(evaluate(op, arrays, attributes)[0])]


def _all_known(read: Callable[[Value], np.ndarray | None], operands: list[Value]) -> list[np.ndarray] | None:
    arrays = []
    for operand in operands:
        if (array := read(operand)) is None:
            return None
        arrays.append(array)
    return arrays


def fold_constants(function: Function) -> None:
    rewrite(function, fold_operation)
