"""The first two derivatives of an elementwise formula, from mpmath and from each way that tfc has to take them."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace

import mpmath
import numpy as np

import tfc

_NAMES = "expm1 log log10 log1p sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh atan2 hypot"
MPMATH = SimpleNamespace(
    **{name: getattr(mpmath, name) for name in _NAMES.split()},
    # Farther out, mpmath takes seconds over a number that is 0 for any float.
    exp=lambda x: mpmath.exp(x) if x.real > -1e6 else mpmath.mpf(0),
    exp2=lambda x: 2**x,
    log2=lambda x: mpmath.log(x, 2),
    cbrt=lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
    reciprocal=lambda x: 1 / x,
    sinc=mpmath.sincpi,
    sign=mpmath.sign,
    angle=mpmath.arg,
    logaddexp=lambda x, y: mpmath.log(mpmath.exp(x) + mpmath.exp(y)),
    logaddexp2=lambda x, y: mpmath.log(2**x + 2**y, 2),
    special=SimpleNamespace(erf=lambda x: mpmath.erf(max(-99, min(x, 99))), expit=lambda x: 1 / (1 + MPMATH.exp(-x))),
)


def exact(formula: Callable, points: np.ndarray) -> np.ndarray:
    """The value and two derivatives along the real axis, one in each row. Outside the domain they are NaN."""
    rows, is_complex = [], np.iscomplexobj(points)
    for point in points.tolist():
        # The step must not cross a branch cut, and differences must resolve the smallest float beside the value.
        smallest = min(mpmath.mag(point.real), 0) if point else -600
        with mpmath.workprec(1400 - 2 * smallest + mpmath.mag(abs(point) + 1)):
            x, step = mpmath.mpmathify(point), mpmath.ldexp(1, smallest - 100)
            below, value, above = (formula(MPMATH, x + k * step) for k in (-1, 0, 1))
            row = value, (above - below) / (2 * step), (above - 2 * value + below) / step**2
        rows.append([complex(each) if is_complex or not each.imag else np.nan for each in row])
    return np.array(rows).T


def forward(function: Callable) -> Callable:
    return lambda x: tfc.jvp(function, (x,), (tfc.ones_like(x),))[1]


def reverse(function: Callable) -> Callable:
    def derivative(x):
        y, pull_back = tfc.vjp(function, x)
        real = pull_back(tfc.ones_like(y))[0].real
        return real + 1j * pull_back(1j * tfc.ones_like(y))[0].real if y.dtype.kind == "c" else real

    return derivative


def in_every_mode(formula: Callable) -> Callable:
    """The function that gives, for each order, the derivatives by name."""

    def derivatives(x):
        modes = {"forward": forward, "reverse": reverse}
        first = {name: mode(lambda t: formula(tfc, t)) for name, mode in modes.items()}
        second = {f"{outer} over {inner}": modes[outer](first[inner]) for outer in modes for inner in first}
        return [{name: function(x) for name, function in order.items()} for order in (first, second)]

    return derivatives


def assert_derivatives(found: list[dict], expected: np.ndarray, points: np.ndarray) -> None:
    """Wherever a derivative is representable, and those of lower order are."""
    info, faults = np.finfo(points.dtype), []
    # One rounding of the argument of exp costs as many ulp as that argument is large.
    tolerance = 2 * info.maxexp * float(info.eps)
    is_representable = np.logical_and.accumulate(abs(expected) < float(info.max) / 4)
    for order, wanted, counts in zip(found, expected[1:], is_representable[1:], strict=True):
        for name, derivative in order.items():
            actual = np.asarray(derivative)
            is_close = abs(actual - wanted) <= tolerance * abs(wanted) + 4 * float(info.tiny)
            wrong = np.flatnonzero(counts & ~is_close)[:3]
            faults += [f"{name} at {points[i]}: {actual[i]} for {wanted[i]}" for i in wrong]
    assert not faults, "\n".join(faults)
