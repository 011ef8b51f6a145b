"""The kernels of determinants, exponentials, `eig` and the cotangent of `cholesky`."""

import itertools

import mpmath
import numpy as np
import pytest
import scipy.linalg
from support.matrices import adjoint, calls_lapack, random, with_spectrum

import tfc
from tfc import linalg
from tfc.frontend.core.bind import bind, bind_many
from tfc.ir.interface import HOST_MODULE
from tfc.ir.ops import factorizations

pytestmark = calls_lapack
NAMES = {"f4": "f32", "f8": "f64", "c8": "c64", "c16": "c128"}


def assert_close(found, expected, tolerance):
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * abs(expected).max(initial=0))


def kernel_of(op, dtype, operands):
    return tfc.jit(lambda *xs: bind(op, *xs), signature=[f"{NAMES[dtype]}[b, n, n]"] * operands)


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_no_function_or_derivative_calls_python(dtype):
    def loss(a):
        results = [linalg.det(a), linalg.expm(a), linalg.cholesky(a), linalg.pinv(a), *linalg.low_rank(a, 2)]
        results += [
            x for f in (linalg.slogdet, linalg.eig, linalg.eigh, linalg.svd, linalg.qr, linalg.lu) for x in f(a)
        ]
        return sum(abs(x).sum() for x in results)

    a = random((3, 3), dtype)
    second = tfc.jit(lambda a: tfc.jvp(tfc.grad(lambda a: abs(linalg.det(a) + linalg.expm(a)).sum()), (a,), (a,)))
    assert HOST_MODULE not in tfc.jit(tfc.value_and_grad(loss)).lower(a).text("iree") + second.lower(a).text("iree")
    assert HOST_MODULE in tfc.jit(linalg.det, target="vulkan").lower(a).text("iree")


def test_determinants_whose_partial_products_are_out_of_range():
    diagonals = [[1e200, -1e200, 1e-300], [1e-200, 1e-200, 1e300], [1e300, 1e300, 0], [1e200] * 3, [5e-324, 2, -2]]
    compiled = tfc.jit(lambda a: (linalg.det(a), *linalg.slogdet(a)), signature="f64[b, n, n]")
    for n in (3, 30):
        padded = np.pad(diagonals, [(0, 0), (0, n - 3)], constant_values=1)
        determinant, sign, logarithm = compiled(padded[:, None] * np.eye(n))
        np.testing.assert_allclose(determinant, [-1e100, 1e-100, 0, np.inf, -2e-323], rtol=1e-15)
        with np.errstate(divide="ignore"):
            np.testing.assert_allclose(logarithm, np.log(abs(padded)).sum(-1), rtol=1e-15)
        assert sign.tolist() == [-1, 1, 0, 1, -1]


def cofactors_by_minors(a, *directions):
    """A determinant is linear in each row, so each direction replaces one in turn."""
    n, result = len(a), np.zeros(a.shape, np.result_type(a, 1.0, "f8"))
    for (*rows, i), j in itertools.product(itertools.permutations(range(n), len(directions) + 1), range(n)):
        replaced = a.astype(result.dtype)
        for row, source in zip([*rows, i], [*directions, np.eye(n)[[j] * n]]):
            replaced[row] = source[row]
        result[i, j] += np.linalg.det(replaced)
    return result


@pytest.mark.parametrize(("dtype", "order"), [("f8", 0), ("c16", 0), ("f4", 0), ("c16", 1), ("f4", 1), ("f8", 2)])
def test_cofactors_at_every_rank(dtype, order):
    compiled = kernel_of(factorizations.cofactor, dtype, 1 + order)
    for n in (0, 1, 2, 4) if order else (0, 1, 4, 25):
        a = random((5, n, n), dtype)
        a[1, :1], a[2, :, :2], a[3, 1:], a[4] = 0, 0, a[3, :1], 0
        directions = [random(a.shape, dtype, seed) for seed in range(1, order + 1)]
        expected = np.stack(list(map(cofactors_by_minors, a, *directions)))
        assert_close(compiled(a, *directions), expected, 500 * np.finfo(dtype).eps)


