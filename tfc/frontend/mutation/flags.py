"""`x.flags`: whether an array is writable, and how NumPy would lay it out."""

from __future__ import annotations

from tfc.frontend.core.array import Array
from tfc.frontend.core.trace import current_scope
from tfc.frontend.mutation.layouts import UNKNOWN
from tfc.frontend.mutation.memory import place_of
from tfc.ir import ops
from tfc.ir.errors import ReadOnlyError, UnsupportedError


class Flags:
    """`x.flags`."""

    def __init__(self, x: Array) -> None:
        self._x = x

    def __getitem__(self, name: str) -> bool:
        return getattr(self, name.lower())

    @property
    def writeable(self) -> bool:
        return not self._x._is_scalar and not place_of(self._x).is_read_only

    @writeable.setter
    def writeable(self, is_writable: bool) -> None:
        place = place_of(self._x)
        data = place.memory.contents._host
        is_sealed = place.memory.exports and (data is None or not data.flags.writeable)
        if is_writable and (is_sealed or any(getattr(step, "op", None) is ops.broadcast for step in place.steps)):
            raise ReadOnlyError(f"this {self._x._type} cannot be made writable", "Change a copy of it.")
        self._x._place = place._replace(is_read_only=not is_writable)

    @property
    def c_contiguous(self) -> bool:
        if self._x._strides is UNKNOWN:
            raise UnsupportedError(f"tfc cannot tell how NumPy would lay out this {self._x._type}", "Copy it first.")
        current_scope().uses_layouts = True
        return not self._x._strides

    @property
    def f_contiguous(self) -> bool:
        return self._x.T.flags.c_contiguous


def setflags(x: Array, write: bool | None = None) -> None:
    if write is not None:
        Flags(x).writeable = write
