"""Stacks of small matrices, which share vectors and threads, against NumPy's and SciPy's LAPACK."""

import numpy as np
import pytest
import scipy.linalg
from support.matrices import adjoint, calls_lapack, random

import tfc
from tfc import linalg
from tfc.frontend.core.bind import bind_many
from tfc.ir.lapack import TABLE_MODULE
from tfc.ir.ops import factorizations
from tfc.runtime.cpu import supported_archs

pytestmark = calls_lapack
NAMES = {"f4": "f32", "f8": "f64", "c8": "c64", "c16": "c128"}


def assert_close(found, expected, dtype):
    for x, y in zip(found, expected, strict=True):
        assert np.shape(x) == np.shape(y)
        np.testing.assert_allclose(x, y, rtol=0, atol=200 * np.finfo(dtype).eps * abs(y).max(initial=0))


def regular(shape, dtype, seed=0):
    """Well conditioned, with other pivots in each matrix."""
    a = random(shape, dtype, seed) / (4 * max(shape[-1], 1) ** 0.5) + np.eye(shape[-1], dtype=dtype)
    order = np.random.default_rng(seed).random(shape[:-1]).argsort(-1)
    return np.take_along_axis(a, order[..., None], -2)


def pivoted(a):
    return bind_many(factorizations.lu, [tfc.asarray(a)], {})


def lapacks_lu(a):
    getrf = scipy.linalg.get_lapack_funcs("getrf", (a,))
    return [np.stack(x) for x in zip(*(getrf(matrix) for matrix in a))]


def solves(a, definite, b):
    factor = linalg.cholesky(definite)
    adjoint_solution = tfc.vjp(lambda b: linalg.solve(a, b), b)[1](b)[0]
    triangular = linalg.solve_triangular(factor, b, lower=True), linalg.solve_triangular(factor.mT, b, "C", False, True)
    return linalg.solve(a, b), adjoint_solution, linalg.det(a), *linalg.slogdet(a), factor, *triangular


def solves_by_numpy(a, definite, b):
    la, factor = np.linalg, np.linalg.cholesky(definite)
    triangular = la.solve(factor, b), la.solve(np.tril(factor, -1).conj() + np.eye(a.shape[-1]), b)
    return la.solve(a, b), la.solve(adjoint(a), b), la.det(a), *la.slogdet(a), factor, *triangular


def system(batch, n, count, dtype):
    a = regular((*batch, n, n), dtype)
    return a, a @ adjoint(a), random((*batch, n, count), dtype, seed=1)


@pytest.mark.parametrize("dtype", NAMES)
def test_one_compile_serves_both_sides_of_each_limit(dtype):
    compiled = tfc.jit(solves, signature=[f"{NAMES[dtype]}[b, n, {last}]" for last in "nnk"])
    sizes = [(b, n, k) for b in (1, 2, 9) for n in (0, 1, 2, 5, 16, 17, 24, 25, 33) for k in (0, 1, 9, 25)]
    for batch, n, count in [*sizes, (0, 3, 2), (5003, 3, 1), (301, 25, 2)]:
        arguments = system((batch,), n, count, dtype)
        assert_close(compiled(*arguments), solves_by_numpy(*arguments), dtype)


@pytest.mark.parametrize(("batch", "n", "dtype"), [((3, 7), 3, "f8"), ((2001,), 4, "c16"), ((2,), 9, "f4")])
def test_static_sizes_need_no_lapack(batch, n, dtype):
    arguments, compiled = system(batch, n, 2, dtype), tfc.jit(solves)
    assert TABLE_MODULE not in compiled.lower(*arguments).text("iree")
    assert_close(compiled(*arguments), solves_by_numpy(*arguments), dtype)


@pytest.mark.parametrize("arch", supported_archs()[:-1])
def test_narrower_vectors(arch):
    compiled = tfc.jit(solves, signature=[f"c128[b, n, {last}]" for last in "nnk"], arch=arch)
    for n in (4, 27):
        arguments = system((5,), n, 3, "c16")
        assert_close(compiled(*arguments), solves_by_numpy(*arguments), "c16")


def test_views_and_broadcasts():
    def of_views(la, a, b):
        return la.solve(a[::-1, None, 1::2, ::-2], b[:, :3]), la.det(a.transpose(1, 2, 0)[:, ::2, 1:4])

    a, b = np.zeros((5, 6, 6)), random((4, 5, 2))
    a[:, 1::2, ::-2] = regular((5, 3, 3), "f8")
    a[:, ::2] = random((5, 3, 6))
    assert_close(tfc.jit(lambda a, b: of_views(linalg, a, b))(a, b), of_views(np.linalg, a, b), "f8")


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
def test_rectangles_have_lapacks_pivots_and_signs(dtype):
    compiled = tfc.jit(lambda a: (*pivoted(a), *linalg.qr(a, "complete")), signature=f"{NAMES[dtype]}[b, m, n]")
    for m, n in [(1, 1), (1, 4), (4, 1), (3, 3), (7, 4), (4, 7), (16, 16), (24, 9), (5, 26)]:
        a = random((19, m, n), dtype)
        a[3], a[4, :, 0] = np.triu(a[3]), 0
        (packed, swaps, order, *qr), (expected, expected_swaps, _) = compiled(a), lapacks_lu(a)
        np.testing.assert_array_equal(swaps, expected_swaps)
        assert_close([packed, *qr], [expected, *np.linalg.qr(a, "complete")], dtype)
        lower, upper = np.tril(expected, -1)[..., :m] + np.eye(m, min(m, n)), np.triu(expected)[:, :n]
        assert_close([np.take_along_axis(a, np.asarray(order)[..., None], 1)], [lower @ upper], dtype)


