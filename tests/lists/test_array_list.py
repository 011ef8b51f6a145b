"""ArrayList against Python's lists of NumPy arrays."""

import copy
import dataclasses
import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from support.targets import needs

import tfc


def matrices(seed, count, dtype=float):
    random = np.random.default_rng(seed)
    shapes = random.integers(1, 5, (count, 2))
    return [(random.normal(size=shape) + 1j * random.normal(size=shape) * (dtype is complex)) for shape in shapes]


def reals(seed, count):
    return [x.real for x in matrices(seed, count)]


def assert_same(found, expected, tolerance=1e-13):
    assert type(found) is tfc.ArrayList
    assert [x.shape for x in found] == [x.shape for x in expected]
    for x, wanted in zip(found, expected):
        np.testing.assert_allclose(x, wanted, rtol=tolerance, atol=tolerance)


def edited(xs, script):
    """Each row of the script is an action and two indices."""
    xs = xs.copy()
    for step in range(len(script)):
        action, i, j = script[step, 0], script[step, 1] % len(xs), script[step, 2] % len(xs) - len(xs)
        if action == 0:
            xs[i] = np.sin(xs[j]).T
        if action == 1:
            xs[i] = np.concatenate([xs[j], np.sin(xs[j])])[:7]
        if action == 2:
            xs[i] *= np.cos(xs[j].sum() / 9)
        if action == 3:
            xs.append(xs[i][1:] / 2)
        if action == 4:
            xs.insert(j, np.cos(xs[i]))
        if action == 5 and len(xs) > 1:
            removed = xs.pop(j)
            xs[0] = xs[0] + removed.sum()
    return xs


def script_of(seed):
    random = np.random.default_rng(seed)
    return np.c_[random.integers(0, 6, 2 + seed), random.integers(0, 99, (2 + seed, 2))]


@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=[needs("cuda"), pytest.mark.slow])])
def test_random_edits_compile_once(target):
    compiled = tfc.jit(edited, signature=("ArrayList[f64, 2]", "i64[steps, 3]"), target=target)
    for seed in range(40 if target == "cpu" else 8):
        xs, script = reals(seed, 1 + seed % 5), script_of(seed)
        given, expected = tfc.ArrayList(xs), edited([x.copy() for x in xs], script)
        assert_same(compiled(given, script), expected, 1e-11)
        assert_same(given, xs)
    assert compiled.compile_count == 1


def test_random_edits_outside_a_trace():
    for seed in range(20):
        xs, script = reals(seed, 3), script_of(seed)
        assert_same(edited(tfc.ArrayList(xs), script), edited([x.copy() for x in xs], script))


def weight(xs, script):
    total = 0.0
    for x in edited(xs, script):
        total = total / 2 + np.sin(x).sum()
    return total


@pytest.mark.slow
def test_the_gradient_of_random_edits():
    slope = tfc.jit(tfc.grad(weight), signature=(None, "i64[steps, 3]"))
    for seed in range(16):
        xs, script = [x / 3 for x in reals(seed, 1 + seed % 4)], script_of(seed)
        steps = [np.cos(7 * x) for x in xs]
        # A complex step has no cancellation.
        expected = weight([x + 1e-30j * step for x, step in zip(xs, steps)], script).imag * 1e30
        found = sum(np.vdot(x, step) for x, step in zip(slope(tfc.ArrayList(xs), script), steps, strict=True))
        assert found == pytest.approx(expected, rel=1e-11, abs=1e-13)
    assert slope.compile_count == 1


def chain(seed, bonds):
    random = np.random.default_rng(seed)
    return [random.normal(size=(*shape, 2)) @ [1, 1j] for shape in itertools.pairwise(bonds)]


def swept(xs):
    xs = xs.copy()
    for i in range(len(xs) - 1):
        xs[i + 1] = xs[i] @ xs[i + 1] / (1 + (xs[i] * xs[i].conj()).real.sum())
    return (xs[-1] ** 2).real.sum()


def by_torch(xs, steps):
    """The gradient, and its derivative along the steps."""
    xs, steps = [torch.tensor(x, requires_grad=True) for x in xs], [torch.tensor(x) for x in steps]
    first = torch.autograd.grad(swept(xs), xs, create_graph=True)
    second = torch.autograd.grad(sum((x.conj() * step).real.sum() for x, step in zip(first, steps)), xs)
    return [[x.numpy(force=True) for x in each] for each in (first, second)]


