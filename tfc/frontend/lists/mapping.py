"""A function of each item of some lists, whose length may be known only at run time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfc.frontend.core.attempts import as_written
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_size
from tfc.frontend.core.trace import current_trace, guard
from tfc.frontend.lists.array_list import ArrayList
from tfc.frontend.lists.packing import Packed
from tfc.frontend.tracing.function import name_of
from tfc.frontend.tracing.staging import stage
from tfc.frontend.transforms.loops import fori_loop
from tfc.ir.errors import ShapeError
from tfc.ir.relations import equal
from tfc.ir.types import INT64, TensorType


def map_items(function: Callable[..., Any], first: ArrayList, *others: Any) -> ArrayList:
    if stray := [xs for xs in others if not isinstance(xs, ArrayList)]:
        raise ShapeError(f"map was given an ArrayList and a {type(stray[0]).__name__} in one place", "Nest them alike.")
    lists, length, trace = (first, *others), first._length, current_trace()
    for xs in others:
        guard(equal(xs._length, length), "map was given ArrayLists of different lengths")
    if trace is None or not trace.is_staged or length == 0:
        return ArrayList(map(function, *lists))

    def at(i: Any) -> tuple[Any, Any]:
        """The counter is in range, so one size serves all the lists, unchecked."""
        position = as_size(measure(i, length))
        return as_written(function)(*(xs[position] for xs in lists)), position

    def step(i: Any, results: ArrayList) -> ArrayList:
        item, position = at(i)
        results[position] = item
        return results

    item, *_ = stage(name_of(function), lambda index: at(*index)[0], [TensorType(INT64, ())]).output_types
    return fori_loop(0, as_size(length), step, ArrayList._holding(Packed.of_empty_items(length, item.dtype, item.rank)))
