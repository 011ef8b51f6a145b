"""Ops that stop the program with an error. They have no result, and no pass may drop them as dead."""

from __future__ import annotations

import numpy as np

from tfc.ir.errors import GUARD_ERRORS, IRError
from tfc.ir.interface import MAX_SHOWN, fill_in
from tfc.ir.ops.definition import defop, require, require_kind
from tfc.ir.relations import Relation
from tfc.ir.types import INT64, TensorType


def _require_known_error(error: str) -> None:
    require(error in GUARD_ERRORS, "{!r} is not one of {}", error, ", ".join(GUARD_ERRORS), error=IRError)


@defop(effect=True)
def guard(*, holds: Relation, error: str, message: str, hint: str) -> list[TensorType]:
    """Raise unless a relation between sizes holds. It runs as soon as its sizes are known."""
    _require_known_error(error)
    return []


@defop(effect=True)
def check(condition: TensorType, *shown: TensorType, error: str, message: str, hint: str) -> list[TensorType]:
    """Raise unless a computed boolean is true. The integers `shown` fill `{0}`, `{1}` and so on in the message."""
    is_valid = len(shown) <= MAX_SHOWN and set(shown) <= {TensorType(INT64, ())}
    require(is_valid, "it shows up to {} int64 scalars", MAX_SHOWN)
    require_kind(condition, "b")
    require(condition.rank == 0, "the condition {} is not a scalar", condition)
    _require_known_error(error)
    return []


@check.reference
def _raise_unless(condition: object, *shown: object, error: str, message: str, hint: str) -> list[np.ndarray]:
    if not condition:
        raise GUARD_ERRORS[error](fill_in(message, shown), hint)
    return []


guard.reference(lambda *, holds, **failure: _raise_unless(holds.decide(), **failure))
