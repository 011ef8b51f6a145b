"""Sparse matrices with compressed rows or columns, after SciPy's."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.axes import as_axis
from tfc.frontend.core.bind import identity_of
from tfc.frontend.core.broadcasting import stretch
from tfc.frontend.core.conversion import ArrayLike, DTypeLike, as_array, as_operand, result_type
from tfc.frontend.core.dispatch import is_array_like
from tfc.frontend.core.patterns import Pattern
from tfc.frontend.core.sizes import as_dim, as_size
from tfc.frontend.core.sparsity import SciPy, is_scipy_class, is_scipy_operator_asking
from tfc.frontend.core.static import KeyedByIdentity
from tfc.frontend.core.trace import current_trace
from tfc.frontend.functions.creation import full, zeros
from tfc.frontend.functions.elementwise import where
from tfc.frontend.mutation.results import as_new
from tfc.ir import dims
from tfc.ir.errors import ArgumentError, DTypeError, TracerError, UnsupportedError
from tfc.ir.types import is_inexact
from tfc.sparse.constructors import Sides, as_sides, require_sides, rows_from
from tfc.sparse.conversion import borrowed_parts, copied
from tfc.sparse.entries import Entries, Rows, compressed, elements_at, joined, product_of
from tfc.sparse.products import multiplied

_DENSE_HINT = "Use .toarray() for a dense matrix, or .data for the stored values."


def issparse(x: object) -> bool:
    """Whether `x` is a sparse matrix, of tfc or of SciPy."""
    return isinstance(x, Compressed) or is_scipy_class(type(x))


def _own(matrix: Any) -> Compressed:
    return matrix if isinstance(matrix, Compressed) else as_constant(matrix)


def _with_any_operand(method: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """The method gets tfc's sparse matrix, an array or a number."""

    @functools.wraps(method)
    def apply(self: Compressed, other: Any) -> Any:
        if issparse(other):
            return method(self, _own(other))
        return method(self, as_operand(other)) if is_array_like(other) else NotImplemented

    return apply


