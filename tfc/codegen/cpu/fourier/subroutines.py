"""Functions that all the transforms of a dtype share, and the records that they are given."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tfc.codegen.cpu.jumps import address_of_function, as_callee, call_at, given
from tfc.codegen.cpu.pointers import Pointer, pointer_at
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.register import F64, I64, Operand, Register
from tfc.codegen.toolchain.target import Target
from tfc.ir.types import real_dtype

Record = TypeVar("Record", bound=tuple[Any, ...])


class Machine(NamedTuple):
    target: Target
    # Of the complex numbers.
    dtype: np.dtype

    @property
    def real(self) -> np.dtype:
        return real_dtype(self.dtype)

    @property
    def lanes(self) -> int:
        return self.target.vector_bytes // self.real.itemsize


class FourierCode(Code):
    """Subroutines take only int64: sizes, addresses, strides in bytes, and the bits of a float64."""

    def __init__(self, machine: Machine, name: str, inside: Code | None = None) -> None:
        """No other function may have that `name`."""
        super().__init__()
        self._name = name
        self.machine, self.has_fma = machine, machine.target.has_fma
        self.dtype, self.real, self.lanes = machine.dtype, machine.real, machine.lanes
        self.helpers: dict[str, str] = {}
        if inside:
            self.write_into(inside)

    def reals_at(self, address: Register) -> Pointer:
        return pointer_at(address, self.real)

    def numbers_at(self, address: Register) -> Pointer:
        return pointer_at(address, self.dtype)

    def factor(self, bits: Register) -> Register:
        return bits.bitcast(F64).astype(self.real)

    def call(self, write: Callable[..., None], *arguments: Operand, **options: Hashable) -> None:
        """The subroutine that `write` fills, given registers for the `arguments`, and the `options`."""
        name, helpers = _written(write, self.machine, len(arguments), **options)
        function = address_of_function(self, name)
        self.helpers |= helpers | call_at(self, self._name, function, arguments, self.machine.target)

    def either(self, condition: Register, cases: frozenset[bool]) -> Iterator[bool]:
        """Each of the `cases` that `condition` may have, in a branch of its own."""
        if len(cases) == 1:
            yield from cases
            return
        with self.when(condition) as otherwise:
            yield True
            otherwise()
            yield False

    def store_words(self, pointer: Pointer, words: Sequence[Operand]) -> None:
        for position, word in enumerate(words):
            pointer[position] = self.integer(word)


def digest_of(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


@cache
def _written(
    write: Callable[..., None], machine: Machine, count: int, **options: Hashable
) -> tuple[str, dict[str, str]]:
    name = f"fourier_{write.__name__.strip('_')}_{digest_of(machine.dtype.name, options)}"
    code = FourierCode(machine, name)
    write(code, *given(code, count), **options)
    text = as_callee(code, f"@{name}", count)
    return f"@{name}", {**code.helpers, f"@{name}": text}


def read_record(kind: type[Record], address: Register) -> Record:
    words = pointer_at(address, I64)
    return kind(*(words[position] for position in range(len(kind._fields))))  # type: ignore[attr-defined]


def bits_of(number: float) -> int:
    return int(np.float64(number).view(I64))


def negated_if(flag: Any, bits: Any) -> Any:
    """`flag` is 0 or 1, and `bits` are those of a float64."""
    return bits ^ (-flag << 63)


ONE = bits_of(1.0)
