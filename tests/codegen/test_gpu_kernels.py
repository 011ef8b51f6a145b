"""The tiled kernels of the GPUs against NumPy, at sizes on both sides of each tile, chunk and run."""

import itertools
import math

import numpy as np
import pytest
from support.targets import GPU_TARGETS, needs
from test_kernels import assert_close, normal

import tfc

each_gpu = pytest.mark.parametrize("target", GPU_TARGETS)
# Each has its own instruction for a product of float64.
CUDA_ARCHS = [
    pytest.param({"target": "cuda", "arch": arch}, id=arch, marks=needs("cuda")) for arch in ("sm_70", "sm_80", "sm_90")
]


@pytest.mark.sampled(3)
@pytest.mark.parametrize("options", CUDA_ARCHS)
@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_products_with_and_without_tensor_cores(options, dtype):
    def products(a, b):
        return a @ b, np.einsum("km,nk->nm", a.T.conj().copy(), b.T.copy()), a[:5] @ b

    compiled = tfc.jit(products, signature=("[m + 5, k]", "[k, n]"), **options)
    for m, k, n in [(5, 0, 1), (7, 3, 2), (65, 9, 63), (33, 131, 140), (6, 2500, 3)]:
        a, b = normal((m, k), dtype, 1), normal((k, n), dtype, 2)
        assert_close(compiled(a, b), products(a, b), 1e-14)


@pytest.mark.sampled(2)
@needs("cuda")
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_a_product_that_fills_the_gpu_takes_large_tiles(arch):
    compiled = tfc.jit(np.matmul, signature=("f64[b, m, k]", "f64[b, k, n]"), target="cuda", arch=arch)
    assert "tile 128x128" in compiled.lower().text("plan")
    for batch, m, k, n in [(1, 1290, 11, 1283), (25, 257, 5, 260), (24, 257, 5, 260)]:
        a, b = normal((batch, m, k), seed=1), normal((batch, k, n), seed=2)
        assert_close(compiled(a, b), a @ b, 1e-14)


@each_gpu
@pytest.mark.parametrize("dynamic", [False, True])
def test_contractions_of_many_axes(target, dynamic):
    """Their axes are in a constant table, in parameters, or so many that the kernel computes them from the symbols."""
    sizes = dict(zip("abcdefgxyz", (2, 3, 2, 5, 3, 2, 4, 3, 2, 7)))
    subscripts = ["abcdefg,gxeycz->zyxfdba", "adg,gxa->xd", "adbg,bzga->dbz"]
    operands = [[normal([sizes[c] for c in side], "c16") for side in s.split("->")[0].split(",")] for s in subscripts]

    def contractions(operands):
        return [np.einsum(s, a.conj(), b) for s, (a, b) in zip(subscripts, operands)]

    assert_close(tfc.jit(contractions, dynamic=dynamic, target=target)(operands), contractions(operands), 1e-14)


@each_gpu
def test_a_long_sum_of_products_is_split_many_ways(target):
    compiled = tfc.jit(np.matmul, signature=("f64[m, k]", "f64[k, n]"), target=target)
    for m, k, n in [(2, 255, 3), (2, 256, 3), (3, 1153, 2), (2, 8300, 2), (2, 40_001, 3), (70, 1400, 66)]:
        a, b = (np.random.default_rng(k).integers(-9, 9, shape).astype(float) for shape in ((m, k), (k, n)))
        np.testing.assert_array_equal(compiled(a, b), a @ b)


SHAPES = [
    (1, 1, 1),
    (0, 3, 2),
    (3, 0, 2),
    (5, 7, 3),
    (2, 3, 9001),
    (9001, 2, 3),
    (3, 9001, 2),
    (33, 65, 31),
    (260, 3, 130),
]


@pytest.mark.sampled(3)
@each_gpu
@pytest.mark.parametrize("dtype", ["f8", "c16", "i4"])
def test_sums_over_any_axes(target, dtype):
    """Of small integers, so that each term shows in the result, whatever the order."""

    def sums(x):
        return [x.sum(axes) for count in (1, 2, 3) for axes in itertools.combinations(range(3), count)]

    compiled = tfc.jit(sums, signature="[a, b, c]", target=target)
    for shape in SHAPES:
        x = np.rint(9 * normal(shape, "c16" if dtype == "c16" else "f8")).astype(dtype)
        assert_close(compiled(x), sums(x), 0)


