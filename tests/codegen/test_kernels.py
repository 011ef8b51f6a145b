"""The kernels themselves, on every back end: fusion, layouts, blocks, tails and long loops, against NumPy."""

import itertools
import re

import numpy as np
import pytest
from support import random_programs
from support.random_statements import KERNELS
from support.targets import BACK_ENDS

import tfc
from tfc.frontend.core.pytrees import flatten

each_back_end = pytest.mark.parametrize("options", BACK_ENDS)


def normal(shape, dtype="f8", seed=0):
    real, imag = np.random.default_rng(seed).normal(size=(2, *np.atleast_1d(shape)))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def assert_close(found, expected, tolerance=1e-12):
    for x, y in zip(*(map(np.asarray, flatten(tree)[0]) for tree in (found, expected)), strict=True):
        assert (x.shape, x.dtype) == (y.shape, y.dtype)
        np.testing.assert_allclose(x, y, rtol=0, atol=tolerance * (1 + np.abs(y).max(initial=0)))


@pytest.mark.slow
@each_back_end
@pytest.mark.parametrize(
    ("seed", "dtype", "mode"),
    [
        (0, "f8", {"dynamic": False}),
        (1, "c16", {"signature": random_programs.SIGNATURE}),
        (2, "f4", {"dynamic": True}),
    ],
    ids=["static", "named", "stretching"],
)
def test_random_programs_and_their_gradients(options, seed, dtype, mode):
    sizes = [(9, 34), (37, 5), (1, 1), (0, 3), (2, 0)] if seed else [(9, 34)]
    inputs = [random_programs.arguments(n, m, dtype) for n, m in sizes]
    programs = [(random_programs.write(10 * seed + i, inputs, [KERNELS], length=8), "grad") for i in range(3)]
    assert random_programs.check(programs, inputs, mode | options).compile_count == 1


@pytest.mark.sampled(11)
@each_back_end
@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "c16"])
def test_products_across_the_edges_of_blocks(options, dtype):
    def products(a, b):
        return a @ b, (b.T @ a.conj().T).T, a.conj()[::-1] @ b.conj()[:, ::2], a[:, ::-1] @ b

    compiled = tfc.jit(products, signature=("[m, k]", "[k, n]"), **options)
    small = [(1, 1, 1), (7, 0, 5), (0, 4, 3)]
    for m, k, n in [*small, (9, 257, 25), (530, 33, 49), (13, 130, 1030), (67, 290, 530), (3, 4500, 2)]:
        a, b = normal((m, k), dtype, 1), normal((k, n), dtype, 2)
        assert_close(compiled(a, b), products(a, b), 100 * np.finfo(dtype).eps)


@each_back_end
def test_contractions_read_and_write_any_layout(options):
    sizes = {"b": 3, "i": 5, "j": 9, "k": 4, "l": 7, "x": 6, "y": 11}
    orders = np.random.default_rng(0)
    subscripts = [
        "{},{}->{}".format(*("".join(orders.permutation(list(t))) for t in ("bijkl", "bklxy", "bijxy")))
        for _ in range(12)
    ]
    pairs = [[normal([sizes[label] for label in term]) for term in each[:11].split(",")] for each in subscripts]

    def contractions(pairs):
        return [np.einsum(each, *pair) for each, pair in zip(subscripts, pairs)]

    assert_close(tfc.jit(contractions, **options)(pairs), contractions(pairs))


@pytest.mark.sampled(4)
@each_back_end
def test_permutations_of_high_rank(options):
    x = normal((2, 3, 2, 5, 3, 2, 4, 3, 2, 3))
    orders = [np.random.default_rng(seed).permutation(x.ndim).tolist() for seed in range(4)]
    for dynamic in (False, True):
        found = tfc.jit(lambda x: [x.transpose(order) for order in orders], dynamic=dynamic, **options)(x)
        assert_close(found, [x.transpose(order) for order in orders], 0)


@pytest.mark.slow
@each_back_end
def test_long_loops_are_not_cut_short(options):
    """lavapipe ends a shader's loops after 65535 iterations, with no error."""

    def long(x, counts):
        small = counts % 3 + 1
        loopy = np.fmod(x * 1e200, 3.0), small**small
        sums = [x.sum(), x @ x, x.argmax(), *(y.sum() for y in loopy), np.cumsum(counts), np.cumsum(loopy[1])]
        return sums, np.cumprod(1 + x / 1e4), np.sort(x), np.argsort(counts, kind="stable")

    def backward(x):
        return tfc.grad(lambda x: (np.cumprod(1 + x / 1e4) * x).sum())(x)

    compiled = tfc.jit(lambda x, counts: (long(x, counts), backward(x)), signature=("f64[n]", "i64[n]"), **options)
    for n in (1, 2, 2048, 2049, 200_001):
        x, counts = normal(n), np.random.default_rng(n).integers(0, 50, n)
        assert_close(compiled(x, counts), (long(x, counts), backward(x)), 1e-10)


@each_back_end
def test_more_elements_than_one_row_of_workgroups(options):
    x = np.arange(2**21 + 2**19 + 3, dtype=np.int32)
    assert_close(tfc.jit(lambda x: x[::-1] + 1, **options)(x), x[::-1] + 1, 0)


