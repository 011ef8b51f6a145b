"""Ordinary differential equations, and particles."""

from functools import partial

import numpy as np
import scipy.spatial

from benchmarks.formulas import Case


def lorenz_step(xp, parameters, state, dt=0.002):
    """One step of RK4."""

    def slope(state):
        x, y, z = state[0], state[1], state[2]
        return xp.stack([parameters[0] * (y - x), x * (parameters[1] - z) - y, x * y - parameters[2] * z])

    k1 = slope(state)
    k2 = slope(state + dt / 2 * k1)
    k3 = slope(state + dt / 2 * k2)
    return state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + slope(state + dt * k3))


def lorenz(steps, xp, parameters, state):
    return xp.mean(xp.fori_loop(0, steps, lambda _, state: lorenz_step(xp, parameters, state), state) ** 2)


def gravity(xp, x, v, masses):
    """The kinetic energy after some steps under softened forces between all pairs."""

    def step(_, state):
        x, v = state
        apart = x[None] - x[:, None]
        squares = xp.sum(apart**2, axis=-1) + 0.01
        v = v + 0.01 * xp.sum(apart * (masses / (squares * xp.sqrt(squares)))[..., None], axis=1)
        return x + 0.01 * v, v

    return xp.sum(masses[:, None] * xp.fori_loop(0, 4, step, (x, v))[1] ** 2) / 2


def lennard_jones(xp, x, first, second):
    """The squared forces, from a list of the pairs that are close."""
    apart = xp.take(x, first) - xp.take(x, second)
    inverse = 1 / xp.sum(apart**2, axis=-1)
    pushes = (24 * inverse**4 * (2 * inverse**3 - 1))[:, None] * apart
    forces = xp.add_at(xp.add_at(xp.zeros_like(x), first, pushes), second, -pushes)
    return xp.sum(forces**2)


def cases():
    random, parameters = np.random.default_rng(0), np.array([10, 28, 8 / 3])
    yield Case("1,000 steps of RK4 on 3 values", partial(lorenz, 1000), (parameters, np.ones(3)), ("[p]", "[3]"))
    arrays = parameters, random.normal(size=(3, 2000))
    yield Case("50 steps of RK4 on an ensemble of 2,000", partial(lorenz, 50), arrays, ("[p]", "[3, n]"))
    arrays = *random.normal(size=(2, 300, 3)), random.uniform(0.5, 1.5, 300)
    yield Case("4 steps of 300 particles, all pairs", gravity, arrays, ("[n, 3]", "[n, 3]", "[n]"), [0, 1])
    x = 1.1 * np.indices((20, 20, 20)).reshape(3, -1).T + random.uniform(-0.1, 0.1, (8000, 3))
    x = random.permutation(x)
    pairs = np.unique(scipy.spatial.KDTree(x).query_pairs(2.5, output_type="ndarray"), axis=0)
    arrays = x, *np.ascontiguousarray(pairs.T)
    yield Case("8,000 particles with a neighbour list", lennard_jones, arrays, ("[n, 3]", "[k]", "[k]"))
