"""What a function reads from outside is read at each call, and what it does out there is done at each call."""

import argparse
import dataclasses
import datetime
import functools
import itertools
import logging
import math
import operator
import os
import random
import sys
import time
import types

import numpy as np
import pytest
import quimb
import scipy.sparse
import scipy.stats
import torch

import tfc

X = np.array([2.0, 3.0, 5.0])
beta, table, calls = 0.5, {"gain": 1.0, "unused": 0}, 0


def helper(v):
    return v * beta


def test_a_closed_over_array_changes():
    w = np.array([1.0, 10.0, 100.0])
    f = tfc.jit(lambda v: v @ w)
    assert float(f(X)) == float(f(X)) == 532
    w[0] = 2
    assert float(f(X)) == 534


@pytest.mark.slow
def test_a_global_is_rebound_a_thousand_times(monkeypatch):
    f = tfc.jit(lambda v: helper(v) + math.exp(beta) * v**2)
    for value in np.linspace(0, 1, 1000).tolist():
        monkeypatch.setitem(globals(), "beta", value)
        np.testing.assert_allclose(f(X), X * value + math.exp(value) * X**2, rtol=1e-15)
    assert f.compile_count <= 3


def test_outside_jit_a_loop_around_a_jitted_function_is_not_compiled_for_each_value(monkeypatch):
    f = tfc.jit(helper)
    for value in np.linspace(1, 2, 20).tolist():
        monkeypatch.setitem(globals(), "beta", value)
        assert tfc.vmap(f)(X).tolist() == tfc.fori_loop(0, 1, lambda _, c: f(c), X).tolist() == (X * value).tolist()
    assert f.compile_count <= 4


class Model:
    shared = 1.0

    def __init__(self):
        self.scale, self.layers = 1.0, [{"w": np.ones(3)}]

    @property
    def gain(self):
        return self.scale * self.shared

    def __call__(self, v):
        return v * self.gain * self.layers[0]["w"]


@dataclasses.dataclass(slots=True)
class Slotted:
    rate: float


