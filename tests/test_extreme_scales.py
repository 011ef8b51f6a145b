"""Answers that are representable, though something on the way to them overflows, underflows or cancels."""

import numpy as np
import pytest
from exact_derivatives import assert_derivatives, exact, in_every_mode

import tfc

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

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


@pytest.mark.parametrize("text", CHAINS)
def test_chain(text):
    points = np.array(CHAINS[text], float)
    assert_derivatives(in_every_mode(formula_of(text))(points), exact(formula_of(text), points), points)
