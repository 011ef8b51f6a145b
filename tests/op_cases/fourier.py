"""Rows of the Fourier transforms."""

from functools import partial

import tfc
from op_cases.case import NONZERO, Bad, Case

Transform = partial(Case, ulps=32, shapes="n + 1, m + 1")


def in_float32(formula):
    """NumPy rounds the factor 1 / n to float16, though its result is complex64."""
    return lambda xp, x: formula(xp, x.astype("float32") if x.dtype == "float16" else x)


def complex_transforms(xp, x):
    return [xp.fft.fft(x), xp.fft.ifft(x, 5, 0)]


def complex_transforms_of_several_axes(xp, x):
    return [xp.fft.ifft2(xp.fft.fft2(x), (2, 3)), xp.fft.fftn(xp.fft.ifftn(x, axes=[0]), norm="ortho")]


def real_transforms(xp, x):
    return [xp.fft.rfft(x), xp.fft.ihfft(x, 4)]


def real_transforms_of_several_axes(xp, x):
    return [xp.fft.irfft2(xp.fft.rfft2(x), x.shape), xp.fft.irfftn(xp.fft.rfftn(x, axes=(1, 0)), (3, 4), (1, 0))]


def frequencies(xp, x):
    return [xp.fft.fftfreq(x.shape[0], x[0]), xp.fft.rfftfreq(x.shape[0], 0.5)]


NO_POINTS = (
    Bad(tfc.fft.fft, ((0,),), tfc.ShapeError, "at least one point"),
    Bad(tfc.fft.irfft, ((1,),), tfc.ShapeError, "at least one point"),
)

CASES = [
    Transform("fft", complex_transforms, oracle=in_float32(complex_transforms), rejects=NO_POINTS),
    Transform("fftn", complex_transforms_of_several_axes, oracle=in_float32(complex_transforms_of_several_axes)),
    Transform("rfft", real_transforms, shapes="n, m + 1"),
    Transform("irfft", lambda xp, x: [xp.fft.irfft(x, x.shape[0] + 1), xp.fft.hfft(x)], shapes="n, m + 2"),
    Transform("rfftn", real_transforms_of_several_axes),
    Case("fftshift", lambda xp, x: [xp.fft.fftshift(x), xp.fft.ifftshift(x, 1)], ulps=0),
    Case("fftfreq", frequencies, "m + 1", NONZERO, kinds="f"),
]
