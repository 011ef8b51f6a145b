"""Nests whose iterations are independent. Neighbouring threads write neighbouring elements, and read them too."""

from __future__ import annotations

from dataclasses import dataclass

from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import Register, ceildiv, select
from tfc.codegen.gpu.code import FULL_GRID, THREADS, GpuCode, SharedArray, launch_on
from tfc.codegen.gpu.integers import Count
from tfc.codegen.gpu.iterations import Iteration, has_loops, run_all, side_by_side
from tfc.codegen.gpu.tiles import Tile, fastest_first, shifted
from tfc.codegen.math.elementwise import compute
from tfc.codegen.plan.launch import Launch, NestKernel
from tfc.codegen.plan.nest import Load, Nest
from tfc.ir import dims
from tfc.ir.dims import estimate

# An operand that is read in runs this long wastes little, in whatever order the runs come.
_LONG_RUN = 128
_MAX_STAGED_BYTES = 24
# Tiles that a workgroup takes in a large nest, which pays for working out their shape.
_TILES_EACH = 8


def run_map(nest: Nest, most_at_once: int) -> Launch:
    count, at_once = dims.product(nest.sizes), side_by_side(nest, most_at_once)
    if not (staged := _read_across(nest)):
        return launch_on(dims.ceildiv(count, at_once), Map(nest, 1, at_once), nest.inputs, nest.outputs, nest.work)
    width = sum(load.dtype.itemsize for load in staged)
    kernel = Transposition(nest, 1, at_once, staged, 4096 if width <= 4 else 2048 if width <= 12 else 1024)
    tiles = dims.ceildiv(count, kernel.capacity)
    workgroups = dims.minimum(tiles, FULL_GRID + tiles // _TILES_EACH)
    return Launch(kernel, nest.inputs, nest.outputs, workgroups, work=nest.work)


def put_window(nest: Nest) -> Launch:
    return launch_on(nest.iterations(nest.parallel), Window(nest, 1), nest.inputs, nest.outputs, nest.work)


def _read_across(nest: Nest) -> list[Load]:
    """Large operands that lie in one order, which is not that of the result."""
    count = dims.product(nest.sizes)
    if (isinstance(count, int) and count <= THREADS) or has_loops(nest):
        return []

    def is_across(load: Load) -> bool:
        order = fastest_first(load.address)
        if not load.is_plain or order == sorted(order, reverse=True):
            return False
        run = nest.sizes[order[0]] if order[0] == max(order) else 1
        return not (isinstance(run, int) and run >= _LONG_RUN) and 8 * nest.footprint(load.address) > estimate(count)

    across, staged = list(filter(is_across, dict.fromkeys(nest.loads))), list[Load]()
    for load in across:
        fits = sum(each.dtype.itemsize for each in (*staged, load)) <= _MAX_STAGED_BYTES
        if fits and fastest_first(load.address) == fastest_first(across[0].address):
            staged.append(load)
    return staged


@dataclass(eq=False)
class Map(NestKernel):
    at_once: int

    def describe(self) -> str:
        return f"map  {self.describe_loops()}" + f"  {self.at_once} for each thread" * (self.at_once > 1)

    def write(self, code: GpuCode) -> Source:
        nest, count = self.nest, code.offset(dims.product(self.nest.sizes))
        for task in code.own_task(ceildiv(count, THREADS * self.at_once)):
            numbers = [(task * self.at_once + i) * THREADS + code.thread for i in range(self.at_once)]
            run_all([(Iteration(code, nest).place(nest.parallel, number), number < count) for number in numbers])
        return code.finish()


@dataclass(eq=False)
class Transposition(Map):
    """A tile of the `staged` operands is read in their order into shared memory, and used in that of the result."""

    staged: list[Load]
    capacity: int

    def describe(self) -> str:
        return f"transposition  {self.describe_loops()}  tile {self.capacity}"

    def write(self, code: GpuCode) -> Source:
        nest, written, moving = self.nest, self.nest.parallel[::-1], fastest_first(self.staged[0].address)
        read, tile = [*moving, *(loop for loop in written if loop not in moving)], Tile(code, nest.sizes, self.capacity)
        tile.grow(read, 64 if self.capacity == 4096 else 32)
        tile.grow(written)
        tile.settle()
        shared = {load: SharedArray(code, load.dtype, _padded(self.capacity)) for load in self.staged}
        volume = tile.volume(written)

        def iterations(
            order: list[int] | tuple[int, ...], first: Register
        ) -> list[tuple[Iteration, Register, Register]]:
            """With whether each is in the nest, and its place in shared memory."""
            found = []
            for slot in (first + i * THREADS for i in range(self.at_once)):
                counters = shifted(corner, inside := tile.inside(order, slot))
                place = _padded(slot if order is read else tile.slot(read, inside))
                found.append((Iteration(code, nest, counters), (slot < volume) & tile.holds(counters), place))
            return found

        for number in code.share_of(tile.count(written)):
            corner = tile.corner(written, number)
            for first in code.range(code.thread, volume, THREADS * self.at_once):
                for iteration, is_inside, _ in (arriving := iterations(read, first)):
                    iteration.fetch(is_inside, self.staged)
                for iteration, _, place in arriving:
                    for load, memory in shared.items():
                        memory[place] = iteration.loaded[load]
            code.barrier()
            for first in code.range(code.thread, volume, THREADS * self.at_once):
                for iteration, is_inside, place in (leaving := iterations(written, first)):
                    iteration.loaded = {load: memory[select(is_inside, place, 0)] for load, memory in shared.items()}
                run_all([each[:2] for each in leaving])
            code.barrier()
        return code.finish()


def _padded(slot: Count) -> Count:
    """So that a column of the tile does not lie in one bank."""
    return slot + (slot >> 5)


class Window(NestKernel):
    """A scatter of one window, whose elements cannot collide."""

    def describe(self) -> str:
        return f"window  {self.describe_loops()}"

    def write(self, code: GpuCode) -> Source:
        nest, store = self.nest, self.nest.last
        for number in code.each_thread(code.offset(nest.iterations(nest.parallel))):
            iteration = Iteration(code, nest).place(nest.parallel, number)
            ((offset, value),) = iteration.evaluate()
            assert isinstance(offset, Register)
            with code.when(offset >= 0):
                if store.combiner != "set":
                    old = code.load(store.buffer, iteration.at(store.address) + offset)
                    value = compute(store.combiner, nest.dtype, old, value)
                iteration.store(store, value, offset)
        return code.finish()
