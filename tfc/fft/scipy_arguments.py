"""Where SciPy's transforms read their arguments differently from NumPy's."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axis
from tfc.frontend.core.conversion import ArrayLike, as_array, cast
from tfc.frontend.core.sizes import as_dims
from tfc.ir.errors import ArgumentError


def as_signal(a: ArrayLike) -> Array:
    """Integers count as float64, and float16 as float32."""
    x = as_array(a)
    return cast(x, np.result_type(x.dtype, np.float32 if x.dtype.kind in "fc" else np.float64))


def as_sequences(x: Array, s: Any, axes: Any) -> tuple[Any, Any]:
    """`s` and `axes` may each be one integer, and no axis may come twice."""
    if axes is not None:
        axes = [as_axis(axis, x.ndim) for axis in (axes if np.ndim(axes) else [axes])]
        if len(set(axes)) < len(axes):
            raise ArgumentError(f"the axes {axes} are not distinct")
    return None if s is None else as_dims(s), axes
