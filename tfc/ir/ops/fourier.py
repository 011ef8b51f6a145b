"""Discrete Fourier transforms. Their `axes` count from the end, and `norm` has NumPy's meaning."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tfc.ir.dims import Dim
from tfc.ir.errors import ArgumentError, DTypeError
from tfc.ir.ops.definition import defop, require, require_kind
from tfc.ir.relations import Relation, at_most, equal
from tfc.ir.types import Axes, TensorType, real_dtype, replace_at

# A transform under one norm is scaled as the transform in the other direction is under the opposite norm.
OPPOSITE_NORMS = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


def half_length(length: Dim) -> Dim:
    """The number of frequencies that determine the spectrum of `length` real values."""
    return length // 2 + 1


def _require_attributes(x: TensorType, axes: Axes, norm: str) -> None:
    valid = 0 < len(set(axes)) == len(axes) and all(-x.rank <= axis < 0 for axis in axes)
    require(valid, "{} are not distinct axes of {}, counted from its end", list(axes), x)
    require(norm in OPPOSITE_NORMS, "{!r} is not one of {}", norm, ", ".join(OPPOSITE_NORMS), error=ArgumentError)


def _are_not_empty(x: TensorType, *, axes: Axes, **_: Any) -> Iterator[Relation]:
    return (at_most(1, x.shape[axis]) for axis in axes)


def _library() -> Any:
    import scipy.fft  # It takes longer to import than all of tfc.

    return scipy.fft


@defop(library=True)
def fft(x: TensorType, *, axes: Axes, inverse: bool, norm: str) -> TensorType:
    """The transform of complex values along `axes`, or its inverse."""
    require_kind(x, "c")
    _require_attributes(x, axes, norm)
    return x


fft.assumes(_are_not_empty)


@fft.reference
def _(x: np.ndarray, *, axes: Axes, inverse: bool, norm: str) -> np.ndarray:
    return (_library().ifftn if inverse else _library().fftn)(x, axes=axes, norm=norm)


@defop(library=True)
def rfft(x: TensorType, *, axes: Axes, norm: str) -> TensorType:
    """The transform of real values, less the frequencies on the last of `axes` that are conjugates of others."""
    require(x.dtype in (np.float32, np.float64), "takes f32 or f64 values, not {}", x, error=DTypeError)
    _require_attributes(x, axes, norm)
    halved = axes[-1] + x.rank
    return TensorType(np.result_type(x.dtype, 1j), replace_at(x.shape, halved, half_length(x.shape[halved])))


rfft.assumes(_are_not_empty)
rfft.reference(lambda x, *, axes, norm: _library().rfftn(x, axes=axes, norm=norm))


@defop(library=True)
def irfft(x: TensorType, *, axes: Axes, length: Dim, norm: str) -> TensorType:
    """The inverse of `rfft`, with `length` values on the last of `axes`.

    That axis is transformed last, and ignores the imaginary parts of the frequencies 0 and `length / 2`.
    """
    require_kind(x, "c")
    _require_attributes(x, axes, norm)
    return TensorType(real_dtype(x.dtype), replace_at(x.shape, axes[-1] + x.rank, length))


@irfft.assumes
def _(x: TensorType, *, axes: Axes, length: Dim, norm: str) -> list[Relation]:
    return [*_are_not_empty(x, axes=axes), at_most(1, length), equal(x.shape[axes[-1]], half_length(length))]


@irfft.reference
def _(x: np.ndarray, *, axes: Axes, length: int, norm: str) -> np.ndarray:
    return _library().irfftn(x, [*(x.shape[axis] for axis in axes[:-1]), length], axes, norm)
