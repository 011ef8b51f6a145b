"""tfc's sparse matrices against SciPy's and against dense ones."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse

import tfc
from tfc.sparse import csc_array, csr_array

DENSE = np.array([[1.0, 0, 2, 0], [0, 0, 0, 0], [0, -3, 4, 5]])
# Row 0 has a duplicate, row 1 is empty, and row 2 descends.
PARTS = np.array([0.25, 2, 0.75, 5, 4, -3]), np.array([0, 2, 0, 3, 2, 1]), np.array([0, 3, 3, 6])
OTHER = scipy.sparse.csr_array(np.array([[0, 1j, 1, 0], [2, 0, 0, 0], [0, 3, 0, 0]]))
X = np.arange(8.0).reshape(4, 2) - 3


def dense(x):
    return np.asarray(x.toarray() if tfc.sparse.issparse(x) else x)


def assert_same(found, expected):
    assert tfc.sparse.issparse(found) == tfc.sparse.issparse(expected)
    np.testing.assert_allclose(dense(found), dense(expected), rtol=1e-14, strict=True)


FORMS = {
    "dense": lambda make: make(DENSE),
    "list": lambda make: make([[1, 0], [0, 2]], dtype=float),
    "scipy": lambda make: make(scipy.sparse.coo_matrix(DENSE)),
    "shape": lambda make: make((2, 3), dtype=np.float32),
    "parts": lambda make: make(PARTS),
    "entries": lambda make: make(([1, 2, 3, 0], ([2, 0, 2, 1], [1, 3, 1, 0]))),
    "wider entries": lambda make: make(([1.0, 2.0], np.array([[1, 0], [0, 0]])), shape=(3, 5)),
    "no entries": lambda make: make(([], ([], [])), shape=(2, 0)),
}


@pytest.mark.parametrize("name", ["csr_array", "csc_array"])
@pytest.mark.parametrize("form", FORMS)
def test_a_constructor_stores_what_scipys_does(form, name):
    found, expected = (FORMS[form](getattr(module, name)) for module in (tfc.sparse, scipy.sparse))
    for attribute in ("shape", "nnz", "dtype", "format", "ndim"):
        assert getattr(found, attribute) == getattr(expected, attribute)
    for matrix in (found, found.to_scipy(), pickle.loads(pickle.dumps(found)), copy.deepcopy(found)):
        for part in ("data", "indices", "indptr"):
            np.testing.assert_array_equal(getattr(matrix, part), getattr(expected, part))


OPERATIONS = {
    "products": lambda a, b: [a @ X, a @ X[:, 0], a.dot(X * 1j), b @ X, X.T @ a.T, X[:3, 0] @ a, a.T @ X[:3]],
    "transposes": lambda a, b: [a.T, b.conj().T, a.transpose().tocsr(), a.tocsc(), b.real, b.imag, a.copy()],
    "scaling": lambda a, b: [2 * a, a * 1j, np.float64(3) * b, a / 4, -b, a.dot(2), a.astype(int), a.astype(complex)],
    "sums": lambda a, b: [a + b, a - b, b.T - a.T, a + a, sum([a, b, a]), a + DENSE, DENSE - b, a.tocsc() + b],
    "of sums": lambda a, b: [(a + b) @ X, X[:3].T @ (a - 2 * b), (a + b).T.conj() / 2, abs(a + b), (a + b).diagonal()],
    "elements": lambda a, b: [
        abs(a),
        a**2,
        a.power(3),
        a * DENSE,
        a.multiply(X[:, 0]),
        a.T * X[:, :1],
        a / (1 + DENSE**2),
    ],
    "of two": lambda a, b: [a @ b.T, a.T @ b, a * b, b.multiply(a), a.T * b.T],
    "reductions": lambda a, b: [a.sum(), a.sum(0), b.sum(axis=-1), a.T.sum(1), a.trace(), b.trace(1)],
    "diagonals": lambda a, b: [each.diagonal(k) for each in (a, a.T) for k in (-4, -1, 0, 2)],
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_operations_agree_with_scipy(name):
    expected = OPERATIONS[name](scipy.sparse.csr_array(PARTS, copy=True), OTHER)
    matrix = csr_array(PARTS)
    at_once = OPERATIONS[name](matrix, csr_array(OTHER))
    traced = tfc.vjp(lambda a: OPERATIONS[name](a, OTHER), matrix)[0]
    for found in (at_once, traced):
        for x, y in zip(found, expected, strict=True):
            assert_same(x, y)
    np.testing.assert_array_equal(matrix.data, PARTS[0])


def test_patterns_are_built_and_merged_by_compiled_code_for_every_size():
    def build(a, b, values):
        total = a + tfc.sparse.diags_array(values, shape=a.shape) + b
        return total, total.diagonal(1), a.T @ b

    compiled = tfc.jit(build, dynamic=True)
    for rows, columns in ((3, 4), (30, 17), (0, 2)):
        a, b = (scipy.sparse.csr_array(np.random.default_rng(i).poisson(0.3, (rows, columns)) * 1.0) for i in (0, 1))
        values = np.arange(1.0, min(rows, columns) + 1)
        total, diagonal, product = compiled(a, b, values)
        expected = dense(a + b) + np.eye(rows, len(values)) * values @ np.eye(len(values), columns)
        np.testing.assert_array_equal(total.toarray(), expected)
        assert total.nnz == np.count_nonzero(expected)
        np.testing.assert_array_equal(diagonal, expected.diagonal(1))
        assert_same(product, a.T @ b)
    assert compiled.compile_count == 1


def test_diagonals_and_kronecker_products_agree_with_scipy():
    calls = (
        lambda module: module.diags_array(X[:, 0]),
        lambda module: module.diags_array([X[:, 0], X[1:, 1]], offsets=[-1, 2], format="csc"),
        lambda module: module.diags_array([1.0, -2, 1], offsets=[-1, 0, 1], shape=(3, 5)),
        lambda module: module.kron(OTHER, DENSE),
        lambda module: module.kron(X, OTHER.T),
    )
    for call in calls:
        assert_same(call(tfc.sparse), call(scipy.sparse))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint32, np.float32, np.complex64])
def test_a_product_promotes_as_numpy_does(dtype):
    matrix = abs(DENSE).astype(dtype)
    for x in (abs(X).astype(dtype), X, X > 0):
        assert_same(csr_array(matrix) @ x, matrix @ x)


def test_a_stack_is_multiplied_as_by_matmul():
    stack = np.arange(24.0).reshape(2, 4, 3)
    assert_same(csr_array(PARTS) @ stack, DENSE @ stack)
    assert_same(stack @ csr_array(PARTS), stack @ DENSE)


def test_changes_reach_the_transpose_and_no_other_matrix():
    matrix = csr_array(PARTS)
    transpose, others = matrix.T, [matrix.copy(), 1 * matrix, matrix + 0 * OTHER.real, csr_array(matrix, copy=True)]
    matrix *= 4
    matrix.data /= 2
    np.testing.assert_array_equal(transpose.toarray(), 2 * DENSE.T)
    for other in others:
        np.testing.assert_array_equal(other.toarray(), DENSE)


def test_tree_functions_see_only_the_values():
    matrix = scipy.sparse.csr_array(PARTS)
    gradient = tfc.grad(lambda tree: (tree["a"] @ X).sum())({"a": matrix})
    assert [x.shape for x in tfc.tree.leaves(gradient)] == [(6,)]
    for trees in (({"a": matrix}, gradient), (gradient, {"a": matrix})):
        total = tfc.tree.map(lambda x, y: x + y, *trees)["a"]
        np.testing.assert_array_equal(total.data, PARTS[0] + X.sum(1)[PARTS[1]])
        np.testing.assert_array_equal(total.indices, PARTS[1])
    with pytest.raises(tfc.ShapeError):
        tfc.tree.map(lambda x, y: x + y, matrix, csr_array((PARTS[0], PARTS[1][::-1], PARTS[2])))


BAD_CALLS = [
    (lambda: csr_array(np.ones(3)), tfc.ShapeError, "two axes"),
    (lambda: csr_array(scipy.sparse.coo_array(np.ones(3))), tfc.ShapeError, "two axes"),
    (lambda: csr_array(DENSE, shape=(4, 3)), tfc.ShapeError, "is given the shape"),
    (lambda: csr_array((1, 2, 3, 4)), tfc.ArgumentError, "describes no sparse matrix"),
    (lambda: csr_array(PARTS, shape=(3, 3)), tfc.IndexingError, "corrupt"),
    (lambda: csc_array(PARTS, shape=(3, 4)), tfc.ShapeError, "one element more"),
    (lambda: csr_array((PARTS[0][1:], *PARTS[1:])), tfc.ShapeError, "has the values"),
    (lambda: csr_array((PARTS[0], PARTS[0], PARTS[2])), tfc.DTypeError, "are integers"),
    (lambda: csr_array(([1.0], ([-1], [0]))), tfc.IndexingError, "outside its shape"),
    (lambda: csr_array(([1.0], ([0, 1], [0]))), tfc.ShapeError, "a row and a column for each"),
    (lambda: csr_array(PARTS) @ np.ones(3), tfc.ShapeError, "does not match a sparse matrix of 3 by 4"),
    (lambda: csr_array(PARTS) @ 2.0, tfc.ShapeError, "scalar"),
    (lambda: csr_array(PARTS) @ OTHER, tfc.ShapeError, "do not match"),
    (lambda: csr_array(PARTS) + OTHER.T, tfc.ShapeError, "cannot be added"),
    (lambda: csr_array(PARTS) + 1, tfc.UnsupportedError, "not sparse"),
    (lambda: csr_array(PARTS) ** 0, tfc.UnsupportedError, "positive number"),
    (lambda: csr_array(PARTS)[0], tfc.UnsupportedError, "does not index"),
    (lambda: csr_array(PARTS) == OTHER, tfc.UnsupportedError, "does not compare"),
    (lambda: tfc.sin(csr_array(PARTS)), tfc.DTypeError, "toarray"),
    (lambda: tfc.sparse.diags_array([[1.0]], offsets=[0, 1]), tfc.ArgumentError, "1 diagonals"),
    (lambda: tfc.sparse.diags_array([1.0, 2.0], shape=(3, 3)), tfc.ShapeError, "has 3 elements"),
]


@pytest.mark.parametrize(("call", "error", "match"), BAD_CALLS)
def test_a_bad_call_is_refused(call, error, match):
    with pytest.raises(error, match=match):
        call()
