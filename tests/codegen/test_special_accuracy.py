"""Compiled special functions: against mpmath over their whole range, and against SciPy at special values."""

from functools import cache

import numpy as np
import pytest
import scipy.special
from support.special_truth import TRUTH, samples, true_values, ulp_errors
from support.targets import TARGETS

import tfc

pytestmark = [pytest.mark.filterwarnings("ignore::RuntimeWarning"), pytest.mark.xdist_group("special")]

MAX_ULP = 4
BINARY = ("beta", "betaln", "xlogy", "xlog1py")
UNARY = [name for name in TRUTH if name not in (*BINARY, "polygamma")]
SPECIAL = np.array([0, 0.5, 1, 2, 2.5, 3, 3e10, np.inf, np.nan])
SPECIAL = np.concatenate([SPECIAL, -SPECIAL])

each_target = pytest.mark.parametrize("target", TARGETS)


@cache
def compiled(names, target):
    """Functions of one signature are compiled together, since each compilation has a fixed cost."""
    return tfc.jit(lambda *xs: {name: getattr(tfc.special, name)(*xs) for name in names}, dynamic=True, target=target)


def evaluate(name, target, *operands):
    names = (name,) if name == "polygamma" else BINARY if name in BINARY else (*UNARY, "loggamma")
    return np.asarray(compiled(names, target)(*operands)[name])


def check(name, target, operands, truth):
    found = evaluate(name, target, *operands)
    assert found.dtype == operands[-1].dtype
    errors = ulp_errors(name, operands, found, truth)
    worst = errors.argmax()
    assert errors[worst] <= MAX_ULP, f"{found[worst]} for {truth[worst]} at {[x[worst] for x in operands]}"


@each_target
@pytest.mark.parametrize("name", TRUTH)
def test_float64(name, target):
    check(name, target, *samples(name, "float64", 20))


@pytest.mark.slow
@pytest.mark.parametrize("name", TRUTH)
def test_float32(name):
    """The kernels are those of float64, so one target tells."""
    check(name, "cpu", *samples(name, "float32", 10))


@each_target
@pytest.mark.parametrize(
    ("name", "operands"),
    [
        (
            "betaln",
            ([1e-300, 0.5, 3, 1e10, 1e308, -2.5, 0.25], [1e308, 1e17, 1e300, 1e25, 1.5e308, 1e200, -1e15 - 0.5]),
        ),
        ("beta", ([4.433012289459292e17, 1e11, 1e-308], [17.546844665984196, 25.5, 3])),
        ("gamma", ([171.62, 171.63, -170.5, -177.5, -183.000001, 5e-324, 5.6e-309],)),
        ("ndtr", ([-37.5, -38.4, -38.5, -1e308],)),
        ("ndtri", ([5e-324, 1 - 2**-53],)),
        ("erfcx", ([-26.62, -26.64, 1.79e308],)),
        ("i0", ([713.9, 714],)),
        ("polygamma", ([100, 200, 3, 1, 2], [-1000.5, 75.25, -1e15 - 0.25, 1e-154, -5e-324])),
    ],
)
def test_ends_of_the_range(name, operands, target):
    operands = [np.array(x) for x in operands]
    check(name, target, operands, true_values(name, *operands))


@each_target
@pytest.mark.parametrize("name", [*TRUTH, "loggamma"])
def test_special_values_are_scipys(name, target):
    first = np.arange(-1, 4) if name == "polygamma" else SPECIAL
    operands = [grid.ravel() for grid in np.meshgrid(first, SPECIAL)] if name in (*BINARY, "polygamma") else [SPECIAL]
    found, expected = evaluate(name, target, *operands), getattr(scipy.special, name)(*operands)
    # SciPy's finite values are no measure of accuracy.
    is_right = np.isclose(found, expected, 1e-5, 0) & (np.signbit(found) == np.signbit(expected))
    wrong = np.flatnonzero(~is_right & ~(np.isnan(found) & np.isnan(expected)))
    assert not [([x[i] for x in operands], found[i], expected[i]) for i in wrong]


@each_target
def test_exact_cases_are_exact(target):
    n = np.arange(1.0, 24)
    np.testing.assert_array_equal(evaluate("gamma", target, n), np.cumprod(np.maximum(n - 1, 1)))
    for name, value in {"erfc": 1, "erfcx": 1, "ndtr": 0.5, "i0": 1, "i0e": 1, "j0": 1}.items():
        np.testing.assert_array_equal(evaluate(name, target, np.zeros(2)), value, name)
