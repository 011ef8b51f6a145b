"""Calls of a function by its address."""

from __future__ import annotations

from collections.abc import Sequence

from tfc.codegen.cpu.code import call
from tfc.codegen.cpu.pointers import Pointer
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.register import I64, Operand, Register
from tfc.codegen.toolchain.target import Target

# To the function in the first argument, and in the fourth.
_JUMPS = {"x86": ("jmp *%rdi", "jmp *%rcx"), "aarch64": ("br x0", "br x3")}


def given(code: Code, count: int) -> list[Register]:
    """The arguments of a function that is called so. They are int64."""
    return [Register(code, f"%given{i}", I64) for i in range(count)]


def as_callee(code: Code, name: str, count: int, attributes: str = "no_inline") -> str:
    parameters = ", ".join(["%callee: i64", *(f"{each}: i64" for each in given(code, count))])
    return code.as_helper(f"{name}({parameters}) attributes {{{attributes}}}")


def address_of_function(code: Code, name: str) -> Register:
    return Pointer(code, code.assign(f"llvm.mlir.addressof {name} : !llvm.ptr"), I64).address()


def call_at(
    code: Code, caller: str, function: Register, arguments: Sequence[Operand], target: Target
) -> dict[str, str]:
    """Gives the helper that it needs. No other function may have the name `caller`.

    IREE refuses an indirect call, and takes a function that it can reach on two paths for a recursion. Behind a jump of
    each caller's own it sees neither. The jump goes on to its first argument, and leaves the others in place.
    """
    return _jump(code, f"@jump_{len(arguments)}_from_{caller}", [function, *arguments], _JUMPS[target.family][0])


def call_c(code: Code, caller: str, function: Register, arguments: Sequence[Operand], target: Target) -> dict[str, str]:
    """The same for a C function, which takes at most three."""
    return _jump(code, f"@jump_to_c_from_{caller}", [*(*arguments, 0, 0, 0)[:3], function], _JUMPS[target.family][1])


def _jump(code: Code, name: str, arguments: Sequence[Operand], instruction: str) -> dict[str, str]:
    (jump := Code()).emit(f'llvm.inline_asm has_side_effects "{instruction}", "~{{memory}}" : () -> ()')
    call(code, name, list(map(code.integer, arguments)))
    return {name: as_callee(jump, name, len(arguments) - 1, 'no_inline, passthrough = ["naked"]')}
