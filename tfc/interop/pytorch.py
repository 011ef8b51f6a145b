"""A compiled function as a differentiable PyTorch op."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import as_dtype, borrow
from tfc.frontend.driver.program import Program
from tfc.frontend.jit.jitted import Jitted, jit
from tfc.interop.packages import require
from tfc.ir import ops
from tfc.ir.errors import DeviceError, DTypeError, ShapeError
from tfc.ir.ops.calls import inexact_positions
from tfc.ir.types import Axes
from tfc.passes.regions import picked


def to_torch(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, compiled, as a function of PyTorch tensors that autograd differentiates in both modes, to any order.

    Arguments and results are pytrees, as for `jit`. If `f` is jitted, its signature and other options hold.
    """
    torch, compiled = require("torch", "torch"), f if isinstance(f, Jitted) else jit(f)

    @functools.wraps(f, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        leaves, nesting = pytrees.flatten((args, kwargs))
        given = [_stand_in(leaf) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
        tensors = {id(x): leaf for x, leaf in zip(given, leaves) if x is not leaf}
        program, operands, structure = compiled.prepare(*nesting.unflatten(given))
        if not tensors.keys() <= set(map(id, operands)):
            raise DTypeError("the signature has one array where the call has a list of tensors", "Use torch.stack.")
        # The others are copied, since the backward pass reads them after the caller may have changed them.
        inputs = [tensors[id(x)] if id(x) in tensors else torch.from_numpy(np.array(x)) for x in operands]
        return structure.unflatten(_operator().apply(program, *inputs))

    return call


def _stand_in(tensor: Any) -> Array:
    """An array of its type. Under `torch.func`, the elements are at hand only inside the op."""
    if tensor.device.type != "cpu":
        raise DeviceError(f"a tensor is on {tensor.device}, and to_torch takes those on the CPU", "Pass x.cpu().")
    dtype = as_dtype(str(tensor.dtype).removeprefix("torch."))
    return Array(np.broadcast_to(np.zeros((), dtype), tuple(tensor.shape)))


def _placed(values: Sequence[Any], positions: Axes, count: int) -> tuple[Any, ...]:
    return tuple(map(dict(zip(positions, values)).get, range(count)))


@functools.cache
def _operator() -> Any:
    torch = require("torch", "torch")

    class TfcCall(torch.autograd.Function):  # type: ignore[name-defined]
        """A derivative of a program is a program, so this one op serves every order."""

        @staticmethod
        def forward(program: Program, *inputs: Any) -> tuple[Any, ...]:
            return tuple(map(torch.from_numpy, program.run([borrow(x.detach()) for x in inputs])))

        @staticmethod
        def setup_context(context: Any, arguments: tuple[Any, ...], outputs: Any) -> None:
            context.program, *inputs = arguments
            context.save_for_backward(*inputs)
            context.save_for_forward(*inputs)
            # An unused result or a constant input must stay out of a derivative: 0 times an infinite slope is NaN.
            context.set_materialize_grads(False)

        @staticmethod
        def backward(context: Any, *cotangents: Any) -> tuple[Any, ...]:
            inputs, program = context.saved_tensors, context.program
            wrt = tuple(i for i, is_needed in enumerate(context.needs_input_grad[1:]) if is_needed)
            of = tuple(i for i in inexact_positions(program.function.output_types) if cotangents[i] is not None)
            gradients = TfcCall.apply(program.derived(ops.vjp, wrt, of), *inputs, *picked(cotangents, of)) if of else ()
            return None, *_placed(gradients, wrt, len(inputs))

        @staticmethod
        def jvp(context: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
            inputs, program = context.saved_tensors, context.program
            wrt = tuple(i for i in inexact_positions(program.function.input_types) if tangents[i] is not None)
            results = TfcCall.apply(program.derived(ops.jvp, wrt), *inputs, *picked(tangents, wrt))
            types = program.function.output_types
            return _placed(results, inexact_positions(types), len(types))

        @staticmethod
        def vmap(batch: Any, axes: Sequence[int | None], program: Program, *inputs: Any) -> tuple[Any, int]:
            if not batch.batch_size:
                raise ShapeError("torch.vmap of a tfc function needs at least one element", "Use tfc.vmap inside it.")
            rows = [
                TfcCall.apply(program, *(x if axis is None else x.select(axis, i) for x, axis in zip(inputs, axes[1:])))
                for i in range(batch.batch_size)
            ]
            return tuple(map(torch.stack, zip(*rows))), 0

    return TfcCall
