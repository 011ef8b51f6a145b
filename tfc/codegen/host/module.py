"""The module that IREE is given: kernels, constants, and the host functions that use them."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Mapping

import numpy as np

from tfc.codegen.emit.kernel import Source
from tfc.codegen.host import support
from tfc.codegen.plan.backend import Backend


def _helpers_of(kernels: Iterable[tuple[str, Source]]) -> dict[str, str]:
    return {name: text for _, source in kernels for name, text in source.helpers.items()}


class HostModule:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.functions: list[str] = []
        # For each import, the function of the host that it asks for, and its declaration.
        self.imports: list[tuple[str, str]] = []
        # The definitions that its functions rely on.
        self.support = {support.SHOWN_VALUES}
        # Equal kernels are one: by their text, the name of each and its source.
        self._kernels: dict[tuple[str, ...], tuple[str, Source]] = {}
        self._constants = bytearray()
        self._constant_offsets: dict[bytes, int] = {}

    def kernel_symbols(self, source: Source) -> tuple[str, str]:
        """That of its executable, and its own."""
        name, _ = self._kernels.setdefault(source[:3], (f"kernel{len(self._kernels)}", source))
        return self._executable_of(name), f"@{name}"

    def _executable_of(self, kernel: str) -> str:
        return "@tfc.kernels" if self.backend.links_kernels else f"@tfc.{kernel}"

    def constant_offset(self, array: np.ndarray) -> int:
        if (data := array.tobytes()) not in self._constant_offsets:
            self._constant_offsets[data] = len(self._constants)
            self._constants += data + bytes(self.backend.alignment - len(data) % self.backend.alignment)
        return self._constant_offsets[data]

    @property
    def constant_bytes(self) -> int:
        return len(self._constants)

    def scalar_types(self) -> list[str]:
        """Those that the kernels use and that a device may lack."""
        return [t for t in self.backend.optional_types if any(re.search(rf"[ x]{t}\b", body) for body in self.bodies)]

    @property
    def helpers(self) -> dict[str, str]:
        return _helpers_of(self._kernels.values())

    @property
    def bodies(self) -> list[str]:
        return [source.body for _, source in self._kernels.values()]

    def _executable(
        self, header: str, kernels: list[tuple[str, Source]], least_words: int = 0, helpers: Mapping[str, str] = {}
    ) -> str:
        exports = [f"stream.executable.export public @{name} {support.WORKGROUPS}" for name, _ in kernels]
        # Callees come first: IREE's walk of the call graph reads freed memory when it meets a function it has not seen.
        functions = list((helpers or _helpers_of(kernels)).values())
        for name, (arguments, info, body, parameters, *_) in kernels:
            unused = "".join(f", %unused{i}: i32" for i in range(sum(words for _, words in parameters), least_words))
            functions += [f"func.func @{name}({arguments}{unused}) attributes {{{info}}} {{", body, "  return", "}"]
        return "\n".join([f"stream.executable {header} {{", *exports, "builtin.module {", *functions, "}", "}"])

    def kernels_text(self) -> str:
        """All the kernels in one executable, without host code."""
        words = self.backend.target.max_words * self.backend.pads_parameters
        return self._executable("public @tfc.kernels", list(self._kernels.values()), words) if self._kernels else ""

    def text(self, helpers: Mapping[str, str] = {}) -> str:
        """Where all kernels are in one executable, they can be given other `helpers`."""
        groups: dict[str, list[tuple[str, Source]]] = {}
        for name, source in self._kernels.values():
            groups.setdefault(self._executable_of(name), []).append((name, source))
        parts = [f"// For iree-compile --compile-from=stream {shlex.join(self.backend.target.flags)}"]
        # IREE compiles a private executable only for the launches that it finds in the `stream` dialect.
        visibility = "private" if self.backend.shares_memory else "public"
        parts += [self._executable(f"{visibility} {name}", kernels, 0, helpers) for name, kernels in groups.items()]
        parts += sorted(self.support)
        if self._constants:
            parts.append(support.CONSTANTS.format(size=len(self._constants), data=self._constants.hex()))
        return "\n".join([*parts, *(declaration for _, declaration in self.imports), *self.functions, ""])
