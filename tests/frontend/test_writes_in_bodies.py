"""Changes in place in loops, branches and `vmap`, against Python's own loops and `if`."""

import gc
import types

import numpy as np
import pytest
from support.meaning import assert_same, check_gradient, fresh
from support.random_writes import fori_loop, scan, while_loop

import tfc
from tfc.frontend.mutation.aliases import Aliases

A, V = np.random.default_rng(2).normal(size=(4, 3)), np.array([2.0, -3.0, 5.0])


PYTHON = types.SimpleNamespace(
    fori_loop=fori_loop,
    while_loop=while_loop,
    scan=scan,
    checkpoint=lambda f: f,
    cond=lambda holds, yes, no, *operands: (yes if holds else no)(*operands),
    vmap=lambda f: lambda *batches: np.stack([f(*rows) for rows in zip(*batches)]),
)


def carry_is_changed(m, a, v):
    def body(i, c):
        c[i] = c[i - 1] * v + c[i]
        c[i, 0] += 1
        return c

    result = m.fori_loop(1, a.shape[0], body, a)
    return result * 2


def outside_array_is_changed(m, a, v):
    out, first = np.zeros_like(a), a[0]

    def body(i, total):
        out[i] = a[i] * total
        first[1:] *= 1.1
        return total + out[i].sum() / 10

    return m.fori_loop(0, a.shape[0], body, 1.0), out, first


def nested_loops(m, a, v):
    def outer(i, _):
        row = a[i]

        def inner(j, _):
            row[j] += row[j - 1] * v[j]

        m.fori_loop(1, 3, inner, None)

    m.fori_loop(0, 4, outer, None)


def condition_sees_the_change(m, a, v):
    def body(count):
        v[...] = v * 0.5
        return count + 1

    return m.while_loop(lambda count: abs(v).max() > 1, body, 0)


def buffers_swap(m, a, v):
    def body(i, pair):
        old, new = pair
        new[1:] = np.sin(old[:-1])
        return new, old

    return tuple(x * 1 for x in m.fori_loop(0, 3, body, (v, a[0])))


def only_the_first_step_reaches_the_start(m, a, v):
    def body(i, c):
        c += a[i]
        return np.tanh(c)

    return m.fori_loop(0, 3, body, v), m.fori_loop(0, 0, body, a[3] * 1)


def rows_of_scan(m, a, v):
    def body(c, row):
        row *= c
        c += row / 10
        return c, row.sum()

    return m.scan(body, v, a)


def container_of_a_carry(m, a, v):
    state = {"x": v * 1, "y": a}

    def body(i, s):
        s["x"] = s["x"] * s["y"][i]
        return s

    m.fori_loop(0, 3, body, state)
    return state["x"]


def branches(m, a, v):
    def yes(x, table):
        x[0] *= v
        table["last"] = x[1] * 2
        return x.sum()

    def no(x, table):
        v[1:] += x[0, 1:]
        return v[0]

    table = {"last": v * 0}
    return m.cond(v[0] > 0, yes, no, a, table), m.cond(v[1] > 0, yes, no, a, table), table["last"]


def branch_in_a_loop(m, a, v):
    def body(i, _):
        m.cond(a[i, 0] > 0, lambda: v.__iadd__(a[i]).sum(), lambda: a[i].__imul__(v).sum())

    m.fori_loop(0, 4, body, None)


def a_function_returns_what_it_changed(m, a, v):
    def doubled(u):
        u[0] *= 2
        return u

    def body(i, u):
        return m.cond(i == 1, doubled, lambda u: u, m.checkpoint(doubled)(u))

    m.fori_loop(0, 3, body, v)[1] = 7
    return a * v


def mapped_rows(m, a, v):
    def scaled(row):
        row[1:] *= v[1:]
        return row.sum()

    return m.vmap(scaled)(a)


PROGRAMS = [
    *(carry_is_changed, outside_array_is_changed, nested_loops, condition_sees_the_change, buffers_swap, rows_of_scan),
    *(only_the_first_step_reaches_the_start, container_of_a_carry, branches, branch_in_a_loop, mapped_rows),
    a_function_returns_what_it_changed,
]
WAYS = {
    "eager": lambda f, *args: (f(*(given := list(map(tfc.asarray, args)))), given),
    "tape": lambda f, *args: (f(*(given := list(map(tfc.variable, args)))), given),
    "compiled": lambda f, *args: (tfc.jit(f, signature=("f64[n, 3]", "f64[3]"))(*args), list(args)),
}


@pytest.mark.sampled(7)
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("program", PROGRAMS)
def test_as_python(program, way):
    expected = program(PYTHON, *(after := list(fresh((A, V)))))
    assert_same(WAYS[way](lambda a, v: program(tfc, a, v), *fresh((A, V))), (expected, after))


