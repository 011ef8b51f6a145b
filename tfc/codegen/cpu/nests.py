"""Plans a loop nest: its kernel, and how threads share it."""

from __future__ import annotations

from tfc.codegen.cpu.code import workgroups_for
from tfc.codegen.cpu.columns import Columns
from tfc.codegen.cpu.nest_writer import TiledNest
from tfc.codegen.cpu.permutation import is_permutation, permute
from tfc.codegen.cpu.tiling import BAND, Tiling, accumulator_dtype, tiling_of
from tfc.codegen.cpu.turning import Turning
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.nest import Nest
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims
from tfc.ir.dims import Dim, estimate

_MAX_CHUNKS = 64
# The terms of one result that a chunk has at least.
_LEAST_TERMS = 64


def run_nest(target: Target, nest: Nest) -> list[Launch]:
    if is_permutation(nest := nest.in_memory_order()):
        return permute(nest)
    if (chunks := _chunks(nest, tiling := tiling_of(target, nest))) == 1:
        return [_launch(nest, tiling)]
    # Too few results to share among threads: reduce chunks of the outermost loop, then reduce those.
    # Their number depends on the sizes alone, so a sum does not depend on the number of threads.
    first, second = nest.in_chunks(chunks, [accumulator_dtype(nest)])
    second = second.in_memory_order()
    return [_launch(first, tiling, chunks), _launch(second, tiling_of(target, second))]


def _chunks(nest: Nest, tiling: Tiling) -> Dim:
    if not nest.serial or nest.is_recurrence or nest.is_float_product:
        return 1
    results = nest.iterations(nest.parallel)
    if tiling.is_banded:
        most = nest.iterations(nest.serial) // _LEAST_TERMS + 1
        return dims.minimum(dims.minimum(workgroups_for(nest.work) // (results // BAND + 2) + 1, most), _MAX_CHUNKS)
    return 1 if estimate(results) > 64 else dims.minimum(workgroups_for(nest.work), _MAX_CHUNKS)


def _launch(nest: Nest, tiling: Tiling, chunks: Dim = 1) -> Launch:
    kernel = (Columns if tiling.is_banded else Turning if tiling.turned else TiledNest)(nest, chunks, tiling)
    return Launch(kernel, nest.inputs, nest.outputs, workgroups_for(nest.work), nest.work // 4)
