"""`tfc.random`: its bits against JAX's and across targets, and its distributions. Every key is fixed."""

import itertools
import pickle

import jax
import mpmath
import numpy as np
import pytest
import scipy.special
import scipy.stats
from support.targets import TARGETS

import tfc
from tfc import random
from tfc.random.portable_math import logarithm, normal_quantile
from tfc.random.threefry import encrypt

KEY, DRAWS = np.asarray(random.key(2**40 + 7)), 40_000
# The chance that one statistical test would fail for a true distribution and a fresh key.
LEVEL = 1e-4


@pytest.fixture
def jax_random():
    with jax.enable_x64(True), jax.threefry_partitionable(True):
        yield jax.random


def assert_same_bits(found, expected):
    x, y = np.asarray(found), np.asarray(expected)
    assert (x.shape, x.dtype) == (y.shape, y.dtype)
    np.testing.assert_array_equal(x, y)


def assert_frequencies(outcomes, chances):
    chances = np.asarray(chances) / np.sum(chances)
    counts = np.bincount(np.asarray(outcomes).ravel().astype(int), minlength=len(chances))
    assert not counts[chances == 0].any()
    assert scipy.stats.chisquare(counts[chances > 0], counts.sum() * chances[chances > 0]).pvalue > LEVEL


def for_many_keys(draw, count=6000):
    return np.asarray(tfc.vmap(draw)(random.split(KEY, count)))


def test_known_answer_of_threefry():
    found = encrypt(tfc.asarray([0x13198A2E, 0x03707344], "uint32"), tfc.asarray(0x243F6A88_85A308D3))
    assert list(map(int, found)) == [0xC4923A9C, 0x483DF7A0]


def test_keys_are_jaxs(jax_random):
    for seed in (0, 42, -1, 2**40 + 7, np.int32(-5), np.uint32(2**32 - 1), np.uint64(2**64 - 1)):
        assert_same_bits(random.PRNGKey(seed), jax_random.PRNGKey(seed))
    for num in (2, (2, 3)):
        assert_same_bits(random.split(KEY, num), jax_random.split(KEY, num))
    for data in (0, 2**32 - 1, np.int32(-3)):
        assert_same_bits(random.fold_in(KEY, data), jax_random.fold_in(KEY, data))
    assert random.fold_in(KEY, 2**32).tolist() != random.fold_in(KEY, 0).tolist()


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("name", "dtype"), [*(("bits", t) for t in (None, *"IHB")), *(("uniform", t) for t in (None, *"fe"))]
)
def test_bits_and_uniform_values_are_jaxs(jax_random, name, dtype):
    assert_same_bits(*(getattr(module, name)(KEY, (3, 2, 5), dtype) for module in (random, jax_random)))


@pytest.mark.slow
def test_other_draws_follow_jax(jax_random):
    for dtype, rtol in (("d", 1e-12), ("D", 1e-12), ("f", 1e-5)):
        np.testing.assert_allclose(random.normal(KEY, (50,), dtype), jax_random.normal(KEY, (50,), dtype), rtol)
    logits = np.sin(np.arange(12.0)).reshape(3, 4)
    assert_same_bits(*(module.bernoulli(KEY, abs(logits)) for module in (random, jax_random)))
    assert_same_bits(*(module.categorical(KEY, logits, 0, (5, 4)) for module in (random, jax_random)))


@pytest.mark.parametrize("dtype", "fd")
def test_portable_functions_are_within_a_few_ulp(dtype):
    digits, spread = np.finfo(dtype).nmant + 1, np.random.default_rng(0).uniform(0, 1, 150)
    near_one = 1 - np.append(2 ** (-digits * spread), 2.0**-digits)
    inside = np.concatenate([near_one, -near_one[:20], spread, 2 ** (-digits * spread[:20])]).astype(dtype)
    positive = np.concatenate([near_one, 2 ** (63 * spread - 57), 0.5 + spread]).astype(dtype)
    for function, exact, x, ulps in (
        (logarithm, mpmath.log, positive, 2),
        (normal_quantile, lambda x: mpmath.sqrt(2) * mpmath.erfinv(x), inside, 4),
    ):
        with mpmath.workdps(30):
            expected = np.array([exact(mpmath.mpf(float(each))) for each in x], float).astype(dtype)
        np.testing.assert_array_max_ulp(np.asarray(function(tfc.asarray(x))), expected, ulps)


