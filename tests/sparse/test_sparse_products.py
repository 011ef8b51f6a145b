"""The kernels and the derivatives of sparse products. The op table has them in every size and on every target."""

import numpy as np
import pytest
import scipy.sparse
from support.targets import GPU_TARGETS

import tfc
from tfc.sparse import csr_array

RANDOM = np.random.default_rng(0)


def normal(shape, dtype=float):
    real, imag = RANDOM.normal(size=(2, *np.atleast_1d(shape)))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else 3 * real).astype(dtype)


def untidy(rows, columns, mean, dtype=float, index=np.int32):
    """With duplicates, unsorted indices and empty rows."""
    counts = RANDOM.poisson(mean, rows) * (RANDOM.random(rows) < 0.8) * (columns > 0)
    indices, indptr = RANDOM.integers(0, max(columns, 1), counts.sum()), np.append(0, counts.cumsum())
    parts = normal(len(indices), dtype), indices.astype(index), indptr.astype(index)
    return scipy.sparse.csr_array(parts, shape=(rows, columns))


def rows_of(matrix):
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


@tfc.jit(dynamic=True)
def every_kernel(matrix, x, y):
    """Two products, and by a derivative the sampled one."""
    gradient = tfc.vjp(lambda a: a @ x, matrix)[1](y)[0]
    return matrix @ x, y.T @ matrix, matrix @ x[:, -1], gradient.data


@pytest.mark.parametrize(
    ("values", "dtype", "index"),
    [(float, float, np.int32), (np.float32, complex, np.int64), (complex, complex, np.int32)],
)
def test_one_compile_serves_every_matrix(values, dtype, index):
    before = every_kernel.compile_count
    # The largest have several blocks of rows for each thread.
    for rows, columns, mean, width in (
        (5, 7, 2, 1),
        (0, 3, 1, 2),
        (3, 0, 1, 3),
        (9, 1, 0, 4),
        (4001, 300, 9, 31),
        (2, 99, 7e4, 1),
    ):
        matrix, x, y = (
            untidy(rows, columns, mean, values, index),
            normal((columns, width), dtype),
            normal((rows, width), dtype),
        )
        sampled = (y[rows_of(matrix)] * x[matrix.indices].conj()).sum(1)
        wide = matrix.astype(dtype, copy=False) if values is dtype else with_data(matrix, matrix.data.astype(dtype))
        expected = wide @ x, y.T @ wide, wide @ x[:, -1], sampled if values is complex else sampled.real.astype(values)
        for found, wanted in zip(every_kernel(matrix, x, y), expected):
            tolerance = 1e3 * np.finfo(wanted.dtype).eps * abs(wanted).max(initial=0)
            np.testing.assert_allclose(np.asarray(found), wanted, 0, tolerance, strict=True)
    assert every_kernel.compile_count == before + 1


