"""Derivatives of factorisations where values are equal or close, and where the rank is deficient.

A function of a matrix is judged by the same function written without a factorisation, which has no special points.
"""

from functools import partial, reduce

import numpy as np
import pytest
import scipy.linalg
from support.matrices import adjoint, random, with_spectrum
from support.targets import TARGETS

import tfc
from tfc import linalg
from tfc.frontend.jit.export import export
from tfc.runtime.seal import seal

W = np.arange(1.0, 10).reshape(3, 3)
X = np.array([[0.0, 1], [1, 0]])
GAPS = (0, 1e-300, 1e-20, 1e-16, 1e-14, 3e-13, 3e-11, 1e-9, 1e-7, 2e-7, 1e-5, 2e-4, 1e-3, 0.3)


def assert_close(found, expected, tolerance=1e-8):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max(), equal_nan=False)


def weighted(x):
    return (np.cos(np.arange(1.0, x.size + 1)).reshape(x.shape) * x * (1 + 0.5j)).sum().real


def hermitian(a):
    return (a + adjoint(a)) / 2


def of_spectrum(f, a):
    w, v = linalg.eigh(hermitian(a))
    return (v * f(w)[..., None, :]) @ adjoint(v)


def of_singular_values(f, a, factorize=linalg.svd):
    u, s, vh = factorize(a)
    return (u * f(s)[..., None, :]) @ vh


def by_eig(a):
    w, v = linalg.eig(hermitian(a))
    return (v * w**2) @ linalg.inv(v)


def split_evenly(a):
    u, s, vh = linalg.svd_truncated(a)
    return (u * tfc.sqrt(s)) @ (tfc.sqrt(s)[:, None] * vh)


def same(x):
    return x


# By a factorisation, and without one.
PAIRS = {
    "svd": (partial(of_singular_values, same), same),
    "svd cubed": (partial(of_singular_values, lambda s: s**3), lambda a: a @ adjoint(a) @ a),
    "svd_truncated": (partial(of_singular_values, same, factorize=linalg.svd_truncated), same),
    "even split": (split_evenly, same),
    "low_rank": (lambda a: tfc.matmul(*linalg.low_rank(a)), same),
    "qr": (lambda a: tfc.matmul(*linalg.qr(a)), same),
    "lu": (lambda a: tfc.matmul(*linalg.lu(a, permute_l=True)), same),
    "exponential": (partial(of_spectrum, tfc.exp), lambda a: linalg.expm(hermitian(a))),
    "vanishing weights": (partial(of_spectrum, lambda w: w - 2), lambda a: hermitian(a) - 2 * np.eye(len(a))),
    "eig": (by_eig, lambda a: hermitian(a) @ hermitian(a)),
    "eigenvalues": (
        lambda a: tfc.exp(linalg.eigvalsh(hermitian(a))).sum(),
        lambda a: linalg.expm(hermitian(a)).trace(),
    ),
    "singular values": (
        lambda a: (linalg.svdvals(a) ** 4).sum(),
        lambda a: (a @ adjoint(a) @ a @ adjoint(a)).trace().real,
    ),
}


def points(dtype):
    for gap in GAPS:
        for values in ([2, 2 + gap, 1], [2, gap, 0]):
            yield np.diag(values).astype(dtype)
            yield with_spectrum(values, (3, 3), dtype, hermitian=True)
    yield from (np.zeros((3, 3), dtype), np.eye(3, dtype=dtype), np.ones((3, 3), dtype))


def first_order(f, a, direction):
    return tfc.grad(lambda x: weighted(f(x)))(a), tfc.jvp(f, (a,), (direction,))[1]


def second_order(f, a, direction):
    return tfc.hvp(lambda x: weighted(tfc.sin(f(x))), (a,), (direction,))


def assert_agree(found, expected, a):
    for x, y in zip(found, expected):
        np.testing.assert_allclose(x, y, rtol=0, atol=1e-8 * max(abs(y).max(), 1), equal_nan=False, err_msg=str(a))


