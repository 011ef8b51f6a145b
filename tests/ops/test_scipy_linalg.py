"""tfc's versions of `scipy.linalg`, against SciPy and finite differences."""

import contextlib
import inspect
import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
from support.scipys_names import LINALG, assert_same, by_scipy, inexact_results, leaves, sample
from support.targets import TARGETS

import tfc
from tfc.frontend.core.dispatch import SCIPY_FUNCTIONS
from tfc.ir.interpreter import Plan
from tfc.ir.module import Module

OWN = [name for name in SCIPY_FUNCTIONS if name.startswith(("scipy.linalg.", "scipy.fft."))]
STRUCTURES = ("gen", "sym", "her", "pos", "diagonal", "upper triangular", "lower triangular")


def operands(dtype="f8", n=4, k=2, batch=()):
    """A matrix that needs pivoting, one whose triangles each stand for a definite one, and some columns."""
    shift = np.diag(np.arange(n) + n + 1.0)
    a, p = (sample((*batch, n, n), dtype, seed) for seed in (1, 2))
    return a + (np.roll(shift, 1, 0) / 2).astype(dtype), p + shift.astype(dtype), sample((*batch, n, k), dtype, 3)


def projectors(vectors):
    """What no choice of signs or phases changes."""
    return vectors[..., :, None, :] * vectors[..., None, :, :].conj()


def of_eigh(la, *matrices, **options):
    values, vectors = la.eigh(*matrices, **options)
    return values, projectors(vectors)


def of_tridiagonal(la, *diagonals, **options):
    values, vectors = la.eigh_tridiagonal(*diagonals, **options)
    return values, projectors(vectors)


def span(columns):
    return columns @ columns.conj().T


def of_svd(la, x, **options):
    u, s, vh = la.svd(x, **options)
    return abs(u[..., :1]), s, projectors(vh.mT), u @ u.conj().mT


def of_lstsq(la, *arrays, **options):
    """SciPy's residuals are complex where they are empty."""
    x, residuals, *rest = la.lstsq(*arrays, **options)
    return x, residuals.real, *rest


