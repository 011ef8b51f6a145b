"""Ops that stop the program with an error. They have no result, and no pass may drop them as dead."""

from __future__ import annotations

import numpy as np

from tfc.ir.errors import GUARD_ERRORS, IRError
from tfc.ir.ops.definition import defop, require, require_kind
from tfc.ir.relations import Relation
from tfc.ir.types import TensorType


def _require_known_error(error: str) -> None:
    require(error in GUARD_ERRORS, "{!r} is not one of {}", error, ", ".join(GUARD_ERRORS), error=IRError)


@defop(effect=True)
def guard(*, holds: Relation, error: str, message: str, hint: str) -> list[TensorType]:
    """Raise unless a relation between sizes holds. Guards run before any kernel."""
    _require_known_error(error)
    return []


@defop(effect=True)
def check(condition: TensorType, *, error: str, message: str, hint: str) -> list[TensorType]:
    """Raise unless a computed boolean is true."""
    require_kind(condition, "b")
    require(condition.rank == 0, "the condition {} is not a scalar", condition)
    _require_known_error(error)
    return []


@check.reference
def _raise_unless(condition: object, *, error: str, message: str, hint: str) -> list[np.ndarray]:
    if not condition:
        raise GUARD_ERRORS[error](message, hint)
    return []


guard.reference(lambda *, holds, **failure: _raise_unless(holds.decide(), **failure))