@pytest.mark.parametrize("staged", [lambda f: f, tfc.jit], ids=["eager", "jit"])
def test_two_derivatives_of_a_complex_sweep(staged):
    both = staged(lambda xs, steps: tfc.jvp(tfc.grad(swept), (xs,), (steps,)))
    for bonds in [(2, 3, 1, 4), (1, 2), (3, 5, 2, 2, 4, 1)]:
        xs, steps = chain(0, bonds), chain(1, bonds)
        for found, expected in zip(both(tfc.ArrayList(xs), tfc.ArrayList(steps)), by_torch(xs, steps)):
            assert_same(found, expected, 1e-12)
    assert getattr(both, "compile_count", 1) == 1


def test_a_tangent_need_not_lie_as_its_primal_does():
    xs, steps = chain(0, (2, 3, 1)), chain(1, (2, 3, 1))
    reordered = tfc.jit(lambda xs: xs[::-1])(tfc.ArrayList(steps[::-1]))
    expected = sum(np.vdot(x, step).real for x, step in zip(by_torch(xs, steps)[0], steps))
    assert float(tfc.jvp(swept, (tfc.ArrayList(xs),), (reordered,))[1]) == pytest.approx(expected, rel=1e-13)
    with pytest.raises(tfc.ShapeError, match="other sizes"):
        tfc.jvp(swept, (tfc.ArrayList(xs),), (tfc.ArrayList(x.T for x in steps),))


def test_check_grads_takes_one():
    xs = tfc.ArrayList(chain(0, (2, 3, 1)))
    tfc.check_grads(swept, (xs,), order=1)
    with pytest.raises(AssertionError):
        tfc.check_grads(lambda xs: (xs[0] * tfc.stop_gradient(xs[0])).real.sum(), (xs,), order=1)


def rearranged(xs, ys):
    zs = xs[1:] + ys[::-2] * 2
    zs.extend(ys)
    zs.reverse()
    del zs[1:2]
    zs[:2] = [xs[0].T, ys[-1] + 1]
    zs[-1] = zs[-1] + 1
    return list(xs[:1]) + zs


def test_operations_on_whole_lists():
    compiled = tfc.jit(rearranged)
    for count, other in [(1, 1), (4, 3), (2, 6)]:
        xs, ys = reals(0, count), reals(1, other)
        for f in (compiled, rearranged):
            assert_same(f(tfc.ArrayList(xs), tfc.ArrayList(ys)), rearranged(xs, ys))
    assert compiled.compile_count == 1


def test_it_is_built_in_a_loop_from_nothing():
    @tfc.jit
    def powers(x, count):
        found = tfc.ArrayList([x[:1]])
        for i in range(count):
            found.append(x[: i + 2] ** i)
        return found

    x = np.arange(1.0, 7)
    for count in (0, 1, 5):
        assert_same(powers(x, np.array(count)), [x[:1]] + [x[: i + 2] ** i for i in range(count)])
    assert powers.compile_count == 1


def by_append(history, x):
    history.append(x)
    history.pop(0)
    return history


@pytest.mark.parametrize("shifted", [by_append, lambda history, x: history[1:] + type(history)([x])])
def test_a_queue_does_not_grow(shifted):
    def last(history, steps):
        history = history.copy()
        for i in range(steps):
            history = shifted(history, np.cos(history[0].sum() + np.arange(i % 5 + 1)))
        return history

    xs = [np.ones(2), np.ones(0), np.ones(3)]
    found = tfc.jit(last)(tfc.ArrayList(xs), np.array(500))
    assert found._packed().data.size < 100
    assert_same(found, last(xs, 500), 1e-9)


def test_a_change_of_an_argument_reaches_the_caller():
    @tfc.jit
    def grow(xs, i):
        xs[i] = np.tile(xs[i], (2, 1))

    xs = reals(0, 3)
    given = tfc.ArrayList(xs)
    grow(given, np.array(1))
    grow(given, np.array(-2))
    assert_same(given, [xs[0], np.tile(xs[1], (4, 1)), xs[2]])


