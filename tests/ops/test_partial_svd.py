"""Truncation to a few values, which a Krylov space finds where the spectrum decays."""

import numpy as np
import pytest
from support.matrices import adjoint, random, with_spectrum

import tfc
from tfc import linalg
from tfc.frontend.core.bind import bind_many
from tfc.ir.ops import factorizations

SIDE, KEPT = 176, 10
INDEX = np.arange(SIDE)
# Each with whether the Krylov space serves it.
SPECTRA = {
    "geometric": (0.7**INDEX, True),
    "steep": (0.25**INDEX, True),
    "above a floor": (np.where(INDEX < KEPT, 1 / (1 + INDEX), 1e-7), True),
    "of that rank": (np.where(INDEX < KEPT, 1 / (1 + INDEX), 0), True),
    "pairs": (0.5 ** (INDEX // 2), True),
    "close at the cut": (0.7 ** np.where(INDEX == KEPT, KEPT - 1 + 1e-3, INDEX), True),
    "slow": (0.97**INDEX, False),
    "flat": (1 - INDEX / 200, False),
    "more equal values than a block": (np.where(INDEX < KEPT, 1, 0.1 * 0.5**INDEX), None),
    "a crowd below the cut": (np.where(INDEX < KEPT, 0.8**INDEX, np.where(INDEX < 40, 0.13, 1e-9)), None),
}


def matrix(values, dtype, is_tall=True, seed=1):
    return with_spectrum(values, (SIDE + 13, SIDE)[:: 1 if is_tall else -1], dtype, seed=seed).astype(dtype)


def known(a, count=KEPT):
    return bind_many(factorizations.partial_svd, [tfc.asarray(a), tfc.asarray(count)], {"measures_rest": False})[3]


def best(a, w, rank=KEPT):
    """The best approximation, and its derivative along `w`, which is its own transpose."""
    u, s, vh = np.linalg.svd(a)
    s, moved = np.pad(s, (0, max(a.shape) - len(s))), np.zeros((max(a.shape),) * 2, a.dtype)
    moved[: len(u), : len(vh)] = adjoint(u) @ w @ adjoint(vh)
    own, other, right, below = s[:rank, None], s[rank:], moved[:rank, rank:].copy(), adjoint(moved[rank:, :rank]).copy()
    moved[:rank, rank:] = own * (own * right + other * below) / (own**2 - other**2)
    moved[rank:, :rank] = adjoint(own * (own * below + other * right) / (own**2 - other**2))
    moved[rank:, rank:] = 0
    return (u[:, :rank] * s[:rank]) @ vh[:rank], u @ moved[: len(u), : len(vh)] @ vh


def by_low_rank(a, rank=KEPT):
    return tfc.matmul(*linalg.low_rank(a, rank))


def by_svd(a, rank=KEPT):
    u, s, vh = linalg.svd_truncated(a, rank)
    return (u * s[..., None, :]) @ vh


def with_gradient(a, w):
    value, pullback = tfc.vjp(by_low_rank, a)
    return value, pullback(w)[0], known(a)


def assert_close(found, expected, tolerance):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * abs(expected).max())


@pytest.mark.parametrize(("dtype", "name"), [("f8", "f64"), ("c16", "c128")])
def test_values_and_gradients_are_exact_for_every_spectrum(dtype, name):
    compiled = tfc.jit(with_gradient, signature=(f"{name}[m, n]",) * 2)
    for number, (values, is_served) in enumerate(SPECTRA.values()):
        a = matrix(values, dtype, is_tall=number % 2) * 10.0 ** (20 * (number % 3 - 1))
        expected, gap = best(a, w := random(a.shape, dtype)), values[KEPT - 1] - values[KEPT]
        for f in (with_gradient, compiled):
            value, gradient, count = f(a, w)
            assert is_served in (None, count < SIDE)
            assert_close(value, expected[0], 1e-14 * values[KEPT - 1] / gap + 1e-14)
            assert_close(gradient, expected[1], 2e-14 / gap)
    small = random((12, 30), dtype)
    assert_close(compiled(small, small**2)[1], best(small, small**2)[1], 1e-12)
    for bad in (np.nan, np.inf):
        a[3, 5] = bad
        for f in (with_gradient, compiled):
            with pytest.raises(tfc.LinAlgError, match="NaN or infinity"):
                f(a, w)
    assert compiled.compile_count == 1


def test_second_derivatives_are_those_of_the_full_svd():
    a, w = matrix(0.7**INDEX, "c16"), random((SIDE + 13, SIDE), "c16")

    def by_full_svd(a):
        u, s, vh = linalg.svd_truncated(a, rtol=0.7 ** (KEPT - 0.5))
        return (u * s) @ vh

    def second(f):
        return np.asarray(tfc.jvp(tfc.grad(lambda a: (abs(f(a) + w) ** 4).sum()), (a,), (w[::-1],))[1])

    assert_close(tfc.jvp(by_svd, (a,), (w,))[1], best(a, w)[1], 1e-12)
    for f in (by_svd, by_low_rank):
        assert_close(second(f), second(by_full_svd), 1e-10)


def test_a_limit_agrees_with_the_krylov_space_on_signs():
    """Equal kept values make the derivative a limit, which takes the full SVD."""
    a, w = matrix(0.6 ** np.where(INDEX == 3, 2, INDEX), "f8"), random((SIDE + 13, 2))
    u = np.linalg.svd(a)[0][:, :2]
    found, pullback = tfc.vjp(lambda a: linalg.svd_truncated(a, KEPT).U[:, :2], a)
    signs = np.sign((np.asarray(found) * u).sum(0))
    expected = tfc.grad(lambda a: (linalg.svd_truncated(a, rtol=0.5).U * signs * w).sum())(a)
    assert known(a) < SIDE
    assert_close(pullback(w)[0], np.asarray(expected), 1e-8)


def test_a_limit_holds_where_the_dropped_values_fall_through_rounding():
    a, w = with_spectrum(0.5 ** np.arange(80), (80, 80)), random((80, 80))
    assert_close(tfc.grad(lambda a: (by_svd(a, 24) * w).sum())(a), best(a, w, 24)[1], 1e-8)


def test_each_matrix_of_a_stack_takes_its_own_way():
    def truncated(a, weight):
        u, s, vh, error = linalg.svd_truncated(
            a, KEPT, discarded_weight=weight, keep_multiplets=True, return_error=True
        )
        return (u * s[..., None, :]) @ vh, s, error

    floor = np.where(INDEX < 12, 0.7**INDEX, 3e-4)
    spectra, ranks = [0.5 ** (INDEX // 3), 1 - INDEX / 200, floor], [9, 10, 9]
    # Without the weight that lies outside the Krylov space, the last would keep a value fewer.
    weight = ((floor[8:] ** 2).sum() - 40 * 3e-4**2) / (floor**2).sum()
    stack = np.stack([matrix(values, "f4", seed=i) for i, values in enumerate(spectra)])
    for f in (truncated, tfc.jit(truncated)):
        for values, rank, a, (product, s, error) in zip(spectra, ranks, stack, zip(*f(stack, weight))):
            assert_close(s, values[:KEPT] * (INDEX[:KEPT] < rank), 1e-5)
            lost = (values[rank:] ** 2).sum() / (values**2).sum()
            np.testing.assert_allclose([error, ((a - product) ** 2).sum() / (values**2).sum()], lost, 1e-4)
    assert known(stack[2]) < SIDE


def test_small_values_of_a_diagonal_matrix_stay_exact():
    compiled = tfc.jit(lambda a: linalg.svd_truncated(a, KEPT).S, signature="f64[n, n]")
    for values in (np.append(1e13, 0.5**INDEX), np.maximum(7.0 - INDEX, 0), 0.0 * INDEX, 1e-200 * 0.5**INDEX):
        expected = np.linalg.svd(np.diag(values))[1][:KEPT]
        for f in (compiled, compiled.__wrapped__):
            np.testing.assert_allclose(f(np.diag(values)), expected[expected > 0], 1e-14)
