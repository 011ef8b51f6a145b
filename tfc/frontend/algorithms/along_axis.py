"""Applying a function of vectors along an axis."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axis
from tfc.frontend.core.conversion import ArrayLike, as_array
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.functions.manipulation import moveaxis
from tfc.frontend.transforms.vmap import vmap


@numpy_function
def apply_along_axis(func1d: Callable[..., Any], axis: int, arr: ArrayLike, *args: Any, **kwargs: Any) -> Array:
    """`func1d` of each vector along an axis, with the axes of its result in that place. `vmap` traces it once."""
    x = as_array(arr)
    axis = as_axis(axis, x.ndim)

    def function(vector: Array) -> Array:
        return as_array(func1d(vector, *args, **kwargs))

    mapped: Callable[[Array], Array] = function
    for _ in range(x.ndim - 1):
        mapped = vmap(mapped)
    result = mapped(moveaxis(x, axis, -1))
    own = range(x.ndim - 1, result.ndim)
    return moveaxis(result, own, range(axis, axis + len(own)))
