"""Loops that read or write a part of an array at each step, as values and as gradients.

NumPy writes in place. tfc and JAX must leave their argument alone, so NumPy is timed with a copy of it, and without.
JAX's gradients of writes take seconds each, so they run once. These rows stay out of the mean over all workloads.
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import jax
import numpy as np
from numpy import s_

import tfc
from benchmarks.harness import Workload, measure, timed

SIDE, STEPS, LENGTH, UNROLLED = 2000, 1000, 100_000, 100


def _in_python(first, last, body, state):
    for i in iter(range(first, last)):  # A loop over an iterator is unrolled.
        state = body(i, state)
    return state


def _functional(module, loop, cond):
    return SimpleNamespace(
        sin=module.sin,
        loop=loop,
        cond=cond,
        set=lambda a, key, values: a.at[key].set(values),
        add=lambda a, key, values: a.at[key].add(values),
    )


def _set(a, key, values):
    a[key] = values
    return a


def _add(a, key, values):
    a[key] += values
    return a


TFC, JAX = _functional(tfc, tfc.fori_loop, tfc.cond), _functional(jax.numpy, jax.lax.fori_loop, jax.lax.cond)
NUMPY = SimpleNamespace(sin=np.sin, loop=_in_python, cond=lambda c, yes, no: yes() if c else no(), set=_set, add=_add)


class Case(NamedTuple):
    name: str
    formula: Callable  # Of a library, a matrix and a vector.
    side: int = SIDE
    length: int = SIDE
    writes: bool = True


def _steps(step):
    return lambda xp, a, v: xp.loop(1, STEPS + 1, lambda i, a: step(xp, a, v, i), a)


def _table(xp, a, v):
    def row(i, a):
        return xp.loop(1, v.shape[0], lambda j, a: xp.set(a, (i, j), (a[i - 1, j] + a[i, j - 1]) * v[j]), a)

    return xp.loop(1, v.shape[0], row, a)


def _summed(term, steps):
    return lambda xp, a, v: xp.loop(0, steps, lambda i, total: total + term(a, v, i), 0.0)


def _unrolled_writes(xp, a, v):
    return _in_python(1, UNROLLED + 1, lambda i, a: xp.set(a, i, a[i - 1] * v), a)


CASES = [
    Case("`a[i] = v`", _steps(lambda xp, a, v, i: xp.set(a, i, v))),
    Case("`a[i, 1:-1] = v[2:]`", _steps(lambda xp, a, v, i: xp.set(a, s_[i, 1:-1], v[2:]))),
    Case("`a[:, i] = v`", _steps(lambda xp, a, v, i: xp.set(a, s_[:, i], v))),
    Case("`a[i] = sin(a[i - 1])`", _steps(lambda xp, a, v, i: xp.set(a, i, xp.sin(a[i - 1])))),
    Case("`a[i] = a[i] + v`", _steps(lambda xp, a, v, i: xp.set(a, i, a[i] + v))),
    Case("`a[i] += v`", _steps(lambda xp, a, v, i: xp.add(a, i, v))),
    Case("`a[i] = v` in a branch", _steps(lambda xp, a, v, i: xp.cond(i % 2 == 0, lambda: xp.set(a, i, v), lambda: a))),
    Case("`a[i, j] = ...` in two loops, 300x300", _table, 300, 300),
    Case(f"`a[i] = a[i - 1] * v`, {UNROLLED} unrolled", _unrolled_writes),
    Case("sum of `v[i]`, 100,000", _summed(lambda a, v, i: v[i], LENGTH), 2, LENGTH, False),
    Case("sum of `v[i] * v[i + 1]`", _summed(lambda a, v, i: v[i] * v[i + 1], LENGTH - 1), 2, LENGTH, False),
    Case("sum of `a[i, 1:] @ v[1:]`", _summed(lambda a, v, i: a[i, 1:] @ v[1:], STEPS), writes=False),
    Case(
        f"sum of `a[i] @ v`, {UNROLLED} unrolled",
        lambda xp, a, v: sum(a[i] @ v for i in range(UNROLLED)),
        writes=False,
    ),
]


def _row(case, rounds):
    random = np.random.default_rng(0)
    a, v = random.uniform(-1, 1, (case.side, case.side)), random.uniform(0, 0.5, case.length)
    signature, scratch = ("f64[n, m]", "f64[m]" if case.side == case.length else "f64[k]"), a.copy()
    ours, theirs, on_device = partial(case.formula, TFC), partial(case.formula, JAX), jax.device_put((a, v))

    def gradient(module, f):
        return module.grad(lambda a, v: f(a, v).sum(), (0, 1))

    def in_tfc(f):
        modes = {"tfc": {"dynamic": False}, "tfc symbolic": {"signature": signature}}
        return {name: partial(tfc.jit(f, **options), a, v) for name, options in modes.items()}

    def in_jax(f):
        compiled = jax.jit(f).lower(*on_device).compile()
        return lambda: jax.block_until_ready(compiled(*on_device))

    peers = {"JAX": in_jax(theirs), "NumPy": lambda: case.formula(NUMPY, a.copy() if case.writes else a, v)}
    value = measure(Workload(case.name, in_tfc(ours) | peers), rounds)
    in_place = min(timed(partial(case.formula, NUMPY, scratch, v))[0] for _ in range(3 * rounds))
    gradients = in_tfc(gradient(tfc, ours))
    slope = measure(Workload(f"the gradient of {case.name}", gradients), rounds)
    their_gradient = in_jax(gradient(jax, theirs))
    by_jax, expected = timed(their_gradient)
    if by_jax < 1:
        by_jax = min(timed(their_gradient)[0] for _ in range(3 * rounds))
    for found, wanted in zip(gradients["tfc"](), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-9 * float(abs(wanted).max()))
    times = [*value.seconds.values(), in_place, *slope.seconds.values(), by_jax]
    ratios = [value.ratio, slope.seconds["tfc"] / by_jax, slope.seconds["tfc"] / value.seconds["NumPy"]]
    return [case.name, *(f"{float(f'{1e3 * x:.3g}'):g}" for x in times), *(f"{x:.2g}" for x in ratios)]


_HEADER = (
    *("Step", "tfc", "tfc symbolic", "JAX", "NumPy", "NumPy without its copy"),
    *("Gradient, tfc", "Gradient, tfc symbolic", "Gradient, JAX"),
    *("Value over the fastest peer", "Gradient over JAX's", "Gradient over NumPy's value"),
)


def report(rounds, match=""):
    print(f"\n### Reads and writes of a part, in ms: {STEPS} steps on {SIDE}x{SIDE}, unless stated\n")
    print(f"| {' | '.join(_HEADER)} |\n|---|{'--:|' * (len(_HEADER) - 1)}")
    for case in CASES:
        if match in case.name:
            print(f"| {' | '.join(_row(case, rounds))} |", flush=True)
