"""Applying one op to arrays: at once with NumPy, or by adding it to the current trace, or both."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfc.frontend.array import Array
from tfc.frontend.trace import Trace, current_trace, symbolic_trace
from tfc.ir import ops
from tfc.ir.dims import DimExpr
from tfc.ir.errors import DeviceError
from tfc.ir.interpreter import evaluate
from tfc.ir.module import Value, literal
from tfc.ir.source import user_line
from tfc.ir.types import is_inexact

# MLIR keeps a constant until the process ends, so a larger one is passed as a hidden argument.
_MAX_EMBEDDED_ELEMENTS = 256

Evaluator = Callable[[list[np.ndarray]], Sequence[np.ndarray]]


def bind(op: ops.Op, *operands: Array, **attributes: Any) -> Array:
    return bind_many(op, operands, attributes)[0]


def bind_many(
    op: ops.Op,
    operands: Sequence[Array],
    attributes: dict[str, Any],
    evaluator: Evaluator | None = None,
    uses_symbols: bool = False,
) -> list[Array]:
    """`evaluator` stands in for the op's reference. `uses_symbols` says that its callee has symbolic sizes."""
    trace, is_traced, arrays, device = current_trace(), False, [], None
    for operand in operands:
        if operand._device is not None and operand._device is not device:
            if device is not None:
                hint = f'Move one of them, with x.to_device("{device}").'
                raise DeviceError(f"one operand is on {device}, and another on {operand._device}", hint)
            device = operand._device
        if operand._trace is not None:
            operand._check_alive()
            is_traced = True
        if operand._data is not None:
            arrays.append(operand._data)
    if uses_symbols or any(isinstance(size, DimExpr) for size in op.sizes_in(attributes)):
        trace, uses_symbols = symbolic_trace(), True
    data: Sequence[np.ndarray | None] | None = None
    if len(arrays) == len(operands) and not uses_symbols:
        op.infer([operand._type for operand in operands], attributes)
        data = evaluator(arrays) if evaluator else evaluate(op, arrays, attributes)
        # With the values at hand, only what can carry a derivative needs recording.
        if not is_traced or op is ops.stop_gradient or not any(is_inexact(array.dtype) for array in data):
            return [Array(array, device=device) for array in data]
    assert trace is not None
    values = trace.emit(op, [value_in(trace, operand) for operand in operands], attributes)
    return [
        Array(array, value, trace, device=None if array is None else device)
        if array is None or is_inexact(array.dtype)
        else Array(array, device=device)
        for array, value in zip(data or [None] * len(values), values)
    ]


def value_in(trace: Trace, array: Array) -> Value:
    """The value of `array` in `trace`, as a constant or a new argument if it comes from outside."""
    if array._trace is trace and array._value is not None:
        return array._value
    array._check_alive()
    identity = id(array._data if array._value is None else array._value)
    if identity not in trace.lifted:
        trace.lifted[identity] = array, _lift(trace, array)
    return trace.lifted[identity][1]


def _lift(trace: Trace, array: Array) -> Value:
    data = array._data
    if data is not None and array._trace is None:
        kept = tuple(axis for axis, stride in enumerate(data.strides) if stride or not data.shape[axis])
        if len(kept) < data.ndim and data.size:  # A broadcast, such as tfc.zeros gives, stays one.
            compact = Array(data[(*(slice(None) if axis in kept else 0 for axis in range(data.ndim)), ...)])
            return trace.emit(ops.broadcast, [value_in(trace, compact)], {"shape": data.shape, "axes": kept})[0]
        if data.size <= (_MAX_EMBEDDED_ELEMENTS if trace.is_staged else 1):
            with trace.builder:
                trace.builder.move_to(user_line())
                return literal(data)
    trace.captured.append(array)
    return trace.builder.add_argument(array._type)
