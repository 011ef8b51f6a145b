"""One run of a derivative that is taken as a limit."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfc.ir import ops
from tfc.ir.builder import current_builder
from tfc.ir.module import Function, Operation, Value
from tfc.ir.ops.careful import jittered, measured_noise, probed, stepped
from tfc.ir.ops.careful.marks import ROUNDING, least_gap
from tfc.ir.ops.careful.runs import JITTER_RUN, RUNS
from tfc.ir.ops.factorizations import (
    eig,
    eigh,
    eigvalsh,
    full_piv_lu,
    leading_triplets,
    lu,
    qr,
    resolvent,
    singular_resolvent,
    solve_triangular,
    svd,
    svdvals,
)
from tfc.ir.types import BOOL, is_inexact
from tfc.passes.ad.careful.arrays import chosen, scalar, spread
from tfc.passes.ad.careful.decisions import Decisions
from tfc.passes.ad.rules.factorizations.matrices import as_rows, product
from tfc.passes.ad.rules.formulas import cast, equals

# Values alone must be lifted just as they are in the factorisation that their rule makes.
_WITH_VECTORS = {eigvalsh: (eigh, 0), svdvals: (svd, 1)}
# They divide by the gaps, or by the pivots.
_DIVIDING = (resolvent, singular_resolvent, solve_triangular)
# It sets the directions of inner derivatives apart from that of the outer one.
_INNER_SALT = 500
# Its multiples have fractions that lie far apart.
_GOLDEN = (1 + 5**0.5) / 2


def is_too_close(gaps: Value, order: int) -> Value:
    least = ops.reduce_min(gaps, axes=tuple(range(gaps.type.rank)))
    return ops.lt(least, least.like(least_gap(gaps.type.dtype, order)))


class Trial(Decisions):
    """It notes whether values were close, and whether something failed that the caller never asked for."""

    handled = (
        *(ops.needs_gaps, ops.needs_numbers, ops.noise, ops.nudged, ops.check, ops.decided, ops.dot),
        *(eigh, eigvalsh, eig, svd, svdvals, leading_triplets, qr, lu, full_piv_lu, *_DIVIDING),
    )

    def __init__(self, run: Value, table: Value, precision: dict[str, Any]) -> None:
        no = scalar(False, BOOL)
        flags = {"is_first": equals(run, 0), "is_jittered": equals(ops.fmod(run, run.like(RUNS)), JITTER_RUN)}
        super().__init__(run=run, table=table, is_unsure=no, has_failed=no, **flags)
        self._precision, self._products = precision, itertools.count()

    def beside(self, function: Function, operands: list[Value], wrt: Sequence[int], along: list[Value]) -> list[Value]:
        point = [operands[i] for i in wrt]
        moved = dict(zip(wrt, stepped(self.state["run"], *point, *along, count=len(wrt), salt=0, **self._precision)))
        results = self.within_entries(function, [moved.get(i, x) for i, x in enumerate(operands)])
        return [chosen(self.state["has_failed"], x.like(np.nan), x) for x in results]

    def _note(self, name: str, flag: Value) -> None:
        self.state[name] = ops.or_(self.state[name], flag)

    def _with_error(self, x: Value) -> Value:
        """Two products of one tangent may cancel, and its own jitter with them. So each gets an error of its own."""
        if not is_inexact(x.type.dtype):
            return x
        error = ROUNDING * np.finfo(x.type.dtype).eps * (next(self._products) * _GOLDEN % 1 - 0.5)
        factor = ops.select(self.state["is_jittered"], *(scalar(1 + each, x.type.dtype) for each in (error, 0)))
        return x * spread(factor, x)

    def handle(self, operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        op, attributes, x, run = operation.op, operation.attributes, operands[0], self.state["run"]
        if op is ops.needs_gaps:
            self._note("is_unsure", is_too_close(operands[1], **attributes))
            return [jittered(run, x)]
        if op is ops.needs_numbers:  # The limit itself is checked.
            return [x]
        if op in _DIVIDING:
            return [jittered(run, y) for y in current_builder().emit(op, operands, attributes)]
        if op is ops.dot:
            return [self._with_error(op(*operands, **attributes))]
        if op is ops.noise:
            return [measured_noise(run, *operands)]
        if op is ops.nudged:
            return stepped(run, x, count=1, salt=_INNER_SALT, **self._precision)
        if op is ops.decided:
            return [self.decided(x)]
        if op is leading_triplets:  # What is computed from the matrix must see the probe too.
            (*kept, a), (u, s, vh) = op(*operands, **attributes), operands[1:4]
            whole = product(u * cast(as_rows(s, u.type.shape[-2]), u.type.dtype), vh)
            return [*kept, chosen(self.state["is_first"], a, whole)]
        if op is ops.check:
            is_later = ops.not_(self.state["is_first"])
            self._note("has_failed", ops.and_(is_later, ops.not_(x)))
            return op(ops.or_(x, is_later), *operands[1:], **attributes)
        if op is lu and operation.operands[0].produced_by(ops.stop_gradient):  # It only serves a solve.
            return None
        whole_op, position = _WITH_VECTORS.get(op, (op, None))
        has_failed, *factors = probed(run, x, name=whole_op.name, order=self._precision["order"])
        self._note("has_failed", has_failed)
        return factors if position is None else [factors[position]]
