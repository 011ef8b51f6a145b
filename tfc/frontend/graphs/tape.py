"""The eager tape: `backward` on a value that was computed from variables."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array, Variable
from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.dispatch import add_members
from tfc.frontend.core.nodes import Node, Output, Tape, leaf, recording
from tfc.frontend.graphs.subgraph import Subgraph
from tfc.frontend.mutation.layouts import like, normalized
from tfc.frontend.mutation.memory import leaf_of
from tfc.frontend.mutation.results import as_new
from tfc.frontend.transforms.derivatives import stop_gradient
from tfc.frontend.transforms.tangents import as_seed
from tfc.ir import ops
from tfc.ir.errors import InactiveError, IntegerGradError, NonScalarGradError
from tfc.ir.locks import new_lock
from tfc.ir.types import is_inexact

_accumulating = new_lock()


def new_variable(tape: Tape, data: Any, dtype: Any) -> Variable:
    x = as_array(data, dtype)
    if not is_inexact(x.dtype):
        raise IntegerGradError(f"a variable of {x._type} would have no derivative", "Pass floats (3.0, not 3).")
    array = x._concrete("a variable")
    variable = Variable(array, leaf(x._type, array), tape, device=x._device)
    variable._strides = normalized(like([data], x._type.shape), x._type.shape)
    return variable


def no_grad() -> AbstractContextManager[None]:
    """No derivative flows through the ops inside. It also works as a decorator."""
    return recording(False)


def _copy(x: Variable, memo: Any) -> Array:
    """Of a leaf, a new leaf with a gradient of its own."""
    return x.copy() if x._value.node.op is not None else new_variable(x._trace, x, None)


def _backward(y: Array, cotangent: Any = None) -> None:
    """Add the gradient of `y`, or the pull-back of `cotangent`, to the `grad` of each variable that it depends on."""
    if not isinstance(y._trace, Tape):
        raise InactiveError(
            f"this {y._type} was not recorded", "Compute it from a tfc.variable, outside no_grad and jit."
        )
    if cotangent is None and y.ndim:
        raise NonScalarGradError(f"backward needs one number, and this is {y._type}", "Sum it, or pass a cotangent.")
    seed = (
        np.array(1, y.dtype) if cotangent is None else as_seed("cotangent", cotangent, y._type)._concrete("a cotangent")
    )
    graph = Subgraph([y._value], shares_symbols=False)
    leaves = {i: input.node for i, input in enumerate(graph.inputs) if isinstance(input, Output)}
    derivative = y._trace.context._cache.derive(graph.key(), graph.function, ops.vjp, tuple(leaves), (0,))
    if not derivative.of:
        return
    arrays = [input.data if isinstance(input, Output) else input for input in graph.inputs]
    gradients = derivative.eager.run([*arrays, seed])
    with _accumulating:
        for position, gradient in zip(derivative.wrt, gradients):
            node = leaves[position].original or leaves[position]
            total = gradient if node.gradient is None else np.asarray(node.gradient._data + gradient)
            node.gradient = Array(total)


def _first_leaf(x: Variable) -> Node:
    node = leaf_of(x).node
    return node.original or node


def _grad(x: Variable) -> Array | None:
    """None until a `backward` reaches it, and always for a value that is computed from others."""
    if (gradient := _first_leaf(x).gradient) is not None:
        gradient._device = x._device
    return gradient if gradient is None or gradient.shape == x.shape else gradient.reshape(x.shape)


def _set_grad(x: Variable, gradient: Any) -> None:
    node = _first_leaf(x)
    if gradient is not node.gradient:
        node.gradient = (
            None
            if gradient is None
            else as_new(stop_gradient(as_seed("gradient", gradient, x._type)).reshape(node.types[0].shape))
        )


def _zero_grad(x: Variable) -> None:
    _first_leaf(x).gradient = None


add_members(Array, backward=_backward, detach=stop_gradient)
add_members(Variable, grad=property(_grad, _set_grad), zero_grad=_zero_grad, __deepcopy__=_copy)
