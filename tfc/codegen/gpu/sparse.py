"""The product of compressed rows with a dense matrix on CUDA: a thread for each element of the result."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tfc.codegen.emit.kernel import Source
from tfc.codegen.emit.numbers import Number, NumberVariable, literal
from tfc.codegen.emit.register import BOOL, I64, Register, select
from tfc.codegen.gpu.code import GpuCode, launch_on
from tfc.codegen.gpu.integers import digits
from tfc.codegen.math.sparse import add_product, as_factor, is_below, matrix_offset
from tfc.codegen.plan.launch import Launch
from tfc.codegen.plan.layouts import Buffer, Stored
from tfc.codegen.plan.nest import Nest
from tfc.codegen.plan.phases import Statement
from tfc.codegen.plan.sparse import Product, SparseKernel, raising_unless_all, written_by
from tfc.ir import dims
from tfc.ir.interface import HostCall


def has_kernel(call: HostCall) -> bool:
    return written_by(call) == "by_row"


def call_product(
    call: HostCall, operands: Sequence[Stored], run_nest: Callable[[Nest], list[Launch]]
) -> tuple[list[Statement], list[Stored]]:
    product = Product.of(call, operands)
    # An empty result has threads too, which only test the indices.
    places, width = dims.maximum(product.rows, 1), dims.maximum(product.width, 1)
    flags, work = Buffer(BOOL, product.count * places), product.count * (product.entries + places) * width
    launch = launch_on(flags.size * width, RowProducts(product), product.inputs, [product.result.buffer, flags], work)
    launch.where = call.where
    return [launch, *raising_unless_all(flags, call, run_nest)], [product.result]


class RowProducts(SparseKernel):
    def write(self, code: GpuCode) -> Source:
        product, dtype = self.product, self.product.result.buffer.dtype
        rows, columns, entries, width = map(code.size, (product.rows, product.columns, product.entries, product.width))
        extents = [code.size(dims.maximum(size, 1)) for size in (product.width, product.rows)]
        for element in code.each_thread(code.size(product.count) * extents[0] * extents[1]):
            lane, row, matrix = digits(element, [*extents, None])

            def place(x: Stored, *position: Register | int, matrix: Register = matrix) -> Register:
                steps = zip(x.layout.strides[len(product.batch) :], position)
                return sum((code.size(s) * i for s, i in steps), matrix_offset(code, x.layout, product.batch, matrix))

            def read(x: Stored, *position: Register | int) -> Number:
                return code.load(x.buffer, place(x, *position))

            def index(x: Stored, position: Register | int) -> Register:
                return code.load(x.buffer, place(x, position)).astype(I64)

            is_sound = code.variable((index(product.indptr, 0) == 0) & (index(product.indptr, rows) == entries))
            with code.when(row < rows):
                start, stop = index(product.indptr, row), index(product.indptr, row + 1)
                is_sound.value &= is_below(stop, entries + 1) & is_below(start, stop + 1)
                total = NumberVariable(literal(code, 0, dtype))
                for entry in code.range(start, select(is_sound.value, stop, start)):
                    column = index(product.indices, entry)
                    is_sound.value &= is_below(column, columns)
                    with code.when(is_sound.value & (lane < width)):
                        factor = as_factor(read(product.values, entry), dtype)
                        total.value = add_product(total.value, factor, read(product.by_column, column, lane))
                with code.when(lane < width):
                    code.store(product.result.buffer, place(product.result, row, lane), total.value)
            with code.when(lane == 0):
                code.store(code.outputs[1], matrix * extents[1] + row, is_sound.value)
        return code.finish()
