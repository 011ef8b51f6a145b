"""`distributed.einsum`: one compiled module for all slices, called as an op that has derivatives."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfc.codegen.toolchain.target import Target
from tfc.distributed.slices import Slicing, choose_slices
from tfc.distributed.tasks import sum_over_slices
from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import DTypeLike, cast
from tfc.frontend.core.host_calls import call_host
from tfc.frontend.core.trace import specialize
from tfc.frontend.driver.compilation import resolve_target
from tfc.frontend.functions import einsum as local
from tfc.frontend.jit.export import export
from tfc.frontend.jit.jitted import jit
from tfc.frontend.rules.call import CallWithRules
from tfc.frontend.tracing.staging import is_staged
from tfc.frontend.transforms.derivatives import vjp
from tfc.interop.packages import require
from tfc.ir.errors import ArgumentError, DTypeError
from tfc.ir.types import BOOL, TensorType, is_inexact
from tfc.runtime.seal import seal


def einsum(
    *operands: Any, client: Any = None, max_size: int, optimize: Any = "auto", dtype: DTypeLike = None, arch: Any = None
) -> Array:
    """`tfc.einsum` on the workers of `client`, in slices whose intermediates have at most `max_size` elements.

    `client` is by default the current one. `optimize` is a method of cotengra, a path, or an optimiser or a tree of
    cotengra. `arch` names the processors of the workers, where they are not like this machine's.
    """
    client, max_size, target = _checked_client(client), _checked_size(max_size), resolve_target("cpu", arch)
    terms, output, symbolic_sizes, result_dtype = local.normalized(operands, dtype)
    sizes = {label: specialize(size) for label, size in symbolic_sizes.items()}
    if 0 in sizes.values():  # There is nothing to compute.
        return local.einsum(*operands, dtype=dtype)
    slicing = choose_slices([*(term.labels for term in terms), output], sizes, max_size, optimize)
    # Booleans are added as such, since a count of true products could wrap around.
    arrays = [cast(x, BOOL) if result_dtype == BOOL else x for x, _ in terms]
    return cast(_Contraction(client, slicing, target, arrays).result(), result_dtype)


def _checked_client(client: Any) -> Any:
    distributed, hint = require("distributed", "dask"), "Pass client=distributed.Client(...)."
    try:
        client = distributed.get_client() if client is None else client
    except ValueError:
        raise ArgumentError("there is no current Dask client", hint) from None
    if not isinstance(client, distributed.Client):
        raise DTypeError(f"client is a {type(client).__name__}", hint)
    if client.asynchronous or client.status in ("closing", "closed"):
        raise ArgumentError(f"the Dask client is {'asynchronous' if client.asynchronous else 'closed'}", hint)
    return client


def _checked_size(max_size: Any) -> int:
    if not isinstance(max_size, int | float | np.integer | np.floating) or not 1 <= max_size < np.inf:
        raise ArgumentError(f"max_size is {max_size!r}", "Give a positive number of elements, such as 2**27.")
    return int(max_size)


@functools.lru_cache(maxsize=16)
def _compile(slicing: Slicing, dtype: np.dtype, target: Target) -> bytes:
    subscripts, shapes = slicing.one_slice()
    types = [str(TensorType(dtype, shape)) for shape in shapes]

    def value(operands: list[Array]) -> Array:
        return local.einsum(subscripts, *operands, optimize=slicing.path)

    def adjoint(operands: list[Array], cotangent: Array) -> list[Array]:
        return vjp(value, operands)[1](cotangent)[0]

    functions = {"value": jit(value, signature=(types[:-1],))}
    if is_inexact(dtype):
        functions["adjoint"] = jit(adjoint, signature=(types[:-1], types[-1]))
    return seal(*export(functions, target).binary())


class _Contraction(CallWithRules):
    """The value and each derivative are calls of the host, so they work from compiled code too."""

    def __init__(self, client: Any, slicing: Slicing, target: Target, inputs: list[Array]) -> None:
        super().__init__("distributed.einsum", (client, slicing, target), inputs)
        self._client, self._slicing, self._target, self._count = client, slicing, target, len(inputs)
        self._term_types = [TensorType(inputs[0].dtype, shape) for shape in slicing.shapes]
        self._computed: tuple[list[np.ndarray], np.ndarray] | None = None

    def run(self, inputs: list[Array]) -> Array:
        if is_staged(inputs):
            return call_host(self.name, self._value, inputs, self._term_types[-1:])[0]
        # Outside jit the backward pass asks for the value again, which must not cost a second contraction.
        operands = [np.asarray(x) for x in inputs]
        self._computed = operands, self._value(*operands)
        return Array(self._computed[1])

    def push_forward(self, inputs: list[Array], tangents: list[Array]) -> tuple[Array, Array]:
        name = f"the derivative of {self.name}"
        (value,) = call_host(name, self._value, inputs, self._term_types[-1:])

        def backward(cotangent: Array) -> list[Array]:
            return call_host(name, self._adjoint, [*inputs, cotangent], self._term_types[:-1])

        def forward(tangents: list[Array]) -> Array:
            return call_host(name, self._tangent, inputs + tangents, self._term_types[-1:])[0]

        return value, self.by_adjoint(value, tangents, backward, forward)

    def _value(self, *operands: np.ndarray) -> np.ndarray:
        if self._computed and all(map(np.array_equal, operands, self._computed[0])):
            return self._computed[1]
        return self._sum("value", operands, [self._count])[0]

    def _adjoint(self, *operands_and_cotangent: np.ndarray) -> list[np.ndarray]:
        return self._sum("adjoint", operands_and_cotangent, range(self._count))

    def _tangent(self, *arrays: np.ndarray) -> np.ndarray:
        """The contraction is linear in each operand."""
        operands, tangents, type = arrays[: self._count], arrays[self._count :], self._term_types[-1]
        parts = (self._value(*operands[:i], x, *operands[i + 1 :]) for i, x in enumerate(tangents) if x.any())
        return functools.reduce(operator.add, parts, np.zeros(self._slicing.shapes[-1], type.dtype))

    def _sum(self, function: str, arrays: Sequence[np.ndarray], results: Sequence[int]) -> list[np.ndarray]:
        module = _compile(self._slicing, arrays[0].dtype, self._target)
        return sum_over_slices(_checked_client(self._client), module, function, self._slicing, arrays, results)
