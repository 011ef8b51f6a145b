"""`tfc.debug.callback` runs once for each time that the program reaches it, in order, under any transform."""

import collections
import dataclasses
import functools
import itertools

import numpy as np
import pytest
from support.targets import TARGETS

import tfc
from tfc.debug import callback

X = np.array([0.5, 1.5, 2.5])
BOTH = pytest.mark.parametrize("compiled", [tfc.jit, lambda f: f], ids=["jit", "eager"])
seen = []


@pytest.fixture(autouse=True)
def nothing_seen():
    seen.clear()


def note(*values):
    callback(lambda *given: seen.append(tuple(np.asarray(x).tolist() for x in given)), *values)


def labels():
    return [entry[0] for entry in seen]


@pytest.mark.parametrize("target", TARGETS)
def test_loops_and_branches_call_in_order(target):
    def step(i, x):
        note("step", i, x)
        tfc.cond(i % 2 == 1, lambda: note("odd", x > 2), lambda: None)
        return x * 2

    @tfc.jit(target=target)
    def f(x):
        note("start")
        y = tfc.fori_loop(0, 2, step, x)
        note("end", y[:0], y.sum())
        return y

    for _ in range(3):  # Later calls of a small function may take a shortcut.
        seen.clear()
        assert f(X).tolist() == [2, 6, 10]
        steps = [("step", 0, [0.5, 1.5, 2.5]), ("step", 1, [1, 3, 5]), ("odd", [False, True, True])]
        assert seen == [("start",), *steps, ("end", [], 18)]


@dataclasses.dataclass
class State:
    x: object
    name: str


@BOTH
def test_arguments_keep_their_nesting_and_kind(compiled):
    def f(x):
        values = {"state": State(x, "a"), "sizes": x.shape, "rest": [None, 2.5, 2**70, len, x[0], x[x > 1]]}
        callback(lambda *args, **kwargs: seen.append((args, kwargs)), x, ordered=True, **values)

    compiled = functools.partial(tfc.jit, dynamic=True) if compiled is tfc.jit else compiled
    compiled(f)(tfc.asarray(X))
    (((x,), kwargs),) = seen
    assert type(x) is type(kwargs["state"].x) is np.ndarray and kwargs["state"].name == "a"
    assert kwargs["sizes"] == (3,) and type(kwargs["sizes"][0]) is int
    *fixed, first, chosen = kwargs["rest"]
    assert fixed == [None, 2.5, 2**70, len] and type(first) is np.ndarray and chosen.tolist() == [1.5, 2.5]


@BOTH
def test_the_arrays_are_its_own(compiled):
    def keep(x):
        seen.append(x)
        x[2] = -1

    def step(i, x):
        callback(keep, x)
        x[i] += 10
        return x

    assert compiled(lambda x: tfc.fori_loop(0, 2, step, x.copy()))(X).tolist() == [10.5, 11.5, 2.5]
    assert [x.tolist() for x in seen] == [[0.5, 1.5, -1], [10.5, 1.5, -1]]


def test_nothing_is_dropped_merged_or_hoisted():
    inner = tfc.jit(lambda x: (note("inner"), x + 1)[1])

    def same(_, y):
        note("same", 1.0)
        return y

    @tfc.jit
    def f(x):
        for _ in range(2):
            tfc.fori_loop(0, 2, same, x)
            callback(seen.append, ("twice",))
            tfc.checkpoint(lambda: note("checkpoint"))()
        for _ in range(3):
            inner(x)
        tfc.while_loop(lambda i: (note("asks"), i < 2)[1], lambda i: i + 1, 0)
        tfc.fori_loop(0, 0, same, x)

    f(X)
    assert labels() == ["same", "same", "twice", "checkpoint"] * 2 + ["inner"] * 3 + ["asks"] * 3


def test_a_python_loop_is_still_rolled_up():
    def record(i, total):
        seen.append((i, total))

    @tfc.jit
    def f(x):
        for i in range(240):
            x = x + 1
            callback(record, i, x[0])
        return x

    assert "tfc.scan" in f.lower(X).text("ad")
    f(X)
    assert seen == [(i, i + 1.5) for i in range(240)]


@tfc.custom_jvp
def with_rule(x):
    note("custom")
    return tfc.sin(x)


with_rule.defjvp(lambda xs, ts: (with_rule(*xs), tfc.cos(*xs) * ts[0]))


def model(x, note=note, sin=with_rule):
    def step(x, i):
        note("step", i)
        x = tfc.cond(i > 0, lambda x: (note("branch"), x * x)[1], tfc.cos, x)
        return tfc.checkpoint(lambda x: (note("checkpoint"), tfc.tanh(x))[1])(x), None

    note("first", x)
    return sin(tfc.scan(step, x, tfc.arange(2))[0]).sum()


