"""Linear algebra: stacks of small matrices, regressions, and a quantum circuit."""

import numpy as np

from benchmarks.formulas import Case

QUBITS, LAYERS = 14, 2


def determinants(xp, orbitals, positions):
    """The mean logarithm of Slater determinants, over the walkers of a Monte Carlo run."""
    return xp.mean(xp.linalg.slogdet(orbitals * xp.exp(-0.1 * positions**2))[1])


def compliance(xp, stiffness, loads):
    displacements = xp.linalg.solve(stiffness, loads[..., None])[..., 0]
    return xp.sum(loads * displacements)


def gaussian_process(xp, logs, points, observed):
    """Minus the logarithm of the likelihood, with a squared exponential kernel."""
    amplitude, length, noise = xp.exp(logs[0]), xp.exp(logs[1]), xp.exp(logs[2])
    squares = xp.sum((points[:, None] - points[None]) ** 2, axis=-1)
    covariance = amplitude * xp.exp(-0.5 * squares / length**2) + noise * xp.eye(points.shape[0], dtype=xp.float64)
    factor = xp.linalg.cholesky(covariance)
    whitened = xp.solve_lower(factor, observed[:, None])
    return 0.5 * xp.sum(whitened**2) + xp.sum(xp.log(xp.diagonal(factor)))


def normal_equations(xp, a, b):
    return xp.sum((a @ xp.linalg.solve(a.T @ a, a.T @ b) - b) ** 2)


def residual(xp, x, a, b):
    return xp.sum((a @ x - b) ** 2)


def circuit(xp, angles, states, paulis, controlled_not):
    """Layers of rotations and of CNOTs between neighbours, then the mean of Z on the last qubit."""
    for layer in range(LAYERS):
        for qubit in range(QUBITS):
            half = angles[layer, qubit] / 2
            gate = xp.cos(half) * paulis[0] - 1j * xp.sin(half) * paulis[1 + layer % 2]
            states = xp.moveaxis(xp.tensordot(gate, states, ([1], [qubit + 1])), 0, qubit + 1)
        for qubit in range(layer % 2, QUBITS - 1, 2):
            pair = (qubit + 1, qubit + 2)
            states = xp.moveaxis(xp.tensordot(controlled_not, states, ([2, 3], list(pair))), (0, 1), pair)
    probabilities = xp.real(states * xp.conj(states))
    return xp.sum(probabilities[..., 0] - probabilities[..., 1])


def cases():
    normal = np.random.default_rng(0).normal
    arrays = normal(size=(4000, 8, 8)) + 4 * np.eye(8), normal(size=(4000, 8, 8))
    yield Case("4,000 `slogdet` of 8x8", determinants, arrays, ("[w, n, n]",) * 2)
    arrays = normal(size=(30_000, 3, 3)) + 8 * np.eye(3), normal(size=(30_000, 3))
    yield Case("30,000 `solve` of 3x3", compliance, arrays, ("[e, n, n]", "[e, n]"))
    arrays = np.array([0.0, 0.0, -2.0]), normal(size=(500, 3)), normal(size=500)
    yield Case("Gaussian process on 500 points", gaussian_process, arrays, ("[3]", "[n, d]", "[n]"), [0])
    arrays = normal(size=(4000, 128)), normal(size=4000)
    yield Case("least squares by `a.T @ a`, 4000x128", normal_equations, arrays, ("[m, n]", "[m]"))
    arrays = normal(size=1000), normal(size=(4000, 1000)), normal(size=4000)
    yield Case("least squares by `a @ x`, 4000x1000", residual, arrays, ("[n]", "[m, n]", "[m]"), [0])
    shape = (4, *[2] * QUBITS)
    states = (normal(size=shape) + 1j * normal(size=shape)) / 2 ** (QUBITS / 2)
    paulis = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]]])
    arrays = normal(size=(LAYERS, QUBITS)), states, paulis, np.eye(4, dtype=complex)[[0, 1, 3, 2]].reshape(2, 2, 2, 2)
    signature = (f"[{LAYERS}, {QUBITS}]", f"[b{', 2' * QUBITS}]", "[3, 2, 2]", "[2, 2, 2, 2]")
    yield Case(f"circuit on 4 states of {QUBITS} qubits", circuit, arrays, signature, [0])
