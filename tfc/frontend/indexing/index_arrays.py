"""Functions that make indices, or convert between flat positions and positions on each axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import ArrayLike, DTypeLike, as_array, check
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.sizes import as_shape, as_size
from tfc.frontend.functions.creation import iota, meshgrid, tri
from tfc.frontend.functions.manipulation import stack
from tfc.frontend.indexing.bounds import as_index_array, as_indices, check_mode
from tfc.frontend.indexing.masks import flatnonzero, nonzero
from tfc.ir.dims import Shape, product
from tfc.ir.errors import ArgumentError, ShapeError
from tfc.ir.types import BOOL


@numpy_function
def ix_(*args: ArrayLike) -> tuple[Array, ...]:
    """Indices that select every combination of these positions, or masks."""
    vectors = [as_index_array(each) for each in args]
    if stray := [x for x in vectors if x.ndim != 1]:
        raise ShapeError(f"ix_ takes vectors, not {stray[0]._type}")
    return meshgrid(*(flatnonzero(x) if x.dtype == BOOL else x for x in vectors), indexing="ij", sparse=True)


def indices(dimensions: Sequence[Any], dtype: DTypeLike = int, sparse: bool = False) -> Any:
    """For each axis of a grid, the position of each element on it."""
    grids = meshgrid(*(as_array(iota(size), dtype) for size in dimensions), indexing="ij", sparse=sparse)
    return grids if sparse else stack(grids)


def diag_indices(n: Any, ndim: int = 2) -> tuple[Array, ...]:
    """The index of the main diagonal."""
    return (iota(n),) * ndim


def tril_indices(n: Any, k: Any = 0, m: Any = None) -> tuple[Array, ...]:
    """The index of what `tril` keeps."""
    return nonzero(tri(n, m, k, bool))


def triu_indices(n: Any, k: Any = 0, m: Any = None) -> tuple[Array, ...]:
    """The index of what `triu` keeps."""
    return nonzero(~tri(n, m, k - 1, bool))


def _matrix_sizes(arr: ArrayLike) -> tuple[Any, ...]:
    if (x := as_array(arr)).ndim != 2:
        raise ShapeError(f"{x._type} is not a matrix")
    return x.shape


@numpy_function
def tril_indices_from(arr: ArrayLike, k: Any = 0) -> tuple[Array, ...]:
    """`tril_indices` for a matrix."""
    rows, columns = _matrix_sizes(arr)
    return tril_indices(rows, k, columns)


@numpy_function
def triu_indices_from(arr: ArrayLike, k: Any = 0) -> tuple[Array, ...]:
    """`triu_indices` for a matrix."""
    rows, columns = _matrix_sizes(arr)
    return triu_indices(rows, k, columns)


@numpy_function
def diag_indices_from(arr: ArrayLike) -> tuple[Array, ...]:
    """`diag_indices` for an array whose axes are equally long."""
    x = as_array(arr)
    conform(x, x._type.shape[:1] * max(x.ndim, 2) or (0, 0), f"{x._type} has no main diagonal")
    return diag_indices(x.shape[0], x.ndim)


def _strides(shape: Shape, order: str) -> list[Any]:
    if order not in ("C", "F"):
        raise ArgumentError(f"order is {order!r}", 'Use "C" or "F".')
    return [as_size(product(shape[i + 1 :] if order == "C" else shape[:i])) for i in range(len(shape))]


@numpy_function
def unravel_index(indices: ArrayLike, shape: Any, order: str = "C") -> tuple[Array, ...]:
    """The position on each axis, from flat positions."""
    flat, sizes = as_indices(indices), as_shape(shape)
    is_inside = ((flat >= 0) & (flat < as_size(product(sizes)))).all()
    check(is_inside, ArgumentError, f"a flat position is out of range for the shape {sizes}")
    return tuple(flat // stride % as_size(size) for stride, size in zip(_strides(sizes, order), sizes))


@numpy_function
def ravel_multi_index(multi_index: Sequence[ArrayLike], dims: Any, mode: Any = "raise", order: str = "C") -> Array:
    """Flat positions, from the position on each axis. `mode` may also be "wrap" or "clip", or one for each axis."""
    sizes, flat = as_shape(dims), as_array(0)
    modes = [mode] * len(sizes) if isinstance(mode, str) else mode
    if not len(multi_index) == len(modes) == len(sizes):
        raise ShapeError(f"ravel_multi_index needs an index and a mode for each axis of the shape {sizes}")
    for index, size, stride, how in zip(multi_index, map(as_size, sizes), _strides(sizes, order), modes):
        check_mode(how, "raise", "wrap", "clip")
        places = as_indices(index)
        places = places % size if how == "wrap" else places.clip(0, size - 1) if how == "clip" else places
        check(((places >= 0) & (places < size)).all(), ArgumentError, f"an index is out of range for the shape {sizes}")
        flat = flat + places * stride
    return flat
