"""Answers that are representable, though something on the way to them overflows, underflows or cancels."""

import math
from fractions import Fraction
from functools import cache, partial

import mpmath
import numpy as np
import pytest
import scipy.special
from support.exact_derivatives import assert_derivatives, exact, forward, in_every_mode, reverse
from support.targets import TARGETS

import tfc
from tfc.special import log_softmax, logsumexp, softmax

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INF = np.inf
MODERATE = [-3.0, -0.4, 0.7, 2.0]
FINITE = [*MODERATE, -700, -400, -200, -40, 40, 200, 400, 700]
BEYOND = [*FINITE, -1e4, -800, 800, 1e4]
POSITIVE = [t for t in BEYOND if t > 0]
HUGE = [*MODERATE, 1e-200, 1e-60, 1e-20, 1e20, 1e50, -1e60, 1e100, 1e150]

CHAINS = {
    "1 / (1 + exp(t))": BEYOND,
    "1 / (1 + exp(-t))": BEYOND,
    "3 / (0.5 + exp(2 * t))": BEYOND,
    "1 / (1 - exp(t))": BEYOND,
    "(1 + exp(t)) ** -1": BEYOND,
    "(1 + exp(t)) ** -2.5": BEYOND,
    "1 / (1 + exp(t)) ** 2": BEYOND,
    "1 / sqrt(1 + exp(t))": [*FINITE, 1e4],
    "sqrt(1 / (1 + exp(t)))": [*FINITE, 1e4],
    "t / (1 + exp(-t))": BEYOND,
    "1 / (1 + 10**t)": BEYOND,
    "1 / (1 + exp2(t))": BEYOND,
    "1 / (1 + exp(exp(t)))": [-800, *MODERATE, 6, 7, 12],
    "log(1 + exp(-exp(t)))": BEYOND,
    "exp(t) * (1 + exp(t)) ** -1": FINITE,
    "t * exp(t) * exp(-t) * exp(-t)": [0, -3, 0.7, -400, 400],
    "exp(-abs(t**3))": [*MODERATE, 1e-60, -1e200],
    "1 / (1 + t * exp(t))": [0, *BEYOND],
    "1 / (1 + exp(t) + exp(2 * t))": BEYOND,
    "1 / (exp(t) + exp(-t))": BEYOND,
    "1 / (1 + exp(t * t))": [0, *MODERATE, 20, 26.6, 30],
    "1 / (1 + exp(1 / t))": [*MODERATE, 1 / 400, 1e-3, -1e-3, -1e-100],
    "exp(t) / (1 + exp(t))": FINITE,
    "2 * exp(t) / (3 + 5 * exp(t))": FINITE,
    "exp(t) / (1 + exp(t)) ** 2": [*MODERATE, -400, 40, 300],
    "(exp(t) - 1) / (exp(t) + 1)": FINITE,
    "(exp(t) - exp(-t)) / (exp(t) + exp(-t))": FINITE,
    "exp(t) * exp(-t) * exp(-t)": [*MODERATE, -400, 400],
    "t / expm1(t)": POSITIVE,
    "t**3 / (exp(t) - 1)": POSITIVE,
    "1 / cosh(t)": BEYOND,
    "1 / cosh(t) ** 2": [0, *BEYOND],
    "t / sinh(t)": BEYOND,
    "log(1 + exp(t))": BEYOND,
    "log1p(exp(t))": BEYOND,
    "log10(1 + 10**t)": BEYOND,
    "log(cosh(t))": [0, *BEYOND],
    "log(1 / (1 + exp(t)))": BEYOND,
    "log(exp(t) / (1 + exp(t)))": FINITE,
    "sqrt(exp(-t))": [*FINITE, 1e4],
    "exp(-exp(t))": BEYOND,
    "1 - exp(-exp(t))": BEYOND,
    "exp(-cosh(t))": BEYOND,
    "exp(-t - exp(-t))": BEYOND,
    "tanh(exp(t))": BEYOND,
    "special.erf(sinh(t))": BEYOND,
    "special.expit(exp(t))": BEYOND,
    "atan(exp(t))": BEYOND,
    "atan(sinh(t))": [0, *BEYOND],
    "t * tanh(log1p(exp(t)))": BEYOND,
    "exp(-(t**4))": [0, *HUGE, 1e200],
    "exp(-1 / t**2)": HUGE,
    "1 / (1 + t**2)": [0, *HUGE, 1e200],
    "1 / (1 + t**6)": [0, *HUGE],
    "t / (1 + t**2)": [0, *HUGE],
    "t / (1 + t)": [0, *HUGE],
    "(t - 1e8) / ((t - 1e8) + 0.1)": [1e8, 1e8 + 0.125],
    "(t - 1) / (t + 1)": [0, *HUGE],
    "t**2 / (4 + t**2)": [0, *HUGE],
    "1 / sqrt(1 + t**2)": [0, *HUGE],
    "t / sqrt(1 + t**2)": [0, *HUGE],
    "1 / hypot(1, t)": [0, *HUGE, 1e200],
    "log(1 + t**2)": [0, *HUGE, 1e200],
    "1 / (1 + 1e200 * t)": [*MODERATE, 1e50],
    "atan(1e200 * t)": [*MODERATE, 1e50],
}


