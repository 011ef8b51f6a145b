"""Some singular values and vectors of an operator, from the eigenvectors of its product with its adjoint."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind
from tfc.frontend.core.conversion import as_array, check
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_size
from tfc.frontend.core.trace import decided
from tfc.frontend.functions.creation import zeros
from tfc.frontend.functions.elementwise import where
from tfc.frontend.functions.manipulation import flip, window
from tfc.frontend.rules.closures import in_one_call
from tfc.frontend.transforms.branches import cond
from tfc.frontend.transforms.derivatives import stop_gradient
from tfc.ir import dims, ops
from tfc.ir.dims import Dim
from tfc.ir.errors import ArgumentError, ConvergenceError
from tfc.ir.relations import at_most
from tfc.linalg.singular import svd, svdvals
from tfc.sparse.linalg.eigenproblems import Options, as_columns, phases_of, require_among
from tfc.sparse.linalg.hermitian import hermitian_subspace
from tfc.sparse.linalg.krylov_schur import noise
from tfc.sparse.linalg.minres import minres
from tfc.sparse.linalg.operators import Operator, Space, as_operator
from tfc.sparse.linalg.subspaces import Eigenproblem, Found, each_row


def _resized(x: Array, size: Dim) -> Array:
    """Cut or padded along its last axis, which changes nothing where the result is used."""
    *others, own = x._type.shape
    if own == size:
        return x
    common = window(x, len(others), 0, dims.minimum(own, size))
    return bind(ops.pad, common, zeros((), x.dtype), starts=(0,) * x.ndim, strides=(1,) * x.ndim, shape=(*others, size))


def _plain(size: Dim) -> Dim:
    """A symbol stands for a size too intricate to be proved not negative, since slices would clamp that."""
    return size if dims.is_nonnegative(size) else measure(as_array(as_size(size)))


class _Tall:
    """The operator, or its adjoint if it has fewer rows than columns. Symbolic sizes decide that as it runs."""

    def __init__(self, operator: Operator) -> None:
        self.operator, self.rows, self.columns = operator, operator.range.size, operator.domain.size
        self.short, self.long = (_plain(pick(self.rows, self.columns)) for pick in (dims.minimum, dims.maximum))

    def either(self, if_tall: Any, if_wide: Any) -> Any:
        if (is_tall := decided(at_most(self.columns, self.rows))) is not None:
            return if_tall() if is_tall else if_wide()
        return cond(as_array(as_size(self.rows - self.columns)) >= 0, if_tall, if_wide)

    def _product(self, is_adjoint: bool, closure: Sequence[Array], x: Array) -> Array:
        size = self.short if is_adjoint else self.long
        ways = (
            lambda: _resized(self.operator.apply(closure, _resized(x, self.columns)), size),
            lambda: _resized(self.operator.apply_adjoint(closure, _resized(x, self.rows)), size),
        )
        return self.either(*(ways[::-1] if is_adjoint else ways))

    def images(self, closure: Sequence[Array], rows: Array) -> Array:
        """There are never more than each is long. With that in their shape, an SVD's small factors have fixed sizes."""
        images = each_row(partial(self._product, False, closure), rows)
        return _resized(images, dims.maximum(self.long, rows._type.shape[0]))

    def closure_with_unit(self) -> list[Array]:
        """A last value is about the inverse of the operator's norm, whose square may leave the range of floats."""
        closure, probe = self.operator.closure, noise(self.operator.domain.type, 0)
        peak = abs(self.operator.apply(stop_gradient(closure), probe)).max(initial=0)
        return [*closure, 1 / where(peak >= np.finfo(peak.dtype).tiny, peak, 1)]

    def gram(self, closure: Sequence[Array], x: Array) -> Array:
        """In the unit that ends the closure."""
        return closure[-1] * self._product(True, closure, closure[-1] * self._product(False, closure, x))

    def start(self, v0: Any) -> Array:
        """That of a matrix is as long as its shorter side, as in SciPy. That of a function is in its domain."""
        operator = self.operator
        if not operator.is_function:
            return Space.plain(self.short, operator.dtype).flatten("v0", v0)
        x = operator.flatten("v0", v0)
        return self.either(
            lambda: _resized(x, self.short), lambda: _resized(operator.apply(operator.closure, x), self.short)
        )

    def sides(self, long: Array, short: Array) -> tuple[Array, Array]:
        """The left and the right vectors of the operator itself."""
        return self.either(
            lambda: (_resized(long, self.rows), _resized(short, self.columns)),
            lambda: (_resized(short, self.rows), _resized(long, self.columns)),
        )


