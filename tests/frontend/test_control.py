"""Branches and loops against the same programs in plain Python, and against finite differences."""

import subprocess
import sys
from functools import cache, partial

import numpy as np
import pytest
from support.control_programs import (
    POINTS,
    PROGRAMS,
    PYTHON,
    all_orders,
    filtering,
    growing,
    nested,
    scans,
    until_small,
)
from support.targets import GPU_TARGETS, TARGETS

import tfc
from tfc.ir.module import Module
from tfc.ir.verifier import verify

each_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
X = POINTS[0]


@cache
def expected(program, point):
    return all_orders(partial(program, PYTHON), POINTS[point])


def assert_same(found, wanted):
    for x, y in zip(found, wanted, strict=True):
        np.testing.assert_allclose(x, y, rtol=1e-10, atol=1e-11, strict=True)


def close(x, y):
    return np.allclose(x, y, rtol=1e-12, atol=0)


@pytest.mark.sampled(2)
@each_program
def test_outside_jit(program):
    assert_same(all_orders(partial(program, tfc), X), expected(program, 0))


@pytest.mark.sampled(5)
@each_program
def test_finite_differences(program):
    tfc.check_grads(partial(program, tfc), (POINTS[1],), order=2)


@pytest.mark.sampled(10)
@each_program
def test_compiled_once_for_all_sizes(program):
    compiled = tfc.jit(partial(all_orders, partial(program, tfc)), signature=("f64[n]",))
    for point, x in enumerate(POINTS):
        assert_same(compiled(x), expected(program, point))
    assert compiled.compile_count == 1


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_static_sizes_on_each_target(target):
    programs = [scans, growing, filtering, nested]
    compiled = tfc.jit(lambda x: [tfc.value_and_grad(partial(p, tfc))(x) for p in programs], target=target)
    for program, found in zip(programs, compiled(X), strict=True):
        assert_same(found, expected(program, 0)[:3:2])


@pytest.mark.slow
@pytest.mark.parametrize("target", GPU_TARGETS)
def test_a_gpu_loop_of_no_steps_and_no_elements(target):
    f = tfc.jit(tfc.value_and_grad(partial(until_small, tfc)), signature=("f64[n]",), target=target)
    assert [x.tolist() for x in f(np.zeros(0))] == [0, []]
    assert_same(f(X), expected(until_small, 0)[:3:2])


@each_program
def test_ir_survives_printing_and_parsing(program):
    lowered = tfc.jit(tfc.grad(partial(program, tfc)), signature=("f64[n]",)).lower()
    for stage in ("tfc", "ad"):
        module = Module.parse(text := lowered.text(stage))
        verify(module)
        assert module.text() == text


def test_value_and_grad_runs_the_loop_forwards_once():
    text = tfc.jit(tfc.value_and_grad(partial(until_small, tfc))).lower(X).text("ad")
    assert (text.count('"tfc.while"'), text.count('"tfc.scan"')) == (1, 1)


def test_forward_mode_stores_no_steps():
    text = tfc.jit(lambda x: tfc.jvp(partial(until_small, tfc), (x,), (x,))).lower(X).text("ad")
    assert text.count('"tfc.while"') == 1 and "tfc.scan" not in text and "?" not in text


def test_many_steps_keep_all_their_residuals():
    def power(x, steps):
        return tfc.while_loop(lambda s: s[0] < steps, lambda s: (s[0] + 1, s[1] * x), (0, tfc.ones(3)))[1].sum()

    gradient, x = tfc.jit(tfc.grad(power)), np.array([1.0001, 0.9999, -1.0])
    for steps in (0, 1, 2, 3, 20_001):
        assert np.allclose(gradient(x, steps), steps * x ** (steps - 1.0), rtol=1e-9, atol=0)
    assert gradient.compile_count == 1


@pytest.mark.parametrize("wrap", [lambda f: f, tfc.jit, partial(tfc.jit, dynamic=True)], ids=["eager", "static", "any"])
def test_scan_of_nothing(wrap):
    def f(start, xs):
        carry, ys = tfc.scan(lambda c, x: (c * x.sum(), x * c), start, xs)
        return 2 * carry + ys.sum(), ys

    (value, ys), gradients = wrap(tfc.value_and_grad(f, (0, 1), has_aux=True))(3.0, np.zeros((0, 2)))
    assert (float(value), ys.shape, float(gradients[0]), gradients[1].shape) == (6, (0, 2), 2, (0, 2))


