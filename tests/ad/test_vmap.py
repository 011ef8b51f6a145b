"""`vmap` against a Python loop, for every row of the op table and for control flow. Jacobians against JAX."""

from functools import partial

import jax
import numpy as np
import pytest
from support.control_programs import PROGRAMS, PYTHON
from support.op_cases import CASES, FAMILIES
from support.op_cases.case import SMALL, assert_matches
from support.targets import TARGETS

import tfc

RANDOM = np.random.default_rng(5)
ROWS = np.array([[0.9, 0.35, 0.6], [0.05, 0.02, 0.01], [0.8, 0.95, 0.7], [0.55, 0.2, 0.4]])


def by_loop(f, in_axes, arguments, count):
    rows = [f(*(x if axis is None else x[i] for x, axis in zip(arguments, in_axes))) for i in range(count)]
    return [np.stack(list(map(np.asarray, column))) for column in zip(*rows)]


@pytest.mark.sampled(7)
@pytest.mark.parametrize("case", [case for case in CASES if case not in FAMILIES["measured"]], ids=str)
def test_every_row_with_each_argument_mapped(case):
    dtype = (case.differentiable_dtypes or case.dtypes())[-1]
    single, count = case.arguments(dtype, SMALL), len(case.specs)
    batches = [np.stack(each) for each in zip(*(case.arguments(dtype, SMALL, seed) for seed in range(3)))]
    for in_axes in {(0,) * count, *(tuple(0 if i == j else None for j in range(count)) for i in range(count))}:
        arguments = [x if axis is None else batch for x, batch, axis in zip(single, batches, in_axes)]
        found = tfc.vmap(case.function, in_axes)(*arguments)
        assert_matches(found, by_loop(case.function, in_axes, arguments, 3), 4 * case.ulps, str(in_axes))


