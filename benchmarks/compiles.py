"""How the time to a first result grows with the size of a program."""

import multiprocessing
from functools import partial

import jax
import numpy as np

import tfc
from benchmarks.harness import check_agreement, host_arrays, timed
from benchmarks.libraries import TFC, of_jax

MAX_SECONDS, _SECONDS_TO_START = 30, 5
LIBRARIES = ((tfc, TFC), (jax, of_jax()))


def _slope(xp, parameters, state):
    """Of oscillators that pull each other's phases together."""
    return parameters[0] + parameters[2] * xp.mean(xp.sin(state[None, :] - state[:, None]), axis=1)


def _euler_step(xp, parameters, state):
    return state + 0.01 * _slope(xp, parameters, state)


def _rk4_step(xp, parameters, state, dt=0.01):
    k1 = _slope(xp, parameters, state)
    k2 = _slope(xp, parameters, state + dt / 2 * k1)
    k3 = _slope(xp, parameters, state + dt / 2 * k2)
    return state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + _slope(xp, parameters, state + dt * k3))


def unrolled(step, state, steps, library, xp):
    def loss(parameters, state):
        for _ in iter(range(steps)):  # A loop over an iterator is unrolled.
            state = step(xp, parameters, state)
        return xp.sum(state**2)

    return partial(library.jit(library.value_and_grad(loss)), np.array([10, 28, 8 / 3]), state)


def reused(uses, library, xp):
    @library.jit
    def layer(w, x):
        y = xp.tanh(x @ w)
        return x + (y - xp.mean(y, axis=0)) / xp.sqrt(1 + xp.sum(y * y, axis=1, keepdims=True))

    def network(w, x):
        for _ in range(uses):
            x = layer(w, x)
        return x

    return partial(library.jit(network), *np.random.default_rng(0).normal(size=(2, 16, 16)) / 16)


def summed(count, library, _):
    """In tfc each array has a size of its own, which may turn out to be 1."""
    options = {"dynamic": True} if library is tfc else {}
    return partial(library.jit(sum, **options), list(np.random.default_rng(0).normal(size=(count, 100))))


def nested(depth, library, xp):
    def loops(depth, x):
        return xp.fori_loop(0, 2, lambda _, x: loops(depth - 1, x) * 0.9, x) if depth else xp.sin(x) + 1

    return partial(library.jit(partial(loops, depth)), np.linspace(0, 1, 8))


PROGRAMS = {
    **{
        f"{steps} unrolled steps of {name}, with the gradient": partial(unrolled, step, np.linspace(0, 3, 8), steps)
        for name, step, counts in (("Euler", _euler_step, (20, 200)), ("RK4", _rk4_step, (200,)))
        for steps in counts
    },
    "a jitted function, used once in another": partial(reused, 1),
    "a jitted function, used 100 times in another": partial(reused, 100),
    **{f"a sum of {count} arrays with symbolic sizes": partial(summed, count) for count in (20, 200)},
    **{f"{depth} nested `fori_loop`s": partial(nested, depth) for depth in (4, 8, 12)},
}


def _first_result(name, position):
    jax.config.update("jax_enable_x64", True)
    library, xp = LIBRARIES[position]
    library.jit(lambda x: x + 1)(np.ones(2))  # The first compile of a process also loads the compiler.
    call = PROGRAMS[name](library, xp)
    return timed(lambda: host_arrays(call()))


def _by_jax(name):
    """In a process that can be ended, since XLA takes many minutes over some."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(_first_result, (name, 1)).get(MAX_SECONDS + _SECONDS_TO_START)
        except multiprocessing.TimeoutError:
            return None


def report(match=""):
    print("\n### First results of growing programs\n\n| Program | tfc, s | JAX, s | Ratio |\n|---|--:|--:|--:|")
    for name in (name for name in PROGRAMS if match in name):
        (ours, found), outcome = _first_result(name, 0), _by_jax(name)
        if outcome is None:
            print(f"| {name} | {ours:.2f} | over {MAX_SECONDS} | |", flush=True)
            continue
        check_agreement(name, found, outcome[1], 1e-9)
        print(f"| {name} | {ours:.2f} | {outcome[0]:.2f} | {ours / outcome[0]:.2f} |", flush=True)
