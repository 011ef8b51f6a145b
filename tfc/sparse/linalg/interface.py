"""`LinearOperator`, and the product with anything else that stands for a matrix."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from tfc.frontend.core.attempts import as_written
from tfc.ir.errors import ArgumentError, DTypeError, Error, TracerError


class LinearOperator:
    """A matrix of this `shape`, known by its product with a vector. `matvec` may close over traced values.

    The adjoint and the products with matrices follow from `matvec`, so the other functions are not used.
    """

    def __init__(
        self,
        shape: tuple[Any, Any],
        matvec: Callable[[Any], Any],
        rmatvec: Any = None,
        matmat: Any = None,
        dtype: Any = None,
        rmatmat: Any = None,
    ) -> None:
        if not isinstance(shape, tuple | list) or len(shape) != 2:
            raise ArgumentError(f"the shape of a LinearOperator is {shape!r}, not a pair of sizes")
        if not callable(matvec):
            raise DTypeError(f"LinearOperator needs a function where it was given a {type(matvec).__name__}")
        self.shape, self.matvec, self.dtype = tuple(shape), matvec, None if dtype is None else np.dtype(dtype)


def has_matvec(a: Any) -> bool:
    return hasattr(a, "shape") and hasattr(a, "matvec")


def product_with(a: Any) -> Callable[[Any], Any]:
    """SciPy's `matvec` turns its vector into NumPy's, so its operators are taken apart."""
    if not has_matvec(a):
        return partial(operator.matmul, a)
    if not hasattr(a, "_matvec"):
        return as_written(a.matvec)
    match type(a).__name__, getattr(a, "args", ()):
        case "MatrixLinearOperator" | "_AdjointMatrixOperator", _:
            return product_with(a.A)
        case "_SumLinearOperator", (first, second):
            return lambda x: product_with(first)(x) + product_with(second)(x)
        case "_ProductLinearOperator", (first, second):
            return lambda x: product_with(first)(product_with(second)(x))
        case "_ScaledLinearOperator", (inner, factor):
            return lambda x: factor * product_with(inner)(x)
        case "_PowerLinearOperator", (inner, power):
            return lambda x: reduce(lambda y, _: product_with(inner)(y), range(power), x)
        case "_TransposedLinearOperator", (inner,):
            return lambda x: product_with(inner.H)(x.conj()).conj()
    return partial(_traced, as_written(getattr(a, "_CustomLinearOperator__matvec_impl", a._matvec)))


def _traced(matvec: Callable[[Any], Any], x: Any) -> Any:
    try:
        return matvec(x)
    except TypeError as error:
        # Compiled extensions, such as SuperLU's, name the class that they refuse.
        if isinstance(error, Error) or type(x).__name__ not in str(error):
            raise
        hint = "Write it with NumPy's or tfc's functions, or as a tfc.ExtensionOp."
        raise TracerError(f"the matvec of a LinearOperator cannot be traced: {error}", hint) from None
