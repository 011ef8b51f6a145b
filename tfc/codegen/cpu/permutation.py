"""One kernel for every copy that reorders many axes. Nested loops would each be too short to pay for themselves."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from tfc.codegen.cpu.axis_groups import descriptor_of, read_groups, table_bytes
from tfc.codegen.cpu.code import CpuCode, workgroups_for
from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.register import minimum
from tfc.codegen.plan.contractions import Axis, size_of
from tfc.codegen.plan.launch import Launch, NestKernel
from tfc.codegen.plan.nest import Nest
from tfc.ir import dims
from tfc.ir.dims import estimate

_BLOCK, _TILE = 256, 8
_SOURCE, _DESTINATION = range(2)


def is_permutation(nest: Nest) -> bool:
    """Of a nest in memory order."""
    if nest.serial or len(nest.sizes) < 3 or not len(nest.steps) == len(nest.inputs) == len(nest.stores) == 1:
        return False
    copies_runs = nest.loads[0].address.strides[-1] in (0, 1) and estimate(nest.sizes[-1]) >= _TILE
    return estimate(dims.product(nest.sizes)) > _BLOCK and (len(nest.sizes) > 5 or not copies_runs)


def permute(nest: Nest) -> list[Launch]:
    (read,), written = nest.loads, nest.last.address
    axes = list(map(Axis, nest.sizes, read.address.strides, written.strides))
    by_destination = list(reversed(range(len(axes))))
    by_source = sorted(by_destination, key=lambda loop: abs(estimate(axes[loop].a)))
    # The groups take turns at the innermost axis that is left of their side, so a tile covers cache lines of both.
    columns, rows = groups = list[int](), list[int]()
    for group, order in itertools.islice(itertools.cycle(zip(groups, (by_destination, by_source))), len(axes)):
        group.append(next(loop for loop in order if loop not in rows + columns))
    described = [[axes[loop] for loop in group] for group in groups]
    launches, descriptor = descriptor_of([read.address.offset, written.offset], described)
    tasks = dims.product(dims.ceildiv(size_of(group), _BLOCK) for group in described)
    workgroups = dims.maximum(dims.minimum(workgroups_for(nest.work), tasks), 1)
    return [*launches, Launch(Permutation(nest, 1), [descriptor, read.buffer], nest.outputs, workgroups, nest.work)]


@dataclass(eq=False)
class Permutation(NestKernel):
    def describe(self) -> str:
        return f"permute  {self.describe_loops()}  tile {_TILE}x{_TILE}"

    def write(self, code: CpuCode) -> Source:
        return code.once((Permutation, self.nest.dtype.itemsize), _write)


def _write(code: CpuCode) -> Source:
    element_bytes = code.outputs[0].dtype.itemsize
    unit = np.dtype(f"i{min(element_bytes, 8)}")
    units, descriptor = element_bytes // unit.itemsize, code.pointer(code.inputs[0])
    tensors = [code.pointer(buffer).cast(unit) for buffer in (code.inputs[1], *code.outputs)]
    source, destination = (tensor + descriptor[side] * units for side, tensor in enumerate(tensors))
    tables = code.local_memory(2 * table_bytes(_BLOCK))
    columns, rows = read_groups(code, descriptor + 2, 2, tables, code.integer(_BLOCK), f"permutation_{element_bytes}")
    for task in code.range(*code.share_of(rows.blocks * columns.blocks)):
        columns.enter_block(task % columns.blocks * columns.block)
        rows.enter_block(task // columns.blocks * rows.block)
        for top in code.range(0, rows.count, _TILE):
            for left in code.range(0, columns.count, _TILE):
                # Columns past the end copy the last one again.
                tile = [minimum(left + j, columns.count - 1) for j in range(_TILE)]
                sources = [source + columns.offsets(_SOURCE)[j] * units for j in tile]
                destinations = [destination + columns.offsets(_DESTINATION)[j] * units for j in tile]
                for i in code.range(top, minimum(top + _TILE, rows.count)):
                    taken, put = (rows.offsets(side)[i] * units for side in (_SOURCE, _DESTINATION))
                    for value, column in zip([(column + taken).load(units) for column in sources], destinations):
                        (column + put).store(value)
    return code.finish(rows.helpers)
