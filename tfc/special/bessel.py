"""Bessel functions of real numbers."""

from __future__ import annotations

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.conversion import ArrayLike
from tfc.frontend.core.dispatch import numpy_function
from tfc.ir import ops
from tfc.special.operands import apply, in_double


@numpy_function
def i0(x: ArrayLike) -> Array:
    """The modified Bessel function of the first kind, of order 0."""
    return apply(ops.i0, x)


@numpy_function
def i1(x: ArrayLike) -> Array:
    """The modified Bessel function of the first kind, of order 1."""
    return apply(ops.i1, x)


@numpy_function
def i0e(x: ArrayLike) -> Array:
    """`i0(x) * exp(-abs(x))`, without its overflow."""
    # The op has the derivatives from the right at 0. With `abs`, its kink follows the convention of all others.
    return in_double("i0e", lambda x: bind(ops.i0e, abs(x)), x)


@numpy_function
def i1e(x: ArrayLike) -> Array:
    """`i1(x) * exp(-abs(x))`, without its overflow."""
    return apply(ops.i1e, x)


@numpy_function
def j0(x: ArrayLike) -> Array:
    """The Bessel function of the first kind, of order 0."""
    return apply(ops.j0, x)


@numpy_function
def j1(x: ArrayLike) -> Array:
    """The Bessel function of the first kind, of order 1."""
    return apply(ops.j1, x)
