"""A plain list at a traced index. It is packed for the read, or for all of the loop that writes to it."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import current_attempt
from tfc.frontend.core.conversion import as_array, check, result_type
from tfc.frontend.core.sizes import as_size
from tfc.frontend.core.static import KeyedByIdentity
from tfc.frontend.core.trace import Trace, current_trace, resumed, specialize
from tfc.frontend.indexing.slicing import resolve_slice
from tfc.frontend.lists.array_list import position_in
from tfc.frontend.lists.packing import Packed
from tfc.frontend.lists.reads import IN_A_LIST, Items
from tfc.frontend.mutation.flags import Flags
from tfc.frontend.mutation.memory import Memory, memory_of
from tfc.frontend.python.notes import attempt, notes
from tfc.frontend.python.places import Surroundings
from tfc.frontend.python.stand_ins import memory_for
from tfc.frontend.tracing.changes import Unavailable
from tfc.ir.errors import AliasError, ArgumentError, MismatchError, TracerError
from tfc.ir.types import DTYPE_NAMES

_HINT = "Use a tfc.ArrayList, or only index the list there."


def _is_item(x: Any) -> bool:
    return type(x) in (float, complex) or (isinstance(x, Array | np.ndarray | np.generic) and x.dtype in DTYPE_NAMES)


def can_pack(items: Sequence[Any]) -> bool:
    """Whether it holds arrays of one dtype and number of axes, or None."""
    present = [x for x in items if x is not None]
    return all(map(_is_item, present)) and len({(result_type(x), np.ndim(x)) for x in present}) <= 1


@contextmanager
def where_all_exist(items: Sequence[Any]) -> Iterator[None]:
    """In the outermost trace that has them all, so that a loop does not join them in each step."""
    traces = [x._trace for x in items if isinstance(x, Array) and type(x._trace) is Trace]
    home, current = max(traces, key=lambda trace: trace.depth, default=None), current_trace()
    with resumed(home if home and current and current.is_within(home) else current):
        yield


def _memory(x: Any) -> Memory | None:
    """None for what cannot change."""
    if type(x) is np.ndarray:
        return memory_for(x)
    return memory_of(x) if isinstance(x, Array) and not x._is_scalar else None


def _linked(items: Sequence[Any], whole: Items) -> Items:
    for memory in filter(None, map(_memory, items)):
        memory.doubt(whole, IN_A_LIST)
    return whole


def as_item_of(items: Sequence[Any], x: Array) -> Array:
    """`x` is a copy of one of them."""
    return _as_item(_linked(items, Items(lambda: False)), x)


def _as_item(whole: Items, x: Array) -> Array:
    if x.ndim:
        whole.doubt(memory_of(x := x._snapshot()), IN_A_LIST)
        Flags(x).writeable = False  # A write would not reach the array in the list.
        notes().lists.append(whole)
    return x


def _packed(items: Sequence[Any], like: Array) -> Packed:
    gaps = [i for i, x in enumerate(items) if x is None]
    filler = np.zeros((0,) * like.ndim, like.dtype)
    with where_all_exist(items):
        return Packed.of([as_array(filler if x is None else x) for x in items]).with_vacancies(gaps)


def _read(packed: Packed, index: Any, whole: Items, has_gaps: bool) -> Array:
    position = position_in(index, packed.length)
    if has_gaps:
        message = "item {0} of this list is None, and compiled code reads it as an array"
        check(~packed.is_vacant(position), ArgumentError, message, shown=[as_array(position)])
    x = _as_item(whole, packed.read(position))
    if has_gaps:
        notes().maybe_none[id(x)] = x
    return x


def _first_array(items: Sequence[Any]) -> Array | None:
    return next((as_array(x) for x in items if x is not None), None)


def positions(key: slice, length: int) -> list[Any]:
    start, count, stride, backward = resolve_slice(key, length)
    found = (start + stride * i for i in range(specialize(count)))
    return [as_size(length - 1 - each if backward else each) for each in found]


def read(items: Sequence[Any], index: Any) -> Array | None:
    if (like := _first_array(items)) is None:
        return None
    attempt().has_hidden_values = True
    return _read(_packed(items, like), index, _linked(items, Items(lambda: False)), any(x is None for x in items))


class _StandIn(Unavailable, KeyedByIdentity):
    """In the list, in the place of an item, so that no other use of the list sees an old one."""

    watched = ("holding",)

    def __init__(self, holding: Holding) -> None:
        self.holding = holding

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TracerError("this uses a list as a whole, which a compiled loop changes at a traced index", _HINT)

    __array__ = __bool__ = __float__ = __complex__ = __getitem__ = __iter__ = __len__ = __eq__ = __ne__ = refuse
    __add__ = __radd__ = __mul__ = __rmul__ = __matmul__ = __rmatmul__ = __str__ = __format__ = refuse
    __hash__ = object.__hash__
    shape = dtype = ndim = size = T = property(refuse)


class Holding(KeyedByIdentity):
    """A list while it is packed."""

    watched = ("packed",)

    def __init__(self, items: list[Any], like: Array) -> None:
        self._list, self._originals, self._born = items, list(items), trace.serial if (trace := current_trace()) else 0
        self._has_gaps, self._attempt = any(x is None for x in items), attempt()
        self._whole = _linked(items, Items(lambda: current_attempt() is not None and self._attempt is not None))
        self.packed = _packed(items, like)
        items[:] = self._stand_ins = [_StandIn(self) for _ in items]
        notes().lists.append(self._whole)

    @staticmethod
    def of(items: Any) -> Holding | None:
        if not items or type(first := items[0]) is not _StandIn:
            return None
        if items is not first.holding._list or len(items) != len(first.holding._stand_ins):
            first.refuse()
        return first.holding

    def __getitem__(self, key: Any) -> Any:
        if type(key) is slice:
            return [self[position] for position in positions(key, len(self._list))]
        return _read(self.packed, key, self._whole, self._has_gaps)

    def __setitem__(self, key: Any, value: Any) -> None:
        if type(key) is slice:
            if len(places := positions(key, len(self._list))) != len(values := list(value)):
                raise TracerError("this changes the length of a list in a compiled loop", _HINT)
            for position, x in zip(places, values):
                self[position] = x
            return
        form = self.packed.data.dtype, self.packed.rank
        if not _is_item(value) or (result_type(value), np.ndim(value)) != form:
            found = as_array(value)._type if _is_item(value) else f"a {type(value).__name__}"
            message = f"this puts {found} at a traced index of a list of {form[0]} arrays with {form[1]} axes"
            raise MismatchError(message, "Give all its items one dtype and number of axes beforehand.")
        self._keep(value)
        self.packed = self.packed.written(position_in(key, len(self._list)), as_array(value))

    def _keep(self, x: Any) -> None:
        """Python's list would hold this very array, so from now on it must not change."""
        if (memory := _memory(x)) is None:
            return
        trace = current_trace()
        if memory.born > self._born:
            self._whole.doubt(memory, IN_A_LIST)
            return
        memory.doubt(self._whole, IN_A_LIST)
        while trace is not None and trace.serial > self._born:
            if memory in trace.written:
                raise AliasError(IN_A_LIST.message, IN_A_LIST.hint)
            trace = trace.parent

    def release(self) -> None:
        """Give the list its new items. Which are None is known only at run time, so a list with any stays packed."""
        if not all(map(operator.is_, self._list, self._stand_ins)):
            self._stand_ins[0].refuse()
        attempt().has_hidden_values = True
        if not self._has_gaps:
            self._list[:] = [self[i] for i in range(len(self._list))]

    def undo(self) -> None:
        self._list[:], self._attempt = self._originals, None  # type: ignore[assignment]


class NeedsPacking(BaseException):
    """The loop with these surroundings must be traced again, with this list packed."""

    def __init__(self, around: Surroundings, items: list[Any], like: Array) -> None:
        self.around, self.items, self.like = around, items, like


def write(items: list[Any], key: Any, value: Any) -> None:
    values = list(value) if type(key) is slice else [value]
    like = _first_array([*items, *filter(_is_item, values)])
    if like is None:
        items[key] = value
        return
    for around in notes().loops:
        if around.holds(items):
            raise NeedsPacking(around, items, like)
    holding = Holding(items, like)
    holding[key] = values if type(key) is slice else value
    holding.release()


def is_none_unknown(x: Any) -> bool:
    return current_attempt() is not None and (id(x) in notes().maybe_none or type(x) is _StandIn)
