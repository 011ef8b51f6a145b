"""A function that changes its arguments does so for its caller, under every transform."""

import dataclasses
import subprocess
import sys

import numpy as np
import pytest
import torch
from support.meaning import assert_same, check, fresh, transformed
from support.targets import TARGETS

import tfc

X, W = np.array([2.0, 3.0, 5.0]), np.array([1.0, 10.0, 100.0])


def step(pos, vel):
    vel += -0.1 * pos
    pos += 0.1 * vel
    return np.sum(pos**2)


def by_keyword(f):
    return lambda pos, vel: f(vel=vel, pos=pos)


TRANSFORMS = {
    "jit": tfc.jit,
    "signature": lambda f: tfc.jit(f, signature=("f64[n]", "f64[n]")),
    "keywords": lambda f: by_keyword(tfc.jit(f)),
    "jit in jit": lambda f: tfc.jit(lambda *args: tfc.jit(f, signature=("f64[k]", "f64[k]"))(*args), dynamic=True),
    "grad": tfc.grad,
    "grad of the second": lambda f: tfc.grad(f, 1),
    "grad of jit": lambda f: tfc.grad(tfc.jit(f)),
    "jit of grad": lambda f: tfc.jit(tfc.value_and_grad(f)),
    "jvp": lambda f: lambda *args: tfc.jvp(f, args, (W, W)),
    "jacfwd": tfc.jacfwd,
    "hessian": tfc.hessian,
    "checkpoint": tfc.checkpoint,
    "grad of checkpoint": lambda f: tfc.grad(tfc.checkpoint(f), (0, 1)),
    "vmap": tfc.vmap,
    "cond": lambda f: lambda *args: tfc.cond(True, f, lambda *_: 0.0, *args),
    "jit of cond": lambda f: tfc.jit(lambda p, v: tfc.cond(p[0] > -9, f, lambda *_: 0.0, p, v)),
}


@pytest.mark.sampled(11)
@pytest.mark.parametrize("make", [np.array, tfc.asarray], ids=["numpy", "tfc"])
@pytest.mark.parametrize("name", TRANSFORMS)
def test_ten_steps(name, make):
    shape = (1, 3) if name == "vmap" else (3,)
    f, pos, vel = TRANSFORMS[name](step), make(np.reshape([1.0, 2.0, 3.0], shape)), make(np.zeros(shape))
    for _ in range(10):
        f(pos, vel)
    assert float(np.sum(pos**2)) == pytest.approx(3.46945916, abs=1e-8)


def test_the_derivative_is_taken_at_the_arguments_as_they_came():
    pos, vel = X.copy(), W.copy()
    np.testing.assert_allclose(tfc.grad(step)(pos, vel), 2 * 0.99 * pos, rtol=1e-15)
    tfc.check_grads(step, (X, W), order=2)
    assert X.tolist() == [2, 3, 5]


@pytest.mark.parametrize("target", TARGETS)
def test_on_each_target(target):
    f = tfc.jit(step, target=target)
    check(transformed(lambda _: f), step, X, W)
    pos, vel = (tfc.asarray(x, device=target) for x in (X, W))
    first = pos[:1]
    f(pos, vel), f(pos, vel)
    step(*(expected := fresh((X, W)))), step(*expected)
    assert_same((pos, vel, first), (*expected, expected[0][:1]))
    assert pos.device.target == target


@dataclasses.dataclass
class State:
    pos: np.ndarray
    time: float


def advance(state, table):
    state.pos += table["vel"][0]
    state.time += 0.5
    table["vel"][0], table["vel"][1] = table["vel"][1], table["vel"][0] * 2
    table["count"] += 1
    table["last"] = state.pos.sum(), "done"
    return state.pos.sum()


@pytest.mark.parametrize("transform", [tfc.jit, tfc.grad, tfc.checkpoint, lambda f: tfc.jit(tfc.jit(f))])
def test_nested_containers(transform):
    f, states = transform(advance), []
    for run in (f, advance):
        pos, kept = X.copy(), W.copy()
        state, table = State(pos, 0.0), {"vel": [X * 2, kept], "count": 0}
        run(state, table)
        assert table["vel"][0] is kept and state.pos is pos and table.pop("last")[1] == "done"
        run(state, table)
        assert (type(state.time), type(table["count"])) == (float, int)
        states.append((pos, state.time, table["vel"], table["count"], table["last"][0]))
    assert_same(*states)


