"""How special functions take their operands."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.broadcasting import broadcast_together
from tfc.frontend.core.conversion import ArrayLike, as_array, cast, promote
from tfc.ir import ops
from tfc.ir.errors import DTypeError
from tfc.ir.types import is_inexact

FLOAT64 = np.dtype(np.float64)


def inexact(a: ArrayLike) -> Array:
    x = as_array(a)
    return x if is_inexact(x.dtype) else cast(x, FLOAT64)


def in_double(name: str, formula: Callable[..., Array], *operands: ArrayLike) -> Array:
    """A formula of real numbers. It runs in float64 whatever their dtype, and so do its derivatives."""
    arrays = [inexact(x) for x in broadcast_together(name, promote(*operands))]
    dtype = arrays[0].dtype
    if dtype.kind == "c":
        raise DTypeError(f"{name} takes real numbers, not {dtype}")
    return cast(formula(*(cast(x, FLOAT64) for x in arrays)), dtype)


def apply(op: ops.Op, *operands: ArrayLike) -> Array:
    return in_double(op.name, lambda *arrays: bind(op, *arrays), *operands)
