"""`LinearOperator`, whose shape may be symbolic and whose product may close over traced values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_array
from tfc.frontend.transforms.vmap import vmap
from tfc.ir.errors import ArgumentError, DTypeError
from tfc.sparse.linalg.interface import as_matrix, has_matvec, product_with
from tfc.sparse.linalg.operators import Space, as_operator


class LinearOperator:
    """A matrix of this `shape`, known by its product with a vector. `matvec` may close over traced values.

    The adjoint and the products with matrices follow from `matvec`, so the other functions are not used.
    """

    __array_ufunc__ = None  # So that a number of NumPy's leaves its product with this to `__rmul__`.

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

    def _product(self, x: Array, is_adjoint: bool = False) -> Array:
        own = as_operator("LinearOperator", self, dtype=x.dtype, square=False)
        apply, space = (own.apply_adjoint, own.range) if is_adjoint else (own.apply, own.domain)
        return apply(own.closure, space.flatten("the vector", x))

    def __matmul__(self, other: Any) -> Any:
        """With a vector, a matrix or another operator."""
        if has_matvec(other):
            inner = aslinearoperator(other)
            return self._with(inner, (self.shape[0], inner.shape[1]), lambda x: self @ (inner @ x))
        x = as_array(other)
        return vmap(self._product, 1, 1)(x) if x.ndim == 2 else self._product(x)

    dot = matmat = __call__ = __matmul__

    def rmatvec(self, y: Any) -> Any:
        return self.H @ y

    def __add__(self, other: Any) -> LinearOperator:
        if not has_matvec(other):
            return NotImplemented
        term = aslinearoperator(other)

        def total(x: Array) -> Array:
            own = self @ x
            return own + Space.of("LinearOperator", own).flatten("the product with the second term", term @ x)

        return self._with(term, self.shape, total)

    def __sub__(self, other: Any) -> LinearOperator:
        return self + -other

    def __mul__(self, other: Any) -> Any:
        """As in SciPy, anything but a number is multiplied as by `@`."""
        if has_matvec(other) or np.ndim(other):
            return self @ other
        return LinearOperator(self.shape, lambda x: other * (self @ x), dtype=self.dtype)

    def __rmul__(self, factor: Any) -> LinearOperator:
        return NotImplemented if np.ndim(factor) else self * factor

    def __neg__(self) -> LinearOperator:
        return self * -1

    @property
    def H(self) -> LinearOperator:
        return LinearOperator(self.shape[::-1], lambda y: self._product(y, is_adjoint=True), dtype=self.dtype)

    @property
    def T(self) -> LinearOperator:
        return LinearOperator(self.shape[::-1], lambda y: (self.H @ y.conj()).conj(), dtype=self.dtype)

    def _with(self, other: LinearOperator, shape: tuple[Any, Any], matvec: Callable[[Any], Any]) -> LinearOperator:
        known = [x.dtype for x in (self, other) if x.dtype is not None]
        return LinearOperator(shape, matvec, dtype=np.result_type(*known) if known else None)


def aslinearoperator(A: Any) -> LinearOperator:
    """The operator of a dense or sparse matrix, or of one of SciPy's."""
    if isinstance(A, LinearOperator):
        return A
    matrix = as_matrix(A)
    return LinearOperator(matrix.shape, product_with(matrix), dtype=matrix.dtype)
