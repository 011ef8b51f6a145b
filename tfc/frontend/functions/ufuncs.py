"""What NumPy's ufuncs share: promotion, broadcasting, and the choice of an op by dtype."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind, bind_many
from tfc.frontend.core.broadcasting import broadcast_together, stretch
from tfc.frontend.core.conforming import with_shape
from tfc.frontend.core.conversion import (
    ArrayLike,
    DTypeLike,
    as_array,
    as_dtype,
    as_operand,
    cast_for,
)
from tfc.frontend.core.dispatch import numpy_function
from tfc.ir import ops
from tfc.ir.errors import UnsupportedError
from tfc.ir.types import BOOL

Function = Callable[..., Any]


def ufunc_like(ufunc: np.ufunc, formula: Function, prepare: Function = cast_for) -> Function:
    """`formula` gets operands of one shape, in the dtypes of NumPy's loop."""
    name = ufunc.__name__

    def function(*args: ArrayLike, dtype: DTypeLike = None) -> Any:
        if len(args) != ufunc.nin:
            raise UnsupportedError(f"{name} takes {ufunc.nin} arrays and no output, and was given {len(args)}")
        operands = list(map(as_operand, args))
        if dtype is not None:
            dtype = as_dtype(dtype)
            # `dtype` is that of the result. For a predicate it says nothing of the operands.
            chosen = cast_for(ufunc, operands, dtype)
            operands = operands if dtype == BOOL else list(chosen)
        return formula(*broadcast_together(name, prepare(ufunc, operands)))

    def outer(a: ArrayLike, b: ArrayLike, *, dtype: DTypeLike = None) -> Any:
        x, y = as_array(a), as_array(b)
        return function(with_shape(x, x._type.shape + (1,) * y.ndim), y, dtype=dtype)

    if ufunc.nin == 2:
        numpy_function(outer, f"{name}.outer")
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"As `numpy.{name}`."
    return numpy_function(function)


def primitive(op: ops.Op, **by_kind: ops.Op | Function) -> Function:
    """`op`, or for the dtype kinds that are named (as in `biu=`) another op or formula."""

    special = {kind: choice for kinds, choice in by_kind.items() for kind in kinds}

    def formula(*operands: Array) -> Array:
        chosen = special.get(operands[0]._type.dtype.kind, op)
        return bind_many(chosen, operands, {})[0] if isinstance(chosen, ops.Op) else chosen(*operands)

    return formula


def unchanged(x: Array) -> Array:
    return x


def filled(value: Any) -> Function:
    return lambda x: stretch(as_array(value), x._type.shape)


def on_parts(function: Function) -> Function:
    return lambda z: bind(ops.complex, function(z.real), function(z.imag))
