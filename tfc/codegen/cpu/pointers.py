"""Access to memory in CPU kernels, through plain pointers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfc.codegen.emit.code import Code
from tfc.codegen.emit.numbers import Complex, Number
from tfc.codegen.emit.register import BOOL, I32, I64, U8, Operand, Register, machine_type, select, unify
from tfc.ir.types import real_dtype

CACHE_LINE = 64


@dataclass(frozen=True)
class Pointer:
    """The address of an element. Complex elements are pairs of reals, and booleans are bytes."""

    code: Code
    name: str
    dtype: np.dtype

    @property
    def _unit(self) -> np.dtype:
        return U8 if self.dtype == BOOL else real_dtype(self.dtype)

    @property
    def _alignment(self) -> str:
        return f"alignment = {self._unit.itemsize}"

    def _advanced(self, offsets: Register) -> str:
        result = "!llvm.ptr" if offsets.lanes == 1 else f"vector<{offsets.lanes}x!llvm.ptr>"
        types = f"(!llvm.ptr, {offsets.type}) -> {result}, !llvm.array<{self.dtype.itemsize} x i8>"
        return self.code.assign(f"llvm.getelementptr {self.name}[{offsets}] : {types}")

    def __add__(self, offset: Operand) -> Pointer:
        return replace(self, name=self._advanced(self.code.integer(offset)))

    def cast(self, dtype: np.dtype) -> Pointer:
        return replace(self, dtype=dtype)

    def address(self) -> Register:
        return self.code.define(f"llvm.ptrtoint {self.name} : !llvm.ptr to i64", I64)

    def __getitem__(self, offset: Operand) -> Any:
        return (self + offset).load()

    def __setitem__(self, offset: Operand, value: Number) -> None:
        (self + offset).store(value)

    def load(self, lanes: int = 1, mask: Register | None = None, offsets: Register | None = None) -> Any:
        """`lanes` elements, adjacent or at these `offsets`. Lanes outside `mask` are not read, and hold 0."""
        if self.dtype == BOOL:
            return self.cast(U8).load(lanes, mask, offsets) != 0
        if self.dtype.kind == "c":
            reals = self.cast(self._unit)
            if lanes == 1 or offsets is not None:
                return Complex(*((reals + part).load(lanes, mask, _doubled(offsets)) for part in (0, 1)))
            both = reals.load(2 * lanes, _for_pairs(mask))
            return Complex(*(both.shuffle(both, range(part, 2 * lanes, 2)) for part in (0, 1)))
        type = machine_type(self.dtype, lanes)
        if lanes == 1 or (mask is None and offsets is None):
            return self.code.define(
                f"llvm.load {self.name} <{self._alignment}> : !llvm.ptr -> {type}", self.dtype, lanes
            )
        where, where_type, mask = self._lanes(lanes, mask, offsets)
        op, zero = "load" if offsets is None else "gather", self.code.constant(0, self.dtype, lanes)
        call = f'"llvm.intr.masked.{op}"({where}, {mask}, {zero}) <{{{self._alignment}}}>'
        return self.code.define(f"{call} : ({where_type}, {mask.type}, {type}) -> {type}", self.dtype, lanes)

    def store(self, value: Number, mask: Register | None = None, offsets: Register | None = None) -> None:
        if isinstance(value, Complex):
            reals, (real, imag) = self.cast(self._unit), unify(*value)
            if real.lanes == 1 or offsets is not None:
                reals.store(real, mask, _doubled(offsets))
                (reals + 1).store(imag, mask, _doubled(offsets))
            else:
                interleaved = [part + lane for lane in range(real.lanes) for part in (0, real.lanes)]
                reals.store(real.shuffle(imag, interleaved), _for_pairs(mask))
        elif value.dtype == BOOL:
            self.cast(U8).store(value.astype(U8), mask, offsets)
        elif value.lanes == 1 or (mask is None and offsets is None):
            self.code.emit(f"llvm.store {value}, {self.name} <{self._alignment}> : {value.type}, !llvm.ptr")
        else:
            where, where_type, mask = self._lanes(value.lanes, mask, offsets)
            call = f'"llvm.intr.masked.{"store" if offsets is None else "scatter"}"({value}, {where}, {mask})'
            self.code.emit(f"{call} <{{{self._alignment}}}> : ({value.type}, {where_type}, {mask.type}) -> ()")

    def _lanes(self, lanes: int, mask: Register | None, offsets: Register | None) -> tuple[str, str, Register]:
        mask = self.code.constant(True, BOOL, lanes) if mask is None else mask
        if offsets is None:
            return self.name, "!llvm.ptr", mask
        return self._advanced(offsets), f"vector<{lanes}x!llvm.ptr>", mask

    def prefetch(self, count: int, locality: int = 3) -> None:
        """Ask for the lines of `count` elements: at 3 in L1, at 2 in L2. An address outside any buffer is harmless."""
        options = f"rw = 0 : i32, hint = {locality} : i32, cache = 1 : i32"
        for offset in range(0, count, CACHE_LINE // self.dtype.itemsize):
            self.code.emit(f'"llvm.intr.prefetch"({(self + offset).name}) <{{{options}}}> : (!llvm.ptr) -> ()')


def _doubled(offsets: Register | None) -> Register | None:
    return None if offsets is None else offsets * 2


def _for_pairs(mask: Register | None) -> Register | None:
    return None if mask is None else mask.shuffle(mask, [lane // 2 for lane in range(2 * mask.lanes)])


def first_lanes(count: Register, lanes: int) -> Register:
    """The mask of the lanes below `count`."""
    return count.code.vector(range(lanes), I32) < select(count < lanes, count, lanes).astype(I32)


def pointer_at(address: Register, dtype: np.dtype) -> Pointer:
    return Pointer(address.code, address.code.assign(f"llvm.inttoptr {address} : i64 to !llvm.ptr"), dtype)


def stack_array(code: Code, dtype: np.dtype, count: int) -> Pointer:
    return Pointer(code, code.stack_slot("i64", -(-count * dtype.itemsize // 8)), dtype)
