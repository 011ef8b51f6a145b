"""Derivatives of the special functions against mpmath, where the usual formulas cancel, overflow or divide by 0."""

import math

import mpmath
import numpy as np
import pytest
from support.special_truth import TRUTH

import tfc
from tfc import special

NEAR_ZERO = [0, 1e-30, -1e-9, 0.3, -0.99, 1.01, 1.99, -2.01]
BESSEL = [*NEAR_ZERO, 7.99, -8.01, 30]
GAMMA = [1e-20, 0.3, 1, 2, 9.9, 10.1, 150.3, -0.3, -7.8]
PROBABILITIES = [1e-60, 1e-9, 0.07, 0.08, 0.25, 0.5 - 1e-9, 0.5, 0.8, 1 - 1e-12]
POINTS = {
    "gamma": GAMMA,
    "gammaln": [*GAMMA, 1e60],
    "digamma": [*GAMMA, 1e60],
    "erfc": [*NEAR_ZERO, -9.1, 25.3],
    "erfcx": [*NEAR_ZERO, -20.1, 5, 60, 1e4, 1e60],
    "ndtr": [*NEAR_ZERO, -36.1, 9.7],
    "log_ndtr": [*NEAR_ZERO, -6, -40, -1e4, -1e60, 9.7, 30.1],
    "erfinv": [0, 1e-30, -1e-9, 0.3, -0.84, 0.85, 1 - 1e-12],
    "erfcinv": [2 * p for p in PROBABILITIES],
    "ndtri": PROBABILITIES,
    "logit": PROBABILITIES,
    "log_expit": [0, 0.3, -2, 40, -40],
    "i0": [*BESSEL, 700],
    "i1": [*BESSEL, 700],
    "i0e": [*BESSEL[2:], 1e4, -1e60],
    "i1e": [*BESSEL[2:], 1e4, -1e60],
    "j0": [*BESSEL, 1e9],
    "j1": [*BESSEL, 1e9],
}
# Relative, for each order.
BOUNDS = (1e-14, 2e-13, 5e-12)


def true_derivative(name, x, order):
    """By differences with steps far below the distance to a pole, and with the digits that those cancel."""
    with mpmath.workprec(120 + abs(math.frexp(x)[1])):
        return float(mpmath.diff(TRUTH[name], x, order, h=mpmath.ldexp(abs(x) or 1, -80)))


def forward(f):
    return lambda x: tfc.jvp(f, (x,), (tfc.ones_like(x),))[1]


def reverse(f):
    return tfc.grad(lambda x: f(x).sum())


def derivatives(f, modes):
    functions = []
    for mode in modes:
        functions.append(f := mode(f))
    return lambda x: [function(x) for function in functions]


@pytest.mark.sampled(6)
@pytest.mark.parametrize("name", POINTS)
def test_three_orders(name):
    x = np.array(POINTS[name], float)
    found = tfc.jit(derivatives(getattr(special, name), (reverse, forward, forward)))(x)
    for order, (values, bound) in enumerate(zip(found, BOUNDS), 1):
        expected = np.array([true_derivative(name, point, order) for point in x.tolist()])
        # Differences leave noise where a derivative is 0 by symmetry.
        is_zero = np.isin(x, [0, 0.5, 1]) & (abs(expected) < 1e-30)
        np.testing.assert_allclose(values, np.where(is_zero, 0, expected), bound, err_msg=f"order {order}")


@pytest.mark.parametrize(
    ("name", "slopes"), [("i1", [1 / 2, 0, 3 / 8, 0, 5 / 16]), ("j1", [1 / 2, 0, -3 / 8, 0, 5 / 16])]
)
def test_higher_orders_at_zero(name, slopes):
    np.testing.assert_allclose(derivatives(getattr(special, name), [forward] * 5)(tfc.asarray(0.0)), slopes, 1e-15)


FROM_THE_RIGHT = pytest.mark.xfail(raises=AssertionError, reason="at 0, i1e has its derivatives from the right")


@pytest.mark.parametrize("name", ["i0", pytest.param("i1", marks=FROM_THE_RIGHT)])
def test_scaling_undone_at_zero(name):
    """The kinks cancel, and leave a smooth function."""
    scaled, plain = getattr(special, f"{name}e"), getattr(special, name)
    found, expected = (
        derivatives(f, [forward] * 2)(tfc.asarray(0.0)) for f in (lambda x: scaled(x) * tfc.exp(abs(x)), plain)
    )
    np.testing.assert_allclose(found, expected, 0, 1e-15)


@pytest.mark.parametrize(
    ("name", "x", "slope"),
    [
        ("log_ndtr", [-np.inf, -1e300, 1e300, np.inf], [np.inf, 1e300, 0, 0]),
        ("erfcx", [-np.inf, -30, 1e300, np.inf], [-np.inf, -np.inf, 0, 0]),
        ("erfc", [-np.inf, 1e300, np.nan], [0, 0, np.nan]),
        ("ndtri", [0, 1], [np.inf, np.inf]),
        ("i1", [-800, 800], [np.inf, np.inf]),
        ("i0e", [0, np.inf], [0, 0]),
        ("i1e", [0, -np.inf], [0.5, 0]),
    ],
)
def test_limits(name, x, slope):
    for mode in (forward, reverse):
        np.testing.assert_allclose(mode(getattr(special, name))(tfc.asarray(x, float)), slope, 1e-15)


@tfc.jit(signature=("f64[n]", "f64[n]"))
def slopes_of_betaln(a, b):
    slope = tfc.grad(lambda a, b: special.betaln(a, b).sum())
    return slope(a, b), *tfc.grad(lambda a, b: slope(a, b).sum(), (0, 1))(a, b)


def check_betaln(points):
    found = slopes_of_betaln(*np.array(points).T.copy())
    with mpmath.workprec(1200):
        for (a, b), *values in zip(points, *map(np.asarray, found)):
            psi, total = TRUTH["polygamma"], mpmath.mpf(a) + b
            expected = psi(0, a) - psi(0, total), psi(1, a) - psi(1, total), -psi(1, total)
            np.testing.assert_allclose(values, list(map(float, expected)), 1e-14, err_msg=f"at {a}, {b}")


def test_betaln_with_arguments_of_unlike_size():
    sizes = [1e-12, 0.3, 1.5, 40, 1e9, 1e100]
    check_betaln([(a, b) for a in sizes for b in sizes] + [(1e9, -0.5), (-2.3, 1e9), (-2.1, 0.6), (3, -2.75)])


@pytest.mark.xfail(raises=AssertionError, reason="below 0, the derivative is a plain difference of two digammas")
def test_betaln_of_a_negative_and_a_tiny_argument():
    check_betaln([(-2.3, 1e-9)])


@pytest.mark.parametrize("wrap", [lambda f: f, tfc.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(("name", "offset"), [("xlogy", 0), ("xlog1py", 1)])
def test_a_weight_of_zero(name, offset, wrap):
    def f(point):
        return getattr(special, name)(point[0], point[1] - offset)

    both = wrap(lambda point: (tfc.grad(f)(point), tfc.hessian(f)(point)))
    slope, curvature = both(np.array([0, 0.5]))
    np.testing.assert_allclose(slope, [np.log(0.5), 0], 1e-15)
    np.testing.assert_array_equal(curvature, [[0, 2], [2, 0]])
    assert not any(np.asarray(each).any() for each in both(np.zeros(2)))
