"""The eager tape."""

import copy

import numpy as np
import pytest
from support.control_programs import POINTS, PROGRAMS, PYTHON
from support.op_cases import CASES
from support.op_cases.batches import directions
from support.op_cases.case import SMALL, assert_matches

import tfc


@pytest.fixture(autouse=True)
def no_compile(monkeypatch):
    monkeypatch.setenv("TFC_COMPILE_TIMEOUT", "1e-9")


def test_gradients_accumulate_until_they_are_cleared():
    v = tfc.variable([1.0, 2.0])
    loss = tfc.sum(v * v)
    assert v.grad is None and loss.item() == 5 and (v * v).tolist() == [1, 4]
    for times in (1, 2):
        loss.backward()
        assert v.grad.tolist() == [2 * times, 4 * times]
    v.zero_grad()
    assert v.grad is None and loss.grad is None
    (v * v).backward([1.0, 10.0])
    assert v.grad.tolist() == [2, 40]


def test_detach_and_no_grad_cut_the_tape():
    v, unused = tfc.variable(3.0), tfc.variable(1.0)
    with tfc.no_grad():
        cut = v * v
    (cut * v + v.detach() * v + tfc.floor(unused)).backward()
    assert float(v.grad) == 12 and unused.grad is None
    with pytest.raises(tfc.InactiveError, match="not recorded"):
        cut.backward()


def test_changing_the_data_afterwards_changes_nothing():
    data, factor = np.ones(2), np.array([2.0, 3.0])
    v = tfc.variable(data)
    loss = (v * v * factor).sum()
    data[:], factor[:] = 9, 9
    loss.backward()
    assert v.grad.tolist() == [4, 6]


def test_a_repeated_backward_hits_the_cache_that_graphs_use():
    ad = tfc.AdContext()
    for rate in (0.5, 0.25, 4.0):
        v = ad.variable(rate)
        (v * v * rate).backward()
        assert float(v.grad) == 2 * rate * rate
    x = tfc.traced(1.0)
    ad.grad(x * x * 7.0, x)
    assert ad.cache_stats()[2:] == (3, 1)


@pytest.mark.sampled(7)
@pytest.mark.parametrize("case", [case for case in CASES if case.differentiable_dtypes], ids=str)
def test_every_row(case):
    arguments = case.arguments(case.differentiable_dtypes[-1], SMALL)
    values, pull_back = tfc.vjp(case.inexact_function, *arguments)
    seeds, variables = directions(values, 20), list(map(tfc.variable, arguments))
    terms = (tfc.vdot(seed, y).real for seed, y in zip(seeds, case.inexact_function(*variables)))
    sum(terms, 0 * variables[0].real.sum()).backward()
    found = [tfc.zeros_like(v) if v.grad is None else v.grad for v in variables]
    assert_matches(found, list(map(np.asarray, pull_back(seeds))), 64)


@pytest.mark.sampled(2)
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
@pytest.mark.parametrize("flow", [PYTHON, tfc], ids=["python", "tfc"])
def test_control_flow(program, flow):
    ad = tfc.AdContext()
    for _ in range(2):
        v = ad.variable(POINTS[0])
        program(flow, v).backward()
    np.testing.assert_allclose(v.grad, tfc.grad(lambda x: program(PYTHON, x))(POINTS[0]), rtol=1e-10)
    assert ad.cache_stats().hits == 1


def test_transforms_and_jit_are_recorded(monkeypatch):
    monkeypatch.undo()
    v, w = tfc.variable(2.0), tfc.variable(5.0)
    cube = tfc.jit(lambda x: x**3)
    (cube(v) + tfc.grad(lambda x: x * x * w)(v) + tfc.jit(lambda x: x * w)(7.0)).backward()
    assert (float(v.grad), float(w.grad), cube.compile_count) == (22, 11, 2)


@pytest.mark.slow
def test_a_long_tape_meets_no_recursion_limit():
    y = v = tfc.variable(1.0)
    for _ in range(3000):
        y = y + v
    y.backward()
    assert float(v.grad) == 3001


def test_selections_and_their_gradients():
    x, m = tfc.variable([10.0, 20.0, 30.0]), tfc.variable(tfc.reshape([1.0, 2.0, 3.0, 4.0], (2, 2), order="F"))
    assert x.take_axis(0, [2, 0]).tolist() == x.index_select(-1, [2, 0]).tolist() == [30, 10]
    assert [y.tolist() for y in (m.take_rows([1]), m.take_cols([1]), m.take_block([1], [0]))] == [
        [[2, 4]],
        [[3], [4]],
        [[2]],
    ]
    assert tfc.stack([tfc.variable(1.0), tfc.variable(2.0)], -1).tolist() == [1, 2]
    (x.take_axis(0, [2, 0, 2]).sum() + m.take_block([1, 1], [0]).sum()).backward()
    assert (x.grad.tolist(), m.grad.tolist()) == ([1, 0, 2], [[0, 0], [2, 0]])


@pytest.mark.parametrize(
    ("error", "match", "call"),
    [
        (tfc.ContextMismatchError, "two contexts", lambda v: v * tfc.AdContext().variable(1.0)),
        (tfc.ContextMismatchError, "two contexts", lambda v: tfc.stack([v, tfc.AdContext().variable([1.0, 2.0])])),
        (tfc.NonScalarGradError, "one number", lambda v: (v * v).backward()),
        (tfc.ShapeError, "cotangent", lambda v: v.backward(1.0)),
        (tfc.IntegerGradError, "floats", lambda v: tfc.variable([1, 2])),
        (tfc.IndexingError, "out of range", lambda v: v.index_select(0, [2])),
        (tfc.AxisError, "axis", lambda v: v.index_select(-2, [0])),
        (tfc.ShapeError, "stack", lambda v: tfc.stack([v, v[:1]])),
    ],
)
def test_bad_call(error, match, call):
    with pytest.raises(error, match=match):
        call(tfc.variable([1.0, 2.0]))


def test_no_grad_stops_a_derivative_inside_a_transform():
    def f(x):
        with tfc.no_grad():
            scale = x * x
        return scale * x

    assert float(tfc.grad(f)(3.0)) == 9
    assert float(tfc.grad(lambda x: tfc.fori_loop(0, 1, lambda _, x: f(x), x))(3.0)) == 9


def test_a_deep_copy_is_a_leaf_of_its_own():
    v = tfc.variable(2.0)
    twin = copy.deepcopy(v)
    (v * twin * twin).backward()
    assert (float(v.grad), float(twin.grad)) == (4, 8)
