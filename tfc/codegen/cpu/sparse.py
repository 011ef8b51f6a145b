"""Sparse products on the CPU. Threads share the rows, unless each row adds to a result that others add to as well."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tfc.codegen.cpu.code import CpuCode, workgroups_for
from tfc.codegen.cpu.nests import run_nest
from tfc.codegen.cpu.pointers import Pointer, first_lanes
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import Number, NumberVariable, fold_lanes, literal, partwise
from tfc.codegen.emit.register import BOOL, I64, Register, maximum, minimum, vector_of
from tfc.codegen.math.sparse import add_product, as_factor, matrix_offset
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Buffer, Stored
from tfc.codegen.plan.nest import Load, Nest, Store
from tfc.codegen.plan.phases import Statement
from tfc.codegen.plan.sparse import Product, SparseKernel, raising_unless_all
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims
from tfc.ir.interface import HostCall
from tfc.ir.types import TensorType

# Of an entry or a row, in additions.
_COST = 24
# The rows whose indices are tested together.
_BLOCK = 128
# In entries. The indices are asked for in time for the test of the next block.
_AT_ONCE, _VALUES_AHEAD, _INDICES_AHEAD = 4, 256, 4096


def call_product(call: HostCall, operands: Sequence[Stored], target: Target) -> tuple[list[Statement], list[Stored]]:
    statements, placed = list[Statement](), list(operands)
    for i, type in enumerate(call.inputs):
        if type.shape[-1] != 1 and operands[i].layout.strides[-1] != 1:
            placed[i] = Stored.new(type)
            statements += run_nest(target, _copy(type, operands[i], placed[i]))
    product = Product.of(call, placed)
    work = product.count * (product.entries + product.rows) * (_COST + 2 * product.width)
    is_serial = product.written == "by_column"
    chunks = dims.maximum(dims.minimum(product.count, workgroups_for(work)), 1) if is_serial else workgroups_for(work)
    flags, lanes = Buffer(BOOL, chunks), min(2 * target.vector_bytes // product.result.buffer.dtype.itemsize, 16)
    launch = Launch(SparseProduct(product, chunks, lanes), product.inputs, [product.result.buffer, flags], chunks)
    statements.append(replace(launch, work=work // 8, where=call.where))
    return statements + raising_unless_all(flags, call, partial(run_nest, target)), [product.result]


def _copy(type: TensorType, source: Stored, destination: Stored) -> Nest:
    return Nest(type.shape, [Load(*source)], [Store(*destination, (0,))], ())


@dataclass(eq=False)
class SparseProduct(SparseKernel):
    chunks: dims.Dim
    lanes: int

    def write(self, code: CpuCode) -> Source:
        chunks = code.size(self.chunks)
        for chunk in code.range(*code.share_of(chunks)):
            writer = _Writer(code, self.product, self.lanes)
            writer.write_chunk(chunk, chunks)
            code.pointer(code.outputs[-1])[chunk] = writer.is_sound.value
        return code.finish()


class _Line:
    """The elements or the rows of one matrix's part of an operand."""

    def __init__(self, code: CpuCode, stored: Stored, batch: dims.Shape, matrix: Register) -> None:
        self._start = code.pointer(stored.buffer) + matrix_offset(code, stored.layout, batch, matrix)
        self._stride = code.size(stored.layout.strides[len(batch)])

    def at(self, position: Register | int) -> Pointer:
        return self._start + self._stride * position


