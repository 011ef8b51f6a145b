"""Truncation by discarded weight and between multiplets, and the error that it returns."""

import numpy as np
import pytest
from support.matrices import assert_same, random, with_spectrum

import tfc
from tfc import linalg

VALUES = np.array([4.0, 2, 2, 2, 1, 0.5, 0.5])
TAILS = np.append(np.cumsum(VALUES[::-1] ** 2)[::-1], 0) / np.sum(VALUES**2)
# max_rank, discarded_weight, keep_multiplets, and the rank that they give.
CUTS = [
    *((9, 0.0, False, 7), (9, TAILS[2] * 1.01, False, 2), (9, TAILS[2] * 0.99, False, 3), (2, 1e-3, False, 2)),
    *((9, TAILS[2] * 1.01, True, 4), (3, TAILS[2] * 1.01, True, 1), (4, 0.0, True, 4), (6, 0.0, True, 5)),
    *((9, TAILS[6] * 1.01, True, 7), (0, 0.0, True, 0), (9, 1.0, True, 0)),
]


def truncated(a, max_rank, weight, keep_multiplets):
    options = {"discarded_weight": weight, "keep_multiplets": keep_multiplets, "return_error": True}
    (u, s, vh, error), (q, b, same_error) = (f(a, max_rank, **options) for f in (linalg.svd_truncated, linalg.low_rank))
    return s, (u * s[..., None, :]) @ vh, q @ b, error, same_error


def test_one_compile_serves_every_weight_and_multiplet():
    compiled = tfc.jit(truncated, signature=("c128[m, n]", "i64[]", "f64[]", "bool[]"))
    for shape, (max_rank, weight, keep, rank) in zip([(7, 9), (10, 7)] * 6, CUTS):
        a = with_spectrum(VALUES, shape, "c16")
        for f in (truncated, compiled):
            s, *approximations, error, same_error = f(a, np.int64(max_rank), np.float64(weight), np.bool_(keep))
            assert_same(s, VALUES[:rank])
            lost = [np.linalg.norm(a - np.asarray(x)) ** 2 / np.sum(VALUES**2) for x in approximations]
            np.testing.assert_allclose([*lost, float(error), float(same_error)], TAILS[rank], 1e-13, 1e-28)
    for a in (np.zeros((3, 2), complex), np.zeros((0, 2), complex)):
        s, *_, error, _ = compiled(a, np.int64(2), np.float64(0.1), np.True_)
        assert (s.shape, float(error)) == ((0,), 0)
    assert compiled.compile_count == 1


def test_the_tolerance_of_a_multiplet_is_relative_to_its_own_values():
    a = with_spectrum([1, 1e-4, 0.999e-4, 1e-11, 1e-11, 1e-12], (6, 6))
    ranks = [
        len(linalg.svd_truncated(a, most, keep_multiplets=keep).S) for most, keep in [(2, True), (2, 0.01), (4, True)]
    ]
    assert ranks == [2, 1, 3]


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_a_small_error_keeps_its_digits_at_any_scale(scale):
    found = linalg.svd_truncated(scale * with_spectrum([1, 1e-10], (4, 3)), discarded_weight=1e-19, return_error=True)
    assert len(found.S) == 1
    assert float(found.error) == pytest.approx(1e-20, rel=1e-4, abs=0)


def test_each_matrix_of_a_stack_has_its_own_cut():
    stack = np.stack([np.diag([3.0, 2, 2]), np.diag([3.0, 2, 1])]).astype("f4")
    s, *_, error, same_error = truncated(stack, 2, None, True)
    expected = np.array([8 / 17, 1 / 14], "f4")
    assert_same((s, error, same_error), (np.array([[3, 0], [3, 2]], "f4"), expected, expected))


def test_the_error_and_the_factors_are_differentiable():
    tfc.check_grads(lambda a: truncated(a, None, 0.1, True)[1:], (random((4, 3), "c16"),), order=2)


@pytest.mark.parametrize("factorize", [linalg.svd_truncated, linalg.low_rank])
def test_the_derivative_beside_a_multiplet_is_that_at_a_fixed_rank(factorize):
    a = with_spectrum([3, 3, 2, 2, 1], (6, 5))
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    expected = 2 * ((u[:, 2:] * s[2:]) @ vh[2:] - a / 3) / 27
    found = tfc.grad(lambda a: factorize(a, 3, keep_multiplets=True, return_error=True)[-1])(a)
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "error", "match"),
    [
        ({"discarded_weight": -1e-3}, tfc.ArgumentError, "discarded_weight"),
        ({"discarded_weight": np.nan}, tfc.ArgumentError, "discarded_weight"),
        ({"discarded_weight": 1j}, tfc.DTypeError, "discarded_weight"),
        ({"keep_multiplets": 2}, tfc.ArgumentError, "keep_multiplets"),
        ({"keep_multiplets": True, "max_rank": 2}, tfc.ArgumentError, "would keep none"),
    ],
)
def test_bad_options(options, error, match):
    with pytest.raises(error, match=match):
        linalg.svd_truncated(np.eye(3), **options)