NEW = {
    "cho_factor": lambda la, a, p, b: [la.cho_factor(p)[0], la.cho_factor(p, True)[0]],
    "cho_solve": lambda la, a, p, b: [la.cho_solve((p, False), b), la.cho_solve(la.cho_factor(p, lower=True), b)],
    "lu_factor": lambda la, a, p, b: [la.lu_factor(a), la.lu_factor(b)],
    "lu_solve": lambda la, a, p, b: [la.lu_solve(la.lu_factor(a), b, trans) for trans in range(3)],
    "solve_banded": lambda la, a, p, b: la.solve_banded((1, 2), a[..., [0, 1, 2, 0], :], b),
    "eigh-of-two": lambda la, a, p, b: of_eigh(la, a, p),
    "eigh-of-types": lambda la, a, p, b: [of_eigh(la, a, p, type=type, lower=False) for type in (2, 3)],
    "sqrtm": lambda la, a, p, b: la.sqrtm(p),
    # SciPy leaves the rounding errors of single precision in a result that is double, and then complex.
    "logm": lambda la, a, p, b: la.logm(p if la is LINALG else p * np.float64(1)),
    "block_diag": lambda la, a, p, b: la.block_diag(a, b, [1, 2], 3.0),
}
OF_STACKS = NEW | {
    "solve": lambda la, a, p, b: [la.solve(a, b), la.solve(a.real, b.real, transposed=True, overwrite_a=False)],
    "solve-structures": lambda la, a, p, b: [
        la.solve(p, b, lower, assume_a=kind) for kind in STRUCTURES for lower in (False, True)
    ],
    "solve-transposed": lambda la, a, p, b: [
        la.solve(p.real, b.real, assume_a=kind, transposed=True) for kind in (*STRUCTURES, "tridiagonal", "banded")
    ],
    # Outside the part that it reads, SciPy's inverse keeps the elements of a matrix that is said to be diagonal.
    "inv": lambda la, a, p, b: [
        la.inv(a),
        *(la.inv(p, assume_a=kind, lower=True) for kind in STRUCTURES if kind != "diagonal"),
    ],
    "solve_triangular": lambda la, a, p, b: [la.solve_triangular(p, b), la.solve_triangular(p, b, "C", True, True)],
    "cholesky": lambda la, a, p, b: [la.cholesky(p), la.cholesky(p, True, check_finite=False)],
    "lu": lambda la, a, p, b: [la.lu(a), la.lu(b, True), la.lu(a, p_indices=True)],
    "qr": lambda la, a, p, b: [la.qr(x, mode=mode) for x in (b, b.mT) for mode in ("full", "economic", "r")],
    "qr-pivoted": lambda la, a, p, b: [
        la.qr(x, mode=mode, pivoting=True) for x in (b, b.mT) for mode in ("full", "economic", "r")
    ],
    "tridiagonal": lambda la, a, p, b: [
        of_tridiagonal(la, a[..., 0].real, a[..., 1:, 1].real),
        la.eigvalsh_tridiagonal(a[..., 0].real, a[..., 1:, 1].real, "i", (1, 2)),
    ],
    "svd": lambda la, a, p, b: [of_svd(la, b), of_svd(la, b, full_matrices=False), la.svd(a, compute_uv=False)],
    "svdvals": lambda la, a, p, b: la.svdvals(b),
    "polar": lambda la, a, p, b: [la.polar(b), la.polar(b, "left")],
    "eigh": lambda la, a, p, b: [of_eigh(la, a), of_eigh(la, a, lower=False, subset_by_index=[1, 2])],
    "eigvalsh": lambda la, a, p, b: [la.eigvalsh(a, p, subset_by_index=(0, 0)), la.eigh(a, eigvals_only=True)],
    "eig": lambda la, a, p, b: [la.eig(p)[0], projectors(la.eig(p)[1] + 0j), la.eigvals(p, homogeneous_eigvals=True)],
    "expm": lambda la, a, p, b: la.expm(a),
    "pinv": lambda la, a, p, b: [la.pinv(b), la.pinv(p, atol=3, rtol=0.35, return_rank=True), la.pinvh(a, lower=False)],
    "toeplitz": lambda la, a, p, b: [la.toeplitz(b[..., 0]), la.toeplitz(b[..., 0], b[..., 0, :])],
    "circulant": lambda la, a, p, b: la.circulant(b[..., 0]),
}
FORMULAS = OF_STACKS | {
    "vectors": lambda la, a, p, b: [
        la.solve(a, b[:, 0]),
        la.cho_solve(la.cho_factor(p), b[:, 0]),
        la.lu_solve(la.lu_factor(a), b[:, 0], 1),
        *(la.solve_banded(counts, p[: sum(counts) + 1], b[:, 0]) for counts in ((0, 0), (0, 1), (1, 1))),
    ],
    "lstsq": lambda la, a, p, b: [
        *(of_lstsq(la, x, y) for x in (a[:, :3], a) for y in (b, b[:, 0])),
        of_lstsq(la, p, b, cond=0.7),
        la.lstsq(b, a, lapack_driver="gelsy")[::3],
    ],
    "by-value": lambda la, a, p, b: of_eigh(la, p, subset_by_value=(5.5, np.inf)),
    "tridiagonal-by-value": lambda la, a, p, b: of_tridiagonal(
        la, p.diagonal().real, a[1:, 1].real, select="v", select_range=(5.5, 100)
    ),
    "spaces": lambda la, a, p, b: [span(la.orth(b @ b.T, 1e-4)), span(la.orth(b)), span(la.null_space(b.T))],
    "norm": lambda la, a, p, b: [la.norm(a, 1) * b, la.norm(a, 2), la.norm(b, axis=0, keepdims=True)],
    "hankel": lambda la, a, p, b: [la.hankel(b[:, 0]), la.hankel(b[:, 0], b[0])],
}


