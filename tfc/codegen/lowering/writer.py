"""Builds one StableHLO function.

StableHLO's types say only `?` for a symbolic size. So an op with such a result also gets the discardable
attribute `tfc.shape`, and an integer tensor that holds sizes gets `tfc.sizes`. Other consumers ignore both.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from tfc.codegen.sizes import SizeCalculator
from tfc.ir import bindings as mlir
from tfc.ir import dims
from tfc.ir.dim_text import format_shape
from tfc.ir.dims import Dim, Shape
from tfc.ir.encoding import CODECS, encode_location, encode_type
from tfc.ir.module import close_function, create_function
from tfc.ir.types import BOOL, INT64, TensorType

text_attribute = CODECS["str"].encode
integer_attribute = CODECS["int"].encode
array_attribute = CODECS["Axes"].encode

NARROW_INTEGER = TensorType(np.dtype(np.int32), ())


def notes(**texts: str) -> dict[str, Any]:
    """Discardable attributes, which only tfc reads."""
    return {f"tfc.{name}": text_attribute(text) for name, text in texts.items()}


@lru_cache(1 << 12)
def parse_attribute(text: str) -> Any:
    return mlir.Attribute.parse(text, mlir.context)


def _binary(name: str) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda x, y: x.writer.op(name, x.type, [x, y])


def _comparison(direction: str) -> Callable[[Tensor, Tensor], Tensor]:
    def compare(x: Tensor, y: Tensor) -> Tensor:
        attribute = parse_attribute(f"#stablehlo<comparison_direction {direction}>")
        return x.writer.op("compare", x.type.with_dtype(BOOL), [x, y], comparison_direction=attribute)

    return compare


class Tensor:
    def __init__(self, writer: Writer, handle: Any, type: TensorType) -> None:
        self.writer, self.handle, self.type = writer, handle, type

    __add__, __sub__, __mul__ = _binary("add"), _binary("subtract"), _binary("multiply")
    __floordiv__, __and__, __or__ = _binary("divide"), _binary("and"), _binary("or")
    __lt__, __le__ = _comparison("LT"), _comparison("LE")
    __eq__: Any = _comparison("EQ")
    __ne__: Any = _comparison("NE")


def select(condition: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
    return condition.writer.op("select", if_true.type, [condition, if_true, if_false])


def _plain(type: TensorType) -> Any:
    return encode_type(type, with_sizes=False)


def _shape_note(type: TensorType) -> dict[str, Any]:
    return {} if type.is_static else {"tfc.shape": text_attribute(format_shape(type.shape))}


class Writer:
    def __init__(
        self, module: Any, private: set[str], name: str, inputs: Sequence[TensorType], symbols: Shape | None = None
    ) -> None:
        """`private` names those of the module's functions. A callee gets its `symbols` as further arguments."""
        self.module = module
        self.private = private
        self.location = encode_location(None)
        texts = [*map(_shape_note, inputs), *(notes(sizes=str(symbol)) for symbol in symbols or ())]
        shapes = [mlir.DictAttr.get(text, mlir.context) for text in texts]
        types = [*inputs, *(TensorType(INT64, ()) for _ in symbols or ())]
        extra = {"arg_attrs": mlir.ArrayAttr.get(shapes, mlir.context)} if any(map(len, shapes)) else {}
        self._function = create_function(name, list(map(_plain, types)), name not in private, None, extra)
        block = self._function.regions[0].blocks[0]
        self._end = mlir.InsertionPoint(block)
        self.arguments = [Tensor(self, handle, type) for handle, type in zip(block.arguments, inputs)]
        self.calculator = SizeCalculator(lambda value: self.constant(np.array(value, INT64)), select)
        if symbols is None:
            self.signature_conditions = self.calculator.bind_arguments([t.shape for t in inputs], self._read_axis)
        for symbol, handle in zip(symbols or (), list(block.arguments)[len(inputs) :]):
            self.calculator.define(symbol, Tensor(self, handle, types[-1]))
        self._shape_tensors: dict[Shape, Tensor] = {}
        self._symbols = itertools.count(1)

    def finish(self, results: Sequence[Tensor]) -> None:
        close_function(self._function, [result.handle for result in results])
        self.module.body.append(self._function)

    def create(
        self, name: str, types: Sequence[TensorType], operands: Sequence[Tensor], /, regions: int = 0, **attributes: Any
    ) -> Any:
        if types:
            attributes |= _shape_note(types[0])
        results, handles = [_plain(type) for type in types], [operand.handle for operand in operands]
        name = name if "." in name else f"stablehlo.{name}"
        return mlir.Operation.create(
            name, results, handles, attributes, regions=regions, loc=self.location, ip=self._end
        )

    def op(self, name: str, type: TensorType, operands: Sequence[Tensor], /, **attributes: Any) -> Tensor:
        return Tensor(self, self.create(name, [type], operands, **attributes).results[0], type)

    @contextmanager
    def region(self, operation: Any, index: int, inputs: Sequence[TensorType]) -> Iterator[list[Tensor]]:
        """Fill a region of `operation`."""
        block = operation.regions[index].blocks.append(*map(_plain, inputs), arg_locs=[self.location] * len(inputs))
        outer = self._end, self.location, dict(self._shape_tensors)
        self._end = mlir.InsertionPoint(block)
        with self.calculator.scope():
            yield [Tensor(self, handle, type) for handle, type in zip(block.arguments, inputs)]
        self._end, self.location, self._shape_tensors = outer

    def fresh_symbol(self, stem: str) -> Dim:
        return dims.symbol(f"_{stem}_{next(self._symbols)}")

    def cast(self, x: Tensor, type: TensorType) -> Tensor:
        """The same value, in a type that says more or less about its sizes."""
        if _plain(type) == x.handle.type:
            return Tensor(self, x.handle, type)
        return self.op("convert", type, [x], **{"tfc.cast": mlir.UnitAttr.get(mlir.context)})

    def end_region(self, *results: Tensor) -> None:
        self.create("return", [], results)

    def constant(self, array: np.ndarray) -> Tensor:
        type = TensorType(array.dtype, array.shape)
        if array.dtype.kind == "c":
            return self.op("complex", type, [self.constant(array.real), self.constant(array.imag)])
        return self.op("constant", type, [], value=CODECS["np.ndarray"].encode(array))

    def full(self, type: TensorType, fill: Any) -> Tensor:
        return self.broadcast(self.constant(np.array(fill, type.dtype)), type.shape, ())

    def broadcast(self, x: Tensor, shape: Shape, axes: Sequence[int]) -> Tensor:
        type, placed = x.type.with_shape(shape), array_attribute(tuple(axes))
        if type.is_static and x.type.is_static:
            return self.op("broadcast_in_dim", type, [x], broadcast_dimensions=placed)
        return self.op("dynamic_broadcast_in_dim", type, [x, self.sizes(shape)], broadcast_dimensions=placed)

    def iota(self, shape: Shape, axis: int) -> Tensor:
        type = TensorType(INT64, shape)
        name, operands = ("iota", []) if type.is_static else ("dynamic_iota", [self.sizes(shape)])
        return self.op(name, type, operands, iota_dimension=integer_attribute(axis))

    def size(self, dim: Dim) -> Tensor:
        scalar = self.calculator(dim)
        if isinstance(dim, int):
            return scalar
        return self.op("reshape", scalar.type, [scalar], **{"tfc.sizes": text_attribute(str(dim))})

    def sizes(self, shape: Shape) -> Tensor:
        if shape not in self._shape_tensors:
            if all(isinstance(size, int) for size in shape):
                self._shape_tensors[shape] = self.constant(np.array(shape, INT64))
            else:
                note = {"tfc.sizes": text_attribute(format_shape(shape))}
                self._shape_tensors[shape] = self.pack([self.calculator(size) for size in shape], **note)
        return self._shape_tensors[shape]

    def pack(self, scalars: Sequence[Tensor], **attributes: Any) -> Tensor:
        parts = [self.op("reshape", TensorType(INT64, (1,)), [scalar]) for scalar in scalars]
        return self.op(
            "concatenate", TensorType(INT64, (len(parts),)), parts, dimension=integer_attribute(0), **attributes
        )

    def _read_axis(self, argument: int, axis: int) -> Tensor:
        return self.axis_size(self.arguments[argument], axis)

    def axis_size(self, x: Tensor, axis: int) -> Tensor:
        size = self.op("get_dimension_size", NARROW_INTEGER, [x], dimension=integer_attribute(axis))
        return self.op("convert", NARROW_INTEGER.with_dtype(INT64), [size])
