"""Seeded random nests of loops, branches, rules and batches, against the same programs in plain Python.

`TFC_RANDOM_PROGRAMS=500` runs more of them.
"""

import os
import random
from functools import partial

import numpy as np
import pytest
from control_programs import PYTHON

import tfc

COUNT = int(os.environ.get("TFC_RANDOM_PROGRAMS", "12"))

ruled_sine = tfc.custom_vjp(tfc.sin)
ruled_sine.defvjp(lambda x: (ruled_sine(x), tfc.cos(x)), lambda slope, ct: (ct * slope,))

# Each maps a vector of any size, and a scalar, to a vector of magnitude about 1. The first four keep the size.
LEAVES = [
    lambda flow, v, s: tfc.sin(v * s + 0.3),
    lambda flow, v, s: v[::-1] * tfc.cos((v * v).sum() * s),
    lambda flow, v, s: ruled_sine(v + s) * tfc.sign(v - 0.123),
    lambda flow, v, s: tfc.tanh(tfc.cumsum(v)) * s,
    lambda flow, v, s: v[v > -0.4] * 0.9 - 0.2 * s,
    lambda flow, v, s: tfc.concatenate([v[:3], tfc.cos(s + v.sum())[None]]),
    lambda flow, v, s: v[1:] * v[:-1] + s,
]


def generate(choose, depth):
    if not depth:
        return choose.choice(LEAVES)
    f, g = generate(choose, depth - 1), generate(choose, choose.randrange(depth))
    reverse = choose.random() < 0.5

    def chain(flow, v, s):
        return g(flow, f(flow, v, s), tfc.cos(v.sum() + s))

    def branch(flow, v, s):
        # The mask says that the sizes may differ.
        sides = [lambda u, h=h: (y := h(flow, u, s))[y == y] for h in (f, g)]
        return flow.cond(v.sum() > s, *sides, v)

    def counted(flow, v, s):
        return flow.fori_loop(0, (3 * abs(s)).astype(int), lambda i, u: f(flow, u, s * tfc.cos(i)), v)

    def open_ended(flow, v, s):
        step = lambda state: (state[0] + 0.4 + tfc.sin(state[1].sum()) ** 2, f(flow, state[1], s))  # noqa: E731
        time, u = flow.while_loop(lambda state: state[0] < 1.3, step, (s, v))
        return u * tfc.cos(time)

    def scanned(flow, v, s):
        rows = tfc.stack([s, s * s])
        u, ys = flow.scan(lambda u, row: (f(flow, u, row), u.sum() * row), v, rows, reverse=reverse)
        return u * tfc.cos(ys @ rows)

    def recomputed(flow, v, s):
        return flow.checkpoint(partial(f, flow))(v, s)

    def mapped(flow, v, s):
        total, rows = lambda row: f(flow, v * row, row).sum(), tfc.stack([s, 0.7 - s])
        return v * tfc.cos((tfc.vmap(total)(rows) if flow is tfc else tfc.stack(list(map(total, rows)))) @ rows)

    def differentiated(flow, v, s):
        return tfc.sin(tfc.grad(lambda u: (f(flow, u, s) ** 2).sum())(v))

    return choose.choice([chain, branch, counted, open_ended, scanned, recomputed, mapped, differentiated])


def derivatives(program, flow, x):
    def loss(x):
        return (program(flow, x, tfc.cos(x.sum())) ** 2).sum()

    return [*tfc.value_and_grad(loss)(x), tfc.jvp(loss, (x,), (x * x,))[1]]


@pytest.mark.parametrize("seed", range(COUNT))
def test_random_program(seed):
    program = generate(random.Random(seed), 2 + seed % 2)
    ours = partial(derivatives, program, tfc)
    if seed % 4 == 0:
        ours = tfc.jit(ours, signature=("f64[n]",) if seed % 8 else None)
    for size in (4, 1) if seed % 8 else (3,):
        x = tfc.asarray(np.random.default_rng(seed).uniform(-1, 1, size))
        for found, wanted in zip(ours(x), derivatives(program, PYTHON, x), strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-8, atol=1e-10)
