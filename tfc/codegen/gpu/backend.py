"""The answers of Vulkan and CUDA to the stages."""

from __future__ import annotations

from collections.abc import Sequence

from tfc.codegen.gpu import addresses, contraction, maps, recurrences, reductions, scatter, sort, sparse
from tfc.codegen.gpu.cuda import MAX_BINDINGS, CudaCode
from tfc.codegen.gpu.steps import CudaSteps
from tfc.codegen.gpu.vulkan import VulkanCode
from tfc.codegen.graph.nodes import Dot, Put
from tfc.codegen.loops.planning import run_loop
from tfc.codegen.plan.backend import Backend, Factor
from tfc.codegen.plan.estimates import Estimates
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Stored
from tfc.codegen.plan.nest import Nest
from tfc.codegen.plan.phases import Loop, Statement
from tfc.ir.interface import HostCall
from tfc.ir.types import Axes, TensorType


class GpuBackend(Backend):
    # Vulkan lets a device ask for this alignment, and binds no empty buffer. The runtime pads empty arguments too.
    alignment, least_elements = 256, 1
    shares_memory, overwrites_operands, sorts_scatters, continues_reductions = False, False, True, True
    # The most iterations of a nest that a thread takes side by side.
    at_once: int
    # Whether the workgroups of one launch can hand results to each other.
    workgroups_meet: bool

    sort, has_contraction = staticmethod(sort.sort_rows), staticmethod(contraction.suits_matrix_kernel)

    def gains_from(self, merged: Nest, parts: Sequence[Nest]) -> bool:
        """The kernel of a reduction writes nothing for each term."""
        return not merged.last.combiner

    def run_nest(self, nest: Nest) -> list[Launch]:
        nest = nest.in_memory_order()
        if nest.is_recurrence:
            return recurrences.run_recurrence(nest)
        if nest.last.combiner:
            return reductions.run_reduction(nest, self.at_once, self.workgroups_meet)
        return [maps.run_map(nest, self.at_once)]

    def scatter(self, nest: Nest, put: Put) -> list[Launch]:
        return scatter.put_sorted(nest) if put.is_sorted else [maps.put_window(nest.in_memory_order())]

    def contract(
        self, dot: Dot, type: TensorType, factors: Sequence[Factor], order: Axes | None
    ) -> tuple[list[Launch], Stored]:
        return contraction.contract(self.target, dot, type, factors, order, self.workgroups_meet)


class CudaBackend(GpuBackend):
    code, dispatch_cycles, at_once, workgroups_meet = CudaCode, 1 << 20, 4, True
    # A stream runs one launch after another anyway, and the counters of meetings rely on it.
    variant, speedup, widest_wave, repeatable_cost = "cuda_nvptx_fb", 64, 1, 40
    max_bindings, preludes = MAX_BINDINGS, staticmethod(addresses.note_addresses)

    def run_loop(self, loop: Loop, estimates: Estimates) -> list[Statement]:
        return run_loop(loop, estimates, CudaSteps)

    # Not on Vulkan, where a driver may cut short the loop over a long row.
    has_routine = staticmethod(sparse.has_kernel)

    def call_routine(self, call: HostCall, operands: Sequence[Stored]) -> tuple[list[Statement], list[Stored]]:
        return sparse.call_product(call, operands, self.run_nest)


class VulkanBackend(GpuBackend):
    code, dispatch_cycles, at_once, workgroups_meet = VulkanCode, 400_000, 1, False
    variant, speedup = "vulkan_spirv_fb", 4
    # One executable for all halves the compile time of each. But IREE would store the whole of it for every kernel.
    links_kernels, pads_parameters = False, True
    optional_types = ("f16", "f64", "i16", "i64", "i8")
