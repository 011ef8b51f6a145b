"""The rows of `op_cases/compositions.py`, and plain NumPy code under `jit` and `grad`."""

import io
import math

import numpy as np
import pytest
from support.op_cases.batches import Batch, Item, check_row, on_target
from support.op_cases.case import SIZES, SMALL, assert_matches
from support.op_cases.compositions import CASES
from support.sampling import ALL_DTYPES

import tfc
from tfc.frontend.core.dispatch import FUNCTIONS
from tfc.ir.interpreter import Plan
from tfc.ir.module import Module

each_row = pytest.mark.parametrize("case", CASES, ids=str)
TINY = [sizes for sizes in SIZES if max(sizes) < 10]


def widest(case):
    return np.dtype("f8") if np.dtype("f8") in case.dtypes() else case.dtypes()[-1]


@pytest.mark.sampled(2)
@each_row
def test_eager(case):
    dtypes = case.dtypes() if ALL_DTYPES else {dtype.kind: dtype for dtype in reversed(case.dtypes())}.values()
    for dtype in dtypes:
        item = Item(case, dtype)
        item.check(item.function(*item.inputs(SMALL)), SMALL)


@pytest.mark.sampled(11)
@each_row
def test_one_trace_serves_every_size(case):
    """The interpreter runs the trace, which costs far less than a compile."""
    item = Item(case, widest(case))
    text = tfc.jit(item.function, signature=tuple(item.signature())).lower(*item.inputs(SMALL)).text("ad")
    plan = Plan(next(iter(Module.parse(text).functions.values())))
    for sizes in TINY:
        item.check(plan(item.inputs(sizes)), sizes)


@pytest.mark.sampled(7)
@pytest.mark.parametrize("case", [case for case in CASES if case.differentiable_dtypes], ids=str)
def test_finite_differences(case):
    for dtype in case.differentiable_dtypes if ALL_DTYPES else case.differentiable_dtypes[-1:]:
        tfc.check_grads(case.inexact_function, case.arguments(dtype, SMALL), order=2 if ALL_DTYPES else 1)


@pytest.mark.parametrize("bad", [pytest.param(bad, id=f"{case}-{bad.match}") for case in CASES for bad in case.rejects])
def test_bad_call_is_refused(bad):
    """With values, NumPy answers for what tfc lacks."""
    formula = tfc.jit(bad.formula) if bad.error is tfc.UnsupportedError else bad.formula
    with pytest.raises(bad.error, match=bad.match):
        formula(*map(tfc.ones, bad.shapes))


if ALL_DTYPES:

    @each_row
    def test_compiled(case):
        items = [Item(case, dtype) for dtype in case.dtypes()]
        items += [Item(case, dtype, is_derivative=True) for dtype in case.differentiable_dtypes]
        check_row(on_target("cpu"), Batch(case.name, items, SIZES), case)


def test_numpy_finds_each_function_that_has_its_name():
    dispatching = (np.ufunc, type(np.sum))
    shared = [name for name in vars(tfc) if isinstance(vars(np).get(name), dispatching)]
    assert len(shared) > 250
    assert [name for name in shared if getattr(np, name).__name__ not in FUNCTIONS] == []


def spectrum_misfit(signal, kernel):
    times = (np.arange(signal.size, like=signal) / signal.size) ** 1.5
    smooth = np.convolve(signal, np.sinc(kernel), "same")
    slope = np.interp(np.clip(kernel, 0.1, 0.9), times, np.gradient(smooth, times))
    shape = np.polyval(kernel, times) * np.maximum.accumulate(smooth)
    return np.trapezoid(shape, times) + np.median(signal) * np.average(slope, weights=kernel**2) + np.cov(signal)


