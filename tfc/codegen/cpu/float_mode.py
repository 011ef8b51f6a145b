"""The thread's mode of floating point. IREE's runtime flushes denormals to zero, and so may any library."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from tfc.codegen.cpu.pointers import Pointer, stack_array
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.register import I64
from tfc.codegen.toolchain.target import Target

# To read the mode into memory, to set it from there, and IEEE 754's default.
_MODES = {
    "x86": ("stmxcsr ($0)", "ldmxcsr ($0)", 0x1F80),
    "aarch64": ("mrs x9, fpcr; str x9, [$0]", "ldr x9, [$0]; msr fpcr, x9", 0),
}


def _run(instructions: str, word: Pointer) -> None:
    clobbers = "~{memory}" + (",~{x9}" if "x9" in instructions else "")
    word.code.emit(f'llvm.inline_asm has_side_effects "{instructions}", "r,{clobbers}" {word.name} : (!llvm.ptr) -> ()')


def set_default_mode(code: Code, target: Target) -> None:
    """The helpers that this thread starts inherit it."""
    _, setting, default = _MODES[target.family]
    (word := stack_array(code, I64, 1)).store(code.integer(default))
    _run(setting, word)


@contextmanager
def in_default_mode(code: Code, target: Target) -> Iterator[None]:
    reading, setting, _ = _MODES[target.family]
    _run(reading, callers := stack_array(code, I64, 1))
    set_default_mode(code, target)
    yield
    _run(setting, callers)
