"""Rules of the triangular factorisations and the solves."""

from __future__ import annotations

from typing import Any

from tfc.ir import ops
from tfc.ir.module import Value, full
from tfc.ir.ops.factorizations import (
    cholesky,
    cholesky_cotangent,
    cholesky_tangent,
    column_pivots,
    full_piv_lu,
    lu,
    lu_solve,
    qr,
    solve_triangular,
)
from tfc.ir.ops.factorizations.matrices import matrix_sizes
from tfc.passes.ad.rules.factorizations import matrices
from tfc.passes.ad.rules.factorizations.matrices import (
    as_columns,
    as_rows,
    diagonal_part,
    identity,
    is_within,
    largest,
    leading,
    overlaps,
    pivots,
    product,
    row_and_column,
    triangle,
)
from tfc.passes.ad.rules.formulas import cast, is_complex
from tfc.passes.ad.rules.registry import FLAT, Linear, linearize_rule, transpose_rule
from tfc.passes.ad.zero import ZERO, Tangent, materialize

FLAT[column_pivots] = "it gives integers"


def _over_upper(x: Value, upper: Value) -> Value:
    """`x upper^-1`."""
    return matrices.adjoint(
        solve_triangular(upper, matrices.adjoint(x), lower=False, unit_diagonal=False, adjoint=True)
    )


def _regular(upper: Value, a: Value) -> tuple[Value, Value]:
    """`upper` without a pivot of zero, and the relative sizes of its pivots.

    While a column stays dependent on those before it, nothing is left for its pivot to divide, so any will do.
    """
    k, fixed = upper.type.shape[-1], pivots(ops.stop_gradient(upper))
    is_zero = ops.and_(ops.eq(*row_and_column(upper.type)), as_rows(is_within(fixed, leading(ops.noise(a), k)), k))
    peak = largest(fixed, upper)
    stand_in = ops.select(is_within(peak, peak.like(0)), peak.like(1), peak)
    return ops.select(is_zero, cast(stand_in, a.type.dtype), upper), ops.abs(fixed) / largest(fixed, fixed)


@linearize_rule(qr)
def _qr(out: list[Value], a: Value, da: Value) -> list[Tangent]:
    q, r, _ = out
    m, k = q.type.shape[-2:]
    upper, sizes = _regular(leading(r, k), a)
    rotated = overlaps(q, da)
    # Only the first k columns decide q. A square q has no tangent outside its own span, which saves a product.
    scaled = _over_upper(leading(rotated if m == k else da, k), upper)
    inside = scaled if m == k else overlaps(q, scaled)
    below = triangle(inside, lower=True, strict=True)
    if is_complex(a):  # The diagonal of r stays real.
        below += diagonal_part(inside) * 0.5
    turn = below - matrices.adjoint(below)
    dq = product(q, turn) if m == k else scaled + product(q, turn - inside)
    dr = triangle(rotated - product(turn, r), lower=False)
    return [*(ops.needs_gaps(x, sizes, order=1) for x in (dq, dr)), ZERO]


@linearize_rule(cholesky)
def _cholesky(factor: Value, a: Value, da: Value) -> Value:
    return cholesky_tangent(factor, da)


@linearize_rule(cholesky_tangent)
def _cholesky_tangent(y: Value, factor: Value, da: Value, dfactor: Tangent, dda: Tangent) -> Value:
    if isinstance(dfactor, Value):
        dda -= _plus_adjoint(product(y, matrices.adjoint(dfactor)))
    return cholesky_tangent(factor, materialize(dda, y.type))


@linearize_rule(cholesky_cotangent)
def _cholesky_cotangent(z: Value, factor: Value, ct: Value, dfactor: Tangent, dct: Tangent) -> Value:
    if isinstance(dfactor, Value):
        dct -= product(_plus_adjoint(z), dfactor)
    return cholesky_cotangent(factor, materialize(dct, z.type))