def formula_of(text):
    names = compile(text, "", "eval").co_names
    return lambda xp, t: eval(text, {name: getattr(xp, name) for name in names if hasattr(xp, name)} | {"t": t})


@pytest.mark.sampled(11)
@pytest.mark.parametrize("text", CHAINS)
def test_chain(text):
    points = np.array(CHAINS[text], float)
    assert_derivatives(in_every_mode(formula_of(text))(points), exact(formula_of(text), points), points)


COMPILED = ["1 / (1 + exp(t))", "log(1 + exp(t))", "exp(-exp(t))", "1 / cosh(t) ** 2"]


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("signature", [None, ("[n]",)], ids=["static", "symbolic"])
def test_compiled_chains(signature, target):
    formulas, points = list(map(formula_of, COMPILED)), np.array(BEYOND)
    results = tfc.jit(lambda t: [in_every_mode(f)(t) for f in formulas], signature=signature, target=target)(points)
    for formula, found in zip(formulas, results):
        assert_derivatives(found, exact(formula, points), points)


@pytest.mark.parametrize("text", COMPILED)
@pytest.mark.parametrize("points", [np.float32([-100, -50, 1, 50, 100]), np.array([-300 + 1j, 2 - 1j, 300 + 1j])])
def test_chain_in_other_dtypes(text, points):
    assert_derivatives(in_every_mode(formula_of(text))(points), exact(formula_of(text), points), points)


def assert_close(actual, expected, rtol=1e-12):
    np.testing.assert_allclose(np.asarray(actual), expected, rtol, 0, equal_nan=False)


both_modes = pytest.mark.parametrize("jacobian", [tfc.jacfwd, tfc.jacrev])
eager_and_compiled = pytest.mark.parametrize("run", [lambda f: f, tfc.jit], ids=["eager", "compiled"])


@both_modes
def test_chain_with_several_inputs_and_a_broadcast(jacobian):
    function = jacobian(lambda a, b, t: (a / (b + tfc.exp(t))).sum(), (0, 1, 2))
    a, b, small = np.array([2.0, 3.0]), np.array([1.0, 0.0]), math.exp(-400)
    for found, wanted in zip(function(a, b, 400.0), ([small, small], 0, -5 * small)):
        assert_close(found, wanted)
    assert not any(np.asarray(found).any() for found in function(a, b, 800.0))


@pytest.mark.parametrize("text", ["1 / (1 + exp(t)) ** 2", "exp(-exp(t))", "1 / (1 + t**100)"])
def test_chain_after_any_number_of_other_ops(text):
    def function(t, count):
        for _ in range(count):
            t = t + 1 / (t * t)
        return formula_of(text)(tfc, t)

    assert not any(tfc.grad(function)(2000.0, count) for count in range(9))


def test_chain_through_a_mask():
    def function(t):
        return 1 / (1 + tfc.where(t > 0, tfc.exp(tfc.sqrt(t) ** 2), 0))

    for mode in (forward, reverse):
        assert_close(mode(function)(np.array([-1.0, 400, 900])), [0, -math.exp(-400), 0])


@pytest.mark.sampled(2)
@pytest.mark.parametrize("text", ["a / z", "b / z - (a / z) ** 2", "(a - b) / (a + b)", "a * z**-1", "(1 / z) * a"])
def test_thermal_averages_do_not_depend_on_the_zero_of_energy(text):
    def average(beta, offset):
        weights = np.exp(beta * np.array([offset, offset + 1]))
        return eval(text, {"a": weights @ np.array([1, 2]), "b": weights @ np.array([1, 4]), "z": weights.sum()})

    step = 1e-4
    expected = (average(1 + step, 0) - 2 * average(1.0, 0) + average(1 - step, 0)) / step**2
    for offset in (400.0, -400.0):
        for outer, inner in ((tfc.jacfwd, tfc.grad), (tfc.grad, tfc.grad), (tfc.jacfwd, tfc.jacfwd)):
            assert float(outer(inner(average))(1.0, offset)) == pytest.approx(expected, abs=1e-6)


def test_third_derivative_of_a_chain():
    third = reverse(forward(reverse(formula := partial(formula_of("1 / (1 + exp(t))"), tfc))))
    assert_close(third(np.array([400.0, 800, -400])), [-math.exp(-400), 0, -math.exp(-400)])
    tfc.check_grads(formula, (np.array([0.3, -2]),), order=3)


