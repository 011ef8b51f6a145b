"""Reductions over any loops.

A workgroup takes a tile that is contiguous in the largest operand. Each slot of the tile accumulates as the tile moves
along the serial loops, and then the slots of each result are folded in shared memory. Where the tiles are too few to
fill a GPU, the serial loops are cut into chunks. The order of all this follows from the sizes alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import Number, NumberVariable, literal
from tfc.codegen.emit.register import I64, Register
from tfc.codegen.gpu.code import FULL_GRID, THREADS, GpuCode, SharedArray, exceeds, launch_on
from tfc.codegen.gpu.integers import SmallDivisor, digits, least, most, pick, quotient
from tfc.codegen.gpu.iterations import Iteration, has_loops, side_by_side
from tfc.codegen.gpu.products import Wide, mantissa_dtype
from tfc.codegen.gpu.tiles import Counters, Tile, fastest_first, shifted
from tfc.codegen.math.elementwise import compute
from tfc.codegen.math.nests import identity
from tfc.codegen.plan.launch import Launch, NestKernel
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.nest import Load, Nest
from tfc.ir import dims
from tfc.ir.dims import Dim

# Up to so many terms, in so many iterations in all, a thread for each result is as fast as any tile.
_SHORT, _FEW = 64, 2048
# Bytes of one chunk's results: a tile that moves along the serial loops has at most 128.
_CHUNK_BYTES = 128 * 8
# In a second launch, this is 1.
_COMBINES = dims.symbol("combines chunks")


def run_reduction(nest: Nest, most_at_once: int, workgroups_meet: bool) -> list[Launch]:
    results, length = nest.iterations(nest.parallel), nest.iterations(nest.serial)
    terms = results * dims.maximum(length, 1)
    if isinstance(terms, int) and isinstance(length, int) and length <= _SHORT and terms <= _FEW:
        return [launch_on(results, ShortReduction(nest, 1), nest.inputs, nest.outputs, nest.work)]
    at_once = side_by_side(nest, most_at_once)
    workgroups = dims.minimum(terms // (4 * THREADS * at_once), FULL_GRID - 1) + 1
    if not workgroups_meet:
        # lavapipe silently ends the loops of a thread after 65535 iterations in all. So no thread gets many terms, and
        # the limit on the bytes of a buffer is one on the number of chunks.
        workgroups += terms // (THREADS * (16 if has_loops(nest) else 256))
    sizes = [(dtype, 2 * (workgroups - 1) * (_CHUNK_BYTES // min(dtype.itemsize, 8))) for dtype in _Total.dtypes(nest)]
    partials = [Buffer(*each) for each in sizes] if workgroups != 1 else []
    kernel = Reduction(nest, 1, at_once, workgroups, partials, workgroups_meet)
    launch = Launch(kernel, nest.inputs, nest.outputs + partials, workgroups * exceeds(results, 0), work=nest.work)
    if workgroups_meet or not partials:
        return [launch]
    again = dims.minimum(results, workgroups // 2)
    second = replace(launch, workgroups=again, work=0, arguments={str(_COMBINES): 1})
    return [replace(launch, arguments={str(_COMBINES): 0}), second]


class _Total:
    """A partial result, as one or more numbers. A product keeps its exponent apart, so that any order is safe."""

    def __init__(self, code: GpuCode, nest: Nest) -> None:
        self._nest, dtypes = nest, self.dtypes(nest)
        firsts = [identity(nest, dtypes[0]), 0]
        self._parts = [NumberVariable(literal(code, first, dtype)) for first, dtype in zip(firsts, dtypes)]

    @staticmethod
    def dtypes(nest: Nest) -> list[np.dtype]:
        return [mantissa_dtype(nest.dtype), I64] if nest.is_float_product else [_sum_dtype(nest)]

    @property
    def parts(self) -> list[Number]:
        return [part.value for part in self._parts]

    def take_term(self, term: Number) -> None:
        nest = self._nest
        self.take(Wide.of(term) if nest.is_float_product else [compute("convert", _sum_dtype(nest), term)])

    def take(self, other: Sequence[Number]) -> None:
        for part, value in zip(self._parts, _combined(self._nest, self.parts, other)):
            part.value = value


def _combined(nest: Nest, first: Sequence[Number], second: Sequence[Number]) -> Sequence[Number]:
    if nest.is_float_product:
        return Wide.read(*first).times(Wide.read(*second))
    return [compute(nest.last.combiner, _sum_dtype(nest), *first, *second)]


def _sum_dtype(nest: Nest) -> np.dtype:
    return np.dtype(np.float32) if nest.dtype == np.float16 else nest.dtype


def _give(code: GpuCode, nest: Nest, counters: Counters, result: Number) -> None:
    store = nest.last
    Iteration(code, nest, counters).store(store, result)
    if nest.sequel:
        sequel = Iteration(code, nest.sequel, counters)
        sequel.loaded[Load(store.buffer, store.address)] = compute("convert", store.buffer.dtype, result)
        sequel.run()


class ShortReduction(NestKernel):
    def describe(self) -> str:
        return f"short reduction  {self.describe_loops()}"

    def write(self, code: GpuCode) -> Source:
        nest, dtype = self.nest, _sum_dtype(self.nest)
        for number in code.each_thread(code.offset(nest.iterations(nest.parallel))):
            iteration = Iteration(code, nest).place(nest.parallel, number)
            counters, total = dict(iteration.counters), NumberVariable(literal(code, identity(nest, dtype), dtype))
            for position in code.range(0, code.size(nest.iterations(nest.serial))):
                so_far, ((term,),) = total.value, iteration.place(nest.serial, position).evaluate()
                total.value = compute(nest.last.combiner, dtype, so_far, compute("convert", dtype, term))
            _give(code, nest, counters, total.value)
        return code.finish()


@dataclass(eq=False)
class Reduction(NestKernel):
    at_once: int
    workgroups: Dim
    # What each chunk gives. There are none if one workgroup does it all.
    partials: list[Buffer]
    # Whether the workgroup that ends last combines the chunks. Otherwise a second launch does.
    workgroups_meet: bool

    def describe(self) -> str:
        workgroups = f"  workgroups {self.workgroups}" * isinstance(self.workgroups, int)
        return f"reduction  {self.describe_loops()}  tile {THREADS * self.at_once}{workgroups}"

    def write(self, code: GpuCode) -> Source:
        code.resident = 4  # Then a full grid is two whole waves.
        _ReductionWriter(code, self).write()
        return code.finish()


class _ReductionWriter:
    def __init__(self, code: GpuCode, kernel: Reduction) -> None:
        self._code, self._kernel, self._nest = code, kernel, (nest := kernel.nest)
        leader = nest.leader or nest.last.address
        moving, capacity = fastest_first(leader), THREADS * kernel.at_once
        self._order = [*moving, *(loop for loop in reversed(range(len(nest.sizes))) if loop not in moving)]
        self._serial = [loop for loop in self._order if loop in nest.serial]
        # A loop that does not move the leader comes first, so that what is read again is still in the cache.
        self._parallel = sorted((loop for loop in self._order if loop not in nest.serial), key=moving.__contains__)
        self._tile = tile = Tile(code, nest.sizes, capacity)
        if self._parallel:
            tile.grow(moving, 64 if capacity >= 1024 else 32)
            tile.grow(self._serial, 16)
            tile.grow([loop for loop in self._order if loop in self._parallel])
        tile.grow(self._serial)
        tile.settle()
        self._results, self._lanes = (code.integer(tile.volume(loops)) for loops in (self._parallel, self._serial))
        # Shared memory has a row of results for each lane. An odd pitch spreads the rows over the banks.
        self._pitch = self._results | 1
        self._shared = [SharedArray(code, dtype, capacity * 3 // 2) for dtype in _Total.dtypes(nest)]

    def write(self) -> None:
        code, kernel, tile = self._code, self._kernel, self._tile
        tiles, steps = tile.count(self._parallel), tile.count(self._serial)
        if not kernel.partials or code.is_alone:
            for number in code.share_of(tiles):
                self._accumulate(corner := tile.corner(self._parallel, number), code.integer(0), code.integer(1))
                self._fold()
                self._give_results(corner)
            return
        chunks = most(least(quotient(code.size(kernel.workgroups), most(tiles, 1)), steps), 1)
        if kernel.workgroups_meet:
            self._write_in_one_launch(tiles, chunks)
        else:
            self._write_in_two_launches(tiles, chunks)

    def _write_in_one_launch(self, tiles: Register, chunks: Register) -> None:
        code = self._code
        for task in code.share_of(tiles * chunks):
            number, chunk = digits(task, [tiles, chunks])
            self._accumulate(corner := self._tile.corner(self._parallel, number), chunk, chunks)
            self._fold()
            is_whole = code.variable(chunks == 1)
            with code.when(chunks > 1):
                self._store_chunk(number * chunks + chunk)
                is_whole.value = code.arrives_last(number, chunks)
                with code.when(is_whole.value):
                    self._gather_chunks(number * chunks, chunks)
                    self._fold()
            with code.when(is_whole.value):
                self._give_results(corner)

    def _write_in_two_launches(self, tiles: Register, chunks: Register) -> None:
        code, is_first = self._code, self._code.parameter(_COMBINES) == 0
        for task in code.share_of(pick(is_first, tiles * chunks, pick(chunks > 1, tiles, 0))):
            number, chunk = digits(task, [tiles, chunks])
            corner = self._tile.corner(self._parallel, number)
            with code.when(is_first) as otherwise:
                self._accumulate(corner, chunk, chunks)
                otherwise()
                self._gather_chunks(number * chunks, chunks)
            self._fold()
            with code.when(is_first & (chunks > 1)):
                self._store_chunk(number * chunks + chunk)
            self._give_results(corner, pick(is_first & (chunks > 1), 0, self._results))

    def _accumulate(self, corner: Counters, chunk: Register, chunks: Register) -> None:
        code, nest, tile = self._code, self._nest, self._tile
        slots = [code.thread + i * THREADS for i in range(self._kernel.at_once)]
        places, totals = [tile.inside(self._order, slot) for slot in slots], [_Total(code, nest) for _ in slots]
        is_used = [slot < self._results * self._lanes for slot in slots]
        steps = tile.count(self._serial)
        loads = [load for load in dict.fromkeys(nest.loads) if load.is_plain and slots[1:]]
        fetched = [{load: NumberVariable(literal(code, 0, load.dtype)) for load in loads} for _ in slots]

        def terms_at(step: Register) -> list[tuple[Iteration, Register]]:
            start = corner | tile.corner(self._serial, step)
            counters = [shifted(start, place) for place in places]
            return [(Iteration(code, nest, at), used & tile.holds(at)) for at, used in zip(counters, is_used)]

        def fetch(step: Register) -> None:
            """For the next step of the loop. Within one step, ptxas waits for each load before it starts another."""
            for (iteration, is_inside), values in zip(terms_at(step) if loads else (), fetched):
                for load, value in values.items():
                    value.value = code.load_if(is_inside & (step < steps), load.buffer, iteration.at(load.address))

        fetch(chunk)
        for step in code.range(chunk, steps, chunks):
            for total, (iteration, is_inside), values in zip(totals, terms_at(step), fetched):
                iteration.loaded = {load: value.value for load, value in values.items()}
                with code.when(is_inside):
                    total.take_term(iteration.evaluate()[0][0])
            fetch(step + chunks)
        for place, total, used in zip(places, totals, is_used):
            with code.when(used):
                self._put(tile.slot(self._serial, place) * self._pitch + tile.slot(self._parallel, place), total.parts)

    def _get(self, index: Register) -> list[Number]:
        return [memory[index] for memory in self._shared]

    def _put(self, index: Register, parts: Sequence[Number]) -> None:
        for memory, part in zip(self._shared, parts):
            memory[index] = part

    def _fold(self) -> None:
        """Halves the rows until the first holds the results."""
        code, rows = self._code, self._code.variable(self._lanes)
        code.barrier()
        with code.repeat_while(lambda: rows.value > 1):
            kept = rows.value + 1 >> 1
            for index in code.together((rows.value - kept) * self._pitch):
                self._put(index, _combined(self._nest, self._get(index), self._get(index + kept * self._pitch)))
            rows.value = kept
            code.barrier()

    def _store_chunk(self, row: Register) -> None:
        with self._code.when((result := self._code.thread) < self._results):
            for buffer, part in zip(self._kernel.partials, self._get(result)):
                self._code.store(buffer, row * self._results + result, part)

    def _gather_chunks(self, first: Register, chunks: Register) -> None:
        code, results = self._code, SmallDivisor(self._results)
        for slot in code.together(self._results * self._lanes):
            (lane, result), total = results.divmod(slot), _Total(code, self._nest)
            for row in code.range(first + lane, first + chunks, self._lanes):
                total.take(
                    [code.load_foreign(buffer, row * self._results + result) for buffer in self._kernel.partials]
                )
            self._put(lane * self._pitch + result, total.parts)

    def _give_results(self, corner: Counters, count: Register | None = None) -> None:
        code, nest, tile = self._code, self._nest, self._tile
        for slot in code.together(self._results if count is None else count):
            with code.when(tile.holds(counters := shifted(corner, tile.inside(self._parallel, slot)))):
                parts = self._get(slot)
                result = Wide.read(*parts).rounded(nest.last.buffer.dtype) if nest.is_float_product else parts[0]
                _give(code, nest, counters, result)
        code.barrier()
