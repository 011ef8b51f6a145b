"""What `test_cuda_driver.py` runs, each in an interpreter of its own: `python cuda_scenarios.py NAME`."""

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import cuda_tensor, standin

import tfc

X = np.arange(4.0)
twice = tfc.jit(lambda x: 2 * x, signature="f64[n]", target="cuda")


def fault(f=twice):
    lost = f(X)
    standin.inject_fault()
    for action in (lambda: f(X), lambda: f(X), lost.tolist, lambda: tfc.asarray(X, device="cuda"), lost.__dlpack__):
        with pytest.raises(tfc.DeviceError, match=r"(?s)had a fault: CUDA_ERROR_ILLEGAL_ADDRESS.*new process"):
            action()
    tfc.release_memory()
    assert tfc.jit(tfc.sum)(X) == 6


def fault_before_a_call_of_the_host():
    fault(tfc.jit(lambda x: tfc.fft.fft(2 * x), signature="f64[n]", target="cuda"))


def two_gpus():
    gpus = tfc.devices("cuda")
    assert list(map(str, gpus)) == ["cuda:0", "cuda:1"]

    def work(i):
        x = twice(tfc.asarray(X + i, device=gpus[i % 2]))
        y = twice(x.to_device(gpus[1 - i % 2]))
        assert (x.device, y.device, y.tolist()) == (gpus[i % 2], gpus[1 - i % 2], (4 * (X + i)).tolist())

    for i in range(4):
        work(i)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(16)))
    borrowed = cuda_tensor.Borrowed(twice(cuda_tensor.Tensor(X, device=1)))
    assert (borrowed.device, borrowed.read().tolist()) == (1, (2 * X).tolist())
    # Another library's current device stays as it is.
    with cuda_tensor.on_device(0):
        context = cuda_tensor.current_context()
        work(0)
        assert cuda_tensor.current_context() == context


def no_link_to_the_driver():
    with pytest.raises(OSError, match="libcuda"):
        ctypes.CDLL("libcuda.so")
    assert twice(X).tolist() == (2 * X).tolist()


def small_gpu():
    """Sizes that keep changing: what is kept stays within half of the memory, and one call."""
    ends, most = tfc.jit(lambda x: x[0] + x[-1], signature="f64[n]", target="cuda"), 0
    for n in np.geomspace(1 << 15, 1 << 18, 25).astype(int):
        assert ends(np.ones(n)) == 2
        most = max(most, standin.totals().device_bytes)
    assert 7 << 20 < most < 10 << 20


if __name__ == "__main__":
    globals()[sys.argv[1]]()
