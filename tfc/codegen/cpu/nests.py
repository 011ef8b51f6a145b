"""The kernel of a loop nest: tiles shared out among threads, and one loop on explicit vectors."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tfc.codegen.cpu.kernel import CpuKernel, workgroups_for
from tfc.codegen.cpu.memory import Pointer, first_lanes
from tfc.codegen.cpu.permutation import is_permutation, permute
from tfc.codegen.emit.kernel import Launch
from tfc.codegen.emit.numbers import Number, NumberVariable, choose, literal, partwise
from tfc.codegen.emit.register import I64, Register
from tfc.codegen.host.function import HostFunction
from tfc.codegen.math.elementwise import ceildiv, compute, maximum, minimum
from tfc.codegen.plan.layouts import Affine, Buffer
from tfc.codegen.plan.nest import Nest, Step
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims
from tfc.ir.dims import Dim, estimate
from tfc.ir.types import real_dtype

_TILE_ELEMENTS = 2048
# The side of the square that a transposing nest moves at a time.
_TRANSPOSE_TILE = 64
# A longer body is written once, with masks. A shorter one has a second copy, so that only its tail is masked.
_MAX_DUPLICATED_COST = 24
_STEPS_AHEAD = 8
_MAX_CHUNKS = 64
_CHUNK_ELEMENTS = 1 << 15


def run_nest(host: HostFunction, target: Target, nest: Nest, output: Buffer) -> None:
    nest = nest.in_memory_order()
    if is_permutation(nest) and output not in nest.buffers:
        permute(host, target, nest, output)
        return
    chunks = _chunks(nest)
    if chunks == 1:
        host.launch(NestKernel(target, nest, output).write())
        return
    # Too few results to share among threads: reduce chunks of the outermost loop, then reduce those.
    # Their number depends on the sizes alone, so a sum does not depend on the number of threads.
    first, partials, chunk_stride, second = nest.in_chunks(chunks, accumulator_dtype(nest))
    host.launch(NestKernel(target, first, partials, chunks, chunk_stride).write())
    host.launch(NestKernel(target, second.in_memory_order(), output).write())


def _chunks(nest: Nest) -> Dim:
    results = dims.product(nest.sizes[loop] for loop in nest.parallel)
    if not nest.serial or nest.is_recurrence or nest.is_float_product or estimate(results) > 64:
        return 1
    return dims.minimum(dims.product(nest.sizes) // _CHUNK_ELEMENTS + 1, _MAX_CHUNKS)


def accumulator_dtype(nest: Nest) -> np.dtype:
    """Narrow floats are summed in float64, which is at least as exact as NumPy's pairwise sum."""
    widens = nest.combiner == "add" and nest.dtype.kind in "fc"
    return np.promote_types(nest.dtype, np.float64) if widens else nest.dtype


def _vector_plan(target: Target, nest: Nest) -> tuple[int | None, int]:
    """The loop that runs on vectors, and their lanes: whichever makes an element cheapest."""
    widest = max(real_dtype(dtype).itemsize for dtype in [accumulator_dtype(nest), *(s.dtype for s in nest.steps)])
    native = target.vector_bytes // max(widest, 4)
    serial_size = max(estimate(dims.product(nest.sizes[loop] for loop in nest.serial)), 1)
    accesses = [(step.address, 1.0) for step in nest.reads]
    is_ordered = nest.is_recurrence or nest.is_scatter
    accesses.append((nest.destination, 1.0 if is_ordered else 1 / serial_size))
    shifts = [nest.steps[i].address for step in nest.reads for i in step.operands]
    best: tuple[float, int | None, int] = (float(nest.cost), None, 1)
    for loop, dim in enumerate(nest.sizes):
        size = estimate(dim)
        if ((is_ordered or nest.is_float_product) and loop in nest.serial) or size < 2:
            continue
        lanes = min(native, 1 << (size - 1).bit_length()) if isinstance(dim, int) else native
        scattered = sum(weight for address, weight in accesses if estimate(address.strides[loop]) not in (0, 1, -1))
        scattered += sum(shift.strides[loop] != 0 for shift in shifts)
        cost = (nest.cost + 2 * lanes * scattered) * math.ceil(size / lanes) / size
        cost += 8 / serial_size * (loop in nest.serial)
        if cost <= best[0]:
            # Several vectors at once hide the latency of an accumulator, and use whole cache lines.
            unroll = 1 if scattered >= 1 or nest.cost > 100 else 4 if nest.serial and nest.cost < 16 else 2
            while unroll > 1 and size < 2 * unroll * lanes and isinstance(dim, int):
                unroll //= 2
            best = (cost, loop, min(lanes * unroll, 32))
    return best[1:]


