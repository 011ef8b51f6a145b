"""One formula, as a value and as a gradient, in every library."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import scipy.special
import torch

import tfc
from benchmarks.harness import Workload


def _library(module, **others):
    """The functions that the formulas use, with NumPy's arguments."""
    names = ("tanh", "exp", "sin", "sum", "transpose", "linalg")
    return SimpleNamespace(**{name: getattr(module, name) for name in names} | others)


def _scan_in_python(stack, step, carry, xs):
    rows = []
    for x in xs:
        carry, row = step(carry, x)
        rows.append(row)
    return carry, stack(rows)


def _add_in_numpy(table, rows, updates):
    result = table.copy()
    np.add.at(result, rows, updates)
    return result


def _like_jax(module, special, scan):
    return _library(
        module,
        softmax=special.softmax,
        logsumexp=special.logsumexp,
        relu=lambda x: module.maximum(x, 0),
        take=lambda table, rows: table[rows],
        add_at=lambda table, rows, updates: table.at[rows].add(updates),
        scan=scan,
    )


TFC, JAX = _like_jax(tfc, tfc.special, tfc.scan), _like_jax(jax.numpy, jax.nn, jax.lax.scan)
NUMPY = _like_jax(np, scipy.special, partial(_scan_in_python, np.stack))
NUMPY.add_at, NUMPY.transpose = _add_in_numpy, lambda x, axes: x.transpose(axes).copy()
NUMPY.take = lambda table, rows: table.take(rows, 0)
TORCH = _library(
    torch,
    transpose=lambda x, axes: x.permute(axes).contiguous(),
    softmax=torch.softmax,
    logsumexp=torch.logsumexp,
    relu=torch.relu,
    take=lambda table, rows: table.index_select(0, rows),
    add_at=lambda table, rows, updates: table.index_add(0, rows, updates),
    scan=partial(_scan_in_python, torch.stack),
)


@dataclass
class Case:
    """`formula(library, *arrays)` gives one array. `signature` names the sizes that the symbolic run leaves open."""

    name: str
    formula: Callable
    arrays: tuple
    signature: tuple[str, ...]
    # The arguments that the gradient is for. By default, all that are not integers.
    wrt: list[int] = field(default_factory=list)
    # `torch.compile` takes many seconds, and has nothing to gain on a single call of BLAS.
    is_fusible: bool = False

    def __post_init__(self):
        self.wrt = self.wrt or [i for i, x in enumerate(self.arrays) if x.dtype.kind in "fc"]
        self.tolerance = 1e-4 if self.arrays[0].dtype == np.float32 else 1e-9

    def _contenders(self, ours, theirs, arrays, jax_arrays, signature):
        static, symbolic, jitted = tfc.jit(ours, dynamic=False), tfc.jit(ours, signature=signature), jax.jit(theirs)
        on_jax = list(map(jax.numpy.asarray, jax_arrays))
        return {
            "tfc": lambda: static(*arrays),
            "tfc symbolic": lambda: symbolic(*arrays),
            "JAX": lambda: jax.block_until_ready(jitted(*on_jax)),
        }

    def _by_torch(self, compiles):
        eager = partial(self.formula, TORCH)
        torch.compiler.reset()
        return {"PyTorch": eager} | ({"PyTorch compiled": torch.compile(eager)} if compiles and self.is_fusible else {})

    def value(self, compiles_torch):
        ours, theirs = partial(self.formula, TFC), partial(self.formula, JAX)
        contenders = self._contenders(ours, theirs, self.arrays, self.arrays, self.signature)
        tensors = list(map(torch.from_numpy, self.arrays))
        contenders |= {name: partial(f, *tensors) for name, f in self._by_torch(compiles_torch).items()}
        return Workload(self.name, contenders | {"NumPy": partial(self.formula, NUMPY, *self.arrays)}, self.tolerance)

    def gradient(self, compiles_torch):
        """The value, and the pull-back of a cotangent."""
        value = np.asarray(self.formula(NUMPY, *self.arrays))
        cotangent = np.asarray(np.random.default_rng(1).uniform(0.5, 1.5, value.shape), value.dtype)

        def pulled_back(vjp, library, *arguments):
            *arrays, cotangent = arguments

            def formula(*active):
                given = dict(zip(self.wrt, active))
                return self.formula(library, *(given.get(i, x) for i, x in enumerate(arrays)))

            value, pull_back = vjp(formula, *(arrays[i] for i in self.wrt))
            return value, pull_back(cotangent)

        ours, theirs = partial(pulled_back, tfc.vjp, TFC), partial(pulled_back, jax.vjp, JAX)
        arguments, free = (*self.arrays, cotangent), f"[{', '.join(f'seed{i}' for i in range(value.ndim))}]"
        contenders = self._contenders(ours, theirs, arguments, arguments, (*self.signature, free))
        tensors = [torch.from_numpy(x).requires_grad_(i in self.wrt) for i, x in enumerate(self.arrays)]
        leaves, seed = [tensors[i] for i in self.wrt], torch.from_numpy(cotangent)

        def by_torch(formula):
            value = formula(*tensors)
            # A gradient that is only a view has not been computed.
            return value, [x.contiguous() for x in torch.autograd.grad(value, leaves, seed)]

        contenders |= {name: partial(by_torch, f) for name, f in self._by_torch(compiles_torch).items()}
        conjugated = {"JAX": lambda output: (output[0], list(map(np.conj, output[1])))}
        return Workload("its gradient", contenders, self.tolerance, conjugated)


def workloads(cases, compiles_torch):
    for case in cases:
        yield case.value(compiles_torch)
        yield case.gradient(compiles_torch)
