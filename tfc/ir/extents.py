"""Sizes that depend on data, and what is known of them before the program runs."""

from __future__ import annotations

from collections.abc import Mapping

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