def test_cofactors_of_badly_scaled_matrices():
    a, direction = with_spectrum([2, 1, 0], (3, 3)), random((3, 3))
    scales = np.array([[1e-120], [1], [1e120]]) * np.array([1e90, 1, 1e-90])
    found = kernel_of(factorizations.cofactor, "f8", 2)((a * scales)[None], (direction * scales)[None])
    assert_close(found[0] * scales, cofactors_by_minors(a, direction), 1e-13)
    found = kernel_of(factorizations.cofactor, "f8", 1)(np.stack([np.diag([1e-200, 1e-200, 1]), 2 * np.eye(3)]))
    np.testing.assert_allclose(found, [np.diag([1e-200, 1e-200, 0]), 4 * np.eye(3)], rtol=1e-12)


def exponential_in_many_digits(a, *directions):
    """The sum, over the orders of the directions, of the corner of a block matrix that has them above its diagonal."""
    n, count, total = len(a), len(directions) + 1, 0
    for ordered in itertools.permutations(directions):
        blocks = np.kron(np.eye(count), a)
        for i, direction in enumerate(ordered):
            blocks[i * n : (i + 1) * n, (i + 1) * n : (i + 2) * n] = direction
        with mpmath.workdps(60):
            total += np.array(mpmath.expm(mpmath.matrix(blocks.tolist())).tolist(), complex)[:n, -n:]
    return total


@pytest.mark.parametrize(("dtype", "order"), [("f8", 0), ("c16", 0), ("c8", 0), ("f8", 1), ("c16", 1), ("f8", 2)])
def test_exponentials(dtype, order):
    compiled, a = kernel_of(factorizations.expm, dtype, 1 + order), random((3, 3), dtype)
    forms = [a, np.triu(a), np.tril(a), np.diag(a.diagonal()), a - adjoint(a)]
    # The first has small powers, and the second has them by cancellation alone.
    special = [[[1, 1e8, 0], [1e-9, -1, 0], [0, 0, 1]], [[9, -9, 0], [9, -9, 0], [0, 0, 0]]]
    for stack in (np.array([scale * x for scale in (0, 1e-9, 1, 12) for x in forms] + special, dtype), a[:, :1, None]):
        directions = [random(stack.shape, dtype, seed) for seed in range(1, order + 1)]
        for found, *operands in zip(np.asarray(compiled(stack, *directions)), stack, *directions):
            assert_close(found, exponential_in_many_digits(*operands), 200 * np.finfo(dtype).eps)
    assert compiled(*[np.zeros((2, 0, 0), dtype)] * (1 + order)).shape == (2, 0, 0)


def test_exponentials_at_the_ends_of_the_range():
    value, derivative = (kernel_of(factorizations.expm, "f8", operands) for operands in (1, 2))
    stiff = np.array([[[-1e300, 1e300], [0, 1]], [[1, 1e17], [0, 1 + 1e-9]], [[-700, 0], [1e100, -1]]])
    with mpmath.workdps(400):
        expected = [np.array(mpmath.expm(mpmath.matrix(a.tolist())).tolist(), float) for a in stiff]
    np.testing.assert_allclose(value(stiff), expected, rtol=1e-13)
    assert value(np.diag([2000.0, 0])[None]).tolist() == [[[np.inf, 0], [0, 1]]]
    assert not np.asarray(value(-1e200 * np.array([[[2.0, 1], [1, 2]]]))).any()
    a, direction = random((1, 40, 40)), random((1, 40, 40), seed=1)
    for scale in (1e-200, 1e200):
        assert_close(
            derivative(a, scale * direction)[0], scale * scipy.linalg.expm_frechet(a[0], direction[0])[1], 1e-12
        )
    assert np.isnan(derivative(a, direction * np.inf)).all()


@pytest.mark.parametrize("dtype", NAMES)
def test_eig_is_numpys(dtype):
    compiled = tfc.jit(
        lambda a: (*linalg.eig(a), *bind_many(factorizations.eig, [a], {})[1:]), signature=f"{NAMES[dtype]}[b, n, n]"
    )
    for shape in [(3, 0, 0), (2, 1, 1), (150, 5, 5), (1, 40, 40)]:
        a, tolerance = random(shape, dtype), 2000 * np.finfo(dtype).eps
        w, v, right, left = map(np.asarray, compiled(a))
        assert_close(a @ v, v * w[:, None], tolerance)
        assert_close(np.sort(abs(w)), np.sort(abs(np.linalg.eigvals(a))), tolerance)
        assert_close(adjoint(left) @ right, np.broadcast_to(np.eye(shape[-1]), shape), tolerance)


