"""Programs with branches and loops. Each takes `flow`, which is tfc or `PYTHON`, and one vector."""

import types

import numpy as np

import tfc


def _while_loop(holds, step, value):
    while holds(value):
        value = step(value)
    return value


def _fori_loop(lower, upper, step, value):
    for i in range(int(lower), int(upper)):
        value = step(i, value)
    return value


def _scan(step, carry, xs=None, length=None, reverse=False):
    rows = [None] * int(length) if xs is None else list(xs)
    ys = []
    for row in rows[::-1] if reverse else rows:
        carry, y = step(carry, row)
        ys.append(y)
    return carry, None if not ys or ys[0] is None else tfc.stack(ys[::-1] if reverse else ys)


def _fixed_point(step, params, x, tol, max_steps):
    return _fori_loop(0, 70, lambda _, x: step(params, x), x)


def _vmap(f, in_axis, out_axis):
    return lambda x: np.stack(list(map(f, np.moveaxis(x, in_axis, 0))), out_axis)


# The same functions as plain Python, which tfc sees as straight-line code.
PYTHON = types.SimpleNamespace(
    cond=lambda holds, yes, no, *xs: (yes if holds else no)(*xs),
    switch=lambda index, branches, *xs: branches[min(max(int(index), 0), len(branches) - 1)](*xs),
    while_loop=_while_loop,
    fori_loop=_fori_loop,
    scan=_scan,
    fixed_point=_fixed_point,
    checkpoint=lambda f: f,
    vmap=_vmap,
)


def branches(flow, x):
    y = flow.cond(x.sum() > 2, lambda v: tfc.sqrt(v) * x[0], lambda v: v * v, x)
    return flow.switch((x[0] * 4).astype(int) - 1, [lambda: 3.0, lambda: y.sum(), lambda: y @ x])


def scans(flow, x):
    def step(carry, row):
        return (tfc.sin(carry[0] * row) + x, carry[1] + 1), carry[0] * carry[1]

    (last, _), ys = flow.scan(step, (x, 1), x)
    total, zs = flow.scan(lambda total, row: (total * 0.5 + row @ last, total), 0.0, ys, reverse=True)
    return total + zs @ x


def until_small(flow, x):
    def step(state):
        v, scale = state
        return tfc.tanh(v * scale) * 0.8, scale * x.mean()

    v, scale = flow.while_loop(lambda state: state[0] @ state[0] > 0.01, step, (x, 1.0))
    return v.sum() * scale


def growing(flow, x):
    def step(v):
        return tfc.concatenate([tfc.cos(v) * x[0], v[:2] * v.sum()])

    return (flow.while_loop(lambda v: v.sum() + v.shape[0] < 12, step, x) ** 2).sum()


def filtering(flow, x):
    def step(i, state):
        v, total = state
        kept = v[v > 0.3]
        return kept * tfc.cos(kept), total + (kept * kept).sum() * i

    v, total = flow.fori_loop(1, 5, step, (x, 0.0))
    return total + flow.cond(total > 1, lambda u: u[u > 0.4], lambda _: x * x, v).sum()


def nested(flow, x):
    def outer(i, v):
        inner = flow.while_loop(lambda u: u.sum() > 1, lambda u: u * tfc.cos(u) * 0.9, v + x)
        return flow.cond(i % 2 == 0, tfc.exp, lambda u: u * x[i % x.shape[0]], inner)

    return flow.fori_loop(0, (x.sum() + 2).astype(int), outer, x).prod()


def blocks(flow, x):
    block = flow.checkpoint(lambda v: flow.fori_loop(0, 3, lambda _, u: tfc.sin(u) * x + 0.1, v))
    return flow.scan(lambda v, _: (block(v), None), x, length=2)[0].sum()


def flat_carry(flow, x):
    """The second carry is active, yet its tangent is zero."""
    a, b = flow.fori_loop(0, 3, lambda _, s: (s[0] * s[1] + x, s[1] * 0.5 + tfc.sign(s[0])), (x, tfc.ones_like(x)))
    return (a + b) @ x


def complex_carry(flow, x):
    z, _ = flow.scan(lambda z, row: (z * tfc.exp(1j * row) + tfc.conj(z) * row, None), 1 + 0.5j, x)
    return (z * (2 - 1j)).real


def equilibrium(flow, x):
    def step(scale, v):
        return tfc.cos(v * scale + x[::-1]) * 0.5 + v.mean() * 0.1

    return flow.fixed_point(step, x, tfc.zeros_like(x), tol=1e-13, max_steps=100) @ x


PROGRAMS = [branches, scans, until_small, growing, filtering, nested, blocks, flat_carry, complex_carry, equilibrium]
POINTS = [np.array([0.9, 0.35, 0.6, 0.7]), np.array([0.55, 0.2]), np.array([0.02]), np.array([0.8, 0.45, 0.1])]


def all_orders(f, x):
    """The value, both first derivatives, and the second by forward over reverse and by reverse over reverse."""
    direction = tfc.cos(x)
    fixed = tfc.stop_gradient(direction)
    second = tfc.grad(lambda v: tfc.grad(f)(v) @ fixed)(x)
    return [*tfc.jvp(f, (x,), (direction,)), *tfc.jvp(tfc.grad(f), (x,), (direction,)), second]
