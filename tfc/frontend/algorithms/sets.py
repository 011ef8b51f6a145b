"""Distinct elements, and arrays as sets. The sizes of the results depend on the data."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.algorithms.sorting import argsort, lexsort, sort
from tfc.frontend.core.array import Array
from tfc.frontend.core.conforming import with_shape
from tfc.frontend.core.conversion import ArrayLike, as_array, cast
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.functions.creation import full, iota, zeros
from tfc.frontend.functions.manipulation import along_one_axis, concatenate, merged_last, ravel, window
from tfc.frontend.indexing.masks import flatnonzero
from tfc.frontend.indexing.selection import take
from tfc.ir.types import BOOL, INT64, other_axes


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


class _Groups:
    """Equal elements of a vector, or equal rows of a matrix, numbered in sorted order."""

    def __init__(self, items: Array, equal_nan: bool) -> None:
        is_vector = items.ndim == 1
        self.order = argsort(items) if is_vector else lexsort([iota(items.shape[0]), *items.T[::-1]])
        ordered = take(items, self.order, 0, mode="clip")
        later, earlier = ordered[1:], ordered[:-1]
        differs = (later != earlier) & ~((later != later) & (earlier != earlier) & (equal_nan and is_vector))
        starts = [full(self.order[:1].shape, True), differs if is_vector else differs.any(1)]
        self.is_first = with_shape(concatenate(starts), self.order._type.shape)

    def numbers(self) -> Array:
        """The group of each item, in the order that the items were given."""
        return zeros(self.order.shape, INT64).at[self.order].set(self.is_first.cumsum() - 1, mode="drop")


@numpy_function
def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
) -> Any:
    """The distinct elements, or slices along `axis`, sorted. The derivative of each goes to its first occurrence."""
    given = as_array(ar)
    x, along = along_one_axis(given, axis)
    groups = _Groups(x if x.ndim == 1 else merged_last(x, other_axes(x.ndim, [along])), equal_nan)
    firsts = take(groups.order, flatnonzero(groups.is_first), mode="clip")
    results = [take(x, firsts, along, mode="clip")]
    if return_index:
        results.append(firsts)
    if return_inverse:
        results.append(with_shape(groups.numbers(), given._type.shape) if axis is None else groups.numbers())
    if return_counts:
        results.append(zeros(firsts.shape, INT64).at[groups.is_first.cumsum() - 1].add(1, mode="drop"))
    return results[0] if len(results) == 1 else tuple(results)


@numpy_function
def unique_all(x: ArrayLike, /) -> UniqueAllResult:
    """Every result of `unique`, with each NaN distinct."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


@numpy_function
def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    """`unique_values`, and how often each occurs."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


@numpy_function
def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    """`unique_values`, and the position among them of each element."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


@numpy_function
def unique_values(x: ArrayLike, /) -> Array:
    """The distinct elements, sorted, with each NaN distinct."""
    return unique(x, equal_nan=False)


@numpy_function
def isin(element: ArrayLike, test_elements: ArrayLike, assume_unique: bool = False, invert: bool = False) -> Array:
    """Whether each element is among `test_elements`. `assume_unique` is a promise that changes no result."""
    x, members = as_array(element), ravel(test_elements)
    count, parts = x._type.size, [ravel(x), members]
    if {x.dtype.kind, members.dtype.kind} == {"i", "u"}:
        # A float64 would confuse large integers, so the bits are compared, and the sign beside them.
        parts = [concatenate([cast(z, np.dtype("u8"))[:, None], (z < 0)[:, None]], 1) for z in parts]
    numbers = _Groups(concatenate(parts), equal_nan=False).numbers()
    has_member = zeros(numbers.shape, BOOL).at[window(numbers, 0, count, members._type.size)].set(True, mode="drop")
    found = with_shape(take(has_member, window(numbers, 0, 0, count), mode="clip"), x._type.shape)
    return ~found if invert else found


def _as_set(a: ArrayLike, assume_unique: bool) -> Array:
    return ravel(a) if assume_unique else unique(a)


@numpy_function
def union1d(ar1: ArrayLike, ar2: ArrayLike) -> Array:
    """The elements of either array, sorted."""
    return unique(concatenate([ar1, ar2], None))


@numpy_function
def intersect1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    """The elements that both arrays have, sorted."""
    both = sort(concatenate([_as_set(ar1, assume_unique), _as_set(ar2, assume_unique)]))
    return both[:-1][both[1:] == both[:-1]]


@numpy_function
def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    """The elements of the first array that the second lacks."""
    x = _as_set(ar1, assume_unique)
    return x[isin(x, ar2, invert=True)]


@numpy_function
def setxor1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: bool = False) -> Array:
    """The elements that just one of the arrays has, sorted."""
    return sort(concatenate([setdiff1d(ar1, ar2, assume_unique), setdiff1d(ar2, ar1, assume_unique)]))
