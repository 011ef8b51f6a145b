"""Basic indexing against NumPy, with static and symbolic sizes and bounds."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support.targets import TARGETS

import tfc
from tfc.ir.interpreter import interpret

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)

positions = st.none() | st.integers(-7, 7) | st.sampled_from([-(2**70), -(2**63), 2**63 - 1, 2**70])
steps = positions.filter(lambda step: step != 0)
# A bound `a*n + b*k + c`, where `n` is the size of the sliced axis and `k` another size.
bounds = st.none() | st.tuples(st.integers(-1, 2), st.integers(-1, 1), st.integers(-4, 4))
SIZES = list(itertools.product((0, 1, 2, 3, 7), (0, 1, 4)))


def numbered(shape):
    return np.arange(1.0, np.prod(shape) + 1).reshape(shape)


def assert_same(found, expected):
    np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


@pytest.mark.slow
@seeded
@given(st.data(), hnp.array_shapes(min_dims=0, max_dims=4, min_side=0))
def test_index_and_its_gradient(data, shape):
    index, x = data.draw(hnp.basic_indices(shape, allow_newaxis=True)), numbered(shape)
    value, pull_back = tfc.vjp(lambda y: y[index], x)
    scattered = np.zeros(shape)
    scattered[index] = x[index]
    assert_same(value, x[index])
    assert_same(pull_back(value)[0], scattered)


@seeded
@given(st.builds(slice, positions, positions, steps))
def test_static_bounds_on_a_symbolic_axis(index):
    function = tfc.jit(lambda x: x[index], signature=("f64[n]",)).lower().function
    for n in range(9):
        assert_same(tfc.asarray(numbered(n))[index], numbered(n)[index])
        assert_same(interpret(function, [numbered(n)])[0], numbered(n)[index])


def sliced(x, other, start, stop, step):
    n, k = x.shape[0], other.shape[0]
    ends = [bound and bound[0] * n + bound[1] * k + bound[2] for bound in (start, stop)]
    return x[slice(*ends, {"k + 1": k + 1, "-k - 1": -k - 1}.get(step, step))]


symbolic_slices = st.tuples(bounds, bounds, st.sampled_from([None, 2, 3, -1, -2, "k + 1", "-k - 1"]))


@pytest.mark.slow
@seeded
@given(symbolic_slices)
def test_symbolic_bounds(index):
    function = tfc.jit(lambda x, y: sliced(x, y, *index), signature=("f64[n]", "f64[k]")).lower().function
    for n, k in SIZES:
        assert_same(interpret(function, [numbered(n), numbered(k)])[0], sliced(numbered(n), numbered(k), *index))


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
@settings(seeded, max_examples=3)
@given(indices=st.lists(symbolic_slices, min_size=15, max_size=15, unique=True))
def test_symbolic_bounds_compiled(indices, target):
    def with_gradient(x, y, index):
        value, pull_back = tfc.vjp(lambda z: sliced(z, y, *index), x)
        return value, pull_back(value)[0]

    compiled = tfc.jit(
        lambda x, y: [with_gradient(x, y, index) for index in indices], signature=("f64[n]", "f64[k]"), target=target
    )
    for n, k in SIZES:
        x, y = numbered(n), numbered(k)
        for index, (value, gradient) in zip(indices, compiled(x, y)):
            assert_same(value, sliced(x, y, *index))
            assert_same(gradient, x * np.isin(x, sliced(x, y, *index)))
    assert compiled.compile_count == 1


@pytest.mark.parametrize("target", TARGETS)
def test_symbolic_position_wraps_once_and_is_checked(target):
    compiled = tfc.jit(lambda x, y: x[y.shape[0] - 4], signature=("f64[n]", "f64[k]"), target=target)
    for n, k in itertools.product(range(4), range(8)):
        if -n <= k - 4 < n:
            assert_same(compiled(numbered(n), numbered(k)), numbered(n)[k - 4])
        else:
            with pytest.raises(tfc.IndexingError, match="out of range"):
                compiled(numbered(n), numbered(k))
