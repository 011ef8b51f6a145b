"""An element that the result does not depend on has a derivative of exactly 0, whatever lies on the way."""

from functools import cache

import numpy as np
import pytest
from support.targets import for_each_compiled

import tfc
from tfc.frontend.jit.export import export
from tfc.runtime.seal import seal

INF, NAN = np.inf, np.nan
FIRST = np.array([True, False])
M = np.array([[1.0, 0.2], [0.1, 0.7]])


def first(x):
    return tfc.where(FIRST, x, 0).sum()


def roots(v):
    return tfc.fori_loop(0, 2, lambda _, y: tfc.sqrt(y), v)


def roots_in_a_while(v):
    return tfc.while_loop(lambda s: s[0] < 2, lambda s: (s[0] + 1, tfc.sqrt(s[1])), (0, v))[1]


def padded_scan(v):
    return tfc.scan(lambda c, row: (c * v[0] + row,) * 2, 1.0, np.array([2, 3, NAN, NAN]))[1][:2].sum()


def masked_by_step(v):
    def step(c, is_used):
        return tfc.where(is_used, c, 1.0) * 2, tfc.sqrt(c)

    return tfc.scan(step, v[0], np.array([False, True]))[1][1] + v[1]


def with_infinity(v):
    distances = v * 1
    distances[0] = INF
    return distances


# The function, the point, the gradient, and the Hessian's diagonal.
CASES = {
    "around a loop": (lambda v: tfc.where(v > 0, roots(v), 0).sum(), [-1, 16], [0, 1 / 32], [0, -3 / 2048]),
    "around a while": (lambda v: roots_in_a_while(v)[1], [0, 16], [0, 1 / 32], [0, -3 / 2048]),
    "into a loop": (lambda v: roots(tfc.where(v > 0, v, 0)).sum(), [-1, 16], [0, 1 / 32], [0, -3 / 2048]),
    "inside a loop": (masked_by_step, [-1, 3], [0, 1], [0, 0]),
    "padding in a scan": (padded_scan, [1, 0], [5, 0], [2, 0]),
    "a branch": (lambda v: tfc.cond(v[1] > 0, roots, tfc.log, v)[1], [-1, 16], [0, 1 / 32], [0, -3 / 2048]),
    "a branch that drops it": (
        lambda v: tfc.cond(v[0] > 0, tfc.sum, lambda _: 1.0, tfc.sqrt(v)),
        [-1, 0],
        [0, 0],
        [0, 0],
    ),
    "a contraction": (lambda v: first(np.array([[1, 2], [NAN, 1]]) @ v), [1, 1], [1, 2], [0, 0]),
    "rows of a contraction": (lambda v: (tfc.log(v)[:, None] @ v[None, :1])[0, 0], [1, -1], [1, 0], [1, 0]),
    "a running sum": (lambda v: tfc.cumsum(v * v)[1], [1, 2, NAN], [2, 4, 0], [2, 2, 0]),
    "a running product": (lambda v: tfc.cumprod(v)[1] ** 2, [3, 2, INF], [24, 36, 0], [8, 18, 0]),
    "a sort": (lambda v: tfc.sort(tfc.sqrt(v))[0], [-1, 4], [0, 0.25], [0, -1 / 32]),
    "a median": (lambda v: tfc.median(tfc.sqrt(v)), [0, 4, INF], [0, 0.25, 0], [0, -1 / 32, 0]),
    "a weight of zero": (lambda v: (np.array([0, 2]) * tfc.sqrt(v)).sum(), [0, 4], [0, 0.5], [0, -1 / 16]),
    "a mask as a factor": (lambda v: ((v > 1) * v**0.5).sum(), [0, 4], [0, 0.25], [0, -1 / 32]),
    "zeros of a matrix": (lambda v: (np.array([[0, 2], [0, 2]]) @ tfc.sqrt(v)).sum(), [0, 4], [0, 1], [0, -1 / 8]),
    "a masked factor": (lambda v: (tfc.where(v > 1, v, 0) * tfc.sqrt(v)).sum(), [0, 4], [0, 3], [0, 3 / 8]),
    "an infinite energy": (
        lambda v: tfc.exp(-v[0] * np.array([0, 2, INF])).sum(),
        [0.5, 0],
        [-2 / np.e, 0],
        [4 / np.e, 0],
    ),
    "an infinite distance": (
        lambda v: (tfc.exp(1 - v[0] * with_infinity(v)) / with_infinity(v)).sum(),
        [1, 1],
        [-1, -2],
        [1, 5],
    ),
    "a power of infinity": (lambda v: (np.array([np.e, INF]) ** -v[0]).sum(), [1, 0], [-1 / np.e, 0], [1 / np.e, 0]),
    "columns of a solve": (
        lambda v: tfc.linalg.solve(2 * np.eye(2), tfc.stack([tfc.sqrt(v)] * 2))[0, 1],
        [-1, 4],
        [0, 1 / 8],
        [0, -1 / 64],
    ),
    "lines of a transform": (
        lambda v: tfc.fft.fft(tfc.stack([tfc.sqrt(v)] * 2, 1))[1, 0].real,
        [-1, 4],
        [0, 0.5],
        [0, -1 / 16],
    ),
}


def derivatives(name, x):
    f = CASES[name][0]
    return tfc.grad(f)(x), tfc.jacfwd(f)(x), tfc.hessian(f)(x).diagonal(), tfc.jacrev(tfc.jacfwd(f))(x).diagonal()


