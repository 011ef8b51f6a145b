"""Shifts, pads and gathers that are read where they are used, against NumPy."""

import numpy as np
import pytest
from support.plans import launches_in, plan_of
from support.targets import BACK_ENDS

import tfc


def rolled(u, rows):
    return np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -3, 1) - 4 * u


def padded(u, rows):
    p = np.pad(u, 1, constant_values=0.5)
    return p[2:, 1:-1] + p[:-2, 1:-1] * p[1:-1, 2:] - p[1:-1, :-2]


def overwritten(u, rows):
    u = u * 2
    u[1:-1] = u[2:] - u[:-2]
    u[:, 1:] += u[:, :-1] ** 2
    return u


def rolled_twice(u, rows):
    return (np.roll(np.roll(u, (2, -1), (0, 1)) * u, 5).sum(0) + np.roll(u, 40, 1)[::-1])[:, ::2]


def extended(u, rows):
    return np.concatenate([u[:1] * 3, np.sin(u), -u[-1:]]).T * 2


def gathered(u, rows):
    return np.exp(u[rows] - np.roll(u, 1, 0)[rows]).sum(1) + np.pad(u.sum(1)[rows], (1, 0))[:-1]


def gathered_then_changed(u, rows):
    u = u + 1
    old = u[rows]
    u[:1] = 7.0
    return old * u[rows] + u[:1]


PROGRAMS = (rolled, padded, overwritten, rolled_twice, extended, gathered, gathered_then_changed)
SIGNATURE = ("[m, n]", "i64[k]")


def arguments(shape, dtype):
    random = np.random.default_rng(0)
    u = random.normal(size=shape) + (1j * random.normal(size=shape) if dtype is complex else 0)
    return u, random.integers(-shape[0], shape[0], 19) if shape[0] else np.zeros(0, int)


def run_all(u, rows):
    return [program(u, rows) for program in PROGRAMS]


@pytest.mark.parametrize("options", BACK_ENDS)
@pytest.mark.parametrize(
    ("dtype", "signature", "shapes"),
    [(float, None, [(21, 37)]), (complex, SIGNATURE, [(21, 37), (1, 1), (2, 3), (0, 4), (3, 0), (130, 257)])],
    ids=["static", "symbolic"],
)
def test_values(options, dtype, signature, shapes):
    compiled = tfc.jit(run_all, signature=signature, **options)
    for shape in shapes:
        given = arguments(shape, dtype)
        for program, found, expected in zip(PROGRAMS, compiled(*given), run_all(*given)):
            assert found.shape == expected.shape
            np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-12, err_msg=program.__name__)


@pytest.mark.parametrize("signature", [None, SIGNATURE], ids=["static", "symbolic"])
def test_gradients_through_a_loop(signature):
    def loss(loop, u, rows):
        u = loop(0, 3, lambda _, u: np.sin(rolled(u, rows) + padded(u, rows) + overwritten(u, rows) / 9), u)
        return sum(np.sin(x).sum() for x in run_all(u, rows))

    def python_loop(start, stop, step, u):
        for i in range(start, stop):
            u = step(i, u)
        return u

    compiled = tfc.jit(tfc.grad(lambda u, rows: loss(tfc.fori_loop, u, rows)), signature=signature)
    for shape in [(21, 37), (2, 1)][: 1 + bool(signature)]:
        (u, rows), direction = arguments(shape, float), np.random.default_rng(1).normal(size=shape)
        expected = loss(python_loop, u + 1e-30j * direction, rows).imag / 1e-30
        np.testing.assert_allclose((np.asarray(compiled(u, rows)) * direction).sum(), expected, rtol=1e-9)


@pytest.mark.parametrize("program", [rolled, padded])
@pytest.mark.parametrize("shape", ["[64, 48]", "[m, n]"])
def test_a_stencil_is_one_kernel(program, shape):
    plan = plan_of(program, (f"f64{shape}", "i64[k]"))
    assert len(list(launches_in(plan.schedule.functions[-1].body))) == 1


def test_an_addition_to_a_window_leaves_the_signs_of_other_zeros():
    def f(x, y):
        x = x.copy()
        x[1:-1] += y
        return x

    x = np.array([-0.0, *np.ones(30), 0.0])
    assert np.signbit(np.asarray(tfc.jit(f)(x, np.ones(30)))).tolist() == np.signbit(x).tolist()


@pytest.mark.parametrize("options", BACK_ENDS[-3:])
def test_a_stencil_with_more_offsets_than_a_launch_has_parameters(options):
    def wide(u):
        return sum(np.roll(u, shift, axis) * shift for axis in range(3) for shift in (-2, -1, 1, 3))

    compiled = tfc.jit(wide, signature=("f64[l, m, n]",), **options)
    for shape in [(5, 6, 19), (1, 2, 3)]:
        u = np.random.default_rng(0).normal(size=shape)
        np.testing.assert_allclose(compiled(u), wide(u), atol=1e-13)