def test_ties_and_zero_pivots_are_lapacks():
    """Powers of two round nowhere in two steps, so no order of the sums can make a difference."""
    a = np.random.default_rng(0).choice([-2.0, -1, 0, 1, 2], (3000, 3, 2))
    (packed, swaps, _), (expected, expected_swaps, info) = tfc.jit(pivoted)(a), lapacks_lu(a)
    assert (info > 0).sum() > 10
    np.testing.assert_array_equal(swaps, expected_swaps)
    np.testing.assert_allclose(packed, expected, rtol=1e-15)


def test_a_pivot_cancels_although_its_factor_is_rounded():
    assert not np.asarray(tfc.jit(linalg.det)(np.stack([[[1.0, 2], [3, 6]], [[1, 3], [7, 21]]]))).any()


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_extreme_scales(dtype):
    compiled, a = (
        tfc.jit(lambda a: (linalg.solve(a, a), linalg.slogdet(a)[1], *linalg.qr(a))),
        regular((6, 3, 3), dtype),
    )
    a, exponents = (a * 64).round() / 64, np.array([-1030, -1000, -600, 0, 600, 1020])
    scales = np.exp2(exponents)[:, None, None]
    (identity, logarithm, q, r), (expected_q, expected_r) = map(np.asarray, compiled(a * scales)), np.linalg.qr(a)
    np.testing.assert_allclose(identity, np.broadcast_to(np.eye(3), a.shape), atol=1e-11)
    np.testing.assert_allclose(logarithm, np.linalg.slogdet(a)[1] + 3 * np.log(2) * exponents, rtol=1e-13)
    np.testing.assert_allclose(q, expected_q, atol=1e-11)
    np.testing.assert_allclose(r * 2.0 ** (-exponents // 2)[:, None, None] / scales**0.5, expected_r, atol=1e-11)


@pytest.mark.parametrize(("count", "n"), [(5, 4), (20_000, 4), (200, 26)])
def test_the_first_matrix_that_fails_is_reported(count, n):
    def three(a, b, c):
        return linalg.inv(a), linalg.cholesky(b), linalg.solve_triangular(c, c)

    compiled, good = tfc.jit(three, dynamic=True), np.broadcast_to(np.eye(n), (count, n, n)).copy()
    for position, message in enumerate(["pivot number 3 is zero", "block of size 3 is not", "pivot number 3 is zero"]):
        for first in (0, count // 2, count - 1):
            bad = good.copy()
            bad[first:, 3, 3] = bad[first, 2, 2] = bad[first + 1 :, 0, 0] = 0
            with pytest.raises(tfc.LinAlgError, match=message):
                compiled(*(bad if i == position else good for i in range(3)))
            bad[-1, 1, 1] = np.inf
            with pytest.raises(tfc.LinAlgError, match="NaN or infinity"):
                compiled(*(bad if i == position else good for i in range(3)))
    unread = good + np.triu(np.full((n, n), np.nan), 1)
    assert_close(compiled(good, unread, good)[:2], [good, good], "f8")


@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_large_triangle_is_checked_where_it_is_read(is_transposed):
    """A transposed one is already in LAPACK's order, and the other is copied by squares."""

    def both(a, b):
        a = a.mT if is_transposed else a
        return linalg.solve_triangular(a[0], b, lower=True), linalg.solve_triangular(a[1], b, unit_diagonal=True)

    n, compiled = 19, tfc.jit(both)
    is_read = np.stack([np.tri(n, dtype=bool), ~np.tri(n, dtype=bool)])
    a, b = np.where(is_read, random((2, n, n)) / n + np.eye(n), np.nan), random((n, 17))
    expected = np.linalg.solve(np.nan_to_num(a) + np.eye(n) * [[[0]], [[1]]], b)
    assert_close(compiled(a.mT.copy() if is_transposed else a, b), expected, "f8")
    for position in np.argwhere(is_read):
        bad = a.copy()
        bad[tuple(position)] = np.inf
        with pytest.raises(tfc.LinAlgError, match="NaN or infinity"):
            compiled(bad.mT.copy() if is_transposed else bad, b)


def test_threads_share_a_stack_that_lapack_takes():
    def spectra(la, a):
        return *la.svd(a, full_matrices=False), *la.eigh(a)

    a = random((1001, 5, 5))
    assert_close(tfc.jit(lambda a: spectra(linalg, a))(a), spectra(np.linalg, a), "f4")


def test_a_stack_in_a_loop():
    def newton(la, a):
        return (a + la.inv(a).mT) / 2

    a = expected = regular((700, 3, 3), "f8")
    for _ in range(3):
        expected = newton(np.linalg, expected)
    looped = tfc.jit(lambda a: tfc.fori_loop(0, 3, lambda _, a: newton(linalg, a), a), signature="f64[b, n, n]")
    assert_close([looped(a)], [expected], "f8")
    a[-1] = 0
    with pytest.raises(tfc.LinAlgError, match="singular"):
        looped(a)
