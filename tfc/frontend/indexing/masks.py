"""From a mask to the positions at which it is true. How many there are depends on the data."""

from __future__ import annotations

import itertools
from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import identity_of
from tfc.frontend.core.conversion import ArrayLike, as_array
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_size
from tfc.frontend.core.trace import current_trace
from tfc.frontend.functions import elementwise
from tfc.frontend.functions.creation import full, iota
from tfc.frontend.functions.manipulation import stack
from tfc.frontend.functions.unmasking import is_same_mask
from tfc.frontend.indexing.gather_scatter import scatter_windows
from tfc.ir.errors import ShapeError
from tfc.ir.ops.indexing import Addressing
from tfc.ir.types import BOOL

_RECENT_MASKS = 4


@numpy_function
def flatnonzero(a: ArrayLike) -> Array:
    """The positions in the flattened array of the elements that are not zero."""
    given, trace = as_array(a), current_trace()
    if given._data is not None:
        return Array(given._known("a mask").reshape(-1).nonzero()[0], device=given._device)
    selections = trace.selections if trace else {}
    recent = itertools.islice(reversed(selections.items()), _RECENT_MASKS)
    identity = next((key for key, (mask, _) in recent if is_same_mask(mask, given)), identity_of(given))
    if identity not in selections:
        mask = as_array(given, BOOL).ravel()
        count = measure(mask.sum(), mask._type.size)
        ranks = where(mask, mask.cumsum() - 1, -1)
        elements = Addressing((), (0,), (0,), 1, (), ())
        selections[identity] = (
            given._snapshot(),
            scatter_windows(full(as_size(count), 0), ranks, iota(mask.size), elements, "set"),
        )
    return selections[identity][1]


@numpy_function
def nonzero(a: ArrayLike) -> tuple[Array, ...]:
    """For each axis, the positions of the elements that are not zero."""
    x = as_array(a)
    if not x.ndim:
        raise ShapeError("nonzero takes no scalar", "Use tfc.atleast_1d(x) first.")
    flat, positions = flatnonzero(x), []
    for size in reversed(x.shape[1:]):
        positions.append(flat % size)
        flat = flat // size
    return (flat, *reversed(positions))


@numpy_function
def argwhere(a: ArrayLike) -> Array:
    """The index of each element that is not zero, as a row."""
    return stack(nonzero(a), 1)


@numpy_function
def where(condition: ArrayLike, x: ArrayLike = None, y: ArrayLike = None, /) -> Any:
    """`x` where `condition` holds and `y` elsewhere. The side that is not chosen adds nothing to a derivative."""
    return nonzero(condition) if x is None and y is None else elementwise.where(condition, x, y)
