"""Ordinary programs whose results, or whose success, must not depend on which of their sizes are symbolic."""

import numpy as np
import pytest
from support.targets import TARGETS

import tfc


@pytest.mark.parametrize("dtype", ["i1", "f2", "f4"])
def test_a_size_that_went_through_numpy_promotes_as_int64(dtype):
    def f(v):
        return v * np.prod(v.shape), v * (np.int64(2) * v.shape[0]), v * v.shape[0]

    x = np.full((4, 3), 100, dtype)
    for found, expected in zip(tfc.jit(f, dynamic=True)(x), f(x), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


def test_products_of_sizes_never_wrap():
    def f(v):
        n = v.size
        return n * n * n * n * 1.0, (n**2) ** 2 // (n * n * n + 1)

    x = np.ones(100_000)
    assert tuple(map(float, tfc.jit(f, dynamic=True)(x))) == f(x)
    with pytest.raises(tfc.RangeError, match="overflows"):
        tfc.jit(f, signature=("f64[n]",))(x)


def test_many_arrays_of_independent_sizes_add_up():
    total = tfc.jit(lambda *vectors: sum(vectors), dynamic=True)
    for sizes in ([4] * 30, [1, 5] * 15):
        vectors = [np.arange(size) + 1.0 for size in sizes]
        np.testing.assert_array_equal(total(*vectors), sum(vectors))
    assert total.compile_count == 1


def test_a_very_wide_sum_compiles_once_for_equal_sizes_and_again_to_stretch():
    total = tfc.jit(lambda *vectors: sum(vectors), dynamic=True)
    for sizes, compiles in (([4] * 36, 1), ([7] * 36, 1), ([5] * 35 + [1], 2)):
        vectors = [np.arange(size) + float(i) for i, size in enumerate(sizes)]
        np.testing.assert_array_equal(total(*vectors), sum(vectors))
        assert total.compile_count == compiles


@pytest.mark.slow
def test_a_stencil_with_fixed_ends_keeps_its_size_simple():
    def heat(u):
        for _ in range(20):
            u = np.concatenate([u[:1], u[1:-1] + 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2]), u[-1:]])
        return (u * u).sum()

    step = tfc.jit(tfc.value_and_grad(heat), signature=("f64[n]",))
    for n in (0, 1, 2, 3, 40):
        u = np.sin(np.arange(n))
        value, gradient = step(u)
        assert float(value) == pytest.approx(heat(u))
        np.testing.assert_allclose(gradient, tfc.grad(heat)(u), atol=1e-13)


@pytest.mark.parametrize("target", TARGETS)
def test_a_product_multiplies_neighbours_first(target):
    x = np.tile([10.0, 0.1], 40_000)
    assert float(tfc.jit(tfc.prod, dynamic=True, target=target)(x)) == pytest.approx(x.prod(), rel=1e-9)


def test_numpy_multiplies_the_sizes_of_a_signature():
    flatten = tfc.jit(lambda v: v.reshape(np.prod(v.shape)) / np.prod(v.shape), signature=("f64[n, m]",))
    for shape in [(2, 3), (4, 1)]:
        np.testing.assert_array_equal(flatten(np.ones(shape)), np.full(np.prod(shape), 1 / np.prod(shape)))


def test_a_loop_that_writes_to_its_carries_and_swaps_them_compiles_once():
    def step(_, carry):
        u, v = carry
        u[1:-1] += v[2:]
        return v, u

    leapfrog = tfc.jit(lambda u, v: tfc.fori_loop(0, 3, step, (u, v)), dynamic=True)
    for n in (5, 6, 9):
        expected = np.arange(2.0 * n).reshape(2, n)
        u, v = map(np.copy, expected)
        np.testing.assert_array_equal(leapfrog(u, v), step(2, step(1, step(0, tuple(expected)))))
        np.testing.assert_array_equal([u, v], expected)
    assert leapfrog.compile_count == 1
