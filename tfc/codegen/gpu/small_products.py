"""A batch of products that are each far smaller than a tile. A thread computes one element."""

from __future__ import annotations

from dataclasses import dataclass

from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import Complex, NumberVariable, literal
from tfc.codegen.gpu.axis_groups import read_groups
from tfc.codegen.gpu.code import THREADS, GpuCode, exceeds
from tfc.codegen.gpu.integers import digits, parts
from tfc.codegen.gpu.matrix_kernel import Operand
from tfc.codegen.math.elementwise import compute
from tfc.codegen.plan.contractions import Groups, size_of
from tfc.codegen.plan.launch import Kernel
from tfc.ir.dims import Dim

_MAX_RESULTS, _MAX_TERMS = 256, 64


def are_small(groups: Groups) -> Dim:
    """1 or 0."""
    batch, m, n, k = map(size_of, groups)
    return 0 if batch == 1 else 1 - exceeds(exceeds(m * n, _MAX_RESULTS) + exceeds(k, _MAX_TERMS), 0)


@dataclass(eq=False)
class SmallProducts(Kernel):
    """Its fields are as those of `Contraction`."""

    groups: Groups
    operands: tuple[Operand, Operand]
    positions: tuple[int, int, int | None]

    def describe(self) -> str:
        return "small products  " + "  ".join(f"{name} {size_of(x)}" for name, x in zip(Groups._fields, self.groups))

    def write(self, code: GpuCode) -> Source:
        *factors, table = (None if position is None else code.inputs[position] for position in self.positions)
        (batch, m, n, k), (result,) = read_groups(code, self.groups, table), code.outputs
        starts, count = [code.argument(operand.offset, 2) for operand in self.operands], batch.size * m.size * n.size
        for task in code.own_task(parts(count, THREADS)):
            with code.when((number := task * THREADS + code.thread) < count):
                column, row, matrix = digits(number, [n.size, m.size, None])
                (*firsts, place), lines = batch.offsets(matrix), (m.offsets(row), n.offsets(column))
                origins = [start + first + line[0] for start, first, line in zip(starts, firsts, lines)]
                total = NumberVariable(literal(code, 0, result.dtype))
                for term in code.range(0, k.size):
                    pair = []
                    for buffer, operand, origin, offset in zip(
                        filter(None, factors), self.operands, origins, k.offsets(term)
                    ):
                        x = code.load(buffer, origin + offset)
                        pair.append(Complex(x.real, -x.imag) if operand.is_conjugated else x)
                    total.value = compute("add", result.dtype, total.value, compute("mul", result.dtype, *pair))
                code.store(result, place + lines[0][1] + lines[1][1], total.value)
        return code.finish()
