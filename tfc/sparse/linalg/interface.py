"""The product with anything that stands for a matrix."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from tfc.frontend.core.attempts import as_written
from tfc.frontend.core.conversion import as_array
from tfc.ir.errors import Error, TracerError


def has_matvec(a: Any) -> bool:
    return hasattr(a, "shape") and hasattr(a, "matvec")


def as_matrix(a: Any) -> Any:
    return a if has_matvec(a) or hasattr(a, "tocsr") else as_array(a)._snapshot()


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
