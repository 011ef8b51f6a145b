"""One kernel for every large contraction of a dtype: `C[b, m, n] = sum(A[b, m, k] * B[b, k, n])`.

Each of `b`, `m`, `n` and `k` is a group of any number of axes with any strides, which a descriptor lists at run
time. The kernel turns each group into tables of offsets and addresses all three tensors through them, so no
operand is ever transposed first, and compile time does not grow with the number of contractions.

The blocking is that of BLIS: a block of B is packed to stay in the L2 cache, and a tile of C is accumulated in
registers from a few rows of A, whose elements are broadcast one by one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from tfc.codegen.cpu.axis_groups import read_groups, table_bytes
from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.pointers import CACHE_LINE, Pointer, first_lanes, pointer_at, stack_array
from tfc.codegen.cpu.pool import thread_count
from tfc.codegen.cpu.squares import transposed
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import Complex, Number, NumberVariable, literal
from tfc.codegen.emit.register import BOOL, I64, Register, ceildiv, maximum, minimum, multiply_add, select
from tfc.codegen.math.elementwise import compute
from tfc.codegen.plan.launch import Kernel
from tfc.codegen.toolchain.target import Target
from tfc.ir.dims import Shape
from tfc.ir.types import real_dtype

_MAX_INDICES, _LEAST_ROWS = 512, 128
_STEPS_AHEAD = 8
# Of a square that is transposed in registers.
_MAX_SIDE = 8
_A, _B, _C = range(3)


class Header(NamedTuple):
    """Of its descriptor, whose groups are batch, m, n and k."""

    a_offset: Any
    b_offset: Any
    b_imag_sign: Any
    c_imag_sign: Any
    # Of the sum. All but the first go to the second output.
    chunks: Any
    # If so, tiles below the diagonal are left out.
    is_symmetric: Any


class Tiling(NamedTuple):
    lanes: int
    rows: int
    vectors: int

    @property
    def columns(self) -> int:
        return self.lanes * self.vectors


class Blocking(NamedTuple):
    """The most indices in a block: of k, of n, and of any group."""

    depth: int
    columns: int
    indices: int


def tiling_for(target: Target, dtype: np.dtype) -> Tiling:
    """Three quarters of the vector registers hold the tile of C."""
    lanes, is_wide = target.vector_bytes // real_dtype(dtype).itemsize, target.vector_registers >= 32
    rows, vectors = ((6, 2) if is_wide else (6, 1)) if dtype.kind == "c" else ((8, 3) if is_wide else (6, 2))
    return Tiling(lanes, rows, vectors)


def blocking_for(target: Target, dtype: np.dtype) -> Blocking:
    depth, panel = 128 if dtype.itemsize > 8 else 256, tiling_for(target, dtype).columns
    columns = min(target.block_bytes // (depth * dtype.itemsize), _MAX_INDICES) // panel * panel
    return Blocking(depth, columns, _MAX_INDICES)


@dataclass(eq=False)
class Contraction(Kernel):
    """Its buffers are the descriptor, A, B, C and the further chunks of C. It has one routine for any size."""

    sizes: Shape
    tiling: Tiling

    def describe(self) -> str:
        sizes = "  ".join(f"{name} {size}" for name, size in zip(("batch", "rows", "columns", "depth"), self.sizes))
        return f"contract  {sizes}  tile {self.tiling.rows}x{self.tiling.columns}"

    def write(self, code: CpuCode) -> Source:
        return code.once((Contraction, code.outputs[0].dtype), lambda own: _MatrixWriter(own, self.tiling).write())


class _MatrixWriter:
    def __init__(self, code: CpuCode, tiling: Tiling) -> None:
        dtype, buffers = code.outputs[0].dtype, code.inputs + code.outputs
        self.code, self.dtype, self.tiling = code, dtype, tiling
        descriptor, a, b, self.c, self.partials = map(code.pointer, buffers)
        self.header = header = Header(*(descriptor[i] for i in range(len(Header._fields))))
        self.a, self.b = a + header.a_offset, b + header.b_offset
        self.b_sign, self.c_sign = (x.astype(real_dtype(dtype)) for x in (header.b_imag_sign, header.c_imag_sign))
        self.limits = limits = blocking_for(code.target, dtype)
        # Packed rows of A are one line further apart than their length, to fall in different sets.
        self.pitch = limits.depth + CACHE_LINE // dtype.itemsize
        areas = [limits.indices, self.pitch * tiling.rows * dtype.itemsize, 4 * table_bytes(limits.indices)]
        local = code.local_memory(sum(areas) + limits.depth * limits.columns * dtype.itemsize)
        flags, packed_a, tables, packed_b = (local + start for start in accumulate(areas, initial=0))
        self.packed_b, self.packed_a, self.is_dense_panel = packed_b.cast(dtype), packed_a.cast(dtype), flags.cast(BOOL)
        self.batch, self.m, self.n, self.k = read_groups(
            code, descriptor + len(header), 4, tables, code.integer(limits.indices), f"matrix_{dtype}"
        )
        self.side = min(tiling.lanes, _MAX_SIDE)
        self.tile = stack_array(code, dtype, self.tiling.rows * self.tiling.columns)

    def _choose_blocks(self) -> None:
        """Split until the threads have equal shares, and then make the blocks as equal as whole tiles can be."""
        code, tiling, limits, batch, m, n = self.code, self.tiling, self.limits, self.batch, self.m, self.n
        threads, others = minimum(code.workgroups, thread_count(code)), maximum(batch.size, 1) * self.header.chunks
        # The blocks of a triangle differ in their work.
        wanted = select(
            (self.header.is_symmetric != 0) & (self.header.chunks == 1) & (threads > 1), 4 * threads, threads
        )
        rows, columns = ceildiv(m.size, tiling.rows), ceildiv(n.size, tiling.columns)
        fewest = maximum(ceildiv(rows, limits.indices // tiling.rows), 1)
        # Rows divide more evenly than the wide panels do, where each thread still gets enough to repay its packing.
        by_rows = (others == 1) & (m.size >= _LEAST_ROWS * threads)
        down = code.variable(select(by_rows, ceildiv(fewest, threads) * threads, fewest))
        across = code.variable(maximum(ceildiv(columns, limits.columns // tiling.columns), 1))

        def is_uneven() -> Register:
            tasks = others * down.value * across.value
            return (tasks < wanted) | ((tasks < 8 * threads) & (tasks % threads != 0))

        with code.repeat_while(is_uneven):
            is_wide = (2 * n.size * down.value > m.size * across.value) & (across.value < columns)
            across.value, down.value = across.value + is_wide.astype(I64), down.value + (~is_wide).astype(I64)
        m.block = maximum(ceildiv(rows, down.value), 1) * tiling.rows
        n.block = maximum(ceildiv(columns, across.value), 1) * tiling.columns
        batch.block = maximum(minimum(batch.size // code.workgroups, limits.indices), 1)
        depth = maximum(self.k.size, 1)
        self.k.block = ceildiv(depth, ceildiv(depth, limits.depth * self.header.chunks) * self.header.chunks)

    def write(self) -> Source:
        code, tiling, batch, m, n, k = self.code, self.tiling, self.batch, self.m, self.n, self.k
        self._choose_blocks()
        chunks, steps = self.header.chunks, maximum(k.blocks, 1)
        for task in code.range(*code.share_of(chunks * batch.blocks * m.blocks * n.blocks)):
            for group in (n, m, batch):
                group.enter_block(task % group.blocks * group.block)
                task //= group.blocks
            for j in code.range(0, n.count, tiling.columns):
                self.is_dense_panel[j] = n.is_contiguous(_C, j, n.count - j, tiling.columns)
            further = self.partials + (task - 1) * batch.size * m.size * n.size
            result = pointer_at(select(task == 0, self.c.address(), further.address()), self.dtype)
            # With nothing to sum, one empty block still has to write the zeros.
            first, last = (steps * end // chunks for end in (task, task + 1))
            for step in code.range(first, select(self._first_column(code.integer(0)) < n.count, last, first)):
                k.enter_block(step * k.block)
                for i in code.range(0, batch.count):
                    a, b, c = (base + batch.offsets(t)[i] for t, base in enumerate((self.a, self.b, result)))
                    self._pack_b(b)
                    self._multiply_block(a, c, accumulates=step > first)
        return code.finish(k.helpers, is_shared=True)

    def _first_column(self, row: Register) -> Register:
        """Of the panels in this block that the rows from `row` on need."""
        below = maximum(self.m.start + row - self.n.start, 0) * self.header.is_symmetric
        return below // self.tiling.columns * self.tiling.columns

    def _pack_b(self, b: Pointer) -> None:
        """Into panels of `columns`, each row of a panel as whole vectors, with complex parts apart."""
        code, tiling, n, k = self.code, self.tiling, self.n, self.k
        lanes, columns = tiling.lanes, tiling.columns
        for j in code.range(0, n.count, columns):
            panel, width = self.packed_b + j * k.count, minimum(n.count - j, columns)
            with code.when(n.is_contiguous(_B, j, width, columns)) as otherwise:
                first = b + n.offsets(_B)[j]
                masks = [first_lanes(width - v * lanes, lanes) for v in range(tiling.vectors)]
                for p in code.range(0, k.count):
                    row = first + k.offsets(_B)[p]
                    for v, mask in enumerate(masks):
                        self._store_packed(panel + p * columns + v * lanes, 0, (row + v * lanes).load(lanes, mask))
                otherwise()
                for start in code.range(0, width, lanes):
                    # Columns past the end repeat the last one. Their products are never stored.
                    sources = [b + n.offsets(_B)[j + minimum(start + lane, width - 1)] for lane in range(lanes)]
                    for p in code.range(self._pack_squares(sources, panel + start), k.count):
                        step, destination = k.offsets(_B)[p], panel + p * columns + start
                        for lane, source in enumerate(sources):
                            self._store_packed(destination, lane, source[step])

    def _pack_squares(self, columns: list[Pointer], panel: Pointer) -> Register:
        """Of columns that are dense, as in a transposed matrix. Gives how many of their terms are then packed."""
        k, side = self.k, self.side
        whole = select(k.is_one_run(_B), k.count & -side, 0)
        for p in self.code.range(0, whole, side):
            for first in range(0, len(columns), side):
                square = [(column + k.offsets(_B)[p]).load(side) for column in columns[first : first + side]]
                for i, row in enumerate(transposed(square)):
                    self._store_packed(panel + (p + i) * self.tiling.columns, first, row)
        return whole

    def _store_packed(self, vector: Pointer, lane: int, value: Number) -> None:
        if isinstance(value, Complex):
            reals = vector.cast(real_dtype(self.dtype)) + lane
            reals[0], reals[self.tiling.lanes] = value.real, value.imag * self.b_sign
        else:
            vector[lane] = value

    def _load_packed(self, vector: Pointer) -> Number:
        lanes = self.tiling.lanes
        if self.dtype.kind != "c":
            return vector.load(lanes)
        reals = vector.cast(real_dtype(self.dtype))
        return Complex(reals.load(lanes), (reals + lanes).load(lanes))

    def _multiply_block(self, a: Pointer, c: Pointer, accumulates: Register) -> None:
        code, tiling, m, n, k = self.code, self.tiling, self.m, self.n, self.k
        # Rows that meet many panels are worth copying together: large strides thrash the L1 cache.
        packs_a = (n.count > 3 * tiling.columns) & (k.count > 32)
        is_along_rows = k.is_one_run(_A)
        for i in code.range(0, m.count, tiling.rows):
            # Rows past the end repeat the last one, and are never stored.
            rows = [a + m.offsets(_A)[minimum(i + r, m.count - 1)] for r in range(tiling.rows)]
            packed = [self.packed_a + r * self.pitch for r in range(tiling.rows)]
            with code.when(packs_a), code.when(is_along_rows) as otherwise:
                self._copy_rows(a + k.offsets(_A)[0], i)
                otherwise()
                for p in code.range(0, k.count):
                    step = k.offsets(_A)[p]
                    for row, copy in zip(rows, packed):
                        copy[p] = row[step]
            for j in code.range(self._first_column(i), n.count, tiling.columns):
                width, panel = minimum(n.count - j, tiling.columns), self.packed_b + j * k.count
                needed = ceildiv(width, tiling.lanes)
                with code.when(k.count > 32):
                    self._prefetch_tile(c, i, j)
                with code.when(packs_a & (needed == tiling.vectors)) as otherwise:
                    self._multiply_tile(packed, None, panel, tiling.vectors, self._next_rows(a, i, j, is_along_rows))
                    otherwise()
                    for vectors in range(1, tiling.vectors + 1):
                        with code.when(needed == vectors):
                            self._multiply_tile(rows, k.offsets(_A), panel, vectors)
                self._store_tile(c, i, j, width, accumulates)

    def _copy_rows(self, a: Pointer, i: Register) -> None:
        code, m, k, lanes = self.code, self.m, self.k, self.tiling.lanes
        for r in code.range(0, self.tiling.rows):
            row, copy = a + m.offsets(_A)[minimum(i + r, m.count - 1)], self.packed_a + r * self.pitch
            for p in code.range(0, k.count, lanes):
                (copy + p).store((row + p).load(lanes, first_lanes(k.count - p, lanes)))

    def _prefetch_tile(self, c: Pointer, i: Register, j: Register) -> None:
        """It arrives while the products are summed."""
        m, first = self.m, (c + self.n.offsets(_C)[j])
        for line in self.code.range(i, minimum(i + self.tiling.rows, m.count)):
            (first + m.offsets(_C)[line]).prefetch(self.tiling.columns + 1)

    def _next_rows(
        self, a: Pointer, i: Register, j: Register, is_along_rows: Register
    ) -> Callable[[Register], Pointer]:
        """For each step of a tile, an element of the rows that are packed next. The tiles of a row cover them all."""
        m, k, height, number = self.m, self.k, self.tiling.rows, j // self.tiling.columns
        row = a + m.offsets(_A)[minimum(i + height + select(is_along_rows, number % height, height - 1), m.count - 1)]
        terms = k.offsets(_A) + select(is_along_rows, 0, number % 8 * k.count >> 3)
        shift = select(is_along_rows, self.code.integer(0), 3)
        return lambda step: row + terms[step >> shift]

    def _multiply_tile(
        self,
        rows: list[Pointer],
        steps: Pointer | None,
        panel: Pointer,
        vectors: int,
        upcoming: Callable[[Register], Pointer] | None = None,
    ) -> None:
        """Into `self.tile`. Without `steps`, each row is dense, and the panel comes from the L2 cache."""
        code, tiling = self.code, self.tiling
        zero = literal(code, 0, self.dtype, tiling.lanes)
        sums = [[NumberVariable(zero) for _ in range(vectors)] for _ in rows]
        for p in code.range(0, self.k.count):
            if upcoming:
                upcoming(p).prefetch(1, locality=2)
                (panel + (p + _STEPS_AHEAD) * tiling.columns).prefetch(tiling.columns)
            step = p if steps is None else steps[p]
            bs = [self._load_packed(panel + p * tiling.columns + v * tiling.lanes) for v in range(vectors)]
            for row, row_sums in zip(rows, sums):
                element = row[step]
                for b, total in zip(bs, row_sums):
                    total.value = accumulate_product(element, b, total.value)
        for r, row_sums in enumerate(sums):
            for v, total in enumerate(row_sums):
                (self.tile + r * tiling.columns + v * tiling.lanes).store(self._signed(total.value))

    def _signed(self, value: Number) -> Number:
        return Complex(value.real, value.imag * self.c_sign) if isinstance(value, Complex) else value

    def _store_tile(self, c: Pointer, i: Register, j: Register, width: Register, accumulates: Register) -> None:
        code, tiling, m, n, lanes = self.code, self.tiling, self.m, self.n, self.tiling.lanes
        height = minimum(m.count - i, tiling.rows)
        with code.when(self.is_dense_panel[j]) as otherwise:
            first, whole = c + n.offsets(_C)[j], width // lanes * lanes

            def store_vector(column: Register, mask: Register | None) -> None:
                for line in code.range(0, height):
                    destination, source = first + m.offsets(_C)[i + line], self.tile + line * tiling.columns
                    self._update(destination + column, source + column, accumulates, lanes, mask)

            for column in code.range(0, whole, lanes):
                store_vector(column, None)
            with code.when(whole < width):
                store_vector(whole, first_lanes(width - whole, lanes))
            otherwise()
            for line in code.range(0, height):
                destination = c + m.offsets(_C)[i + line]
                for column in code.range(0, width):
                    self._update(
                        destination + n.offsets(_C)[j + column], self.tile + line * tiling.columns + column, accumulates
                    )

    def _update(
        self, destination: Pointer, source: Pointer, accumulates: Register, lanes: int = 1, mask: Register | None = None
    ) -> None:
        value = source.load(lanes)
        with self.code.when(accumulates) as otherwise:
            destination.store(compute("add", self.dtype, value, destination.load(lanes, mask)), mask)
            otherwise()
            destination.store(value, mask)


def accumulate_product(a: Any, b: Any, total: Any) -> Number:
    if isinstance(a, Complex):
        real = multiply_add(-a.imag, b.imag, multiply_add(a.real, b.real, total.real))
        return Complex(real, multiply_add(a.imag, b.real, multiply_add(a.real, b.imag, total.imag)))
    return multiply_add(a, b, total)
