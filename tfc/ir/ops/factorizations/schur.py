"""Schur's form with its eigenvalues in an order of preference, with which `eigs` restarts."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.ir.lapack import NO_CONVERGENCE
from tfc.ir.ops.definition import defop, require
from tfc.ir.ops.factorizations.matrices import for_each_matrix, require_finite, require_zero, routine, square_sizes
from tfc.ir.types import TensorType

# The largest or the smallest first, by magnitude, real part or imaginary part.
SCHUR_ORDERS = ("LM", "SM", "LR", "SR", "LI", "SI")


def rank_of(values: Any, order: str, is_real: bool) -> Any:
    """Lower is better. The two values of a real matrix's conjugate pair rank alike."""
    if order[1] == "I":
        measure = abs(values.imag) if is_real else values.imag
    else:
        measure = abs(values) if order[1] == "M" else values.real
    return -measure if order[0] == "L" else measure


@defop(library=True)
def ordered_schur(a: TensorType, *, order: str) -> list[TensorType]:
    """The eigenvalues in `order`, then `t` and `z` of `a = z t z^H`. A real `t` has a 2 by 2 block for a pair."""
    batch, n = square_sizes(a)
    require(order in SCHUR_ORDERS, "the order {!r} is not one of {}", order, ", ".join(SCHUR_ORDERS))
    return [TensorType(np.result_type(a.dtype, 1j), (*batch, n)), a, a]


@for_each_matrix(ordered_schur)
def _ordered_schur(a: np.ndarray, order: str) -> list[np.ndarray]:
    require_finite("schur", a)
    is_real, places = a.dtype.kind == "f", np.arange(len(a))

    def joined(parts: list[np.ndarray]) -> np.ndarray:
        return parts[0] + 1j * parts[1] if is_real else parts[0]

    t, _, *parts, z, _, info = routine("gees", a.dtype)(lambda *_: False, a)
    require_zero(info, "schur", NO_CONVERGENCE)
    values, done = joined(parts), 0
    while done < len(a):
        if best := int(rank_of(values[done:], order, is_real).argmin()):
            # It leaves two blocks as they are only if their values are too close to be told apart.
            t, z, *parts = routine("trsen", a.dtype)((places < done) | (places == done + best), t, z, job="N")
            values = joined(parts)
        done += 2 if is_real and values[done].imag else 1
    return [values, t, z]
