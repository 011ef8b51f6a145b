"""What CUDA code does, as counted by the stand-in for the driver: launches, waits, and traffic to memory."""

import itertools

import numpy as np
import pytest
from support import standin
from test_kernels import assert_close, normal

import tfc

pytestmark = standin.needed
MULTIPROCESSORS = 132


def counted(f, *arrays, **options):
    """Of a warm call with symbolic sizes, on arrays that are on the device."""
    compiled = tfc.jit(f, target="cuda", **({"dynamic": True} if "signature" not in options else {}), **options)
    resident = [tfc.asarray(x).to_device("cuda") for x in arrays]
    assert_close(compiled(*resident), f(*arrays))
    for _ in range(2):  # Results that were read are fetched once more.
        compiled(*resident)
    with standin.counting() as counts:
        compiled(*resident)
    assert (counts.device_allocations, counts.pinned_allocations, counts.empty_launches) == (0, 0, 0)
    return counts


@pytest.mark.parametrize(("arch", "rows"), [("sm_80", 8), (None, 16)])
@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_a_product_is_one_launch_on_tensor_cores(dtype, arch, rows):
    """Without an arch, `jit` takes that of the device, which is an H100's."""
    counts = counted(np.matmul, normal((256, 256), dtype), normal((256, 256), dtype), arch=arch)
    assert (counts.launches, counts.waits) == (1, 1) and counts.bank_conflicts < counts.mma / 20
    assert counts.multiply_adds == 32 * rows * counts.mma == 256**3 * (4 if dtype == "c16" else 1)


@pytest.mark.slow
def test_a_large_product_reuses_what_it_loads():
    a, b = normal((1024, 1024), seed=1), normal((1024, 1024), seed=2)
    compiled = tfc.jit(np.matmul, dynamic=True, target="cuda")
    with standin.counting() as counts:
        product = compiled(a, b)
    assert_close(product, a @ b)
    assert 24 * counts.load_bytes / 8 <= 1024**3


@pytest.mark.parametrize(("m", "n"), [(4, 4), (1, 1), (3, 200)])
def test_a_small_result_splits_its_sum(m, n):
    counts = counted(np.matmul, normal((m, 20_000)), normal((20_000, n)), signature=("f64[m, k]", "f64[k, n]"))
    assert counts.launches == 1 and counts.blocks >= MULTIPROCESSORS


def test_a_batch_of_tiny_products_takes_no_tile_for_each():
    counts = counted(np.matmul, normal((6400, 2, 3)), normal((6400, 3, 2)))
    assert (counts.launches, counts.blocks) == (1, 100)


def test_a_long_sum_fills_the_gpu():
    counts = counted(np.sum, normal(1_000_000))
    assert counts.launches == 1 and counts.blocks >= MULTIPROCESSORS


STREAMING = {
    "elementwise": lambda x: x * x + 1,
    "broadcast": lambda x: x + x[0],
    **{
        f"sum{axes}": lambda x, axes=axes: x.sum(axes)
        for k in (1, 2, 3)
        for axes in itertools.combinations(range(3), k)
    },
    **{f"order{order}": lambda x, order=order: x.transpose(order) * 2 for order in itertools.permutations(range(3))},
}


def sectors_for_each_needed(name, dtype, shapes):
    f, compiled = STREAMING[name], tfc.jit(STREAMING[name], dynamic=True, target="cuda")
    for shape in shapes:
        x = np.rint(normal(shape, dtype))
        with standin.counting() as counts:
            result = compiled(x)
        assert_close(result, f(x), 0)
        # An operand that is broadcast counts each time that it is used.
        yield 32 * counts.sectors / (x.nbytes * (1 + (name == "broadcast")) + f(x).nbytes)


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", STREAMING)
@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_memory_is_read_and_written_in_whole_sectors(name, dtype):
    shapes = [(64, 64, 64), (51, 67, 45), (3, 9001, 5), (9001, 5, 3), (5, 3, 9001)]
    assert max(sectors_for_each_needed(name, dtype, shapes)) <= 1.25


unaligned = pytest.mark.xfail(strict=True, raises=AssertionError, reason="a warp's 128 bytes straddle five sectors")