def with_data(matrix, data):
    return scipy.sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def corruptions(matrix):
    """Each is undone after its turn."""
    count, largest = matrix.nnz, np.iinfo(np.int32).max
    bad = [(matrix.indices, i, value) for i in (0, count // 2, count - 1) for value in (-1, matrix.shape[1], largest)]
    bad += [(matrix.indptr, i, value) for i in (1, len(matrix.indptr) // 2) for value in (-1, count + 1, -largest)]
    for array, i, value in [*bad, (matrix.indptr, 0, 1), (matrix.indptr, -1, count + 1), (matrix.indptr, -1, -1)]:
        array[i], old = value, array[i]
        yield matrix
        array[i] = old


KERNELS = {
    "product": lambda matrix, x: matrix @ x,
    "transposed": lambda matrix, x: x @ matrix,
    "sampled": lambda matrix, x: tfc.grad(lambda a: x @ (a @ x))(matrix).data,
}


@pytest.mark.parametrize("name", KERNELS)
def test_corrupt_indices_raise(name):
    compiled = tfc.jit(KERNELS[name], dynamic=True)
    for size in (6, 3000):
        matrix, x = untidy(size, size, 5), normal(size)
        for corrupt in corruptions(matrix):
            with pytest.raises(tfc.IndexingError, match=r"corrupt(.|\n)*test_sparse_products.py"):
                compiled(corrupt, x)
        np.testing.assert_allclose(compiled(matrix, x), KERNELS[name](csr_array(matrix), x), atol=1e-11)


def test_corrupt_indices_raise_outside_jit():
    for corrupt in corruptions(untidy(6, 6, 5)):
        matrix = csr_array(corrupt)
        for use in (lambda a: a @ np.ones(6), csr_array.toarray, csr_array.to_scipy, lambda a: csr_array(a.T)):
            with pytest.raises(tfc.IndexingError, match="corrupt"):
                use(matrix)


@pytest.mark.parametrize("target", GPU_TARGETS)
def test_a_gpu_sums_a_long_row_and_refuses_corrupt_indices(target):
    compiled = tfc.jit(KERNELS["product"], target=target, dynamic=True)
    row, x = scipy.sparse.csr_array(np.ones((1, 70_000))), np.arange(70_000.0)
    assert compiled(row, x).tolist() == [x.sum()]
    for corrupt in corruptions(untidy(6, 6, 5)):
        with pytest.raises(tfc.IndexingError, match="corrupt"):
            compiled(corrupt, x[:6])


@pytest.mark.parametrize(("values", "dtype"), [(float, complex), (complex, float)])
def test_derivatives_of_second_order(values, dtype):
    matrix, x = untidy(4, 5, 2, values), normal(5, dtype)
    tfc.check_grads(lambda a, x: a.T @ tfc.sin(a @ x / 30), (matrix, x), order=2)


def test_a_gradient_has_the_pattern_of_its_matrix():
    matrix, x = untidy(4, 5, 2), normal(5)
    gradient = tfc.grad(lambda a: tfc.sum((a @ x) ** 2) / 2)(matrix)
    assert type(gradient) is csr_array
    assert gradient.shape == matrix.shape
    np.testing.assert_array_equal(gradient.indices, matrix.indices)
    np.testing.assert_array_equal(gradient.indptr, matrix.indptr)
    np.testing.assert_allclose(gradient.data, (matrix @ x)[rows_of(matrix)] * x[matrix.indices])
    np.testing.assert_allclose((matrix - gradient).data, matrix.data - np.asarray(gradient.data))


def test_a_tangent_must_have_the_pattern_of_its_matrix():
    matrix, x = untidy(4, 5, 2), normal(5)
    tangent = with_data(matrix, normal(matrix.nnz))
    _, (product, scaled) = tfc.jvp(lambda a: (a @ x, 2 * a), (matrix,), (tangent,))
    np.testing.assert_allclose(product, tangent @ x)
    np.testing.assert_allclose(scaled.toarray(), 2 * tangent.toarray())
    tangent.indices = 4 - tangent.indices
    with pytest.raises(tfc.ShapeError, match="entries in other places"):
        tfc.jvp(lambda a: a @ x, (matrix,), (tangent,))


def test_an_empty_column_keeps_an_infinite_slope_out():
    matrix = scipy.sparse.csr_array(np.array([[2.0, 0], [4, 0]]))
    assert tfc.grad(lambda x: tfc.sum(matrix @ tfc.sqrt(x)))(np.array([1.0, 0])).tolist() == [3, 0]


def test_vmap_maps_values_vectors_and_patterns():
    matrix = untidy(4, 5, 2)
    data, xs = normal((3, matrix.nnz)), normal((3, 5, 2))
    indices = np.stack([RANDOM.permutation(matrix.indices) for _ in range(3)])

    def product(data, indices, x):
        return csr_array((data, indices, matrix.indptr), shape=(4, 5)) @ x

    def pulled_back(data, indices, x):
        y, pull_back = tfc.vjp(lambda data, x: product(data, indices, x), data, x)
        return y, *pull_back(y)

    def mapped(data, indices, xs):
        inner = tfc.vmap(pulled_back, (0, None, None))
        return (
            tfc.vmap(pulled_back, (None, None, 0))(data[0], indices[0], xs),
            tfc.vmap(inner, (None, 0, 0))(data, indices, xs),
        )

    for of_vectors, of_all in (mapped(data, indices, xs), tfc.jit(mapped)(data, indices, xs)):
        for i, j in np.ndindex(3, 3):
            dense = scipy.sparse.csr_array((data[j], indices[i], matrix.indptr), shape=(4, 5)).toarray()
            y = dense @ xs[i]
            for found, expected in zip(of_all, (y, (y @ xs[i].T)[rows_of(matrix), indices[i]], dense.T @ y)):
                np.testing.assert_allclose(found[i, j], expected, atol=1e-11)
            for found, expected in zip(of_vectors, pulled_back(data[0], indices[0], xs[i])):
                np.testing.assert_allclose(found[i], expected, atol=1e-11)


def test_a_loop_of_products_is_differentiated():
    def powers(matrix, x, steps):
        for _ in range(steps):
            x = matrix @ x / 8
        return x.sum()

    compiled = tfc.jit(tfc.value_and_grad(powers), dynamic=True)
    for size in (5, 12):
        matrix, x = untidy(size, size, 3), normal(size)
        value, gradient = compiled(matrix, x, 20)
        expected, by_element = tfc.value_and_grad(powers)(matrix.toarray(), x, 20)
        assert float(value) == pytest.approx(float(expected))
        np.testing.assert_allclose(gradient.data, by_element[rows_of(matrix), matrix.indices], rtol=1e-9)
    assert compiled.compile_count == 1
