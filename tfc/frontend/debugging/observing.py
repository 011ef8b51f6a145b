"""Which leaves are known only as the program runs, and applying an op that shows them: at once, or in a trace."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind_many
from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.sizes import SizeCondition, SymbolicSize
from tfc.frontend.core.trace import current_trace
from tfc.frontend.rules.call import is_in_rule
from tfc.frontend.tracing.staging import is_staged
from tfc.ir import ops
from tfc.ir.types import DTYPE_NAMES


def is_number(leaf: Any) -> bool:
    """Whether it is a Python number that a tensor can hold, or stands for one."""
    kind = type(leaf)
    if kind in (SymbolicSize, SizeCondition) or issubclass(kind, Array):
        return kind is SizeCondition or (not leaf.is_numpy if kind is SymbolicSize else leaf._is_weak)
    return kind in (bool, float, complex) or (kind is int and -(2**63) <= leaf < 2**63)


def is_operand(leaf: Any) -> bool:
    """Python's numbers are too, so that the steps of a Python loop stay alike, and can be rolled up."""
    kind = type(leaf)
    if kind is np.ndarray or issubclass(kind, np.generic):
        return leaf.dtype in DTYPE_NAMES
    return issubclass(kind, Array | SymbolicSize) or is_number(leaf)


def observe(op: ops.Op, leaves: Sequence[Any], **attributes: Any) -> None:
    operands = [as_array(leaf)._snapshot() for leaf in leaves]
    if current_trace() is not None and is_staged(operands):
        bind_many(op, operands, attributes, uses_symbols=True)
    elif not is_in_rule.get():  # A rule that is traced on values computes its function a second time.
        op.evaluate(*(x._known("shown") for x in operands), **attributes)
