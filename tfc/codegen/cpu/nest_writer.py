"""The kernel of a loop nest: tiles shared out among threads, and one loop on explicit vectors."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.pointers import Pointer, first_lanes
from tfc.codegen.cpu.tiling import BAND, Tiling, accumulator_dtype
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import Number, NumberVariable, choose, fold_lanes, literal, partwise
from tfc.codegen.emit.register import I64, Register, ceildiv, maximum, minimum, select
from tfc.codegen.math.elementwise import compute
from tfc.codegen.math.nests import evaluate, identity, recur
from tfc.codegen.plan.launch import NestKernel
from tfc.codegen.plan.layouts import Affine, Buffer
from tfc.codegen.plan.nest import Load, Store, step_key
from tfc.ir.dims import Dim, estimate

# A longer body is written once, with masks. A shorter one has a second copy, so that only its tail is masked.
_MAX_DUPLICATED_COST = 24
_STEPS_AHEAD, _MAX_STREAMS = 8, 32
# In bytes.
_PAGE, _LEAST_STREAM = 1 << 12, 1 << 21


@dataclass(eq=False)
class TiledNest(NestKernel):
    tiling: Tiling

    def identity(self, buffers: list[Buffer]) -> Hashable:
        """The steps of an unrolled loop differ only in their buffers."""
        nest, places = self.nest, {buffer: (i, buffer.dtype) for i, buffer in enumerate(buffers)}
        steps = ((places[x.buffer], *x[1:]) if isinstance(x, Load) else step_key(x) for x in nest.steps)
        stores = ((places[x.buffer], *x[1:]) for x in nest.stores)
        loops = nest.sizes, nest.serial, nest.last.buffer.size if nest.is_scatter else None
        return type(self), loops, self.chunks, self.tiling._replace(turned=()), tuple(steps), tuple(stores)

    def describe(self) -> str:
        return f"{self.describe_loops()}  {self.tiling}" if self.nest.sizes else self.describe_loops()

    def write(self, code: CpuCode) -> Source:
        NestWriter(code, self).write_tiles()
        return code.finish()


class NestWriter:
    def __init__(self, code: CpuCode, kernel: TiledNest) -> None:
        self.code, self.kernel, self.nest = code, kernel, kernel.nest
        self.vector_loop, self.lanes = kernel.tiling.vector_loop, kernel.tiling.lanes
        buffers = [load.buffer for load in self.nest.loads] + self.nest.outputs
        self.pointers = {buffer: code.pointer(buffer) for buffer in dict.fromkeys(buffers)}
        self.sizes = [code.size(size) for size in self.nest.sizes]
        self.bounds = {loop: (code.integer(0), self.sizes[loop]) for loop in self.nest.serial}
        self.counters: dict[int, Register] = {}
        self.mask: Register | None = None

    def write_tiles(self) -> None:
        code, nest = self.code, self.nest
        tiles = self._tile_sizes()
        counts = {loop: ceildiv(self.sizes[loop], tile) for loop, tile in tiles.items()}
        chunks = code.size(self.kernel.chunks)
        for task in self._my_tasks(math.prod(counts.values(), start=chunks)):
            for loop in reversed(nest.parallel):
                start, task = task % counts[loop] * tiles[loop], task // counts[loop]
                self.bounds[loop] = start, minimum(start + tiles[loop], self.sizes[loop])
            if self.kernel.chunks != 1:
                length = self.sizes[nest.serial[0]]
                self.bounds[nest.serial[0]] = length * task // chunks, length * (task + 1) // chunks
                for store in nest.reductions:
                    self.pointers[store.buffer] += task * code.size(self.kernel.chunk_stride)
            self._write_tile()

    def _my_tasks(self, count: Register) -> Iterator[Register]:
        return self.code.range(*self.code.share_of(count))

    def _write_tile(self) -> None:
        nest = self.nest
        self._run(
            nest.parallel, self._recur if nest.is_recurrence else self._reduce if nest.last.combiner else self._evaluate
        )

    def _tile_sizes(self) -> dict[int, Register]:
        tiling, tiles = self.kernel.tiling, {}
        serial = math.prod((self.sizes[loop] for loop in self.nest.serial), start=self.code.integer(1))
        budget = tiling.elements // maximum(serial, 1)
        for loop in tiling.order:
            limit = minimum(budget, tiling.width) if tiling.width and loop == tiling.order[0] else budget
            if loop == self.vector_loop and tiling.is_banded:
                bands = maximum(ceildiv(self.sizes[loop], BAND), 1)
                limit = maximum(ceildiv(self.sizes[loop], bands * self.lanes), 1) * self.lanes
            elif loop == self.vector_loop:
                limit = maximum(limit // self.lanes, 1) * self.lanes
            tiles[loop] = maximum(minimum(limit, self.sizes[loop]), 1)
            budget //= tiles[loop]
        return tiles

    def _run(self, loops: Sequence[int], body: Callable[[], object]) -> None:
        """Nest `loops` around `body`, with the vector loop innermost."""
        if not loops:
            body()
            return
        loop, *inner = sorted(loops, key=lambda loop: loop == self.vector_loop)
        steps = self._vector_steps(loop) if loop == self.vector_loop else self.code.range(*self.bounds[loop])
        for self.counters[loop] in steps:
            self._run(inner, body)

    def _vector_steps(self, loop: int) -> Iterator[Register]:
        code, lanes, size = self.code, self.lanes, self.nest.sizes[loop]
        start, stop = self.bounds[loop]
        is_chunked = self.kernel.chunks != 1 and loop == self.nest.serial[0]
        has_tail = is_chunked or not isinstance(size, int) or size % lanes != 0
        is_short = isinstance(size, int) and size < lanes
        if not has_tail or (self.nest.cost <= _MAX_DUPLICATED_COST and not is_short):
            whole = stop - (stop - start) % lanes if has_tail else stop
            yield from code.range(start, whole, lanes)
            start = whole
        if has_tail:
            for counter in code.range(start, stop, lanes):
                self.mask = first_lanes(stop - counter, lanes)
                yield counter
            self.mask = None

    def _reduce(self) -> None:
        nest, dtype = self.nest, accumulator_dtype(self.nest)
        totals = [NumberVariable(literal(self.code, identity(nest, dtype), dtype, self.lanes)) for _ in nest.reductions]

        def accumulate() -> None:
            if self.vector_loop in nest.parallel and nest.serial:
                self._prefetch_along(nest.serial[-1])
            elif self.vector_loop is not None:
                self._prefetch_streams()
            self._add_terms(totals)

        self._run(nest.serial, accumulate)
        lanes = self.lanes if self.vector_loop in nest.serial else 1
        for store, total in zip(nest.reductions, totals):
            result = fold_lanes(partial(compute, store.combiner, dtype), total.value, lanes)
            self._store(store, compute("convert", store.buffer.dtype, result))

    def _add_terms(self, totals: Sequence[NumberVariable]) -> None:
        dtype = accumulator_dtype(self.nest)
        for total, term in zip(totals, self._evaluate()):
            combined = compute(self.nest.last.combiner, dtype, total.value, compute("convert", dtype, term))
            total.value = combined if self.mask is None else choose(self.mask, combined, total.value)

    def _prefetch_along(self, loop: int) -> None:
        """A walk down columns crosses a page every few steps, where the processor's own prefetching stops.

        A few rows are read side by side instead. Further down may lie no memory, which is slow to ask for.
        """
        is_short = self.sizes[loop] <= _MAX_STREAMS
        for step in self.nest.loads:
            stride = step.address.strides[loop]
            if self._lane_stride(step.address) == 1 and estimate(stride) > self.lanes and step.shift is None:
                ahead = select(is_short, self.code.integer(2 * self.lanes), self.code.size(stride) * _STEPS_AHEAD)
                (self.pointers[step.buffer] + (self._offset(step.address) + ahead)).prefetch(self.lanes + 1)

    def _prefetch_streams(self) -> None:
        """A page ahead in each large array, since the processor's own prefetching starts anew on every page."""
        for step in self.nest.loads:
            is_large = self.nest.footprint(step.address) * step.dtype.itemsize >= _LEAST_STREAM
            if is_large and step.shift is None and self._lane_stride(step.address) == 1:
                ahead = self._offset(step.address) + _PAGE // step.dtype.itemsize
                (self.pointers[step.buffer] + ahead).prefetch(self.lanes)

    def _recur(self) -> None:
        (loop,), dtype = self.nest.serial, self.nest.dtype
        backward, length = self.nest.last.combiner == "backward", self.sizes[loop]
        carry = NumberVariable(literal(self.code, 0, dtype, self.lanes))
        for step in self.code.range(0, length):
            self.counters[loop] = length - 1 - step if backward else step
            y, carry.value = recur(self.nest, self._evaluate(), carry.value, is_first=step == 0)
            self._store(self.nest.last, y)

    def _evaluate(self) -> list[Number]:
        """Makes the plain stores, and gives the values of the others."""
        values = evaluate(self.nest, self.code, self._load, self._position)
        for store, (value, *_) in zip(self.nest.stores, values):
            if not store.combiner:
                self._store(store, value)
        return [value for store, each in zip(self.nest.stores, values) if store.combiner for value in each]

    def _position(self, address: Affine) -> Register:
        stride, first = self._lane_stride(address), self._offset(address)
        return first if stride == 0 else first + self._lane_offsets(stride)

    def _offset(self, address: Affine) -> Register:
        return self.code.address(address, self.counters)

    def _lane_stride(self, address: Affine) -> Dim:
        return 0 if self.vector_loop is None else address.strides[self.vector_loop]

    def _lane_offsets(self, stride: Dim) -> Register:
        return self.code.vector(range(self.lanes), I64) * self.code.size(stride)

    def _load(self, step: Load, shift: Register | None = None, guard: Register | None = None) -> Number:
        if guard is None:
            return self._read(step, shift, self.mask)
        is_uniform = self._lane_stride(step.address) == 0 and (shift is None or shift.lanes == 1)
        mask = self.mask if guard.lanes == 1 else guard if self.mask is None else guard & self.mask
        value = NumberVariable(literal(self.code, 0, step.dtype, 1 if is_uniform else self.lanes))
        # A load that is wholly masked out would lie outside the buffer, where some processors take long over it.
        with self.code.when((guard if guard.lanes == 1 or mask is None else mask).any()):
            value.value = self._read(step, shift, mask)
        return value.value

    def _read(self, step: Load, shift: Register | None, mask: Register | None) -> Number:
        code, lanes, stride = self.code, self.lanes, self._lane_stride(step.address)
        pointer: Pointer = self.pointers[step.buffer] + self._offset(step.address)
        if shift is not None:
            if shift.lanes > 1:
                return pointer.load(lanes, mask, shift + self._lane_offsets(stride))
            pointer += shift
        if stride in (0, 1):
            return pointer.load(lanes, mask) if stride else pointer.load()
        if stride == -1:
            backwards = lambda x: x.shuffle(x, range(lanes - 1, -1, -1))  # noqa: E731
            return partwise(backwards, (pointer + (1 - lanes)).load(lanes, None if mask is None else backwards(mask)))
        if estimate(stride) != 1:
            return pointer.load(lanes, mask, self._lane_offsets(stride))
        # The axis stretches only if its size turns out to be 1.
        value = NumberVariable(literal(code, 0, step.dtype, lanes))
        with code.when(code.size(stride) == 1) as otherwise:
            value.value = pointer.load(lanes, mask)
            otherwise()
            value.value = pointer.load(lanes, mask, self._lane_offsets(stride))
        return value.value

    def _store(self, store: Store, value: Number) -> None:
        pointer = self.pointers[store.buffer] + self._offset(store.address)
        if self.vector_loop is None or (store.combiner and self.vector_loop in self.nest.serial):
            pointer.store(value)
            return
        stride = self._lane_stride(store.address)
        value = partwise(lambda part: part.spread(self.lanes), value)
        pointer.store(value, self.mask, None if stride == 1 else self._lane_offsets(stride))