def dtypes_for(name):
    """Each pair takes one kind of number compiled, and the other eagerly."""
    return ("f8", "c16") if list(PAIRS).index(name) % 2 else ("c16", "f8")


@pytest.mark.sampled(11)
@pytest.mark.parametrize("name", PAIRS)
def test_every_gap_compiled(name):
    (f, plain), (dtype, _) = PAIRS[name], dtypes_for(name)
    direction, compiled = random((3, 3), dtype, 5), tfc.jit(partial(first_order, f))
    for a in points(dtype):
        assert_agree(compiled(a, direction), first_order(plain, a, direction), a)
    assert compiled.compile_count == 1


@pytest.mark.sampled(11)
@pytest.mark.parametrize("name", PAIRS)
def test_gaps_eagerly(name):
    (f, plain), (_, dtype) = PAIRS[name], dtypes_for(name)
    direction = random((3, 3), dtype, 5)
    for a in list(points(dtype))[::7]:
        assert_agree(first_order(f, a, direction), first_order(plain, a, direction), a)


@pytest.mark.sampled(11)
@pytest.mark.parametrize("name", PAIRS)
def test_gaps_at_second_order(name):
    (f, plain), direction = PAIRS[name], random((3, 3), seed=5)
    for a in list(points("f8"))[::11]:
        assert_agree([second_order(f, a, direction)], [second_order(plain, a, direction)], a)


D, X3 = np.diag([1.0, 1, 2]), np.pad(X, (0, 1))
Q = np.linalg.qr(random((3, 3), seed=3))[0]


def entropy(t):
    w = linalg.eigvalsh(np.eye(2) / 2 + t * X)
    return -(w * tfc.log(w)).sum()


def of_one_vector(a):
    v = linalg.eigh(a).eigenvectors
    return v[0, 0] * v[1, 0]


def entanglement(t):
    s = linalg.svd_truncated(np.diag([1.0, 0]) + t * np.eye(2)).S
    return -(s * s * tfc.log(s * s)).sum()


def summed(f):
    return lambda a: (W * f(a)).sum()


def derivative(f, order):
    return derivative(tfc.grad(f), order - 1) if order else f


# The function, the point and the derivative, worked out on paper.
KNOWN = {
    "equal singular values": (summed(PAIRS["svd"][0]), np.diag([2.0, 2, 1]), W),
    "a truncation at a product state": (summed(PAIRS["svd_truncated"][0]), np.diag([2.0, 0, 0]), W),
    "only zeros are dropped": (lambda t: PAIRS["low_rank"][0](np.diag([1.0, 0]) + t * np.diag([0, 1.0]))[1, 1], 0.0, 1),
    "an entropy at a product state": (entanglement, 0.0, -2),
    "equal eigenvalues": (lambda t: summed(PAIRS["exponential"][0])(D + t * X3), 0.0, 6 * np.e),
    "their second order": (tfc.grad(entropy), 0.0, -4),
    "a wide spectrum": (lambda t: of_one_vector(np.diag([1, 2, 1e13]) + t * X3), 0.0, -1),
    "a dependent column": (summed(PAIRS["qr"][0]), np.array([[1.0, 2, 0], [2, 4, 1], [3, 6, 5]]), W),
    "one cut-off": (
        lambda t: linalg.lstsq(np.eye(3, 2) * [1, 1e-13] + t * np.eye(3, 2, -1), np.ones(3))[0].sum(),
        0.0,
        1e26,
    ),
    "tied values share": (lambda a: linalg.eigvalsh(a)[0] + linalg.norm(a[:2], 2), D, np.diag([1.0, 1, 0])),
}


def direction_for(name):
    point = KNOWN[name][1]
    return np.cos(np.arange(np.size(point))).reshape(np.shape(point))


def slope(name, x):
    return tfc.jvp(KNOWN[name][0], (x,), (direction_for(name),))[1]


