"""Polynomials, as vectors of coefficients with the highest power first."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.broadcasting import common_shape
from tfc.frontend.core.conforming import conform
from tfc.frontend.core.conversion import ArrayLike, as_array, cast, check, result_type
from tfc.frontend.core.dispatch import numpy_function
from tfc.frontend.core.sizes import as_dim, as_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.creation import eye, iota, zeros
from tfc.frontend.functions.elementwise import where
from tfc.frontend.functions.manipulation import atleast_1d, concatenate, flip
from tfc.frontend.functions.padding import pad
from tfc.frontend.indexing.convolution import convolve
from tfc.frontend.transforms.loops import scan
from tfc.ir import dims
from tfc.ir.errors import ArgumentError, ShapeError
from tfc.ir.relations import at_most
from tfc.ir.types import INT64
from tfc.linalg import eigvals, inv, lstsq, norm


def _vector(name: str, a: ArrayLike) -> Array:
    if (x := as_array(a)).ndim != 1:
        raise ShapeError(f"{name} takes a vector, not {x._type}")
    return x


def _times(name: str, m: int) -> range:
    if m < 0:
        raise ArgumentError(f"the order of {name} is {m}, which is negative")
    return range(m)


@numpy_function
def polyval(p: ArrayLike, x: ArrayLike) -> Array:
    """The polynomial at `x`, by Horner's rule."""
    coefficients, points = as_array(p), as_array(x)
    if not coefficients.ndim:
        raise ShapeError(f"polyval takes a sequence of coefficients, not {coefficients._type}")
    value = zeros(common_shape([coefficients._type.shape[1:], points._type.shape]), result_type(coefficients, points))
    if not isinstance(coefficients.shape[0], int):
        return scan(
            lambda total, c: (conform(total * points + c, value._type.shape, "polyval: sizes differ"), None),
            value,
            coefficients,
        )[0]
    for coefficient in coefficients:
        value = value * points + coefficient
    return value


def _aligned(name: str, a1: ArrayLike, a2: ArrayLike) -> list[Array]:
    pair = [_vector(name, atleast_1d(each)) for each in (a1, a2)]
    length = dims.maximum(*(x._type.size for x in pair))
    return [pad(x, (as_size(length - x._type.size), 0)) for x in pair]


@numpy_function
def polyadd(a1: ArrayLike, a2: ArrayLike) -> Array:
    """The sum of two polynomials."""
    x, y = _aligned("polyadd", a1, a2)
    return x + y


@numpy_function
def polysub(a1: ArrayLike, a2: ArrayLike) -> Array:
    """The difference of two polynomials."""
    x, y = _aligned("polysub", a1, a2)
    return x - y


@numpy_function
def polymul(a1: ArrayLike, a2: ArrayLike) -> Array:
    """The product of two polynomials. Leading zeros are kept, since they have derivatives."""
    return convolve(a1, a2)


@numpy_function
def polyder(p: ArrayLike, m: int = 1) -> Array:
    """The `m`-th derivative."""
    x = _vector("polyder", p)
    for _ in _times("polyder", m):
        x = x[:-1] * flip(iota(x[:-1].size) + 1)
    return x


@numpy_function
def polyint(p: ArrayLike, m: int = 1, k: ArrayLike = None) -> Array:
    """The `m`-th antiderivative. `k` is the constant of every integration, or of each."""
    x, constants = _vector("polyint", p), _vector("polyint", atleast_1d(0.0 if k is None else k))
    for i in _times("polyint", m):
        x = concatenate([x / flip(iota(x.size) + 1), constants[0 if len(constants) == 1 else i][None]])
    return x


@numpy_function
def vander(x: ArrayLike, N: Any = None, increasing: bool = False) -> Array:
    """The powers of `x` from `N - 1` down to 0, as columns."""
    points = _vector("vander", x)
    points = cast(points, result_type(points, INT64))
    powers = where(iota(points.size if N is None else N) == 0, 1, points[:, None]).cumprod(1)
    return powers if increasing else flip(powers, 1)


@numpy_function
def polyfit(
    x: ArrayLike, y: ArrayLike, deg: Any, rcond: Any = None, full: bool = False, w: ArrayLike = None, cov: Any = False
) -> Any:
    """The polynomial of degree `deg` that fits the points best, with each residual multiplied by `w`."""
    points, values = _vector("polyfit", x) + 0.0, as_array(y) + 0.0
    guard(at_most(0, as_dim(deg)), f"the degree {deg} is negative", error=ArgumentError)
    guard(at_most(1, points._type.size), "polyfit needs at least one point")
    powers, trailing = vander(points, deg + 1), (..., *[None] * (values.ndim - 1))
    if w is not None:
        weights = conform(as_array(w), points._type.shape, "polyfit needs one weight for each point")
        powers, values = powers * weights[:, None], cast(values * weights[trailing], result_type(values, weights))
    rcond = as_array(points.size * float(np.finfo(points.dtype).eps)) if rcond is None else rcond
    scales = norm(powers, axis=0)  # Columns of length 1 make the problem better conditioned.
    powers = powers / scales
    solution, *report = lstsq(powers, values, rcond)
    coefficients = solution / scales[trailing]
    if full or not cov:
        return (coefficients, *report, rcond) if full else coefficients
    covariance = (inv(powers.T @ powers) / (scales[:, None] * scales))[trailing]
    if cov == "unscaled":
        return coefficients, covariance
    guard(at_most(as_dim(deg) + 2, points._type.size), "a scaled covariance needs more points than coefficients")
    residuals = conform(report[0], values._type.shape[1:] or (1,), "polyfit: the fit has no unique solution")
    return coefficients, covariance * (residuals / (points.size - deg - 1))


@numpy_function
def roots(p: ArrayLike) -> Array:
    """The zeros, as the eigenvalues of the companion matrix. They are complex, whatever their values."""
    x = _vector("roots", atleast_1d(p))
    check((x[:1] != 0).all(), ArgumentError, "the leading coefficient is 0", 'Pass tfc.trim_zeros(p, "f").')
    top = -x[1:] / x[:1].sum()
    return eigvals(where(iota(top.size)[:, None] == 0, top, eye(top.size, k=-1, dtype=top.dtype)))
