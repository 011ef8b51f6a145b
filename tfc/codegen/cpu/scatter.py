"""Scatter on the CPU: windows in order, each on vectors."""

from __future__ import annotations

from tfc.codegen.cpu.code import CpuCode, workgroups_for
from tfc.codegen.cpu.nest_writer import NestWriter, TiledNest
from tfc.codegen.cpu.pointers import CACHE_LINE, stack_array
from tfc.codegen.cpu.pool import thread_count
from tfc.codegen.cpu.tiling import tiling_of
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import I64, Register, minimum
from tfc.codegen.math.elementwise import compute
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.nest import Load, Nest
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims

# Every workgroup reads every offset, so each must have this many elements of a window to repay that.
_ELEMENTS_PER_READER = 24
_MAX_READERS = 16
# A load cannot take its value from a masked store that is still under way, and waits as long as so many additions take.
_MASKED_COST = 72
# Windows of so many elements wait for memory, and are taken in batches. Each asks for part of one that is further on.
_LONG_WINDOW, _BATCH, _AHEAD, _MAX_PREFETCHED = 16, 512, 6, 128


def put_windows(target: Target, nest: Nest, may_overlap: bool) -> Launch:
    nest = nest.in_memory_order()
    readers = dims.minimum(nest.iterations(nest.parallel) // _ELEMENTS_PER_READER + 1, _MAX_READERS)
    workgroups = 1 if may_overlap else dims.minimum(readers, workgroups_for(nest.work))
    return Launch(Scatter(nest, 1, tiling_of(target, nest)), nest.inputs, nest.outputs, workgroups, nest.work // 2)


class Scatter(TiledNest):
    """Workgroups share out the destinations, so none needs a lock and the order of updates is kept."""

    def describe(self) -> str:
        return f"scatter  {super().describe()}"

    def write(self, code: CpuCode) -> Source:
        _ScatterWriter(code, self).write_windows()
        return code.finish()


class _ScatterWriter(NestWriter):
    def write_windows(self) -> None:
        code, nest = self.code, self.nest
        readers, size = code.variable(1), code.size(nest.last.buffer.size)
        with code.when(code.workgroups > 1):  # More readers than threads would only read the offsets again.
            readers.value = minimum(code.workgroups, thread_count(code))
        ends = (minimum(end, readers.value) for end in code.share_of(code.workgroups))
        self._start, self._stop = (size * end // readers.value for end in ends)
        self._origin = self.pointers[nest.last.buffer]
        self.bounds |= {loop: (code.integer(0), self.sizes[loop]) for loop in nest.parallel}
        with code.when(self._start < self._stop):
            if nest.serial and dims.estimate(nest.iterations(nest.parallel)) >= _LONG_WINDOW:
                self._run(nest.serial[:-1], self._write_batches)
            else:
                self._run(nest.serial, self._write_if_mine)

    def _window_offset(self) -> Register:
        offsets = self.nest.loads[0]
        return self.pointers[offsets.buffer][self._offset(offsets.address)]

    def _is_mine(self) -> Register:
        return (self._start <= (offset := self._window_offset())) & (offset < self._stop)

    def _write_if_mine(self) -> None:
        with self.code.when(self._is_mine()):
            self._write_window()

    def _write_batches(self) -> None:
        """A batch is sifted without a branch. Then it is known what the next windows will touch."""
        code, loop, mine = self.code, self.nest.serial[-1], stack_array(self.code, I64, _BATCH)
        for first in code.range(0, self.sizes[loop], _BATCH):
            count = code.variable(0)
            for position in code.range(first, minimum(first + _BATCH, self.sizes[loop])):
                mine[count.value] = self.counters[loop] = position
                count.value += self._is_mine().astype(I64)
            for i in code.range(0, count.value):
                self.counters[loop] = mine[minimum(i + _AHEAD, count.value - 1)]
                self._prefetch()
                self.counters[loop] = mine[i]
                self._write_window()

    def _prefetch(self) -> None:
        """The first row of the window, and of its updates."""
        code, last = self.code, self.nest.parallel[-1]
        self.counters |= dict.fromkeys(self.nest.parallel, code.integer(0))
        dense = [x for x in self.nest.loads if x.is_plain and x.address.strides[last] == 1]
        for row in [
            self._origin + self._window_offset(),
            *(self.pointers[x.buffer] + self._offset(x.address) for x in dense),
        ]:
            for i in code.range(0, minimum(self.sizes[last], _MAX_PREFETCHED), CACHE_LINE // row.dtype.itemsize):
                (row + i).prefetch(1)

    def _write_window(self) -> None:
        """A short one is written element by element, unless it fills its vectors."""
        self.pointers[self.nest.last.buffer] = self._origin + self._window_offset()
        size = 0 if self.vector_loop is None else self.nest.sizes[self.vector_loop]
        longest = min(_MASKED_COST // self.nest.cost, self.lanes - 1)
        if isinstance(size, int):
            self._update_all(by_element=size <= longest)
            return
        with self.code.when(self.code.size(size) <= longest) as otherwise:
            self._update_all(by_element=True)
            otherwise()
            self._update_all(by_element=False)

    def _update_all(self, by_element: bool) -> None:
        usual = self.vector_loop, self.lanes
        if by_element:
            self.vector_loop, self.lanes = None, 1
        self._run(self.nest.parallel, self._update)
        self.vector_loop, self.lanes = usual

    def _update(self) -> None:
        store, value = self.nest.last, self._evaluate()[1]
        if store.combiner != "set":
            value = compute(store.combiner, self.nest.dtype, self._load(Load(store.buffer, store.address)), value)
        self._store(store, value)
