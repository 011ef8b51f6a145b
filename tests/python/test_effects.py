"""NumPy's generators, prints, logs and warnings in compiled loops and branches."""

import copy
import io
import logging
import warnings

import numpy as np
import pytest

import tfc

LOG = logging.getLogger("model")
X = np.array([0.5, -2.0, 1.5])


def walk(x, rng):
    x = x + rng.normal(size=len(x))
    for _ in range(50):
        trial = x + rng.normal(0, abs(x[0]) / 10, x.shape)
        if rng.random() < np.exp(x @ x - trial @ trial):
            x = trial + rng.uniform(-0.01, 0.01)
    return x + rng.exponential(2.0)


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937, np.random.Philox, np.random.SFC64])
@pytest.mark.parametrize("signature", [None, "f64[n]"])
def test_the_numbers_are_numpys_and_fresh_at_each_call(bits, signature):
    rng, twin = np.random.Generator(bits(3)), np.random.Generator(bits(3))
    jitted = tfc.jit(lambda x: walk(x, rng), signature=signature)
    for _ in range(4):
        np.testing.assert_allclose(jitted(X), walk(X, twin), 1e-12)
        assert rng.random() == twin.random()
    assert jitted.compile_count <= 2


@pytest.mark.parametrize("options", [{}, {"signature": ("f64[n]", None)}])
def test_a_generator_as_an_argument(options):
    jitted, gradient = tfc.jit(walk, **options), tfc.jit(tfc.grad(lambda x, rng: walk(x, rng).sum()), **options)
    for seed in range(4):
        rng, twin = np.random.default_rng(seed), np.random.default_rng(seed)
        np.testing.assert_allclose(jitted(X, rng), walk(X, twin), 1e-12)
        np.testing.assert_allclose(gradient(X, rng=rng), tfc.grad(lambda x, rng: walk(x, rng).sum())(X, twin), 1e-10)
        assert rng.random() == twin.random()
    assert jitted.compile_count <= 2


def put_back(x, rng):
    saved, noise = rng.bit_generator.state, rng.normal(size=3)
    rng.bit_generator.state = saved
    return x + noise


@pytest.mark.parametrize("peek", [put_back, lambda x, rng: x + copy.deepcopy(rng).normal(size=3)])
def test_a_generator_that_is_read_and_not_moved(peek):
    kept = np.random.default_rng(0)
    closed, given = tfc.jit(lambda x: peek(x, kept)), tfc.jit(peek)
    for seed in range(3):
        np.testing.assert_allclose(closed(X), peek(X, kept), 1e-14)
        np.testing.assert_allclose(given(X, rng := np.random.default_rng(seed)), peek(X, rng), 1e-14)
        kept.random()


def many_kinds(x, rng):
    total = np.zeros(3)
    while total[0] < 40:
        total += rng.integers(1, 5) + rng.poisson(abs(x)) + rng.gamma(2.0, abs(x[1]), 3) + rng.lognormal(x, 0.1)
        total += rng.permutation(x) + rng.choice(x, p=[0.2, 0.3, 0.5]) + rng.choice(4) + rng.binomial(5, 0.3, size=3)
        total += rng.random(3, np.float32) + rng.laplace(x[0]) + rng.integers(3, size=3, endpoint=True, dtype="i1")
        rng.shuffle(total[1:])
    return total


def legacy(x, _):
    while x[0] < 5:
        x = x + np.random.rand() + np.random.randn(3) / 9 + np.random.randint(2) + np.random.normal(x / 99)
    return x


@pytest.mark.parametrize("function", [many_kinds, legacy])
def test_other_distributions(function):
    def outcome(transform):
        rng = np.random.default_rng(1)
        np.random.seed(2)
        return [*np.asarray(transform(lambda x: function(x, rng))(X)), rng.random(), np.random.rand()]

    np.testing.assert_allclose(outcome(tfc.jit), outcome(lambda f: f), 1e-13)


def seeded(x):
    return walk(x, np.random.default_rng(7)).sum()


@pytest.mark.parametrize("gradient", [tfc.grad(seeded), tfc.jit(tfc.grad(seeded)), tfc.grad(tfc.jit(seeded))])
def test_a_derivative_sees_the_numbers_of_its_value(gradient):
    estimate = [(seeded(X + step) - seeded(X - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(gradient(X), estimate, 1e-6)


def test_a_generator_that_each_step_makes_starts_afresh():
    def restarted(x):
        while x[0] < 3:
            x = x + np.random.default_rng(0).uniform(0, 1 + x[1] ** 2)
        return x

    np.testing.assert_allclose(tfc.jit(restarted)(X), restarted(X), 1e-14)


def test_a_call_that_fails_draws_nothing_and_other_methods_are_refused():
    rng = np.random.default_rng(0)

    def climb(x, draw):
        while x[0] < 3:
            x = x + draw()
        assert x[1] > 100
        return x

    with pytest.raises(AssertionError):
        tfc.jit(lambda x: climb(x, rng.random))(X)
    assert rng.random() == np.random.default_rng(0).random()
    with pytest.raises(tfc.UnsupportedError, match="dirichlet"):
        tfc.jit(lambda x: climb(x, lambda: rng.dirichlet([1, 1, 1])))(X)


def reporting(x):
    for step in range(100):
        x = x * 0.9
        if step % 40 == 0:
            print(f"step {step:3d}: {x.sum():.3e} {{", step, "of", 100)
            print("%.2f" % x[0], "{:.1f}".format(x[2]), end=";\n")  # noqa: UP031, UP032
            LOG.error(f"at {step}")
    if x[0] > 0:
        warnings.warn("positive", stacklevel=1)
    print(f"{x[1]:.4e}")
    print("last " + str(step), step)
    return x.sum()


@pytest.mark.parametrize("transform", [tfc.jit, lambda f: tfc.jit(tfc.grad(f))], ids=["value", "gradient"])
def test_what_a_loop_shows_is_shown_as_it_runs(transform, capsys, caplog):
    def shown(function, x):
        caplog.clear()
        with warnings.catch_warnings(record=True, action="always") as caught:
            function(x)
        return capsys.readouterr().out, caplog.messages, [str(each.message) for each in caught]

    jitted = transform(reporting)
    for x in (X, -X):
        assert shown(jitted, x) == shown(reporting, x)


def test_arrays_are_saved_as_the_program_runs(tmp_path):
    def saving(x):
        for _ in range(2):
            x = x / 2
            np.save(tmp_path / "last.npy", x)
        return x

    jitted = tfc.jit(saving)
    for x in (X, -X):
        assert jitted(x).tolist() == np.load(tmp_path / "last.npy").tolist() == (x / 4).tolist()


def test_a_file_that_the_function_opens_is_written_by_python():
    def counted(x):
        text = io.StringIO()
        for _ in range(40):
            x = x * 1.01
            text.write("step")
        return x * len(text.getvalue())

    np.testing.assert_allclose(tfc.jit(counted)(X), counted(X), 1e-14)
