"""All the launches of a function as one kernel, with its checks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from tfc.codegen.cpu.batches import MAX_ARRAYS, MAX_LAUNCHES, MAX_SYMBOLS, run_in_turn, symbols_of
from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.pointers import pointer_at
from tfc.codegen.cpu.pool import Sharing
from tfc.codegen.emit.kernel import Source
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


def in_one_launch(whole: Whole, backend: Backend) -> Launch | None:
    arrays = whole.arguments + whole.results
    if len(whole.launches) > MAX_LAUNCHES or len(set(arrays)) != len(arrays) or len(arrays) > MAX_ARRAYS:
        return None
    symbols = dims.symbols(x.size for slot in whole.slots for x in slot)
    if len(symbols.union(*(symbols_of(launch, backend) for launch in whole.launches))) > MAX_SYMBOLS:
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
        whole, sharing = self.whole, Sharing(code, "function")
        size = SizeCalculator(code.integer, select, code.wide_symbol)
        offsets, _ = laid_end_to_end(whole.slots, size, code.backend)

        def address(buffer: Buffer) -> Register:
            if buffer in whole.constant_offsets:
                return code.address_of(whole.constants) + whole.constant_offsets[buffer]
            if buffer in offsets:
                return code.address_of(whole.workspace) + offsets[buffer]
            return code.address_of(whole.lodgers.get(buffer, buffer))

        helpers = run_in_turn(code, sharing, whole.launches, address, size)
        verdict = code.variable(Verdict.DONE)

        def require(holds: Register, failure: Failure, shown: Sequence[Register]) -> None:
            verdict.value = select(holds, verdict.value, Verdict.CHECK_FAILED)

        act_on(whole.reads, lambda scalar: pointer_at(address(scalar), scalar.dtype).load(), size, require)
        pointer_at(code.address_of(whole.workspace), I64).store(verdict.value)
        return code.finish(helpers, is_shared=True)
