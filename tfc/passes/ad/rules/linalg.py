"""Rules of the contraction."""

from __future__ import annotations

from functools import partial
from typing import Any

from tfc.ir import ops
from tfc.ir.module import Value
from tfc.ir.types import Axes, inverse_permutation, other_axes
from tfc.passes.ad.rules.formulas import conj
from tfc.passes.ad.rules.registry import Linear, Rule, linearize_rule, transpose_rule
from tfc.passes.ad.zero import ZERO, Tangent


@linearize_rule(ops.dot)
def _dot(out: Value, x: Value, y: Value, dx: Tangent, dy: Tangent, **axes: Axes) -> Tangent:
    return (ZERO if dx is ZERO else ops.dot(dx, y, **axes)) + (ZERO if dy is ZERO else ops.dot(x, dy, **axes))


def transposed_contraction(
    dot: Rule, ct: Value, x: Any, y: Any, x_batch: Axes, y_batch: Axes, x_summed: Axes, y_summed: Axes
) -> Any:
    x_free, y_free = other_axes(x.type.rank, x_batch + x_summed), other_axes(y.type.rank, y_batch + y_summed)
    x_axes, y_axes = (x_batch, x_free, x_summed), (y_batch, y_free, y_summed)
    boundary = len(x_batch) + len(x_free)
    if isinstance(x, Linear):
        return _cotangent(dot, ct, range(boundary, ct.type.rank), y, y_axes, x_axes), ZERO
    return ZERO, _cotangent(dot, ct, range(len(x_batch), boundary), x, x_axes, y_axes)


transpose_rule(ops.dot, linear_in=(0, 1))(partial(transposed_contraction, ops.dot))


def _cotangent(
    dot: Rule, ct: Value, from_fixed: range, fixed: Value, fixed_axes: tuple[Axes, ...], linear_axes: tuple[Axes, ...]
) -> Value:
    """Contract `ct` with the fixed operand, over the axes of the result that came from it."""
    (fixed_batch, fixed_free, fixed_summed), (batch, free, summed) = fixed_axes, linear_axes
    product = dot(
        ct,
        conj(fixed),
        x_batch=tuple(range(len(batch))),
        y_batch=fixed_batch,
        x_summed=tuple(from_fixed),
        y_summed=fixed_free,
    )
    partners = tuple(axis for _, axis in sorted(zip(fixed_summed, summed)))
    return ops.transpose(product, permutation=inverse_permutation(batch + free + partners))
