"""A derivative that is taken again and again outside `jit` finds its plan, and never that of another function."""

import numpy as np
import pytest

import tfc
from tfc.frontend.jit.calling import CompiledFunction
from tfc.frontend.tracing import function
from tfc.ir.builder import Builder

STATE = np.array([1.0, 0.0])


@tfc.jit
def rotate(state, angle):
    c, s = tfc.cos(angle), tfc.sin(angle)
    return tfc.stack([c * state[0] - s * state[1], s * state[0] + c * state[1]])


def overlap(angles, state=STATE):
    """It is `cos(angles.sum())`."""
    for i in range(len(angles)):
        state = rotate(state, angles[i])
    return state[0]


def on_the_tape(angles):
    overlap(leaf := tfc.variable(angles)).backward()
    return leaf.grad


@pytest.mark.parametrize("gradient", [tfc.grad(overlap), on_the_tape], ids=["grad", "tape"])
def test_a_loop_over_a_jitted_function_builds_and_checks_nothing_again(gradient, monkeypatch):
    random, work = np.random.default_rng(0), []
    gradient(random.random(20))
    for cls, name in ((Builder, "emit"), (CompiledFunction, "_find")):
        old = getattr(cls, name)
        monkeypatch.setattr(cls, name, lambda *args, old=old: work.append(old) or old(*args))
    for angles in random.random((6, 20)):
        np.testing.assert_allclose(gradient(angles), np.full(20, -np.sin(angles.sum())), atol=1e-13)
    assert work == []


def test_new_numbers_for_a_jitted_function_need_no_new_plan():
    gradient, before = tfc.grad(lambda state, angle: rotate(state, angle)[0]), function._derivatives.stats().misses
    for angle in (0.0, 0.5, 2.0):
        np.testing.assert_allclose(gradient(STATE, angle), [np.cos(angle), -np.sin(angle)], atol=1e-15)
    assert function._derivatives.stats().misses == before + 1


def test_functions_that_differ_in_one_thing_do_not_share_a_plan():
    x, doubled = np.array([1.0, 2.0]), tfc.jit(lambda x: 2 * x)
    tripled = tfc.jit(lambda x: 3 * x)
    for f, expected in 2 * [
        (lambda x: (x * 2.0).sum(), [2, 2]),
        (lambda x: (x * 3.0).sum(), [3, 3]),
        (lambda x: (x * np.array([4.0, 5.0])).sum(), [4, 5]),
        (lambda x: (x * np.array([6.0, 7.0])).sum(), [6, 7]),
        (lambda x: x[0], [1, 0]),
        (lambda x: x[1], [0, 1]),
        (lambda x: (x * x - x).sum(), [1, 3]),
        (lambda x: (x - x * x).sum(), [-1, -3]),
        (lambda x: doubled(x).sum(), [2, 2]),
        (lambda x: tripled(x).sum(), [3, 3]),
    ]:
        # From one line, since the lines of the ops are part of the key.
        f.__code__ = f.__code__.replace(co_firstlineno=1)
        assert tfc.grad(f)(x).tolist() == expected


def test_a_jitted_call_sees_what_has_changed_outside_it():
    scale = 1.0
    scaled = tfc.jit(lambda x: scale * x)
    for scale in (1.0, 1.0, 2.0, 2.0):
        assert float(tfc.grad(lambda x: scaled(x) * x)(3.0)) == 6 * scale


def test_an_argument_that_changes_after_the_call_leaves_the_derivative_alone():
    for _ in range(3):
        state = STATE.copy()
        _, pull_back = tfc.vjp(lambda angles, state=state: overlap(angles, state), np.array([0.5]))
        state[...] = 7
        np.testing.assert_allclose(pull_back(1.0)[0], [-np.sin(0.5)])


def test_the_plans_are_bounded():
    for i in range(2 * function._derivatives.limits.max_entries):
        assert float(tfc.grad(lambda x, i=i: x * i)(1.0)) == i
    assert function._derivatives.stats().entries == function._derivatives.limits.max_entries
