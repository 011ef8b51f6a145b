"""Where the slots of one allocation lie."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

from tfc.codegen.emit.register import maximum
from tfc.codegen.plan.backend import Backend
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.memory import Slot
from tfc.codegen.sizes import SizeCalculator
from tfc.ir import dims


def is_static(slot: Slot, backend: Backend) -> bool:
    return all(isinstance(backend.bytes_of(buffer), int) for buffer in slot)


def laid_end_to_end(slots: Sequence[Slot], size: SizeCalculator, backend: Backend) -> tuple[dict[Buffer, Any], Any]:
    """The offset of each buffer, and the end. Static slots come first, in their order, and their offsets are ints."""
    offsets: dict[Buffer, Any] = {}
    end: Any = 0
    for slot in sorted(slots, key=lambda slot: not is_static(slot, backend)):
        offsets |= dict.fromkeys(slot, end)
        sizes = dict.fromkeys(map(backend.bytes_of, slot))
        largest = max(map(dims.estimate, sizes)) if is_static(slot, backend) else reduce(maximum, map(size, sizes))
        end += (largest + backend.alignment - 1) & -backend.alignment
    return offsets, end
