"""Sharing the memory of an array with NumPy and other libraries, so that a change on either side shows on both."""

from __future__ import annotations

import weakref
from functools import partial

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.mutation.layouts import complete_order, strides_of
from tfc.frontend.mutation.memory import Memory, Place, is_concrete, place_of
from tfc.ir.types import inverse_permutation


def _exported(memory: Memory, data: np.ndarray, is_read_only: bool) -> np.ndarray:
    """NumPy's views of a view refer to the first array in the chain. Behind a `memoryview` that is this one."""
    buffer = data.data
    lent = np.asarray(buffer.toreadonly() if is_read_only else buffer)
    memory.exports[id(lent)] = weakref.ref(lent, partial(memory.exports.pop, id(lent)))
    return lent


def lend(x: Array) -> np.ndarray:
    """`np.asarray(x)`. What is on a GPU or on a tape has no memory to share, so NumPy may only read that."""
    if x._is_scalar:
        return np.array(x._data)
    if x.device.target == "cpu" and is_concrete(x):
        is_whole, place = x._place is None, place_of(x)
        if not place.memory.exports and not (is_whole and place.memory.is_held_only_by(x)):
            place.memory.with_buffer(lambda _: None)
        if not place.steps or not x.size or np.may_share_memory(x._host, place.memory.contents._host):
            return _exported(place.memory, x._host, place.is_read_only)
    view = x._known("a NumPy array").view()
    view.flags.writeable = False
    return view


def laid_out(x: Array) -> np.ndarray:
    """The data, for NumPy to copy. A copy takes the order of its source."""
    data, order = x._known("a NumPy array"), complete_order(x._strides, x._type.shape)
    return np.asarray(data.transpose(order), order="C").transpose(inverse_permutation(order))


def sharing(x: Array) -> Array:
    """`x`, whose data belongs to another library for good. tfc writes on the host, so on a GPU it is read-only."""
    x._strides = strides_of(x._host) if x._host is not None else None if x.ndim else ()
    memory = Memory(x)
    memory.exports["its owner"] = None
    return memory.add(x, Place(memory, is_read_only=x._host is None or not x._host.flags.writeable))
