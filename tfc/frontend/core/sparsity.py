"""What the frontend knows of sparse matrices. `tfc.sparse` holds the matrices themselves."""

from __future__ import annotations

import functools
import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any, ClassVar, NamedTuple

# SciPy's operators hand over to the other operand when NumPy takes that for an object.
_OPERATORS = frozenset({"__matmul__", "__mul__", "__truediv__"})


class Pattern(NamedTuple):
    """Where the entries of a sparse matrix lie. It has no derivative: a tangent or a gradient has the same one."""

    indices: Any
    indptr: Any
    # It has no elements. Its first size is the limit of the indices, which can so be symbolic.
    extent: Any


@functools.lru_cache(1 << 10)
def pattern_positions(structure: Any) -> tuple[int, ...]:
    """Those of the leaves of a pytree that belong to a pattern."""
    if structure.type is Pattern:
        return tuple(range(structure.num_leaves))
    positions, start = list[int](), 0
    for child in structure.children():
        positions += (start + i for i in (() if child.is_leaf() else pattern_positions(child)))
        start += child.num_leaves
    return tuple(positions)


class SciPy:
    """The conversions of its matrices, which `tfc.sparse` provides."""

    # The first borrows the arrays of the matrix. The second keeps the values that they have now.
    as_argument: ClassVar[Callable[[Any], Any]]
    as_constant: ClassVar[Callable[[Any], Any]]


def is_scipy_class(cls: type) -> bool:
    """Without importing `scipy.sparse`, which takes long."""
    module = sys.modules.get("scipy.sparse")
    return issubclass(cls, (getattr(module, "sparray", ()), getattr(module, "spmatrix", ())))


def is_scipy_operator_asking(innermost: FrameType | None) -> bool:
    for frame, _ in traceback.walk_stack(innermost):
        if not str(frame.f_globals.get("__name__")).startswith("scipy.sparse._"):
            return False
        if frame.f_code.co_name in _OPERATORS:
            return True
    return False
