"""Reads a StableHLO function for scheduling: its ops with their symbolic shapes, and its assertions.

Static and dynamic forms of an op read alike, and elementwise ops go by the short names of `kernel/arithmetic`.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from tfc.codegen.lowering.elementwise import DIRECT
from tfc.codegen.lowering.linalg import DIMENSION_FIELDS
from tfc.ir.dim_text import parse_relation, parse_shape
from tfc.ir.dims import Shape
from tfc.ir.encoding import CODECS, decode_dtype, decode_location
from tfc.ir.interface import Failure
from tfc.ir.types import TensorType

_RENAMED = {name: op.name for op, name in DIRECT.items()}
_STATIC_FORMS = {
    "dynamic_broadcast_in_dim": "broadcast_in_dim",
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


@dataclass
class Graph:
    name: str
    arguments: list[Node]
    results: list[Node]
    # A check has the node of its condition, and a guard its relation.
    assertions: list[tuple[Failure, Node | None]]

    def nodes(self) -> list[Node]:
        """The live nodes, operands first, in an order that ends each chain before it starts the next."""
        order: list[Node] = []
        seen: set[Node] = set()
        outputs = self.results + [condition for _, condition in self.assertions if condition]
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
        elif "tfc.error" in operation.attributes:  # The others restate the signature.
            graph.assertions.append(_read_assertion(operation, operands[0]))
    return graph


def _read_assertion(operation: Any, condition: Node) -> tuple[Failure, Node | None]:
    attributes = operation.attributes
    holds = parse_relation(attributes["tfc.holds"].value) if "tfc.holds" in attributes else None
    error, message, hint = (attributes[name].value for name in ("tfc.error", "error_message", "tfc.hint"))
    return Failure(error, message, hint, decode_location(operation.location), holds), None if holds else condition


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
            combiner = operation.regions[0].blocks[0].operations[0].operation.name.partition(".")[2]
            return node("reduce", 1, axes=tuple(attributes["dimensions"]), combiner=_RENAMED[combiner])
        case "dot_general":
            lists = dict(re.findall(r"(\w+) = \[(.*?)\]", str(attributes["dot_dimension_numbers"])))
            return node("dot", **{key: parse_shape(lists.get(name, "")) for key, name in DIMENSION_FIELDS.items()})
        case "compare":
            return node(str(attributes["comparison_direction"])[-3:-1].lower())
        case "composite":
            options = attributes.get("composite_attributes", ())
            return node(attributes["name"].value.removeprefix("tfc."), **{o.name: o.attr.value for o in options})
        case "complex" if conjugated := _conjugated(*operands):
            return Node("conj", type, [conjugated])
    return node(_RENAMED.get(name, name))


def _conjugated(real: Node, imag: Node) -> Node | None:
    """`z`, if these are the parts of its conjugate."""
    if (real.op, imag.op) == ("real", "neg") and imag.operands[0].op == "imag":
        return real.operands[0] if imag.operands[0].operands == real.operands else None
    return None
