"""`fixed_point` is right to about its tolerance at any scale and any rate, or it raises."""

import numpy as np
import pytest

import tfc

WRAPS = {
    "eager": lambda f: f,
    "static": lambda f: tfc.jit(f, dynamic=False),
    "symbolic": lambda f: tfc.jit(f, dynamic=True),
}
each_way = pytest.mark.parametrize("wrap", WRAPS.values(), ids=WRAPS)


def affine(a, rate, start, **options):
    return tfc.fixed_point(lambda a, x: a + rate * x, a, start, **options)


def with_slopes(a, rate, start, tol, max_steps):
    """The value, and its derivative in each mode. The elements do not meet, so ones give the whole Jacobian."""

    def solve(a):
        return affine(a, rate, start, tol=tol, max_steps=max_steps)

    value, pull_back = tfc.vjp(solve, a)
    return value, pull_back(tfc.ones_like(a))[0].conj(), tfc.jvp(solve, (a,), (tfc.ones_like(a),))[1]


def assert_solves(solver, a, rate, start, tol=1e-10, max_steps=1000, dtype="f8", rtol=None):
    a, rate, start = (np.array(np.broadcast_to(x, 2), dtype) for x in (a, rate, start))
    found = solver(a, rate, start, np.float64(tol), np.int64(max_steps))
    for x, expected in zip(found, (a / (1 - rate), 1 / (1 - rate), 1 / (1 - rate))):
        np.testing.assert_allclose(x, expected, rtol=rtol or 2 * tol, atol=0, strict=True)


@pytest.mark.slow
@each_way
def test_scales_and_rates(wrap):
    solver = wrap(with_slopes)
    for a in (0, 1e-12, 1e-200, 1e200, [1e-200, 1e9]):
        for start in (0, 1):
            assert_solves(solver, a, 0.5, start)
    assert_solves(solver, 1e9 / 3, -0.7, 0)
    assert_solves(solver, [1e9 / 3, 1e-12], [-0.7, 0.9], 1)
    assert_solves(solver, 1, 0.97, 0)
    assert_solves(solver, 1, -0.97, 0)
    assert_solves(solver, 1, 0.5, 0, tol=1e-3, max_steps=13)
    assert_solves(solver, 1, 0.9, 0, tol=0, rtol=1e-14)
    # Too slow to reach the answer from above.
    for a in (0, 1e-200):
        assert_solves(solver, a, [0.9, -0.9], 1)
    assert_solves(solver, 0, 0.5, 1, max_steps=50)
    assert_solves(solver, 0, 0.9, 1, max_steps=10**6)
    # The derivative needs more steps than the value.
    for start in (1000, 999.9):
        assert_solves(solver, 1, 0.999, start, tol=1e-3)
    for rate, start in ((0.999, 0), (0.999, 990), (1, 1e6), (-1, 3), (1 - 1e-9, 1e8), ([0.1, 0.9999], [0, 9000])):
        with pytest.raises(tfc.ConvergenceError, match=r"^fixed_point did not"):
            assert_solves(solver, 1, rate, start, tol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "rates"), [("f4", [0.5, -0.7, 0.9, -0.95]), ("c8", [0.9j]), ("c16", [0.95j, 0.9 + 0.3j])]
)
def test_other_dtypes(dtype, rates):
    rtol = max(2e-10, 100 * np.finfo(dtype).eps)
    for rate in rates:
        for a in (1e-20, 1e9 / 3):
            assert_solves(with_slopes, a, rate, 0, dtype=dtype, rtol=rtol)
    assert_solves(with_slopes, 0, rates[0], 1, dtype=dtype, rtol=rtol)


def turn(rate, angle):
    return rate * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


