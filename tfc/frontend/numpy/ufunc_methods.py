"""`reduce` and `accumulate` of NumPy's ufuncs, as in `np.maximum.accumulate(x)`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import ArrayLike
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.functions import reductions
from tfc.frontend.functions.elementwise import maximum, minimum, stop_gradient_of, where
from tfc.frontend.functions.manipulation import along_one_axis
from tfc.frontend.indexing.selection import take_along_axis
from tfc.frontend.transforms.loops import while_loop


def _running_extremum(extremum: Callable[..., Array], a: ArrayLike, axis: int) -> Array:
    """The derivative of each result goes to the latest element that has its value."""
    x, axis = along_one_axis(a, axis)
    values, positions = stop_gradient_of(x), reductions.positions_along(x, axis)

    def look_twice_as_far(state: tuple[Array, Array]) -> tuple[Array, Array]:
        reach, best = state
        earlier = take_along_axis(best, maximum(positions - reach, 0), axis, mode="clip")
        own, other = (take_along_axis(values, each, axis, mode="clip") for each in (best, earlier))
        return 2 * reach, where((extremum(own, other) == own) | (own != own), best, earlier)

    _, best = while_loop(lambda state: state[0] < x.shape[axis], look_twice_as_far, (1, positions))
    return take_along_axis(x, best, axis, mode="clip")


_METHODS: dict[str, Callable[..., Array]] = {
    "add.reduce": reductions.sum,
    "multiply.reduce": reductions.prod,
    "maximum.reduce": reductions.max,
    "minimum.reduce": reductions.min,
    "logical_and.reduce": reductions.all,
    "logical_or.reduce": reductions.any,
    "add.accumulate": reductions.cumsum,
    "multiply.accumulate": reductions.cumprod,
    "maximum.accumulate": partial(_running_extremum, maximum),
    "minimum.accumulate": partial(_running_extremum, minimum),
}
for _name, _function in _METHODS.items():
    numpy_function(_function, _name)
