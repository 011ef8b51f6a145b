"""The state of one of NumPy's generators as an array. It goes back to the generator when the call has succeeded."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.mutation.memory import Memory
from tfc.frontend.python.notes import attempt, notes
from tfc.ir.errors import EffectError
from tfc.ir.source import user_line

HINT = "Draw those numbers beforehand and pass them in, or use tfc.random."
_INTEGER_BYTES = 16


def _state_of(generator: Any) -> dict[str, Any]:
    is_legacy = isinstance(generator, np.random.RandomState)
    return generator.get_state(legacy=False) if is_legacy else generator.bit_generator.state


def _entries(state: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str, Any]]:
    for key, value in state.items():
        yield from _entries(value) if isinstance(value, dict) else [(state, key, value)] * (not isinstance(value, str))


def packed(generator: Any) -> np.ndarray:
    values = (value for _, _, value in _entries(_state_of(generator)))
    parts = (x.to_bytes(_INTEGER_BYTES, "little") if isinstance(x, int) else np.asarray(x).tobytes() for x in values)
    return np.frombuffer(b"".join(parts), np.uint8)


def unpack(array: np.ndarray, generator: Any) -> None:
    state, data, start = _state_of(generator), array.tobytes(), 0
    for holder, key, old in _entries(state):
        end = start + (_INTEGER_BYTES if isinstance(old, int) else np.asarray(old).nbytes)
        if isinstance(old, int):
            holder[key] = int.from_bytes(data[start:end], "little")
        else:
            holder[key] = np.frombuffer(data[start:end], np.asarray(old).dtype).reshape(np.shape(old))[()]
        start = end
    if isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    else:
        generator.bit_generator.state = state


class _State(Memory):
    def __init__(self, generator: Any, born: int) -> None:
        self.generator, self.first = generator, packed(generator)
        root = Array(self.first)
        root._born = born
        super().__init__(root)

    def replace(self, value: Array) -> None:
        super().replace(value)
        if value._trace is None and not self.born:
            unpack(value._known("a state"), self.generator)


def state_for(generator: Any) -> _State:
    """One that only a discarded trace of a body has drawn from is kept, unless the generator has moved since."""
    known = notes().generators
    state = known.get(id(generator))
    if state is None or (state.is_concrete and (state.first != packed(generator)).any()):
        known[id(generator)] = state = _State(generator, notes().births.get(id(generator), 0))
        attempt().is_spent |= not state.born
    if not any(getattr(each, "args", [None])[0] is state for each in attempt().final_checks):
        attempt().final_checks.append(functools.partial(_require_in_step, state, user_line()))
    return state


def _require_in_step(state: _State, where: Any) -> None:
    if (state.first != packed(state.generator)).any():
        raise EffectError("compiled code draws from this generator, and other code uses it afterwards", HINT, where)
    if state.born and (has_changed := attempt().outside_has_changed) and has_changed():
        message = "this generator is made in a function that changes something outside it, and so might outlive it"
        raise EffectError(message, "Make it beforehand.", where)


def is_live(generator: Any) -> bool:
    return id(generator) in notes().generators and not notes().generators[id(generator)].is_concrete
