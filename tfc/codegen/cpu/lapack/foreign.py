"""Calling a C function from a kernel, by the System V convention of x86-64."""

from __future__ import annotations

from collections.abc import Sequence

from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.pointers import Pointer, stack_array
from tfc.codegen.emit.register import I32, I64, Register

_MAX_ARGUMENTS = 16

_IN_REGISTERS = ("rdi", "rsi", "rdx", "rcx", "r8", "r9")
_SCRATCH = (*_IN_REGISTERS, "r10", "r11", "r14", "memory", "flags", "dirflag", "fpsr")

Argument = Pointer | Register | int | str


def call_by_reference(kernel: CpuCode, function: Register, arguments: Sequence[Argument]) -> Register:
    """Every argument is a pointer, as in Fortran: an integer goes as that of an int32, a letter as that of a char.

    Gives the `int` that the function returns, if it does.
    """
    frame = stack_array(kernel, I64, 2 * _MAX_ARGUMENTS)
    for position, argument in enumerate(arguments):
        if not isinstance(argument, Pointer):
            value = kernel.integer(ord(argument) if isinstance(argument, str) else argument)
            argument = (frame + (_MAX_ARGUMENTS + position)).cast(I32)
            argument.store(value.astype(I32))
        frame[position] = argument.address()
    target = kernel.target
    # Below the 128 bytes that a function may use without moving the stack pointer. An even count keeps the alignment.
    code = ["mov %rsp, %r14", "sub $$128, %rsp", "and $$-16, %rsp"]
    code += [f"pushq {8 * position}(%r13)" for position in reversed(range(len(_IN_REGISTERS), _MAX_ARGUMENTS))]
    code += [f"mov {8 * position}(%r13), %{name}" for position, name in enumerate(_IN_REGISTERS)]
    code += ["vzeroupper"] * (target.vector_bytes > 16) + ["call *%r12", "mov %r14, %rsp"]
    changed = [*_SCRATCH, *(f"xmm{i}" for i in range(target.vector_registers))]
    changed += [f"k{i}" for i in range(8) if target.vector_bytes == 64]
    constraints = ",".join(["={eax}", "{r12}", "{r13}", *(f"~{{{name}}}" for name in changed)])
    return kernel.define(
        f'llvm.inline_asm has_side_effects "{"; ".join(code)}", "{constraints}" {function}, {frame.name}'
        " : (i64, !llvm.ptr) -> i32",
        I32,
    )
