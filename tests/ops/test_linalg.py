"""The values and errors of `tfc.linalg`, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.linalg
from support.matrices import assert_same, random

import tfc
from tfc import linalg
from tfc.ir.ops.factorizations import spectral

SHAPES = [(4, 4), (5, 2), (2, 5), (2, 1, 3, 4), (1, 1), (0, 3), (3, 0), (0, 0), (0, 2, 3)]
each_dtype = pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16", "i4"])


def square(a):
    k = min(a.shape[-2:])
    return a[..., :k, :k]


def gram(a):
    return a @ a.mT.conj() + np.eye(a.shape[-2], dtype=a.dtype)


AS_NUMPY = {
    "svdvals": lambda a: np.linalg.svdvals(a),
    "svd": lambda a: type(r := np.linalg.svd(a, full_matrices=False))(*map(abs, r)),
    "svd-hermitian": lambda a: np.linalg.svd(gram(a) - 3, compute_uv=False, hermitian=True),
    "qr": lambda a: (np.linalg.qr(a), np.linalg.qr(a, "complete"), np.linalg.qr(a, "r")),
    "qr-unreflected": lambda a: np.linalg.qr(np.triu(a), "complete"),
    "eigh": lambda a: tuple(abs(x) for side in "LU" for x in np.linalg.eigh(square(a), side)),
    "eigvalsh": lambda a: np.linalg.eigvalsh(gram(a)),
    "cholesky": lambda a: (np.linalg.cholesky(np.tril(gram(a))), np.linalg.cholesky(np.triu(gram(a)), upper=True)),
    "solve": lambda a: (np.linalg.solve(gram(a), a), np.linalg.solve(gram(a), np.ones(a.shape[-2], a.dtype))),
    "solve-broadcast": lambda a: np.linalg.solve(gram(a), np.ones((3, 1, 1, a.shape[-2], 2), "f4")),
    "inv": lambda a: np.linalg.inv(gram(a)),
    "det": lambda a: (np.linalg.det(gram(a)[..., ::-1]), np.linalg.slogdet(gram(a)[..., ::-1])),
    "powers": lambda a: tuple(np.linalg.matrix_power(gram(a), n) for n in (0, 1, 2, -1)),
    "pinv": lambda a: (np.linalg.pinv(a * 1.0), np.linalg.pinv(a * 1.0, 0.6), np.linalg.pinv(a * 1.0, rtol=None)),
    "norms": lambda a: tuple(np.linalg.norm(a, order, (-1, -2), keepdims=True) for order in (2, "nuc")),
    "vector-norm": lambda a: np.linalg.vector_norm(a, axis=(-1, 0), keepdims=True, ord=3),
}


@each_dtype
@pytest.mark.parametrize("name", AS_NUMPY)
def test_numpy_dispatches_to_the_same_values(name, dtype):
    for shape in SHAPES:
        a = random(shape, dtype)
        assert_same(AS_NUMPY[name](tfc.asarray(a)), AS_NUMPY[name](a))


@each_dtype
def test_full_svd_is_unitary(dtype):
    for a in [*(random(shape, dtype) for shape in SHAPES), np.zeros((4, 2), dtype), np.eye(2, 4, 1, dtype)]:
        u, s, vh = map(np.asarray, linalg.svd(a))
        assert (u.shape, vh.shape) == tuple(x.shape for x in np.linalg.svd(a)[::2])
        k = s.shape[-1]
        assert_same((u[..., :k] * s[..., None, :]) @ vh[..., :k, :], a.astype(u.dtype))
        for x in (u, vh):
            assert_same(x @ x.mT.conj(), np.broadcast_to(np.eye(x.shape[-1], dtype=x.dtype), x.shape))


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_eig_is_numpys_but_always_complex(dtype):
    for a in (random((2, 5, 5), dtype), np.diag([1, 2]).astype(dtype), np.zeros((0, 0), dtype)):
        w, v = np.linalg.eig(a)
        assert_same(tuple(linalg.eig(a)), (w + 0j, v + 0j))


@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_functions_of_scipy(dtype):
    for shape in [(4, 4), (5, 2), (2, 5)]:
        for options in ({}, {"permute_l": True}, {"p_indices": True}):
            assert_same(linalg.lu(random(shape, dtype), **options), scipy.linalg.lu(random(shape, dtype), **options))
    a, b = random((4, 4), dtype), random((4, 2), dtype)
    assert_same(linalg.expm(np.stack([a, 5 * a])), scipy.linalg.expm(np.stack([a, 5 * a])))
    for options in np.ndindex(3, 2, 2):
        assert_same(linalg.solve_triangular(a, b, *options), scipy.linalg.solve_triangular(a, b, *options))


def test_least_squares_ranks_and_conditions():
    deficient = random((5, 1)) @ random((1, 3))
    for a in (random((5, 3)), random((5, 3), "c16"), random((5, 7)), deficient, np.zeros((5, 0))):
        for b in (random((5,), seed=1), random((5, 2), seed=1)):
            x, residuals, rank, s = np.linalg.lstsq(a, b)
            assert_same(linalg.lstsq(a, b), (x, residuals, np.int32(rank), s))
    assert [int(linalg.matrix_rank(a)) for a in (deficient, np.eye(3), np.zeros(2), np.zeros((2, 0)))] == [1, 3, 0, 0]
    stack = np.stack([random((2, 2)), np.diag([1.0, 0]), np.zeros((2, 2))])
    for order in (None, -2, 1, "fro"):
        assert_same(linalg.cond(stack, order), np.linalg.cond(stack, order))


def test_determinants_whose_partial_products_are_out_of_range():
    assert float(linalg.det(np.diag([1e200, -1e200, 1e-300]))) == pytest.approx(-1e100, rel=1e-12)
    assert float(linalg.det(np.diag([1e-200, 1e-200, 1e300]))) == pytest.approx(1e-100, rel=1e-12, abs=0)
    assert tuple(map(float, linalg.slogdet(np.ones((2, 2))))) == (0, -np.inf)


def truncations(a, max_rank, rtol):
    (u, s, vh), (q, b) = linalg.svd_truncated(a, max_rank, rtol), linalg.low_rank(a, max_rank, rtol)
    return s, (u * s[..., None, :]) @ vh, q @ b, q.mT.conj() @ q


def test_one_compile_serves_every_size_and_rank():
    compiled = tfc.jit(truncations, signature=("c128[m, n]", None, None))
    for shape, max_rank, rtol in [
        ((6, 4), 9, 0.0),
        ((3, 7), 2, 0.0),
        ((8, 8), 9, 0.5),
        ((2, 2), 0, 0.0),
        ((0, 3), 2, 0.0),
    ]:
        a = random(shape, "c16")
        u, s, vh = np.linalg.svd(a, full_matrices=False)
        rank = min(max_rank, np.sum(s > rtol * s.max(initial=0)))
        best = (u[:, :rank] * s[:rank]) @ vh[:rank]
        for f in (truncations, compiled):
            assert_same(f(a, max_rank, rtol), (s[:rank], best, best, np.eye(rank) + 0j))
    assert compiled(np.zeros((3, 2), complex), 2, 0.0)[0].shape == (0,)
    assert compiled.compile_count == 1


def test_a_stack_is_truncated_to_its_largest_rank():
    s, by_svd, by_low_rank, _ = truncations(np.stack([np.diag([4.0, 3, 1]), np.diag([4.0, 1, 0])]), None, 0.25)
    best = np.stack([np.diag([4.0, 3, 0]), np.diag([4.0, 0, 0])])
    assert_same((s, by_svd, by_low_rank), (np.array([[4.0, 3], [4, 0]]), best, best))


FACTORISATIONS = [
    *(linalg.svd, linalg.svdvals, linalg.svd_truncated, linalg.low_rank, linalg.qr, linalg.eigh, linalg.eigvalsh),
    *(linalg.eig, linalg.cholesky, linalg.lu, linalg.inv, linalg.pinv, linalg.det, linalg.slogdet, linalg.expm),
    lambda a: linalg.solve_triangular(a, np.ones(2), lower=True),
]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_is_refused(bad):
    for function in FACTORISATIONS:
        with pytest.raises(tfc.LinAlgError, match="NaN or infinity"):
            function(np.array([[1, 0], [bad, 1]]))
    unread = np.array([[2, bad], [0, 1]])
    assert_same(linalg.eigvalsh(unread), np.array([1.0, 2]))
    assert_same(linalg.solve_triangular(unread, np.ones(2), lower=True), np.array([0.5, 1]))


def test_compiled_code_raises_and_goes_on_working():
    f = tfc.jit(lambda a, b, c: (linalg.svdvals(a), linalg.cholesky(b), linalg.inv(c)))
    good = np.eye(2)
    for arguments, match in [
        ((good * np.nan, good, good), "NaN or infinity"),
        ((good, -good, good), "not positive definite"),
        ((good, good, np.ones((2, 2))), "singular"),
    ]:
        with pytest.raises(tfc.LinAlgError, match=match):
            f(*arguments)
        assert_same(f(good, good, good), (np.ones(2), good, good))


def test_an_svd_that_fails_is_tried_again(monkeypatch):
    routine, a, failing = spectral.routine, random((4, 3)), {"gesdd"}

    def unreliable(name, dtype):
        return (lambda *_, **__: (None, None, None, 1)) if name in failing else routine(name, dtype)

    monkeypatch.setattr(spectral, "routine", unreliable)
    assert_same(linalg.svd(a, full_matrices=False).S, np.linalg.svdvals(a))
    failing.add("gesvd")
    with pytest.raises(tfc.LinAlgError, match="did not converge"):
        linalg.svd(a)


@pytest.mark.parametrize(
    ("call", "error", "match"),
    [
        (lambda: linalg.svd(np.ones(3)), np.linalg.LinAlgError, "takes a matrix"),
        (lambda: linalg.eigh(np.ones((2, 3))), np.linalg.LinAlgError, "square"),
        (lambda: linalg.det(np.ones((2, 3))), tfc.ShapeError, "square"),
        (lambda: linalg.solve(np.eye(2), np.ones(3)), tfc.ShapeError, "do not fit"),
        (lambda: linalg.solve_triangular(np.diag([1.0, 0]), np.ones(2)), tfc.LinAlgError, "pivot number 2 is zero"),
        (lambda: linalg.qr(np.eye(2, dtype="f2")), tfc.DTypeError, "float16"),
        (lambda: linalg.qr(np.eye(2), "full"), tfc.ArgumentError, "mode"),
        (lambda: linalg.eigh(np.eye(2), "X"), tfc.ArgumentError, "UPLO"),
        (lambda: linalg.low_rank(np.eye(2), -1), tfc.ArgumentError, "max_rank"),
        (lambda: linalg.low_rank(np.eye(2), 1.5), tfc.DTypeError, "max_rank"),
        (lambda: linalg.svd_truncated(np.eye(2), rtol=np.nan), tfc.ArgumentError, "rtol"),
        (lambda: linalg.matrix_power(np.eye(2), 0.5), tfc.DTypeError, "integer exponent"),
        (lambda: linalg.multi_dot([np.eye(2), np.ones((1, 2)), np.eye(2)]), tfc.ShapeError, "does not fit"),
    ],
)
def test_bad_arguments(call, error, match):
    with pytest.raises(error, match=match):
        call()


def test_vmap_is_a_loop():
    def f(a, b):
        q, rest = linalg.low_rank(a, 2)
        gradient = tfc.grad(lambda a: abs(linalg.svd(a).U[0]) @ abs(linalg.eigh(a).eigenvectors[0]) + linalg.det(a))(a)
        return q @ rest, gradient, linalg.solve(a, b), linalg.expm(a), linalg.lstsq(a[:, :2], b)[0], *linalg.lu(a)

    stack, b = random((2, 3, 3)), random((3,))
    expected = tuple(np.stack(results) for results in zip(*(f(a, b) for a in stack)))
    assert_same(tfc.vmap(f, (0, None))(stack, b), expected)
