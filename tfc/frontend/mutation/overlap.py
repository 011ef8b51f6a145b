"""Whether a changed argument shares memory with another array of the call. tfc took the two to be apart."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.conversion import borrow
from tfc.frontend.core.gpu_dlpack import gpu_of
from tfc.frontend.core.trace import resumed
from tfc.frontend.mutation.steps import Indexing, Step
from tfc.ir import dims

# NumPy's exact test can take exponential time.
_MAX_WORK = 100_000


def _memory(x: Any) -> Any:
    """Data that NumPy can compare, an array that only tfc holds, or None."""
    if isinstance(x, Array):
        return None if x._is_scalar else x._host if x._place is not None and x._place.memory.exports else x
    if isinstance(x, np.ndarray):
        return x
    # Another library's memory on a GPU is never written, and nothing that is written lies in it.
    return borrow(x) if hasattr(x, "__dlpack__") and not gpu_of(x) else None


def _owner(x: Any) -> Hashable:
    """Arrays of different owners are apart. None is memory that any NumPy array may share."""
    if isinstance(x, Array):
        return id(x) if x._place is None else x._place.memory
    base = x if x.base is None else x.base
    return id(base) if isinstance(base, np.ndarray) and base.base is None else None


def _footprint(x: Array) -> np.ndarray | None:
    """Which real numbers of its memory it covers."""
    type, steps = x._place.memory.contents._type, x._place.steps
    if not type.is_static or (x._place.trace is not None and any(map(_is_traced, steps))):
        return None
    numbers = np.arange(type.size, dtype=np.float64).reshape(type.shape) * 2
    with resumed(None):
        labels = Array(numbers + 1j * (numbers + 1) if type.dtype.kind == "c" else numbers)
        found = functools.reduce(lambda whole, step: step.read(whole), steps, labels)._known("compared")
    return np.stack([found.real, found.imag]) if found.dtype.kind == "c" else found


def _is_traced(step: Step | Indexing) -> bool:
    return isinstance(step, Step) and bool(step.indices or dims.symbols(step.op.sizes_in(step.attributes)))


def _overlap(a: Any, b: Any) -> bool:
    if isinstance(a, Array) != isinstance(b, Array):
        return False
    if isinstance(a, Array):
        if a is b or (mine := _footprint(a)) is None or (other := _footprint(b)) is None:
            return True
        return bool(np.isin(mine, other).any())
    try:
        return np.shares_memory(a, b, max_work=_MAX_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def finder(arrays: Sequence[Any]) -> Callable[[int], int | None]:
    """From the position of one of `arrays`, that of another which overlaps it."""
    memories = list(map(_memory, arrays))
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for position, memory in enumerate(memories):
        if memory is not None:
            groups[_owner(memory)].append(position)

    def find(position: int) -> int | None:
        if (memory := memories[position]) is None:
            return None
        owner = _owner(memory)
        others = range(len(arrays)) if owner is None else groups[owner] + groups.get(None, [])
        return next(
            (i for i in others if i != position and memories[i] is not None and _overlap(memory, memories[i])), None
        )

    return find
