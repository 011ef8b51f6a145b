"""Smooth functions with a kink inside, at that kink. mpmath judges the radial ones, and formulas the others."""

from functools import cache, partial

import mpmath
import numpy as np
import pytest
from support.targets import TARGETS, for_each_compiled

import tfc
from tfc.linalg import norm

ZERO, ALONG = np.zeros(3), np.array([0.5, -1.25, 2.0])
I = np.eye(3)  # noqa: E741


def length(v, order=2):
    return mpmath.fsum(abs(x) ** order for x in v) ** (mpmath.mpf(1) / order)


def deviation(v):
    return length(v - sum(v) / 3) / mpmath.sqrt(3)


def guarded_root(v):
    square = v @ v
    return tfc.where(square > 0, tfc.sqrt(tfc.where(square > 0, square, 1)), 0)


# Each in tfc and in mpmath.
MAGNITUDES = {
    "abs": (lambda v: abs(v[0] - v[1]), lambda v: abs(v[0] - v[1])),
    "complex abs": (lambda v: abs(v[0] + 1j * v[1]), lambda v: length(v[:2])),
    "hypot": (lambda v: tfc.hypot(v[0], v[2]), lambda v: length(v[::2])),
    "norm": (norm, length),
    "complex norm": (lambda v: norm(v[:2] + 1j * v[1:]), lambda v: length([*v[:2], *v[1:]])),
    "std": (lambda v: tfc.std(v + 1), deviation),
    "nanstd": (lambda v: tfc.nanstd(tfc.append(v, np.nan)), deviation),
    "root": (lambda v: tfc.sqrt(tfc.sum(v * v)), length),
    "root of abs": (lambda v: tfc.sqrt(tfc.mean(abs(v * 1j) ** 2) * 3), length),
    "norm of abs": (lambda v: norm(abs(v)), length),
    "hypot of hypot": (lambda v: tfc.hypot(tfc.hypot(v[0], v[1]), v[2]), length),
}
# Each with the number of derivatives that it has.
RADIAL = {
    "square": (lambda m, r: r**2, 4),
    "fourth power": (lambda m, r: r**4, 4),
    "product": (lambda m, r: 0.5 * r * r, 4),
    "gaussian": (lambda m, r: m.exp(-((r / 0.7) ** 2)), 4),
    "softened": (lambda m, r: m.sqrt(r**2 + 0.25), 4),
    "cos": (lambda m, r: m.cos(3 * r), 4),
    "odd times odd": (lambda m, r: r * m.tanh(r), 4),
    "two exponentials": (lambda m, r: m.exp(r) + m.exp(-r), 4),
    "matern 3/2": (lambda m, r: (1 + r) * m.exp(-r), 2),
    "matern 5/2": (lambda m, r: (1 + r + r * r / 3) * m.exp(-r), 4),
    "square and cube": (lambda m, r: r**2 - r**3 + r**2.5, 2),
    "wendland": (lambda m, r: (1 - r) ** 4 * (4 * r + 1), 2),
}


def along(f, order, direction):
    """The derivative along `direction`, in forward and reverse mode by turns."""
    for step in range(order):
        f = partial(reverse if step % 2 == 0 else forward, f, direction)
    return f


def forward(f, direction, x):
    return tfc.jvp(f, (x,), (direction,))[1]


def reverse(f, direction, x):
    return (tfc.grad(f)(x) * direction).sum()


def radial(name, magnitude, order):
    """The derivative as a function, and its true value at 0."""
    (g, _), (found, true) = RADIAL[name], MAGNITUDES[magnitude]
    with mpmath.workdps(60):
        expected = mpmath.diff(lambda t: g(mpmath, true(ALONG * t)), 0, order, h=mpmath.mpf(10) ** -40, direction=1)
    return along(lambda v: g(tfc, found(v)), order, ALONG), float(expected)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-13, atol=1e-13)


@pytest.mark.sampled(17)
@pytest.mark.parametrize("magnitude", MAGNITUDES)
@pytest.mark.parametrize("name", RADIAL)
def test_radial_function(name, magnitude):
    for order in range(1, 1 + min(RADIAL[name][1], 4 if magnitude in ("abs", "norm") else 2)):
        derivative, expected = radial(name, magnitude, order)
        assert_close(derivative(ZERO), expected)


