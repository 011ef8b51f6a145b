"""Running a function with the NumPy reference of each op."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfc.ir import dims, ops
from tfc.ir.errors import Error
from tfc.ir.module import Function
from tfc.ir.ops import Op
from tfc.ir.signature import match_arguments
from tfc.ir.types import TensorType


@np.errstate(all="ignore")  # As in compiled code, which cannot warn.
def evaluate(op: Op, arrays: Sequence[np.ndarray], attributes: Mapping[str, Any]) -> list[np.ndarray]:
    result = op.evaluate(*arrays, **attributes)
    return [np.asarray(array) for array in result] if op.has_result_list else [np.asarray(result)]


def interpret(function: Function, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The results of a function that holds no calls and no derivative requests."""
    actual = [TensorType(array.dtype, array.shape) for array in arrays]
    sizes = match_arguments([str(i) for i in range(len(arrays))], function.input_types, actual)
    operations, results = function.operations(), function.results
    last_use = {operand: operation for operation in operations for operand in operation.operands}
    for result in results:
        last_use.pop(result, None)
    values = dict(zip(function.arguments, arrays))
    for operation in operations:
        operands = [values[operand] for operand in operation.operands]
        try:
            outputs = evaluate(operation.op, operands, operation.op.substitute(operation.attributes, sizes))
        except Error as error:
            error.place_at(operation.source)
            raise
        if operation.op is ops.bind_size:
            bound = dims.substitute(operation.attributes["bound"], sizes)
            sizes[str(operation.attributes["name"])] = dims.minimum(max(int(operands[0]), 0), bound)
        values.update(zip(operation.results, outputs))
        for operand in operation.operands:
            if last_use.get(operand) is operation:
                values.pop(operand, None)
    return [values[result] for result in results]
