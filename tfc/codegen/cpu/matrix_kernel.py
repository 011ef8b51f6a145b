"""One kernel for every large contraction of a dtype: `C[b, m, n] = sum(A[b, m, k] * B[b, k, n])`.

Each of `b`, `m`, `n` and `k` is a group of any number of axes with any strides, which a descriptor lists at run
time. The kernel turns each group into tables of offsets and addresses all three tensors through them, so no
operand is ever transposed first, and compile time does not grow with the number of contractions.

The blocking is that of BLIS: a block of B is packed to stay in the L2 cache, and a tile of C is accumulated in
registers from a few rows of A, whose elements are broadcast one by one. A small contraction takes smaller blocks,
which fit on the stack.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from tfc.codegen.cpu.axis_groups import read_groups, table_bytes
from tfc.codegen.cpu.kernel import CpuKernel
from tfc.codegen.cpu.memory import Pointer, first_lanes, pointer_at, stack_array
from tfc.codegen.kernel.arithmetic import compute, maximum, minimum
from tfc.codegen.kernel.function import Launch
from tfc.codegen.kernel.numbers import Complex, Number, NumberVariable, literal
from tfc.codegen.kernel.register import BOOL, I64, Register, multiply_add, select
from tfc.codegen.target import Target
from tfc.codegen.views import Buffer
from tfc.ir import dims
from tfc.ir.types import real_dtype

_MAX_INDICES = 512
_MAX_TASKS_BY_SPLITTING = 8
_LINE = 64
_ON_STACK = dims.symbol("blocks on the stack")

# Of its descriptor, whose groups are batch, m, n and k.
HEADER = ("a_offset", "b_offset", "b_imag_sign", "c_imag_sign")
_A, _B, _C = range(3)


class Tiling(NamedTuple):
    lanes: int
    rows: int
    vectors: int

    @property
    def columns(self) -> int:
        return self.lanes * self.vectors


class Blocking(NamedTuple):
    """The most indices in a block: of k, of n, and of any group."""

    depth: Any
    columns: Any
    indices: Any


def tiling_for(target: Target, dtype: np.dtype) -> Tiling:
    """Three quarters of the vector registers hold the tile of C."""
    lanes, is_wide = target.vector_bytes // real_dtype(dtype).itemsize, target.vector_registers >= 32
    rows, vectors = ((6, 2) if is_wide else (6, 1)) if dtype.kind == "c" else ((8, 3) if is_wide else (6, 2))
    return Tiling(lanes, rows, vectors)


def blocking_for(target: Target, dtype: np.dtype, on_stack: bool) -> Blocking:
    depth, budget, indices = (64, 36 << 10, 96) if on_stack else (256, target.block_bytes, _MAX_INDICES)
    depth, panel = depth // (2 if dtype.itemsize > 8 and not on_stack else 1), tiling_for(target, dtype).columns
    return Blocking(depth, min(budget // (depth * dtype.itemsize), indices) // panel * panel, indices)


@cache
def matrix_kernel(target: Target, dtype: np.dtype, on_stack: bool) -> Launch:
    """Its buffers are the descriptor, A, B and C. The two kinds share their routine, and each takes any size."""
    return replace(_MatrixKernel(target, dtype, on_stack).write(), parameters=[(int(on_stack), 1)])


def _ceiling(a: Register, b: Register | int) -> Register:
    return (a + b - 1) // b


class _MatrixKernel:
    def __init__(self, target: Target, dtype: np.dtype, on_stack: bool) -> None:
        self.dtype, self.tiling = dtype, tiling_for(target, dtype)
        buffers = [Buffer(each, 0) for each in (I64, dtype, dtype, dtype)]
        self.code = code = CpuKernel(target, buffers[:3], buffers[3:])
        descriptor, a, b, self.c = map(code.pointer, buffers)
        header = {name: descriptor[i] for i, name in enumerate(HEADER)}
        self.a, self.b = a + header["a_offset"], b + header["b_offset"]
        self.b_sign, self.c_sign = (header[name].astype(real_dtype(dtype)) for name in HEADER[2:])
        large, small = (blocking_for(target, dtype, each) for each in (False, True))
        is_small = code.parameter(_ON_STACK) != 0
        self.limits = Blocking(*(select(is_small, code.integer(x), y) for x, y in zip(small, large)))
        local = code.local_memory(sum(self._areas(small if on_stack else large)))
        packed_b, packed_a, steps, flags, tables = accumulate(self._areas(self.limits)[:-1], initial=local)
        self.packed_b, self.packed_a = packed_b.cast(dtype), packed_a.cast(dtype)
        self.packed_steps, self.is_dense_panel = steps.cast(I64), flags.cast(BOOL)
        self.batch, self.m, self.n, self.k = read_groups(
            descriptor + len(HEADER), 4, tables, self.limits.indices, f"matrix_{dtype}"
        )
        self.tile = stack_array(code, dtype, self.tiling.rows * self.tiling.columns)

    def _areas(self, limits: Blocking) -> list[Any]:
        """The bytes of local memory for B, A, the steps through A, a flag for each panel, and the tables."""
        line = limits.depth * self.dtype.itemsize
        operands = [line * limits.columns, (line + _LINE) * self.tiling.rows]
        return [*operands, limits.depth * I64.itemsize, limits.indices, 4 * table_bytes(limits.indices)]

    def _choose_blocks(self) -> None:
        """Split until there are blocks for several threads, and then make them as equal as whole tiles can be."""
        code, tiling, limits, batch, m, n = self.code, self.tiling, self.limits, self.batch, self.m, self.n
        wanted = minimum(minimum(code.workgroups, maximum(code.workgroups // 4, 2)), _MAX_TASKS_BY_SPLITTING)
        rows, columns = _ceiling(m.size, tiling.rows), _ceiling(n.size, tiling.columns)
        down = code.variable(maximum(_ceiling(rows, limits.indices // tiling.rows), 1))
        across = code.variable(maximum(_ceiling(columns, limits.columns // tiling.columns), 1))
        with code.repeat_while(lambda: maximum(batch.size, 1) * down.value * across.value < wanted):
            is_wide = (n.size * down.value > m.size * across.value) & (across.value < columns)
            across.value, down.value = across.value << is_wide.astype(I64), down.value << (~is_wide).astype(I64)
        m.block = maximum(_ceiling(rows, down.value), 1) * tiling.rows
        n.block = maximum(_ceiling(columns, across.value), 1) * tiling.columns
        batch.block = maximum(minimum(batch.size // code.workgroups, limits.indices), 1)
        depth = maximum(self.k.size, 1)
        self.k.block = _ceiling(depth, _ceiling(depth, limits.depth))

    def write(self) -> Launch:
        code, tiling, batch, m, n, k = self.code, self.tiling, self.batch, self.m, self.n, self.k
        self._choose_blocks()
        for task in code.range(*code.share_of(batch.blocks * m.blocks * n.blocks)):
            for group in (n, m, batch):
                group.enter_block(task % group.blocks * group.block)
                task //= group.blocks
            for j in code.range(0, n.count, tiling.columns):
                self.is_dense_panel[j] = n.is_contiguous(_C, j, n.count - j, tiling.columns)
            # With nothing to sum, one empty block still has to write the zeros.
            for depth in code.range(0, maximum(k.size, 1), k.block):
                k.enter_block(depth)
                for i in code.range(0, batch.count):
                    a, b, c = (base + batch.offsets(t)[i] for t, base in enumerate((self.a, self.b, self.c)))
                    self._pack_b(b)
                    self._multiply_block(a, c, accumulates=depth > 0)
        return code.finish(0, 0, k.helpers, is_shared=True)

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
                    for p in code.range(0, k.count):
                        step, destination = k.offsets(_B)[p], panel + p * columns + start
                        for lane, source in enumerate(sources):
                            self._store_packed(destination, lane, source[step])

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
        packs_a, is_along_rows = (n.count > 3 * tiling.columns) & (k.count > 32), k.is_one_run(_A)
        pitch = select(is_along_rows, self.limits.depth + _LINE // self.dtype.itemsize, 1)
        with code.when(packs_a):
            for p in code.range(0, k.count):
                self.packed_steps[p] = select(is_along_rows, p, p * tiling.rows)
        steps = pointer_at(select(packs_a, self.packed_steps.address(), k.offsets(_A).address()), I64)
        for i in code.range(0, m.count, tiling.rows):
            # Rows past the end repeat the last one, and are never stored.
            rows = [a + m.offsets(_A)[minimum(i + r, m.count - 1)] for r in range(tiling.rows)]
            with code.when(packs_a), code.when(is_along_rows) as otherwise:
                self._pack_along_rows(a + k.offsets(_A)[0], i, pitch)
                otherwise()
                self._pack_across_rows(rows, i)
            rows = [
                pointer_at(select(packs_a, (self.packed_a + r * pitch).address(), row.address()), self.dtype)
                for r, row in enumerate(rows)
            ]
            for j in code.range(0, n.count, tiling.columns):
                width = minimum(n.count - j, tiling.columns)
                for vectors in range(1, tiling.vectors + 1):
                    with code.when((width + tiling.lanes - 1) // tiling.lanes == vectors):
                        tile = self._multiply_tile(rows, steps, self.packed_b + j * k.count, vectors)
                        self._store_tile(tile, c, i, j, width, accumulates)

    def _copy(self, source: Pointer, destination: Pointer, count: Register, most: int) -> None:
        """`count` adjacent elements, or `most` if that is fewer."""
        unit = real_dtype(self.dtype)
        parts = self.dtype.itemsize // unit.itemsize
        lanes = 1 << (most * parts - 1).bit_length()
        mask = first_lanes(minimum(count, most) * parts, lanes)
        destination.cast(unit).store(source.cast(unit).load(lanes, mask))

    def _pack_along_rows(self, a: Pointer, i: Register, pitch: Register) -> None:
        code, m, k, most = self.code, self.m, self.k, _LINE // self.dtype.itemsize
        for r in code.range(0, self.tiling.rows):
            row = a + m.offsets(_A)[minimum(i + r, m.count - 1)]
            for p in code.range(0, k.count, most):
                self._copy(row + p, self.packed_a + r * pitch + p, k.count - p, most)

    def _pack_across_rows(self, rows: list[Pointer], i: Register) -> None:
        code, m, k, height = self.code, self.m, self.k, self.tiling.rows
        with code.when(m.is_contiguous(_A, i, m.count - i, height)) as otherwise:
            for p in code.range(0, k.count):
                self._copy(rows[0] + k.offsets(_A)[p], self.packed_a + p * height, m.count - i, height)
            otherwise()
            for p in code.range(0, k.count):
                step, destination = k.offsets(_A)[p], self.packed_a + p * height
                for r, row in enumerate(rows):
                    destination[r] = row[step]

    def _multiply_tile(self, rows: list[Pointer], steps: Pointer, panel: Pointer, vectors: int) -> list[list[Number]]:
        code, tiling = self.code, self.tiling
        zero = literal(code, 0, self.dtype, tiling.lanes)
        sums = [[NumberVariable(zero) for _ in range(vectors)] for _ in rows]
        for p in code.range(0, self.k.count):
            step = steps[p]
            bs = [self._load_packed(panel + p * tiling.columns + v * tiling.lanes) for v in range(vectors)]
            for row, row_sums in zip(rows, sums):
                element = row[step]
                for b, total in zip(bs, row_sums):
                    total.value = _accumulate(element, b, total.value)
        return [[self._signed(total.value) for total in row_sums] for row_sums in sums]

    def _signed(self, value: Number) -> Number:
        return Complex(value.real, value.imag * self.c_sign) if isinstance(value, Complex) else value

    def _store_tile(
        self, tile: list[list[Number]], c: Pointer, i: Register, j: Register, width: Register, accumulates: Register
    ) -> None:
        code, tiling, m, n, lanes = self.code, self.tiling, self.m, self.n, self.tiling.lanes
        for r, row in enumerate(tile):
            for v, value in enumerate(row):
                (self.tile + r * tiling.columns + v * lanes).store(value)
        height = minimum(m.count - i, tiling.rows)
        with code.when(self.is_dense_panel[j]) as otherwise:
            first = c + n.offsets(_C)[j]
            masks = [None] * (len(tile[0]) - 1) + [first_lanes(width - (len(tile[0]) - 1) * lanes, lanes)]
            for line in code.range(0, height):
                destination = first + m.offsets(_C)[i + line]
                for v, mask in enumerate(masks):
                    self._update(
                        destination + v * lanes, self.tile + line * tiling.columns + v * lanes, accumulates, lanes, mask
                    )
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


def _accumulate(a: Any, b: Any, total: Any) -> Number:
    if isinstance(a, Complex):
        real = multiply_add(-a.imag, b.imag, multiply_add(a.real, b.real, total.real))
        return Complex(real, multiply_add(a.imag, b.real, multiply_add(a.real, b.imag, total.imag)))
    return multiply_add(a, b, total)
