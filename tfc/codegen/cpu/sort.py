"""A stable sort of each row. Threads share out the rows, or the parts that a few long rows are first split into."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tfc.codegen.cpu.code import CpuCode, workgroups_for
from tfc.codegen.cpu.pointers import Pointer, stack_array
from tfc.codegen.cpu.sort_pairs import OVERRUN, places_of, sort_pairs
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import I64, U8, U64, Register, minimum, select
from tfc.codegen.plan.launch import Launch, SortKernel
from tfc.codegen.plan.layouts import Buffer, Stored
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.types import TensorType

_COST_PER_ELEMENT = 32
# Each has scratch memory of its own, so more would only miss the cache.
_MAX_WORKGROUPS = 64
# So many rows keep the threads busy without being split.
_ENOUGH_ROWS = 16
# A chunk is the stretch of a row that one thread splits. It must repay the sorting of a sample.
_CHUNK_ELEMENTS, _MAX_CHUNKS = 1 << 14, 32
# The number of a part is a byte.
_LEVELS = 8
_PARTS = 1 << _LEVELS


def sort_rows(type: TensorType, axis: int, keys: Stored, values: Stored | None = None) -> tuple[list[Launch], Stored]:
    result, work, length = Stored.new(type), type.size * _COST_PER_ELEMENT, type.shape[axis]
    rows = dims.product(type.shape[:axis] + type.shape[axis + 1 :])
    chunks = dims.minimum(length // _CHUNK_ELEMENTS, _MAX_CHUNKS) * (1 - dims.minimum(rows // _ENOUGH_ROWS, 1))
    workgroups = dims.minimum(workgroups_for(work), _MAX_WORKGROUPS)
    # There is one row of scratch for each workgroup with a row, or for each row that is split.
    scratch_rows = dims.minimum(rows, dims.maximum(workgroups, _ENOUGH_ROWS))
    pairs, spare = (Buffer(I64, 2 * (scratch_rows * length + OVERRUN)) for _ in range(2))
    count, split, finish = (kind(type, axis, keys, values, rows, chunks) for kind in (CountParts, Split, SortParts))
    last = Launch(finish, finish.inputs, [result.buffer, pairs, spare], workgroups, work // 2)
    if chunks == 0:
        return [last], result
    # Until the parts are sorted, `spare` holds the part of each element.
    counts, bounds = (Buffer(I64, dims.minimum(rows, _ENOUGH_ROWS) * n) for n in (chunks * _PARTS, _PARTS + 1))
    last.inputs.append(bounds)
    return [
        Launch(count, [keys.buffer], [spare, counts], rows * chunks),
        Launch(split, [*split.inputs, spare, counts], [pairs, bounds], rows * chunks),
        last,
    ], result


def _signed(dtype: np.dtype) -> np.dtype:
    return np.dtype(f"i{dtype.itemsize}")


def _as_key(x: Register) -> Register:
    """An int64 that sorts as `x` does. Both zeros give one key, and all NaNs give one that comes last."""
    if x.dtype.kind != "f":
        return x.astype(I64) ^ -(1 << 63) if x.dtype == U64 else x.astype(I64)
    bits, infinity = x.bitcast(_signed(x.dtype)).astype(I64), int(np.array(np.inf, x.dtype).view(_signed(x.dtype)))
    magnitude, sign = bits & np.iinfo(_signed(x.dtype)).max, bits >> 63
    return select(magnitude > infinity, infinity + 1, (magnitude ^ sign) - sign)


class _Row:
    """A payload is the bits of a value. It is a position if there are no values, or if they are too wide."""

    def __init__(self, code: CpuCode, kernel: SortKernel, number: Register) -> None:
        self._code, self._kernel = code, kernel
        self.length, self._stride = code.size(kernel.length), code.size(kernel.stride)
        self._first = number // self._stride * self._stride * self.length + number % self._stride
        self._carries_values = kernel.values is not None and kernel.type.dtype.itemsize <= I64.itemsize

    def _at(self, buffer: Buffer, i: Register, offset: Dim = 0) -> Pointer:
        return self._code.pointer(buffer) + (self._code.offset(offset) + self._first + i * self._stride)

    def _value_at(self, i: Register) -> Pointer:
        assert self._kernel.values
        return self._at(self._kernel.values.buffer, i, self._kernel.values.layout.offset)

    def key(self, i: Register) -> Register:
        return _as_key(self._at(self._kernel.keys.buffer, i, self._kernel.keys.layout.offset).load())

    def copy_to(self, pair: Pointer, i: Register) -> None:
        payload = self._value_at(i).cast(_signed(self._kernel.type.dtype)).load() if self._carries_values else i
        pair[0], pair[1] = self.key(i), payload.astype(I64)

    def put(self, place: Register, payload: Register) -> None:
        result = self._at(self._code.outputs[0], place)
        if self._carries_values:
            result.cast(_signed(result.dtype)).store(payload.astype(_signed(result.dtype)))
        else:
            result.store(self._value_at(payload).load() if self._kernel.values else payload)


@dataclass(eq=False)
class _Stage(SortKernel):
    rows: Dim
    # Of each row, or 0 if the rows are not split.
    chunks: Dim

    def _chunk(self, code: CpuCode, task: Register) -> tuple[Register, _Row, Register, Register]:
        """The number of its row, that row, and its range in it."""
        chunks = code.size(self.chunks)
        row = _Row(code, self, number := task // chunks)
        return number, row, row.length * (task % chunks) // chunks, row.length * (task % chunks + 1) // chunks


class CountParts(_Stage):
    """Finds the part of each element, between the keys of a sample. So parts are small however the keys are spread."""

    def describe(self) -> str:
        return f"{super().describe()}: count {_PARTS} parts in {self.chunks} chunks"

    def write(self, code: CpuCode) -> Source:
        for task in code.range(*code.share_of(code.size(self.rows) * code.size(self.chunks))):
            number, row, start, stop = self._chunk(code, task)
            parts = code.pointer(code.outputs[0]).cast(U8) + number * row.length
            tree, counts = _search_tree(code, row), code.pointer(code.outputs[1]) + task * _PARTS
            for part in code.range(0, _PARTS):
                counts[part] = code.integer(0)
            for i in code.range(start, stop):
                key, node = row.key(i), code.integer(1)
                for _ in range(_LEVELS):
                    node = 2 * node + (tree[node] < key).astype(I64)
                parts[i] = node.astype(U8)
                counts[node - _PARTS] += 1
        return code.finish()


def _search_tree(code: CpuCode, row: _Row) -> Pointer:
    """Of the same sample for each chunk of the row. The children of node `k` are `2 * k` and `2 * k + 1`."""
    size, sample, tree = code.integer(_PARTS - 1), stack_array(code, I64, 2 * _PARTS), stack_array(code, I64, _PARTS)
    step = row.length // size
    for i in code.range(0, size):
        # Uneven steps, so that keys with a period do not all look alike.
        sample[2 * i] = row.key(i * step + i * i * 0x9E3779B1 % step)
    for i, place in places_of(code, sample, size, size):
        leaf = _PARTS + place + 1
        tree[leaf // (2 * (leaf & -leaf))] = sample[2 * i]
    return tree


class Split(_Stage):
    """Moves each element to its part, after those of earlier chunks."""

    def describe(self) -> str:
        return f"{super().describe()}: split into those parts"

    def write(self, code: CpuCode) -> Source:
        spare, counts, pairs, bounds = map(code.pointer, code.inputs[-2:] + code.outputs)
        chunks, ends = code.size(self.chunks), stack_array(code, I64, _PARTS)
        for task in code.range(*code.share_of(code.size(self.rows) * chunks)):
            number, row, start, stop = self._chunk(code, task)
            total = code.variable(number * row.length)
            for part in code.range(0, _PARTS):
                for other in code.range(number * chunks, (number + 1) * chunks):
                    with code.when(other == task):
                        ends[part] = total.value
                    total.value += counts[other * _PARTS + part]
            with code.when(start == 0):
                for part in code.range(0, _PARTS):
                    bounds[number * (_PARTS + 1) + part] = ends[part]
                bounds[number * (_PARTS + 1) + _PARTS] = total.value
            parts = spare.cast(U8) + number * row.length
            for i in code.range(start, stop):
                place = (end := ends + parts[i].astype(I64)).load()
                row.copy_to(pairs + 2 * place, i)
                end.store(place + 1)
        return code.finish()


class SortParts(_Stage):
    """A row that was not split is one part, which it reads itself."""

    def write(self, code: CpuCode) -> Source:
        pairs, spare = map(code.pointer, code.outputs[1:])
        length = code.size(self.length)
        is_split = code.size(self.chunks) != 0
        levels = is_split.astype(I64) * _LEVELS
        first_task, last_task = code.share_of(code.size(self.rows) << levels)
        # A workgroup uses the same spare memory for all its parts, so that it stays in the cache.
        own = code.variable(minimum(code.share_of(code.workgroups)[0], first_task) * length)
        for task in code.range(first_task, last_task):
            row = _Row(code, self, number := task >> levels)
            start, count, first_place = code.variable(own.value), code.variable(length), code.variable(0)
            with code.when(is_split) as otherwise:
                if self.chunks != 0:
                    bounds = code.pointer(code.inputs[-1]) + (task + number)
                    start.value, count.value = bounds[0], bounds[1] - bounds[0]
                    first_place.value = start.value - number * length
                    own.value = select(task == first_task, start.value, own.value)
                otherwise()
                for i in code.range(0, length):
                    row.copy_to(pairs + 2 * (start.value + i), i)

            def put(place: Register, payload: Register, row: _Row = row, first: Register = first_place.value) -> None:
                row.put(first + place, payload)

            sort_pairs(code, pairs + 2 * start.value, spare + 2 * own.value, count.value, put)
        return code.finish()
