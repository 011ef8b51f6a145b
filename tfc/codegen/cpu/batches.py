"""Several launches as one kernel, which runs them in turn. A dispatch costs more than a small launch computes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.pool import Sharing
from tfc.codegen.emit.kernel import Source, split_words
from tfc.codegen.emit.register import Register, select
from tfc.codegen.host.workspace import laid_end_to_end
from tfc.codegen.plan.backend import Backend
from tfc.codegen.plan.launch import Kernel, Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.memory import Slot
from tfc.codegen.plan.phases import LoopKernel
from tfc.codegen.sizes import SizeCalculator
from tfc.ir import dims

# A dispatch takes 32 buffers and 64 words, of which some are for memory, the seat and the size of the workspace.
MAX_ARRAYS, MAX_SYMBOLS = 28, 28
MAX_LAUNCHES = 64
# Fewer launches do not repay the compile of a kernel for them.
_MIN_LAUNCHES = 3

# By the bytes that they take together, the slots of each allocation.
Workspaces = Mapping[Buffer, Sequence[Slot]]


def symbols_of(launch: Launch, backend: Backend) -> frozenset[str]:
    return dims.symbols([launch.workgroups, *(size for size, _ in backend.write(launch).given(launch))])


def run_in_turn(
    code: CpuCode,
    sharing: Sharing,
    launches: Iterable[Launch],
    address: Callable[[Buffer], Register],
    size: SizeCalculator,
) -> dict[str, str]:
    """Gives the helpers that it needs."""
    helpers = dict[str, str]()
    for launch in launches:
        source = code.backend.write(launch)
        helpers |= source.helpers
        words = [word for dim, count in source.given(launch) for word in split_words(size(dim), count)]
        arguments, local = [*map(address, launch.buffers), *words], code.local_memory(source.routine.local_bytes)
        with code.when((parts := size(launch.workgroups)) > 0):
            code.backend.mark(code, launch)
            if dims.is_nonnegative(1 - launch.workgroups):
                sharing.run_alone(source.routine.name, local.address(), arguments)
            else:
                sharing.run(source.routine.name, parts, local.address(), arguments)
    code.backend.mark(code, None)
    return helpers | sharing.helpers


@dataclass(eq=False)
class Batch(Kernel):
    """It binds each workspace once, and finds the buffers in it as the host does."""

    launches: list[Launch]
    workspaces: Workspaces

    def describe(self) -> str:
        return f"{len(self.launches)} launches in turn"

    def write(self, code: CpuCode) -> Source:
        size = SizeCalculator(code.integer, select, code.wide_symbol)
        inside = {
            buffer: code.address_of(memory) + offset
            for memory, slots in self.workspaces.items()
            for buffer, offset in laid_end_to_end(slots, size, code.backend)[0].items()
        }

        def address(buffer: Buffer) -> Register:
            return inside[buffer] if buffer in inside else code.address_of(buffer)

        return code.finish(run_in_turn(code, Sharing(code, "batch"), self.launches, address, size), is_shared=True)


def batched(launches: Sequence[Launch], workspaces: Workspaces, backend: Backend) -> list[Launch]:
    homes = {buffer: memory for memory, slots in workspaces.items() for slot in slots for buffer in slot}
    needs = {memory: dims.symbols(x.size for slot in slots for x in slot) for memory, slots in workspaces.items()}
    # One with many symbols would leave no room for those of the kernels.
    homes = {buffer: memory for buffer, memory in homes.items() if len(needs[memory]) <= MAX_SYMBOLS // 2}
    groups: list[list[Launch]] = []
    bound, symbols = set[Buffer](), set[str]()
    for launch in launches:
        own = {homes.get(buffer, buffer) for buffer in launch.buffers}
        named = symbols_of(launch, backend).union(*(needs.get(memory, ()) for memory in own))
        has_room = len(bound | own) <= MAX_ARRAYS and len(symbols | named) <= MAX_SYMBOLS
        has_loop = any(isinstance(each.kernel, LoopKernel) for each in (launch, *(groups[-1][:1] if groups else ())))
        if not groups or not has_room or has_loop or len(groups[-1]) == MAX_LAUNCHES:
            groups.append([])
            bound, symbols = set(), set()
        groups[-1].append(launch)
        bound, symbols = bound | own, symbols | named

    def as_one(group: list[Launch]) -> Launch:
        written = dict.fromkeys(homes.get(buffer, buffer) for launch in group for buffer in launch.outputs)
        read = dict.fromkeys(homes.get(buffer, buffer) for launch in group for buffer in launch.inputs)
        used = {memory: slots for memory, slots in workspaces.items() if memory in written | read}
        return Launch(Batch(group, used), [x for x in read if x not in written], list(written), 1)

    return [launch for group in groups for launch in ([as_one(group)] if len(group) >= _MIN_LAUNCHES else group)]
