"""The general passes, in the order in which they feed each other."""

from __future__ import annotations

from collections.abc import Sequence

from tfc.ir.builder import rewrite
from tfc.ir.module import Function, Operation, Value
from tfc.passes.cse import eliminate_common_subexpressions
from tfc.passes.dce import eliminate_dead_ops
from tfc.passes.fold import fold_operation
from tfc.passes.simplify import simplify_operation


def _fold_or_simplify(operation: Operation, operands: list[Value]) -> Sequence[Value] | None:
    folded = fold_operation(operation, operands)
    return simplify_operation(operation, operands) if folded is None else folded


def clean_up(function: Function) -> None:
    eliminate_common_subexpressions(function)
    eliminate_dead_ops(function)
    rewrite(function, _fold_or_simplify)
    eliminate_common_subexpressions(function)
    eliminate_dead_ops(function)
