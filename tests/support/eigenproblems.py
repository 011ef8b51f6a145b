"""Matrices with known spectra, and the derivatives on which the tests of the eigensolvers compare functions."""

import numpy as np

import tfc


def normal(*shape, seed=0, dtype=float):
    real, imag = np.random.default_rng(seed).normal(size=(2, *shape))
    return real + 1j * imag if dtype is complex else real


def hermitian(n, seed=0, dtype=float):
    a = normal(n, n, seed=seed, dtype=dtype)
    return a + a.conj().T


def isometry(rows, columns, seed=0, dtype=float):
    return np.linalg.qr(normal(rows, columns, seed=seed, dtype=dtype))[0]


def with_spectrum(values, dtype=float):
    q = isometry(len(values), len(values), dtype=dtype)
    return (q * values) @ q.conj().T


def arrays(results):
    return [np.asarray(x) for x in results]


def forward(f):
    return lambda t, *rest: tfc.jvp(lambda t: f(t, *rest), (t,), (1.0,))[1]


def differences(f, t, h=1e-3):
    """The first and the second derivative, from five points."""
    values = np.array([f(t + i * h) for i in range(-2, 3)])
    return values @ [1, -8, 0, 8, -1] / (12 * h), values @ [-1, 16, -30, 16, -1] / (12 * h * h)