@pytest.mark.parametrize("dtype", "efd")
def test_continuous_distributions(dtype):
    normal, uniform = random.normal(KEY, DRAWS, dtype), random.uniform(KEY, DRAWS, dtype, -1, 3)
    assert normal.dtype == uniform.dtype == dtype
    assert scipy.stats.kstest(np.asarray(normal, float), "norm").pvalue > LEVEL
    assert scipy.stats.kstest(np.asarray(uniform, float), "uniform", (-1, 4)).pvalue > LEVEL


def test_complex_normal_values_are_circular():
    z = np.asarray(random.normal(KEY, DRAWS, "complex64"))
    assert z.dtype == np.complex64
    assert scipy.stats.kstest(abs(z) ** 2, "expon").pvalue > LEVEL
    assert scipy.stats.kstest(np.angle(z), "uniform", (-np.pi, 2 * np.pi)).pvalue > LEVEL


def test_related_keys_are_independent():
    first, second = (random.bernoulli(key, shape=DRAWS) for key in random.split(KEY))
    assert_frequencies(2 * first + second, np.ones(4))
    assert_frequencies(tfc.vmap(lambda seed: random.randint(random.key(seed), (), 0, 8))(np.arange(4000)), np.ones(8))


@pytest.mark.parametrize(
    ("low", "high", "dtype", "bins"),
    [(-3, 4, None, 7), (0, 256, "B", 256), (-128, 128, "b", 4), (0, 3 * 2**62, "L", 3), (-(2**63), 2**63, "l", 8)],
)
def test_randint(low, high, dtype, bins):
    drawn = random.randint(KEY, DRAWS, low, high, dtype)
    assert drawn.dtype == np.dtype(dtype or "int64")
    assert_frequencies([(x - low) * bins // (high - low) for x in drawn.tolist()], np.ones(bins))
    assert_frequencies([(x - low) % bins for x in drawn.tolist()], np.ones(bins))


def test_randint_scales_its_bits_exactly():
    counts = np.array([1, 10, 2**32 + 1, 3 * 2**62 + 12345, 2**64 - 1], np.uint64).repeat(20)
    pairs = zip(random.bits(KEY, (100, 2)).tolist(), counts.tolist())
    expected = [(high << 64 | low) * count >> 128 for (high, low), count in pairs]
    assert random.randint(KEY, 100, 0, counts, "uint64").tolist() == expected
    assert random.randint(KEY, 2, [255, 0], [256, 1], "uint8").tolist() == [255, 0]


def test_bernoulli():
    drawn = np.asarray(random.bernoulli(KEY, [0, 0.3, 1], (DRAWS, 3)))
    for column, p in zip(drawn.T, (0, 0.3, 1)):
        assert column.mean() == p if p in (0, 1) else scipy.stats.binomtest(int(column.sum()), DRAWS, p).pvalue > LEVEL


@pytest.mark.parametrize("dtype", "fd")
def test_categorical(dtype):
    logits = np.array([[0, 1, -np.inf, -2], [1e20, 1e20, 0, 1e20]], dtype)
    drawn = random.categorical(KEY, logits.T, 0, (DRAWS, 2))
    for i, row in enumerate(logits):
        assert_frequencies(drawn[:, i], scipy.special.softmax(row.astype(float)))
    assert random.categorical(KEY, logits).shape == (2,)
    assert random.categorical(KEY, logits[:1], shape=(3, 5)).shape == (3, 5)


WEIGHTS = np.array([0, 1, 2, 0, 5.0, 0])


def test_choice_with_replacement():
    assert_frequencies(random.choice(KEY, 6, DRAWS, p=WEIGHTS * 1e300), WEIGHTS)
    assert_frequencies(random.choice(KEY, np.arange(5), (200, 200)), np.ones(5))
    assert random.choice(KEY, np.ones((2, 3, 4)), (5, 6), axis=1).shape == (2, 5, 6, 4)
    assert random.choice(KEY, 0, 0).shape == (0,)


@pytest.mark.parametrize(
    ("draw", "weights"),
    [
        (lambda key: random.choice(key, 6, 2, False, WEIGHTS), WEIGHTS),
        (lambda key: random.categorical(key, tfc.log(WEIGHTS), shape=2, replace=False), WEIGHTS),
        (lambda key: random.choice(key, 6, 2, False), np.ones(6)),
    ],
)
def test_pairs_without_replacement(draw, weights):
    chances = np.outer(weights / (weights.sum() - weights), weights) * (1 - np.eye(6))
    assert_frequencies(for_many_keys(draw) @ [6, 1], chances.ravel())


def test_permutations():
    orders = {order: i for i, order in enumerate(itertools.permutations(range(4)))}
    rows = np.tile(np.arange(4), (6000, 1))
    for drawn in (for_many_keys(lambda key: random.permutation(key, 4)), random.permutation(KEY, rows, 1, True)):
        assert_frequencies([orders[tuple(row)] for row in drawn.tolist()], np.ones(24))
    assert (random.permutation(KEY, rows, -1) == random.permutation(KEY, 4)).all()


def test_the_same_key_always_gives_these_values():
    """Users keep seeds, so a change of formula must be a decision."""
    key = random.key(0)
    assert random.normal(key, 3).tolist() == [-0.20584213947964336, -0.7847657764467408, 1.8160866726679838]
    assert random.randint(key, 3, 0, 1000).tolist() == [418, 965, 532]
    assert random.permutation(key, 5).tolist() == [1, 0, 4, 3, 2]


def test_derivatives():
    tfc.check_grads(lambda low, high: random.uniform(KEY, (3, 2), None, low, high) ** 2, [-1.0, np.ones(2)], order=2)
    gradient = tfc.grad(lambda x: random.choice(KEY, x, 50, p=x).sum())(WEIGHTS)
    assert gradient.tolist() == np.bincount(np.asarray(random.choice(KEY, 6, 50, p=WEIGHTS)), minlength=6).tolist()


def of_every_kind(seed, x):
    key, n = random.fold_in(random.key(seed), seed), x.shape[0]
    return [
        random.bits(key, (2, n), "uint8"),
        *(random.uniform(key, n, dtype, -x, 3) for dtype in "ed"),
        *(random.normal(key, 40 * n, dtype) for dtype in "Fd"),
        random.randint(key, n, -n, n, "int32"),
        random.bernoulli(key, x),
        random.categorical(key, x, shape=(7,)),
        random.choice(key, n, 7, p=x),
        random.choice(key, x, n // 2, False, x),
        random.permutation(key, n),
    ]


@pytest.mark.sampled(3)
@pytest.mark.parametrize("target", TARGETS)
def test_every_target_gives_the_same_bits_at_every_size(target):
    compiled = tfc.jit(of_every_kind, signature=("i64[]", "f64[n]"), target=target)
    for seed, n in ((-3, 1), (2**50, 301)):
        x = np.linspace(0.1, 0.9, n)
        for found, expected in zip(compiled(np.int64(seed), x), of_every_kind(seed, x), strict=True):
            assert_same_bits(found, expected)
    assert compiled.compile_count == 1


def walk(key, loop, steps=4):
    def step(_, state):
        key, subkey = random.split(state[0])
        return key, state[1] + random.normal(subkey, (3,))

    return loop(0, steps, step, (key, tfc.zeros(3)))[1]


def python_loop(start, stop, step, state):
    for i in range(start, stop):
        state = step(i, state)
    return state


@pytest.mark.sampled(3)
@pytest.mark.parametrize("target", TARGETS)
def test_loops_and_vmap(target):
    keys = random.split(KEY, 2)
    expected = tfc.stack([walk(key, python_loop) for key in keys])
    walks = tfc.vmap(lambda key: walk(key, tfc.fori_loop))
    assert_same_bits(tfc.jit(walks, target=target)(keys), expected)
    assert_same_bits(walks(keys), expected)


@pytest.mark.slow
def test_a_loop_that_python_unrolls():
    assert_same_bits(tfc.jit(lambda key: walk(key, python_loop, 12))(KEY), walk(KEY, python_loop, 12))


def test_static_sizes_store_no_positions():
    lowered = tfc.jit(lambda key: random.uniform(key, (10**6,))).lower(KEY)
    assert len(lowered.function.arguments) == 1
    assert lowered.text("plan").count("kernel ") <= 2


def test_repeated_calls_follow_their_keys_and_give_new_arrays():
    x = tfc.linspace(0.1, 0.9, 4)
    expected = tfc.vmap(lambda seed: of_every_kind(seed, x))(np.arange(7))
    for seed in range(7):  # Later calls run a recipe.
        for found, rows in zip(of_every_kind(tfc.asarray(seed), x), expected):
            assert_same_bits(found, rows[seed])
            found[...] = 0
    for _ in range(7):
        random.randint(tfc.asarray(KEY), (), tfc.asarray(0), tfc.asarray(2))
    with pytest.raises(tfc.ArgumentError):
        random.randint(tfc.asarray(KEY), (), tfc.asarray(2), tfc.asarray(2))
    assert all(pickle.loads(pickle.dumps(f)) is f for f in map(vars(random).get, random.__all__))


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: random.key(1.5), tfc.DTypeError),
        (lambda: random.key([1, 2]), tfc.ShapeError),
        (lambda: random.key(2**64), tfc.RangeError),
        (lambda: random.normal(0), tfc.DTypeError),
        (lambda: random.normal(random.split(KEY)), tfc.ShapeError),
        (lambda: random.normal(KEY, -1), tfc.ShapeError),
        (lambda: random.normal(KEY, 2, int), tfc.DTypeError),
        (lambda: random.bits(KEY, 2, float), tfc.DTypeError),
        (lambda: random.uniform(KEY, (), None, 1, 0), tfc.ArgumentError),
        (lambda: random.uniform(KEY, (), None, 0, np.inf), tfc.ArgumentError),
        (lambda: random.uniform(KEY, 2, None, np.zeros((3, 1))), tfc.ShapeError),
        (lambda: random.randint(KEY, (), 3, 3), tfc.ArgumentError),
        (lambda: random.randint(KEY, (), 0, 257, "uint8"), tfc.RangeError),
        (lambda: random.randint(KEY, (), np.int8(-1), 5, "uint8"), tfc.RangeError),
        (lambda: random.randint(KEY, (), 0, 2.5), tfc.DTypeError),
        (lambda: random.bernoulli(KEY, 1j), tfc.DTypeError),
        (lambda: random.bernoulli(KEY, np.nan), tfc.ArgumentError),
        (lambda: random.categorical(KEY, [0, np.nan]), tfc.ArgumentError),
        (lambda: random.categorical(KEY, [-np.inf]), tfc.ArgumentError),
        (lambda: random.categorical(KEY, np.ones((3, 2)), shape=()), tfc.ShapeError),
        (lambda: random.categorical(KEY, [0, -np.inf], shape=2, replace=False), tfc.ArgumentError),
        (lambda: random.choice(KEY, 0), tfc.ArgumentError),
        (lambda: random.choice(KEY, 2.5), tfc.DTypeError),
        (lambda: random.choice(KEY, 3, 4, False), tfc.ArgumentError),
        (lambda: random.choice(KEY, 6, 4, False, WEIGHTS), tfc.ArgumentError),
        (lambda: random.choice(KEY, 2, p=[2, -1]), tfc.ArgumentError),
        (lambda: random.choice(KEY, 2, p=WEIGHTS), tfc.ShapeError),
    ],
)
def test_bad_call(call, error):
    with pytest.raises(error):
        call()
