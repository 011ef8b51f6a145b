"""A stable merge sort of each row, which moves values along with their keys."""

from __future__ import annotations

from tfc.codegen.cpu.code import CpuCode, workgroups_for
from tfc.codegen.cpu.pointers import Pointer
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import I64, Register, minimum, select, sorts_before
from tfc.codegen.plan.launch import Launch, SortKernel
from tfc.codegen.plan.layouts import Buffer, Stored
from tfc.ir import dims
from tfc.ir.types import TensorType

_COST_PER_ELEMENT = 400


def sort_rows(type: TensorType, axis: int, keys: Stored, values: Stored | None = None) -> tuple[list[Launch], Stored]:
    result, work = Stored.new(type), type.size * _COST_PER_ELEMENT
    kernel = MergeSort(type, axis, keys, values)
    outputs = [result.buffer, *(Buffer(dtype, 2 * type.size) for dtype in (keys.buffer.dtype, I64))]
    return [Launch(kernel, kernel.inputs, outputs, workgroups_for(work), work // 4)], result


class MergeSort(SortKernel):
    def write(self, code: CpuCode) -> Source:
        keys, *values = (code.pointer(x.buffer) + code.offset(x.layout.offset) for x in (self.keys, self.values) if x)
        output, key_scratch, origin_scratch = map(code.pointer, code.outputs)
        length, stride = code.size(self.length), code.size(self.stride)
        for row in code.range(*code.share_of(code.size(dims.product(self.type.shape[: self.axis])) * stride)):
            first = row // stride * stride * length + row % stride
            row_keys, origins = key_scratch + 2 * length * row, origin_scratch + 2 * length * row
            for i in code.range(0, length):
                row_keys[i], origins[i] = keys[first + i * stride], i
            sorted_half = _merge_sort(code, row_keys, origins, length)
            for i in code.range(0, length):
                origin = origins[sorted_half + i]
                output[first + i * stride] = values[0][first + origin * stride] if values else origin
        return code.finish()


def _merge_sort(code: Code, keys: Pointer, origins: Pointer, length: Register) -> Register:
    """Merge back and forth between the two halves of the arrays. Returns where the sorted half starts."""
    width, source = code.variable(1), code.variable(0)
    with code.repeat_while(lambda: width.value < length):
        start_of_source, shift = source.value, length - 2 * source.value
        end_of_source = start_of_source + length
        for start in code.range(start_of_source, end_of_source, 2 * width.value):
            middle, end = (minimum(start + runs * width.value, end_of_source) for runs in (1, 2))
            left, right = code.variable(start), code.variable(middle)
            for position in code.range(start, end):
                a, b = keys[minimum(left.value, end - 1)], keys[minimum(right.value, end - 1)]
                takes_right = (left.value >= middle) | ((right.value < end) & sorts_before(b, a))
                keys[position + shift] = select(takes_right, b, a)
                origins[position + shift] = origins[select(takes_right, right.value, left.value)]
                right.value += takes_right.astype(I64)
                left.value += (~takes_right).astype(I64)
        source.value = length - start_of_source
        width.value *= 2
    return source.value