def pairwise(v):
    points = tfc.stack([v, 2 * v], 1)
    return tfc.sqrt(((points[:, None] - points) ** 2).sum(-1))


def written(v):
    out = tfc.ones(4)
    out[0], out[2] = norm(v[:2]), -2 * abs(v[2])
    return out


def matern(r):
    return (1 + r) * tfc.exp(-r)


def running_product(v):
    product = 1
    for r in (norm(k * v) for k in range(1, 7)):
        product = product * (1 + r) * tfc.exp(-r)
    return product


def in_loop(v):
    return tfc.fori_loop(0, 2, lambda i, total: total + norm(v) ** 2, 0.0)


def into_loop(v):
    r = norm(v)
    return tfc.while_loop(lambda c: c[0] < 2 + r, lambda c: (c[0] + 1, c[1] + r * r), (0, 0.0))[1]


def into_branch(v):
    r = norm(v)
    return tfc.cond(v[0] < 1, lambda: matern(r), lambda: r)


def huber(r):
    return tfc.where(r < 1, 0.5 * r**2, r - 0.5)


JITTED_NORM, JITTED_SQUARE = tfc.jit(lambda v: norm(v)), tfc.jit(lambda r: r * r)
JITTED_ROWS = tfc.jit(tfc.vmap(lambda row: norm(row) / 2))
A = np.array([[1.0, 2.0, 0.0], [0.0, 1.0, -1.0]])
CENTRING = I - 1 / 3

