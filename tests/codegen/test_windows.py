"""Reads and writes of parts of arrays: their values against NumPy, and their costs by counting."""

import itertools
from functools import partial

import numpy as np
import pytest
from support import random_windows
from support.plans import launches_in, plan_of
from support.targets import GPU_TARGETS, TARGETS
from support.window_programs import (
    LOCAL,
    NUMPY,
    PROGRAMS,
    TFC,
    branches,
    elements,
    rows,
    unrolled,
    views,
)

import tfc
from tfc.ir.dims import estimate

LARGE = 5000
SIGNATURE, STATIC = ("f64[n, m]", "f64[m]"), (f"f64[{LARGE}, {LARGE}]", f"f64[{LARGE}]")


def each(programs):
    return pytest.mark.parametrize("program", programs, ids=lambda program: program.__name__)


def inputs(n, m, seed=0):
    random = np.random.default_rng(seed)
    return random.uniform(-1, 1, (n, m)), random.uniform(-1, 1, m)


def loss(program, lib, a, v):
    result = program(lib, a, v)
    return np.sin(result).sum(), result


def check(program, shapes, **options):
    compiled = tfc.jit(tfc.value_and_grad(partial(loss, program, TFC), (0, 1), has_aux=True), **options)
    for seed, shape in enumerate(shapes):
        point, direction = inputs(*shape, seed), inputs(*shape, 9)
        (_, result), gradients = compiled(*point)
        np.testing.assert_equal(point, inputs(*shape, seed))
        np.testing.assert_allclose(result, program(NUMPY, *point), rtol=1e-12, atol=1e-12)
        # A step along the imaginary axis is a finite difference without cancellation.
        slope = loss(program, NUMPY, *(x + 1e-30j * dx for x, dx in zip(point, direction)))[0].imag * 1e30
        assert sum(np.vdot(np.asarray(g), dx) for g, dx in zip(gradients, direction)) == pytest.approx(slope, 1e-10)


@pytest.mark.sampled(19)
@each(PROGRAMS)
def test_symbolic_sizes(program):
    check(program, [(4, 4), (7, 37), (21, 5)], signature=SIGNATURE)


@pytest.mark.sampled(7)
@each(PROGRAMS)
def test_static_sizes(program):
    check(program, [(9, 35)], dynamic=False)


@pytest.mark.sampled(11)
@each(PROGRAMS)
@pytest.mark.parametrize("target", GPU_TARGETS)
def test_on_a_gpu(program, target):
    check(program, [(4, 4), (7, 37)], signature=SIGNATURE, target=target)


@pytest.mark.sampled(7)
@each(PROGRAMS)
def test_steps_too_large_for_one_kernel(program):
    a, v = inputs(4, 1 << 17)
    found = tfc.jit(partial(program, TFC), dynamic=False)(a, v)
    np.testing.assert_allclose(found, program(NUMPY, a, v), rtol=1e-9, atol=1e-9)


@pytest.mark.sampled(19)
@each(PROGRAMS)
def test_second_derivatives_outside_jit(program):
    tfc.check_grads(lambda a, v: loss(program, TFC, a, v)[0], inputs(4, 4), order=2)


