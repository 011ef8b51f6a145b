"""`scipy_objective` with SciPy's optimisers."""

import numpy as np
import pytest
import scipy.optimize

import tfc
from tfc.interop import scipy_objective


@tfc.jit(signature=({"z": "c128[n, 2]", "x": "f64[]"}, "c128[n, 2]"))
def loss(tree, goal):
    return tfc.sum(abs(tree["z"] * (1 + 2j) - goal) ** 2) + (tree["x"] - 3) ** 2


def test_a_complex_pytree_is_minimised_at_every_size_with_one_compile():
    for n in (1, 3):
        goal = np.exp(1j * np.arange(2 * n)).reshape(n, 2)
        fun, flat_x0, unflatten = scipy_objective(loss, {"z": np.ones((n, 2), complex), "x": 0.0})
        differences = scipy.optimize.approx_fprime(flat_x0, lambda flat: fun(flat, goal)[0])  # noqa: B023
        np.testing.assert_allclose(fun(flat_x0, goal)[1], differences, atol=1e-5)
        best = unflatten(scipy.optimize.minimize(fun, flat_x0, args=(goal,), jac=True, tol=1e-10).x)
        np.testing.assert_allclose(best["z"], goal / (1 + 2j), atol=1e-8)
        np.testing.assert_allclose(best["x"], 3, atol=1e-8)
    assert fun.value_and_grad.compile_count == 1


def test_unflatten_restores_every_dtype_and_layout_in_new_memory():
    z = np.asfortranarray(np.arange(6).reshape(2, 3) * (1 - 2j))
    x0 = [np.float32(1.5), z, np.zeros((0, 2)), z[::-1].astype("c8"), tfc.arange(2.0)]
    _, flat_x0, unflatten = scipy_objective(tfc.sum, x0)
    assert (flat_x0.dtype, flat_x0.shape, flat_x0[3:5].tolist()) == (np.float64, (27,), [1, -2])
    restored = unflatten(flat_x0)
    flat_x0[:] = 0
    for found, expected in zip(restored, x0, strict=True):
        np.testing.assert_array_equal(found, np.asarray(expected), strict=True)


def test_an_auxiliary_result_is_left_out_and_a_complex_loss_refused():
    fun, flat_x0, _ = scipy_objective(lambda x, c: (c * x, x), 2.0, has_aux=True)
    value, gradient = fun(flat_x0, 3.0)
    assert (value, gradient.tolist()) == (6, [3])
    with pytest.raises(tfc.DTypeError, match="only a real one"):
        fun(flat_x0, 3j)


def test_bad_input():
    with pytest.raises(tfc.IntegerGradError):
        scipy_objective(tfc.sum, np.arange(3))
    with pytest.raises(tfc.ArgumentError, match="no array"):
        scipy_objective(tfc.sum, {})
    fun, _, _ = scipy_objective(tfc.sum, np.ones(2, complex))
    with pytest.raises(tfc.ShapeError, match="holds 4 real numbers"):
        fun(np.ones(2))
    with pytest.raises(tfc.DTypeError, match="real one"):
        fun(np.ones(4, complex))
