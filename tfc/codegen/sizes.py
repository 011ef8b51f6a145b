"""Computing symbolic sizes at run time, in any scalar type that has Python's integer operators."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

from tfc.ir import dims
from tfc.ir.dims import Atom, Dim, Shape
from tfc.ir.relations import Relation
from tfc.ir.signature import solve

_COMPARISONS = {"eq": operator.eq, "ne": operator.ne, "le": operator.le}


class SizeCalculator:
    """Emits each size once. The scalars' `//` rounds towards zero, as hardware does."""

    def __init__(
        self,
        constant: Callable[[int], Any],
        select: Callable[[Any, Any, Any], Any],
        outer_symbol: Callable[[Dim], Any] | None = None,
    ) -> None:
        """`outer_symbol` gives those that are not defined here."""
        self._constant = constant
        self._outer_symbol = outer_symbol
        self._select = select
        self._known: dict[Dim, Any] = {}
        self._definitions: dict[Dim, Callable[[], Any]] = {}

    def bind_arguments(self, declared: Sequence[Shape], read_axis: Callable[[int, int], Any]) -> list[Relation]:
        """Read symbols from the arguments' axes. Returns what must hold for the arguments to fit."""
        actual: list[Shape] = []
        for i, shape in enumerate(declared):
            axes = [dims.symbol(f"argument {i}, axis {axis}") for axis in range(len(shape))]
            actual.append(tuple(size if isinstance(size, int) else read for size, read in zip(shape, axes)))
            self._definitions |= {read: partial(read_axis, i, axis) for axis, read in enumerate(axes)}
        values, conditions = solve(declared, actual)
        self._definitions |= {dims.symbol(name): partial(self, value) for name, value in values.items()}
        return conditions

    def define(self, symbol: Dim, value: Any) -> None:
        self._known[symbol] = value

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is computed in a region cannot be used after it."""
        outer = dict(self._known)
        yield
        self._known = outer

    def knows(self, dim: Dim) -> bool:
        return dim in self._known

    def __call__(self, dim: Dim) -> Any:
        if dim not in self._known:
            self._known[dim] = self._compute(dim)
        return self._known[dim]

    def holds(self, relation: Relation) -> Any:
        return _COMPARISONS[relation.kind](self(relation.left), self(relation.right))

    def _compute(self, dim: Dim) -> Any:
        if isinstance(dim, int):
            return self._constant(dim)
        if dim in self._definitions:
            return self._definitions[dim]()
        if atom := dims.as_atom(dim):
            return self._outer_symbol(dim) if self._outer_symbol and atom.kind == "symbol" else self._compute_atom(atom)
        terms = (
            [self(dims.of_atom(atom)) for atom in monomial] + [self(c) for c in [scale] if c != 1 or not monomial]
            for monomial, scale in dim.terms
        )
        return reduce(operator.add, (reduce(operator.mul, factors) for factors in terms))

    def _compute_atom(self, atom: Atom) -> Any:
        select, zero, one = self._select, self(0), self(1)
        operands = [self(operand) for operand in atom.operands]
        if atom.kind == "positive_part":
            return select(operands[0] < zero, zero, operands[0])
        if atom.kind == "broadcast":
            return reduce(lambda a, b: select(a == one, b, a), operands)
        a, b = operands
        if not dims.is_nonnegative(atom.operands[1] - 1):
            b = select(b == zero, one, b)  # A guard reports it; the division must not trap first.
        quotient = a // b
        if all(map(dims.is_nonnegative, atom.operands)):
            return quotient
        return select((a - quotient * b) * b < zero, quotient - one, quotient)
