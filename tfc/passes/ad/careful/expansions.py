"""What the ops of `ir/ops/careful/marks.py` become, once no more derivatives will be taken."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from tfc.ir import ops
from tfc.ir.builder import build, inline, rewrite
from tfc.ir.errors import LimitNeeded, MasksNeeded
from tfc.ir.module import Function, Operation, Value, full
from tfc.ir.ops.careful.marks import HOLDS_NAN, TOO_CLOSE, TOO_CLOSE_HINT
from tfc.ir.ops.factorizations import anchors
from tfc.ir.ops.factorizations.perturbation import ANCHOR_SHARE
from tfc.ir.types import BOOL
from tfc.passes.ad.careful.arrays import anywhere, finite_part, is_finite, scalar, unless_needed
from tfc.passes.ad.careful.limit import Limit
from tfc.passes.ad.careful.thread import Thread
from tfc.passes.ad.careful.trial import is_too_close
from tfc.passes.ad.masking import meets
from tfc.passes.ad.rules.factorizations.matrices import as_rows, row_and_column
from tfc.passes.ad.rules.formulas import cast
from tfc.passes.ad.rules.norms import squared_magnitude
from tfc.passes.dce import eliminate_dead_ops
from tfc.passes.regions import picked, types_of, with_zeros

# The ops that the interpreter runs as they are, and that `settle` replaces for compiled code.
SETTLED = (ops.needs_gaps, ops.needs_numbers, ops.noise, ops.decided, ops.nudged, anchors)


class _Doubts(Thread):
    handled = (ops.needs_gaps,)

    def handle(self, operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        self.state["is_unsure"] = ops.or_(self.state["is_unsure"], is_too_close(operands[1], **operation.attributes))
        return operands[:1]


def expand_derivative(operation: Operation, operands: list[Value], expand: Callable[[Function], None]) -> list[Value]:
    """A result that nothing uses is left out, since it need not exist."""
    attributes, (careful, *quick), results = dict(operation.attributes), operation.bodies, operation.results
    values = attributes["values"]
    first = len(results) - (len(careful.output_types) - values)
    used = [i for i in range(first, len(results)) if any(True for _ in results[i].handle.uses)]

    def expanded(body: Function, kept: Sequence[int]) -> Function:
        function = build(body.input_types, lambda xs: picked(inline(body, xs), kept))
        eliminate_dead_ops(function)
        expand(function)
        eliminate_dead_ops(function)
        return function

    def carefully(xs: list[Value]) -> list[Value]:
        derivatives = [values + i - first for i in used]
        if not (function := expanded(careful, derivatives)).holds(ops.needs_gaps):
            return inline(function, xs)
        options = {name: value for name, value in attributes.items() if name != "bodies"}
        if options["is_forward"]:  # Each value has a derivative of its own.
            options["values"] = len(used)
        judged = [i - first for i in used] if options["is_forward"] else range(values)
        return Limit(expanded(careful, [*judged, *derivatives]), **options)(xs)

    if not quick:
        return with_zeros(carefully(operands), tuple(used), types_of(results))
    doubts = _Doubts(is_unsure=scalar(False, BOOL))
    found = doubts.run(expanded(quick[0], [*range(first), *used]), operands)
    if used:
        is_needed = ops.or_(doubts.state["is_unsure"], _holds_nan(found[first:]))
        found[first:] = unless_needed(is_needed, found[first:], operands, lambda xs: carefully(xs[len(used) :]))
    return with_zeros(found, (*range(first), *used), types_of(results))


def expand_masked_dot(x: Value, y: Value, x_support: Value, y_support: Value, **axes: Any) -> Value:
    def without_strays(xs: list[Value]) -> list[Value]:
        plain, x, y, x_support, y_support = xs
        x_shows, y_shows = (ops.and_(s, ops.not_(is_finite(z))) for z, s in ((x, x_support), (y, y_support)))
        is_spoilt = ops.or_(meets(x_shows, y_support, **axes), meets(x_support, y_shows, **axes))
        return [ops.select(is_spoilt, plain, ops.dot(finite_part(x), finite_part(y), **axes))]

    plain = ops.dot(x, y, **axes)
    return unless_needed(anywhere(ops.ne(plain, plain)), [plain], [x, y, x_support, y_support], without_strays)[0]


def _holds_nan(arrays: Sequence[Value]) -> Value:
    """Or infinities of both signs, which only cost a needless run. A sum is the fastest pass over an array."""
    totals = (ops.reduce_sum(x, axes=tuple(range(x.type.rank))) for x in arrays)
    return reduce(ops.or_, (ops.ne(total, total) for total in totals))


def settle(function: Function) -> None:
    if not function.holds(*SETTLED):
        return
    blocks = [function.operations(), *(body.operations() for o in function.walk() for body in o.bodies)]
    # The results of one request follow each other, and share one check.
    followed = {a.handle for block in blocks for a, b in pairwise(block) if a.op is b.op is ops.needs_numbers}
    waiting: list[Value] = []

    def visit(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        op = operation.op
        if op is ops.needs_gaps:
            are_apart = ops.not_(is_too_close(operands[1], **operation.attributes))
            ops.check(are_apart, error=LimitNeeded.__name__, message=TOO_CLOSE, hint=TOO_CLOSE_HINT)
        if op is ops.needs_numbers:
            waiting.extend(operands)
            if operation.handle not in followed:
                ops.check(ops.not_(_holds_nan(waiting)), error=MasksNeeded.__name__, message=HOLDS_NAN, hint="")
                waiting.clear()
        if op is ops.noise:
            return [full(operation.results[0].type, 0)]
        return [_anchors(*operands)] if op is anchors else operands[:1] if op in SETTLED else None

    rewrite(function, visit)


def _anchors(vectors: Value) -> Value:
    axis, count = vectors.type.rank - 2, vectors.type.shape[-2]
    sizes, (row, _) = squared_magnitude(vectors), row_and_column(vectors.type)
    is_large = ops.le(as_rows(ops.reduce_max(sizes, axes=(axis,)) * ANCHOR_SHARE**2, count), sizes)
    first = ops.reduce_min(ops.select(is_large, row, row.like(np.iinfo(np.int64).max)), axes=(axis,))
    return cast(ops.eq(row, as_rows(first, count)), vectors.type.dtype)
