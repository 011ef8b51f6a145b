"""What a call on a GPU asks of the driver: its allocations, its waits and its transfers."""

import gc
import threading
import time

import numpy as np
import pytest
from support import driver_calls, standin
from support.targets import GPU_TARGETS, needs

import tfc
from tfc.runtime import cuda_cache
from tfc.runtime.gpu import GpuQueue, size_class
from tfc.runtime.vulkan import VulkanQueue

W, X = np.array([0.1, 0.2, 0.3]), np.linspace(0, 1, 3000).reshape(1000, 3)
MIB = 1 << 20


def loss(w, x):
    return np.mean(np.tanh(x @ w) ** 2)


step = tfc.jit(tfc.value_and_grad(loss), signature=("f64[d]", "f64[n, d]"), target="cuda")
ends = tfc.jit(lambda x: x[0] + x[-1], signature="f64[n]", target="cuda")
filled = tfc.jit(lambda x, y: x[:, None] + y, signature=("f64[m]", "f64[n]"), target="cuda")


@pytest.fixture(autouse=True)
def empty_cache():
    gc.collect()
    tfc.release_memory()


def warm_counts(call, warm_up=None):
    for each in warm_up or [call, call]:
        each()
        time.sleep(0.05)  # IREE's thread lets go of a call's buffers a moment after it has reported the end.
    with standin.counting() as counts:
        call()
    return counts


def allocations(counts):
    return counts.device_allocations, counts.pinned_allocations


def doubles_read(counts):
    """The host also reads the byte of each check."""
    return counts.device_to_host_bytes // 8


