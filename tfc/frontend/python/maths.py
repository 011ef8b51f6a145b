"""The modules `math` and `cmath`, for traced values. They give Python numbers, and raise where Python does."""

from __future__ import annotations

import cmath
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array, cast, check, weakened
from tfc.frontend.core.sizes import is_size
from tfc.frontend.functions.elementwise import stop_gradient_of, where
from tfc.frontend.numpy.protocols import call_named
from tfc.frontend.python.built_ins import as_number, to_integer
from tfc.frontend.python.tracedness import holds_traced
from tfc.ir.errors import ArgumentError, RangeError

_REAL, _COMPLEX = np.dtype(float), np.dtype(complex)
_SHARED = ("sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "sqrt", "log10", "isnan", "isinf", "isfinite")
_INVERSES = {f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
_ONLY_REAL = ("exp2", "expm1", "log2", "log1p", "cbrt", "copysign", "fmod", "nextafter", "erf", "erfc", "gamma")
_RENAMED = {"atan2": "arctan2", "fabs": "absolute", "pow": "power", "degrees": "rad2deg", "radians": "deg2rad"}
# They never raise.
_TOTAL = frozenset({"tanh", "atan", "asinh", "atan2", "fabs", "cbrt", "copysign", "nextafter", "erf", "erfc", "hypot"})
_TOTAL |= {"degrees", "radians", "isnan", "isinf", "isfinite", "phase"}
# Where these give an infinity, that is no overflow.
_WITH_POLES = frozenset({"log", "log2", "log10", "log1p", "atanh", "atan"})


def _named(name: str) -> Callable[..., Array]:
    return lambda *args: call_named(name, args, {})


def _require_defined(label: str, name: str, operands: list[Array], result: Array) -> None:
    given: list[Any]
    found: Any
    given, found = list(map(stop_gradient_of, operands)), stop_gradient_of(result)
    is_finite = functools.reduce(operator.and_, map(np.isfinite, given))
    has_nan = functools.reduce(operator.or_, map(np.isnan, given))
    is_lost, overflows = np.isnan(found) & ~has_nan, np.isinf(found) & is_finite
    at_pole = name in _WITH_POLES or (given[0] == 0 if name == "pow" else name in ("gamma", "lgamma") and given[0] <= 0)
    check(~(is_lost | (overflows & at_pole)), ArgumentError, f"math domain error, in {label}")
    if name not in _WITH_POLES and name not in ("sin", "cos", "sqrt", "asin", "acos"):
        check(~overflows, RangeError, f"math range error, in {label}")


def _of_numbers(module: Any, name: str, compute: Callable[..., Array]) -> Callable[..., Any]:
    original, label, is_real = getattr(module, name), f"{module.__name__}.{name}", module is math

    def apply(*args: Any) -> Any:
        if not holds_traced(args, sizes=True):
            return original(*args)
        operands = [
            cast(as_number(x, "biuf" if is_real else "biufc", label), _REAL if is_real else _COMPLEX) for x in args
        ]
        if name == "log" and len(args) == 2:
            return apply(args[0]) / apply(args[1])
        result = compute(*operands)
        if name not in _TOTAL or (not is_real and name == "atan"):
            _require_defined(label, name, operands, result)
        return weakened(result)

    return apply


def _rounding(name: str) -> Callable[[Any], Any]:
    def apply(x: Any, /) -> Any:
        if not holds_traced(x, sizes=True):
            return getattr(math, name)(x)
        is_whole = is_size(x) or as_array(x).dtype.kind != "f"
        return to_integer(x if is_whole else call_named(name, (x,), {}), f"math.{name}")

    return apply


def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    if not holds_traced((a, b, rel_tol, abs_tol)):
        return math.isclose(a, b, rel_tol=rel_tol, abs_tol=abs_tol)
    x, y = (cast(as_number(each, "biuf", "math.isclose"), _REAL) for each in (a, b))
    is_near = abs(x - y) <= np.maximum(rel_tol * np.maximum(abs(x), abs(y)), abs_tol)
    return weakened((x == y) | (is_near & np.isfinite(x) & np.isfinite(y)))


def _dist(p: Any, q: Any, /) -> Any:
    return (
        weakened(call_named("linalg.norm", (as_array(p, _REAL) - as_array(q, _REAL),), {}))
        if holds_traced((p, q))
        else math.dist(p, q)
    )


def _prod(items: Any, /, *, start: Any = 1) -> Any:
    is_long = isinstance(items, Array) and items.ndim and items._data is None
    return start * items.prod(0, dtype=np.result_type(items.dtype, 1)) if is_long else math.prod(items, start=start)


def _rect(r: Any, phi: Any, /) -> Any:
    if not holds_traced((r, phi)):
        return cmath.rect(r, phi)
    return weakened(as_array(r, _REAL) * np.exp(1j * as_array(phi, _REAL)))


_OF_BOTH = {name: name for name in (*_SHARED, "log")} | _INVERSES
_OF_REALS = _OF_BOTH | {name: name for name in _ONLY_REAL} | _RENAMED
MATHS: dict[Any, Callable[..., Any]] = {
    **{getattr(math, name): _of_numbers(math, name, _named(own)) for name, own in _OF_REALS.items()},
    **{
        getattr(cmath, name): _of_numbers(cmath, name, _named(own))
        for name, own in (_OF_BOTH | {"phase": "angle"}).items()
    },
    **{getattr(math, name): _rounding(name) for name in ("floor", "ceil", "trunc")},
    math.hypot: _of_numbers(math, "hypot", lambda *xs: functools.reduce(_named("hypot"), xs[1:], abs(xs[0]))),
    math.lgamma: _of_numbers(math, "lgamma", lambda x: where(x == -math.inf, math.inf, _named("gammaln")(x))),
    math.isclose: _isclose,
    math.dist: _dist,
    math.prod: _prod,
    cmath.rect: _rect,
}
