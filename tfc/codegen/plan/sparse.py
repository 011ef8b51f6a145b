"""What the kernels of sparse products share. They test each index before its use, and tell whether all were sound."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tfc.codegen.plan.launch import Kernel, Launch
from tfc.codegen.plan.layouts import Affine, Buffer, Stored
from tfc.codegen.plan.nest import Load, Nest, Store
from tfc.codegen.plan.phases import Read, Statement
from tfc.ir import dims, ops
from tfc.ir.dims import Dim, Shape
from tfc.ir.interface import Failure, HostCall, library_attributes
from tfc.ir.ops.sparse import CORRUPT
from tfc.ir.types import BOOL


def written_by(call: HostCall) -> str | None:
    """The field of its `Product` that is the result. None if it is no sparse product."""
    if call.function == str(ops.sparse_dot):
        return "by_column" if library_attributes(ops.sparse_dot, call.parameters)["transposed"] else "by_row"
    return "values" if call.function == str(ops.sampled_dot) else None


@dataclass(frozen=True)
class Product:
    """Three arrays meet at each entry of a matrix. Any one of them is the result, and the other two are multiplied."""

    # "by_row" for a product with the matrix, "by_column" with its transpose, and "values" for a sampled one.
    written: str
    indices: Stored
    indptr: Stored
    # It has an element for each entry. The next two have `width` of them for each row, and for each column.
    values: Stored
    by_row: Stored
    by_column: Stored
    batch: Shape
    rows: Dim
    columns: Dim
    entries: Dim
    width: Dim

    @staticmethod
    def of(call: HostCall, operands: Sequence[Stored]) -> Product:
        result, dense = Stored.new(call.outputs[0]), call.inputs[3]
        *batch, length, width = dense.shape
        if written_by(call) == "values":
            indices, indptr, x, y = operands
            sizes = call.inputs[2].shape[-2], length, call.inputs[0].shape[-1], width
            return Product("values", indices, indptr, result, x, y, tuple(batch), *sizes)
        (data, indices, indptr, x), entries, other = operands, call.inputs[0].shape[-1], call.outputs[0].shape[-2]
        if written_by(call) == "by_column":
            return Product("by_column", indices, indptr, data, x, result, tuple(batch), length, other, entries, width)
        return Product("by_row", indices, indptr, data, result, x, tuple(batch), other, length, entries, width)

    @property
    def result(self) -> Stored:
        return getattr(self, self.written)

    @property
    def inputs(self) -> list[Buffer]:
        arrays = (self.indices, self.indptr, self.values, self.by_row, self.by_column)
        return list(dict.fromkeys(x.buffer for x in arrays if x is not self.result))

    @property
    def count(self) -> Dim:
        """Of the matrices."""
        return dims.product(self.batch)


@dataclass(eq=False)
class SparseKernel(Kernel):
    product: Product

    def describe(self) -> str:
        product = self.product
        kind = {"by_row": "sparse product", "by_column": "transposed sparse product", "values": "sampled product"}
        matrix = f"{product.rows}x{product.columns} with {product.entries} entries"
        return f"{kind[product.written]} of {matrix}, {product.width} wide"


def raising_unless_all(flags: Buffer, call: HostCall, run_nest: Callable[[Nest], list[Launch]]) -> list[Statement]:
    failure = Failure("IndexingError", *CORRUPT, call.where)
    if flags.size == 1:
        return [Read(failure, [flags])]
    verdict = Store(Buffer(BOOL, 1), Affine(0, (0,)), (0,), "minimum")
    launches = run_nest(Nest((flags.size,), [Load(flags, Affine(0, (1,)))], [verdict], (0,)))
    return [*launches, Read(failure, [verdict.buffer])]
