"""Launches are reordered, and temporaries live in results, to lower the peak of memory. The values must not change."""

import functools
import itertools
import operator

import numpy as np
import pytest
from support.matrices import random
from support.plans import plan_of

import tfc


def chain(*matrices):
    return functools.reduce(operator.matmul, matrices).sum()


def with_gradients(f, count):
    return tfc.value_and_grad(f, tuple(range(count)))


def workspace_bytes(plan):
    slots = (slot for each in plan.allocations.values() for workspace in each.workspaces for slot in workspace)
    return sum(max(buffer.bytes for buffer in slot) for slot in slots)


def test_what_is_saved_for_a_chain_lives_in_its_gradients():
    assert workspace_bytes(plan_of(with_gradients(chain, 12), ("f64[100, 100]",) * 12)) < 4 * 80_000


def test_a_cotangent_does_not_wait_for_its_second_gradient():
    def layers(x, *weights):
        return functools.reduce(operator.matmul, weights, x).sum()

    signature = ("f64[4000, 30]", *("f64[30, 30]",) * 10)
    assert workspace_bytes(plan_of(with_gradients(layers, 11), signature)) < 11 * 960_000


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_gradients_of_chains_against_their_formula(seed, dynamic):
    draw, count = np.random.default_rng(seed), 5 + 4 * seed
    sides = draw.choice([47, 64, 90, 700], count + 1, p=[0.3, 0.3, 0.3, 0.1]).tolist()
    compiled = tfc.jit(with_gradients(chain, count), dynamic=dynamic)
    for call in range(2):
        matrices = [random(shape, seed=call + i) / 8 for i, shape in enumerate(itertools.pairwise(sides))]
        value, gradients = compiled(*matrices)
        np.testing.assert_allclose(value, chain(*matrices), rtol=1e-9)
        for i, gradient in enumerate(gradients):
            left = functools.reduce(operator.matmul, matrices[:i], np.ones(sides[0]))
            right = functools.reduce(lambda v, a: a @ v, matrices[:i:-1], np.ones(sides[-1]))
            np.testing.assert_allclose(gradient, expected := np.outer(left, right), atol=1e-12 * abs(expected).max())