def _plus_adjoint(x: Value) -> Value:
    return x + matrices.adjoint(x)


transpose_rule(cholesky_tangent, linear_in=(1,))(lambda ct, factor, da: (ZERO, cholesky_cotangent(factor, ct)))
transpose_rule(cholesky_cotangent, linear_in=(1,))(lambda ct, factor, _: (ZERO, cholesky_tangent(factor, ct)))


@linearize_rule(lu)
def _lu(out: list[Value], a: Value, da: Value) -> list[Tangent]:
    packed, _, order = out
    sources = as_columns(order, order.type.shape[-1])
    permuted = product(cast(ops.eq(sources, row_and_column(sources.type)[1]), a.type.dtype), da)
    return [_packed_tangent(packed, a, permuted), ZERO, ZERO]


@linearize_rule(full_piv_lu)
def _full_piv_lu(out: list[Value], a: Value, da: Value) -> list[Tangent]:
    packed, (p, q) = out[0], (cast(ops.stop_gradient(x), a.type.dtype) for x in out[1:3])
    back = matrices.transposed(q)
    return [_packed_tangent(packed, product(a, back), product(p, product(da, back))), ZERO, ZERO, ZERO]


def _packed_tangent(packed: Value, a: Value, permuted: Value) -> Value:
    """Of both factors of an LU, from the tangent of their product. `a` has its columns in their order."""
    _, m, n, k = matrix_sizes(a.type)
    square, sizes = _regular(leading(packed, k, k), a)
    tall = leading(packed, m, k)
    lower, upper = triangle(tall, lower=True, strict=True) + identity(tall.type), triangle(leading(packed, k, n), False)
    from_left = solve_triangular(square, leading(permuted, k, n), lower=True, unit_diagonal=True, adjoint=False)
    from_right, from_both = _over_upper(leading(permuted, m, k), square), _over_upper(leading(from_left, k), square)
    dlower = triangle(from_right - product(lower, triangle(from_both, lower=False)), lower=True, strict=True)
    dupper = triangle(from_left - product(triangle(from_both, lower=True, strict=True), upper), lower=False)
    placement = {"starts": (0,) * a.type.rank, "strides": (1,) * a.type.rank, "shape": a.type.shape}
    zero = full(a.type.with_shape(()), 0)
    dpacked = ops.pad(dlower, zero, **placement) + ops.pad(dupper, zero, **placement)
    return ops.needs_gaps(dpacked, sizes, order=1)


def _residual(x: Value, da: Tangent, db: Tangent, adjoint: bool) -> Value:
    """`db - da x`."""
    return materialize(db - (overlaps if adjoint else product)(da, x) if isinstance(da, Value) else db, x.type)


@linearize_rule(lu_solve)
def _lu_solve(x: Value, a: Value, packed: Value, swaps: Value, b: Value, *tangents: Tangent, adjoint: bool) -> Value:
    da, _, _, db = tangents
    return lu_solve(a, packed, swaps, _residual(x, da, db, adjoint), adjoint=adjoint)


@transpose_rule(lu_solve, linear_in=(3,))
def _transpose_lu_solve(ct: Value, a: Value, packed: Value, swaps: Value, b: Linear, adjoint: bool) -> Any:
    return ZERO, ZERO, ZERO, lu_solve(a, packed, swaps, ct, adjoint=not adjoint)


@linearize_rule(solve_triangular)
def _solve_triangular(x: Value, a: Value, b: Value, da: Tangent, db: Tangent, **options: bool) -> Value:
    if isinstance(da, Value):
        da = triangle(da, options["lower"], strict=options["unit_diagonal"])
    return solve_triangular(a, _residual(x, da, db, options["adjoint"]), **options)


@transpose_rule(solve_triangular, linear_in=(1,))
def _transpose_solve_triangular(ct: Value, a: Value, b: Linear, adjoint: bool, **options: bool) -> Any:
    return ZERO, solve_triangular(a, ct, adjoint=not adjoint, **options)
