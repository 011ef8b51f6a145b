"""The ground state of the spin-1/2 Heisenberg chain with open ends, by two-site DMRG.

One compiled update serves every pair of sites, in both directions. Its Lanczos basis grows in a loop, and a tolerance
sets the size of the bond that it leaves.
"""

import argparse
import time

import numpy as np
from rich.console import Console
from rich.progress import track

import tfc

# By exact diagonalisation, for each number of sites.
EXACT_ENERGIES = {10: -4.258035207283, 20: -8.682473334399}
MAX_BOND, LANCZOS_VECTORS, LANCZOS_RESIDUAL = 256, 8, 1e-7

RAISE, SPIN_Z = np.array([[0.0, 1.0], [0.0, 0.0]]), np.diag([0.5, -0.5])
# H = sum of S_i . S_(i+1), as a matrix product operator with axes (left, right, bra, ket).
HAMILTONIAN = np.zeros((5, 5, 2, 2))
HAMILTONIAN[:, 0] = [np.eye(2), RAISE, RAISE.T, SPIN_Z, np.zeros((2, 2))]
HAMILTONIAN[4, 1:] = [RAISE.T / 2, RAISE / 2, SPIN_Z, np.eye(2)]


def lowest_eigenpair(apply, guess):
    """Lanczos, with each new vector made orthogonal to all the others."""

    def extend(state):
        basis, images, _, _, residual = state
        direction = residual - (basis @ residual) @ basis
        direction = direction / tfc.linalg.norm(direction)
        basis, images = tfc.vstack([basis, direction]), tfc.vstack([images, apply(direction)])
        energies, weights = tfc.linalg.eigh(basis @ images.T)
        vector = weights[:, 0] @ basis
        return basis, images, energies[0], vector, weights[:, 0] @ images - energies[0] * vector

    def is_rough(state):
        basis, *_, residual = state
        return (tfc.linalg.norm(residual) > LANCZOS_RESIDUAL) & (basis.shape[0] < LANCZOS_VECTORS)

    empty = tfc.zeros((0, guess.shape[0]))
    _, _, energy, vector, _ = tfc.while_loop(is_rough, extend, (empty, empty, tfc.asarray(0.0), guess, guess))
    return energy, vector


def absorb(block, site, operator):
    """A block of the chain, with axes (bra, operator, ket), and one more site."""
    return tfc.einsum("awb,asc,wvst,btd->cvd", block, site, operator, site)


@tfc.jit(signature=("f64[a, 5, a]", "f64[a, 2, b]", "f64[b, 2, c]", "f64[c, 5, c]", "f64[5, 5, 2, 2]", "f64[]"))
def update(left, first, second, right, operator, tolerance):
    """Optimise two sites between two blocks. Gives the energy, both sites, and the left block with the first site."""
    a, c = left.shape[0], right.shape[0]

    def apply(pair):
        pair = pair.reshape(a, 2, 2, c)
        return tfc.einsum("awb,btvd,wxst,xyuv,cyd->asuc", left, pair, operator, operator, right).ravel()

    energy, pair = lowest_eigenpair(apply, tfc.tensordot(first, second, 1).ravel())
    u, s, vh = tfc.linalg.svd_truncated(pair.reshape(2 * a, 2 * c), MAX_BOND, tolerance)
    first, second = u.reshape(a, 2, s.shape[0]), (s[:, None] * vh).reshape(s.shape[0], 2, c)
    return energy, first, second, absorb(left, first, operator)


def sweeps(length, tolerance, update=update):
    """From the Néel state, yield the energy and the bond sizes after each pass along the chain."""
    sites = [np.eye(2)[i % 2].reshape(1, 2, 1) for i in range(length)]
    operator, mirrored = HAMILTONIAN, HAMILTONIAN.transpose(1, 0, 2, 3).copy()
    # lefts[k] holds the first k sites, and rights[k] the last k.
    lefts, rights = [np.eye(5)[4].reshape(1, 5, 1)], [np.eye(5)[0].reshape(1, 5, 1)]
    for site in sites[:1:-1]:
        rights.append(absorb(rights[-1], site, mirrored))
    while True:
        lefts = lefts[:1]
        for i in range(length - 1):
            right = rights[length - 2 - i]
            energy, *sites[i : i + 2], block = update(lefts[i], *sites[i : i + 2], right, operator, tolerance)
            lefts.append(block)
        yield float(energy), [site.shape[2] for site in sites[:-1]]
        # The way back is the way forth, in a mirror.
        sites = [site.swapaxes(0, 2) for site in reversed(sites)]
        lefts, rights, operator, mirrored = rights, lefts, mirrored, operator


def plot(file, history):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.5), layout="constrained")
    convergence, profile = figure.subplots(1, 2)
    energies, bonds = np.array([energy for energy, _ in history]), history[-1][1]
    convergence.semilogy(range(2, len(energies) + 1), abs(np.diff(energies)), "o-")
    convergence.set(xlabel="sweep", ylabel="change of the energy")
    profile.bar(range(1, len(bonds) + 1), bonds)
    profile.set(xlabel="bond", ylabel="size")
    figure.savefig(file)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=20)
    parser.add_argument("--sweeps", type=int, default=8, help="passes along the chain, each in one direction")
    parser.add_argument("--tolerance", type=float, default=1e-5, help="the smallest singular value kept, relatively")
    parser.add_argument(
        "--plot", metavar="FILE", help="draw the convergence and the bond sizes into this file; needs matplotlib"
    )
    options = parser.parse_args(arguments)
    if options.sites < 2 or options.sweeps < 1 or not 0 <= options.tolerance < 1:
        parser.error("it takes at least two sites, one sweep, and a tolerance in [0, 1)")

    start, run = time.perf_counter(), sweeps(options.sites, options.tolerance)
    history = [next(run) for _ in track(range(options.sweeps), "DMRG", console=Console(stderr=True))]
    print(f"{'sweep':>5} {'bond':>4} {'energy':>16}")
    for sweep, (energy, bonds) in enumerate(history, 1):
        print(f"{sweep:5} {max(bonds):4} {energy:16.12f}")
    if exact := EXACT_ENERGIES.get(options.sites):
        print(f"{'exact':>10} {exact:16.12f}\n{'error':>10} {energy - exact:16.0e}")
    print(f"seconds: {time.perf_counter() - start:.1f}\ncompiles: {update.compile_count}")
    if options.plot:
        plot(options.plot, history)


if __name__ == "__main__":
    main()
