"""The Ising example beside the same algorithm in JAX and PyTorch, with and without compile time.

JAX cannot choose a size inside compiled code. Its CTMRG is one compiled loop, padded with zeros to the largest bond
that the run needs.
"""

import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import torch

from benchmarks.harness import Workload

sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
import ctmrg
import ising

BETAS, TOLERANCE = (0.3, 0.4, 0.5), 1e-5
# What the Ising runs reach at that tolerance. JAX is told it, and the others find it.
LARGEST_BOND = 33


def _kept_basis(xp, detach, matrix):
    """An orthonormal basis of the singular vectors above the tolerance, with exact derivatives up to the second.

    Both peers' own derivatives of `svd` and `eigh` divide by the gaps between kept values, some of which are zero.
    So the eigenvectors are constants here, and two rounds of perturbation theory turn them across the cut.
    """
    values, vectors = xp.linalg.eigh(detach(matrix))
    order = xp.argsort(-abs(values))
    values, vectors = values[order], vectors[:, order]
    is_kept = abs(values) > TOLERANCE * abs(values[0])
    rank = int(is_kept.sum()) if xp is torch else len(values) // 2
    across = ~is_kept[:, None] & is_kept[:rank]
    inverse_gaps = across / xp.where(across, values[:rank] - values[:, None], 1)
    turned = vectors.T @ matrix @ vectors
    first = turned[:, :rank] * inverse_gaps
    residual = turned[:, :rank] + turned @ first - first @ turned[:rank, :rank]
    tilt = first + residual * inverse_gaps
    kept = vectors[:, :rank] * is_kept[:rank]
    return kept + vectors @ tilt - kept @ (tilt.T @ tilt) / 2


def _fourth_power(corner):
    return ((corner @ corner) ** 2).sum()


def _log_partition(xp, detach, loop, rim, beta):
    """`rim` is the first corner, whose size is also that of the padding."""
    even, odd = xp.sqrt(xp.cosh(beta)), xp.sqrt(xp.sinh(beta))
    half_bond = xp.stack([even, odd, even, -odd]).reshape(2, 2)
    site = xp.einsum("si,sj,sk,sl->ijkl", half_bond, half_bond, half_bond, half_bond)

    def add_layer(state):
        old, edge, steps, _ = state
        grown = xp.einsum("ab,aic,bjd,ijkl->cldk", old, edge, edge, site).reshape(2 * len(old), -1)
        grown = (grown + grown.T) / 2
        basis = _kept_basis(xp, detach, grown)
        isometry = basis.reshape(len(old), 2, -1)
        corner = basis.T @ grown @ basis
        edge = xp.einsum("aib,ajc,ijkl,bld->ckd", edge, isometry, site, isometry)
        corner, edge = corner / xp.linalg.norm(corner), edge / xp.linalg.norm(edge)
        return corner, edge, steps + 1, abs(_fourth_power(detach(corner)) - _fourth_power(detach(old)))

    def is_changing(state):
        *_, steps, change = state
        return (steps < 2) | ((change > ctmrg.CONVERGED) & (steps < ctmrg.MAX_STEPS))

    corner, edge, *_ = loop(is_changing, add_layer, (rim, rim[:, None] * half_bond[0][:, None], 0, 1.0))
    side = xp.einsum("ab,bic,cd->aid", corner, edge, corner)
    with_site = xp.einsum("aib,ajc,ijkl,bld,ckd->", side, edge, site, edge, side)
    return xp.log(with_site * _fourth_power(corner) / (side**2).sum() ** 2)


def _python_loop(condition, body, state):
    while condition(state):
        state = body(state)
    return state


def _ising_by_torch(beta):
    leaf = torch.tensor(beta, dtype=torch.float64, requires_grad=True)
    value = _log_partition(torch, torch.detach, _python_loop, torch.ones(1, 1, dtype=torch.float64), leaf)
    (slope,) = torch.autograd.grad(value, leaf, create_graph=True)
    (curvature,) = torch.autograd.grad(slope, leaf)
    return torch.stack([value, -slope, beta**2 * curvature]).detach()


@jax.jit
def _ising_by_jax(beta):
    rim = jnp.zeros((LARGEST_BOND, LARGEST_BOND)).at[0, 0].set(1)
    log_partition = partial(_log_partition, jnp, jax.lax.stop_gradient, jax.lax.while_loop, rim)
    (value, slope), (_, curvature) = jax.jvp(lambda beta: jax.jvp(log_partition, (beta,), (1.0,)), (beta,), (1.0,))
    return jnp.stack([value, -slope, beta**2 * curvature])


def workloads():
    """tfc's sizes are symbolic throughout."""
    by_ctmrg = {
        "tfc": lambda: [np.asarray(ising.thermodynamics(beta, TOLERANCE)[0]) for beta in BETAS],
        "JAX": lambda: [np.asarray(_ising_by_jax(beta)) for beta in BETAS],
        "PyTorch": lambda: [np.asarray(_ising_by_torch(beta)) for beta in BETAS],
    }
    # PyTorch would search for a contraction order at every call. The operands above are written in a good one.
    with torch.backends.opt_einsum.flags(enabled=False):
        yield Workload(f"Ising, two derivatives at {len(BETAS)} temperatures", by_ctmrg, 1e-8)
