"""How each op continues a chain, and the tangents that are better taken from one.

An op that brings a large value back down, as a quotient or a logarithm does, uses the rate of its operand:

    d(1 / y) = -(1 / y) * (dy / y)        in place of        -(dy * (1 / y)) / y

A pole has an infinite rate or an infinite tangent, so it still gives NaN where it meets a zero.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

from tfc.ir import ops
from tfc.ir.constants import REARRANGING, fill_of, is_zero
from tfc.ir.module import Value
from tfc.passes.ad.chains import (
    STEEP,
    Addend,
    Chain,
    Term,
    are_same,
    continued,
    first_term,
    is_power_of,
    merged,
    others,
    share,
    shortened,
    start,
    term,
    terms_in_sum,
    total,
)
from tfc.passes.ad.rules import LINEARIZE_RULES
from tfc.passes.ad.rules.formulas import cast, equals, is_complex, nonzero
from tfc.passes.ad.zero import ZERO, Tangent

# The chain of the result, if it goes on, and its tangent, if that is better than the plain rule's.
Link = tuple[Chain | None, Tangent | None]
# A rule takes the result, the chains of the operands, and their tangents.
_RULES: dict[ops.Op, Callable[..., Link]] = {}


class Chains:
    """The chains of the function under construction."""

    def __init__(self) -> None:
        self._chains: dict[Value, Chain] = {}

    def follow(
        self,
        op: ops.Op,
        attributes: Mapping[str, Any],
        out: Value,
        operands: Sequence[Value],
        tangents: Sequence[Tangent],
        plain: Tangent,
    ) -> Tangent:
        """The tangent of `out`, for which the op's own rule gave `plain`."""
        rule = partial(_moved, partial(op, **attributes)) if op in (*REARRANGING, ops.convert) else _RULES.get(op)
        if rule is None:
            return plain
        chains = [(dx is not ZERO and self._chains.get(x)) or start(x, dx) for x, dx in zip(operands, tangents)]
        # Chains are cut where growth begins, so that the ops that bring it down again still see it.
        if op is ops.pow or (op in (ops.mul, ops.div) and all(dx is not ZERO for dx in tangents)):
            rising = 1 if op is ops.div else 2
            chains[:rising] = map(shortened, chains[:rising], tangents)
        chain, better = rule(out, *chains, *tangents)
        tangent = plain if better is None else better
        if chain is not None:
            self._chains[out] = continued(chain, () if op in _EXPONENTIALS else chains, tangent)
        return tangent


def _moved(move: Callable[[Value], Value], out: Value, x: Chain, dx: Value) -> Link:
    # After a broadcast, each further term would cost reverse mode a sum.
    if x.growth <= 1 or len(x.terms) > 1 or not np.can_cast(x.value.type.dtype, out.type.dtype):
        return None, None
    (only,) = x.terms
    moved = only._replace(tangent=cache(lambda: move(only.tangent())), origin=out)
    terms = [term(moved, lambda: move(only.slope()), lambda is_exact: move(only.rate(is_exact)))]
    return Chain(out, terms, x.growth, x.has_roots), None


def _sum(out: Value, addends: Sequence[Addend]) -> Chain:
    terms = merged(each for i in range(len(addends)) for each in terms_in_sum(addends, i, out))
    return Chain(out, terms, max(addend.chain.growth for addend in addends), has_roots=True, summed=addends)


def _negated(x: Chain) -> list[Addend]:
    return [Addend(not is_negated, chain) for is_negated, chain in x.addends]


def _mapped(x: Chain, slope: Callable[[Term], Value], rate: Callable[[Value], Value] = lambda r: r) -> list[Term]:
    def mapped(each: Term) -> Term:
        return term(each, lambda: slope(each), lambda is_exact: rate(each.rate(is_exact)))

    return list(map(mapped, x.terms))


def _negative(out: Value, x: Chain, dx: Value) -> Link:
    terms = _mapped(x, lambda each: -each.slope())
    return Chain(out, terms, x.growth, x.has_roots, power_of=x.raised(1)), None


