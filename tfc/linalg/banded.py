"""Linear systems with a band matrix."""

from __future__ import annotations

from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import ArrayLike
from tfc.frontend.core.sizes import as_dims
from tfc.frontend.core.trace import guard
from tfc.ir.errors import ArgumentError
from tfc.ir.ops import factorizations
from tfc.ir.relations import at_most
from tfc.linalg.operands import require_matrices
from tfc.linalg.solves import Spread, solve_system


def solve_banded(
    l_and_u: Any,
    ab: ArrayLike,
    b: ArrayLike,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    """`x` with `a @ x = b`, where `a` has `l` diagonals below the main one and `u` above: `ab[u + i - j, j]`."""
    counts = as_dims(l_and_u)
    if len(counts) != 2:
        raise ArgumentError(f"solve_banded takes the pair (l, u) first, not {l_and_u!r}")
    below, above = counts
    for count in counts:
        guard(at_most(0, count), f"solve_banded: (l, u) is {counts}, and neither may be negative", error=ArgumentError)

    def require_band(name: str, x: Array) -> Array:
        *batch, _, n = require_matrices(name, x)._type.shape
        message = f"{name}: with (l, u) = {counts}, the band must have l + u + 1 rows, and it is {x._type}"
        return conform(x, (*batch, below + above + 1, n), message)

    def eliminate(band: Array, columns: Array, spread: Spread) -> Array:
        return bind(factorizations.solve_banded, spread(band, 2), columns, above=above, adjoint=False)

    return solve_system("solve_banded", ab, b, eliminate, require_band)
