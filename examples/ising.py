"""The Ising model on the infinite square lattice: ln Z by CTMRG, and from its derivatives the energy and specific heat.

The whole run is one compiled function, in which a tolerance sets the bond size at each step. The references are
Onsager's exact solution.
"""

import argparse
import time

import ctmrg
import numpy as np
import scipy.integrate
import scipy.special
from rich.console import Console
from rich.progress import track

import tfc

QUANTITIES = ("ln Z", "energy", "specific heat")
MAX_BOND = 48


def log_partition(beta, tolerance):
    """ln Z per site, and the environment that gave it."""
    even, odd = tfc.sqrt(tfc.cosh(beta)), tfc.sqrt(tfc.sinh(beta))
    half_bond = tfc.array([[even, odd], [even, -odd]])  # half_bond @ half_bond.T is exp(beta s s').
    site = tfc.einsum("si,sj,sk,sl->ijkl", half_bond, half_bond, half_bond, half_bond)
    # The spins at the rim point up, which picks one of the two ordered states.
    around = ctmrg.environment(site, half_bond[0], tolerance, MAX_BOND)
    corner, edge = around.corner, around.edge
    side = tfc.einsum("ab,bic,cd->aid", corner, edge, corner)
    with_site = tfc.einsum("aib,ajc,ijkl,bld,ckd->", side, edge, site, edge, side)
    with_edges, corners_alone = tfc.sum(side**2), tfc.sum((corner @ corner) ** 2)
    return tfc.log(with_site * corners_alone / with_edges**2), around


@tfc.jit(signature=("f64[]", "f64[]"))
def thermodynamics(beta, tolerance):
    """The three quantities per site, the last bond size, and whether the environment converged."""

    def with_slope(beta):
        (value, around), (slope, _) = tfc.jvp(lambda beta: log_partition(beta, tolerance), (beta,), (1.0,))
        return value, slope, around

    (value, slope, around), (_, curvature, _) = tfc.jvp(with_slope, (beta,), (1.0,))
    return tfc.stack([value, -slope, beta**2 * curvature]), around.corner.shape[0], around.change <= ctmrg.CONVERGED


def onsager(beta):
    """The exact values: ln Z by quadrature, and the others from complete elliptic integrals."""
    cosh, tanh = np.cosh(2 * beta), np.tanh(2 * beta)
    parameter, complement = (2 * tanh / cosh) ** 2, 2 * tanh**2 - 1
    first, second = scipy.special.ellipkm1(complement**2), scipy.special.ellipe(1 - complement**2)
    integral, _ = scipy.integrate.quad(lambda t: np.log1p(np.sqrt(1 - parameter * np.sin(t) ** 2)), 0, np.pi / 2)
    energy = -(1 + 2 / np.pi * complement * first) / tanh
    heat = 2 / np.pi * (beta / tanh) ** 2 * (2 * (first - second) - (1 - complement) * (np.pi / 2 + complement * first))
    return np.array([np.log(np.sqrt(2) * cosh) + integral / np.pi, energy, heat])


def plot(file, betas, results):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 3.5), layout="constrained")
    grid = np.linspace(0.9 * min(betas), 1.1 * max(betas), 400)
    curves = np.transpose([onsager(beta) for beta in grid])
    for axes, name, curve, points in zip(figure.subplots(1, 3), QUANTITIES, curves, np.transpose(results)):
        axes.plot(grid, curve, label="Onsager")
        axes.plot(betas, points, "o", label="CTMRG")
        axes.set(xlabel="beta", ylabel=name)
    axes.legend()
    figure.savefig(file)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beta", type=float, nargs="+", default=[0.2, 0.3, 0.4, 0.5, 0.6], help="1 / temperature")
    parser.add_argument("--tolerance", type=float, default=1e-5, help="the smallest singular value kept, relatively")
    parser.add_argument("--plot", metavar="FILE", help="draw the results into this file; needs matplotlib")
    options = parser.parse_args(arguments)
    if not all(beta > 0 for beta in options.beta) or not 0 <= options.tolerance < 1:
        parser.error("beta must be positive, and the tolerance in [0, 1)")

    start, betas = time.perf_counter(), options.beta
    runs = [thermodynamics(beta, options.tolerance) for beta in track(betas, "CTMRG", console=Console(stderr=True))]
    print(f"{'beta':>6} {'bond':>4}  {'per site':<13} {'CTMRG':>13} {'Onsager':>13} {'error':>8}")
    for beta, (values, bond, converged) in zip(betas, runs):
        for name, found, exact in zip(QUANTITIES, np.asarray(values), onsager(beta)):
            row = f"{beta:6g} {int(bond):4}  {name:<13} {found:13.10f} {exact:13.10f} {found - exact:8.0e}"
            print(row if converged else f"{row}  not converged")
    print(f"seconds: {time.perf_counter() - start:.1f}\ncompiles: {thermodynamics.compile_count}")
    if options.plot:
        plot(options.plot, betas, [np.asarray(values) for values, _, _ in runs])


if __name__ == "__main__":
    main()
