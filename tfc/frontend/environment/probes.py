"""One thing outside a function, as it was when the function was traced: a binding, a container or an array."""

from __future__ import annotations

import operator
import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from types import CellType
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.mutation.results import as_new

MISSING: Any = object()
_SMALL = 256


@dataclass
class Probe:
    """It holds while `read()` is `expected`. Most read with no Python frame, since each call asks them all."""

    name: str
    read: Callable[[], Any]
    expected: Any
    restore: Callable[[], object] = lambda: None
    # The array that it watches.
    array: np.ndarray | Array | None = None
    # Whether it is a library's own state, such as a cache.
    is_private: bool = False
    # The container or the object whose entries it watches.
    holder: Any = None
    # The cell, mapping, sequence or object in which a change would be, and the key, if it watches one entry.
    container: Any = None
    key: Any = MISSING
    # Whether its change may be no more than the filling of a cache.
    is_filled: Callable[[], bool] = bool
    # What it holds now, by keys, and the way to set that.
    entries: Callable[[], dict[Any, Any]] = dict
    fill: Callable[[dict[Any, Any]], None] = lambda entries: None

    def holds(self) -> bool:
        try:
            found = self.read()
        except (ValueError, BufferError):  # The cell is empty now, or the array no longer contiguous.
            return False
        return found is self.expected or (type(found) is type(self.expected) and _is_same_number(found, self.expected))


def _is_same_number(a: Any, b: Any) -> bool:
    return type(a) in (int, float, complex, str, np.float64) and repr(a) == repr(b)


def _may_be_cached(key: Any, old: Any, new: Any) -> bool:
    """A number or a flag under a name is rather a setting."""
    is_setting = isinstance(key, str) and isinstance(new, int | float | complex | str)
    return new is old or ((old is MISSING or old is None) and not is_setting)


def _of_one(
    name: str, container: Any, key: Any, read: Callable[[], Any], value: Any, put: Callable[[Any], object]
) -> Probe:
    def entries() -> dict[Any, Any]:
        with suppress(ValueError):
            return {0: read()}
        return {}

    def fill(entries: dict[Any, Any]) -> None:
        put(entries[0])

    def is_filled() -> bool:
        return _may_be_cached(key, value, entries().get(0))

    return Probe(
        name,
        read,
        value,
        partial(put, value),
        container=container,
        key=key,
        is_filled=is_filled,
        entries=entries,
        fill=fill,
    )


def of_entry(name: str, mapping: Any, key: Any) -> Probe:
    def put(value: Any) -> None:
        if isinstance(mapping, dict):  # That of a class is read-only.
            mapping.pop(key, None) if value is MISSING else mapping.__setitem__(key, value)

    return _of_one(name, mapping, key, read := partial(mapping.get, key, MISSING), read(), put)


def of_attribute(name: str, owner: Any, attribute: str) -> Probe:
    def put(value: Any) -> None:
        object.__delattr__(owner, attribute) if value is MISSING else object.__setattr__(owner, attribute, value)

    return _of_one(name, owner, attribute, read := partial(getattr, owner, attribute, MISSING), read(), put)


def is_empty(cell: CellType) -> bool:
    return cell == CellType()


def of_cell(name: str, cell: CellType) -> Probe:
    with suppress(ValueError):
        put = partial(setattr, cell, "cell_contents")
        return _of_one(name, cell, name, partial(getattr, cell, "cell_contents"), cell.cell_contents, put)
    return Probe(name, lambda: is_empty(cell), True, partial(delattr, cell, "cell_contents"), container=cell, key=name)


def of_length(name: str, mapping: Any, cls: type = object) -> Probe:
    """A new attribute may hide that of a class."""
    known = set(mapping)

    def added() -> dict[Any, Any]:
        return {key: value for key, value in mapping.items() if key not in known}

    def restore() -> None:
        for key in added():
            del mapping[key]

    def is_filled() -> bool:
        new = ((key, x) for key, x in added().items() if not isinstance(getattr(cls, key, None), cached_property))
        return len(mapping) >= len(known) and all(_may_be_cached(key, getattr(cls, key, None), x) for key, x in new)

    # Equal lengths are the same object only while they are small.
    read = mapping.__len__ if len(known) <= _SMALL else lambda: len(mapping) == len(known)
    return Probe(
        name,
        read,
        read(),
        restore,
        container=mapping,
        is_filled=is_filled,
        entries=added,
        fill=lambda new: mapping.update(new),
    )