@pytest.mark.parametrize("transform", [tfc.jit, tfc.grad, lambda f: tfc.grad(f, 1)])
def test_a_call_that_raises_changes_nothing(transform):
    def failing(x, y, k):
        y += 1
        x += y
        return x[k].sum()

    x, y = X.copy(), W.copy()
    with pytest.raises(IndexError):
        transform(failing)(x, y, np.array([7]))
    assert_same((x, y), (X, W))


@pytest.mark.sampled(2)
@pytest.mark.parametrize("transform", [tfc.jit, lambda f: tfc.grad(f, (0, 1)), tfc.vmap])
def test_a_read_only_argument(transform):
    f, pos, vel = transform(step), X[None].copy(), W[None].copy()
    f(pos.copy(), vel.copy())
    pos.flags.writeable = False
    with pytest.raises(ValueError, match=r"(?s)read-only.*pos \+= 0.1") as raised:
        f(pos, vel)
    assert isinstance(raised.value, tfc.ReadOnlyError) and vel.tolist() == [W.tolist()]
    assert tfc.jit(lambda x, y: y.__iadd__(x))(pos, vel).tolist() == [[3, 13, 105]]


@pytest.mark.sampled(2)
@pytest.mark.parametrize("make", [np.array, tfc.asarray])
@pytest.mark.parametrize("transform", [tfc.jit, tfc.grad, lambda f: tfc.jit(tfc.grad(f))])
def test_arguments_that_overlap(transform, make):
    f, state = transform(step), make(np.arange(6.0))
    f(state[::2], state[1::2])
    step((expected := np.arange(6.0))[::2], expected[1::2])
    for pair in ((state[:3], state[2:5]), (state[:3],) * 2):
        with pytest.raises(tfc.AliasError, match="shares memory"):
            f(*pair)
    assert_same(state, expected)


@pytest.mark.parametrize("transform", [tfc.jit, tfc.grad])
def test_an_argument_that_is_also_read_from_outside(transform):
    x = X.copy()

    def shifted(y):
        y += 1
        return (x * y).sum()

    with pytest.raises(tfc.AliasError, match="shares memory with x"):
        transform(shifted)(x)

    def shifting(y):
        x[0] += 1
        return y.sum()

    with pytest.raises(tfc.AliasError):
        tfc.jit(shifting)(x)
    assert_same(x, X)


@pytest.mark.parametrize("transform", [tfc.jit, tfc.grad, lambda f: tfc.jit(lambda p: tfc.jit(f)(p))])
def test_a_container_that_is_also_reached_from_outside(transform):
    params = {"a": 1.0}

    def changes_its_own(given):
        given["a"] = given["a"] + 1
        return params["a"] * given["a"]

    def changes_the_other(given):
        params["a"] = 5.0
        return given["a"] * 1

    for function in (changes_its_own, changes_the_other):
        with pytest.raises(tfc.AliasError, match="params"):
            transform(function)(params)
        assert params == {"a": 1.0}


def test_in_a_trace_a_jitted_function_returns_the_array_that_it_changed():
    def doubled(u):
        u *= 2
        return u

    def outer(u, inner=doubled):
        v = inner(u)
        v[0] = 0
        return u + v

    check(transformed(lambda _: tfc.jit(lambda u: outer(u, tfc.jit(doubled)))), outer, X)


@pytest.mark.parametrize("name", ["jit", "signature", "jit in jit", "checkpoint", "cond", "jit of cond"])
def test_a_result_without_axes_is_an_array_or_a_scalar_as_it_was(name):
    for make, expected in ((np.copy, 11), (lambda total: total, 10)):
        f = TRANSFORMS[name](lambda a, _, make=make: make(a.sum()))
        if "cond" in name:
            branch = lambda a, make=make: make(a.sum())  # noqa: E731
            f = (tfc.jit if "jit" in name else lambda g: g)(lambda a, _, b=branch: tfc.cond(a[0] > 0, b, b, a))
        for _ in range(3):
            first = second = f(tfc.asarray(X), W)
            second += 1
            assert first == expected


