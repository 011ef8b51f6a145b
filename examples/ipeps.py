"""The ground state of the spin-1/2 Heisenberg model on the infinite square lattice, as an iPEPS of one tensor.

SciPy's L-BFGS minimises the energy. Its gradient comes from reverse mode through the whole CTMRG loop, whose steps and
bond sizes are decided at run time.
"""

import argparse
import time

import ctmrg
import numpy as np
import scipy.optimize
from rich.console import Console
from rich.progress import Progress

import tfc

# The best energy per site of one symmetric tensor at D = 2, from github.com/jurajHasik/j1j2_ipeps_states.
PUBLISHED_ENERGIES = {2: -0.66023109}
MAX_BOND = 32

SPIN_X, I_SPIN_Y, SPIN_Z = np.array([[[0, 1], [1, 0]], [[0, 1], [-1, 0]], [[1, 0], [0, -1]]]) / 2
# S . S with every other spin turned by pi about y, so that one tensor can hold Néel order.
COUPLING = -sum(np.multiply.outer(spin, spin) for spin in (SPIN_X, I_SPIN_Y, SPIN_Z))


def symmetrised(tensor):
    """With the rotations and reflections of a square. The axes are the spin, then the four bonds in turn."""
    for permutation in ((0, 3, 2, 1, 4), (0, 1, 4, 3, 2), (0, 2, 1, 4, 3)):
        tensor = tensor + tensor.transpose(permutation)
    return tensor / tfc.linalg.norm(tensor)


@tfc.jit(signature=("f64[2, D, D, D, D]", "f64[]"))
def energy(tensor, tolerance):
    """The energy per site, with the environment's last bond size and whether it converged."""
    tensor, bond = symmetrised(tensor), tensor.shape[1]
    double = tfc.einsum("sijkl,tmnop->stimjnkolp", tensor, tensor).reshape(2, 2, *[bond**2] * 4)
    around = ctmrg.environment(double[0, 0] + double[1, 1], tfc.eye(bond), tolerance, MAX_BOND)
    corner, edge = around.corner, around.edge
    side = tfc.einsum("ab,bic,cd->aid", corner, edge, corner)
    half = tfc.einsum("aib,ajc,stijkl,bld->stckd", side, edge, double, edge)
    density = tfc.einsum("stckd,uvckd->stuv", half, half)
    per_bond = tfc.sum(density * COUPLING) / tfc.einsum("ssuu->", density)
    return 2 * per_bond, (corner.shape[0], around.change <= ctmrg.CONVERGED)


def plot(file, energies, published):
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    axes = figure.subplots()
    axes.plot(range(1, len(energies) + 1), energies, "o-", label="L-BFGS")
    if published:
        axes.axhline(published, color="black", linestyle="--", label="published")
    axes.set(xlabel="step", ylabel="energy per site")
    axes.legend()
    figure.savefig(file)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bond", type=int, default=2, help="the bond size D of the tensor")
    parser.add_argument("--steps", type=int, default=50, help="the most steps of L-BFGS")
    parser.add_argument("--tolerance", type=float, default=1e-4, help="the smallest singular value kept, relatively")
    parser.add_argument("--seed", type=int, default=0, help="of the first tensor")
    parser.add_argument("--plot", metavar="FILE", help="draw the energy of each step into this file; needs matplotlib")
    options = parser.parse_args(arguments)
    if options.bond < 1 or options.steps < 1 or not 0 <= options.tolerance < 1:
        parser.error("the bond size and the steps must be positive, and the tolerance in [0, 1)")

    start, energies = time.perf_counter(), []
    tensor = np.random.default_rng(options.seed).uniform(size=(2, *[options.bond] * 4))
    objective, flat, unflatten = tfc.interop.scipy_objective(energy, tensor, has_aux=True)
    with Progress(console=Console(stderr=True)) as progress:
        bar = progress.add_task("iPEPS", total=options.steps)

        def on_step(intermediate_result):
            energies.append(intermediate_result.fun)
            progress.update(bar, advance=1, description=f"iPEPS {energies[-1]:.7f}")

        settings = {"method": "L-BFGS-B", "callback": on_step, "options": {"maxiter": options.steps}}
        best = scipy.optimize.minimize(objective, flat, args=(options.tolerance,), jac=True, **settings)
        progress.update(bar, total=len(energies))
    (value, (chi, converged)), _ = objective.value_and_grad(unflatten(best.x), options.tolerance)
    print(f"steps: {len(energies)}\nbond of the environment: {int(chi)}{'' if converged else ', not converged'}")
    print(f"energy per site: {float(value):.8f}")
    if published := PUBLISHED_ENERGIES.get(options.bond):
        print(f"published: {published}\nerror: {float(value) - published:.0e}")
    print(f"seconds: {time.perf_counter() - start:.1f}\ncompiles: {objective.value_and_grad.compile_count}")
    if options.plot:
        plot(options.plot, energies, published)


if __name__ == "__main__":
    main()