def check_known(name, gradient, found_slope):
    assert_close(gradient, KNOWN[name][2])
    assert_close(found_slope, np.sum(KNOWN[name][2] * direction_for(name)))


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", KNOWN)
def test_known_eagerly(name):
    f, x, _ = KNOWN[name]
    check_known(name, tfc.grad(f)(x), slope(name, x))


@pytest.mark.slow
@pytest.mark.parametrize("name", KNOWN)
def test_known_with_symbolic_sizes(name):
    f, x, _ = KNOWN[name]
    check_known(name, *tfc.jit(lambda x: (tfc.grad(f)(x), slope(name, x)), dynamic=True)(x))


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_one_compile_serves_every_size(target):
    f = tfc.jit(tfc.grad(lambda a: (PAIRS["low_rank"][0](a) ** 3).sum() / 3), signature=("f64[m, n]",), target=target)
    for a in (random((3, 2)), np.eye(4, 3) * [2, 2, 0], np.zeros((0, 3)), np.ones((2, 5))):
        np.testing.assert_allclose(f(a), a * a, atol=1e-9)
    assert f.compile_count == 1


def by_divided_differences(f, slope, values):
    """The gradient of `weighted(of_spectrum(f, a))` at a diagonal matrix, by the formula of Daleckii and Krein."""
    gaps, weights = values[:, None] - values, np.cos(np.arange(1.0, 10)).reshape(3, 3)
    quotients = np.where(gaps == 0, slope(values), (f(values)[:, None] - f(values)) / np.where(gaps == 0, 1, gaps))
    return quotients * hermitian(weights)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("values", [[1, 1, 1e6], [1, 2, 1e13], [1, 1, 1e13], [1, 1, 1e30], [2e-150, 2e-150, 1e-150]])
def test_each_value_has_its_own_scale(values):
    values = np.array(values, float)

    def decay(w):
        return np.exp(-w / values[0])

    for f, slope in ((np.log, np.reciprocal), (decay, lambda w: -decay(w) / values[0])):
        found = tfc.grad(lambda a, f=f: weighted(of_spectrum(f, a)))(np.diag(values))
        assert_close(found, by_divided_differences(f, slope, values))


@pytest.mark.parametrize(("t", "coupling"), [(0, 1e-20), (0, 1e-5), (0, 1e9), (1e-300, 1), (1e-12, 1)])
def test_the_scale_of_the_argument_does_not_matter(t, coupling):
    found = tfc.grad(lambda t: summed(PAIRS["exponential"][0])(D + t * coupling * X3))(float(t))
    assert_close(found, 6 * np.e * coupling)


@pytest.mark.parametrize("gap", [1e-13, 1e-10, 1e-7])
def test_one_vector_has_a_derivative_at_any_real_gap(gap):
    found = tfc.grad(lambda t: of_one_vector(np.diag([1, 1 + gap, 2]) + t * X3))(0.0)
    assert_close(found, -1 / ((1 + gap) - 1))


@pytest.mark.slow
def test_large_groups():
    a, weights = with_spectrum(np.repeat([0.0, 1, 2, 3], 10), (40, 40), hermitian=True), random((40, 40))
    found = tfc.grad(lambda a: (weights * of_spectrum(tfc.exp, a)).sum())(a)
    assert_close(found, scipy.linalg.expm_frechet(a, hermitian(weights), compute_expm=False))
    assert_close(*(second_order(f, a, weights) for f in PAIRS["exponential"]))


