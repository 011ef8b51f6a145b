"""The routine that transforms an array along one axis. For each few lines it lists the steps, and runs them."""

from __future__ import annotations

from typing import Any, NamedTuple

from tfc.codegen.cpu.fourier import pointwise
from tfc.codegen.cpu.fourier.moves import Lines
from tfc.codegen.cpu.fourier.sharing import COUNTER_BYTES, Alone, Tickets
from tfc.codegen.cpu.fourier.steps import Settings, StepList, dense
from tfc.codegen.cpu.fourier.subroutines import ONE, FourierCode, negated_if, read_record
from tfc.codegen.cpu.fourier.sweeps import Radices, add_two_sweeps, lines_at_a_time, sweep
from tfc.codegen.cpu.fourier.tables import Sizes, aligned, places_of
from tfc.codegen.cpu.pointers import pointer_at
from tfc.codegen.emit.register import I64, Register, ceildiv, minimum, select

# From so many points, threads share the steps of one line, and the memory between them.
LONG_LINE = 1 << 15


class Job(NamedTuple):
    """The other axes follow it, each as a size and two strides."""

    source: Any
    destination: Any
    tables: Any
    work: Any
    workgroup: Any
    workgroups: Any
    points: Any
    source_step: Any
    destination_step: Any
    # The axis whose lines lie side by side in a bundle.
    lines: Any
    source_pitch: Any
    destination_pitch: Any
    other_axes: Any
    # The product of their sizes.
    repeats: Any
    is_inverse: Any
    scale: Any
    # Of the work memory: the bundles of each workgroup, and then the lines of each.
    bundle_bytes: Any
    line_bytes: Any


class Cases(NamedTuple):
    """What a routine must be ready for. A static length takes one way, and only that is compiled."""

    op: str
    radices: Radices
    is_odd: frozenset[bool]
    is_split: frozenset[bool]
    is_padded: frozenset[bool]
    has_threads: bool = False


def transform_axis(code: FourierCode, record: Register, *, cases: Cases) -> None:
    _Driver(code, read_record(Job, record), cases).write(record + len(Job._fields) * I64.itemsize)


