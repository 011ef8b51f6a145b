"""The discrete cosine and sine transforms, with SciPy's names. Each is a Fourier transform of twice the length."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfc.fft.fourier import as_lengths, checked_norm, fft, irfft, plan_of, resized, rfft
from tfc.fft.scipy_arguments import as_sequences, as_signal
from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.conversion import ArrayLike, as_array, cast
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.creation import iota
from tfc.frontend.functions.elementwise import exp, sqrt, where
from tfc.frontend.functions.manipulation import concatenate, flip, moveaxis, window
from tfc.frontend.functions.padding import pad
from tfc.ir import ops
from tfc.ir.dims import Dim
from tfc.ir.errors import ArgumentError
from tfc.ir.ops.fourier import OPPOSITE_NORMS
from tfc.ir.relations import at_most

_INVERSE_TYPES = {1: 1, 2: 3, 3: 2, 4: 4}


def _part(x: Array, start: Dim, length: Dim) -> Array:
    return window(x, x.ndim - 1, start, length)


def _turns(x: Array, sign: int, offset: float = 0.0) -> Array:
    """`exp(sign * i pi (j + offset) / 2n)` for each position `j` of a line."""
    n = x.shape[-1]
    return cast(exp((iota(n) + offset) / as_array(n) * (sign * 0.5j * math.pi)), np.result_type(x.dtype, 1j))


def _alternating(x: Array) -> Array:
    return where(iota(x.shape[-1]) & 1 == 1, -x, x)


def _cosine(x: Array, type: int, orthogonalize: bool) -> Array:
    """Of real lines along the last axis, without a norm."""
    (*_, n), size = x._type.shape, x.shape[-1]
    is_end = (iota(n) == 0) | (iota(n) == size - 1) if type == 1 else iota(n) == 0
    if orthogonalize and type in (1, 3):
        x = where(is_end, x * math.sqrt(2), x)
    if type == 1:
        guard(at_most(2, n), f"a cosine transform of type 1 needs at least two points, and its length is {n}")
        y = rfft(concatenate([x, flip(_part(x, 1, n - 2), -1)], axis=-1)).real
    elif type == 2:
        y = 2 * (_part(rfft(x, 2 * size), 0, n) * _turns(x, -1)).real
    elif type == 3:
        y = _part(irfft(x * _turns(x, 1), 2 * size, norm="forward"), 0, n)
    else:
        y = 2 * (_part(fft(x * _turns(x, -1), 2 * size), 0, n) * _turns(x, -1, 0.5)).real
    return where(is_end, y * math.sqrt(0.5), y) if orthogonalize and type in (1, 2) else y


def _sine(x: Array, type: int, orthogonalize: bool) -> Array:
    if type == 1:
        shifted = pad(x, [*[(0, 0)] * (x.ndim - 1), (1, x.shape[-1] + 1)])
        return -2 * _part(rfft(shifted), 1, x._type.shape[-1]).imag
    if type == 2:
        return flip(_cosine(_alternating(x), type, orthogonalize), -1)
    return _alternating(_cosine(flip(x, -1), type, orthogonalize))


def _of_lines(x: Array, is_sine: bool, type: int, norm: str, orthogonalize: bool) -> Array:
    if x.dtype.kind == "c":
        return bind(ops.complex, *(_of_lines(part, is_sine, type, norm, orthogonalize) for part in (x.real, x.imag)))
    y = (_sine if is_sine else _cosine)(x, type, orthogonalize)
    period = as_array(2 * (x.shape[-1] + (0 if type != 1 else 1 if is_sine else -1)), np.float64)
    return y if norm == "backward" else y / cast(sqrt(period) if norm == "ortho" else period, y.dtype)


def _transform(
    a: ArrayLike, type: int, s: Any, axes: Any, norm: str | None, orthogonalize: Any, is_sine: bool, inverse: bool
) -> Array:
    if type not in (1, 2, 3, 4):
        raise ArgumentError(f"the type of a cosine or sine transform is 1, 2, 3 or 4, not {type!r}")
    x, norm = as_signal(a), checked_norm(norm)
    orthogonalize = norm == "ortho" if orthogonalize is None else bool(orthogonalize)
    if inverse:
        type, norm = _INVERSE_TYPES[type], OPPOSITE_NORMS[norm]
    plan = plan_of(x, *as_sequences(x, s, axes))
    x = resized(x, plan)
    for axis, _ in plan:
        x = moveaxis(_of_lines(moveaxis(x, axis, -1), is_sine, type, norm, orthogonalize), -1, axis)
    return x


def dct(
    x: ArrayLike,
    type: int = 2,
    n: Any = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """The cosine transform of type 1, 2, 3 or 4 along one axis, which is first cut or padded to the length `n`."""
    return _transform(x, type, as_lengths(n), [axis], norm, orthogonalize, is_sine=False, inverse=False)


def idct(
    x: ArrayLike,
    type: int = 2,
    n: Any = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """The inverse of `dct`."""
    return _transform(x, type, as_lengths(n), [axis], norm, orthogonalize, is_sine=False, inverse=True)


def dctn(
    x: ArrayLike,
    type: int = 2,
    s: Any = None,
    axes: Any = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    orthogonalize: bool | None = None,
) -> Array:
    """`dct` along `axes`, or along all."""
    return _transform(x, type, s, axes, norm, orthogonalize, is_sine=False, inverse=False)


def idctn(
    x: ArrayLike,
    type: int = 2,
    s: Any = None,
    axes: Any = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """The inverse of `dctn`."""
    return _transform(x, type, s, axes, norm, orthogonalize, is_sine=False, inverse=True)


def dst(
    x: ArrayLike,
    type: int = 2,
    n: Any = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """The sine transform of type 1, 2, 3 or 4 along one axis, which is first cut or padded to the length `n`."""
    return _transform(x, type, as_lengths(n), [axis], norm, orthogonalize, is_sine=True, inverse=False)


def idst(
    x: ArrayLike,
    type: int = 2,
    n: Any = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """The inverse of `dst`."""
    return _transform(x, type, as_lengths(n), [axis], norm, orthogonalize, is_sine=True, inverse=True)


def dstn(
    x: ArrayLike,
    type: int = 2,
    s: Any = None,
    axes: Any = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """`dst` along `axes`, or along all."""
    return _transform(x, type, s, axes, norm, orthogonalize, is_sine=True, inverse=False)


def idstn(
    x: ArrayLike,
    type: int = 2,
    s: Any = None,
    axes: Any = None,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    orthogonalize: bool | None = None,
) -> Array:
    """The inverse of `dstn`."""
    return _transform(x, type, s, axes, norm, orthogonalize, is_sine=True, inverse=True)
