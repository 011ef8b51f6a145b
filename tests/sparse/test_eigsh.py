"""`eigsh`, against dense factorisations and SciPy."""

import numpy as np
import pytest

import tfc
from tfc.sparse.linalg import eigsh


def hermitian(n, seed=0, dtype=float):
    real, imag = np.random.default_rng(seed).normal(size=(2, n, n))
    a = real + 1j * imag if dtype is complex else real
    return a + a.conj().T


@pytest.fixture(scope="module")
def lowest():
    def solve(a, v0, tol):
        return eigsh(lambda x: a @ x, 1, which="SA", v0=v0, tol=tol)

    return tfc.jit(solve, signature=("f64[n, n]", "f64[n]", "f64[]"))


@pytest.mark.parametrize("n", [1, 2, 3, 20, 21, 150])
def test_one_compile_finds_the_lowest_pair_at_any_size_from_any_start(lowest, n):
    a = hermitian(n)
    values, vectors = np.linalg.eigh(a)
    starts = [np.ones(n), np.zeros(n), vectors[:, 0], vectors[:, min(1, n - 1)], vectors[:, -3:].sum(1)]
    results = [[np.asarray(x) for x in lowest(a, start.copy(), 0.0)] for start in starts]
    for w, v in results:
        np.testing.assert_allclose(w, values[:1], rtol=1e-13)
        np.testing.assert_allclose(abs(v), abs(vectors[:, :1]), atol=1e-12)
        np.testing.assert_allclose(v, results[0][1], atol=1e-12)
    assert lowest.compile_count == 1
