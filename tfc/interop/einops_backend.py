"""tfc as a backend of einops."""

from __future__ import annotations

from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.broadcasting import broadcast_to
from tfc.frontend.core.sizes import SymbolicSize
from tfc.frontend.functions.einsum import einsum
from tfc.frontend.functions.manipulation import concatenate, expand_dims, stack
from tfc.ir.types import is_inexact


class _SymbolicShape(tuple[Any, ...]):
    """einops takes a shape that it cannot hash to be symbolic. Hashing a size would specialise it."""

    __hash__ = None  # type: ignore[assignment]


class _Backend:
    framework_name = "tfc"

    def is_appropriate_type(self, tensor: Any) -> bool:
        return isinstance(tensor, Array)

    def is_float_type(self, x: Array) -> bool:
        return is_inexact(x.dtype)

    def shape(self, x: Array) -> tuple[Any, ...]:
        return _SymbolicShape(x.shape) if any(isinstance(size, SymbolicSize) for size in x.shape) else x.shape

    def add_axes(self, x: Array, n_axes: int, pos2len: dict[int, Any]) -> Array:
        x = expand_dims(x, tuple(pos2len))
        return broadcast_to(x, [pos2len.get(axis, size) for axis, size in enumerate(x.shape)])

    stack_on_zeroth_dimension = staticmethod(stack)
    concat = staticmethod(concatenate)
    einsum = staticmethod(einsum)


def register(backends: Any) -> None:
    backends._loaded_backends["tfc"] = type("TfcBackend", (_Backend, backends.AbstractBackend), {})()
