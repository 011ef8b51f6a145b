"""Python's own lists, which a compiled loop indexes by its counter."""

import itertools

import numpy as np
import pytest

import tfc

SITES = 40


def chain(seed, count=SITES):
    random = np.random.default_rng(seed)
    bonds = random.integers(2, 5, count + 1)
    return [random.normal(size=shape) / 2 for shape in itertools.pairwise(bonds)]


def pushed(xs):
    xs = list(xs)
    for i in range(len(xs) - 1):
        xs[i], xs[i + 1] = xs[i][:, :2], np.sin(xs[i] @ xs[i + 1]) + xs[i + 1].sum()
    return xs


def environments(xs):
    lefts = [None] * len(xs)
    for i in range(len(xs)):
        lefts[i] = xs[i] if lefts[i - 1] is None else np.tanh(lefts[i - 1] @ xs[i])
    return lefts[-1], lefts[7]


def product(xs):
    found = xs[0]
    for i in range(1, len(xs)):
        found = np.tanh(found @ xs[i]) + 0.3
    return found.sum()


def assert_is_a_loop(function, *arguments):
    assert tfc.jit(function).lower(*arguments).text("tfc").count("dot_general") <= 2


@pytest.mark.parametrize("function", [pushed, environments, product])
def test_a_sweep_is_one_loop(function):
    xs = chain(0)
    found, expected = map(tfc.tree.leaves, (tfc.jit(function)(xs), function(xs)))
    for x, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(x, wanted, rtol=1e-10, atol=1e-13, strict=True)
    assert_is_a_loop(function, xs)


def test_the_gradient_of_a_sweep():
    xs = chain(1)
    steps = [np.cos(7 * x) for x in xs]

    def loss(xs):
        return pushed(xs)[-1].sum()

    expected = loss([x + 1e-30j * step for x, step in zip(xs, steps)]).imag * 1e30
    found = sum(np.vdot(x, step) for x, step in zip(tfc.jit(tfc.grad(loss))(xs), steps))
    assert found == pytest.approx(expected, rel=1e-12)


def test_a_write_to_an_item_reaches_the_array_that_the_list_holds():
    def scaled(xs):
        xs = [x + 0 for x in xs]
        third = xs[2]
        for i in range(len(xs)):
            xs[i] *= 2
        return third

    xs = chain(0)
    np.testing.assert_array_equal(tfc.jit(scaled)(xs), scaled(xs))


def test_an_item_that_is_none_is_refused_when_it_is_read():
    @tfc.jit
    def pick(x, i):
        return [x, None, x[1:]][i].sum()

    assert float(pick(np.arange(3.0) + 1, np.array(2))) == 5
    with pytest.raises(tfc.ArgumentError, match="item 1 of this list is None"):
        pick(np.arange(3.0), np.array(1))