def check(name, found):
    _, _, gradient, curvature = CASES[name]
    for x, expected in zip(found, (gradient, gradient, curvature, curvature)):
        np.testing.assert_allclose(x, expected, rtol=1e-14, equal_nan=False)


@pytest.mark.sampled(22)
@pytest.mark.parametrize("name", CASES)
def test_eager(name):
    check(name, derivatives(name, np.array(CASES[name][1], float)))


@cache
def compiled(target, dynamic, names):
    def every(points):
        return {name: (tfc.grad(CASES[name][0])(x), tfc.jacfwd(CASES[name][0])(x)) for name, x in points.items()}

    return tfc.jit(every, target=target, dynamic=dynamic)({name: np.array(CASES[name][1], float) for name in names})


@pytest.mark.sampled(16)
@for_each_compiled(CASES, [("cpu", False), ("cpu", True), ("vulkan", False), ("cuda", False)])
def test_compiled(target, dynamic, together, name):
    check(name, compiled(target, dynamic, together)[name])


@pytest.mark.parametrize("jacobian", [tfc.jacfwd, tfc.jacrev])
@pytest.mark.parametrize("transform", [lambda f: f, tfc.jit])
def test_the_zeros_of_a_jacobian(jacobian, transform):
    x = np.array([0.0, 4])
    assert transform(jacobian(tfc.sqrt))(x).tolist() == [[INF, 0], [0, 0.25]]
    assert transform(jacobian(lambda v: np.tri(2).T @ tfc.sqrt(v)))(x).tolist() == [[INF, 0.25], [0, 0.25]]


def test_the_zeros_of_a_seed():
    x, seed = np.array([0.0, 4]), np.array([0.0, 2])
    assert tfc.jvp(tfc.sqrt, (x,), (seed,))[1].tolist() == tfc.vjp(tfc.sqrt, x)[1](seed)[0].tolist() == [0, 0.5]
    assert tfc.jvp(lambda a, b: tfc.sqrt(a) + b, (0.0, 1.0), (0.0, 1.0))[1] == 1


def test_a_seed_that_varies_through_zero_keeps_its_derivative():
    pull_back = tfc.vjp(tfc.sqrt, np.array([0.0, 4]))[1]
    assert tfc.jacfwd(lambda seed: pull_back(seed)[0])(np.zeros(2)).tolist() == [[INF, 0], [0, 0.25]]


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda v: (tfc.cbrt(v) * tfc.cbrt(v) ** 2).sum(), [0.0, 1]),
        (lambda v: (tfc.cbrt(v) ** 3).sum(), [0.0, 1]),
        (lambda v: roots(v).sum(), [-1.0, 1]),
        (lambda v: first(np.array([[NAN, 2], [NAN, 1]]) @ v), [1.0, 1]),
        (lambda v: tfc.cumsum(v * v)[1], [NAN, 1]),
    ],
)
def test_a_nan_that_the_result_depends_on_shows(f, x):
    for gradient in (tfc.grad(f), tfc.jacfwd(f)):
        assert np.isnan(gradient(np.array(x))).tolist() == [True, False]


def heun(k, choose, loop):
    """The first steps are too long, and take the root of a negative number."""

    def step(state):
        t, h, y = state
        slope = -k * (M @ np.sqrt(y))
        new = y + h / 2 * (slope - k * (M @ np.sqrt(y + h * slope)))
        is_good = np.isfinite(new).all() & (new > 0).all()
        return t + np.where(is_good, h, 0), np.where(is_good, h, h / 4), choose(is_good, new, y)

    return loop(lambda state: state[0] < 0.7, step, (0.0, 4.0, np.array([1.0, 2.0])))[2].sum()


def in_python(goes_on, step, state):
    return in_python(goes_on, step, step(state)) if goes_on(state) else state


@pytest.mark.slow
@pytest.mark.parametrize("choose", [tfc.where, lambda flag, a, b: tfc.cond(flag, lambda: a, lambda: b)])
def test_an_ode_solver_that_rejects_steps(choose):
    with np.errstate(invalid="ignore"):
        expected = (heun(1 + 1e-6, np.where, in_python) - heun(1 - 1e-6, np.where, in_python)) / 2e-6
    for gradient in (tfc.grad(heun), tfc.jacfwd(heun), tfc.jit(tfc.grad(heun), static_argnums=(1, 2))):
        np.testing.assert_allclose(gradient(1.0, choose, tfc.while_loop), expected, rtol=1e-8)


@pytest.mark.slow
def test_the_tape_a_graph_and_a_jitted_part():
    f, x, gradient, _ = CASES["around a loop"]
    f(variable := tfc.variable(x, float)).backward()
    leaf, part = tfc.traced(np.array(x, float)), tfc.jit(roots)
    found = variable.grad, f(leaf).grad(leaf).eval(), tfc.grad(lambda v: part(v)[1])(np.array(x, float))
    assert [each.tolist() for each in found] == [gradient] * 3


def test_an_artefact_needs_no_second_compile_and_no_host(tmp_path):
    f, x, gradient, _ = CASES["around a loop"]
    step, path = tfc.jit(tfc.value_and_grad(f), signature=("f64[n]",)), tmp_path / "model.vmfb"
    binary, requirements = export({"step": step}, step.target).binary()
    path.write_bytes(seal(binary, requirements))
    assert not requirements.host_functions
    assert [each.tolist() for each in tfc.load(path).step(np.array(x, float))] == [2, gradient]
    assert tfc.load(path).step(np.array([1.0]))[1].tolist() == [0.25]