def _changes():
    """Pairs of a function of `X`, and a change that doubles its result."""
    model, config, slotted, module = Model(), argparse.Namespace(a=1.0), Slotted(1.0), types.ModuleType("settings")
    yield "attribute", model, lambda: setattr(model, "scale", 2.0)
    deep = Model()
    yield "array in a method", deep.__call__, lambda: deep.layers[0]["w"].__imul__(2)
    subclass = type("Sub", (Model,), {})
    yield "class attribute", subclass(), lambda: setattr(subclass, "shared", 2.0)
    hidden = Model()
    yield "hidden class attribute", hidden, lambda: setattr(hidden, "shared", 2.0)
    yield "namespace", lambda v: v * config.a, lambda: setattr(config, "a", 2.0)
    yield "slot", lambda v: v * slotted.rate, lambda: setattr(slotted, "rate", 2.0)
    module.a = 1.0
    yield "module", lambda v: v * module.a, lambda: setattr(module, "a", 2.0)
    named = types.SimpleNamespace(b=1.0)
    yield "getattr", lambda v: v * getattr(named, "ab"[1]), lambda: setattr(named, "b", 2.0)
    cell = 1.0

    def rebind():
        nonlocal cell
        cell = 2.0

    yield "cell", lambda v: sum(v * cell for _ in range(1)), rebind
    default = lambda v, w=np.ones(3): v * w  # noqa: B008, E731
    yield "default", default, lambda: default.__defaults__[0].fill(2)
    keyword = lambda v, *, w=1.0: v * w  # noqa: E731
    yield "keyword default", keyword, lambda: keyword.__kwdefaults__.update(w=2.0)
    terms = [1.0]
    yield "list", lambda v: v * sum(terms), lambda: terms.append(1.0)
    functions = {"f": lambda v: v}
    yield "function", lambda v: functions["f"](v), lambda: functions.update(f=lambda v: 2 * v)
    columns = np.ones((3, 2))[:, 0]
    yield "partial", functools.partial(np.multiply, columns), lambda: columns.fill(2)
    own, lent, tensor = tfc.ones(3), tfc.ones(3), torch.ones(3, dtype=torch.float64)
    yield "tfc array", lambda v: v * own, lambda: own[:].__imul__(2)
    yield "lent tfc array", lambda v: v * lent, lambda: np.asarray(lent).fill(2)
    yield "tensor", lambda v: v * tensor.numpy(), lambda: tensor.mul_(2)
    sparse = scipy.sparse.eye(3).tocsr()
    yield "sparse", lambda v: sparse.toarray() @ v, lambda: sparse.data.fill(2)
    inner_factor = [1.0]
    inner = tfc.jit(lambda v: v * inner_factor[0])
    yield "inner jit", lambda v: inner(v), lambda: inner_factor.__setitem__(0, 2.0)
    in_loop = [1.0]
    yield "loop", lambda v: tfc.fori_loop(0, 1, lambda _, c: c * in_loop[0], v), lambda: in_loop.__setitem__(0, 2.0)
    cached = functools.cache(lambda: np.ones(3))
    yield "cached array", lambda v: v * cached(), lambda: cached().fill(2)
    marked = lambda v: v * getattr(marked, "gain", 1.0)  # noqa: E731
    yield "new attribute of a function", marked, lambda: setattr(marked, "gain", 2.0)
    jitted = tfc.jit(lambda v: v * jitted.gain)
    jitted.gain = 1.0
    yield "attribute of a jitted function", jitted, lambda: setattr(jitted, "gain", 2.0)
    slope, ruled = [1.0], tfc.custom_jvp(lambda v: v)
    ruled.defjvp(lambda primals, tangents: (primals[0], tangents[0] * slope[0]))
    yield "rule", tfc.grad(lambda v: ruled(v) @ X), lambda: slope.__setitem__(0, 2.0)
    yield "getenv", lambda v: v * float(os.getenv("TFC_TEST_GAIN")), lambda: os.environ.update(TFC_TEST_GAIN="2")
    masked = np.ma.array([1.0, 1.0], mask=[False, True])
    yield "mask", lambda v: v * masked.count(), lambda: masked.mask.fill(False)
    records = np.ones(1, [("gain", float)])
    record = records[0]
    yield "record", lambda v: v * record["gain"], lambda: records["gain"].fill(2)
    gains = {"a": 1.0}
    values = gains.values()
    yield "view of a dict", lambda v: v * sum(values), lambda: gains.update(b=1.0)
    got, getter = types.SimpleNamespace(B=1.0), operator.attrgetter("B")
    yield "attrgetter", lambda v: v * getter(got), lambda: setattr(got, "B", 2.0)
    yield "computed name", lambda v: v * getattr(got, "b".upper()), lambda: setattr(got, "B", 2.0)
    factor = [1.0]

    class Made:
        def __init__(self):
            self.gain = factor[0]

    made = Made()
    yield "constructor", lambda v: v * Made().gain, lambda: factor.__setitem__(0, 2.0)
    yield "constructor by type", lambda v: v * type(made)().gain, lambda: factor.__setitem__(0, 2.0)
    yield (
        "environment",
        lambda v: v * float(os.environ.get("TFC_TEST_GAIN", 1)),
        lambda: os.environ.update(TFC_TEST_GAIN="2"),
    )


@pytest.mark.sampled(11)
@pytest.mark.parametrize("name", [name for name, *_ in _changes()])
def test_a_call_sees_the_present_value(name, monkeypatch):
    monkeypatch.setenv("TFC_TEST_GAIN", "1")
    function, change = next(rest for each, *rest in _changes() if each == name)
    f = tfc.jit(function)
    assert f(X).tolist() == f(X).tolist() == f(X).tolist() == X.tolist()
    change()
    assert f(X).tolist() == f(X).tolist() == (2 * X).tolist()


