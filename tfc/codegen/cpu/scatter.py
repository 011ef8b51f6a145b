"""Scatter on the CPU: windows in order, each on vectors."""

from __future__ import annotations

from tfc.codegen.cpu.code import CpuCode, workgroups_for
from tfc.codegen.cpu.nest_writer import NestWriter, TiledNest
from tfc.codegen.cpu.tiling import tiling_of
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import Register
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
        code, nest, output = self.code, self.nest, self.nest.last.buffer
        start, stop = code.share_of(code.size(output.size))
        self.bounds |= {loop: (code.integer(0), self.sizes[loop]) for loop in nest.parallel}
        origin, offsets = self.pointers[output], nest.loads[0]

        def window() -> None:
            offset: Register = self.pointers[offsets.buffer][self._offset(offsets.address)]
            with code.when((start <= offset) & (offset < stop)):
                self.pointers[output] = origin + offset
                self._write_window()

        self._run(nest.serial, window)

    def _write_window(self) -> None:
        """A short one is written element by element, unless it fills its vectors."""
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
