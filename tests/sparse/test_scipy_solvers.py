"""Programs that call `scipy.sparse.linalg` itself, and the algebra of tfc's `LinearOperator`."""

import numpy as np
import pytest
import scipy.sparse.linalg as spl
from support.eigenproblems import normal

import tfc
from tfc.sparse.linalg import LinearOperator, aslinearoperator


def definite(n):
    return (x := normal(n, n)) @ x.T / n + np.eye(n)


SOLVERS = {
    "eigsh": lambda a, b: spl.eigsh(a, 1)[0],
    "eigs": lambda a, b: spl.eigs(a, 1)[0],
    "svds": lambda a, b: spl.svds(a, 1, return_singular_vectors=False),
    "cg": lambda a, b: spl.cg(spl.aslinearoperator(a), b, rtol=1e-12)[0],
    "gmres": lambda a, b: spl.gmres(a, b, rtol=1e-12)[0],
    "expm_multiply": lambda a, b: spl.expm_multiply(a, b),
}


@pytest.mark.parametrize("name", SOLVERS)
def test_a_traced_matrix_goes_to_tfcs_solver(name):
    a, b = definite(12), normal(12)
    np.testing.assert_allclose(tfc.jit(SOLVERS[name])(a, b), SOLVERS[name](a, b), rtol=1e-9)


def test_an_operator_with_a_symbolic_shape_compiles_once():
    def total(shift, a, b):
        shifted = spl.LinearOperator(a.shape, lambda x: a @ x + shift * x, dtype=float)
        return spl.cg(shifted, b, rtol=1e-12)[0].sum()

    slope = tfc.jit(tfc.grad(total), dynamic=True)
    for n in (5, 9):
        inverse = np.linalg.inv((a := definite(n)) + 0.5 * np.eye(n))
        np.testing.assert_allclose(slope(0.5, a, b := normal(n)), -(inverse @ inverse @ b).sum(), rtol=1e-9)
    assert slope.compile_count == 1


@pytest.mark.parametrize("dtype", [None, float])
def test_a_traced_value_may_hide_in_the_closure_of_an_operator(dtype):
    a, b = definite(6), normal(6)

    def total(factor):
        return spl.cg(spl.LinearOperator((6, 6), lambda x: factor * (a @ x), dtype=dtype), b, rtol=1e-12)[0].sum()

    np.testing.assert_allclose(tfc.jit(tfc.grad(total))(2.0), -np.linalg.solve(a, b).sum() / 4, rtol=1e-9)


def test_a_traced_number_scales_an_operator_of_scipys():
    evolved = tfc.jit(lambda t: spl.expm_multiply(-1j * t * spl.aslinearoperator(np.diag([1.0, 2])), np.ones(2)))
    np.testing.assert_allclose(evolved(0.3), np.exp([-0.3j, -0.6j]))


def test_an_operator_may_fill_a_new_array_outside_jit_too():
    def tripled(u):
        out = np.zeros(len(u))
        for i in range(len(u)):
            out[i] = 3 * u[i]
        return out

    np.testing.assert_allclose(tfc.sparse.linalg.cg(tripled, np.ones(3))[0], 1 / 3)


class Counter:
    steps = 0

    def __call__(self, _):
        self.steps += 1


def by_a_list(b):
    seen = []
    spl.cg(np.diag([1.0, 2, 3]), b, callback=seen.append)
    return len(seen)


def by_a_closure(b):
    seen = []
    spl.cg(np.diag([1.0, 2, 3]), b, callback=lambda x: seen.append(x))
    return len(seen)


def by_a_nonlocal(b):
    steps = 0

    def count(_):
        nonlocal steps
        steps += 1

    spl.cg(np.diag([1.0, 2, 3]), b, callback=count)
    return steps


def by_an_object(b):
    counter = Counter()
    spl.cg(np.diag([1.0, 2, 3]), b, callback=counter)
    return counter.steps


def by_an_object_in_a_closure(b):
    counter = Counter()
    spl.cg(np.diag([1.0, 2, 3]), b, callback=lambda x: counter(x))
    return counter.steps


@pytest.mark.parametrize("steps", [by_a_list, by_a_closure, by_a_nonlocal, by_an_object, by_an_object_in_a_closure])
def test_a_count_of_steps_cannot_be_read_before_the_program_runs(steps):
    assert steps(np.ones(3)) == 3
    with pytest.raises(tfc.EffectError, match="reads before the callback has run"):
        tfc.jit(steps)(np.ones(3))


def test_steps_are_counted_outside_the_traced_function():
    counter, seen = Counter(), []

    @tfc.jit
    def solve(b):
        weights = [1.0, 2, 3]
        x, _ = spl.cg(np.diag(weights), b, callback=lambda x: (counter(x), seen.append(x)))
        return x * weights[0]

    solve(np.ones(3))
    assert counter.steps == len(seen) == 3


def test_constants_stay_with_scipy_which_has_more_options():
    a = np.diag(np.arange(30.0))
    nearest = tfc.jit(lambda x, k: x * spl.eigsh(a, k, sigma=10.2)[0])
    np.testing.assert_allclose(nearest(2.0, 2), [20, 22])


def test_a_solver_that_tfc_lacks_is_named():
    with pytest.raises(tfc.UnsupportedError, match=r"no version of scipy\.sparse\.linalg\.minres\b(?!\.)"):
        tfc.jit(lambda a, b: spl.minres(a, b))(definite(3), np.ones(3))


def test_operators_combine_as_their_matrices_do():
    def combined(a, b, c, x, adjoint):
        return (np.float64(2) * a @ adjoint(b) - c * x[0, 0] + -c.T) @ x, adjoint(a) @ x[:, 0]

    def by_operators(a, b, c, x):
        first = LinearOperator(a.shape, lambda v: a @ v)
        return combined(first, aslinearoperator(b), aslinearoperator(c), x, lambda each: each.H)

    arguments = normal(4, 3), normal(4, 3, dtype=complex), normal(4, 4, dtype=complex), normal(4, 2)
    for found, wanted in zip(tfc.jit(by_operators)(*arguments), combined(*arguments, lambda each: each.conj().T)):
        np.testing.assert_allclose(found, wanted, rtol=1e-12)


@pytest.mark.parametrize(
    "use", [lambda a: a @ np.ones(4), lambda a: (a + aslinearoperator(np.ones((1, 3)))) @ np.ones(3)]
)
def test_sizes_that_do_not_fit_an_operator_are_refused(use):
    with pytest.raises(tfc.ShapeError):
        use(LinearOperator((3, 3), lambda x: 2 * x))