def test_through_static_arguments_classes_of_arguments_and_imports(monkeypatch):
    @dataclasses.dataclass
    class Point:
        v: np.ndarray

        def scaled(self):
            return helper(self.v)

    def imported(v):
        from tfc_test_settings import gain

        return v * gain

    monkeypatch.setitem(sys.modules, "tfc_test_settings", settings := types.ModuleType("tfc_test_settings"))
    by_static, by_method, by_import = (
        tfc.jit(lambda v, f: f(v), static_argnums=1),
        tfc.jit(Point.scaled),
        tfc.jit(imported),
    )
    by_class = tfc.jit(lambda point: point.scaled())
    for settings.gain in (0.5, 3.0):
        monkeypatch.setitem(globals(), "beta", settings.gain)
        for result in (by_static(X, helper), by_method(Point(X)), by_class(Point(X)), by_import(X)):
            assert result.tolist() == (settings.gain * X).tolist()


def test_what_is_not_read_costs_no_trace(monkeypatch, capsys):
    data, log = np.zeros(3), logging.getLogger("test")

    def quiet(v, verbose=False):
        print("tracing")
        log.warning("tracing")
        if verbose:
            print(time.time())
        return v * table["gain"] * data.shape[0] + np.random.default_rng(0).normal()

    f = tfc.jit(quiet)
    for i in range(4):
        monkeypatch.setitem(table, "unused", i)
        monkeypatch.setitem(table, "gain", float("1"))
        data[0] = np.random.normal()
        f(X)
    assert capsys.readouterr().out == "tracing\n"


def test_an_attribute_that_only_the_constructor_names_costs_no_trace():
    traces = []

    class Simulation:
        def __init__(self):
            self.rate, self.steps = 2.0, 0

        def step(self, v):
            traces.append(1)
            return v * self.rate

    f = tfc.jit((simulation := Simulation()).step)
    for simulation.steps in range(3):
        assert f(X).tolist() == (2 * X).tolist()
    assert traces == [1]


generator, sequence = np.random.default_rng(0), scipy.stats.qmc.Halton(3, seed=0)
DRAWS = {
    "global": lambda: np.random.normal(size=3),
    "generator": lambda: generator.normal(size=3),
    "new generator": lambda: np.random.default_rng().normal(size=3),
    "python": lambda: random.random(),
    "new in python": lambda: random.Random().random(),
    "scipy": lambda: scipy.stats.norm.rvs(),
    "sequence": lambda: sequence.random()[0],
    "torch": lambda: torch.rand(3).numpy(),
    "quimb": lambda: quimb.randn(3),
    "clock": lambda: time.perf_counter_ns() % 10**9 * 1.0,
    "date": lambda: datetime.datetime.now().timestamp() % 1000,
    "iterator": lambda counter=itertools.count(1.0): next(counter),  # noqa: B008
}


@pytest.mark.sampled(7)
@pytest.mark.parametrize("name", DRAWS)
def test_each_call_draws_anew(name):
    draw = DRAWS[name]
    f = tfc.jit(lambda v: v + draw())
    assert len({tuple(f(X).tolist()) for _ in range(8)}) == 8 and f.compile_count <= 2


def test_the_draws_are_numpys():
    f, twin = tfc.jit(lambda v, rng=np.random.default_rng(5): v + rng.normal(size=len(v))), np.random.default_rng(5)  # noqa: B008
    for n in (3, 3, 4, 300, 300):
        assert f(np.zeros(n)).tolist() == twin.normal(size=n).tolist()


@pytest.mark.parametrize("name", DRAWS)
def test_a_body_cannot_draw_outside_jit_or_in_a_batch(name):
    draw = DRAWS[name]
    for run in (
        lambda: tfc.scan(lambda c, x: (c + draw(), None), X, X),
        lambda: tfc.vmap(lambda t: t + draw())(X),
        lambda: tfc.jit(tfc.vmap(lambda t: t + draw()))(X),
    ):
        with pytest.raises(tfc.EffectError, match=r"test_outside\.py"):
            run()


def test_a_file_is_read_at_each_call(tmp_path):
    f = tfc.jit(lambda v: v * np.load(tmp_path / "w.npy"))
    for value in (1.0, 2.0, 3.0):
        np.save(tmp_path / "w.npy", value)
        assert f(X).tolist() == (value * X).tolist()


