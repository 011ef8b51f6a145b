"""The ground state of the spin-1/2 Heisenberg chain, by gradient descent on a matrix product state.

The energy is a tensor network. Its value and gradient are compiled once, and serve every bond size.
"""

import time

import numpy as np
import scipy.optimize

import tfc

SITES = 10
EXACT_ENERGY = -4.258035207283  # By exact diagonalisation.
SIGNATURE = (f"f64[{SITES}, chi, 2, chi]",)

RAISE, SPIN_Z = np.array([[0.0, 1.0], [0.0, 0.0]]), np.diag([0.5, -0.5])
# H = sum of S_i . S_(i+1), as a matrix product operator with axes (left, right, bra, ket).
HAMILTONIAN = np.zeros((5, 5, 2, 2))
HAMILTONIAN[:, 0] = [np.eye(2), RAISE, RAISE.T, SPIN_Z, np.zeros((2, 2))]
HAMILTONIAN[4, 1:] = [RAISE.T / 2, RAISE / 2, SPIN_Z, np.eye(2)]


@tfc.jit(signature=SIGNATURE)
def energy(sites):
    """<psi|H|psi> / <psi|psi>. Each site has the axes (left, spin, right), and the chain ends in bond state 0."""
    chi = sites.shape[1]
    end = tfc.eye(1, chi)[0]
    norm = tfc.outer(end, end)
    expectation = tfc.einsum("ab,w->awb", norm, np.eye(5)[4])
    for site in sites:
        norm = tfc.einsum("ab,asc,bsd->cd", norm, site, site)
        expectation = tfc.einsum("awb,asc,wvst,btd->cvd", expectation, site, HAMILTONIAN, site)
    return (end @ expectation[:, 0] @ end) / (end @ norm @ end)


def main():
    step = tfc.jit(tfc.value_and_grad(energy), signature=SIGNATURE)
    random = np.random.default_rng(0)
    sites = random.normal(size=(SITES, 1, 2, 1))
    print(f"{'bond size':>9} {'energy':>13} {'error':>9} {'seconds':>8}")
    for chi in (2, 4, 8, 16):
        start, growth = time.perf_counter(), chi - sites.shape[1]
        sites = np.pad(sites, [(0, 0), (0, growth), (0, 0), (0, growth)])
        sites += 0.02 * random.normal(size=sites.shape)

        def objective(flat, shape=sites.shape):
            value, gradient = step(flat.reshape(shape))
            return float(value), np.array(gradient).ravel()

        options = {"maxiter": 500, "ftol": 1e-13, "gtol": 1e-9}
        best = scipy.optimize.minimize(objective, sites.ravel(), jac=True, method="L-BFGS-B", options=options)
        sites = best.x.reshape(sites.shape)
        print(f"{chi:9} {best.fun:13.9f} {best.fun - EXACT_ENERGY:9.1e} {time.perf_counter() - start:8.2f}")
    print(f"{'exact':>9} {EXACT_ENERGY:13.9f}\ncompiles: {step.compile_count}")


if __name__ == "__main__":
    main()
