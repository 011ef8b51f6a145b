"""One formula, as a value and as a gradient, in every library."""

from functools import partial

import jax
import numpy as np
import torch

import tfc
from benchmarks.harness import Workload
from benchmarks.libraries import NUMPY, TFC, of_jax, of_torch

JAX, TORCH = of_jax(), of_torch()


def _contenders(ours, theirs, arrays, signature):
    static, symbolic, jitted = tfc.jit(ours, dynamic=False), tfc.jit(ours, signature=signature), jax.jit(theirs)
    on_jax = list(map(jax.numpy.asarray, arrays))
    return {
        "tfc": lambda: static(*arrays),
        "tfc symbolic": lambda: symbolic(*arrays),
        "JAX": lambda: jax.block_until_ready(jitted(*on_jax)),
    }


def _by_torch(case, compiles):
    eager = partial(case.formula, TORCH)
    torch.compiler.reset()
    return {"PyTorch": eager} | ({"PyTorch compiled": torch.compile(eager)} if compiles and case.is_fusible else {})


def _value(case, compiles_torch):
    ours, theirs = partial(case.formula, TFC), partial(case.formula, JAX)
    contenders = _contenders(ours, theirs, case.arrays, case.signature)
    tensors = list(map(torch.from_numpy, case.arrays))
    contenders |= {name: partial(f, *tensors) for name, f in _by_torch(case, compiles_torch).items()}
    return Workload(case.name, contenders | {"NumPy": partial(case.formula, NUMPY, *case.arrays)}, case.tolerance)


def _with_others_fixed(whole, wrt, library, arrays):
    """The formula as a function of the arguments that the gradient is for, and those arguments.

    It does not take the case, since each call of tfc would compare that one's arrays with a copy.
    """

    def formula(*active):
        given = dict(zip(wrt, active))
        return whole(library, *(given.get(i, x) for i, x in enumerate(arrays)))

    return formula, *(arrays[i] for i in wrt)


def _gradients_by_torch(case, compiles, seed=None):
    tensors = [torch.from_numpy(x).requires_grad_(i in case.wrt) for i, x in enumerate(case.arrays)]
    leaves = [tensors[i] for i in case.wrt]

    def by_torch(formula):
        value = formula(*tensors)
        # A gradient that is only a view has not been computed.
        return value, [x.contiguous() for x in torch.autograd.grad(value, leaves, seed)]

    return {name: partial(by_torch, f) for name, f in _by_torch(case, compiles).items()}


def _gradient(case, compiles_torch):
    """The value, and the pull-back of a cotangent."""
    value = np.asarray(case.formula(NUMPY, *case.arrays))
    cotangent = np.asarray(np.random.default_rng(1).uniform(0.5, 1.5, value.shape), value.dtype)
    whole, wrt = case.formula, case.wrt

    def pulled_back(vjp, library, *arguments):
        *arrays, cotangent = arguments
        value, pull_back = vjp(*_with_others_fixed(whole, wrt, library, arrays))
        return value, pull_back(cotangent)

    ours, theirs = partial(pulled_back, tfc.vjp, TFC), partial(pulled_back, jax.vjp, JAX)
    arguments, free = (*case.arrays, cotangent), f"[{', '.join(f'seed{i}' for i in range(value.ndim))}]"
    contenders = _contenders(ours, theirs, arguments, (*case.signature, free))
    contenders |= _gradients_by_torch(case, compiles_torch, torch.from_numpy(cotangent))
    conjugated = {"JAX": lambda output: (output[0], list(map(np.conj, output[1])))}
    return Workload("its gradient", contenders, case.tolerance, conjugated, is_gradient=True)


def workloads(cases, compiles_torch):
    for case in cases:
        yield _value(case, compiles_torch)
        yield _gradient(case, compiles_torch)


def program(case):
    """A scalar, with its gradient for real arguments."""
    whole, wrt = case.formula, case.wrt

    def value_and_gradient(transforms, library, *arrays):
        formula, *active = _with_others_fixed(whole, wrt, library, arrays)
        return transforms.value_and_grad(formula, tuple(range(len(active))))(*active)

    ours, theirs = partial(value_and_gradient, tfc, TFC), partial(value_and_gradient, jax, JAX)
    contenders = _contenders(ours, theirs, case.arrays, case.signature) | _gradients_by_torch(case, compiles=False)
    return Workload(case.name, contenders, case.tolerance, is_gradient=True)