DERIVATIVES = {
    "grad": tfc.grad,
    "jvp": lambda f: lambda x: tfc.jvp(f, (x,), (x,))[1],
    "vjp-used-twice": lambda f: lambda x: sum(pull(1.0)[0] + pull(2.0)[0] for pull in tfc.vjp(f, x)[1:]),
    "hessian": tfc.hessian,
    "checkpoint": lambda f: tfc.grad(tfc.checkpoint(f)),
    "of-jit": lambda f: tfc.grad(lambda x: tfc.sin(tfc.jit(f)(x))),
}


@BOTH
@pytest.mark.parametrize("name", DERIVATIVES)
def test_derivatives_ignore_them(name, compiled):
    found = compiled(DERIVATIVES[name](model))(X)
    steps = [("step", 0), ("checkpoint",), ("step", 1), ("branch",), ("checkpoint",)]
    assert seen == [("first", X.tolist()), *steps, ("custom",)]
    plain = functools.partial(model, note=lambda *_: None, sin=tfc.sin)
    assert np.allclose(found, DERIVATIVES[name](plain)(X)) if name != "of-jit" else np.isfinite(found).all()


TRACED_FOR_SIZES = pytest.mark.xfail(strict=True, raises=AssertionError, reason="it calls the function for its sizes")


@pytest.mark.parametrize("dynamic", [False, pytest.param(True, marks=TRACED_FOR_SIZES)])
def test_a_transpose_does_not_run_its_function(dynamic):
    tfc.jit(lambda x: tfc.linear_transpose(lambda y: (note("f"), 2 * y)[1], x)(x), dynamic=dynamic)(X)
    assert not seen


def test_the_tape_ignores_them():
    x = tfc.variable(X)
    model(x).backward()
    assert labels() == ["first", "step", "checkpoint", "step", "branch", "checkpoint", "custom"]


def test_a_rule_that_needs_values_does_not_repeat_its_function():
    @tfc.custom_jvp
    def f(x):
        note("f")
        return x * 2

    f.defjvp(lambda xs, ts: (f(*xs), ts[0] * (2 if xs[0] > 0 else 3)))
    assert float(tfc.grad(f)(1.0)) == 2 and labels() == ["f"]


@pytest.mark.parametrize("way", ["jit", "eager", "of-jit"])
def test_a_backward_rule_shows_its_cotangents(way):
    shown = tfc.custom_vjp(lambda x: x)
    shown.defvjp(lambda x: (x, None), lambda _, cotangent: (note(cotangent), (cotangent,))[1])

    def f(x):
        return tfc.fori_loop(0, 2, lambda _, x: shown(x) * 3, x)

    gradient = {"jit": tfc.jit(tfc.grad(f)), "eager": tfc.grad(f), "of-jit": tfc.grad(tfc.jit(f))}[way]
    assert float(gradient(1.0)) == 9 and seen == [(3,), (9,)]
    assert float(tfc.jvp(f, (1.0,), (1.0,))[1]) == 9 and len(seen) == 2


@BOTH
def test_a_fixed_point_calls_in_each_step_of_its_value(compiled):
    def root(a):
        return tfc.fixed_point(lambda a, x: (note(x), (x + a / x) / 2)[1], a, 1.0)

    root(4.0)
    steps = seen.copy()
    seen.clear()
    assert np.isclose(float(compiled(tfc.grad(root))(4.0)), 0.25)
    assert seen == steps and steps[:2] == [(1,), (2.5,)]


def needs_masks(x):
    note("once")
    return (tfc.sqrt(x) @ np.diag([0.0, 1.0])).sum()


def needs_a_limit(x):
    note("once")
    w, v = tfc.linalg.eigh(tfc.diag(x * 0 + x[1]))
    return ((v * tfc.exp(w)) @ v.T).sum()


@BOTH
@pytest.mark.parametrize(("f", "expected"), [(needs_masks, [0, 0.5]), (needs_a_limit, [0, 2 * np.e])])
def test_a_careful_derivative_does_not_start_again(f, expected, compiled):
    found = compiled(lambda x: tfc.fori_loop(0, 1, lambda _, x: tfc.grad(f)(x), x))(np.array([0.0, 1.0]))
    assert np.allclose(found, expected) and labels() == ["once"]


def test_a_failed_check_does_not_start_again():
    f = tfc.jit(lambda x, i: (note("once"), x[i])[1])
    for i in (0, 1, 2):
        f(X, np.array(i))
    with pytest.raises(tfc.IndexingError):
        f(X, np.array(3))
    assert labels() == ["once"] * 4


@BOTH
def test_vmap_calls_for_each_element(compiled):
    def f(x):
        note("unmapped")
        tfc.cond(x > 1, lambda: note("large", x), lambda: None)
        return tfc.while_loop(lambda y: (note("asks"), y < 1)[1], lambda y: y + 1, x), 7.0

    y, common = compiled(tfc.vmap(f, out_axes=(0, None)))(X[:2])
    assert y.tolist() == [1.5, 1.5] and common == 7
    assert seen == [("unmapped",), ("asks",), ("asks",), ("unmapped",), ("large", 1.5), ("asks",)]


