"""Rows of a table by index, and the gradient of that. tfc has symbolic sizes, and checks the indices."""

import jax
import numpy as np
import torch

import tfc
from benchmarks.harness import Workload

TABLE, ROWS = (20_000, 64), 50_000


def workloads():
    random = np.random.default_rng(0)
    arrays = random.normal(size=TABLE), random.integers(0, TABLE[0], ROWS), random.normal(size=(ROWS, TABLE[1]))
    on_jax, (table, rows, cotangent) = list(map(jax.numpy.asarray, arrays)), map(torch.from_numpy, arrays)
    leaf, signature = table.clone().requires_grad_(), ("f64[n, d]", "i64[k]", "f64[k, d]")

    def value(table, rows, cotangent):
        return table[rows]

    def pulled_back(library):
        def gradient(table, rows, cotangent):
            picked, pull_back = library.vjp(lambda table: table[rows], table)
            return picked, pull_back(cotangent)

        return gradient

    def torch_gradient():
        picked = leaf.index_select(0, rows)
        return picked, torch.autograd.grad(picked, leaf, cotangent)

    for name, ours, theirs, by_torch in [
        ("value", value, value, lambda: table.index_select(0, rows)),
        ("value and gradient", pulled_back(tfc), pulled_back(jax), torch_gradient),
    ]:
        compiled, jitted = tfc.jit(ours, signature=signature), jax.jit(theirs)
        contenders = {"tfc": lambda f=compiled: f(*arrays), "JAX": lambda f=jitted: jax.block_until_ready(f(*on_jax))}
        yield Workload(f"{ROWS} rows of {TABLE[0]}x{TABLE[1]}, {name}", contenders | {"PyTorch": by_torch})
