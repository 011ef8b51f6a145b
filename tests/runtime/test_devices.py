"""Arrays on devices, and the errors of targets, archs and devices."""

import dataclasses
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.targets import GPU_TARGETS, needs

import tfc
from tfc.runtime.device import CPU, Requirements, survey
from tfc.runtime.gpu import GpuQueue

each_gpu = pytest.mark.parametrize("target", GPU_TARGETS)
X = np.array([1.0, 2.0, 3.0])


def test_the_cpu_comes_first_and_holds_new_arrays():
    assert str(tfc.devices()[0]) == "cpu"
    assert tfc.asarray(X).device is tfc.zeros(2).device is tfc.jit(tfc.sin)(X).device is tfc.devices("cpu")[0]


@each_gpu
def test_results_stay_on_the_device_between_calls(target, monkeypatch):
    step, (device, *_) = tfc.jit(lambda x: x * 2, target=target), tfc.devices(target)
    x = step(X)
    with monkeypatch.context() as patch:
        for transfer in ("upload", "download"):
            patch.setattr(GpuQueue, transfer, lambda *_: pytest.fail("an array crossed the bus"))
        x = step(step(x))
        assert (x.device, x.shape, x.dtype) == (device, (3,), np.float64)
    np.testing.assert_array_equal(x, 8 * X)


@each_gpu
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "f2", "f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 5)])
def test_round_trip(target, dtype, shape):
    data = np.random.default_rng(0).uniform(0, 9, shape).astype(dtype).T
    there = tfc.asarray(data).to_device(target)
    back = there.to_device("cpu")
    assert (there.device.target, back.device) == (target, CPU)
    np.testing.assert_array_equal(back, data, strict=True)
    assert pickle.loads(pickle.dumps(there.device)) is there.device


@each_gpu
def test_eager_ops_and_gradients_keep_the_device(target):
    x = tfc.asarray(X, device=target)
    square = tfc.jit(lambda x: (x * x).sum(), target=target)
    for found, expected in [(x * X + tfc.ones(3), X * X + 1), (tfc.zeros_like(x), 0 * X), (tfc.grad(square)(x), 2 * X)]:
        assert found.device is x.device
        np.testing.assert_array_equal(found, expected)


@each_gpu
def test_mixing_devices_is_an_error(target):
    here, there = tfc.asarray(X), tfc.asarray(X, device=target)
    with pytest.raises(tfc.DeviceError, match=rf"(?s)cpu.*{target}:0.*test_devices.*to_device"):
        here + there
    with pytest.raises(tfc.DeviceError, match=f"on cpu and {target}:0"):
        tfc.jit(tfc.add, target=target)(here, there)
    with pytest.raises(tfc.DeviceError, match=f"compiled for cpu, and its arguments are on {target}:0"):
        tfc.jit(tfc.sin)(there)
    np.testing.assert_array_equal(tfc.jit(tfc.add, target=target)(X, there), 2 * X)


@each_gpu
def test_no_argument_is_overwritten_or_returned(target):
    x = tfc.asarray(X, device=target)
    same, again, padded = tfc.jit(lambda x: (x, x, tfc.pad(x, 1)), target=target)(x)
    for found, expected in [(x, X), (same, X), (again, X), (padded, np.pad(X, 1))]:
        np.testing.assert_array_equal(found, expected)


@each_gpu
def test_guards_and_checks_reach_python_and_the_function_works_again(target):
    f = tfc.jit(lambda x, k: x.max() + k**k, signature=("f64[n]", "i64[]"), target=target)
    with pytest.raises(tfc.ShapeError, match="n = 0"):
        f(X[:0], 2)
    with pytest.raises(tfc.ArgumentError, match="negative"):
        f(X, -2)
    assert float(f(X, 2)) == 7


@each_gpu
def test_any_thread_may_load_call_and_read(target):
    x = tfc.asarray(X, device=target)
    f = tfc.jit(lambda x, y: (tfc.fft.fft(x * y).real, y + 1), signature=("f64[n]", "f64[n]"), target=target)

    def work(i):
        spectrum, following = f(x, X + i)
        if i % 8 == 0:
            tfc.release_memory()
        np.testing.assert_allclose(spectrum, np.fft.fft(X * (X + i)).real, rtol=1e-14)
        return following

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(40)))
    np.testing.assert_array_equal(results, [X + i + 1 for i in range(40)])


