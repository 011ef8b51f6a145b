"""Moves lines between an array and bundles."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tfc.codegen.cpu.fourier.butterflies import Slots
from tfc.codegen.cpu.fourier.subroutines import FourierCode, read_record
from tfc.codegen.cpu.pointers import Pointer, first_lanes, pointer_at
from tfc.codegen.emit.numbers import Complex
from tfc.codegen.emit.register import I32, I64, U8, Register, minimum


class Lines(NamedTuple):
    """Lines of complex numbers in memory."""

    address: Any
    # The bytes to the next point, to the next line, and from a real part to the imaginary one.
    step: Any
    pitch: Any
    to_imag: Any


class _Move:
    """Of `count` lines from the line `first`, each in the fastest of three ways that the strides allow."""

    def __init__(
        self, code: FourierCode, record: Register, first: Register, count: Register, length: Register, memory: Register
    ) -> None:
        self.code, self.lines, self.count, self.length = code, read_record(Lines, record), count, length
        self.start = pointer_at(self.lines.address + first * self.lines.pitch, U8)
        self.slots = Slots(code, code.reals_at(memory))

    def run(self, across: Callable[..., None], along: Callable[..., None], singly: Callable[..., None]) -> None:
        code, lines, lanes, size = self.code, self.lines, self.code.lanes, self.code.dtype.itemsize
        is_paired, done = lines.to_imag == code.real.itemsize, code.variable(0)
        with code.when(is_paired & (lines.step == size) & (self.length >= lanes // 2)) as otherwise:
            for line in code.range(0, self.count, lanes):
                self._along(line, along)
            otherwise()
            with code.when(is_paired & (lines.pitch == size)):
                # Only AVX-512 has masks that cost nothing.
                has_masks = code.machine.target.vector_bytes == 64
                done.value = self.count if has_masks else self.count & -lanes
                for point in code.range(0, self.length):
                    across(point, self._vectors(point, done.value, has_masks))
            for line in code.range(done.value, self.count, lanes):
                for point in code.range(0, self.length):
                    singly(point, self._bundle(line), self._numbers(point, line))

    def _bundle(self, line: Register) -> Slots:
        return self.slots + (line >> self.code.lanes.bit_length() - 1) * self.length

    def _along(self, line: Register, move: Callable[..., None]) -> None:
        """Lanes past the last line repeat it, and the last square overlaps the one before it."""
        code, side, bundle = self.code, self.code.lanes // 2, self._bundle(line)
        rows = [self.start + minimum(line + lane, self.count - 1) * self.lines.pitch for lane in range(code.lanes)]
        for start in code.range(0, self.length, side):
            point = minimum(start, self.length - side)
            move(point, bundle, [row.cast(code.real) + 2 * point for row in rows])

    def _vectors(self, point: Register, count: Register, has_masks: bool) -> Iterator[tuple[Slots, Pointer, Any]]:
        code, row = self.code, (self.start + point * self.lines.step).cast(self.code.real)
        for line in code.range(0, count, code.lanes):
            mask = first_lanes(2 * (count - line), 2 * code.lanes) if has_masks else None
            yield self._bundle(line), row + 2 * line, mask

    def _numbers(self, point: Register, line: Register) -> Iterator[tuple[Register, list[Pointer]]]:
        for lane in self.code.range(0, minimum(self.count - line, self.code.lanes)):
            real = self.start + (point * self.lines.step + (line + lane) * self.lines.pitch)
            yield lane, [part.cast(self.code.real) for part in (real, real + self.lines.to_imag)]


def _transposed(rows: list[Register]) -> list[Register]:
    rows, lanes = list(rows), len(rows)
    for bit in (1 << level for level in range(lanes.bit_length() - 1)):
        low = [lanes + lane - bit if lane & bit else lane for lane in range(lanes)]
        for i in (i for i in range(lanes) if not i & bit):
            a, b = rows[i], rows[i + bit]
            rows[i], rows[i + bit] = a.shuffle(b, low), a.shuffle(b, [lane + bit for lane in low])
    return rows


def load_bundles(code: FourierCode, order: Register, imag_sign: Register, *where: Register) -> None:
    """Each point goes to the slot that `order` gives, so that the passes leave the frequencies in order."""
    slots, sign, lanes = pointer_at(order, I32), code.factor(imag_sign), code.lanes

    def across(point: Register, vectors: Iterator[tuple[Slots, Pointer, Any]]) -> None:
        slot = slots[point].astype(I64)
        for bundle, source, mask in vectors:
            both = source.load(2 * lanes, mask)
            real, imag = (both.shuffle(both, range(part, 2 * lanes, 2)) for part in range(2))
            (bundle + slot).store(Complex(real, imag * sign))

    def along(point: Register, bundle: Slots, rows: list[Pointer]) -> None:
        parts = _transposed([row.load(lanes) for row in rows])
        for i, (real, imag) in enumerate(zip(parts[::2], parts[1::2])):
            (bundle + (slots + point)[i].astype(I64)).store(Complex(real, imag * sign))

    def singly(point: Register, bundle: Slots, numbers: Iterator[tuple[Register, list[Pointer]]]) -> None:
        # What was left in an unused lane might be denormal, and slow.
        slot, zero = bundle + slots[point].astype(I64), code.constant(0, code.real, lanes)
        slot.store(Complex(zero, zero))
        for lane, (real, imag) in numbers:
            slot.part(0)[lane], slot.part(1)[lane] = real.load(), imag.load() * sign

    _Move(code, *where).run(across, along, singly)


def store_bundles(code: FourierCode, real_scale: Register, imag_scale: Register, *where: Register) -> None:
    scales, lanes = [code.factor(real_scale), code.factor(imag_scale)], code.lanes

    def scaled(slot: Slots) -> list[Register]:
        return [part * scale for part, scale in zip(slot.load(), scales)]

    def across(point: Register, vectors: Iterator[tuple[Slots, Pointer, Any]]) -> None:
        for bundle, destination, mask in vectors:
            real, imag = scaled(bundle + point)
            destination.store(real.shuffle(imag, [part + lane for lane in range(lanes) for part in (0, lanes)]), mask)

    def along(point: Register, bundle: Slots, rows: list[Pointer]) -> None:
        parts = _transposed([part for i in range(lanes // 2) for part in scaled(bundle + point + i)])
        # The last line is written after the lanes that repeat it.
        for row, part in reversed(list(zip(rows, parts))):
            row.store(part)

    def singly(point: Register, bundle: Slots, numbers: Iterator[tuple[Register, list[Pointer]]]) -> None:
        for lane, parts in numbers:
            for i, part in enumerate(parts):
                part.store((bundle + point).part(i)[lane] * scales[i])

    _Move(code, *where).run(across, along, singly)
