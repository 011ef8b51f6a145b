"""Plans one contraction for the matrix kernel: which operand runs along vectors, the layout, the threads."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tfc.codegen.cpu.axis_groups import Axis, descriptor_of, size_of
from tfc.codegen.cpu.code import workgroups_for
from tfc.codegen.cpu.matrix_kernel import ON_STACK, Blocking, Contraction, Tiling, blocking_for, tiling_for
from tfc.codegen.graph.nodes import Dot
from tfc.codegen.plan.backend import Factor
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Stored, dense_layout
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims
from tfc.ir.dims import Dim, Shape, estimate
from tfc.ir.interface import THREADED_WORK
from tfc.ir.types import Axes, TensorType, other_axes

_WORK_FOR_TWO_THREADS = 1 << 15


class _Groups(NamedTuple):
    """Each with its innermost axis first."""

    batch: list[Axis]
    m: list[Axis]
    n: list[Axis]
    k: list[Axis]


def suits_matrix_kernel(dot: Dot, x: TensorType, y: TensorType) -> bool:
    """Otherwise no element is reused enough to pay for tiles, and a fused loop is faster."""
    k = estimate(dims.product(x.shape[axis] for axis in dot.x_summed))
    m, n = (
        estimate(dims.product(side.shape[axis] for axis in other_axes(side.rank, paired)))
        for side, paired in ((x, dot.x_batch + dot.x_summed), (y, dot.y_batch + dot.y_summed))
    )
    return x.dtype.kind in "fc" and x.dtype.itemsize >= 4 and k > 1 and min(m, n) > 1 and max(m, n) > 4


def _classify(dot: Dot, x: Factor, y: Factor) -> _Groups:
    xs, ys, positions = x.place.layout.strides, y.place.layout.strides, itertools.count()
    batch = [Axis(x.type.shape[i], xs[i], ys[j]) for i, j in zip(dot.x_batch, dot.y_batch)]
    m = [Axis(x.type.shape[i], xs[i], 0) for i in other_axes(x.type.rank, dot.x_batch + dot.x_summed)]
    n = [Axis(y.type.shape[j], 0, ys[j]) for j in other_axes(y.type.rank, dot.y_batch + dot.y_summed)]
    batch, m, n = ([axis._replace(in_result=next(positions)) for axis in group] for group in (batch, m, n))
    return _Groups(batch, m, n, [Axis(x.type.shape[i], xs[i], ys[j]) for i, j in zip(dot.x_summed, dot.y_summed)])


def _swapped(groups: _Groups) -> _Groups:
    batch, m, n, k = ([axis._replace(a=axis.b, b=axis.a) for axis in group] for group in groups)
    return _Groups(batch, n, m, k)


def _arranged(groups: _Groups, shape: Shape, order: Axes | None) -> tuple[_Groups, Axes]:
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
    return _Groups(*map(_merged, (batch, m, n, k))), order


def _merged(group: list[Axis]) -> list[Axis]:
    merged: list[Axis] = []
    for axis in group:
        if merged and axis[1:4] == tuple(stride * merged[-1].size for stride in merged[-1][1:4]):
            merged[-1] = merged[-1]._replace(size=merged[-1].size * axis.size)
        elif axis.size != 1:
            merged.append(axis)
    return merged or [Axis(1, 0, 0)]


def _cycles(groups: _Groups, tiling: Tiling, blocking: Blocking) -> float:
    """For one index of the batch: the padded products, packing B, and storing C."""
    m, n, k = (estimate(size_of(group)) for group in groups[1:])
    padded = math.ceil(m / tiling.rows) * tiling.rows * math.ceil(n / tiling.lanes)

    def per_element(stride: Dim) -> float:
        is_dense = stride == 1 and (len(groups.n) == 1 or estimate(groups.n[0].size) > 4 * tiling.columns)
        return 0.25 if is_dense else 1.5

    packing = n * k * math.ceil(m / blocking.indices) * per_element(groups.n[0].b)
    storing = m * n * math.ceil(k / blocking.depth) * per_element(groups.n[0].c)
    return padded * (k + 4) * (1.3 if n <= tiling.lanes else 1.0) + packing + storing


def contract(
    target: Target, dot: Dot, type: TensorType, factors: Sequence[Factor], order: Axes | None
) -> tuple[list[Launch], Stored]:
    tiling, blocking = tiling_for(target, type.dtype), blocking_for(target, type.dtype, on_stack=False)
    ways = (straight := _classify(dot, *factors), factors), (_swapped(straight), factors[::-1])
    options = [(*_arranged(groups, type.shape, order), pair) for groups, pair in ways]
    groups, order, (a, b) = min(options, key=lambda option: _cycles(option[0], tiling, blocking))
    # conj(A) B is conj(A conj(B)), so A is never touched.
    signs = (-1) ** (a.is_conjugated != b.is_conjugated), (-1) ** a.is_conjugated
    launches, descriptor = descriptor_of([a.place.layout.offset, b.place.layout.offset, *signs], groups)
    result, sizes = Stored.new(type, order), tuple(map(size_of, groups))
    work = dims.product(sizes) * (4 if type.dtype.kind == "c" else 1) // tiling.lanes
    is_large = dims.minimum(work // THREADED_WORK, 1)
    workgroups = {
        True: (1 - is_large) * dims.minimum(work // _WORK_FOR_TWO_THREADS + 1, 2),
        False: is_large * workgroups_for(work),
    }
    # Where the size is symbolic, both are launched.
    for position, on_stack in enumerate(kind for kind, count in workgroups.items() if count != 0):
        kernel, inputs = Contraction(sizes, tiling, on_stack), [descriptor, a.place.buffer, b.place.buffer]
        launch = Launch(kernel, inputs, [result.buffer], workgroups[on_stack], 0 if position else work)
        launches.append(replace(launch, is_alternative=position > 0, arguments={str(ON_STACK): int(on_stack)}))
    return launches, result
