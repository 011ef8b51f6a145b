"""How special functions are reached, and which arguments they take."""

import inspect

import numpy as np
import pytest
import scipy.special

import tfc
from tfc.frontend.core.dispatch import SCIPY_FUNCTIONS

UFUNCS = [name for name in tfc.special.__all__ if isinstance(getattr(scipy.special, name), np.ufunc)]
X = np.array([0.2, 0.7])


@pytest.mark.parametrize("name", UFUNCS)
def test_scipys_ufunc_reaches_it(name):
    ufunc = getattr(scipy.special, name)
    value, _ = tfc.vjp(lambda x: ufunc(*[x] * ufunc.nin), X)
    np.testing.assert_allclose(value, ufunc(*[X] * ufunc.nin), 1e-14)


@pytest.mark.parametrize("name", sorted({*tfc.special.__all__} - {*UFUNCS}))
def test_another_function_is_registered_with_scipys_signature(name):
    ours, theirs = SCIPY_FUNCTIONS[f"scipy.special.{name}"], getattr(scipy.special, name)
    defaults = [[(p.name, p.default) for p in inspect.signature(f).parameters.values()] for f in (ours, theirs)]
    assert defaults[0] == defaults[1]


def test_numpys_i0():
    np.testing.assert_allclose(tfc.grad(lambda x: np.i0(x).sum())(X), scipy.special.i1(X), 1e-15)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (scipy.special.dawsn, "scipy.special.dawsn"),
        (lambda x: scipy.special.gammainc.outer(x, x), "scipy.special.gammainc.outer"),
        (scipy.special.zeta, "scipy.special.zeta"),
        (np.spacing, "numpy.spacing"),
        (np.frompyfunc(abs, 1, 1), "the ufunc abs"),
    ],
)
def test_a_missing_ufunc_is_named_with_its_module(function, name):
    with pytest.raises(tfc.UnsupportedError, match=f"no version of {name}"):
        tfc.jit(lambda x: function(x))(X)


def test_the_order_of_polygamma():
    orders = np.arange(4, dtype=np.uint8)[:, None]
    found = tfc.special.polygamma(orders, X.astype(np.float32))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, scipy.special.polygamma(orders, X), 1e-6)
    for order in (1.5, np.ones(2)):
        with pytest.raises(tfc.DTypeError, match="order of polygamma must be an integer"):
            tfc.special.polygamma(order, X)


def test_polygamma_far_below_zero_is_quick():
    np.testing.assert_allclose(tfc.special.polygamma(1, -1e14 - 0.5), np.pi**2, 1e-14)


@pytest.mark.parametrize("name", ["betaln", "xlogy"])
def test_a_python_number_keeps_float32(name):
    assert getattr(tfc.special, name)(2, X.astype(np.float32)).dtype == np.float32


@pytest.mark.parametrize("name", sorted({*UFUNCS} - {"expit", "xlogy", "xlog1py"}))
def test_complex_numbers_are_refused(name):
    with pytest.raises(tfc.DTypeError):
        getattr(tfc.special, name)(*[X + 1j] * getattr(scipy.special, name).nin)
