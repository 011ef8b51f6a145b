"""One run of a derivative, at its point or beside it, and perhaps with a probe of its factorisations.

`JITTER` gives the vectors errors larger than their rounding, and the change shows how much cancels. `TURN` gives equal
values other vectors, which no symmetry singles out. `LIFT` does so too, and moves the values apart. If its result
differs from that of `TURN`, it depends on the block that the rules leave out.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tfc.ir import dims, ops
from tfc.ir.module import Function, Operation, Value, full
from tfc.ir.ops.careful import least_gap
from tfc.ir.ops.factorizations import eig, eigh, eigvalsh, leading_triplets, lu, qr, svd, svdvals
from tfc.ir.types import BOOL, INT64, TensorType
from tfc.passes.ad.careful.arrays import (
    anywhere,
    chosen,
    finite_part,
    is_finite,
    peak,
    scalar,
    scatter_pattern,
    spread,
    times,
)
from tfc.passes.ad.careful.ranks import RankThread
from tfc.passes.ad.rules.factorizations.matrices import (
    ROUNDING,
    adjoint,
    as_columns,
    as_rows,
    is_within,
    largest,
    leading,
    only,
    pivots,
    product,
    row_and_column,
)
from tfc.passes.ad.rules.formulas import cast, conj, equals, nonzero

NO_PROBE, JITTER, TURN, LIFT = range(4)
# What a step is relative to: the largest element of an array, each element, or the largest but at least 1.
LARGEST, EACH, UNIT = range(3)


def is_too_close(gaps: Value, order: int) -> Value:
    return anywhere(ops.lt(gaps, gaps.like(least_gap(gaps.type.dtype, order))))


class Trial(RankThread):
    """It is given `step`, `measure`, `probe`, `is_coarse` and `is_first`, and notes `is_unsure` and `has_failed`."""

    handled = (
        *(ops.needs_gaps, ops.noise, ops.nudged, ops.check, ops.decided),
        *(eigh, eigvalsh, eig, svd, svdvals, leading_triplets, qr, lu),
    )

    def __init__(self, order: int, **state: Value) -> None:
        super().__init__(is_unsure=scalar(False, BOOL), has_failed=scalar(False, BOOL), **state)
        self._order = order

    def beside(self, function: Function, operands: list[Value], wrt: Sequence[int], along: list[Value]) -> list[Value]:
        """The results a step from the point: `along` these tangents, or else in a fixed direction."""
        scales = [self._scale(operands[i]) for i in wrt]
        directions = [times_each(scatter_pattern(operands[i], i + 1), scale) for i, scale in zip(wrt, scales)]
        if along:
            dtype, along = self.state["step"].type.dtype, list(map(finite_part, along))
            length = scalar(0, dtype)
            for tangent, scale in zip(along, scales):
                length = ops.maximum(length, cast(peak(ops.abs(tangent) / scale), dtype))
            directions = [times(tangent, 1 / nonzero(length)) for tangent in along]
        moved = {i: self._moved(operands[i], direction) for i, direction in zip(wrt, directions)}
        results = self.within_entries(function, [moved.get(i, x) for i, x in enumerate(operands)])
        return [chosen(self.state["has_failed"], x.like(np.nan), x) for x in results]

    def _moved(self, x: Value, direction: Value) -> Value:
        return chosen(equals(self.state["step"], 0), x, x + times(direction, self.state["step"]))

    def _scale(self, x: Value) -> Value:
        sizes, measure = ops.abs(finite_part(x)), self.state["measure"]
        most = nonzero(peak(sizes))
        is_zero = equals(sizes, 0)
        least = ops.reduce_min(ops.select(is_zero, spread(most, sizes), sizes), axes=tuple(range(x.type.rank)))
        common = spread(chosen(equals(measure, UNIT), ops.maximum(most, most.like(1)), most), sizes)
        return chosen(equals(measure, EACH), ops.select(is_zero, spread(least, sizes), sizes), common)

    def _note(self, name: str, flag: Value) -> None:
        self.state[name] = ops.or_(self.state[name], flag)

    def handle(self, operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        op, attributes, x = operation.op, operation.attributes, operands[0]
        is_beside = ops.not_(self.state["is_first"])
        if op is ops.needs_gaps:
            self._note("is_unsure", is_too_close(operands[1], **attributes))
            return [x]
        if op is ops.noise:
            return [self._noise(*operands)]
        if op is ops.nudged:
            return [self._moved(x, times_each(scatter_pattern(x, 1000), self._scale(x)) * 0.3)]
        if op is ops.decided:
            return [self.decided(x)]
        if op is leading_triplets:
            (*kept, a), (u, s, vh) = op(*operands, **attributes), operands[1:4]
            whole = product(times_each(u, as_rows(s, u.type.shape[-2])), vh)
            return [*kept, chosen(equals(self.state["probe"], NO_PROBE), a, whole)]
        # The caller has asked for nothing beside the point, so what fails there only spoils the run.
        if op is ops.check:
            self._note("has_failed", ops.and_(is_beside, ops.not_(x)))
            return op(ops.or_(x, is_beside), *operands[1:], **attributes)
        self._note("has_failed", ops.and_(is_beside, anywhere(ops.not_(is_finite(x)))))
        a = chosen(is_beside, finite_part(x), x)
        if op in (svd, svdvals):
            return self._svd(a) if op is svd else self._svd(a)[1:2]
        if op in (eigh, eigvalsh, eig):
            return self._eigen(a, *(eig if op is eig else eigh)(a))[: len(operation.results)]
        if op is qr:
            q, r, reflected = qr(a)
            return [self._jittered(q, 1), self._with_pivots_lifted(a, r), reflected]
        packed, *orders = lu(a)
        is_for_solve = operation.operands[0].produced_by(ops.stop_gradient)
        return [packed if is_for_solve else self._jittered(self._with_pivots_lifted(a, packed), 1), *orders]

    def _noise(self, a: Value, *vectors: Value) -> Value:
        """What rounding the elements of `a` does to each value. So `diag(1, 2, 1e13)` has three distinct ones."""
        sizes = ops.abs(a)
        if vectors:
            left, right = map(ops.abs, vectors)
            sizes = left * product(cast(sizes, right.type.dtype), right)
        own = ops.reduce_sum(sizes, axes=(a.type.rank - 2,))
        return chosen(self.state["is_coarse"], largest(own, own), own) * (ROUNDING * _eps(own))

    def _jittered(self, x: Value, salt: int) -> Value:
        errors = scatter_pattern(x, salt) * (ROUNDING * _eps(x))
        return chosen(equals(self.state["probe"], JITTER), x + x * errors, x)

    def _lift(self, noise: Value, steps: Value) -> Value:
        """Far above the noise, which the rules will divide by it, and too small to matter otherwise."""
        eps = _eps(noise)
        scale = ops.maximum(noise, largest(noise, noise) * eps**2) / (ROUNDING * eps)
        scale = ops.select(ops.lt(scale, scale.like(np.finfo(scale.type.dtype).tiny / eps**2)), scale.like(eps), scale)
        lifts = scale * cast(steps, scale.type.dtype) * eps ** min(0.64, 1.3 / self._order)
        return chosen(equals(self.state["probe"], LIFT), lifts, lifts.like(0))

    def _probed(self, values: Value, noise: Value, vectors: list[Value], are_singular: bool) -> list[Value]:
        n, last = values.type.shape[-1], values.type.rank
        is_tied = is_within(as_columns(values, n) - as_rows(values, n), as_columns(noise, n) + as_rows(noise, n))
        row, column = row_and_column(is_tied.type)

        def over_group(x: Value) -> Value:
            return ops.reduce_sum(only(is_tied, x), axes=(last,))

        # Values go up, and keep their order. A singular value of 0 is equal to its own negative.
        steps = over_group(cast(ops.lt(row, column) if are_singular else ops.lt(column, row), INT64))
        steps = steps + cast(is_within(values, noise), INT64) if are_singular else steps
        lifts = self._lift(ops.reduce_max(only(is_tied, as_rows(noise, n)), axes=(last,)), steps)
        # One reflection for each group.
        normal = scatter_pattern(full(values.type.with_dtype(vectors[0].type.dtype), 0), 3)
        is_alone = equals(over_group(row.like(1)), 1)
        is_turned = ops.and_(spread(ops.le(scalar(TURN), self.state["probe"]), is_alone), ops.not_(is_alone))
        scaled = only(is_turned, 2 * normal / over_group(as_rows(normal * conj(normal), n)))
        turn = only(is_tied, as_columns(scaled, n) * as_rows(conj(normal), n))
        turned = (self._jittered(x - product(x, turn), i + 1) for i, x in enumerate(vectors))
        return [values + cast(lifts, values.type.dtype), *turned]

    def _eigen(self, a: Value, w: Value, *vectors: Value) -> list[Value]:
        return self._probed(w, self._noise(a, vectors[-1], vectors[0]), list(vectors), are_singular=False)

    def _svd(self, a: Value) -> list[Value]:
        u, s, vh = svd(a)
        s, u, v = self._probed(s, self._noise(a, u, adjoint(vh)), [u, adjoint(vh)], are_singular=True)
        return [u, s, adjoint(v)]

    def _with_pivots_lifted(self, a: Value, upper: Value) -> Value:
        rows, columns = upper.type.shape[-2:]
        k = dims.minimum(rows, columns)
        noise, diagonal = leading(self._noise(a), k), pivots(leading(upper, k, k))
        lifts = cast(self._lift(noise, is_within(diagonal, noise)), upper.type.dtype)
        window = {"starts": (0,) * lifts.type.rank, "strides": (1,) * lifts.type.rank}
        zero = full(TensorType(lifts.type.dtype, ()), 0)
        for_columns = ops.pad(lifts, zero, shape=(*lifts.type.shape[:-1], columns), **window)
        return upper + only(ops.eq(*row_and_column(upper.type)), as_rows(for_columns, rows))


def times_each(x: Value, reals: Value) -> Value:
    return x * cast(reals, x.type.dtype)


def _eps(x: Value) -> float:
    return float(np.finfo(x.type.dtype).eps)