def test_the_transpose_of_a_linear_loop():
    def decay(x):
        return tfc.scan(lambda s, row: ((s[0] + 1, s[1] / s[0] + row), s[1]), (1, x[0] * 0), x)[1]

    matrix = np.stack([decay(row) for row in np.eye(4)], 1)
    assert close(tfc.linear_transpose(decay, X)(X)[0], matrix.T @ X)
    with pytest.raises(tfc.NonLinearError, match="condition"):
        tfc.linear_transpose(lambda x: tfc.while_loop(lambda v: v < 1, lambda v: 2 * v, x), 1.0)(1.0)


@pytest.mark.parametrize("wrap", [lambda f: f, tfc.jit], ids=["eager", "jit"])
def test_only_the_chosen_branch_runs(wrap):
    def read(x, i):
        return tfc.cond(i < 4, lambda: x[i], lambda: -x[0])

    assert [float(wrap(read)(tfc.asarray(X), i)) for i in (1, 9)] == [0.35, -0.9]
    root = wrap(tfc.grad(lambda m: tfc.cond(m[0] > 0, lambda: tfc.sqrt(m) @ m, lambda: m @ m)))
    assert root(-X).tolist() == (-2 * X).tolist()
    with pytest.raises(tfc.IndexingError, match="index -5 is out of range"):
        wrap(read)(tfc.asarray(X), -5)


def test_an_error_in_a_step_names_its_line():
    f = tfc.jit(lambda x, n: tfc.fori_loop(0, n, lambda i, total: total + x[i], 0.0))
    with pytest.raises(tfc.IndexingError, match=r"(?s)index 4 is out of range.*total \+ x\[i\]"):
        f(X, 9)
    assert close(f(X, 4), X.sum())


def test_a_guard_in_a_branch_fails_only_if_it_is_taken():
    f = tfc.jit(lambda p, x, y: tfc.cond(p, lambda: x @ y, lambda: x.sum()), signature=("bool[]", "f64[n]", "f64[m]"))
    assert close(f(False, X, X[:2]), X.sum())
    with pytest.raises(tfc.ShapeError):
        f(True, X, X[:2])


def test_python_numbers_take_the_dtype_of_the_loop():
    x = np.ones(3, np.float32)
    assert tfc.fori_loop(0, 3, lambda i, total: total + x[0] * i, 0).dtype == np.float32
    assert tfc.cond(True, lambda: 0, lambda: x[0]).dtype == np.float32


def test_a_jitted_body_is_compiled_outside_jit():
    step = tfc.jit(lambda v: v * v)
    for _ in range(2):
        gradient = tfc.grad(lambda v: tfc.fori_loop(0, 2, lambda _, u: step(u), v))(2.0)
    assert float(gradient) == 32 and step.compile_count == 2


def test_checkpoint_is_computed_again():
    def count(wrap, stage, name):
        loss = tfc.value_and_grad(lambda x: tfc.sin(wrap(lambda v: tfc.exp(v @ v))(x)).sum())
        return tfc.jit(loss).lower(np.eye(8)).text(stage).count(name)

    assert (count(lambda f: f, "ad", "tfc.exp"), count(tfc.checkpoint, "ad", "tfc.exp")) == (1, 2)
    assert count(tfc.checkpoint, "stablehlo", "optimization_barrier") == 2
    assert count(tfc.checkpoint, "iree", "stream.cmd.dispatch") > count(lambda f: f, "iree", "stream.cmd.dispatch")


def test_checkpoint_allows_python_control_flow_outside_jit():
    assert float(tfc.grad(tfc.checkpoint(lambda x: x * x if x > 0 else -x))(3.0)) == 6


@pytest.mark.slow
def test_fixed_point_keeps_no_steps():
    def root(a):
        return tfc.fixed_point(lambda a, x: (x + a / x) / 2, a, 1.0, tol=1e-14, max_steps=50)

    third = tfc.jit(tfc.grad(tfc.grad(tfc.grad(root))))
    assert close(third(4.0), 3 / 8 * 4**-2.5)
    assert "?" not in third.lower(4.0).text("ad")


def test_fixed_point_whose_size_settles():
    def step(a, x):
        return tfc.concatenate([a[None], x / 2])[:3]

    assert close(tfc.grad(lambda a: tfc.fixed_point(step, a, np.ones(1), tol=1e-12).sum())(2.0), 1.75)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("wrap", [lambda f: f, tfc.jit], ids=["eager", "jit"])
def test_fixed_point_that_does_not_converge(wrap):
    def solve(a, start):
        return tfc.fixed_point(lambda a, x: a * x + 1, a, start, tol=1e-9, max_steps=20)

    solver = wrap(tfc.value_and_grad(solve))
    for a, match in ((2.0, "fixed_point did not converge in 20"), (np.nan, "in 1 steps")):
        with pytest.raises(tfc.ConvergenceError, match=match):
            solver(a, 0.0)
    with pytest.raises(tfc.ConvergenceError, match="the derivative of fixed_point"):
        solver(2.0, -1.0)  # It starts on a fixed point that repels.


