"""A batch of products that are each far smaller than a tile. A thread computes one element."""

from __future__ import annotations

from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import NumberVariable, literal
from tfc.codegen.gpu.axis_groups import ProductKernel
from tfc.codegen.gpu.code import GpuCode, exceeds
from tfc.codegen.gpu.integers import digits
from tfc.codegen.math.elementwise import compute
from tfc.codegen.plan.contractions import Groups, size_of
from tfc.ir.dims import Dim

_MAX_RESULTS, _MAX_TERMS = 256, 64


def are_small(groups: Groups) -> Dim:
    """1 or 0."""
    batch, m, n, k = map(size_of, groups)
    return 0 if batch == 1 else 1 - exceeds(exceeds(m * n, _MAX_RESULTS) + exceeds(k, _MAX_TERMS), 0)


class SmallProducts(ProductKernel):
    def describe(self) -> str:
        return f"small products  {self.describe_sizes()}"

    def write(self, code: GpuCode) -> Source:
        ((batch, m, n, k), factors, starts), (result,) = self.read_inputs(code), code.outputs
        for number in code.each_thread(batch.size * m.size * n.size):
            column, row, matrix = digits(number, [n.size, m.size, None])
            (*firsts, place), lines = batch.offsets(matrix), (m.offsets(row), n.offsets(column))
            origins = [start + first + line[0] for start, first, line in zip(starts, firsts, lines)]
            total = NumberVariable(literal(code, 0, result.dtype))
            for term in code.range(0, k.size):
                pair = []
                for buffer, operand, origin, offset in zip(factors, self.operands, origins, k.offsets(term)):
                    x = code.load(buffer, origin + offset)
                    pair.append(compute("conj", buffer.dtype, x) if operand.is_conjugated else x)
                total.value = compute("add", result.dtype, total.value, compute("mul", result.dtype, *pair))
            code.store(result, place + lines[0][1] + lines[1][1], total.value)
        return code.finish()