@pytest.mark.slow
@pytest.mark.parametrize("tol", [1e-3, 1e-10])
def test_modes_that_mix(tol):
    @tfc.jit
    def solve(matrix, a, start):
        def solution(a):
            return tfc.fixed_point(lambda a, x: a + matrix @ x, a, start, tol=tol, max_steps=50_000)

        return solution(a), tfc.jacrev(solution)(a), tfc.jacfwd(solution)(a)

    random = np.random.default_rng(0)
    blocks = [np.diag(rates) for rates in ([0.1, 0.999], [-0.9, 0.999], [-0.99, 0.5])]
    for block in [*blocks, turn(0.99, 0.01), turn(0.99, 2), np.array([[0.99, 1], [0, 0.99]])]:
        for _ in range(5):
            basis = turn(1, random.uniform(0, 3)) * [1, 3]
            matrix, answer = basis @ block @ np.linalg.inv(basis), random.normal(size=2)
            inverse = np.linalg.inv(np.eye(2) - matrix)
            # The first mode starts far off, and hides the second.
            found = solve(matrix, answer - matrix @ answer, answer + basis @ [1, 20 * tol])
            for x, expected in zip(found, (answer, inverse, inverse)):
                np.testing.assert_allclose(x, expected, rtol=0, atol=2 * tol * abs(expected).max())


@pytest.mark.sampled(2)
@pytest.mark.parametrize("wrap", [WRAPS["eager"], WRAPS["symbolic"]], ids=["eager", "symbolic"])
def test_each_leaf_has_its_own_scale(wrap):
    def step(a, x):
        return {"big": a * 1e100 - 0.3 * x["big"], "small": a * 1e-100 + 0.95 * x["small"], "zero": x["zero"] / 2}

    def solve(a):
        return tfc.fixed_point(step, a, {"big": a * 0, "small": a * 0, "zero": tfc.ones(3, "f4")})

    a = np.array([1.0, 2])
    for found in wrap(lambda a: tfc.jvp(solve, (a,), (a,)))(a):
        np.testing.assert_allclose(found["big"], a * 1e100 / 1.3, rtol=1e-10)
        np.testing.assert_allclose(found["small"], a * 2e-99, rtol=1e-10)
        assert found["zero"].tolist() == [0, 0, 0]


def test_a_small_leaf_that_never_settles_raises():
    with pytest.raises(tfc.ConvergenceError):
        tfc.fixed_point(lambda a, x: (a + x[0] / 2, -x[1]), 1.0, (0.0, 1e-30))


def test_a_first_guess_does_not_set_the_scale():
    for a, start in ((1.0, 1e20), (1e-20, 1.0)):
        with pytest.raises(tfc.ConvergenceError):
            tfc.fixed_point(lambda a, x: 2 * a * tfc.cos(x / a), a, start)
    distances = tfc.fixed_point(lambda a, d: tfc.minimum(d, tfc.roll(d, 1) + a), 1.0, np.array([0, *[np.inf] * 4]))
    assert distances.tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(tfc.ConvergenceError):  # It seems to head for 0 when the steps run out, but stops at 1.
        tfc.fixed_point(lambda a, x: tfc.minimum(x, a + x / 2), 0.5, 1e30, max_steps=60)


def test_a_zero_that_repels_is_not_the_answer():
    for a, max_steps in ((1e-30, 1000), (1e-250, 60)):
        root = tfc.fixed_point(lambda a, x: tfc.sqrt(x) * tfc.sqrt(a), a, 1.0, max_steps=max_steps)
        assert float(root) == pytest.approx(a, rel=1e-10, abs=0)


def test_a_zero_that_is_circled_or_blurred_by_rounding():
    spiral = tfc.fixed_point(lambda a, x: (a * (x[0] - x[1]), a * (x[0] + x[1])), 0.6, (1.0, 0.0))
    assert list(map(float, spiral)) == [0, 0]
    assert tfc.fixed_point(lambda a, x: x - a * (tfc.exp(x) - 1), 1.7, np.array([0.1, 0.2, 0.3])).tolist() == [0, 0, 0]


@pytest.mark.slow
def test_leaves_whose_terms_cancel():
    @tfc.jit
    def solve(matrix, a):
        def step(a, x):
            return [a[i] + sum(matrix[i, j] * x[j] for j in range(3)) for i in range(3)]

        return tfc.fixed_point(step, a, [1.0] * 3)

    random = np.random.default_rng(2)
    for _ in range(200):
        matrix, answer = random.normal(size=(3, 3)), random.uniform(1, 2, 3) * [0, 1, 1]
        matrix *= 0.8 / abs(np.linalg.eigvals(matrix)).max()
        np.testing.assert_allclose(solve(matrix, answer - matrix @ answer), answer, rtol=1e-10, atol=1e-13)


