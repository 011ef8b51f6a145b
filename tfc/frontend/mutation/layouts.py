"""The strides that NumPy's arrays would have. They decide nothing but whether a reshape is a view or a copy."""

from __future__ import annotations

import enum
import functools
import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from tfc.frontend.core.array import Array
from tfc.ir import dims
from tfc.ir.dims import Dim, Shape
from tfc.ir.relations import Relation, unequal
from tfc.ir.types import Axes


class _Unknown(enum.Enum):
    UNKNOWN = enum.auto()


# Where NumPy promises no order, as for the result of `einsum`.
UNKNOWN: Literal[_Unknown.UNKNOWN] = _Unknown.UNKNOWN

# In elements. None is row-major order.
Strides: TypeAlias = "Shape | _Unknown | None"
# Strides without the sizes: from the innermost axis out, each axis and its stride over the extent of those inside.
Pattern: TypeAlias = tuple[tuple[int, int], ...] | _Unknown | None
# What must hold for a reshape to be a copy, or None if nothing can show that.
Doubt: TypeAlias = list[Relation] | None


@functools.lru_cache(1 << 10)
def dense(shape: Shape, order: Axes | None = None) -> Shape:
    """With the axes in `order`, the outermost first."""
    axes = list(range(len(shape)) if order is None else order)
    return _from_steps([(axis, 1) for axis in reversed(axes)], shape)


def _from_steps(steps: Iterable[tuple[int, int]], shape: Shape) -> Shape:
    strides: list[Dim] = [0] * len(shape)
    extent: Dim = 1
    for axis, factor in steps:
        strides[axis] = extent * factor
        extent = strides[axis] * shape[axis] if factor else extent
    return tuple(strides)


def from_pattern(pattern: Pattern, shape: Shape) -> Strides:
    return pattern if pattern is None or pattern is UNKNOWN else _from_steps(pattern, shape)


def pattern_of(x: Any) -> Pattern:
    """Of an argument whose sizes are known."""
    strides = strides_of(x)
    if strides is None or strides is UNKNOWN:
        return strides
    steps, extent, shape = [], 1, _shape_of(x)
    for axis in sorted(range(len(shape)), key=lambda axis: (shape[axis] == 1, abs(dims.estimate(strides[axis])))):
        stride = extent if shape[axis] == 1 else dims.estimate(strides[axis])
        steps.append(
            (axis, 0 if not stride else (1 + (abs(stride) != abs(extent))) * (1 if stride * extent > 0 else -1))
        )
        extent = stride * dims.estimate(shape[axis]) or extent
    return tuple(steps)


def _shape_of(x: Array | np.ndarray) -> Shape:
    return x._type.shape if isinstance(x, Array) else x.shape


def strides_of(x: Any) -> Strides:
    """Of anything that a function takes as an array."""
    if isinstance(x, Array):
        return x._strides
    if not isinstance(x, np.ndarray):
        # Another library's array without axes is mutable, as NumPy's is.
        return () if getattr(x, "ndim", 1) == 0 and hasattr(x, "__dlpack__") else None
    return strides_of_data(x)


def strides_of_data(x: np.ndarray) -> Strides:
    return None if x.flags.c_contiguous and x.ndim else _in_elements(x.strides, x.itemsize)


@functools.lru_cache(1 << 10)
def _in_elements(strides: tuple[int, ...], itemsize: int) -> Strides:
    return UNKNOWN if any(stride % itemsize for stride in strides) else tuple(s // itemsize for s in strides)


def normalized(strides: Strides, shape: Shape) -> Strides:
    """For an array that is not a scalar."""
    if not shape:
        return ()
    if strides is None or strides is UNKNOWN:
        return strides
    for size, stride, expected in zip(shape, strides, dense(shape)):
        if stride != expected and size != 1:
            return None if 0 in shape else strides
    return None


def order_of(strides: Shape, shape: Shape) -> Axes:
    """The axes that move through memory, the outermost first."""
    moving = (axis for axis, size in enumerate(shape) if size != 1 and strides[axis] != 0)
    return tuple(sorted(moving, key=lambda axis: -abs(dims.estimate(strides[axis]))))


def complete_order(strides: Strides, shape: Shape) -> Axes:
    """All the axes, as a copy lays them out."""
    if strides is None or strides is UNKNOWN:
        return tuple(range(len(shape)))
    return tuple(sorted(range(len(shape)), key=lambda axis: -abs(dims.estimate(strides[axis]))))


def is_in_order(x: Any) -> bool:
    """Whether each axis lies outside the next, with gaps or without."""
    if (strides := strides_of(x)) is None or x.ndim < 2:
        return True
    return strides is not UNKNOWN and list(order := order_of(strides, _shape_of(x))) == sorted(order)


def like(operands: Sequence[Any], shape: Shape) -> Strides:
    """NumPy's order "K": that of the operands of an elementwise function, where they agree."""
    if all(map(is_in_order, operands)):
        return None
    orders = set[Axes]()
    for x in operands:
        if getattr(x, "ndim", 0) > 1:
            strides, own = strides_of(x), _shape_of(x)
            if strides is UNKNOWN:
                return UNKNOWN
            orders.add(tuple(axis + len(shape) - len(own) for axis in order_of(strides or dense(own), own)))
    moving = tuple(axis for axis, size in enumerate(shape) if size != 1)
    if moving in orders and not dims.symbols(shape):
        return None  # Row-major order wins a conflict.
    leader = max(orders, key=len)
    agree = all(order == tuple(axis for axis in leader if axis in order) for order in orders)
    if not agree or sorted(leader) != list(moving):
        return UNKNOWN
    return normalized(dense(shape, (*(axis for axis in range(len(shape)) if axis not in leader), *leader)), shape)


def reshaped(strides: Strides, old: Shape, new: Shape, must_be_dense: bool = False) -> tuple[Strides, bool, Doubt]:
    """The strides of a reshape, whether it is a view for all sizes, and if not, when it is surely a copy."""
    if strides is None or 0 in old or dims.product(old) == 1:
        return None, True, []
    axes = [axis for axis, size in enumerate(old) if size != 1]
    if must_be_dense:
        if strides is UNKNOWN:
            return None, False, None
        gap = next(axis for axis in reversed(axes) if strides[axis] != dense(old)[axis])
        return None, False, [unequal(old[gap], 1), unequal(strides[gap], dense(old)[gap])]
    # Where two axes do not follow each other in memory, a new axis must end too. Counted from the inside:
    ends = list(itertools.accumulate(reversed(new), operator.mul))
    steps: dict[Dim, Dim] = {1: 0 if strides is UNKNOWN else strides[axes[-1]]}
    inside: Dim = 1
    for inner, outer in itertools.pairwise(reversed(axes)):
        inside *= old[inner]
        if strides is not UNKNOWN and strides[outer] == strides[inner] * old[inner]:
            continue
        if inside not in ends:
            if strides is UNKNOWN:
                return None, False, None
            apart = [unequal(old[inner], 1), unequal(old[outer], 1), *(unequal(inside, end) for end in ends)]
            return None, False, [*apart, unequal(strides[outer], strides[inner] * old[inner])]
        steps[inside] = 0 if strides is UNKNOWN else strides[outer]
    if strides is UNKNOWN:
        return UNKNOWN, True, []
    result, stride = [], steps[1]
    for size, end in zip(reversed(new), ends):
        result.append(stride)
        stride = steps.get(end, stride * size)
    return tuple(reversed(result)), True, []
