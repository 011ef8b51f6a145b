"""SciPy's sparse matrices as arguments, and as constants that a function reads from outside."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
import sparse_ground_state

import tfc

DENSE = np.array([[1.0, 0, 2, 0], [0, 0, 0, 0], [0, -3, 4, 5], [6, 0, 0, 7]])
X = np.array([1.0, -2, 3, 5])
FORMATS = ("csr", "csc", "coo", "bsr", "dia", "dok", "lil")
CLASSES = [getattr(scipy.sparse, f"{format}_{kind}") for format in FORMATS for kind in ("array", "matrix")]
each_class = pytest.mark.parametrize("cls", CLASSES, ids=lambda cls: cls.__name__)


@tfc.jit
def starred(matrix, x):
    return matrix * x if isinstance(matrix, tfc.sparse.csr_array) and scipy.sparse.issparse(matrix) else None


@each_class
def test_every_format_is_an_argument_and_keeps_the_meaning_of_its_star(cls):
    found, expected = starred(cls(DENSE), X), cls(DENSE) * X
    if scipy.sparse.issparse(expected):
        found, expected = found.toarray(), expected.toarray()
    np.testing.assert_array_equal(found, expected)
    assert starred.compile_count <= 2


def test_the_first_compile_serves_other_patterns_and_copies_nothing():
    product = tfc.jit(lambda matrices, x: matrices["a"] @ x)
    for rows in (3, 0, 500):
        matrix, x = scipy.sparse.csr_array(np.tri(rows, 400)), np.arange(400.0)
        np.testing.assert_array_equal(product({"a": matrix}, x), matrix @ x)
    assert product.compile_count == 1
    tracemalloc.start()
    product({"a": matrix}, x)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < matrix.indices.nbytes / 10


@each_class
def test_a_constant_meets_traced_values(cls):
    first, second = cls(DENSE), cls(DENSE.T)

    def uses(g, x):
        products = (
            first @ x,
            x @ first,
            first.dot(x),
            first.T @ x,
            (first + g * second) @ x,
            (first * g - second / g) @ x,
        )
        if isinstance(first, scipy.sparse.spmatrix):
            return *products, first * x, x * first, (g * first) ** 2 * x
        return *products, (first * x) @ x, (x * first) @ x, first.multiply(g) @ x

    values, tangents = tfc.jvp(uses, (2.0, X), (1.0, X))
    slopes = (np.array(uses(2 + 1e-20j, X * (1 + 1e-20j)))).imag * 1e20
    np.testing.assert_allclose(np.array(values), np.array(uses(2.0, X)))
    np.testing.assert_allclose(np.array(tangents), slopes)


def change_entry(matrix):
    matrix[2, 1] = 9


def replace_data(matrix):
    matrix.data = 2 * matrix.data


CHANGES = [
    ("csr", lambda matrix: matrix.data.__setitem__(0, 9)),
    ("csr", lambda matrix: matrix.indices.__setitem__(0, 1)),
    ("csr", replace_data),
    ("csc", change_entry),
    ("coo", lambda matrix: matrix.col.__setitem__(0, 1)),
    ("dia", lambda matrix: matrix.data.__imul__(2)),
    ("dok", change_entry),
    ("lil", change_entry),
    ("tfc", lambda matrix: matrix.data.__setitem__(0, 9)),
    ("tfc", replace_data),
]


@pytest.mark.parametrize(("format", "change"), CHANGES)
def test_a_constant_that_changes_gives_no_stale_result(format, change):
    matrix = tfc.sparse.csr_array(DENSE) if format == "tfc" else scipy.sparse.csr_array(DENSE).asformat(format)
    product = tfc.jit(lambda x: matrix @ x)
    for _ in range(2):
        np.testing.assert_array_equal(product(X), DENSE @ X)
    change(matrix)
    assert not np.array_equal(matrix.toarray(), DENSE)
    np.testing.assert_array_equal(product(X), matrix.toarray() @ X)


def test_a_constant_that_is_used_twice_is_held_once():
    matrix = scipy.sparse.csr_array(np.tri(40))
    traced = tfc.jit(lambda x: matrix @ (matrix @ x)).lower(np.ones(40)).traced
    assert sum(x.size == matrix.nnz for x in traced.captured) == 2


def test_scipys_constructors_take_traced_values():
    pattern, (rows, columns) = scipy.sparse.csr_array(DENSE), np.nonzero(DENSE)

    def products(values):
        matrices = (
            scipy.sparse.csr_array((values, pattern.indices, pattern.indptr), shape=(4, 4)),
            scipy.sparse.coo_matrix((values, (columns, rows))).tocsc(),
            pattern + scipy.sparse.diags(values[:3], 1),
            scipy.sparse.kron(values[0] * scipy.sparse.eye_array(2), DENSE[2:, 2:]),
        )
        return [*(matrix @ X for matrix in matrices), matrices[1] * X]

    values, tangents = tfc.jvp(products, (pattern.data,), (np.ones(7),))
    np.testing.assert_allclose(np.array(values), products(pattern.data))
    np.testing.assert_allclose(np.array(tangents), np.subtract(products(pattern.data + 1), products(pattern.data)))


def test_a_branch_and_a_loop_may_start_from_a_constant():
    first, second = scipy.sparse.csr_array(DENSE), scipy.sparse.coo_array(np.eye(4))

    @tfc.jit
    def product(g, x):
        matrix = first if g > 0 else second
        scaled = first
        while g > 1:
            scaled, g = g * scaled, g - 1
        return (matrix + scaled) @ x

    np.testing.assert_array_equal(product(3.0, X), 7 * DENSE @ X)
    np.testing.assert_array_equal(product(-1.0, X), X + DENSE @ X)


def test_a_sum_that_is_only_multiplied_is_not_merged():
    def powers(first, second, x):
        total = first + x[0] * second
        for _ in range(30):
            x = total @ x
        return x

    matrix = scipy.sparse.csr_array(DENSE)
    assert "tfc.sort_by" not in tfc.jit(powers).lower(matrix, matrix, X).text("tfc")
    assert "tfc.sort_by" in tfc.jit(lambda a, b: a + b).lower(matrix, matrix).text("tfc")


def test_what_tfc_lacks_of_scipy_is_named():
    with pytest.raises(tfc.UnsupportedError, match=r"no version of scipy\.sparse\.triu"):
        tfc.jit(lambda a: scipy.sparse.triu(a))(scipy.sparse.csr_array(DENSE))


@pytest.mark.parametrize("change", [replace_data, lambda matrix: matrix.__imul__(2)])
def test_a_function_changes_tfcs_matrix_and_not_scipys(change):
    compiled, theirs, ours = (
        tfc.jit(lambda a: (change(a), None)[1]),
        scipy.sparse.csc_array(DENSE),
        tfc.sparse.csr_array(DENSE),
    )
    with pytest.raises(tfc.ReadOnlyError, match="SciPy's csc_array"):
        compiled(theirs)
    compiled(ours)
    np.testing.assert_array_equal(theirs.toarray(), DENSE)
    np.testing.assert_array_equal(ours.toarray(), 2 * DENSE)


@pytest.mark.parametrize(
    ("format", "part"), [("csc", "indices"), ("csc", "indptr"), ("bsr", "indices"), ("coo", "row")]
)
def test_corrupt_indices_raise_before_scipy_converts_them(format, part):
    matrix = scipy.sparse.csr_array(DENSE).asformat(format)
    getattr(matrix, part)[1] = 10**9
    with pytest.raises(tfc.IndexingError, match="corrupt"):
        starred(matrix, X)


def test_the_example_finds_the_energy_and_its_slope(capsys):
    sparse_ground_state.main(["--sites", "10", "6"])
    _, ten, six, compiles = capsys.readouterr().out.splitlines()
    assert float(ten.split()[1]) == pytest.approx(-4.258035207283, abs=2e-12)
    for _, energy, _, slope, expectation, _ in (map(float, row.split()) for row in (ten, six)):
        # At the Heisenberg point, each of the three directions has a third of the energy.
        assert [slope, expectation] == pytest.approx([energy / 3] * 2, abs=1e-10)
    assert compiles == "compiles: 1"


BUILT = {
    "eye": lambda a, t: a - t * scipy.sparse.eye_array(a.shape[0], k=1) + scipy.sparse.identity(a.shape[0]),
    "kronsum": lambda a, t: scipy.sparse.kronsum(t * a, scipy.sparse.eye(2, k=-1)),
    "block_array": lambda a, t: scipy.sparse.block_array([[a, t * a.T], [None, -a]], format="csc"),
    "block_diag": lambda a, t: scipy.sparse.block_diag([t * a, np.ones((2, 3))]).asformat("csr"),
    "stacks": lambda a, t: scipy.sparse.vstack([scipy.sparse.hstack([a, t * a]), scipy.sparse.bmat([[a.T, a]])]),
}


@pytest.mark.parametrize("name", BUILT)
def test_a_matrix_is_built_from_others_once_for_every_size(name):
    def looked_at(a, t):
        return (built := BUILT[name](a, t)).toarray(), built.mean()

    compiled = tfc.jit(looked_at)
    for n in (3, 6):
        a = scipy.sparse.random_array((n, n), density=0.5, rng=n, format="csr")
        for found, wanted in zip(compiled(a, 0.5), looked_at(a, 0.5)):
            np.testing.assert_allclose(found, wanted, atol=1e-15)
    assert compiled.compile_count == 1


def test_blocks_that_do_not_fit_are_refused():
    with pytest.raises(tfc.ShapeError, match="the block"):
        tfc.sparse.hstack([np.ones((2, 2)), np.ones((3, 2))])


def test_no_array_stands_for_an_np_matrix():
    with pytest.raises(tfc.UnsupportedError, match=r"np\.matrix"):
        tfc.jit(lambda a: a.todense() * np.ones((2, 2)))(scipy.sparse.csr_matrix(np.eye(2)))
