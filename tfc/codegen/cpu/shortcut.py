"""The way into a whole function's kernel from outside IREE's machine. `ir/shortcut.py` has the agreement."""

from __future__ import annotations

from collections.abc import Sequence

from tfc.codegen.cpu.code import call
from tfc.codegen.cpu.float_mode import in_default_mode
from tfc.codegen.cpu.jumps import address_of_function
from tfc.codegen.cpu.pointers import CACHE_LINE, pointer_at, stack_array
from tfc.codegen.cpu.pool import seat_of
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.kernel import KernelCode, Routine
from tfc.codegen.emit.register import I32, I64, U8, Register, select
from tfc.codegen.plan.backend import Whole
from tfc.codegen.toolchain.target import Target
from tfc.ir.pool import Seat
from tfc.ir.shortcut import ALIGNMENT, Offer, Verdict


def leave_offer(
    entry: KernelCode, whole: Whole, routine: Routine, addresses: Sequence[Register], words: Sequence[Register]
) -> dict[str, str]:
    """Gives the function that it offers."""
    name, local_bytes = f"{routine.name}_shortcut", routine.local_bytes + CACHE_LINE - 1 & -CACHE_LINE
    with entry.when((seat := seat_of(entry)) != 0):
        offer = pointer_at(seat, I64) + Seat.OFFER
        offer[Offer.FUNCTION] = address_of_function(entry, name)
        offer[Offer.BYTES] = entry.argument(whole.workspace.size + local_bytes, 2)
        if whole.constant_offsets:
            offer[Offer.CONSTANTS] = addresses[len(whole.arguments)]
        for position, word in enumerate(words):
            offer[Offer.WORDS + position] = word.astype(I64)
    return {name: _shortcut_function(name, whole, routine.name, local_bytes, len(words), entry.target)}


def _shortcut_function(name: str, whole: Whole, routine: str, local_bytes: int, words: int, target: Target) -> str:
    code, names = Code(), ("%offer", "%arrays", "%memory")
    offer_address, arrays, memory = (Register(code, each, I64) for each in names)
    offer, count = pointer_at(offer_address, I64), len(whole.arguments + whole.results)
    data, verdict = stack_array(code, I64, count), code.variable(Verdict.DONE)
    for i in code.range(0, count):
        array = pointer_at(arrays + offer[Offer.ITEMS_AT], I64)[i]
        with code.when(pointer_at(array + offer[Offer.TYPE_AT], I64).load() == offer[Offer.TYPE]) as otherwise:
            flags = pointer_at(array + offer[Offer.FLAGS_AT], I32).load().astype(I64)
            verdict.value = select(flags & offer[Offer.FLAGS] == offer[Offer.FLAGS], verdict.value, Verdict.NOT_DENSE)
            data[i] = pointer_at(array + offer[Offer.DATA_AT], I64).load()
            otherwise()
            verdict.value = Verdict.NOT_DENSE
    with code.when(verdict.value == Verdict.DONE), in_default_mode(code, target):
        for i in code.range(len(whole.arguments), count):
            start = data[i] + ALIGNMENT & -ALIGNMENT
            pointer_at(data[i], U8).store((start - data[i]).astype(U8))
            data[i] = start
        addresses, workspace = [data[i] for i in range(count)], memory + local_bytes
        if whole.constant_offsets:
            addresses.insert(len(whole.arguments), offer[Offer.CONSTANTS])
        parameters = [offer[Offer.WORDS + i].astype(I32) for i in range(words)]
        call(code, routine, [code.integer(0), code.integer(1), memory, *addresses, workspace, *parameters])
        verdict.value = pointer_at(workspace, I64).load()
    return code.as_helper(f"{name}({', '.join(f'{each}: i64' for each in names)}) -> i64", verdict.value)
