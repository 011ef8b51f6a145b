"""The CPU's kernels that mostly move memory: permutations, reads across rows, and scatters of long windows."""

import numpy as np
import pytest
from support.matrices import random
from support.plans import launches_in, plan_of

import tfc
from tfc.codegen.cpu.permutation import Permutation
from tfc.codegen.cpu.turning import Turning
from tfc.runtime.device import CPU

every_arch = pytest.mark.parametrize("arch", CPU.archs)
NAMES = {"?": "bool", "i2": "i16", "f4": "f32", "f8": "f64", "c16": "c128"}


def numbered(shape, dtype):
    numbers = np.random.default_rng(0).permutation(np.prod(shape, dtype=int)).reshape(shape)
    return numbers % 3 == 0 if dtype == "?" else (numbers * (1 - 2j) if dtype == "c16" else numbers).astype(dtype)


def kernels_of(f, signature):
    return {type(launch.kernel) for launch in launches_in(plan_of(f, signature).schedule.functions[-1].body)}


def moves(x):
    """From views of every kind, and into windows."""
    turned = x.transpose(3, 0, 4, 2, 1)
    return (
        *(turned, x.transpose(4, 3, 2, 1, 0), x.transpose(2, 0, 1, 4, 3), x.reshape(x.shape[0] * x.shape[1], -1).T),
        x[::-1, 1:, ::2, :, ::-1].transpose(1, 4, 0, 3, 2),
        np.broadcast_to(x[:, :1, :, :, :1], x.shape).transpose(4, 2, 1, 0, 3),
        np.concatenate([x, x[:, :1]], 1).transpose(3, 0, 4, 2, 1),
    )


@pytest.mark.parametrize(("arch", "dtype"), [(CPU.archs[0], "f8"), *((CPU.archs[-1], dtype) for dtype in NAMES)])
def test_permutations_of_any_sizes(arch, dtype):
    compiled, draw = tfc.jit(moves, signature=f"{NAMES[dtype]}[a, b, c, d, e]", arch=arch), np.random.default_rng(1)
    shapes = [tuple(draw.choice([1, 2, 3, 4, 5, 8, 9, 17], 5)) for _ in range(60)]
    shapes += [(1, 2, 1, 1, 9001), (5003, 3, 1, 2, 1), (3, 2, 0, 4, 5), (67, 5, 3, 2, 131), (23, 21, 19, 17, 22)]
    for x in (numbered(shape, dtype) for shape in shapes):
        for found, expected in zip(compiled(x), moves(x)):
            assert np.array_equal(found, expected), x.shape
    assert Permutation in kernels_of(moves, "f64[a, b, c, d, e]")


@pytest.mark.parametrize(("rank", "size", "dtype"), [(16, 2, "f8"), (15, 2, "c16"), (8, 4, "f4"), (10, 3, "f8")])
def test_permutations_of_many_short_axes(rank, size, dtype):
    draw, x = np.random.default_rng(rank), numbered((size,) * rank, dtype)
    orders = [tuple(map(int, draw.permutation(rank))) for _ in range(24)]
    for found, order in zip(tfc.jit(lambda x: [x.transpose(each) for each in orders])(x), orders):
        assert np.array_equal(found, x.transpose(order)), order


def crossing(a, b, c):
    return a + b.mT * c.mT, np.where(b.mT > 0, a, c.mT)


@every_arch
def test_formulas_that_read_across_rows(arch):
    signature = ("f64[s, m, n]", "f32[s, n, m]", "c128[s, n, m]")
    compiled = tfc.jit(crossing, signature=signature, arch=arch)
    for s, m, n in [(1, 64, 64), (2, 65, 127), (3, 200, 9), (40, 3, 5), (2, 1, 70), (2, 130, 1), (2, 0, 4)]:
        arrays = random((s, m, n)), random((s, n, m), "f4", 1), random((s, n, m), "c16", 2)
        for found, expected in zip(compiled(*arrays), crossing(*arrays)):
            np.testing.assert_allclose(found, expected, rtol=1e-14)
    assert Turning in kernels_of(crossing, signature)


def test_a_read_across_rows_may_turn_out_to_stretch():
    def f(a, b, mask):
        return np.where(mask.T, a - b.T, np.exp(b.T))

    compiled = tfc.jit(f, dynamic=True)
    for shape in [(90, 70), (90, 1), (1, 70), (1, 1)]:
        arrays = random((70, 90)), random(shape), random((90, 70)) > 0
        np.testing.assert_allclose(compiled(*arrays), f(*arrays), rtol=1e-14)


@pytest.mark.parametrize("width", [16, 70, 300])
def test_long_windows_are_scattered_in_order(width):
    """Sums that depend on their order, and a last write that wins, over several batches and threads."""
    draw = np.random.default_rng(width)
    table, rows, updates = random((50, width)), draw.integers(-50, 50, (3, 1300)), random((3, 1300, width)) * 1e3
    added, replaced = table.copy(), table.copy()
    np.add.at(added, rows, updates)
    replaced[rows] = updates
    found = tfc.jit(lambda t, r, u: (t.at[r].add(u), t.at[r].set(u)))(table, rows, updates)
    assert np.array_equal(found[0], added) and np.array_equal(found[1], replaced)
