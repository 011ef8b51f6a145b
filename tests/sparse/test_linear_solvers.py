"""`cg` and `gmres` give the solution and its derivative from any start, or they raise."""

import functools

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from numpy.testing import assert_allclose

import tfc
from tfc.sparse.linalg import LinearOperator, cg, gmres

each_solver = pytest.mark.parametrize("solver", [cg, gmres])
DIAGONAL, WEIGHTS = np.diag([2.0, 4, 5]), np.array([1.0, 10, 100])


def system_for(solver, size, dtype=float):
    random = np.random.default_rng(size)
    draw = lambda *shape: (random.normal(size=(*shape, 2)) @ [1, 1j if dtype is complex else 0]).astype(dtype)  # noqa: E731
    a = draw(size, size) / max(size, 1) ** 0.5
    return a @ a.conj().T + np.eye(size) if solver is cg else a + 2.5 * np.eye(size), draw(size)


@functools.cache
def compiled(solver):
    @functools.partial(tfc.jit, signature=("f64[n, n]", "f64[n]", "f64[n]", "f64[n]", "f64[]", "i64[]"))
    def with_cotangents(a, b, x0, w, rtol, maxiter):
        x, pull_back = tfc.vjp(lambda a, b: solver(a, b, x0, rtol=rtol, maxiter=maxiter)[0], a, b)
        return x, *pull_back(w)

    def call(a, b, x0=None, w=None, rtol=1e-13, maxiter=1000):
        vectors = (np.asarray(x, float) for x in (b, np.zeros(len(b)) if x0 is None else x0, b if w is None else w))
        return with_cotangents(a, *vectors, np.float64(rtol), np.int64(maxiter))

    return call


def assert_exact(solver, a, b, x0=None, w=None):
    x, y = np.linalg.solve(a, b), np.linalg.solve(a.T, b if w is None else w)
    for found, expected in zip(compiled(solver)(a, b, x0, w), (x, -np.outer(y, x), y)):
        assert_allclose(found, expected, rtol=0, atol=1e-11 * abs(expected).max(initial=0))


@each_solver
def test_every_size_start_and_scale(solver):
    for size in (0, 1, 7, 90):
        assert_exact(solver, *system_for(solver, size))
    for b in ([2, 0, 0], [0, 0, 0]):  # The Krylov space closes after one step, or before it.
        for x0 in (None, [1, 0, 0], [3, 2, 1]):
            assert_exact(solver, DIAGONAL, b, x0, WEIGHTS)
    a, b = system_for(solver, 30)
    assert_exact(solver, a, b, np.linalg.solve(a, b), b[::-1])
    for scale, weight in ((1e-250, 1e250), (1e250, 1e-250), (1, 0)):
        assert_exact(solver, a, b * scale, b, b[::-1] * weight)
    for scale in (1e-140, 1e140):
        assert_exact(solver, a * scale, b)


@each_solver
def test_no_convergence_raises(solver):
    solve, name, (a, b) = compiled(solver), solver.__name__, system_for(solver, 90)
    steps = 1 if solver is cg else 20
    with pytest.raises(
        tfc.ConvergenceError, match=rf"^{name} did not converge in {steps} steps: the residual is \d\.\d\de"
    ):
        solve(a, b, maxiter=1)
    with pytest.raises(tfc.ConvergenceError, match=rf"^the adjoint solve of {name} did not converge in {steps} steps"):
        solve(a, b, np.linalg.solve(a, b), rtol=1e-12, maxiter=1)
    with pytest.raises(tfc.ConvergenceError, match=r"residual is 5\.00e\+00, and the tolerance 5\.00e-03"):
        solve(DIAGONAL, [3, 0, 4], rtol=1e-3, maxiter=0)
    for matrix, vector in ((a * np.nan, b), (a, b * np.nan), (a, b * np.inf), (a * 0, b), (np.diag([1.0, 0]), [1, 1])):
        with pytest.raises(tfc.ConvergenceError, match=f"^{name} did not"):
            solve(matrix, vector)
    with pytest.raises(tfc.ConvergenceError, match=f"^{name} did not"):  # The method's own residual gets there.
        solve(a, b, rtol=1e-20)
    with pytest.raises(tfc.ArgumentError, match="rtol"):
        solve(a, b, rtol=-1)


