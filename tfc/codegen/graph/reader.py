"""The stage that reads StableHLO into graphs.

Static and dynamic forms of an op read alike, and elementwise ops go by the names of the `tfc` dialect.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any, Protocol

from tfc.codegen.graph import nodes
from tfc.codegen.graph.expansions import expand_dot, expand_gather, expand_scatter
from tfc.codegen.graph.graph import Binding, Branches, Call, Counter, Effect, Graph, Repetition, Sink
from tfc.codegen.graph.joins import with_joins
from tfc.codegen.graph.nodes import Given, Node
from tfc.codegen.lowering.elementwise import DIRECT
from tfc.codegen.lowering.linalg import DIMENSION_FIELDS
from tfc.ir.dim_text import parse_dim, parse_relation, parse_shape, parse_shapes
from tfc.ir.dims import Shape
from tfc.ir.encoding import CODECS, decode_dtype, decode_location
from tfc.ir.interface import Failure, HostCall
from tfc.ir.ops.indexing import GATHER_NAMES, SCATTER_NAMES, Addressing
from tfc.ir.types import INT64, Shapes, TensorType

_RENAMED = {name: op.name for op, name in DIRECT.items()}
_LOOP_NOTES = ("counters", "holds", "carried", "starts", "finals")


class Kernels(Protocol):
    """Which ops a back end has kernels for. The others are expanded."""

    sorts_scatters: bool

    def has_contraction(self, dot: nodes.Dot, x: TensorType, y: TensorType) -> bool: ...

    def has_routine(self, call: HostCall) -> bool: ...


def read(stablehlo: Any, kernels: Kernels) -> list[Graph]:
    """A graph for each public function."""
    functions = {function.attributes["sym_name"].value: function for function in stablehlo.body}

    @cache
    def read_function(name: str) -> Graph:
        block, attributes = functions[name].regions[0].blocks[0], functions[name].attributes
        notes = attributes["arg_attrs"] if "arg_attrs" in attributes else [{}] * len(block.arguments)
        pairs = list(zip(block.arguments, notes))
        arguments = {x: Node(Given(), _type_of(x, note)) for x, note in pairs if "tfc.sizes" not in note}
        reader = _BlockReader(arguments, None, kernels, read_function)
        return reader.graph(reader.read(block, [x for x, _ in pairs if x not in arguments]), name)

    return [read_function(name) for name, function in functions.items() if "sym_visibility" not in function.attributes]


def _type_of(value: Any, notes: Any) -> TensorType:
    shape = parse_shape(notes["tfc.shape"].value) if "tfc.shape" in notes else tuple(value.type.shape)
    return TensorType(decode_dtype(value.type.element_type), shape)


def _given(values: Any, shapes: Shapes) -> dict[Any, Node]:
    return {x: Node(Given(), TensorType(decode_dtype(x.type.element_type), s)) for x, s in zip(values, shapes)}


def _needs_no_buffer(node: Node) -> bool:
    is_broadcast = isinstance(node.op, nodes.Broadcast)
    return _needs_no_buffer(node.operands[0]) if is_broadcast else isinstance(node.op, nodes.Constant | nodes.Size)


class _BlockReader:
    def __init__(
        self, arguments: dict[Any, Node], outer: _BlockReader | None, kernels: Kernels, callee: Callable[[str], Graph]
    ) -> None:
        self._nodes, self._outer, self._kernels, self._callee = arguments, outer, kernels, callee
        self._arguments, self._inputs = list(arguments.values()), set(arguments.values())
        self._effects, self._captured = list[Effect](), dict[Node, Node]()

    def graph(self, results: list[Node], name: str = "") -> Graph:
        return with_joins(Graph(name, self._arguments, results, self._effects, self._captured))

    def _node(self, value: Any) -> Node:
        if value not in self._nodes:
            assert self._outer is not None
            node = outside = self._outer._node(value)
            if not _needs_no_buffer(outside):
                self._inputs.add(node := Node(Given(), outside.type))
                self._captured[node] = outside
            self._nodes[value] = node
        return self._nodes[value]

    def read(self, block: Any, sizes: Any = ()) -> list[Node]:
        """Gives its results. Nothing that is live reads the arguments `sizes`, since the notes tell their values."""
        self._nodes |= _given(sizes, ((),) * len(sizes))
        for view in block:
            operation, attributes = view.operation, view.operation.attributes
            name, operands = operation.name.partition(".")[2], [self._node(value) for value in operation.operands]
            if name == "optimization_barrier" or "tfc.cast" in attributes:
                self._nodes.update(zip(operation.results, operands))
            elif name == "composite" and "tfc.symbols" in attributes:
                self._effects += self._read_composite(operation, operands)
            elif name in ("call", "case", "while", "custom_call"):
                self._effects += getattr(self, f"_read_{name}")(operation, operands)
            elif name != "return":
                result = operation.results[-1]
                self._nodes[result] = node = self._read_op(name, _type_of(result, attributes), operands, operation)
                node.where, node.effects_before = decode_location(operation.location), len(self._effects)
                if "tfc.binds" in attributes:
                    self._effects.append(Effect(Binding(*parse_shape(attributes["tfc.binds"].value)), [node]))
        return operands

    def _results(self, operation: Any, skipped: int = 0) -> list[Node]:
        results = list(operation.results)
        self._nodes |= _given(results[:skipped], ((),) * skipped)
        self._nodes |= (given := _given(results[skipped:], parse_shapes(operation.attributes["tfc.shapes"].value)))
        return list(given.values())

    def _read_call(self, operation: Any, operands: list[Node]) -> list[Effect]:
        callee, symbols = (operation.attributes[name].value for name in ("callee", "tfc.symbols"))
        call = Call(self._callee(callee), parse_shape(symbols), self._results(operation))
        return [Effect(call, operands[: len(operands) - len(call.symbols)])]

    def _read_composite(self, operation: Any, operands: list[Node]) -> list[Effect]:
        attributes = operation.attributes
        function, parameters = attributes["name"].value, attributes["composite_attributes"]["parameters"].value
        if "tfc.expands" not in attributes:
            return self._read_host_call(operation, operands, function, parameters)
        arrays = operands[: len(operands) - len(parse_shape(attributes["tfc.symbols"].value))]
        call = self._host_call(operation, arrays, function, parameters)
        assert isinstance(call.callee, HostCall)
        if not self._kernels.has_routine(call.callee):
            call = call._replace(callee=self._callee(attributes["decomposition"].value))
        return [Effect(call, arrays)]

    def _read_custom_call(self, operation: Any, operands: list[Node]) -> list[Effect]:
        attributes = operation.attributes
        if "tfc.symbols" not in attributes:
            return _read_assertion(operation, operands)
        function, parameters = (attributes[name].value for name in ("call_target_name", "backend_config"))
        return self._read_host_call(operation, operands, function, parameters)

    def _read_host_call(self, operation: Any, operands: list[Node], function: str, parameters: str) -> list[Effect]:
        return [Effect(self._host_call(operation, operands, function, parameters), operands)]

    def _host_call(self, operation: Any, operands: list[Node], function: str, parameters: str) -> Call:
        results, symbols = self._results(operation), parse_shape(operation.attributes["tfc.symbols"].value)
        inputs, outputs = ([node.type for node in side] for side in (operands, results))
        where = decode_location(operation.location)
        call = HostCall("", function, parameters, inputs, outputs, list(map(str, symbols)), where)
        return Call(call, symbols, results)

    def _read_case(self, operation: Any, operands: list[Node]) -> list[Effect]:
        readers = [_BlockReader({}, self, self._kernels, self._callee) for _ in operation.regions]
        graphs = [reader.graph(reader.read(region.blocks[0])) for reader, region in zip(readers, operation.regions)]
        index, binds = (operation.attributes[f"tfc.{name}"].value for name in ("index", "bound"))
        branches = Branches(parse_dim(index), graphs, self._results(operation), parse_shape(binds))
        return [Effect(branches, [node for graph in graphs for node in graph.captured.values()])]

    def _read_while(self, operation: Any, operands: list[Node]) -> list[Effect]:
        notes = {name: operation.attributes[f"tfc.{name}"].value for name in _LOOP_NOTES}
        counters, shapes = [Counter(*each) for each in parse_shapes(notes["counters"])], parse_shapes(notes["carried"])
        block, start, end = operation.regions[1].blocks[0], len(counters), len(counters) + len(shapes)
        arguments = list(block.arguments)
        reader = _BlockReader(_given(arguments[start:end], shapes), self, self._kernels, self._callee)
        state = reader.read(block, arguments[:start] + arguments[end:])
        body = reader.graph(state[start:end] + [filled.operands[1] for filled in state[end:]])
        grows = (isinstance(filled.op, nodes.Concatenate) for filled in state[end:])
        sinks = list(map(Sink, parse_shape(notes["starts"]), grows))
        holds, finals = parse_relation(notes["holds"]), {pair[0]: pair[1] for pair in parse_shapes(notes["finals"])}
        loop = Repetition(counters, holds, body, sinks, self._results(operation, start), finals)
        return [Effect(loop, [*operands[start:end], *body.captured.values()])]

    def _read_op(self, name: str, type: TensorType, operands: list[Node], operation: Any) -> Node:
        attributes = operation.attributes
        if "tfc.sizes" in attributes:
            return Node(nodes.Size(parse_shape(attributes["tfc.sizes"].value)), type)
        if "tfc.strides" in attributes:
            window = (parse_shape(attributes[f"tfc.{key}"].value) for key in ("starts", "strides"))
            written = [operands[2], operands[1].operands[0]] if name == "select" else operands[:2]
            return Node(nodes.Update(*window), type, written)
        match name:
            case "dot_general":
                lists, (x, y) = _fields(attributes["dot_dimension_numbers"]), operands
                dot = nodes.Dot(**{key: tuple(lists.get(field, ())) for key, field in DIMENSION_FIELDS.items()})
                has_kernel = self._kernels.has_contraction(dot, x.type, y.type)
                return Node(dot, type, operands) if has_kernel else expand_dot(dot, type, x, y)
            case "gather" | "dynamic_gather":
                addressing = _addressing(attributes["dimension_numbers"], GATHER_NAMES)
                return expand_gather(addressing, type, operands[0], operands[1], self._inputs)
            case "scatter":
                addressing = _addressing(attributes["scatter_dimension_numbers"], SCATTER_NAMES)
                x, indices, updates = operands
                sorts = self._kernels.sorts_scatters
                return expand_scatter(addressing, _combiner(operation), x, indices, updates, sorts)
            case "sort" if type.dtype == INT64 and _counts_along(operands[1]) == attributes["dimension"].value:
                return Node(nodes.Sort(attributes["dimension"].value), type, operands[:1])
            case "complex" if conjugated := _conjugated(*operands):
                return Node(nodes.Elementwise("conj"), type, [conjugated])
        op, used = _plain_op(name, type, operands, operation)
        return Node(op, type, operands[:used])


def _counts_along(node: Node) -> int | None:
    """The axis whose positions it holds."""
    if isinstance(node.op, nodes.Broadcast) and (axis := _counts_along(source := node.operands[0])) is not None:
        spread = node.op.axes[axis]
        return spread if source.type.shape[axis] == node.type.shape[spread] else None
    return node.op.axis if isinstance(node.op, nodes.Iota) else None


def _read_assertion(operation: Any, operands: list[Node]) -> list[Effect]:
    is_check = "tfc.error" in operation.attributes
    notes = (operation if is_check else operation.operands[0].owner).attributes
    if "tfc.error" not in notes:  # It restates the signature.
        return []
    error, hint = notes["tfc.error"].value, notes["tfc.hint"].value
    message = operation.attributes["error_message"].value
    holds = None if is_check else parse_relation(notes["tfc.holds"].value)
    return [Effect(Failure(error, message, hint, decode_location(operation.location), holds), operands * is_check)]


def _plain_op(name: str, type: TensorType, operands: list[Node], operation: Any) -> tuple[nodes.Op, int | None]:
    """With the number of operands that it keeps, if not all. The others are sizes."""
    attributes = operation.attributes

    def sizes(attribute: str, operand: int) -> Shape:
        if attribute in attributes:
            return tuple(attributes[attribute])
        op = operands[operand].op
        assert isinstance(op, nodes.Size | nodes.Constant)
        return op.sizes if isinstance(op, nodes.Size) else tuple(op.value.tolist())

    match name:
        case "constant":
            return nodes.Constant(CODECS["np.ndarray"].decode(attributes["value"])), 0
        case "iota" | "dynamic_iota":
            return nodes.Iota(attributes["iota_dimension"].value), 0
        case "broadcast_in_dim" | "dynamic_broadcast_in_dim":
            return nodes.Broadcast(tuple(attributes["broadcast_dimensions"])), 1
        case "reshape" | "dynamic_reshape":
            return nodes.Reshape(), 1
        case "transpose":
            return nodes.Transpose(tuple(attributes["permutation"])), 1
        case "reverse":
            return nodes.Reverse(tuple(attributes["dimensions"])), 1
        case "slice" | "real_dynamic_slice":
            return nodes.Slice(sizes("start_indices", 1), sizes("strides", 3)), 1
        case "dynamic_slice":
            return nodes.Slice(parse_shape(attributes["tfc.starts"].value), (1,) * type.rank), 1
        case "pad" | "dynamic_pad":
            return nodes.Pad(sizes("edge_padding_low", 2), tuple(gap + 1 for gap in sizes("interior_padding", 4))), 2
        case "concatenate":
            return nodes.Concatenate(attributes["dimension"].value), None
        case "sort":
            return nodes.Sort(attributes["dimension"].value), None
        case "reduce":
            return nodes.Reduce(tuple(attributes["dimensions"]), _combiner(operation)), 1
        case "compare":
            name = str(attributes["comparison_direction"])[-3:-1].lower()
        case "composite" if attributes["name"].value == "tfc.recurrence":
            return nodes.Recurrence(**{o.name: o.attr.value for o in attributes["composite_attributes"]}), None
        case "composite":
            name = attributes["name"].value.removeprefix("tfc.")
    return nodes.Elementwise(_RENAMED.get(name, name)), None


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
    if real.applies("real") and imag.applies("neg") and imag.operands[0].applies("imag"):
        return real.operands[0] if imag.operands[0].operands == real.operands else None
    return None
