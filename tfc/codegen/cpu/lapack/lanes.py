"""Several small matrices at once, one in each lane of a vector, so that plain loops use the whole vector."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from tfc.codegen.cpu.lapack.arithmetic import Line, is_finite, like, parts
from tfc.codegen.cpu.lapack.stack import Region, StackCode
from tfc.codegen.cpu.pointers import CACHE_LINE, Pointer
from tfc.codegen.emit.numbers import Complex, Number, choose, literal, partwise
from tfc.codegen.emit.register import BOOL, I64, Operand, Register, machine_type, minimum, select
from tfc.codegen.plan.layouts import Stored
from tfc.ir.dims import Dim
from tfc.ir.types import real_dtype

Position: TypeAlias = "Operand | tuple[Operand, ...]"


def max_side(dtype: np.dtype) -> int:
    """Up to this many rows and columns, the matrices of one vector fit in the first cache."""
    return 24 if dtype.itemsize <= 8 else 16


class Tile:
    """An array of vectors in the thread's own memory."""

    def __init__(self, start: Pointer, sizes: Sequence[Register], dtype: np.dtype, lanes: int) -> None:
        self._start, self.sizes, self._is_complex, self.lanes = start, sizes, dtype.kind == "c", lanes

    def _at(self, position: Position) -> Pointer:
        index = position[0] + position[1] * self.sizes[0] if isinstance(position, tuple) else position
        return self._start + index * (self.lanes * (1 + self._is_complex))

    def __getitem__(self, position: Position) -> Any:
        real = (at := self._at(position)).load(self.lanes)
        return Complex(real, (at + self.lanes).load(self.lanes)) if self._is_complex else real

    def __setitem__(self, position: Position, value: Number) -> None:
        at = self._at(position)
        for i, part in enumerate(parts(value)):
            (at + i * self.lanes).store(part.spread(self.lanes))

    def row(self, i: Register) -> Line:
        return lambda j: self[i, j]

    def column(self, j: Register) -> Line:
        return lambda i: self[i, j]


class Spread:
    """An operand or a result, of which each lane has its own part. An index may differ from lane to lane.

    The elements move one by one, which is faster than the gathers and scatters of most processors.
    """

    def __init__(self, starts: Sequence[Pointer], strides: Sequence[Operand]) -> None:
        self._starts, self._strides = starts, strides

    def _at(self, position: Position) -> list[Pointer]:
        indices = position if isinstance(position, tuple) else (position,)
        offset = self._starts[0].code.integer(sum(i * stride for i, stride in zip(indices, self._strides)))
        return [start + offset.lane(lane) for lane, start in enumerate(self._starts)]

    def __getitem__(self, position: Position) -> Any:
        return partwise(_vector_of, *(at.load() for at in self._at(position)))

    def __setitem__(self, position: Position, value: Number) -> None:
        for lane, at in enumerate(self._at(position)):
            at.store(_lane_of(value, lane))


def _vector_of(*elements: Register) -> Register:
    first, lanes = elements[0], len(elements)
    if lanes == 1:
        return first
    listed = f"vector.from_elements {', '.join(map(str, elements))} : {machine_type(first.dtype, lanes)}"
    return first.code.define(listed, first.dtype, lanes)


def _lane_of(x: Number, lane: int) -> Number:
    return partwise(lambda part: part.lane(lane), x)


class Group:
    """The matrices that share the vectors. Lanes past the end of the chunk repeat its last matrix."""

    def __init__(self, code: StackCode, first: Register, lanes: int) -> None:
        self.code, self.lanes, self.zero = code, lanes, literal(code, 0, code.dtype, lanes)
        self._indices = [minimum(first + lane, code.span[1] - 1) for lane in range(lanes)]
        self._used_bytes = 0
        self.results = list(map(self._spread, code.buffers.results))

    def _spread(self, place: Stored) -> Spread:
        starts, strides = zip(*(self.code.locate(place, index) for index in self._indices))
        return Spread(starts, strides[0])

    def operand(self, position: int) -> Spread:
        return self._spread(self.code.buffers.operands[position])

    def tile(self, *shape: Dim, dtype: np.dtype | None = None) -> Tile:
        dtype, start = self.code.dtype if dtype is None else dtype, self._used_bytes
        size = math.prod(side if isinstance(side, int) else max_side(self.code.dtype) for side in shape)
        self._used_bytes += (size * self.lanes * dtype.itemsize // CACHE_LINE + 1) * CACHE_LINE
        memory = (self.code.local_memory(self._used_bytes) + start).cast(real_dtype(dtype))
        return Tile(memory, list(map(self.code.size, shape)), dtype, self.lanes)

    def cells(self, tile: Tile) -> Iterator[tuple[Register, Register]]:
        for column in self.code.range(0, tile.sizes[1]):
            for row in self.code.range(0, tile.sizes[0]):
                yield row, column

    def load(self, position: int, region: Region | None = None, checked: bool = True) -> Tile:
        """A matrix, with zeros outside `region`. NaN and infinity fail the call."""
        source, tile = self.operand(position), self.tile(*self.code.types[position].shape[-2:])
        all_finite = self.code.variable(self.code.constant(True, BOOL, self.lanes))
        for cell in self.cells(tile):
            x = source[cell]
            tile[cell] = x = x if region is None else choose(region(*cell), x, like(x, 0))
            if checked:
                all_finite.value &= is_finite(x)
        self.code.require_finite(all_finite.value)
        return tile

    def store(self, tile: Tile, into: Spread) -> None:
        for position in self.cells(tile) if len(tile.sizes) == 2 else self.code.range(0, tile.sizes[0]):
            into[position] = tile[position]

    def require_of_diagonal(self, a: Tile, holds: Callable[[Number], Register]) -> None:
        """Fail with the number of the first element for which it does not."""
        n, info = a.sizes[0], self.code.variable(self.code.constant(0, I64, self.lanes))
        for step in self.code.range(0, n):
            i = n - 1 - step
            info.value = select(holds(a[i, i]), info.value, i + 1)
        with self.code.when((info.value != 0).any()):
            self.code.require_zero(info.value)
