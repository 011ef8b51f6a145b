"""A stable merge sort of each row, which moves values along with their keys."""

from __future__ import annotations

from tfc.codegen.cpu.kernel import CpuKernel, workgroups_for
from tfc.codegen.cpu.memory import Pointer
from tfc.codegen.emit.code import Code
from tfc.codegen.emit.register import I64, Register, select
from tfc.codegen.graph.nodes import Node
from tfc.codegen.host.function import HostFunction
from tfc.codegen.math.elementwise import minimum, sorts_before
from tfc.codegen.plan.layouts import Buffer, Stored, dense_layout
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims

_COST_PER_ELEMENT = 400


def sort_rows(host: HostFunction, target: Target, node: Node, keys: Stored, values: Stored) -> Stored:
    shape, axis, count = node.type.shape, node.params["axis"], node.type.size
    result = Buffer(node.type.dtype, count)
    scratch = [Buffer(dtype, 2 * count) for dtype in (keys.buffer.dtype, I64)]
    kernel = CpuKernel(target, list(dict.fromkeys([keys.buffer, values.buffer])), [result, *scratch])
    key_source, value_source = (kernel.pointer(b) + kernel.offset(layout.offset) for b, layout in (keys, values))
    output, key_scratch, origin_scratch = map(kernel.pointer, kernel.outputs)
    length, stride = kernel.size(shape[axis]), kernel.size(dims.product(shape[axis + 1 :]))
    for row in kernel.range(*kernel.share_of(kernel.size(dims.product(shape[:axis])) * stride)):
        first = row // stride * stride * length + row % stride
        row_keys, origins = key_scratch + 2 * length * row, origin_scratch + 2 * length * row
        for i in kernel.range(0, length):
            row_keys[i], origins[i] = key_source[first + i * stride], i
        sorted_half = _merge_sort(kernel, row_keys, origins, length)
        for i in kernel.range(0, length):
            output[first + i * stride] = value_source[first + origins[sorted_half + i] * stride]
    work = count * _COST_PER_ELEMENT
    host.launch(kernel.finish(workgroups_for(work), work // 4))
    return Stored(result, dense_layout(shape))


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
