"""Some of the ascending eigenvalues, with their vectors if those follow them in `results`."""

from __future__ import annotations

from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array, check
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_dims
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.creation import iota
from tfc.frontend.functions.manipulation import window
from tfc.frontend.indexing.selection import take
from tfc.ir.errors import ArgumentError, UnsupportedError
from tfc.ir.relations import at_most


def by_index(option: str, results: list[Array], subset: Any) -> list[Array]:
    ends, n = as_dims(subset), results[0]._type.shape[-1]
    message = f"{option} must be a pair with 0 <= first <= last < {n}, not {ends}"
    if len(ends) != 2:
        raise ArgumentError(message)
    first, last = ends
    for relation in (at_most(0, first), at_most(first, last), at_most(last + 1, n)):
        guard(relation, message, error=ArgumentError)
    return [window(x, x.ndim - 1, first, last - first + 1) for x in results]


def by_value(option: str, results: list[Array], subset: Any) -> list[Array]:
    values, ends = results[0], as_array(subset)
    if values.ndim > 1:
        raise UnsupportedError(f"{option} cannot select by value for a stack of matrices", "Select by index.")
    message = f"{option} must be a pair with low < high"
    if ends.ndim != 1 or ends.shape[0] != 2:
        raise ArgumentError(message)
    check(ends[0] < ends[1], ArgumentError, message)
    first = (values <= ends[0]).sum()
    count = measure((values <= ends[1]).sum() - first, values._type.shape[0])
    return [take(x, first + iota(count), -1, mode="clip") for x in results]
