"""How a loop nest runs on the CPU: in tiles that threads share out, with one loop on vectors."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tfc.codegen.plan.nest import Load, Nest
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims
from tfc.ir.dims import estimate
from tfc.ir.types import Axes, real_dtype

_TILE_ELEMENTS = 2048
# The side of the square that a transposing nest moves at a time.
TRANSPOSE_TILE = 64
# Turning repays its compile from so many elements on, with both sides so long.
_LEAST_TURNED, _LEAST_SIDE = 1 << 12, 8
_MAX_TURNED = 6
# The most columns that a reduction down wide rows takes at a time.
BAND = 1024
_LEAST_FOR_BANDS = 64
# The cost of a body, in additions, and the iterations of a nest and of its vector loop.
_COSTLY, _TOO_COSTLY, _LARGE, _LONG_ROW = 30, 300, 1 << 13, 128


class Tiling(NamedTuple):
    vector_loop: int | None
    lanes: int
    # A tile takes as much of each of these loops in turn as `elements` allows, and of the first at most `width`.
    order: Axes
    elements: int
    width: int | None
    is_banded: bool
    # Loads that are dense along the second loop of `order`. A tile of each is transposed before it is used.
    turned: tuple[Load, ...] = ()

    def __str__(self) -> str:
        tile = (f"bands of {BAND}" if self.is_banded else f"tile {self.elements}") + (
            f", {self.width} wide" if self.width else ""
        )
        tile += f", turns {len(self.turned)}" if self.turned else ""
        return tile if self.vector_loop is None else f"{tile}  vector i{self.vector_loop} by {self.lanes}"


def tiling_of(target: Target, nest: Nest) -> Tiling:
    turned = _worth_turning(nest)
    vector_loop, lanes = _vector_plan(target, nest, turned)
    order = sorted(nest.parallel, key=lambda loop: (loop != vector_loop, -loop))
    strides = [load.address.strides for load in nest.loads]
    crossing = [loop for loop in order[1:] if any(s[loop] == 1 and s[order[0]] not in (0, 1) for s in strides)]
    if turned and vector_loop == nest.parallel[-1]:
        loops = tuple(dict.fromkeys([vector_loop, *_dense_loops(turned[0]), *order]))
        return Tiling(vector_loop, lanes, loops, TRANSPOSE_TILE**2, TRANSPOSE_TILE, False, turned)
    width = TRANSPOSE_TILE if crossing else None
    loops = tuple(dict.fromkeys(order[:1] + crossing + order))
    return Tiling(vector_loop, lanes, loops, _TILE_ELEMENTS, width, _goes_down_columns(nest, vector_loop))


def _dense_loops(load: Load) -> list[int]:
    """Unless an axis turns out to stretch."""
    return [loop for loop, stride in enumerate(load.address.strides) if estimate(stride) == 1]


def _worth_turning(nest: Nest) -> tuple[Load, ...]:
    if nest.serial or nest.is_scatter or len(nest.sizes) < 2 or estimate(dims.product(nest.sizes)) < _LEAST_TURNED:
        return ()
    *outer, last = nest.parallel
    across = [x for x in dict.fromkeys(nest.loads) if x.is_plain and abs(estimate(x.address.strides[last])) > 1]
    rows = max(outer, key=lambda loop: sum(_dense_loops(x) == [loop] for x in across))
    turned = [x for x in across if _dense_loops(x) == [rows]]
    is_long = min(estimate(nest.sizes[loop]) for loop in (rows, last)) >= _LEAST_SIDE
    return tuple(x for x in turned if is_long and x.buffer not in nest.outputs)[:_MAX_TURNED]


def _goes_down_columns(nest: Nest, vector_loop: int | None) -> bool:
    if vector_loop not in nest.parallel or not nest.serial or nest.is_recurrence or nest.is_scatter or not nest.leader:
        return False
    rows, strides = nest.serial[-1], nest.leader.strides
    sizes = nest.sizes[vector_loop], nest.sizes[rows], strides[rows]
    return estimate(strides[vector_loop]) == 1 and min(map(estimate, sizes)) >= _LEAST_FOR_BANDS


def accumulator_dtype(nest: Nest) -> np.dtype:
    """Narrow floats are summed in float64, which is at least as exact as NumPy's pairwise sum."""
    widens = nest.last.combiner == "add" and nest.dtype.kind in "fc"
    return np.promote_types(nest.dtype, np.float64) if widens else nest.dtype


def _vectors_at_once(target: Target, nest: Nest, size: int) -> int:
    """Several use whole cache lines, and hide the latency of an accumulator or a polynomial. Each is compiled."""
    if _COSTLY <= nest.cost <= _TOO_COSTLY and estimate(dims.product(nest.sizes)) >= _LARGE:
        return 4 if size >= _LONG_ROW and target.vector_registers >= 32 else 2
    return 1 if nest.cost > 100 else 4 if nest.serial and nest.cost < 16 else 2


def _vector_plan(target: Target, nest: Nest, turned: tuple[Load, ...]) -> tuple[int | None, int]:
    """The loop that runs on vectors, and their lanes: whichever makes an element cheapest."""
    widest = max(real_dtype(dtype).itemsize for dtype in [accumulator_dtype(nest), *(s.dtype for s in nest.steps)])
    native = target.vector_bytes // max(widest, 4)
    serial_size = max(estimate(nest.iterations(nest.serial)), 1)
    accesses = [(step.address, 1.0) for step in nest.loads if step not in turned]
    is_ordered = nest.is_recurrence or nest.is_scatter
    accesses += [(x.address, 1 / serial_size if x.combiner and not is_ordered else 1.0) for x in nest.stores]
    shifts = [nest.moved_by[step.shift] for step in nest.loads if step.shift is not None]
    best: tuple[float, int | None, int] = (float(nest.cost), None, 1)
    for loop, dim in enumerate(nest.sizes):
        size = estimate(dim)
        if ((is_ordered or nest.is_float_product) and loop in nest.serial) or size < 2:
            continue
        lanes = min(native, 1 << (size - 1).bit_length()) if isinstance(dim, int) else native
        scattered = sum(weight for address, weight in accesses if estimate(address.strides[loop]) not in (0, 1, -1))
        scattered += sum(loop in moving for moving in shifts)
        cost = (nest.cost + 2 * lanes * scattered) * math.ceil(size / lanes) / size
        cost += 8 / serial_size * (loop in nest.serial)
        if cost <= best[0]:
            unroll = 1 if scattered >= 1 else _vectors_at_once(target, nest, size)
            while unroll > 1 and size < 2 * unroll * lanes and isinstance(dim, int):
                unroll //= 2
            best = (cost, loop, min(lanes * unroll, TRANSPOSE_TILE if nest.cost >= _COSTLY else 32))
    return best[1:]
