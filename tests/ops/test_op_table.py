"""Every check, on every row of the table in `op_cases`."""

import itertools

import numpy as np
import pytest
from support.op_cases import CASES, batches
from support.op_cases.batches import Item, check_row, directions, on_target, rows_of
from support.op_cases.case import SIZES, SMALL
from support.targets import TARGETS, needs

import tfc
from tfc.ir.module import Module
from tfc.ir.verifier import verify

each_row = pytest.mark.parametrize("case", CASES, ids=str)
each_target = pytest.mark.parametrize("target", TARGETS)
each_bad_call = pytest.mark.parametrize(
    "bad", [pytest.param(bad, id=f"{case}-{i}") for case in CASES for i, bad in enumerate(case.rejects)]
)


@each_row
def test_eager(case):
    assert case.dtypes()
    for dtype, sizes in itertools.product(case.dtypes(), SIZES):
        item = Item(case, dtype)
        item.check(item.function(*item.inputs(sizes)), sizes)


@pytest.mark.parametrize("case", [case for case in CASES if case.dtypes(taken=False)], ids=str)
def test_other_dtypes_are_refused(case):
    for dtype in case.dtypes(taken=False):
        with pytest.raises(tfc.DTypeError):
            case.function(*case.arguments(dtype, SMALL))


def each_compiled_row(whole, sample, on_cpu, on_gpu):
    """A quick run takes one batch in `on_cpu` there, and one in `on_gpu` elsewhere."""
    marks = {name: [needs(name), pytest.mark.sampled(on_gpu)] for name in ("vulkan", "cuda")}
    marks["cpu"] = [pytest.mark.sampled(on_cpu)]
    rows = [
        pytest.param(*row.values, name, id=f"{row.id}-{name}", marks=[*row.marks, *marks[name]])
        for name in ("cpu", "vulkan", "cuda")
        for row in rows_of(sample if name == "vulkan" else whole)
    ]
    return pytest.mark.parametrize(("batch", "case", "target"), rows)


@each_compiled_row(batches.STATIC, batches.STATIC_SAMPLE, on_cpu=7, on_gpu=11)
def test_static(batch, case, target):
    check_row(on_target(target), batch, case)


@each_compiled_row(batches.SYMBOLIC, batches.SYMBOLIC_SAMPLE, on_cpu=2, on_gpu=11)
def test_symbolic(batch, case, target):
    check_row(on_target(target), batch, case)


@each_compiled_row(batches.DERIVATIVES, batches.DERIVATIVES_SAMPLE, on_cpu=17, on_gpu=19)
def test_compiled_derivatives(batch, case, target):
    check_row(on_target(target), batch, case)


def inner_product(xs, ys):
    return sum(np.vdot(np.asarray(x), np.asarray(y)).real for x, y in zip(xs, ys, strict=True))


@pytest.mark.sampled(37)
@pytest.mark.parametrize("case", [case for case in CASES if case.differentiable_dtypes], ids=str)
def test_finite_differences(case):
    positions = range(len(case.specs))
    subsets = [active for count in positions for active in itertools.combinations(positions, count + 1)]
    for dtype, active in itertools.product(case.differentiable_dtypes, subsets):
        arguments = case.arguments(dtype, SMALL)

        def f(*moving, arguments=arguments, active=active):
            return case.inexact_function(*(dict(enumerate(arguments)) | dict(zip(active, moving))).values())

        primals = [arguments[i] for i in active]
        tfc.check_grads(f, primals, order=2)
        values, pull_back = tfc.vjp(f, *primals)
        v, w = directions(primals, 10), directions(values, 20)
        forward, reverse = inner_product(tfc.jvp(f, primals, v)[1], w), inner_product(v, pull_back(w))
        assert forward == pytest.approx(reverse, rel=1e-12, abs=1e-12)


@pytest.mark.sampled(7)
@each_row
def test_ir_survives_printing_and_parsing(case):
    item = Item(case, (case.differentiable_dtypes or case.dtypes())[-1])
    text = tfc.jit(item.function, signature=tuple(item.signature())).lower(*item.inputs(SMALL)).text("tfc")
    module = Module.parse(text)
    verify(module)
    assert module.text() == text


@each_bad_call
def test_bad_call_is_refused_at_once(bad):
    with pytest.raises(bad.error, match=bad.match):
        bad.formula(*map(tfc.ones, bad.shapes))


@pytest.mark.sampled(11)
@each_target
@each_bad_call
def test_bad_call_is_refused_with_symbolic_sizes(bad, target):
    with pytest.raises(bad.error, match=bad.match):
        tfc.jit(lambda arrays: bad.formula(*arrays), dynamic=True, target=target)(list(map(np.ones, bad.shapes)))
