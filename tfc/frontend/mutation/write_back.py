"""Writing through a view: back along its steps to a new value of its memory, or with NumPy into data that it owns."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.nodes import recording
from tfc.frontend.mutation.memory import is_concrete, lent_error, place_of
from tfc.frontend.mutation.steps import Steps
from tfc.ir.errors import DTypeError, ReadOnlyError
from tfc.ir.source import SourceLine


def require_writable(x: Array, where: SourceLine | None = None) -> None:
    if x._is_scalar:
        hint = "A scalar is immutable, as NumPy's is. tfc.asarray(x) is an array without axes."
        raise DTypeError(f"the scalar {x._type} cannot be changed in place", hint, where)
    if x._place is not None and x._place.is_read_only:
        raise ReadOnlyError(f"assignment destination is read-only: this {x._type}", "Change a copy of it.", where)


def present(x: Array) -> Array:
    """The value of `x`, from which a write keeps a part. That part keeps its derivative, under `no_grad` too."""
    if x._place is None or x._place.is_recording:
        return x._snapshot()
    with recording(True):
        return _parts(x._place.memory.contents, x._place.steps)[-1]


def _parts(whole: Array, steps: Steps) -> list[Array]:
    parts = [whole]
    for step in steps:
        parts.append(step.read(parts[-1]))
    return parts


def _put_back(whole: Array, steps: Steps, value: Array) -> Array:
    for step, around in zip(reversed(steps), reversed(_parts(whole, steps[:-1]))):
        value = step.write(around, value)
    return value


def write(x: Array, value: Array) -> None:
    """Give `x` a new value of its type."""
    require_writable(x)
    value._check_alive()
    place = place_of(x)
    memory = place.memory
    if value._trace is None and is_concrete(x) and (place.steps or memory.exports):
        data = detached_data(value, x)
        change_data(x, lambda target: np.copyto(target, data))
        return
    if memory.exports:
        raise lent_error()
    memory.before_write()
    with recording(True):
        whole = _put_back(memory.contents, place.steps, value)
    memory.replace(memory.of_its_kind(whole))


def detached_data(value: Array, target: Array) -> np.ndarray:
    """The data of `value`, for a write to `target`. A part of the same memory would count as another holder of it."""
    data, whole = value._known("written"), place_of(target).memory.contents._host
    return data.copy() if whole is not None and np.may_share_memory(data, whole) else data


def change_data(x: Array, change: Callable[[np.ndarray], object]) -> None:
    """Have NumPy change a concrete array, at the cost of what it writes."""
    require_writable(x)
    place = place_of(x)

    def use(buffer: np.ndarray) -> None:
        target = _parts(Array(buffer), place.steps)[-1]._host
        change(target)
        if target.size and not np.may_share_memory(target, buffer):
            buffer[...] = _put_back(Array(buffer), place.steps, Array(target))._host

    place.memory.before_write()
    place.memory.with_buffer(use)
