"""Counters that threads share."""

from __future__ import annotations

from tfc.codegen.cpu.pointers import Pointer
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.register import I64, Operand, Register
from tfc.codegen.toolchain.target import Target


def fetch_and(op: str, counter: Pointer, operand: Operand) -> Register:
    """Applies `op`, by LLVM's name for it, and gives the old value."""
    code = counter.code
    return code.define(f"llvm.atomicrmw {op} {counter.name}, {code.integer(operand)} acq_rel : !llvm.ptr, i64", I64)


def acquire(counter: Pointer) -> Register:
    return counter.code.define(f"llvm.load {counter.name} atomic acquire <alignment = 8> : !llvm.ptr -> i64", I64)


def release(counter: Pointer, value: Operand) -> None:
    code = counter.code
    code.emit(f"llvm.store {code.integer(value)}, {counter.name} atomic release <alignment = 8> : i64, !llvm.ptr")


def relax(code: Code, target: Target) -> None:
    """In a loop that waits."""
    hint = "pause" if target.family == "x86" else "yield"
    code.emit(f'llvm.inline_asm has_side_effects "{hint}", "" : () -> ()')
