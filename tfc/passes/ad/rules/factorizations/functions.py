"""Rules of the determinant, the exponential, the square root and the logarithm."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfc.ir import ops
from tfc.ir.module import Value
from tfc.ir.ops.factorizations import cofactor, det, expm, logm, slogdet, sqrtm
from tfc.passes.ad.rules.factorizations.matrices import adjoint, inverse, transposed
from tfc.passes.ad.rules.formulas import cast, conj, is_complex
from tfc.passes.ad.rules.registry import Linear, linearize_rule, transpose_rule
from tfc.passes.ad.zero import ZERO, Tangent

# Far beyond what fits in memory, since the work at least doubles with each order.
_MAX_ORDER = 64


def _total(x: Value) -> Value:
    return ops.reduce_sum(x, axes=(x.type.rank - 2, x.type.rank - 1))


@linearize_rule(det)
def _det(out: Value, a: Value, da: Value) -> Value:
    return _total(cofactor(a) * da)


@linearize_rule(slogdet)
def _slogdet(out: list[Value], a: Value, da: Value) -> list[Tangent]:
    (sign, logarithm), trace = out, _total(transposed(inverse(a)) * da)
    dsign = ops.complex(logarithm.like(0), ops.imag(trace)) * sign if is_complex(a) else ZERO
    return [dsign, cast(trace, logarithm.type.dtype)]


def _derivatives_along_directions(op: ops.Op, dual: Callable[[Value], Value]) -> None:
    """For an op that is linear in each direction, and whose derivative in `a` is one direction more.

    Paired with `dual` of a cotangent, it is symmetric in that and all the directions, so it is its own transpose.
    """

    @linearize_rule(op)
    def _(out: Value, *slots: Any) -> Tangent:
        (a, *directions), (da, *tangents) = slots[: len(slots) // 2], slots[len(slots) // 2 :]
        total: Tangent = ZERO if da is ZERO else op(a, *directions, da)
        for i, tangent in enumerate(tangents):
            if tangent is not ZERO:
                total += op(a, *directions[:i], tangent, *directions[i + 1 :])
        return total

    @transpose_rule(op, linear_in=tuple(range(1, _MAX_ORDER)))
    def _(ct: Value, *operands: Value | Linear) -> Any:
        result = dual(op(*(dual(ct) if isinstance(x, Linear) else x for x in operands)))
        return [result if isinstance(x, Linear) else ZERO for x in operands]


_derivatives_along_directions(cofactor, conj)
_derivatives_along_directions(expm, adjoint)
_derivatives_along_directions(sqrtm, adjoint)
_derivatives_along_directions(logm, adjoint)
