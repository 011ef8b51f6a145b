"""Gather and scatter, with StableHLO's dimension numbers. Indices are int64."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tfc.ir import dims
from tfc.ir.dims import Dim, Shape
from tfc.ir.errors import ArgumentError, AxisError, DTypeError
from tfc.ir.ops.definition import defop, require, require_kind, require_same_dtype
from tfc.ir.ops.elementwise import ANY, NUMBER, ORDERED
from tfc.ir.relations import Relation, at_most
from tfc.ir.types import INT64, Axes, TensorType, other_axes

# The names that the fields of `Addressing` have as attributes of each op.
GATHER_NAMES = (
    *("offset_dims", "collapsed_slice_dims", "start_index_map", "index_vector_dim"),
    *("operand_batching_dims", "start_indices_batching_dims"),
)
SCATTER_NAMES = (
    *("update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims", "index_vector_dim"),
    *("input_batching_dims", "scatter_indices_batching_dims"),
)
COMBINES: dict[str, tuple[Any, str]] = {
    "add": (np.add, NUMBER),
    "set": (None, ANY),
    "multiply": (np.multiply, NUMBER),
    "min": (np.minimum, ORDERED),
    "max": (np.maximum, ORDERED),
}


class Addressing(NamedTuple):
    """How windows of an operand lie in a tensor of windows: the result of a gather, or the updates of a scatter.

    Both ops have the same six fields under other names, which is why each transposes to the other.
    """

    window_axes: Axes  # Of the windows: those that run within one. The others follow the indices' axes.
    dropped_axes: Axes  # Of the operand: those on which a window has one element, and no axis.
    start_axes: Axes  # Of the operand: those that the components of an index vector are starts on.
    vector_axis: int  # Of the indices: the one that holds the index vectors. One past the last means scalars.
    operand_batch: Axes  # Of the operand, and of the indices: pairs of axes that are walked together.
    indices_batch: Axes

    @classmethod
    def of(cls, attributes: dict[str, Any]) -> Addressing:
        return cls(*(attributes[name] for name in (GATHER_NAMES if "offset_dims" in attributes else SCATTER_NAMES)))

    def named(self, names: tuple[str, ...]) -> dict[str, Any]:
        return dict(zip(names, self))

    def spanned_axes(self, operand_rank: int) -> Axes:
        """The operand's axes that `window_axes` stand for."""
        return other_axes(operand_rank, self.dropped_axes + self.operand_batch)

    def position_axes(self, indices_rank: int) -> Axes:
        """The indices' axes that count windows."""
        return other_axes(indices_rank, [self.vector_axis])

    def windows_shape(self, indices: Shape, slice_sizes: Shape) -> Shape:
        within = [slice_sizes[axis] for axis in self.spanned_axes(len(slice_sizes))]
        positions = [indices[axis] for axis in self.position_axes(len(indices))]
        rank = len(within) + len(positions)
        sizes = dict(zip(self.window_axes + other_axes(rank, self.window_axes), within + positions))
        return tuple(sizes[axis] for axis in range(rank))

    def slice_sizes(self, operand_rank: int, windows: Shape) -> Shape:
        sizes = dict(zip(self.spanned_axes(operand_rank), (windows[axis] for axis in self.window_axes)))
        return tuple(sizes.get(axis, 1) for axis in range(operand_rank))

    def last_starts(self, operand: Shape, slice_sizes: Shape) -> list[Dim]:
        """For each component, the largest start at which a window fits."""
        return [operand[axis] - slice_sizes[axis] for axis in self.start_axes]

    def check(self, x: TensorType, indices: TensorType, names: tuple[str, ...]) -> None:
        window, dropped, starts, vector, operand_batch, indices_batch = names
        require(indices.dtype == INT64, "the indices are {}, not int64", indices, error=DTypeError)
        in_range = 0 <= self.vector_axis <= indices.rank
        require(in_range, "{} is {}, which is no axis of {}", vector, self.vector_axis, indices, error=AxisError)
        rank = len(self.window_axes) + len(self.position_axes(indices.rank))
        ranks = {window: rank, dropped: x.rank, starts: x.rank, operand_batch: x.rank, indices_batch: indices.rank}
        for name, axes in self.named(names).items():
            if name != vector:
                in_range = all(0 <= axis < ranks[name] for axis in axes)
                require(in_range, "{} {} has an axis outside 0..{}", name, list(axes), ranks[name] - 1, error=AxisError)
                require(len(set(axes)) == len(axes), "{} {} repeats an axis", name, list(axes), error=AxisError)
                is_sorted = name in (starts, indices_batch) or list(axes) == sorted(axes)
                require(is_sorted, "{} {} is not sorted", name, list(axes))
        for name, axes in ((dropped, self.dropped_axes), (starts, self.start_axes)):
            require(set(axes).isdisjoint(self.operand_batch), "{} and {} share an axis", name, operand_batch)
        require(self.vector_axis not in self.indices_batch, "{} holds {}", indices_batch, vector)
        is_covered = len(self.window_axes) == len(self.spanned_axes(x.rank))
        require(is_covered, "{}, {} and {} must have one entry for each axis of {}", window, dropped, operand_batch, x)
        components = indices.shape[self.vector_axis] if self.vector_axis < indices.rank else 1
        message = "{} has {} entries, for index vectors of {}"
        require(components == len(self.start_axes), message, starts, len(self.start_axes), components)
        same = [x.shape[axis] for axis in self.operand_batch] == [indices.shape[axis] for axis in self.indices_batch]
        require(same, "the sizes of {} of {} and of {} of {} differ", operand_batch, x, indices_batch, indices)

    def coordinates(self, operand: Any, indices: np.ndarray, slice_sizes: Any) -> tuple[tuple[Any, ...], np.ndarray]:
        """NumPy's index of every element, and whether its window fits: windows' positions first, then their axes."""
        vectors = np.moveaxis(indices, self.vector_axis, 0) if self.vector_axis < indices.ndim else indices[None]
        spanned, positions = self.spanned_axes(len(operand)), self.position_axes(indices.ndim)
        extents = [*vectors.shape[1:], *(slice_sizes[axis] for axis in spanned)]
        grid = np.indices(extents, sparse=True)
        index: list[Any] = [0] * len(operand)
        for axis, counter in zip(spanned, grid[len(positions) :]):
            index[axis] = counter
        for axis, partner in zip(self.operand_batch, self.indices_batch):
            index[axis] = grid[positions.index(partner)]
        fits = np.ones(extents, bool)
        for axis, starts, last in zip(self.start_axes, vectors, self.last_starts(operand, slice_sizes)):
            starts = starts.reshape(starts.shape + (1,) * len(spanned))
            index[axis] = index[axis] + np.clip(starts, 0, dims.estimate(last))
            fits &= (starts >= 0) & (starts <= last)
        return tuple(np.broadcast_to(each, fits.shape) for each in index), fits

    def positions_first(self, windows_rank: int) -> Axes:
        return other_axes(windows_rank, self.window_axes) + self.window_axes


