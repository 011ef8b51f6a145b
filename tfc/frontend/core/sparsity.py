"""What the frontend knows of sparse matrices. `tfc.sparse` holds the matrices themselves."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any, ClassVar

# SciPy's operators hand over to the other operand when NumPy takes that for an object.
_OPERATORS = frozenset({"__matmul__", "__mul__", "__truediv__"})


class SciPy:
    """The conversions of its matrices, which `tfc.sparse` provides."""

    # The first borrows the arrays of the matrix. The second keeps the values that they have now.
    as_argument: ClassVar[Callable[[Any], Any]]
    as_constant: ClassVar[Callable[[Any], Any]]
    own_class: ClassVar[type]


def is_scipy_class(cls: type) -> bool:
    """Without importing `scipy.sparse`, which takes long."""
    module = sys.modules.get("scipy.sparse")
    return issubclass(cls, (getattr(module, "sparray", ()), getattr(module, "spmatrix", ())))


def is_scipy_operator(x: object) -> bool:
    return isinstance(x, getattr(sys.modules.get("scipy.sparse.linalg"), "LinearOperator", ()))


def is_scipy_operator_asking(innermost: FrameType | None) -> bool:
    for frame, _ in traceback.walk_stack(innermost):
        if not str(frame.f_globals.get("__name__")).startswith("scipy.sparse._"):
            return False
        if frame.f_code.co_name in _OPERATORS:
            return True
    return False
