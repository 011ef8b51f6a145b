"""A contraction of any rank as a batch of matrix products C = A B, whose four indices are groups of axes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from tfc.codegen.graph.nodes import Dot
from tfc.codegen.plan.backend import Factor
from tfc.codegen.plan.layouts import dense_layout
from tfc.ir import dims
from tfc.ir.dims import Dim, Shape, estimate
from tfc.ir.types import Axes, TensorType, other_axes


class Axis(NamedTuple):
    size: Dim
    # Strides in A, B and C.
    a: Dim
    b: Dim
    c: Dim = 0
    in_result: int = -1


def size_of(group: Sequence[Axis]) -> Dim:
    return dims.product(axis.size for axis in group)


class Groups(NamedTuple):
    """Each with its innermost axis first."""

    batch: list[Axis]
    m: list[Axis]
    n: list[Axis]
    k: list[Axis]


def matrix_sizes(dot: Dot, x: TensorType, y: TensorType) -> tuple[Dim, Dim, Dim]:
    """m, n and k."""
    m, n = (
        dims.product(side.shape[axis] for axis in other_axes(side.rank, paired))
        for side, paired in ((x, dot.x_batch + dot.x_summed), (y, dot.y_batch + dot.y_summed))
    )
    return m, n, dims.product(x.shape[axis] for axis in dot.x_summed)


def pays_for_tiles(dot: Dot, x: TensorType, y: TensorType) -> bool:
    """Otherwise no element is reused enough, and a fused loop is faster."""
    m, n, k = map(estimate, matrix_sizes(dot, x, y))
    return x.dtype.kind in "fc" and x.dtype.itemsize >= 4 and k > 1 and min(m, n) > 1 and max(m, n) > 4


def classify(dot: Dot, x: Factor, y: Factor) -> Groups:
    xs, ys, positions = x.place.layout.strides, y.place.layout.strides, itertools.count()
    batch = [Axis(x.type.shape[i], xs[i], ys[j]) for i, j in zip(dot.x_batch, dot.y_batch)]
    m = [Axis(x.type.shape[i], xs[i], 0) for i in other_axes(x.type.rank, dot.x_batch + dot.x_summed)]
    n = [Axis(y.type.shape[j], 0, ys[j]) for j in other_axes(y.type.rank, dot.y_batch + dot.y_summed)]
    batch, m, n = ([axis._replace(in_result=next(positions)) for axis in group] for group in (batch, m, n))
    return Groups(batch, m, n, [Axis(x.type.shape[i], xs[i], ys[j]) for i, j in zip(dot.x_summed, dot.y_summed)])


def swapped(groups: Groups) -> Groups:
    batch, m, n, k = ([axis._replace(a=axis.b, b=axis.a) for axis in group] for group in groups)
    return Groups(batch, n, m, k)


def arranged(groups: Groups, shape: Shape, order: Axes | None) -> tuple[Groups, Axes]:
    """Sort each group by the strides that matter most, lay out the result if it is free, and merge axes."""

    def by(group: list[Axis], tensor: str) -> list[Axis]:
        return sorted(group, key=lambda axis: abs(estimate(getattr(axis, tensor))))

    larger = "a" if estimate(size_of(groups.m)) >= estimate(size_of(groups.n)) else "b"
    batch, m, n, k = by(groups.batch, larger), by(groups.m, "a"), by(groups.n, "b"), by(groups.k, larger)
    is_fixed = order is not None
    if order is None:
        order = tuple(axis.in_result for axis in reversed(n + m + batch))
    strides = dense_layout(shape, order).strides
    batch, m, n = ([axis._replace(c=strides[axis.in_result]) for axis in group] for group in (batch, m, n))
    if is_fixed and estimate(size_of(m)) >= estimate(size_of(k)):  # Then C is larger than B.
        n = by(n, "c")
    return Groups(*map(_merged, (batch, m, n, k))), order


def _merged(group: list[Axis]) -> list[Axis]:
    merged: list[Axis] = []
    for axis in group:
        if merged and axis[1:4] == tuple(stride * merged[-1].size for stride in merged[-1][1:4]):
            merged[-1] = merged[-1]._replace(size=merged[-1].size * axis.size)
        elif axis.size != 1:
            merged.append(axis)
    return merged or [Axis(1, 0, 0)]
