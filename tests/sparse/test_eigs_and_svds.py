"""`eigs` and `svds`, against dense factorisations and finite differences."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from support.eigenproblems import arrays, differences, forward, isometry, normal

import tfc
from tfc.sparse.linalg import eigs, svds

with_eigs, with_svds = map(pytest.mark.xdist_group, ("eigs", "svds"))


def similar_to(form):
    change = np.eye(len(form)) + normal(*form.shape) / (4 * len(form) ** 0.5)
    return change @ form @ np.linalg.inv(change)


@tfc.jit(signature=("f64[n, n]", "f64[n]"))
def three_largest(a, v0):
    return eigs(lambda x: a @ x, 3, v0=v0)


@tfc.jit(signature=("f64[m, n]",))
def six_largest(a):
    return svds(a)


ROTATION, REST = np.array([[2.0, 1.0], [-1.0, 2.0]]), np.diag(np.linspace(-1, 1, 60))
SQUARES = {
    "tiny": normal(3, 3),
    "random": normal(90, 90),
    "zero": np.zeros((25, 25)),
    "cut pair": similar_to(scipy.linalg.block_diag(4, -3, ROTATION, REST)),
    "equal pairs": similar_to(scipy.linalg.block_diag(ROTATION, ROTATION, REST)),
    "copies": similar_to(scipy.linalg.block_diag(2, 2, 2, REST)),
    "defective rest": scipy.linalg.block_diag(3, 2, 1.5, np.eye(40, k=1)),
}


@with_eigs
@pytest.mark.parametrize("name", SQUARES)
def test_one_compile_of_eigs_serves_every_matrix_and_start(name):
    values, vectors = np.linalg.eig(a := SQUARES[name])
    for start in (np.ones(len(a)), vectors[:, abs(values).argmin()].real.copy()):
        w, v = arrays(three_largest(a, start))
        np.testing.assert_allclose(abs(w), np.sort(abs(values))[:-4:-1], atol=1e-12)
        np.testing.assert_allclose(a @ v, v * w, atol=1e-12)
        np.testing.assert_allclose(np.linalg.norm(v, axis=0), 1)
        assert np.linalg.svdvals(v)[-1] > 1e-3
    assert three_largest.compile_count == 1


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("which", "dtype", "rank"),
    [("LR", float, lambda w: -w.real), ("LI", float, lambda w: -abs(w.imag)), ("SI", complex, np.imag)],
)
def test_eigs_chooses_as_scipy_does(which, dtype, rank):
    a = normal(24, 24, dtype=dtype)
    found = np.asarray(eigs(a, 2, which=which, return_eigenvectors=False))
    np.testing.assert_allclose(rank(found), np.sort(rank(np.linalg.eigvals(a)))[1::-1], atol=1e-12)


@pytest.mark.sampled(2)
@pytest.mark.parametrize(("dtype", "order"), [(float, 1), (complex, 2)])
def test_derivatives_of_eigs(dtype, order):
    """The real matrix has a pair that `k` cuts."""
    a, b = similar_to(scipy.linalg.block_diag(4, ROTATION, 1, 0, -1)), normal(6, 6, seed=1, dtype=dtype)

    def loss(w, v):
        return (w[0] * w[1]).imag + w[0].real + (np.arange(6) * abs(v[:, 1]) ** 2).sum()

    def dense(t):
        w, v = np.linalg.eig(a + t * b)
        best = np.lexsort((-w.imag, -abs(w)))
        return loss(w[best], v[:, best])

    slope = tfc.grad(lambda t: loss(*eigs(a + t * b, 2)))
    found = slope(0.05) if order == 1 else forward(slope)(0.05)
    assert float(found) == pytest.approx(differences(dense, 0.05)[order - 1], rel=1e-7)


def test_eigs_says_which_solve_failed():
    """The value is repeated, so the system is singular."""
    with pytest.raises(tfc.ConvergenceError, match=r"the adjoint solve of eigs did not converge .* the residual is"):
        tfc.grad(lambda a: abs(eigs(a, 1, v0=np.array([1, 0]))[1].sum()))(np.zeros((2, 2), complex))


@with_svds
@pytest.mark.parametrize(("m", "n"), [(6, 6), (6, 40), (90, 50), (50, 90)])
@pytest.mark.parametrize(
    "spectrum",
    [lambda i: 1 / (1 + i), lambda i: 0.003**i, lambda i: 0.5 ** (i // 3), lambda i: 1.0 * (i < 2), lambda i: 0 * i],
)
def test_one_compile_of_svds_is_exact_to_rounding_on_either_side(m, n, spectrum):
    values = spectrum(np.arange(min(m, n)))
    left, right = isometry(m, len(values)), isometry(n, len(values), 1).T
    u, s, vh = arrays(six_largest((left * values) @ right))
    np.testing.assert_allclose(s, values[5::-1], atol=1e-14)
    np.testing.assert_allclose((u * s) @ vh, (left * values)[:, :6] @ right[:6], atol=1e-13)
    np.testing.assert_allclose([u.T @ u, vh @ vh.T], [np.eye(6)] * 2, atol=1e-13)
    assert six_largest.compile_count == 1


def test_the_smallest_values_of_a_wide_sparse_matrix_and_their_gradient():
    a = normal(5, 8)
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    none, *found = svds(scipy.sparse.csr_array(a), 2, which="SM", v0=np.ones(5), return_singular_vectors="vh")
    assert none is None
    np.testing.assert_allclose(found[0], s[:-3:-1], rtol=1e-12)
    np.testing.assert_allclose(abs(found[1]), abs(vh[:-3:-1]), atol=1e-12)
    gradient = tfc.grad(lambda a: svds(a, 2, which="SM", return_singular_vectors=False)[0])(a)
    np.testing.assert_allclose(gradient, np.outer(u[:, -1], vh[-1]), atol=1e-12)


@pytest.mark.sampled(2)
@pytest.mark.parametrize(("rows", "order"), [(4, 1), (8, 1)])
def test_derivatives_of_svds_of_a_function(rows, order):
    a, b, weights = (normal(rows, 2, 3, seed=seed, dtype=complex) for seed in range(3))

    def loss(t):
        u, s, vh = svds(lambda x: tfc.tensordot(a + t * b, x, 2), 2, v0=np.ones((2, 3)))
        return (weights * tfc.tensordot(u * s, vh, 1)).sum().real

    def dense(t):
        u, s, vh = np.linalg.svd((a + t * b).reshape(rows, 6))
        return (weights.reshape(rows, 6) * ((u[:, :2] * s[:2]) @ vh[:2])).sum().real

    found = tfc.grad(loss)(0.2) if order == 1 else forward(tfc.grad(loss))(0.2)
    assert float(found) == pytest.approx(differences(dense, 0.2)[order - 1], rel=1e-7)


@pytest.mark.slow
def test_a_long_vector_of_symbolic_size_has_its_gradient():
    def loss(weights, v0):
        _, s, vh = svds(lambda x: weights * x, 1, v0=v0)
        return s[0] * (vh**2).sum()

    weights = np.r_[5, np.linspace(1, 2, 30_000)]
    gradient = tfc.jit(tfc.grad(loss), dynamic=True)(weights, np.ones_like(weights))
    np.testing.assert_allclose(gradient, weights == 5, atol=1e-12)


def test_a_singular_value_of_0_has_its_vector_only_on_the_shorter_side():
    a = normal(7, 3) @ normal(3, 4, seed=1)
    _, s, vh = svds(a, 1, which="SM", return_singular_vectors="vh")
    np.testing.assert_allclose(np.r_[s, a @ np.asarray(vh)[0], np.linalg.norm(vh) - 1], 0, atol=1e-13)
    with pytest.raises(tfc.ConvergenceError, match="only on the shorter side"):
        svds(a, 1, which="SM")


def test_eigs_gives_the_smallest_value_or_raises():
    smallest = tfc.jit(lambda a: eigs(a, 1, which="SM")[0][0], signature=("f64[n, n]",))

    def outcome(n, seed, shift):
        a = normal(n, n, seed=seed) / n**0.5 + shift * np.eye(n)
        try:
            found = abs(complex(smallest(a)))
        except tfc.ConvergenceError as error:
            return "surrounded" if "others surround them" in str(error) else "slow"
        assert found == pytest.approx(abs(np.linalg.eigvals(a)).min(), abs=1e-11)
        return "right"

    assert outcome(20, 0, 0) == outcome(50, 0, 1.2) == "right"
    assert "surrounded" in [outcome(40, seed, 0.3) for seed in range(8)]


def test_eigs_refuses_a_function_that_is_not_linear():
    a = normal(8, 8, dtype=complex)
    with pytest.raises(tfc.ArgumentError, match="not linear"):
        eigs(lambda x: a @ x.conj(), 1, v0=np.ones(8))


@pytest.mark.slow
def test_the_sizes_of_a_functions_result_may_be_any_expressions():
    def loss(a, v0):
        def product(x):
            y, cut = a @ x, 2 * x.shape[0]
            return y[:cut].reshape(-1, 2), y[cut:]

        return svds(product, 2, v0=v0)[1].sum()

    u, _, vh = np.linalg.svd(a := normal(11, 4))
    gradient = tfc.jit(tfc.grad(loss), signature=("f64[m, n]", "f64[n]"))(a, np.ones(4))
    np.testing.assert_allclose(gradient, u[:, :2] @ vh[:2], atol=1e-12)


@with_svds
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_svds_squares_no_value_out_of_range(scale):
    a = normal(30, 20)
    np.testing.assert_allclose(six_largest(a * scale)[1] / scale, scipy.linalg.svdvals(a)[5::-1], rtol=1e-13)


@with_eigs
@pytest.mark.parametrize("scale", [1e-170, 1e170])
def test_eigs_is_right_at_any_scale(scale):
    a = similar_to(np.diag([*np.linspace(-1, 1, 27), 2, 3, 4]))
    np.testing.assert_allclose(np.asarray(three_largest(a * scale, np.ones(30))[0]) / scale, [4, 3, 2], rtol=1e-12)
