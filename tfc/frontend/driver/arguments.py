"""Calling compiled code on the leaves of its arguments, which are not copied."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfc.frontend.core import gpu_dlpack
from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import PYTHON_NUMBERS, as_operand, borrow, cast, is_weak, result_type
from tfc.frontend.core.dispatch import Operators
from tfc.ir.errors import DTypeError
from tfc.ir.types import INT64
from tfc.runtime.executable import BoundCall, EntryPoint


def as_argument(leaf: Any, dtype: np.dtype | None = None) -> Array:
    """A Python number takes `dtype`, if one is declared and it fits. Otherwise it stays weak."""
    if type(leaf) is bool:
        return Array(np.array(leaf), is_weak=True)
    if type(leaf) is float and dtype is not None and dtype == np.float64:  # The usual number needs no promotion.
        return Array(np.array(leaf))
    if not isinstance(leaf, Operators) and type(leaf) not in PYTHON_NUMBERS:
        gpu = gpu_dlpack.gpu_of(leaf)
        return Array(gpu_dlpack.imported(leaf, gpu, copy=None), device=gpu) if gpu else Array(borrow(leaf))
    if isinstance(leaf, Array) and leaf._place is not None and leaf._place.memory.exports:
        return leaf._snapshot()  # So that no device keeps a copy of what NumPy may change.
    operand = as_operand(leaf)
    if dtype is not None and is_weak(operand) and result_type(operand, dtype) == dtype:
        return cast(operand, dtype)
    if isinstance(operand, Array):
        return operand
    return Array(cast(operand, INT64)._data if type(operand) is int else np.array(operand), is_weak=True)


def not_an_array(name: str, error: DTypeError) -> DTypeError:
    hint = error.hint or "Pass arrays and numbers, or name the argument in static_argnames."
    return DTypeError(f"argument {name}: {error.message}", hint)


def bind_arguments(
    entry: EntryPoint, arguments: Sequence[Array], names: Sequence[str], constants: Sequence[Array] = ()
) -> BoundCall:
    """The arguments choose the device. The constants that the function captured follow them there."""
    devices = {x._device for x in arguments if x._device}
    return entry.bind([x._type for x in (*arguments, *constants)], [*names, *["a constant"] * len(constants)], devices)


def invoke(bound: BoundCall, arrays: Sequence[Array]) -> list[Array]:
    device = bound.device
    return [Array(result, device=device) for result in bound([x._for_call_on(device) for x in arrays])]
