"""Kernels with several results give NumPy's values, and are not formed where that would change them."""

import itertools

import numpy as np
import pytest
from support.plans import launches_in, plan_of
from support.targets import BACK_ENDS

import tfc
from tfc.codegen.plan.launch import NestKernel


def leapfrog(u, v):
    v = v + 0.1 * np.sin(u)
    return u + 0.1 * v, v


def with_its_sum(u, v):
    y = np.tanh(u * v)
    return y, (y * y).sum()


def sum_first(u, v):
    return (u * v).max(), u * v + 1


def mixed_dtypes(u, v):
    return u < v, (u - v).astype(np.float32), u + 1j * v


def replaced_in_place(u, v):
    y = np.exp(u)
    return (y * v).sum(), np.sin(y) + v


def shifted(u, v):
    y = np.exp(u)
    return y, y[::-1] + v


def normalised(u, v):
    y = np.exp(u - v)
    return y / y.sum()


def overlapping_windows(u, v):
    u = u.copy()
    u[1:] = u[1:] + v[1:]
    u[:-1] = u[:-1] * v[1:]
    return u


SHARING = [leapfrog, with_its_sum, sum_first, mixed_dtypes, replaced_in_place]
APART = [shifted, overlapping_windows]
PROGRAMS = [*SHARING, *APART, normalised]


def most_results(program):
    launches = launches_in(plan_of(program, ("f64[n]", "f64[n]")).schedule.functions[0].body)
    return max(len(launch.kernel.nest.stores) for launch in launches if isinstance(launch.kernel, NestKernel))


@pytest.mark.parametrize("program", SHARING + APART)
def test_results_share_a_kernel_only_where_each_element_stays_in_its_iteration(program):
    assert (most_results(program) > 1) == (program in SHARING)


@pytest.mark.sampled(7)
@pytest.mark.parametrize("options", BACK_ENDS)
@pytest.mark.parametrize("shape", ["n", "n, 3", "37"])
def test_values(shape, options):
    def all_programs(pairs):
        return [program(*pair) for program, pair in zip(PROGRAMS, pairs)]

    compiled = tfc.jit(all_programs, signature=([(f"f64[{shape}]",) * 2] * len(PROGRAMS),), **options)
    random = np.random.default_rng(0)
    for n in (1, 7, 64, 1001, 70_003) if "n" in shape else (37,):
        pairs = [tuple(random.normal(size=(2, n, *[3] * ("3" in shape[1:])))) for _ in PROGRAMS]
        for program, found, expected in zip(PROGRAMS, compiled(pairs), all_programs(pairs)):
            for x, y in zip(*(each if isinstance(each, tuple) else [each] for each in (found, expected)), strict=True):
                np.testing.assert_allclose(x, y, rtol=1e-11, atol=1e-11, strict=True, err_msg=program.__name__)


def test_two_stencils_do_not_share_more_parameters_than_a_launch_has():
    def stencils(u):
        def total(corners):
            return sum(u[i : u.shape[0] - 4 + i, j : u.shape[1] - 4 + j] for i, j in corners)

        return [total([(0, 0), *itertools.product(rows, range(5))]) for rows in ((1, 2), (3, 4))]

    text = tfc.jit(stencils, signature="f64[n + 4, m + 4]", target="vulkan", arch="any").lower().text("iree")
    assert text.count("hal.command_buffer.dispatch") == 2
