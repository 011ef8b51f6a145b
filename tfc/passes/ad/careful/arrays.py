"""Small compositions over whole arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tfc.ir import ops
from tfc.ir.builder import build
from tfc.ir.module import Value, full
from tfc.ir.types import BOOL, INT64, TensorType
from tfc.passes.ad.rules.formulas import cast
from tfc.passes.regions import run_one, types_of

Step = Callable[[list[Value]], Sequence[Value]]


def true(like: TensorType) -> Value:
    return full(like.with_dtype(BOOL), True)


def scalar(number: float, dtype: np.dtype = INT64) -> Value:
    return full(TensorType(dtype, ()), number)


def anywhere(x: Value) -> Value:
    return ops.reduce_max(x, axes=tuple(range(x.type.rank)))


def spread(number: Value, like: Value) -> Value:
    return ops.broadcast(number, shape=like.type.shape, axes=())


def chosen(flag: Value, if_true: Value, if_false: Value) -> Value:
    return ops.select(spread(flag, if_true), if_true, if_false)


def is_finite(x: Value) -> Value:
    return ops.eq(x - x, x.like(0))


def finite_part(x: Value) -> Value:
    return ops.select(is_finite(x), x, x.like(0))


def unless_needed(is_needed: Value, results: list[Value], operands: list[Value], otherwise: Step) -> list[Value]:
    """`results`, or what `otherwise` gives from them and `operands`."""
    given = results + operands
    bodies = [build(types_of(given), each) for each in (lambda xs: xs[: len(results)], otherwise)]
    return run_one(ops.switch, [cast(is_needed, INT64), *given], bodies, types_of(results))
