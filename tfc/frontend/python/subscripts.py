"""Traced indices and values, for what would not hand them over: NumPy's arrays, lists, and `np.r_`."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import ask_for_value, current_attempt
from tfc.frontend.core.conversion import as_array, as_operand, is_weak, weakened, with_magnitude
from tfc.frontend.core.sizes import SizeCondition, SymbolicSize
from tfc.frontend.core.trace import has_example
from tfc.frontend.mutation.memory import refuse_traced_write
from tfc.frontend.numpy.public import PUBLIC
from tfc.frontend.python import plain_lists
from tfc.frontend.python.branches import truth
from tfc.frontend.python.notes import is_staging
from tfc.frontend.python.stand_ins import for_viewing, is_numeric
from tfc.frontend.python.tracedness import holds_traced, lacks_value
from tfc.ir.errors import UnsupportedError
from tfc.ir.types import BOOL


def indexed(x: Any) -> Any:
    kind = _KINDS.get(type(x))
    return x if kind is None or current_attempt() is None else kind(x)


class _Plain:
    __slots__ = ("_x",)

    def __init__(self, x: Any) -> None:
        self._x = x

    def __setitem__(self, key: Any, value: Any) -> None:
        self._x[key] = value


class _OfArray(_Plain):
    def __getitem__(self, key: Any) -> Any:
        if type(key) is int or not holds_traced(key, sizes=True) or not is_numeric(self._x):
            return self._x[key]
        return for_viewing(self._x)[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if is_numeric(self._x) and self._x.flags.writeable and (holds_traced(value) or lacks_value(key)):
            refuse_traced_write(self._x)
        self._x[key] = value


class _OfSequence(_Plain):
    def __getitem__(self, key: Any) -> Any:
        items = self._x
        if holding := plain_lists.Holding.of(items):
            return holding[key]
        if type(key) is int or not lacks_value(key) or not items:
            return items[key]
        if type(key) is slice:
            return type(items)(self[position] for position in plain_lists.positions(key, len(items)))
        if isinstance(key, Array):
            ask_for_value(key)
        kinds = set(map(type, items))
        if len(kinds) == 1 and kinds <= {bool, int, float, complex}:
            item = weakened(as_array(items)[_position(key)])
            return with_magnitude(item, max(map(abs, items))) if kinds == {int} else item
        if not plain_lists.can_pack(items):
            return items[key]
        looks = {(np.ndim(x) and as_array(x)._type.shape, is_weak(as_operand(x))) for x in items if x is not None}
        if len(looks) > 1 or any(x is None for x in items):
            return plain_lists.read(items, _position(key))
        with plain_lists.where_all_exist(items):
            stacked = as_array(items)
        return plain_lists.as_item_of(items, weakened(stacked[_position(key)], is_weak(as_operand(items[0]))))

    def __setitem__(self, key: Any, value: Any) -> None:
        items = self._x
        if type(items) is list and (holding := plain_lists.Holding.of(items)):
            holding[key] = value
        elif type(key) is int or type(items) is tuple or not lacks_value(key) or not plain_lists.can_pack(items):
            items[key] = value
        else:
            if isinstance(key, Array):
                ask_for_value(key)
            plain_lists.write(items, key, value)


def _position(key: Any) -> Any:
    return as_array(key, int) if type(key) is SizeCondition or getattr(key, "dtype", None) == BOOL else key


def _span(item: slice) -> Array:
    """An imaginary step is a number of points."""
    start = 0 if item.start is None else item.start
    if isinstance(item.step, complex) or getattr(item.step, "dtype", BOOL).kind == "c":
        count = abs(item.step)
        return PUBLIC["linspace"](start, item.stop, as_array(count, int) if holds_traced(count) else int(count))
    return PUBLIC["arange"](start, item.stop, item.step)


def _needs_tfc(key: Any) -> bool:
    for item in key if type(key) is tuple else (key,):
        for bound in (item.start, item.stop, item.step) if type(item) is slice else ():
            if isinstance(bound, Array) and bound._data is None:
                ask_for_value(bound)
    return holds_traced(key, sizes=True)


class _OfJoiner(_Plain):
    """`np.r_` and `np.c_`."""

    def __getitem__(self, key: Any) -> Any:
        if not _needs_tfc(key):
            return self._x[key]
        items = key if type(key) is tuple else (key,)
        if any(isinstance(item, str) for item in items):
            raise UnsupportedError("tfc's np.r_ and np.c_ take no directive", "Use np.concatenate or np.stack.")
        parts = [_span(item) if type(item) is slice else item for item in items]
        dtype = PUBLIC["result_type"](*parts)
        arrays = [PUBLIC["atleast_1d"](as_array(part, dtype)) for part in parts]
        if type(self._x) is type(np.r_):
            return PUBLIC["concatenate"](arrays)
        return PUBLIC["concatenate"]([x[:, None] if x.ndim == 1 else x for x in arrays], axis=-1)


class _OfGrid(_Plain):
    """`np.mgrid` and `np.ogrid`."""

    def __getitem__(self, key: Any) -> Any:
        if not _needs_tfc(key):
            return self._x[key]
        if type(key) is slice:
            return _span(key)
        spans = list(map(_span, key))
        dtype = PUBLIC["result_type"](*spans)
        grids = PUBLIC["meshgrid"](*(x.astype(dtype) for x in spans), indexing="ij", sparse=self._x.sparse)
        return grids if self._x.sparse else PUBLIC["stack"](grids)


_KINDS: dict[type, type[_Plain]] = {
    np.ndarray: _OfArray,
    **dict.fromkeys((list, tuple), _OfSequence),
    **dict.fromkeys((type(np.r_), type(np.c_)), _OfJoiner),
    **dict.fromkeys((type(np.mgrid), type(np.ogrid)), _OfGrid),
}


def is_in(x: Any, container: Any) -> Any:
    if not is_staging() or not (lacks_value(x) or lacks_value(container)):
        return x in container
    if isinstance(container, Array | np.ndarray):
        return truth((as_array(container) == x).any())
    if type(container) is range and type(x) is SymbolicSize and container.step == 1:
        return truth((container.start <= x) & (x < container.stop))
    if type(container) not in (list, tuple, set, frozenset) or any(x is item for item in container):
        return x in container
    return truth(functools.reduce(operator.or_, (as_array(truth(x == item)) for item in container), as_array(False)))


def is_bool(x: Any, value: bool) -> Any:
    """`x is True`."""
    is_unknown = type(x) is SizeCondition and not has_example(x.relation.symbols)
    if is_unknown or (isinstance(x, Array) and x._is_weak and x.dtype == BOOL):
        return truth(as_array(x) == value)
    return (bool(x) if type(x) is SizeCondition else x) is value
