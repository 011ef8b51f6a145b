"""The table of lowerings. A rule takes the writer, the result's type, the operands and the attributes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tfc.codegen.lowering.writer import Tensor, Writer
from tfc.ir import ops
from tfc.ir.errors import CompileError
from tfc.ir.module import Function

Rule = Callable[..., Any]
LOWERINGS: dict[ops.Op, Rule] = {}


def lowering(*targets: ops.Op) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        LOWERINGS.update(dict.fromkeys(targets, rule))
        return rule

    return register


def lower_body(writer: Writer, function: Function, arguments: Sequence[Tensor]) -> list[Tensor]:
    values = dict(zip(function.arguments, arguments))
    for operation in function.operations():
        if operation.op not in LOWERINGS:
            raise CompileError(f"{operation.op} is left after the passes, and has no lowering", where=operation.source)
        writer.location = operation.handle.location
        rule, operands = LOWERINGS[operation.op], [values[operand] for operand in operation.operands]
        if operation.op.has_result_list:
            results = rule(writer, [r.type for r in operation.results], *operands, **operation.attributes)
        else:
            results = [rule(writer, operation.results[0].type, *operands, **operation.attributes)]
        values.update(zip(operation.results, results))
    return [values[result] for result in function.results]