@pytest.fixture
def whole_passes():
    """For a function of a large matrix, how many kernels cost as much as that: outside regions, and inside them."""

    def count(f, signature=SIGNATURE):
        body = plan_of(f, signature).schedule.functions[-1].body
        large = [launch for launch in launches_in(body) if estimate(launch.work, LARGE) >= LARGE**2 // 8]
        outside = sum(launch in phase.launches for launch in large for phase in body.phases)
        return outside, len(large) - outside

    return count


def gradient(program):
    return tfc.grad(lambda a, v: loss(program, TFC, a, v)[0], (0, 1))


@pytest.mark.sampled(5)
@each(LOCAL)
def test_no_step_costs_the_whole_array(program, whole_passes):
    assert whole_passes(partial(program, TFC), STATIC)[1] == 0
    assert whole_passes(gradient(program))[1] == 0


@each([rows, elements, branches, views, unrolled])
def test_the_argument_is_copied_once(program, whole_passes):
    assert whole_passes(partial(program, TFC)) == (1, 0)


def test_unrolled_reads_and_writes_add_no_pass_to_a_gradient(whole_passes):
    def program(count, lib, a, v):
        for i in range(count):
            a = lib.set(a, i + 1, a[i] * a.T[:, 0] + v * a[i, i])
        return sum(a[i, 1:].sum() * a.reshape(-1)[i] for i in range(count))

    assert whole_passes(gradient(partial(program, 2)), STATIC) == whole_passes(gradient(partial(program, 9)), STATIC)


@pytest.mark.parametrize("name", ["multiply", "min", "max"])
def test_other_updates_of_one_row_cost_that_row(name, whole_passes):
    def program(lib, a, v):
        return lib.loop(1, a.shape[0], lambda i, a: getattr(a.at[i], name)(a[i - 1] * v), a)

    assert whole_passes(gradient(program))[1] == 0
    a, v = inputs(5, 4)
    expected, combine = a.copy(), {"multiply": np.multiply, "min": np.minimum, "max": np.maximum}[name]
    for i in range(1, 5):
        expected[i] = combine(expected[i], expected[i - 1] * v)
    np.testing.assert_array_equal(program(TFC, tfc.asarray(a), v), expected)


def test_a_batch_of_loops_costs_its_rows(whole_passes):
    def batched(lib, a, v):
        return tfc.vmap(partial(rows, lib), (0, None))(tfc.stack([a, a]), v)

    assert whole_passes(gradient(batched))[1] == 0


@pytest.mark.sampled(11)
@pytest.mark.parametrize("seed", range(40))
def test_random_programs(seed):
    random_windows.check(seed)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("is_loop", [False, True])
def test_an_overwritten_element_has_a_derivative_of_exactly_zero(is_loop):
    """The square roots of the zeros have infinite slopes, and are all overwritten."""

    def step(i, a):
        a = a.at[i].set(tfc.sqrt(a[i]))
        return a.at[i, ::2].set(1.0).at[:, 1].set(2.0)

    def f(a):
        return (tfc.fori_loop(0, 3, step, a) if is_loop else step(2, step(1, step(0, a)))).sum()

    a, expected = np.full((40, 30), 4.0), np.ones((40, 30))
    a[:3, ::2] = a[:, 1] = 0
    expected[:3] = 0.25
    expected[:3, ::2] = expected[:, 1] = 0
    np.testing.assert_array_equal(tfc.jit(tfc.grad(f))(a), expected)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("loop", [TFC.loop, TFC.until])
def test_what_a_loop_overwrites_has_no_derivative_before_it(loop):
    def energy(x):
        inverse = 1 / (x[:, None] - x) ** 2
        clear = lambda i, j, a: tfc.cond(i == j, lambda: a.at[i, j].set(0.0), lambda: a)  # noqa: E731
        return loop(0, 3, lambda i, a: loop(0, 3, partial(clear, i), a), inverse).sum()

    x = np.array([0.0, 1.0, 3.0])
    expected = [sum(-4 / (a - b) ** 3 for b in x if a != b) for a in x]
    np.testing.assert_allclose(tfc.jit(tfc.grad(energy))(x), expected, rtol=1e-14)
    assert np.isfinite(tfc.jvp(energy, (x,), (x * x,))[1])


@pytest.mark.parametrize("target", TARGETS)
def test_indices_outside_a_view_do_not_reach_its_array(target):
    def f(a, i):
        row = a.at[i].get(mode="clip").at[1:].set(-1.0)
        inner = a[2:-2].at[i, 1:].add(100.0, mode="drop")
        return a.at[i].set(row, mode="drop"), a.at[2:-2].set(inner), a[-3:1:-1].T.at[:, i].get(mode="fill")

    compiled = tfc.jit(f, signature=("f64[n, m]", "i64[]"), target=target)
    for n, i in itertools.product([4, 7], range(-9, 9)):
        a = inputs(n, 40)[0]
        np.testing.assert_equal([*map(np.asarray, compiled(a, i))], [*map(np.asarray, f(tfc.asarray(a), i))])
