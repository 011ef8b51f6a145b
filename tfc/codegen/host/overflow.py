"""The check that buffers' sizes fit in 64 bits. One that wrapped to a small number would be allocated, and overrun."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from functools import reduce

from tfc.codegen.emit.register import Register, maximum
from tfc.codegen.sizes import SizeCalculator
from tfc.ir import dims
from tfc.ir.dims import Dim, Monomial
from tfc.ir.interface import MAX_AXIS_SIZE, Failure

# More than any machine has, and small enough that sums of such terms do not wrap either.
_MAX_BYTES = 1 << 56
TOO_LARGE = Failure(
    "AllocationError", "there is not enough memory for an array of petabytes", "Use smaller arrays.", None
)


def _all_terms(size: Dim) -> Iterator[tuple[Monomial, int]]:
    """With those inside its atoms. Each coefficient is positive."""
    for monomial, coefficient in dims.terms(size):
        yield monomial, abs(coefficient)
        for operand in (operand for atom in monomial for operand in atom.operands):
            yield from _all_terms(operand)


def bytes_fit(calculate: SizeCalculator, sizes: Iterable[Dim]) -> Register | None:
    """Whether no term of `sizes` is too large, or None if that is known. It divides, since a product could wrap."""
    largest: dict[Monomial, int] = {}
    for monomial, coefficient in (term for size in sizes for term in _all_terms(size)):
        if coefficient * MAX_AXIS_SIZE ** len(monomial) > _MAX_BYTES:
            largest[monomial] = max(coefficient, largest.get(monomial, 0))
    if () in largest:
        raise TOO_LARGE.exception({}, ())
    conditions = []
    for monomial, coefficient in largest.items():
        *others, last = (calculate(dims.of_atom(atom)) for atom in monomial)
        room = reduce(
            lambda room, factor: room // maximum(factor, calculate(1)), others, calculate(_MAX_BYTES // coefficient)
        )
        conditions.append(last <= room)
    return reduce(operator.and_, conditions) if conditions else None
