"""How types, attributes and source lines are stored in MLIR.

A symbolic shape is the tensor's encoding, `tensor<?x3xf64, #tfc.shape<n, 3>>`, so equal types mean equal sizes.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from tfc.ir import bindings as mlir
from tfc.ir.dim_text import (
    format_relation,
    format_shape,
    format_shapes,
    parse_dim,
    parse_relation,
    parse_shape,
    parse_shapes,
)
from tfc.ir.errors import IRError, LimitError
from tfc.ir.source import SourceLine
from tfc.ir.types import DTYPES, TensorType

_CACHED = 1 << 14


def element_name(dtype: np.dtype) -> str:
    """StableHLO's spelling: signed integers are signless."""
    bits = 8 * dtype.itemsize
    return {"b": "i1", "u": f"ui{bits}", "c": f"complex<f{bits // 2}>"}.get(dtype.kind, f"{dtype.kind}{bits}")


@cache
def _element_type(dtype: np.dtype) -> Any:
    return mlir.Type.parse(element_name(dtype), mlir.context)


def decode_dtype(element_type: Any) -> np.dtype:
    for dtype in DTYPES.values():
        if _element_type(dtype) == element_type:
            return dtype
    raise IRError(f"tfc has no dtype {element_type}")


def _opaque(tag: str, text: str) -> Any:
    return mlir.OpaqueAttr.get("tfc", f"{tag}<{text}>".encode(), mlir.NoneType.get(mlir.context), mlir.context)


def _opaque_text(tag: str, attribute: Any) -> str:
    text = mlir.OpaqueAttr(attribute).data.decode()
    if not text.startswith(f"{tag}<"):
        raise ValueError(text)
    return text[len(tag) + 1 : -1]


@lru_cache(_CACHED)
def encode_type(type: TensorType, with_sizes: bool = True) -> Any:
    extents = [size if isinstance(size, int) else mlir.ShapedType.get_dynamic_size() for size in type.shape]
    encoding = _opaque("shape", format_shape(type.shape)) if with_sizes and not type.is_static else None
    return mlir.RankedTensorType.get(extents, _element_type(type.dtype), encoding, encode_location(None))


@lru_cache(_CACHED)
def decode_type(stored: Any) -> TensorType:
    try:
        tensor = mlir.RankedTensorType(stored)
        shape = tuple(tensor.shape) if tensor.encoding is None else CODECS["Shape"].decode(tensor.encoding)
        type = TensorType(decode_dtype(tensor.element_type), shape)
        if all(not isinstance(size, int) or size >= 0 for size in shape) and encode_type(type).shape == tensor.shape:
            return type
    except LimitError:
        raise
    except ValueError:
        pass
    raise IRError(
        f"{stored} is not a type of the tfc dialect",
        "Use a ranked tensor, and name its dynamic sizes: tensor<?x3xf64, #tfc.shape<n, 3>>.",
    )


@lru_cache(_CACHED)
def encode_location(source: SourceLine | None) -> Any:
    if source is None:
        return mlir.Location.unknown(mlir.context)
    line = mlir.Location.file(source.file.encode(errors="replace").decode(), source.line, 0, mlir.context)
    return mlir.Location.name(source.function, line, mlir.context)


def decode_location(location: Any) -> SourceLine | None:
    function = ""
    if isinstance(location, mlir.NameLoc):
        function, location = location.name_str, location.child_loc
    if isinstance(location, mlir.FileLineColLoc):
        return SourceLine(location.filename, location.start_line, function)
    return None


def _encode_array(array: np.ndarray) -> Any:
    element = _element_type(array.dtype)
    return mlir.DenseElementsAttr.get(np.array(array, order="C"), type=element, context=mlir.context)


def _decode_array(stored: Any) -> np.ndarray:
    dense = mlir.DenseElementsAttr(stored)
    type = decode_type(dense.type)
    if type.dtype.kind == "c":
        raise IRError("a constant is real", "Join two real constants with tfc.complex.")
    return np.asarray(dense).reshape(tuple(dense.type.shape))


class Codec(NamedTuple):
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


def _cached(encode: Callable[[Any], Any], decode: Callable[[Any], Any]) -> Codec:
    return Codec(lru_cache(_CACHED)(encode), lru_cache(_CACHED)(decode))


def _opaque_codec(tag: str, write: Callable[[Any], str], read: Callable[[str], Any]) -> Codec:
    return _cached(lambda value: _opaque(tag, write(value)), lambda stored: read(_opaque_text(tag, stored)))


# By the annotation of the attribute in the op's type rule.
CODECS: dict[str, Codec] = {
    "int": _cached(
        lambda value: mlir.IntegerAttr.get(_element_type(DTYPES["i64"]), value),
        lambda stored: mlir.IntegerAttr(stored).value,
    ),
    "bool": _cached(lambda value: mlir.BoolAttr.get(value, mlir.context), lambda stored: mlir.BoolAttr(stored).value),
    "str": _cached(
        lambda value: mlir.StringAttr.get(value, mlir.context), lambda stored: mlir.StringAttr(stored).value
    ),
    "Axes": _cached(
        lambda value: mlir.DenseI64ArrayAttr.get(value, mlir.context),
        lambda stored: tuple(mlir.DenseI64ArrayAttr(stored)),
    ),
    "np.dtype": _cached(
        lambda value: mlir.TypeAttr.get(_element_type(value), mlir.context),
        lambda stored: decode_dtype(mlir.TypeAttr(stored).value),
    ),
    "np.ndarray": Codec(_encode_array, _decode_array),
    "Dim": _opaque_codec("dim", str, parse_dim),
    "Shape": _opaque_codec("shape", format_shape, parse_shape),
    "Shapes": _opaque_codec("shapes", format_shapes, parse_shapes),
    "Relation": _opaque_codec("relation", format_relation, parse_relation),
}
