"""Derivatives of `tfc.linalg`: on generic matrices, at equal and tiny values, and at singular matrices."""

import functools
import itertools

import jax
import mpmath
import numpy as np
import pytest
import scipy.linalg
from support.matrices import adjoint, random, with_spectrum

import tfc
from tfc import linalg

W = np.arange(1.0, 10).reshape(3, 3)


def thin_svd(la, a):
    u, s, vh = la.svd(a, full_matrices=False)
    return abs(u) ** 2, s, abs(vh) ** 2, u @ vh


def null_spaces(a):
    u, s, vh = linalg.svd(a)
    k = s.shape[-1]
    return u[:, k:] @ adjoint(u[:, k:]), adjoint(vh[k:]) @ vh[k:]


def by_svd(a, rank):
    u, s, vh = linalg.svd_truncated(a, rank)
    return (u * s) @ vh


def by_low_rank(a, rank):
    q, b = linalg.low_rank(a, rank)
    return q @ b


def hermitian_eigenpairs(la, a):
    w, v = la.eigh(a + adjoint(a))
    return w, abs(v) ** 2


TALL, WIDE, SQUARE, STACK = (4, 3), (3, 5), (3, 3), (2, 3, 3)
# Each is checked in real numbers on its first shape, and in complex numbers on its second.
GENERIC = {
    "svd": (lambda a: thin_svd(linalg, a), WIDE, (2, *TALL)),
    "svd-full": (lambda a: linalg.svd(a) if a.dtype.kind == "f" else null_spaces(a), (5, 2), WIDE),
    "truncations": (lambda a: (by_svd(a, 2), by_low_rank(a, 2)), TALL, WIDE),
    "values": (lambda a: (linalg.svdvals(a), linalg.eigvalsh(a, "U"), linalg.norm(a, -2, (-2, -1))), STACK, SQUARE),
    "eigh": (lambda a: hermitian_eigenpairs(linalg, a), SQUARE, STACK),
    "eig": (linalg.eig, STACK, SQUARE),
    "qr": (linalg.qr, TALL, WIDE),
    "qr-complete": (lambda a: linalg.qr(a, "complete"), WIDE, (4, 2)),
    "lu": (linalg.lu, WIDE, (2, *TALL)),
    "cholesky": (lambda a: linalg.cholesky(a + 9 * np.eye(3), upper=True), SQUARE, STACK),
    "triangular": (lambda a: [linalg.solve_triangular(a, a, *x) for x in (("T", 1, 0), ("N", 0, 1))], STACK, SQUARE),
    "inverses": (lambda a: (linalg.matrix_power(a + 3 * np.eye(3), -2), *linalg.slogdet(a)), SQUARE, STACK),
    "least-squares": (lambda a: (linalg.pinv(a, 0.5), linalg.lstsq(a[:, 1:], a[:, 0])[:2]), WIDE, TALL),
    "det-and-expm": (lambda a: (linalg.det(a), linalg.expm(a)), STACK, SQUARE),
}


@pytest.mark.sampled(11)
@pytest.mark.parametrize("name", GENERIC)
def test_finite_differences_to_second_order(name):
    f, *shapes = GENERIC[name]
    for shape, dtype in zip(shapes, ("f8", "c16")):
        tfc.check_grads(f, (random(shape, dtype),), order=2)


def peer_loss(la, a):
    square = a[:3, :3]
    results = [
        *(*thin_svd(la, a), *la.qr(a), *hermitian_eigenpairs(la, square), la.pinv(a), la.solve(square, a[:3])),
        *(la.cholesky(a @ adjoint(a) if a.shape == WIDE else adjoint(a) @ a), la.det(square), *la.slogdet(square)),
    ]
    return sum((abs(x + 0.3) ** 2).sum() for x in results)


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "dtype"), [(TALL, "c16"), (WIDE, "f8")])
def test_gradients_are_those_of_the_peers(shape, dtype):
    a = random(shape, dtype)
    found = tfc.grad(functools.partial(peer_loss, linalg))(a)
    with jax.enable_x64(True):
        expected = jax.jit(jax.grad(functools.partial(peer_loss, jax.numpy.linalg)))(a)
    np.testing.assert_allclose(found, np.conj(expected), rtol=1e-9)


def test_gradients_are_those_of_pytorch():
    torch = pytest.importorskip("torch")
    for shape, dtype in itertools.product((TALL, WIDE), ("f8", "c16")):
        leaf = torch.from_numpy(random(shape, dtype)).requires_grad_()
        peer_loss(torch.linalg, leaf).backward()
        found = tfc.grad(functools.partial(peer_loss, linalg))(random(shape, dtype))
        np.testing.assert_allclose(found, leaf.grad.resolve_conj(), rtol=1e-9)