# Each with its Hessian at 0.
HESSIANS = {
    "sum of squares": (lambda v: tfc.square(abs(v)).sum(), 2 * I),
    "written twice": (lambda v: norm(v) * norm(v), 2 * I),
    "of the negative": (lambda v: (abs(v) * abs(-v)).sum(), 2 * I),
    "inner product": (lambda v: abs(v) @ abs(v), 2 * I),
    "weighted inner product": (lambda v: tfc.einsum("i,i,i", abs(v * 1j), ALONG, abs(v * 1j)), 2 * np.diag(ALONG)),
    "rows": (lambda v: (norm(tfc.stack([v, A[0] * v, v + 1]), axis=1, keepdims=True) ** 2).sum(), np.diag([6, 12, 4])),
    "frobenius": (lambda v: tfc.linalg.matrix_norm(A * v) ** 2, np.diag([2, 10, 2])),
    "exact fit": (lambda v: norm(A @ (v + 1) - A.sum(1)) ** 2, 2 * A.T @ A),
    "std": (lambda v: tfc.std(v + 1, ddof=1) ** 2, CENTRING),
    "one element of a norm": (lambda v: norm(abs(v + I[0])), np.diag([0, 1, 1])),
    "one row of a norm": (lambda v: norm(norm(tfc.stack([v, I[0] + 0 * v]), axis=1)), I),
    "moved": (lambda v: (tfc.broadcast_to(abs(v)[::-1].reshape(3, 1), (3, 2)).T[:, 1:] ** 2).sum(), np.diag([4, 4, 0])),
    "gathered": (lambda v: (abs(v * 1j)[np.array([2, 2, 0])] ** 2).sum(), np.diag([2, 0, 4])),
    "cast": (
        lambda v: (norm(v).astype("c16") ** 2 + tfc.exp(1j * norm(v)) + tfc.exp(-1j * norm(v))).real - v @ v,
        -2 * I,
    ),
    "stacked": (
        lambda v: (tfc.stack([norm(v), v[0], 1 + v[1], abs(v[2]), tfc.std(v)]) ** 2).sum(),
        4 * I + CENTRING / 1.5,
    ),
    "written": (lambda v: (written(v) ** 2).sum(), np.diag([2, 2, 8])),
    "sorted": (lambda v: (tfc.sort(abs(v)) ** 2).sum(), 2 * I),
    "pairwise": (lambda v: (pairwise(v + ALONG) ** 2).sum(), 60 * CENTRING),
    "pairwise kernel": (lambda v: matern(pairwise(v)).sum(), -30 * CENTRING),
    "pairwise on a line": (lambda v: pairwise(v + ALONG).sum(), 0 * I),
    "product of kernels": (lambda v: matern(abs(v[0])) * matern(abs(v[1])) * matern(abs(v[2] * 1j)), -I),
    "many kernels": (lambda v: tfc.log(sum(matern(k * norm(k * v)) for k in range(1, 7))), -2275 / 6 * I),
    "running product": (running_product, -91 * I),
    "varying width": (lambda v: matern(norm(v[:2]) / (1 + v[2])), -np.diag([1, 1, 0])),
    "huber": (lambda v: huber(norm(v)) + huber(abs(v)).sum(), 2 * I),
    "clipped": (lambda v: tfc.clip(norm(v), 0, 1) ** 2, 2 * I),
    "sinc": (lambda v: tfc.sinc(norm(v) / np.pi), -I / 3),
    "abs of a square": (lambda v: abs(v * v).sum() + abs(norm(v)) ** 2, 4 * I),
    "both halves": (lambda v: (tfc.maximum(v, 0) ** 2 + tfc.minimum(v, 0) ** 2).sum(), 2 * I),
    "both ramps": (lambda v: (tfc.maximum(v, 0) ** 2 + tfc.maximum(-v, 0) ** 2).sum(), 2 * I),
    "larger times smaller": (lambda v: tfc.maximum(v[0], v[1]) * tfc.minimum(v[0], v[1]), I[[1, 0, 2]] - np.diag(I[2])),
    "softplus": (lambda v: (tfc.maximum(v, 0) + tfc.log1p(tfc.exp(-abs(v)))).sum(), I / 4),
    "log cosh": (lambda v: (abs(v) + tfc.log1p(tfc.exp(-2 * abs(v)))).sum(), I),
    "guarded root": (lambda v: guarded_root(v) ** 2, 2 * I),
    "any root": (lambda v: tfc.sqrt(v @ A.T @ A @ v) ** 2, 2 * A.T @ A),
    "in a loop": (in_loop, 4 * I),
    "into a loop": (into_loop, 4 * I),
    "rows into a loop": (lambda v: tfc.scan(lambda c, r: (c + r * r, ()), 0.0, abs(v))[0], 2 * I),
    "rows out of a loop": (lambda v: (tfc.scan(lambda c, x: (c, tfc.hypot(x, x)), 0.0, v)[1] ** 2).sum(), 4 * I),
    "in a branch": (lambda v: tfc.cond(v[0] < 1, lambda: tfc.cos(norm(v)), lambda: v[0]), -I),
    "into a branch": (into_branch, -I),
    "out of a branch": (lambda v: tfc.cond(v[0] < 1, lambda: norm(v), lambda: v[0]) ** 2, 2 * I),
    "past a branch": (lambda v: tfc.cond(v[0] > 1, lambda: norm(v), lambda: v[0]) ** 2, np.diag([2, 0, 0])),
    "out of a checkpoint": (lambda v: tfc.checkpoint(lambda u: norm(u))(v) ** 2, 2 * I),
    "out of vmap": (lambda v: (tfc.vmap(norm)(A * v) ** 2).sum(), np.diag([2, 10, 2])),
    "out of jit": (lambda v: JITTED_NORM(v) ** 2, 2 * I),
    "out of jit and vmap": (lambda v: (JITTED_ROWS(A * v) ** 2).sum(), np.diag([2, 10, 2]) / 4),
    "into jit": (lambda v: JITTED_SQUARE(norm(v)), 2 * I),
}


@pytest.mark.sampled(17)
@pytest.mark.parametrize("name", HESSIANS)
def test_hessian(name):
    f, expected = HESSIANS[name]
    assert_close(tfc.hessian(f)(ZERO), expected)


@pytest.mark.sampled(17)
@pytest.mark.parametrize("name", HESSIANS)
def test_second_derivative_in_each_mode(name):
    f, expected = HESSIANS[name]
    for outer, inner in ((forward, forward), (reverse, reverse), (reverse, forward)):
        assert_close(outer(partial(inner, f, ALONG), ALONG, ZERO), ALONG @ expected @ ALONG)


