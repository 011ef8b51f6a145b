"""A stable merge sort on a GPU: in each pass, every element finds its place by a binary search in the other run.

The first launch sorts runs in shared memory, which is all that a short row needs. Later passes move positions between
the two halves of one buffer. The values move once, in whichever launch is the last.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import I32, I64, Register, minimum, select, sorts_before
from tfc.codegen.gpu.code import GpuCode, SharedArray, exceeds, launch_on
from tfc.codegen.gpu.integers import SmallDivisor, digits, least, most, parts, quotient
from tfc.codegen.plan.launch import Launch, SortKernel
from tfc.codegen.plan.layouts import Buffer, Stored
from tfc.ir import dims
from tfc.ir.interface import MAX_AXIS_SIZE
from tfc.ir.types import TensorType

# With keys of 8 bytes and two sets of positions, a run fills 32 KiB.
_RUN_LEVEL = 11
_RUN = 1 << _RUN_LEVEL
# Comparisons for each element in one launch, roughly.
_COST = 64


def sort_rows(type: TensorType, axis: int, keys: Stored, values: Stored | None = None) -> tuple[list[Launch], Stored]:
    count, length, job = type.size, type.shape[axis], (type, axis, keys, values)
    origins, result = Buffer(I32, 2 * count * exceeds(length, _RUN)), Stored.new(type)
    inputs, outputs = (first := RunSort(*job)).inputs, [result.buffer, origins]
    launches = [Launch(first, inputs, outputs, dims.ceildiv(count, _RUN), work=_COST * count)]
    for level in range(_RUN_LEVEL, max((length if isinstance(length, int) else MAX_AXIS_SIZE) - 1, 0).bit_length()):
        threads = count * exceeds(length, 1 << level)
        launches.append(launch_on(threads, MergePass(*job, level), inputs, outputs, threads))
    return launches, result


def _merged_place(
    code: GpuCode, position: Register, width: Register, length: Register, key_at: Callable[[Register], Register]
) -> Register:
    """Where an element goes when its run of `width` is merged with the one beside it."""
    run = position & -width
    key, is_left, other = key_at(position), (position & width) == 0, minimum(run ^ width, length)
    low, high = code.variable(other), code.variable(minimum(other + width, length))
    with code.repeat_while(lambda: low.value < high.value):
        middle = (low.value + high.value) >> 1
        probe = key_at(middle)
        # Among equal keys, those of the left run come first.
        goes_first = select(is_left, sorts_before(probe, key), ~sorts_before(key, probe))
        low.value, high.value = select(goes_first, middle + 1, low.value), select(goes_first, high.value, middle)
    return (position & -(2 * width)) + (position - run) + (low.value - other)


class _Rows:
    """Elements go by the first of their row, and their position in it."""

    def __init__(self, code: GpuCode, sort: SortKernel) -> None:
        self._code, self._sort = code, sort
        self.length, self.stride, self.total = map(code.size, (sort.length, sort.stride, sort.type.size))

    def first_of(self, row: Register) -> Register:
        inner, outer = digits(row, [self.stride, None])
        return outer * self.length * self.stride + inner

    def read(self, operand: Stored, first: Register, position: Register) -> Register:
        return self._code.load(
            operand.buffer, self._code.offset(operand.layout.offset) + first + position * self.stride
        )

    def origin(self, half: Register, first: Register, position: Register) -> Register:
        return self._code.load(self._code.outputs[1], half * self.total + first + position * self.stride).astype(I64)

    def move(self, first: Register, origin: Register, place: Register, width: Register, half: Register) -> None:
        """`width` is that of the sorted runs afterwards."""
        code, (result, origins), element = self._code, self._code.outputs, first + place * self.stride
        with code.when(width >= self.length) as otherwise:
            code.store(result, element, self.read(values, first, origin) if (values := self._sort.values) else origin)
            otherwise()
            code.store(origins, half * self.total + element, origin.astype(I32))


class RunSort(SortKernel):
    """A workgroup takes one run of a long row, or as many short rows as fit."""

    def write(self, code: GpuCode) -> Source:
        rows = _Rows(code, self)
        keys, order = SharedArray(code, self.keys.buffer.dtype, _RUN), SharedArray(code, I32, 2 * _RUN)
        row_count = code.size(dims.product(size for axis, size in enumerate(self.type.shape) if axis != self.axis))
        run = most(least(rows.length, _RUN), 1)
        runs, packed, divisor = parts(rows.length, _RUN), quotient(_RUN, run, is_narrow=True), SmallDivisor(run)
        for task in code.share_of(runs * parts(row_count, packed)):
            part, group = digits(task, [runs, None])
            start, first_row = part * _RUN, group * packed
            length = least(rows.length - start, run)
            slots = least(row_count - first_row, packed) * length
            for slot in code.together(slots):
                row, position = divisor.divmod(slot)
                keys[slot] = rows.read(self.keys, rows.first_of(first_row + row), start + position)
                order[slot] = slot.astype(I32)
            code.barrier()
            source = _merge_all(code, keys, order, divisor, slots, length)
            for slot in code.together(slots):
                row, position = divisor.divmod(slot)
                origin = start + order[source + slot].astype(I64) - (slot - position)
                half = code.integer(_RUN_LEVEL & 1)
                rows.move(rows.first_of(first_row + row), origin, start + position, code.integer(_RUN), half)
            code.barrier()
        return code.finish()


def _merge_all(
    code: GpuCode, keys: SharedArray, order: SharedArray, rows: SmallDivisor, slots: Register, length: Register
) -> Register:
    """Sorts rows of `length` slots. Gives the start of the half of `order` that then holds them."""

    def key_at(before: Register, position: Register) -> Register:
        return keys[order[before + position].astype(I64)]

    width, source = code.variable(1), code.variable(0)
    with code.repeat_while(lambda: width.value < length):
        for slot in code.together(slots):
            position = rows.divmod(slot)[1]
            before = source.value + slot - position
            place = _merged_place(code, position, width.value, length, partial(key_at, before))
            order[(source.value ^ _RUN) + slot - position + place] = order[before + position]
        width.value, source.value = 2 * width.value, source.value ^ _RUN
        code.barrier()
    return source.value


@dataclass(eq=False)
class MergePass(SortKernel):
    level: int

    def describe(self) -> str:
        return f"{super().describe()}  merge runs of {1 << self.level}"

    def write(self, code: GpuCode) -> Source:
        # A parameter, so that all passes share one kernel.
        rows, level = _Rows(code, self), code.argument(self.level, words=1)
        for element in code.each_thread(code.offset(self.type.size)):
            position = digits(element, [rows.stride, rows.length, None])[1]
            first, width = element - position * rows.stride, 1 << level

            def key_at(place: Register, first: Register = first) -> Register:
                return rows.read(self.keys, first, rows.origin(level & 1, first, place))

            place = _merged_place(code, position, width, rows.length, key_at)
            rows.move(first, rows.origin(level & 1, first, position), place, 2 * width, 1 - (level & 1))
        return code.finish()
