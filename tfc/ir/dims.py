"""Symbolic sizes in a canonical form, so that equal sizes almost always compare equal.

A size (`Dim`) is an `int`, or a `DimExpr`: a polynomial with integer coefficients over atoms.
`%`, `min` and `max` are not atoms: `a % b` is `a - b*floordiv(a, b)`, and `max(a, b)` is
`b + max(a - b, 0)`. So `n - min(n, 1)` and `max(n - 1, 0)`, the sizes of `v[1:]` and `v[:-1]`, are one form.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, TypeAlias

from tfc.ir.errors import LimitError
from tfc.ir.locks import cached_property

MAX_TERMS = 1000
MAX_DEGREE = 128
MAX_DEPTH = 64
MAX_TEXT = 100_000
# Pairs of terms in one product. Past this, multiplying out is slow and the result has too many terms anyway.
_MAX_PAIRS = 16 * MAX_TERMS
_PROOF_DEPTH = 6

Dim: TypeAlias = "int | DimExpr"
Shape: TypeAlias = "tuple[Dim, ...]"
Monomial: TypeAlias = "tuple[Atom, ...]"


@dataclass(frozen=True, order=True)
class Atom:
    """A factor that is no polynomial. Its text identifies and orders it."""

    text: str
    kind: Literal["symbol", "floordiv", "positive_part", "broadcast"] = field(compare=False)
    operands: tuple[Dim, ...] = field(default=(), compare=False)

    @cached_property
    def depth(self) -> int:
        inner = (atom.depth + 1 for operand in self.operands for monomial, _ in terms(operand) for atom in monomial)
        return max(inner, default=0)


class DimExpr:
    """A size that is not a constant. `==` compares forms; `Relation` compares values."""

    def __init__(self, terms: tuple[tuple[Monomial, int], ...]) -> None:
        self.terms = terms
        self._hash = hash(terms)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DimExpr) and self.terms == other.terms

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return DimExpr, (self.terms,)  # The hash of a string differs between processes.

    def __bool__(self) -> bool:
        raise TypeError(f"the size {self} has no truth value")

    def __add__(self, other: Dim) -> Dim:
        total = Counter(dict(self.terms))
        total.update(dict(terms(other)))
        return from_terms(total.items())

    def __mul__(self, other: Dim) -> Dim:
        if len(self.terms) * len(terms(other)) > _MAX_PAIRS:
            raise _too_large(f"multiplies out to more than {MAX_TERMS} terms")
        product: Counter[Monomial] = Counter()
        for left, a in self.terms:
            for right, b in terms(other):
                product[tuple(sorted(left + right))] += a * b
        return from_terms(product.items())

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return floordiv(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return floordiv(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - other * floordiv(self, other)

    def __rmod__(self, other: Dim) -> Dim:
        return other - self * floordiv(other, self)

    @cached_property
    def symbols(self) -> frozenset[str]:
        atoms = {atom for monomial, _ in self.terms for atom in monomial}
        return frozenset(a.text for a in atoms if a.kind == "symbol").union(*(symbols(a.operands) for a in atoms))

    @cached_property
    def _text(self) -> str:
        spellings = [_spell(self)]
        for monomial, coefficient in self.terms:
            if len(monomial) == 1 and monomial[0].kind == "positive_part" and abs(coefficient) == 1:
                rest = self - from_terms([(monomial, coefficient)])
                other = rest + coefficient * monomial[0].operands[0]
                spellings.append(f"{'max' if coefficient > 0 else 'min'}({_spell(other)}, {_spell(rest)})")
        return min(spellings, key=len)

    def __repr__(self) -> str:
        return self._text


def _spell(dim: Dim) -> str:
    text = ""
    for monomial, coefficient in sorted(terms(dim), key=lambda term: term[1] < 0):
        factors = [str(abs(coefficient))] * (abs(coefficient) != 1 or not monomial)
        sign = (" - " if text else "-") if coefficient < 0 else (" + " if text else "")
        text += sign + "*".join(factors + [atom.text for atom in monomial])
    return text or "0"


def terms(dim: Dim) -> tuple[tuple[Monomial, int], ...]:
    """Monomials with their coefficients, the highest degree first."""
    if isinstance(dim, DimExpr):
        return dim.terms
    return (((), dim),) if dim else ()


def _too_large(how: str) -> LimitError:
    return LimitError(f"a size {how}", "Use fewer symbolic sizes, or compute the number as an array.")


def from_terms(pairs: Iterable[tuple[Monomial, int]]) -> Dim:
    kept = sorted((pair for pair in pairs if pair[1]), key=lambda pair: (-len(pair[0]), pair[0]))
    if len(kept) > MAX_TERMS:
        raise _too_large(f"has more than {MAX_TERMS} terms")
    if not kept or not kept[0][0]:
        return kept[0][1] if kept else 0
    if len(kept[0][0]) > MAX_DEGREE:
        raise _too_large(f"is a product of more than {MAX_DEGREE} symbolic sizes")
    return DimExpr(tuple(kept))


def of_atom(atom: Atom) -> DimExpr:
    if len(atom.text) > MAX_TEXT:
        raise _too_large(f"takes over {MAX_TEXT} characters to write")
    if atom.operands and atom.depth > MAX_DEPTH:
        raise _too_large(f"nests //, %, min and max more than {MAX_DEPTH} deep")
    return DimExpr((((atom,), 1),))


def as_atom(dim: Dim) -> Atom | None:
    """The atom that `dim` is, if it is nothing more."""
    match terms(dim):
        case (((atom,), 1),):
            return atom
    return None


def symbol(name: str) -> DimExpr:
    """A size that is read at run time. It is never negative."""
    return of_atom(Atom(name, "symbol"))


def symbols(dims: Iterable[Dim]) -> frozenset[str]:
    return frozenset[str]().union(*(dim.symbols for dim in dims if isinstance(dim, DimExpr)))


def product(dims: Iterable[Dim]) -> Dim:
    total: Dim = 1
    for dim in dims:
        total = total * dim
    return total


def split_linear(dim: Dim, name: str) -> tuple[Dim, Dim]:
    """`(a, b)` with `dim == a*name + b`. Either may still hold `name`, if `dim` is not linear in it."""
    atom = Atom(name, "symbol")
    slope = from_terms((_without(m, (atom,)), c) for m, c in terms(dim) if atom in m)
    return slope, from_terms((m, c) for m, c in terms(dim) if atom not in m)


def _without(monomial: Monomial, factors: Monomial) -> Monomial:
    return tuple((Counter(monomial) - Counter(factors)).elements())


def floordiv(a: Dim, b: Dim) -> Dim:
    """Python's `//`. Where `b` is 0 the result is some integer: a guard must exclude that case."""
    if isinstance(b, DimExpr):
        exact = _divide_exactly(a, b)
        return exact if exact is not None else _quotient(a, b)
    if b <= 0:
        return floordiv(-a, -b) if b else 0
    whole = from_terms((m, c // b) for m, c in terms(a))
    rest = a - whole * b
    if isinstance(rest, int):
        return whole
    common = math.gcd(b, *(c for m, c in rest.terms if m))
    rest, b = from_terms((m, c // common) for m, c in rest.terms), b // common
    if is_nonnegative(rest) and is_nonnegative(b - 1 - rest):
        return whole
    offset = dict(terms(rest)).get((), 0)
    inner = as_atom(rest - offset)
    if inner and inner.kind == "floordiv" and isinstance(divisor := inner.operands[1], int):
        return whole + floordiv(inner.operands[0] + offset * divisor, divisor * b)
    return whole + _quotient(rest, b)


def _quotient(a: Dim, b: Dim) -> DimExpr:
    return of_atom(Atom(f"floordiv({a}, {b})", "floordiv", (a, b)))


def _divide_exactly(a: Dim, b: DimExpr) -> Dim | None:
    leading, leading_coefficient = b.terms[0]
    quotient: Dim = 0
    while a != 0:
        monomial, coefficient = terms(a)[0]
        if coefficient % leading_coefficient or _without(leading, monomial):
            return None
        step = from_terms([(_without(monomial, leading), coefficient // leading_coefficient)])
        quotient, a = quotient + step, a - step * b
    return quotient


def ceildiv(a: Dim, b: Dim) -> Dim:
    """For a positive `b`."""
    return floordiv(a + b - 1, b)


def maximum(a: Dim, b: Dim) -> Dim:
    return b + _positive_part(a - b)


def minimum(a: Dim, b: Dim) -> Dim:
    return a - _positive_part(a - b)


def _positive_part(dim: Dim) -> Dim:
    if is_nonnegative(dim):
        return dim
    if isinstance(dim, int) or is_nonnegative(-dim):
        return 0
    if corners := _corners(dim):
        return _through_corners(dim, corners)
    if dim.terms[0][1] < 0:
        return dim + _positive_part(-dim)
    common = math.gcd(*(c for _, c in dim.terms))
    if common > 1:
        return common * _positive_part(floordiv(dim, common))
    for monomial, coefficient in dim.terms:
        if coefficient > 0 and len(monomial) == 1 and monomial[0].kind == "positive_part":
            rest = dim - from_terms([(monomial, coefficient)])
            if is_nonnegative(-rest):
                return _positive_part(coefficient * monomial[0].operands[0] + rest)
    return _positive_atom(dim)


def _corners(dim: DimExpr) -> list[int]:
    """If `dim` is `a + b*n + sum(c * max(n - k, 0))` in one symbol, 0 and those `k`. Otherwise nothing."""
    corners = {0}
    for monomial, _ in dim.terms:
        if len(monomial) > 1 or len(dim.symbols) > 1:
            return []
        if monomial and monomial[0].kind != "symbol":
            shift = symbol(*dim.symbols) - monomial[0].operands[0]
            if monomial[0].kind != "positive_part" or not isinstance(shift, int):
                return []
            corners.add(shift)
    return sorted(corners)


def _through_corners(dim: DimExpr, corners: list[int]) -> Dim:
    """`max(dim, 0)` in that same form, which is unique. So slices of slices of one axis never nest."""
    n, points = symbol(*dim.symbols), set(corners)
    for corner in corners:
        if slope := estimate(dim, corner + 1) - estimate(dim, corner):
            crossing = corner - estimate(dim, corner) // slope
            points.update((crossing - 1, crossing))

    def at(point: int) -> int:
        return max(estimate(dim, point), 0)

    bends = ((at(k + 1) - 2 * at(k) + at(k - 1)) * _positive_atom(n - k) for k in points if k > 0)
    return sum(bends, at(0) + (at(1) - at(0)) * n)


def _positive_atom(dim: Dim) -> DimExpr:
    return of_atom(Atom(f"max({dim}, 0)", "positive_part", (dim,)))


def broadcast(*sizes: Dim) -> Dim:
    """The size that NumPy gives to axes of these sizes. A guard must check that each is that size or 1."""
    parts: set[Dim] = set()
    for size in sizes:
        atom = as_atom(size)
        parts.update(atom.operands if atom and atom.kind == "broadcast" else [size])
    ordered = sorted(parts - {1}, key=lambda part: (isinstance(part, DimExpr), str(part)))
    if len(ordered) < 2 or isinstance(ordered[0], int):
        return ordered[0] if ordered else 1
    return of_atom(Atom(f"broadcast({', '.join(map(str, ordered))})", "broadcast", tuple(ordered)))


def is_nonnegative(dim: Dim, depth: int = _PROOF_DEPTH) -> bool:
    """True if `dim >= 0` is proved for all values of its symbols. False proves nothing."""
    return dim >= 0 if isinstance(dim, int) else _prove_nonnegative(dim, depth)


@lru_cache(maxsize=1 << 14)
def _prove_nonnegative(dim: DimExpr, depth: int) -> bool:
    if all(c > 0 and all(map(_atom_is_nonnegative, m)) for m, c in dim.terms):
        return True
    if corners := _corners(dim):
        values = [estimate(dim, point) for point in (*corners, corners[-1] + 1)]
        return min(values) >= 0 and values[-1] >= values[-2]
    bounded = [(m[0], c) for m, c in dim.terms if len(m) == 1 and _has_bounds(m[0])]
    if not bounded or depth == 0:
        return False
    # Replace one atom by its bounds: the outermost, and a subtracted one first, whose cases are forced.
    atom, coefficient = min(bounded, key=lambda term: (term[1] > 0, -len(term[0].text)))
    rest, inner = dim - coefficient * of_atom(atom), atom.operands[0]
    if atom.kind == "positive_part":
        cases = (is_nonnegative(case, depth - 1) for case in (rest, rest + coefficient * inner))
        return any(cases) if coefficient > 0 else all(cases)
    if coefficient > 0 and _atom_is_nonnegative(atom) and is_nonnegative(rest, depth - 1):
        return True
    divisor = atom.operands[1]
    worst = inner - (divisor - 1) if coefficient > 0 else inner
    return is_nonnegative(divisor * rest + coefficient * worst + divisor - 1, depth - 1)


def _has_bounds(atom: Atom) -> bool:
    return atom.kind == "positive_part" or (atom.kind == "floordiv" and isinstance(atom.operands[1], int))


def _atom_is_nonnegative(atom: Atom) -> bool:
    return atom.kind != "floordiv" or all(map(is_nonnegative, atom.operands))


def substitute(dim: Dim, values: Mapping[str, Dim]) -> Dim:
    """Replace symbols, all at once. With an `int` for each, this evaluates `dim`."""
    if isinstance(dim, int) or dim.symbols.isdisjoint(values):
        return dim
    return sum(c * product(_substitute_atom(atom, values) for atom in m) for m, c in dim.terms)


def _substitute_atom(atom: Atom, values: Mapping[str, Dim]) -> Dim:
    operands = [substitute(operand, values) for operand in atom.operands]
    match atom.kind:
        case "symbol":
            return values.get(atom.text, of_atom(atom))
        case "floordiv":
            return floordiv(*operands)
        case "positive_part":
            return _positive_part(*operands)
    return broadcast(*operands)


def estimate(dim: Dim, typical: int = 100) -> int:
    """A figure for choices of speed, which need one for sizes that are unknown until run time."""
    value = dim if isinstance(dim, int) else substitute(dim, dict.fromkeys(dim.symbols, typical))
    assert isinstance(value, int)
    return value
