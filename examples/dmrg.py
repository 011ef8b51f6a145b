"""The ground state of the spin-1/2 Heisenberg chain with open ends, by two-site DMRG.

All sweeps run in one call, which is compiled once for every length and bond size. The tensors are in ArrayLists, eigsh
finds the lowest state of each pair of sites, and the weight that may be discarded sets the size of their bond.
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


def lowest_pair(left, pair, right, operator, tolerance):
    """The lowest state of two sites between two blocks, from the guess `pair`."""

    def apply(pair):
        return np.einsum("awb,btvd,wxst,xyuv,cyd->asuc", left, pair, operator, operator, right)

    energies, states = eigsh(apply, k=1, which="SA", v0=pair, tol=tolerance)
    return energies[0], states[..., 0]


def mirrored(sites):
    return tfc.tree.map(lambda site: site.swapaxes(0, 2), sites[::-1])


@tfc.jit(signature=(None, "i64[sweeps]", "f64[sweeps]", "f64[]"))
def dmrg(sites, max_bonds, tolerances, discarded_weight):
    """From right-canonical `sites`, with a bond limit and a tolerance of the eigensolver for each pass along the chain.

    Gives the energy after each pass, and the sites.
    """
    length, energies = len(sites), np.zeros(len(max_bonds))
    sites, operator = sites.copy(), HAMILTONIAN
    # Left of the pair that is being updated, blocks[i] holds the sites before i. Right of it, those from i on.
    blocks = tfc.ArrayList([np.eye(5)[4].reshape(1, 5, 1)]) + tfc.ArrayList([np.eye(5)[0].reshape(1, 5, 1)]) * length
    for i in range(length - 1, 1, -1):
        blocks[i] = absorb(blocks[i + 1], sites[i].swapaxes(0, 2), operator.swapaxes(0, 1))
    for sweep in range(len(max_bonds)):
        for i in range(length - 1):
            left, pair = blocks[i], np.tensordot(sites[i], sites[i + 1], 1)
            a, c = pair.shape[0], pair.shape[3]
            left, right = left.reshape(a, 5, a), blocks[i + 2].reshape(c, 5, c)
            energies[sweep], pair = lowest_pair(left, pair.reshape(a, 2, 2, c), right, operator, tolerances[sweep])
            u, s, vh = tfc.linalg.svd_truncated(
                pair.reshape(2 * a, 2 * c), max_bonds[sweep], discarded_weight=discarded_weight
            )
            sites[i] = first = u.reshape(a, 2, len(s))
            sites[i + 1] = (s[:, None] * vh).reshape(len(s), 2, c)
            blocks[i + 1] = absorb(left, first, operator)
        # The way back is the way forth, in a mirror.
        sites, blocks, operator = mirrored(sites), blocks[::-1], operator.swapaxes(0, 1)
    return energies, sites


def neel_state(length):
    return tfc.ArrayList(np.eye(2)[i % 2].reshape(1, 2, 1) for i in range(length))