@pytest.mark.sampled(17)
@pytest.mark.parametrize("name", HESSIANS)
def test_hessian_beside_the_kink(name):
    tfc.check_grads(HESSIANS[name][0], (np.array([0.3, -0.2, 0.15]),), 2)


@pytest.mark.sampled(17)
@pytest.mark.parametrize("name", HESSIANS)
def test_hessian_on_the_tape(name):
    f, expected = HESSIANS[name]
    x = tfc.variable(ZERO)
    reverse(f, ALONG, x).backward()
    assert_close(x.grad, expected @ ALONG)


@cache
def compiled_hessians(target, dynamic, names):
    def every(v):
        return {name: tfc.hvp(HESSIANS[name][0], (v,), (v + ALONG,)) for name in names}

    return tfc.jit(every, dynamic=dynamic, target=target)(ZERO)


@pytest.mark.sampled(17)
@for_each_compiled(HESSIANS, [("cpu", True), ("cpu", False), ("vulkan", True), ("cuda", True)])
def test_compiled_hessian(target, dynamic, together, name):
    assert_close(compiled_hessians(target, dynamic, together)[name], HESSIANS[name][1] @ ALONG)


def test_one_compile_serves_every_size():
    f = tfc.jit(tfc.hessian(lambda v: matern(norm(v)) + (abs(v) ** 2).sum()), signature=("f64[n]",))
    for n in (0, 1, 4):
        assert_close(f(np.zeros(n)), np.eye(n))
    assert f.compile_count == 1


@pytest.mark.sampled(9)
@pytest.mark.parametrize("name", ["square", "matern 3/2", "cos"])
@pytest.mark.parametrize("magnitude", ["abs", "norm", "root"])
def test_graph_is_differentiated_in_steps(name, magnitude):
    x = tfc.traced(ZERO)
    y = RADIAL[name][0](tfc, MAGNITUDES[magnitude][0](x))
    assert_close(np.asarray((y.grad(x) @ ALONG).grad(x).eval()) @ ALONG, radial(name, magnitude, 2)[1])


def stable_sigmoid(t):
    decay = tfc.exp(-abs(t))
    return tfc.where(t >= 0, 1 / (1 + decay), decay / (1 + decay))


# Each with its first derivatives at 0. Those below the line have none, and keep their conventions.
SLOPES = {
    "signed square": (lambda t: t * abs(t), [0]),
    "signed abs": (lambda t: tfc.sign(t) * abs(t), [1, 0, 0]),
    "symmetric log": (lambda t: tfc.sign(t) * tfc.log1p(abs(t)), [1]),
    "copied sign": (lambda t: tfc.copysign(tfc.tanh(abs(t)), t), [1, 0, -2]),
    "sigmoid": (stable_sigmoid, [1 / 4, 0, -1 / 8]),
    "softplus": (lambda t: tfc.where(t > 0, t, 0) + tfc.log1p(tfc.exp(-abs(t))), [1 / 2, 1 / 4, 0]),
    "cos of a root": (lambda t: tfc.cos(tfc.sqrt(t)), [-1 / 2, 1 / 12]),
    "fourth norm": (lambda t: norm(t * ALONG, 4) ** 4, [0, 0, 0, 24 * (ALONG**4).sum()]),
    "complex fourth norm": (lambda t: norm(t * 1j * I[0] + I[1], 4), [0, 0, 0, 6]),
    "two kinks": (lambda t: tfc.cos(abs(t)) * tfc.cosh(norm(2 * t * I[0])), [0, 3, 0, -7]),
    # ----
    "abs": (abs, [0, 0, 0]),
    "hypot": (lambda t: tfc.hypot(t, t), [0, 0, 0]),
    "root of a square": (lambda t: tfc.sqrt(t * t), [0, 0]),
    "root": (tfc.sqrt, [np.inf]),
    "hinge": (lambda t: tfc.maximum(t, 0) ** 2, [0, 0.5]),
    "abs beside a where": (lambda t: abs(t) + tfc.where(t > 0, t, 0), [0, 0]),
    "jump": (lambda t: tfc.sign(t) * (abs(t) + 1), [0, 0]),
    "unchosen root": (lambda t: tfc.where(t > 0, tfc.sqrt(abs(t)), 0), [0, 0]),
}


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", SLOPES)
@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_slopes(name, zero):
    f, expected = SLOPES[name]
    for order, slope in enumerate(expected, 1):
        assert_close(along(f, order, 1.0)(abs(zero) if name == "root" else zero), slope)


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_compiled_slopes(target):
    found = tfc.jit(
        lambda t: {name: [along(f, n + 1, 1.0)(t) for n in range(len(s))] for name, (f, s) in SLOPES.items()},
        target=target,
    )(0.0)
    for name, (_, expected) in SLOPES.items():
        assert_close([float(x) for x in found[name]], expected)


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_narrow_floats(dtype):
    assert_close(tfc.hessian(lambda v: matern(norm(v)))(ZERO.astype(dtype)), -I)
    assert_close(tfc.hessian(lambda v: norm(v).astype(dtype) ** 2)(ZERO), 2 * I)


