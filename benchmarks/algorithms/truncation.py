"""Keeping 24 singular values of 384, with the gradient, beside the same through the full SVD."""

from functools import partial

import numpy as np
import scipy.linalg
import torch

import tfc
from benchmarks.harness import Workload

SIDE, KEPT = 384, 24
INDEX = np.arange(SIDE)
FLAT = 1 - INDEX / SIDE
# The floor keeps the smallest values apart, or PyTorch's gradient would be NaN. The last shows the cost of a failure.
SPECTRA = {f"{ratio}^i": ratio**INDEX + 1e-11 * FLAT for ratio in (0.7, 0.8, 0.9)} | {"flat": FLAT}


def _overlap(factors, w):
    u, s, vh = factors
    return ((u[:, :KEPT] * s[:KEPT]) * (w @ vh[:KEPT].T)).sum()


def _by_scipy(a, w):
    """The gradient from its formula, in the bases of the singular vectors."""
    u, s, vh = scipy.linalg.svd(a, check_finite=False)
    right, below = u[:, :KEPT].T @ w @ vh.T, vh[:KEPT] @ w.T @ u[:, KEPT:]
    own, other, across = s[:KEPT, None], s[KEPT:], right[:, KEPT:].copy()
    right[:, KEPT:] = own * (own * across + other * below) / (own**2 - other**2)
    below = own * (own * below + other * across) / (own**2 - other**2)
    return s[:KEPT] @ right.diagonal(), u[:, :KEPT] @ (right @ vh) + u[:, KEPT:] @ below.T @ vh[:KEPT]


def _by_torch(a, w):
    a = torch.from_numpy(a).requires_grad_()
    value = _overlap(torch.linalg.svd(a, full_matrices=False), torch.from_numpy(w))
    return value, *torch.autograd.grad(value, a)


def _compiled(**limits):
    loss = tfc.value_and_grad(lambda a, w: _overlap(tfc.linalg.svd_truncated(a, **limits), w))
    return tfc.jit(loss, signature=("f64[m, n]", "f64[m, n]"))


def workloads():
    random, truncated = np.random.default_rng(0), _compiled(max_rank=KEPT)
    u, v, w = np.linalg.qr(random.normal(size=(3, SIDE, SIDE))).Q
    for name, values in SPECTRA.items():
        # Without max_rank, the same cut takes the full SVD.
        full = _compiled(rtol=values[KEPT - 1 : KEPT + 1].mean())
        functions = {"tfc": truncated, "tfc full SVD": full, "SciPy": _by_scipy, "PyTorch": _by_torch}
        contenders = {who: partial(f, (u * values) @ v.T, w) for who, f in functions.items()}
        yield Workload(f"Gradient of {KEPT} values of {SIDE}, spectrum {name}", contenders, 1e-7, is_gradient=True)
