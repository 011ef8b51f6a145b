"""A transform is a short list of steps, each from some lines to others. Threads can share a step."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

from tfc.codegen.cpu.fourier.moves import Lines
from tfc.codegen.cpu.fourier.subroutines import ONE, FourierCode, read_record
from tfc.codegen.cpu.pointers import stack_array
from tfc.codegen.emit.register import I64, Operand, Register, ceildiv, minimum

# Those of a real transform by a convolution.
_MAX_STEPS = 9


class Settings(NamedTuple):
    count: Any
    # What these hold depends on the kind of step.
    length: Any
    table: Any = 0
    fine_roots: Any = 0
    coarse_roots: Any = 0
    # Factors: for the imaginary parts of the source, and for both parts of the result.
    imag_sign: Any = ONE
    real_scale: Any = ONE
    imag_scale: Any = ONE


_LINES_BYTES = len(Lines._fields) * I64.itemsize
_WORDS = 1 + 2 * len(Lines._fields) + len(Settings._fields)


class Step:
    """What the subroutine of a step is given: it does one of so many parts, and has bundles of its own."""

    def __init__(self, code: FourierCode, record: Register, part: Register, parts: Register, bundles: Register) -> None:
        self._code, self._part, self._parts, self.bundles = code, part, parts, bundles
        self.source_record, self.destination_record = record, record + _LINES_BYTES
        self.source, self.destination = (read_record(Lines, x) for x in (self.source_record, self.destination_record))
        self.settings = read_record(Settings, record + 2 * _LINES_BYTES)

    @property
    def is_first_part(self) -> Register:
        return self._part == 0

    def share_of(self, count: Register, unit: Register | int) -> tuple[Register, Register]:
        """The range of `count` things that falls to this part. It starts at a multiple of `unit`."""
        each = ceildiv(count, self._parts * unit) * unit
        return minimum(self._part * each, count), minimum((self._part + 1) * each, count)

    def each_line(self) -> Iterator[tuple[Lines, Lines]]:
        for line in self._code.range(0, self.settings.count):
            source, destination = (
                x._replace(address=x.address + line * x.pitch) for x in (self.source, self.destination)
            )
            yield source, destination


class StepList:
    def __init__(self, code: FourierCode, bundles: Register) -> None:
        self._code, self._bundles = code, bundles
        self._words, self._count = stack_array(code, I64, _MAX_STEPS * _WORDS), code.variable(0)
        self._kinds: list[tuple[Callable[..., None], dict[str, Hashable]]] = []

    def add(
        self, write: Callable[..., None], source: Lines, destination: Lines, settings: Settings, **options: Hashable
    ) -> None:
        if (kind := (write, options)) not in self._kinds:
            self._kinds.append(kind)
        record = [self._kinds.index(kind), *source, *destination, *settings]
        self._code.store_words(self._words + self._count.value * _WORDS, record)
        self._count.value += 1

    def indices(self) -> Iterator[Register]:
        return self._code.range(0, self._count.value)

    def run(self, index: Register, part: Operand, parts: Operand) -> None:
        words = self._words + index * _WORDS
        kind, record = words.load(), (words + 1).address()
        for number, (write, options) in enumerate(self._kinds):
            with self._code.when(kind == number):
                self._code.call(write, record, part, parts, self._bundles, **options)


def dense(code: FourierCode, address: Register, length: Operand = 0) -> Lines:
    return Lines(address, code.dtype.itemsize, length * code.dtype.itemsize, code.real.itemsize)
