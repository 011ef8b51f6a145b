"""What `TFC_LOG=compile` prints: what was compiled, why, and how long each stage took."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from tfc.codegen.toolchain.target import Target
from tfc.ir.errors import ArgumentError
from tfc.ir.module import Function


@dataclass
class CompileLog:
    reason: str = "its first run"
    seconds: dict[str, float] = field(default_factory=dict)
    # The long loops that are unrolled, each with the reason.
    unrolled: list[str] = field(default_factory=list)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - start

    def report(self, functions: Mapping[str, Function], target: Target) -> None:
        if not (setting := os.environ.get("TFC_LOG")):
            return
        if setting != "compile":
            raise ArgumentError(f"TFC_LOG is {setting!r}", "Set it to compile, or unset it.")
        what = ", ".join(f"{f.name or name}({', '.join(map(str, f.input_types))})" for name, f in functions.items())
        action = "compiled" if "IREE" in self.seconds else "loaded from the cache"
        stages = ", ".join(f"{name} {seconds:.3f}" for name, seconds in self.seconds.items())
        lines = f"tfc: {action} {what} for {target.arch}", f"why: {self.reason}", f"seconds: {stages}"
        print(*lines, *(f"unrolled: {loop}" for loop in dict.fromkeys(self.unrolled)), sep="\n  ", file=sys.stderr)
