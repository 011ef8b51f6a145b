"""Plans one contraction: its kernel, which operand runs along vectors, the layout, and how threads share it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tfc.codegen.cpu.axis_groups import descriptor_of
from tfc.codegen.cpu.code import workgroups_for
from tfc.codegen.cpu.completion import AddChunks, Mirror
from tfc.codegen.cpu.matrix_kernel import Blocking, Contraction, Header, Tiling, blocking_for, tiling_for
from tfc.codegen.cpu.narrow import contract_narrow, is_tiny, work_of
from tfc.codegen.cpu.nests import run_nest
from tfc.codegen.graph.nodes import Dot
from tfc.codegen.plan.backend import Factor
from tfc.codegen.plan.contractions import Groups, arranged, classify, matrix_sizes, pays_for_tiles, size_of, swapped
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Affine, Buffer, Stored
from tfc.codegen.plan.nest import Load, Nest, Store
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims
from tfc.ir.dims import Dim, estimate
from tfc.ir.types import Axes, TensorType

# A long sum into a small result is cut into chunks of at least so many terms. They follow from the sizes alone.
_LEAST_CHUNK, _MAX_CHUNKS, _MAX_PARTIALS = 512, 16, 1 << 17
# From this side and depth on, half of a symmetric product saves more than mirroring it costs.
_LEAST_SYMMETRIC = 64
_LONG = 256


def has_kernel(dot: Dot, x: TensorType, y: TensorType) -> bool:
    """A nest over many short axes would spend its time on counting, and each order of them would be compiled."""
    m, n, k = matrix_sizes(dot, x, y)
    has_many_axes = len(dot.x_summed) > 3 and not dot.x_batch and x.dtype.kind in "fc" and x.dtype.itemsize >= 8
    return pays_for_tiles(dot, x, y) or (
        has_many_axes and is_tiny(m) and is_tiny(n) and m * n != 1 and estimate(k) >= _LONG
    )


def _cycles(groups: Groups, tiling: Tiling, blocking: Blocking) -> float:
    """For one index of the batch: the padded products, packing B, and storing C."""
    m, n, k = (estimate(size_of(group)) for group in groups[1:])
    padded = math.ceil(m / tiling.rows) * tiling.rows * math.ceil(n / tiling.lanes)

    def is_dense(stride: Dim) -> bool:
        return stride == 1 and (len(groups.n) == 1 or estimate(groups.n[0].size) > 4 * tiling.columns)

    is_transposed = len(groups.k) == 1 and groups.k[0].b == 1 and k >= tiling.lanes
    packing = (
        n * k * math.ceil(m / blocking.indices) * (0.25 if is_dense(groups.n[0].b) else 0.5 if is_transposed else 1.5)
    )
    storing = m * n * math.ceil(k / blocking.depth) * (0.25 if is_dense(groups.n[0].c) else 1.5)
    return padded * (k + 4) * (1.3 if n <= tiling.lanes else 1.0) + packing + storing


def contract(
    target: Target, dot: Dot, type: TensorType, factors: Sequence[Factor], order: Axes | None
) -> tuple[list[Launch], Stored]:
    tiling, blocking = tiling_for(target, type.dtype), blocking_for(target, type.dtype)
    ways = (straight := classify(dot, *factors), factors), (swapped(straight), factors[::-1])
    options = [(*arranged(groups, type.shape, order), pair) for groups, pair in ways]
    for groups, order, (a, b) in options:
        _, m, n, k = map(size_of, groups)
        if is_tiny(m) and is_tiny(n):
            result = Stored.new(type, order)
            return _sum_narrow(target, groups, a, b, result.buffer), result
        if is_tiny(m) and is_tiny(k) and estimate(n) >= _LONG // 4:
            result = Stored.new(type, order)
            return contract_narrow(groups, a, b, result.buffer), result
    groups, order, (a, b) = min(options, key=lambda option: _cycles(option[0], tiling, blocking))
    result = Stored.new(type, order)
    return _in_tiles(tiling, groups, a, b, result.buffer), result


def _sum_narrow(target: Target, groups: Groups, a: Factor, b: Factor, result: Buffer) -> list[Launch]:
    chunks = dims.minimum(workgroups_for(work_of(groups, result.dtype.itemsize)), 4 * _MAX_CHUNKS)
    if chunks == 1:
        return contract_narrow(groups, a, b, result, 1)
    partials = Buffer(result.dtype, chunks * result.size)
    terms, total = Load(partials, Affine(0, (1, result.size))), Store(result, Affine(0, (1, 0)), (0,), "add")
    adding = run_nest(target, Nest((result.size, chunks), [terms], [total], (1,)))
    return contract_narrow(groups, a, b, partials, chunks) + adding


def _is_symmetric(groups: Groups, a: Factor, b: Factor) -> bool:
    """Or Hermitian, if one factor is conjugated."""
    (batch, *_), (row, *_), (column, *_), terms = groups
    return (
        (a.place.buffer, a.place.layout.offset) == (b.place.buffer, b.place.layout.offset)
        and (batch.size, len(groups.m), len(groups.n), row.size, row.a) == (1, 1, 1, column.size, column.b)
        and all(axis.a == axis.b for axis in terms)
        and min(estimate(row.size), estimate(size_of(terms))) >= _LEAST_SYMMETRIC
    )


def _in_tiles(tiling: Tiling, groups: Groups, a: Factor, b: Factor, result: Buffer) -> list[Launch]:
    sizes, is_symmetric = tuple(map(size_of, groups)), _is_symmetric(groups, a, b)
    # An even number of chunks, or one.
    pairs = dims.minimum(sizes[-1] // (2 * _LEAST_CHUNK), _MAX_CHUNKS // 2)
    pairs = pairs if pairs == 0 else dims.minimum(pairs, _MAX_PARTIALS // 2 // (result.size + 1))
    others = 2 * pairs - dims.minimum(pairs, 1)
    # conj(A) B is conj(A conj(B)), so A is never touched.
    signs = (-1) ** (a.is_conjugated != b.is_conjugated), (-1) ** a.is_conjugated
    header = Header(a.place.layout.offset, b.place.layout.offset, *signs, others + 1, int(is_symmetric))
    launches, descriptor = descriptor_of(list(header), groups)
    work = dims.product(sizes) * (4 if result.dtype.kind == "c" else 1) // tiling.lanes
    partials = Buffer(result.dtype, others * result.size if isinstance(others, int) else _MAX_PARTIALS)
    inputs, outputs = [descriptor, a.place.buffer, b.place.buffer], [result, result if others == 0 else partials]
    launches.append(Launch(Contraction(sizes, tiling), inputs, outputs, workgroups_for(8 * work), work))
    if others != 0:
        launches.append(Launch(AddChunks(result.size, others), [partials], [result], dims.minimum(pairs, 1)))
    if is_symmetric:
        mirror = Mirror(sizes[1], (groups.m[0].c, groups.n[0].c), a.is_conjugated != b.is_conjugated)
        launches.append(Launch(mirror, [], [result], workgroups_for(8 * result.size), result.size))
    return launches