@pytest.mark.parametrize("name", OWN)
def test_signature_is_scipys(name):
    _, module, function = name.split(".")
    own, theirs = (
        inspect.signature(f).parameters for f in (SCIPY_FUNCTIONS[name], vars(vars(scipy)[module])[function])
    )
    assert [(p.name, p.kind) for p in own.values()] == [(p.name, p.kind) for p in theirs.values()]
    # SciPy marks the default of a deprecated argument with a plain object.
    assert all(own[key].default == p.default for key, p in theirs.items() if type(p.default) is not object)
    assert pickle.loads(pickle.dumps(SCIPY_FUNCTIONS[name])) is SCIPY_FUNCTIONS[name]


def test_importing_tfc_imports_none_of_scipy():
    code = "import sys, tfc; assert not {'scipy.linalg', 'scipy.fft'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def check(name, arrays):
    assert_same(FORMULAS[name](LINALG, *map(tfc.asarray, arrays)), by_scipy(FORMULAS[name], "linalg", *arrays), 512)


@pytest.mark.parametrize("dtype", "dDfF")
@pytest.mark.parametrize("name", FORMULAS)
def test_against_scipy(name, dtype):
    check(name, operands(dtype))


@pytest.mark.parametrize("name", OF_STACKS)
def test_stacks_against_scipy(name):
    check(name, operands("D", batch=(2,)))


def test_determinants_are_in_double_precision():
    for a in (operands(batch=(2,))[0], np.eye(3, dtype="f") * np.float32(2**100)):
        assert_same(LINALG.det(tfc.asarray(a)), scipy.linalg.det(a))


def test_inverse_of_a_diagonal():
    p = operands()[1]
    assert_same(LINALG.inv(tfc.asarray(p), assume_a="diagonal"), np.diag(1 / p.diagonal()))


def test_estimates_of_the_error():
    p = tfc.asarray(operands()[1])
    for function in (LINALG.sqrtm, LINALG.logm):
        result, error = function(p, disp=False)
        assert_same(result, function(p), 0)
        assert 0 <= float(error) < 1e-13


@pytest.mark.sampled(3)
@pytest.mark.parametrize("dtype", "dD")
@pytest.mark.parametrize("name", NEW)
def test_second_derivatives(name, dtype):
    f = inexact_results(NEW[name], LINALG)
    a, p, b = operands(dtype, 3, batch=(2,) if name == "solve_banded" else ())
    tfc.check_grads(lambda x: f(x[..., :3], x[..., 3:6], x[..., 6:]), [np.concatenate([a, p, b], -1)], order=2)


@pytest.mark.sampled(3)
@pytest.mark.parametrize("name", sorted(FORMULAS.keys() - NEW.keys()))
def test_first_derivatives(name):
    f = inexact_results(FORMULAS[name], LINALG)
    tfc.check_grads(lambda x: f(x[:, :4], x[:, 4:8], x[:, 8:]), [np.hstack(operands())], modes=["rev"])


def all_new(la, *arrays):
    return [formula(la, *arrays) for formula in NEW.values()]


