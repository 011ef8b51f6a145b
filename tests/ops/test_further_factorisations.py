"""Pivoted QR, LU with full pivoting, LQ, the polar decomposition, the null space and tridiagonal eigenproblems."""

import numpy as np
import pytest
import scipy.linalg
from support.matrices import adjoint, assert_same, random, with_spectrum

import tfc
from tfc import linalg

SHAPES = [(1, 4, 4), (2, 11, 3), (3, 3, 19), (1, 1, 1), (2, 0, 3), (1, 3, 0), (0, 2, 2)]


def matrices(dtype):
    """Stacks, each with the rank of its matrices."""
    yield from ((random(shape, dtype), min(shape[1:])) for shape in SHAPES)
    yield with_spectrum([3, 1], (5, 6), dtype)[None].astype(dtype), 2
    yield np.zeros((1, 2, 3), dtype), 0
    # Ties in every step, which rounding decides.
    yield (scipy.linalg.hadamard(8)[None, [0, 1, 2, 3, 4, 4, 1]] / 3).astype(dtype), 5


def factors(a):
    return linalg.full_piv_lu(a), linalg.rank_revealing_qr(a), linalg.lq(a), linalg.null_space(a)


def identities(x):
    return np.broadcast_to(np.eye(x.shape[-1], dtype=x.dtype), x.shape)


def check_lu(a, rank, p, lower, upper, q, parity):
    assert_same(lower @ upper, p @ a @ q.mT)
    assert_same((lower, upper), (np.tril(lower, -1) + np.eye(*lower.shape[1:], dtype=a.dtype), np.triu(upper)))
    assert_same((p @ p.mT, q @ q.mT, parity), (identities(p), identities(q), np.linalg.det(p) * np.linalg.det(q)))
    slack = 100 * np.finfo(a.dtype).eps * abs(a).max(initial=0)
    for step in range(min(a.shape[1:])):
        left = abs(lower[..., step:] @ upper[..., step:, :]).max((1, 2), initial=0)
        np.testing.assert_allclose(abs(upper[:, step, step]), left, 0, slack)
        assert ((left > slack) == (step < rank)).all()


def check_qr(a, rank, q, r, order, found_rank):
    assert_same((q @ r, np.triu(r)), (np.take_along_axis(a, order[:, None], -1), r))
    assert_same(found_rank, np.full(len(a), rank))
    sizes = abs(r.diagonal(0, 1, 2))
    assert (np.diff(sizes) <= 100 * np.finfo(a.dtype).eps * sizes[:, :1]).all()


@pytest.mark.parametrize(("dtype", "name"), [("f8", None), ("c16", "c128"), ("f4", None), ("c8", None)])
def test_one_compile_serves_every_size_and_rank(dtype, name):
    compiled = [tfc.jit(factors, signature=f"{name}[b, m, n]")] if name else []
    for a, rank in matrices(dtype):
        for f in (factors, *compiled):
            of_lu, of_qr, (lower, rows), null = tfc.tree.map(np.asarray, f(a))
            check_lu(a, rank, *of_lu)
            check_qr(a, rank, *of_qr)
            assert_same((lower @ rows, np.tril(lower)), (a, lower))
            for gram in (adjoint(of_qr.Q) @ of_qr.Q, rows @ adjoint(rows), adjoint(null) @ null):
                assert_same(gram, identities(gram))
            assert null.shape[-1] == (a.shape[-1] - rank) * bool(len(a))
            assert_same(a - a @ null @ adjoint(null), a)
    assert [f.compile_count for f in compiled] == [1] * len(compiled)
    for f in (factors, *compiled):
        with pytest.raises(tfc.LinAlgError, match="NaN"):
            f(np.full((1, 2, 2), np.nan, dtype))


def test_real_elimination_in_vectors():
    compiled = tfc.jit(linalg.full_piv_lu, signature="f32[b, m, n]")
    for a, rank in matrices("f4"):
        check_lu(a, rank, *map(np.asarray, compiled(a)))


def test_options():
    a = np.diag([1e-3, 2.0, 1e-6])
    ranks = [int(linalg.rank_revealing_qr(a, **options).rank) for options in ({}, {"rtol": 1e-5}, {"atol": 0.1})]
    assert ranks == [3, 2, 1]
    assert linalg.qr(a, "r", pivoting=True)[1].tolist() == [1, 0, 2]
    wide = random((2, 5), "c16")
    assert_same(tfc.matmul(*linalg.lq(wide, "complete")), wide)
    assert_same(linalg.lq(wide, "l"), linalg.lq(wide).L)
    assert linalg.lq(wide, "complete").Q.shape == (5, 5)
    for call in (lambda: linalg.lq(a, "r"), lambda: linalg.rank_revealing_qr(a, -1), lambda: linalg.polar(a, "up")):
        with pytest.raises(tfc.ArgumentError):
            call()


