"""tfc's versions of `scipy.fft`, against SciPy and finite differences."""

import itertools

import numpy as np
import pytest
import scipy.fft
from support.scipys_names import FFT, assert_same, sample
from support.targets import TARGETS

import tfc

NORMS = (None, "ortho", "forward")
REAL_FAMILIES = ("dct", "idct", "dst", "idst")
each_kind = pytest.mark.parametrize(("name", "type"), list(itertools.product(REAL_FAMILIES, (1, 2, 3, 4))))


def check(name, x, *args, **options):
    expected = getattr(scipy.fft, name)(x, *args, **options)
    assert_same(getattr(FFT, name)(tfc.asarray(x), *args, **options), expected, 16)


@each_kind
def test_cosines_and_sines(name, type):
    for norm, orthogonalize, n in itertools.product(NORMS, (None, False, True), (2, 7)):
        check(name, sample((n, 2)), type, None, 0, norm, orthogonalize=orthogonalize)
    for dtype, n in zip("efFDi?", (None, 3, 8, 2, 64, None)):
        check(name, (3 * sample((2, 5), "D" if dtype in "FD" else "d")).astype(dtype), type, n, workers=-1)
    for options in ({}, {"s": (2, 5), "norm": "ortho"}, {"axes": 1, "s": 3}, {"axes": (2, 0), "s": (-1, 4)}):
        check(f"{name}n", sample((3, 2, 4)), type, **options)
    if (name[-3:], type) != ("dct", 1):
        check(name, sample((1,)), type, norm="ortho")
    check(name, sample((0, 3)), type)


@pytest.mark.parametrize("family", ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"])
def test_fourier_families(family):
    for dtype, norm in zip("efdb" if family in ("rfft", "ihfft") else "eFDb", (*NORMS, "backward")):
        x = (3 * sample((3, 4, 5), "D" if dtype in "FD" else "d")).astype(dtype)
        check(family, x, 7, 1, norm, False, 2)
        check(f"{family}2", x, norm=norm)
        for options in ({}, {"s": (2, 7)}, {"axes": 1, "s": 3}, {"axes": (2, 0), "s": (-1, -1)}):
            check(f"{family}n", x, norm=norm, **options)


def test_frequencies_and_shifts():
    for name in ("fftshift", "ifftshift"):
        check(name, sample((3, 5)), axes=1)
    for name in ("fftfreq", "rfftfreq"):
        assert_same(getattr(FFT, name)(7, tfc.asarray(0.1)), getattr(scipy.fft, name)(7, 0.1))


def fast_lengths(module, n):
    return [f(n, real) for f in (module.next_fast_len, module.prev_fast_len) for real in (False, True)]


def test_fast_lengths():
    for n in (*range(130), 1021, 93059, 2**31 - 1):
        assert fast_lengths(tfc.fft, n) == fast_lengths(scipy.fft, n)


@pytest.mark.sampled(5)
@each_kind
def test_second_derivatives(name, type):
    x = sample((3,), "D" if type == 2 else "d")
    tfc.check_grads(lambda x: getattr(tfc.fft, name)(x, type, 4, norm="ortho"), [x], order=2)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("target", TARGETS)
def test_one_compile_serves_every_length(target):
    def transforms(module, x):
        n = x.shape[0]
        kinds = itertools.product((module.dct, module.idst), (1, 2, 3, 4))
        padded = module.rfft(x, module.next_fast_len(2 * n - 1, real=True))
        return [f(x, type, norm="ortho") for f, type in kinds], padded, module.hfftn(x), fast_lengths(module, n)

    def with_gradient(x):
        return transforms(FFT, x), tfc.grad(lambda x: tfc.sum(FFT.dct(x, norm="ortho") ** 2))(x)

    compiled = tfc.jit(with_gradient, signature=("f64[n]",), target=target)
    for x in map(sample, ((2,), (13,), (34,))):
        assert_same(compiled(x), (transforms(scipy.fft, x), 2 * x), 32)
    with pytest.raises(tfc.ShapeError, match="at least"):
        compiled(np.ones(1))
    assert compiled.compile_count == 1


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda x: FFT.dct(x, 5), tfc.ArgumentError),
        (lambda x: FFT.dct(x, 1, 1), tfc.ShapeError),
        (lambda x: FFT.dst(x, n=0), tfc.ShapeError),
        (lambda x: FFT.dst(x, norm="none"), tfc.ArgumentError),
        (lambda x: FFT.dctn(x, axes=(0, -1)), tfc.ArgumentError),
        (lambda x: FFT.fftn(x, axes=(0, 0)), tfc.ArgumentError),
        (lambda x: FFT.ihfftn(x * 1j), tfc.DTypeError),
        (lambda x: FFT.fft(x, plan=object()), tfc.UnsupportedError),
        (lambda x: FFT.next_fast_len(-1), tfc.ArgumentError),
    ],
)
def test_bad_call(call, error):
    with pytest.raises(error):
        call(tfc.ones(4))