_RULES[ops.add] = lambda out, x, y, dx, dy: (_sum(out, [*x.addends, *y.addends]), None)
_RULES[ops.sub] = lambda out, x, y, dx, dy: (_sum(out, [*x.addends, *_negated(y)]), None)
_RULES[ops.neg] = _negative


def _absolute(out: Value, x: Chain, dx: Value) -> Link:
    if is_complex(x.value):
        return None, None
    terms = _mapped(x, lambda each: each.slope() * ops.sign(x.value))
    return Chain(out, terms, x.growth, x.has_roots), None


def _choice(out: Value, condition: Chain, x: Chain, y: Chain, *tangents: Tangent) -> Link:
    """Under a mask, which may lie between the factors of a derivative, or between formulas of the same tangents."""

    def masked(each: Term) -> Term:
        def tangent() -> Value:
            sides = each.tangent(), out.like(0)
            return ops.select(condition.value, *(sides if x.terms else sides[::-1]))

        return each._replace(tangent=cache(tangent), origin=(condition.value, bool(x.terms), each.origin))

    if x.growth == STEEP and not y.terms and is_zero(y.value):
        return Chain(out, list(map(masked, x.terms)), STEEP, x.has_roots), None
    if y.growth > 1 and (stop := x.value.produced_by(ops.stop_gradient)) and stop.operands[0] == y.value:
        return Chain(out, list(map(masked, y.terms)), y.growth, y.has_roots), None  # As at a kink.
    if [each.origin for each in x.terms] != [each.origin for each in y.terms]:
        return None, None

    def chosen(a: Term, b: Term) -> Term:
        choose = partial(ops.select, condition.value)
        return term(a, lambda: choose(a.slope(), b.slope()), lambda exact: choose(a.rate(exact), b.rate(exact)))

    return Chain(out, list(map(chosen, x.terms, y.terms)), max(x.growth, y.growth), x.has_roots or y.has_roots), None


_RULES[ops.abs], _RULES[ops.select] = _absolute, _choice


def _scaled(out: Value, x: Chain, by: Value, scale: Callable[[Value, Value], Value]) -> Chain:
    fill = fill_of(by)
    is_moderate = fill is not None and 1e-4 < abs(fill.item()) < 1e4
    terms = _mapped(x, lambda each: scale(each.slope(), by))
    return Chain(out, terms, max(x.growth, 1 if is_moderate else 1.5), x.has_roots, power_of=x.raised(1))


def _by_rate(chain: Chain) -> Link:
    terms = _mapped(chain, lambda each: chain.value * each.rate(False))
    return chain._replace(terms=terms), chain.relative_tangent(False) * chain.value


def _product(out: Value, x: Chain, y: Chain, dx: Tangent, dy: Tangent) -> Link:
    if not (x.terms and y.terms):
        return _scaled(out, *((x, y.value) if x.terms else (y, x.value)), ops.mul), None
    for a, b in ((x, y), (y, x)):
        if link := _without_common_addends(out, a, b.raised(-1), partial(ops.mul, b.value)):
            return link
    terms = merged(_mapped(x, lambda each: each.slope() * y.value) + _mapped(y, lambda each: each.slope() * x.value))
    (base, first), (other, second) = x.raised(1), y.raised(1)
    power_of = (base, first + second) if are_same(base.value, other.value) else None
    chain = Chain(out, terms, x.growth + y.growth, x.has_roots or y.has_roots, power_of=power_of)
    if not chain.has_roots:
        return _by_rate(chain)
    return chain, chain.tangent() if x.growth == y.growth == STEEP else None


def _quotient(out: Value, x: Chain, y: Chain, dx: Tangent, dy: Tangent) -> Link:
    if not y.terms:
        return _scaled(out, x, y.value, ops.div), None
    if link := _without_common_addends(out, x, y.raised(1), lambda factor: factor / y.value):
        return link
    above = _mapped(x, lambda each: x.slope_over(each, lambda factor: factor / y.value))
    below = _mapped(y, lambda each: -(out * each.rate(False)), ops.neg)
    chain = Chain(out, merged(above + below), STEEP, x.has_roots, power_of=None if x.terms else y.raised(-1))
    if y.growth <= 1:
        return chain, None
    return chain, (Chain(out, above).tangent() if x.growth == STEEP else dx / y.value) - y.relative_tangent(False) * out


