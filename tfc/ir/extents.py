"""Sizes that depend on data, and what is known of them before the program runs."""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce

from tfc.ir import dims, ops
from tfc.ir.dims import Atom, Dim
from tfc.ir.interface import MAX_AXIS_SIZE
from tfc.ir.module import Function
from tfc.ir.symbols import all_bound_symbols


def measured_sizes(function: Function) -> dict[str, Dim]:
    """The symbols that `function` binds from data, each with its bound."""
    bindings = (operation.attributes for operation in function.walk() if operation.op is ops.bind_size)
    unbounded: dict[str, Dim] = dict.fromkeys(all_bound_symbols(function), MAX_AXIS_SIZE)
    return unbounded | {str(binding["name"]): binding["bound"] for binding in bindings}


def upper_bound(dim: Dim, measured: Mapping[str, Dim]) -> Dim | None:
    """In terms of the sizes that do not depend on data, or None if it is unknown."""
    total: Dim = 0
    for monomial, coefficient in dims.terms(dim):
        term = dims.from_terms([(monomial, 1)])
        if dims.symbols([term]).isdisjoint(measured):
            total += coefficient * term
        elif not dims.is_nonnegative(term):
            return None
        elif coefficient > 0:
            factors = [_bound_of_atom(atom, measured) for atom in monomial]
            if None in factors:
                return None
            total += coefficient * dims.product(factor for factor in factors if factor is not None)
    return total


def _bound_of_atom(atom: Atom, measured: Mapping[str, Dim]) -> Dim | None:
    if atom.kind == "symbol":
        bound = measured.get(atom.text)
        return dims.of_atom(atom) if bound is None else None if bound == MAX_AXIS_SIZE else upper_bound(bound, measured)
    bounds = [upper_bound(operand, measured) for operand in atom.operands]
    largest: Dim = 0
    for bound in bounds[:1] if atom.kind == "floordiv" else bounds:
        if bound is None:
            return None
        largest = dims.maximum(largest, bound)
    divisor = atom.operands[-1]
    return largest // divisor if atom.kind == "floordiv" and isinstance(divisor, int) else largest


def largest(dim: Dim, limits: Mapping[str, Dim | None]) -> Dim | None:
    """A looser bound than `upper_bound`, for any form of size. `limits` has None for a symbol without one."""
    found = _interval(dim, limits)
    return None if found is None else dims.maximum(found[1], 0)


def _interval(dim: Dim, limits: Mapping[str, Dim | None]) -> tuple[Dim, Dim] | None:
    low: Dim = 0
    high: Dim = 0
    for monomial, coefficient in dims.terms(dim):
        ends: list[Dim] = [coefficient]
        for atom in monomial:
            if (interval := _interval_of_atom(atom, limits)) is None:
                return None
            ends = list(dict.fromkeys(end * factor for end in ends for factor in interval))
        low, high = low + reduce(dims.minimum, ends), high + reduce(dims.maximum, ends)
    return low, high


def _interval_of_atom(atom: Atom, limits: Mapping[str, Dim | None]) -> tuple[Dim, Dim] | None:
    if dims.symbols([whole := dims.of_atom(atom)]).isdisjoint(limits):
        return whole, whole
    if atom.kind == "symbol":
        high = None if (limit := limits[atom.text]) is None else largest(limit, limits)
        return None if high is None else (0, high)
    parts = [interval for operand in atom.operands if (interval := _interval(operand, limits)) is not None]
    if len(parts) < len(atom.operands):
        return None
    (low, high), divisor = parts[0], atom.operands[-1]
    if atom.kind != "floordiv":
        return 0, dims.maximum(reduce(dims.maximum, (high for _, high in parts)), 0)
    if isinstance(divisor, int):
        return low // divisor, high // divisor
    reach = dims.maximum(high, -low)
    return 0 if dims.is_nonnegative(whole) else -reach, reach
