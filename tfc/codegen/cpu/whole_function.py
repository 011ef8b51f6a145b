"""All the launches of a function as one kernel. A dispatch costs more than a small launch computes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.pointers import pointer_at
from tfc.codegen.cpu.pool import Sharing
from tfc.codegen.emit.kernel import Source, split_words
from tfc.codegen.emit.register import I64, Register, select
from tfc.codegen.host.control import act_on
from tfc.codegen.host.workspace import laid_end_to_end
from tfc.codegen.plan.backend import Backend, Whole
from tfc.codegen.plan.launch import Kernel, Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.sizes import SizeCalculator
from tfc.ir import dims
from tfc.ir.interface import Failure
from tfc.ir.shortcut import Verdict

# A dispatch takes 32 buffers and 64 words, of which some are for memory, the seat and the size of the workspace.
_MAX_ARRAYS, _MAX_SYMBOLS = 28, 28
_MAX_LAUNCHES = 64


def in_one_launch(whole: Whole, backend: Backend) -> Launch | None:
    arrays = whole.arguments + whole.results
    if len(whole.launches) > _MAX_LAUNCHES or len(set(arrays)) != len(arrays) or len(arrays) > _MAX_ARRAYS:
        return None
    sizes = [size for launch in whole.launches for size, _ in backend.write(launch).given(launch)]
    sizes += [launch.workgroups for launch in whole.launches] + [x.size for slot in whole.slots for x in slot]
    if len(dims.symbols(sizes)) > _MAX_SYMBOLS:
        return None
    constants = [whole.constants] * bool(whole.constant_offsets)
    return Launch(WholeFunction(whole), whole.arguments + constants, [*whole.results, whole.workspace], 1)


@dataclass(eq=False)
class WholeFunction(Kernel):
    """The first word of its workspace gets the verdict of the checks."""

    whole: Whole

    def describe(self) -> str:
        return f"{len(self.whole.launches)} launches in turn"

    def write(self, code: CpuCode) -> Source:
        whole, sharing, helpers = self.whole, Sharing(code, "function"), dict[str, str]()
        size = SizeCalculator(code.integer, select, code.wide_symbol)
        offsets, _ = laid_end_to_end(whole.slots, size, code.backend)

        def address(buffer: Buffer) -> Register:
            if buffer in whole.constant_offsets:
                return code.address_of(whole.constants) + whole.constant_offsets[buffer]
            if buffer in offsets:
                return code.address_of(whole.workspace) + offsets[buffer]
            return code.address_of(whole.lodgers.get(buffer, buffer))

        for launch in whole.launches:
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
        verdict = code.variable(Verdict.DONE)

        def require(holds: Register, failure: Failure, shown: Sequence[Register]) -> None:
            verdict.value = select(holds, verdict.value, Verdict.CHECK_FAILED)

        act_on(whole.reads, lambda scalar: pointer_at(address(scalar), scalar.dtype).load(), size, require)
        pointer_at(code.address_of(whole.workspace), I64).store(verdict.value)
        return code.finish(helpers | sharing.helpers, is_shared=True)
