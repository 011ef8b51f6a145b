"""The kernel of every tiled contraction. A workgroup computes one tile of C, over one chunk of the sum.

Panels of A and B pass through shared memory. While the workgroup multiplies one pair, it stores the next and loads a
third. Rows, columns and terms are found through tables of offsets, so the inner loop is the same for any layout.
"""

from __future__ import annotations

import operator
from contextlib import nullcontext
from dataclasses import dataclass

from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import Complex, Number, NumberVariable, literal, partwise
from tfc.codegen.emit.register import BOOL, I64, Register, select
from tfc.codegen.gpu.axis_groups import ProductKernel
from tfc.codegen.gpu.code import THREADS, GpuCode, SharedArray
from tfc.codegen.gpu.fragments import DEPTH, Fragment, Panel, Tiling
from tfc.codegen.gpu.integers import digits, least, most, parts
from tfc.codegen.math.floats import bits
from tfc.codegen.plan.layouts import Buffer
from tfc.ir.dims import Dim

# Rows of a panel that the threads load at once.
_PASS = THREADS // DEPTH
# Steps whose offsets are worked out at once. The table holds two such blocks.
_BLOCK = 16
# Chunks that one workgroup adds up. A tree of such meetings combines them all.
_FAN_IN = 8


@dataclass(eq=False)
class Contraction(ProductKernel):
    """With several chunks, it also writes one such result for each."""

    tiling: Tiling
    chunks: Dim
    # Whether the workgroups that end last combine the chunks. Otherwise a second launch does.
    workgroups_meet: bool
    # Sets of panels in shared memory. With two, one barrier in each step is enough.
    stages: int

    def describe(self) -> str:
        cores = "  on tensor cores" * bool(self.tiling.core_rows)
        split = "  may split its sum" * (self.chunks != 1)
        return f"contraction  {self.describe_sizes()}  tile {self.tiling.rows}x{self.tiling.columns}{cores}{split}"

    def write(self, code: GpuCode) -> Source:
        # Left to itself, ptxas spills a few registers to fit one more.
        code.resident = 2 if self.tiling.rows * self.tiling.columns * code.outputs[0].dtype.itemsize < 1 << 16 else 1
        _MatrixWriter(code, self).write()
        return code.finish()


class _Side:
    """A or B, with the rows or the columns of the tile."""

    def __init__(self, code: GpuCode, buffer: Buffer, width: int, stages: int, flags: Register) -> None:
        self._code, self._buffer = code, buffer
        # With this pitch, the 4 terms of 4 rows that half a warp touches lie in different banks.
        self._pitch = width + 4
        self._panels = SharedArray(code, buffer.dtype, stages * DEPTH * self._pitch)
        self.in_operand, self.in_result = (SharedArray(code, I64, width) for _ in range(2))
        self.terms = SharedArray(code, I64, 2 * _BLOCK * DEPTH)
        self._conjugates, runs_along, thread = flags & 1, (flags & 2) != 0, code.thread
        self._term = select(runs_along, thread & 3 | thread >> 2 & 4, thread >> 5)
        row = select(runs_along, thread >> 2 & 3 | thread >> 5 << 2, thread & 31)
        self._takes_part = row < width if width < _PASS else code.constant(True, BOOL)
        self._row, self._passes = row & width - 1, range(0, width, _PASS)

    def start(self) -> None:
        """Once the rows of a tile are known."""
        self._offsets = [self.in_operand.load(self._row, start) for start in self._passes]
        self._fetched = [NumberVariable(literal(self._code, 0, self._buffer.dtype)) for _ in self._passes]

    def fetch(self, first: Register, count: Register) -> None:
        """Start to load the panel whose terms begin at `first`. Past `count` terms it has zeros."""
        code, term = self._code, first + self._term
        for value in self._fetched:
            value.value = literal(code, 0, self._buffer.dtype)
        with code.when((term < count) & self._takes_part):
            along = self.terms[term & 2 * _BLOCK * DEPTH - 1]
            for offset, value in zip(self._offsets, self._fetched):
                value.value = code.load(self._buffer, offset + along)

    def put(self, stage: Register) -> None:
        place = (stage * DEPTH + self._term) * self._pitch + self._row
        with self._code.when(self._takes_part):
            for start, fetched in zip(self._passes, self._fetched):
                if isinstance(value := fetched.value, Complex):
                    # On the bits, since a negation would compete with the products for the float units.
                    imag = bits(value.imag)
                    sign = self._conjugates.astype(imag.dtype) << 8 * imag.dtype.itemsize - 1
                    value = Complex(value.real, (imag ^ sign).bitcast(value.imag.dtype))
                self._panels.store(place, start, value)

    def panel(self, stage: Register) -> Panel:
        return lambda k, row, further: self._panels.load((stage * DEPTH + k) * self._pitch + row, further)


