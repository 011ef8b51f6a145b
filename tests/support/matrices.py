"""Matrices for the tests of `tfc.linalg`, and the comparison of its results."""

import os

import numpy as np
import pytest

from tfc.runtime.cpu import supported_archs

calls_lapack = pytest.mark.skipif(
    os.name == "nt" or supported_archs() == ["aarch64"], reason="on this system the host calls LAPACK"
)


def random(shape, dtype="f8", seed=0):
    real, imag = np.random.default_rng(seed).normal(size=(2, *shape))
    kind = np.dtype(dtype).kind
    return (real + 1j * imag if kind == "c" else real * 9 if kind == "i" else real).astype(dtype)


def adjoint(x):
    return x.mT.conj()


def with_spectrum(values, shape, dtype="f8", hermitian=False, seed=1):
    u, v = (np.linalg.qr(random((n, n), dtype, seed + i))[0][:, : len(values)] for i, n in enumerate(shape))
    return (u * values) @ adjoint(u if hermitian else v)


def assert_same(found, expected):
    if isinstance(expected, tuple):
        assert getattr(found, "_fields", None) == getattr(expected, "_fields", None)
        for x, y in zip(found, expected, strict=True):
            assert_same(x, y)
        return
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    eps = np.finfo(found.dtype).eps if found.dtype.kind in "fc" else 0
    np.testing.assert_allclose(found, expected, 0, 500 * eps * abs(expected[np.isfinite(expected)]).max(initial=0))
