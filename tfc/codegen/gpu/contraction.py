"""Plans one contraction for the matrix kernel: which operand gives the rows, the tile, and the chunks of the sum."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tfc.codegen.gpu.axis_groups import Operand, table_for
from tfc.codegen.gpu.code import MULTIPROCESSORS, THREADS, exceeds
from tfc.codegen.gpu.fragments import Tiling
from tfc.codegen.gpu.matrix_kernel import Contraction
from tfc.codegen.gpu.reductions import run_reduction
from tfc.codegen.gpu.small_products import SmallProducts, are_small
from tfc.codegen.graph.nodes import Dot
from tfc.codegen.plan.backend import Factor
from tfc.codegen.plan.contractions import (
    Axis,
    Groups,
    arranged,
    classify,
    matrix_sizes,
    pays_for_tiles,
    size_of,
    swapped,
)
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Affine, Buffer, Stored
from tfc.codegen.plan.nest import Load, Nest, Store
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims
from tfc.ir.dims import Dim, estimate
from tfc.ir.types import Axes, TensorType, real_dtype

_THIN, _MEDIUM, _LARGE = Tiling(8, 128), Tiling(64, 64), Tiling(128, 128)
# A shorter chunk would cost more to combine than to compute.
_LEAST_CHUNK = 128
# lavapipe silently ends the loops of a thread after 65535 iterations in all.
_LONGEST_CHUNK = 16384
# With so few multiply-adds, a nest ends before a tile is filled.
_FEW = 2048


def suits_matrix_kernel(dot: Dot, x: TensorType, y: TensorType) -> bool:
    _, n, _ = matrix_sizes(dot, x, y)
    is_tiny = x.is_static and y.is_static and estimate(x.size * n) <= _FEW
    return pays_for_tiles(dot, x, y) and not is_tiny


def _tiles(groups: Groups, tiling: Tiling) -> Dim:
    batch, m, n, _ = map(size_of, groups)
    return batch * dims.ceildiv(m, tiling.rows) * dims.ceildiv(n, tiling.columns)


def _runs_along(across: list[Axis], along: list[Axis], tensor: str) -> bool:
    first, second = (abs(estimate(getattr(group[0], tensor))) for group in (along, across))
    return first < second


def _tilings(target: Target, groups: Groups, dtype: np.dtype) -> list[tuple[Tiling, Dim]]:
    """Each with 1 where it is the one to use, and otherwise 0."""
    _, m, n, _ = map(size_of, groups)
    if isinstance(m, int) and m <= 2 * _THIN.rows:
        ways: list[tuple[Tiling, Dim]] = [(_THIN, 1)]
    elif dtype == np.float64 and target.core_rows:
        # The medium tile would ask more of the cache than tensor cores leave time for. A complex one does twice the
        # arithmetic for each byte, and is already as large as registers allow.
        filled = size_of(groups.batch) * (m // _LARGE.rows) * (n // _LARGE.columns)
        is_large = dims.minimum(filled // (MULTIPROCESSORS * 3 // 4), 1)
        ways = [(_MEDIUM, 1 - is_large), (_LARGE, is_large)]
    else:
        ways = [(_MEDIUM, 1)]
    cores = target.core_rows if real_dtype(dtype) == np.float64 else 0
    return [(tiling._replace(core_rows=min(cores, tiling.rows)), is_used) for tiling, is_used in ways if is_used != 0]


def contract(
    target: Target, dot: Dot, type: TensorType, factors: Sequence[Factor], order: Axes | None, workgroups_meet: bool
) -> tuple[list[Launch], Stored]:
    groups = classify(dot, *factors)
    if estimate(size_of(groups.m)) > estimate(size_of(groups.n)):
        groups, factors = swapped(groups), factors[::-1]
    (groups, order), (a, b) = arranged(groups, type.shape, order), factors
    launches, table, result = list[Launch](), table_for(groups), Stored.new(type, order)
    inputs = list(dict.fromkeys(filter(None, (a.place.buffer, b.place.buffer, table))))
    positions = 0, inputs.index(b.place.buffer), inputs.index(table) if table else None
    operands = (
        Operand(a.place.layout.offset, a.is_conjugated, _runs_along(groups.m, groups.k, "a")),
        Operand(b.place.layout.offset, b.is_conjugated, _runs_along(groups.n, groups.k, "b")),
    )
    k, stages = size_of(groups.k), 2 if target.kind == "cuda" or type.dtype.itemsize < 16 else 1
    work = type.size * (k + 1) * (4 if type.dtype.kind == "c" else 1) // 2
    small = Launch(
        SmallProducts(groups, operands, positions), inputs, [result.buffer], dims.ceildiv(type.size, THREADS)
    )
    if (is_small := are_small(groups)) == 1:
        return [replace(small, work=work)], result
    for position, (tiling, is_used) in enumerate(_tilings(target, groups, type.dtype)):
        tiles, extra = _tiles(groups, tiling), dims.maximum(k // _LEAST_CHUNK - 1, 0)
        extra = dims.minimum(extra, dims.maximum(2 * MULTIPROCESSORS // dims.maximum(tiles, 1) - 1, 0))
        extra = 0 if tiling.rows == _LARGE.rows else extra if workgroups_meet else extra + k // _LONGEST_CHUNK
        partials = [Buffer(type.dtype, 2 * extra * type.size)] * (tiling.rows != _LARGE.rows)
        kernel = Contraction(groups, operands, positions, tiling, extra + 1, workgroups_meet, stages)
        workgroups = tiles * (extra + 1) * is_used * (1 - is_small)
        outputs = [result.buffer, *partials]
        launches.append(
            Launch(kernel, inputs, outputs, workgroups, 0 if position else work, is_alternative=position > 0)
        )
        if extra != 0 and not workgroups_meet:
            launches += _add_chunks(partials[0], extra + 1, result.buffer)
    if is_small != 0:  # Such a sum is too short to be split.
        launches.append(replace(small, workgroups=small.workgroups * is_small, is_alternative=True))
    return launches, result


def _add_chunks(partials: Buffer, chunks: Dim, result: Buffer) -> list[Launch]:
    """Where there is one chunk, it is the result already."""
    terms, total = Load(partials, Affine(0, (1, result.size))), Store(result, Affine(0, (1, 0)), (0,), "add")
    launches = run_reduction(Nest((result.size, chunks), [terms], [total], (1,)), 1, workgroups_meet=False)
    return [replace(launch, workgroups=launch.workgroups * exceeds(chunks, 1)) for launch in launches]
