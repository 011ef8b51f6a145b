"""Loops that run as one kernel, and updates in place, against plain Python on NumPy arrays."""

import re

import numpy as np
import pytest
from support.targets import TARGETS, needs

import tfc

RANDOM = np.random.default_rng(11)
with_loop_kernels = pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=needs("cuda"))])


def host_loops(f, *arguments):
    """A loop on the host jumps back to an earlier block. Unlike the resuming of a kernel, it passes arrays."""
    lines = [line.strip() for line in f.lower(*arguments).text("iree").splitlines()]
    starts = {line.split("(")[0].rstrip(":"): i for i, line in enumerate(lines) if line.startswith("^block")}
    jumps = [
        (i, line.split()[1].split("(")[0]) for i, line in enumerate(lines) if re.match(r"cf.br \^block.*resource", line)
    ]
    return sum(starts[label] < i for i, label in jumps)


def shuffled(loop, branch, x, steps):
    """Values that swap, wait two steps, stay, come from outside, and come out of an inner loop and a branch."""

    def step(i, state):
        a, b, c, kept, _, inner, chosen = state
        inner, earlier = loop(0, i % 3, lambda _, s: (s[0] * 0.5 + s[1], s[0]), (inner, a))
        return b * 0.9 + chosen * 0.1, c, a, kept, x, inner * 0.1, branch(i % 2 == 0, lambda: b, lambda: earlier / 2)

    return loop(0, steps, step, tuple(x + k for k in range(7)))


def python_loop(first, last, body, state):
    for i in range(first, last):
        state = body(i, state)
    return state


@pytest.mark.slow
@with_loop_kernels
def test_small_steps_take_one_kernel_and_on_the_cpu_large_ones_too(target):
    f = tfc.jit(
        lambda x, steps: shuffled(tfc.fori_loop, tfc.cond, x, steps), signature=("f64[n]", "i64[]"), target=target
    )
    for size, steps in [(0, 2), (5, 0), (5, 1), (13, 7), (13, 8), (300_000, 5), (1_000_000, 3)]:
        x = RANDOM.normal(size=size)
        expected = shuffled(python_loop, lambda holds, a, b: a() if holds else b(), x, steps)
        np.testing.assert_allclose(f(x, steps), expected, rtol=1e-13, atol=1e-14)
    static = tfc.jit(f.function, dynamic=False, target=target)
    assert host_loops(static, np.ones(5), 3) == 0
    # The CPU's kernel shares a large step with its pool. A GPU's has only one workgroup.
    assert host_loops(static, np.ones(1_000_000), 3) == (0 if target == "cpu" else 2)


@with_loop_kernels
def test_a_failure_ends_the_loop_with_its_own_message(target):
    def f(matrix, rows):
        def step(total, row):
            picked = tfc.fori_loop(0, 2, lambda k, x: x + matrix[row + k], total)
            return tfc.linalg.solve(matrix * row, picked), None

        return tfc.scan(step, tfc.zeros(3), rows)[0]

    compiled, matrix = tfc.jit(f, target=target), np.diag([1.0, 2.0, 4.0])
    assert host_loops(compiled, matrix, np.ones(3, int)) == (target != "cpu")  # Only the CPU has LAPACK in a kernel.
    assert compiled(matrix, np.ones(3, int)).tolist() == [0, 1.75, 1.3125]
    with pytest.raises(IndexError, match="index 7 "):
        compiled(matrix, np.array([1, 7, 0]))
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        compiled(matrix, np.array([1, 0, 7]))


@with_loop_kernels
def test_a_loop_over_more_arrays_than_a_kernel_takes(target):
    arrays = list(RANDOM.normal(size=(70, 3)))
    f = tfc.jit(lambda xs: tfc.fori_loop(0, 2, lambda _, total: sum(xs, total * 2), xs[0]), target=target)
    np.testing.assert_allclose(f(arrays), 4 * arrays[0] + 3 * sum(arrays), rtol=1e-12)


def updates(x, rows):
    """Each overwrites an array that is read before it, by it, or after it."""
    product = x @ x
    before = product.sum(0)
    once = product.at[rows].add(product[1])
    twice = once.at[0].set(once[-1] * once[0])
    flipped = (x @ twice).T.at[rows].multiply(2)

    def step(i, state):
        filled, old, watched = state
        return filled.at[i].set(filled[i - 1] * 2), watched, watched.at[i].add(old[0])

    start = x @ x.T
    return before, twice, once * 2, flipped, x.at[1].set(0), start, *tfc.fori_loop(1, 5, step, (start, start, start))


@pytest.mark.sampled(2)
@pytest.mark.parametrize("target", TARGETS)
def test_an_update_in_place_changes_nothing_that_is_still_read(target):
    x, rows = RANDOM.normal(size=(5, 5)), np.array([3, 1, 3])
    kept = x.copy()
    for found, expected in zip(tfc.jit(updates, target=target)(x, rows), updates(tfc.asarray(x), rows), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-12)
    assert (x == kept).all()


def test_a_loop_that_fills_its_carry_does_not_copy_it():
    """With a copy, a step would be too large for one kernel."""
    fill = tfc.jit(lambda x: tfc.fori_loop(1, len(x), lambda i, x: x.at[i].set(x[i - 1] + i), x))
    assert host_loops(fill, x := np.zeros(2_000_000)) == 0
    assert (np.asarray(fill(x)) == np.arange(len(x)).cumsum()).all()


