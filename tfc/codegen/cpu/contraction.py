"""Plans one contraction for the matrix kernel: which operand runs along vectors, the layout, the threads."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tfc.codegen.cpu.axis_groups import Axis, describe, size_of
from tfc.codegen.cpu.kernel import workgroups_for
from tfc.codegen.cpu.matrix_kernel import Blocking, Tiling, blocking_for, matrix_kernel, tiling_for
from tfc.codegen.graph.nodes import Node
from tfc.codegen.host.function import HostFunction
from tfc.codegen.plan.layouts import Buffer, Stored, dense_layout
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims
from tfc.ir.dims import Dim, estimate
from tfc.ir.interface import THREADED_WORK
from tfc.ir.types import Axes, other_axes

_WORK_FOR_TWO_THREADS = 1 << 15


class _Groups(NamedTuple):
    """Each with its innermost axis first."""

    batch: list[Axis]
    m: list[Axis]
    n: list[Axis]
    k: list[Axis]


def suits_matrix_kernel(dot: Node) -> bool:
    """Otherwise no element is reused enough to pay for tiles, and a fused loop is faster."""
    (x, y), params = dot.operands, dot.params
    k = estimate(dims.product(x.type.shape[axis] for axis in params["x_summed"]))
    m, n = (
        estimate(
            dims.product(t.shape[a] for a in other_axes(t.rank, params[f"{side}_batch"] + params[f"{side}_summed"]))
        )
        for side, t in (("x", x.type), ("y", y.type))
    )
    is_blas_type = dot.type.dtype.kind in "fc" and dot.type.dtype.itemsize >= 4
    return is_blas_type and k > 1 and min(m, n) > 1 and max(m, n) > 4


def _classify(dot: Node, x: Stored, y: Stored) -> _Groups:
    (x_type, y_type), params = (operand.type for operand in dot.operands), dot.params
    xs, ys = x.layout.strides, y.layout.strides

    def paired(kind: str) -> list[Axis]:
        return [Axis(x_type.shape[i], xs[i], ys[j]) for i, j in zip(params[f"x_{kind}"], params[f"y_{kind}"])]

    m = [Axis(x_type.shape[i], xs[i], 0) for i in other_axes(x_type.rank, params["x_batch"] + params["x_summed"])]
    n = [Axis(y_type.shape[j], 0, ys[j]) for j in other_axes(y_type.rank, params["y_batch"] + params["y_summed"])]
    positions = iter(range(dot.type.rank))
    kept = ([axis._replace(in_result=next(positions)) for axis in group] for group in (paired("batch"), m, n))
    return _Groups(*kept, paired("summed"))  # type: ignore[call-arg]


def _swapped(groups: _Groups) -> _Groups:
    batch, m, n, k = ([axis._replace(a=axis.b, b=axis.a) for axis in group] for group in groups)
    return _Groups(batch, n, m, k)


def _arranged(groups: _Groups, dot: Node, order: Axes | None) -> tuple[_Groups, Axes]:
    """Sort each group by the strides that matter most, lay out the result if it is free, and merge axes."""

    def by(group: list[Axis], tensor: str) -> list[Axis]:
        return sorted(group, key=lambda axis: abs(estimate(getattr(axis, tensor))))

    larger = "a" if estimate(size_of(groups.m)) >= estimate(size_of(groups.n)) else "b"
    batch, m, n, k = by(groups.batch, larger), by(groups.m, "a"), by(groups.n, "b"), by(groups.k, larger)
    is_fixed = order is not None
    if order is None:
        order = tuple(axis.in_result for axis in reversed(n + m + batch))
    strides = dense_layout(dot.type.shape, order).strides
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
    host: HostFunction, target: Target, dot: Node, factors: Sequence[tuple[Stored, bool]], order: Axes | None
) -> Stored:
    """`factors` are the operands, each with whether it is conjugated. `order` is the result's, if it is fixed."""
    dtype, tiling = dot.type.dtype, tiling_for(target, dot.type.dtype)
    straight = _classify(dot, factors[0][0], factors[1][0])
    options = [(*_arranged(straight, dot, order), factors), (*_arranged(_swapped(straight), dot, order), factors[::-1])]
    blocking = blocking_for(target, dtype, on_stack=False)
    groups, order, factors = min(options, key=lambda option: _cycles(option[0], tiling, blocking))
    (a, conjugate_a), (b, conjugate_b) = factors
    # conj(A) B is conj(A conj(B)), so A is never touched.
    header: list[Dim] = [
        a.layout.offset,
        b.layout.offset,
        (-1) ** (conjugate_a != conjugate_b),
        (-1) ** conjugate_a,
    ]
    result = Buffer(dtype, dot.type.size)
    inputs = [describe(host, target, header, groups), a.buffer, b.buffer]
    work = dims.product(map(size_of, groups)) * (4 if dtype.kind == "c" else 1) // tiling.lanes
    is_large = dims.minimum(work // THREADED_WORK, 1)
    workgroups = {
        True: (1 - is_large) * dims.minimum(work // _WORK_FOR_TWO_THREADS + 1, 2),
        False: is_large * workgroups_for(work),
    }
    # Where the size is symbolic, both are launched.
    for position, on_stack in enumerate(kind for kind, count in workgroups.items() if count != 0):
        launch = replace(matrix_kernel(target, dtype, on_stack), inputs=inputs, outputs=[result])
        launch = replace(launch, workgroups=workgroups[on_stack], is_alternative=position > 0)
        host.launch(replace(launch, work=0 if position else work))
    return Stored(result, dense_layout(dot.type.shape, order))
