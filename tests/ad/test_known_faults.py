"""Inputs on which other differentiating compilers have gone wrong. The answers are worked out on paper."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pytest
from support.targets import TARGETS, for_each_compiled

import tfc

W = np.array([1.0, 10.0, 100.0])
LN3, INF, NAN = np.log(3), np.inf, np.nan


class Fault(NamedTuple):
    """A real scalar function at a point. For a real point, `curvature` is the Hessian times a vector of ones."""

    function: Callable[[Any], Any]
    point: Any
    value: float
    gradient: Any
    curvature: Any = None


def where_positive(function, otherwise=0.0):
    return lambda v: tfc.where(v > 0, function(v), otherwise).sum()


def norm_at_zero(order):
    return Fault(lambda v: tfc.linalg.norm(v, order) + v[0], [0.0, 0.0], 0, [1, 0])


def traced(v, *indices):
    """Indices that are known only at run time."""
    return tfc.asarray(indices) + (v[0] != v[0])


X = [2.0, 3.0, 5.0]

FAULTS = {
    "repeated reads": Fault(lambda v: v[traced(v, 2, 0, 2)] @ W, X, 525, [10, 0, 101]),
    "overwritten update": Fault(lambda v: tfc.zeros(3).at[traced(v, 1, 1, 2)].set(v) @ W, X, 530, [0, 10, 100]),
    "clamped read": Fault(lambda v: v.at[traced(v, 0, 7)].get(mode="clip") @ W[:2], X, 52, [1, 0, 10]),
    "filled read": Fault(lambda v: v.at[traced(v, -3, -4, 3)].get(mode="fill", fill_value=1) @ W, X, 112, [1, 0, 0]),
    "clamped slices": Fault(
        lambda v: sum(tfc.dynamic_slice(v, traced(v, i), [2]) @ W[:2] for i in (0, 9)), X, 85, [1, 11, 10]
    ),
    "clamped update": Fault(
        lambda v: tfc.dynamic_update_slice(v[:3], v[3:], traced(v, 5)) @ W, [*X, 7.0, 8.0], 872, [1, 0, 0, 10, 100]
    ),
    "wrap once, then drop": Fault(
        lambda v: tfc.zeros(3).at[traced(v, -1, 3)].set(v, mode="drop") @ W, [7.0, 8.0], 700, [100, 0]
    ),
    "overlapping products": Fault(
        lambda v: tfc.asarray([5.0, 7.0]).at[traced(v, 0, 0)].multiply(v).sum(), [2.0, 3.0], 37, [15, 10], [5, 5]
    ),
    "overlapping zeros": Fault(
        lambda v: tfc.asarray([5.0, 7.0]).at[traced(v, 0, 0, 1)].multiply(v).sum(),
        [0.0, 0.0, 2.0],
        14,
        [0, 0, 7],
        [5, 5, 0],
    ),
    "tied updates": Fault(
        lambda v: v[:1].at[traced(v, 0, 0, 0)].max(v[1:])[0], [4.0, 4.0, 1.0, 4.0], 4, [1 / 3, 1 / 3, 0, 1 / 3]
    ),
    "empty selection": Fault(lambda v: v[traced(v, 0)[:0]].prod(), X, 1, [0, 0, 0]),
    "unselected root": Fault(lambda v: tfc.sqrt(v)[v > 0].sum(), [-4.0, 0.0, 4.0], 2, [0, 0, 0.25], [0, 0, -1 / 32]),
    "padding nothing": Fault(lambda v: tfc.pad(v, (1, 2), constant_values=9) @ W, [], 999, [], []),
    "empty product": Fault(lambda v: v[3:].prod(), [2.0, 3.0, 5.0], 1, [0, 0, 0], [0, 0, 0]),
    "empty contraction": Fault(lambda v: (v[:, None] * v[:0] @ (v[:0, None] * v)).sum(), [2.0, 3.0], 0, [0, 0]),
    "conjugates": Fault(lambda t: tfc.exp(2j * t).imag, 0.5, np.sin(1), 2 * np.cos(1), -4 * np.sin(1)),
    "complex convention": Fault(lambda z: (z**3).real.sum(), [1 + 2j], -11, [-9 - 12j]),
    "squared magnitude": Fault(lambda z: (abs(z) ** 2).sum(), [3 + 4j, 0], 25, [6 + 8j, 0]),
    "complex sign": Fault(lambda z: tfc.sign(z).real.sum(), [3 + 4j, 0], 0.6, [0.128 - 0.096j, 0]),
    "float64 stays": Fault(lambda t: ((t + 2**-40) - t) * 2**40, 1.0, 1, 0, 0),
    "unchosen root": Fault(where_positive(tfc.sqrt), [-4.0, 0.0, 4.0], 2, [0, 0, 0.25], [0, 0, -1 / 32]),
    "unchosen entropy": Fault(where_positive(lambda v: v * tfc.log(v)), [-1.0, 0.0, 1.0], 0, [0, 0, 1], [0, 0, 1]),
    "unchosen quotient": Fault(where_positive(lambda v: 1 / (v * v)), [0.0, NAN, 1.0], 1, [0, 0, -2], [0, 0, 6]),
    "unchosen chain": Fault(
        where_positive(lambda v: tfc.exp(2 * tfc.log(tfc.sqrt(v))) ** 1.5),
        [-INF, 0.0, 4.0],
        8,
        [0, 0, 3],
        [0, 0, 3 / 8],
    ),
    "unchosen complex chain": Fault(
        where_positive(lambda v: abs(tfc.exp(1j * tfc.log(v)) / v)), [-1.0, 0.0, 1.0], 1, [0, 0, -1], [0, 0, 2]
    ),
    "unchosen overflow": Fault(
        lambda v: tfc.where(v > 20, v, tfc.log1p(tfc.exp(v))).sum(), [1e3, 0.0], 1e3 + np.log(2), [1, 0.5], [0, 0.25]
    ),
    "unchosen and squared": Fault(
        lambda v: (tfc.where(v > 0, tfc.sqrt(v), 1) ** 4).sum(), [-4.0, 0.0, 3.0], 11, [0, 0, 6], [0, 0, 2]
    ),
    "unchosen twice": Fault(
        where_positive(lambda v: tfc.where(v > 1, tfc.log(v - 1), tfc.sqrt(v))),
        [-1.0, 1.0, 2.0],
        1,
        [0, 0.5, 1],
        [0, -0.25, -1],
    ),
    "unchosen on both sides": Fault(
        lambda v: tfc.where(v > 0, tfc.sqrt(v), tfc.sqrt(-v)).sum(), [-4.0, 4.0], 4, [-0.25, 0.25], [-1 / 32] * 2
    ),
    "unchosen and broadcast": Fault(
        lambda v: tfc.where(v > 0, tfc.log(v) * v[1], 0).sum(), [0.0, 1.0], 0, [0, 1], [0, 1]
    ),
    "chosen constant": Fault(lambda v: tfc.sqrt(tfc.where(v > 0, v, 0)).sum(), [-4.0, 4.0], 2, [0, 0.25], [0, -1 / 32]),
    "zero base": Fault(lambda p: (np.array([0, 3]) ** p).sum(), 3.0, 27, 27 * LN3, 27 * LN3**2),
    "powers of zero": Fault(lambda t: t ** np.arange(3.0) @ W, 0.0, 1, 10, 200),
    "integer powers of zero": Fault(lambda t: t**0 + 10 * t**1 + 100 * t**2 + t**3, 0.0, 1, 10, 200),
    "squared norm at zero": Fault(lambda v: tfc.linalg.norm(v) ** 2 + v[0], [0.0, 0.0], 0, [1, 0]),
    **{f"norm {order} at zero": norm_at_zero(order) for order in (None, 0.5, 1, 3, INF)},
    "abs at zero": Fault(lambda v: abs(v) @ W, [0.0, -0.0, -1.0], 100, [0, 0, -100], [0, 0, 0]),
    "hypot at zero": Fault(lambda v: tfc.hypot(v[0], v[1]), [0.0, 0.0], 0, [0, 0]),
    "tied max": Fault(tfc.max, [5.0, 2.0, 5.0, 5.0], 5, [1 / 3, 0, 1 / 3, 1 / 3]),
    "tied min": Fault(tfc.min, [2.0, 2.0, 5.0], 2, [0.5, 0.5, 0]),
    "tied maximum": Fault(lambda v: tfc.maximum(v, 3) @ W, [2.0, 3.0, 5.0], 533, [0, 5, 100]),
    "tied minimum": Fault(lambda v: tfc.minimum(v, v[::-1]) @ W, [2.0, 3.0, 2.0], 232, [50.5, 10, 50.5]),
    "tied with initial": Fault(lambda v: v.max(initial=1), [1.0, 1.0, 0.0], 1, [1 / 3, 1 / 3, 0]),
    "tied logaddexp": Fault(lambda v: tfc.logaddexp(v[0], 0), [0.0], np.log(2), [0.5], [0.25]),
    "product with a zero": Fault(tfc.prod, [2.0, 0.0, 5.0], 0, [0, 10, 0], [5, 7, 2]),
    "product with two zeros": Fault(tfc.prod, [0.0, 0.0, 5.0], 0, [0, 0, 0], [5, 5, 0]),
    "cumprod with a zero": Fault(lambda v: v.cumprod() @ W, [2.0, 0.0, 5.0], 2, [1, 1020, 0], [510, 710, 200]),
    "a label three times": Fault(
        lambda v: tfc.einsum("iii->i", v) @ W[:2],
        np.arange(8.0).reshape(2, 2, 2),
        70,
        np.reshape([1, 0, 0, 0, 0, 0, 0, 10], (2, 2, 2)),
    ),
    "gradient of a diagonal": Fault(
        lambda m: tfc.einsum("ii,ij->", m, [[1, 2], [10, 20]]), [[1.0, 2.0], [3.0, 4.0]], 123, [[3, 0], [0, 30]]
    ),
    "sixty-one labels": Fault(
        lambda m: tfc.einsum(*(x for i in range(60) for x in (m, [i, i + 1])), [0, 60])[0, 1],
        [[1.0, 1.0], [0.0, 1.0]],
        60,
        [[1770, 60], [34220, 1770]],
    ),
}


def direction(x):
    ramp = np.arange(1.0, np.size(x) + 1).reshape(np.shape(x))
    return ramp * (1 - 2j) if np.iscomplexobj(x) else ramp


def results(fault, x):
    f, ones = fault.function, np.ones(np.shape(fault.point))
    value, gradient = tfc.value_and_grad(f)(x)
    found = {"value": value, "gradient": gradient, "slope": tfc.jvp(f, (x,), (direction(fault.point),))[1]}
    if fault.curvature is not None:

        def slope(y):
            return tfc.jvp(f, (y,), (ones,))[1]

        found["forward of forward"] = tfc.jvp(slope, (x,), (ones,))[1]
        found["reverse of forward"] = tfc.grad(slope)(x)
        found["forward of reverse"] = tfc.jvp(tfc.grad(f), (x,), (ones,))[1]
        found["reverse of reverse"] = tfc.grad(lambda y: tfc.grad(f)(y).sum())(x)
    return found


def check(fault, found):
    slope = np.vdot(fault.gradient, direction(fault.point)).real
    expected = {"value": fault.value, "gradient": fault.gradient, "slope": slope}
    for name, actual in found.items():
        curvature = np.sum(fault.curvature) if name == "forward of forward" else fault.curvature
        wanted = expected.get(name, curvature)
        assert actual.shape == np.shape(wanted), name
        np.testing.assert_allclose(actual, wanted, rtol=1e-13, atol=1e-14, err_msg=name)


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", FAULTS)
def test_eager(name):
    check(FAULTS[name], results(FAULTS[name], tfc.asarray(FAULTS[name].point)))


@cache
def compiled_results(target, dynamic, names):
    def everything(points):
        return {name: results(FAULTS[name], x) for name, x in points.items()}

    return tfc.jit(everything, dynamic=dynamic, target=target)({name: np.array(FAULTS[name].point) for name in names})


@pytest.mark.sampled(7)
@for_each_compiled(FAULTS, [("cpu", True), ("cpu", False), ("vulkan", True), ("cuda", True)])
def test_compiled(target, dynamic, together, name):
    check(FAULTS[name], compiled_results(target, dynamic, together)[name])


@pytest.mark.parametrize("target", TARGETS)
def test_one_compile_slices_and_pads_every_size(target):
    def parts(xp, v):
        return v[-2:], v[:-1], v[::-2], xp.pad(v, (1, 2), constant_values=9)

    def with_gradient(v):
        return parts(tfc, v), tfc.grad(lambda u: sum((part**2).sum() for part in parts(tfc, u)))(v)

    compiled = tfc.jit(with_gradient, signature=("f64[n]",), target=target)
    for n in (0, 1, 4):
        v = np.arange(n) + 10.0
        found, gradient = compiled(v)
        assert [part.tolist() for part in found] == [part.tolist() for part in parts(np, v)]
        assert gradient.tolist() == [2 * x * sum(x in part for part in parts(np, v)) for x in v]
    assert compiled.compile_count == 1
