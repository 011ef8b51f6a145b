"""Calling tfc's versions of SciPy's functions as a user does, and comparing them with SciPy's own."""

import warnings

import numpy as np
import scipy.fft
import scipy.linalg

import tfc
from tfc.frontend.core.dispatch import SCIPY_FUNCTIONS


def reached_by(name):
    """What a call of the function of this name, such as "scipy.linalg.solve", gives for tfc's arrays."""
    return SCIPY_FUNCTIONS[name]


class Module:
    def __init__(self, name):
        self._name = name

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return reached_by(f"scipy.{self._name}.{name}")


LINALG, FFT = Module("linalg"), Module("fft")


def leaves(results):
    if isinstance(results, tuple | list):
        return [leaf for result in results for leaf in leaves(result)]
    return [] if results is None else [results]


def by_scipy(formula, module, *arrays):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return formula(getattr(scipy, module), *arrays)


def assert_same(found, expected, ulps=256):
    """The same nesting, shapes and dtypes, and values within `ulps` of the largest."""
    if isinstance(expected, tuple | list):
        assert isinstance(found, tuple | list)
        for x, y in zip(found, expected, strict=True):
            assert_same(x, y, ulps)
    elif expected is None:
        assert found is None
    else:
        x, y = np.asarray(found), np.asarray(expected)
        assert (x.shape, x.dtype) == (y.shape, y.dtype)
        eps = np.finfo(y.dtype).eps if y.dtype.kind in "fc" else 0
        np.testing.assert_allclose(x, y, 0, ulps * eps * max(abs(y).max(initial=0), 1), equal_nan=False)


def sample(shape, dtype="f8", seed=0):
    real, imag = np.random.default_rng(seed).uniform(-1, 1, (2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def inexact_results(formula, module):
    return lambda *arrays: [x for x in map(tfc.asarray, leaves(formula(module, *arrays))) if x.dtype.kind in "fc"]
