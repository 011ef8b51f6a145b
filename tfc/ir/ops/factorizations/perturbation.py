"""The ops through which eigenvectors and singular vectors are differentiated.

Their values are a few products, and they are ops for the sake of their rules. A derivative of those products would
pass through every vector of the basis, and so through gaps between values that the user's function never looks at.
The rules differentiate the equation that the products solve, which holds `a` and only the vectors in question.
"""

from __future__ import annotations

import numpy as np

from tfc.ir.ops.definition import defop, require
from tfc.ir.ops.factorizations.matrices import matrix_sizes, require_type, square_sizes
from tfc.ir.ops.factorizations.spectral import svd
from tfc.ir.types import BOOL, INT64, TensorType

# The share of the largest element that makes an anchor. No simple matrix has this ratio, where the phase would jump.
ANCHOR_SHARE = 0.37


@defop(library=True)
def anchors(vectors: TensorType) -> TensorType:
    """1 at the first element of each column that has 0.37 of the largest magnitude, and 0 elsewhere."""
    matrix_sizes(vectors)
    return vectors


@anchors.reference
def _(vectors: np.ndarray) -> np.ndarray:
    sizes = vectors.real**2 + vectors.imag**2
    is_large = sizes >= ANCHOR_SHARE**2 * sizes.max(-2, keepdims=True, initial=0)
    return (is_large & (is_large.cumsum(-2) == 1)).astype(vectors.dtype)


@defop(library=True)
def leading_triplets(
    a: TensorType,
    u: TensorType,
    s: TensorType,
    vh: TensorType,
    groups: TensorType,
    is_loose: TensorType,
    *partial: TensorType,
    use: str,
) -> list[TensorType]:
    """The first of the results of `svd`, one for each element of `groups`, as functions of `a`. Then `a` itself.

    The `use` is "triplets", "spaces" or "inverse". For the last two, the vectors with one number in `groups` stand only
    for the space that they span, so their tangents are orthogonal to it. `is_loose` marks the matrices next to which
    the rank is larger. Factors from `partial_svd` come with its other two results.
    """
    batch, m, n, _ = matrix_sizes(a)
    for found, wanted in zip((u, s, vh), svd.type_rule(a)):
        require_type(found, wanted.dtype, *wanted.shape)
    require_type(groups, INT64, *batch, *groups.shape[-1:])
    require_type(is_loose, BOOL, *batch)
    require(len(partial) in (0, 2), "it takes both further results of partial_svd, or none")
    rank = groups.shape[-1]
    return [a.with_shape((*batch, m, rank)), s.with_shape((*batch, rank)), a.with_shape((*batch, rank, n)), a]


@leading_triplets.reference
def _(*operands: np.ndarray, use: str) -> list[np.ndarray]:
    a, u, s, vh, groups, *_ = operands
    rank = groups.shape[-1]
    return [u[..., :rank], s[..., :rank], vh[..., :rank, :], a]


@defop(library=True)
def resolvent(a: TensorType, right: TensorType, left: TensorType, gaps: TensorType, p: TensorType) -> TensorType:
    """`y` with `y w - a y = p`, where each column leaves out the eigenvectors of its own value.

    `w` is the diagonal matrix of eigenvalues, and `left^H right = 1`. `gaps[j, i]` is `1 / (w[i] - w[j])`, or 0 where
    those two are equal.
    """
    square_sizes(a)
    for operand in (right, left, gaps, p):
        require_type(operand, a.dtype, *a.shape)
    return p


resolvent.reference(lambda a, right, left, gaps, p: right @ (gaps * (left.mT.conj() @ p)))


@defop(library=True)
def singular_resolvent(
    a: TensorType,
    u: TensorType,
    v: TensorType,
    all_u: TensorType,
    all_v: TensorType,
    gaps: TensorType,
    sums: TensorType,
    beyond_u: TensorType,
    beyond_v: TensorType,
    p: TensorType,
    q: TensorType,
    *,
    adjoint: bool,
) -> list[TensorType]:
    """`y` and `z` with `y s - a z = p` and `z s - a^H y = q`, for the leading singular vectors `u` and `v`.

    This is `resolvent` for the matrix `[[0, a], [a^H, 0]]`, whose eigenvalues are `s`, `-s` and 0. `gaps[j, i]` is
    `1 / (s[i] - s[j])` and `sums[j, i]` is `1 / (s[i] + s[j])`. The row `beyond_u` is `1 / s`, for what `all_u` does
    not span. A zero in any of them leaves that direction out. The `adjoint` equations have `s^H` for `s`, which is the
    same value with another derivative, since `s` becomes a full matrix within a cluster.
    """
    batch, m, n, k = matrix_sizes(a)
    for operands, rows in (((u, p), m), ((v, q), n), ((gaps, sums), k), ((beyond_u, beyond_v), 1)):
        for operand in operands:
            require_type(operand, a.dtype, *batch, rows, *p.shape[-1:])
    require_type(all_u, a.dtype, *batch, m, k)
    require_type(all_v, a.dtype, *batch, n, k)
    return [p, q]


@singular_resolvent.reference
def _(*operands: np.ndarray, adjoint: bool) -> list[np.ndarray]:
    all_u, all_v, gaps, sums, beyond_u, beyond_v, p, q = operands[3:]
    in_u, in_v = all_u.mT.conj() @ p, all_v.mT.conj() @ q
    even, odd = gaps * (in_u + in_v) / 2, sums * (in_u - in_v) / 2
    return [
        all_u @ (even + odd - in_u * beyond_u) + p * beyond_u,
        all_v @ (even - odd - in_v * beyond_v) + q * beyond_v,
    ]
