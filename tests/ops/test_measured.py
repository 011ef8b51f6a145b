"""Sizes that depend on data, and indices that only compiled code can check."""

import numpy as np
import pytest
from support.targets import TARGETS

import tfc

each_target = pytest.mark.parametrize("target", TARGETS)
X = np.array([3.0, -1.0, 2.0, -5.0, 4.0])


@each_target
def test_an_index_out_of_range_gives_its_value_the_size_and_the_line(target):
    @tfc.jit(signature=("f64[n]", "i64[k]"), target=target)
    def read(x, rows):
        return x[rows].sum()

    for x, rows, bad in [(X, [1, 1000], 1000), (X, [-6, 4], -6), (X[:0], [0], 0), (X, [-(2**63)], -(2**63))]:
        with pytest.raises(
            IndexError, match=rf"(?s)index {bad} is out of range for axis 0, of size {len(x)}\b.*x\[rows\]"
        ):
            read(x, np.array(rows))
    assert (float(read(X, np.array([-5, 4]))), float(read(X[:0], np.arange(0))), read.compile_count) == (7, 0, 1)


def test_a_check_and_a_guard_outlive_the_op_that_needed_them():
    def dead(x, rows):
        x[rows], x[[7]]
        return (x * x).sum()

    gradient = tfc.jit(tfc.grad(dead), signature=("f64[n]", "i64[]"))
    with pytest.raises(IndexError, match="index 7"):
        gradient(X, 0)
    with pytest.raises(IndexError, match="index 9"):
        gradient(np.ones(8), 9)


def test_huge_unsigned_indices_do_not_wrap():
    with pytest.raises(IndexError):
        tfc.jit(lambda x, i: x[i])(X, np.array([2**64 - 1], np.uint64))


@each_target
def test_empty_operands_are_never_read_or_written(target):
    def f(x, i):
        return x.at[i].get(mode="fill", fill_value=9), x.at[i].add(1.0, mode="drop")

    read, written = tfc.jit(f, signature=("f64[n]", "i64[k]"), target=target)(X[:0], np.array([0, -1, 10**9]))
    assert (read.tolist(), written.tolist()) == ([9, 9, 9], [])


@each_target
def test_many_updates_of_one_place(target):
    def f(u, i):
        return [getattr(tfc.ones(2).at[i], combine)(u) for combine in ("add", "set", "max")]

    u = np.random.default_rng(0).normal(size=100_000)
    found = tfc.jit(f, dynamic=True, target=target)(u, np.zeros(len(u), int))
    np.testing.assert_allclose([x[0] for x in found], [1 + u.sum(), u[-1], u.max()], rtol=1e-11)


def test_threads_share_out_a_scatter():
    random = np.random.default_rng(0)
    rows, updates = random.integers(0, 50, 4000), random.normal(size=(4000, 100))
    added, last = np.zeros((2, 50, 100))
    np.add.at(added, rows, updates)
    last[rows] = updates
    f = tfc.jit(lambda i, u: (tfc.segment_sum(u, i, 50), tfc.zeros((50, 100)).at[i].set(u)))
    np.testing.assert_array_equal(f(rows, updates), [added, last])


def chain(x, k):
    """Each size comes from the one before."""
    kept = x[x > -2][:k]
    copies = np.repeat(kept, (kept > 2) + 1)
    return np.outer(np.unique(copies), copies)[1:] @ np.sin(copies) / copies.size


@pytest.mark.slow
@each_target
def test_measured_sizes_flow_into_other_ops_and_out(target):
    f = tfc.jit(
        lambda x, k: (chain(x, k), tfc.grad(lambda y: chain(y, k).sum())(x)),
        signature=("f64[n]", "i64[]"),
        target=target,
    )
    for x, k in [(X, 3), (X, -1), (X, 99), (X[:1], 1), (np.arange(40.0), 30)]:
        value, gradient = f(x, k)
        np.testing.assert_allclose(value, chain(x, k), strict=True)
        np.testing.assert_allclose(gradient, tfc.grad(lambda y, k=k: chain(y, k).sum())(x), atol=1e-10)
    assert f.compile_count == 1


@pytest.mark.slow
def test_derivatives_of_a_jitted_function_with_measured_results():
    compiled = tfc.jit(chain, signature=("f64[n]", "i64[]"))
    tfc.check_grads(lambda x: compiled(x, 4), (X + 0.3,), order=2)
    _, pull_back = tfc.vjp(lambda x: compiled(x, 4), X)
    np.testing.assert_allclose(tfc.jit(pull_back)(np.ones(3))[0], pull_back(np.ones(3))[0])


def test_one_mask_gives_one_size():
    def f(x, y):
        mask = x > 0
        assert x[mask].shape == y[mask].shape
        return x[mask] @ y[mask]

    assert float(tfc.jit(f)(X, 2 * X)) == 58


def test_a_relation_between_measured_sizes_is_a_guard():
    f = tfc.jit(lambda x: x[x > 0] @ x[x < 0])
    with pytest.raises(tfc.ShapeError, match="found_1 = 3, found_2 = 2"):
        f(X)
    assert float(f(X * [1, 1, 1, 1, 0])) == -13


def test_seeds_of_the_wrong_size_are_refused():
    pull = tfc.jit(lambda x, ct: tfc.vjp(lambda y: y[y > 0], x)[1](ct)[0], signature=("f64[n]", "f64[m]"))
    push = tfc.jit(lambda x, t: tfc.jvp(lambda y: y[y > 0], (x,), (t,))[1], signature=("f64[n]", "f64[m]"))
    assert pull(X, np.array([1.0, 2.0, 3.0])).tolist() == [1, 0, 2, 0, 3]
    for f, what in ((pull, "cotangent"), (push, "tangent")):
        with pytest.raises(tfc.ShapeError, match=f"the {what} of"):
            f(X, np.ones(2))


def test_python_cannot_use_a_measured_size():
    with pytest.raises(tfc.TracerError, match="depends on the data"):
        tfc.jit(lambda x: [0] * len(x[x > 0]))(X)


def test_an_inactive_operand_costs_no_op():
    f = tfc.jit(lambda x, u, i, t: tfc.jvp(lambda y: y.at[i].add(u, mode="drop"), (x,), (t,))[1])
    assert "tfc." not in f.lower(X, X, np.arange(5), X).text("ad")


@pytest.mark.parametrize(
    ("select", "expected"), [(lambda y, x, k: y[:k], [3, -1, 0, 0, 0]), (lambda y, x, k: y[x > 0], [3, 0, 2, 0, 4])]
)
def test_linear_transpose_of_a_result_whose_size_depends_on_data(select, expected):
    project = tfc.jit(lambda x, k: tfc.linear_transpose(lambda y: select(y, x, k), x)(select(x, x, k))[0])
    assert project(X, 2).tolist() == expected
