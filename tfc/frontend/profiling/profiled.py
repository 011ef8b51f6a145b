"""A twin of a jitted function, whose code says at each moment which lines it is running."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tfc.codegen.host.function import emit
from tfc.codegen.profiling.backend import MarkingBackend
from tfc.codegen.profiling.sites import Overhead, Site, Sites, place_preparations
from tfc.codegen.stages import plan
from tfc.codegen.toolchain.compiler import compile_module
from tfc.codegen.toolchain.target import Target
from tfc.frontend.driver.compilation import Compilation, requirements_of
from tfc.frontend.driver.program import Program
from tfc.frontend.jit.jitted import Jitted
from tfc.frontend.profiling.sampling import SharedWord
from tfc.ir.errors import DeviceError
from tfc.ir.interface import HostCall
from tfc.ir.module import Function
from tfc.ir.ops.custom import HostFunction
from tfc.ir.source import SourceLine, user_line
from tfc.runtime.executable import Executable
from tfc.runtime.host_calls import HostCalls
from tfc.runtime.vm import Queue


def check_target(kind: str) -> None:
    if kind != "cpu":
        hint = f"Add --target cpu. `tfc compile --target {kind} --emit plan` shows the line of each kernel there."
        raise DeviceError(f"a profile is measured only on the CPU, and the target is {kind}", hint)


class Profiled(Jitted):
    def __init__(self, original: Jitted) -> None:
        check_target(original.options["target"])
        super().__init__(original.function, **original.options)
        self._word, self._sites = SharedWord(), Sites()

    def _program(self, function: Function) -> Program:
        return _MarkingProgram(function, self.target, self._word, self._sites)

    @contextmanager
    def sampled(self) -> Iterator[Counter[Site]]:
        """The samples that fell on each site during the block. They are there after it."""
        samples = Counter[Site]()
        with self._word.sampled() as counts:
            yield samples
        samples.update({self._sites.by_number[number]: count for number, count in counts.items()})


class _MarkingProgram(Program):
    def __init__(self, function: Function, target: Target, word: SharedWord, sites: Sites) -> None:
        super().__init__(function, target)
        self._word, self._sites = word, sites

    def _load(self, compilation: Compilation) -> Executable:
        """The disk cache is neither read nor written."""
        backend = MarkingBackend(self.target, self._word.address, self._sites)
        plans, caller = plan(compilation.stablehlo(), backend), user_line()
        for function in (function for each in plans for function in each.schedule.functions):
            place_preparations(function.body, caller)
        module, bodies = emit(plans, backend), compilation.bodies()
        executable = Executable(compile_module(module.text(), self.target), requirements_of(module), bodies)
        calls = [call for entry in executable.functions.values() for call in entry.interface.calls]
        calls = [call._replace(where=None) if call.where == caller else call for call in calls]
        executable.host = _MarkingHostCalls(calls, bodies, self._word, self._sites)
        return executable


class _MarkingHostCalls(HostCalls):
    """Library ops and the bodies of extension ops run in Python, and count for their lines too."""

    def __init__(
        self, calls: Sequence[HostCall], bodies: Mapping[str, HostFunction], word: SharedWord, sites: Sites
    ) -> None:
        super().__init__(calls, bodies)
        self._word, self._sites = word, sites

    def entry(self, call: HostCall, queue: Queue) -> Callable[..., Any]:
        site = (SourceLine(call.where.file, call.where.line),) if call.where else Overhead.UNPLACED
        answer, (own, host) = super().entry(call, queue), map(self._sites.number, (site, Overhead.HOST))

        def marked(*arguments: Any) -> Any:
            self._word.store(own)
            try:
                return answer(*arguments)
            finally:
                self._word.store(host)

        return marked