def test_rounding_around_zero_settles():
    random = np.random.default_rng(1)
    matrix, answer = random.normal(size=(30, 30)) / 8, random.normal(size=30) * (np.arange(30) % 2)

    def step(a, state):
        new = a + matrix @ state[0]
        return new, new - state[0]

    x, residual = tfc.fixed_point(step, answer - matrix @ answer, (np.zeros(30), np.zeros(30)))
    np.testing.assert_allclose(x, answer, rtol=0, atol=1e-13)
    np.testing.assert_allclose(residual, 0, atol=1e-13)


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [WRAPS["eager"], WRAPS["symbolic"]], ids=["eager", "symbolic"])
def test_each_equation_of_a_batch_has_its_own_scale(wrap):
    a, rate = np.array([1e-100, 0, 1e9 / 3, 1]), np.array([0.5, 0.9, -0.7, 0.95])
    value, gradient = wrap(tfc.vmap(tfc.value_and_grad(lambda a, rate: affine(a, rate, 1.0) * a)))(a, rate)
    np.testing.assert_allclose(value, a * a / (1 - rate), rtol=1e-10)
    np.testing.assert_allclose(gradient, 2 * a / (1 - rate), rtol=1e-10)


@pytest.mark.slow
def test_second_order_in_a_slow_rate():
    def solve(rate):
        return affine(1e-50, rate, 1e-47, tol=1e-3)

    assert float(tfc.jit(tfc.hessian(solve))(0.999)) == pytest.approx(2e-41, rel=1e-3, abs=0)


def test_a_python_number_takes_the_dtype_of_the_step():
    assert affine(np.float32(1), 0.5, 0).dtype == np.float32
    assert affine(1j, 0.5, 0.0).dtype == np.complex128


def test_integer_leaves_must_settle_too():
    def step(a, state):
        return a + 0 * state[0], tfc.minimum(state[1] + 1, 40)

    assert int(tfc.fixed_point(step, 1.0, (0.0, 0))[1]) == 40


def test_a_slow_rate_is_no_obstacle_to_the_derivative():
    @tfc.jit(signature=("f64[n, n]", "f64[n]"))
    def gradient(matrix, weights):
        return tfc.grad(lambda a: tfc.fixed_point(lambda a, x: a + matrix @ x, a, a * 0) @ weights)(weights * 0)

    random = np.random.default_rng(3)
    dense, rotation = random.normal(size=(60, 60)), np.linalg.qr(random.normal(size=(150, 150)))[0]
    matrices = [np.eye(1), -np.eye(1), np.diag(np.linspace(-1, 1, 700)), rotation, np.array([[1, 1], [0, 1.0]])]
    for matrix in [*matrices, dense / abs(np.linalg.eigvals(dense)).max(), np.eye(400, k=1)]:
        weights, matrix = random.normal(size=len(matrix)), 0.9999 * matrix
        expected = np.linalg.solve(np.eye(len(matrix)) - matrix.T, weights)
        np.testing.assert_allclose(gradient(matrix, weights), expected, rtol=0, atol=1e-10 * abs(expected).max())
    for matrix in (np.eye(3), np.diag([1, 0.5, 0.3])):
        with pytest.raises(tfc.ConvergenceError, match=r"the derivative of fixed_point .* residual is \d"):
            gradient(matrix, np.array([1e-7, 1, 1]))


def test_a_conserved_sum_stays_out_of_the_tangent():
    """The step has the eigenvalue 1, and so the linear equation has many solutions."""

    def stationary(logits, solve):
        matrix = tfc.exp(logits) / tfc.exp(logits).sum(0)
        return solve(lambda matrix, x: matrix @ x, matrix, np.ones(6) / 6)

    def unrolled(step, matrix, x):
        return tfc.fori_loop(0, 100, lambda _, x: step(matrix, x), x)

    logits, direction = np.random.default_rng(4).normal(size=(2, 6, 6))

    def with_tangent(solve):
        return tfc.jvp(lambda logits: stationary(logits, solve), (logits,), (direction,))

    np.testing.assert_allclose(with_tangent(tfc.fixed_point), with_tangent(unrolled), rtol=0, atol=1e-11)
