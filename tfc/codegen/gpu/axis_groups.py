"""How the kernel of a contraction learns its axes: from its parameters, or from a table in memory.

One kernel with a table serves every rank and layout, so a network of a thousand static contractions compiles a few.
But a table of symbolic sizes would take a launch to fill, so those come from parameters.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from tfc.codegen.emit.register import I64, Register, select
from tfc.codegen.gpu.code import GpuCode
from tfc.codegen.gpu.integers import digits, quotient
from tfc.codegen.plan.contractions import Axis, Groups, size_of
from tfc.codegen.plan.launch import Kernel
from tfc.codegen.plan.layouts import Buffer
from tfc.codegen.sizes import SizeCalculator
from tfc.codegen.toolchain.target import Target
from tfc.ir import dims
from tfc.ir.dims import Dim

# The tensors that the axes of each group move in.
_TENSORS = ("abc", "ac", "bc", "ab")
# Words of parameters that the kernel needs beside those of the axes.
_RESERVED = 7


class Group(NamedTuple):
    size: Register
    # From an index, its offset in each tensor that the group moves in.
    offsets: Callable[[Register], list[Register]]


class Operand(NamedTuple):
    offset: Dim
    is_conjugated: bool
    # Whether its memory runs along the sum, and not across it.
    runs_along: bool


@dataclass(eq=False)
class ProductKernel(Kernel):
    """It reads A, B and perhaps a table of axes, and writes C."""

    groups: Groups
    operands: tuple[Operand, Operand]
    # Where A, B and the table are among its inputs.
    positions: tuple[int, int, int | None]

    def describe_sizes(self) -> str:
        return "  ".join(f"{name} {size_of(group)}" for name, group in zip(Groups._fields, self.groups))

    def read_inputs(self, code: GpuCode) -> tuple[list[Group], list[Buffer], list[Register]]:
        """The groups, the buffers of A and B, and where each starts in its buffer."""
        a, b, table = self.positions
        groups = _read_groups(code, self.groups, None if table is None else code.inputs[table])
        return groups, [code.inputs[a], code.inputs[b]], [code.argument(each.offset, 2) for each in self.operands]


def _fields(axis: Axis, tensors: str) -> list[Dim]:
    return [axis.size, *(getattr(axis, tensor) for tensor in tensors)]


def _are_matrices(groups: Groups) -> bool:
    return all(len(group) == 1 for group in groups)


def _words(target: Target) -> int:
    """Of a size or a stride. Where buffers are small, so are those."""
    return 1 if target.max_buffer_bytes else 2


def table_for(groups: Groups) -> Buffer | None:
    entries: list[Dim] = []
    axes: list[Dim] = []
    for group, tensors in zip(groups, _TENSORS):
        entries += [size_of(group), 3 * len(groups) + len(axes), len(group)]
        axes += [field for axis in group for field in _fields(axis, tensors)]
    if _are_matrices(groups) or dims.symbols(axes):
        return None
    return Buffer.holding(np.array(entries + axes, I64))


def _read_groups(code: GpuCode, groups: Groups, table: Buffer | None) -> list[Group]:
    if table:
        return [_in_table(code, table, 3 * i, len(tensors)) for i, tensors in enumerate(_TENSORS)]

    symbolic = {
        x
        for group, tensors in zip(groups, _TENSORS)
        for axis in group
        for x in _fields(axis, tensors)
        if not isinstance(x, int)
    }
    has_room = 2 * len(symbolic) + _RESERVED <= code.target.max_words
    from_symbols = SizeCalculator(code.integer, select, code.parameter)

    def given(field: Dim, is_size: bool) -> Register:
        if _are_matrices(groups):  # Then all such contractions share the kernel.
            return code.argument(field, 2 if is_size else _words(code.target))
        return code.parameter(field) if has_room and field in symbolic else from_symbols(field)

    return [
        _in_registers([[given(field, i == 0) for i, field in enumerate(_fields(axis, tensors))] for axis in group])
        for group, tensors in zip(groups, _TENSORS)
    ]


def _in_registers(axes: Sequence[Sequence[Register]]) -> Group:
    sizes, *tensors = zip(*axes)

    def offsets(index: Register) -> list[Register]:
        counters = digits(index, sizes)
        return [reduce(operator.add, map(operator.mul, counters, strides)) for strides in tensors]

    return Group(reduce(operator.mul, sizes), offsets)


def _in_table(code: GpuCode, table: Buffer, header: int, tensors: int) -> Group:
    size, first, rank = (code.load(table, code.integer(header + field)) for field in range(3))

    def offsets(index: Register) -> list[Register]:
        rest, totals = code.variable(index), [code.variable(0) for _ in range(tensors)]
        for axis in code.range(first, first + rank * (tensors + 1), tensors + 1):
            above = quotient(rest.value, length := code.load(table, axis))
            counter, rest.value = rest.value - above * length, above
            for field, total in enumerate(totals, 1):
                total.value += counter * code.load(table, axis + field)
        return [total.value for total in totals]

    return Group(size, offsets)
