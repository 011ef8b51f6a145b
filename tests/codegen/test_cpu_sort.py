"""The CPU's sort and its scatter of short windows, against NumPy, bit for bit."""

import numpy as np
import pytest
from support.plans import launches_in, plan_of

import tfc
from tfc.codegen.cpu.sort import Split
from tfc.codegen.plan.phases import LoopKernel
from tfc.ir.types import DTYPES
from tfc.runtime.device import CPU

each_arch = pytest.mark.parametrize("arch", CPU.archs)
# Around a vector, the largest bucket, the widest digit, and the lengths and counts at which rows are split.
SHAPES = [(0, 5), (3, 0), (0, 20_000), *((7, n) for n in (1, 2, 3, 4, 8, 9, 20, 21, 40, 41, 256, 257, 700))]
SHAPES += [(900, 33), (2, 5000), (1, 16_383), (1, 16_384), (3, 50_001), (15, 16_400), (16, 16_400)]


def samples(random, dtype, shape):
    """Keys that are spread in each of the ways that change the path of a radix sort."""
    if dtype.kind == "b":
        yield from (random.random(shape) < share for share in (0, 0.01, 0.5))
        return
    unsigned, bits = np.dtype(f"u{dtype.itemsize}"), 8 * dtype.itemsize
    patterns = random.integers(0, 1 << bits, shape, unsigned)
    yield patterns.view(dtype)
    # Clusters within clusters, which take many passes.
    yield (patterns >> random.integers(0, bits, shape, unsigned)).view(dtype)
    yield (patterns & unsigned.type(3 | 1 << bits // 2 | 1 << bits - 1)).view(dtype)
    if dtype.kind == "f":
        info, smooth = np.finfo(dtype), random.normal(size=shape).astype(dtype)
        extremes = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, info.max, info.min, info.smallest_subnormal]
    else:
        info, smooth = np.iinfo(dtype), random.integers(0, 100, shape).astype(dtype)
        extremes = [0, 1, info.min, info.min + 1, info.max - 1, info.max]
    special = random.choice(np.array(extremes, dtype), shape)
    yield from (special, np.where(random.random(shape) < 0.02, special, smooth), np.full(shape, 3, dtype))
    yield from (np.sort(smooth), np.sort(smooth)[..., ::-1].copy())


def both(x, axis=-1):
    return np.argsort(x, axis, kind="stable"), np.sort(x, axis, kind="stable")


def assert_sorts(found, x, axis=-1):
    order = np.argsort(x, axis, kind="stable")
    np.testing.assert_array_equal(found[0], order, strict=True)
    assert np.asarray(found[1]).tobytes() == np.take_along_axis(x, order, axis).tobytes()


@each_arch
def test_rows_of_every_length_and_spread(arch):
    compiled, random = tfc.jit(both, signature=("f64[m, n]",), arch=arch), np.random.default_rng(0)
    for shape in SHAPES:
        for x in samples(random, np.dtype("f8"), shape):
            assert_sorts(compiled(x), x)


@pytest.mark.parametrize("name", [name for name, dtype in DTYPES.items() if dtype.kind != "c" and name != "f64"])
def test_every_dtype(name):
    compiled, random = tfc.jit(both, signature=(f"{name}[m, n]",)), np.random.default_rng(1)
    for shape in [(5, 7), (3, 41), (2, 3000), (2, 33_000)]:
        for x in samples(random, DTYPES[name], shape):
            assert_sorts(compiled(x), x)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_complex_values_move_with_their_keys(dtype):
    compiled, random = tfc.jit(lambda x: both(x, 0), signature=("[n, m]",)), np.random.default_rng(2)
    for length in (6, 300, 17_000):
        x = (random.integers(0, 9, (length, 2)) + 1j * random.integers(-50, 50, (length, 2))).astype(dtype)
        assert_sorts(compiled(x), x, 0)


@pytest.mark.parametrize(
    ("shape", "axis"), [((4, 3, 5), 1), ((50, 70), 0), ((2, 33_000, 3), 1), ((600_000,), 0), ((5, 0), 0)]
)
def test_static_sizes_on_any_axis_of_a_slice(shape, axis):
    compiled = tfc.jit(lambda x: both(x[1], axis), dynamic=False)
    for x in list(samples(np.random.default_rng(3), np.dtype("f8"), (2, *shape)))[1::3]:
        assert_sorts(compiled(x), x[1], axis)


def _reshuffled(loop, x):
    return loop(0, 3, lambda _, x: np.argsort(x * 7919 & 1023, kind="stable"), x)


def _python_loop(first, last, step, x):
    for i in range(first, last):
        x = step(i, x)
    return x


@pytest.mark.parametrize(("signature", "lengths"), [("i64[16500]", [16_500]), ("i64[n]", [0, 5, 900, 16_500, 70_000])])
def test_in_the_kernel_of_a_loop(signature, lengths):
    compiled = tfc.jit(lambda x: _reshuffled(tfc.fori_loop, x), signature=(signature,))
    launches = launches_in(plan_of(compiled.function, (signature,)).schedule.functions[-1].body)
    (kernel,) = {launch.kernel for launch in launches if isinstance(launch.kernel, LoopKernel)}
    assert any(isinstance(launch.kernel, Split) for launch in launches_in(kernel.loop.step.block))
    for length in lengths:
        x = np.random.default_rng(length).integers(0, 1000, length)
        np.testing.assert_array_equal(compiled(x), _reshuffled(_python_loop, x))


@each_arch
@pytest.mark.parametrize("widths", [(3,), (0, 1, 2, 3, 7, 15, 16, 17, 40)], ids=["static", "symbolic"])
def test_short_windows_are_scattered_in_order(arch, widths):
    def scattered(table, rows, updates):
        return table.at[rows].add(updates * updates, mode="drop"), table.at[rows].set(updates, mode="drop")

    width = "w" if widths[1:] else widths[0]
    compiled = tfc.jit(scattered, signature=(f"f64[n, {width}]", "i64[k]", f"f64[k, {width}]"), arch=arch)
    random = np.random.default_rng(4)
    for width in widths:
        table, rows, updates = (
            random.normal(size=(9, width)),
            random.integers(0, 11, 60),
            random.normal(size=(60, width)),
        )
        added, replaced = table.copy(), table.copy()
        for row, update in zip(rows[rows < 9], updates[rows < 9]):
            added[row], replaced[row] = added[row] + update * update, update
        np.testing.assert_array_equal(compiled(table, rows, updates), (added, replaced))