class Compressed(KeyedByIdentity):
    """What the two formats share. A matrix by columns holds the rows of its transpose."""

    format: ClassVar[str]
    ndim = 2
    # NumPy's operators then hand over.
    __array_ufunc__ = None
    # A trace that reaches the matrix is redone when these change.
    watched = ("_parts", "_terms")

    # Its values and their pattern. A sum in a trace has none at first: a product needs only its `_terms`.
    _parts: tuple[Any, Pattern] | None = None
    _terms: tuple[Compressed, ...] = ()
    _summed_in: Any = None
    # Whether it stands for one of SciPy's `spmatrix` classes, whose `*` and `**` are those of matrices.
    _is_matrix = False

    def __init__(self, arg1: Any, shape: Any = None, dtype: DTypeLike = None, copy: bool = False) -> None:
        sides = None if shape is None else as_sides(shape)
        if issparse(arg1):
            source = _own(arg1)._as(type(self))
            data, pattern = source._stored()
        else:
            rows = rows_from(arg1, sides, self.format == "csc")
            data, pattern = rows.data, _copy_of(rows.pattern)
        data = as_array(data, dtype)
        self._parts = (as_new(data), _copy_of(pattern)) if copy else (data, pattern)
        if sides is not None:
            require_sides(self._sides, sides, f"a sparse matrix of the shape {self._sides} is given the shape {sides}")

    @classmethod
    def _of(cls, data: Any, pattern: Pattern, is_matrix: bool) -> Self:
        """The parts may be anything, as the leaves of a pytree are."""
        matrix = object.__new__(cls)
        matrix._parts, matrix._is_matrix = (data, pattern), is_matrix
        return matrix

    @classmethod
    def _of_terms(cls, terms: tuple[Compressed, ...], is_matrix: bool) -> Self:
        matrix = object.__new__(cls)
        matrix._terms, matrix._summed_in, matrix._is_matrix = terms, current_trace(), is_matrix
        if current_trace() is None:
            matrix._stored()
        return matrix

    @classmethod
    def _of_entries(cls, entries: Entries, shape: Sides, is_matrix: bool) -> Self:
        rows = compressed(entries.transposed(), shape[::-1]) if cls.format == "csc" else compressed(entries, shape)
        return cls._of(rows.data, rows.pattern, is_matrix)

    def _stored(self) -> tuple[Any, Pattern]:
        if self._parts is not None:
            return self._parts
        data, pattern = self._canonical()._stored()
        if current_trace() in (self._summed_in, None):
            self._parts, self._terms, self._summed_in = (data, pattern), (), None
        else:  # They end with this inner trace, and a write to them would be lost.
            data.setflags(write=False)
        return data, pattern

    def _rows(self) -> Rows:
        return Rows.of(*self._stored())

    def _entries(self) -> Entries:
        if self._terms:
            return joined([term._entries() for term in self._terms])
        entries = self._rows().entries()
        return entries.transposed() if self.format == "csc" else entries

    def _canonical(self) -> Self:
        return self._of_entries(self._entries(), self._sides, self._is_matrix)

    def _as(self, cls: type[Compressed]) -> Any:
        return self if type(self) is cls else cls._of_entries(self._entries(), self._sides, self._is_matrix)

    def _with_data(self, data: Array) -> Self:
        return self._of(as_new(data), _copy_of(self._stored()[1]), self._is_matrix)

    def _mapped(self, linear: Callable[[Array], Array]) -> Self:
        if self._terms:
            return self._of_terms(tuple(term._mapped(linear) for term in self._terms), self._is_matrix)
        return self._with_data(linear(as_array(self.data)))

    @property
    def data(self) -> Any:
        return self._stored()[0]

    @data.setter
    def data(self, values: ArrayLike) -> None:
        pattern = self._stored()[1]
        self._parts, self._terms = (as_array(values), pattern), ()

    @property
    def indices(self) -> Any:
        return self._stored()[1].indices

    @property
    def indptr(self) -> Any:
        return self._stored()[1].indptr

    @property
    def _sides(self) -> Sides:
        if self._terms:
            return self._terms[0]._sides
        _, indptr, extent = self._stored()[1]
        sides = as_dim(indptr.shape[-1]) - 1, as_dim(extent.shape[-2])
        return sides[::-1] if self.format == "csc" else sides

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(map(as_size, self._sides))

    @property
    def nnz(self) -> Any:
        """The number of stored values."""
        return self.data.shape[-1]

    size = nnz

    @property
    def dtype(self) -> np.dtype:
        return (self._terms[0] if self._terms else self.data).dtype

    def __repr__(self) -> str:
        if not self._terms and not all(hasattr(x, "shape") for x in (self.data, *self._stored()[1])):
            return f"{type(self).__name__}({self.data!r})"
        content = f"a sum of {len(self._terms)}" if self._terms else f"{self.nnz} stored values"
        return f"<{type(self).__name__} of {self.dtype}, shape {self._sides}, {content}>"

    def transpose(self) -> Compressed:
        """It shares the parts, and has the other format."""
        other = csr_array if self.format == "csc" else csc_array
        if self._terms:
            return other._of_terms(tuple(term.T.copy() for term in self._terms), self._is_matrix)
        return other._of(*self._stored(), self._is_matrix)

    T = mT = property(transpose)

    def conj(self) -> Self:
        return self._mapped(lambda x: x.conj())

    conjugate = conj

    @property
    def real(self) -> Self:
        return self._mapped(lambda x: x.real)

    @property
    def imag(self) -> Self:
        return self._mapped(lambda x: x.imag)

    def copy(self) -> Self:
        return self._mapped(lambda x: x)

    def astype(self, dtype: DTypeLike) -> Self:
        if self._terms and not (is_inexact(self.dtype) and np.can_cast(self.dtype, dtype)):
            return self._elementwise(lambda x: x.astype(dtype))
        return self._mapped(lambda x: x.astype(dtype))

    def _elementwise(self, function: Callable[[Array], Array]) -> Self:
        """It is not linear, so entries at one place are added first."""
        merged = self._canonical()
        return merged._with_data(function(merged.data))

    def __abs__(self) -> Self:
        return self._elementwise(abs)

    def power(self, n: Any) -> Self:
        """Of each element."""
        if not isinstance(n, int | float | np.integer | np.floating) or n <= 0:
            raise UnsupportedError(f"a sparse matrix takes a positive number as its exponent, not {n!r}", _DENSE_HINT)
        return self._elementwise(lambda x: x**n)

    def __pow__(self, n: Any) -> Compressed:
        if not self._is_matrix:
            return self.power(n)
        if not isinstance(n, int | np.integer) or n < 1:
            raise UnsupportedError(f"the power of an spmatrix takes a positive integer, not {n!r}", _DENSE_HINT)
        require_sides(self._sides, self._sides[::-1], f"a sparse matrix of the shape {self._sides} has no power")
        return functools.reduce(operator.matmul, [self] * (n - 1), self.copy())

    def tocsr(self) -> csr_array:
        return self._as(csr_array)

    def tocsc(self) -> csc_array:
        return self._as(csc_array)

    def asformat(self, format: str | None) -> Compressed:
        return self.tocsr() if format == "csr" else in_format(self, format)

    def toarray(self) -> Array:
        values, rows, columns = self._entries()
        return zeros(self.shape, self.dtype).at[rows, columns].add(values, mode="drop")

    def todense(self) -> Array:
        if self._is_matrix:
            raise UnsupportedError("todense of an spmatrix is an np.matrix, whose * tfc's arrays lack", _DENSE_HINT)
        return self.toarray()

    def to_scipy(self) -> Any:
        """A copy in SciPy's class of the same format."""
        import scipy.sparse

        self._rows().entries()  # SciPy would trust the indices.
        form = getattr(scipy.sparse, f"{self.format}_{'matrix' if self._is_matrix else 'array'}")
        return form(tuple(np.array(x) for x in (self.data, self.indices, self.indptr)), shape=self.shape)

    def diagonal(self, k: int = 0) -> Array:
        (values, rows, columns), (height, width), k = self._entries(), self._sides, operator.index(k)
        length = as_size(dims.maximum(dims.minimum(height + min(k, 0), width - max(k, 0)), 0))
        places = where(columns - rows == k, rows + min(k, 0), length)
        return zeros(length, self.dtype).at[places].add(values, mode="drop")

    def trace(self, offset: int = 0) -> Array:
        return self.diagonal(offset).sum()

    def sum(self, axis: int | None = None) -> Array:
        dtype = zeros(0, self.dtype).sum().dtype
        if axis is None:
            return (self @ full(self.shape[1], 1, dtype)).sum()
        if self._is_matrix:
            hint = "Pass it as scipy.sparse.csr_array(matrix), whose sums are vectors."
            raise UnsupportedError("the sum of an spmatrix along an axis is an np.matrix, which tfc lacks", hint)
        matrix = self if as_axis(axis, 2) else self.T
        return matrix @ full(matrix.shape[1], 1, dtype)

    def mean(self, axis: int | None = None) -> Array:
        return self.sum(axis) / (self.shape[0] * self.shape[1] if axis is None else self.shape[as_axis(axis, 2)])

    def _product(self, x: Array, on_the_left: bool) -> Array:
        if self._terms:
            return functools.reduce(operator.add, (term._product(x, on_the_left) for term in self._terms))
        return as_new(multiplied(self._rows(), self.format == "csc", x, on_the_left))

    @_with_any_operand
    def __matmul__(self, other: Any) -> Any:
        if not isinstance(other, Compressed):
            return self._product(as_array(other), on_the_left=False)
        (rows, inner), (summed, columns) = self._sides, other._sides
        message = f"matmul: sparse matrices of the shapes {self._sides} and {other._sides} do not match"
        require_sides((rows, inner), (rows, summed), message)
        return self._of_entries(product_of(self._entries(), other.tocsr()._rows()), (rows, columns), self._is_matrix)

    @_with_any_operand
    def __rmatmul__(self, other: Any) -> Any:
        return other @ self if isinstance(other, Compressed) else self._product(as_array(other), on_the_left=True)

    def dot(self, other: Any) -> Any:
        return self * other if _is_scalar(other) else self @ other

    def multiply(self, other: Any) -> Self:
        """Element by element: with a scalar, a sparse matrix of its shape, or a dense array that broadcasts to it."""
        if issparse(other):
            other = _own(other)
            message = f"sparse matrices of the shapes {self._sides} and {other._sides} cannot be multiplied"
            require_sides(other._sides, self._sides, message)
            return self._with_data(self.data * elements_at(other._entries(), *self._places(), self._sides))
        if _is_scalar(factor := as_operand(other)):
            return self._mapped(lambda x: x * factor)
        return self._with_data(self.data * self._at_entries(as_array(factor)))

    def _at_entries(self, dense: Array) -> Array:
        message = f"{dense._type} does not broadcast to a sparse matrix of the shape {self._sides}"
        return stretch(dense, self._sides, message).at[self._places()].get(mode="clip")

    def _places(self) -> tuple[Array, Array]:
        """The row and the column of each stored value."""
        _, major, minor = self._rows().entries()
        return (minor, major) if self.format == "csc" else (major, minor)

    @_with_any_operand
    def __mul__(self, other: Any) -> Any:
        return self @ other if self._is_matrix and not _is_scalar(other) else self.multiply(other)

    @_with_any_operand
    def __rmul__(self, other: Any) -> Any:
        if isinstance(other, Compressed):
            return other * self
        return other @ self if self._is_matrix and not _is_scalar(other) else self.multiply(other)

    @_with_any_operand
    def __truediv__(self, other: Any) -> Self:
        if isinstance(other, Compressed):
            raise UnsupportedError("the quotient of two sparse matrices is not sparse", _DENSE_HINT)
        if _is_scalar(other):
            return self._mapped(lambda x: x / other)
        return self._with_data(self.data / self._at_entries(other))

    def __imul__(self, other: Any) -> Any:
        return self._scaled_in_place(operator.imul, other)

    def __itruediv__(self, other: Any) -> Any:
        return self._scaled_in_place(operator.itruediv, other)

    def _scaled_in_place(self, scale: Callable[[Any, Any], Any], factor: Any) -> Any:
        """As in SciPy, only a scalar changes the matrix itself."""
        if not is_array_like(factor) or not _is_scalar(factor):
            return NotImplemented
        for term in self._terms or [self]:
            scale(term.data, factor)
        return self

    def __neg__(self) -> Self:
        return self._mapped(operator.neg)

    @_with_any_operand
    def __add__(self, other: Any) -> Any:
        if not isinstance(other, Compressed):
            if not _is_scalar(other):
                return self.toarray() + other
            if type(other) in (int, float) and other == 0:  # Python's `sum` starts there.
                return self.copy()
            raise UnsupportedError("the sum of a sparse matrix and a scalar is not sparse", _DENSE_HINT)
        message = f"sparse matrices of the shapes {self._sides} and {other._sides} cannot be added"
        require_sides(other._sides, self._sides, message)
        if self._has_pattern_of(other):
            return self._with_data(self._rows().data + other._rows().data)
        dtype = result_type(self.dtype, other.dtype)
        sides = self.astype(dtype), other.astype(dtype)
        return self._of_terms(tuple(term for side in sides for term in side._terms or [side]), self._is_matrix)

    @_with_any_operand
    def __radd__(self, other: Any) -> Any:
        return other + self if isinstance(other, Compressed) else self + other

    @_with_any_operand
    def __sub__(self, other: Any) -> Any:
        return self + -other.astype(result_type(self.dtype, other.dtype)) if hasattr(other, "dtype") else self + -other

    @_with_any_operand
    def __rsub__(self, other: Any) -> Any:
        return other - self if isinstance(other, Compressed) else -(self - other)

    def _has_pattern_of(self, other: Compressed) -> bool:
        """As far as is known now."""
        if self._terms or other._terms or self.format != other.format:
            return False
        pairs: list[Any] = [(as_array(a), as_array(b)) for a, b in zip(self._stored()[1][:2], other._stored()[1][:2])]
        return all(
            identity_of(a) == identity_of(b) or (a._data is not None and np.array_equal(a._data, b._data))
            for a, b in pairs
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if is_scipy_operator_asking(sys._getframe().f_back):
            return np.empty((), object)
        error = DTypeError if current_trace() is None else TracerError
        raise error(f"a dense array is needed, not tfc's {type(self).__name__}", "Use .toarray(), @ or .to_scipy().")

    def __getitem__(self, key: Any) -> Any:
        raise UnsupportedError("tfc does not index sparse matrices", _DENSE_HINT)

    def __bool__(self) -> bool:
        raise ArgumentError("a sparse matrix is neither true nor false", _DENSE_HINT)

    def __eq__(self, other: object) -> Any:
        if issparse(other) or is_array_like(other):
            raise UnsupportedError("tfc does not compare sparse matrices", _DENSE_HINT)
        return NotImplemented

    __hash__ = object.__hash__


def _copy_of(pattern: Pattern) -> Pattern:
    return Pattern(*(as_new(as_array(x)) for x in pattern))


def _is_scalar(x: Any) -> bool:
    return not issparse(x) and getattr(as_operand(x), "ndim", 0) == 0


class csr_array(Compressed):
    """A sparse matrix by rows, from a matrix, `(data, indices, indptr)`, `(data, (rows, columns))` or a shape."""

    format = "csr"


class csc_array(Compressed):
    """A sparse matrix by columns, such as the transpose of a `csr_array` is."""

    format = "csc"


def as_sparse(matrix: Any) -> Compressed:
    """Of a sparse or a dense matrix."""
    return matrix if isinstance(matrix, Compressed) else csr_array(matrix)


def in_format(matrix: Compressed, format: str | None) -> Compressed:
    """Rows stand for any format but columns."""
    if format not in (None, "csr", "csc", "coo", "bsr", "dia", "lil", "dok"):
        raise ArgumentError(f"the format is {format!r}", 'Use "csr" or "csc".')
    return matrix.tocsc() if format == "csc" else matrix


def is_spmatrix(matrix: Any) -> bool:
    """Of a sparse matrix: whether its `*` is the product of matrices."""
    if isinstance(matrix, Compressed):
        return matrix._is_matrix
    return isinstance(matrix, sys.modules["scipy.sparse"].spmatrix)


def as_argument(matrix: Any) -> csr_array:
    return csr_array._of(*borrowed_parts(matrix), is_spmatrix(matrix))


def as_constant(matrix: Any) -> Compressed:
    """Rows make the faster product, but only compiled code repays a conversion to them."""
    trace = current_trace()
    keeps_columns = matrix.format == "csc" and not (trace and trace.is_staged and type(matrix.data) is np.ndarray)
    data, pattern = borrowed_parts(matrix, keeps_columns)
    cls = csc_array if keeps_columns else csr_array
    return cls._of(copied(data), Pattern(*map(copied, pattern)), is_spmatrix(matrix))


SciPy.as_argument, SciPy.as_constant, SciPy.own_class = as_argument, as_constant, Compressed
