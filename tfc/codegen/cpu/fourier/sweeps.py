"""The step that transforms lines, a few bundles at a time, and the two such steps that transform one long line."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfc.codegen.cpu.fourier.butterflies import Slots, odd_pass, times, unrolled_pass
from tfc.codegen.cpu.fourier.moves import Lines, load_bundles, store_bundles
from tfc.codegen.cpu.fourier.steps import Settings, Step, StepList
from tfc.codegen.cpu.fourier.subroutines import ONE, FourierCode, Machine
from tfc.codegen.cpu.fourier.tables import RADICES_AT, SLOTS_AT, Places, Sizes, twiddles_at
from tfc.codegen.cpu.pointers import pointer_at
from tfc.codegen.emit.register import I64, Register, ceildiv, maximum, minimum, select
from tfc.ir import dims
from tfc.ir.dims import Dim

# Short lines take as many bundles at a time as leave room in the L1 cache.
_NEAR_BYTES = 16 << 10
# Long lines whose points are far apart take so many bytes at each point, while those fit in the L2 cache.
_RUN_BYTES, _FAR_BYTES = 256, 256 << 10


class Radices(NamedTuple):
    """The passes that a routine has."""

    unrolled: tuple[int, ...]
    has_others: bool


def bundle_room(longest: Dim, machine: Machine) -> Dim:
    """The numbers that the bundles of one sweep may hold, for lines no longer than this."""
    entry = machine.dtype.itemsize
    return _NEAR_BYTES // entry + longest * machine.lanes + dims.minimum(longest * _RUN_BYTES, _FAR_BYTES) // entry


def lines_at_a_time(code: FourierCode, length: Register, source: Lines, destination: Lines) -> Register:
    entry = code.dtype.itemsize
    is_far = (source.step != entry) | (destination.step != entry)
    room = maximum(select(is_far, minimum(length * _RUN_BYTES, _FAR_BYTES), 0), _NEAR_BYTES)
    return maximum(room // (length * (entry * code.lanes)), 1) * code.lanes


def sweep(code: FourierCode, *given: Register, radices: Radices) -> None:
    """Its table is that of a factor. With roots, frequency `k` of line `j` is then turned by `j * k`."""
    step = Step(code, *given)
    settings, length, header = step.settings, step.settings.length, pointer_at(step.settings.table, I64)
    block = lines_at_a_time(code, length, step.source, step.destination)
    start, stop = step.share_of(settings.count, code.lanes)
    for first in code.range(start, stop, block):
        count = minimum(block, stop - first)
        where, bundles = (first, count, length, step.bundles), ceildiv(count, code.lanes)
        code.call(load_bundles, settings.table + SLOTS_AT, settings.imag_sign, step.source_record, *where)
        span, twiddles = code.variable(1), code.variable(settings.table + twiddles_at(length))
        for position in code.range(0, header[1]):
            radix = header[RADICES_AT + position]
            given, is_other = (step.bundles, bundles * length, span.value, twiddles.value), radix != 0
            for each in radices.unrolled:
                is_other &= radix != each
                with code.when(radix == each):
                    code.call(unrolled_pass, *given, radix=each)
            if radices.has_others:
                with code.when(is_other):
                    code.call(odd_pass, *given, radix)
            twiddles.value += (span.value * (radix - 1) + radix) * code.dtype.itemsize
            span.value *= radix
        with code.when(settings.fine_roots != 0):
            coarse = settings.coarse_roots + first // code.lanes * length * code.dtype.itemsize
            code.call(_turn, step.bundles, bundles, length, settings.fine_roots, coarse)
        code.call(store_bundles, settings.real_scale, settings.imag_scale, step.destination_record, *where)


def _turn(
    code: FourierCode, memory: Register, bundles: Register, length: Register, of_lanes: Register, of_bundles: Register
) -> None:
    slots, fine, coarse = Slots(code, code.reals_at(memory)), code.numbers_at(of_lanes), code.numbers_at(of_bundles)
    for start in code.range(0, bundles * length, length):
        for k in code.range(1, length):
            root = times((fine + k * code.lanes).load(code.lanes), coarse[start + k])
            (slot := slots + (start + k)).store(times(slot.load(), root))


def add_two_sweeps(
    steps: StepList, path: tuple[Lines, Lines, Lines], sizes: Sizes, places: Places, radices: Radices, *factors: Any
) -> None:
    """One line is a matrix: its columns are transformed, turned and transposed, and then the new columns are.

    `path` is the source, a dense line that is not the source, and the destination. `factors` are those of `Settings`.
    """
    (source, between, destination), (imag_sign, *scales) = path, factors or (ONE, ONE, ONE)

    def columns(line: Lines, width: Register) -> Lines:
        return line._replace(step=width * line.step, pitch=line.step)

    rows = between._replace(pitch=sizes.first * between.step)
    down = Settings(sizes.second, sizes.first, places.first, places.lane_roots, places.bundle_roots, imag_sign)
    steps.add(sweep, columns(source, sizes.second), rows, down, radices=radices)
    again = Settings(sizes.first, sizes.second, places.second, 0, 0, ONE, *scales)
    steps.add(sweep, columns(between, sizes.first), columns(destination, sizes.first), again, radices=radices)
