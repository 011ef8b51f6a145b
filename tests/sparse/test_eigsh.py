"""`eigsh`, against dense factorisations, SciPy and finite differences."""

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from support.eigenproblems import arrays, differences, hermitian, normal, with_spectrum

import tfc
from tfc.sparse.linalg import eigsh

with_lowest, with_four = map(pytest.mark.xdist_group, ("eigsh-lowest", "eigsh-four"))
WEIGHTS = np.arange(150.0)


@tfc.jit(signature=("f64[n, n]", "f64[n]", "i64[]"))
def lowest(a, v0, maxiter):
    """The lowest pair, and the gradient of a loss of its vector."""

    def loss(a):
        w, v = eigsh(lambda x: a @ x, 1, which="SA", v0=v0, maxiter=maxiter)
        return (tfc.arange(a.shape[0]) * v[:, 0] ** 2).sum(), (w, v)

    gradient, (w, v) = tfc.grad(loss, has_aux=True)(a)
    return w, v, gradient


@tfc.jit(signature=("c128[n, n]",))
def four_lowest(a):
    return eigsh(a, 4, which="SA", v0=tfc.ones(a.shape[0]))


@with_lowest
@pytest.mark.parametrize("n", [1, 2, 3, 20, 21, 150])
def test_one_compile_gives_one_pair_and_one_gradient_at_any_size_from_any_start(n):
    values, vectors = np.linalg.eigh(a := hermitian(n))
    best, others = vectors[:, 0], vectors[:, 1:]
    expected = np.outer(others @ (others.T @ (2 * WEIGHTS[:n] * best) / (values[0] - values[1:])), best)
    starts = [np.ones(n), np.zeros(n), best, vectors[:, min(1, n - 1)], vectors[:, -3:].sum(1)]
    results = [arrays(lowest(a, start.copy(), 100)) for start in starts]
    for w, v, gradient in results:
        np.testing.assert_allclose(w, values[:1], rtol=1e-13)
        np.testing.assert_allclose(abs(v[:, 0]), abs(best), atol=1e-12)
        np.testing.assert_allclose(v, results[0][1], atol=1e-12)
        np.testing.assert_allclose(gradient, expected, atol=1e-11)
    assert lowest.compile_count == 1


@with_lowest
@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_the_scale_does_not_matter(scale):
    a, start = hermitian(40), np.ones(40)
    (w, v, gradient), expected = arrays(lowest(scale * a, start / scale, 100)), lowest(a, start, 100)
    for found, wanted in zip((w / scale, v, gradient * scale), arrays(expected)):
        np.testing.assert_allclose(found, wanted, atol=1e-11)


@with_lowest
def test_failures_are_reported():
    a, start = hermitian(150), np.ones(150)
    with pytest.raises(tfc.ConvergenceError, match=r"the solve of eigsh .* 1 restarts: the residual is \d\.\d\de-0"):
        lowest(a, start, 1)
    with pytest.raises(tfc.ConvergenceError, match="the residual is nan"):
        lowest(a * np.nan, start, 100)
    with pytest.raises(tfc.ArgumentError, match="not Hermitian"):
        lowest(np.triu(a), start, 100)
    with pytest.raises(tfc.AdError, match="a value that it left out equals one that it kept"):
        lowest(with_spectrum(np.r_[0, np.arange(149.0)]), start, 100)


@with_four
@pytest.mark.slow
@pytest.mark.parametrize(
    "values",
    [
        np.zeros(30),
        np.ones(4),
        np.ones(30),
        np.r_[1, 1, 1, np.full(200, 2)],
        np.r_[-1, -1, -1, np.linspace(0, 5, 120)],
        np.r_[np.zeros(6), np.linspace(0.05, 5, 120)],
        np.r_[0, 1e-11, 1e-7, 1e-7, np.linspace(0.1, 5, 120)],
    ],
)
@pytest.mark.parametrize("is_diagonal", [False, True])
def test_every_copy_of_a_value_is_found(values, is_diagonal):
    a = np.diag(values + 0j) if is_diagonal else with_spectrum(values, complex)
    w, v = arrays(four_lowest(a))
    np.testing.assert_allclose(w, values[:4], atol=1e-13)
    np.testing.assert_allclose(a @ v, v * w, atol=1e-13)
    np.testing.assert_allclose(v.conj().T @ v, np.eye(4), atol=1e-13)


@pytest.mark.sampled(3)
@pytest.mark.parametrize(
    ("which", "with_vectors"), [("LM", True), ("LM", False), ("SM", False), ("LA", False), ("SA", False), ("BE", True)]
)
def test_values_come_in_the_order_of_scipy(which, with_vectors):
    a = scipy.sparse.csr_array(with_spectrum(np.linspace(-11, 12.4, 22)))
    found, expected = (
        f(a, 3, which=which, return_eigenvectors=with_vectors) for f in (eigsh, scipy.sparse.linalg.eigsh)
    )
    np.testing.assert_allclose(
        found[0] if with_vectors else found, expected[0] if with_vectors else expected, rtol=1e-12
    )