def take_and_drop(mebibytes):
    filled(np.ones(mebibytes), np.ones(MIB // 8))


@standin.needed
@pytest.mark.parametrize("place", [np.asarray, lambda x: tfc.asarray(x, device="cuda")], ids=["numpy", "resident"])
def test_a_warm_call_allocates_nothing_and_waits_once(place):
    w, x = place(W), place(X)
    counts = warm_counts(lambda: step(w, x))
    assert (allocations(counts), counts.waits, doubles_read(counts)) == ((0, 0), 1, 0)


@standin.needed
def test_results_that_were_read_last_time_come_within_the_one_wait():
    def call():
        value, gradient = step(W, X)
        np.testing.assert_allclose(float(value), loss(W, X), rtol=1e-13)
        np.testing.assert_allclose(gradient, tfc.grad(loss)(W, X), rtol=1e-13)

    counts = warm_counts(call)
    assert (allocations(counts), counts.waits, doubles_read(counts)) == ((0, 0), 1, 4)


@standin.needed
def test_a_result_that_is_not_read_stays_on_the_device():
    both, first = (lambda: [x.tolist() for x in step(W, X)]), (lambda: [x.tolist() for x in step(W, X)[:1]])
    assert doubles_read(warm_counts(first, [both, first])) == 1


@pytest.mark.parametrize("target", GPU_TARGETS)
def test_results_of_any_size_and_dtype_are_right_when_they_are_fetched_early(target):
    def many(x):
        return x > 2, x * 1j, x[:0], x.astype("i1")[:3], x + 1, x[x > 2], *(x[:1] + i for i in range(60))

    f = tfc.jit(many, signature="f64[n]", target=target)
    for n in (5, 7, 50_000, 70_000, 140_000, 4):
        x = np.arange(n) % 5.0
        for found, expected in zip(f(x), many(x), strict=True):
            np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


@standin.needed
def test_arguments_whose_sizes_vary_reuse_their_buffers():
    counts = warm_counts(
        lambda: [ends(np.ones(n)).item() for n in range(3900, 4090)], [lambda: ends(np.ones(4000)).item()]
    )
    # A call that starts before IREE's thread has let go takes a second argument, result and staging buffer.
    assert sum(allocations(counts)) <= 3


@standin.needed
def test_temporaries_and_results_whose_sizes_vary_reuse_their_buffers():
    counts = warm_counts(lambda: filled(W, np.ones(1001)), [lambda: filled(W, np.ones(1000))])
    assert allocations(counts) == (0, 0)


def test_a_size_class_adds_at_most_an_eighth():
    sizes = [*range(512, 5000), 10**9, 2**40 + 1]
    assert all(size <= size_class(size) <= size * 9 / 8 for size in sizes)
    assert len(set(map(size_class, range(4097, 8193)))) == 8
    assert size_class(0) > 0


@standin.needed
def test_results_are_not_read_from_write_combined_memory():
    x = tfc.asarray(X, device="cuda")
    with standin.counting() as counts:
        np.testing.assert_array_equal(x, X)
    assert (counts.pinned_allocations, counts.write_combined_allocations) == (1, 0)


@needs("cuda")
@pytest.mark.parametrize(("is_old", "order"), [(False, "cuCtxWaitEvent"), (True, "cuStreamSynchronize")])
def test_kernels_follow_the_uploads(is_old, order):
    with driver_calls.recorded(is_old) as names:
        value, _ = step(W, X)
    assert names == ["cuMemcpyHtoDAsync", "cuMemcpyHtoDAsync", "cuEventRecord", order]
    np.testing.assert_allclose(float(value), loss(W, X), rtol=1e-13)


@standin.needed
def test_a_call_of_the_host_fetches_its_operands_in_one_wait_and_returns_its_results_in_none():
    queue, arrays = tfc.devices("cuda")[0].gpu_queue(), [W, X.T, np.array([True, False]), np.ones((0, 2))]
    counts = warm_counts(lambda: queue.write(arrays))
    assert (allocations(counts), counts.waits) == ((0, 0), 0)
    views, dtypes = queue.write(arrays), [x.dtype for x in arrays]
    counts = warm_counts(lambda: queue.read(views, dtypes))
    assert (allocations(counts), counts.waits) == ((0, 0), 1)
    for found, expected in zip(queue.read(views, dtypes), arrays, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)


@standin.needed
def test_release_memory_empties_the_cache():
    with standin.counting() as kept:
        take_and_drop(8)
    with standin.counting() as released:
        tfc.release_memory()
    assert kept.device_bytes == -released.device_bytes >= 8 * MIB


@standin.needed
def test_the_cache_has_a_cap_that_arrays_in_use_do_not_count_against(monkeypatch):
    monkeypatch.setattr(tfc.devices("cuda")[0].gpu_queue()._ledger, "_cap", 4 * MIB)
    alive = [tfc.asarray(np.ones(MIB // 8), device="cuda") for _ in range(8)]
    assert allocations(warm_counts(lambda: take_and_drop(1))) == (0, 0)
    start = standin.totals().device_bytes
    del alive
    ends(W)
    assert standin.totals().device_bytes < start - 7 * MIB


@standin.needed
def test_pinned_memory_has_a_cap(monkeypatch):
    def read():
        return np.asarray(tfc.asarray(np.ones(MIB // 4), device="cuda"))

    assert warm_counts(read).pinned_allocations == 0
    monkeypatch.setattr(cuda_cache, "MAX_PINNED_BYTES", MIB)
    assert warm_counts(read).pinned_allocations == 1


@standin.needed
@pytest.mark.parametrize(
    "make", [lambda: filled(np.ones(6), np.ones(MIB // 8)), lambda: tfc.full(MIB - 9, 2.0, device="cuda")]
)
def test_the_cache_is_emptied_when_memory_runs_out(make):
    with standin.memory_limit(standin.totals().device_bytes + 10 * MIB):
        take_and_drop(7)
        assert np.all(np.asarray(make()) == 2)


@standin.needed
def test_memory_that_runs_out_for_good_is_an_error_and_the_function_works_again():
    with standin.memory_limit(standin.totals().device_bytes + 4 * MIB):
        for action in (lambda: take_and_drop(8), lambda: ends(np.ones(MIB))):
            with pytest.raises(tfc.AllocationError, match="OUT_OF_MEMORY"):
                action()
        np.testing.assert_array_equal(filled(W, W), W[:, None] + W)


@standin.needed
def test_what_another_thread_drops_is_freed():
    start = standin.totals().device_bytes
    things = [tfc.asarray(X, device="cuda"), tfc.jit(lambda x: x * np.array([1.0, 7.0, 2.0]), target="cuda")]
    assert "@tfc.constants" in things[1].lower(W).text("iree")
    np.testing.assert_array_equal(things[1](W), W * [1, 7, 2])
    thread = threading.Thread(target=lambda: (things.clear(), gc.collect()))
    thread.start()
    thread.join()
    tfc.release_memory()
    assert standin.totals().device_bytes == start


@standin.needed
def test_nothing_is_freed_while_another_thread_may_allocate(monkeypatch):
    """IREE frees each cached buffer twice."""
    monkeypatch.setattr(cuda_cache, "_PATIENCE_SECONDS", 0.05)
    is_inside, may_leave = threading.Event(), threading.Event()

    def stay():
        with tfc.devices("cuda")[0].gpu_queue().entered():
            is_inside.set()
            may_leave.wait(60)

    take_and_drop(8)
    (thread := threading.Thread(target=stay)).start()
    is_inside.wait(60)
    with standin.counting() as meanwhile:
        tfc.release_memory()
    may_leave.set()
    thread.join()
    with standin.counting() as afterwards:
        ends(W)
    assert meanwhile.frees == 0
    assert afterwards.device_bytes < -7 * MIB


@pytest.mark.parametrize("target", GPU_TARGETS)
def test_results_that_are_kept_survive_the_reuse_of_memory(target):
    f = tfc.jit(lambda x: (x + 1, x.sum()), signature="f64[n]", target=target)
    kept = []
    for i in range(40):
        results = f(np.full(100 + i % 3, float(i)))
        assert results[i % 2].ravel()[0] == [i + 1, i * (100 + i % 3)][i % 2]
        kept.append(results[1 - i % 2])
        if i == 20:
            tfc.release_memory()
    assert [x.ravel()[-1].item() for x in kept] == [[i * (100 + i % 3), i + 1][i % 2] for i in range(40)]


@needs("vulkan")
@pytest.mark.parametrize(("is_unified", "transfers"), [(True, [[], []]), (False, [[3, 1, 1, 1], [3]])])
def test_vulkan_moves_all_arrays_of_a_call_at_once(is_unified, transfers, monkeypatch):
    """lavapipe's memory is the host's. Here it also stands for a GPU whose memory is not."""
    f, found = tfc.jit(lambda a, b, c: (~a, b * 2, c + 1), target="vulkan"), []
    arguments = np.array([True, False, True]), X.T, np.arange(5, dtype="i2")
    copy, is_mapped = GpuQueue._copy_and_wait, VulkanQueue._is_mapped
    if is_unified and "llvmpipe" not in tfc.devices("vulkan")[0].archs:
        pytest.skip("this GPU may have memory of its own")
    monkeypatch.setattr(VulkanQueue, "_is_mapped", lambda *given: is_unified and is_mapped(*given))
    monkeypatch.setattr(
        GpuQueue, "_copy_and_wait", lambda queue, copies: (found.append(len(copies)), copy(queue, copies))
    )
    for expected_transfers in transfers:  # The second time, the results come within the call.
        found.clear()
        for result, expected in zip(f(*arguments), (~arguments[0], 2 * X.T, arguments[2] + 1), strict=True):
            np.testing.assert_array_equal(np.asarray(result), expected, strict=True)
        assert found == expected_transfers


@standin.needed
def test_a_loop_needs_little_memory_where_little_is_left():
    f = tfc.jit(lambda x: tfc.fori_loop(0, 60, lambda _, x: x + 1, x), target="cuda")
    with standin.memory_limit(standin.totals().device_bytes + 30 * MIB):
        assert np.unique(np.asarray(f(np.zeros(250_000)))).tolist() == [60]
