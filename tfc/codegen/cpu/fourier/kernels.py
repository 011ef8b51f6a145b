"""The kernels of a transform along one axis. Each only hands its sizes to a shared subroutine."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

from tfc.codegen.cpu.code import CpuCode
from tfc.codegen.cpu.fourier.driver import Cases, Job, transform_axis
from tfc.codegen.cpu.fourier.planner import make_tables
from tfc.codegen.cpu.fourier.sharing import counters_at
from tfc.codegen.cpu.fourier.subroutines import ONE, FourierCode, Machine, digest_of
from tfc.codegen.cpu.fourier.tables import aligned
from tfc.codegen.cpu.pointers import stack_array
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import F64, I64, Register
from tfc.codegen.plan.launch import Kernel
from tfc.codegen.plan.layouts import Buffer
from tfc.ir import dims
from tfc.ir.dims import Dim


class Axis(NamedTuple):
    size: Dim
    source: Dim
    destination: Dim


def _with_own_buffers(code: CpuCode) -> CpuCode:
    """A launch that works in place gives one buffer twice."""
    inputs, outputs = ([Buffer(buffer.dtype, 0) for buffer in side] for side in (code.inputs, code.outputs))
    return CpuCode(code.backend, inputs, outputs, code.scope)


def _finish_with(
    code: CpuCode, machine: Machine, write: Callable[..., None], arguments: list[Register], **options: Hashable
) -> Source:
    calls = FourierCode(machine, digest_of(code.text(), code.scope, machine.dtype.name, options), code)
    calls.call(write, *arguments, **options)
    return code.finish(calls.helpers)


@dataclass(eq=False)
class Transform(Kernel):
    """It reads the source and the tables, and writes the destination and its work memory."""

    machine: Machine
    cases: Cases
    method: str
    offset: Dim
    along: Axis
    # The first has the lines that lie side by side in a bundle.
    others: list[Axis]
    is_inverse: bool
    # The result is divided by the length to this power: 0, 0.5 or 1.
    power: float
    # The bytes that a workgroup has for bundles, and for lines.
    areas: tuple[Dim, Dim]

    def describe(self) -> str:
        name = "ifft" if self.is_inverse and self.cases.op == "fft" else self.cases.op
        return f"{name}  points {self.along.size}  lines {dims.product(x.size for x in self.others)}  {self.method}"

    def write(self, code: CpuCode) -> Source:
        code = _with_own_buffers(code)
        (source, tables), (destination, work) = code.inputs, code.outputs

        def size(dim: Dim) -> Register:
            """A parameter of its own while there is room, so that transforms of other sizes have the same kernel."""
            return code.argument(dim, 2) if len(code.words) < code.target.max_words // 2 else code.size(dim)

        def words(axis: Axis) -> list[Register]:
            strides = axis.source * source.dtype.itemsize, axis.destination * destination.dtype.itemsize
            return list(map(size, (axis.size, *strides)))

        along, lines, *others = map(words, [self.along, *self.others])
        divisor, repeats = along[0].astype(F64), code.integer(1)
        scale = (1 / (divisor if self.power == 1 else divisor.apply("math.sqrt"))).bitcast(I64) if self.power else ONE
        for count, *_ in others:
            repeats *= count
        addresses = [code.address_of(source) + size(self.offset * source.dtype.itemsize)]
        addresses += map(code.address_of, (destination, tables, work))
        group = [Register(code, "%workgroup", I64), code.workgroups]
        areas = [aligned(size(dim)) for dim in self.areas]
        job = Job._make([*addresses, *group, *along, *lines, len(others), repeats, int(self.is_inverse), scale, *areas])
        record = [*job, *(word for axis in others for word in axis)]
        memory = stack_array(code, I64, len(record))
        for position, word in enumerate(record):
            memory[position] = code.integer(word)
        return _finish_with(code, self.machine, transform_axis, [memory.address()], cases=self.cases)


@dataclass(eq=False)
class MakeTables(Kernel):
    """It writes the tables, and work memory for the transform of a chirp."""

    machine: Machine
    points: Dim
    is_real: bool
    longest_whole: Dim
    may_pad: bool
    bundle_bytes: Dim

    def describe(self) -> str:
        return f"tables for {self.points} points"

    def write(self, code: CpuCode) -> Source:
        tables, bundles = map(code.address_of, code.outputs)
        sizes = [code.argument(dim, 2) for dim in (self.points, int(self.is_real), self.longest_whole)]
        spare = bundles + aligned(code.argument(self.bundle_bytes, 2))
        return _finish_with(code, self.machine, make_tables, [tables, *sizes, bundles, spare], may_pad=self.may_pad)


@dataclass(eq=False)
class ResetTickets(Kernel):
    def describe(self) -> str:
        return "reset tickets"

    def write(self, code: CpuCode) -> Source:
        for counter in counters_at(code.address_of(code.outputs[0])):
            counter.store(code.integer(0))
        return code.finish()
