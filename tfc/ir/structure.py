"""Keys that are equal for functions that compute alike, wherever in the user's program they were written."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

from tfc.ir.module import OBJECT_KINDS, Function
from tfc.ir.ops import Op


def attributes_key(op: Op, attributes: Mapping[str, Any]) -> Hashable:
    return tuple(_key(kind, attributes[name]) for name, kind in op.attribute_kinds.items())


def _key(kind: str, value: Any) -> Hashable:
    if kind in OBJECT_KINDS:
        return value.key
    if kind == "np.ndarray":  # By bit pattern, so 0.0 and -0.0 stay apart.
        return value.dtype, value.shape, value.tobytes()
    return tuple(map(function_key, value)) if kind == "Bodies" else function_key(value) if kind == "Callee" else value


def function_key(function: Function) -> Hashable:
    numbers = {value: i for i, value in enumerate(function.arguments)}
    key: list[Hashable] = [tuple(function.input_types)]
    for operation in function.operations():
        operands = tuple(numbers[operand] for operand in operation.operands)
        key.append((operation.op, operands, attributes_key(operation.op, operation.attributes)))
        for result in operation.results:
            numbers[result] = len(numbers)
    return (*key, tuple(numbers[result] for result in function.results))
