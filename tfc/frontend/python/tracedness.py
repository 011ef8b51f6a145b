"""Whether a value, or anything in its lists, tuples and slices, is one that NumPy and Python cannot take."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.dispatch import Operators
from tfc.frontend.core.sizes import SizeCondition
from tfc.frontend.core.trace import has_example
from tfc.ir import dims
from tfc.ir.types import MAX_RANK

_PLAIN = frozenset({int, float, complex, bool, str, type(None)})


def tfc_values(x: Any, depth: int = MAX_RANK) -> Iterator[Any]:
    kind = type(x)
    if issubclass(kind, Operators):
        yield x
    elif depth and (kind is slice or issubclass(kind, list | tuple)):
        for item in (x.start, x.stop, x.step) if kind is slice else x:
            if type(item) not in _PLAIN:
                yield from tfc_values(item, depth - 1)


def _is_unknown_size(x: Any) -> bool:
    return not has_example(x.relation.symbols if type(x) is SizeCondition else dims.symbols([x.expression]))


def holds_traced(x: Any, sizes: bool = False) -> bool:
    """With `sizes`, a symbolic size counts even if Python could specialise the trace to its value."""
    return any(
        each._trace is not None if issubclass(type(each), Array) else sizes or _is_unknown_size(each)
        for each in tfc_values(x)
    )


def lacks_value(x: Any) -> bool:
    return any(
        each._trace is not None and each._host is None if issubclass(type(each), Array) else _is_unknown_size(each)
        for each in tfc_values(x)
    )