def test_cg_on_a_matrix_that_it_is_not_for():
    with pytest.raises(tfc.ConvergenceError):
        compiled(cg)(np.diag([1.0, -1]), [1, 1])
    # The solve ends in one step, and the adjoint has another matrix.
    assert_exact(cg, np.array([[2, 0.01], [0, 3]]), [1, 0], w=[1, 1])


@each_solver
def test_complex_operator_to_second_order(solver):
    (a, _), (_, b) = system_for(solver, 5, complex), system_for(solver, 5)

    def derivatives(solve):
        def loss(p):
            x = solve(a + tfc.diag(p * p), b * p)
            return (abs(x) ** 2).sum() + x[0].imag

        gradient = tfc.grad(loss)
        return *tfc.jvp(gradient, (b,), (b[::-1],)), tfc.grad(lambda p: tfc.jvp(loss, (p,), (b,))[1])(b)

    found = derivatives(lambda a, b: solver(lambda x: a @ x, b, rtol=1e-13)[0])
    assert_allclose(found, derivatives(tfc.linalg.solve), rtol=1e-10)


@each_solver
def test_a_function_of_a_tree_with_a_preconditioner(solver):
    (a, b), c = system_for(solver, 4), np.arange(8.0).reshape(4, 2)

    def loss(scale, solve):
        x = solve(scale * a)
        return x["b"] @ b + (x["c"] ** 2).sum()

    def by_solver(a):
        def jacobi(x):
            return {"b": x["b"] / tfc.diag(a), "c": x["c"]}

        return solver(lambda x: {"c": a @ x["c"], "b": a @ x["b"]}, {"b": b, "c": c}, rtol=1e-13, M=jacobi)[0]

    expected = tfc.value_and_grad(loss)(2.0, lambda a: {"b": tfc.linalg.solve(a, b), "c": tfc.linalg.solve(a, c)})
    assert_allclose(tfc.value_and_grad(loss)(2.0, by_solver), expected, rtol=1e-11)


@each_solver
def test_a_batch_of_equations(solver):
    a, b = system_for(solver, 6)
    matrices, vectors = np.stack([a, 2 * np.eye(6), a.T]), np.stack([b * 1e100, b, b * 0])
    x = tfc.vmap(lambda a, b: solver(a, b, rtol=1e-13)[0])(matrices, vectors)
    assert_allclose(x, np.linalg.solve(matrices, vectors[..., None])[..., 0], rtol=1e-10)


def test_each_kind_of_operator():
    a, b = system_for(cg, 6)
    wrapped = scipy.sparse.linalg.aslinearoperator(a)
    for operator in (
        a.tolist(),
        scipy.sparse.csr_array(a),
        scipy.sparse.coo_matrix(a),
        tfc.sparse.csr_array(a),
        3 * wrapped - 2 * wrapped.T**1,
        scipy.sparse.linalg.LinearOperator((6, 6), lambda x: a @ x),
        LinearOperator((6, 6), lambda x: a @ x),
    ):
        x, info = cg(operator, b[:, None], rtol=1e-13, M=np.diag(1 / np.diag(a)))
        assert info == 0
        assert_allclose(x, np.linalg.solve(a, b), rtol=1e-11, strict=True)
    assert cg(a.astype("f4"), b.astype("f4"))[0].dtype == np.float32
    assert cg([[2, 0], [0, 4]], [1, 1])[0].tolist() == pytest.approx([0.5, 0.25])


def test_stored_values_of_a_sparse_matrix():
    a = scipy.sparse.diags_array([-1.0, 3, -0.5], offsets=[-1, 0, 1], shape=(30, 30), format="csr")
    b = np.arange(30.0)
    gradient = tfc.grad(lambda a: gmres(a, b, rtol=0, atol=1e-11, restart=7)[0].sum())(a)
    x, y = np.linalg.solve(a.toarray(), b), np.linalg.solve(a.toarray().T, np.ones(30))
    assert_allclose(gradient.data, -np.outer(y, x)[a.nonzero()], rtol=1e-9)