@pytest.mark.slow
def test_one_compiled_gradient_serves_tall_and_wide():
    def loss(a):
        results = *linalg.svd(a), *linalg.qr(a, "complete"), *linalg.lu(a), by_low_rank(a, 2)
        return sum(tfc.sin(x * x).sum() for x in results)

    compiled = tfc.jit(tfc.grad(loss), signature=("f64[m, n]",))
    for shape in (TALL, WIDE, SQUARE, (0, 2)):
        np.testing.assert_allclose(compiled(random(shape)), tfc.grad(loss)(random(shape)), atol=1e-11)


KNOWN = [
    (lambda a: (W * by_svd(a, 1)).sum(), np.diag([2.0, 0, 0]), 2, [[1, 2, 3], [4, 0, 0], [7, 0, 0]]),
    (lambda a: (W * by_low_rank(a, 1)).sum(), np.diag([2.0, 0, 0]), 2, [[1, 2, 3], [4, 0, 0], [7, 0, 0]]),
    (
        lambda a: (W * by_low_rank(a, 2)).sum(),
        np.diag([2.0, 2, 1]),
        12,
        [[1, 2, 26 / 3], [4, 5, 40 / 3], [34 / 3, 44 / 3, 0]],
    ),
    (linalg.det, np.array([[1.0, 3], [2, 6]]), 0, [[6, -2], [-3, 1]]),
    (lambda a: linalg.norm(a, "nuc") + linalg.norm(a, 2), np.zeros((2, 2)), 0, np.zeros((2, 2))),
]


@pytest.mark.parametrize("mode", ["eager", "static", "symbolic"])
def test_known_derivatives_at_equal_values(mode):
    def every(matrices):
        pairs = [(f, a) for (f, *_), a in zip(KNOWN, matrices)]
        return [(*tfc.value_and_grad(f)(a), tfc.jvp(f, (a,), (tfc.triu(tfc.ones_like(a)),))[1]) for f, a in pairs]

    run = every if mode == "eager" else tfc.jit(every, dynamic=mode == "symbolic")
    for found, (_, _, value, gradient) in zip(run([a for _, a, _, _ in KNOWN]), KNOWN):
        for x, y in zip(found, (value, gradient, np.triu(gradient).sum()), strict=True):
            np.testing.assert_allclose(x, y, atol=1e-13)


def projector(a, count):
    v = linalg.eigh(a).eigenvectors[:, :count]
    return v @ adjoint(v)


def polar_factor(a):
    u, _, vh = linalg.svd(a, full_matrices=False)
    return u @ vh


def dominant_vector(a):
    w, v = linalg.eig(a)
    return v[:, tfc.argmax(w.real)] / v[:, tfc.argmax(w.real)].sum()


DEGENERATE = {
    "equal kept": (lambda a: by_low_rank(a, 2), with_spectrum([2, 2, 1], (4, 3), "c16")),
    "nearly equal kept": (lambda a: by_low_rank(a, 3), with_spectrum([2, 2 - 1e-11, 2 - 1e-9, 1], (4, 5))),
    "equal discarded": (lambda a: (by_low_rank(a, 1), by_svd(a, 1)), with_spectrum([2, 1, 1, 1 - 1e-11], (5, 4))),
    "tiny discarded": (
        lambda a: (by_low_rank(a, 2), by_svd(a, 2)),
        with_spectrum([2, 1, 1e-8, 1e-11, 1e-14, 0], (6, 8), "c16"),
    ),
    "unused eigenvectors": (lambda a: projector(a, 1), with_spectrum([0, 1, 1, 2, 2 + 1e-11], (5, 5), "c16", True)),
    "a whole eigenspace": (lambda a: projector(a, 2), with_spectrum([0, 0, 1, 1], (4, 4), hermitian=True)),
    "polar factor": (polar_factor, with_spectrum([1, 1, 1], (4, 3), "c16")),
    "pseudo-inverse": (lambda a: linalg.pinv(a, 0.1), with_spectrum([1, 1, 0], (4, 3))),
    "beside a Jordan block": (
        lambda a: (dominant_vector(a), linalg.eigvals(a).real.max()),
        random((3, 3)) @ [[2, 0, 0], [0, 0, 1], [0, 1e-14, 0]] @ np.linalg.inv(random((3, 3))),
    ),
    "dominant eigenvector": (dominant_vector, np.diag([2.0, 1, 1])),
}


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", DEGENERATE)
def test_second_derivatives_at_equal_values(name):
    f, a = DEGENERATE[name]
    tfc.check_grads(f, (a,), order=2)


