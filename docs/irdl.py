"""The dialect in IRDL, MLIR's language for dialects that are loaded at run time.

`definition` is the text of `tfc.irdl.mlir`, which `reference.py` writes. `adapted` rewrites a module for it:

    python docs/irdl.py module.mlir | iree-opt --irdl-file=docs/tfc.irdl.mlir
"""

import ast
import contextlib
import inspect
import itertools
import re
import sys
import textwrap
from functools import cache
from pathlib import Path

from tfc.ir import ops
from tfc.ir.encoding import element_name
from tfc.ir.errors import GUARD_ERRORS, Error
from tfc.ir.module import OBJECT_KINDS, Module
from tfc.ir.ops.fourier import OPPOSITE_NORMS
from tfc.ir.ops.indexing import COMBINES
from tfc.ir.types import DTYPES, TensorType

HEADER = "// The tfc dialect. docs/reference.py writes this file from the op table, and docs/dialect.md explains it.\n"
TENSOR, TUPLE = 'irdl.base "!builtin.tensor"', 'irdl.base "!builtin.tuple"'
OWN_KINDS = ("Dim", "Shape", "Shapes", "Relation")
KINDS = {
    **dict.fromkeys(("int", *OBJECT_KINDS), 'irdl.base "#builtin.integer"'),
    "bool": ("true", "false"),
    "str": 'irdl.base "#builtin.string"',
    "Axes": 'irdl.base "#builtin.dense_array"',
    "np.dtype": tuple(map(element_name, DTYPES.values())),
    "np.ndarray": 'irdl.base "#builtin.dense_typed_elements"',
    "Callee": 'irdl.base "#builtin.symbol_ref"',
    **{kind: f"irdl.base @tfc::@{kind.lower()}" for kind in OWN_KINDS},
}

# What the type rules check in code, and their signatures do not show. A count of None is one that varies.
WORDS = {"error": GUARD_ERRORS, "combine": COMBINES, "norm": OPPOSITE_NORMS}
REGIONS = {
    **dict.fromkeys((ops.checkpoint, ops.custom, ops.fixed_point, ops.linear_fixed_point, ops.scan), 1),
    ops.while_: 2,
    **dict.fromkeys((ops.adjoint, ops.derivative, ops.switch), None),
}
SCALARS = {
    ops.bind_size: {"count": "i64"},
    ops.check: {"condition": "i1"},
    ops.fixed_point: {"tolerance": "f64", "max_steps": "i64"},
    ops.linear_fixed_point: {"tolerance": "f64", "max_steps": "i64"},
    ops.size: {"result": "i64"},
    ops.switch: {"index": "i64"},
}


def _operands(op):
    """The names of its single operands, and that of its list or None."""
    parameters = op.signature.parameters.values()
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), None)
    return [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD], rest


@cache
def _results(op):
    """For each result, the operand that the type rule returns as it, or None. None if their number varies."""
    rule = ast.parse(textwrap.dedent(inspect.getsource(op.type_rule)))
    returned, *others = (node.value for node in ast.walk(rule) if isinstance(node, ast.Return))
    if others:
        return None if op.has_result_list else [None]
    items = [returned]
    if op.has_result_list:
        if not isinstance(returned, ast.List) or any(isinstance(item, ast.Starred) for item in returned.elts):
            return None
        items = returned.elts
    return [name if (name := ast.unparse(item)) in _operands(op)[0] else None for item in items]


def _first_alike(op):
    """For each operand and result of an elementwise op, the first that has its type in every call that is valid."""
    types = [TensorType(dtype, shape) for dtype in DTYPES.values() for shape in ((), (2,))]
    names, calls = [*_operands(op)[0], "result"], []
    for operands in itertools.product(types, repeat=len(names) - 1):
        with contextlib.suppress(Error):
            calls.append((*operands, op.type_rule(*operands)))
    columns = list(zip(*calls))
    return {name: names[columns.index(column)] for name, column in zip(names, columns, strict=True)}


def _constraint(name, allowed):
    """`allowed` is a constraint, or the values to choose from."""
    if isinstance(allowed, str):
        return [f"%{name} = {allowed}"]
    choices = {f"%{name}.{i}": value for i, value in enumerate(allowed)}
    lines = [f"{choice} = irdl.is {value}" for choice, value in choices.items()]
    return [*lines, f"%{name} = irdl.any_of({', '.join(choices)})"]


def _values(op):
    """Values that share a constraint have one type."""
    (singles, rest), origins = _operands(op), _results(op)
    operands = [*singles, rest] if rest else singles
    if origins is None:
        results = {"results": None}
    else:
        results = {f"result{i if op.has_result_list else ''}": origin for i, origin in enumerate(origins)}
    alike = _first_alike(op) if op.is_elementwise and not op.attribute_kinds else results
    shared = {name: alike.get(name) or name for name in [*operands, *results]}
    for name in dict.fromkeys(shared.values()):
        scalar = SCALARS.get(op, {}).get(name)
        yield f"%{name} = " + (
            f"irdl.is tensor<{scalar}>" if scalar else TUPLE if name in (rest, "results") else TENSOR
        )
    for role, names in (("operands", operands), ("results", results)):
        if names:
            yield f"irdl.{role}({', '.join(f'{name}: %{shared[name]}' for name in names)})"


