"""`scipy.fft`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfc.fft import fourier
from tfc.fft.fourier import fftshift, ifftshift
from tfc.fft.lengths import next_fast_len, prev_fast_len
from tfc.fft.scipy_arguments import as_sequences, as_signal
from tfc.fft.trigonometric import dct, dctn, dst, dstn, idct, idctn, idst, idstn
from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import ArrayLike
from tfc.ir.errors import UnsupportedError
from tfc.scipy.publishing import publish

__all__ = [
    "dct",
    "dctn",
    "dst",
    "dstn",
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "hfft2",
    "hfftn",
    "idct",
    "idctn",
    "idst",
    "idstn",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "ihfft2",
    "ihfftn",
    "irfft",
    "irfft2",
    "irfftn",
    "next_fast_len",
    "prev_fast_len",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]

Transform = Callable[..., Array]


def _named(function: Transform, like: Transform) -> Transform:
    function.__name__ = function.__qualname__ = like.__name__
    function.__doc__ = like.__doc__
    return function


def _require_no_plan(name: str, plan: Any) -> None:
    if plan is not None:
        raise UnsupportedError(f"tfc's {name} takes no plan")


def _along_one_axis(transform: Transform) -> Transform:
    def function(
        x: ArrayLike,
        n: Any = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: Any = None,
    ) -> Array:
        _require_no_plan(transform.__name__, plan)
        return transform(as_signal(x), n, axis, norm)

    return _named(function, transform)


def _along_axes(transform: Transform, default_axes: tuple[int, int] | None) -> Transform:
    def function(
        x: ArrayLike,
        s: Any = None,
        axes: Any = default_axes,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: Any = None,
    ) -> Array:
        _require_no_plan(transform.__name__, plan)
        signal = as_signal(x)
        return transform(signal, *as_sequences(signal, s, axes), norm)

    return _named(function, transform)


def _of_frequencies(frequencies: Transform) -> Transform:
    def function(n: Any, d: ArrayLike = 1.0, *, xp: Any = None, device: Any = None) -> Array:
        if xp is not None and getattr(xp, "__name__", None) not in ("numpy", "tfc"):
            raise UnsupportedError(f"tfc's {frequencies.__name__} gives only tfc's arrays", "Leave xp out.")
        return frequencies(n, d, device)

    return _named(function, frequencies)


fft = _along_one_axis(fourier.fft)
fft2 = _along_axes(fourier.fft2, (-2, -1))
fftn = _along_axes(fourier.fftn, None)
ifft = _along_one_axis(fourier.ifft)
ifft2 = _along_axes(fourier.ifft2, (-2, -1))
ifftn = _along_axes(fourier.ifftn, None)
rfft = _along_one_axis(fourier.rfft)
rfft2 = _along_axes(fourier.rfft2, (-2, -1))
rfftn = _along_axes(fourier.rfftn, None)
irfft = _along_one_axis(fourier.irfft)
irfft2 = _along_axes(fourier.irfft2, (-2, -1))
irfftn = _along_axes(fourier.irfftn, None)
hfft = _along_one_axis(fourier.hfft)
hfft2 = _along_axes(fourier.hfft2, (-2, -1))
hfftn = _along_axes(fourier.hfftn, None)
ihfft = _along_one_axis(fourier.ihfft)
ihfft2 = _along_axes(fourier.ihfft2, (-2, -1))
ihfftn = _along_axes(fourier.ihfftn, None)
fftfreq = _of_frequencies(fourier.fftfreq)
rfftfreq = _of_frequencies(fourier.rfftfreq)

publish(globals())
