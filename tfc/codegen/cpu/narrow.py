"""Contractions with two tiny sides, such as a gate on a state, and the gradient of that gate.

A tile of the matrix kernel would be mostly padding. Here vectors run along the one long group, and nothing is packed.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from tfc.codegen.cpu.axis_groups import descriptor_of, read_groups, table_bytes
from tfc.codegen.cpu.code import CpuCode, workgroups_for
from tfc.codegen.cpu.matrix_kernel import accumulate_product
from tfc.codegen.cpu.pointers import Pointer, first_lanes
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import Number, NumberVariable, choose, fold_lanes, literal, partwise
from tfc.codegen.emit.register import Register, machine_type, minimum
from tfc.codegen.math.elementwise import compute
from tfc.codegen.plan.backend import Factor
from tfc.codegen.plan.contractions import Axis, Groups, size_of
from tfc.codegen.plan.launch import Kernel, Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.ir import dims
from tfc.ir.dims import Dim, estimate
from tfc.ir.types import real_dtype

_MAX_SIDE, _BLOCK = 4, 512
_A, _B, _C = range(3)


def is_tiny(size: Dim) -> bool:
    return isinstance(size, int) and 0 < size <= _MAX_SIDE


class _Form(NamedTuple):
    # Whether the long group is summed. Then the tiny sides are m and n, and otherwise m and k.
    is_summed: bool
    sides: tuple[int, int]
    conjugated: tuple[bool, bool]


def _offsets(group: Sequence[Axis], tensor: str, start: Dim = 0) -> list[Dim]:
    steps = ([i * getattr(axis, tensor) for i in range(estimate(axis.size))] for axis in group)
    return [sum(each, start) for each in itertools.product(*steps)]


def _in_two(group: list[Axis]) -> tuple[list[Axis], list[Axis]]:
    """Short axes fill one block, whose table of offsets then serves for all."""
    ends = range(1, len(group) + 1)
    end = max((end for end in ends if estimate(size_of(group[:end])) <= _BLOCK), default=1)
    end = end if estimate(size_of(group[:end])) >= _BLOCK // 16 else end + 1
    return group[:end], group[end:]


def contract_narrow(groups: Groups, a: Factor, b: Factor, result: Buffer, chunks: Dim | None = None) -> list[Launch]:
    """With `chunks`, k is the long group, and `result` has a row for each."""
    is_summed = chunks is not None
    inner, outer = _in_two(groups.k if is_summed else groups.n)
    other, starts = groups.n if is_summed else groups.k, (a.place.layout.offset, b.place.layout.offset)
    header = [*_offsets(groups.m, "a", starts[0]), *_offsets(groups.m, "c"), *_offsets(other, "b", starts[1])]
    header += [*_offsets(other, "c" if is_summed else "a"), 0 if chunks is None else chunks]
    launches, descriptor = descriptor_of(header, [inner, outer + groups.batch])
    sides = estimate(size_of(groups.m)), estimate(size_of(other))
    kernel = Narrow(_Form(is_summed, sides, (a.is_conjugated, b.is_conjugated)), size_of(inner + outer))
    work = work_of(groups, result.dtype.itemsize)
    parts = workgroups_for(work) if chunks is None else chunks
    return [*launches, Launch(kernel, [descriptor, a.place.buffer, b.place.buffer], [result], parts, work // 4)]


def work_of(groups: Groups, itemsize: int) -> Dim:
    return dims.product(map(size_of, groups)) * (itemsize // 4 + 1)


@dataclass(eq=False)
class Narrow(Kernel):
    """Its buffers are the descriptor, A, B and C. It has one routine for all lengths and layouts."""

    form: _Form
    length: Dim

    def describe(self) -> str:
        rows, other = self.form.sides
        columns, depth = (other, self.length) if self.form.is_summed else (self.length, other)
        return f"contract  rows {rows}  columns {columns}  depth {depth}  narrow"

    def write(self, code: CpuCode) -> Source:
        return code.once((self.form, code.outputs[0].dtype), lambda own: _NarrowWriter(own, self.form).write())


class _NarrowWriter:
    def __init__(self, code: CpuCode, form: _Form) -> None:
        self._code, self._form, self._dtype = code, form, (dtype := code.outputs[0].dtype)
        self._lanes = code.target.vector_bytes // real_dtype(dtype).itemsize
        descriptor, *self._tensors = map(code.pointer, code.inputs + code.outputs)
        (rows, others), words = form.sides, (descriptor[i] for i in itertools.count())
        counts = rows, rows, others, others, 1
        # The other side lies in B, and in A or C.
        self._rows_in_a, self._rows_in_c, self._in_b, self._elsewhere, (self._chunks,) = (
            list(itertools.islice(words, count)) for count in counts
        )
        tables, name = code.local_memory(2 * table_bytes(_BLOCK)), f"narrow_{dtype}"
        self._inner, self._outer = read_groups(code, descriptor + sum(counts), 2, tables, code.integer(_BLOCK), name)
        self._outer.block = code.integer(1)
        self._tasks = self._outer.size * self._inner.blocks

    def write(self) -> Source:
        (self._sum if self._form.is_summed else self._apply)()
        return self._code.finish(self._inner.helpers, is_shared=True)

    def _blocks(self, first: Register, last: Register) -> Iterator[list[Pointer]]:
        """Where each starts in the three tensors."""
        inner, outer = self._inner, self._outer
        for task in self._code.range(first, last):
            outer.enter_block(task // inner.blocks)
            inner.enter_block(task % inner.blocks * inner.block, is_new=(task == first) | (inner.blocks > 1))
            yield [tensor + outer.offsets(i)[0] for i, tensor in enumerate(self._tensors)]

    def _is_dense(self, tensor: int, j: Register) -> Register:
        left = self._inner.count - j
        return (left >= self._lanes) & self._inner.is_contiguous(tensor, j, left, self._lanes)

    def _load(self, tensor: int, starts: list[Pointer], j: Register) -> list[Number]:
        """Lanes past the end repeat the last."""
        code, lanes, offsets = self._code, self._lanes, self._inner.offsets(tensor)
        values = [NumberVariable(literal(code, 0, self._dtype, lanes)) for _ in starts]
        with code.when(self._is_dense(tensor, j)) as otherwise:
            for value, start in zip(values, starts):
                value.value = (start + offsets[j]).load(lanes)
            otherwise()
            places = [offsets[minimum(j + lane, self._inner.count - 1)] for lane in range(lanes)]
            for value, start in zip(values, starts):
                value.value = partwise(_vector_of, *(start[place] for place in places))
        return [self._signed(tensor, value.value) for value in values]

    def _signed(self, tensor: int, value: Number) -> Number:
        return compute("conj", self._dtype, value) if self._form.conjugated[tensor] else value

    def _apply(self) -> None:
        code, lanes, inner = self._code, self._lanes, self._inner
        for a, b, c in self._blocks(*code.share_of(self._tasks)):
            matrix = [[self._signed(_A, a[row + term]) for term in self._elsewhere] for row in self._rows_in_a]
            for j in code.range(0, inner.count, lanes):
                terms, totals = self._load(_B, [b + term for term in self._in_b], j), []
                for row in matrix:
                    totals.append(literal(code, 0, self._dtype, lanes))
                    for x, y in zip(row, terms):
                        totals[-1] = accumulate_product(x, y, totals[-1])
                with code.when(self._is_dense(_C, j)) as otherwise:
                    for total, row in zip(totals, self._rows_in_c):
                        (c + row + inner.offsets(_C)[j]).store(total)
                    otherwise()
                    mask = first_lanes(inner.count - j, lanes)
                    for total, row in zip(totals, self._rows_in_c):
                        (c + row).store(total, mask, (inner.offsets(_C) + j).load(lanes, mask))

    def _sum(self) -> None:
        code, lanes, inner, dtype = self._code, self._lanes, self._inner, self._dtype
        places = [row + column for row in self._rows_in_c for column in self._elsewhere]
        zero, add = literal(code, 0, dtype, lanes), partial(compute, "add", dtype)
        for chunk in code.range(*code.share_of(self._chunks)):
            totals = [NumberVariable(zero) for _ in places]
            for a, b, _ in self._blocks(*(self._tasks * end // self._chunks for end in (chunk, chunk + 1))):
                for j in code.range(0, inner.count, lanes):
                    mask = first_lanes(inner.count - j, lanes)
                    xs = self._load(_A, [a + row for row in self._rows_in_a], j)
                    ys = self._load(_B, [b + column for column in self._in_b], j)
                    for total, (x, y) in zip(totals, itertools.product(xs, ys)):
                        total.value = choose(mask, accumulate_product(x, y, total.value), total.value)
            for total, place in zip(totals, places):
                self._tensors[_C][chunk * len(places) + place] = fold_lanes(add, total.value, lanes)


def _vector_of(*lanes: Register) -> Register:
    first = lanes[0]
    type = machine_type(first.dtype, len(lanes))
    return first.code.define(f"vector.from_elements {', '.join(map(str, lanes))} : {type}", first.dtype, len(lanes))
