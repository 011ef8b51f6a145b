"""`expm_multiply` against the dense exponential."""

import math

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg

import tfc
from tfc.sparse.linalg import expm_multiply

RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(8, 8)), RANDOM.normal(size=(8, 3))
H, V = A + A.T, B[:, 0]


def assert_near(found, expected, share=1e-12):
    np.testing.assert_allclose(found, expected, rtol=0, atol=share * np.abs(expected).max(initial=0), strict=True)


def test_value_and_gradient_for_every_size_and_norm():
    @tfc.jit(signature=("f64[n, n]", "f64[n]", "f64[n]"))
    def with_cotangents(a, b, w):
        value, pull_back = tfc.vjp(expm_multiply, a, b)
        return value, *pull_back(w)

    matrices = (A, A * 0, A * 1e-9, A[:1, :1], 200 * (A - A.T), -H @ H * 10, np.diag([1.0, 2, -30]))
    for a in matrices:
        w = B[: len(a), 1]
        for b in (V[: len(a)], np.zeros(len(a)), np.eye(len(a))[0] * 1e-200):
            scale = abs(b).max() or 1
            whole, slope = scipy.linalg.expm_frechet(a.T, np.outer(w, b / scale))
            for found, expected in zip(with_cotangents(a, b, w), (whole.T @ b, slope * scale, whole @ w)):
                assert_near(found, expected, 1e-11)
    for a in (A * np.nan, A * 1e30):
        with pytest.raises(tfc.ConvergenceError, match="norm of the operator"):
            with_cotangents(a, V, V)


def test_operators_far_from_normal_or_from_zero():
    nilpotent = np.triu(A, 1) * 100
    series = sum(np.linalg.matrix_power(nilpotent, k) @ V / math.factorial(k) for k in range(8))
    assert_near(expm_multiply(nilpotent, V), series)
    assert_near(expm_multiply([[1, 1e12], [0, -1]], [0, 1]), np.array([1e12 * math.sinh(1), 1 / math.e]))
    shifted, decayed = A - 500 * np.eye(8), math.exp(-500) * scipy.linalg.expm(A) @ V
    for trace in (None, np.trace(shifted)):
        assert_near(expm_multiply(shifted, V, traceA=trace), decayed)
    # A wrong trace leaves the decay to the polynomial, whose terms then cancel by `exp(12)`.
    assert_near(expm_multiply(shifted, V, traceA=1e6), decayed, 1e-10)
    assert_near(expm_multiply(A.astype("f4"), V.astype("f4")), (scipy.linalg.expm(A) @ V).astype("f4"), 1e-5)


@pytest.mark.parametrize(
    ("b", "times"),
    [(B, ()), (B[:, :1], ()), (V, (0, 2)), (B, (-1, 2, 4, False)), (scipy.sparse.csr_array(B), (0.5, 1, 2))],
)
def test_results_are_shaped_as_scipys(b, times):
    a, dense = scipy.sparse.csr_array(-1j * H), b.toarray() if scipy.sparse.issparse(b) else b
    assert_near(expm_multiply(a, b, *times), scipy.sparse.linalg.expm_multiply(a, dense, *times))


def test_times_that_run_back_through_a_decay():
    a = -H @ H
    found = expm_multiply(a, V, 4, 0, 3)
    for x, time in zip(found, (4, 2, 0)):
        assert_near(x, scipy.linalg.expm(time * a) @ V)


def test_a_function_of_a_tree_that_conjugates():
    def product(x):
        return {"z": 20j * x["z"] + x["z"].conj(), "m": A @ x["m"]}

    found = expm_multiply(product, {"z": 1.0, "m": B}, 0, 1, 2)
    assert_near(found["m"][1], scipy.linalg.expm(A) @ B + 0j)
    assert_near(found["z"][1], scipy.linalg.expm([[1, -20], [20, -1]])[:, 0] @ [1, 1j])


@pytest.mark.sampled(2)
@pytest.mark.parametrize("outer", [tfc.jacfwd, tfc.grad])
def test_second_order_in_the_time_and_the_operator(outer):
    def second(evolve):
        loss = lambda p: evolve(-1j * (H + p[0] * np.diag(V)), p[1])[0].real  # noqa: E731
        return outer(lambda p: tfc.grad(loss)(p) @ np.array([1.0, 2]))(np.array([0.0, 3]))

    found = second(lambda a, t: expm_multiply(lambda x: a @ x, V, 0, t, 2)[1])
    assert_near(found, np.asarray(second(lambda a, t: tfc.linalg.expm(t * a) @ V)), 1e-11)


def test_a_batch_of_operators():
    found = tfc.vmap(lambda t: expm_multiply(t * A, V))(np.array([0, 0.1, 9]))
    for x, time in zip(found, (0, 0.1, 9)):
        assert_near(x, scipy.linalg.expm(time * A) @ V)


@pytest.mark.parametrize(
    ("error", "arguments"),
    [
        (tfc.ShapeError, (B, V)),
        (tfc.ShapeError, (A, V[1:])),
        (tfc.ShapeError, (A, B[..., None])),
        (tfc.ArgumentError, (A, V, None, 1)),
        (tfc.ArgumentError, (lambda x: A @ x + 1, V)),
        (tfc.ShapeError, (A, V, 0, V)),
    ],
)
def test_bad_arguments(error, arguments):
    with pytest.raises(error, match="expm_multiply"):
        expm_multiply(*arguments)