@each_gpu
def test_a_function_follows_an_array_on_the_device_that_it_closes_over(target):
    @tfc.jit(target=target)
    def double(x):
        x *= 2

    x = tfc.asarray(X, device=target)
    f = tfc.jit(lambda y: x + y, target=target)
    for scale in (1, 2, 4):
        np.testing.assert_array_equal(f(X), scale * X + X)
        double(x)


def test_unknown_targets_and_archs_list_the_valid_ones():
    with pytest.raises(tfc.DeviceError, match="cpu, vulkan, cuda"):
        tfc.jit(tfc.sin, target="tpu")
    for target, valid in [("cpu", "x86-64-v3.*aarch64"), ("vulkan", "ampere.*rdna3"), ("cuda", "sm_80.*sm_90")]:
        with pytest.raises(tfc.DeviceError, match=valid):
            tfc.jit(tfc.sin, target=target, arch="z80")
    with pytest.raises(tfc.DeviceError, match="no device cpu:7"):
        tfc.ones(1).to_device("cpu:7")


@pytest.mark.parametrize("target", ["vulkan", "cuda"])
def test_a_missing_device_is_an_error_and_never_a_fallback(target, monkeypatch):
    monkeypatch.setattr("tfc.runtime.device._survey_gpus", lambda _: ([], "it was unplugged"))
    f = tfc.jit(tfc.sin, target=target)
    assert "gpu.thread_id" in f.lower(X).text("iree")
    with pytest.raises(tfc.DeviceError, match=f"no usable {target} device: it was unplugged"):
        f(X)
    assert f.compile_count == 0


def test_code_for_another_processor_is_refused():
    other = "x86-64-v3" if CPU.archs == ("aarch64",) else "aarch64"
    with pytest.raises(tfc.DeviceError, match=f"compiled for {other}"):
        tfc.jit(lambda x: np.sin(x) @ x.T, arch=other)(np.ones((9, 9)))
    with pytest.raises(tfc.DeviceError, match=r"(?s)compiled for x86-64-v4.*x86-64-v2, x86-64-v3"):
        dataclasses.replace(CPU, archs=("x86-64-v2", "x86-64-v3")).check(Requirements("cpu", "x86-64-v4"))


@needs("vulkan")
def test_code_for_another_vulkan_gpu_is_refused():
    other = "adreno" if "ampere" in tfc.devices("vulkan")[0].archs else "ampere"
    with pytest.raises(tfc.DeviceError, match=f"compiled for {other}"):
        tfc.jit(tfc.sin, target="vulkan", arch=other)(X)


@needs("vulkan")
def test_code_for_any_vulkan_gpu_runs():
    np.testing.assert_array_equal(tfc.jit(tfc.flip, target="vulkan", arch="any")(X), X[::-1])


@needs("vulkan")
def test_a_device_without_float64_says_so(monkeypatch):
    narrow = dataclasses.replace(survey("vulkan")[0][0], missing_types=frozenset({"f64"}))
    monkeypatch.setattr("tfc.runtime.device._survey_gpus", lambda _: ([narrow], ""))
    double = tfc.jit(lambda x: (x * 2).sum(), target="vulkan")
    assert float(double(X.astype(np.float32))) == 12
    for dtype in (np.float64, np.complex128):
        with pytest.raises(tfc.DeviceError, match="has no float64"):
            double(X.astype(dtype))


@needs("vulkan")
def test_a_buffer_past_the_limit_of_vulkan_is_refused():
    f = tfc.jit(lambda x: x[:, None] * x, signature=("f64[n]",), target="vulkan")
    with pytest.raises(tfc.LimitError, match="n = 20000"):
        f(np.ones(20_000))
    np.testing.assert_array_equal(f(X), np.outer(X, X))


@pytest.mark.parametrize(("arch", "fits"), [("adreno", False), ("any", False), ("ampere", True)])
def test_the_limit_of_a_buffer_depends_on_the_vendor(arch, fits):
    """Mesa's driver for Adreno has `MAX_STORAGE_BUFFER_RANGE (1u << 27)`."""
    f = tfc.jit(lambda x: x[:, None] * x, signature=("f64[n]",), target="vulkan", arch=arch)
    assert (str(1 << 27) not in f.lower().text("iree")) == fits
