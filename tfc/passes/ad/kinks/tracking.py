"""How values depend on kinks, for as long as each element depends on one element of the kink."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from typing import Any, NamedTuple, TypeVar

from tfc.ir import ops
from tfc.ir.constants import REARRANGING, is_zero
from tfc.ir.module import Operation, Value
from tfc.ir.types import TensorType, is_inexact
from tfc.passes.ad.kinks.kinds import Kink
from tfc.passes.ad.kinks.patterns import whole_exponent
from tfc.passes.ad.rules.registry import FLAT

T = TypeVar("T")

MOVING = (*REARRANGING, ops.gather)
_ADDING = (ops.add, ops.sub, ops.complex, ops.select)
LINEAR = (*_ADDING, ops.neg, ops.convert, ops.real, ops.imag, ops.conj)
ODD = (
    *(ops.sin, ops.sinh, ops.tan, ops.tanh, ops.asin, ops.asinh, ops.atan, ops.atanh),
    *(ops.erf, ops.erfinv, ops.i1, ops.j1),
)
EVEN = (ops.cos, ops.cosh, ops.abs, ops.hypot, ops.i0, ops.j0)


class Parity(Enum):
    EVEN = 0
    ODD = 1
    NEITHER = 2


class Move(NamedTuple):
    op: ops.Op
    indices: tuple[Value, ...]
    attributes: tuple[tuple[str, Any], ...]


class Site(NamedTuple):
    """A kink, and the way that its elements have come."""

    kink: Kink
    moves: tuple[Move, ...] = ()

    def after(self, operation: Operation) -> Site:
        op, (x, *indices) = operation.op, operation.operands
        is_idle = op in (ops.reshape, ops.broadcast) and x.type == operation.results[0].type
        if op not in MOVING or is_idle or self.kink.type.size == 1:
            return self
        return Site(self.kink, (*self.moves, Move(op, tuple(indices), tuple(operation.attributes.items()))))

    def placed(self, x: Value, type: TensorType) -> Value:
        """`x`, which has the shape of the kink, beside the elements of a value of `type`."""
        if self.kink.type.size == 1 and x.type.shape != type.shape:
            return ops.broadcast(ops.reshape(x, shape=()), shape=type.shape, axes=())
        for op, indices, attributes in self.moves:
            x = op(x, *indices, **dict(attributes))
        return x


class Dependence(NamedTuple):
    members: frozenset[Value]
    parity: Parity
    # Whether it is more than linear in the members.
    is_curved: bool = False


Sites = dict[Site, Dependence]


def bottom_up(root: T, inputs_of: Callable[[T], Iterable[T]], compute: Callable[[T], Any], known: dict[T, Any]) -> Any:
    """`compute(root)`, once all that it needs is in `known`. A chain of ops may be too long for recursion."""
    pending = [root]
    while pending:
        if pending[-1] in known:
            pending.pop()
        elif missing := [x for x in inputs_of(pending[-1]) if x not in known]:
            pending += missing
        else:
            node = pending.pop()
            known[node] = compute(node)
    return known[root]


def followed_operands(value: Value) -> list[Value]:
    """Those through which a kink reaches `value` element by element."""
    producer = value.producer
    if producer is None or producer.op in FLAT or not (producer.op.is_elementwise or producer.op in MOVING):
        return []
    operands = producer.operands[:1] if producer.op in MOVING else producer.operands
    return operands if is_inexact(value.type.dtype) else [x for x in operands if not is_inexact(x.type.dtype)]


class Tracker:
    """One block."""

    def __init__(self) -> None:
        self._sites: dict[Value, Sites] = {}
        self._ages: dict[Kink, int] = {}
        self.ends: set[Value] = set()

    def sites(self, value: Value) -> Sites:
        return bottom_up(value, followed_operands, self._inherited, self._sites)

    def newest_first(self, value: Value) -> list[Site]:
        return sorted(self.sites(value), key=lambda site: -self._ages[site.kink])

    def add(self, member: Value, kink: Kink, parity: Parity) -> None:
        self._ages.setdefault(kink, len(self._ages))
        self._sites[member] = self.sites(member) | {Site(kink): Dependence(frozenset([member]), parity)}

    def forget(self, value: Value) -> None:
        self._sites[value] = {}

    def end_at(self, value: Value) -> Value:
        """What is computed from `value` will depend on no kink through it."""
        self.forget(value)
        self.ends.add(value)
        return value

    def _inherited(self, value: Value) -> Sites:
        followed = followed_operands(value)
        if not any(self._sites[x] for x in followed):
            return {}
        operation = value.producer
        assert operation is not None
        if operation.op in MOVING:
            return {site.after(operation): found for site, found in self._sites[followed[0]].items()}
        sites = {}
        for site in dict.fromkeys(site for x in followed for site in self._sites[x]):
            given = [self._sites[x].get(site) if x in followed else None for x in operation.operands]
            # A quotient by what vanishes at the kink is not finite there.
            if operation.op is ops.div and given[1] and given[1].parity is Parity.ODD:
                continue
            members = frozenset[Value]().union(*(each.members for each in given if each))
            parity = _parity(operation, given)
            if parity is not Parity.NEITHER or not site.kink.is_steep:
                sites[site] = Dependence(members, parity, _is_curved(operation.op, given))
        return sites


def _is_curved(op: ops.Op, given: Sequence[Dependence | None]) -> bool:
    is_scaling = (op is ops.mul and not all(given)) or (op is ops.div and not given[1])
    return any(each.is_curved for each in given if each) or not (op in LINEAR or is_scaling)


def _parity(operation: Operation, given: Sequence[Dependence | None]) -> Parity:
    op, operands = operation.op, operation.operands
    parities = [each.parity if each else Parity.EVEN for each in given]
    if Parity.NEITHER in parities or Parity.ODD not in parities:
        return max(parities, key=lambda parity: parity.value)
    if op in (ops.mul, ops.div):
        return Parity(parities.count(Parity.ODD) % 2)
    if op is ops.pow and (exponent := whole_exponent(operands[1])) is not None:
        return Parity(exponent % 2)
    if op in LINEAR or op in ODD:
        terms = list(zip(operands, parities))[op is ops.select :]
        return Parity.ODD if all(parity is Parity.ODD or is_zero(x) for x, parity in terms) else Parity.NEITHER
    return Parity.EVEN if op in EVEN else Parity.NEITHER
