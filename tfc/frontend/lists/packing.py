"""A list of arrays as three arrays, so that passes and kernels need to know nothing of lists.

The items lie in one buffer, each in a room of its own. One that outgrows its room moves to the end, into one that is at
least twice as large, and the buffer doubles as it fills. So on average a write costs what it writes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import bind, identity_of
from tfc.frontend.core.conforming import conform, with_shape
from tfc.frontend.core.conversion import as_array, borrow, check
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import as_dim, as_size
from tfc.frontend.functions.creation import arange, zeros
from tfc.frontend.functions.elementwise import maximum, minimum, where
from tfc.frontend.functions.manipulation import window
from tfc.frontend.indexing.gather_scatter import gather_windows
from tfc.frontend.indexing.selection import repeat, tile
from tfc.frontend.transforms.branches import cond
from tfc.ir import dims, ops
from tfc.ir.dims import Dim
from tfc.ir.errors import ShapeError
from tfc.ir.interface import MAX_AXIS_SIZE
from tfc.ir.ops.indexing import Addressing
from tfc.ir.types import INT64

# The columns of the table. The sizes of an item follow them.
_START, _ROOM, _SIZES = range(3)
# Moves alone leave less than half of the used part behind.
_WASTE = 2
_WINDOW = Addressing((0,), (), (0,), 0, (), ())


def row_width(rank: int) -> int:
    return _SIZES + rank


def _copy_of_window(x: Array, start: Array, length: Dim) -> Array:
    """A slice would be a view, for whose sake the next write would copy all of `x`."""
    if x._host is not None and isinstance(length, int) and start._data is not None:
        return window(x, 0, int(start), length)
    return gather_windows(x, start, _WINDOW, (length,))


def _with_window(x: Array, start: Dim, values: Array) -> Array:
    return bind(ops.update_slice, x, values, starts=(start,), strides=(1,))


def _flat(x: Array) -> Array:
    return with_shape(x, (x._type.size,))


def _joined(*vectors: Array) -> Array:
    return bind(ops.concatenate, *vectors, axis=0)


def _with_room(data: Array, needed: Array) -> Array:
    (length,), doubled = data._type.shape, maximum(needed, minimum(2 * needed, MAX_AXIS_SIZE))
    is_full = needed > as_size(length)
    if is_full._data is not None and not is_full:
        return data
    capacity = measure(where(is_full, doubled, as_size(length)))

    def grown(data: Array) -> Array:
        return bind(ops.pad, data, zeros((), data.dtype), starts=(0,), strides=(1,), shape=(capacity,))

    if is_full._data is not None:
        return grown(data)
    return cond(is_full, grown, lambda data: with_shape(data, (capacity,)), data._snapshot())._snapshot()


class Packed(NamedTuple):
    """It never changes. A position is a size that is known to be in range, and not negative."""

    data: Array
    # A row for each item. It is flat, so that the length of a row is no size that `jit` could make symbolic.
    table: Array
    # Where the last room ends.
    used: Array
    rank: int

    @classmethod
    def of(cls, items: Sequence[Any]) -> Packed:
        """Of one item or more, with one dtype and number of axes."""
        if all(type(x) is np.ndarray or (x._trace is None and x._place is None and x._host is not None) for x in items):
            hosts = [x if type(x) is np.ndarray else x._host for x in items]
            device = next((x._device for x in items if type(x) is not np.ndarray and x._device), None)
            data, shapes = Array(borrow(np.concatenate(hosts, axis=None)), device=device), [x.shape for x in hosts]
        else:
            arrays = list(map(as_array, items))
            data, shapes = _joined(*map(_flat, arrays)), [x._type.shape for x in arrays]
        table, used = list[Dim](), 0
        for shape in shapes:
            table += [used, size := math.prod(shape), *shape]
            used += size
        return cls(data, _integers(table), as_array(as_size(used), INT64), len(shapes[0]))

    @classmethod
    def of_empty_items(cls, length: Dim, dtype: np.dtype, rank: int) -> Packed:
        """They must be written before they are read."""
        return cls(zeros(0, dtype), zeros(as_size(length * row_width(rank)), INT64), zeros((), INT64), rank)

    @property
    def _width(self) -> int:
        return row_width(self.rank)

    @property
    def length(self) -> Dim:
        return self.table._type.size // self._width

    @property
    def _rows(self) -> Array:
        table = conform(self.table, (self.length * self._width,), "this is no table of an ArrayList")
        return with_shape(table, (self.length, self._width))

    def _row(self, position: Any) -> Array:
        return window(self.table, 0, as_dim(position) * self._width, self._width)

    def read(self, position: Any) -> Array:
        row = self._row(position)
        shape = tuple(measure(row[_SIZES + axis], MAX_AXIS_SIZE) for axis in range(self.rank))
        return with_shape(_copy_of_window(self.data, row[_START], dims.product(shape)), shape)

    def items(self) -> list[Array]:
        """For a table that has values."""
        rows = self.table._known("the sizes of a list").reshape(-1, self._width).tolist()
        if self.data._trace is not None:
            return list(map(self.read, range(len(rows))))
        data, device = self.data._known("a list"), self.data._device
        return [Array(data[at : at + math.prod(shape)].reshape(shape), device=device) for at, _, *shape in rows]

    def written(self, position: Any, x: Array) -> Packed:
        row, size = self._row(position), as_size(x._type.size)
        fits = size <= row[_ROOM]
        start, room = where(fits, row[_START], self.used), where(fits, row[_ROOM], maximum(size, 2 * row[_ROOM]))
        used = where(fits, self.used, self.used + room)
        # As one formula it is one kernel.
        new, columns = zeros(self._width, INT64), arange(self._width)
        for column, value in enumerate([start, room, *x.shape]):
            new = where(columns == column, value, new)
        # Before the branch that makes room, so that the host reads both sizes at once.
        table, offset = _with_window(self.table, as_dim(position) * self._width, new), measure(start, MAX_AXIS_SIZE)
        return Packed(_with_window(_with_room(self.data, used), offset, _flat(x)), table, used, self.rank)

    def with_vacancies(self, positions: Sequence[int]) -> Packed:
        """These have no room, not even an empty one, until they are written."""
        rooms = np.array(positions, INT64) * self._width + _ROOM
        return self._replace(table=self.table.at[rooms].set(-1)) if positions else self

    def is_vacant(self, position: Any) -> Array:
        return self._row(position)[_ROOM] < 0

    def with_gap(self, position: Any) -> Packed:
        """With one more item, which must be written before it is read."""
        cut, tidy = position * self._width, self._tidied()
        table = _joined(tidy.table[:cut], zeros(self._width, INT64), tidy.table[cut:])
        return tidy._replace(table=with_shape(table, (self.table._type.size + self._width,)))

    def _tidied(self) -> Packed:
        """Without the rooms of removed items, once those are most of it. Or a queue would grow without end."""
        rows, (length,) = self._rows, self.data._type.shape
        starts, rooms = rows[:, _START], rows[:, _ROOM]
        is_wasteful = self.used > _WASTE * (taken := rooms.sum())
        if is_wasteful._data is not None and not is_wasteful:
            return self
        moves = where(is_wasteful, rooms.cumsum() - rooms - starts, 0)
        capacity = measure(where(is_wasteful, taken, as_size(length)))

        def closed_up(data: Array) -> Array:
            distances = conform(repeat(moves, rooms), (capacity,), "this is no table of an ArrayList")
            return data[arange(as_size(capacity)) - distances]

        data = cond(is_wasteful, closed_up, lambda data: with_shape(data, (capacity,)), self.data._snapshot())
        table = with_shape(self._moved_on(moves[:, None]), self.table._type.shape)
        return Packed(data._snapshot(), table, where(is_wasteful, taken, self.used), self.rank)

    def without(self, position: Any) -> Packed:
        cut, row = position * self._width, self._row(position)
        table = _joined(self.table[:cut], self.table[cut + self._width :])
        used = where(row[_START] + row[_ROOM] == self.used, row[_START], self.used)
        return self._replace(table=with_shape(table, (self.table._type.size - self._width,)), used=used)

    def sliced(self, key: slice) -> Packed:
        return self._replace(table=_flat(self._rows[key])._snapshot())

    def _moved_on(self, distance: Any) -> Array:
        return self._rows + (arange(self._width) == _START) * distance

    def joined(self, other: Packed) -> Packed:
        end = self.data.size
        table = _joined(self.table, _flat(other._moved_on(end)))
        return Packed(_joined(self.data, other.data), table, other.used + end, self.rank)._tidied()

    def repeated(self, count: Any) -> Packed:
        """Each copy has rooms of its own, and so a derivative of its own."""
        end, table = self.data.size, self._moved_on(arange(count)[:, None, None] * self.data.size)
        return Packed(tile(self.data, count), _flat(table), as_array(end * count, INT64), self.rank)

    def laid_out_as(self, other: Packed, what: str) -> Packed:
        """The same items, in the rooms that they have in `other`."""
        if identity_of(self.table) == identity_of(other.table) and self.data._type.shape == other.data._type.shape:
            return other._replace(data=self.data)
        message, hint = f"the {what} of an ArrayList has other sizes", "Give each item one of its own shape."
        own, wanted = conform(self._rows, other._rows._type.shape, message), other._rows
        check((own[:, _SIZES:] == wanted[:, _SIZES:]).all(), ShapeError, message, hint)
        sizes = own[:, _SIZES:].prod(axis=1)
        item = repeat(arange(as_size(other.length)), sizes)
        within = arange(item.shape[0]) - (sizes.cumsum() - sizes)[item]
        values = self.data[own[item, _START] + within]
        return other._replace(data=zeros(other.data.size, values.dtype).at[wanted[item, _START] + within].add(values))


def _integers(sizes: Sequence[Dim]) -> Array:
    if all(isinstance(size, int) for size in sizes):
        return Array(np.array(sizes, INT64))
    return as_array(list(map(as_size, sizes)), INT64)
