"""Answers the requests of a module, innermost first, so that each sees only ordinary ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfc.ir import ops
from tfc.ir.builder import rewrite
from tfc.ir.module import Function, Module, Operation, Value
from tfc.ir.ops.calls import REQUESTS
from tfc.ir.symbols import bound_in, used_by
from tfc.ir.types import Axes
from tfc.ir.verifier import callees_first
from tfc.passes.ad import region_rules  # noqa: F401 (it fills the tables of rules)
from tfc.passes.ad.kinks import smooth_kinks
from tfc.passes.ad.linearize import linearize
from tfc.passes.ad.masking import mask_unchosen
from tfc.passes.ad.transpose import transpose
from tfc.passes.batching import batch
from tfc.passes.cleanup import clean_up
from tfc.passes.inline import inline_calls
from tfc.passes.windows import narrow_windows


def _last_arguments(function: Function, count: int) -> Axes:
    total = len(function.input_types)
    return tuple(range(total - count, total))


def _answer(request: ops.Op, callee: Function, wrt: Axes, of: Axes, with_values: bool = False) -> Function:
    if request is ops.linear_transpose:
        derivative = transpose(callee, wrt, of)
    else:
        derivative = linearize(callee, wrt, of, with_values)
    if request is ops.vjp:
        results = range(len(derivative.output_types))
        values = len(results) - len(of)
        derivative = transpose(
            derivative, _last_arguments(derivative, len(wrt)), tuple(results[values:]), tuple(results[:values])
        )
    mask_unchosen(derivative, _last_arguments(derivative, len(wrt if request is ops.jvp else of)))
    return derivative


def _pair_calls_with_requests(function: Function) -> dict[Any, Any]:
    """A derivative computes the function's values too. CSE merges plain ops with those of a call, but not loops.

    So a call that nothing needs before a request at the same point moves behind it, to take its values from there.
    """
    pairs, operations = dict[Any, Any](), function.operations()
    for position, call in enumerate(operations):
        for body in call.bodies:
            pairs |= _pair_calls_with_requests(body)
        if call.op is not ops.call or not any(o.op.has_bodies for o in call.attributes["callee"].operations()):
            continue
        callee, results = call.attributes["callee"], set(call.results)
        sizes = bound_in(callee)
        for later in operations[position + 1 :]:
            is_request = later.op in (ops.jvp, ops.vjp) and later.attributes["callee"] is callee
            if not results.isdisjoint(later.operands) or (
                not is_request and sizes & used_by(later.op, later.attributes)
            ):
                break
            if is_request and later.operands[: len(call.operands)] == call.operands and later.handle not in pairs:
                call.handle.move_after(later.handle)
                pairs[later.handle] = call.handle
                break
    return pairs


def _answer_requests(function: Function) -> None:
    pairs, values = _pair_calls_with_requests(function), dict[Any, list[Value]]()

    def visit(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        if operation.op not in REQUESTS:
            return values.get(operation.handle)
        if operation.op is ops.vmap:
            return ops.call(*operands, callee=batch(**operation.attributes))
        call = pairs.get(operation.handle)
        results = ops.call(*operands, callee=_answer(operation.op, **operation.attributes, with_values=bool(call)))
        count = len(results) - len(operation.results)
        values[call] = results[:count]
        return results[count:]

    rewrite(function, visit)


def differentiate(module: Module) -> None:
    for function in callees_first(module):
        has_requests = function.holds(*REQUESTS)
        if has_requests:
            _answer_requests(function)
        inline_calls(function)
        if not function.is_public:
            narrow_windows(function)  # The derivative of a write through a view would cost the whole view.
            smooth_kinks(function, differentiate)
        if has_requests and not function.is_public:
            clean_up(function)  # The next order would multiply what is left here.