@pytest.mark.slow
def test_plain_numpy_code_compiles_once_with_its_gradient():
    step = tfc.jit(tfc.value_and_grad(spectrum_misfit, (0, 1)), signature=("f64[n]", "f64[k]"))
    random = np.random.default_rng(0)
    for n, k in ((9, 4), (40, 1), (2, 2)):
        args, moves = ([random.uniform(0, 1, size) for size in (n, k)] for _ in range(2))
        value, gradients = step(*args)
        ahead, behind = (spectrum_misfit(*(x + h * t for x, t in zip(args, moves))) for h in (1e-6, -1e-6))
        assert float(value) == pytest.approx(spectrum_misfit(*args), rel=1e-12)
        assert sum(map(np.vdot, map(np.asarray, gradients), moves)) == pytest.approx((ahead - behind) / 2e-6, rel=1e-6)
    assert step.compile_count == 1


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_nextafter_at_every_exponent(dtype):
    info = np.finfo(dtype)
    powers = np.ldexp(np.ones((), dtype), np.arange(info.minexp - info.nmant, info.maxexp))
    x = np.concatenate(
        [powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf), [0, info.max, np.inf]], dtype=dtype
    )
    x, towards = np.concatenate([x, -x]), np.array([[np.inf], [-np.inf]], dtype)
    with np.errstate(over="ignore"):
        assert_matches([tfc.nextafter(x, towards)], [np.nextafter(x, towards)], 0)


def test_derivatives_where_a_formula_has_a_special_case():
    assert float(tfc.grad(tfc.grad(np.sinc))(0.0)) == pytest.approx(-(math.pi**2) / 3, rel=1e-15)
    on_knots = tfc.grad(lambda x: np.interp(x, [0, 1, 3], [0, 2, 3]).sum())(np.array([-1.0, 0, 1, 3, 4]))
    assert on_knots.tolist() == [0, 2, 0.5, 0.5, 0]
    assert tfc.grad(lambda p: np.polymul(p, [1, 2]).sum())(np.zeros(2)).tolist() == [3, 3]
    assert tfc.grad(lambda x: np.vander(x, 3).sum())(np.zeros(1)).tolist() == [1]
    assert tfc.grad(np.nanvar)(np.array([1, np.nan, 3])).tolist() == [-1, 0, 1]


def test_integers_of_either_sign_are_compared_exactly():
    large = np.array([2**63 - 1, 2**63, 2**64 - 1], "u8")
    assert np.isin(tfc.asarray([2**63 - 2, 2**63 - 1, -1]), large).tolist() == [False, True, False]


@pytest.mark.filterwarnings("ignore:Arrays of 2-dimensional vectors")
@pytest.mark.parametrize("lengths", [(2, 2), (2, 3), (3, 2)])
def test_cross_of_vectors_in_the_plane(lengths):
    x, y = np.array([1.0, 2, 3])[: lengths[0]], np.array([5.0, 7, -4])[: lengths[1]]
    in_space = np.cross(np.append(x, 0)[:3], np.append(y, 0)[:3])
    assert np.cross(tfc.asarray(x), y).tolist() == (in_space[2] if lengths == (2, 2) else in_space).tolist()


def test_arrays_are_made_like_a_traced_one():
    def rotated(t):
        return np.array([[np.cos(t), -np.sin(t)], [np.sin(t), np.cos(t)]], like=t) @ np.ones(2, like=t)

    assert tfc.jacfwd(rotated)(0.0).tolist() == [-1, 1]


def test_item_and_flat():
    x = tfc.arange(6).reshape(2, 3)
    assert (x.item(4), x.item(1, 0), x.item((0, -1)), x.flat[-1].item()) == (4, 3, 2, 5)
    with pytest.raises(IndexError):
        x.item(6)


def test_numpy_saves_and_prints_an_array():
    file, x = io.BytesIO(), tfc.arange(3.0)
    np.savez(file, x, named=x * 2)
    file.seek(0)
    assert {name: values.tolist() for name, values in np.load(file).items()} == {"arr_0": [0, 1, 2], "named": [0, 2, 4]}
    assert np.array2string(x) == "[0. 1. 2.]"
