"""The corner transfer matrix renormalisation group, for a lattice of one tensor with the symmetry of a square.

The plane around a site is four copies of a corner and four of an edge. Each step adds one layer of sites to them,
and truncates their bond by a tolerance, so its size `chi` changes as the loop runs.
"""

from typing import NamedTuple

import tfc

MAX_STEPS = 1000
# The loop has converged once a step changes tr(corner^4) by less than this.
CONVERGED = 1e-10


class Environment(NamedTuple):
    corner: tfc.Array  # (chi, chi)
    edge: tfc.Array  # (chi, bond of the site, chi)
    steps: tfc.Array
    change: tfc.Array


def quadrant(corner, edge, site):
    """A corner with two edges and a site, as a symmetric matrix."""
    size = corner.shape[0] * site.shape[0]
    grown = tfc.einsum("ab,aic,bjd,ijkl->cldk", corner, edge, edge, site).reshape(size, size)
    return (grown + grown.T) / 2


def environment(site, boundary, tolerance, max_bond):
    """Grow the lattice until it is as good as infinite. The vector `boundary` closes the bonds at its rim."""

    def add_layer(old):
        # Nothing below depends on the basis of the kept space, so equal singular values do the derivatives no harm.
        basis, kept = tfc.linalg.low_rank(quadrant(old.corner, old.edge, site), max_bond, tolerance)
        isometry = basis.reshape(old.corner.shape[0], site.shape[0], basis.shape[1])
        corner = kept @ basis
        edge = tfc.einsum("aib,ijkl,ajc,bld->ckd", old.edge, site, isometry, isometry)
        corner, edge = corner / tfc.linalg.norm(corner), edge / tfc.linalg.norm(edge)
        change = abs(tfc.sum((corner @ corner) ** 2) - tfc.sum((old.corner @ old.corner) ** 2))
        return Environment(corner, edge, old.steps + 1, change)

    def is_changing(state):
        # The first layer may leave a corner of one element, which then looks unchanged.
        return (state.steps < 2) | ((state.change > CONVERGED) & (state.steps < MAX_STEPS))

    rim = Environment(tfc.ones((1, 1)), boundary.reshape(1, -1, 1), tfc.asarray(0), tfc.asarray(1.0))
    return tfc.while_loop(is_changing, add_layer, rim)
