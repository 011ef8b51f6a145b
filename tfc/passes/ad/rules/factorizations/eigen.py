"""Rules of the eigendecompositions.

Values that are equal to within rounding form a cluster. The tangents of its vectors have no part within the cluster,
so its space is followed exactly, and `a` acts on that space as a matrix that need not stay diagonal. That is
the whole derivative only where nothing splits the cluster: `needs_gaps` has the careful form find out.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tfc.ir import ops
from tfc.ir.module import Value
from tfc.ir.ops.factorizations import anchors, eig, eigh, eigvalsh, ordered_schur, resolvent
from tfc.passes.ad.rules.factorizations.matrices import (
    adjoint,
    as_columns,
    as_rows,
    column_overlaps,
    inverse_gaps,
    is_constant,
    largest,
    only,
    overlaps,
    product,
    row_and_column,
    shared_among_ties,
)
from tfc.passes.ad.rules.formulas import cast, conj, equals
from tfc.passes.ad.rules.registry import FLAT, Linear, linearize_rule, transpose_rule
from tfc.passes.ad.zero import ZERO, Tangent, materialize

FLAT[anchors] = "it is constant between its jumps"
FLAT[ordered_schur] = "only the steps of eigs use it, and the derivative of eigs is that of the solution"


def _eigenpairs(a: Value, w: Value, right: Value, left: Value, da: Value) -> list[Value]:
    fixed, n, noise = ops.stop_gradient(w), w.type.shape[-1], ops.noise(a, left, right)
    gaps = as_rows(fixed, n) - as_columns(fixed, n)
    inverses = cast(inverse_gaps(gaps, as_rows(noise, n) + as_columns(noise, n)), a.type.dtype)
    sizes = ops.abs(gaps) / largest(fixed, gaps)
    sizes, moved = ops.select(ops.eq(*row_and_column(gaps.type)), sizes.like(1), sizes), product(da, right)
    return [_eigenvalues(w, left, moved), ops.needs_gaps(resolvent(a, right, left, inverses, moved), sizes, order=1)]


def _eigenvalues(w: Value, left: Value, moved: Value) -> Value:
    return shared_among_ties(w, cast(column_overlaps(left, moved), w.type.dtype))


@linearize_rule(eigh)
def _eigh(out: list[Value], a: Value, da: Value) -> list[Value]:
    w, v = out
    return _eigenpairs(a, w, v, v, da)


@linearize_rule(eigvalsh)
def _eigvalsh(w: Value, a: Value, da: Value) -> Value:
    w, v = eigh(a)
    return _eigenvalues(w, v, product(da, v))


@linearize_rule(eig)
def _eig(out: list[Value], a: Value, da: Value) -> list[Value]:
    # The lengths of the vectors drift, so `tfc.linalg.eig` normalises them afterwards.
    w, right, left = out
    # The rounding errors of every derivative grow with the left vectors, even if it is that of a simple eigenvalue.
    longest = ops.reduce_max(ops.abs(ops.stop_gradient(left)), axes=tuple(range(left.type.rank)))
    is_accurate = ops.le(longest, longest.like(float(np.finfo(w.type.dtype).eps) ** (-2 / 3)))
    message = "eig has no accurate derivative here: the eigenvectors are almost linearly dependent"
    ops.check(is_accurate, error="LinAlgError", message=message, hint="For one eigenvector, use tfc.fixed_point.")
    a, da = cast(a, w.type.dtype), cast(da, w.type.dtype)
    _, dleft = _eigenpairs(adjoint(a), conj(w), left, right, adjoint(da))
    return [*_eigenpairs(a, w, right, left, da), dleft]


@linearize_rule(resolvent)
def _resolvent(y: Value, a: Value, right: Value, left: Value, gaps: Value, p: Value, *tangents: Tangent) -> Value:
    *moving, _, dp = tangents
    if is_constant(*moving):
        return resolvent(a, right, left, gaps, materialize(dp, p.type))
    da, dright, dleft = (materialize(tangent, a.type) for tangent in moving)

    def within_clusters(x: Value, z: Value) -> Value:
        return only(equals(gaps, 0), overlaps(x, z))

    # The derivative of  y w - a y = p - right within_clusters(left, p)  and of  within_clusters(left, y) = 0.
    dw = within_clusters(left, product(da, right))
    source = dp + product(da, y) - product(y, dw) - product(dright, within_clusters(left, p))
    return resolvent(a, right, left, gaps, source) - product(right, within_clusters(dleft, y))


@transpose_rule(resolvent, linear_in=(4,))
def _transpose_resolvent(ct: Value, a: Value, right: Value, left: Value, gaps: Value, p: Linear) -> Any:
    return ZERO, ZERO, ZERO, ZERO, resolvent(adjoint(a), left, right, conj(gaps), ct)
