"""Branches and loops: ops with regions.

A region sees no value from outside but its arguments, and shares the symbols of the function around it. The symbols
that it binds stay inside. So each op states the `shapes` of its results, and those symbols in them that it `binds`:
they are read from the results as they come out.

A reference gets each body as a function of a list of arrays, which also evaluates sizes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tfc.ir import dims
from tfc.ir.dims import Dim, Shape
from tfc.ir.ops.calls import Callee, require_operands
from tfc.ir.ops.definition import defop, require
from tfc.ir.types import BOOL, INT64, Shapes, TensorType

Bodies: TypeAlias = tuple[Callee, ...]


def shapes_of(tensors: Sequence[Any]) -> Shapes:
    return tuple(tensor.shape for tensor in tensors)


def _forms(types: Sequence[TensorType]) -> list[tuple[np.dtype, int]]:
    return [(type.dtype, type.rank) for type in types]


def stated_results(inner: Sequence[TensorType], shapes: Shapes, binds: Shape) -> list[TensorType]:
    require(len(inner) == len(shapes), "{} shapes are given for {} results", len(shapes), len(inner))
    is_read = set(binds) <= {size for shape in shapes for size in shape if dims.symbols([size]) == {str(size)}}
    require(is_read, "{} are not symbols that are each a size of a result", list(binds))
    return [type.with_shape(shape) for type, shape in zip(inner, shapes)]


def results_of_one(operands: Sequence[TensorType], bodies: Bodies, shapes: Shapes, binds: Shape) -> list[TensorType]:
    """The type rule of an op that runs one of `bodies` on `operands`."""
    require(len(bodies) > 0, "there is no region")
    results = stated_results(bodies[0].output_types, shapes, binds)
    for body in bodies:
        require_operands(operands, body.input_types)
        given = body.output_types
        fits = _forms(given) == _forms(results) and all(
            size in binds or size == found for a, b in zip(results, given) for size, found in zip(a.shape, b.shape)
        )
        require(fits, "a region gives ({}), not ({})", *(", ".join(map(str, types)) for types in (given, results)))
    return results


@defop()
def switch(index: TensorType, *operands: TensorType, bodies: Bodies, shapes: Shapes, binds: Shape) -> list[TensorType]:
    """The results of the body at `index`, which is clamped."""
    require(index == TensorType(INT64, ()), "the index is {}, not an int64 scalar", index)
    return results_of_one(operands, bodies, shapes, binds)


@defop()
def checkpoint(*operands: TensorType, bodies: Bodies, shapes: Shapes, binds: Shape) -> list[TensorType]:
    """The results of its one body. No pass merges the inside with the outside, so a derivative computes it again."""
    require(len(bodies) == 1, "it takes one region")
    return results_of_one(operands, bodies, shapes, binds)


switch.reference(lambda index, *arrays, bodies, **_: bodies[min(max(int(index), 0), len(bodies) - 1)](arrays))
checkpoint.reference(lambda *arrays, bodies, **_: bodies[0](arrays))


class Loop(NamedTuple):
    """The attributes of `while` and `scan`.

    The body takes `fixed` operands as they are, then the `carried` values, then a piece of each other operand. It
    gives the next carried values, then a piece of each other result. A piece of lower rank than its whole is a row.
    One of equal rank is a run of rows, of a length that may differ from step to step.
    """

    bodies: Any  # The body. A `while` also has a condition, of the fixed and the carried values.
    fixed: int
    carried: int
    steps: Dim  # For a `while`, the symbol that stands for their number.
    reverse: bool  # Whether pieces are taken from the end.
    varying: Shape  # Symbols that each step reads from the sizes of the carried values.
    tabled: Shape  # Symbols that each step reads from its first pieces, which are scalars.
    shapes: Shapes
    binds: Shape

    @property
    def body(self) -> Any:
        return self.bodies[0]

    def split(self, inputs: Sequence[Any]) -> tuple[list[Any], list[Any], list[Any]]:
        """Operands, or arguments of the body, as those that are fixed, carried, and taken in pieces."""
        end = self.fixed + self.carried
        return list(inputs[: self.fixed]), list(inputs[self.fixed : end]), list(inputs[end:])

    def emit(self, operands: Sequence[Any]) -> list[Any]:
        return (while_ if len(self.bodies) == 2 else scan)(*operands, **self._asdict())

    def result_types(self, operands: Sequence[TensorType]) -> list[TensorType]:
        inputs, outputs = self.body.input_types, self.body.output_types
        has_room = 0 <= self.fixed <= len(inputs) - self.carried and 0 <= self.carried <= len(outputs)
        require(has_room and len(operands) == len(inputs), "the operands do not match the arguments of the body")
        (fixed, initial, wholes), (given, carried, pieces) = self.split(operands), self.split(inputs)
        require_operands(fixed, given)
        results = stated_results(outputs, self.shapes, self.binds)
        ends = [initial, outputs[: self.carried], results[: self.carried]]
        if not self.varying + self.tabled:
            for types in ends:
                require_operands(types, carried)
        require(all(_forms(types) == _forms(carried) for types in ends), "a carried value changes its dtype or rank")
        require(set(self.varying) <= {size for type in carried for size in type.shape}, "a varying size is not carried")
        require_operands(pieces[: len(self.tabled)], [TensorType(INT64, ())] * len(self.tabled))
        for whole, piece in zip(wholes + results[self.carried :], pieces + outputs[self.carried :]):
            is_run = piece.rank > 0 and _forms([whole]) == _forms([piece]) and whole.shape[1:] == piece.shape[1:]
            require(is_run or whole == piece.stacked(self.steps), "{} is not made of pieces of {}", whole, piece)
        return results


def _loop(name: str, regions: int, summary: str) -> Any:
    def type_rule(
        *operands: TensorType,
        bodies: Bodies,
        fixed: int,
        carried: int,
        steps: Dim,
        reverse: bool,
        varying: Shape,
        tabled: Shape,
        shapes: Shapes,
        binds: Shape,
    ) -> list[TensorType]:
        require(len(bodies) == regions, "it takes {} regions", regions)
        for condition in bodies[1:]:
            require(len(operands) == fixed + carried and not reverse, "it takes no operand in pieces")
            require_operands(condition.input_types, bodies[0].input_types)
            require_operands(condition.output_types, [TensorType(BOOL, ())])
        return Loop(bodies, fixed, carried, steps, reverse, varying, tabled, shapes, binds).result_types(operands)

    type_rule.__doc__ = summary
    op = defop(name)(type_rule)
    op.reference(lambda *arrays, **attributes: _run_loop(Loop(**attributes), arrays))
    return op


scan = _loop("scan", 1, "The carried values after `steps` runs of the body, and the pieces that it gave, joined.")
while_ = _loop("while", 2, "As `scan`, for as long as the second region gives true.")
LOOPS = (scan, while_)


def _run_loop(loop: Loop, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    fixed, carry, remaining = loop.split(arrays)
    piece_types, rows = loop.split(loop.body.input_types)[2], list[list[np.ndarray]]()
    steps = None if loop.bodies[1:] else loop.body.size(loop.steps)
    while loop.bodies[1](fixed + carry)[0] if steps is None else len(rows) < steps:
        tables = zip(loop.tabled, remaining)
        body = loop.body.with_sizes({str(name): int(table[-1 if loop.reverse else 0]) for name, table in tables})
        pieces = []
        for i, (whole, type) in enumerate(zip(remaining, piece_types)):
            length = body.size(type.shape[0]) if type.rank == whole.ndim else 1
            cut = len(whole) - length if loop.reverse else length
            piece, remaining[i] = (whole[cut:], whole[:cut]) if loop.reverse else (whole[:cut], whole[cut:])
            pieces.append(piece if type.rank == whole.ndim else piece[0, ...])
        results = body(fixed + carry + pieces)
        carry = results[: loop.carried]
        rows.append(results[loop.carried :])
    wholes = []
    for i, (type, shape) in enumerate(zip(loop.body.output_types[loop.carried :], loop.shapes[loop.carried :])):
        empty = np.zeros((0, *map(loop.body.size, shape[1:])), type.dtype)
        pieces = [row[i] if type.rank == len(shape) else row[i][None] for row in rows]
        wholes.append(np.concatenate([empty, *(pieces[::-1] if loop.reverse else pieces)]))
    return carry + wholes
