"""Keeps the structural zeros of a linear function exact.

The side of a `where` that is not chosen has a tangent, or a cotangent, of zero. Multiplied by a derivative that is NaN
or infinite there, it would become NaN. This pass follows where a linear value can be non-zero, its support, and selects
again after each product. A zero that merely happens to meet an infinity still gives NaN, since the true derivative
there is unknown.

    %t = select %c, %ct, 0           %t = select %c, %ct, 0
    %u = div %t, %root       =>      %q = div %t, %root
                                     %u = select %c, %q, 0

`mask_unchosen` follows supports as far as that costs next to nothing. `mask_all` follows them through every op, and
also from the zeros of the seeds and of constant factors.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from tfc.ir import ops
from tfc.ir.builder import build, builder_like, inline, replay_into
from tfc.ir.constants import fill_of, is_zero
from tfc.ir.module import Function, Operation, Value, full
from tfc.ir.ops.control import LOOPS, Loop
from tfc.ir.ops.factorizations import lu_solve, solve_banded, solve_triangular
from tfc.ir.types import BOOL, INT64, Axes, other_axes
from tfc.passes.ad.factor_supports import MOVING, FactorSupports
from tfc.passes.ad.rules.formulas import cast
from tfc.passes.flow import dependents, passed_on, positions_in
from tfc.passes.regions import picked, restored
from tfc.passes.windows.history import history_of

_PRODUCTS = (ops.mul, ops.dot, ops.masked_dot)
_PASSING = (ops.needs_gaps, ops.needs_numbers)
_WITHOUT_FACTORS = (
    *(*MOVING, *_PASSING, ops.gather, ops.scatter, ops.sort_by, ops.select, ops.zero_map),
    *(ops.add, ops.sub, ops.neg, ops.reduce_sum, ops.convert, ops.conj, ops.real, ops.imag, ops.complex),
)
# These have an infinite slope at a finite value.
_STEEP = (ops.sqrt, ops.cbrt, ops.asin, ops.acos, ops.acosh)


class Seeds(NamedTuple):
    """Arguments of a linear function."""

    linear: Axes
    # Those of them that may hold zeros.
    sparse: Axes = ()
    # Those with which its factors vary.
    point: Axes = ()


def mask_unchosen(function: Function, seeds: Seeds) -> bool:
    """Returns whether a zero that it has not followed might still meet an infinity."""
    may_be_nan = bool(seeds.sparse) or _has_zero_factors(function, seeds)
    masks = _Masks(function, seeds.linear, None)
    masks.apply()
    return masks.has_factors and (may_be_nan or masks.has_lost_any)


def mask_all(function: Function, seeds: Seeds) -> None:
    _Masks(function, seeds.linear, FactorSupports(function, seeds.point)).apply(seeded=seeds.sparse)


def meets(x_support: Value, y_support: Value, **axes: Axes) -> Value:
    """The support of a contraction."""
    counts = ops.dot(*(cast(support, np.dtype("f4")) for support in (x_support, y_support)), **axes)
    return ops.lt(counts.like(0), counts)


def _has_zero_factors(function: Function, seeds: Seeds) -> bool:
    """Whether a constant may make a factor 0 where another is infinite."""
    operations = list(function.walk())
    is_steep = any(o.op in _STEEP or (o.op is ops.pow and not _is_at_least_one(o.operands[1])) for o in operations)
    if not is_steep and not any(o.op in (ops.exp, ops.exp2, ops.div) for o in operations):
        return False
    if is_steep and any(o.op is ops.sparse_dot for o in operations):
        return True
    factors = FactorSupports(function, seeds.point)
    if (meets_infinities := factors.meets_infinities(operations)) or not is_steep:
        return meets_infinities
    linear = dependents(function, seeds.linear)
    products = (o.operands for o in operations if o.op in _PRODUCTS and o.results[0] in linear)
    return any(x not in linear and factors.has_zeros(x) for operands in products for x in operands)


def _is_at_least_one(exponent: Value) -> bool:
    return (fill := fill_of(exponent)) is not None and bool(fill.real >= 1)


def _is_harmless(factor: Value) -> bool:
    fill = fill_of(factor)
    return fill is not None and 0 < abs(fill.item()) < float("inf")


class _Masks:
    """Builds one function or region again. With `factors`, it follows every support."""

    def __init__(self, function: Function, wrt: Axes, factors: FactorSupports | None) -> None:
        self._function, self._builder, self._factors = function, builder_like(function), factors
        self._values = dict(zip(function.arguments, self._builder.arguments))
        self._linear, self._was_linear = set(picked(self._builder.arguments, wrt)), dependents(function, wrt)
        self._supports: dict[Value, Value] = {}
        self.has_lost_any = self.has_factors = False

    def apply(self, sparse: Axes = (), reported: Axes = (), seeded: Axes = ()) -> set[int]:
        """A body gains an argument for the support of each of `sparse`, and a result for that of each of `reported`.

        Returns which of those results can be zero by structure.
        """
        builder, arguments, function = self._builder, self._builder.arguments, self._function
        with builder:
            self._supports = {x: builder.add_argument(x.type.with_dtype(BOOL)) for x in picked(arguments, sparse)}
            self._supports |= {x: ops.may_be_nonzero(x) for x in picked(arguments, seeded)}
            replay_into(self._values, builder, function.operations(), self._visit)
            results = [self._values[x] for x in function.results]
            found = {i for i in reported if self._is_sparse(results[i])}
            if not function.name:
                unreported = picked(results, other_axes(len(results), reported))
                self.has_lost_any |= any(x in self._supports for x in unreported) or any(map(is_zero, results))
            builder.finish(results + [self._support(results[i]) for i in reported], replacing=function)
        return found

    def _in_body(self, body: Function, sparse: Axes, reported: Axes) -> set[int]:
        inner = _Masks(body, positions_in(body.arguments, self._was_linear), self._factors)
        found = inner.apply(sparse, reported)
        self.has_lost_any |= inner.has_lost_any
        self.has_factors |= inner.has_factors
        return found

    def _is_sparse(self, value: Value) -> bool:
        return value in self._supports if value in self._linear else is_zero(value)

    def _support(self, value: Value) -> Value:
        return self._supports.get(value) or full(value.type.with_dtype(BOOL), not self._is_sparse(value))

    def _visit(self, operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
        if self._linear.isdisjoint(operands):
            return None
        if operation.op in (ops.switch, ops.checkpoint):
            results = self._through_branches(operation, operands)
        elif operation.op in LOOPS:
            results = self._through_loop(operation, Loop(**operation.attributes), operands)
        else:
            results = (self._factors and self._at_a_cost(operation, operands, self._factors)) or self._for_free(
                operation, operands
            )
        self._linear.update(picked(results, positions_in(operation.results, self._was_linear)))
        return results

    def _masked(self, x: Value, support: Value) -> Value:
        masked = ops.select(support, x, x.like(0))
        self._supports[masked] = support
        return masked

    def _for_free(self, operation: Operation, operands: list[Value]) -> list[Value]:
        op = operation.op
        results = self._builder.emit(op, operands, operation.attributes)
        is_scaling = op in (ops.mul, ops.div) and all(_is_harmless(x) for x in operands if x not in self._linear)
        self.has_factors |= (
            not (is_scaling or op in _WITHOUT_FACTORS) or operation.attributes.get("combine") == "multiply"
        )
        if (support := self._support_of_result(operation, operands)) is None:
            is_filled = op.is_elementwise or op in (ops.scatter, ops.zero_map)
            self.has_lost_any |= not is_filled and any(x in self._supports for x in operands)
        elif op in (ops.mul, ops.div) and not is_scaling:
            return [self._masked(results[0], support)]
        else:
            self._supports[results[0]] = support
        return results

    def _support_of_result(self, operation: Operation, operands: list[Value]) -> Value | None:
        op, attributes, supports = operation.op, operation.attributes, self._supports
        if op is ops.select and any(map(self._is_sparse, operands[1:])):
            return ops.select(operands[0], *map(self._support, operands[1:]))
        if op in MOVING and any(map(self._is_sparse, operands)):
            return op(*map(self._support, operands), **attributes)
        if op is ops.gather and operands[0] in supports:
            return ops.gather(supports[operands[0]], operands[1], **attributes)
        if op is ops.scatter and attributes["combine"] != "multiply" and any(map(self._is_sparse, operands[::2])):
            x, indices, updates = operands
            if attributes["combine"] != "set" and not self._is_sparse(x):
                return None
            combine = "set" if attributes["combine"] == "set" else "max"
            return ops.scatter(self._support(x), indices, self._support(updates), **attributes | {"combine": combine})
        if op is ops.reduce_sum and operands[0] in supports:
            return ops.reduce_max(supports[operands[0]], **attributes)
        terms = [operand for operand in operands if operand in self._linear]
        is_pointwise = op in _PASSING or (op.is_elementwise and op is not ops.select)
        if is_pointwise and all(term in supports for term in terms):
            return reduce(ops.or_, (supports[term] for term in terms))
        return None

    def _at_a_cost(self, operation: Operation, operands: list[Value], factors: FactorSupports) -> list[Value] | None:
        op, attributes = operation.op, operation.attributes
        if op is ops.zero_map:
            result = op(*operands, **attributes)
            self._supports[result] = full(result.type.with_dtype(BOOL), False)
            return [result]
        if op in _PRODUCTS:
            return self._product(operation, operands, factors)
        if op in (ops.sparse_dot, ops.sampled_dot):
            return [self._sparse_product(operation, operands)]
        terms = [x for x in operands if x in self._linear]
        if not all(x in self._supports for x in terms):
            return None
        support = self._supports[terms[0]]
        if op is ops.sort_by:
            result = op(*operands, **attributes)
            self._supports[result] = cast(op(operands[0], cast(support, INT64), **attributes), BOOL)
            return [result]
        if op is ops.recurrence:
            return [self._recurrence(operands[0], operands[1], support, **attributes)]
        if not op.is_library or op in _PASSING:
            return None
        results = self._builder.emit(op, operands, attributes)
        # Each matrix of a stack stands alone, as does each column of a solve, and each line of a transform.
        rank = support.type.rank
        mixed = attributes.get("axes", (-2,) if op in (lu_solve, solve_banded, solve_triangular) else (-2, -1))
        axes = tuple(sorted(axis % rank for axis in mixed))
        reached = reduce(ops.or_, (ops.reduce_max(self._supports[x], axes=axes) for x in terms))
        return [
            self._masked(x, ops.broadcast(reached, shape=x.type.shape, axes=other_axes(rank, axes))) for x in results
        ]

    def _product(self, operation: Operation, operands: list[Value], factors: FactorSupports) -> list[Value] | None:
        pairs = list(zip(operation.operands, operands[:2]))
        if not any(new in self._supports if new in self._linear else factors.has_zeros(old) for old, new in pairs):
            return None
        supports = [
            self._support(new) if new in self._linear else factors.build(old, self._values) for old, new in pairs
        ]
        if operation.op is ops.mul:
            return [self._masked(ops.mul(*operands), ops.and_(*supports))]
        if operation.op is ops.masked_dot:
            supports = list(map(ops.and_, supports, operands[2:]))
        result = ops.masked_dot(*operands[:2], *supports, **operation.attributes)
        self._supports[result] = meets(*supports, **operation.attributes)
        return [result]

    def _sparse_product(self, operation: Operation, operands: list[Value]) -> Value:
        """An element is 0 by structure if it meets no entry, or only what is 0 by structure."""
        places = (1, 2) if operation.op is ops.sparse_dot else (0, 1)
        supports = [x if i in places else cast(self._support(x), np.dtype("f4")) for i, x in enumerate(operands)]
        counts, result = (operation.op(*each, **operation.attributes) for each in (supports, operands))
        return self._masked(result, ops.lt(counts.like(0), counts))

    def _recurrence(self, a: Value, b: Value, support: Value, **options: Any) -> Value:
        counts = ops.recurrence(full(b.type.with_dtype(INT64), 1), cast(support, INT64), **options)
        # A factor multiplies what has come before its own element, or backward what has come up to it.
        arrived = counts if options["backward"] else counts - cast(support, INT64)
        result = ops.recurrence(ops.select(cast(arrived, BOOL), a, a.like(1)), b, **options)
        self._supports[result] = cast(counts, BOOL)
        return result

    def _through_branches(self, operation: Operation, operands: list[Value]) -> list[Value]:
        given, moving = passed_on(operation, operands), positions_in(operation.results, self._was_linear)
        entering, attributes = positions_in(given, set(self._supports)), operation.attributes
        leaving = [self._in_body(body, entering, moving) for body in operation.bodies]
        shapes = (*attributes["shapes"], *picked(attributes["shapes"], moving))
        more = (self._supports[given[i]] for i in entering)
        results, count = operation.op(*operands, *more, **attributes | {"shapes": shapes}), len(operation.results)
        self._supports.update(
            (results[i], mask) for i, mask in zip(moving, results[count:]) if any(i in each for each in leaving)
        )
        return results[:count]

    def _through_loop(self, operation: Operation, loop: Loop, operands: list[Value]) -> list[Value]:
        """An array that the steps write in part keeps its support beside it, which then costs as little."""
        arguments, end = loop.body.arguments, loop.fixed + loop.carried
        moving = positions_in(operation.results, self._was_linear)
        if self._factors:
            carried = [i for i in range(loop.fixed, end) if arguments[i] in self._was_linear]
            entering = tuple(sorted({*carried, *positions_in(operands, set(self._supports))}))
            leaving = (*(i - loop.fixed for i in carried), *(i for i in moving if i >= loop.carried))
        else:
            entering = tuple(
                i
                for i, (origin, clears) in zip(range(loop.fixed, end), map(history_of, loop.body.results))
                if arguments[i] in self._was_linear
                and origin == arguments[i]
                and (clears or operands[i] in self._supports)
            )
            leaving = tuple(i - loop.fixed for i in entering)
            others = (i for i in other_axes(len(operands), entering) if arguments[i] in self._was_linear)
            self.has_lost_any |= any(operands[i] in self._supports or is_zero(operands[i]) for i in others)
        for body, reported in zip(loop.bodies, (leaving, ())):
            self._in_body(body, entering, reported)
        results = _with_more(loop, entering, leaving, [*operands, *map(self._support, picked(operands, entering))])
        count = len(operation.results)
        self._supports.update(zip(picked(results, leaving), results[count:]))
        return results[:count]


def _with_more(loop: Loop, entering: Axes, leaving: Axes, operands: list[Value]) -> list[Value]:
    """The loop whose bodies have one more argument for each of `entering`, and one more result for each of `leaving`.

    They come last, and belong in the groups of the values that they go with.
    """
    if not entering and not leaving:
        return loop.emit(operands)
    end = loop.fixed + loop.carried
    arguments = [*range(len(operands) - len(entering)), *entering]
    results = [*range(len(loop.shapes)), *leaving]
    inward = sorted(range(len(arguments)), key=lambda i: (arguments[i] >= loop.fixed) + (arguments[i] >= end))
    outward = sorted(range(len(results)), key=lambda i: results[i] >= loop.carried)

    def regrouped(body: Function, order: Sequence[int]) -> Function:
        return build(picked(body.input_types, inward), lambda xs: picked(inline(body, restored(xs, inward)), order))

    grouped = loop._replace(
        bodies=tuple(map(regrouped, loop.bodies, (outward, (0,)))),
        fixed=sum(i < loop.fixed for i in arguments),
        carried=sum(i < loop.carried for i in results),
        shapes=tuple(picked(loop.shapes, picked(results, outward))),
    )
    return restored(grouped.emit(picked(operands, inward)), outward)
