"""Scatter on the CPU: windows in order, each on vectors."""

from __future__ import annotations

from tfc.codegen.cpu.kernel import workgroups_for
from tfc.codegen.cpu.nests import NestKernel
from tfc.codegen.emit.kernel import Launch
from tfc.codegen.emit.register import Register
from tfc.codegen.host.function import HostFunction
from tfc.codegen.math.elementwise import compute
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.nest import Nest, Step
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims

# Every workgroup reads every offset, so each must have this many elements of a window to repay that.
_ELEMENTS_PER_READER = 24
_MAX_READERS = 16


def put_windows(host: HostFunction, target: Target, nest: Nest, output: Buffer, may_overlap: bool) -> None:
    host.launch(_ScatterKernel(target, nest.in_memory_order(), output).write_scatter(may_overlap))


class _ScatterKernel(NestKernel):
    def write_scatter(self, may_overlap: bool) -> Launch:
        """Workgroups share out the destinations, so none needs a lock and the order of updates is kept."""
        kernel, nest = self.kernel, self.nest
        start, stop = kernel.share_of(kernel.size(self.output.size))
        self.bounds |= {loop: (kernel.integer(0), self.sizes[loop]) for loop in nest.parallel}
        origin = self.pointers[self.output]

        def window() -> None:
            read = nest.steps[nest.outputs[0]]
            offset: Register = self.pointers[read.source][self._offset(read.address)]
            with kernel.when((start <= offset) & (offset < stop)):
                self.pointers[self.output] = origin + offset
                self._run(nest.parallel, self._update)

        self._run(nest.serial, window)
        window_size = dims.product(nest.sizes[loop] for loop in nest.parallel)
        readers = dims.minimum(window_size // _ELEMENTS_PER_READER + 1, _MAX_READERS)
        return kernel.finish(1 if may_overlap else dims.minimum(readers, workgroups_for(nest.work)), nest.work // 2)

    def _update(self) -> None:
        nest, value = self.nest, self._evaluate()[1]
        if nest.combiner != "set":
            old = self._load(Step("load", nest.dtype, (), self.output, nest.destination))
            value = compute(nest.combiner, nest.dtype, old, value)
        self._store(value)