@pytest.mark.parametrize(
    ("solver", "options"),
    [(cg, {}), (gmres, {"restart": 4, "callback_type": "x"}), (gmres, {"restart": 4, "callback_type": "pr_norm"})],
)
def test_callbacks_see_what_scipys_see(solver, options):
    (a, b), ours, theirs = system_for(solver, 20), [], []
    solver(a, b, callback=ours.append, **options)
    getattr(scipy.sparse.linalg, solver.__name__)(a, b, callback=lambda x: theirs.append(np.copy(x)), **options)
    assert abs(len(ours) - len(theirs)) <= 1
    assert_allclose(ours[: len(theirs) - 2], theirs[:-2], rtol=1e-8)


def test_a_solve_is_an_operator_too():
    def inverse(x):
        return cg(DIAGONAL, x, rtol=1e-14)[0]

    assert_allclose(tfc.grad(lambda b: cg(inverse, b, rtol=1e-12)[0].sum())(WEIGHTS), [2, 4, 5], rtol=1e-11)
    with pytest.raises(tfc.NonLinearError):
        tfc.linear_transpose(lambda a: cg(a, WEIGHTS)[0], DIAGONAL)(WEIGHTS)


def superlu():
    factors = scipy.sparse.linalg.splu(scipy.sparse.csc_array(DIAGONAL))
    return scipy.sparse.linalg.LinearOperator((3, 3), factors.solve)


def test_a_derivative_calls_no_callback():
    seen = []
    tfc.grad(lambda b: cg(DIAGONAL, b, callback=seen.append)[0] @ WEIGHTS)(np.array([2.0, 0, 0]))
    assert_allclose(seen, [[1, 0, 0]])


@pytest.mark.parametrize(
    ("error", "match", "call"),
    [
        (tfc.ShapeError, "square matrix", lambda: cg(np.ones((2, 3)), WEIGHTS)),
        (tfc.ShapeError, "takes a matrix", lambda: cg(WEIGHTS, WEIGHTS)),
        (tfc.ShapeError, "right-hand side", lambda: cg(DIAGONAL, np.ones(2))),
        (tfc.ShapeError, "right-hand side", lambda: cg(DIAGONAL, DIAGONAL)),
        (tfc.ShapeError, "first guess", lambda: cg(DIAGONAL, WEIGHTS, np.ones(2))),
        (tfc.ShapeError, "preconditioner", lambda: cg(DIAGONAL, WEIGHTS, M=np.eye(2))),
        (tfc.ShapeError, "result of", lambda: cg(lambda x: x[1:], WEIGHTS)),
        (tfc.ShapeError, "nested as", lambda: cg(lambda x: x[0], (WEIGHTS, WEIGHTS))),
        (tfc.TracerError, "cannot be traced", lambda: cg(DIAGONAL, WEIGHTS, M=superlu())),
        (tfc.DTypeError, "cannot hold", lambda: cg(lambda x: x, tfc.sparse.csr_array(DIAGONAL))),
        (tfc.DTypeError, "float16", lambda: cg(lambda x: x, np.ones(2, "f2"))),
        (tfc.DTypeError, "callback", lambda: cg(DIAGONAL, WEIGHTS, callback=3)),
        (tfc.DTypeError, "maxiter", lambda: cg(DIAGONAL, WEIGHTS, maxiter=2.5)),
        (tfc.ArgumentError, "atol", lambda: cg(DIAGONAL, WEIGHTS, atol=None)),
        (tfc.ArgumentError, "restart", lambda: gmres(DIAGONAL, WEIGHTS, restart=0)),
        (tfc.ArgumentError, "callback_type", lambda: gmres(DIAGONAL, WEIGHTS, callback_type="y")),
    ],
)
def test_bad_arguments(error, match, call):
    with pytest.raises(error, match=match):
        call()


def test_what_does_not_depend_on_the_vector_is_computed_before_the_loops():
    def solve(a, b):
        return cg(lambda x: (tfc.linalg.inv(a @ a.T) + tfc.eye(len(b))) @ x, b, rtol=1e-13)[0].sum()

    a, b = system_for(gmres, 4)
    exact = lambda a: tfc.linalg.solve(tfc.linalg.inv(a @ a.T) + np.eye(4), b).sum()  # noqa: E731
    assert_allclose(tfc.grad(solve)(a, b), tfc.grad(exact)(a), rtol=1e-9)
    before, loops = tfc.jit(solve).lower(a, b).text("ad").split('"tfc.while"', 1)
    assert '"tfc.lu"' in before and '"tfc.lu"' not in loops
