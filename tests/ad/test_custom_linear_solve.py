"""`custom_linear_solve` has the derivative of its equation, whatever its solver does."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import tfc

RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(4, 4, 2)) @ [0.1, 0.1j] + np.eye(4), RANDOM.normal(size=4)


def richardson(matvec, b):
    """No derivative gets through it."""
    return tfc.stop_gradient(tfc.fori_loop(0, 80, lambda _, x: x + b - matvec(x), b))


def loss_with(solve):
    def loss(p):
        x = solve(A + tfc.diag(p) / 10, p * (1 + 2j))
        return (abs(x) ** 2).sum() + x[0].imag

    return loss


def custom(a, b):
    return tfc.custom_linear_solve(lambda x: a @ x, b, richardson, richardson)


def test_both_modes_to_second_order():
    def derivatives(f):
        by_reverse = tfc.grad(lambda p: tfc.grad(f)(p) @ B)(B)
        return tfc.jacfwd(f)(B), *tfc.jvp(tfc.grad(f), (B,), (B,)), by_reverse

    assert_allclose(derivatives(loss_with(custom)), derivatives(loss_with(tfc.linalg.solve)), rtol=1e-11)


def test_compiled_for_every_size():
    def loss(a, b):
        return tfc.custom_linear_solve(
            lambda x: [a @ x[0]], [b], lambda _, b: [tfc.linalg.solve(a, b[0])], symmetric=True
        )[0].sum()

    gradient = tfc.jit(tfc.grad(loss, (0, 1)), signature=("f64[n, n]", "f64[n]"))
    for size in (2, 4):
        a, b = (A + A.T).real[:size, :size], B[:size]
        x, y = np.linalg.solve(a, b), np.linalg.solve(a, np.ones(size))
        for found, expected in zip(gradient(a, b), (-np.outer(y, x), y)):
            assert_allclose(found, expected, rtol=1e-12)


def test_the_transposed_solve_does_not_conjugate_as_in_jax():
    def loss(library, solve, b):
        solvers = (lambda _, b: solve(A, b)), (lambda _, b: solve(A.T, b))
        return abs(library.custom_linear_solve(lambda x: A @ x, b * 1j, *solvers)).sum()

    with jax.enable_x64():
        expected = jax.grad(loss, 2)(jax.lax, jax.numpy.linalg.solve, B)
    assert_allclose(tfc.grad(loss, 2)(tfc, tfc.linalg.solve, B), expected, rtol=1e-12)


def test_only_reverse_mode_needs_the_transposed_solve():
    def solve(b):
        return tfc.custom_linear_solve(lambda x: A.real @ x, b, richardson).sum()

    assert float(tfc.jvp(solve, (B,), (B,))[1]) == pytest.approx(np.linalg.solve(A.real, B).sum())
    with pytest.raises(tfc.MissingRuleError, match="transposed solve"):
        tfc.grad(solve)(B)


def test_each_eager_derivative_reads_the_closure_anew():
    for scale in (2.0, 4.0):
        solvers = [lambda _, b, scale=scale: b / scale] * 2
        gradient = tfc.grad(lambda b: tfc.custom_linear_solve(lambda x: scale * x, b, *solvers))  # noqa: B023
        assert float(gradient(1.0)) == 1 / scale


def test_bad_arguments():
    with pytest.raises(tfc.DTypeError, match="needs a function"):
        tfc.custom_linear_solve(A, B, richardson)
    with pytest.raises(tfc.DTypeError, match="gives c128"):
        tfc.custom_linear_solve(lambda x: A @ x, B, richardson)
    with pytest.raises(tfc.ShapeError, match=r"gives f64\[3\]"):
        tfc.custom_linear_solve(lambda x: x, B, lambda _, b: b[1:])
