"""A jitted function that another uses many times."""

import numpy as np
import pytest

import tfc

W, X = np.random.default_rng(0).normal(size=(2, 4, 4)) / 2


def layer(w, x, scale=1.0):
    y = np.tanh(x @ w) * scale
    return x + (y - y.mean(0)) / np.sqrt(1 + (y * y).sum())


def repeat(step, uses):
    def network(w, x):
        for i in iter(range(uses)):  # Python itself runs a loop over an iterator.
            x = step(w, x, 1 / (1 + i))
        return (x * x).sum()

    return network


def test_its_cost_does_not_grow_with_its_uses():
    few, many = (tfc.jit(tfc.grad(repeat(tfc.jit(layer), uses))).lower(W, X) for uses in (50, 200))
    assert few.text("tfc").count("tfc.tanh") == many.text("tfc").count("tfc.tanh") == 2
    assert len(many.text("ad").splitlines()) < 1.5 * len(few.text("ad").splitlines())


@pytest.mark.parametrize(("uses", "dynamic"), [(3, False), (3, True), (60, False), (60, True)])
def test_value_and_gradient(uses, dynamic):
    value, gradient = tfc.jit(tfc.value_and_grad(repeat(tfc.jit(layer), uses)), dynamic=dynamic)(W, X)
    plain, direction = repeat(layer, uses), np.random.default_rng(1).normal(size=W.shape)
    np.testing.assert_allclose(value, plain(W, X), rtol=1e-12)
    expected = plain(W + 1e-30j * direction, X).imag / 1e-30
    np.testing.assert_allclose((np.asarray(gradient) * direction).sum(), expected, rtol=1e-10)


def changes_its_argument(wrap, x):
    @wrap
    def damp(y):
        y[0] *= 0.5
        return y + 1

    x = x * 1
    return sum(damp(x) for _ in range(4)) + x


def reads_what_changes(wrap, x):
    settings, table = {"rate": 1.0}, np.ones(4)
    step = wrap(lambda y: y * settings["rate"] + table)
    for i in range(6):
        x = step(x)
        settings["rate"], table[0] = (0.5, 2.0) if i == 2 else (settings["rate"], table[0] + (i == 4))
    return x


def closes_over_what_is_traced(wrap, x):
    offset = x * 2
    step = wrap(lambda y: y + offset)
    for _ in range(4):
        x = step(x)
        offset += 1
    return x


def counts_its_calls(wrap, x):
    state = {"calls": 0}

    @wrap
    def step(y):
        state["calls"] += 1
        return y * state["calls"]

    return step(step(step(step(x)))) + state["calls"]


def keeps_a_log(wrap, x):
    log = []

    @wrap
    def step(y):
        log.append(y * 2)
        return y + 1

    return step(step(step(step(x)))) + sum(log)


def draws_numbers(wrap, x):
    random = np.random.default_rng(0)
    step = wrap(lambda y: y + random.normal())
    return step(step(step(step(x))))


def branches_on_numbers(wrap, x):
    step = wrap(lambda y, row, rate: y * y[row % 4] if rate > 0.5 else y + rate)
    for i in range(8):
        x = step(x, i // 4, 0.3 * (i % 4))
    return x


def gives_what_python_uses(wrap, x):
    step = wrap(lambda y, rate: (y * rate, rate * 2))
    for i in range(4):
        x, doubled = step(x, np.float64(0.2 * i + 0.1))
        x = x + 1 if doubled > 0.5 else x
    return x


def measures_sizes(wrap, x):
    step = wrap(lambda y, limit: y + y[y > limit].sum())
    for limit in (0.0, 1.0, -1.0, 100.0):
        x = step(x, limit)
    return x


@pytest.mark.parametrize(
    "program",
    [
        *(changes_its_argument, reads_what_changes, closes_over_what_is_traced, counts_its_calls, keeps_a_log),
        *(draws_numbers, branches_on_numbers, gives_what_python_uses, measures_sizes),
    ],
)
def test_it_means_what_the_plain_function_does(program):
    found = tfc.jit(lambda x: program(tfc.jit, x))(X)
    np.testing.assert_allclose(found, program(lambda f: f, X), rtol=1e-12)


def test_a_sum_of_many_symbolic_arrays():
    compiled, random = tfc.jit(sum, dynamic=True), np.random.default_rng(0)
    for size in (5, 1, 40):
        arrays = list(random.normal(size=(30, size)))
        np.testing.assert_allclose(compiled(arrays), sum(arrays), rtol=1e-12)
    assert compiled.compile_count == 1
    arrays[20] = np.ones(1)
    np.testing.assert_allclose(compiled(arrays), sum(arrays), rtol=1e-12)
    arrays[25] = np.ones(3)
    with pytest.raises(ValueError, match="broadcast"):
        compiled(arrays)