@pytest.mark.parametrize("dtype", ["f8", "c8"])
def test_compiled_vectors_have_the_anchors_of_eager_ones(dtype):
    compiled = kernel_of(factorizations.anchors, dtype, 1)
    for a in (random((4, 6, 6), dtype), np.zeros((1, 2, 2), dtype), np.zeros((2, 0, 0), dtype)):
        np.testing.assert_array_equal(compiled(a), factorizations.anchors.evaluate(a))


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_eigenvalues_are_right_near_both_ends_of_the_range(dtype):
    a = np.array([[1, 5, 0], [0, 2, 7], [0, 0, 3]], dtype)
    for eigenvalues in (tfc.linalg.eigvals, tfc.jit(tfc.linalg.eigvals)):
        for power in (-0.9, -0.48, 0, 0.48, 0.9):
            scale = float(np.finfo(dtype).max) ** power
            np.testing.assert_allclose(np.sort(np.asarray(eigenvalues(a * scale))) / scale, [1, 2, 3], rtol=1e-6)


def test_a_defective_matrix_has_no_derivative_of_eig():
    with pytest.raises(tfc.LinAlgError, match="almost linearly dependent"):
        tfc.jit(tfc.grad(lambda a: linalg.eigvals(a).real.max()))(np.eye(4, k=1))


def test_a_matrix_that_is_not_finite_is_refused():
    functions = [linalg.det, linalg.slogdet, linalg.eig, linalg.expm, lambda a: bind(factorizations.cofactor, a, a)]
    compiled = tfc.jit(lambda matrices: [f(a) for f, a in zip(functions, matrices)])
    for position, bad in itertools.product(range(len(functions)), (np.nan, np.inf)):
        with pytest.raises(tfc.LinAlgError, match="NaN or infinity"):
            compiled([np.array([[1, 0], [bad if i == position else 2, 1.0]]) for i in range(len(functions))])


@pytest.mark.parametrize("dtype", NAMES)
def test_the_cotangent_of_cholesky_is_the_transpose_of_its_equation(dtype):
    """Any lower `y` with a real diagonal is the tangent for `da = y l^H + l y^H`."""
    compiled = kernel_of(factorizations.cholesky_cotangent, dtype, 2)
    for shape in [(2, 0, 0), (9, 1, 1), (9, 7, 7), (2, 32, 32), (1, 33, 33), (2, 101, 101)]:
        a, ct = random(shape, dtype), random(shape, dtype, seed=1)
        factor = np.linalg.cholesky(a @ adjoint(a) / max(shape[-1], 1) + np.eye(shape[-1], dtype=dtype))
        z = np.asarray(compiled(factor, ct))
        assert not np.triu(z, 1).any() and not z.diagonal(0, 1, 2).imag.any()
        residual = np.tril((z + adjoint(z)) @ factor - ct)
        assert_close(
            np.where(np.eye(shape[-1]), residual.real, residual) + 1, np.ones(shape), 200 * np.finfo(dtype).eps
        )


@pytest.mark.parametrize(("shape", "dtype"), [((40, 40), "f8"), ((3, 4, 4), "c16")])
def test_compiled_derivatives_of_cholesky(shape, dtype):
    a = random(shape, dtype) + 2 * shape[-1] * np.eye(shape[-1])
    direction, step = random(shape, dtype, seed=1), 1e-4

    def loss(la, a):
        return (abs(la.cholesky(a) + 0.3) ** 3).sum()

    gradient, slope = tfc.jit(
        lambda a: (tfc.grad(lambda a: loss(linalg, a))(a), tfc.jvp(lambda a: loss(linalg, a), (a,), (direction,))[1])
    )(a)
    expected = (loss(np.linalg, a + step * direction) - loss(np.linalg, a - step * direction)) / (2 * step)
    np.testing.assert_allclose([np.vdot(gradient, direction).real, slope], expected, rtol=1e-7)
