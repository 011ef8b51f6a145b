"""A chain of singlet dimers melts under the XXZ Hamiltonian, by TEBD. How does that depend on the anisotropy?

At the Heisenberg point the singular values of every bond come in multiplets, which the anisotropy splits. The evolution
and its gradient run in one call, which is compiled once for every length, time and bond size.
"""

import argparse
import time

import numpy as np

import tfc

# Up to this length, the result is checked on the whole state vector.
MAX_EXACT_SITES = 16
SPIN = np.array([0.5, -0.5])
# S^z S^z, and twice the rest of S . S, on two spins.
ALIGNMENT, EXCHANGE = np.diag(np.kron(SPIN, SPIN)), np.fliplr(np.diag([0.0, 1, 1, 0]))
SINGLET = np.array([[0, 1], [-1, 0]], complex) / np.sqrt(2)


def gate(anisotropy, duration):
    """exp(-i duration (S^x S^x + S^y S^y + anisotropy S^z S^z))."""
    turn = np.eye(4) + (np.cos(duration / 2) - 1) * EXCHANGE @ EXCHANGE - 1j * np.sin(duration / 2) * EXCHANGE
    return np.exp(-1j * duration * anisotropy * ALIGNMENT.diagonal())[:, None] * turn


def dimers(length):
    return tfc.ArrayList([SINGLET.reshape(1, 2, 2), np.eye(2, dtype=complex).reshape(2, 2, 1)] * (length // 2))


def alternating_order(sites):
    """The alternating part of S^z S^z, for each dimer. All sites but the first are isometries, seen from the right."""
    left, order = np.ones((1, 1), complex), 0.0
    for i in range(len(sites) - 1):
        bra, ket = sites[i].conj(), np.tensordot(left, sites[i], 1)
        polarised = np.einsum("asb,s,asc->bc", bra, SPIN, ket)
        order += (1 - 2 * (i % 2)) * np.einsum(
            "bc,bsd,s,csd->", polarised, sites[i + 1].conj(), SPIN, sites[i + 1]
        ).real
        left = np.einsum("asb,asc->bc", bra, ket)
    return order / (len(sites) // 2)


def dimerisation(anisotropy, sites, duration, steps, max_bond, tolerance):
    """The order after so many steps, and the discarded weight. A step goes forth and back, so it is of second order."""
    sites, turn, discarded = sites.copy(), gate(anisotropy, duration / (2 * steps)), 0.0
    for _ in range(2 * steps):
        for i in range(len(sites) - 1):
            pair = np.tensordot(sites[i], sites[i + 1], 1)
            a, c = pair.shape[0], pair.shape[3]
            pair = np.einsum("st,atc->asc", turn, pair.reshape(a, 4, c))
            q, b, error = tfc.linalg.low_rank(
                pair.reshape(2 * a, 2 * c), max_bond, tolerance, keep_multiplets=0.01, return_error=True
            )
            sites[i], sites[i + 1] = q.reshape(a, 2, len(b)), (b / np.linalg.norm(b)).reshape(len(b), 2, c)
            discarded += error
        sites = tfc.tree.map(lambda site: site.swapaxes(0, 2), sites[::-1])
    return alternating_order(sites), discarded


with_slope = tfc.jit(
    tfc.value_and_grad(dimerisation, has_aux=True), signature=("f64[]", None, "f64[]", "i64[]", "i64[]", "f64[]")
)


def on_the_state_vector(anisotropy, length, duration, steps):
    """The same gates in NumPy, with the derivative of the state beside it. Gives the dimerisation and its slope."""
    state = np.ones(1)
    for _ in range(length // 2):
        state = np.kron(state, SINGLET.ravel())
    change, turn = np.zeros_like(state), gate(anisotropy, duration / (2 * steps))

    def applied(matrix, i, vector):
        return (matrix @ vector.reshape(2**i, 4, -1)).ravel()

    for i in [*range(length - 1), *reversed(range(length - 1))] * steps:
        state = applied(turn, i, state)
        change = applied(turn, i, change) + applied(-1j * duration / (2 * steps) * ALIGNMENT, i, state)
    image = sum((-1) ** i * applied(ALIGNMENT, i, state) for i in range(length - 1)) / (length // 2)
    return np.vdot(state, image).real, 2 * np.vdot(change, image).real


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, nargs="+", default=[8, 16, 40], help="even lengths")
    parser.add_argument("--time", type=float, default=1.0)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--bond", type=int, default=64, help="the largest size of a bond")
    parser.add_argument("--tolerance", type=float, default=1e-9, help="the smallest singular value kept, relatively")
    options = parser.parse_args(arguments)
    if any(length < 2 or length % 2 for length in options.sites) or min(options.steps, options.bond) < 1:
        parser.error("it takes even lengths, and at least one step and a bond of one")

    print(f"{'sites':>5} {'dimerisation':>16} {'slope':>16} {'discarded':>9} {'seconds':>7}  errors")
    for length in options.sites:
        start = time.perf_counter()
        (value, discarded), slope = with_slope(
            1.0, dimers(length), options.time, options.steps, options.bond, options.tolerance
        )
        row = f"{length:5} {value:16.12f} {slope:16.12f} {discarded:9.0e} {time.perf_counter() - start:7.2f}"
        if length <= MAX_EXACT_SITES:
            exact = on_the_state_vector(1.0, length, options.time, options.steps)
            row += f"  {value - exact[0]:.0e}, {slope - exact[1]:.0e}"
        print(row)
    print(f"compiles: {with_slope.compile_count}")


if __name__ == "__main__":
    main()