@each_gpu
def test_other_reductions_and_what_follows_them(target):
    def reductions(x):
        follows = np.sqrt((x * x).sum(0)) + x[0], (x.T - x.mean()).max(1), x.min((0, 2)) * 2
        return *follows, (1 + x / 99).prod((0, 1)), (x > 3).any(2), x.argmax(1)

    compiled = tfc.jit(reductions, signature="f64[a + 1, b + 1, c + 1]", target=target)
    for shape in filter(all, SHAPES):
        assert_close(compiled(x := normal(shape)), reductions(x))


@each_gpu
def test_a_long_sum_is_about_as_exact_as_numpys(target):
    x = np.random.default_rng(0).uniform(size=1_000_000)
    total = tfc.jit(np.sum, dynamic=True, target=target)
    assert float(total(x)) == pytest.approx(math.fsum(x), rel=4e-16)
    assert float(total(single := x.astype("f4"))) == pytest.approx(math.fsum(single), rel=4e-7)


@pytest.mark.sampled(3)
@each_gpu
@pytest.mark.parametrize("dtype", ["f8", "c16", "i1"])
def test_permutations_in_tiles(target, dtype):
    def permuted(x):
        return [x.transpose(order) + x.dtype.type(1) for order in itertools.permutations(range(3))], x.T - x.T[::-1]

    compiled = tfc.jit(permuted, signature="[a, b, c]", target=target)
    for shape in SHAPES:
        x = (9 * normal(shape, "c16" if dtype == "c16" else "f8")).astype(dtype)
        assert_close(compiled(x), permuted(x), 0)


@each_gpu
def test_sorts_are_stable_across_runs(target):
    compiled = tfc.jit(lambda x: [np.argsort(x, axis, stable=True) for axis in (0, 1)], dynamic=True, target=target)
    for shape in [(2, 3), (683, 3), (2047, 2), (2, 2048), (2049, 2), (2, 4097), (9000, 2), (45, 100)]:
        x = np.rint(5 * normal(shape))
        x[x == 3] = np.nan
        assert_close(compiled(x), [np.argsort(x, axis, stable=True) for axis in (0, 1)], 0)


@each_gpu
@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_batches_of_products_on_both_sides_of_small(target, dtype):
    def products(a, b):
        return a @ b.conj(), np.einsum("zmk,zkn->nzm", a.conj()[::-1], b)

    compiled = tfc.jit(products, signature=("[z, m, k]", "[z, k, n]"), target=target)
    for z, m, k, n in [(700, 2, 3, 2), (3, 16, 64, 16), (3, 16, 65, 16), (3, 17, 5, 16), (2, 3, 300, 2), (2, 3, 0, 2)]:
        a, b = normal((z, m, k), dtype, 1), normal((z, k, n), dtype, 2)
        assert_close(compiled(a, b), products(a, b), 20 * np.finfo(dtype).eps)


@each_gpu
def test_a_long_cumprod_carries_infinities_and_zeros_across_chunks(target):
    def f(x):
        return np.cumprod(x), tfc.grad(lambda x: np.cumprod(x)[-1])(x)

    compiled, on_cpu = (tfc.jit(f, dynamic=True, target=each) for each in (target, "cpu"))
    cases = [
        {3000: np.inf},
        {3000: -0.0},
        {3000: np.nan},
        {5: 0, 9: np.inf},
        {5: 0, 3000: np.inf},
        {2500: np.inf, 3000: 0},
    ]
    for special in [*cases, {5: -np.inf, 4500: -2}]:
        x = np.ones(6200)
        x[list(special)] = list(special.values())
        with np.errstate(invalid="ignore"):
            expected = np.cumprod(x)
        found, slope = map(np.asarray, compiled(x))
        np.testing.assert_array_equal(found, expected)
        np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[expected == 0]))
        np.testing.assert_array_equal(slope, on_cpu(x)[1])
