"""Every kind of call is checked once, and then goes straight to the compiled code with the right arguments."""

import functools
import pickle
import subprocess
import sys

import numpy as np
import pytest

import tfc
from tfc.frontend.jit.calling import CompiledFunction
from tfc.frontend.jit.export import export
from tfc.runtime.seal import seal

X, Y = np.arange(3.0), np.array([5.0, 7.0, 11.0])


@pytest.fixture
def checks(monkeypatch):
    """One entry for each call that was not found prepared."""
    noted, find = [], CompiledFunction._find
    monkeypatch.setattr(CompiledFunction, "_find", lambda *args: noted.append(args) or find(*args))
    return noted


def affine(x, y, scale=2.0, *, shift=0.0):
    return (x - y) * scale + shift


def step(state, rate):
    state["u"] += rate * state["v"]
    return state["u"] / state["v"]


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    functions = {
        "affine": tfc.jit(affine, signature=("f64[n]", "f64[n]", "f64[]")),
        "step": tfc.jit(step, signature=({"u": "f64[n]", "v": "f64[n]"}, "f64[]")),
    }
    path = tmp_path_factory.mktemp("artefact") / "model.vmfb"
    path.write_bytes(seal(*export(functions, functions["step"].target).binary()))
    return tfc.load(path)


CALLS = [
    lambda f, x, y: f(x, y, 3.0),
    lambda f, x, y: f(x, scale=3.0, y=y),
    lambda f, x, y: f(y=x, x=y, scale=np.float64(-1)),
    lambda f, x, y: f(tfc.asarray(x), y[::-1], scale=2),
]


@pytest.mark.sampled(4)
@pytest.mark.parametrize("way", ["jit", "signature", "static", "loaded"])
def test_positions_and_keywords_are_prepared_once(way, loaded, checks):
    options = {"signature": {"signature": ("f64[n]", "f64[n]", "f64[]")}, "static": {"static_argnames": "scale"}}
    f = loaded.affine if way == "loaded" else tfc.jit(affine, **options.get(way, {}))
    for x, y in [(X, Y), (Y, X), (X * X, Y)]:
        for call in CALLS:
            assert call(f, x, y).tolist() == call(affine, x, y).tolist()
    assert len(checks) == len(CALLS)


def test_defaults_and_keyword_only_arguments(checks):
    f = tfc.jit(affine, signature=("f64[n]", "f64[n]", "f64[]"))
    for shift in (1.0, 2.0):
        assert f(X, Y).tolist() == affine(X, Y).tolist()
        assert f(X, Y, shift=shift).tolist() == affine(X, Y, shift=shift).tolist()
    assert len(checks) == 2


@pytest.mark.parametrize("keys", ["uv", "vu"])
def test_an_artefact_matches_and_changes_entries_by_name(keys, loaded):
    with pytest.raises(tfc.AliasError):  # Then nothing but the names tells the two apart.
        loaded.step(dict.fromkeys(keys, Y.copy()), 0.5)
    for rate in (0.5, 0.25, 2.0):
        state, expected = ({key: {"u": X, "v": Y}[key].copy() for key in keys} for _ in range(2))
        assert loaded.step(rate=rate, state=state).tolist() == step(expected, rate).tolist()
        assert {key: x.tolist() for key, x in state.items()} == {key: x.tolist() for key, x in expected.items()}


@pytest.mark.parametrize("way", ["jit", "loaded"])
def test_arguments_that_need_converting(way, loaded):
    f = loaded.affine if way == "loaded" else tfc.jit(affine, signature=("f64[n]", "f64[n]", "f64[]"))
    for x, y in [(X, Y), (Y, X)]:
        for given in (x.tolist(), x.astype(">f8"), memoryview(x)):
            assert f(given, y, 2.0).tolist() == affine(x, y).tolist()


