"""One kernel for every large copy that reorders axes. They are data, so it serves all ranks and sizes.

It takes a box of elements at a time, which holds the innermost axes of both sides. It reads the box into the L1 cache
in the order of the source, and writes it out in that of the destination. So memory sees long runs on both sides.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tfc.codegen.cpu.axis_groups import buffer_of_sizes
from tfc.codegen.cpu.code import CpuCode, workgroups_for
from tfc.codegen.cpu.pointers import CACHE_LINE, Pointer, first_lanes, stack_array
from tfc.codegen.cpu.squares import transposed
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import BOOL, I64, Register, ceildiv, minimum, select, vector_of
from tfc.codegen.plan.launch import Launch, NestKernel
from tfc.codegen.plan.nest import Nest
from tfc.ir import dims
from tfc.ir.dims import estimate
from tfc.ir.types import MAX_RANK

_BOX_BYTES = 32 << 10
# In full boxes. The first is likely to be in the cache already, and the second in the last level of it.
_SMALL_ARRAY, _MIDDLING_ARRAY = 128, 384
_LANES = 8
# Nested loops are as fast below so many elements, and with few axes below the second.
_LEAST, _LEAST_OF_FEW_AXES = 256, 1 << 13
# A run takes no further axis once it is so long, which keeps its table short.
_LONG_RUN = 64


class _Axis(NamedTuple):
    """An entry of the descriptor, which lists them from the destination's innermost on."""

    size: Any
    source: Any
    destination: Any
    # The position of the axis that has this place in the order of the source.
    by_source: Any


def is_permutation(nest: Nest) -> bool:
    """Of a nest in memory order."""
    if nest.serial or len(nest.sizes) < 2 or not len(nest.steps) == len(nest.inputs) == len(nest.stores) == 1:
        return False
    strides, count = nest.loads[0].address.strides, estimate(dims.product(nest.sizes))
    if len(nest.sizes) == 2:
        return count >= _LEAST_OF_FEW_AXES and strides[0] == 1 and strides[1] != 0
    copies_runs = strides[-1] in (0, 1) and estimate(nest.sizes[-1]) >= _LANES
    return count > _LEAST and (len(nest.sizes) > 5 or not copies_runs)


def permute(nest: Nest) -> list[Launch]:
    (read,), written = nest.loads, nest.last.address
    sizes, sources, destinations = (each[::-1] for each in (nest.sizes, read.address.strides, written.strides))
    by_source = sorted(range(len(sizes)), key=lambda i: (sources[i] == 0, abs(estimate(sources[i]))))
    axes = [entry for axis in map(_Axis, sizes, sources, destinations, by_source) for entry in axis]
    launches, descriptor = buffer_of_sizes([read.address.offset, written.offset, len(sizes), *axes])
    workgroups = workgroups_for(nest.work)
    return [*launches, Launch(Permutation(nest, 1), [descriptor, read.buffer], nest.outputs, workgroups, nest.work)]


@dataclass(eq=False)
class Permutation(NestKernel):
    def describe(self) -> str:
        return f"permute  {self.describe_loops()}  in boxes"

    def write(self, code: CpuCode) -> Source:
        return code.once((Permutation, self.nest.dtype.itemsize), lambda own: _BoxWriter(own).write())


class _Runs(NamedTuple):
    """One side of a box: runs of adjacent elements, with where each starts on that side and in the box."""

    length: Register
    total: Register
    starts: Pointer
    in_box: Pointer
    # Where each element of a run lies in the box, from its start there.
    steps: Pointer


