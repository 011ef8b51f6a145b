"""`tfc.fft` against NumPy's, and its derivatives against the matrices of the transforms."""

import itertools
import warnings

import numpy as np
import pytest

import tfc
from tfc.ir.types import DTYPES

ONE_AXIS = ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
SEVERAL_AXES = ("fftn", "ifftn", "rfftn", "irfftn", "fft2", "ifft2", "rfft2", "irfft2")
MODULES = (tfc.fft, np.fft)
NORMS = (None, "backward", "ortho", "forward")
LENGTHS = (1, 2, 3, 4, 7, 12)


def operand(name, shape, seed=0):
    real, imag = np.random.default_rng(seed).normal(size=(2, *shape))
    return real if name.startswith(("rfft", "ihfft")) else real + 1j * imag


def assert_as_numpy(name, *arguments, **options):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        expected = getattr(np.fft, name)(*arguments, **options)
    found = getattr(tfc.fft, name)(*arguments, **options)
    np.testing.assert_allclose(np.asarray(found), expected, 1e-13, 1e-12, err_msg=str(options), strict=True)


@pytest.mark.parametrize("name", ONE_AXIS)
def test_options_along_one_axis(name):
    for n, axis, norm in itertools.product((None, 1, 2, 5, 6, 13), (0, 1, -1), NORMS):
        assert_as_numpy(name, operand(name, (3, 6, 5)), n=n, axis=axis, norm=norm)


@pytest.mark.parametrize("name", SEVERAL_AXES)
def test_options_along_several_axes(name):
    x = operand(name, (3, 6, 5))
    assert_as_numpy(name, x)
    for (s, axes), norm in itertools.product(
        [
            *[(None, None), ((4, 3), None), (None, (2, 0)), ((2, 7), (-1, 1)), ((-1, -1), (0, 1)), ([5], [1])],
            *[((None, None), (0, 2)), (np.array([2, 9, 1]), np.arange(3))],
            *[(None, (1, 1)), ((3, 8), (1, 1)), ((4, 2, 7), (0, 2, 0)), ((7, 2, 4), (0, 0, 1))],
        ],
        NORMS,
    ):
        assert_as_numpy(name, x, s=s, axes=axes, norm=norm)


@pytest.mark.parametrize("name", [*ONE_AXIS, *SEVERAL_AXES])
def test_dtypes(name):
    for dtype in DTYPES.values():
        if dtype.kind != "c" or operand(name, ()).dtype.kind == "c":
            # With a length of 4, NumPy's factor 1 / n is exact in float16 too.
            x = (np.arange(12).reshape(4, 3) % 5).astype(dtype)
            lengths = 4 if name in ONE_AXIS else (4, 4)
            found, expected = (getattr(fft, name)(x, lengths, -1 if name in ONE_AXIS else (0, 1)) for fft in MODULES)
            np.testing.assert_allclose(np.asarray(found), expected, atol=1e-6, strict=True)


def test_an_empty_axis_is_padded_and_no_axis_changes_nothing():
    assert_as_numpy("fft", np.ones((2, 0)), 3)
    assert_as_numpy("fftn", np.arange(3), axes=())
    # NumPy returns uninitialised memory here.
    assert np.array_equal(np.asarray(tfc.fft.irfft(np.ones(0, complex), 4)), np.zeros(4))


def test_shifts_and_frequencies():
    for name, axes in itertools.product(("fftshift", "ifftshift"), (None, 0, -1, (0, 1), [2, 2], ())):
        assert_as_numpy(name, np.arange(60).reshape(3, 4, 5), axes)
    for name, n, d in itertools.product(("fftfreq", "rfftfreq"), LENGTHS, (1.0, 2, -0.3, np.float32(0.1))):
        assert_as_numpy(name, n, d)