def _windows_fit(addressing: Addressing, x: TensorType, slice_sizes: Shape) -> Iterator[Relation]:
    return (at_most(slice_sizes[axis], x.shape[axis]) for axis in addressing.spanned_axes(x.rank))


@defop()
def gather(
    x: TensorType,
    indices: TensorType,
    *,
    offset_dims: Axes,
    collapsed_slice_dims: Axes,
    start_index_map: Axes,
    index_vector_dim: int,
    operand_batching_dims: Axes,
    start_indices_batching_dims: Axes,
    slice_sizes: Shape,
) -> TensorType:
    """A window of `x` for each index vector, whose starts are clamped so that it fits. An empty `x` gives zeros."""
    addressing = Addressing.of(locals())
    addressing.check(x, indices, GATHER_NAMES)
    require(len(slice_sizes) == x.rank, "slice_sizes has {} entries, for {}", len(slice_sizes), x)
    for axis in collapsed_slice_dims + operand_batching_dims:
        require(slice_sizes[axis] == 1, "slice_sizes must be 1 on axis {}, which the result lacks", axis)
    return x.with_shape(addressing.windows_shape(indices.shape, slice_sizes))


gather.assumes(lambda x, indices, **numbers: _windows_fit(Addressing.of(numbers), x, numbers["slice_sizes"]))


@gather.reference
def _(x: np.ndarray, indices: np.ndarray, *, slice_sizes: Shape, **numbers: Any) -> np.ndarray:
    addressing = Addressing.of(numbers)
    index, fits = addressing.coordinates(x.shape, indices, slice_sizes)
    windows = np.broadcast_to(x[index] if x.size else x.dtype.type(0), fits.shape)
    return windows.transpose(np.argsort(addressing.positions_first(windows.ndim)))


@defop()
def scatter(
    x: TensorType,
    indices: TensorType,
    updates: TensorType,
    *,
    update_window_dims: Axes,
    inserted_window_dims: Axes,
    scatter_dims_to_operand_dims: Axes,
    index_vector_dim: int,
    input_batching_dims: Axes,
    scatter_indices_batching_dims: Axes,
    combine: str,
) -> TensorType:
    """`x`, combined with each window of `updates` in the order of the indices. One that does not fit is dropped."""
    addressing = Addressing.of(locals())
    addressing.check(x, indices, SCATTER_NAMES)
    require(combine in COMBINES, "combine is {!r}, not one of {}", combine, ", ".join(COMBINES), error=ArgumentError)
    require_kind(x, COMBINES[combine][1])
    require_same_dtype(x, updates)
    rank = len(update_window_dims) + len(addressing.position_axes(indices.rank))
    require(updates.rank == rank, "the updates are {}, and the indices and windows give {} axes", updates, rank)
    expected = addressing.windows_shape(indices.shape, addressing.slice_sizes(x.rank, updates.shape))
    require(updates.shape == expected, "the updates are {}, and the indices {} need {}", updates, indices, expected)
    return x


@scatter.assumes
def _(x: TensorType, indices: TensorType, updates: TensorType, **numbers: Any) -> Iterator[Relation]:
    addressing = Addressing.of(numbers)
    return _windows_fit(addressing, x, addressing.slice_sizes(x.rank, updates.shape))


@scatter.reference
def _(x: np.ndarray, indices: np.ndarray, updates: np.ndarray, *, combine: str, **numbers: Any) -> np.ndarray:
    addressing, result = Addressing.of(numbers), x.flatten()
    if not x.size:
        return x
    index, fits = addressing.coordinates(x.shape, indices, addressing.slice_sizes(x.ndim, updates.shape))
    places = np.broadcast_to(np.ravel_multi_index(index, x.shape) if index else 0, fits.shape)[fits]
    values = updates.transpose(addressing.positions_first(updates.ndim))[fits]
    if combine == "set":
        result[places] = values
    else:
        COMBINES[combine][0].at(result, places, values)
    return result.reshape(x.shape)
