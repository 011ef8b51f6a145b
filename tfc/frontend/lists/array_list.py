"""`ArrayList`: a Python list outside a trace, and a packed one inside."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np

from tfc.frontend.core import pytrees
from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import current_attempt, is_in_block
from tfc.frontend.core.conforming import with_shape
from tfc.frontend.core.conversion import as_array, as_operand, borrow, check, is_weak, result_type
from tfc.frontend.core.dispatch import Operators
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.patterns import Layout
from tfc.frontend.core.registry import Registration
from tfc.frontend.core.sizes import as_dim, as_shape, as_size, is_size
from tfc.frontend.core.static import KeyedByIdentity
from tfc.frontend.core.trace import current_trace, guard, specialize
from tfc.frontend.functions.elementwise import clip
from tfc.frontend.indexing.bounds import as_indices, is_traced, wrapped
from tfc.frontend.indexing.slicing import resolve_position, resolve_slice
from tfc.frontend.lists.packing import Packed
from tfc.frontend.lists.reads import History, Items, Read, lost_write
from tfc.frontend.mutation.results import as_new
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.errors import ArgumentError, DTypeError, IndexingError, ShapeError
from tfc.ir.relations import at_most, equal

Form = tuple[np.dtype, int]


def _own(item: Any, form: Form | None) -> Any:
    """A copy of `item`, which must have this dtype and number of axes."""
    if (
        form
        and not isinstance(item, np.ndarray)
        and is_weak(as_operand(item))
        and result_type(item, form[0]) == form[0]
    ):
        item = as_array(item, form[0])
    x = np.array(borrow(item)) if isinstance(item, np.ndarray) else as_new(as_array(item))
    if form and x.dtype != form[0]:
        raise DTypeError(f"an ArrayList of {form[0]} cannot hold an array of {x.dtype}", "Convert it with .astype().")
    if form and x.ndim != form[1]:
        message = f"an ArrayList of arrays with {form[1]} axes cannot hold one with {x.ndim}"
        raise ShapeError(message, "Give it the axes that it lacks, with size 1.")
    return x


def _own_all(items: Any, form: Form | None = None) -> list[Any]:
    if not isinstance(items, Iterable) or isinstance(items, str | dict):
        raise DTypeError(f"an ArrayList takes a sequence of arrays, not a {type(items).__name__}")
    owned: list[Any] = []
    for item in items:
        owned.append(_own(item, form))
        form = owned[0].dtype, owned[0].ndim
    return owned


def position_in(index: Any, length: Dim) -> Any:
    """An index from the front, checked."""
    if not isinstance(index, Operators) and not hasattr(index, "__index__"):
        raise DTypeError(f"the index of a list is an integer or a slice, not a {type(index).__name__}")
    if not is_traced(index):
        return as_size(resolve_position(index, 0, length))
    if index.ndim:
        raise DTypeError(f"the index of a list is one integer, not {index._type}")
    index, count = as_indices(index), as_array(as_size(length))
    message = "index {0} is out of range for a list of {1} arrays"
    check((index >= -count) & (index < count), IndexingError, message, shown=[index, count])
    return as_size(measure(wrapped(index, length), length))


def _has_value(key: Any) -> bool:
    parts = (key.start, key.stop, key.step) if type(key) is slice else (key,)
    return not any(isinstance(x, Operators) and (not isinstance(x, Array) or is_traced(x)) for x in parts)


class ArrayList(KeyedByIdentity):
    """A list of arrays of one dtype and number of axes. In compiled code its length and sizes are run-time values.

    It keeps a copy of each array that it is given.
    """

    watched = ("_contents",)
    # So that `x * xs` is not NumPy's.
    __array_ufunc__ = None

    def __init__(self, arrays: Iterable[Any] = ()) -> None:
        self._contents: list[Any] | Packed = []
        self._history: list[History] = []
        self._positions: dict[Hashable, Any] = {}
        # The lists that it may stand for after a Python loop or branch, and what tells whether it is used in its turn.
        self._origins: tuple[ArrayList, ...] = ()
        self._uses, self._made_in = 0, id(current_attempt())
        if isinstance(arrays, ArrayList) and type(arrays._contents) is Packed:
            self._contents = arrays._packed()
        else:
            self._replace(_own_all(arrays))

    @classmethod
    def _holding(cls, contents: list[Any] | Packed) -> ArrayList:
        xs = cls()
        xs._contents = contents
        return xs

    def _replace(self, items: list[Any]) -> None:
        self._contents = Packed.of(items) if items and current_trace() else items

    def _loose(self) -> list[Any] | None:
        """Its items, unless it is packed in a trace. So results that go from call to call are never taken apart."""
        self._uses += 1
        if type(self._contents) is Packed and current_trace() is None:
            self._contents, self._history[:] = self._packed().items(), ()
        return self._contents if type(self._contents) is list else None

    def _changeable(self) -> list[Any] | None:
        return None if current_trace() and self._contents != [] else self._loose()

    def _packed(self) -> Packed:
        self._uses += 1
        if not isinstance(packed := self._contents, Packed):
            if not packed:
                raise IndexingError("the ArrayList is empty")
            return Packed.of(packed)
        if [getattr(x, "ndim", None) for x in packed[:3]] != [1, 1, 0]:
            hint = "Close over it, or give it None in in_axes, and loop over its items."
            raise ArgumentError("an ArrayList has no axis to map over or to stack along", hint)
        return packed

    @property
    def _form(self) -> Form | None:
        if isinstance(self._contents, Packed):
            return self._contents.data.dtype, self._contents.rank
        return (self._contents[0].dtype, self._contents[0].ndim) if self._contents else None

    @property
    def _length(self) -> Dim:
        return self._packed().length if type(self._contents) is Packed else len(self._contents)

    def _current_history(self) -> History:
        last = self._history[0] if self._history else None
        if last is None or not last.leads_to(self._contents):
            self._history[:] = [History(self._packed(), last.items if last else Items())]
        return self._history[0]

    def _position(self, index: Any) -> Any:
        """The same object for the same traced index, so that `xs[i] += y` is known to go back to its place."""
        if not is_traced(index):
            return position_in(index, self._length)
        if (key := (index._value, self._length, current_trace())) not in self._positions:
            self._positions = {key: position_in(index, self._length)}
        return self._positions[key]

    def _write(self, position: Any, x: Array) -> None:
        history = self._current_history()
        self._contents = history.packed = history.packed.written(position, x)
        history.written.append(position)

    def _write_through(self, read: Read) -> None:
        if not read.is_at(read.position, self._contents):
            raise lost_write()
        self._write(read.position, read.contents)

    def __len__(self) -> int:
        return specialize(self._length)

    def __bool__(self) -> bool:
        return bool(as_size(self._length) > 0)

    def __iter__(self) -> Iterator[Any]:
        if (items := self._loose()) is not None:
            return iter(items)
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        if (items := self._loose()) is not None and _has_value(key):
            return ArrayList(items[key]) if type(key) is slice else items[self._position(key)]
        if type(key) is slice:
            return ArrayList._holding(self._packed().sliced(key))
        position, history = self._position(key), self._current_history()
        Read(x := history.packed.read(position)._snapshot(), position, history, self._write_through)
        return x

    def __setitem__(self, key: Any, value: Any) -> None:
        items = self._changeable()
        if type(key) is slice:
            self._assign_slice(key, _own_all(value, self._form))
        elif items is not None:
            if items[position := self._position(key)] is not value:
                items[position] = _own(value, self._form)
        else:
            position, place = self._position(key), getattr(value, "_place", None)
            is_read = place is not None and not place.steps and isinstance(place.memory, Read)
            if not (is_read and place.memory.is_at(position, self._contents)):  # type: ignore[union-attr]
                self._write(position, as_array(_own(value, self._form)))

    def _assign_slice(self, key: slice, values: list[Any]) -> None:
        if (items := self._changeable()) is not None:
            items[key] = values
            self._replace(items)
            return
        start, count, stride, backward = resolve_slice(key, self._length)
        message = (
            f"in a trace, a slice of an ArrayList must keep its length, and this one is given {len(values)} arrays"
        )
        guard(equal(count, len(values)), message, "Use insert or pop.")
        for i, x in enumerate(values):
            self._write(
                as_size(start + stride * i) if not backward else as_size(self._length - 1 - start - stride * i),
                as_array(x),
            )

    def _resize(self, packed: Packed) -> None:
        """A length that a compiled loop changes is one that depends on data."""
        if is_in_block() and isinstance(length := packed.table._type.size, int):
            size = measure(as_array(length) + 0 * packed.used)
            packed = packed._replace(table=with_shape(packed.table, (size,)))
        self._contents = packed

    def insert(self, index: Any, value: Any) -> None:
        x = _own(value, self._form)
        if (items := self._changeable()) is not None:
            self._replace([x]) if not items else items.insert(operator.index(index), x)
            return
        length = self._length
        if is_size(index) and dims.is_nonnegative(as_dim(index)):
            position = as_size(dims.minimum(as_dim(index), length))
        else:
            position = as_size(measure(clip(wrapped(as_indices(index), length), 0, as_size(length)), length))
        self._resize(self._packed().with_gap(position).written(position, as_array(x)))

    def append(self, value: Any) -> None:
        self.insert(as_size(self._length), value)

    def extend(self, values: Iterable[Any]) -> None:
        if isinstance(values, ArrayList) and self._form and values._form and self._changeable() is None:
            _own(np.empty((0,) * values._form[1], values._form[0]), self._form)
            self._contents = self._packed().joined(values._packed())
        elif isinstance(values, ArrayList) and self._form is None:
            self._contents = values.copy()._contents
        else:
            for x in _own_all(values, self._form):
                self.append(x)

    def pop(self, index: Any = -1) -> Any:
        guard(at_most(1, self._length), "pop from an empty ArrayList", error=IndexingError)
        position = self._position(index)
        if (items := self._changeable()) is not None:
            return items.pop(position)
        packed = self._packed()
        x = packed.read(position)
        self._resize(packed.without(position))
        return x

    def __delitem__(self, key: Any) -> None:
        if type(key) is not slice:
            self.pop(key)
        elif (items := self._changeable()) is not None:
            del items[key]
        elif key.step is None:
            start, count = self[: key.start or 0]._length, self[key]._length
            self._contents = (self[: as_size(start)] + self[as_size(start + count) :])._contents
        else:
            raise ArgumentError("in a trace, a slice with a step cannot be deleted", "Take the slice that is to stay.")

    def reverse(self) -> None:
        self._contents = self[::-1]._contents

    def clear(self) -> None:
        del self[:]

    def copy(self) -> ArrayList:
        return ArrayList(self)

    __copy__ = copy

    def __deepcopy__(self, memo: Any) -> ArrayList:
        return ArrayList(self)

    def __reduce__(self) -> Any:
        return ArrayList, (list(self),)

    def __iadd__(self, values: Any) -> ArrayList:
        self.extend(values)
        return self

    def __add__(self, values: Any) -> ArrayList:
        return self.copy().__iadd__(values) if isinstance(values, ArrayList | list) else NotImplemented

    def __radd__(self, values: Any) -> ArrayList:
        return ArrayList(values).__iadd__(self) if isinstance(values, list) else NotImplemented

    def __mul__(self, count: Any) -> ArrayList:
        if current_trace() is None or self._form is None:
            return ArrayList(list(self) * as_dim(count)) if self._form else ArrayList()  # type: ignore[operator]
        (times,) = as_shape([clip(count, 0, None) if is_traced(count) else as_size(dims.maximum(as_dim(count), 0))])
        return ArrayList._holding(self._packed().repeated(as_size(times)))

    __rmul__ = __mul__

    def __repr__(self) -> str:
        if (items := self._loose()) is not None:
            return f"ArrayList({items!r})"
        dtype, rank = self._form or (None, None)
        return f"ArrayList(traced, {self._length} arrays of {dtype} with {rank} axes)"


def _take_apart(xs: ArrayList) -> tuple[dict[Any, Any], int | None]:
    xs._uses += 1
    if xs._contents == []:
        return {}, None
    packed = xs._contents if type(xs._contents) is Packed else xs._packed()
    return {"data": packed.data, "layout": Layout(packed.table, packed.used)}, packed.rank


def _rebuild(_: type, rank: int | None, parts: tuple[Any, ...]) -> ArrayList:
    if rank is None:
        return ArrayList()
    data, table, used = (as_array(x) if isinstance(x, np.ndarray) else x for x in (parts[0], *parts[1]))
    return ArrayList._holding(Packed(data, table, used, rank))


def _align(tangent: ArrayList, primal: ArrayList, what: str) -> ArrayList:
    return ArrayList._holding(tangent._packed().laid_out_as(primal._packed(), what))


_AS_ITEMS = Registration(lambda xs: (dict(enumerate(xs)), None), lambda _, __, items: ArrayList(items), is_own_key=True)
_REGISTRATION = Registration(
    _take_apart, _rebuild, is_own_key=True, has_varying_sizes=True, align=_align, shown=_AS_ITEMS
)
pytrees.register_family(ArrayList, _REGISTRATION)
