"""The look of an argument: all about it that an array function may go by. It holds no data of an array."""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable
from types import EllipsisType, NoneType
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array, Tracer, Variable
from tfc.ir.types import DTYPE_NAMES

# The look of what no recipe takes.
OTHER = object()
INEXACT_NUMBERS = frozenset({float, complex, *(dtype.type for dtype in DTYPE_NAMES if dtype.kind in "fc")})
_EXACT_NUMBERS = frozenset({bool, *(dtype.type for dtype in DTYPE_NAMES if dtype.kind not in "fc")})
_THEIR_OWN_LOOK = frozenset({str, NoneType, EllipsisType})
_MAX_ITEMS, _MAX_DEPTH = 64, 3


def _look_function(opens_floats: bool) -> Callable[..., Hashable]:
    def look(x: Any, depth: int = 0) -> Any:
        kind = type(x)
        if kind is Array or kind is Variable or kind is Tracer:
            if x._host is None or x._is_weak or ((place := x._place) is not None and place.memory.exports):
                return OTHER
            return kind, x._type, x._strides, x._device
        if kind is int or kind in _THEIR_OWN_LOOK:
            return x
        if kind in INEXACT_NUMBERS:
            return kind if opens_floats else (kind, struct.pack("dd", x.real, x.imag))
        if kind is tuple or kind is list:
            if len(x) > _MAX_ITEMS or depth == _MAX_DEPTH:
                return OTHER
            looks: list[Hashable] = [kind]
            for item in x:
                looks.append(item if type(item) is int else look(item, depth + 1))
            return tuple(looks)
        if kind is slice and depth < _MAX_DEPTH:
            return kind, look(x.start, depth + 1), look(x.stop, depth + 1), look(x.step, depth + 1)
        if kind is np.ndarray and opens_floats:
            return kind, x.dtype, x.shape, x.strides
        if kind in _EXACT_NUMBERS or (kind is type and (x is int or x in _EXACT_NUMBERS or x in INEXACT_NUMBERS)):
            return kind, x
        return (kind, x) if issubclass(kind, np.dtype) and x in DTYPE_NAMES else OTHER

    return look


# For most functions. A float counts with its value, and NumPy's arrays are not taken.
look_at_values = _look_function(opens_floats=False)
# For the functions that only ever compute with floats and NumPy's arrays, so that one recipe serves for all values.
look_at_operands = _look_function(opens_floats=True)