@pytest.mark.sampled(3)
@pytest.mark.parametrize("target", TARGETS)
def test_one_compile_serves_every_size(target):
    signature = ("c128[n, n]", "c128[n, n]", "c128[n, k]")
    compiled = tfc.jit(lambda *arrays: all_new(LINALG, *arrays), signature=signature, target=target)
    for n, k in ((3, 1), (30, 5)):
        assert_same(compiled(*operands("D", n, k)), by_scipy(all_new, "linalg", *operands("D", n, k)), 2048)
    assert compiled.compile_count == 1


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_compiled_second_derivatives(target):
    def loss(a, p, b):
        x = LINALG.solve_banded((1, 1), LINALG.sqrtm(p)[:3] + 1, LINALG.lu_solve(LINALG.lu_factor(a), b))
        return tfc.sum(x * x) + LINALG.logm(p)[0, 1]

    def curvature(a, p, b):
        return tfc.jvp(tfc.grad(loss, (0, 1, 2)), (a, p, b), (p, a, b))

    compiled = tfc.jit(curvature, signature=("f64[n, n]", "f64[n, n]", "f64[n, k]"), target=target)
    for sizes in ((3, 1), (6, 2)):
        assert_same(compiled(*operands("d", *sizes)), curvature(*operands("d", *sizes)), 2**14)


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", FORMULAS)
def test_traces_with_symbolic_sizes(name):

    def formula(la, *arrays):
        return leaves(FORMULAS[name](la, *arrays))

    # A signature would leave open whether a system is tall.
    options = {"dynamic": True} if name == "lstsq" else {"signature": ("f64[n, n]", "f64[n, n]", "f64[n, k]")}
    text = tfc.jit(lambda *arrays: formula(LINALG, *arrays), **options).lower(*operands()).text("ad")
    plan = Plan(next(iter(Module.parse(text).functions.values())))
    assert_same(plan(list(operands("d", 5, 3))), by_scipy(formula, "linalg", *operands("d", 5, 3)), 2048)


def test_vmap():
    arrays = operands("D", batch=(3,))
    assert_same(tfc.vmap(lambda *xs: all_new(LINALG, *xs))(*arrays), all_new(LINALG, *map(tfc.asarray, arrays)))


def test_empty_matrices():
    a, b = tfc.zeros((0, 0)), tfc.zeros((0, 2))
    solutions = [LINALG.cho_solve(LINALG.cho_factor(a), b), LINALG.lu_solve(LINALG.lu_factor(a), b)]
    solutions.append(tfc.grad(lambda b: LINALG.solve_banded((1, 1), tfc.zeros((3, 0)), b).sum())(b))
    assert [x.shape for x in solutions] == [(0, 2)] * 3
    assert LINALG.sqrtm(a).shape == LINALG.logm(a).shape == LINALG.eigh(a, a)[1].shape == (0, 0)
    assert LINALG.solve_banded((0, 0), tfc.ones((1, 2)), b.T).shape == (2, 0)
    assert_same(tfc.linalg.block_diag(), scipy.linalg.block_diag())
    assert_same(tfc.linalg.block_diag([], [1], a), scipy.linalg.block_diag([], [1], np.zeros((0, 0))))


def test_results_are_new_arrays():
    given = tfc.ones((1, 1))
    for function in (LINALG.block_diag, tfc.linalg.block_diag, LINALG.circulant, lambda x: LINALG.cho_factor(x)[0]):
        for _ in range(8):  # Later calls run a recipe.
            result = function(given)
            assert result.sum() == 1
            result[...] = 5
    assert given.tolist() == [[1]]


def test_factors_pass_through_jit_and_come_from_scipy():
    a, p, b = operands()
    both = tfc.jit(lambda p: (tfc.linalg.cho_factor(p), tfc.linalg.cho_factor(p.T, True)))(p)
    solve = tfc.jit(lambda pairs, lu: [*(tfc.linalg.cho_solve(x, b) for x in pairs), tfc.linalg.lu_solve(lu, b)])
    expected = scipy.linalg.solve(p, b, assume_a="pos")
    assert_same(solve(both, scipy.linalg.lu_factor(a)), [expected, expected, np.linalg.solve(a, b)])


def test_numpys_triangle_keeps_its_place():
    a = operands()[0]
    for function in (
        lambda xp, *args, **options: xp.eigh(*args, **options)[0],
        lambda xp, *a, **k: xp.eigvalsh(*a, **k),
    ):
        expected = function(np.linalg, a, "U")
        assert_same([function(np.linalg, tfc.asarray(a), "U"), function(tfc.linalg, a, UPLO="U")], [expected] * 2)


def test_generalised_problem_at_equal_eigenvalues():
    def exponential(a, b):
        w, v = tfc.linalg.eigh(a + a.T, b + b.T)
        return ((v * tfc.exp(w)) @ v.T)[0, 1]

    def smooth(a, b):
        return (tfc.linalg.expm(tfc.linalg.solve(b + b.T, a + a.T)) @ tfc.linalg.inv(b + b.T))[0, 1]

    b = operands(n=3)[1]
    for x, y in zip(*(tfc.grad(f, (0, 1))(2 * b, b) for f in (exponential, smooth))):
        np.testing.assert_allclose(x, y, atol=1e-8 * float(abs(y).max()))