@both_modes
@pytest.mark.parametrize(
    "text",
    [
        "sqrt(t) ** 2",
        "cbrt(t) ** 3",
        "exp(log(t))",
        "1 / (1 + 1 / t)",
        "1 / (1 + exp(-log(t)))",
        "exp(log(t) * cos(t))",
    ],
)
def test_a_pole_does_not_pass_for_an_overflow(text, jacobian):
    """Each of these has the derivative 1 at 0."""
    found = np.asarray(jacobian(partial(formula_of(text), tfc))(np.array([0.0, 1.0])))[0, 0]
    assert np.isnan(found) or found == 1


def test_two_overflowed_addends_give_no_false_logarithm():
    assert np.isnan(tfc.grad(lambda t: tfc.log(tfc.exp(t) + tfc.exp(2 * t)))(800.0))


@pytest.mark.xfail(
    raises=AssertionError, reason="a chain ends at a sum along an axis, and the cotangent of that sum underflows"
)
def test_reciprocal_of_a_large_sum():
    assert_close(tfc.grad(lambda v: 1 / tfc.exp(v).sum())(np.array([400.0, 0]))[0], -math.exp(-400))


def rounded(x):
    try:
        return float(x)
    except OverflowError:
        return INF if x > 0 else -INF


def product_without(x, *skipped):
    return rounded(math.prod(Fraction(factor) for i, factor in enumerate(x) if i not in skipped))


FACTORS = {
    "a zero before an overflow": np.arange(400.0),
    "a zero after an overflow": np.array([1e200, -1e200, 3, 0]),
    "two zeros": np.array([1e200, 0, 1e200, 1e200, 0, 1e200, 1e200]),
    "up and down": np.array([1e200, 1e200, -1e-200, 1e-200, 3]),
    "down and up": np.array([1e-200, 1e-200, 1e200, 1e200, 3]),
    "a large tail": np.array([1e-300, 2, 1e300, 1e300]),
    "a small tail": np.array([1e300, 2, 1e-300, 1e-300]),
    "all large": np.full(5, 1e300),
    "all small": np.full(5, 1e-100),
    "ordinary": np.array([2.0, 0, -3, 5]),
}


@cache
def compiled_jacobian(jacobian, name):
    return tfc.jit(jacobian(getattr(tfc, name)), signature=("[n]",))


@pytest.mark.slow
@both_modes
@pytest.mark.parametrize("case", FACTORS)
def test_product(case, jacobian):
    x = FACTORS[case]
    for function in (jacobian(tfc.prod), compiled_jacobian(jacobian, "prod")):
        assert_close(function(x), [product_without(x, i) for i in range(len(x))])


