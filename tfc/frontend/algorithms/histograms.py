"""Counts of samples in bins. They are differentiable in the weights, and a density also in the edges."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tfc.frontend.algorithms.sorting import searchsorted
from tfc.frontend.core.array import Array
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import ArrayLike, as_array, cast, check, result_type
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.sizes import as_dim, as_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.creation import full, linspace
from tfc.frontend.functions.elementwise import isfinite, stop_gradient_of, where
from tfc.frontend.functions.manipulation import expand_dims, ndim, ravel
from tfc.frontend.indexing.keys import At
from tfc.frontend.indexing.selection import segment_sum
from tfc.ir.errors import ArgumentError, ShapeError, UnsupportedError
from tfc.ir.relations import at_most
from tfc.ir.types import INT64, other_axes


@numpy_function
def histogram_bin_edges(a: ArrayLike, bins: Any = 10, range: Any = None) -> Array:
    """The edges of `bins` equal bins, which span `range` or else the samples. A vector `bins` is the edges."""
    if isinstance(bins, str):
        raise UnsupportedError(f"tfc has no rule {bins!r} for the number of bins", "Give that number, or the edges.")
    if ndim(bins):
        edges = as_array(bins)
        edges = conform(edges, edges._type.shape[:1], f"the edges of bins are a vector, not {edges._type}")
        check(~(edges[1:] < edges[:-1]).any(), ArgumentError, "the edges of the bins must rise")
        return edges
    x, count = ravel(a), as_dim(bins)
    x = cast(x, result_type(x, 1.0))
    guard(at_most(1, count), f"a histogram cannot have {count} bins", error=ArgumentError)
    if range is None:
        range = where(x.size == 0, 0, x.min(initial=math.inf)), where(x.size == 0, 1, x.max(initial=-math.inf))
    low, high = range
    check(
        isfinite(low) & isfinite(high) & (low <= high), ArgumentError, "the range of the bins must be finite and rise"
    )
    margin = cast(as_array(low == high), x.dtype) / 2
    edges = linspace(
        as_array(low) - margin, as_array(high) + margin, as_size(count + 1), dtype=result_type(x, low, high)
    )
    check((edges[:-1] < edges[1:]).all(), ArgumentError, f"the range is too narrow for {count} bins")
    return edges


def _equal_bin(bounds: Array, x: Array) -> Array:
    """By a division, which rounding can put one bin off."""
    last, (x, bounds) = bounds.size - 2, (stop_gradient_of(each) for each in (x, bounds))
    low, high = (as_array(bounds[i], float) for i in (0, -1))
    share = (as_array(x, float) / 2 - low / 2) / (high / 2 - low / 2)  # The width itself may overflow.
    guess = cast(where(share > 0, share * (last + 1), 0).clip(0, last), INT64)
    below, above = (At(bounds, guess + side).get(mode="clip") for side in (0, 1))
    return guess - cast(x < below, INT64) + cast((x >= above) & (guess < last), INT64)


def _counts(
    samples: Sequence[Array], edges: Sequence[Array], weights: ArrayLike, density: bool | None, are_equal: bool = False
) -> Array:
    shape, sizes = samples[0]._type.shape, [each.size - 1 for each in edges]
    cells, is_inside = full(shape, 0), full(shape, True)
    for given, bounds, size in zip(samples, edges, sizes):
        x = conform(given, shape, f"the coordinates {samples[0]._type} and {given._type} of a histogram differ")
        # The last bin includes its upper edge.
        cells = cells * size + (_equal_bin(bounds, x) if are_equal else searchsorted(bounds[1:-1], x, "right"))
        is_inside = is_inside & (x >= bounds[0]) & (x <= bounds[-1])
    amounts = full(shape, 1) if weights is None else as_array(weights)
    amounts = conform(amounts, shape, f"a histogram needs one weight for each of {samples[0]._type}")
    total = math.prod(sizes)
    counts = segment_sum(amounts, where(is_inside, cells, total), total, "drop").reshape(sizes)
    if not density:
        return counts
    widths = (expand_dims(as_array(e[1:] - e[:-1], float), other_axes(len(edges), [i])) for i, e in enumerate(edges))
    return counts / math.prod(widths) / counts.sum()


@numpy_function
def histogram(
    a: ArrayLike, bins: Any = 10, range: Any = None, density: bool | None = None, weights: ArrayLike = None
) -> tuple[Array, Array]:
    """The count, or the sum of the weights, in each bin, and the edges of the bins."""
    edges = histogram_bin_edges(a, bins, range)
    return _counts([as_array(a)], [edges], weights, density, not ndim(bins)), edges


@numpy_function
def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Any = None,
    density: bool | None = None,
    weights: ArrayLike = None,
) -> tuple[Array, Array, Array]:
    """`histogram` of points in a plane. `bins` serves both axes, unless it is a pair."""
    samples = [as_array(x), as_array(y)]
    if any(each.ndim != 1 for each in samples):
        raise ShapeError(f"histogram2d takes two vectors, not {samples[0]._type} and {samples[1]._type}")
    is_pair = len(bins) == 2 if isinstance(bins, list | tuple) else ndim(bins) > 0 and bins.shape[0] == 2
    common = result_type(*samples)
    rows, columns = (
        histogram_bin_edges(cast(each, common), bins[i] if is_pair else bins, None if range is None else range[i])
        for i, each in enumerate(samples)
    )
    return as_array(_counts(samples, [rows, columns], weights, density), float), rows, columns
