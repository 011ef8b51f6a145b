"""Updates and sums of what a mask selects, and equal bins, which need nothing moved or searched."""

import numpy as np
import pytest

import tfc

X = np.array([[0.0, -1.0, 4.0], [np.inf, 0.25, np.nan]])


def reciprocal_roots(x, p):
    y = np.nan_to_num(x, posinf=9.0)
    y[y > 0] = p * y[y > 0] ** -0.5 + np.log(y[y > 0])
    return y


def mean_of_some(x, p):
    chosen = (x > 0) & (x < 5)
    return np.sqrt(x[chosen] - p / 10).mean() + x[x > 1e400].sum()


def two_masks(x, p):
    y = np.nan_to_num(x, posinf=9.0)
    y[y > 1] = p * y[y < 0.1][:2] + y[(y > 0) & (y < 5)]
    return y


def after_a_change(x, p):
    y = np.nan_to_num(x, posinf=9.0)
    values = y[y > 1] * p
    y *= -1
    y[y > -0.1] = np.append(values, 1)
    return y


@pytest.mark.parametrize("function", [reciprocal_roots, mean_of_some, two_masks, after_a_change])
@pytest.mark.parametrize("signature", [None, ("f64[m, n]", "f64[]")])
def test_values_and_gradients(function, signature):
    np.testing.assert_allclose(tfc.jit(function, signature=signature)(X, 2.0), function(X, 2.0), 1e-14)
    gradient = tfc.grad(lambda x, p: np.sum(function(x, p) ** 2), (0, 1))
    for found, expected in zip(tfc.jit(gradient, signature=signature)(X, 2.0), gradient(X, 2.0)):
        np.testing.assert_allclose(found, expected, 1e-13, equal_nan=False)


@pytest.mark.parametrize("function", [reciprocal_roots, mean_of_some])
def test_nothing_is_moved_together(function):
    assert "tfc.scatter" not in tfc.jit(function).lower(X, 2.0).text("ad")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("low", "high", "bins"), [(0.1, 0.7, 49), (-3e30, 1e30, 7), (1000, 1001, 1000), (0, 1, 1)])
def test_samples_on_and_beside_the_edges_of_equal_bins(dtype, low, high, bins):
    edges = np.histogram_bin_edges(np.array([low, high], dtype), bins)
    samples = np.concatenate([edges, np.nextafter(edges[1:], edges[0]), np.nextafter(edges[:-1], edges[-1])])
    counts, found = tfc.jit(lambda x: np.histogram(x, bins))(samples)
    np.testing.assert_array_equal(counts, np.histogram(samples, np.asarray(found))[0])
    np.testing.assert_allclose(found, edges, 0, 2 * np.spacing(abs(edges).max()))