def _require_long_vectors(tall: _Tall, wanted: bool | str, values: Array, found: Found) -> None:
    """They are the images of the short ones. For a value near 0, those are rounding errors along the large values."""
    is_unwanted = tall.either(lambda: as_array(wanted == "vh"), lambda: as_array(wanted == "u"))
    is_resolved = values.min() ** 2 > float(np.finfo(values.dtype).eps) * found.scale
    message = "the solve of svds found a value so near 0 that it has its vector only on the shorter side"
    hint = 'Pass return_singular_vectors="vh", or "u" if there are fewer rows than columns.'
    check(is_resolved | is_unwanted, ConvergenceError, message, hint)


def svds(
    A: Any,
    k: Any = 6,
    ncv: Any = None,
    tol: Any = 0,
    which: str = "LM",
    v0: Any = None,
    maxiter: Any = None,
    return_singular_vectors: bool | str = True,
    solver: str = "arpack",
    rng: Any = None,
    options: Any = None,
    *,
    random_state: Any = None,
) -> Any:
    """`u, s, vh` for the `k` largest or smallest singular values of a matrix or a function, with `s` ascending.

    For a function, `v0` gives the shape of its argument. The derivative is that of the solution.
    """
    require_among("svds", "which", which, ("LM", "SM"))
    require_among("svds", "return_singular_vectors", return_singular_vectors, (True, False, "u", "vh"))
    require_among("svds", "solver", solver, ("arpack", "lobpcg", "propack"))
    if options:
        raise ArgumentError(f"svds has no options, and was given {options!r}")
    operator = as_operator("svds", A, v0, square=False)
    tall, is_largest = _Tall(operator), which == "LM"
    closure = tall.closure_with_unit()
    given = Options("svds", Space.plain(tall.short, operator.dtype).type, k, ncv, maxiter, tol)
    given.tolerance = given.tolerance**2  # As in SciPy, since the values are squared.
    start = None if v0 is None else tall.start(v0)
    problem = Eigenproblem("svds", operator.key, tall.gram, (tall.gram, tall.gram), minres, True)

    def values(closure: Sequence[Array], basis: Array) -> Array:
        return flip(svdvals(tall.images(closure, basis)))

    def solve(closure: list[Array]) -> Array:
        fixed = stop_gradient(closure)
        found = hermitian_subspace(given, partial(tall.gram, fixed), start, "LA" if is_largest else "SA", is_largest)
        if return_singular_vectors:
            if not is_largest:
                _require_long_vectors(tall, return_singular_vectors, values(fixed, found.basis) * fixed[-1], found)
            return problem.basis(closure, found)
        return problem.stationary("values", values, values(fixed, found.basis), closure, found)

    if not return_singular_vectors:
        return in_one_call("svds", solve, closure)
    basis = in_one_call("svds", solve, closure)
    long, s, turn = svd(tall.images(closure, basis).T, full_matrices=False)
    left, right = tall.sides(flip(long.T, 0), flip(turn.conj() @ basis, 0))
    phases = phases_of(left).conj()
    u = None if return_singular_vectors == "vh" else as_columns(operator.range, left * phases)
    vh = None if return_singular_vectors == "u" else operator.domain.unflatten((right * phases).conj())
    return u, flip(s), vh
