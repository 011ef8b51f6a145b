"""Sizes that depend on data."""

from __future__ import annotations

from tfc.frontend.core.array import Array, Tracer
from tfc.frontend.core.attempts import ask_for_value
from tfc.frontend.core.bind import bind_many
from tfc.frontend.core.conversion import as_array, check
from tfc.frontend.core.dispatch import add_members
from tfc.frontend.core.sizes import as_dim
from tfc.frontend.core.trace import current_trace, symbolic_trace
from tfc.ir import dims, ops
from tfc.ir.dims import Dim
from tfc.ir.errors import LimitError, ShapeError
from tfc.ir.interface import MAX_AXIS_SIZE
from tfc.ir.types import INT64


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


def as_length(count: Array) -> Dim:
    """An integer scalar as the size of an axis. One value is one size, wherever it is used."""
    if count._data is not None or count.ndim or count.dtype.kind not in "iu":
        return as_dim(count)
    ask_for_value(count)
    count._check_alive()
    trace = here = current_trace()
    while trace is not None:
        if count._value in trace.measures:
            return trace.measures[count._value]
        trace = trace.parent
    assert here is not None
    check((wide := as_array(count, INT64)) >= 0, ShapeError, "the size {0} is negative", shown=[wide])
    return here.measures.setdefault(count._value, measure(wide))


add_members(Tracer, _as_size=as_length)
