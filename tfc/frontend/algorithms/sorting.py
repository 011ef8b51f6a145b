"""Sorting, and searching what is sorted."""

from __future__ import annotations

from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axis
from tfc.frontend.core.bind import bind
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import ArrayLike, as_array, check, promote
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.sizes import as_dim, as_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.creation import zeros
from tfc.frontend.functions.elementwise import imag, isnan, real, stop_gradient_of, where
from tfc.frontend.functions.manipulation import along_one_axis, flip, window
from tfc.frontend.functions.reductions import positions_along
from tfc.frontend.indexing.gather_scatter import gather_windows
from tfc.frontend.indexing.selection import as_count, as_integer_array, take_along_axis
from tfc.frontend.transforms.loops import while_loop
from tfc.ir import ops
from tfc.ir.errors import ArgumentError, ShapeError
from tfc.ir.ops.indexing import Addressing
from tfc.ir.relations import at_most
from tfc.ir.types import INT64

_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")


def _sorted_by(keys: Array, values: Array, axis: int) -> Array:
    if keys.dtype.kind != "c":
        return bind(ops.sort_by, keys, values, axis=axis)
    # NumPy's order: by which parts are NaN, then by the real part, then by the imaginary part.
    # Stable sorts give it, from the least significant key up.
    for key_of in (imag, real, _nan_parts):
        key = key_of(keys)
        keys, values = _sorted_by(key, keys, axis), _sorted_by(key, values, axis)
    return values


def _nan_parts(z: Array) -> Array:
    return 2 * isnan(z.real) + isnan(z.imag)


def _ordered(keys: Array, values: Array, axis: int, kind: str | None, descending: bool) -> Array:
    if kind not in _KINDS:
        raise ArgumentError(f"kind is {kind!r}", "Leave it out: every sort is stable.")
    if descending:  # Reversed twice, ties keep their order.
        return flip(_sorted_by(flip(keys, axis), flip(values, axis), axis), axis)
    return _sorted_by(keys, values, axis)


@numpy_function
def sort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Array:
    """The elements in order, with NaN as the largest. The sort is always stable."""
    x, axis = along_one_axis(a, axis)
    return _ordered(x, x, axis, kind, descending)


@numpy_function
def argsort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Array:
    """The positions that sort the elements. The sort is always stable."""
    x, axis = along_one_axis(a, axis)
    return _ordered(x, positions_along(x, axis), axis, kind, descending)


@numpy_function
def lexsort(keys: Any, axis: int = -1) -> Array:
    """The positions that sort by the last key, with ties broken by the keys before it."""
    columns = [as_array(key) for key in keys]
    if not columns:
        raise ArgumentError("lexsort needs at least one key")
    first, order = columns[0]._type, argsort(columns[0], axis)
    for column in columns[1:]:
        key = conform(column, first.shape, f"lexsort: the shapes of the keys {first} and {column._type} differ")
        order = _sorted_by(take_along_axis(key, order, axis, mode="clip"), order, as_axis(axis, first.rank))
    return order


def _partitioned(a: ArrayLike, kth: ArrayLike, axis: int | None) -> tuple[Array, int]:
    x, axis = along_one_axis(a, axis)
    places, length = as_integer_array("partition", kth), x.shape[axis]
    is_inside = ((places >= -length) & (places < length)).all() | (x.size == 0)
    check(is_inside, ArgumentError, f"kth is out of range for axis {axis} of {x._type}")
    return x, axis


@numpy_function
def partition(a: ArrayLike, kth: ArrayLike, axis: int | None = -1) -> Array:
    """The `kth` element in its sorted place, between the smaller and the larger ones. It sorts them all."""
    return sort(*_partitioned(a, kth, axis))


@numpy_function
def argpartition(a: ArrayLike, kth: ArrayLike, axis: int | None = -1) -> Array:
    """The positions that `partition` takes its elements from."""
    return argsort(*_partitioned(a, kth, axis))


def top_k(x: ArrayLike, k: Any, axis: int = -1) -> tuple[Array, Array]:
    """The `k` largest elements along an axis, largest first, and their positions. Ties keep their order."""
    array, count = as_array(x), as_count(k, "k")
    axis = as_axis(axis, array.ndim)
    guard(
        at_most(as_dim(count), array._type.shape[axis]),
        f"top_k: k is {count}, more than axis {axis} of {array._type} has",
    )
    positions = window(argsort(array, axis, descending=True), axis, 0, as_dim(count))
    return take_along_axis(array, positions, axis, mode="clip"), positions


@numpy_function
def searchsorted(a: ArrayLike, v: ArrayLike, side: str = "left", sorter: ArrayLike = None) -> Array:
    """Where each of `v` would go in the sorted vector `a`."""
    if side not in ("left", "right"):
        raise ArgumentError(f"side is {side!r}", 'Use "left" or "right".')
    table, values = map(stop_gradient_of, promote(as_array(a), as_array(v)))
    if table.ndim != 1:
        raise ShapeError(f"searchsorted searches a vector, not {table._type}")
    (length,) = table._type.shape
    if sorter is not None:
        table = table[
            conform(as_integer_array("sorter", sorter), (length,), f"sorter must be as long as {table._type}")
        ]

    def halve(state: tuple[Any, Array]) -> tuple[Any, Array]:
        """Each answer lies between `found` and `found + width`."""
        width, found = state
        step = width - width // 2
        # It is in range, so it needs neither wrapping nor a check.
        probe = gather_windows(table, found + (step - 1), Addressing((), (0,), (0,), found.ndim, (), ()), (1,))
        is_past = _sorts_before(probe, values) if side == "left" else ~_sorts_before(values, probe)
        return width // 2, where(is_past, found + step, found)

    if not isinstance(length, int):
        return while_loop(lambda state: state[0] > 0, halve, (as_size(length), zeros(values.shape, INT64)))[1]
    # From a scalar, so that the first steps do not fold into constants as large as the values.
    state = length, zeros(() if length else values.shape, INT64)
    while state[0]:
        state = halve(state)
    return state[1]


def _sorts_before(x: Array, y: Array) -> Array:
    return (x < y) | ((y != y) & (x == x))


@numpy_function
def digitize(x: ArrayLike, bins: ArrayLike, right: bool = False) -> Array:
    """The bin of each element. The edges `bins` rise or fall."""
    edges = as_array(bins)
    if edges.ndim != 1:
        raise ShapeError(f"digitize takes a vector of edges, not {edges._type}")
    rises, falls = ~_sorts_before(edges[1:], edges[:-1]).any(), ~_sorts_before(edges[:-1], edges[1:]).any()
    check(rises | falls, ArgumentError, "digitize: the edges must rise throughout, or fall throughout")
    found = searchsorted(where(rises, edges, flip(edges)), x, "left" if right else "right")
    return where(rises, found, edges.size - found)
