"""The value and the gradient of a function of an SVD, a QR factorisation and an eigendecomposition."""

import jax
import numpy as np
import torch

import tfc
from benchmarks.harness import Workload

SIZES = (4, 256)


# Squares make each function independent of the signs that a library gives its vectors.
def by_svd(linalg, a, weights):
    u, s, vh = linalg.svd(a, full_matrices=False)
    return (weights * (u * u + vh * vh)).sum() + s.sum()


def by_qr(linalg, a, weights):
    q, r = linalg.qr(a)
    return (weights * (q * q + r * r)).sum()


def by_eigh(linalg, a, weights):
    w, v = linalg.eigh(a + a.T)
    return (weights * v * v).sum() + (w * w).sum()


def contenders(loss, a, weights):
    ours = tfc.jit(tfc.value_and_grad(lambda a, weights: loss(tfc.linalg, a, weights)))
    theirs = jax.jit(jax.value_and_grad(lambda a, weights: loss(jax.numpy.linalg, a, weights)))
    on_jax = jax.numpy.asarray(a), jax.numpy.asarray(weights)
    leaf, constant = torch.from_numpy(a).requires_grad_(), torch.from_numpy(weights)

    def by_torch():
        value = loss(torch.linalg, leaf, constant)
        return value, torch.autograd.grad(value, leaf)

    return {
        "tfc": lambda: ours(a, weights),
        "JAX": lambda: jax.block_until_ready(theirs(*on_jax)),
        "PyTorch": by_torch,
    }


def workloads():
    random = np.random.default_rng(0)
    for n in SIZES:
        for name, loss in (("svd", by_svd), ("qr", by_qr), ("eigh", by_eigh)):
            yield Workload(f"{name} of {n}x{n}, value and gradient", contenders(loss, *random.normal(size=(2, n, n))))
