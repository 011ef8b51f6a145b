"""Sparse products and a ground state, beside SciPy. Each call of tfc is given SciPy's own matrices."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

import tfc
from benchmarks.harness import Workload

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
from sparse_ground_state import hamiltonian, with_slope

SITES, GRID, COLUMNS = 20, 700, 8


def _alike(name, formula, *arguments):
    return Workload(name, {"tfc": partial(tfc.jit(formula), *arguments), "SciPy": partial(formula, *arguments)})


def _gradient(matrix, x):
    def by_hand():
        rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        product = matrix @ x
        return product[rows] * x[matrix.indices], matrix.T @ product

    @tfc.jit
    def derived(matrix, x):
        of_matrix, of_x = tfc.grad(lambda matrix, x: tfc.sum((matrix @ x) ** 2) / 2, (0, 1))(matrix, x)
        return of_matrix.data, of_x

    return Workload("sparse gradient", {"tfc": partial(derived, matrix, x), "SciPy": by_hand}, is_gradient=True)


def _ground_state(swaps, alignment, start):
    total = swaps + alignment

    def by_scipy():
        (energy,), states = scipy.sparse.linalg.eigsh(total, k=1, which="SA", v0=start)
        return energy, states[:, 0] @ (alignment @ states[:, 0])

    def by_tfc():
        (energy, _), slope = with_slope(1.0, swaps, alignment, start)
        return energy, slope

    return Workload(f"ground state of {SITES} spins, and its slope", {"tfc": by_tfc, "SciPy": by_scipy})


def workloads():
    random = np.random.default_rng(0)
    swaps, alignment = hamiltonian(SITES)
    state = random.normal(size=2**SITES)
    line = scipy.sparse.diags_array([1.0, -2, 1], offsets=[-1, 0, 1], shape=(GRID, GRID))
    laplacian, fields = scipy.sparse.kronsum(line, line, format="csr"), random.normal(size=(GRID**2, COLUMNS))
    field = fields[:, 0].copy()
    yield _alike("sparse product, spins", lambda a, x: a @ x, swaps, state)
    yield _alike("sparse product, complex state", lambda a, x: a @ x, swaps, state * (1 + 1j))
    yield _alike("sparse product, transposed", lambda a, x: a.T @ x, swaps, state)
    yield _alike("sparse product, of a sum", lambda a, b, g, x: (a + g * b) @ x, swaps, alignment, 0.5, state)
    yield _alike("sparse product, grid", lambda a, x: a @ x, laplacian, field)
    yield _alike(f"sparse product, {COLUMNS} columns", lambda a, x: a @ x, laplacian, fields)
    yield _gradient(laplacian, field)
    yield _ground_state(swaps, alignment, state)
