"""Square matrix products, with static and with symbolic sizes."""

import numpy as np

import tfc
from benchmarks.harness import Workload


def _workload(dtype, size):
    real, imag = np.random.default_rng(0).normal(size=(2, 2, size, size))
    a, b = (real + 1j * imag if dtype.kind == "c" else real).astype(dtype)
    static, symbolic = tfc.jit(tfc.matmul, dynamic=False), tfc.jit(tfc.matmul, signature=("[m, k]", "[k, n]"))
    contenders = {"tfc": lambda: static(a, b), "tfc symbolic": lambda: symbolic(a, b), "NumPy": lambda: a @ b}
    return Workload(f"{size}x{size} {dtype}", contenders)


def workloads():
    return (_workload(np.dtype(name), 1024) for name in ("float64", "complex128"))
