"""The one type of the dialect: a tensor with a dtype and symbolic sizes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from tfc.ir import dims
from tfc.ir.dim_text import format_shape
from tfc.ir.dims import Dim, Shape

# On one axis, what a window may leave out of an array and still count as nearly all of it.
_MAX_BORDER = 8
MAX_RANK = 64

Axes: TypeAlias = tuple[int, ...]
Shapes: TypeAlias = tuple[Shape, ...]

BOOL = np.dtype(bool)
INT64 = np.dtype(np.int64)
DTYPES: dict[str, np.dtype] = {
    "bool": BOOL,
    **{f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}") for kind in "iu" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)},
    **{f"c{bits}": np.dtype(f"c{bits // 8}") for bits in (64, 128)},
}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def is_inexact(dtype: np.dtype) -> bool:
    return dtype.kind in "fc"


def real_dtype(dtype: np.dtype) -> np.dtype:
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype


class TensorType(NamedTuple):
    dtype: np.dtype
    shape: Shape

    def __str__(self) -> str:
        return _format(self)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Dim:
        return dims.product(self.shape)

    @property
    def is_static(self) -> bool:
        return all(isinstance(size, int) for size in self.shape)

    def with_dtype(self, dtype: np.dtype) -> TensorType:
        return TensorType(dtype, self.shape)

    def with_shape(self, shape: Iterable[Dim]) -> TensorType:
        return TensorType(self.dtype, tuple(shape))

    def stacked(self, count: Dim) -> TensorType:
        return TensorType(self.dtype, (count, *self.shape))

    def substitute(self, values: Mapping[str, Dim]) -> TensorType:
        return self.with_shape(dims.substitute(size, values) for size in self.shape)


@lru_cache(1 << 12)  # Eager ops word their messages before they know that they will not fail.
def _format(type: TensorType) -> str:
    return f"{DTYPE_NAMES[type.dtype]}[{format_shape(type.shape)}]"


def replace_at(shape: Shape, axis: int, size: Dim) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def other_axes(rank: int, axes: Iterable[int]) -> Axes:
    taken = set(axes)
    return tuple(axis for axis in range(rank) if axis not in taken)


def inverse_permutation(permutation: Iterable[int]) -> Axes:
    return tuple(position for position, _ in sorted(enumerate(permutation), key=lambda pair: pair[1]))


def is_nearly_whole(window: Shape, whole: Shape) -> bool:
    """It must hold at every size, or a write to a part would cost as much as the array."""
    pairs = [(part, size) for part, size in zip(window, whole) if part != size]
    static = [(part, size) for part, size in pairs if isinstance(size, int) and isinstance(part, int)]
    inside, total = (dims.product(pair[side] for pair in static) for side in (0, 1))
    return dims.is_nonnegative(4 * inside - 3 * total) and all(
        (part, size) in static or (not isinstance(part, int) and dims.is_nonnegative(part + _MAX_BORDER - size))
        for part, size in pairs
    )
