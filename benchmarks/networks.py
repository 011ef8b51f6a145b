"""Tensor networks from files, contracted along the path that each file gives."""

from functools import partial

import jax
import jax.numpy as jnp
import torch

import tfc
from benchmarks.harness import Workload
from benchmarks.network_file import Network


def _torch_gradient(value, tensors):
    leaves = [tensor.clone().requires_grad_() for tensor in tensors]

    def call():
        total = value(leaves).sum()
        return total, torch.autograd.grad(total, leaves)

    return call


def _workloads_of(network):
    arrays = network.operands()
    on_jax, on_torch = [jnp.asarray(x) for x in arrays], [torch.from_numpy(x) for x in arrays]
    by_torch = network.ways_in_torch(torch)

    def ours(xs):
        return network.contract(tfc.einsum, xs)

    def theirs(xs):
        return network.contract(jnp.einsum, xs)

    def workload(name, tfc_function, jax_function, torch_call, is_gradient=False, **others):
        static, symbolic = tfc.jit(tfc_function), tfc.jit(tfc_function, signature=(network.signature(),))
        jitted = jax.jit(jax_function)
        contenders = {
            "tfc": lambda: static(arrays),
            "tfc symbolic": lambda: symbolic(arrays),
            "JAX": lambda: jax.block_until_ready(jitted(on_jax)),
        }
        contenders |= {way: torch_call(f) for way, f in by_torch.items()} | others
        return Workload(name, contenders, is_gradient=is_gradient)

    by_numpy = partial(network.expression(), *arrays)
    yield workload(f"`{network.name}`", ours, theirs, lambda f: lambda: f(on_torch), NumPy=by_numpy)
    if network.has_gradient:
        yield workload(
            "its gradient",
            tfc.value_and_grad(lambda xs: ours(xs).sum()),
            jax.value_and_grad(lambda xs: theirs(xs).sum()),
            lambda f: _torch_gradient(f, on_torch),
            is_gradient=True,
        )


def workloads(files):
    for file in files:
        yield from _workloads_of(Network(file))