class _Driver:
    def __init__(self, code: FourierCode, job: Job, cases: Cases) -> None:
        self.code, self.job, self.cases = code, job, cases
        self.sizes = read_record(Sizes, job.tables)
        self.places = places_of(self.sizes, code.machine, job.tables)
        self.factors = negated_if(job.is_inverse, ONE), job.scale, negated_if(job.is_inverse, job.scale)

    def write(self, other_axes: Register) -> None:
        code, job, sizes, axes = self.code, self.job, self.sizes, pointer_at(other_axes, I64)
        is_long, bundles = job.points >= LONG_LINE, job.work + COUNTER_BYTES
        spare = bundles + job.workgroups * job.bundle_bytes + select(is_long, 0, job.workgroup) * job.line_bytes
        sharing = Tickets(code, job.work, job.workgroups, is_long) if self.cases.has_threads else Alone(code)
        source = Lines(job.source, job.source_step, job.source_pitch, code.real.itemsize)
        destination = Lines(job.destination, job.destination_step, job.destination_pitch, code.real.itemsize)
        block = select(sizes.second == 1, lines_at_a_time(code, sizes.first, source, destination), 1)
        blocks = ceildiv(job.lines, block)
        for task in sharing.tasks(blocks * job.repeats):
            first, rest = task % blocks * block, code.variable(task // blocks)
            starts = [code.variable(lines.address + first * lines.pitch) for lines in (source, destination)]
            for axis in code.range(0, 3 * job.other_axes, 3):
                index, rest.value = rest.value % axes[axis], rest.value // axes[axis]
                for side, start in enumerate(starts):
                    start.value += index * axes[axis + 1 + side]
            self.steps = StepList(code, bundles + job.workgroup * job.bundle_bytes)
            self.count = minimum(block, job.lines - first)
            add = {"fft": self._add_complex, "rfft": self._add_from_real, "irfft": self._add_to_real}[self.cases.op]
            add(source._replace(address=starts[0].value), destination._replace(address=starts[1].value), spare)
            sharing.run(self.steps)

    def _add_complex(self, source: Lines, destination: Lines, spare: Register) -> None:
        code, sizes, places, radices = self.code, self.sizes, self.places, self.cases.radices
        for is_padded in code.either(sizes.chirp != 0, self.cases.is_padded):
            if is_padded:
                self._add_convolution(source, destination, spare)
                continue
            for is_split in code.either(sizes.second > 1, self.cases.is_split):
                if is_split:
                    is_free = (destination.step == code.dtype.itemsize) & (destination.address != source.address)
                    between = dense(code, select(is_free, destination.address, spare))
                    add_two_sweeps(self.steps, (source, between, destination), sizes, places, radices, *self.factors)
                else:
                    settings = Settings(self.count, sizes.first, places.first, 0, 0, *self.factors)
                    self.steps.add(sweep, source, destination, settings, radices=radices)

    def _add_convolution(self, source: Lines, destination: Lines, spare: Register) -> None:
        """Bluestein's way. The second transform is the inverse, since it stands between two conjugations."""
        code, steps, places, (sign, *scales) = self.code, self.steps, self.places, self.factors
        length, padded, minus_one = self.sizes.length, self.sizes.spectrum, negated_if(1, ONE)
        line, between = dense(code, spare), dense(code, spare + aligned(padded * code.dtype.itemsize))
        steps.add(pointwise.multiply, source, line, Settings(padded, length, places.chirp, imag_sign=sign))
        add_two_sweeps(steps, (line, between, line), self.sizes, places, self.cases.radices)
        steps.add(pointwise.multiply, line, line, Settings(padded, padded, places.spectrum, imag_scale=minus_one))
        add_two_sweeps(steps, (line, between, line), self.sizes, places, self.cases.radices)
        last = Settings(length, length, places.chirp, 0, 0, minus_one, *scales)
        steps.add(pointwise.multiply, line, destination, last)

    def _real_parts(self, spare: Register) -> tuple[Register, Lines, Register, Settings]:
        """Whether the length is odd, the complex lines that stand in for such, and the memory after them."""
        job, places, length = self.job, self.places, self.sizes.length
        is_odd, whole = job.points == length, dense(self.code, spare, length)
        rest = spare + select(is_odd, aligned(self.count * whole.pitch), 0)
        return is_odd, whole, rest, Settings(self.count, length, 0, places.fine_roots, places.coarse_roots)

    def _choose(self, condition: Register, if_true: Lines, if_false: Lines) -> Lines:
        return Lines(*(select(condition, self.code.integer(a), b) for a, b in zip(if_true, if_false)))

    def _add_from_real(self, source: Lines, destination: Lines, spare: Register) -> None:
        code, steps, (is_odd, whole, rest, settings) = self.code, self.steps, self._real_parts(spare)
        if True in self.cases.is_odd:
            with code.when(is_odd):
                steps.add(pointwise.widen_reals, source, whole, settings)
        pairs = source._replace(step=2 * source.step, to_imag=source.step)
        self._add_complex(self._choose(is_odd, whole, pairs), self._choose(is_odd, whole, destination), rest)
        for odd in code.either(is_odd, self.cases.is_odd):
            if odd:
                steps.add(pointwise.copy_half, whole, destination, settings, mirrors=False)
            else:
                steps.add(pointwise.pair_frequencies, destination, destination, settings, inverse=False)

    def _add_to_real(self, source: Lines, destination: Lines, spare: Register) -> None:
        code, steps, (is_odd, whole, rest, settings) = self.code, self.steps, self._real_parts(spare)
        pairs = destination._replace(step=code.dtype.itemsize)
        for odd in code.either(is_odd, self.cases.is_odd):
            if odd:
                steps.add(pointwise.copy_half, source, whole, settings, mirrors=True)
            else:
                steps.add(pointwise.pair_frequencies, source, pairs, settings, inverse=True)
        self._add_complex(line := self._choose(is_odd, whole, pairs), line, rest)
        if True in self.cases.is_odd:
            with code.when(is_odd):
                steps.add(pointwise.keep_reals, whole, destination, settings)