def test_whether_a_file_exists(tmp_path):
    flag = str(tmp_path / "flag")
    f = tfc.jit(lambda v: v * (2 if os.path.exists(flag) else 1))
    assert f(X)[0] == f(X)[0] == 2
    (tmp_path / "flag").touch()
    assert f(X)[0] == 4


def test_changes_outside_happen_at_each_call():
    counts, total = np.zeros(1), tfc.zeros(3)

    def counted(v):
        global calls
        calls += 1
        counts[0] += 1
        total[...] += v
        return v * counts[0]

    f, before = tfc.jit(counted), calls
    assert [float(f(X)[0]) for _ in range(5)] == [2, 4, 6, 8, 10]
    assert (calls - before, total.tolist()) == (5, (5 * X).tolist()) and f.compile_count <= 3


@pytest.mark.sampled(2)
@pytest.mark.parametrize("transform", [tfc.jit, tfc.grad, lambda f: tfc.jit(tfc.grad(f))])
def test_a_traced_value_that_is_stored_outside_arrives_there(transform):
    class Simulation:
        def __init__(self):
            self.x, self.history = np.ones(3), []

        def step(self, v):
            self.x = self.x + v
            self.last = {"sum": self.x.sum(), "name": "step"}
            self.history.append(v[0])
            return v.sum()

    simulation = Simulation()
    f = transform(simulation.step)
    for _ in range(3):
        f(X)
    assert simulation.x.tolist() == (1 + 3 * X).tolist() and list(map(float, simulation.history)) == [2, 2, 2]
    assert (float(simulation.last["sum"]), simulation.last["name"]) == (33, "step")


def test_a_body_cannot_change_numpys_arrays_or_pythons_state():
    counts, steps = np.zeros(1), 0

    def counting(i, c):
        counts[0] += 1
        return c

    def stepping(i, c):
        nonlocal steps
        steps += 1
        return c

    for body, name in ((counting, "counts"), (stepping, "steps")):
        with pytest.raises(tfc.EffectError, match=f"changes {name}"):
            tfc.fori_loop(0, 5, body, X)
    assert (counts[0], steps) == (0, 0)


def test_a_change_is_seen_though_a_second_trace_would_undo_it():
    order = np.arange(2)

    def swapping(i, total):
        order[:] = order[::-1]
        return total + X[0] * i  # The carry turns from an integer into a float, so it is traced again.

    with pytest.raises(tfc.EffectError, match="changes order"):
        tfc.fori_loop(0, 3, swapping, 0)
    assert order.tolist() == [0, 1]


def test_a_body_may_print_and_fill_a_cache():
    class Lazy:
        @functools.cached_property
        def gain(self):
            return 1.0

    cache, lazy = {}, Lazy()

    def body(i, c):
        print(time.time())
        return c * cache.setdefault("gain", np.full(3, 2.0)) * cache.setdefault(3, 1.0) * lazy.gain

    assert tfc.fori_loop(0, 2, body, X).tolist() == (4 * X).tolist()


def test_a_setting_is_no_cache():
    settings, state = {}, types.SimpleNamespace(failed=None)
    for change in (lambda: settings.update(scale=0.5), lambda: setattr(state, "failed", True)):
        with pytest.raises(tfc.EffectError, match="a branch changes"):
            tfc.jit(lambda v, change=change: tfc.cond(v[0] < 0, change, lambda: None))(X)
    assert settings == {} and state.failed is None


def test_a_body_cannot_advance_an_iterator_or_fill_a_list_that_is_read():
    rates = iter([1.0, 1.0, 2.0])
    with pytest.raises(tfc.EffectError, match="advances the iterator rates"):
        tfc.fori_loop(0, 3, lambda _, c: c * next(rates), X)

    def counted(v):
        steps = []
        v = tfc.fori_loop(0, 3, lambda _, c: steps.append(1) or c, v)
        return v * len(steps)

    with pytest.raises(tfc.EffectError, match="appends to steps"):
        tfc.jit(counted)(X)


def test_outside_jit_only_the_branch_that_is_taken_has_effects():
    counts = np.zeros(2)
    tfc.cond(True, lambda: counts.__setitem__(0, counts[0] + 1), lambda: counts.__setitem__(1, 1))
    assert counts.tolist() == [1, 0]
