"""`cg`, `gmres` and `expm_multiply`, against SciPy and JAX."""

import jax
import jax.scipy.sparse.linalg
import numpy as np
import scipy.sparse
import scipy.sparse.linalg

import tfc
from benchmarks.harness import Workload

RTOL = 1e-10


def _grid(side, drift):
    """Diffusion with decay on a periodic grid, as a sparse matrix. With a drift it is not symmetric."""
    shift = scipy.sparse.eye_array(side, k=-1) + scipy.sparse.eye_array(side, k=side - 1)
    hopping = (1 + drift) * shift + (1 - drift) * shift.T
    return scipy.sparse.csr_array(4.05 * scipy.sparse.eye_array(side**2) - scipy.sparse.kronsum(hopping, hopping))


def _stencil(xp, mass, drift):
    """The same for `mass` 0.05, as a function of a field."""

    def product(x):
        behind, ahead = (xp.roll(x, step, 0) + xp.roll(x, step, 1) for step in (1, -1))
        return (4 + mass) * x - (1 + drift) * behind - (1 - drift) * ahead

    return product


def _solvers(name):
    def by_jax(a, b):
        return getattr(jax.scipy.sparse.linalg, name)(a, b, tol=RTOL, maxiter=10_000)[0]

    def by(module):
        return lambda a, b: getattr(module, name)(a, b, rtol=RTOL)[0]

    return by(tfc.sparse.linalg), by(scipy.sparse.linalg), by_jax


def _compiled(ours, theirs, *arguments):
    ours, theirs, on_device = tfc.jit(ours, dynamic=True), jax.jit(theirs), jax.device_put(arguments)
    return {"tfc": lambda: ours(*arguments), "JAX": lambda: jax.block_until_ready(theirs(*on_device))}


def _dense(name, size, random):
    ours, by_scipy, by_jax = _solvers(name)
    a, b = random.normal(size=(size, size)) / size**0.5, random.normal(size=size)
    a = a @ a.T + 0.05 * np.eye(size) if name == "cg" else a + 1.5 * np.eye(size)
    contenders = _compiled(ours, by_jax, a, b) | {"SciPy": lambda: by_scipy(a, b)}
    return Workload(f"{name}, dense, {size}", contenders, tolerance=1e-7)


def _field(name, side, random):
    (ours, by_scipy, by_jax), drift = _solvers(name), 0.0 if name == "cg" else 0.2
    mass, b, matrix = np.full((side, side), 0.05), random.normal(size=(side, side)), _grid(side, drift)
    solve, loss = (
        tfc.jit(ours, dynamic=True),
        lambda xp, solve: lambda m, b: (solve(_stencil(xp, m, drift), b) ** 2).sum(),
    )
    contenders = {"tfc": lambda: solve(matrix, b.ravel()), "SciPy": lambda: by_scipy(matrix, b.ravel())}
    yield Workload(f"{name}, sparse, {side}² unknowns", contenders, tolerance=1e-7)
    contenders = _compiled(tfc.grad(loss(tfc, ours)), jax.grad(loss(jax.numpy, by_jax)), mass, b)
    yield Workload(f"{name}, stencil, {side}² unknowns, gradient", contenders, tolerance=1e-7, is_gradient=True)


def _evolution(side, time, random):
    evolve = tfc.jit(tfc.sparse.linalg.expm_multiply, dynamic=True)
    a, b = -1j * time * _grid(side, 0), random.normal(size=side**2) + 0j
    contenders = {"tfc": lambda: evolve(a, b), "SciPy": lambda: scipy.sparse.linalg.expm_multiply(a, b)}
    return Workload(f"expm_multiply, sparse, complex, {side}² unknowns, time {time}", contenders)


def workloads():
    jax.config.update("jax_enable_x64", True)
    random = np.random.default_rng(0)
    for name in ("cg", "gmres"):
        for size in (50, 1000):
            yield _dense(name, size, random)
        for side in (32, 256):
            yield from _field(name, side, random)
    for side, time in ((32, 10), (256, 0.2), (256, 10)):
        yield _evolution(side, time, random)