@pytest.mark.slow
@both_modes
@pytest.mark.parametrize("case", FACTORS)
def test_running_product(case, jacobian):
    x = FACTORS[case]
    rows = sorted({*range(0, len(x), 1 + len(x) // 8), len(x) - 1})
    expected = [[product_without(x[: j + 1], i) if i <= j else 0 for i in range(min(len(x), 8))] for j in rows]
    for function in (jacobian(tfc.cumprod), compiled_jacobian(jacobian, "cumprod")):
        assert_close(np.asarray(function(x))[rows, :8], expected)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("function", [tfc.prod, lambda x: tfc.cumprod(x)[-1]], ids=["prod", "cumprod"])
def test_second_derivative_of_a_product(function):
    x = np.array([1e120, 1e120, 1e120, 0, 1e-120, 1e-120, 1e-120])
    expected = [[0 if i == j else product_without(x, i, j) for i in range(7)] for j in range(7)]
    assert_close(tfc.hessian(function)(x), expected)


@pytest.mark.parametrize("dtype", ["float32", "complex64", "complex128"])
def test_product_along_several_axes(dtype):
    large = float(np.finfo(dtype).max) ** 0.75
    x = np.array([[[large, large]], [[1 / large, 1 / large]]], dtype)
    assert_close(tfc.grad(lambda x: tfc.prod(x, (0, 2)).real.sum())(x), 1 / x, rtol=1e-6)


@pytest.mark.sampled(5)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.parametrize("signature", [None, ("[n]",)], ids=["static", "symbolic"])
def test_no_regrouping_of_a_product_overflows(signature, dtype, target):
    function = tfc.jit(lambda x: (tfc.prod(x), tfc.cumprod(x)), signature=signature, target=target)
    after_zero, after_small = np.full(5001, 2, dtype), np.ones(5001, dtype)
    large = 2.0 ** (np.finfo(dtype).maxexp - 20)
    after_zero[0], after_small[[0, 3000, 3001, 4500, 4501]] = 0, [1 / large, large, -large, 1 / large, 1 / large]
    for x in (after_zero, after_small):
        for found, wanted in zip(function(x), (np.prod(x), np.cumprod(x))):
            np.testing.assert_array_equal(found, wanted)


TINY = math.exp(-45)


@eager_and_compiled
def test_small_terms_of_logsumexp(run):
    def values(v):
        sums = [logsumexp(v), logsumexp(v, b=[1, 1]), logsumexp(v, return_sign=True)[0], tfc.logaddexp(v[0], v[1])]
        return tfc.stack([*sums, -log_softmax(v)[0]])

    assert_close(run(values)(np.array([0.0, -45])), TINY)


@pytest.mark.sampled(4)
@both_modes
@eager_and_compiled
def test_derivatives_beside_a_term_that_outweighs_the_others(run, jacobian):
    def derivatives(v):
        return jacobian(softmax)(v), jacobian(log_softmax)(v), jacobian(tfc.grad(logsumexp))(v)

    curvature = TINY * np.array([[1, -1], [-1, 1]])
    for found, wanted in zip(run(derivatives)(np.array([3.0, -42])), (curvature, [[TINY, -TINY], [-1, 1]], curvature)):
        assert_close(found, wanted)


@pytest.mark.slow
@pytest.mark.parametrize("function", [logsumexp, softmax, log_softmax])
@pytest.mark.parametrize("point", [[1.0, 1.0, 0.5], [2.0, -1.0, 0.0], [0.1, 0.0, 0.05]], ids=["tie", "led", "flat"])
def test_sums_of_exponentials_are_smooth(function, point):
    tfc.check_grads(function, (np.array(point),), order=2)


def test_shares_of_another_axis_are_left_alone():
    tfc.check_grads(lambda x: x / x.sum(1), (np.array([[0.9, 0.1], [1.1, 0.2]]),), order=2)


@pytest.mark.sampled(11)
@both_modes
@eager_and_compiled
@pytest.mark.parametrize(
    "inner", [logsumexp, lambda v: logsumexp(v, b=[2.0, 3.0]), lambda v: tfc.logaddexp(v[0], v[1])]
)
def test_impossible_branch(inner, run, jacobian):
    function = jacobian(lambda v: logsumexp(tfc.stack([inner(v[:2]), v[2]])))
    assert_close(run(function)(np.array([-INF, -INF, 1])), [0, 0, 1])


def test_logsumexp_at_the_edges():
    values, weights = [-INF, -800, 0, 1, INF, np.nan], [0.0, 1, 2]
    *pairs, first, second = (grid.ravel() for grid in np.meshgrid(values, values, weights, weights))
    x, b = np.stack(pairs, 1), np.stack([first, second], 1)
    np.testing.assert_allclose(logsumexp(x, 1), scipy.special.logsumexp(x, 1))
    np.testing.assert_allclose(log_softmax(x, 1), scipy.special.log_softmax(x, 1))
    np.testing.assert_allclose(logsumexp(x, 1, b), scipy.special.logsumexp(np.where(b == 0, -INF, x), 1, b))
    assert np.isnan(logsumexp([INF, INF], b=[2, -1]))
    assert logsumexp(np.zeros(0)) == logsumexp(np.zeros(0), b=np.zeros(0)) == -INF


NEAR = np.array([[-4, 1, 1], [0, -4 + 1e-13, 1], [0, 0, 5]])
TRIANGULAR = {
    "upper": NEAR,
    "lower": NEAR.T,
    "two rows": np.array([[-40, 3], [0, -40 + 1e-12]]),
    "complex": np.array([[-4 + 9j, 1j, 1], [0, -4 + 9j + 1e-13j, 1], [0, 0, 5]]),
    "stiff": np.array([[-1e5, 1e7, 0], [0, -1, 2], [0, 0, -1 - 1e-9]]),
    "nilpotent": np.array([[0, 1e50, 0], [0, 0, 1e-50], [0, 0, 0]]),
    "diagonal": np.diag([-9, -9 + 1e-13]),
    "single": np.float32([[-40, 3], [0, -40.00001]]),
}


def exact_expm(a):
    with mpmath.workdps(100):
        return np.array(mpmath.expm(mpmath.matrix(a.tolist())).tolist(), complex)


@pytest.mark.parametrize("case", TRIANGULAR)
def test_expm_of_a_triangular_matrix(case):
    a = TRIANGULAR[case]
    n, direction, rtol = len(a), np.ones_like(a), 500 * np.finfo(a.dtype).eps
    assert_close(tfc.linalg.expm(a), exact_expm(a), rtol)
    derivative = exact_expm(np.block([[a, direction], [0 * a, a]]))[:n, n:]
    assert_close(tfc.jvp(tfc.linalg.expm, (a,), (direction,))[1], derivative, rtol)
    assert_close(tfc.vjp(tfc.linalg.expm, a)[1](direction)[0], derivative.conj().T, rtol)
