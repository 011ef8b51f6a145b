"""The function of a kernel: the buffers and sizes that it takes, and its text."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tfc.codegen.emit import numbers
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.numbers import Number
from tfc.codegen.emit.register import I32, I64, U32, Register, select
from tfc.codegen.plan.backend import Backend
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Affine, Buffer
from tfc.codegen.sizes import SizeCalculator
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.errors import LimitError
from tfc.ir.interface import MAX_AXIS_SIZE

# GPUs limit each axis of the grid, so more workgroups than this continue on a second axis.
GRID_WIDTH = 1 << 15
# Loops over sizes up to this are worth unrolling. Larger sizes are parameters, so that kernels are shared.
_MAX_INLINED = 32


class Routine(NamedTuple):
    """On the CPU, the helper that does all the work of a kernel."""

    name: str
    local_bytes: int


class Source(NamedTuple):
    """A written kernel, which has no name yet. It takes its buffers, inputs then outputs, and then its parameters."""

    arguments: str
    attributes: str
    body: str
    # Sizes, each with its number of 32-bit words, the low one first.
    parameters: list[tuple[Dim, int]]
    # The functions that it calls, by name.
    helpers: Mapping[str, str] = {}
    routine: Routine | None = None
    # It binds a last buffer of this size, if that is not 0.
    scratch_bytes: int = 0

    def given(self, launch: Launch) -> list[tuple[Dim, int]]:
        return [(dims.substitute(dim, launch.arguments), words) for dim, words in self.parameters]


def split_words(size: Register, count: int) -> list[Register]:
    return [(size >> 32 if high else size).astype(I32) for high in range(count)]


class KernelCode(Code):
    def __init__(self, backend: Backend, inputs: list[Buffer], outputs: list[Buffer], scope: str = "") -> None:
        super().__init__()
        self.backend, self.target, self.scope = backend, backend.target, scope
        self.has_fma = self.target.has_fma
        self.inputs = inputs
        self.outputs = outputs
        self._parameters: list[tuple[Dim, list[str]]] = []
        self._words_of: dict[Dim, list[str]] = {}
        self._bindings: dict[Buffer, str] = {}

    @property
    def words(self) -> list[str]:
        return [word for _, words in self._parameters for word in words]

    def binding(self, buffer: Buffer) -> str:
        return self._bindings.setdefault(buffer, f"%buffer{len(self._bindings)}")

    def size(self, dim: Dim) -> Register:
        """A whole size is one parameter while there is room. After that it is built from its atoms."""
        has_room = len(self.words) < self.target.max_words // 3 or dim in self._words_of
        if isinstance(dim, int) and (abs(dim) <= _MAX_INLINED or not has_room):
            return self.integer(dim)
        if has_room or len(dims.terms(dim)) > 1:
            return self._given_or_computed(dim)
        ((monomial, coefficient),) = dims.terms(dim)
        total = self.integer(coefficient)
        for atom in monomial:
            total *= self._given_or_computed(dims.of_atom(atom))
        return total

    def literal(self, value: Any, dtype: np.dtype) -> Number:
        """A number of the program, as opposed to one of the kernel's own."""
        return numbers.literal(self, value, dtype)

    def address(self, address: Affine, counters: Mapping[int, Register]) -> Register:
        terms = (counters[loop] * self.size(stride) for loop, stride in enumerate(address.strides) if stride != 0)
        return sum(terms, self.offset(address.offset))

    def offset(self, dim: Dim) -> Register:
        """A parameter even if it is small, so that the slices of one array share a kernel."""
        return self.integer(0) if dim == 0 else self._given_or_computed(dim)

    def _given_or_computed(self, dim: Dim) -> Register:
        """When few words are left, it is computed from its symbols, unless those would take more."""
        missing = [name for name in dims.symbols([dim]) if dims.symbol(name) not in self._words_of]
        if dim in self._words_of or len(self.words) < self.target.max_words * 2 // 3 or len(missing) > 2:
            return self.parameter(dim)
        return SizeCalculator(self.integer, select, self.parameter)(dim)

    def parameter(self, dim: Dim) -> Register:
        """One word for what is known to fit in it, and otherwise two."""
        if dim not in self._words_of:
            atom = dims.as_atom(dim)
            is_narrow = abs(dim) <= MAX_AXIS_SIZE if isinstance(dim, int) else atom and atom.kind == "symbol"
            self._words_of[dim] = self._new_words(dim, 1 if is_narrow else 2)
        return self._joined(self._words_of[dim])

    def wide_symbol(self, symbol: Dim) -> Register:
        """In two words, as an address needs. A bare symbol would be taken for an axis, and passed in one."""
        return self.parameter(symbol + 1) - 1

    def argument(self, dim: Dim, words: int) -> Register:
        """A parameter of its own, so that the kernel's text does not depend on which sizes are equal."""
        return self._joined(self._new_words(dim, words))

    def _new_words(self, dim: Dim, count: int) -> list[str]:
        self._parameters.append((dim, words := [f"%size{len(self.words) + i}" for i in range(count)]))
        if len(self.words) > self.target.max_words:
            raise LimitError("one op depends on too many symbolic sizes", "Make some of the sizes static.")
        return words

    def _joined(self, words: list[str]) -> Register:
        *low, high = words
        value = Register(self, high, I32).astype(I64)
        return value << 32 | Register(self, low[0], U32).astype(I64) if low else value

    def workgroup(self, what: str = "id", axis: int = 0) -> Register:
        """This workgroup's "id", or the "count" of them."""
        index = self.assign(f"stream.dispatch.workgroup.{what}[{axis}] : index")
        return self.define(f"arith.index_castui {index} : index to i64", I64)

    def source(self, attributes: str) -> Source:
        bound = (self.inputs + self.outputs)[: self.backend.max_bindings]
        bindings = [f"{self.binding(buffer)}: !stream.binding" for buffer in bound]
        arguments = ", ".join(bindings + [f"{word}: i32" for word in self.words])
        parameters = [(dim, len(words)) for dim, words in self._parameters]
        return Source(arguments, attributes, self.text(), parameters)
