"""Calling a NumPy function from a trace."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind_many
from tfc.ir import ops
from tfc.ir.ops.control import shapes_of
from tfc.ir.ops.custom import HostFunction
from tfc.ir.types import DTYPE_NAMES, TensorType

_numbers = itertools.count(1)


def bind_host_call(
    function: HostFunction, inputs: Sequence[Array], types: list[TensorType], parameters: str = "{}", waits: bool = True
) -> list[Array]:
    dtypes = " ".join(DTYPE_NAMES[type.dtype] for type in types)
    attributes = {"function": function, "parameters": parameters, "dtypes": dtypes, "shapes": shapes_of(types)}
    return bind_many(ops.host_call, inputs, attributes, uses_symbols=waits)


def call_host(name: str, body: Callable[..., Any], inputs: Sequence[Array], types: list[TensorType]) -> list[Array]:
    """For a function that is made for this one call. A module tells its NumPy functions apart by their names."""
    return bind_host_call(HostFunction(f"{name} (call {next(_numbers)})", body), inputs, types)