def of_items(name: str, container: Any) -> Probe:
    """Of a list, a set or a deque."""
    items = list(container)

    def is_same() -> bool:
        return len(container) == len(items) and all(map(operator.is_, container, items))

    def fill(entries: dict[Any, Any]) -> None:
        container.clear()
        (container.update if isinstance(container, set) else container.extend)(entries.values())

    restore = partial(fill, dict(enumerate(items)))
    return Probe(
        name,
        is_same,
        True,
        restore,
        holder=container,
        container=container,
        entries=lambda: dict(enumerate(container)),
        fill=fill,
    )


def of_dict(name: str, mapping: dict[Any, Any]) -> Probe:
    saved = dict(mapping.items())

    def is_same() -> bool:
        same_keys = len(mapping) == len(saved) and all(map(operator.is_, mapping, saved))
        return same_keys and all(map(operator.is_, mapping.values(), saved.values()))

    def fill(entries: dict[Any, Any]) -> None:
        mapping.clear()
        mapping.update(entries)

    def is_filled() -> bool:
        return saved.keys() <= mapping.keys() and all(_may_be_cached(k, saved.get(k), x) for k, x in mapping.items())

    restore = partial(fill, saved)
    return Probe(
        name,
        is_same,
        True,
        restore,
        holder=mapping,
        container=mapping,
        is_filled=is_filled,
        entries=mapping.copy,
        fill=fill,
    )


def of_contents(name: str, read: Callable[[], Any], is_cache: bool = False) -> Probe:
    saved = read()
    return Probe(name, lambda: read() == saved, True, is_filled=lambda: is_cache)


def of_form(name: str, array: np.ndarray) -> Probe:
    shape, dtype = array.shape, array.dtype
    return Probe(name, lambda: array.shape == shape and array.dtype is dtype, True)


def of_ndarray(name: str, array: np.ndarray) -> Probe:
    """By bits, so NaN equals itself and 0.0 differs from -0.0. A `bytearray` compares with a buffer by `memcmp`."""
    shape, dtype, is_plain = array.shape, array.dtype, not array.dtype.hasobject and array.dtype.kind not in "mM"
    data = np.asarray(array)[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]
    data = data.T if data.flags.f_contiguous else data
    saved = bytearray(data.tobytes())
    is_same = partial(saved.__eq__, data) if is_plain and data.flags.c_contiguous else lambda: saved == data.tobytes()

    def restore() -> None:
        if is_plain and data.flags.writeable:
            data[...] = np.frombuffer(saved, data.dtype).reshape(data.shape)

    return Probe(name, lambda: is_same() and array.shape == shape and array.dtype is dtype, True, restore, array)


def of_array(name: str, x: Array) -> Probe:
    """While `saved` holds the data, a write must copy it first. So its identity tells, unless it is lent."""
    saved = as_new(x)

    def is_same() -> bool:
        if x._trace is not saved._trace or x._type != saved._type:
            return False
        if saved._resident is not None and x._resident is saved._resident:
            return True
        if x._host is saved._host and (x._host is not None or x._resident is None):
            return True
        return (data := x._data) is not None and data.tobytes() == saved._data.tobytes()  # type: ignore[union-attr]

    return Probe(name, is_same, True, array=x)


def of_generator(name: str, generator: Any) -> Probe:
    """Of NumPy's or Python's generators of random numbers."""
    saved = pickle.dumps(generator)

    def restore() -> None:
        earlier = pickle.loads(saved)
        with suppress(AttributeError):
            generator.setstate(earlier.getstate())
        with suppress(AttributeError):
            generator.set_state(earlier.get_state(legacy=False))
        with suppress(AttributeError):
            getattr(generator, "bit_generator", generator).state = getattr(earlier, "bit_generator", earlier).state

    return Probe(name, lambda: pickle.dumps(generator) == saved, True, restore)


def of_torch_generator(name: str, generator: Any) -> Probe:
    saved = generator.get_state()
    return Probe(name, lambda: bool(saved.equal(generator.get_state())), True, partial(generator.set_state, saved))
