"""Reads a StableHLO function into a graph.

Static and dynamic forms of an op read alike, and elementwise ops go by the short names of `kernel/arithmetic`.
"""

from __future__ import annotations

import json
import re
from typing import Any

from tfc.codegen.graph.nodes import Binding, Branches, Call, Counter, Effect, Graph, Node, Repetition, Sink
from tfc.codegen.lowering.elementwise import DIRECT
from tfc.codegen.lowering.linalg import DIMENSION_FIELDS
from tfc.ir.dim_text import parse_dim, parse_relation, parse_shape, parse_shapes
from tfc.ir.dims import Shape
from tfc.ir.encoding import CODECS, decode_dtype, decode_location
from tfc.ir.interface import Failure, HostCall
from tfc.ir.ops.indexing import GATHER_NAMES, SCATTER_NAMES, Addressing
from tfc.ir.types import Shapes, TensorType

_RENAMED = {name: op.name for op, name in DIRECT.items()}
_LOOP_NOTES = ("counters", "holds", "carried", "starts", "finals")
_STATIC_FORMS = {
    "dynamic_broadcast_in_dim": "broadcast_in_dim",
    "dynamic_gather": "gather",
    "dynamic_iota": "iota",
    "dynamic_pad": "pad",
    "dynamic_reshape": "reshape",
    "real_dynamic_slice": "slice",
}


def _type_of(value: Any, notes: Any) -> TensorType:
    shape = parse_shape(notes["tfc.shape"].value) if "tfc.shape" in notes else tuple(value.type.shape)
    return TensorType(decode_dtype(value.type.element_type), shape)


def read_function(function: Any) -> Graph:
    block, attributes = function.regions[0].blocks[0], function.attributes
    notes = attributes["arg_attrs"] if "arg_attrs" in attributes else [{}] * len(block.arguments)
    arguments = {value: Node("given", _type_of(value, note)) for value, note in zip(block.arguments, notes)}
    return _BlockReader(arguments, None).read(block)


def _given(values: Any, shapes: Shapes) -> dict[Any, Node]:
    return {x: Node("given", TensorType(decode_dtype(x.type.element_type), s)) for x, s in zip(values, shapes)}


def _needs_no_buffer(node: Node) -> bool:
    return node.op in ("constant", "size") or (node.op == "broadcast" and _needs_no_buffer(node.operands[0]))


class _BlockReader:
    def __init__(self, arguments: dict[Any, Node], outer: _BlockReader | None) -> None:
        self._nodes, self._outer = arguments, outer
        self._graph = Graph(list(arguments.values()))

    def _node(self, value: Any) -> Node:
        if value not in self._nodes:
            assert self._outer is not None
            node = outside = self._outer._node(value)
            if not _needs_no_buffer(outside):
                node = Node("given", outside.type)
                self._graph.captured[node] = outside
            self._nodes[value] = node
        return self._nodes[value]

    def read(self, block: Any, unused: Any = ()) -> Graph:
        """Of the arguments, nothing that is live reads those that are `unused`."""
        self._nodes |= _given(unused, ((),) * len(unused))
        for view in block:
            operation, attributes = view.operation, view.operation.attributes
            name, operands = operation.name.partition(".")[2], [self._node(value) for value in operation.operands]
            if name == "return":
                self._graph.results = operands
            elif name == "optimization_barrier" or "tfc.cast" in attributes:
                self._nodes.update(zip(operation.results, operands))
            elif name in ("case", "while", "custom_call"):
                self._graph.effects += getattr(self, f"_read_{name}")(operation, operands)
            else:
                result = operation.results[-1]
                self._nodes[result] = node = _read_op(name, _type_of(result, attributes), operands, operation)
                node.effects_before = len(self._graph.effects)
                if "tfc.binds" in attributes:
                    self._graph.effects.append(Effect(Binding(*parse_shape(attributes["tfc.binds"].value)), [node]))
        return self._graph

    def _results(self, operation: Any, skipped: int = 0) -> list[Node]:
        results = list(operation.results)
        self._nodes |= _given(results[:skipped], ((),) * skipped)
        self._nodes |= (nodes := _given(results[skipped:], parse_shapes(operation.attributes["tfc.shapes"].value)))
        return list(nodes.values())

    def _read_custom_call(self, operation: Any, operands: list[Node]) -> list[Effect]:
        attributes = operation.attributes
        if "tfc.symbols" not in attributes:  # Assertions without an error restate the signature.
            return [_read_assertion(operation, operands)] if "tfc.error" in attributes else []
        results, symbols = self._results(operation), parse_shape(attributes["tfc.symbols"].value)
        function, parameters = (attributes[name].value for name in ("call_target_name", "backend_config"))
        inputs, outputs = ([node.type for node in nodes] for nodes in (operands, results))
        where = decode_location(operation.location)
        call = HostCall("", function, parameters, inputs, outputs, list(map(str, symbols)), where)
        return [Effect(Call(call, results), operands)]

    def _read_case(self, operation: Any, operands: list[Node]) -> list[Effect]:
        graphs = [_BlockReader({}, self).read(region.blocks[0]) for region in operation.regions]
        index, binds = (operation.attributes[f"tfc.{name}"].value for name in ("index", "bound"))
        branches = Branches(parse_dim(index), graphs, self._results(operation), parse_shape(binds))
        return [Effect(branches, [node for graph in graphs for node in graph.taken_from_outside()])]

    def _read_while(self, operation: Any, operands: list[Node]) -> list[Effect]:
        notes = {name: operation.attributes[f"tfc.{name}"].value for name in _LOOP_NOTES}
        counters, shapes = [Counter(*each) for each in parse_shapes(notes["counters"])], parse_shapes(notes["carried"])
        block, start, end = operation.regions[1].blocks[0], len(counters), len(counters) + len(shapes)
        arguments = list(block.arguments)
        body = _BlockReader(_given(arguments[start:end], shapes), self).read(block, arguments[:start] + arguments[end:])
        filled = body.results[end:]
        sinks = [Sink(row, node.op == "concatenate") for row, node in zip(parse_shape(notes["starts"]), filled)]
        body.results = body.results[start:end] + [node.operands[1] for node in filled]
        finals = {pair[0]: pair[1] for pair in parse_shapes(notes["finals"])}
        loop = Repetition(
            counters, parse_relation(notes["holds"]), body, sinks, self._results(operation, start), finals
        )
        return [Effect(loop, operands[start:end] + body.taken_from_outside())]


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
    if "tfc.strides" in attributes:
        written = [operands[2], operands[1].operands[0]] if name == "select" else operands[:2]
        window = {key: parse_shape(attributes[f"tfc.{key}"].value) for key in ("starts", "strides")}
        return Node("update", type, written, window)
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
        case "dynamic_slice":
            return node("slice", 1, starts=parse_shape(attributes["tfc.starts"].value), strides=(1,) * type.rank)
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