class _Writer:
    def __init__(self, code: CpuCode, product: Product, lanes: int) -> None:
        self._code, self._product, self._lanes, self._dtype = code, product, lanes, product.result.buffer.dtype
        sizes = (product.rows, product.columns, product.entries, product.width)
        self._rows, self._columns, self._entries, self._width = map(code.size, sizes)
        self.is_sound = code.variable(code.constant(True, BOOL))

    def write_chunk(self, chunk: Register, chunks: Register) -> None:
        code, product = self._code, self._product
        count, rows = code.size(product.count), self._rows
        if product.written == "by_column":
            for matrix in code.range(count * chunk // chunks, count * (chunk + 1) // chunks):
                self._write_matrix(matrix, code.integer(0), rows)
            return
        # A matrix without rows has one place here, so that its indptr is tested too.
        places = maximum(rows, 1)
        first, last = (count * places * end // chunks for end in (chunk, chunk + 1))
        for matrix in code.range(first // places, (last + places - 1) // places):
            self._write_matrix(matrix, maximum(first - matrix * places, 0), minimum(last - matrix * places, rows))

    def _write_matrix(self, matrix: Register, first: Register, last: Register) -> None:
        code, product = self._code, self._product
        arrays = (product.indices, product.indptr, product.values, product.by_row, product.by_column)
        lines = (_Line(code, x, product.batch, matrix) for x in arrays)
        self._indices, self._indptr, self._values, self._by_row, self._by_column = lines
        self.is_sound.value &= (self._bound(0) == 0) & (self._bound(self._rows) == self._entries)
        if product.written == "by_column":
            for i in code.range(0, self._columns * self._width):
                self._by_column.at(0)[i] = self._zero(1)
        write = {"by_row": self._gather, "by_column": self._scatter, "values": self._sample}[product.written]
        for top in code.range(first, last, _BLOCK):
            bottom = minimum(top + _BLOCK, last)
            self._test_block(top, bottom)
            with code.when(self.is_sound.value):
                start = code.variable(self._bound(top))
                for row in code.range(top, bottom):
                    write(self._by_row.at(row), start.value, stop := self._bound(row + 1))
                    start.value = stop

    def _bound(self, row: Register | int) -> Register:
        return self._indptr.at(row).load().astype(I64)

    def _test_block(self, top: Register, bottom: Register) -> None:
        """On vectors, which also brings the block into the cache. A test beside each read would cost more."""
        start, stop, indptr = self._bound(top), self._bound(bottom), self._indptr.at
        self.is_sound.value &= (start >= 0) & (stop <= self._entries)
        self._refuse(top, bottom, lambda i, *part: indptr(i).load(*part) > indptr(i + 1).load(*part))
        last = (self._columns - 1).astype(self._product.indices.buffer.dtype)

        def is_outside(i: Register, *part: Any) -> Register:
            columns = self._indices.at(i).load(*part)
            return (columns < 0) | (columns > last)

        with self._code.when(self.is_sound.value):
            self._refuse(start, stop, is_outside)

    def _refuse(self, start: Register, stop: Register, is_corrupt: Callable[..., Register]) -> None:
        """The test takes a position, a number of lanes and their mask."""
        code, lanes = self._code, self._code.target.vector_bytes // 4
        found, whole = code.variable(code.constant(False, BOOL, lanes)), stop - ((stop - start) & (lanes - 1))
        for i in code.range(start, whole, lanes):
            found.value |= is_corrupt(i, lanes, None)
        mask = first_lanes(stop - whole, lanes)
        self.is_sound.value &= ~(found.value | (is_corrupt(whole, lanes, mask) & mask)).any()

    def _met_by(self, entry: Register) -> Pointer:
        """The row of the dense side."""
        return self._by_column.at(self._indices.at(entry).load().astype(I64))

    def _factor(self, entry: Register, lanes: int = 1) -> Number:
        return as_factor(self._values.at(entry).load(lanes), self._dtype)

    def _each_part(self) -> Iterator[tuple[Register, int]]:
        """Of a dense row: its offset and its lanes. The last parts halve, since masks are slow on some processors."""
        code, lanes, width, known = self._code, self._lanes, self._width, self._product.width
        if not isinstance(known, int) or known >= lanes:
            for offset in code.range(0, width & -lanes, lanes):
                yield offset, lanes
        while lanes := lanes // 2:
            if not isinstance(known, int) or known & lanes:
                with code.when((width & lanes) != 0):
                    yield width & (-2 * lanes), lanes

    def _zero(self, lanes: int) -> Number:
        return literal(self._code, 0, self._dtype, lanes)

    def _gather(self, row: Pointer, start: Register, stop: Register) -> None:
        for offset, lanes in self._each_part():
            total, rest = NumberVariable(self._zero(lanes)), start
            if self._product.width == 1:
                rest = stop - ((stop - start) & (_AT_ONCE - 1))
                with self._code.when(start < rest):
                    total.value = self._side_by_side(start, rest)
            for entry in self._code.range(rest, stop):
                total.value = add_product(total.value, self._factor(entry), (self._met_by(entry) + offset).load(lanes))
            (row + offset).store(total.value)

    def _side_by_side(self, start: Register, stop: Register) -> Number:
        """The sum for a vector, in several parts, so that an entry need not wait for the addition before it."""
        totals = NumberVariable(self._zero(_AT_ONCE))
        for entry in self._code.range(start, stop, _AT_ONCE):
            self._fetch_ahead(entry)
            met = partwise(lambda *each: vector_of(each), *(self._met_by(entry + i).load() for i in range(_AT_ONCE)))
            totals.value = add_product(totals.value, self._factor(entry, _AT_ONCE), met)
        return fold_lanes(_sum, totals.value, _AT_ONCE)

    def _fetch_ahead(self, entry: Register) -> None:
        self._values.at(entry + _VALUES_AHEAD).prefetch(1)
        self._indices.at(entry + _INDICES_AHEAD).prefetch(1)

    def _scatter(self, row: Pointer, start: Register, stop: Register) -> None:
        for offset, lanes in self._each_part():
            source, rest = (row + offset).load(lanes), start
            if self._product.width == 1:
                rest = stop - ((stop - start) & (_AT_ONCE - 1))
                for entry in self._code.range(start, rest, _AT_ONCE):
                    self._fetch_ahead(entry)
                    for i in range(_AT_ONCE):
                        self._add_to_column(entry + i, offset, source, lanes)
            for entry in self._code.range(rest, stop):
                self._add_to_column(entry, offset, source, lanes)

    def _add_to_column(self, entry: Register, offset: Register, source: Number, lanes: int) -> None:
        place = self._met_by(entry) + offset
        place.store(add_product(place.load(lanes), self._factor(entry), source))

    def _sample(self, row: Pointer, start: Register, stop: Register) -> None:
        for entry in self._code.range(start, stop):
            total, sides = NumberVariable(self._zero(1)), (row, self._met_by(entry))
            for offset, lanes in self._each_part():
                terms = add_product(self._zero(lanes), *((x + offset).load(lanes) for x in sides))
                total.value = _sum(total.value, fold_lanes(_sum, terms, lanes))
            self._values.at(entry).store(total.value)


def _sum(a: Number, b: Number) -> Any:
    return partwise(lambda x, y: x + y, a, b)