def _attributes(op):
    for name, kind in op.stored_kinds.items():
        allowed = [f'"{word}"' for word in WORDS[name]] if name in WORDS else KINDS[kind]
        yield from _constraint(f"attr.{name}", allowed)
    if op.stored_kinds:
        yield "irdl.attributes {" + ", ".join(f'"{name}" = %attr.{name}' for name in op.stored_kinds) + "}"


def _regions(op):
    if op.has_bodies:
        names = ["body", "condition"][: REGIONS[op]] if REGIONS[op] else ["bodies"]
        yield from (f"%{name} = irdl.region{' with size 1' if REGIONS[op] else ''}" for name in names)
        yield f"irdl.regions({', '.join(f'{name}: %{name}' for name in names)})"


def _braced(head, lines):
    return f"{head} {{\n" + textwrap.indent("\n".join(lines), "  ") + "\n}"


def definition():
    text = [f"%text = {KINDS['str']}", "irdl.parameters(text: %text)"]
    parts = [_braced(f"irdl.attribute @{kind.lower()}", text) for kind in OWN_KINDS]
    parts.append(_braced("irdl.operation @yield", [f"%values = {TUPLE}", "irdl.operands(values: %values)"]))
    for name, op in sorted(ops.REGISTRY.items()):
        parts.append(_braced(f"irdl.operation @{name}", [*_values(op), *_attributes(op), *_regions(op)]))
    return HEADER + _braced("irdl.dialect @tfc", parts) + "\n"


class _Printer:
    """Prints MLIR's generic form, with the changes that IRDL needs. It checks nothing: that is left to IRDL."""

    def __init__(self):
        self._names = {}

    def names(self, keys):
        return ", ".join(self._names.setdefault(key, f"%{len(self._names)}") for key in keys)

    def line(self, name, operands, results, middle, location):
        """Operands and results are pairs of a key and a type."""
        defined = f"{self.names(key for key, _ in results)} = " if results else ""
        inputs, outputs = (", ".join(str(type) for _, type in side) for side in (operands, results))
        used = self.names(key for key, _ in operands)
        return f'{defined}"{name}"({used}){middle} : ({inputs}) -> ({outputs}) {location}'

    def block(self, block, label, is_body):
        arguments = ", ".join(f"{self.names([x])}: {x.type}" for x in block.arguments)
        lines = [line for view in block for line in self.operation(view.operation)]
        # An op of IRDL cannot be a terminator.
        return "\n".join([f"^bb{label}({arguments}):", *lines, *(["ub.unreachable"] if is_body else [])])

    def regions(self, operation, op):
        regions = [list(region) for region in operation.regions]
        # An op of IRDL has a fixed number of regions.
        if regions and REGIONS.get(op, 0) is None:
            regions = [list(itertools.chain(*regions))]
        is_body = operation.name.startswith("tfc.")
        texts = [_braced("", (self.block(b, i, is_body) for i, b in enumerate(blocks))) for blocks in regions]
        return f" ({','.join(texts)})" if texts else ""

    def operation(self, operation):
        op, location = ops.REGISTRY.get(operation.name.removeprefix("tfc.")), operation.location
        operands, results = ([(x, x.type) for x in side] for side in (operation.operands, operation.results))
        before, after, cast = [], [], "builtin.unrealized_conversion_cast"
        # The values of a variadic list of IRDL have one type, so a list is passed as a tuple.
        singles, rest = _operands(op) if op else ([], operation.name == "tfc.yield")
        if rest:
            operands, listed = operands[: len(singles)], operands[len(singles) :]
            operands.append(_tuple_of(listed))
            before.append(self.line(cast, listed, operands[-1:], "", location))
        if op and _results(op) is None:
            results, listed = [_tuple_of(results)], results
            after += [self.line(cast, results, listed, "", location)] if listed else []
        attributes = ", ".join(f'"{name}" = {operation.attributes[name]}' for name in operation.attributes)
        middle = f"{self.regions(operation, op)} {{{attributes}}}"
        return [*before, self.line(operation.name, operands, results, middle, location), *after]


def _tuple_of(values):
    return object(), f"tuple<{', '.join(str(type) for _, type in values)}>"


def _quoted(match):
    return f'{match[1]}<"{" ".join(match[2].split())}">' if match[1] else match[0]


def adapted(text, file_name="<text>"):
    """A module of the dialect, in the form that `definition` describes."""
    module = Module.parse(text, file_name)
    lines = _Printer().operation(module.handle.operation)
    # The parameters of an attribute of IRDL are attributes. Strings are matched only so that they are skipped.
    return re.sub(r'"(?:[^"\\]|\\.)*"|(#tfc\.\w+)<([^>"]*)>', _quoted, "\n".join(lines)) + "\n"


def main(arguments):
    if len(arguments) != 1:
        sys.exit("usage: irdl.py FILE.mlir, or - for standard input")
    (file,) = arguments
    try:
        source = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
        sys.stdout.buffer.write(adapted(source.decode("utf-8-sig"), file).encode())
    except (Error, OSError, UnicodeDecodeError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
