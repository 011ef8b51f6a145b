"""The leaves of lazy graphs, and their evaluation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array, TracedTensor
from tfc.frontend.core.bind import lazy_operand
from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.dispatch import add_members
from tfc.frontend.core.nodes import Node, Output, leaf, type_of
from tfc.frontend.core.trace import LAZY
from tfc.frontend.driver.arguments import as_argument, bind_arguments, invoke
from tfc.frontend.driver.compilation import resolve_target
from tfc.frontend.driver.program import Program
from tfc.frontend.graphs.subgraph import Subgraph
from tfc.frontend.mutation.layouts import like
from tfc.frontend.mutation.memory import leaf_of
from tfc.frontend.tracing.staging import program_for
from tfc.ir import dims, ops
from tfc.ir.errors import ArgumentError, DTypeError, NotALeafError, SignatureError
from tfc.ir.module import Function
from tfc.ir.ops.calls import all_sizes
from tfc.ir.signature import parse_type
from tfc.ir.symbols import used_in
from tfc.ir.types import TensorType


def _new_leaf(type: TensorType, data: np.ndarray | None) -> TracedTensor:
    output = leaf(type, data)
    LAZY.leaves.add(output.node)
    return TracedTensor(None, output, LAZY)


def traced(data: Any, dtype: Any = None) -> TracedTensor:
    """A leaf of a lazy graph, which holds `data`."""
    x = as_array(data, dtype)
    tensor = _new_leaf(x._type, x._concrete("a leaf"))
    tensor._strides = like([data], x._type.shape)
    return tensor


def placeholder(type: str) -> TracedTensor:
    """A leaf without data, such as `placeholder("f64[n]")`. One name is one size in all of a graph."""
    if not isinstance(type, str):
        raise SignatureError(f"the type of a placeholder is a {type.__class__.__name__}", 'Write one such as "f64[n]".')
    parsed = parse_type(type)
    if kept := [name for name in dims.symbols(parsed.shape) if name.startswith(("found_", "seed_", "_"))]:
        raise SignatureError(f"tfc keeps the name {kept[0]} for sizes of its own", "Choose another.")
    return _new_leaf(parsed, None)


def as_leaf(x: Any, role: str) -> Output:
    if not isinstance(x, TracedTensor):
        raise NotALeafError(f"{role} is a {type(x).__name__}, not a leaf of a graph", "Make it with tfc.traced.")
    output = leaf_of(x)
    node = output.node
    if node.op is not None and output.data is None:
        hint = "Use a tensor from tfc.traced or tfc.placeholder, or make this one a leaf with checkpoint()."
        raise NotALeafError(f"{role} is a {x._type} that is computed from others", hint)
    if node.op is ops.reshape and not type_of(node.operands[0]).is_static:
        raise NotALeafError(f"{role} is a checkpoint whose size depends on data", "Make a leaf of it with tfc.traced.")
    return output


def data_of(input: Output | np.ndarray, hint: str) -> Array:
    if isinstance(input, Output) and input.data is None:
        raise ArgumentError(f"the graph needs a placeholder {input.type}, which was not given", hint)
    return Array(input.data if isinstance(input, Output) else input)


def closed_function(graph: Subgraph, hint: str) -> Function:
    function = graph.function()
    if free := used_in(function) - dims.symbols(all_sizes(function.input_types)):
        raise ArgumentError(f"the graph uses the size {min(free)}, of a placeholder that was not given", hint)
    return function


def evaluate(tensors: Sequence[Array], feeds: Mapping[TracedTensor, Any] | None, target: str) -> list[Array]:
    if feeds is not None and not isinstance(feeds, Mapping):
        raise DTypeError(f"the values of the placeholders are a {type(feeds).__name__}", "Write eval({p: array}).")
    fed = {as_leaf(x, "a key of the values"): as_argument(value, x.dtype) for x, value in (feeds or {}).items()}
    if held := [x for x in fed if x.data is not None]:
        raise ArgumentError(f"a leaf {held[0].type} that has data cannot be given a value", "Use a tfc.placeholder.")
    first = sorted(fed, key=lambda x: x.node.serial)
    graph, hint = (
        Subgraph(list(map(lazy_operand, tensors)), first, stops_at_checkpoints=True),
        "Write eval({p: array}).",
    )
    arrays = [fed[x] for x in first] + [data_of(input, hint) for input in graph.inputs[len(first) :]]
    resolved = resolve_target(target, "host")
    program = program_for((graph.key(), resolved), lambda: Program(closed_function(graph, hint), resolved))
    names = [f"leaf {i}" for i in range(len(arrays))]
    return invoke(bind_arguments(program.entry_point(), arrays, names), arrays)


def _eval(tensor: TracedTensor, feeds: Mapping[TracedTensor, Any] | None = None, *, target: str = "cpu") -> Array:
    """A graph is compiled once for its structure. `feeds` gives the placeholders."""
    if tensor._value.data is not None and not feeds and target == "cpu":
        return Array(tensor._value.data)
    return evaluate([tensor], feeds, target)[0]


def _checkpoint(tensor: TracedTensor, *, target: str = "cpu") -> TracedTensor:
    """Evaluations start from its value from now on. Derivatives go on into its graph."""
    if tensor._value.data is None:
        value = evaluate([tensor], None, target)[0]
        if tensor._type != value._type:  # Its sizes are known now.
            node = Node(ops.reshape, [tensor._value], {"shape": value._type.shape}, [value._type])
            tensor._value, tensor._type = Output(node, 0, value._type), value._type
        node = tensor._value.node
        node.data = {**node.data, tensor._value.position: value._concrete("a checkpoint")}
    return tensor


def _attached_data(tensor: TracedTensor) -> Array | None:
    """The value of a leaf or a checkpoint. None for a placeholder, and for what has yet to be computed."""
    return None if tensor._value.data is None else Array(tensor._value.data)


add_members(TracedTensor, eval=_eval, checkpoint=_checkpoint, attached_data=_attached_data)
