"""Answers the requests of a module, innermost first, so that each sees only ordinary ops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfc.ir import ops
from tfc.ir.builder import rewrite
from tfc.ir.module import Function, Module, Operation, Value
from tfc.ir.ops.calls import REQUESTS
from tfc.ir.symbols import bound_in, used_by
from tfc.ir.verifier import callees_first
from tfc.passes.ad import region_rules  # noqa: F401 (it fills the tables of rules)
from tfc.passes.ad.careful import Form
from tfc.passes.ad.careful.requests import Request, answer, drop_nan_checks
from tfc.passes.ad.kinks import smooth_kinks
from tfc.passes.batching import batch
from tfc.passes.cleanup import clean_up
from tfc.passes.debugging.observers import is_observed, without_observers
from tfc.passes.inline import inline_calls
from tfc.passes.windows import narrow_windows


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
        if is_observed(callee):  # Only the call prints.
            continue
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


def _answer_requests(function: Function, form: Form) -> None:
    pairs, values = _pair_calls_with_requests(function), dict[Any, list[Value]]()

    def visit(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        if operation.op not in REQUESTS:
            return values.get(operation.handle)
        if operation.op is ops.vmap:
            return ops.call(*operands, callee=batch(**operation.attributes))
        call = pairs.get(operation.handle)
        request = Request(operation.op, **operation.attributes)
        request = request._replace(callee=without_observers(request.callee, function.module))
        results = answer(request, operands, form, with_values=bool(call))
        if count := len(results) - len(operation.results):
            values[call] = results[:count]
        return results[count:]

    rewrite(function, visit)


def differentiate(module: Module, form: Form = Form.QUICK) -> None:
    for function in callees_first(module):
        has_requests = function.holds(*REQUESTS)
        if has_requests:
            _answer_requests(function, form)
        inline_calls(function)
        if form.follows_every_zero:
            drop_nan_checks(function)
        if not function.is_public:
            narrow_windows(function)  # The derivative of a write through a view would cost the whole view.
            smooth_kinks(function, differentiate)
        if has_requests and not function.is_public:
            clean_up(function)  # The next order would multiply what is left here.
