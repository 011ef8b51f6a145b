"""The DMRG example beside quimb and TeNPy, and the TEBD example beside the same algorithm in PyTorch."""

import itertools
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import quimb.tensor
import torch
from tenpy.algorithms.dmrg import TwoSiteDMRGEngine
from tenpy.models.spins import SpinChain
from tenpy.networks.mps import MPS

from benchmarks.harness import Workload

sys.path.insert(0, str(Path(__file__).parents[2] / "examples"))
import dmrg
import tebd

SITES, BOND, ENERGY_ERROR = 100, 100, 1e-7
# All start from the Néel state with the example's bonds, and go on at the largest until they have the energy.
SWEEPS = 11
STEPS, DURATION, MAX_BOND, TOLERANCE, SPLITTING = 10, 1.0, 64, 1e-9, 0.01


def _until_converged(sweep, bonds):
    for count, bond in enumerate([*bonds, *[BOND] * 10]):
        if abs((energy := sweep(count, int(bond))) - dmrg.KNOWN_ENERGIES[SITES]) < ENERGY_ERROR:
            return energy
    raise AssertionError(f"DMRG has ended at {energy}")


def _dmrg_by_tfc():
    energy = float(dmrg.ground_state(SITES, SWEEPS, BOND, 0.0)[0][-1])
    return _until_converged(lambda *_: energy, [])


def _dmrg_by_quimb():
    run = quimb.tensor.DMRG2(quimb.tensor.MPO_ham_heis(SITES), p0=quimb.tensor.MPS_neel_state(SITES))

    def sweep(count, bond):
        return run.sweep("RL"[count % 2], canonize=not count, max_bond=bond, cutoff=1e-24, method="svd").real

    return _until_converged(sweep, dmrg.schedule(SWEEPS, BOND)[0])


def _dmrg_by_tenpy():
    """One of its sweeps goes forth and back."""
    model = SpinChain({"L": SITES, "S": 0.5, "Jx": 1, "Jy": 1, "Jz": 1, "bc_MPS": "finite", "conserve": None})
    state = MPS.from_lat_product_state(model.lat, [["up"], ["down"]])
    run = TwoSiteDMRGEngine(state, model, {"combine": True, "trunc_params": {"svd_min": 1e-12}})

    def sweep(_, bond):
        run.trunc_params["chi_max"] = bond
        run.sweep()
        return run.update_stats["E_total"][-1]

    with warnings.catch_warnings(action="ignore"):
        return _until_converged(sweep, dmrg.schedule(SWEEPS, BOND)[0][1::2])


class _KeptSpace(torch.autograd.Function):
    """PyTorch's derivative of `svd` divides by the gaps within multiplets. This one turns vectors across the cut."""

    @staticmethod
    def forward(context, a):
        u, s, vh = torch.linalg.svd(a, full_matrices=False)
        values = s.numpy()
        ends = np.flatnonzero(np.append(values[1:] < (1 - SPLITTING) * values[:-1], True)) + 1
        rank = min(ends[ends >= (values > TOLERANCE * values[0]).sum()][0], ends[ends <= MAX_BOND][-1])
        context.factors = u[:, :rank], s[:rank], vh[:rank], u[:, rank:], s[rank:, None], vh[rank:]
        return u[:, :rank], s[:rank, None] * vh[:rank]

    @staticmethod
    def backward(context, of_q, of_b):
        u, s, vh, lost_u, lost_s, lost_vh = context.factors
        parts = lost_u.mH @ of_q
        beyond = of_q - u @ (u.mH @ of_q) - lost_u @ parts
        turn = (parts + lost_s * (lost_vh @ of_b.mH)) / ((s - lost_s) * (s + lost_s))
        return (lost_u @ (turn * s) + beyond / s) @ vh + u @ (of_b + (turn * lost_s).mH @ lost_vh)


def _order_by_torch(sites):
    left, order, spin = torch.ones((1, 1), dtype=torch.complex128), 0.0, torch.tensor(tebd.SPIN)[:, None]
    for i, (site, following) in enumerate(itertools.pairwise(sites)):
        bra, ket = site.flatten(0, 1).mH, torch.tensordot(left, site, 1)
        closed = following.flatten(1).conj() @ (spin * following).flatten(1).T
        order = order + (-1) ** i * (bra @ (spin * ket).flatten(0, 1) * closed).sum().real
        left = bra @ ket.flatten(0, 1)
    return order / (len(sites) // 2)


def _tebd_by_torch(length):
    anisotropy = torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    sites, alignment = [torch.tensor(site) for site in tebd.dimers(length)], torch.tensor(tebd.ALIGNMENT.diagonal())
    duration = DURATION / (2 * STEPS)
    gate = torch.exp(-1j * duration * anisotropy * alignment)[:, None] * torch.tensor(tebd.gate(0.0, duration))
    for _ in range(2 * STEPS):
        for i in range(length - 1):
            a, c = sites[i].shape[0], sites[i + 1].shape[2]
            pair = gate @ (sites[i].reshape(2 * a, -1) @ sites[i + 1].reshape(-1, 2 * c)).reshape(a, 4, c)
            q, b = _KeptSpace.apply(pair.reshape(2 * a, 2 * c))
            sites[i], sites[i + 1] = q.reshape(a, 2, -1), (b / torch.linalg.norm(b)).reshape(-1, 2, c)
        sites = [site.swapaxes(0, 2) for site in reversed(sites)]
    order = _order_by_torch(sites)
    return order.detach(), *torch.autograd.grad(order, anisotropy)


def _tebd_by_tfc(length):
    (order, _), slope = tebd.with_slope(1.0, tebd.dimers(length), DURATION, STEPS, MAX_BOND, TOLERANCE)
    return order, slope


def workloads():
    for length in (16, 40):
        contenders = {"tfc": partial(_tebd_by_tfc, length), "PyTorch": partial(_tebd_by_torch, length)}
        yield Workload(f"TEBD with its gradient, {length} sites, {STEPS} steps", contenders, 1e-8, is_gradient=True)
    contenders = {"tfc": _dmrg_by_tfc, "quimb": _dmrg_by_quimb, "TeNPy": _dmrg_by_tenpy}
    yield Workload(f"DMRG, {SITES} sites, bond {BOND}, to {ENERGY_ERROR:g}", contenders, 1e-8)
