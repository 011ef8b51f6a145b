"""Plans `fft`, `rfft` and `irfft`: the order of the axes, the layouts, the memory and the threads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from tfc.codegen.cpu.fourier import tables
from tfc.codegen.cpu.fourier.driver import LONG_LINE, Cases
from tfc.codegen.cpu.fourier.kernels import Axis, MakeTables, ResetTickets, Transform
from tfc.codegen.cpu.fourier.planner import ANY_RADICES
from tfc.codegen.cpu.fourier.sharing import COUNTER_BYTES
from tfc.codegen.cpu.fourier.subroutines import Machine
from tfc.codegen.cpu.fourier.sweeps import Radices, bundle_room
from tfc.codegen.cpu.fourier.tables import Sizes
from tfc.codegen.emit.register import U8
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Buffer, Stored
from tfc.codegen.plan.phases import Statement
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims, ops
from tfc.ir.dims import Dim, Shape, estimate
from tfc.ir.interface import HostCall, library_attributes

_OPS = ("tfc.fft", "tfc.rfft", "tfc.irfft")
_MAX_CONSTANT_BYTES = 3 << 20
_MAX_UNROLLED = 9
_MAX_WORKGROUPS = 64
_WORK_PER_GROUP = 50_000
# For each vector of complex points, and how many times that a convolution takes.
_CYCLES, _COST_OF_PADDING = 32, 5
# The longest lines that stay whole: however few they are, if they fill most of a bundle, and if parts would not.
_SHORT, _WHOLE, _WHOLE_IF_RAGGED = 32, 512, 4096
# The areas of the work memory are each rounded up.
_SLACK = tables.ALIGNMENT


def has_kernel(call: HostCall) -> bool:
    return call.function in _OPS


def call_transform(call: HostCall, operand: Stored, target: Target) -> tuple[list[Statement], list[Stored]]:
    op, (given,), (made,) = call.function.removeprefix("tfc."), call.inputs, call.outputs
    attributes = library_attributes(ops.REGISTRY[op], call.parameters)
    axes, is_inverse = [axis % given.rank for axis in attributes["axes"]], attributes.get("inverse", op == "irfft")
    power = 0.5 if attributes["norm"] == "ortho" else float((attributes["norm"] == "backward") == is_inverse)
    spectrum = given if op == "irfft" else made
    axis_by_axis = _Launches(Machine(target, spectrum.dtype), is_inverse, power)
    # The real values of a line are adjacent, since they are transformed in pairs.
    order = [*range(given.rank)] if op == "fft" else [*(i for i in range(given.rank) if i != axes[-1]), axes[-1]]
    result, place = Stored.new(made, order), operand
    if op == "rfft":
        axis_by_axis.add(op, given.shape, axes[-1], place, place := result)
    # After the first axis, the others are transformed in place.
    complex_result = Stored.new(given, order) if op == "irfft" else result
    for axis in sorted(axes if op == "fft" else axes[:-1], reverse=True):
        axis_by_axis.add("fft", spectrum.shape, axis, place, place := complex_result)
    if op == "irfft":
        axis_by_axis.add(op, made.shape, axes[-1], place, result)
    return [replace(launch, where=call.where) for launch in axis_by_axis.launches], [result]


class _Method(NamedTuple):
    """How the lines of one axis are transformed."""

    cases: Cases
    description: str
    # Upper bounds, for a symbolic length.
    sizes: Sizes
    tables: Buffer


class _Launches:
    def __init__(self, machine: Machine, is_inverse: bool, power: float) -> None:
        self._machine, self._is_inverse, self._power = machine, is_inverse, power
        self.launches: list[Launch] = []

    def add(self, op: str, shape: Shape, axis: int, source: Stored, destination: Stored) -> None:
        machine, axes = self._machine, list(map(Axis, shape, source.layout.strides, destination.layout.strides))
        along = axes.pop(axis)
        others, points = _side_by_side_first(_merged(axes), machine.lanes), dims.maximum(along.size, 1)
        longest_whole = _longest_whole(op, along, others[0].size, machine.lanes)
        method = _method(op, points, longest_whole, machine)
        cycles = (_CYCLES if op == "fft" else _CYCLES // 2) * (
            1 if False in method.cases.is_padded else _COST_OF_PADDING
        )
        work = dims.product(shape) * cycles // machine.lanes
        workgroups = dims.minimum(work // _WORK_PER_GROUP, _MAX_WORKGROUPS - 1) + 1
        bundle_bytes, line_bytes = areas = _areas(method, machine)
        is_short = 1 // (points // LONG_LINE + 1)
        lines = 1 + (workgroups - 1) * is_short
        memory = Buffer(U8, COUNTER_BYTES + workgroups * (bundle_bytes + _SLACK) + lines * (line_bytes + _SLACK))
        if method.tables.constant is None:
            may_pad = True in method.cases.is_padded
            making = MakeTables(machine, points, op != "fft", longest_whole, may_pad, bundle_bytes)
            spare = Buffer(U8, bundle_bytes + _SLACK + method.sizes.spectrum * machine.dtype.itemsize)
            self.launches.append(Launch(making, [], [method.tables, spare], 1))
        if workgroups != 1:
            self.launches.append(Launch(ResetTickets(), [], [memory], dims.minimum(workgroups - 1, 1)))
        cases, offset = method.cases._replace(has_threads=workgroups != 1), source.layout.offset
        kernel = Transform(
            machine, cases, method.description, offset, along, others, self._is_inverse, self._power, areas
        )
        inputs, outputs = [source.buffer, method.tables], [destination.buffer, memory]
        self.launches.append(Launch(kernel, inputs, outputs, workgroups, work))


def _longest_whole(op: str, along: Axis, lines: Dim, lanes: int) -> Dim:
    """Up to this length, bundles hold whole lines. A longer line is split, and its parts fill the lanes.

    Parts stay in the L1 cache, but they waste lanes unless the length is round, and are slow to gather from far apart.
    """
    is_ragged = dims.minimum(along.size % (lanes * lanes * (1 if op == "fft" else 2)), 1)
    is_dense = along.source == along.destination == 1
    longest = _WHOLE + is_ragged * (_WHOLE_IF_RAGGED - _WHOLE) if is_dense else tables.LONG_FACTOR
    return _SHORT + dims.minimum(lines // (lanes // 2 + 1), 1) * (longest - _SHORT)


def _areas(method: _Method, machine: Machine) -> tuple[Dim, Dim]:
    """The bytes that a workgroup needs for bundles, and for lines between its steps."""
    cases, sizes = method.cases, method.sizes
    bundles = bundle_room(dims.maximum(sizes.first, sizes.second), machine)
    lines = 2 * sizes.spectrum if True in cases.is_padded else sizes.length * (True in cases.is_split)
    if True in cases.is_odd:
        lines += bundles + sizes.length
    return bundles * machine.dtype.itemsize, lines * machine.dtype.itemsize + 2 * _SLACK


def _merged(axes: Sequence[Axis]) -> list[Axis]:
    """The innermost first, with those joined that can be walked as one."""
    merged: list[Axis] = []
    for axis in sorted((x for x in reversed(axes) if x.size != 1), key=lambda x: estimate(x.destination)):
        if merged and axis[1:] == tuple(stride * merged[-1].size for stride in merged[-1][1:]):
            merged[-1] = merged[-1]._replace(size=merged[-1].size * axis.size)
        else:
            merged.append(axis)
    return merged or [Axis(1, 0, 0)]


def _side_by_side_first(axes: list[Axis], lanes: int) -> list[Axis]:
    """The innermost axis that fills most of a vector, or else the longest."""
    best = max(range(len(axes)), key=lambda i: min(estimate(axes[i].size), lanes // 2 + 1))
    return [axes[best], *axes[:best], *axes[best + 1 :]]


@lru_cache(maxsize=16)
def _constant_tables(sizes: Sizes, machine: Machine) -> Buffer:
    """One buffer for all transforms of a length, since the kernel of a loop takes only so many."""
    return Buffer.holding(tables.constant_tables(sizes, machine))


def _method(op: str, points: Dim, longest_whole: Dim, machine: Machine) -> _Method:
    is_real, both = op != "fft", frozenset((False, True))
    if not isinstance(points, int):
        cases = Cases(op, ANY_RADICES, both if is_real else frozenset(), both, both)
        buffer = Buffer(U8, tables.most_bytes(points, machine))
        return _Method(cases, "factored as it runs", tables.largest_sizes(points, machine), buffer)
    sizes = tables.sizes_for(points, is_real, estimate(longest_whole), machine)
    radices = {*tables.radices_of(sizes.first), *tables.radices_of(sizes.second)}
    passes = Radices(tuple(sorted(r for r in radices if r <= _MAX_UNROLLED)), max(radices, default=0) > _MAX_UNROLLED)
    if (size := tables.places_of(sizes, machine).end) > _MAX_CONSTANT_BYTES:
        passes, buffer = ANY_RADICES, Buffer(U8, size)
    else:
        buffer = _constant_tables(sizes, machine)
    facts = is_real and points % 2 == 1, sizes.second > 1, sizes.chirp > 0
    is_odd, is_split, is_padded = (frozenset([fact]) for fact in facts)
    description = f"{'padded to' if sizes.chirp else 'as'} {sizes.first}x{sizes.second}" if facts[1] else "whole"
    return _Method(Cases(op, passes, is_odd, is_split, is_padded), description, sizes, buffer)
