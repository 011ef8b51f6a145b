"""The ground state of a chain of spins, by Lanczos on its sparse Hamiltonian, and the derivative of its energy.

H = sum of (Sx Sx + Sy Sy + anisotropy Sz Sz) over neighbours, with open ends. SciPy builds the matrices.
"""

import argparse
import time

import numpy as np
import scipy.sparse

import tfc

# Of the Heisenberg chain, whose anisotropy is 1, by exact diagonalisation.
EXACT_ENERGIES = {10: -4.258035207283, 20: -8.682473334399}


def hamiltonian(sites):
    """Its terms in Sx Sx + Sy Sy, which swap two opposite spins, and those in Sz Sz."""
    states = np.arange(2**sites, dtype=np.int32)  # Each bit is a spin.
    opposite = [states[(states >> i ^ states >> i + 1) & 1 == 1] for i in range(sites - 1)]
    rows, columns = np.concatenate(opposite), np.concatenate([x ^ 3 << i for i, x in enumerate(opposite)])
    swaps = scipy.sparse.csr_array((np.full(len(rows), 0.5), (rows, columns)), shape=(len(states), len(states)))
    return swaps, scipy.sparse.diags_array((sites - 1) / 4 - np.diff(swaps.indptr) / 2, format="csr")


def ground_state(anisotropy, swaps, alignment, start):
    energies, states = tfc.sparse.linalg.eigsh(swaps + anisotropy * alignment, k=1, which="SA", v0=start)
    return energies[0], states[:, 0]


with_slope = tfc.jit(tfc.value_and_grad(ground_state, has_aux=True), dynamic=True)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, nargs="+", default=[10, 20], help="even lengths of the chain")
    print(f"{'sites':>5} {'energy':>16} {'exact':>16} {'slope':>16} {'<Sz Sz>':>16} {'seconds':>8}")
    for sites in parser.parse_args(arguments).sites:
        swaps, alignment = hamiltonian(sites)
        start, began = np.random.default_rng(0).normal(size=2**sites), time.perf_counter()
        (energy, state), slope = with_slope(1.0, swaps, alignment, start)
        seconds, state = time.perf_counter() - began, np.asarray(state)
        # By Hellmann and Feynman, the slope is the expectation of the terms that the anisotropy scales.
        figures = energy, EXACT_ENERGIES.get(sites, np.nan), slope, state @ (alignment @ state)
        print(f"{sites:5}", *(f"{figure:16.12f}" for figure in figures), f"{seconds:8.2f}")
    print(f"compiles: {with_slope.compile_count}")


if __name__ == "__main__":
    main()