@pytest.mark.parametrize("order", ["grad-of-vmap", "vmap-of-grad"])
def test_vmap_and_grad(order):
    def f(x):
        note(x)
        return x * x

    g = tfc.vmap(tfc.grad(f)) if order == "vmap-of-grad" else tfc.grad(lambda x: tfc.vmap(f)(x).sum())
    assert g(X).tolist() == [1, 3, 5] and labels() == X.tolist()


@pytest.mark.parametrize("target", TARGETS)
def test_an_exception_reaches_the_caller_and_ends_the_run(target):
    class Enough(Exception):
        pass

    def stop(i, last):
        seen.append(i)
        if i == last:
            raise Enough

    f = tfc.jit(lambda last: tfc.fori_loop(0, 3, lambda i, x: (callback(stop, i, last), x + 1)[1], 0.0), target=target)
    with pytest.raises(Enough):
        f(1)
    assert float(f(9)) == 3 and seen == [0, 1, 0, 1, 2]


def test_it_may_call_tfc_and_the_running_function():
    def again(x):
        seen.append(float(f(x - 1)) if x > 0 else float(tfc.grad(tfc.sin)(0.0)))

    f = tfc.jit(lambda x: (callback(again, x), x * 2)[1])
    assert float(f(np.array(1.0))) == 2 and seen == [1, 0]


class Recorder:
    def __init__(self):
        self.count, self.values = 0, []

    def __call__(self, x):
        self.count += 1

    def record(self, x):
        self.count += 1
        self.values.append(x)


def changers(path):
    """Each hands a function to `callback` that changes the state beside it."""
    log, table, recorder, array, queue = [], {}, Recorder(), np.zeros(1), collections.deque()
    count, numbers, rng = 0, itertools.count(), np.random.default_rng(0)

    def counts(x):
        nonlocal count
        count += 1
        array[0] += rng.random()

    def saves(name, x):
        np.save(path / f"{name}{next(numbers)}.npy", x)

    def nested(x):
        def put(x):
            table[len(table)] = x

        callback(put, x)

    return {
        "list": (lambda x: callback(log.append, x), lambda: len(log)),
        "lambda": (lambda x: callback(lambda x: log.append((len(log), x)), x), lambda: len(log)),
        "nested": (nested, lambda: len(table)),
        "nonlocal": (lambda x: callback(counts, x), lambda: count),
        "files": (lambda x: callback(functools.partial(saves, "x"), x), lambda: len(list(path.iterdir()))),
        "method": (lambda x: callback(recorder.record, x), lambda: recorder.count),
        "object": (lambda x: callback(recorder, x), lambda: recorder.count),
        "deque": (lambda x: callback(queue.append, x), lambda: len(queue)),
        "attribute": (lambda x: callback(recorder.values.append, x), lambda: len(recorder.values)),
        "argument": (lambda x: callback(functools.partial(list.append, log), x), lambda: len(log)),
    }


RETRACED = pytest.mark.xfail(
    strict=True, raises=AssertionError, reason="the traced code itself reads the list, so its contents are watched"
)


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[RETRACED] * (x in ("attribute", "argument"))) for x in changers(None)]
)
def test_changing_state_costs_no_trace(name, tmp_path):
    (change, calls), traces = changers(tmp_path)[name], []

    @tfc.jit
    def f(x):
        traces.append(None)
        return tfc.fori_loop(0, 2, lambda _, x: (change(x), x + 1)[1], x)

    for _ in range(3):
        f(X)
    assert (calls(), len(traces)) == (6, 1)


def test_state_that_the_function_reads_too_is_still_watched():
    state = {"rate": 1.0}

    def halve(_):
        state["rate"] /= 2

    f = tfc.jit(lambda x: (callback(halve, x), x * state["rate"])[1])
    assert [float(f(8.0)) for _ in range(3)] == [8, 4, 2]


def test_another_function_under_the_same_name_is_called():
    report = seen.append
    f = tfc.jit(lambda x: callback(report, "x"))
    f(1.0)
    report = lambda x: seen.append("other")  # noqa: E731
    f(1.0)
    assert seen == ["x", "other"]


def test_a_function_that_is_both_traced_and_a_callback_is_watched():
    scale = 1.0

    def scaled(x):
        return x * scale

    f = tfc.jit(lambda x: (callback(scaled, x), scaled(x))[1])
    f(1.0)
    scale = 2.0
    assert float(f(1.0)) == 2


def test_a_trace_that_is_repeated_shares_its_program():
    rng = np.random.default_rng(0)
    f = tfc.jit(lambda x: (callback(lambda y: seen.append(y), x), x + rng.random(300).sum() * 0)[1])
    for _ in range(4):
        f(1.0)
    assert len(seen) == 4 and f.compile_count <= 2


def test_bad_arguments():
    with pytest.raises(tfc.DTypeError, match="takes a function first") as caught:
        callback(None, X)
    assert caught.value.where.file == __file__
    with pytest.raises(tfc.TracerError, match="eval"):
        callback(print, tfc.traced(X) + 1)