@pytest.mark.parametrize(
    ("dtype", "numbers", "too_large"),
    [("i64", [3, -(2**63)], 2**63), ("f64", [3, 2**60 + 1], 10**400), ("i8", [3, -128], 128)],
)
def test_a_later_number_is_converted_as_the_first_is(dtype, numbers, too_large):
    f = tfc.jit(lambda n: n + 0, signature=(f"{dtype}[]",))
    results = [f(n) for n in numbers]
    assert [x.item() for x in results] == [np.array(n, results[0].dtype).item() for n in numbers]
    with pytest.raises(tfc.RangeError):
        f(too_large)


def test_an_artefact_refuses_to_drop_a_derivative(loaded):
    with pytest.raises(tfc.TracerError, match="drop its derivative"):
        loaded.affine(tfc.variable(X), Y, 2.0)
    with pytest.raises(tfc.TracerError, match="drop its derivative"):
        tfc.grad(lambda x: loaded.affine(x, Y, 2.0).sum())(X)
    with tfc.no_grad():
        assert loaded.affine(tfc.variable(X), Y, 2.0).tolist() == affine(X, Y).tolist()


def test_pickles_of_arrays_open_in_a_new_process():
    # As release 0.1.0 wrote them: the class by its name then, and the data.
    released = b"ctfc.frontend.array\nArray\n(" + pickle.dumps(X, 0)[:-1] + b"tR."
    script = "import pickle, sys; print([pickle.loads(x).tolist() for x in pickle.load(sys.stdin.buffer)])"
    both = pickle.dumps([released, pickle.dumps(tfc.asarray(Y))])
    run = subprocess.run([sys.executable, "-c", script], input=both, capture_output=True, check=True)
    assert run.stdout.decode().strip() == str([X.tolist(), Y.tolist()])


@pytest.mark.parametrize(
    ("f", "keyword"),
    [
        (lambda *a, **k: a[0] - k["arg0"], "arg0"),
        (lambda a, /, **k: a - k["a"], "a"),
        (lambda arg1, *rest: arg1 - rest[0], None),
    ],
)
def test_arguments_with_one_name_stay_apart(f, keyword):
    compiled = tfc.jit(f)
    for x, y in [(X, Y), (Y, X)]:
        assert (compiled(x, **{keyword: y}) if keyword else compiled(x, y)).tolist() == (x - y).tolist()


@pytest.mark.parametrize("wrap", [lambda f: f, functools.partial, lambda f: tfc.value_and_grad(f, has_aux=True)])
def test_a_default_under_a_signature_is_read_at_each_call(wrap):
    def f(x, y=X):
        return (x * y).sum(), y

    compiled = tfc.jit(wrap(f), signature=("f64[n]", "f64[n]"))
    for default in (X, Y):
        f.__defaults__ = (default,)
        assert repr(compiled(Y)) == repr(compiled(Y, default))


def test_a_call_that_does_not_fit_an_artefact_is_shown_its_types(loaded):
    with pytest.raises(tfc.DTypeError, match=r"affine\(x: f64\[n\].*missing"):
        loaded.affine(X)


def test_a_python_loop_over_a_jitted_step_at_other_points_and_orders():
    """From its second use on, the call is noted in a shorter way."""

    def step(state, scale, shift):
        return np.sin(state) * scale + shift, state.sum()

    def run(step, scales, state):
        total = 0
        for i in range(len(scales)):
            state, part = step(state, scales[i], np.full(3, 0.1 * i))
            with tfc.no_grad():
                fixed = step(state, scales[i], np.zeros(3))[1]
            total += part * fixed
        return total + state @ state

    ours, plain = (functools.partial(run, each) for each in (tfc.jit(step), step))
    for seed in range(3):
        scales, state = np.random.default_rng(seed).random(5), np.random.default_rng(seed).random(3)
        for derivative in (tfc.grad, lambda f: tfc.grad(f, 1), lambda f: tfc.grad(lambda *xs: tfc.grad(f)(*xs).sum())):
            np.testing.assert_allclose(derivative(ours)(scales, state), derivative(plain)(scales, state), rtol=1e-11)