@pytest.mark.parametrize("name", ["sum(0, 1)", "order(2, 1, 0)"])
@pytest.mark.parametrize("shape", [(64, 40, 72), pytest.param((37, 41, 131), marks=unaligned)], ids=str)
def test_float32_is_too(name, shape):
    assert max(sectors_for_each_needed(name, "f4", [shape])) <= 1.25


def test_the_step_of_the_readme_takes_five_launches():
    step = tfc.value_and_grad(lambda w, x: tfc.mean(tfc.tanh(x @ w) ** 2))
    for n in (5, 500, 50_000):
        counts = counted(step, np.ones(3), normal((n, 3)), signature=("f64[d]", "f64[n, d]"))
        assert counts.launches <= 5 and counts.waits == 1


@pytest.mark.parametrize("f", [np.sort, np.argsort, np.cumsum])
def test_a_short_row_takes_one_launch(f):
    assert [counted(f, normal(size)).launches for size in (3, 2000)] == [1, 1]


def test_nothing_is_launched_for_empty_arrays():
    def f(x):
        return x * 2, np.sort(x), np.cumsum(x, 1), x.sum(1), x @ x.T, x.T + 1

    assert counted(f, np.ones((0, 5)), signature="f64[n, m]").launches == 0


def rotated(x, steps=100):
    return tfc.fori_loop(0, steps, lambda i, y: tfc.sin(y) + y.mean() * 0.1, x)


def halved(x):
    return tfc.while_loop(lambda y: abs(y).max() > 1e-3, lambda y: y * 0.9, x)


def test_a_loop_of_small_steps_is_one_kernel():
    counts = counted(rotated, normal(50))
    assert (counts.launches, counts.waits) == (1, 1)
    matrix = np.linalg.qr(normal((20, 20)))[0]
    assert counted(lambda a: tfc.fori_loop(0, 100, lambda _, y: a @ y, a), matrix).launches == 1


def test_a_loop_over_more_arrays_than_cuda_binds_is_still_one_kernel():
    def f(*xs):
        return tfc.fori_loop(0, 50, lambda _, ys: (*ys[1:], tfc.sin(ys[0])), xs)

    assert counted(f, *normal((20, 3)), signature=("f64[n]",) * 20).launches <= 20 + 3


def test_the_gradient_of_a_loop_of_small_steps_is_two_kernels():
    def loss(w, u, b, xs):
        return tfc.scan(lambda h, x: (tfc.tanh(w @ h + u @ x + b), h.sum()), b, xs)[1].sum()

    arrays = normal((8, 8)) / 4, normal((8, 3)), normal(8), normal((100, 3))
    signature = ("f64[h, h]", "f64[h, d]", "f64[h]", "f64[n, d]")
    assert counted(tfc.grad(loss, argnums=(0, 1, 2)), *arrays, signature=signature).launches <= 15


def test_a_loop_with_a_condition_waits_only_to_learn_that_it_has_ended():
    counts = counted(halved, normal(50))
    assert counts.launches <= 3 and counts.waits <= 2


def test_a_loop_of_large_steps_waits_once():
    counts = counted(lambda x: rotated(x, 6), normal(200_000))
    assert (counts.launches, counts.waits) == (12, 1)


def test_a_loop_of_large_steps_waits_for_each_condition():
    counts = counted(halved, np.full(300_000, 1.3e-3))
    assert counts.waits == 4


def test_a_size_from_data_costs_one_wait():
    assert counted(lambda x: x[x > 0] * 2, normal(500)).waits == 2


def test_the_order_of_threads_changes_no_bit():
    def f(a, b):
        return a @ b, a.sum(), b.sum(0), (1 + a / 99).prod(1), np.sort(a), a.T * 2, rotated(b[:9], 5)

    compiled, arrays = tfc.jit(f, dynamic=True, target="cuda"), (normal((9, 5000)), normal((5000, 7)))
    runs = []
    for order in ("forward", "reverse", 1, 2):
        with standin.order(order):
            runs.append([np.asarray(x).tobytes() for x in compiled(*arrays)])
    assert runs[1:] == runs[:-1]