@with_loop_kernels
def test_nested_loops_with_products_of_two_dtypes(target):
    def f(loop, a, b):
        inner = lambda a, b: loop(0, 2, lambda _, s: (s[0] @ a / 4, s[1] @ b / 4), (a, b))  # noqa: E731
        return loop(0, 2, lambda _, s: inner(s[0] @ a / 4, s[1] @ b / 4), (a, b))

    a, b = RANDOM.normal(size=(20, 20)), RANDOM.normal(size=(20, 20)).astype(np.float32)
    for found, expected in zip(tfc.jit(lambda a, b: f(tfc.fori_loop, a, b), target=target)(a, b), f(python_loop, a, b)):
        np.testing.assert_allclose(found, expected, atol=1e3 * np.finfo(expected.dtype).eps * abs(expected).max())


@with_loop_kernels
def test_every_kind_of_kernel_in_a_step(target):
    def f(loop, x, rows):
        def step(_, y):
            y = np.sort(y, 0)[::-1] + np.cumsum(y, 1) / 9 + (y @ y.T).T @ y / 500
            return np.sin(y.at[rows].add(y[0]) - y.max(0) + np.cos(y).prod())

        return loop(0, 3, step, x)

    compiled = tfc.jit(lambda *xs: f(tfc.fori_loop, *xs), signature=("f64[n + 1, m]", "i64[4]"), target=target)
    assert "loop" in compiled.lower().text("plan")
    for shape in [(3, 5), (35, 18), (3, 0)]:
        x, rows = RANDOM.normal(size=shape), np.array([2, 0, 2, 1])
        np.testing.assert_allclose(compiled(x, rows), f(python_loop, tfc.asarray(x), rows), atol=1e-11)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("size", [3, 400_000])
def test_a_loop_never_returns_the_memory_of_an_argument(target, size):
    def f(x, y, n):
        swapped = tfc.fori_loop(0, 1, lambda _, s: (s[1], s[0] + 1), (x, y))
        chosen = tfc.fori_loop(0, 2, lambda i, z: tfc.cond(i < n, lambda: z + 1, lambda: z), x)
        inner = tfc.fori_loop(0, 2, lambda _, z: tfc.fori_loop(0, n, lambda _, w: w + 1, z), x)
        return (
            *swapped,
            chosen,
            inner,
            tfc.fori_loop(0, n, lambda _, z: z + 1, y),
            tfc.fori_loop(0, 2, lambda _, z: z * 2, y),
        )

    x, y = np.zeros(size), np.ones(size)
    results = tfc.jit(f, dynamic=True, target=target)(x, y, 0)
    x[:] = y[:] = np.nan
    assert [np.unique(np.asarray(each)).tolist() for each in results] == [[1], [1], [0], [0], [1], [4]]


@with_loop_kernels
def test_a_carry_that_a_step_may_stretch(target):
    """It is a kernel where no size changes, and runs on the host where one does."""

    def f(loop, x, b, steps):
        y, total = loop(0, steps, lambda i, s: (np.sin(s[0]) + b, s[1] + s[0].sum()), (x, 0.0))
        return y * 2, total, loop(0, 3, lambda _, z: z * b + y[-1], x)

    compiled = tfc.jit(lambda *xs: f(tfc.fori_loop, *xs), dynamic=True, target=target)
    assert "loop that pauses" in compiled.lower(np.ones(2), np.ones(2), 1).text("plan")
    for n, m, steps in [(5, 5, 4), (5, 1, 4), (1, 5, 4), (1, 5, 0), (1, 1, 2), (5, 5, 0), (300_000, 1, 2)]:
        x, b = RANDOM.normal(size=n), RANDOM.normal(size=m)
        for found, expected in zip(compiled(x, b, steps), f(python_loop, x, b, steps), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-13, strict=True)
    with pytest.raises(tfc.ShapeError):
        compiled(np.ones(5), np.ones(4), 2)
    assert compiled.compile_count == 1


def test_steps_whose_kernels_share_a_helper():
    """IREE refuses a function that it sees reached on two paths. Here two narrow products are."""

    def loss(x, w):
        def step(i, z):
            return tfc.cond(i % 2 == 0, lambda a: (y := a @ w) / np.sqrt(1 + (y * y.conj()).real) + x, lambda a: a, z)

        return np.sum(abs(tfc.fori_loop(0, 3, step, x)) ** 2)

    x, w = (np.random.default_rng(0).normal(size=(*shape, 2)) @ [1, 1j] for shape in [(7, 3), (3, 3)])
    compiled = tfc.jit(tfc.grad(loss, (0, 1)), signature=("c128[n, 3]", "c128[3, 3]"))
    for found, expected in zip(compiled(x, w), tfc.grad(loss, (0, 1))(x, w)):
        np.testing.assert_allclose(found, expected, rtol=1e-11)


def over_growing_slices(a):
    for i in range(1, len(a)):
        a[i, :i] += np.flip(a[i, :i]) * a[i - 1, :i].sum() / 99
    return a


@pytest.mark.parametrize("signature", [None, "f64[n, n]"])
def test_a_temporary_whose_size_changes_from_step_to_step(signature):
    a, jitted = np.random.default_rng(0).normal(size=(70, 70)), tfc.jit(over_growing_slices, signature=signature)
    np.testing.assert_allclose(jitted(a.copy()), over_growing_slices(a.copy()), 1e-12)
    assert "loop that pauses" in jitted.lower(a).text("plan")
