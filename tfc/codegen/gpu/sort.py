"""A stable merge sort on a GPU: in each pass, every element finds its place by a binary search in the other run."""

from __future__ import annotations

from tfc.codegen.emit.register import I32, I64, Register, select
from tfc.codegen.gpu.kernel import GpuKernel
from tfc.codegen.graph.nodes import Node
from tfc.codegen.host.function import HostFunction
from tfc.codegen.math.elementwise import minimum, sorts_before
from tfc.codegen.plan.layouts import Buffer, Stored, dense_layout
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.interface import MAX_AXIS_SIZE


def sort_rows(host: HostFunction, target: Target, node: Node, keys: Stored, values: Stored) -> Stored:
    """The passes move positions, between the two halves of one buffer. The values move once, at the end."""
    shape, axis, count = node.type.shape, node.params["axis"], node.type.size
    length, stride = shape[axis], dims.product(shape[axis + 1 :])
    origins, result = Buffer(I32, 2 * count), Buffer(node.type.dtype, count)

    def locate(kernel: GpuKernel, element: Register) -> tuple[Register, Register]:
        """The position of an element in its row, and the first element of that row."""
        position = element // kernel.size(stride) % kernel.size(length)
        return position, element - position * kernel.size(stride)

    kernel = GpuKernel(target, [], [origins])
    with kernel.thread(count) as element:
        kernel.store(origins, element, locate(kernel, element)[0].astype(I32))
    host.launch(kernel.finish())

    half: Dim = 0
    for level in range(max((length if isinstance(length, int) else MAX_AXIS_SIZE) - 1, 0).bit_length()):
        # With a symbolic length, a pass whose runs already hold the whole row has no threads.
        is_needed = dims.minimum(dims.maximum(length - (1 << level), 0), 1)
        kernel = GpuKernel(target, [keys.buffer], [origins])
        with kernel.thread(count * is_needed) as element:
            _merge(kernel, keys, origins, level, length, stride, count, *locate(kernel, element))
        host.launch(kernel.finish())
        half += is_needed * (-1) ** level

    kernel = GpuKernel(target, [values.buffer, origins], [result])
    with kernel.thread(count) as element:
        origin = kernel.load(origins, kernel.offset(half) * kernel.size(count) + element).astype(I64)
        source = kernel.offset(values.layout.offset) + locate(kernel, element)[1] + origin * kernel.size(stride)
        kernel.store(result, element, kernel.load(values.buffer, source))
    host.launch(kernel.finish())
    return Stored(result, dense_layout(shape))


def _merge(
    kernel: GpuKernel,
    keys: Stored,
    origins: Buffer,
    level: int,
    row_length: Dim,
    row_stride: Dim,
    count: Dim,
    position: Register,
    first: Register,
) -> None:
    length, stride, total = map(kernel.size, (row_length, row_stride, count))
    # Parameters, so that all passes share one kernel.
    width, parity = 1 << kernel.parameter(level), kernel.parameter(level) & 1

    def origin_at(place: Register) -> Register:
        return kernel.load(origins, parity * total + first + place * stride)

    def key_of(origin: Register) -> Register:
        return kernel.load(keys.buffer, kernel.offset(keys.layout.offset) + first + origin.astype(I64) * stride)

    origin, run = origin_at(position), position & -width
    key, is_left, other = key_of(origin), (position & width) == 0, minimum(run ^ width, length)
    low, high = kernel.variable(other), kernel.variable(minimum(other + width, length))
    with kernel.repeat_while(lambda: low.value < high.value):
        middle = (low.value + high.value) >> 1
        probe = key_of(origin_at(middle))
        # Among equal keys, those of the left run come first.
        goes_first = select(is_left, sorts_before(probe, key), ~sorts_before(key, probe))
        low.value, high.value = select(goes_first, middle + 1, low.value), select(goes_first, high.value, middle)
    place = (position & -(2 * width)) + (position - run) + (low.value - other)
    kernel.store(origins, (1 - parity) * total + first + place * stride, origin)
