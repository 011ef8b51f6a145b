"""Whatever a solver takes as an operator, as a map on flat vectors whose closure is an argument."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import as_written
from tfc.frontend.core.bind import bind
from tfc.frontend.core.conforming import conform, with_shape
from tfc.frontend.core.conversion import as_array, cast
from tfc.frontend.core.patterns import pattern_positions
from tfc.frontend.core.sizes import as_dim, as_size
from tfc.frontend.core.trace import guard
from tfc.frontend.functions.manipulation import concatenate
from tfc.frontend.rules.closures import Closure, Opened
from tfc.frontend.tracing.function import name_of
from tfc.frontend.tracing.retrying import in_an_attempt
from tfc.frontend.transforms.derivatives import linear_transpose
from tfc.frontend.transforms.tangents import zeros_of
from tfc.ir import dims, ops
from tfc.ir.dims import Dim, Shape
from tfc.ir.errors import ArgumentError, DTypeError, ShapeError
from tfc.ir.relations import equal
from tfc.ir.types import TensorType, is_inexact
from tfc.sparse.linalg.interface import as_matrix, product_with

Product = Callable[[Array], Array]


def _embedding(x: Any) -> Any:
    return (registration := pytrees.registration_of(type(x))) and registration.embed


def _can_embed(x: Any) -> bool:
    return _embedding(x) is not None


@dataclass(frozen=True)
class Space:
    """The vectors that are nested and shaped alike. A solver sees each as one array with one axis."""

    structure: pytrees.Structure
    shapes: tuple[Shape, ...]
    dtype: np.dtype

    @staticmethod
    def of(name: str, vector: Any) -> Space:
        leaves, structure = pytrees.flatten(vector)
        if not leaves:
            raise ArgumentError(f"{name} needs a vector that holds an array, not {vector!r}")
        if pattern_positions(structure):
            raise DTypeError(f"a vector of {name} cannot hold a sparse matrix or an ArrayList", "Use a list of arrays.")
        arrays = list(map(as_array, leaves))
        return Space(structure, tuple(x._type.shape for x in arrays), working_dtype(name, *(x.dtype for x in arrays)))

    @staticmethod
    def plain(size: Dim, dtype: np.dtype) -> Space:
        return Space(pytrees.flatten(0)[1], ((size,),), dtype)

    @property
    def size(self) -> Dim:
        """Slices clamp a size that may be negative, and a loop's carry would then change its size."""
        return dims.maximum(sum(math.prod(shape) for shape in self.shapes), 0)

    @property
    def type(self) -> TensorType:
        return TensorType(self.dtype, (self.size,))

    def embedded(self, vector: Any) -> Any:
        """With zeros for the parts of the space that it leaves out, as a symmetric tensor does with blocks."""
        given, nesting = pytrees.flatten_until(vector, _can_embed)
        if not any(map(_embedding, given)):
            return vector
        others, wanted = pytrees.flatten_until(self.unflatten(zeros_of(self.type)), _can_embed)
        if nesting != wanted or list(map(_embedding, given)) != list(map(_embedding, others)):
            return vector
        parts = [embed(x, like) if (embed := _embedding(like)) else x for x, like in zip(given, others)]
        return vector if any(part is None for part in parts) else nesting.unflatten(parts)

    def flatten(self, what: str, vector: Any) -> Array:
        """`what` names the vector in an error. The result has at least the dtype of the space."""
        if self.structure.is_leaf():
            leaves = [vector]
        else:
            try:
                leaves = self.structure.flatten_up_to(self.embedded(vector))
            except ValueError:
                found, wanted = map(pytrees.sketch, (pytrees.flatten(vector)[1], self.structure))
                raise ShapeError(f"{what} is nested as {found}, not as {wanted}") from None
        arrays = list(map(as_array, leaves))
        dtype, parts = np.result_type(self.dtype, *(x.dtype for x in arrays if is_inexact(x.dtype))), []
        for x, shape in zip(arrays, self.shapes):
            fitting = conform(x, shape, f"{what} holds {x._type} in the place of {TensorType(self.dtype, shape)}")
            parts.append(with_shape(cast(fitting, dtype), (math.prod(shape),)))
        return with_shape(concatenate(parts) if parts[1:] else parts[0], (self.size,))._snapshot()

    def unflatten(self, x: Array) -> Any:
        """The vectors along the last axis of `x`. Its other axes come first in each leaf."""
        leaves = []
        start: Dim = 0
        for shape in self.shapes:
            end = start + math.prod(shape)
            part = x[..., as_size(start) : as_size(end)] if self.shapes[1:] else x
            leaves.append(with_shape(part, (*x._type.shape[:-1], *shape))._snapshot())
            start = end
        return self.structure.unflatten(leaves)


