"""The ground state of the infinite Ising chain in a transverse field, H = -sum Z Z - g sum X, by VUMPS.

The state is one tensor, repeated. Each step solves a linear system for the energy of half the chain, and two
eigenproblems for the centre, all matrix-free. The chain is its own mirror image, so the right half is the left one.
"""

import argparse
import time

import numpy as np
import scipy.integrate

import tfc
from tfc.sparse.linalg import eigsh, gmres

MAX_STEPS = 2000
X, Z = np.array([[0.0, 1.0], [1.0, 0.0]]), np.diag([1.0, -1.0])


def coupling(field):
    """The term of two sites, with axes (bra, bra, ket, ket)."""
    return (-np.kron(Z, Z) - field / 2 * (np.kron(X, np.eye(2)) + np.kron(np.eye(2), X))).reshape(2, 2, 2, 2)


def isometry(matrix):
    u, _, vh = tfc.linalg.svd(matrix, full_matrices=False)
    return u @ vh


def left_site(site, bond):
    """The isometry for which `left @ bond` is nearest to the centre `site`."""
    return (isometry(site.reshape(-1, bond.shape[0])) @ isometry(bond).T).reshape(site.shape)


def lowest(apply, guess, accuracy):
    return eigsh(apply, 1, which="SA", v0=guess, tol=accuracy)[1][..., 0]


def ground_state(term, start, tolerance):
    """The site and the bond at the centre, and how far they are from a uniform state."""

    def improve(state):
        site, bond, half, error, steps = state
        left, accuracy = left_site(site, bond), tfc.maximum(error, tolerance) / 100
        # The term that joins a site to the half on its left, and the sum of all the terms within that half.
        joint = tfc.einsum("asb,stuv,auc->btcv", left, term, left)
        last = tfc.einsum("btcv,btd,cve->de", joint, left, left)

        def without_limit(x):
            return x - tfc.sum(x * (bond @ bond.T)) * tfc.eye(bond.shape[0])

        def series(x):
            return x - without_limit(tfc.einsum("ab,asc,bsd->cd", x, left, left))

        half, _ = gmres(series, without_limit(last), half, rtol=0, atol=accuracy)

        def from_left(x):
            return tfc.tensordot(joint, x, 2) + tfc.tensordot(half, x, 1)

        def on_site(x):
            return from_left(x) + from_left(x.T).T

        def on_bond(x):
            return half @ x + x @ half.T + tfc.einsum("btcv,ce,dve,dtf->bf", joint, x, left, left)

        site, bond = lowest(on_site, site, accuracy), lowest(on_bond, bond, accuracy)
        return site, bond, half, tfc.linalg.norm(site - left_site(site, bond) @ bond), steps + 1

    identity = tfc.eye(start.shape[0])
    first = start + start.T, identity / tfc.linalg.norm(identity), 0 * identity, tfc.asarray(0.01), 0
    site, bond, _, error, _ = tfc.while_loop(lambda s: (s[3] > tolerance) & (s[4] < MAX_STEPS), improve, first)
    return site, bond, error


@tfc.jit(signature=("f64[]", "f64[D, 2, D]", "f64[]"))
def energy_and_slope(field, start, tolerance):
    """The energy per site, its derivative in the field, and the error that is left in the state."""
    site, bond, error = ground_state(coupling(field), start, tolerance)
    pair = tfc.tensordot(left_site(site, bond), site, 1)
    # The energy is stationary in the state, so its gradient need not pass through the search.
    energy, slope = tfc.value_and_grad(lambda g: tfc.einsum("astb,stuv,auvb->", pair, coupling(g), pair))(field)
    return energy, slope, error


def exact(field):
    """The energy and its derivative, from the chain's free fermions."""

    def mode(k):
        energy = np.sqrt(1 + field**2 + 2 * field * np.cos(k))
        return np.array([energy, (field + np.cos(k)) / energy])

    return -scipy.integrate.quad_vec(mode, 0, np.pi, epsrel=1e-12)[0] / np.pi


def first_guess(bond):
    return np.random.default_rng(0).uniform(size=(bond, 2, bond)) * np.array([[1.0], [0.5]])


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--field", type=float, nargs="+", default=[0.5, 0.9, 1.1, 1.5], help="1 is critical")
    parser.add_argument("--bond", type=int, default=16)
    parser.add_argument("--tolerance", type=float, default=1e-9, help="how far from uniform the state may be")
    options = parser.parse_args(arguments)
    if options.bond < 1 or options.tolerance <= 0:
        parser.error("the bond and the tolerance must be positive")

    start = time.perf_counter()
    print(f"{'field':>6} {'energy':>15} {'error':>8} {'d / d field':>15} {'error':>8}")
    for field in options.field:
        *found, left = map(float, energy_and_slope(field, first_guess(options.bond), options.tolerance))
        row = f"{field:6g} " + " ".join(f"{x:15.12f} {x - wanted:8.0e}" for x, wanted in zip(found, exact(field)))
        print(row if left <= options.tolerance else f"{row}  not converged")
    print(f"seconds: {time.perf_counter() - start:.1f}\ncompiles: {energy_and_slope.compile_count}")


if __name__ == "__main__":
    main()
