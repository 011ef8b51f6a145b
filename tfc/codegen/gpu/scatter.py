"""Scatter on a GPU, from updates that are sorted by destination: with no atomics, and the same result every time."""

from __future__ import annotations

from tfc.codegen.emit.numbers import Number, NumberVariable
from tfc.codegen.emit.register import Register, select
from tfc.codegen.gpu.kernel import GpuKernel
from tfc.codegen.gpu.nests import CHUNK
from tfc.codegen.host.function import HostFunction
from tfc.codegen.math.elementwise import compute
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.toolchain.target import Target
from tfc.ir.interface import MAX_AXIS_SIZE


def put_sorted(
    host: HostFunction, target: Target, output: Buffer, places: Buffer, values: Buffer, combiner: str
) -> None:
    """Each run of equal places is combined as a tree, in `values`, since one place may have any number of updates."""
    count, reach = places.size, 1
    while True:
        is_last = reach * CHUNK >= (count if isinstance(count, int) else MAX_AXIS_SIZE)
        kernel = GpuKernel(target, [places], [values, output] if is_last else [values])
        with kernel.thread(count) as i:
            place, step = kernel.load(places, i), kernel.parameter(reach)
            with kernel.when((place >= 0) & ((i - _start_of_run(kernel, places, i, place)) % (step * CHUNK) == 0)):
                total = _combined(kernel, places, values, i, step, combiner)
                if is_last:
                    kernel.store(output, place, _combine(combiner, output, kernel.load(output, place), total))
                else:
                    kernel.store(values, i, total)
        host.launch(kernel.finish())
        if is_last:
            return
        reach *= CHUNK


def _combine(combiner: str, buffer: Buffer, old: Number, new: Number) -> Number:
    return new if combiner == "set" else compute(combiner, buffer.dtype, old, new)


def _start_of_run(kernel: GpuKernel, places: Buffer, i: Register, place: Register) -> Register:
    low, high = kernel.variable(0), kernel.variable(i)
    with kernel.repeat_while(lambda: low.value < high.value):
        middle = (low.value + high.value) >> 1
        is_before = kernel.load(places, middle) < place
        low.value, high.value = select(is_before, middle + 1, low.value), select(is_before, high.value, middle)
    return low.value


def _combined(kernel: GpuKernel, places: Buffer, values: Buffer, i: Register, step: Register, combiner: str) -> Number:
    """Up to a chunk of the values from `i` on, `step` apart, as far as they have the same place."""
    place, count = kernel.load(places, i), kernel.size(places.size)
    total, following = NumberVariable(kernel.load(values, i)), kernel.variable(i + step)

    def continues() -> Register:
        is_inside = (following.value < count) & (following.value < i + step * CHUNK)
        return is_inside & (kernel.load(places, select(is_inside, following.value, i)) == place)

    with kernel.repeat_while(continues):
        total.value = _combine(combiner, values, total.value, kernel.load(values, following.value))
        following.value += step
    return total.value