def _without_common_addends(
    out: Value, x: Chain, divisor: tuple[Chain, float], divide: Callable[[Value], Value]
) -> Link | None:
    """For `x` over a power of a sum, where an addend of one grows as an addend of the other does.

    In the quotient rule those two cancel, and their rounding would drown all that is left. So they are left out:

        d(e / (1 + e)) = de / (1 + e) * (1 / (1 + e))
    """
    y, exponent = divisor
    pairs: dict[int, int] = {}
    for (i, upper), (j, lower) in product(enumerate(x.addends), enumerate(y.summed if exponent > 0 else ())):
        if i not in pairs and j not in pairs.values() and is_power_of(upper.chain, lower.chain, exponent):
            pairs[i] = j
    if not pairs:
        return None

    @cache
    def kept(i: int) -> tuple[Value, Value]:
        """What is left of `x` and of the sum. Where that is larger than the sum, it would cancel in its turn."""
        lower = total(others(y.addends, pairs[i]))
        if len(x.addends) == 1:
            return out.like(0), lower
        is_smaller = ops.le(ops.abs(lower), ops.abs(y.value))
        return ops.select(is_smaller, total(others(x.addends, i)), x.value), ops.select(is_smaller, lower, y.value)

    def above(each: Term, own: Term, i: int) -> Term:
        def weighted(factor: Value) -> Value:
            return factor * share(kept(i)[1], y.value) if i in pairs else factor

        def slope() -> Value:
            return weighted(x.addends[i].signed(x.addends[i].chain.slope_over(own, divide)))

        return term(each, slope, lambda is_exact: weighted(each.rate(is_exact)))

    def below(each: Term, i: int | None) -> Term:
        def slope() -> Value:
            return each.rate(False) * -exponent * (out if i is None else divide(kept(i)[0]))

        def rate(is_exact: bool) -> Value:
            whole = each.rate(is_exact) * -exponent
            return whole if i is None else whole * (kept(i)[0] / x.value)

        return term(each, slope, rate)

    terms, partners = [], {j: i for i, j in pairs.items()}
    for i, (_, part) in enumerate(x.addends):
        terms += [above(each, own, i) for each, own in zip(terms_in_sum(x.addends, i, x.value), part.terms)]
    for j in range(len(y.addends)):
        if j not in partners or len(x.addends) > 1:
            terms += [below(each, partners.get(j)) for each in terms_in_sum(y.addends, j, y.value)]
    chain = Chain(out, merged(terms), STEEP, x.has_roots)
    return chain, chain.tangent()


_RULES[ops.mul], _RULES[ops.div] = _product, _quotient


def _root(op: ops.Op, degree: int, out: Value, x: Chain, dx: Value) -> Link:
    terms = _mapped(x, lambda each: LINEARIZE_RULES[op](out, x.value, each.slope()), lambda rate: rate / degree)
    chain = Chain(out, terms, x.growth, x.has_roots, power_of=x.raised(1 / degree))
    return (chain, None) if x.has_roots else _by_rate(chain)


def _power(out: Value, x: Chain, y: Chain, dx: Tangent, dy: Tangent) -> Link:
    def plain(dx: Tangent, dy: Tangent) -> Any:
        return LINEARIZE_RULES[ops.pow](out, x.value, y.value, dx, dy)

    def slope(each: Term) -> Value:
        exponent = cast(y.value, np.finfo(out.type.dtype).dtype)
        falls = ops.lt(exponent, exponent.like(0))
        return ops.select(falls, out * (each.rate(False) * y.value), plain(each.slope(), ZERO))

    def rate(of_base: Value) -> Value:
        is_one = ops.and_(equals(x.value, 0), equals(y.value, 0))
        return y.value * (of_base if fill else ops.select(is_one, out.like(0), of_base))

    fill = fill_of(y.value)
    terms = _mapped(x, slope, rate)
    if isinstance(dy, Value):
        terms.append(first_term(dy, lambda: out * ops.log(nonzero(x.value)), lambda _: ops.log(nonzero(x.value))))
    chain = Chain(out, merged(terms), STEEP, x.has_roots and (fill is None or fill.item().real >= 0))
    if fill is not None and not is_complex(out):
        chain = chain._replace(power_of=x.raised(fill.item()))
    if x.growth <= 1 or (chain.has_roots and fill is not None):
        return chain, None
    return (chain, chain.tangent()) if chain.has_roots else _by_rate(chain)