def test_a_result_shares_nothing_with_a_changed_argument():
    x = tfc.asarray(X)
    y = tfc.jit(lambda v: v.__imul__(2))(x)
    y[0] = 0
    x[1] = 0
    assert (x.tolist(), y.tolist()) == ([4, 0, 10], [0, 6, 10])


def test_a_scalar_is_rebound_and_an_array_without_axes_is_changed():
    def double(t):
        t *= 2
        return t + 0

    f = tfc.jit(double)
    for t in (np.float64(3), np.array(3.0), 3.0, np.array(4.0), np.float64(4)):
        check(transformed(lambda _: f), double, t)


def test_other_kinds_of_argument():
    f, tensor, swapped = tfc.jit(step), torch.tensor(X), X.astype(">f8")
    f(tensor, swapped)
    step(*(expected := fresh((X, X))))
    assert_same((tensor.numpy(), swapped.astype(float)), expected)
    with pytest.raises(tfc.DTypeError, match="which is a list"):
        tfc.jit(step, signature=("f64[n]", "f64[n]"))([1.0], [2.0])
    with pytest.raises(tfc.EffectError, match="changes its arguments"):
        tfc.interop.to_torch(step)(tensor, tensor * 2)


def test_an_argument_that_is_not_differentiated_stays_numpys():
    seen = []
    tfc.grad(lambda x, data: seen.append(type(data)) or (x * data).sum())(X, W)
    assert seen == [np.ndarray]


def test_a_function_with_rules_may_not_change_its_arguments():
    @tfc.custom_jvp
    def double(x):
        x *= 2
        return x

    double.defjvp(lambda primals, tangents: (2 * primals[0], 2 * tangents[0]))
    for f in (double, tfc.jit(double)):
        with pytest.raises(tfc.ReadOnlyError, match=r"x \*= 2"):
            f(X.copy())


MODEL = """
import tfc

@tfc.jit(signature=({"pos": "f64[n]", "t": "f64[]"}, "f64[n]"))
def step(state, vel):
    vel -= state["pos"]
    state["pos"][1:] += vel[1:]
    state["t"] = state["t"] + 1
    return vel

@tfc.jit(signature=("f64[n, m]", "f64[]"))
def corner(a, t):
    t *= 2
    a.ravel()[0] = t
"""


@pytest.mark.slow
def test_from_an_artefact(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    subprocess.run([sys.executable, "-m", "tfc", "compile", tmp_path / "model.py"], check=True)
    loaded, state, vel = tfc.load(tmp_path / "model.vmfb"), {"pos": X.copy(), "t": 0.0}, W.copy()
    result = loaded.step(state, vel)
    assert_same((result, vel, state), (W - X, W - X, {"pos": np.array([2.0, 10, 100]), "t": 1.0}))
    with pytest.raises(tfc.AliasError, match="shares memory"):
        loaded.step(state, state["pos"])
    vel.flags.writeable = False
    with pytest.raises(tfc.ReadOnlyError, match=r"model\.py:6"):
        loaded.step(state, vel)
    np.savez(tmp_path / "in.npz", X, 0.0, W)
    command = ["run", f"{tmp_path / 'model.vmfb'}:step", tmp_path / "in.npz", "-o", tmp_path / "out.npz"]
    subprocess.run([sys.executable, "-m", "tfc", *command], check=True)
    assert_same(dict(np.load(tmp_path / "out.npz")), {"arr_0": W - X, "state['pos']": state["pos"], "state['t']": 1.0})
    np.savez(tmp_path / "columns.npz", np.zeros((2, 3)).T, 1.0)
    command = [sys.executable, "-m", "tfc", "run", f"{tmp_path / 'model.vmfb'}:corner", tmp_path / "columns.npz"]
    assert "not in row-major order" in subprocess.run(command, capture_output=True, text=True).stderr
    a = np.zeros((2, 2))
    assert loaded.corner(a, 3.0) is None and a[0, 0] == 6
    for arguments in ((a.T, 3.0), (a, np.array(3.0))):
        with pytest.raises(tfc.AliasError):
            loaded.corner(*arguments)