@pytest.mark.parametrize(
    ("name", "size", "seed", "dtype"),
    [
        ("exponential", 20, 2, "c16"),
        ("exponential", 40, 2, "f8"),
        ("svd cubed", 40, 0, "f8"),
        ("svd cubed", 8, 7, "f8"),
    ],
)
def test_a_step_with_more_rounding_does_not_win(name, size, seed, dtype):
    """The first steps leave a misfit above the goal, and steps that are much shorter leave too much rounding."""
    a = with_spectrum(np.repeat([0.0, 1, 2, 3], size // 4), (size, size), dtype, hermitian=True, seed=seed + 7)
    assert_close(*(second_order(f, a, random(a.shape, dtype, seed)) for f in PAIRS[name]))


@pytest.mark.slow
def test_third_order_jacobians_batches_and_single_precision():
    losses = [summed(f) for f in PAIRS["exponential"]]
    assert_close(*(derivative(lambda t, f=f: f(D + t * Q), 3)(0.0) for f in losses))
    assert_close(*(tfc.hessian(f)(D) for f in losses))
    assert_close(*(tfc.vmap(tfc.grad(f))(np.stack([D, Q])) for f in losses))
    assert_close(tfc.grad(losses[0])(D.astype("f4")), tfc.grad(losses[1])(D), 1e-4)


def test_a_derivative_of_zero_is_no_error():
    for f in (lambda a: weighted(PAIRS["svd"][0](a) - a), lambda a: (linalg.svd(a).U ** 2).sum()):
        np.testing.assert_allclose(tfc.grad(f)(Q @ D @ Q.T), 0, atol=1e-10)


def best_of_rank_three(a):
    u, s, vh = np.linalg.svd(a)
    return (u[:, :3] * s[:3]) @ vh[:3]


@pytest.mark.slow
@pytest.mark.parametrize("transform", [same, tfc.jit])
def test_ranks_in_a_loop_stay_as_they_are_at_the_point(transform):
    def truncated(a):
        step = partial(of_singular_values, same, factorize=partial(linalg.svd_truncated, rtol=1e-8))
        return weighted(tfc.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, step(s[1])), (0, a))[1])

    a, steps = np.diag([2, 2, 1, 1e-12]), 1e-5 * np.eye(16).reshape(16, 4, 4)
    expected = [weighted(best_of_rank_three(a + h) - best_of_rank_three(a - h)) / 2e-5 for h in steps]
    assert_close(transform(tfc.grad(truncated))(a).ravel(), expected)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("transform", [same, tfc.jit])
def test_values_stay_on_their_side_of_a_cut_off(transform):
    def losses(a):
        inverse = of_spectrum(lambda w: tfc.where(w > 1e-12, 1 / w, 0), a)
        return tfc.stack([weighted(inverse), weighted(of_spectrum(lambda w: tfc.log(tfc.maximum(w, 1e-12)), a))])

    values = np.array([0.0, 0, 2])
    inverse, logarithm = transform(tfc.jacrev(losses))(np.diag(values))
    assert_close(inverse, by_divided_differences(lambda w: w / 4, lambda w: -w / 8, values))
    assert_close(logarithm, by_divided_differences(lambda w: np.log(np.maximum(w, 1e-12)), lambda w: w / 4, values))


@pytest.mark.sampled(2)
@pytest.mark.parametrize("transform", [same, tfc.jit])
def test_a_value_on_its_threshold_is_free(transform):
    positive_part = partial(of_singular_values, lambda s: tfc.where(s > 0, s, 0))
    assert_close(transform(tfc.grad(summed(positive_part)))(np.diag([2.0, 0, 0])), W)


def on_the_tape(f, a):
    f(variable := tfc.variable(a)).backward()
    return variable.grad


def in_a_graph(f, a):
    return f(leaf := tfc.traced(a)).grad(leaf).eval()


WAYS = {
    "tape": on_the_tape,
    "graph": in_a_graph,
    "of jit": lambda f, a: tfc.grad(tfc.jit(f))(a),
    "checkpoint": lambda f, a: tfc.grad(tfc.checkpoint(f))(a),
    "branch": lambda f, a: tfc.grad(lambda x: tfc.cond(x[0, 0] > 0, f, tfc.sum, x))(a),
    "transposed": lambda f, a: tfc.linear_transpose(tfc.linearize(f, a)[1], a)(1.0)[0],
}