def test_third_derivative_beside_the_kink():
    assert along(lambda v: norm(v) ** 2, 3, ALONG)(np.array([1e-17, 3e-17, -2e-17])) == 0


@pytest.mark.parametrize("scale", [0, -0.0, 1e-200, 1, 1e200, np.inf, np.nan])
def test_values_stay_as_they_are(scale):
    def f(v):
        return -((norm(v) / 1e200) ** 2), norm(v) ** 2, -matern(abs(v)), tfc.sign(v) * abs(v), tfc.sqrt(v) ** 2

    def value(v):
        return tfc.jvp(f, (v,), (ALONG,))

    x = scale * np.array([1.0, -2.0, 3.0])
    found = tfc.jit(lambda v: tfc.jvp(value, (v,), (ALONG,))[0][0])(x)
    for a, b in zip(found, tfc.jit(f)(x), strict=True):
        np.testing.assert_equal(np.asarray(a), np.asarray(b))


def test_the_root_of_a_higher_power_is_not_taken_for_a_kink():
    for f in (lambda t: tfc.sqrt(t**4), lambda t: tfc.sqrt(tfc.square(t * t))):
        assert np.isnan(along(f, 2, 1.0)(0.0))


def test_a_first_derivative_pays_nothing():
    assert "stop_gradient" not in tfc.jit(tfc.grad(lambda v: matern(norm(v)))).lower(ZERO).text("ad")


@pytest.mark.slow
def test_the_code_for_a_chain_of_kinks_grows_in_proportion():
    def chain(steps, t):
        for _ in range(steps):
            t = tfc.sin(abs(t) - 0.3)
        return t

    short, long = (tfc.jit(along(partial(chain, n), 2, 1.0)).lower(0.5).text("ad").count("\n") for n in (8, 16))
    assert long < 2.5 * short


@pytest.mark.xfail(raises=AssertionError, reason="on the tape a comparison is a constant, and hides what was compared")
def test_kinks_that_cancel_on_the_tape():
    SLOPES["softplus"][0](t := tfc.variable(0.0)).backward()
    assert_close(t.grad, 1 / 2)


def carried(v):
    return tfc.fori_loop(0, 2, lambda i, r: norm(v), 0.0) ** 2


@pytest.mark.parametrize(
    "f",
    [
        pytest.param(f, marks=pytest.mark.xfail(raises=AssertionError, reason=reason), id=reason)
        for reason, f in {
            "two magnitudes share their kink": lambda v: norm(v) * norm(2 * v) / 2,
            "the operand of the magnitude vanishes to the second order": lambda v: abs(-(v @ v)),
            "a contraction comes before the square": lambda v: abs(v) @ I @ abs(v),
            "the magnitude is the carry of a loop": carried,
            "a where fills a removable singularity": lambda v: tfc.where(
                norm(v) > 0, -6 * tfc.sin(norm(v)) / norm(v), -6
            ),
        }.items()
    ],
)
def test_known_gap(f):
    assert_close(tfc.hessian(f)(ZERO), 2 * I)
