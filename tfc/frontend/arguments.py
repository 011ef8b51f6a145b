"""Calling compiled code on the leaves of its arguments, which are not copied."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfc.frontend.array import Array
from tfc.frontend.conversion import PYTHON_NUMBERS, as_operand, borrow, cast, is_weak, result_type
from tfc.frontend.dispatch import Operators
from tfc.frontend.pytrees import Structure
from tfc.ir.errors import DTypeError
from tfc.ir.types import INT64, TensorType
from tfc.runtime.device import CPU
from tfc.runtime.executable import BoundCall, EntryPoint


def as_argument(leaf: Any, dtype: np.dtype | None = None) -> Array:
    """A Python number takes `dtype`, if one is declared and it fits. Otherwise it stays weak."""
    if not isinstance(leaf, Operators) and type(leaf) not in PYTHON_NUMBERS:
        return Array(borrow(leaf))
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


class Shortcut:
    """A call on the CPU that has been checked before, for leaves that are alike in all that `likeness` gives."""

    def __init__(self, bound: BoundCall, arrays: list[Array], constants: list[Array], results: Structure) -> None:
        bound.expect_more_calls([x._type for x in arrays + constants])
        self._run, self._dtypes, self._nest = bound.__call__, [x.dtype for x in arrays], results.unflatten
        self._constants = [x._for_call_on(CPU) for x in constants]

    def run(self, leaves: list[Any]) -> Any:
        for i, leaf in enumerate(leaves):
            if type(leaf) is not np.ndarray:
                leaves[i] = leaf._host if type(leaf) is Array else as_argument(leaf, self._dtypes[i])._host
        return self._nest(map(_result_on_cpu, self._run(leaves + self._constants)))

    @staticmethod
    def fits(leaves: Sequence[Any], arrays: Sequence[Array]) -> bool:
        """Whether `arrays` are the leaves as they are, with nothing to convert but numbers."""
        return len(leaves) == len(arrays) and all(
            type(leaf) in PYTHON_NUMBERS
            or (type(leaf) in (np.ndarray, Array) and leaf.dtype == x.dtype and not x._trace)
            for leaf, x in zip(leaves, arrays)
        )


def likeness(leaf: Any) -> Any:
    kind = type(leaf)
    if kind is np.ndarray:
        return leaf.dtype, leaf.shape
    return (leaf._type, leaf._is_weak, leaf._device, leaf._trace, leaf._host is None) if kind is Array else kind


def _result_on_cpu(data: np.ndarray) -> Array:
    """As `Array(data, device=CPU)`, in a third of the time."""
    x = object.__new__(Array)
    x._host, x._type, x._device, x._is_weak = data, tuple.__new__(TensorType, (data.dtype, data.shape)), CPU, False
    x._resident = x._value = x._trace = None
    return x


def invoke(bound: BoundCall, arrays: Sequence[Array]) -> list[Array]:
    device = bound.device
    return [Array(result, device=device) for result in bound([x._for_call_on(device) for x in arrays])]
