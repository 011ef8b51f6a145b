"""Norms and standard deviations at the ends of the range, judged by mpmath and by their homogeneity."""

from functools import cache

import mpmath
import numpy as np
import pytest
from support.targets import TARGETS

import tfc

X = np.array([[3.0, -4.0, 0.5], [-1.0, 2.0, 7.0]])
ALONG = np.array([[0.5, -1.25, 2.0], [1.0, 0.25, -3.0]])
# Powers of two, so that the scaled elements are exact.
EXPONENTS = {"f8": (-1015, -520, -310, 0, 310, 520, 1015), "f4": (-120, -70, 0, 70, 120)}


def length(elements, order=2):
    return mpmath.fsum(abs(x) ** order for x in np.ravel(elements)) ** (1 / mpmath.mpf(order))


def deviation(elements, ddof=0):
    return length(elements - np.sum(elements) / elements.size) / mpmath.sqrt(elements.size - ddof)


def of_order(order):
    return lambda x: tfc.linalg.vector_norm(x, ord=order), lambda x: length(x, order)


def of_complex(order):
    return lambda x: tfc.linalg.norm(x[0] + 1j * x[1], order), lambda x: length(x[0] + 1j * x[1], order)


# Each in tfc and in mpmath.
FUNCTIONS = {
    **{f"order {order}": of_order(order) for order in (2, 3, 4, 1.5, 0.5, -2)},
    **{f"complex, order {order}": of_complex(order) for order in (2, 3, 4)},
    "frobenius": (tfc.linalg.matrix_norm, length),
    "columns": (lambda x: tfc.linalg.norm(x, axis=0, keepdims=True).sum(), lambda x: sum(map(length, x.T))),
    "std": (tfc.std, deviation),
    "std of rows": (lambda x: tfc.std(x, 1, ddof=1).sum(), lambda x: sum(deviation(row, 1) for row in x)),
    "nanstd": (lambda x: tfc.nanstd(tfc.where(X == 7, np.nan, x)), lambda x: deviation(x.ravel()[:5])),
}


def derivatives(x):
    def of(f):
        along = ALONG.astype(x.dtype)
        return f(x), tfc.jvp(f, (x,), (along,))[1], (tfc.grad(f)(x) * along).sum(), tfc.hvp(f, (x,), (along,))

    return {name: of(f) for name, (f, _) in FUNCTIONS.items()}


@cache
def expected(name):
    """At the scale 1."""
    f, units = FUNCTIONS[name][1], np.eye(X.size).reshape(-1, *X.shape)
    with mpmath.workdps(40):
        value, slope = (float(mpmath.diff(lambda t: f(X + ALONG * mpmath.mpf(t)), 0, n)) for n in (0, 1))
        curve = [mpmath.diff(lambda s, t, e=e: f(X + ALONG * s + e * t), (0, 0), (1, 1)) for e in units]
    return value, slope, slope, np.array(curve, float).reshape(X.shape)


def check(compute, dtype):
    for exponent in EXPONENTS[dtype]:
        for name, found in compute(tfc.asarray(np.ldexp(X, exponent).astype(dtype))).items():
            for actual, wanted, degree in zip(found, expected(name), (1, 0, 0, -1), strict=True):
                assert actual.dtype == dtype
                error = abs(np.ldexp(np.asarray(actual, float), -degree * exponent) - wanted).max()
                assert error <= 64 * np.finfo(dtype).eps * np.abs(wanted).max(), (name, exponent, degree)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", EXPONENTS)
def test_eager(dtype):
    check(derivatives, dtype)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", EXPONENTS)
@pytest.mark.parametrize("dynamic", [False, True])
def test_compiled(dtype, dynamic):
    check(tfc.jit(derivatives, dynamic=dynamic), dtype)


def both_ways(f, target="cpu"):
    return f, tfc.jit(f, target=target)


@pytest.mark.parametrize("target", TARGETS)
def test_each_row_has_its_own_scale(target):
    scales = np.array([1e-300, 1e-200, 0, 1, 1e200, 3e307])
    for f in both_ways(lambda x: tfc.vmap(tfc.value_and_grad(tfc.linalg.norm))(x), target):
        values, gradients = f(np.outer(scales, [3, 4]))
        np.testing.assert_allclose(values, 5 * scales, rtol=1e-15)
        np.testing.assert_allclose(gradients, np.outer(scales > 0, [0.6, 0.8]), rtol=1e-15)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_subnormal_elements(dtype):
    smallest = np.finfo(dtype).smallest_subnormal
    for f in both_ways(tfc.value_and_grad(tfc.linalg.norm)):
        value, gradient = f(np.array([3, 4], dtype) * smallest)
        assert value == 5 * smallest
        np.testing.assert_allclose(gradient, [0.6, 0.8], rtol=np.finfo(dtype).eps)


def test_a_cotangent_as_small_as_the_norm():
    for f in both_ways(tfc.grad(lambda x: tfc.linalg.norm(x) ** 2)):
        np.testing.assert_allclose(f(np.array([3e-200, 4e-200])), [6e-200, 8e-200], rtol=1e-15)


def test_a_high_order():
    for f in both_ways(lambda x: tfc.linalg.norm(x, 2000)):
        np.testing.assert_allclose(f(np.array([3.0, -3.0, 1.0])), 3 * 2 ** (1 / 2000), rtol=1e-15)


def test_infinities_and_nan_give_numpys_values():
    def everything(xp, x):
        norms = [xp.linalg.norm(x, order, 1) for order in (2, 3, 0.5, -2)]
        return [*norms, xp.std(x, 1), xp.linalg.norm(x.astype(complex), axis=1), xp.linalg.norm(x[:, :0], axis=1)]

    x = np.array([[np.inf, 1], [-np.inf, np.inf], [np.nan, 1], [np.inf, np.nan], [0, 0], [0, 2], [0, np.inf]])
    with np.errstate(all="ignore"):
        wanted = everything(np, x)
    for f in both_ways(lambda x: everything(tfc, x)):
        np.testing.assert_allclose([np.asarray(y) for y in f(x)], wanted, rtol=1e-15)


def test_std_has_a_derivative_in_its_correction():
    tfc.check_grads(lambda x, ddof: tfc.std(x, 1, ddof=ddof), (X, 0.5), 2)
