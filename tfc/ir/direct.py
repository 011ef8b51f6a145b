"""The reference of an op, with all that follows from its types and attributes worked out once."""

from __future__ import annotations

import contextvars
import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tfc.ir import ops
from tfc.ir.dims import estimate
from tfc.ir.ops.shape import window_key
from tfc.ir.types import TensorType, is_inexact, other_axes

Call = Callable[..., Any]

_quiet = contextvars.Context()
_quiet.run(np.seterr, all="ignore")
# `quiet_context().run(f, x)` is `f(x)` under `np.errstate(all="ignore")`, at a tenth of the cost. `f` sees no other
# context variable.
quiet_context = _quiet.copy

_REDUCTIONS = {ops.reduce_sum: np.add, ops.reduce_max: np.maximum, ops.reduce_min: np.minimum}


def direct_call(op: ops.Op, types: Sequence[TensorType], attributes: Mapping[str, Any]) -> Call:
    """It gives the bits that `op.evaluate` gives, for operands of these static types. A scalar may be NumPy's."""
    x: Any = types[0] if types else None
    match op:
        case ops.reshape:
            return operator.methodcaller("reshape", attributes["shape"])
        case ops.transpose:
            return operator.methodcaller("transpose", attributes["permutation"])
        case ops.slice:
            return operator.itemgetter(window_key(**attributes))
        case ops.update_slice:
            return functools.partial(
                _updated, window_key(attributes["starts"], tuple(map(estimate, types[1].shape)), attributes["strides"])
            )
        case ops.convert:
            return operator.methodcaller("astype", attributes["dtype"])
        case ops.div if is_inexact(x.dtype):
            return np.divide
        case ops.concatenate:
            axis = attributes["axis"]
            return lambda *parts: np.concatenate(parts, axis)
        case ops.broadcast:
            return _broadcast(x, **attributes)
        case ops.dot:
            return _dot(*types, **attributes)
        case ops.call_compiled:
            # It is compiled when it first runs.
            runner = functools.cache(lambda: attributes["target"].runner(types))
            return lambda *arrays: runner()(arrays)
        case _ if op in _REDUCTIONS and x.size and x.dtype in (np.float64, np.complex128):
            reduce, axes = _REDUCTIONS[op].reduce, attributes["axes"]
            return lambda array: reduce(array, axes)
    return functools.partial(op.evaluate, **attributes) if attributes else op.evaluate


def _updated(window: Any, x: np.ndarray, update: np.ndarray) -> np.ndarray:
    result = np.array(x, order="C")
    result[window] = update
    return result


def _broadcast(type: Any, shape: tuple[int, ...], axes: tuple[int, ...]) -> Call:
    general, dtype = functools.partial(ops.broadcast.evaluate, shape=shape, axes=axes), type.dtype
    steps = {axis: math.prod(type.shape[i + 1 :]) for i, axis in enumerate(axes) if type.shape[i] != 1}
    strides = tuple(steps.get(axis, 0) * dtype.itemsize for axis in range(len(shape)))
    if not axes:
        return lambda x: np.ndarray(shape, dtype, x.tobytes(), 0, strides)

    def stretched(x: np.ndarray) -> np.ndarray:
        if not x.flags.c_contiguous:
            return general(x)
        result = np.ndarray(shape, dtype, x, 0, strides)
        result.flags.writeable = False
        return result

    return stretched if math.prod(shape) else general


def _dot(x: Any, y: Any, **axes: tuple[int, ...]) -> Call:
    x_batch, y_batch, x_summed, y_summed = (axes[name] for name in ("x_batch", "y_batch", "x_summed", "y_summed"))
    if not x_batch and x_summed == (x.rank - 1,) and y_summed == (0,) and y.rank <= 2:
        return np.matmul
    x_free, y_free = other_axes(x.rank, x_batch + x_summed), other_axes(y.rank, y_batch + y_summed)
    x_groups, y_groups = (x_batch, x_free, x_summed), (y_batch, y_summed, y_free)
    x_order, y_order = sum(x_groups, ()), sum(y_groups, ())
    x_sizes, y_sizes = (
        tuple(math.prod(type.shape[axis] for axis in group) for group in groups)
        for type, groups in ((x, x_groups), (y, y_groups))
    )
    shape = ops.dot.infer([x, y], axes)[0].shape
    return lambda a, b: (a.transpose(x_order).reshape(x_sizes) @ b.transpose(y_order).reshape(y_sizes)).reshape(shape)