def test_map_and_the_carry_of_a_while_loop():
    @tfc.jit
    def halved(xs, ys):
        xs = tfc.while_loop(lambda xs: abs(xs[0]).max() > 0.1, lambda xs: tfc.tree.map(lambda x: x.T / 2, xs), xs)
        return tfc.tree.map(lambda x, y: x.ravel() * y.sum(), xs, ys)

    xs, ys = reals(0, 4), reals(1, 4)
    found = halved(tfc.ArrayList(xs), tfc.ArrayList(ys))
    while abs(xs[0]).max() > 0.1:
        xs = [x.T / 2 for x in xs]
    assert_same(found, [x.ravel() * y.sum() for x, y in zip(xs, ys)])


def test_it_keeps_copies_and_can_be_copied():
    x = np.ones((2, 2))
    xs = tfc.ArrayList([x, x[:1]])
    others = [xs.copy(), copy.deepcopy(xs), pickle.loads(pickle.dumps(xs))]
    x += 1
    xs[0] *= 3
    assert_same(xs, [np.full((2, 2), 3), np.ones((1, 2))])
    for other in others:
        assert_same(other, [np.ones((2, 2)), np.ones((1, 2))])


def test_an_index_out_of_range_is_refused_at_run_time():
    pick, xs = tfc.jit(lambda xs, i: xs[i]), reals(0, 3)
    np.testing.assert_array_equal(pick(tfc.ArrayList(xs), np.array(-3)), xs[0])
    for index in (3, -4):
        with pytest.raises(IndexError, match=f"index {index} is out of range for a list of 3"):
            pick(tfc.ArrayList(xs), np.array(index))


def stale_write(xs):
    x = xs[0]
    xs[0] = xs[1]
    x += 1
    return xs


@pytest.mark.parametrize(
    ("error", "text", "function"),
    [
        (tfc.DTypeError, "cannot hold an array of complex128", lambda xs: xs.append(xs[0] * 1j)),
        (tfc.ShapeError, "with 2 axes cannot hold one with 1", lambda xs: xs.append(xs[0][0])),
        (tfc.DTypeError, "not a float", lambda xs: xs[1.0]),
        (tfc.AliasError, "may no longer hold", stale_write),
        (tfc.ArgumentError, "no axis to map", lambda xs: tfc.vmap(lambda xs: xs[0].sum())(xs)),
        (tfc.UnsupportedError, "ArrayList", lambda xs: tfc.jacrev(lambda xs: xs[0])(xs)),
    ],
)
def test_refusals(error, text, function):
    with pytest.raises(error, match=text):
        tfc.jit(function)(tfc.ArrayList(reals(0, 2)))


def test_a_signature_checks_the_items():
    first = tfc.jit(lambda xs: xs[0], signature="ArrayList[f64, 2]")
    for given in (tfc.ArrayList([np.ones(2)]), tfc.ArrayList(chain(0, (1, 1))), np.ones((2, 2))):
        with pytest.raises((tfc.SignatureError, tfc.DTypeError)):
            first(given)
    with pytest.raises(tfc.SignatureError, match="number of axes"):
        tfc.jit(lambda xs: xs, signature="ArrayList[f64[n]]")


MODEL = """
import tfc

@tfc.jit(signature="ArrayList[f64, 2]")
def squares(xs):
    return tfc.tree.map(lambda x: x @ x.T, xs)
"""


def test_an_artefact_takes_every_length(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    subprocess.run([sys.executable, "-m", "tfc", "compile", "model.py"], cwd=tmp_path, check=True)
    loaded = tfc.load(tmp_path / "model.vmfb")
    for xs in (reals(0, 1), reals(1, 6)):
        assert_same(loaded.squares(tfc.ArrayList(xs)), [x @ x.T for x in xs])


def test_the_length_of_a_class_around_a_list_stays_symbolic():
    @dataclasses.dataclass
    class Chain:
        sites: tfc.ArrayList

        def __len__(self):
            return len(self.sites)

    last = tfc.jit(lambda chain: chain.sites[len(chain) - 1].sum())
    for n in (2, 3, 4):
        assert last(Chain(tfc.ArrayList(np.full(2, float(i)) for i in range(n)))) == 2 * (n - 1)
    assert last.compile_count == 1