class _MatrixWriter:
    def __init__(self, code: GpuCode, kernel: Contraction) -> None:
        self._code, self._kernel, tiling = code, kernel, kernel.tiling
        (self._batch, self._m, self._n, self._k), factors, self._starts = kernel.read_inputs(code)
        traits = [bit for operand in kernel.operands for bit in (operand.is_conjugated, operand.runs_along)]
        flags = code.argument(sum(bit << position for position, bit in enumerate(traits)), 1)
        self._sides = [
            _Side(code, buffer, width, kernel.stages, flags >> shift)
            for buffer, width, shift in zip(factors, tiling[:2], (0, 2))
        ]
        self._splits = len(code.outputs) > 1 and not code.is_alone
        self._chunks = code.argument(kernel.chunks, 1) if self._splits else code.integer(1)

    def write(self) -> None:
        code, (rows, columns, _) = self._code, self._kernel.tiling
        counts = [parts(self._n.size, columns), parts(self._m.size, rows), self._batch.size]
        tiles = counts[0] * counts[1] * counts[2]
        for task in code.own_task(tiles * self._chunks):
            across, down, batch, chunk = digits(task, [*counts, self._chunks])
            self._used = [least(self._m.size - down * rows, rows), least(self._n.size - across * columns, columns)]
            self._find_rows(batch, [down * rows, across * columns])
            self._store(self._multiply(chunk), chunk)
            if self._splits and self._kernel.workgroups_meet:
                self._combine((task - chunk * tiles) * self._chunks, chunk)
            if code.is_alone:
                code.barrier()

    def _find_rows(self, batch: Register, firsts: list[Register]) -> None:
        """Those past the edge repeat the last, so that loads need no test."""
        code, (*in_operands, in_result) = self._code, self._batch.offsets(batch)
        for i, (side, group, width) in enumerate(zip(self._sides, (self._m, self._n), self._kernel.tiling)):
            with code.when((row := code.thread) < width):
                own, result = group.offsets(firsts[i] + least(row, self._used[i] - 1))
                side.in_operand[self._kernel.tiling.place_of_column(row) if i else row] = (
                    own + in_operands[i] + self._starts[i]
                )
                side.in_result[row] = result if i else result + in_result

    def _multiply(self, chunk: Register) -> Fragment:
        code, stages = self._code, self._kernel.stages
        length = parts(self._k.size, self._chunks * DEPTH) * DEPTH
        start = chunk * length
        count = most(least(self._k.size - start, length), 0)
        fragment = Fragment(code, self._kernel.tiling, code.outputs[0].dtype)
        has_work = (fragment.first_row < self._used[0]) & (fragment.first_column < self._used[1])

        def find_terms(first: Register, is_due: Register | bool) -> None:
            with code.when((code.thread < _BLOCK * DEPTH) & ((place := first + code.thread) < count) & is_due):
                for side, offset in zip(self._sides, self._k.offsets(start + place)):
                    side.terms[place & 2 * _BLOCK * DEPTH - 1] = offset

        def advance(step: Register) -> None:
            for side in self._sides:
                side.put(step & stages - 1)
            for side in self._sides:
                side.fetch((step + 1) * DEPTH, count)

        find_terms(zero := code.integer(0), True)
        code.barrier()
        for side in self._sides:
            side.start()
            side.fetch(zero, count)
        advance(zero)
        code.barrier()
        # Each tensor core serves one warp of either half. So that it stays busy, the halves take turns at moving data.
        moves_first = code.thread >= THREADS // 2 if self._kernel.tiling.core_rows else None
        for step in code.range(0, count + DEPTH - 1 >> DEPTH.bit_length() - 1):
            find_terms((step + 3) * DEPTH, step + 3 & _BLOCK - 1 == 0)
            if moves_first is not None:
                with code.when(moves_first):
                    advance(step + 1)
            with code.when(has_work):
                fragment.add_product(*(side.panel(step & stages - 1) for side in self._sides))
            if stages == 1:
                code.barrier()
            with nullcontext() if moves_first is None else code.when(~moves_first):
                advance(step + 1)
            code.barrier()
        return fragment

    def _place(self, row: Register, column: Register) -> Register:
        return self._sides[0].in_result[row] + self._sides[1].in_result[column]

    def _is_used(self, row: Register, column: Register) -> Register:
        return (row < self._used[0]) & (column < self._used[1])

    @property
    def _results(self) -> Register:
        return self._batch.size * self._m.size * self._n.size

    def _store(self, fragment: Fragment, chunk: Register) -> None:
        code = self._code

        def store_all(buffer: Buffer, start: Register | int) -> None:
            for row, column, value in fragment.elements():
                with code.when(self._is_used(row, column)):
                    code.store(buffer, self._place(row, column) + start, value)

        if not self._splits:
            return store_all(code.outputs[0], 0)
        with code.when(self._chunks == 1) as otherwise:
            store_all(code.outputs[0], 0)
            otherwise()
            store_all(code.outputs[1], chunk * self._results)

    def _combine(self, meetings: Register, chunk: Register) -> None:
        """The last of each few neighbours to arrive adds their chunks, in order, into the first one's."""
        code, (result, partials), columns = self._code, self._code.outputs, self._kernel.tiling.columns
        span, goes_on = code.variable(1), code.variable(code.constant(True, BOOL))
        with code.repeat_while(lambda: goes_on.value & (span.value < self._chunks)):
            apart, reach = span.value, span.value * _FAN_IN
            first = chunk & -reach
            end = least(first + reach, self._chunks)
            with code.when(first + apart < end):
                # No other meeting has this chunk as its second member.
                goes_on.value = code.arrives_last(meetings + first + apart, parts(end - first, apart))
                with code.when(goes_on.value):
                    for slot in code.together(self._used[0] * columns):
                        with code.when(self._is_used(row := slot // columns, column := slot % columns)):
                            total = self._sum_of_chunks(place := self._place(row, column), first, end, apart)
                            with code.when(reach >= self._chunks) as otherwise:
                                code.store(result, place, total)
                                otherwise()
                                code.store(partials, first * self._results + place, total)
            span.value = reach

    def _sum_of_chunks(self, place: Register, first: Register, end: Register, apart: Register) -> Number:
        code, partials = self._code, self._code.outputs[1]
        total = NumberVariable(literal(code, 0, partials.dtype))
        for chunk in code.range(first, end, apart):
            total.value = partwise(
                operator.add, total.value, code.load_foreign(partials, chunk * self._results + place)
            )
        return total.value