@pytest.mark.sampled(7)
@pytest.mark.parametrize("program", PROGRAMS)
def test_gradients(program):
    check_gradient(lambda a, v: program(tfc if isinstance(a, tfc.Array) else PYTHON, a, v), A, V, transform=tfc.jit)


def fill(v, out):
    def body(i, out):
        out[i] = v[i] ** 2
        return out

    return tfc.fori_loop(0, 3, body, out)


@pytest.mark.slow
def test_numpys_zeros_may_start_a_carry_that_is_filled():
    def filled(v):
        out = np.zeros(3)
        out = fill(v, out)
        return out.sum() + fill(v, np.ones(3)).sum()

    assert float(tfc.jit(filled)(V)) == 76 and tfc.grad(filled)(V).tolist() == (4 * V).tolist()
    assert fill(tfc.asarray(V), out := np.zeros(3)).tolist() == out.tolist() == [4, 9, 25]


def test_one_that_is_used_again_must_be_the_functions_own():
    kept = np.zeros(3)

    def read_again(v):
        out = np.zeros(3)
        fill(v, out)
        return out.sum()

    assert tfc.jit(read_again)(V) == 38
    with pytest.raises(tfc.EffectError, match=r"out\[i\] = "):
        tfc.jit(lambda v: fill(v, kept))(V)


def add_to_first(i, pair):
    pair[0][0] += 1
    return pair


@pytest.mark.parametrize(
    "program",
    [
        lambda v: tfc.fori_loop(0, 2, add_to_first, (v, v)),
        lambda v: tfc.fori_loop(0, 2, lambda i, pair: (add_to_first(i, pair)[0],) * 2, (v, v * 1)),
        lambda v: tfc.fori_loop(0, 2, lambda i, c: c.__iadd__(v[::-1]), v),
        lambda v: tfc.fori_loop(0, 2, lambda i, c: c.__iadd__(1)[::-1], v * 1),
        lambda v: tfc.fori_loop(0, 2, lambda i, c: (c.__iadd__(1), v)[1], v * 1),
        lambda v: tfc.while_loop(lambda c: c.shape[0] > 1, lambda c: c.__imul__(2)[c > 9], v),
        lambda v: tfc.while_loop(lambda c: c.__iadd__(1).sum() < 9, lambda c: c, v),
        lambda v: tfc.scan(lambda c, t: (v.__iadd__(t).sum(), None), 0.0, v),
        lambda v: tfc.vmap(lambda t: v.__iadd__(t).sum())(v * 1),
        lambda v: tfc.fixed_point(lambda p, x: p.__imul__(0.5) * x, v, v * 1),
    ],
)
def test_what_a_loop_cannot_follow_raises(program):
    with pytest.raises((tfc.AliasError, tfc.EffectError), match=r"test_writes_in_bodies\.py"):
        tfc.jit(program)(V.copy())


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    "through",
    [
        lambda v: tfc.cond(v[0] > 0, lambda u: u, lambda u: -u, v),
        lambda v: tfc.cond(v[0] > 0, lambda: v[1:], lambda: v[:-1]),
        lambda v: tfc.checkpoint(lambda u: u[::-1])(v),
    ],
)
@pytest.mark.parametrize("transform", [tfc.jit, lambda f: f])
def test_a_result_that_may_be_a_view_is_right_or_raises(through, transform):
    def program(v, is_used_again):
        v = v * 1
        result = through(v)
        result += 1
        return v.sum() if is_used_again else result.sum()

    assert transform(lambda v: program(v, False))(tfc.asarray(V)) == (through(tfc.asarray(V)) + 1).sum()
    with pytest.raises(tfc.AliasError, match=r"result \+= 1"):
        transform(lambda v: program(v, True))(tfc.asarray(V))


def test_doubt_follows_a_chain_of_branches_and_keeps_only_what_is_in_use():
    def chosen(old, new):
        return tfc.cond(True, lambda: old, lambda: new)

    def held():
        gc.collect()
        return sum(type(each) is Aliases for each in gc.get_objects())

    first, other, before = tfc.zeros(2), tfc.ones(2), held()
    state = chosen(first, other)
    for _ in range(30):
        state = chosen(state, tfc.ones(2))
    assert held() - before < 20
    first += 1
    assert other.tolist() == [1, 1]
    with pytest.raises(tfc.AliasError, match=r"first \+= 1"):
        state.tolist()


def test_a_step_may_change_its_iterate():
    def step(a, x):
        x *= 0.5
        x += a
        return x

    np.testing.assert_allclose(tfc.fixed_point(step, V, np.zeros(3), tol=1e-14), 2 * V)
