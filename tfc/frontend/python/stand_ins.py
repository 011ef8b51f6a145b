"""NumPy's arrays in traced code. One that must hold a traced value becomes tfc's, where it is made, in the next try."""

from __future__ import annotations

import io
import sys
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import Attempt, base_of, current_attempt, take_over
from tfc.frontend.core.conversion import as_array
from tfc.frontend.core.static import GENERATORS
from tfc.frontend.core.trace import current_trace
from tfc.frontend.environment.probes import of_ndarray
from tfc.frontend.mutation import layouts
from tfc.frontend.mutation.memory import Memory, place_of
from tfc.frontend.mutation.results import as_new
from tfc.frontend.python.notes import attempt, is_staging, notes
from tfc.ir.errors import AliasError
from tfc.ir.source import user_line
from tfc.ir.types import DTYPE_NAMES

_WITH_A_STATE = frozenset(
    {*GENERATORS, io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom, io.StringIO, io.BytesIO}
)
# Of the tuples that NumPy's functions return.
_MAX_RESULTS = 32


def is_numeric(x: Any) -> bool:
    return type(x) is np.ndarray and x.dtype in DTYPE_NAMES


def _references(value: Any) -> int:
    return sys.getrefcount(value)


# Those that a call itself holds, which differ between versions of Python.
_OF_A_CALL = _references([])


def made(site: int, value: Any) -> Any:
    """The value of an expression. Only one that nothing else refers to is new, and so can be replaced."""
    if (kind := type(value)) is np.ndarray:
        if sys.getrefcount(value) == _OF_A_CALL and (current := current_attempt()) is not None:
            return _new(current, site, value)
    elif kind in _WITH_A_STATE:
        if sys.getrefcount(value) == _OF_A_CALL and is_staging():
            notes().births[id(value)] = current_trace().serial  # type: ignore[union-attr]
    elif (
        (kind is list or issubclass(kind, tuple))
        and 0 < len(value) <= _MAX_RESULTS
        and sys.getrefcount(value) == _OF_A_CALL
        and (current := current_attempt()) is not None
    ):
        are_new = [type(value[i]) is np.ndarray and _references(value[i]) == _OF_A_CALL + 1 for i in range(len(value))]
        items = [_new(current, site, x) if is_new else x for x, is_new in zip(value, are_new)]
        if site in current.lessons.owned and any(are_new):
            return value._make(items) if hasattr(value, "_make") else kind(items)
    return value


def _new(current: Attempt, site: int, array: np.ndarray) -> Any:
    is_alone = array.flags.owndata or (
        type(array.base) is np.ndarray and array.base.flags.owndata and _references(array.base) == _OF_A_CALL + 1
    )
    if not is_alone or array.dtype not in DTYPE_NAMES or not array.flags.writeable:
        return array
    if site not in current.lessons.owned:
        current.sites[id(base_of(array))] = site
        return array
    return as_new(_compact(array), layouts.strides_of(array))


def _compact(array: np.ndarray) -> Array:
    """One of equal elements is no constant of its size in the program."""
    if array.size > 1 and array.flags.forc:
        bits = array.ravel("K").view(f"u{min(array.itemsize, 8)}").reshape(array.size, -1)
        if (bits == bits[0]).all():
            return Array(np.broadcast_to(np.array(array.flat[0]), array.shape))
    return as_array(array)


def memory_for(array: np.ndarray) -> Memory:
    """For a NumPy array of which a traced value may be a view. Neither of the two may change from here on."""
    base, known = base_of(array), notes().stand_ins
    if id(base) not in known:
        known[id(base)] = memory = Memory(as_array(0))
        memory.original, probe, where = base, of_ndarray("", base), user_line()

        def require_unchanged() -> None:
            if not probe.holds():
                take_over(base)
                message = "a traced value may be a view of a NumPy array from outside the function, which then changes"
                raise AliasError(message, "Copy it here, or pass the array as an argument.", where)

        attempt().lasting_checks.append(require_unchanged)
    return known[id(base)]


def for_viewing(array: np.ndarray) -> Array:
    """A copy of the array, to take views from that nothing will write to."""
    memory_for(array)
    known, key = notes().stand_ins, (array.ctypes.data, array.shape, array.strides, array.dtype)
    if key not in known:
        known[key] = x = as_new(as_array(array), layouts.strides_of(array))
        place_of(x).memory.original = array
    return known[key]