@pytest.mark.sampled(5)
@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_a_derivative(way):
    assert_close(WAYS[way](summed(PAIRS["svd_truncated"][0]), np.diag([2.0, 2, 0])), W)


@pytest.mark.slow
def test_factors_that_cross_the_boundary_of_jit():
    split = tfc.jit(linalg.svd_truncated)
    f = summed(partial(of_singular_values, same, factorize=split))
    assert split(np.diag([2.0, 2, 0])).S.shape == (2,)
    assert_close(tfc.grad(f)(np.diag([2.0, 2, 0])), W)


@pytest.mark.slow
def test_an_artefact_holds_both_forms(tmp_path):
    def loss(a):
        return (tfc.fori_loop(0, 2, lambda _, b: PAIRS["svd_truncated"][0](b), a) ** 3).sum() / 3

    step, path = tfc.jit(tfc.value_and_grad(loss), signature=("f64[3, 3]",)), tmp_path / "model.vmfb"
    path.write_bytes(seal(*export({"step": step}, step.target).binary()))
    for a in (W + np.eye(3), np.ones((3, 3)), Q):
        value, gradient = tfc.load(path).step(a)
        assert_close(value, (a**3).sum() / 3)
        assert_close(gradient, a * a)


NONE = {
    "an element of one vector": lambda a: linalg.eigh(a).eigenvectors[0, 0],
    "a function that no order of the vectors changes": lambda a: (linalg.eigh(hermitian(a)).eigenvectors ** 4).sum(),
    "a row of r": lambda a: linalg.qr(a - D + np.outer([1, 2, 2.0], [1, 2, 3.0])).R[1, 2],
    "a product of two": of_one_vector,
    "one singular vector": lambda a: linalg.svd(a).U[0, 1] ** 2,
    "a cut through a group": lambda a: weighted(tfc.matmul(*linalg.low_rank(a, 2))),
    "a dependent column of q": lambda a: linalg.qr(a - np.diag([0, 1, 0])).Q[2, 1],
}


@pytest.mark.sampled(7)
@pytest.mark.parametrize("name", NONE)
def test_no_derivative_is_an_error(name):
    for ask in (tfc.grad(NONE[name]), tfc.jacfwd(NONE[name])):
        with pytest.raises(tfc.AdError, match=r"(?s)no derivative here.*test_equal_values\.py"):
            ask(D)


@pytest.mark.slow
def test_compiled_code_raises_it_too():
    compiled = tfc.jit(tfc.grad(of_one_vector))
    for a in (D, Q @ D @ Q.T):
        with pytest.raises(tfc.AdError, match=r"(?s)no derivative here.*test_equal_values\.py"):
            compiled(a)
    assert_close(compiled(np.diag([1.0, 2, 3]))[1, 0], -1)


def test_a_direction_that_keeps_the_group_equal_has_a_derivative():
    assert abs(tfc.jvp(of_one_vector, (Q @ D @ Q.T,), (np.eye(3),))[1]) < 1e-12
    with pytest.raises(tfc.AdError):
        tfc.jvp(lambda a: linalg.eigh(a).eigenvectors[0, 0] ** 2, (D,), (np.diag([1.0, 0, 0]),))


def test_a_group_that_splits_at_second_order():
    field = 2 * (np.kron(SPINS[0], np.eye(2)) + np.kron(np.eye(2), SPINS[0])).real

    def magnetisation(h):
        v = linalg.eigh(-4 * ZZ - h * field).eigenvectors[:, 0]
        return v @ field @ v

    assert_close([tfc.grad(magnetisation)(0.0), tfc.jacfwd(magnetisation)(0.0)], 4)
    coupling = np.array([[0, 0, 1.0], [0, 0, 2], [1, 2, 0]])
    with pytest.raises(tfc.AdError):
        tfc.grad(lambda t: linalg.eigh(D + t * coupling).eigenvectors[:, 0].sum() ** 2)(0.0)


def test_a_nan_that_the_result_depends_on_shows():
    assert np.isnan(tfc.grad(lambda a: of_spectrum(lambda w: tfc.sqrt(w - 1.5), a).sum())(D)).any()