def test_a_stack_has_its_largest_null_space():
    null = linalg.null_space(np.stack([np.diag([1.0, 0, 0]), np.diag([1.0, 0, 2])]))
    assert null.shape == (2, 3, 2)
    assert_same(null @ null.mT, np.stack([np.diag([0.0, 1, 1]), np.diag([0.0, 1, 0])]))


def test_a_complex_tridiagonal_matrix_has_e_below_its_diagonal():
    d, e = random((4,)), random((3,), "c16")
    w, v = linalg.eigh_tridiagonal(d, e)
    assert_same((v * w) @ adjoint(v), np.diag(d) + np.diag(e, -1) + np.diag(e.conj(), 1))
    assert_same(linalg.eigh_tridiagonal([2], []), (np.array([2.0]), np.ones((1, 1))))


@pytest.mark.parametrize(("shape", "order"), [((2, 4, 3), 2), ((2, 4), 1)])
def test_derivatives(shape, order):
    def f(a):
        return *linalg.full_piv_lu(a)[1:3], *linalg.rank_revealing_qr(a)[:2], *linalg.lq(a)

    tfc.check_grads(f, (random(shape, "c16"),), order=order)


def rebuilt_by_lu(a):
    p, lower, upper, q, _ = linalg.full_piv_lu(a)
    return p.T @ lower @ upper @ q


def rebuilt_by_qr(a):
    q, r, order = linalg.qr(a, pivoting=True)
    return (q @ r)[:, tfc.argsort(order)]


def skeleton(a):
    p, lower, upper, q, _ = linalg.full_piv_lu(a)
    return p.T @ lower[:, :2] @ upper[:2] @ q


def onto_null_space(a):
    null = linalg.null_space(a)
    return null @ adjoint(null)


DEFICIENT, DIRECTION = with_spectrum([3, 1], (4, 4), "c16"), random((4, 4), "c16", 5)
# The parts of the direction outside the range and the row space, and the derivative of the projector on the latter.
ACROSS, OUTSIDE = (np.eye(4) - x @ np.linalg.pinv(x, 1e-9) for x in (DEFICIENT, adjoint(DEFICIENT)))
TURN = np.linalg.pinv(DEFICIENT, 1e-9) @ DIRECTION @ OUTSIDE
AT_DEFICIENT_RANK = {
    "lu": (rebuilt_by_lu, DIRECTION),
    "qr": (rebuilt_by_qr, DIRECTION),
    "lq": (lambda a: tfc.matmul(*linalg.lq(a)), DIRECTION),
    "polar": (lambda a: tfc.matmul(*linalg.polar(a)), DIRECTION),
    "null space": (onto_null_space, -TURN - adjoint(TURN)),
}


def along_direction(f, mode):
    """The derivative of a weighted sum of `f`, in one mode."""

    def total(a):
        return (f(a) * DIRECTION.T).sum().real

    if mode == "forward":
        return lambda a: tfc.jvp(total, (a,), (DIRECTION,))[1]
    return tfc.grad(lambda t, a=DEFICIENT: total(a + t * DIRECTION))


@pytest.mark.parametrize("name", AT_DEFICIENT_RANK)
def test_derivatives_at_deficient_rank(name):
    f, tangent = AT_DEFICIENT_RANK[name]
    found = [along_direction(f, "forward")(DEFICIENT), along_direction(f, "reverse")(0.0)]
    np.testing.assert_allclose(found, (tangent * DIRECTION.T).sum().real, 1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["qr", "null space"])
def test_compiled_derivatives_at_deficient_rank(name):
    f, tangent = AT_DEFICIENT_RANK[name]
    found = tfc.jit(along_direction(f, "reverse"))(np.float64(0))
    np.testing.assert_allclose(found, (tangent * DIRECTION.T).sum().real, 1e-8)


def test_the_leading_factors_of_a_deficient_matrix_follow_it_at_a_fixed_rank():
    within = DIRECTION - ACROSS @ DIRECTION @ OUTSIDE
    np.testing.assert_allclose(tfc.jvp(skeleton, (DEFICIENT,), (within,))[1], within, atol=1e-8)
