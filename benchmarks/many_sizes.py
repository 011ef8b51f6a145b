"""One value and gradient at 50 sizes, compile time included."""

import time

import jax
import numpy as np
import torch

import tfc

SIZES = range(50)


def _loss(xp, w, x):
    return xp.sum(xp.tanh(x @ w) ** 2)


def _by_torch(w, x):
    leaf = torch.from_numpy(w).requires_grad_()
    value = _loss(torch, leaf, torch.from_numpy(x))
    return value.detach(), *torch.autograd.grad(value, leaf)


def report():
    random = np.random.default_rng(0)
    calls = [(random.normal(size=(16, 8)), random.normal(size=(n, 16))) for n in SIZES]
    ours = tfc.jit(tfc.value_and_grad(lambda w, x: _loss(tfc, w, x)), signature=("f64[d, h]", "f64[n, d]"))
    theirs = jax.jit(jax.value_and_grad(lambda w, x: _loss(jax.numpy, w, x)))
    print(f"\n## {len(SIZES)} sizes, from 0 up\n\n| library | seconds, with compiles |\n|---|--:|")
    expected = None
    for name, step in {"tfc": ours, "JAX": theirs, "PyTorch": _by_torch}.items():
        start = time.perf_counter()
        results = [[np.asarray(part) for part in step(*call)] for call in calls]
        print(f"| {name} | {time.perf_counter() - start:.3f} |")
        expected = expected or results
        for found, wanted in zip(jax.tree.leaves(results), jax.tree.leaves(expected), strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-12)
    print(f"\ntfc's compile_count: {ours.compile_count}")