def _keep(value):
    return value


BAD_CALLS = [
    (
        tfc.ShapeError,
        r"return f64\[2\] and f64\[4\]|f64\[4\] and f64\[2\]",
        lambda x: tfc.cond(x[0] > 0, _keep, lambda v: v[:2], x),
    ),
    (tfc.ShapeError, "branches return", lambda x: tfc.cond(x[0] > 0, _keep, lambda v: (v, v), x)),
    (tfc.ShapeError, "branches return", lambda x: tfc.cond(x[0] > 0, _keep, tfc.sum, x)),
    (tfc.DTypeError, "branches return", lambda x: tfc.cond(x[0] > 0, _keep, lambda v: v.astype("f4"), x)),
    (tfc.ShapeError, "not a scalar", lambda x: tfc.cond(x > 0, _keep, _keep, x)),
    (tfc.DTypeError, "not an integer", lambda x: tfc.switch(x[0], [_keep], x)),
    (tfc.ArgumentError, "one function or more", lambda x: tfc.switch(0, [], x)),
    (tfc.DTypeError, r"carry of f64\[4\], and gives c128", lambda x: tfc.fori_loop(0, 2, lambda _, v: v * 1j, x)),
    (tfc.DTypeError, r"gives f32", lambda x: tfc.while_loop(lambda v: v[0] < 0, lambda v: v.astype("f4"), x)),
    (tfc.ShapeError, "number of axes", lambda x: tfc.fori_loop(0, 2, lambda _, v: v + x, 0.0)),
    (tfc.ShapeError, "nested as", lambda x: tfc.fori_loop(0, 2, lambda _, v: (v, v), x)),
    (tfc.DTypeError, "not a boolean", lambda x: tfc.while_loop(tfc.sum, _keep, x)),
    (tfc.DTypeError, "must return a pair", lambda x: tfc.scan(lambda c, row: c, 0.0, x)),
    (tfc.ShapeError, "takes 3 steps", lambda x: tfc.scan(lambda c, row: (c, row), 0.0, x, length=3)),
    (tfc.ArgumentError, "neither xs nor a length", lambda x: tfc.scan(lambda c, row: (c, row), x)),
    (tfc.ShapeError, "cannot stack", lambda x: tfc.scan(lambda c, row: (c, x[x > row]), 0.0, x)),
    (tfc.TracerError, "has no value", lambda x: tfc.fori_loop(0, 2, lambda i, v: {0: v, 1: -v}[int(i).__index__()], x)),
]


@pytest.mark.parametrize("wrap", [lambda f: f, tfc.jit], ids=["eager", "jit"])
@pytest.mark.parametrize(("error", "match", "call"), BAD_CALLS)
def test_bad_call(error, match, call, wrap):
    with pytest.raises(error, match=match):
        wrap(call)(tfc.asarray(X))


def test_python_numbers_stay_weak_through_branches_and_counters():
    def f(x, flag):
        scaled = x * tfc.cond(flag, lambda: 2.0, lambda: 3.0)
        return tfc.fori_loop(np.int32(0), np.int32(3), lambda i, x: x + i, scaled)

    for g in (f, tfc.jit(f)):
        result = g(np.ones(2, np.float32), np.True_)
        assert result.dtype == np.float32 and result.tolist() == [5, 5]


def test_a_small_part_of_a_fixed_points_derivative_is_as_exact_as_a_large_one():
    rates = np.array([0.01, 0.95])
    solve = lambda b: tfc.fixed_point(lambda b, x: rates * x + b, b, np.zeros(2), tol=1e-10)  # noqa: E731
    weights = np.array([1e6, 1e-3])
    np.testing.assert_allclose(tfc.grad(lambda b: solve(b) @ weights)(np.ones(2)), weights / (1 - rates), rtol=1e-5)


@pytest.mark.parametrize(
    "root",
    [tfc.checkpoint(tfc.sqrt), lambda x: tfc.cond(x.sum() > -9, tfc.sqrt, tfc.sin, x)],
    ids=["checkpoint", "cond"],
)
def test_the_unchosen_side_of_a_where_is_zero_through_a_region(root):
    gradient = tfc.grad(lambda x: tfc.where(x > 0, root(x), 0).sum())
    for g in (gradient, tfc.jit(gradient)):
        assert g(np.array([-4.0, 4.0])).tolist() == [0, 0.25]


def test_a_carry_that_shrinks_in_the_first_loop_of_a_process():
    """Names for sizes start afresh only in a new process."""
    script = "import tfc; print(tfc.fori_loop(0, 2, lambda i, v: v[v > i], tfc.arange(4.0)).tolist())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True, timeout=300) == "[2.0, 3.0]\n"
