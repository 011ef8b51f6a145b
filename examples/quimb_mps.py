"""The ground state of the spin-1/2 Heisenberg chain, as a quimb matrix product state that tfc differentiates.

quimb builds the networks. Their value and gradient are compiled once, and serve every bond size.
"""

import argparse

import quimb
import quimb.tensor as qtn
import scipy.optimize

import tfc

EXACT_ENERGIES = {10: -4.258035207283, 20: -8.682473334399}  # By exact diagonalisation.


def contracted(*layers):
    # quimb's own contract() also works under jit, but reads the sizes, so each bond size would be a compile.
    network = qtn.TensorNetwork(qtn.tensor_network_align(*layers))
    return tfc.einsum(network.get_equation(), *network.arrays, optimize="greedy")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=10, help="the length of the chain")
    parser.add_argument("--bonds", type=int, nargs="+", default=[4, 8, 16], help="the bond sizes, in turn")
    options = parser.parse_args(arguments)
    if options.sites < 2 or min(options.bonds) < 1 or options.bonds != sorted(options.bonds):
        parser.error("the chain needs two sites, and the bond sizes must be positive and grow")
    hamiltonian, exact = qtn.MPO_ham_heis(options.sites), EXACT_ENERGIES.get(options.sites)

    @tfc.jit(signature=(("f64[chi, 2]", *["f64[chi, chi, 2]"] * (options.sites - 2), "f64[chi, 2]"),))
    def energy(arrays):
        state = qtn.MatrixProductState(arrays)
        return contracted(state.H, hamiltonian, state) / contracted(state.H, state)

    quimb.seed_rand(0)
    state = qtn.MPS_rand_state(options.sites, 1)
    for bond in options.bonds:
        state.expand_bond_dimension(bond, rand_strength=0.01)
        fun, flat_x0, unflatten = tfc.interop.scipy_objective(energy, state.arrays)
        limits = {"maxiter": 500, "ftol": 1e-13, "gtol": 1e-9}
        best = scipy.optimize.minimize(fun, flat_x0, jac=True, method="L-BFGS-B", options=limits)
        state = qtn.MatrixProductState(unflatten(best.x))
        print(f"bond size {bond}: energy {best.fun:.9f}" + (f", error {best.fun - exact:.1e}" if exact else ""))
    print(f"compiles: {fun.value_and_grad.compile_count}")


if __name__ == "__main__":
    main()
