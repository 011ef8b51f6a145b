"""The module that IREE is given: kernels, constants, and the host functions that use them."""

from __future__ import annotations

import re

from tfc.codegen.emit.kernel import GRID_WIDTH, Launch
from tfc.codegen.host import fuel
from tfc.codegen.host import support as host_support
from tfc.codegen.toolchain.target import Target
from tfc.ir.lapack import LIBRARY

# IREE skips a dispatch whose three counts are all 0.
_EXPORT = f"""stream.executable.export public @KERNEL workgroups(%count: index) -> (index, index, index) {{
  %one = arith.constant 1 : index
  %width = arith.constant {GRID_WIDTH} : index
  %columns = arith.minui %count, %width : index
  %rows = arith.ceildivui %count, %width : index
  %layers = arith.minui %count, %one : index
  stream.return %columns, %rows, %layers : index, index, index
}}"""


def _with_parameters(source: str, count: int) -> str:
    header, _, body = source.partition(") attributes")
    return header + "".join(f", %unused{i}: i32" for i in range(header.count(": i32"), count)) + ") attributes" + body


class HostModule:
    def __init__(self, target: Target) -> None:
        self.target = target
        # Vulkan lets a device ask for offsets that are multiples of 256.
        self.alignment = 64 if target.kind == "cpu" else 256
        self.functions: list[str] = []
        # For each call of the host, the function that it asks for, and its declaration.
        self.imports: list[tuple[str, str]] = []
        self._kernels: dict[str, str] = {}
        self._helpers: dict[str, str] = {}
        self._constants = bytearray()
        self._constant_offsets: dict[bytes, int] = {}

    def kernel_reference(self, launch: Launch) -> str:
        self._helpers |= launch.helpers
        name = self._kernels.setdefault(launch.source, f"@kernel{len(self._kernels)}")
        return f"{self._executable_of(name)}::{name}"

    def _executable_of(self, kernel: str) -> str:
        # One executable for all halves the compile time of each. But for Vulkan, IREE would then store the whole
        # of it once for every kernel.
        return f"@tfc.{kernel[1:]}" if self.target.kind == "vulkan" else "@tfc.kernels"

    def load_lapack_table(self) -> str:
        if (LIBRARY, host_support.LAPACK_TABLE) not in self.imports:
            self.imports.append((LIBRARY, host_support.LAPACK_TABLE))
        return "util.global.load immutable @tfc.lapack : i64"

    def constant_offset(self, data: bytes) -> int:
        if data not in self._constant_offsets:
            self._constant_offsets[data] = len(self._constants)
            self._constants += data + bytes(self.alignment - len(data) % self.alignment)
        return self._constant_offsets[data]

    @property
    def constant_bytes(self) -> int:
        return len(self._constants)

    def scalar_types(self) -> list[str]:
        """Those that the kernels use and that a Vulkan device may lack."""
        return sorted({type for source in self._kernels for type in re.findall(r"[ x](f64|f16|i64|i16|i8)\b", source)})

    def _executable(self, name: str, kernels: dict[str, str]) -> str:
        exports = [_EXPORT.replace("@KERNEL", kernel) for kernel in kernels.values()]
        bodies = [source.replace("@KERNEL", kernel, 1) for source, kernel in kernels.items()]
        # Callees come first: IREE's walk of the call graph reads freed memory when it meets a function it has not seen.
        module = ["builtin.module {", *self._helpers.values(), *bodies, "}"]
        return "\n".join([f"stream.executable private {name} {{", *exports, *module, "}"])

    def kernels_text(self) -> str:
        """All the kernels in one executable, without host code."""
        kernels = self._kernels
        if self.target.kind == "vulkan":  # The kernels of one SPIR-V module must take equally many parameters.
            kernels = {_with_parameters(source, self.target.max_words): name for source, name in kernels.items()}
        return self._executable("@tfc.kernels", kernels).replace("private", "public", 1) if kernels else ""

    def text(self) -> str:
        groups: dict[str, dict[str, str]] = {}
        for source, kernel in self._kernels.items():
            groups.setdefault(self._executable_of(kernel), {})[source] = kernel
        parts = [f"// For iree-compile --compile-from=stream {' '.join(self.target.flags)}"]
        parts += map(self._executable, groups, groups.values())
        for name, definition in host_support.WHEN_CALLED.items():
            if any(name in function for function in self.functions):
                parts.append(definition)
        if any(fuel.FILL in function for function in self.functions):
            parts.append(fuel.DEFINITIONS)
        if self._constants:
            parts.append(host_support.CONSTANTS.format(size=len(self._constants), data=self._constants.hex()))
        return "\n".join(
            [*parts, host_support.SHOWN_VALUES, *(declaration for _, declaration in self.imports), *self.functions, ""]
        )