class _BoxWriter:
    def __init__(self, code: CpuCode) -> None:
        element_bytes = code.outputs[0].dtype.itemsize
        self.code, self.unit = code, np.dtype(f"i{min(element_bytes, 8)}")
        self.units, self.capacity = element_bytes // self.unit.itemsize, _BOX_BYTES // max(element_bytes, 4)
        self.lanes = _LANES // self.units
        self.descriptor = code.pointer(code.inputs[0])
        self.rank = self.descriptor[2]
        self.extents, self.box_strides = (stack_array(code, I64, MAX_RANK + 1) for _ in range(2))
        memory = code.local_memory(_BOX_BYTES + CACHE_LINE + 6 * self.capacity * I64.itemsize)
        self.box, self.tables = memory.cast(self.unit), (memory + _BOX_BYTES + CACHE_LINE).cast(I64)

    def _axis(self, position: Register) -> _Axis:
        return _Axis(*(self.descriptor[3 + len(_Axis._fields) * position + i] for i in range(len(_Axis._fields))))

    def _in_order(self, place: Register, side: str) -> Register:
        return self._axis(place).by_source if side == "source" else place

    def write(self) -> Source:
        code, elements = self.code, self.code.variable(1)
        for position in code.range(0, self.rank):
            self.extents[position] = code.integer(1)
            elements.value *= self._axis(position).size
        with code.when(elements.value > 0):
            # Long runs matter most to main memory. Otherwise half a box leaves room in the L1 cache for what passes.
            boxes = elements.value // self.capacity
            self._grow_box(select(boxes < _MIDDLING_ARRAY, code.integer(self.capacity // 2), self.capacity))
            self._copy_boxes(self._even_out(), prefetches=boxes >= _SMALL_ARRAY)
        return code.finish(is_shared=True)

    def _copy_boxes(self, count: Register, prefetches: Register) -> None:
        code, tensors = self.code, (self.code.inputs[1], *self.code.outputs)
        source, destination = (
            code.pointer(x).cast(self.unit) + self.descriptor[i] * self.units for i, x in enumerate(tensors)
        )
        read, written = self._runs("source", self.tables), self._runs("destination", self.tables + 3 * self.capacity)
        (first, last), corner = code.share_of(count), (code.variable(0), code.variable(0))
        per_run = select(prefetches, ceildiv(read.total, written.total), 0)
        # Each round finds a box, and asks for its source while it writes the box before.
        for number in code.range(first, last + 1):
            taken, put = (offset.value for offset in corner)
            corner[0].value, corner[1].value = self._corner(number)
            with code.when(number > first):
                self._read(source + taken, read)
                for start, stop in self._write_runs(destination + put, written):
                    self._prefetch(source + corner[0].value, read, start * per_run, stop * per_run)

    def _grow_box(self, capacity: Register) -> None:
        """The side with the shorter run doubles it, until the box is full."""
        code, extents, sides = self.code, self.extents, ("source", "destination")
        volume, grows = code.variable(1), code.variable(code.constant(True, BOOL))
        places, wholes = ([code.variable(start) for _ in sides] for start in (0, 1))
        with code.repeat_while(lambda: grows.value):
            positions = [self._in_order(place.value, side) for place, side in zip(places, sides)]
            is_first = wholes[0].value * extents[positions[0]] < wholes[1].value * extents[positions[1]]
            position = select(is_first, *positions)
            size, extent = self._axis(position).size, extents[position]
            with code.when(extent == size) as otherwise:
                for place, whole, is_chosen in zip(places, wholes, (is_first, ~is_first)):
                    whole.value *= select(is_chosen, size, 1)
                    place.value += is_chosen.astype(I64)
                    grows.value &= place.value < self.rank
                otherwise()
                others = volume.value // extent
                extents[position] = longer = minimum(minimum(size, 2 * extent), capacity // others)
                volume.value, grows.value = others * longer, longer > extent

    def _even_out(self) -> Register:
        """Shrinks the box as far as it takes no more of them, and gives their number."""
        code, boxes, volume = self.code, self.code.variable(1), self.code.variable(1)
        for place in code.range(0, self.rank):
            size = self._axis(position := self._in_order(place, "source")).size
            boxes.value *= (count := ceildiv(size, self.extents[position]))
            self.extents[position], self.box_strides[position] = ceildiv(size, count), volume.value
            volume.value *= self.extents[position]
        return boxes.value

    def _runs(self, side: str, tables: Pointer) -> _Runs:
        """They are listed in the order of the box."""
        code, (starts, in_box, steps) = self.code, (tables + i * self.capacity for i in range(3))
        length, total, is_open = code.variable(1), code.variable(1), code.variable(code.constant(True, BOOL))
        starts[0] = in_box[0] = steps[0] = code.integer(0)
        outside = stack_array(code, I64, MAX_RANK + 1)
        for place in code.range(0, self.rank):
            position = self._in_order(place, side)
            extent, stride, step = (
                self.extents[position],
                getattr(self._axis(position), side),
                self.box_strides[position],
            )
            # The box's innermost axes stay out of a run that fills a vector, so that squares can be transposed.
            is_long = length.value >= select(step < self.lanes, code.integer(self.lanes), _LONG_RUN)
            is_open.value &= (extent == 1) | ((stride == length.value) & ~is_long)
            outside[position] = select(is_open.value, 1, extent)
            with code.when(is_open.value):
                for i, earlier in self._repeats(length.value, extent) if side == "destination" else ():
                    steps[i] = steps[earlier] + step * self.units
                length.value *= extent
        for place in code.range(0, self.rank):
            position = self._in_order(place, "source")
            stride, step = getattr(self._axis(position), side), self.box_strides[position]
            for i, earlier in self._repeats(total.value, outside[position]):
                starts[i], in_box[i] = starts[earlier] + stride * self.units, in_box[earlier] + step * self.units
            total.value *= outside[position]
        return _Runs(length.value, total.value, starts, in_box, steps)

    def _repeats(self, count: Register, times: Register) -> Iterator[tuple[Register, Register]]:
        """Makes a table of `count` entries so many times as long. Gives each new one, and that a step before it."""
        for i in self.code.range(count, count * times):
            yield i, i - count

    def _corner(self, number: Register) -> list[Register]:
        """All boxes are alike, so the last along an axis may overlap the one before. Both write the same there."""
        code = self.code
        rest, offsets = code.variable(number), [code.variable(0), code.variable(0)]
        for position in code.range(0, self.rank):
            axis, extent = self._axis(position), self.extents[position]
            with code.when(extent < axis.size):
                count = ceildiv(axis.size, extent)
                start = minimum(rest.value % count * extent, axis.size - extent)
                rest.value //= count
                for offset, stride in zip(offsets, (axis.source, axis.destination)):
                    offset.value += start * stride * self.units
        return [offset.value for offset in offsets]

    def _read(self, source: Pointer, runs: _Runs) -> None:
        code, lanes = self.code, CACHE_LINE // self.unit.itemsize
        length = runs.length * self.units
        whole, mask = length & -lanes, first_lanes(length & lanes - 1, lanes)
        for run in code.range(0, runs.total):
            taken, put = source + runs.starts[run], self.box + runs.in_box[run]
            for i in code.range(0, whole, lanes):
                (put + i).store((taken + i).load(lanes))
            with code.when(whole < length):  # The excess falls on the next run, or past the box.
                (put + whole).store((taken + whole).load(lanes, mask))

    def _prefetch(self, source: Pointer, runs: _Runs, first: Register, last: Register) -> None:
        for run in self.code.range(first, minimum(last, runs.total)):
            for i in self.code.range(0, runs.length * self.units, CACHE_LINE // self.unit.itemsize):
                (source + runs.starts[run] + i).prefetch(1, locality=2)

    def _write_runs(self, destination: Pointer, runs: _Runs) -> Iterator[tuple[Register, Register]]:
        """A loop, which gives the range of runs that it has just written."""
        code, run = self.code, self.code.variable(0)
        with code.repeat_while(lambda: run.value < runs.total):
            first = run.value
            with ExitStack() as narrower:
                for side in (self.lanes, self.lanes // 2):
                    last = minimum(first + side, runs.total) - 1
                    are_adjacent = runs.in_box[last] - runs.in_box[first] == (side - 1) * self.units
                    is_square = are_adjacent & (last - first == side - 1) & (runs.length >= side)
                    otherwise = narrower.enter_context(code.when(is_square))
                    self._write_by_squares(destination, runs, first, side)
                    run.value += side
                    otherwise()
                self._write_by_elements(destination, runs, first)
                run.value += 1
            yield first, run.value

    def _write_by_squares(self, destination: Pointer, runs: _Runs, first: Register, side: int) -> None:
        taken = self.box + runs.in_box[first]
        puts = [destination + runs.starts[first + lane] for lane in range(side)]
        for start in self.code.range(0, runs.length, side):
            i = minimum(start, runs.length - side)
            square = [(taken + runs.steps[i + lane]).load(side * self.units) for lane in range(side)]
            for put, vector in zip(puts, transposed(square, self.units)):
                (put + i * self.units).store(vector)

    def _write_by_elements(self, destination: Pointer, runs: _Runs, run: Register) -> None:
        taken, put, units = self.box + runs.in_box[run], destination + runs.starts[run], self.units
        for i in self.code.range(0, whole := runs.length & -self.lanes, self.lanes):
            values = [(taken + runs.steps[i + lane]).load(units) for lane in range(self.lanes)]
            (put + i * units).store(vector_of([value.lane(part) for value in values for part in range(units)]))
        for i in self.code.range(whole, runs.length):
            (put + i * units).store((taken + runs.steps[i]).load(units))