_RULES.update({ops.sqrt: partial(_root, ops.sqrt, 2), ops.cbrt: partial(_root, ops.cbrt, 3), ops.pow: _power})


def _logarithm(log_of_base: float, out: Value, x: Chain, dx: Value) -> Link:
    if x.growth <= 1:
        return None, None
    tangent = x.relative_tangent(True)
    return None, tangent if log_of_base == 1 else tangent / log_of_base


def _log1p(out: Value, x: Chain, dx: Value) -> Link:
    if x.growth <= 1:
        return None, None
    one = out.like(1)
    return _logarithm(1, out, _sum(one + x.value, [Addend(False, Chain(one)), *x.addends]), dx)


_RULES.update(
    {op: partial(_logarithm, math.log(base)) for op, base in ((ops.log, math.e), (ops.log2, 2), (ops.log10, 10))}
)
_RULES[ops.log1p] = _log1p


def _atan(out: Value, x: Chain, dx: Value) -> Link:
    if x.growth <= 1 or is_complex(out):
        return None, None
    u = x.value
    is_large = ops.lt(u.like(1), ops.abs(u))
    terms = _mapped(x, lambda each: ops.select(is_large, each.rate(False) / (u + 1 / u), each.slope() / (1 + u * u)))
    return None, Chain(out, terms).tangent()


def _sigmoid(op: ops.Op, out: Value, x: Chain, dx: Value) -> Link:
    """Its derivative dies out exponentially, and so faster than the slope of `x` can grow."""
    if x.growth < 2:
        return None, None
    derivative = LINEARIZE_RULES[op](out, x.value, out.like(1))
    # A literal 0 would count as structural, and then hide the infinite tangent of a pole.
    terms = _mapped(x, lambda each: ops.select(equals(derivative, 0), out - out, derivative * each.slope()))
    return None, Chain(out, terms).tangent()


_RULES.update({ops.atan: _atan, ops.tanh: partial(_sigmoid, ops.tanh), ops.erf: partial(_sigmoid, ops.erf)})

# Each with its derivative over its value, and whether it has real roots.
_EXPONENTIALS: dict[ops.Op, tuple[Callable[[Value], Value], bool]] = {
    ops.exp: (lambda x: x.like(1), False),
    ops.exp2: (lambda x: x.like(math.log(2)), False),
    ops.expm1: (lambda x: -1 / ops.expm1(-x), True),
    ops.sinh: (lambda x: 1 / ops.tanh(x), True),
    ops.cosh: (ops.tanh, False),
}


def _exponential(op: ops.Op, out: Value, x: Chain, dx: Any) -> Link:
    """It outgrows whatever came before it, so a chain starts here."""
    own_rate, has_roots = _EXPONENTIALS[op]
    has_roots |= op is ops.cosh and is_complex(out)
    slope = cache(lambda: LINEARIZE_RULES[op](out, x.value, out.like(1)))
    if x.growth < 2 or op in (ops.sinh, ops.cosh):
        return Chain(out, [first_term(dx, slope, lambda is_exact: own_rate(x.value))], STEEP, has_roots), None
    is_flat = equals(slope(), 0)  # As for a sigmoid, the slope of `x` does not count there, and may have overflowed.
    dx = Chain(out, _mapped(x, lambda each: ops.select(is_flat, slope(), each.slope()))).tangent()

    def rate(is_exact: bool) -> Value:
        return ops.select(is_flat, out.like(math.nan), own_rate(x.value)) if is_exact else own_rate(x.value)

    return Chain(out, [first_term(dx, slope, rate)], STEEP, has_roots), dx * slope()


_RULES.update({op: partial(_exponential, op) for op in _EXPONENTIALS})
