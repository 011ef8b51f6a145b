"""The tangent of a chain of elementwise ops, in a form that outlasts an overflow in the middle of the chain.

A tangent is a sum of terms. Each is an earlier tangent times a primal factor, which is known in two forms:

    dy = sum(tangent * slope)        dy / y = sum(tangent * rate)

The rate of `1 + exp(t)` is at most 1, however large its slope. Factors are built only when a rule asks for them.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from tfc.ir import ops
from tfc.ir.constants import REARRANGING, fill_of
from tfc.ir.module import Value
from tfc.ir.types import is_inexact
from tfc.passes.ad.rules.formulas import cast, is_infinite
from tfc.passes.ad.zero import ZERO, Tangent

# The growth of a value that no low power of its inputs bounds.
STEEP = math.inf
# Beyond these a chain starts again, which bounds the code of one rule.
_MAX_TERMS, _MAX_LENGTH, _MAX_ADDENDS = 6, 16, 8
_SHORT = 4
_MAX_COMPARED_DEPTH = 6
_PLAIN, _SCALING = (*REARRANGING, ops.constant), (ops.exp, ops.exp2, ops.expm1, ops.sinh, ops.cosh)


class Term(NamedTuple):
    tangent: Callable[[], Value]
    slope: Callable[[], Value]
    # Where the value is out of range, the rate may be unknown or out of range too. Given True, it is then NaN or
    # infinite. Given False it is finite, which serves a rule that multiplies it by 0.
    rate: Callable[[bool], Value]
    # Terms with equal origins have the same tangent.
    origin: object


def term(like: Term, slope: Callable[[], Value], rate: Callable[[bool], Value]) -> Term:
    return Term(like.tangent, cache(slope), cache(rate), like.origin)


def first_term(tangent: Value, slope: Callable[[], Value], rate: Callable[[bool], Value]) -> Term:
    return Term(lambda: tangent, cache(slope), cache(rate), tangent)


class Addend(NamedTuple):
    is_negated: bool
    chain: Chain

    def signed(self, x: Value) -> Value:
        return -x if self.is_negated else x


class Chain(NamedTuple):
    """A value and its tangent. A constant has no terms."""

    value: Value
    terms: Sequence[Term] = ()
    # Its degree in the values that the chain starts from. Up to 1, the plain rules stay in range.
    growth: float = 0
    # Otherwise it is 0 only by underflow, and its slope is its value times its rate even there.
    has_roots: bool = False
    length: int = 0
    summed: Sequence[Addend] = ()
    # It is a constant times this chain to this power.
    power_of: tuple[Chain, float] | None = None

    def raised(self, exponent: float) -> tuple[Chain, float]:
        base, own = self.power_of or (self, 1)
        return base, own * exponent

    @property
    def addends(self) -> Sequence[Addend]:
        return self.summed or [Addend(False, self)]

    def slope_over(self, each: Term, divide: Callable[[Value], Value]) -> Value:
        """A slope may overflow a little before its value does, so the value is divided if it can be."""
        return divide(each.slope()) if self.has_roots else each.rate(False) * divide(self.value)

    def tangent(self) -> Tangent:
        return sum((each.tangent() * each.slope() for each in self.terms), ZERO)

    def relative_tangent(self, is_exact: bool) -> Tangent:
        return sum((each.tangent() * each.rate(is_exact) for each in self.terms), ZERO)


def start(value: Value, tangent: Tangent) -> Chain:
    if not isinstance(tangent, Value):
        return Chain(value)
    if _is_near_argument(value):
        return Chain(value, [first_term(tangent, lambda: value.like(1), lambda _: 1 / value)], 1, has_roots=True)
    unit = cache(lambda: _unit(value))
    only = Term(cache(lambda: tangent / unit()), unit, cache(lambda _: unit() / value), tangent)
    return Chain(value, [only], 1, has_roots=True)


def _is_near_argument(x: Value) -> bool:
    """Whether its tangent is about that of an argument, whatever its own size: no sum or exponential lies between."""
    level = {x}
    for _ in range(_MAX_COMPARED_DEPTH):
        producers = [y.producer for y in level if is_inexact(y.type.dtype) and (y.producer or not y.function.name)]
        if not all(
            each and each.op not in _SCALING and (each.op.is_elementwise or each.op in _PLAIN) for each in producers
        ):
            return False  # The argument of a region, too, may have been computed from anything.
        level = {y for each in producers if each for y in each.operands}
    return True


def _unit(x: Value) -> Value:
    """1, or the size of `x` if that is extreme.

    A sum of exponentials has a tangent of its own size. A slope for a tangent of 1, such as `1 / x**2`, would be out of
    range where the whole is not.
    """
    size, limits = ops.abs(ops.stop_gradient(x)), np.finfo(x.type.dtype)
    bound = float(limits.max) ** (1 / 8)
    is_large = ops.and_(ops.lt(size.like(bound), size), ops.le(size, size.like(limits.max)))
    is_small = ops.and_(ops.lt(size, size.like(1 / bound)), ops.le(size.like(limits.tiny), size))
    return cast(ops.select(ops.or_(is_large, is_small), size, size.like(1)), x.type.dtype)


def continued(chain: Chain, operands: Iterable[Chain], tangent: Tangent) -> Chain:
    """`chain`, or a new one from its `tangent` where it has grown too long, or has nothing to offer."""
    length = 1 + max((operand.length for operand in operands), default=0)
    if length > _MAX_LENGTH or len(chain.terms) > _MAX_TERMS or len(chain.summed) > _MAX_ADDENDS:
        return start(chain.value, tangent)
    if chain.growth <= 1:
        return start(chain.value, tangent)._replace(summed=chain.summed, power_of=chain.power_of)
    return chain._replace(length=length)


def shortened(chain: Chain, tangent: Tangent) -> Chain:
    return chain if chain.length <= _SHORT else start(chain.value, tangent)


def merged(terms: Iterable[Term]) -> list[Term]:
    def both(a: Term, b: Term) -> Term:
        return term(a, lambda: a.slope() + b.slope(), lambda is_exact: a.rate(is_exact) + b.rate(is_exact))

    found: dict[object, Term] = {}
    for each in terms:
        found[each.origin] = both(found[each.origin], each) if each.origin in found else each
    return list(found.values())


def total(addends: Iterable[Addend]) -> Value:
    return reduce(operator.add, (addend.signed(addend.chain.value) for addend in addends))


def others(addends: Sequence[Addend], position: int) -> list[Addend]:
    return [*addends[:position], *addends[position + 1 :]]


def share(part: Value, whole: Value) -> Value:
    """`part / whole`, for a sum that an infinite `part` is all of."""
    return ops.select(is_infinite(part), part.like(1), part / whole)


def terms_in_sum(addends: Sequence[Addend], position: int, whole: Value) -> list[Term]:
    """What one addend brings to the tangent of the sum `whole`."""
    addend, rest = addends[position], others(addends, position)
    part = addend.chain
    if not rest and not addend.is_negated:
        return list(part.terms)

    def brought(each: Term) -> Term:
        def rate(is_exact: bool) -> Value:
            if part.growth <= 1:
                return addend.signed(each.slope()) / whole
            if part.has_roots:
                finite = addend.signed(each.slope()) / whole
            else:
                finite = each.rate(False) * (addend.signed(part.value) / whole)
            result = ops.select(is_infinite(part.value), each.rate(is_exact), finite)
            if is_exact and not all(fill_of(other.chain.value) is not None for other in rest):
                is_unknown = ops.and_(is_infinite(part.value), is_infinite(total(rest)))
                result *= ops.select(is_unknown, whole.like(math.nan), whole.like(1))
            return result

        return term(each, lambda: addend.signed(each.slope()), rate)

    return list(map(brought, part.terms))


def is_power_of(a: Chain, b: Chain, exponent: float) -> bool:
    """Whether both vary, and by their formulas `a` is a constant times `b**exponent`."""
    (first, own), (second, wanted) = a.raised(1), b.raised(exponent)
    return bool(a.terms and b.terms) and own == wanted and are_same(first.value, second.value)


def are_same(a: Value, b: Value, depth: int = _MAX_COMPARED_DEPTH) -> bool:
    """A function may be differentiated before CSE has seen it."""
    if a == b:
        return True
    first, second = a.producer, b.producer
    if not depth or first is None or second is None or first.op is not second.op or a.type != b.type:
        return False
    if first.op.has_result_list or any(
        first.handle.attributes[name] != second.handle.attributes[name] for name in first.op.stored_kinds
    ):
        return False
    return len(first.operands) == len(second.operands) and all(
        are_same(x, y, depth - 1) for x, y in zip(first.operands, second.operands)
    )