SPINS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]]) / 2
XX, YY, ZZ = (np.kron(spin, spin).real for spin in SPINS)
DIMERS = [np.eye(2).reshape(1, 2, 2), (np.array([[0, 1], [-1, 0]]) / 2**0.5).reshape(2, 2, 1)] * 3
BONDS = (0, 2, 4, 1, 3) * 2


def as_vector(sites):
    return reduce(lambda state, site: tfc.tensordot(state, site, 1), sites).ravel()


def correlation(state):
    return (np.diag(ZZ)[:, None] * (state * state.conj()).real.reshape(4, 4, 4)).sum()


def gate(anisotropy):
    return linalg.expm(-0.3j * (XX + YY + anisotropy * ZZ))


def on_the_state_vector(anisotropy):
    state, matrix = as_vector(DIMERS), gate(anisotropy)
    for i in BONDS:
        state = matrix @ state.reshape(2**i, 4, -1)
    return correlation(state)


def by_tebd(anisotropy, rtol):
    sites, matrix = list(DIMERS), gate(anisotropy).reshape(2, 2, 2, 2)
    for i in BONDS:
        pair = tfc.einsum("asb,btc,uvst->auvc", sites[i], sites[i + 1], matrix)
        left, _, _, right = pair.shape
        u, s, vh = linalg.svd_truncated(pair.reshape(2 * left, 2 * right), 8, rtol)
        sites[i : i + 2] = u.reshape(left, 2, len(s)), (s[:, None] * vh).reshape(len(s), 2, right)
    return correlation(as_vector(sites))


@pytest.mark.slow
@pytest.mark.parametrize("rtol", [0, 1e-12])
def test_tebd_at_the_heisenberg_point(rtol):
    for anisotropy in (1.0, 1 + 3e-11, 1 + 1e-10):
        assert_close(tfc.grad(by_tebd)(anisotropy, rtol), tfc.grad(on_the_state_vector)(anisotropy))


@pytest.mark.parametrize("method", ["svd", "qr"])
def test_the_splits_of_quimb(method):
    tensors = pytest.importorskip("quimb.tensor")

    def rejoined(a):
        left, right = tensors.Tensor(a, "ij").split(["i"], method=method, cutoff=0.0, get="arrays")
        return left @ right

    for a in (np.diag([2.0, 2, 1]), np.diag([2.0, 0, 0]), np.ones((3, 3))):
        assert_close(tfc.grad(summed(rejoined))(a), W)


def with_phases(a):
    return linalg.eigh(a).eigenvectors, *linalg.svd(a), *linalg.svd_truncated(a, 2), *linalg.low_rank(a, 2)


@pytest.mark.slow
def test_the_phase_makes_the_first_large_element_real_and_positive():
    for a in (random((4, 4), "c16"), np.diag([3, 1j, -2, 4 + 0j])):
        for results in (with_phases(a), tfc.jit(with_phases, dynamic=True)(a)):
            for vectors in map(np.asarray, (results[i] for i in (0, 1, 4, 7))):
                anchors = vectors[(abs(vectors) >= 0.37 * abs(vectors).max(0)).argmax(0), range(vectors.shape[1])]
                np.testing.assert_allclose(anchors, abs(anchors), atol=1e-15)


@pytest.mark.slow
def test_derivatives_follow_the_phase():
    tfc.check_grads(with_phases, (random((3, 3), "c16"),), order=2)
    tfc.check_grads(lambda a: linalg.svd(a, full_matrices=False), (random((2, 2, 4), "c16"),))

    def element(t):
        return linalg.eigh(np.array([[1, 1 + 1j], [1 - 1j, 3]]) + t * np.array([[0, 1j], [-1j, 0]]))[1][1, 0].real

    assert_close(tfc.jit(tfc.grad(element))(0.0), (element(1e-5) - element(-1e-5)) / 2e-5)
