"""The steps of a loop nest, computed on registers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfc.codegen.emit.kernel import KernelCode
from tfc.codegen.emit.numbers import Number, choose
from tfc.codegen.emit.register import U64, Register
from tfc.codegen.math.elementwise import compute
from tfc.codegen.plan.layouts import Affine
from tfc.codegen.plan.nest import Apply, Literal, Load, Nest, Position, Within
from tfc.ir import ops
from tfc.ir.ops.reduce import identity_of

_REDUCTIONS = {"add": ops.reduce_sum, "mul": ops.reduce_prod, "maximum": ops.reduce_max, "minimum": ops.reduce_min}


def identity(nest: Nest, dtype: np.dtype) -> np.ndarray:
    return identity_of(_REDUCTIONS[nest.last.combiner], dtype)


def evaluate(
    nest: Nest, code: KernelCode, load: Callable[[Load, Any, Any], Number], position: Callable[[Affine], Register]
) -> list[list[Number]]:
    """The values of each store. `load` also gets the values of its shift and its guard, or None."""
    values: list[Number] = []
    for step in nest.steps:
        match step:
            case Literal(value, dtype):
                values.append(code.literal(value, dtype))
            case Load(_, _, shift, guard):
                values.append(load(step, *(None if i is None else values[i] for i in (shift, guard))))
            case Within(address, size):
                values.append(position(address).bitcast(U64) < code.size(size).bitcast(U64))
            case Position(address):
                values.append(position(address))
            case Apply(op, dtype, operands):
                values.append(compute(op, dtype, *(values[i] for i in operands)))
    return [[values[i] for i in store.values] for store in nest.stores]


def recur(nest: Nest, factors: Sequence[Number], carry: Number, is_first: Register) -> tuple[Number, Number]:
    """One step of a recurrence: its element, and what it carries to the next."""
    (a, b), dtype, backward = factors, nest.dtype, nest.last.combiner == "backward"
    y = choose(is_first, b, compute("add", dtype, carry if backward else compute("mul", dtype, a, carry), b))
    return y, compute("mul", dtype, a, y) if backward else y