@pytest.mark.sampled(5)
@each_back_end
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_arithmetic_is_ieee(options, dtype):
    """Nothing is fused, reassociated or flushed, so these have NumPy's very bits."""

    def formulas(x, y):
        products = [x * 0, x * y - y * x, x * x - y, (x > 0) * y, x * 0.5]
        return [*products, x + 0.0, 0 - x, x - x, (x + y) - y, x / x, 0 / x, x / y, np.sqrt(x), np.where(x < y, x, y)]

    tiny = np.finfo(dtype).smallest_subnormal
    values = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1, 0.1, -2.7, 1e20, 6 * tiny], dtype)
    x, y = np.array(list(itertools.product(values, values))).T
    with np.errstate(all="ignore"):
        expected = formulas(x, y)
    for found, wanted in zip(map(np.asarray, tfc.jit(formulas, **options)(x, y)), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)
        np.testing.assert_array_equal(np.signbit(found[wanted == 0]), np.signbit(wanted[wanted == 0]))


def test_worker_threads_keep_denormals():
    x = np.full(1 << 20, 5e-324)
    np.testing.assert_array_equal(tfc.jit(lambda x: x * 3)(x), x * 3)


def test_float32_sums_do_not_drift():
    x = np.full(1 << 22, 0.1, np.float32)
    assert float(tfc.jit(tfc.sum)(x)) == pytest.approx(x.sum(dtype=np.float64), rel=1e-7)


def test_kernels_are_shared_between_sizes():
    """Compile time follows the distinct kernels, so a chain of products of different sizes must have one."""
    matrices = [np.ones((40 + i, 41 + i)) for i in range(30)]
    text = (
        tfc.jit(lambda ms: tfc.einsum(*(x for i, m in enumerate(ms) for x in (m, [i, i + 1]))))
        .lower(matrices)
        .text("iree")
    )
    assert (text.count("stream.cmd.dispatch"), len(re.findall(r"llvm.func internal @routine_[0-9a-f]+\(", text))) == (
        29,
        1,
    )


def test_kernels_are_shared_between_coefficients():
    def chain(x, w):
        for i in range(20):
            x = np.sin(x @ w) / (3 + i) + (0.1 + 0.3j) * (i + 1) * x / 4
        return x

    x, w = normal((8, 8), "c16"), normal((8, 8), "c16", 1) / 8
    assert tfc.jit(chain).lower(x, w).text("iree").count("stream.executable.export") < 10
    assert_close(tfc.jit(chain)(x, w), chain(x, w))


def test_a_value_is_overwritten_only_by_its_last_reader():
    def last(x):
        return np.exp(x @ x) + x

    def others(x):
        y, z, w, v = (x @ (x + i) for i in range(4))
        return y + y.T, z - z[::-1], (w + 1) @ x, w.reshape(-1)[1:] * 2, np.tanh(v), v[0]

    x = normal((37, 37)) / 9
    assert tfc.jit(last).lower(x).text("plan").count("workspace") == 0
    assert_close(tfc.jit(lambda x: (last(x), others(x)), signature=("[n, n]",))(x), (last(x), others(x)))


def test_an_elementwise_chain_and_its_sum_are_one_pass():
    x = np.ones((50, 200))
    assert (
        tfc.jit(lambda x: (np.tanh(x) * np.exp(-x * x)).T[::2].sum(1))
        .lower(x)
        .text("iree")
        .count("stream.cmd.dispatch")
        == 1
    )


@pytest.mark.sampled(4)
@each_back_end
def test_many_inputs_and_long_chains_are_split_into_kernels(options):
    arrays = [normal(17, seed=i) for i in range(70)]

    def f(arrays):
        x = sum(arrays)
        for _ in range(60):
            x = np.sin(x) + x[::-1] / 2
        return x, np.stack(arrays)

    assert_close(tfc.jit(f, **options)(arrays), f(arrays), 1e-9)


@pytest.mark.slow
@each_back_end
def test_permutations_of_many_axes(options):
    def permuted(arrays):
        return [[x.transpose(axes), x[1:, ::-1].transpose(axes), np.pad(x.T, 1)] for x, axes in zip(arrays, orders)]

    random = np.random.default_rng(0)
    kinds = [("c16", (3, 2, 5, 2, 3, 2, 4)), ("f8", (301, 7, 41)), ("f2", (2,) * 9), ("?", (5, 3, 9, 11))]
    orders = [(4, 6, 0, 2, 5, 1, 3), (2, 1, 0), (3, 8, 1, 5, 0, 7, 2, 6, 4), (2, 0, 3, 1)]
    compiled = tfc.jit(permuted, dynamic=True, **options)
    for change in (0, 1, -1, -2):
        arrays = [random.integers(0, 2000, np.add(shape, change)) for _, shape in kinds]
        arrays = [
            (x % 2 if dtype == "?" else x + 1j / (1 + x) if dtype == "c16" else x).astype(dtype)
            for x, (dtype, _) in zip(arrays, kinds)
        ]
        assert_close(compiled(arrays), permuted(arrays), 0)