class NestKernel:
    def __init__(self, target: Target, nest: Nest, output: Buffer, chunks: Dim = 1, chunk_stride: Dim = 0) -> None:
        self.nest = nest
        self.output = output
        self.chunks, self.chunk_stride = chunks, chunk_stride
        self.vector_loop, self.lanes = _vector_plan(target, nest)
        self.kernel = kernel = CpuKernel(target, [buffer for buffer in nest.buffers if buffer is not output], [output])
        self.pointers = {buffer: kernel.pointer(buffer) for buffer in (*nest.buffers, output)}
        self.sizes = [kernel.size(size) for size in nest.sizes]
        self.bounds = {loop: (kernel.integer(0), self.sizes[loop]) for loop in nest.serial}
        self.counters: dict[int, Register] = {}
        self.mask: Register | None = None

    def write(self) -> Launch:
        kernel, nest = self.kernel, self.nest
        tiles = self._tile_sizes()
        counts = {loop: ceildiv(self.sizes[loop], tile) for loop, tile in tiles.items()}
        chunks = kernel.size(self.chunks)
        for task in kernel.range(*kernel.share_of(math.prod(counts.values(), start=chunks))):
            for loop in reversed(nest.parallel):
                start, task = task % counts[loop] * tiles[loop], task // counts[loop]
                self.bounds[loop] = start, minimum(start + tiles[loop], self.sizes[loop])
            if self.chunks != 1:
                length = self.sizes[nest.serial[0]]
                self.bounds[nest.serial[0]] = length * task // chunks, length * (task + 1) // chunks
                self.pointers[self.output] += task * kernel.size(self.chunk_stride)
            body = self._recur if nest.is_recurrence else self._reduce if nest.combiner else self._map
            self._run(nest.parallel, body)
        return kernel.finish(self.chunks if self.chunks != 1 else workgroups_for(nest.work), nest.work // 4)

    def _tile_sizes(self) -> dict[int, Register]:
        """Inner loops are taken whole while the tile stays within its budget."""
        kernel, nest = self.kernel, self.nest
        order = sorted(nest.parallel, key=lambda loop: (loop != self.vector_loop, -loop))
        crossing = [
            loop
            for loop in order[1:]
            if any(
                step.address.strides[loop] == 1 and step.address.strides[order[0]] not in (0, 1) for step in nest.reads
            )
        ]
        order = list(dict.fromkeys(order[:1] + crossing + order))
        budget = _TILE_ELEMENTS // maximum(
            math.prod((self.sizes[loop] for loop in nest.serial), start=kernel.integer(1)), 1
        )
        tiles = {}
        for loop in order:
            limit = minimum(budget, _TRANSPOSE_TILE) if crossing and loop == order[0] else budget
            if loop == self.vector_loop:
                limit = maximum(limit // self.lanes, 1) * self.lanes
            tiles[loop] = maximum(minimum(limit, self.sizes[loop]), 1)
            budget //= tiles[loop]
        return tiles

    def _run(self, loops: Sequence[int], body: Callable[[], None]) -> None:
        """Nest `loops` around `body`, with the vector loop innermost."""
        if not loops:
            body()
            return
        loop, *inner = sorted(loops, key=lambda loop: loop == self.vector_loop)
        steps = self._vector_steps(loop) if loop == self.vector_loop else self.kernel.range(*self.bounds[loop])
        for self.counters[loop] in steps:
            self._run(inner, body)

    def _vector_steps(self, loop: int) -> Iterator[Register]:
        kernel, lanes, size = self.kernel, self.lanes, self.nest.sizes[loop]
        start, stop = self.bounds[loop]
        is_chunked = self.chunks != 1 and loop == self.nest.serial[0]
        has_tail = is_chunked or not isinstance(size, int) or size % lanes != 0
        is_short = isinstance(size, int) and size < lanes
        if not has_tail or (self.nest.cost <= _MAX_DUPLICATED_COST and not is_short):
            whole = stop - (stop - start) % lanes if has_tail else stop
            yield from kernel.range(start, whole, lanes)
            start = whole
        if has_tail:
            for counter in kernel.range(start, stop, lanes):
                self.mask = first_lanes(stop - counter, lanes)
                yield counter
            self.mask = None

    def _map(self) -> None:
        self._store(self._evaluate()[0])

    def _reduce(self) -> None:
        nest, dtype = self.nest, accumulator_dtype(self.nest)
        identity = literal(self.kernel, nest.identity(dtype), dtype, self.lanes)
        total = NumberVariable(identity)

        def accumulate() -> None:
            if self.vector_loop in nest.parallel and nest.serial:
                self._prefetch_along(nest.serial[-1])
            combined = compute(nest.combiner, dtype, total.value, compute("convert", dtype, self._evaluate()[0]))
            total.value = combined if self.mask is None else choose(self.mask, combined, total.value)

        self._run(nest.serial, accumulate)
        result, lanes = total.value, self.lanes
        while self.vector_loop in nest.serial and lanes > 1:
            lanes //= 2
            halves = (
                partwise(lambda x, at=range(start, start + lanes): x.shuffle(x, at), result) for start in (0, lanes)
            )
            result = compute(nest.combiner, dtype, *halves)
        self._store(compute("convert", self.output.dtype, result))

    def _prefetch_along(self, loop: int) -> None:
        """A walk down columns crosses a page every few steps, where the processor's own prefetching stops."""
        for step in self.nest.reads:
            stride = step.address.strides[loop]
            if self._lane_stride(step.address) == 1 and estimate(stride) > self.lanes and not step.operands:
                ahead = self.pointers[step.source] + (
                    self._offset(step.address) + self.kernel.size(stride) * _STEPS_AHEAD
                )
                ahead.prefetch(self.lanes + 1)

    def _recur(self) -> None:
        (loop,), dtype = self.nest.serial, self.nest.dtype
        backward, length = self.nest.combiner == "backward", self.sizes[loop]
        carry = NumberVariable(literal(self.kernel, 0, dtype, self.lanes))
        for step in self.kernel.range(0, length):
            self.counters[loop] = length - 1 - step if backward else step
            y, carry.value = self.nest.recur(self._evaluate(), carry.value, is_first=step == 0)
            self._store(y)

    def _evaluate(self) -> list[Number]:
        return self.nest.evaluate(self.kernel, self._load, self._position)

    def _position(self, address: Affine) -> Register:
        stride, first = self._lane_stride(address), self._offset(address)
        return first if stride == 0 else first + self._lane_offsets(stride)

    def _offset(self, address: Affine) -> Register:
        return self.kernel.address(address, self.counters)

    def _lane_stride(self, address: Affine) -> Dim:
        return 0 if self.vector_loop is None else address.strides[self.vector_loop]

    def _lane_offsets(self, stride: Dim) -> Register:
        return self.kernel.vector(range(self.lanes), I64) * self.kernel.size(stride)

    def _load(self, step: Step, shift: Register | None = None) -> Number:
        kernel, lanes, stride = self.kernel, self.lanes, self._lane_stride(step.address)
        pointer: Pointer = self.pointers[step.source] + self._offset(step.address)
        if shift is not None:
            if shift.lanes > 1:
                return pointer.load(lanes, self.mask, shift + self._lane_offsets(stride))
            pointer += shift
        if stride in (0, 1):
            return pointer.load(lanes, self.mask) if stride else pointer.load()
        if stride == -1:
            backwards = lambda x: x.shuffle(x, range(lanes - 1, -1, -1))  # noqa: E731
            return partwise(
                backwards, (pointer + (1 - lanes)).load(lanes, None if self.mask is None else backwards(self.mask))
            )
        if estimate(stride) != 1:
            return pointer.load(lanes, self.mask, self._lane_offsets(stride))
        # The axis stretches only if its size turns out to be 1.
        value = NumberVariable(literal(kernel, 0, step.dtype, lanes))
        with kernel.when(kernel.size(stride) == 1) as otherwise:
            value.value = pointer.load(lanes, self.mask)
            otherwise()
            value.value = pointer.load(lanes, self.mask, self._lane_offsets(stride))
        return value.value

    def _store(self, value: Number) -> None:
        pointer = self.pointers[self.output] + self._offset(self.nest.destination)
        if self.vector_loop is None or self.vector_loop in self.nest.serial:
            pointer.store(value)
            return
        stride = self._lane_stride(self.nest.destination)
        value = partwise(lambda part: part.spread(self.lanes), value)
        pointer.store(value, self.mask, None if stride == 1 else self._lane_offsets(stride))
