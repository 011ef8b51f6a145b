"""Rows of the Fourier transforms. They come in chains, which compile fast; `test_fft.py` takes each alone."""

from functools import partial

import tfc
from support.op_cases.case import NONZERO, Bad, Case

Transform = partial(Case, ulps=32, shapes="n + 1, m + 1")


def in_float32(formula):
    """NumPy rounds the factor 1 / n to float16, though its result is complex64."""
    return lambda xp, x: formula(xp, x.astype("float32") if x.dtype == "float16" else x)


def complex_chain(xp, x):
    spectrum = xp.fft.ifft(xp.fft.fft2(xp.fft.fft(x, 5)), axis=0)
    return xp.fft.fftn(xp.fft.ifft2(xp.fft.ifftn(spectrum, axes=[0])), norm="ortho")


def real_chain(xp, x):
    signal = xp.fft.irfft2(xp.fft.rfft2(x), x.shape, norm="ortho")
    return xp.fft.rfft(xp.fft.irfftn(xp.fft.rfftn(signal, axes=(1, 0)), x.shape[::-1], (1, 0)))


def from_half(xp, x):
    return xp.fft.irfft(x, x.shape[0] + 1)


NO_POINTS = Bad(tfc.fft.irfft, ((1,),), tfc.ShapeError, "at least one point")

CASES = [
    Transform("fft", complex_chain, kinds="c"),
    Transform("rfft", real_chain, oracle=in_float32(real_chain), kinds="f"),
    Transform("irfft", from_half, shapes="n, m + 1", kinds="c", rejects=(NO_POINTS,)),
    Transform("hfft", lambda xp, x: xp.fft.hfft(xp.fft.ihfft(x), 3), shapes="n, 4", kinds="f"),
    Case("fftshift", lambda xp, x: xp.fft.ifftshift(xp.fft.fftshift(x, 0), 1), ulps=0),
    Case("fftfreq", lambda xp, x: [xp.fft.fftfreq(x.size, x[0]), xp.fft.rfftfreq(x.size)], "m + 1", NONZERO, "f"),
]
