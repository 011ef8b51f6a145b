"""Discrete Fourier transforms, with NumPy's names."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axis
from tfc.frontend.core.bind import bind
from tfc.frontend.core.conversion import PYTHON_NUMBERS, ArrayLike, DTypeLike, as_array, as_operand, cast
from tfc.frontend.core.sizes import as_dim, as_shape, as_size, is_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.creation import asarray, iota
from tfc.frontend.functions.elementwise import where
from tfc.frontend.functions.manipulation import concatenate, window
from tfc.ir import dims, ops
from tfc.ir.dims import Dim
from tfc.ir.errors import ArgumentError, AxisError, DTypeError, ShapeError, SizeDivisionError
from tfc.ir.ops import fourier
from tfc.ir.relations import at_most
from tfc.ir.types import replace_at

# Each axis to transform, with its length.
Plan = list[tuple[int, Dim]]


def checked_norm(norm: str | None) -> str:
    if norm not in (None, *fourier.OPPOSITE_NORMS):
        raise ArgumentError(f"norm is {norm!r}", 'Use "backward", "ortho" or "forward".')
    return norm or "backward"


def _as_list(name: str, values: Any) -> list[Any]:
    if not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0:
        raise DTypeError(f"{name} must be a sequence, not {values!r}", f"For one axis, write {name}=[{values!r}].")
    return list(values)


def plan_of(x: Array, sizes: Any, axes: Any, is_half: bool = False) -> Plan:
    """`is_half` says that the last axis holds half of a spectrum."""
    sizes = None if sizes is None else _as_list("s", sizes)
    axes = range(-(x.ndim if sizes is None else len(sizes)), 0) if axes is None else _as_list("axes", axes)
    if sizes is not None and len(sizes) != len(axes):
        raise ShapeError(f"s has {len(sizes)} lengths, for {len(axes)} axes")
    plan = []
    for position, axis in enumerate(as_axis(axis, x.ndim) for axis in axes):
        length = x._type.shape[axis]
        if sizes is None or sizes[position] is None:
            length = 2 * (length - 1) if is_half and position == len(axes) - 1 else length
        elif (size := as_dim(sizes[position])) != -1:
            length = size
        plan.append((axis, _checked_length(length)))
    return plan


def _checked_length(size: Any) -> Dim:
    length = as_dim(size)
    guard(at_most(1, length), f"a Fourier transform needs at least one point, and its length is {length}")
    return as_shape(length)[0]


def as_lengths(n: Any) -> list[Dim] | None:
    """`n` as `s`, in which -1 would stand for the whole axis."""
    return None if n is None else [_checked_length(n)]


def resized(x: Array, plan: Plan) -> Array:
    """Cut, or padded with zeros, at the end of each axis."""
    for axis, length in plan:
        kept = dims.minimum(length, x._type.shape[axis])
        if kept != x._type.shape[axis]:
            x = window(x, axis, 0, kept)
        if kept != length:
            shape = replace_at(x._type.shape, axis, length)
            x = bind(ops.pad, x, as_array(0, x.dtype), starts=(0,) * x.ndim, strides=(1,) * x.ndim, shape=shape)
    return x


def _apply(op: ops.Op, x: Array, plan: Plan, norm: str | None, **attributes: Any) -> Array:
    axes = tuple(axis - x.ndim for axis, _ in plan)
    return bind(op, resized(x, plan), axes=axes, norm=checked_norm(norm), **attributes)


def _repeats_an_axis(plan: Plan) -> bool:
    return len(dict(plan)) < len(plan)


def _as_complex(x: Array) -> Array:
    return cast(x, np.result_type(x.dtype, 1j))


def _complex_transform(x: Array, plan: Plan, norm: str | None, inverse: bool) -> Array:
    """An axis that is repeated is transformed each time, from the end of the plan, as in NumPy."""
    if _repeats_an_axis(plan):
        return _complex_transform(_complex_transform(x, plan[1:], norm, inverse), plan[:1], norm, inverse)
    return _apply(fourier.fft, _as_complex(x), plan, norm, inverse=inverse) if plan else x


def _require_an_axis(x: Array, plan: Plan) -> None:
    if not plan:
        raise AxisError(f"a real Fourier transform needs an axis to halve, and none of {x._type} is chosen")


def fftn(a: ArrayLike, s: Any = None, axes: Any = None, norm: str | None = None) -> Array:
    """The transform along `axes`, or along all, which are first cut or padded with zeros to the lengths `s`."""
    x = as_array(a)
    return _complex_transform(x, plan_of(x, s, axes), norm, inverse=False)


def ifftn(a: ArrayLike, s: Any = None, axes: Any = None, norm: str | None = None) -> Array:
    """The inverse of `fftn`."""
    x = as_array(a)
    return _complex_transform(x, plan_of(x, s, axes), norm, inverse=True)


def rfftn(a: ArrayLike, s: Any = None, axes: Any = None, norm: str | None = None) -> Array:
    """`fftn` of real values, without the negative frequencies of the last of `axes`."""
    x = as_array(a)
    if x.dtype.kind == "c":
        raise DTypeError(f"a real Fourier transform does not take {x._type}", "Take x.real, or use tfc.fft.fft.")
    plan = plan_of(x, s, axes)
    _require_an_axis(x, plan)
    x = cast(x, np.finfo(np.result_type(x.dtype, 1j)).dtype)
    if _repeats_an_axis(plan):
        return _complex_transform(_apply(fourier.rfft, x, plan[-1:], norm), plan[:-1], norm, inverse=False)
    return _apply(fourier.rfft, x, plan, norm)


def irfftn(a: ArrayLike, s: Any = None, axes: Any = None, norm: str | None = None) -> Array:
    """The inverse of `rfftn`. Without `s`, the last of `axes` gets an even length."""
    x = as_array(a)
    plan = plan_of(x, s, axes, is_half=True)
    _require_an_axis(x, plan)
    *others, (axis, length) = plan
    if _repeats_an_axis(plan):
        x, others = _complex_transform(x, others[::-1], norm, inverse=True), []
    result = _apply(fourier.irfft, _as_complex(x), [*others, (axis, fourier.half_length(length))], norm, length=length)
    # NumPy keeps float16 only where no complex transform comes first.
    return cast(result, x.dtype) if x.dtype == np.float16 and not others else result


def fft(a: ArrayLike, n: Any = None, axis: int = -1, norm: str | None = None) -> Array:
    """The transform along one axis, which is first cut or padded with zeros to the length `n`."""
    return fftn(a, as_lengths(n), [axis], norm)


def ifft(a: ArrayLike, n: Any = None, axis: int = -1, norm: str | None = None) -> Array:
    """The inverse of `fft`."""
    return ifftn(a, as_lengths(n), [axis], norm)


def rfft(a: ArrayLike, n: Any = None, axis: int = -1, norm: str | None = None) -> Array:
    """`fft` of real values, without the negative frequencies."""
    return rfftn(a, as_lengths(n), [axis], norm)


def irfft(a: ArrayLike, n: Any = None, axis: int = -1, norm: str | None = None) -> Array:
    """The inverse of `rfft`, with `n` values. Without `n` their number is even."""
    return irfftn(a, as_lengths(n), [axis], norm)


def hfft(a: ArrayLike, n: Any = None, axis: int = -1, norm: str | None = None) -> Array:
    """The real spectrum of a Hermitian signal, of which `a` is the first half."""
    return hfftn(a, as_lengths(n), [axis], norm)


def ihfft(a: ArrayLike, n: Any = None, axis: int = -1, norm: str | None = None) -> Array:
    """The inverse of `hfft`."""
    return ihfftn(a, as_lengths(n), [axis], norm)


def fft2(a: ArrayLike, s: Any = None, axes: Any = (-2, -1), norm: str | None = None) -> Array:
    """`fftn`, by default along the last two axes."""
    return fftn(a, s, axes, norm)


def ifft2(a: ArrayLike, s: Any = None, axes: Any = (-2, -1), norm: str | None = None) -> Array:
    """The inverse of `fft2`."""
    return ifftn(a, s, axes, norm)


def rfft2(a: ArrayLike, s: Any = None, axes: Any = (-2, -1), norm: str | None = None) -> Array:
    """`rfftn`, by default along the last two axes."""
    return rfftn(a, s, axes, norm)


def irfft2(a: ArrayLike, s: Any = None, axes: Any = (-2, -1), norm: str | None = None) -> Array:
    """The inverse of `rfft2`."""
    return irfftn(a, s, axes, norm)


def hfftn(x: ArrayLike, s: Any = None, axes: Any = None, norm: str | None = None) -> Array:
    """The real spectrum of a Hermitian signal, of which `x` holds the first half along the last of `axes`."""
    half = as_array(x)
    return irfftn(half.conj() if half.dtype.kind == "c" else half, s, axes, fourier.OPPOSITE_NORMS[checked_norm(norm)])


def ihfftn(x: ArrayLike, s: Any = None, axes: Any = None, norm: str | None = None) -> Array:
    """The inverse of `hfftn`."""
    return rfftn(x, s, axes, fourier.OPPOSITE_NORMS[checked_norm(norm)]).conj()


def hfft2(x: ArrayLike, s: Any = None, axes: Any = (-2, -1), norm: str | None = None) -> Array:
    """`hfftn`, by default along the last two axes."""
    return hfftn(x, s, axes, norm)


def ihfft2(x: ArrayLike, s: Any = None, axes: Any = (-2, -1), norm: str | None = None) -> Array:
    """The inverse of `hfft2`."""
    return ihfftn(x, s, axes, norm)


def _halves_swapped(a: ArrayLike, axes: Any, first_is_longer: bool) -> Array:
    x = as_array(a)
    axes = range(x.ndim) if axes is None else axes if np.ndim(axes) else [axes]
    for axis in (as_axis(axis, x.ndim) for axis in axes):
        length = x._type.shape[axis]
        first = length - length // 2 if first_is_longer else length // 2
        x = concatenate([window(x, axis, first, length - first), window(x, axis, 0, first)], axis)
    return x


def fftshift(x: ArrayLike, axes: Any = None) -> Array:
    """A spectrum with the frequency 0 moved to the middle of `axes`, or of all axes."""
    return _halves_swapped(x, axes, first_is_longer=True)


def ifftshift(x: ArrayLike, axes: Any = None) -> Array:
    """The inverse of `fftshift`."""
    return _halves_swapped(x, axes, first_is_longer=False)


def _frequency_step(n: Any, d: ArrayLike) -> Any:
    if not is_size(n):
        raise ArgumentError(f"the number of samples must be an integer, not {n!r}")
    guard(at_most(1, as_dim(n)), f"{n} samples have no frequencies", error=SizeDivisionError)
    if type(d) in PYTHON_NUMBERS and d == 0:
        raise SizeDivisionError("the spacing of the samples is zero")
    return 1.0 / (n * as_operand(d))


def fftfreq(n: Any, d: ArrayLike = 1.0, device: Any = None, *, dtype: DTypeLike = None) -> Array:
    """The frequency of each result of `fft`, for `n` samples that lie `d` apart."""
    step, index = _frequency_step(n, d), iota(n)
    return asarray(where(index < (n + 1) // 2, index, index - n) * step, dtype, device=device)


def rfftfreq(n: Any, d: ArrayLike = 1.0, device: Any = None, *, dtype: DTypeLike = None) -> Array:
    """The frequency of each result of `rfft`, for `n` samples that lie `d` apart."""
    step = _frequency_step(n, d)
    return asarray(iota(as_size(fourier.half_length(as_dim(n)))) * step, dtype, device=device)
