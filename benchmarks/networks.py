"""Tensor networks from files, contracted along the path that each file gives."""

import json
import math
import string
from collections import Counter
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import opt_einsum
import torch

import tfc
from benchmarks.harness import Workload

# A gradient keeps every intermediate, which past this many elements does not fit in memory.
MAX_ELEMENTS_FOR_GRADIENT = 1 << 26


class Network:
    def __init__(self, file):
        data = json.loads(file.read_text(encoding="utf-8"))
        self.name, self.subscripts, self.shapes = file.stem, data["subscripts"], data["shapes"]
        self.path = [tuple(pair) for pair in data["path"]]
        inputs, self.output = self.subscripts.split("->")
        self.inputs = inputs.split(",")
        self.sizes = {label: n for term, shape in zip(self.inputs, self.shapes) for label, n in zip(term, shape)}
        self.steps = list(self._pairwise_steps())

    def operands(self):
        """Seeded and positive, with a mean that makes each element of the result about 1."""
        random, uses = np.random.default_rng(0), Counter("".join(self.inputs))
        share = {label: 1 if label in self.output else size ** (-1 / uses[label]) for label, size in self.sizes.items()}
        return [
            random.uniform(0.5, 1.5, shape) * math.prod(share[label] for label in term)
            for term, shape in zip(self.inputs, self.shapes)
        ]

    def signature(self):
        """One symbol for each size that occurs."""
        return [f"[{', '.join(f'n{size}' for size in shape)}]" for shape in self.shapes]

    def _pairwise_steps(self):
        """Each step in letters of its own, since PyTorch has only 52. The result's axes are in `bmm`'s order."""
        terms = list(self.inputs)
        for pair in self.path:
            second, first = (terms.pop(position) for position in sorted(pair, reverse=True))
            needed = set(self.output).union(*terms)
            shared = [label for label in first if label in second]
            kept = "".join(label for label in dict.fromkeys([*shared, *first, *second]) if label in needed)
            terms.append(kept if terms else self.output)
            letters = str.maketrans(dict(zip(dict.fromkeys(first + second), string.ascii_letters)))
            size = math.prod(self.sizes[label] for label in kept)
            yield sorted(pair, reverse=True), f"{first},{second}->{terms[-1]}".translate(letters), size

    def contract_in_steps(self, einsum, operands):
        operands = list(operands)
        for positions, subscripts, _ in self.steps:
            second, first = (operands.pop(position) for position in positions)
            operands.append(einsum(subscripts, first, second))
        return operands[0]


def _torch_gradient(value, tensors):
    leaves = [tensor.clone().requires_grad_() for tensor in tensors]

    def call():
        total = value(leaves).sum()
        return total, torch.autograd.grad(total, leaves)

    return call


def _workloads_of(network):
    arrays = network.operands()
    on_jax, on_torch = [jnp.asarray(x) for x in arrays], [torch.from_numpy(x) for x in arrays]
    expression = opt_einsum.contract_expression(network.subscripts, *map(tuple, network.shapes), optimize=network.path)

    def ours(xs):
        return tfc.einsum(network.subscripts, *xs, optimize=network.path)

    def theirs(xs):
        return jnp.einsum(network.subscripts, *xs, optimize=network.path)

    # Neither way of driving PyTorch is always the faster.
    by_torch = {
        "PyTorch einsum": lambda xs: network.contract_in_steps(torch.einsum, xs),
        "PyTorch opt_einsum": lambda xs: expression(*xs, backend="torch"),
    }

    def workload(name, tfc_function, jax_function, torch_call, **others):
        static, symbolic = tfc.jit(tfc_function), tfc.jit(tfc_function, signature=(network.signature(),))
        jitted = jax.jit(jax_function)
        contenders = {
            "tfc": lambda: static(arrays),
            "tfc symbolic": lambda: symbolic(arrays),
            "JAX": lambda: jax.block_until_ready(jitted(on_jax)),
        }
        return Workload(name, contenders | {way: torch_call(f) for way, f in by_torch.items()} | others)

    by_numpy = partial(expression, *arrays)
    yield workload(f"`{network.name}`", ours, theirs, lambda f: lambda: f(on_torch), NumPy=by_numpy)
    if max(size for *_, size in network.steps) <= MAX_ELEMENTS_FOR_GRADIENT:
        yield workload(
            "its gradient",
            tfc.value_and_grad(lambda xs: ours(xs).sum()),
            jax.value_and_grad(lambda xs: theirs(xs).sum()),
            lambda f: _torch_gradient(f, on_torch),
        )


def workloads(files):
    for file in files:
        yield from _workloads_of(Network(file))