@dataclass(frozen=True)
class Operator:
    """A linear map from `domain` to `range`, which have one dtype. It closes over nothing traced but `closure`."""

    domain: Space
    range: Space
    closure: list[Array]
    is_function: bool
    _opened: Opened

    @property
    def key(self) -> Hashable:
        return self._opened.key

    @property
    def dtype(self) -> np.dtype:
        return self.domain.dtype

    def apply(self, closure: Sequence[Array], x: Array) -> Array:
        """The product with a flat vector, for these values of the closure. Any further values are ignored."""
        return self._opened(closure, [x])[0]

    def apply_adjoint(self, closure: Sequence[Array], y: Array) -> Array:
        pull_back = linear_transpose(partial(self.apply, closure), zeros_of(self.domain.type))
        return pull_back(y)[0]

    def flatten(self, what: str, vector: Any) -> Array:
        """A vector of the domain. That of a matrix may be a column, as in SciPy."""
        return self.domain.flatten(what, vector if self.is_function else _without_column(as_array(vector)))


def working_dtype(name: str, *dtypes: Any) -> np.dtype:
    """As in SciPy, integers alone count as float64."""
    dtype = np.result_type(*dtypes)
    if dtype == np.float16:
        raise DTypeError(f"{name} does not take float16", "Convert the operand with .astype('float32').")
    return dtype if is_inexact(dtype) else np.dtype(np.float64)


def is_function(a: Any) -> bool:
    return callable(a) and not hasattr(a, "shape")


def as_operator(name: str, a: Any, vector: Any = None, *, dtype: Any = None, square: bool = True) -> Operator:
    """`a` is a dense or sparse matrix, a `LinearOperator`, or a function, whose domain is that of `vector`.

    The dtype is the one that holds `a`, `vector` and `dtype`. Unless it must be `square`, a function's result gives
    the range.
    """
    least = [] if dtype is None else [dtype]
    if is_function(a):
        if vector is None:
            raise ArgumentError(f"{name} cannot tell the shape on which a function acts", "Give it a vector, as v0.")
        space = Space.of(name, vector)
        domain = replace(space, dtype=working_dtype(name, space.dtype, *least))
        return _opened(name_of(a), a, domain, domain if square else None, is_function=True)
    matrix = as_matrix(a)
    if len(matrix.shape) != 2:
        raise ShapeError(f"{name} takes a matrix, and the shape of this one is {matrix.shape}", "Use tfc.vmap.")
    rows, columns = map(as_dim, matrix.shape)
    if square:
        guard(equal(rows, columns), f"{name} takes a square matrix, and this one is {rows} by {columns}")
    given = [matrix] if vector is None else [matrix, as_array(vector)]
    known = [x.dtype for x in given if getattr(x, "dtype", None) is not None]
    domain = Space.plain(columns, working_dtype(name, *(known + least or [np.float64])))
    if isinstance(matrix, Array):
        matrix = cast(matrix, domain.dtype)  # Once, and not for each product.
    product = product_with(matrix)
    image = domain if square else Space.plain(rows, domain.dtype)
    return _opened(name, lambda x: _without_column(as_array(product(x))), domain, image, is_function=False)


def _without_column(x: Array) -> Array:
    return x[:, 0] if x._type.shape[1:] == (1,) else x


def _opened(
    name: str, function: Callable[[Any], Any], domain: Space, image: Space | None, is_function: bool
) -> Operator:
    """If the product has a wider dtype than the vector, or more blocks, it is traced again for that."""
    closure, found = Closure(), list[Space]()

    def run(arguments: list[Array]) -> list[Array]:
        result = as_written(function)(domain.unflatten(arguments[0]))
        space = image or Space.of(name, result)
        if (whole := space.embedded(result)) is not result and pytrees.flatten(whole)[1] != space.structure:
            space = Space.of(name, whole)
        found.append(replace(space, dtype=domain.dtype))
        return [found[-1].flatten(f"the result of {name}", result)]

    opened = in_an_attempt(function, lambda: Opened(name, run, [domain.type], closure, is_repeated=True))
    if image is not None and found[-1].structure != image.structure:
        return _opened(name, function, found[-1], found[-1], is_function)
    if (dtype := opened.function.output_types[0].dtype) != domain.dtype:
        return _opened(name, function, replace(domain, dtype=dtype), image, is_function)
    return Operator(domain, found[-1], closure.arrays, is_function, opened)


def real_inner(x: Array, y: Array) -> Array:
    """The real part of `vdot(x, y)`. As a sum, it is fused with the step that makes its vectors."""
    return (x.real * y.real + x.imag * y.imag if x.dtype.kind == "c" else x * y).sum(-1)


def divided(x: Array, divisor: Array) -> Array:
    """By a real number. A complex division would square it."""
    return bind(ops.complex, x.real / divisor, x.imag / divisor) if x.dtype.kind == "c" else x / divisor