@pytest.mark.sampled(7)
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
def test_control_flow_inside_and_outside_grad(program):
    f = partial(program, tfc)
    values, gradients = by_loop(tfc.value_and_grad(partial(program, PYTHON)), [0], [ROWS], len(ROWS))
    np.testing.assert_allclose(tfc.vmap(tfc.grad(f))(ROWS), gradients, rtol=1e-10, atol=1e-12)
    found, pull_back = tfc.vjp(tfc.vmap(f), ROWS)
    np.testing.assert_allclose(found, values, rtol=1e-11)
    np.testing.assert_allclose(pull_back(np.ones(len(ROWS)))[0], gradients, rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(tfc.jacrev(lambda x: f(x) * x)(ROWS[0]), tfc.jacfwd(lambda x: f(x) * x)(ROWS[0]), 1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_one_compile_for_every_batch_size(target):
    def newton_root(a):
        return tfc.while_loop(lambda x: abs(x @ x - a.sum()) > 1e-13, lambda x: x * (1 + a.sum() / (x @ x)) / 2, a)

    f = tfc.jit(tfc.grad(lambda a: (tfc.vmap(newton_root)(a) ** 2).sum()), signature=("f64[b, n]",), target=target)
    for shape in ((4, 3), (0, 2), (1, 1), (9, 2)):
        np.testing.assert_allclose(f(RANDOM.uniform(0.1, 3, shape)), np.ones(shape), rtol=1e-9)
    assert f.compile_count == 1


def test_a_batch_is_one_product_and_no_loop():
    text = tfc.jit(tfc.vmap(lambda w, x: w @ x, (None, 0)), signature=("f64[m, n]", "f64[b, n]")).lower().text("ad")
    assert text.count("tfc.dot") == 1 and "x_batch = array<i64>" in text and "scan" not in text


def test_an_element_never_meets_the_branch_that_it_does_not_take():
    table = tfc.asarray([1.0, 4.0, 9.0])

    def read(table, i):
        return tfc.cond(i < 3, lambda: tfc.sqrt(table * (3 - i)) @ table + table[i], lambda: -1.0)

    rows = np.array([7, 2, 5])
    assert tfc.vmap(read, (None, 0))(table, rows).tolist() == [-1, 45, -1]
    assert tfc.grad(lambda t: tfc.vmap(read, (None, 0))(t, rows).sum())(table).tolist() == [1.5, 3, 5.5]


def test_batching_keeps_the_clamp():
    def loss(x):
        return tfc.vmap(lambda i: tfc.dynamic_slice(x, [i], [2]) @ np.array([1.0, 10]))(np.array([0, 9])).sum()

    for wrap in (lambda f: f, tfc.jit, partial(tfc.jit, dynamic=True)):
        value, gradient = wrap(tfc.value_and_grad(loss))(np.array([2.0, 3, 5]))
        assert (float(value), gradient.tolist()) == (85, [1, 11, 10])
    assert tfc.jacfwd(loss)(np.array([2.0, 3, 5])).tolist() == [1, 11, 10]


def test_a_failed_check_shows_the_first_element_that_fails():
    with pytest.raises(tfc.IndexingError, match="index 7 is out of range"):
        tfc.vmap(lambda row, i: row[i])(ROWS, np.array([0, 7, 9, 1]))


def test_sizes_that_depend_on_each_element():
    assert np.allclose(tfc.vmap(lambda x: x[x > 0.5].sum())(ROWS), (ROWS * (ROWS > 0.5)).sum(1))
    with pytest.raises(tfc.ShapeError, match="cannot stack"):
        tfc.vmap(lambda x: x[x > 0.5])(ROWS)


def test_axes_and_pytrees_are_those_of_jax():
    def f(pair, named, scale=1.0):
        return {"sum": pair[0] * pair[1].sum() + named["a"] * scale, "fixed": pair[1]}

    arguments = (ROWS, ROWS[0]), {"a": ROWS[::-1]}
    options = {"in_axes": ((0, None), {"a": -2}), "out_axes": {"sum": 1, "fixed": None}}
    with jax.enable_x64(True):
        wanted = jax.vmap(f, **options)(*arguments, scale=ROWS[:, 0])
    found = tfc.vmap(f, **options)(*arguments, scale=ROWS[:, 0])
    assert all(found[key].tolist() == wanted[key].tolist() for key in wanted)
    assert tfc.vmap(lambda: 2.0, axis_size=3)().tolist() == [2, 2, 2]
    assert (
        tfc.vmap(tfc.vmap(tfc.multiply, (None, 0)), (0, None))(ROWS[0], ROWS[1]).tolist()
        == np.outer(*ROWS[:2]).tolist()
    )


def test_a_jitted_function_is_compiled_under_vmap():
    f = tfc.jit(lambda x: x * x.sum())
    for _ in range(2):
        assert np.allclose(tfc.vmap(f)(ROWS), ROWS * ROWS.sum(1, keepdims=True))
    assert f.compile_count == 1
    assert np.allclose(tfc.jacrev(f)(ROWS[0]), np.eye(3) * ROWS[0].sum() + ROWS[0][:, None])


def _layer(xp, weights, x):
    y = xp.tanh(weights["w"] @ x + weights["b"])
    return [y * y[0], xp.sum(y**3)]


@pytest.mark.sampled(6)
@pytest.mark.parametrize("name", ["jacfwd", "jacrev", "hessian"])
@pytest.mark.parametrize("wrap", [lambda f: f, partial(tfc.jit, dynamic=True)], ids=["eager", "symbolic"])
def test_jacobians_match_jax(name, wrap):
    arguments = {"b": 0.25, "w": ROWS[:2]}, ROWS[3]
    argnums = 1 if name == "hessian" else (1, 0)
    with jax.enable_x64(True):
        wanted = getattr(jax, name)(partial(_layer, jax.numpy), argnums)(*arguments)
    found = wrap(getattr(tfc, name)(partial(_layer, tfc), argnums))(*arguments)
    assert jax.tree.structure(found) == jax.tree.structure(wanted)
    for x, y in zip(jax.tree.leaves(found), jax.tree.leaves(wanted)):
        np.testing.assert_allclose(x, y, rtol=1e-11, strict=True)


def test_complex_jacobians():
    z = np.array([1 + 2j, 0.5j])
    for transform in (tfc.jacfwd, tfc.jacrev):
        assert np.allclose(transform(lambda z: z**3, holomorphic=True)(z), np.diag(3 * z**2))
        with pytest.raises(tfc.DTypeError, match="holomorphic"):
            transform(lambda z: z**3)(z)
    assert np.allclose(tfc.jacrev(lambda z: abs(z) ** 2)(z), np.diag(2 * z))
    assert np.allclose(tfc.jacfwd(lambda t: tfc.exp(1j * t))(0.0), 1j)


def test_hvp_aux_and_python_control_flow():
    def f(x):
        return ((x**3).sum() if x[0] > 0 else x.sum()), "aux"

    hessian, aux = tfc.hessian(f, has_aux=True)(ROWS[0])
    assert np.allclose(hessian, np.diag(6 * ROWS[0])) and aux == "aux"
    assert np.allclose(tfc.hvp(lambda x: f(x)[0], (ROWS[0],), (ROWS[1],)), 6 * ROWS[0] * ROWS[1])
    assert [float(x) for x in tfc.hvp(lambda x, y: x * x * y, (2.0, 3.0), (1.0, 0.0))] == [6, 4]


@pytest.mark.parametrize(
    ("error", "match", "call"),
    [
        (tfc.ShapeError, "one size for the mapped axes", lambda: tfc.vmap(tfc.add)(ROWS, ROWS[:2])),
        (tfc.AxisError, "axis 0 of f64", lambda: tfc.vmap(tfc.add)(ROWS, 1.0)),
        (tfc.ArgumentError, "does not fit", lambda: tfc.vmap(tfc.add, (0,))(ROWS, ROWS)),
        (tfc.ArgumentError, "no argument to map", lambda: tfc.vmap(tfc.sin, None)(ROWS)),
        (tfc.ArgumentError, "holds 'x'", lambda: tfc.vmap(tfc.sin, "x")(ROWS)),
        (tfc.ArgumentError, "depends on a mapped", lambda: tfc.vmap(tfc.sin, out_axes=None)(ROWS)),
        (tfc.AxisError, "out of", lambda: tfc.vmap(tfc.sin, out_axes=2)(ROWS)),
        (tfc.IntegerGradError, "jacfwd needs floating", lambda: tfc.jacfwd(tfc.sin)(1)),
    ],
)
def test_bad_call(error, match, call):
    with pytest.raises(error, match=match):
        call()


def test_an_unmapped_result_of_an_empty_batch():
    mapped, shared = tfc.vmap(lambda x, w: (x * w, w + 1), (0, None), (0, None))(np.zeros(0), 2.0)
    assert mapped.shape == (0,) and float(shared) == 3
