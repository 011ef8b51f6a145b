"""Scatter on a GPU, from updates that are sorted by destination: with no atomics, and the same result every time."""

from __future__ import annotations

from dataclasses import dataclass

from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import Number, NumberVariable
from tfc.codegen.emit.register import Register, select
from tfc.codegen.gpu.code import GpuCode, exceeds, launch_on
from tfc.codegen.gpu.recurrences import CHUNK
from tfc.codegen.math.elementwise import compute
from tfc.codegen.plan.launch import Kernel, Launch
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.plan.nest import Nest
from tfc.ir.interface import MAX_AXIS_SIZE


def put_sorted(nest: Nest) -> list[Launch]:
    """Each run of equal places is combined as a tree, among the values, since it may be of any length."""
    (places, values), launches, reach = nest.inputs, list[Launch](), 1
    while not launches or reach < (places.size if isinstance(places.size, int) else MAX_AXIS_SIZE):
        threads, kernel = (
            places.size * (exceeds(places.size, reach) if launches else 1),
            CombineRuns(nest.last.combiner, reach),
        )
        launches.append(launch_on(threads, kernel, [places], [values, nest.last.buffer], threads))
        reach *= CHUNK
    return launches


@dataclass(eq=False)
class CombineRuns(Kernel):
    """One level of the tree. The last that the number of updates needs writes to the destination."""

    combiner: str
    reach: int

    def describe(self) -> str:
        return f"scatter  {self.combiner} updates that are {self.reach} apart"

    def write(self, code: GpuCode) -> Source:
        (places,), (values, destination), step = code.inputs, code.outputs, code.argument(self.reach, words=1)
        for i in code.each_thread(code.offset(places.size)):
            place = code.load(places, i)
            with code.when((place >= 0) & ((i - _start_of_run(code, places, i, place)) % (step * CHUNK) == 0)):
                total = _combined(code, places, values, i, step, self.combiner)
                with code.when(step * CHUNK >= code.size(places.size)) as otherwise:
                    code.store(
                        destination, place, _combine(self.combiner, values, code.load(destination, place), total)
                    )
                    otherwise()
                    code.store(values, i, total)
        return code.finish()


def _combine(combiner: str, buffer: Buffer, old: Number, new: Number) -> Number:
    return new if combiner == "set" else compute(combiner, buffer.dtype, old, new)


def _start_of_run(code: GpuCode, places: Buffer, i: Register, place: Register) -> Register:
    low, high = code.variable(0), code.variable(i)
    with code.repeat_while(lambda: low.value < high.value):
        middle = (low.value + high.value) >> 1
        is_before = code.load(places, middle) < place
        low.value, high.value = select(is_before, middle + 1, low.value), select(is_before, high.value, middle)
    return low.value


def _combined(code: GpuCode, places: Buffer, values: Buffer, i: Register, step: Register, combiner: str) -> Number:
    """Up to a chunk of the values from `i` on, `step` apart, as far as they have the same place."""
    place, count = code.load(places, i), code.size(places.size)
    total, following = NumberVariable(code.load(values, i)), code.variable(i + step)

    def continues() -> Register:
        is_inside = (following.value < count) & (following.value < i + step * CHUNK)
        return is_inside & (code.load(places, select(is_inside, following.value, i)) == place)

    with code.repeat_while(continues):
        total.value = _combine(combiner, values, total.value, code.load(values, following.value))
        following.value += step
    return total.value
