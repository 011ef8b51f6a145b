"""`eigsh`, `eigs` and `svds` beside SciPy's, and VUMPS beside the same steps in NumPy and SciPy."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

import tfc
from benchmarks.harness import Workload

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
import vumps
from sparse_ground_state import hamiltonian

SITES, BOND, ROWS, COLUMNS = 16, 64, 20_000, 5000
FIELD, TOLERANCE = 1.1, 1e-9

# NumPy's einsum uses BLAS only if it is told to look for an order.
einsum = partial(np.einsum, optimize=True)


def _flat(apply, shape):
    """A function of arrays of this shape, as SciPy takes it."""
    size = np.prod(shape)
    return scipy.sparse.linalg.LinearOperator((size, size), lambda x: apply(x.reshape(shape)).ravel(), dtype=float)


def _alike(name, solve, *arguments):
    ours, theirs = tfc.jit(partial(solve, tfc.sparse.linalg), dynamic=True), partial(solve, scipy.sparse.linalg)
    return Workload(name, {"tfc": partial(ours, *arguments), "SciPy": partial(theirs, *arguments)})


def _lowest_levels(random):
    """The field splits the multiplets, of which SciPy may miss members."""
    swaps, alignment = hamiltonian(SITES)
    matrix = swaps + alignment + scipy.sparse.diags_array(0.05 * np.bitwise_count(np.arange(2**SITES)).astype(float))

    def solve(module, matrix, start):
        return module.eigsh(matrix, 4, which="SA", v0=start)[0]

    return _alike(f"eigsh, 4 levels of {SITES} spins", solve, matrix, random.normal(size=2**SITES))


def _transfer_matrix(random):
    site, start = random.normal(size=(BOND, 2, BOND)), np.eye(BOND)

    def transfer(xp, site, x):
        return xp.tensordot(site, xp.tensordot(x, site, 1), ((0, 1), (0, 1)))

    @tfc.jit(dynamic=True)
    def by_tfc(site, start):
        return tfc.sparse.linalg.eigs(partial(transfer, tfc, site), 1, v0=start)[0]

    def by_scipy():
        return scipy.sparse.linalg.eigs(_flat(partial(transfer, np, site), start.shape), 1, v0=start.ravel())[0]

    return Workload(f"eigs, transfer matrix of bond {BOND}", {"tfc": partial(by_tfc, site, start), "SciPy": by_scipy})


def _singular_values(random):
    matrix = scipy.sparse.random_array((ROWS, COLUMNS), density=0.002, format="csr", rng=random)

    def solve(module, matrix, start):
        return module.svds(matrix, 6, v0=start)[1]

    return _alike(f"svds, 6 values, sparse, {ROWS} by {COLUMNS}", solve, matrix, random.normal(size=COLUMNS))


def _left_site(site, bond):
    def isometry(matrix):
        u, _, vh = np.linalg.svd(matrix, full_matrices=False)
        return u @ vh

    return (isometry(site.reshape(-1, len(bond))) @ isometry(bond).T).reshape(site.shape)


def _lowest(apply, guess, accuracy):
    vectors = scipy.sparse.linalg.eigsh(_flat(apply, guess.shape), 1, which="SA", v0=guess.ravel(), tol=accuracy)[1]
    return vectors.reshape(guess.shape)


def _improved(term, site, bond, half, accuracy):
    """A step of the example. What the solvers call is written with `tensordot`, which looks for no order."""
    left, density, identity = _left_site(site, bond), bond @ bond.T, np.eye(len(bond))
    joint = einsum("asb,stuv,auc->btcv", left, term, left)
    last = einsum("btcv,btd,cve->de", joint, left, left)

    def without_limit(x):
        return x - np.vdot(x, density) * identity

    def series(x):
        return x - without_limit(np.tensordot(left, np.tensordot(x, left, 1), ((0, 1), (0, 1))))

    source = without_limit(last).ravel()
    half = scipy.sparse.linalg.gmres(_flat(series, half.shape), source, half.ravel(), rtol=0, atol=accuracy)[0]
    half = half.reshape(bond.shape)

    def from_left(x):
        return np.tensordot(joint, x, 2) + np.tensordot(half, x, 1)

    def on_site(x):
        return from_left(x) + from_left(x.T).T

    def on_bond(x):
        return (
            half @ x
            + x @ half.T
            + np.tensordot(np.tensordot(joint, np.tensordot(x, left.T, 1), 2), left, ((1, 2), (1, 0)))
        )

    return _lowest(on_site, site, accuracy), _lowest(on_bond, bond, accuracy), half


def _vumps_by_scipy(start):
    term, identity = vumps.coupling(FIELD), np.eye(len(start))
    site, bond, half, error = start + start.T, identity / np.linalg.norm(identity), 0 * identity, 0.01
    for _ in range(vumps.MAX_STEPS):
        site, bond, half = _improved(term, site, bond, half, max(error, TOLERANCE) / 100)
        if (error := np.linalg.norm(site - _left_site(site, bond) @ bond)) <= TOLERANCE:
            break
    pair = np.tensordot(_left_site(site, bond), site, 1)
    return [einsum("astb,stuv,auvb->", pair, x, pair) for x in (term, vumps.coupling(1.0) - vumps.coupling(0.0))]


def _vumps(bond):
    start = vumps.first_guess(bond)
    contenders = {
        "tfc": lambda: vumps.energy_and_slope(FIELD, start, TOLERANCE)[:2],
        "SciPy": partial(_vumps_by_scipy, start),
    }
    return Workload(f"VUMPS, bond {bond}, and its slope", contenders, tolerance=1e-7)


def workloads():
    random = np.random.default_rng(0)
    yield _lowest_levels(random)
    yield _transfer_matrix(random)
    yield _singular_values(random)
    yield _vumps(16)
