"""Sharing the memory of an array with NumPy and other libraries, so that a change on either side shows on both."""

from __future__ import annotations

import numpy as np

from tfc.frontend.array import Array
from tfc.frontend.dispatch import numpy_function
from tfc.frontend.mutation.layouts import complete_order, strides_of
from tfc.frontend.mutation.memory import Memory, Place, is_concrete, place_of
from tfc.ir.types import inverse_permutation


class _Loan:
    """The base of the NumPy array that is handed out, so it lives as long as any view of that."""

    def __init__(self, memory: Memory, data: np.ndarray, is_read_only: bool) -> None:
        interface = data.__array_interface__
        self.__array_interface__ = {**interface, "data": (interface["data"][0], is_read_only)}
        self._data, self._memory = data, memory
        memory.loans.add(id(self))

    def __del__(self) -> None:
        self._memory.loans.discard(id(self))


def lend(x: Array) -> np.ndarray:
    """`np.asarray(x)`. What is on a GPU or on a tape has no memory to share, so NumPy may only read that."""
    if x._is_scalar:
        return np.array(x._data)
    if x.device.target == "cpu" and is_concrete(x):
        place, buffers = place_of(x), list[np.ndarray]()
        if not place.memory.loans:
            place.memory.with_buffer(buffers.append)
        if not x.size or np.may_share_memory(x._host, place.memory.contents._host):
            return np.asarray(_Loan(place.memory, x._host, place.is_read_only))
    view = x._known("a NumPy array").view()
    view.flags.writeable = False
    return view


def laid_out(x: Array) -> np.ndarray:
    """The data, for NumPy to copy. A copy takes the order of its source."""
    data, order = x._known("a NumPy array"), complete_order(x._strides, x._type.shape)
    return np.asarray(data.transpose(order), order="C").transpose(inverse_permutation(order))


def sharing(x: Array) -> Array:
    """`x`, whose data belongs to another library for good."""
    x._strides = strides_of(x._host)
    memory = Memory(x)
    memory.loans.add("its owner")
    return memory.add(x, Place(memory, is_read_only=not x._host.flags.writeable))


numpy_function(lend, "array.lend")
numpy_function(laid_out, "array.laid_out")
