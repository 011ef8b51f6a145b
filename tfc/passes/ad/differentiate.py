"""Answers the derivative requests of a module, innermost first, so that each sees only ordinary ops."""

from __future__ import annotations

from collections.abc import Sequence

from tfc.ir import ops
from tfc.ir.builder import rewrite
from tfc.ir.module import Function, Module, Operation, Value
from tfc.ir.ops.calls import REQUESTS
from tfc.ir.types import Axes
from tfc.ir.verifier import callees_first
from tfc.passes.ad.linearize import linearize
from tfc.passes.ad.masking import mask_unchosen
from tfc.passes.ad.transpose import transpose
from tfc.passes.cleanup import clean_up
from tfc.passes.inline import inline_calls


def _last_arguments(function: Function, count: int) -> Axes:
    total = len(function.input_types)
    return tuple(range(total - count, total))


def _answer(request: ops.Op, callee: Function, wrt: Axes, of: Axes) -> Function:
    derivative = (transpose if request is ops.linear_transpose else linearize)(callee, wrt, of)
    if request is ops.vjp:
        derivative = transpose(derivative, _last_arguments(derivative, len(wrt)), tuple(range(len(of))))
    mask_unchosen(derivative, _last_arguments(derivative, len(wrt if request is ops.jvp else of)))
    return derivative


def _call_answer(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
    if operation.op not in REQUESTS:
        return None
    return ops.call(*operands, callee=_answer(operation.op, **operation.attributes))


def differentiate(module: Module) -> None:
    for function in callees_first(module):
        has_requests = any(operation.op in REQUESTS for operation in function.operations())
        if has_requests:
            rewrite(function, _call_answer)
        inline_calls(function)
        if has_requests and not function.is_public:
            clean_up(function)  # The next order would multiply what is left here.
