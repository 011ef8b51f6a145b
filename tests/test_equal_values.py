"""Derivatives of factorisations where values are equal or close, and where the rank is deficient.

A function of a matrix is judged by the same function written without a factorisation, which has no special points.
"""

from functools import cache, partial

import numpy as np
import pytest
import scipy.linalg
from targets import TARGETS
from test_linalg import random
from test_linalg_derivatives import adjoint, with_spectrum

import tfc
from tfc import linalg

W = np.arange(1.0, 10).reshape(3, 3)
X = np.array([[0.0, 1], [1, 0]])
GAPS = (0, 1e-300, 1e-20, 1e-16, 1e-14, 3e-13, 3e-11, 1e-9, 1e-7, 2e-7, 1e-5, 2e-4, 1e-3, 0.3)


def assert_close(found, expected, tolerance=1e-8):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max(), equal_nan=False)


def weighted(x):
    return (np.cos(np.arange(1.0, x.size + 1)).reshape(x.shape) * x * (1 + 0.5j)).sum().real


def hermitian(a):
    return (a + adjoint(a)) / 2


def of_spectrum(f, a):
    w, v = linalg.eigh(hermitian(a))
    return (v * f(w)[..., None, :]) @ adjoint(v)


def of_singular_values(f, a, factorize=partial(linalg.svd, full_matrices=False)):
    u, s, vh = factorize(a)
    return (u * f(s)[..., None, :]) @ vh


def by_eig(a):
    w, v = linalg.eig(hermitian(a))
    return (v * w**2) @ linalg.inv(v)


def split_evenly(a):
    u, s, vh = linalg.svd_truncated(a)
    return (u * tfc.sqrt(s)) @ (tfc.sqrt(s)[:, None] * vh)


def same(x):
    return x


# By a factorisation, and without one.
PAIRS = {
    "svd": (partial(of_singular_values, same), same),
    "svd cubed": (partial(of_singular_values, lambda s: s**3), lambda a: a @ adjoint(a) @ a),
    "svd_truncated": (partial(of_singular_values, same, factorize=linalg.svd_truncated), same),
    "even split": (split_evenly, same),
    "low_rank": (lambda a: tfc.matmul(*linalg.low_rank(a)), same),
    "qr": (lambda a: tfc.matmul(*linalg.qr(a)), same),
    "lu": (lambda a: tfc.matmul(*linalg.lu(a, permute_l=True)), same),
    "exponential": (partial(of_spectrum, tfc.exp), lambda a: linalg.expm(hermitian(a))),
    "vanishing weights": (partial(of_spectrum, lambda w: w - 2), lambda a: hermitian(a) - 2 * np.eye(len(a))),
    "eig": (by_eig, lambda a: hermitian(a) @ hermitian(a)),
    "eigenvalues": (
        lambda a: tfc.exp(linalg.eigvalsh(hermitian(a))).sum(),
        lambda a: linalg.expm(hermitian(a)).trace(),
    ),
    "singular values": (
        lambda a: (linalg.svdvals(a) ** 4).sum(),
        lambda a: (a @ adjoint(a) @ a @ adjoint(a)).trace().real,
    ),
}


def points(dtype):
    for gap in GAPS:
        for values in ([2, 2 + gap, 1], [2, gap, 0]):
            yield np.diag(values).astype(dtype)
            yield with_spectrum(values, (3, 3), dtype, hermitian=True)
    yield from (np.zeros((3, 3), dtype), np.eye(3, dtype=dtype), np.ones((3, 3), dtype))


def first_order(f, a, direction):
    return tfc.grad(lambda x: weighted(f(x)))(a), tfc.jvp(f, (a,), (direction,))[1]


def second_order(f, a, direction):
    return tfc.hvp(lambda x: weighted(tfc.sin(f(x))), (a,), (direction,))


@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize("name", PAIRS)
def test_every_gap(name, dtype):
    f, plain = PAIRS[name]
    direction = random((3, 3), dtype, 5)
    for a in points(dtype):
        for found, expected in zip(first_order(f, a, direction), first_order(plain, a, direction)):
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8 * max(abs(expected).max(), 1), err_msg=str(a))


@pytest.mark.parametrize("name", PAIRS)
def test_every_gap_at_second_order(name):
    f, plain = PAIRS[name]
    for a in list(points("f8"))[::3]:
        found, expected = (second_order(each, a, random((3, 3), seed=5)) for each in (f, plain))
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8 * max(abs(expected).max(), 1), err_msg=str(a))