@pytest.mark.slow
def test_third_derivative_at_equal_kept_and_discarded_values():
    tfc.check_grads(lambda a: by_low_rank(a, 2), (with_spectrum([2, 2, 1, 1], (5, 4), "c16"),), order=3, modes=["rev"])


def test_second_derivative_of_a_symmetric_function_of_equal_values():
    tfc.check_grads(lambda a: (linalg.eigvalsh(a) ** 2).sum(), (np.eye(2),), order=2)


@pytest.mark.parametrize("values", [[2, 1, 1, 0], [2, 1, 0, 0], [2, 0, 0, 0]])
def test_determinant_of_a_singular_matrix(values):
    tfc.check_grads(linalg.det, (with_spectrum(values, (4, 4), "c16"),), order=3 if values[1] == 0 else 2)


def test_determinant_of_a_badly_scaled_matrix():
    rows, columns = np.array([[1e-12], [1], [1e12]]), np.array([1e9, 1, 1e-9])
    a, direction, scales = with_spectrum([2, 1, 0], SQUARE), random(SQUARE), rows * columns
    expected = tfc.jvp(tfc.grad(linalg.det), (a,), (direction,))
    found = tfc.jvp(tfc.grad(linalg.det), (a * scales,), (direction * scales,))
    np.testing.assert_allclose(np.array(found) * scales, expected, atol=1e-13)


def test_cofactors_of_a_determinant_that_underflows():
    found = tfc.grad(linalg.det)(np.diag([1e-200, 1e-200, 1]))
    np.testing.assert_allclose(found, np.diag([1e-200, 1e-200, 0]), rtol=1e-12)


def test_a_defective_matrix_has_no_derivative_of_eig():
    gradient = tfc.grad(lambda a: linalg.eigvals(a).real.max())
    with pytest.raises(tfc.LinAlgError, match="almost linearly dependent"):
        gradient(np.array([[2, 0.3, 0.1], [0, 1, 1], [0, 0, 1]]))


def test_exponential_along_a_large_direction():
    a, direction = random(SQUARE), 1e30 * random(SQUARE, seed=1)
    expected = scipy.linalg.expm_frechet(a, direction, compute_expm=False)
    np.testing.assert_allclose(tfc.jvp(linalg.expm, (a,), (direction,))[1], expected, rtol=1e-12)


def test_exponential_of_a_badly_scaled_matrix():
    """The corner of the exponential of a block matrix, in many digits, is the derivative."""
    scales, worst = np.array([1e-6, 1, 1e6]), 0
    for seed in range(8):
        a, direction = 3 * random(SQUARE, seed=seed) * scales / scales[:, None], random(SQUARE, seed=seed + 1)
        with mpmath.workdps(60):
            blocks = mpmath.expm(mpmath.matrix(np.block([[a, direction], [0 * a, a]]).tolist()))
        expected = np.array(blocks.tolist(), float)[:3, 3:]
        found = np.asarray(tfc.jvp(linalg.expm, (a,), (direction,))[1])
        worst = max(worst, abs(found - expected).max() / abs(expected).max())
    assert worst < 1e-11


@pytest.mark.slow
def test_critical_transverse_field_ring():
    """Its ground state is unique, and most other levels are degenerate."""
    length, states = 10, np.arange(2**10)
    spins = 1 - 2 * (states[:, None] >> np.arange(length) & 1)
    bonds = np.diag((spins * np.roll(spins, 1, 1)).sum(1))
    flips = np.bitwise_count(states[:, None] ^ states) == 1

    def ground_state(g):
        w, v = linalg.eigh(-bonds - g * flips)
        return w[0], v[:, 0]

    (energy, _), (slope, motion) = tfc.jvp(ground_state, (1.0,), (1.0,))
    found = [energy, slope, motion @ motion, tfc.grad(lambda g: ground_state(g)[0])(1.0)]
    np.testing.assert_allclose(found, [-12.784906442999, -6.392453221500, 2.8125, -6.392453221500], rtol=0, atol=1e-8)


@pytest.mark.slow
def test_factorisations_in_a_loop_whose_rank_changes():
    def step(state):
        count, a = state
        _, s, vh = linalg.svd_truncated(a, rtol=0.2)
        return count + 1, (s * s)[:, None] * vh

    def loss(a, loop):
        b = loop(lambda state: state[0] < 3, step, (0, a))[1]
        return tfc.sin(b.T @ b).sum()

    def in_python(proceeds, step, state):
        return in_python(proceeds, step, step(state)) if proceeds(state) else state

    a = with_spectrum([1, 0.9, 0.5, 0.3], (5, 4))
    found = tfc.jit(tfc.grad(functools.partial(loss, loop=tfc.while_loop)))(a)
    np.testing.assert_allclose(found, tfc.grad(loss)(a, in_python), atol=1e-12)
