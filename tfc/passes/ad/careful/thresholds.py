"""Keeps eigenvalues and singular values on their side of a threshold, in the runs beside a point.

A cut-off such as `s > 1e-12` lies far within one step, and the derivative is that of the side that the point is on.
A value that is exactly on its threshold stays free, and so does whatever depends on vectors, which a step may turn.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tfc.ir import ops
from tfc.ir.builder import build, inline
from tfc.ir.module import Function, Operation, Value
from tfc.ir.ops.factorizations import (
    column_pivots,
    eig,
    eigh,
    eigvalsh,
    full_piv_lu,
    leading_triplets,
    lu,
    qr,
    svd,
    svdvals,
)
from tfc.passes.ad.rules.formulas import cast, equals
from tfc.passes.flow import CONTROL, Flow

SIDE = np.dtype(np.int8)
# With the position of the values among their results. Those of `eig` have no order, and pivots have no fixed sign.
FACTORIZATIONS = {eigh: 0, eigvalsh: 0, svd: 1, svdvals: 0, leading_triplets: 1} | dict.fromkeys(
    (eig, qr, lu, full_piv_lu)
)


def with_sides_kept(function: Function) -> Function:
    sources = [o for o in function.walk() if o.op in FACTORIZATIONS]
    values = {o.results[i] for o in sources if (i := FACTORIZATIONS[o.op]) is not None}
    # The rules read the values through `stop_gradient`, and must see them part.
    flow = Flow(function.operations(), lambda o: [] if o.op in (*FACTORIZATIONS, ops.stop_gradient) else o.operands)
    steady = flow.forward(values) - flow.forward(x for o in sources for x in o.results if x not in values)

    def visit(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        op = operation.op
        if op in CONTROL:  # The condition of a `while` can note nothing.
            count = 1 if op is ops.while_ else len(operation.bodies)
            bodies = (*map(rebuilt, operation.bodies[:count]), *operation.bodies[count:])
            return op(*operands, **operation.attributes | {"bodies": bodies})
        if op is column_pivots:  # Outside `jit` they are constants too.
            return [ops.decided(op(*operands))]
        if op not in (ops.lt, ops.le, ops.maximum, ops.minimum) or operation.results[0] not in steady:
            return None
        x, y = operands
        if x.type.dtype.kind != "f":
            return None
        side = ops.decided(cast(ops.lt(y, x), SIDE) - cast(ops.lt(x, y), SIDE))
        kept = equals(side, -1)
        if op in (ops.maximum, ops.minimum):
            kept = ops.select(kept, *((y, x) if op is ops.maximum else (x, y)))
        return [ops.select(equals(side, 0), op(x, y), kept)]

    def rebuilt(body: Function) -> Function:
        return build(body.input_types, lambda xs: inline(body, xs, visit))

    return rebuilt(function) if values or function.holds(column_pivots) else function
