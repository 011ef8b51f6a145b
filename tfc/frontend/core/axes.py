"""Axis arguments, checked and made non-negative."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

from tfc.ir.errors import AxisError, DTypeError
from tfc.ir.types import Axes


def as_axis(axis: Any, rank: int) -> int:
    if isinstance(axis, bool) or not hasattr(axis, "__index__"):
        raise DTypeError(f"an axis must be an integer, not {axis!r}")
    index = operator.index(axis)
    if not -rank <= index < rank:
        raise AxisError(f"axis {index} is out of range for an array with {rank} axes")
    return index % rank


def as_axes(axes: Any, rank: int) -> Axes:
    """One axis, several, or None for all."""
    if axes is None:
        return tuple(range(rank))
    is_sequence = isinstance(axes, Iterable) and getattr(axes, "ndim", 1) > 0
    result = tuple(as_axis(axis, rank) for axis in (axes if is_sequence else [axes]))
    if len(set(result)) < len(result):
        raise AxisError(f"an axis is repeated in {axes}")
    return result


def as_integers(values: Any) -> Axes:
    """Axes as they are given, for a caller that checks their range."""
    try:
        return tuple(map(operator.index, values))
    except TypeError:
        raise DTypeError(f"{values!r} is not a sequence of integers") from None
