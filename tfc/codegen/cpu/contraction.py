"""Plans one contraction for the matrix kernel: which operand runs along vectors, the layout, the threads."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from tfc.codegen.cpu.axis_groups import descriptor_of
from tfc.codegen.cpu.code import workgroups_for
from tfc.codegen.cpu.matrix_kernel import ON_STACK, Blocking, Contraction, Tiling, blocking_for, tiling_for
from tfc.codegen.graph.nodes import Dot
from tfc.codegen.plan.backend import Factor
from tfc.codegen.plan.contractions import Groups, arranged, classify, size_of, swapped
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Stored
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims
from tfc.ir.dims import Dim, estimate
from tfc.ir.types import Axes, TensorType

_WORK_FOR_TWO_THREADS = 1 << 15


def _cycles(groups: Groups, tiling: Tiling, blocking: Blocking) -> float:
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
    ways = (straight := classify(dot, *factors), factors), (swapped(straight), factors[::-1])
    options = [(*arranged(groups, type.shape, order), pair) for groups, pair in ways]
    groups, order, (a, b) = min(options, key=lambda option: _cycles(option[0], tiling, blocking))
    # conj(A) B is conj(A conj(B)), so A is never touched.
    signs = (-1) ** (a.is_conjugated != b.is_conjugated), (-1) ** a.is_conjugated
    launches, descriptor = descriptor_of([a.place.layout.offset, b.place.layout.offset, *signs], groups)
    result, sizes = Stored.new(type, order), tuple(map(size_of, groups))
    work = dims.product(sizes) * (4 if type.dtype.kind == "c" else 1) // tiling.lanes
    is_large = dims.minimum(work // 400_000, 1)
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