@pytest.mark.parametrize("corner", [1.0, 2.0])
def test_derivative_through_factors_with_a_small_pivot(corner):
    """With 1 in the corner, two rows tie for the first pivot."""
    a, b = np.array([[1.0, 2, 0], [corner, -1, 0], [0, 0, 1e-9]]), np.array([1.0, 2, 0])
    found = tfc.grad(lambda a: tfc.linalg.lu_solve(tfc.linalg.lu_factor(a), b)[0])(a)
    np.testing.assert_allclose(found, tfc.grad(lambda a: tfc.linalg.solve(a, b)[0])(a), atol=1e-8)


@pytest.mark.xfail(raises=tfc.AdError, reason="A limit steps to both sides of the tie, where the factors jump")
def test_tied_pivots_in_a_derivative_that_needs_a_limit():
    def f(a):
        w, v = tfc.linalg.eigh(a + a.T)
        return ((v * tfc.exp(w)) @ v.T)[0, 1] + tfc.linalg.lu_solve(tfc.linalg.lu_factor(a), [1, 2])[0]

    tfc.check_grads(f, [np.array([[1.0, -1], [1, 1]])], modes=["rev"])


def test_derivatives_of_a_complex_tridiagonal_system():
    arrays = [sample((3, 4), "D"), sample((4,), "D")]
    tfc.check_grads(lambda band, b: tfc.linalg.solve_banded((1, 1), band, b), arrays, order=2)


def test_band_pivots_and_ignores_its_corners():
    band, b = np.array([[np.nan, 1, 2, 3], [0, 0, 0, 0], [4, 5, 6, np.inf]]), np.arange(1.0, 5)
    dense = np.diag(band[0, 1:], 1) + np.diag(band[2, :-1], -1)
    assert_same(tfc.linalg.solve_banded((1, 1), band, b), np.linalg.solve(dense, b))
    gradient = tfc.grad(lambda band: tfc.linalg.solve_banded((1, 1), band, b).sum())(band)
    assert tfc.isfinite(gradient).all() and gradient[0, 0] == gradient[2, 3] == 0


def test_band_wider_than_its_matrix():
    band, b = sample((7, 2)), sample((2,))
    assert_same(tfc.linalg.solve_banded((4, 2), band, b), scipy.linalg.solve_banded((4, 2), band, b))
    tfc.check_grads(lambda band: tfc.linalg.solve_banded((4, 2), band, b), [band], order=2)


def test_gradient_of_a_band_too_long_for_a_dense_matrix():
    n = 300_000
    band, b = sample((3, n)) + np.array([[0], [4], [0]]), sample((n,))
    gradient = tfc.jit(tfc.grad(lambda band, b: tfc.linalg.solve_banded((1, 1), band, b) @ b))(band, b)
    transposed = np.stack([np.roll(band[2], 1), band[1], np.roll(band[0], -1)])
    x, y = (scipy.linalg.solve_banded((1, 1), each, b) for each in (band, transposed))
    assert_same(gradient, -np.stack([np.append(0, y[:-1]), y, np.append(y[1:], 0)]) * x)


