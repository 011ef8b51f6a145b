"""Host code for a device whose memory is the host's. Each phase runs to its end before the next starts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfc.codegen.emit.register import I64, U8, Register
from tfc.codegen.graph.graph import Binding
from tfc.codegen.host import support
from tfc.codegen.host.code import HostCode, Place, Resource
from tfc.codegen.host.module import HostModule
from tfc.codegen.plan.backend import Whole
from tfc.codegen.plan.launch import POOL_SEAT, Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.memory import Allocation, Slot
from tfc.codegen.plan.phases import Function
from tfc.ir import dims


class ImmediateCode(HostCode):
    def __init__(self, module: HostModule) -> None:
        super().__init__(module)
        # Those that have been placed since the last launches, by their bytes.
        self._workspaces: dict[Buffer, list[Slot]] = {}

    def _place_together(self, slots: list[Slot]) -> Any:
        end = super()._place_together(slots)
        self._workspaces[self._bytes_of(self.places[slots[0][0]].resource, end)] = slots
        return end

    def _bytes_of(self, resource: Resource, size: int | Register) -> Buffer:
        memory = Buffer(U8, size if isinstance(size, int) else dims.symbol(f"bytes of {resource.captured}"))
        if isinstance(size, Register):
            self.size.define(memory.size, size)
        self.places[memory] = Place(resource, self._index(0))
        return memory

    def run(
        self, waves: list[list[Launch]], scalars: list[Buffer], results: Sequence[Buffer] = ()
    ) -> dict[Buffer, Register]:
        if launches := [launch for wave in waves for launch in wave]:
            touched = [buffer for launch in launches for buffer in launch.buffers] + scalars
            resources = list(dict.fromkeys(self.places[buffer].resource for buffer in touched))
            launches[:0] = [launch for resource in resources for launch in self._advice_for(resource)]
            if self.is_in_loop:
                launches = self._backend.batched(launches, self._workspaces)
            scratch = list[Buffer]()
            if size := max(self._backend.dispatched(launch).scratch_bytes for launch in launches):
                scratch.append(Buffer(U8, size))
                self.place_temporaries([scratch])
                resources.append(resource := self.places[scratch[0]].resource)
                launches[:0] = self._advice_for(resource)
            self._execute([self._dispatch(launch, scratch) for launch in launches], resources)
        self._workspaces = {}
        return {buffer: self._load(self.places[buffer], buffer.dtype) for buffer in scalars}

    def run_whole(self, function: Function, allocation: Allocation) -> dict[Buffer, Register] | None:
        (phase,) = function.body.phases
        touched = dict.fromkeys(phase.buffers + phase.scalars)
        offsets = {x: self._module.constant_offset(x.constant) for x in touched if x.constant is not None}
        written = set(phase.outputs)
        is_plain = all(x in written and x.size == t.size for x, t in zip(function.results, function.outputs))
        if not phase.launches or not is_plain or any(isinstance(read.action, Binding) for read in phase.reads):
            return None
        constants = Buffer(U8, self._module.constant_bytes)
        workspace = Buffer(U8, dims.symbol("bytes of the workspace"))
        slots = [[own := Buffer(I64, 1)], *(slot for each in allocation.workspaces for slot in each)]
        ordered = [launch for wave in allocation.waves for launch in wave]
        memory = constants, offsets, workspace, slots, allocation.lodgers
        whole = Whole(function.arguments, function.results, ordered, phase.reads, *memory)
        if not (launch := self._backend.in_one_launch(whole)):
            return None
        self.size.define(workspace.size, self.integer(self._place_together(slots)))
        self.places[workspace] = self.places[own]
        if offsets:
            self.places[constants] = Place(self.places[next(iter(offsets))].resource, self._index(0))
        return self.run([[launch]], phase.scalars)

    def _advice_for(self, resource: Resource) -> list[Launch]:
        size, resource.unused = resource.unused, None
        return [] if size is None else self._backend.advice_for(self._bytes_of(resource, size))

    def _copy(self, source: Resource, target: Resource, length: str) -> None:
        ends = f"{source.captured}[{self._index(0)}], {target.captured}[{self._index(0)}], {length}"
        self._execute([f"stream.cmd.copy {ends} : {source.type} -> {target.type}"], [source, target])

    def _execute(self, commands: list[str], used: list[Resource]) -> None:
        captures = ", ".join(f"{resource.name} as {resource.captured}: {resource.type}" for resource in used)
        done = self.assign(
            "\n    ".join([f"stream.cmd.execute with({captures}) {{", *commands, "} => !stream.timepoint"])
        )
        # Every resource is awaited, since the workspace must outlive the commands too.
        awaited = f"{', '.join(r.name for r in used)} : {', '.join(r.type for r in used)}"
        for resource in used:
            resource.name = self.fresh_name()
        self.emit(f"{', '.join(r.name for r in used)} = stream.timepoint.await sync {done} => {awaited}")
        # IREE drops commands whose awaited resources have no further use, as when a step only fills its loop's result.
        self.assign(f"util.optimization_barrier {used[-1].name} : {used[-1].type.partition('{')[0]}")

    def _dispatch(self, launch: Launch, scratch: list[Buffer]) -> str:
        """As at most one workgroup, since the kernel shares out its parts itself."""
        source = self._backend.dispatched(launch)
        if any(size == POOL_SEAT + 1 for size, _ in source.parameters) and not self.size.knows(POOL_SEAT):
            self._module.support.add(support.POOL_SEAT)
            self.size.define(POOL_SEAT, self.define("util.global.load immutable @tfc.seat : i64", I64))
        words = self._parameters(launch)
        parameters = f"({', '.join(words)} : {', '.join(['i32'] * len(words))})" if words else ""
        bindings = []
        for access, buffers in (("ro", launch.inputs), ("rw", launch.outputs + scratch * bool(source.scratch_bytes))):
            for buffer in buffers:
                resource, offset = self.places[buffer]
                bindings.append(f"{access} {resource.captured}[{offset} for {self._length(buffer)}] : {resource.type}")
        kernel = "::".join(self._module.kernel_symbols(source))
        count = self._index(dims.minimum(launch.workgroups, 1))
        return f"stream.cmd.dispatch {kernel}[{count}]{parameters} {{ {', '.join(bindings)} }}"
