"""Builds one block again, and settles each value that depends on a kink where it can no longer be followed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from tfc.ir import ops
from tfc.ir.builder import Builder, current_builder, inline
from tfc.ir.module import Function, Operation, Value
from tfc.ir.ops.control import LOOPS
from tfc.ir.types import BOOL
from tfc.passes.ad.kinks.carrying import Parts, can_carry, join, joined_positions, parts_of, receive
from tfc.passes.ad.kinks.finding import Finder, even_order, is_seal, mean_power, members_of_corners
from tfc.passes.ad.kinks.patterns import is_inner_product
from tfc.passes.ad.kinks.smoothing import Smoother, any_met, with_derivatives_of
from tfc.passes.ad.kinks.tracking import MOVING, Parity, Site, Tracker
from tfc.passes.ad.rules.formulas import equals, nonzero
from tfc.passes.ad.rules.norms import over_norm
from tfc.passes.flow import CONTROL

T = TypeVar("T")

# Each kink that a value is followed for costs copies of its op.
_MAX_KINKS = 3
_PARTS = len(Parts._fields)


class Block:
    def __init__(self, function: Function, order: int) -> None:
        self._function, self._tracker = function, Tracker()
        self.smoother = Smoother(self._tracker, order)
        self._finder, self._at_corners = Finder(self.smoother), members_of_corners(function.operations(), order)

    def run(self, arguments: Sequence[Value]) -> list[Value]:
        """The results, which are not settled yet."""
        return inline(self._function, arguments, self._visit)

    def finish(self, builder: Builder, results: Sequence[Value], replacing: Function | None = None) -> Function:
        with builder:
            settled = list(map(self.smoother.settled, results))
        leaving = {site.kink for result in settled for site in self._tracker.sites(result)}
        function = builder.finish(settled, replacing)
        self._finder.remove_idle_seals(leaving)
        return function

    def _visit(self, operation: Operation, operands: list[Value]) -> Sequence[Value]:
        op, smoother = operation.op, self.smoother
        if op in CONTROL:
            return self._control(operation, operands)
        if op.is_elementwise or op in MOVING:
            return [self._followed(operation, operands)]
        if op is ops.norm:
            return [self._norm(operation, operands)]
        if op is ops.dot and is_inner_product(operation) and any(map(self._tracker.sites, operands)):
            product, axes = ops.mul(*operands), operation.attributes["x_summed"]
            if not axes:
                return [self._bounded(product)]
            if smoother.needed_sites(product):
                return [ops.reduce_sum(smoother.settled(product), axes=axes)]
        if any(can_carry(smoother, operands[i]) for i in joined_positions(operation)):
            return [join(smoother, operation, operands)]
        return current_builder().emit(op, list(map(smoother.settled, operands)), operation.attributes)

    def _followed(self, operation: Operation, operands: list[Value]) -> Value:
        if self.smoother.order > 1 and (same := self._finder.without_idle_kink(operation, operands)):
            return same
        is_at_corner = operation.results[0] in self._at_corners
        # A kink is followed through another only in a multiple of it, which puts both at one point.
        is_apart = (is_at_corner or operation.op in (ops.abs, ops.hypot)) and any(
            each.parity is Parity.NEITHER for x in operands for each in self._tracker.sites(x).values()
        )
        operands = list(map(self.smoother.settled, operands)) if is_apart else operands
        result = self._applied(operation.op, operands, operation.attributes)
        if is_seal(operation):
            return self._tracker.end_at(result)
        if is_apart:
            self._tracker.forget(result)
        if is_at_corner:
            result = self._finder.add_to_corner(result)
        return self._bounded(self._finder.add_magnitude(operation, operands, result))

    def _applied(self, op: ops.Op, operands: list[Value], attributes: Mapping[str, Any]) -> Value:
        """With too many kinks, those go first that come in other operands than the newest, which may yet cancel."""
        result = op(*operands, **attributes)
        if len(sites := self._flat_sites(result)) <= _MAX_KINKS:
            return result
        return op(
            *(x if sites[0] in self._tracker.sites(x) else self.smoother.settled(x) for x in operands), **attributes
        )

    def _flat_sites(self, value: Value) -> list[Site]:
        return [site for site in self._tracker.newest_first(value) if not site.kink.is_steep]

    def _bounded(self, result: Value) -> Value:
        """`result`, settled if it cannot be followed any further, or need not be."""
        sites = self._tracker.sites(result)
        if len(self._flat_sites(result)) > _MAX_KINKS:
            return self._tracker.end_at(self.smoother.settled(result))
        is_even = all(dependence.parity is Parity.EVEN for dependence in sites.values())
        return self.smoother.settled(result) if is_even else result

    def _norm(self, operation: Operation, operands: list[Value]) -> Value:
        """One of an even order is smooth in the magnitudes among its elements."""
        smoother, x, sites = self.smoother, operands[0], self._tracker.sites(operands[0])
        result = ops.norm(*map(smoother.settled, operands), **operation.attributes)
        norm, power = result.producer, even_order(operation)
        if power and sites and smoother.order > 1 and _vanishes(smoother, x):
            scale, axes = ops.stop_gradient(result), operation.attributes["axes"]
            mean = mean_power(smoother, over_norm(x, scale, axes), norm)
            is_met = ops.and_(ops.reduce_max(any_met(sites, x.type), axes=axes), ops.not_(equals(result, 0)))
            result = with_derivatives_of(scale * ops.pow(nonzero(mean), mean.like(1 / power)), result, is_met)
        if power and smoother.order > 1:
            return self._finder.add(result, lambda: mean_power(smoother, x, norm), power)
        return result

    def _control(self, operation: Operation, operands: list[Value]) -> list[Value]:
        """The parts of kinks go in beside the operands, and come out beside the results, but for those of a carry."""
        smoother, attributes, skip = self.smoother, dict(operation.attributes), operation.op is ops.switch
        given, count, is_loop = operands[skip:], len(operation.results), operation.op in LOOPS
        fixed, carried = attributes.get("fixed", 0), attributes.get("carried", 0)
        entering = [i for i, x in enumerate(given) if not 0 <= i - fixed < carried and can_carry(smoother, x)]
        regions = [_Region(body, smoother.order, entering, fixed) for body in operation.bodies]
        giving = regions[:1] if is_loop else regions
        leaving = [i for i in range(carried, count) if any(region.can_give(i) for region in giving)]
        attributes["bodies"] = tuple(region.finish(leaving if region in giving else ()) for region in regions)
        attributes["shapes"] += tuple(attributes["shapes"][i] for i in leaving for _ in range(_PARTS))
        if is_loop:
            attributes["fixed"] += _PARTS * sum(i < fixed for i in entering)
        parts = {i: parts_of(smoother, given[i]) for i in entering}
        results = operation.op(
            *operands[:skip], *_laid_out(list(map(smoother.settled, given)), parts, fixed), **attributes
        )
        for i, start in zip(leaving, range(count, len(results), _PARTS)):
            receive(smoother, results[i], Parts(*results[start : start + _PARTS]))
        return results[:count]


def _vanishes(smoother: Smoother, x: Value) -> bool:
    """Whether `x` may be a multiple of a magnitude. The square of any other has no second derivative at the kink."""
    return can_carry(smoother, x) or any(each.parity is Parity.ODD for each in smoother.tracker.sites(x).values())


def _laid_out(items: Sequence[T], parts: Mapping[int, Sequence[T]], fixed: int) -> list[T]:
    """The parts of the first `fixed` items come straight after those, and the other parts last."""
    early, late = ([part for i in parts if (i < fixed) == side for part in parts[i]] for side in (True, False))
    return [*items[:fixed], *early, *items[fixed:], *late]


class _Region:
    """A new body that takes the parts of the arguments `entering`. It stays open until its results are chosen."""

    def __init__(self, body: Function, order: int, entering: Sequence[int], fixed: int) -> None:
        outer, types = current_builder(), body.input_types
        slots = _laid_out(
            [(i, -1) for i in range(len(types))], {i: [(i, k) for k in range(_PARTS)] for i in entering}, fixed
        )
        inputs = [types[i].with_dtype(BOOL) if k == 0 else types[i] for i, k in slots]
        self._builder, self._block = Builder(outer.function.module, "", inputs), Block(body, order)
        self._builder.location, self._smoother = outer.location, self._block.smoother
        arguments = dict(zip(slots, self._builder.arguments))
        with self._builder:
            for i in entering:
                receive(self._smoother, arguments[i, -1], Parts(*(arguments[i, k] for k in range(_PARTS))))
            self._results = self._block.run([arguments[i, -1] for i in range(len(types))])

    def can_give(self, position: int) -> bool:
        return can_carry(self._smoother, self._results[position])

    def finish(self, leaving: Sequence[int]) -> Function:
        with self._builder:
            parts = [part for i in leaving for part in parts_of(self._smoother, self._results[i])]
        return self._block.finish(self._builder, self._results + parts)
