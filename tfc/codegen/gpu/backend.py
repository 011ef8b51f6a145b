"""The answers of Vulkan and CUDA to the stages."""

from __future__ import annotations

from collections.abc import Sequence

from tfc.codegen.gpu import nests, scatter, sort
from tfc.codegen.gpu.code import CudaCode, VulkanCode
from tfc.codegen.graph.nodes import Put
from tfc.codegen.plan.backend import Backend
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.nest import Nest


class GpuBackend(Backend):
    # Vulkan lets a device ask for this alignment, and binds no empty buffer. The runtime pads empty arguments too.
    alignment, least_elements = 256, 1
    shares_memory, overwrites_operands, sorts_scatters = False, False, True

    run_nest, sort = staticmethod(nests.run_nest), staticmethod(sort.sort_rows)

    def gains_from(self, merged: Nest, parts: Sequence[Nest]) -> bool:
        """A reduction has far fewer threads than its elements."""
        return not merged.last.combiner

    def scatter(self, nest: Nest, put: Put) -> list[Launch]:
        return scatter.put_sorted(nest) if put.is_sorted else [nests.put_window(nest)]


class CudaBackend(GpuBackend):
    code, dispatch_cycles = CudaCode, 20_000


class VulkanBackend(GpuBackend):
    code, dispatch_cycles = VulkanCode, 100_000
    # One executable for all halves the compile time of each. But IREE would store the whole of it for every kernel.
    links_kernels, pads_parameters = False, True
    optional_types = ("f16", "f64", "i16", "i64", "i8")
