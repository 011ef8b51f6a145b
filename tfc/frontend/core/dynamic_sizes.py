"""Sizes that depend on data."""

from __future__ import annotations

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind_many
from tfc.frontend.core.conversion import check
from tfc.frontend.core.trace import symbolic_trace
from tfc.ir import dims, ops
from tfc.ir.dims import Dim
from tfc.ir.errors import LimitError
from tfc.ir.interface import MAX_AXIS_SIZE


def measure(count: Array, bound: Dim | None = None) -> Dim:
    """An int64 scalar as a size, clamped to `[0, bound]`. If it has no value yet, the size is a new symbol."""
    if bound is None:
        bound = MAX_AXIS_SIZE
        check(count <= bound, LimitError, f"an axis would have {{0}} elements, and the limit is {bound}", shown=[count])
    if count._data is not None:
        return dims.minimum(max(int(count), 0), bound)
    name = symbolic_trace().scope.new_symbol()
    bind_many(ops.bind_size, [count], {"name": name, "bound": bound})
    return name
