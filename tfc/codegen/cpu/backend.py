"""The CPU's answers to the stages."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from tfc.codegen.cpu import (
    batches,
    contraction,
    huge_pages,
    nests,
    permutation,
    routines,
    scatter,
    sort,
    whole_function,
)
from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.entry import entry_for
from tfc.codegen.cpu.steps import CpuSteps
from tfc.codegen.cpu.tiling import tiling_of
from tfc.codegen.emit.kernel import Source
from tfc.codegen.graph.nodes import Dot, Put
from tfc.codegen.loops.planning import run_loop
from tfc.codegen.plan.backend import Backend, Factor, Whole
from tfc.codegen.plan.estimates import Estimates
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Buffer, Stored
from tfc.codegen.plan.nest import Nest
from tfc.codegen.plan.phases import Loop, Statement
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims
from tfc.ir.dims import estimate
from tfc.ir.interface import HostCall
from tfc.ir.types import Axes, TensorType

_LONG_ROW = 32


class CpuBackend(Backend):
    alignment, least_elements, dispatch_cycles, widest_wave = 64, 0, 2_000, 1
    shares_memory, overwrites_operands, sorts_scatters = True, True, False
    code = CpuCode

    sort = staticmethod(sort.sort_rows)
    has_contraction = staticmethod(contraction.has_kernel)

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._entries: dict[Hashable, Source] = {}

    def dispatched(self, launch: Launch) -> Source:
        written = self.write(launch)
        if (key := (written.routine, *written.parameters, launch.workgroups)) not in self._entries:
            self._entries[key] = entry_for(launch, written, self)
        return self._entries[key]

    def gains_from(self, merged: Nest, parts: Sequence[Nest]) -> bool:
        """No part may lose its long loops, its threads or its own kernel."""
        whole, apart = merged.in_memory_order(), [part.in_memory_order() for part in parts]
        if merged.last.combiner:
            reduced = next(part for part in apart if part.last.combiner)
            vector_loop = tiling_of(self.target, whole).vector_loop
            plain = [store.address.strides for store in whole.stores if not store.combiner]
            is_dense = vector_loop is not None and all(strides[vector_loop] == 1 for strides in plain)
            has_long_rows = vector_loop is not None and estimate(whole.sizes[vector_loop]) >= _LONG_ROW
            is_total = whole.serial == (0,) and not whole.parallel
            keeps_loops = len(reduced.sizes) == len(whole.sizes) or has_long_rows
            return not whole.is_float_product and (
                is_total or (keeps_loops and (not plain or (is_dense and has_long_rows)))
            )
        has_long_rows = bool(whole.sizes) and estimate(whole.sizes[-1]) >= _LONG_ROW
        keeps_loops = has_long_rows or all(len(part.sizes) == len(whole.sizes) for part in apart)
        return keeps_loops and not any(map(permutation.is_permutation, apart))

    def run_nest(self, nest: Nest) -> list[Launch]:
        return nests.run_nest(self.target, nest)

    def scatter(self, nest: Nest, put: Put) -> list[Launch]:
        return [scatter.put_windows(self.target, nest, put.may_overlap)]

    def contract(
        self, dot: Dot, type: TensorType, factors: Sequence[Factor], order: Axes | None
    ) -> tuple[list[Launch], Stored]:
        return contraction.contract(self.target, dot, type, factors, order)

    def advice_for(self, memory: Buffer) -> list[Launch]:
        count = dims.minimum(memory.size // huge_pages.LEAST_BYTES, 1)
        return [] if count == 0 else [Launch(huge_pages.AdviseHugePages(memory.size), [], [memory], count)]

    def in_one_launch(self, whole: Whole) -> Launch | None:
        return whole_function.in_one_launch(whole, self)

    def batched(self, launches: list[Launch], workspaces: batches.Workspaces) -> list[Launch]:
        return batches.batched(launches, workspaces, self)

    def run_loop(self, loop: Loop, estimates: Estimates) -> list[Statement]:
        before = routines.take_out_of(loop, estimates)
        return [*before, *run_loop(loop, estimates, CpuSteps)]

    def has_routine(self, call: HostCall) -> bool:
        return routines.has_routine(call, self.target)

    def call_routine(self, call: HostCall, operands: Sequence[Stored]) -> tuple[list[Statement], list[Stored]]:
        return routines.call_routine(call, operands, self.target)
