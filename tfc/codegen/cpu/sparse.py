"""Sparse products on the CPU. Threads share the rows, unless each row adds to a result that others add to as well."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tfc.codegen.cpu.code import CpuCode, workgroups_for
from tfc.codegen.cpu.nests import run_nest
from tfc.codegen.cpu.pointers import Pointer, first_lanes
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import Number, NumberVariable, fold_lanes, literal, partwise
from tfc.codegen.emit.register import BOOL, I64, Register, maximum, minimum
from tfc.codegen.math.sparse import add_product, as_factor, is_below, matrix_offset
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


def call_product(call: HostCall, operands: Sequence[Stored], target: Target) -> tuple[list[Statement], list[Stored]]:
    statements, placed = list[Statement](), list(operands)
    for i, type in enumerate(call.inputs):
        if type.rank > call.inputs[0].rank and type.shape[-1] != 1 and operands[i].layout.strides[-1] != 1:
            placed[i] = Stored.new(type)
            statements += run_nest(target, _copy(type, operands[i], placed[i]))
    product = Product.of(call, placed)
    work = product.count * (product.entries + product.rows) * (_COST + 2 * product.width)
    is_serial = product.written == "by_column"
    chunks = dims.maximum(dims.minimum(product.count, workgroups_for(work)), 1) if is_serial else workgroups_for(work)
    flags, lanes = Buffer(BOOL, chunks), max(target.vector_bytes // product.result.buffer.dtype.itemsize, 2)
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
            self._clear(self._by_column.at(0), self._columns * self._width)
        if isinstance(product.width, int):
            self._write_rows(first, last, is_wide=product.width != 1)
            return
        with code.when(self._width == 1) as otherwise:
            self._write_rows(first, last, is_wide=False)
            otherwise()
            self._write_rows(first, last, is_wide=True)

    def _bound(self, row: Register | int) -> Register:
        return self._indptr.at(row).load().astype(I64)

    def _clear(self, start: Pointer, count: Register) -> None:
        for i in self._code.range(0, count, self._lanes):
            start_here = start + i
            start_here.store(literal(self._code, 0, self._dtype, self._lanes), first_lanes(count - i, self._lanes))

    def _write_rows(self, first: Register, last: Register, is_wide: bool) -> None:
        code = self._code
        write = {"by_row": self._gather, "by_column": self._scatter, "values": self._sample}[self._product.written]
        for row in code.range(first, last):
            start, stop = self._bound(row), self._bound(row + 1)
            with code.when(is_below(stop, self._entries + 1) & is_below(start, stop + 1)) as otherwise:
                write(self._by_row.at(row), start, stop, is_wide)
                otherwise()
                self.is_sound.value = code.constant(False, BOOL)

    def _each_entry(self, start: Register, stop: Register) -> Iterator[tuple[Pointer, Pointer]]:
        """Its value, and the row of the dense side that it meets."""
        for entry in self._code.range(start, stop):
            column = self._indices.at(entry).load().astype(I64)
            with self._code.when(is_below(column, self._columns)) as otherwise:
                yield self._values.at(entry), self._by_column.at(column)
                otherwise()
                self.is_sound.value = self._code.constant(False, BOOL)

    def _each_part(self, is_wide: bool) -> Iterator[tuple[Register | int, int, Register | None]]:
        """Of a dense row: its offset, its lanes and their mask."""
        code, lanes = self._code, self._lanes
        if not is_wide:
            yield 0, 1, None
            return
        whole = self._width // lanes * lanes
        for offset in code.range(0, whole, lanes):
            yield offset, lanes, None
        with code.when(whole < self._width):
            yield whole, lanes, first_lanes(self._width - whole, lanes)

    def _zero(self, lanes: int) -> NumberVariable:
        return NumberVariable(literal(self._code, 0, self._dtype, lanes))

    def _gather(self, row: Pointer, start: Register, stop: Register, is_wide: bool) -> None:
        for offset, lanes, mask in self._each_part(is_wide):
            total = self._zero(lanes)
            for value, dense in self._each_entry(start, stop):
                factor = as_factor(value.load(), self._dtype)
                total.value = add_product(total.value, factor, (dense + offset).load(lanes, mask))
            (row + offset).store(total.value, mask)

    def _scatter(self, row: Pointer, start: Register, stop: Register, is_wide: bool) -> None:
        for offset, lanes, mask in self._each_part(is_wide):
            source = (row + offset).load(lanes, mask)
            for value, dense in self._each_entry(start, stop):
                factor, place = as_factor(value.load(), self._dtype), dense + offset
                place.store(add_product(place.load(lanes, mask), factor, source), mask)

    def _sample(self, row: Pointer, start: Register, stop: Register, is_wide: bool) -> None:
        for value, dense in self._each_entry(start, stop):
            total = self._zero(self._lanes if is_wide else 1)
            for offset, lanes, mask in self._each_part(is_wide):
                total.value = add_product(total.value, *((x + offset).load(lanes, mask) for x in (row, dense)))
            value.store(fold_lanes(_sum, total.value, self._lanes if is_wide else 1))


def _sum(a: Number, b: Number) -> Any:
    return partwise(lambda x, y: x + y, a, b)