TURN = np.linalg.qr(sample((3, 3)))[0]
JORDAN = 2 * np.eye(3) + np.eye(3, k=1)
HARD = {
    "identity": np.eye(3),
    "jordan": JORDAN,
    "lower-jordan": JORDAN.T,
    "turned-jordan": TURN @ JORDAN @ TURN.T,
    "rotation": TURN @ np.array([[-0.8, 0.6, 0], [-0.6, -0.8, 0], [0, 0, 1]]) @ TURN.T,
    "large": 1e30 * TURN @ np.diag([1, 1, 3]) @ TURN.T,
    "on-the-cut": TURN @ np.diag([-2, -2, 1 + 0j]) @ TURN.T,
    "complex-on-the-cut": (u := np.linalg.qr(sample((3, 3), "D"))[0]) @ np.diag([-2, -2, 1]) @ u.conj().T,
}


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("function", ["sqrtm", "logm"])
def test_inverse_function_undoes_value_and_derivatives(function, name):
    """The composition is the identity, so its first derivative is the direction, and its second is 0."""
    a, undo = HARD[name], {"sqrtm": lambda x: x @ x, "logm": tfc.linalg.expm}[function]
    direction = sample((3, 3), a.dtype, 5) * abs(a).max()

    def first(a):
        return tfc.jvp(lambda a: undo(getattr(tfc.linalg, function)(a)), (a,), (direction,))

    found = leaves(tfc.jvp(first, (a,), (direction.T,)))
    for x, y in zip(found, [a, direction, direction.T, 0], strict=True):
        np.testing.assert_allclose(x, y, 0, 1e-11 * abs(a).max())


def test_negative_eigenvalues_take_the_upper_side():
    for a in (HARD["on-the-cut"], HARD["complex-on-the-cut"]):
        assert complex(tfc.trace(tfc.linalg.sqrtm(a))) == pytest.approx(1 + 2j * 2**0.5)
        assert complex(tfc.trace(tfc.linalg.logm(a))) == pytest.approx(2 * np.log(2) + 2j * np.pi)


@pytest.mark.parametrize("dtype", "dD")
@pytest.mark.parametrize("n", [2, 3])
def test_a_defective_negative_eigenvalue_is_right_or_refused(n, dtype):
    jordan = (np.eye(n, k=1) - 2 * np.eye(n)).astype(complex)
    for seed, function in itertools.product(range(12), (tfc.linalg.sqrtm, tfc.linalg.logm)):
        turn = np.linalg.qr(sample((n, n), dtype, seed))[0]
        with contextlib.suppress(tfc.LinAlgError):
            found = function(turn @ jordan @ turn.conj().T)
            sides = (np.asarray(function(jordan)), np.asarray(function(jordan)).conj())
            assert any(np.allclose(found, turn @ x @ turn.conj().T) for x in sides)


@pytest.mark.parametrize("dtype", "fd")
def test_roots_of_singular_matrices(dtype):
    idempotent = np.array([[0, 1, 1], [0, 1, 1], [0, 0, 0]], dtype)
    assert_same(tfc.linalg.sqrtm(idempotent), idempotent)
    assert_same(tfc.linalg.sqrtm(0 * idempotent), 0 * idempotent)
    for seed in range(20):
        columns = sample((6, 2), dtype, seed)
        root = np.asarray(tfc.linalg.sqrtm(columns @ columns.T))
        assert_same(root @ root, columns @ columns.T)


def test_graded_triangles_keep_their_small_elements():
    root = np.array([[1e20, 1, 0, 1], [0, 1e-20, 0, 1], [0, 0, 1, 0], [0, 0, 0, 3e-20]])
    np.testing.assert_allclose(tfc.linalg.sqrtm(root @ root), root, 1e-14)
    near = np.array([[1 + 2**-40, 1e-12], [0, 1]])
    np.testing.assert_allclose(tfc.linalg.logm(near), [[np.log1p(2**-40), 1e-12 * (1 - 2**-41)], [0, 0]], 1e-14)


