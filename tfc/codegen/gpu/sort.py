"""A stable merge sort on a GPU: in each pass, every element finds its place by a binary search in the other run."""

from __future__ import annotations

from dataclasses import dataclass

from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import I32, I64, Register, minimum, select, sorts_before
from tfc.codegen.gpu.code import GpuCode, launch_on
from tfc.codegen.plan.launch import Launch, SortKernel
from tfc.codegen.plan.layouts import Buffer, Stored
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.interface import MAX_AXIS_SIZE
from tfc.ir.types import TensorType


def sort_rows(type: TensorType, axis: int, keys: Stored, values: Stored) -> tuple[list[Launch], Stored]:
    """The passes move positions, between the two halves of one buffer. The values move once, at the end."""
    count, length, job = type.size, type.shape[axis], (type, axis, keys, values)
    origins, result = Buffer(I32, 2 * count), Stored.new(type)
    launches = [launch_on(count, Numbering(*job), [], [origins], count)]
    half: Dim = 0
    for level in range(max((length if isinstance(length, int) else MAX_AXIS_SIZE) - 1, 0).bit_length()):
        # With a symbolic length, a pass whose runs already hold the whole row has no threads.
        is_needed = dims.minimum(dims.maximum(length - (1 << level), 0), 1)
        threads, half = count * is_needed, half + is_needed * (-1) ** level
        launches.append(launch_on(threads, MergePass(*job, level, threads), [keys.buffer], [origins], threads))
    launches.append(launch_on(count, Reordering(*job, half), [values.buffer, origins], [result.buffer], count))
    return launches, result


def _locate(code: GpuCode, sort: SortKernel, element: Register) -> tuple[Register, Register]:
    """The position of an element in its row, and the first element of that row."""
    position = element // code.size(sort.stride) % code.size(sort.length)
    return position, element - position * code.size(sort.stride)


class Numbering(SortKernel):
    def write(self, code: GpuCode) -> Source:
        with code.thread(self.type.size) as element:
            code.store(code.outputs[0], element, _locate(code, self, element)[0].astype(I32))
        return code.finish()


@dataclass(eq=False)
class Reordering(SortKernel):
    half: Dim

    def write(self, code: GpuCode) -> Source:
        with code.thread(self.type.size) as element:
            origin = code.load(code.inputs[1], code.offset(self.half) * code.size(self.type.size) + element).astype(I64)
            first = code.offset(self.values.layout.offset) + _locate(code, self, element)[1]
            code.store(code.outputs[0], element, code.load(self.values.buffer, first + origin * code.size(self.stride)))
        return code.finish()


@dataclass(eq=False)
class MergePass(SortKernel):
    level: int
    threads: Dim

    def describe(self) -> str:
        return f"{super().describe()}  merge runs of {1 << self.level}"

    def write(self, code: GpuCode) -> Source:
        with code.thread(self.threads) as element:
            self._merge(code, code.outputs[0], *_locate(code, self, element))
        return code.finish()

    def _merge(self, code: GpuCode, origins: Buffer, position: Register, first: Register) -> None:
        keys, (length, stride, total) = self.keys, map(code.size, (self.length, self.stride, self.type.size))
        # Parameters, so that all passes share one kernel.
        width, parity = 1 << code.parameter(self.level), code.parameter(self.level) & 1

        def origin_at(place: Register) -> Register:
            return code.load(origins, parity * total + first + place * stride)

        def key_of(origin: Register) -> Register:
            return code.load(keys.buffer, code.offset(keys.layout.offset) + first + origin.astype(I64) * stride)

        origin, run = origin_at(position), position & -width
        key, is_left, other = key_of(origin), (position & width) == 0, minimum(run ^ width, length)
        low, high = code.variable(other), code.variable(minimum(other + width, length))
        with code.repeat_while(lambda: low.value < high.value):
            middle = (low.value + high.value) >> 1
            probe = key_of(origin_at(middle))
            # Among equal keys, those of the left run come first.
            goes_first = select(is_left, sorts_before(probe, key), ~sorts_before(key, probe))
            low.value, high.value = select(goes_first, middle + 1, low.value), select(goes_first, high.value, middle)
        place = (position & -(2 * width)) + (position - run) + (low.value - other)
        code.store(origins, (1 - parity) * total + first + place * stride, origin)
