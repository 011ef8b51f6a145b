"""Applying one op to arrays: at once with NumPy, or by adding it to a trace or a record, or both."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core.array import Array, TracedTensor, Tracer, Variable
from tfc.frontend.core.constants import current_constants
from tfc.frontend.core.journal import current_journal
from tfc.frontend.core.nodes import Node, Output, Tape, is_recording, recording
from tfc.frontend.core.trace import LAZY, Trace, current_trace, symbolic_trace
from tfc.ir import ops
from tfc.ir.constants import REARRANGING
from tfc.ir.dims import DimExpr
from tfc.ir.errors import ContextMismatchError, DeviceError
from tfc.ir.interpreter import evaluate
from tfc.ir.module import Value, literal
from tfc.ir.source import user_line
from tfc.ir.types import TensorType

# MLIR keeps a constant until the process ends, so a larger one is passed as a hidden argument.
_MAX_EMBEDDED_ELEMENTS = 256
COMPARISONS = (ops.eq, ops.ne, ops.lt, ops.le, ops.signbit)

Evaluator = Callable[[list[np.ndarray]], Sequence[np.ndarray]]


class Note(NamedTuple):
    op: ops.Op
    operands: Sequence[Array]
    attributes: dict[str, Any]
    result: Array


# While a view is being taken, the ops on the way to it, by the identity of their results.
noted_ops: ContextVar[dict[int, Note] | None] = ContextVar("noted_ops", default=None)


def bind(op: ops.Op, *operands: Array, **attributes: Any) -> Array:
    result = bind_many(op, operands, attributes)[0]
    if (notes := noted_ops.get()) is not None:
        notes[id(result)] = Note(op, operands, attributes, result)
    return result


def bind_many(
    op: ops.Op,
    operands: Sequence[Array],
    attributes: dict[str, Any],
    evaluator: Evaluator | None = None,
    uses_symbols: bool = False,
    types: list[TensorType] | None = None,
) -> list[Array]:
    """`evaluator` stands in for the op's reference. With `uses_symbols`, the op waits even for known operands.

    A caller that has run the op may give the `types` of its results.
    """
    trace, is_traced, arrays, device = current_trace(), False, [], None
    for operand in operands:
        if operand._device is not None and operand._device is not device:
            if device is not None:
                hint = f'Move one of them, with x.to_device("{device}").'
                raise DeviceError(f"one operand is on {device}, and another on {operand._device}", hint)
            device = operand._device
        if operand._trace is not None:
            is_traced = True
            if operand._trace is not trace:
                operand._check_alive()
        if (array := operand._host) is not None or (array := operand._data) is not None:
            arrays.append(array)
    if uses_symbols or (op.has_sizes and not types and any(isinstance(x, DimExpr) for x in op.sizes_in(attributes))):
        symbolic_trace()
        uses_symbols = True
    data: Sequence[np.ndarray | None] | None = None
    if len(arrays) == len(operands) and not uses_symbols:
        types = types or op.infer([operand._type for operand in operands], attributes)
        data = evaluator(arrays) if evaluator else evaluate(op, arrays, attributes)
        if (journal := current_journal()) is not None:
            data = journal.computed(op, operands, attributes, data)
        # With the values at hand, only what can carry a derivative needs recording.
        if not is_traced or op is ops.stop_gradient or not any(map(_is_inexact, data)) or not is_recording.get():
            results = [Array(array, device=device) for array in data]
            if trace is not None and (trace.borderline or (is_traced and op in COMPARISONS)):
                _note_if_borderline(trace, op, operands, attributes, results[:1])
            return results
        if trace is None:
            return _record(op, operands, attributes, types, data, device)
    if op is not ops.stop_gradient and not is_recording.get():
        with recording(True):
            results = bind_many(op, operands, attributes, evaluator, uses_symbols)
        return [bind(ops.stop_gradient, x) for x in results]
    if trace is None:
        outputs = LAZY.emit(op, list(map(lazy_operand, operands)), attributes)
        return [TracedTensor(None, output, LAZY) for output in outputs]
    # No pass sees into a compiled call, and a constant would tie the plan of the derivative to its value.
    may_embed = op is not ops.call_compiled
    values = trace.emit(op, [value_in(trace, operand, may_embed) for operand in operands], attributes, types)
    return [
        Tracer(array, value, trace, device=None if array is None else device)
        if array is None or _is_inexact(array)
        else Array(array, device=device)
        for array, value in zip(data or [None] * len(values), values)
    ]


def _note_if_borderline(
    trace: Trace, op: ops.Op, operands: Sequence[Array], attributes: dict[str, Any], results: list[Array]
) -> None:
    """A mask is a constant, unless a value lies exactly on its threshold. Then the passes must see how it was made."""
    if op in COMPARISONS and any(x._trace for x in operands):
        first, second = (*(x._data for x in operands), 0)[:2]
        is_borderline = bool(np.any(first == second))
    else:
        is_borderline = (op.is_elementwise or op in REARRANGING) and any(
            identity_of(x) in trace.borderline for x in operands
        )
    if is_borderline and is_recording.get() and op is not ops.stop_gradient and results[0].dtype.kind in "bfc":
        (value,) = trace.emit(op, [value_in(trace, operand) for operand in operands], attributes)
        trace.lifted[identity_of(results[0])] = results[0]._snapshot(), value
        trace.borderline.add(identity_of(results[0]))


def _is_inexact(array: np.ndarray) -> bool:
    return array.dtype.kind in "fc"


def _record(
    op: ops.Op, operands: Sequence[Array], attributes: dict[str, Any], types: list[TensorType], data: Any, device: Any
) -> list[Array]:
    tape, inputs = None, list[Any]()
    for operand in operands:
        if operand._trace is not None and operand._trace is not tape:
            if tape is not None:
                raise ContextMismatchError(
                    "the operands are variables of two contexts", "Call detach() on one of them."
                )
            tape = operand._trace
        inputs.append(operand._value or operand._host)
    node = Node(op, inputs, attributes, types)
    return [
        Variable(array, Output(node, i, types[i]), tape, False, device)
        if _is_inexact(array)
        else Array(array, device=device)
        for i, array in enumerate(data)
    ]


def lazy_operand(array: Array) -> Output | np.ndarray:
    if isinstance(array._trace, Tape):
        raise ContextMismatchError("a variable meets a lazy tensor", "Pass variable.detach(), or tfc.traced(variable).")
    if array._trace is LAZY:
        return array._value
    data = array._concrete("a constant of a graph")
    if broadcast := _as_broadcast(data):
        return LAZY.emit(ops.broadcast, [broadcast[0]], broadcast[1])[0]
    return data


def _as_broadcast(data: np.ndarray) -> tuple[np.ndarray, dict[str, Any]] | None:
    """A broadcast, such as tfc.zeros gives, stays one: its operand and its attributes."""
    kept = tuple(axis for axis, stride in enumerate(data.strides) if stride or not data.shape[axis])
    if len(kept) == data.ndim or not data.size:
        return None
    compact = data[(*(slice(None) if axis in kept else 0 for axis in range(data.ndim)), ...)]
    return compact, {"shape": data.shape, "axes": kept}


def identity_of(array: Array) -> int:
    return id(array._data if array._value is None else array._value)


def value_in(trace: Trace, array: Array, may_embed: bool = True) -> Value:
    """The value of `array` in `trace`, as a constant or a new argument if it comes from outside."""
    if array._trace is trace and array._value is not None:
        return array._value
    array._check_alive()
    identity = identity_of(array)
    if identity not in trace.lifted:
        array = array._snapshot()
        trace.lifted[identity] = array, _lift(trace, array, may_embed)
    return trace.lifted[identity][1]


def _lift(trace: Trace, array: Array, may_embed: bool) -> Value:
    data = array._data
    if may_embed and data is not None and array._trace is None:
        if broadcast := _as_broadcast(data):
            return trace.emit(ops.broadcast, [value_in(trace, Array(broadcast[0]))], broadcast[1])[0]
        is_small, constants = data.size <= (_MAX_EMBEDDED_ELEMENTS if trace.is_staged else 1), current_constants()
        if is_small and not (constants and constants.varies(data)):
            with trace.builder:
                trace.builder.move_to(user_line())
                return literal(np.array(data))  # A notebook keeps the array itself.
    trace.captured.append(array)
    return trace.builder.add_argument(array._type)
