"""The ground state of the spin-1/2 Heisenberg chain with open ends, by two-site DMRG.

All sweeps run in one call, which is compiled once for every length and bond size. The tensors are in ArrayLists, eigsh
finds the lowest state of each pair of sites, and a tolerance sets the size of the bond between them.
"""

import argparse
import time

import numpy as np

import tfc
from tfc.sparse.linalg import eigsh

# By exact diagonalisation, and for 100 sites from converged DMRG.
KNOWN_ENERGIES = {10: -4.258035207283, 20: -8.682473334399, 100: -44.1277399}

RAISE, SPIN_Z = np.array([[0.0, 1.0], [0.0, 0.0]]), np.diag([0.5, -0.5])
# H = sum of S_i . S_(i+1), as a matrix product operator with axes (left, right, bra, ket).
HAMILTONIAN = np.zeros((5, 5, 2, 2))
HAMILTONIAN[:, 0] = [np.eye(2), RAISE, RAISE.T, SPIN_Z, np.zeros((2, 2))]
HAMILTONIAN[4, 1:] = [RAISE.T / 2, RAISE / 2, SPIN_Z, np.eye(2)]


def absorb(block, site, operator):
    """A block of the chain, with axes (bra, operator, ket), and one more site."""
    return np.einsum("awb,asc,wvst,btd->cvd", block, site, operator, site)


def lowest_pair(left, pair, right, operator, residual):
    """The lowest state of two sites between two blocks, from the guess `pair`."""
    both = np.einsum("wxst,xyuv->wysutv", operator, operator)

    def apply(pair):
        return np.einsum("awb,btvd,wysutv,cyd->asuc", left, pair, both, right)

    energies, states = eigsh(apply, k=1, which="SA", v0=pair, tol=residual)
    return energies[0], states[..., 0]


@tfc.jit(signature=(None, "i64[sweeps]", "f64[sweeps]", "f64[]"))
def dmrg(sites, max_bonds, residuals, tolerance):
    """From right-canonical `sites`, with a largest bond and a relative residual for each pass along the chain.

    Gives the energy and the largest bond after each pass, and the sites, which each pass mirrors.
    """
    length, energies, bonds = len(sites), np.zeros(len(max_bonds)), np.zeros(len(max_bonds), int)
    sites, operator = sites.copy(), HAMILTONIAN
    # Left of the pair that is being updated, blocks[i] holds the sites before i. Right of it, those from i on.
    blocks = [np.eye(5)[4].reshape(1, 5, 1)] + tfc.ArrayList([np.eye(5)[0].reshape(1, 5, 1)]) * length
    for i in range(length - 1, 1, -1):
        blocks[i] = absorb(blocks[i + 1], sites[i].swapaxes(0, 2), operator.swapaxes(0, 1))
    for sweep in range(len(max_bonds)):
        for i in range(length - 1):
            pair = np.tensordot(sites[i], sites[i + 1], 1)
            a, c = pair.shape[0], pair.shape[3]
            left, right = blocks[i].reshape(a, 5, a), blocks[i + 2].reshape(c, 5, c)
            energies[sweep], pair = lowest_pair(left, pair.reshape(a, 2, 2, c), right, operator, residuals[sweep])
            u, s, vh = tfc.linalg.svd_truncated(pair.reshape(2 * a, 2 * c), max_bonds[sweep], tolerance)
            first, bonds[sweep] = u.reshape(a, 2, len(s)), max(bonds[sweep], len(s))
            sites[i], sites[i + 1] = first, (s[:, None] * vh).reshape(len(s), 2, c)
            blocks[i + 1] = absorb(left, first, operator)
        # The way back is the way forth, in a mirror.
        sites = tfc.tree.map(lambda site: site.swapaxes(0, 2), sites[::-1])
        blocks, operator = blocks[::-1], operator.swapaxes(0, 1)
    return energies, bonds, sites


def schedule(sweeps, bond):
    """The longest waves take many passes to settle, so the first passes are cheap. The last two have the whole bond."""
    passes_left = np.arange(sweeps)[::-1]
    max_bonds = np.maximum(bond / np.sqrt(2) ** np.maximum(passes_left - 1, 0), min(bond, 16))
    return max_bonds.astype(int), np.where(passes_left < 5, 1e-6, 1e-5)


def ground_state(length, sweeps, bond, tolerance):
    """From the Néel state."""
    sites = tfc.ArrayList(np.eye(2)[i % 2].reshape(1, 2, 1) for i in range(length))
    return dmrg(sites, *schedule(sweeps, bond), tolerance)


def plot(file, energies, sites):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.5), layout="constrained")
    convergence, profile = figure.subplots(1, 2)
    convergence.semilogy(range(2, len(energies) + 1), abs(np.diff(np.asarray(energies))), "o-")
    convergence.set(xlabel="sweep", ylabel="change of the energy")
    profile.bar(range(1, len(sites)), [site.shape[0] for site in sites[1:]])
    profile.set(xlabel="bond", ylabel="size")
    figure.savefig(file)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=20)
    parser.add_argument("--sweeps", type=int, default=8, help="passes along the chain, each in one direction")
    parser.add_argument("--bond", type=int, default=100, help="the largest size of a bond")
    parser.add_argument("--tolerance", type=float, default=1e-5, help="the smallest singular value kept, relatively")
    parser.add_argument(
        "--plot", metavar="FILE", help="draw the convergence and the bond sizes into this file; needs matplotlib"
    )
    options = parser.parse_args(arguments)
    if options.sites < 2 or min(options.sweeps, options.bond) < 1 or not 0 <= options.tolerance < 1:
        parser.error("it takes at least two sites, one sweep, a bond of one, and a tolerance in [0, 1)")

    start = time.perf_counter()
    energies, bonds, sites = ground_state(options.sites, options.sweeps, options.bond, options.tolerance)
    print(f"{'sweep':>5} {'bond':>4} {'energy':>16}")
    for sweep, (energy, bond) in enumerate(zip(energies.tolist(), bonds.tolist()), 1):
        print(f"{sweep:5} {bond:4} {energy:16.12f}")
    if known := KNOWN_ENERGIES.get(options.sites):
        print(f"{'known':>10} {known:16.12f}\n{'error':>10} {energy - known:16.0e}")
    print(f"seconds: {time.perf_counter() - start:.1f}\ncompiles: {dmrg.compile_count}")
    if options.plot:
        plot(options.plot, energies, sites)


if __name__ == "__main__":
    main()