def test_a_function_of_a_tree_in_single_precision():
    weights = {"a": np.arange(6, dtype="float32").reshape(2, 3), "b": np.float32([9, 2])}
    w, v = eigsh(lambda x: {key: weights[key] * x[key] for key in x}, 2, v0=tfc.tree.map(np.ones_like, weights))
    assert (w.dtype, v["a"].dtype, v["a"].shape) == (np.float32, np.float32, (2, 3, 2))
    np.testing.assert_allclose(w, [5, 9], rtol=1e-5)
    np.testing.assert_allclose(v["b"], [[0, 1], [0, 0]], atol=1e-5)


def test_a_good_start_takes_few_products():
    a, calls = hermitian(400), []
    start = np.linalg.eigh(a)[1][:, 0] + 1e-6 * normal(400)

    def product(x):
        tfc.debug.callback(lambda: calls.append(0))
        return a @ x

    (w,), v = arrays(eigsh(product, 1, which="SA", v0=start, tol=1e-5))
    assert 1 < len(calls) <= 4
    assert np.linalg.norm(a @ v - w * v) <= 1e-5 * abs(w)


def test_the_gradient_of_a_value_is_hellmann_and_feynmans_and_solves_nothing():
    a = hermitian(12, dtype=complex)
    best = np.linalg.eigh(a)[1][:, -1]

    def value(a):
        return eigsh(a, 1, which="LA")[0][0]

    np.testing.assert_allclose(tfc.grad(value)(a), np.outer(best, best.conj()), atol=1e-13)
    text = tfc.jit(lambda a: tfc.jvp(value, (a,), (a,))).lower(a).text("ad")
    assert "the solve of eigsh" in text and "tangent solve" not in text


@pytest.mark.slow
def test_second_derivatives():
    a, b, observable = (hermitian(9, seed, complex) for seed in range(3))

    def loss(w, v):
        return (w**2).sum() + ((v.conj() * (observable @ v)).sum(0).real * np.array([1, 2])).sum()

    def dense(t):
        w, v = np.linalg.eigh(a + t * t * b)
        return loss(w[:2], v[:, :2])

    slope = tfc.grad(lambda t: loss(*eigsh(a + t * t * b, 2, which="SA")))
    assert float(tfc.grad(slope)(0.4)) == pytest.approx(differences(dense, 0.4)[1], rel=1e-7)


@pytest.mark.slow
def test_a_multiplet_that_nothing_splits_may_be_cut():
    a = with_spectrum(np.r_[0, 0, 1:8])
    curvature = tfc.grad(tfc.grad(lambda t: eigsh(lambda x: t * a @ x + t * t * x, 1, which="SA", v0=a[0] + 1)[0][0]))
    assert float(curvature(1.0)) == pytest.approx(2, rel=1e-12)


@pytest.mark.slow
def test_a_function_of_equal_values_and_their_vectors_has_its_derivative():
    a, b, weights = with_spectrum(np.r_[0, 0, 1:8]), hermitian(9, 1), hermitian(9, 2)

    def loss(w, v):
        return (weights * ((v[:, :2] * np.exp(w[:2])) @ v[:, :2].T)).sum()

    found = tfc.grad(lambda t: loss(*eigsh(a + t * b, 2, which="SA")))(0.0)
    assert float(found) == pytest.approx(differences(lambda t: loss(*np.linalg.eigh(a + t * b)), 0, 1e-4)[0], rel=1e-7)


@pytest.mark.parametrize(
    ("options", "error", "match"),
    [
        ({"k": 0}, tfc.ArgumentError, "at least 1"),
        ({"k": 9}, tfc.ArgumentError, "only 8 values"),
        ({"k": 1.5}, tfc.DTypeError, "must be an integer"),
        ({"ncv": 3}, tfc.ArgumentError, "more than k"),
        ({"which": "LR"}, tfc.ArgumentError, "which must be one of"),
        ({"tol": -1}, tfc.ArgumentError, "negative"),
        ({"maxiter": 0}, tfc.ArgumentError, "at least 1"),
        ({"v0": np.ones(7)}, tfc.ShapeError, "v0"),
        ({"sigma": 0.5}, tfc.UnsupportedError, "sigma"),
        ({"A": np.ones((8, 7))}, tfc.ShapeError, "square"),
        ({"A": lambda x: x}, tfc.ArgumentError, "cannot tell the shape"),
    ],
)
def test_bad_arguments(options, error, match):
    with pytest.raises(error, match=match):
        eigsh(**{"A": np.eye(8)} | options)


def test_one_compile_serves_vectors_whose_sizes_only_the_start_tells():
    @tfc.jit(signature=("f64[n, n]", {"block": "f64[n, r]", "rest": "f64[m]"}))
    def largest(a, v0):
        return eigsh(lambda x: {"block": a @ x["block"], "rest": x["rest"] / 2}, 1, which="LA", v0=v0)[0]

    for n, r, m in ((4, 2, 3), (30, 3, 1)):
        found = largest(a := hermitian(n), {"block": np.ones((n, r)), "rest": np.ones(m)})
        np.testing.assert_allclose(found, np.linalg.eigvalsh(a)[-1:], rtol=1e-13)
    assert largest.compile_count == 1
