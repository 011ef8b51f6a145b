"""The factorisations with a triangular factor."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfc.frontend.algorithms.sorting import argsort
from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind, bind_many
from tfc.frontend.core.conversion import ArrayLike, cast
from tfc.frontend.core.sizes import as_size
from tfc.frontend.functions.creation import eye, iota, zeros
from tfc.frontend.functions.diagonals import tril, triu
from tfc.frontend.functions.elementwise import stop_gradient_of, where
from tfc.frontend.functions.manipulation import concatenate, window
from tfc.frontend.indexing.selection import take_along_axis
from tfc.frontend.tracing.staging import unnamed
from tfc.ir import ops
from tfc.ir.errors import ArgumentError, UnsupportedError
from tfc.ir.module import Value
from tfc.ir.ops import factorizations
from tfc.ir.ops.factorizations.matrices import matrix_sizes
from tfc.ir.types import real_dtype
from tfc.linalg.operands import adjoint, as_matrices, as_square, require_among, with_real_diagonal
from tfc.linalg.solves import solve


class QRResult(NamedTuple):
    Q: Array
    R: Array


class PivotedQRResult(NamedTuple):
    Q: Array
    R: Array
    P: Array


class LQResult(NamedTuple):
    L: Array
    Q: Array


def qr(a: ArrayLike, mode: str = "reduced", *, pivoting: bool = False) -> Any:
    """`a = Q @ R`, with orthonormal columns in `Q`. "complete" makes `Q` square, and "r" gives `R` alone.

    With `pivoting`, one more result `P` has `a[:, P] = Q @ R`, and the diagonal of `R` falls in magnitude.
    """
    if mode == "raw":
        raise UnsupportedError('tfc\'s qr has no mode "raw"', 'Use "reduced", "complete" or "r".')
    if mode not in ("reduced", "complete", "r"):
        raise ArgumentError(f'qr: the mode must be "reduced", "complete" or "r", not {mode!r}')
    x = as_matrices("qr", a)
    if pivoting:
        order = bind(factorizations.column_pivots, stop_gradient_of(x))
        factors = qr(take_along_axis(x, order[..., None, :], -1, mode="clip"), mode)
        order = order.astype("int32")
        return (factors, order) if mode == "r" else PivotedQRResult(factors.Q, factors.R, order)
    q, r, reflected = bind_many(factorizations.qr, [x], {})
    *batch, m, k = q._type.shape
    if mode == "complete" and m != k:
        q = concatenate([q, complement(q, reflected)], axis=-1)
        r = concatenate([r, zeros((*batch, m - k, r._type.shape[-1]), r.dtype)], axis=-2)
    return r if mode == "r" else QRResult(q, r)


def lq(a: ArrayLike, mode: str = "reduced") -> LQResult | Array:
    """`a = L @ Q`, with orthonormal rows in `Q`. "complete" makes `Q` square, and "l" gives `L` alone."""
    require_among("lq", "mode", mode, ("reduced", "complete", "l"))
    q, r = qr(adjoint(as_matrices("lq", a)), "reduced" if mode == "l" else mode)
    return adjoint(r) if mode == "l" else LQResult(adjoint(r), adjoint(q))


def complement(q: Array, reflected: Array) -> Array:
    """The columns that follow `q` in the product of Householder's reflections, as a smooth function of `q`.

    That product differs from the identity by a matrix of rank k, which its first k columns therefore decide.
    """
    m, k = q._type.shape[-2:]
    # A column that needed no reflection counts as reflected with the other sign, which keeps the system regular.
    units = eye(m, k, dtype=q.dtype)
    moved = q - where(reflected[..., None, :], units, -units)
    top, bottom = window(moved, q.ndim - 2, 0, k), window(moved, q.ndim - 2, k, m - k)
    return eye(m, m - k, as_size(-k), q.dtype) + moved @ solve(adjoint(top), adjoint(bottom))


def cholesky(a: ArrayLike, /, *, upper: bool = False) -> Array:
    """The lower triangle `l` with `a = l @ l^H`, from that triangle of `a`. With `upper`, both are the upper one."""
    x = as_square("cholesky", a)
    # The op reads no more than this. The mask tells the passes that the derivative in the rest is exactly 0.
    factor = bind(factorizations.cholesky, with_real_diagonal(tril(adjoint(x) if upper else x)))
    return adjoint(factor) if upper else factor


def _permutation(a: Value) -> Value:
    order = factorizations.lu(a)[2]
    *batch, m = order.type.shape
    rows, sources = (
        ops.broadcast(x, shape=(*batch, m, m), axes=axes)
        for x, axes in ((ops.iota(length=m), (len(batch),)), (order, (*range(len(batch)), len(batch) + 1)))
    )
    return ops.convert(ops.eq(rows, sources), dtype=real_dtype(a.type.dtype))


def unpacked(packed: Array) -> tuple[Array, Array]:
    """The two factors of an LU."""
    _, m, _, k = matrix_sizes(packed._type)
    lower = tril(window(packed, packed.ndim - 1, 0, k), -1) + eye(m, k, dtype=packed.dtype)
    return lower, triu(window(packed, packed.ndim - 2, 0, k))


def lu(a: ArrayLike, permute_l: bool = False, *, p_indices: bool = False) -> tuple[Array, ...]:
    """SciPy's `p, l, u` with `a = p @ l @ u`. `permute_l` gives `p @ l, u`, and `p_indices` has `a = l[p] @ u`."""
    x = as_matrices("lu", a)
    packed, swaps, order = bind_many(factorizations.lu, [x], {})
    m, k = order._type.shape[-1], swaps._type.shape[-1]
    lower, upper = unpacked(packed)
    order = where(as_size(k) == 0, iota(m), order)  # Nothing was factorised.
    permutation = cast(iota(m)[:, None] == order[..., None, :], real_dtype(packed.dtype))
    if x._trace is not None and (known := permutation._data) is not None and x.size:
        # A derivative that is taken as a limit must find the pivots again, so they may not be noted as constants.
        callee = unnamed([x._type], lambda xs: [_permutation(*xs)])
        (permutation,) = bind_many(ops.call, [x], {"callee": callee}, lambda _: [known])
    if permute_l:
        return permutation @ lower, upper
    return argsort(order).astype("int32") if p_indices else permutation, lower, upper