EYE = np.eye(2)
BAD = [
    (lambda x: LINALG.sqrtm(-x), tfc.LinAlgError, "would be complex"),
    (lambda x: LINALG.sqrtm(x * [1e30, -1]), tfc.LinAlgError, "would be complex"),
    (lambda x: LINALG.logm(x[::-1]), tfc.LinAlgError, "would be complex"),
    (lambda x: LINALG.logm(x * [1, 0]), tfc.LinAlgError, "singular"),
    (lambda x: LINALG.sqrtm(tfc.triu(x[::-1])), tfc.LinAlgError, "defective"),
    (lambda x: LINALG.sqrtm(x * np.nan), tfc.LinAlgError, "NaN"),
    (tfc.grad(lambda x: LINALG.sqrtm(x * [1, 0]).sum()), tfc.LinAlgError, "no derivative"),
    (lambda x: LINALG.cho_factor(-x), tfc.LinAlgError, "positive definite"),
    (lambda x: LINALG.eigh(x, -x), tfc.LinAlgError, "positive definite"),
    (lambda x: LINALG.eigh(x, np.eye(3)), tfc.ShapeError, "do not fit"),
    (lambda x: LINALG.eigh(x, x, type=4), tfc.ArgumentError, "type"),
    (lambda x: LINALG.eigh(x, subset_by_index=[0, 2]), tfc.ArgumentError, "subset_by_index"),
    (lambda x: LINALG.eigh(x, subset_by_value=[2, 0]), tfc.ArgumentError, "subset_by_value"),
    (lambda x: LINALG.cho_solve(x, x), tfc.ArgumentError, "pair"),
    (lambda x: LINALG.lu_solve((x, [0, 2]), x), tfc.ArgumentError, "piv"),
    (lambda x: LINALG.lu_solve((x, [0]), x), tfc.ShapeError, "pivots"),
    (lambda x: LINALG.lu_solve((x, [0.0, 1.0]), x), tfc.DTypeError, "integers"),
    (lambda x: LINALG.lu_solve((x, [0, 1]), x, 3), tfc.ArgumentError, "trans"),
    (lambda x: LINALG.lu_solve(LINALG.lu_factor(0 * x), x), tfc.LinAlgError, "singular"),
    (lambda x: LINALG.solve_banded((1, 1), x, x), tfc.ShapeError, "l \\+ u \\+ 1"),
    (lambda x: LINALG.solve_banded((-1, 2), x, x), tfc.ArgumentError, "negative"),
    (lambda x: LINALG.solve_banded((1, 0), x, x), tfc.LinAlgError, "singular"),
    (lambda x: LINALG.solve_banded((1, 0), x * np.nan, x), tfc.LinAlgError, "NaN"),
    (lambda x: LINALG.solve(x, x, assume_a="nice"), tfc.ArgumentError, "assume_a"),
    (lambda x: LINALG.pinv(x, atol=-1), tfc.ArgumentError, "atol"),
    (lambda x: LINALG.qr(x * np.nan, pivoting=True), tfc.LinAlgError, "NaN"),
    (lambda x: LINALG.eigh_tridiagonal(x[0], x[0]), tfc.ShapeError, "one more element"),
    (lambda x: LINALG.eigh_tridiagonal(x[0] + 0j, x[0, 1:]), tfc.DTypeError, "real"),
    (lambda x: LINALG.eigh_tridiagonal(x[0], x[0, 1:], select="i"), tfc.ArgumentError, "select_range"),
    (lambda x: LINALG.eigh_tridiagonal(x[0], x[0, 1:], select="b"), tfc.ArgumentError, "select"),
    (lambda x: LINALG.qr(x, mode="raw"), tfc.UnsupportedError, "raw"),
    (lambda x: LINALG.eig(x, x), tfc.UnsupportedError, "second matrix"),
    (lambda x: LINALG.eig(x, left=True), tfc.UnsupportedError, "left"),
    (lambda x: LINALG.lstsq(x[None], x), tfc.UnsupportedError, "stacks"),
]


@pytest.mark.parametrize(("call", "error", "match"), BAD)
def test_bad_call(call, error, match):
    with pytest.raises(error, match=match):
        tfc.vmap(call)(EYE[None]) if error is tfc.UnsupportedError else call(tfc.asarray(EYE))


@pytest.mark.sampled(3)
@pytest.mark.parametrize("target", TARGETS)
def test_compiled_code_refuses_a_complex_result(target):
    with pytest.raises(tfc.LinAlgError, match="would be complex"):
        tfc.jit(tfc.linalg.logm, target=target)(-EYE)
