"""Reads a StableHLO function for scheduling: its ops with their symbolic shapes, and its effects.

Static and dynamic forms of an op read alike, and elementwise ops go by the short names of `kernel/arithmetic`.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tfc.codegen.lowering.elementwise import DIRECT
from tfc.codegen.lowering.linalg import DIMENSION_FIELDS
from tfc.ir.dim_text import parse_relation, parse_shape
from tfc.ir.dims import Dim, Shape
from tfc.ir.encoding import CODECS, decode_dtype, decode_location
from tfc.ir.interface import Failure
from tfc.ir.ops.indexing import GATHER_NAMES, SCATTER_NAMES, Addressing
from tfc.ir.types import TensorType

_RENAMED = {name: op.name for op, name in DIRECT.items()}
_STATIC_FORMS = {
    "dynamic_broadcast_in_dim": "broadcast_in_dim",
    "dynamic_gather": "gather",
    "dynamic_iota": "iota",
    "dynamic_pad": "pad",
    "dynamic_reshape": "reshape",
    "real_dynamic_slice": "slice",
}


@dataclass(eq=False)
class Node:
    op: str
    type: TensorType
    operands: list[Node] = field(default_factory=list)
    params: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<{self.op} {self.type}>"


class Binding(NamedTuple):
    symbol: Dim
    bound: Dim


class Effect(NamedTuple):
    """What the host does between kernels: a guard, a check, or taking a size from data. `reads` are scalars."""

    action: Failure | Binding
    reads: list[Node]


@dataclass
class Graph:
    name: str
    arguments: list[Node]
    results: list[Node]
    effects: list[Effect]

    @property
    def outputs(self) -> list[Node]:
        """What leaves the kernels, in the order in which it is needed."""
        return [node for effect in self.effects for node in effect.reads] + self.results

    def nodes(self) -> list[Node]:
        """The live nodes, operands first, in an order that ends each chain before it starts the next."""
        order: list[Node] = []
        seen: set[Node] = set()
        outputs = self.outputs
        stack = [(node, False) for node in reversed(outputs)]
        while stack:
            node, expanded = stack.pop()
            if expanded:
                order.append(node)
            elif node not in seen:
                seen.add(node)
                stack += [(node, True), *((operand, False) for operand in reversed(node.operands))]
        return order


def _type_of(value: Any, notes: Any) -> TensorType:
    shape = parse_shape(notes["tfc.shape"].value) if "tfc.shape" in notes else tuple(value.type.shape)
    return TensorType(decode_dtype(value.type.element_type), shape)


def read_function(function: Any) -> Graph:
    block, attributes = function.regions[0].blocks[0], function.attributes
    notes = attributes["arg_attrs"] if "arg_attrs" in attributes else [{}] * len(block.arguments)
    nodes = {value: Node("argument", _type_of(value, note)) for value, note in zip(block.arguments, notes)}
    graph = Graph(attributes["sym_name"].value, list(nodes.values()), [], [])
    for view in block:
        operation = view.operation
        name, operands = operation.name.partition(".")[2], [nodes[value] for value in operation.operands]
        if name == "return":
            graph.results = operands
        elif name != "custom_call":
            result = operation.results[-1]
            nodes[result] = _read_op(name, _type_of(result, operation.attributes), operands, operation)
            if "tfc.binds" in operation.attributes:
                binding = Binding(*parse_shape(operation.attributes["tfc.binds"].value))
                graph.effects.append(Effect(binding, [nodes[result]]))
        elif "tfc.error" in operation.attributes:  # The others restate the signature.
            graph.effects.append(_read_assertion(operation, operands))
    return graph


def _read_assertion(operation: Any, operands: list[Node]) -> Effect:
    attributes = operation.attributes
    holds = parse_relation(attributes["tfc.holds"].value) if "tfc.holds" in attributes else None
    error, message, hint = (attributes[name].value for name in ("tfc.error", "error_message", "tfc.hint"))
    return Effect(Failure(error, message, hint, decode_location(operation.location), holds), [] if holds else operands)


def _read_op(name: str, type: TensorType, operands: list[Node], operation: Any) -> Node:
    attributes = operation.attributes

    def sizes(attribute: str, operand: int) -> Shape:
        if attribute in attributes:
            return tuple(attributes[attribute])
        params = operands[operand].params
        return params["sizes"] if "sizes" in params else tuple(params["value"].tolist())

    def node(op: str, used: int | None = None, /, **params: Any) -> Node:
        return Node(op, type, operands[:used], params)

    if "tfc.sizes" in attributes:
        return node("size", 0, sizes=parse_shape(attributes["tfc.sizes"].value))
    match _STATIC_FORMS.get(name, name):
        case "constant":
            return node("constant", value=CODECS["np.ndarray"].decode(attributes["value"]))
        case "iota":
            return node("iota", 0, axis=attributes["iota_dimension"].value)
        case "broadcast_in_dim":
            return node("broadcast", 1, axes=tuple(attributes["broadcast_dimensions"]))
        case "reshape":
            return node("reshape", 1)
        case "transpose":
            return node("transpose", permutation=tuple(attributes["permutation"]))
        case "reverse":
            return node("reverse", axes=tuple(attributes["dimensions"]))
        case "slice":
            return node("slice", 1, starts=sizes("start_indices", 1), strides=sizes("strides", 3))
        case "pad":
            strides = tuple(gap + 1 for gap in sizes("interior_padding", 4))
            return node("pad", 2, starts=sizes("edge_padding_low", 2), strides=strides)
        case "concatenate" | "sort":
            return node(name, axis=attributes["dimension"].value)
        case "reduce":
            return node("reduce", 1, axes=tuple(attributes["dimensions"]), combiner=_combiner(operation))
        case "dot_general":
            lists = _fields(attributes["dot_dimension_numbers"])
            return node("dot", **{key: tuple(lists.get(name, ())) for key, name in DIMENSION_FIELDS.items()})
        case "gather":
            return node("gather", 2, addressing=_addressing(attributes["dimension_numbers"], GATHER_NAMES))
        case "scatter":
            addressing = _addressing(attributes["scatter_dimension_numbers"], SCATTER_NAMES)
            return node("scatter", addressing=addressing, combiner=_combiner(operation))
        case "compare":
            return node(str(attributes["comparison_direction"])[-3:-1].lower())
        case "composite":
            options = attributes.get("composite_attributes", ())
            return node(attributes["name"].value.removeprefix("tfc."), **{o.name: o.attr.value for o in options})
        case "complex" if conjugated := _conjugated(*operands):
            return Node("conj", type, [conjugated])
    return node(_RENAMED.get(name, name))


def _combiner(operation: Any) -> str:
    """The one op of a region, or "set" if it only returns the new value."""
    return _RENAMED.get(operation.regions[0].blocks[0].operations[0].operation.name.partition(".")[2], "set")


def _fields(attribute: Any) -> dict[str, Any]:
    """The bindings have no accessors for StableHLO's attributes. Their text leaves out what is empty or 0."""
    return {name: json.loads(value) for name, value in re.findall(r"(\w+) = (\[.*?\]|\d+)", str(attribute))}


def _addressing(attribute: Any, names: tuple[str, ...]) -> Addressing:
    fields = _fields(attribute)
    return Addressing.of({n: fields.get(n, 0) if n == "index_vector_dim" else tuple(fields.get(n, ())) for n in names})


def _conjugated(real: Node, imag: Node) -> Node | None:
    """`z`, if these are the parts of its conjugate."""
    if (real.op, imag.op) == ("real", "neg") and imag.operands[0].op == "imag":
        return real.operands[0] if imag.operands[0].operands == real.operands else None
    return None