@pytest.mark.parametrize("name", [*ONE_AXIS, *SEVERAL_AXES, "fftshift", "ifftshift"])
def test_numpy_dispatches(name):
    x = operand(name, (3, 4))
    found = getattr(np.fft, name)(tfc.asarray(x))
    assert isinstance(found, tfc.Array)
    np.testing.assert_allclose(np.asarray(found), getattr(np.fft, name)(x), atol=1e-13)


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda fft: fft.fft(np.ones(3), 0), tfc.ShapeError),
        (lambda fft: fft.ifft(np.ones(3), -1), tfc.ShapeError),
        (lambda fft: fft.fft(np.ones(3), 2.0), tfc.DTypeError),
        (lambda fft: fft.fft(np.ones(3), axis=1), tfc.AxisError),
        (lambda fft: fft.fft(1.0), tfc.AxisError),
        (lambda fft: fft.fft2(np.ones(3)), tfc.AxisError),
        (lambda fft: fft.fft(np.ones(3), norm="unitary"), tfc.ArgumentError),
        (lambda fft: fft.hfft(np.ones(3), norm=""), tfc.ArgumentError),
        (lambda fft: fft.rfft(np.ones(3, complex)), tfc.DTypeError),
        (lambda fft: fft.rfftn(np.ones(3), (), ()), tfc.AxisError),
        (lambda fft: fft.fftn(np.ones((3, 3)), (2,), (0, 1)), tfc.ShapeError),
        (lambda fft: fft.fftn(np.ones(3), 3, (0,)), tfc.DTypeError),
        (lambda fft: fft.fftshift(np.ones(3), 1), tfc.AxisError),
        (lambda fft: fft.fftfreq(0), ZeroDivisionError),
        (lambda fft: fft.fftfreq(3, 0.0), ZeroDivisionError),
        (lambda fft: fft.rfftfreq(3.0), tfc.ArgumentError),
    ],
)
def test_errors_are_those_of_numpy(call, error):
    with pytest.raises((ValueError, TypeError, IndexError, ZeroDivisionError)) as expected:
        call(np.fft)
    with pytest.raises(error) as found:
        call(tfc.fft)
    assert isinstance(found.value, tfc.Error) and isinstance(found.value, expected.type)


def adjoint(function, x, cotangent):
    """Of a function that is linear over the reals, from its value on each unit vector."""
    units = np.eye(x.size, dtype=x.dtype).reshape(-1, *x.shape)
    parts = (1, 1j) if x.dtype.kind == "c" else (1,)
    return sum(part * unit * np.vdot(function(part * unit), cotangent).real for unit in units for part in parts)


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
def test_reverse_mode_is_the_hermitian_adjoint(name):
    for length, axes, norm in itertools.product(LENGTHS, ((1,), (1, 0)), NORMS[1:]):
        x, options = operand(name, (3, 4)), {"s": (2, length)[-len(axes) :], "axes": axes, "norm": norm}
        value, pull_back = tfc.vjp(lambda x, options=options: getattr(tfc.fft, name)(x, **options), x)
        cotangent = operand("rfft" if name == "irfftn" else "fft", value.shape, seed=1)
        expected = adjoint(lambda x, options=options: getattr(np.fft, name)(x, **options), x, cotangent)
        np.testing.assert_allclose(np.asarray(pull_back(cotangent)[0]), expected, atol=1e-12, err_msg=str(options))


def test_imaginary_parts_that_irfft_ignores_have_no_derivative():
    half = np.array([complex(1, np.nan), 2 + 1j, complex(3, np.inf)])
    value, gradient = tfc.value_and_grad(lambda z: tfc.sum(tfc.fft.irfft(z) ** 3))(half)
    assert float(value) == pytest.approx(np.sum(np.fft.irfft([1, 2 + 1j, 3]) ** 3))
    assert (np.asarray(gradient).imag != 0).tolist() == [False, True, False]


def test_derivatives_of_the_third_order():
    tfc.check_grads(lambda x: tfc.fft.irfft(tfc.fft.rfft(x) ** 2, 6) ** 2, [operand("rfft", (5,))], order=3)


def test_one_compile_serves_even_and_odd_lengths():
    def adjoints(x, half):
        return tfc.vjp(tfc.fft.rfft, x)[1](half)[0], tfc.vjp(lambda z: tfc.fft.irfft(z, x.shape[0]), half)[1](x)[0]

    compiled = tfc.jit(adjoints, signature=("f64[n]", "c128[n // 2 + 1]"))
    for n in LENGTHS:
        x, half = operand("rfft", (n,)), operand("fft", (n // 2 + 1,), seed=1)
        expected = adjoint(np.fft.rfft, x, half), adjoint(lambda z, n=n: np.fft.irfft(z, n), half, x)
        for found, wanted in zip(compiled(x, half), expected, strict=True):
            np.testing.assert_allclose(np.asarray(found), wanted, atol=1e-12)
    with pytest.raises(tfc.ShapeError, match="at least one point"):
        compiled(np.ones(0), np.ones(1, complex))
    assert compiled.compile_count == 1


def test_a_length_may_depend_on_the_data():
    spectrum = tfc.jit(lambda x: tfc.fft.rfft(x[x > 0]), signature=("f64[n]",))
    x = operand("rfft", (20,))
    for part in (x, -x[:9]):
        np.testing.assert_allclose(np.asarray(spectrum(part)), np.fft.rfft(part[part > 0]), atol=1e-13)
    with pytest.raises(tfc.ShapeError, match="at least one point"):
        spectrum(-abs(x))
