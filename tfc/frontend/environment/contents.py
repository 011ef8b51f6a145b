"""What the walk does at each kind of value: arrays, generators, containers, and Python's wrappers of functions."""

from __future__ import annotations

import array
import collections
import contextvars
import functools
import gc
import io
import operator
import random
import types
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.dispatch import Operators
from tfc.frontend.core.pytrees import registration_of
from tfc.frontend.core.static import KeyedByIdentity
from tfc.frontend.environment import probes
from tfc.frontend.environment.probes import MISSING, Probe
from tfc.frontend.environment.walk import WORLD, Found, Walk, is_written_in_python

_GENERATORS = (
    random.Random,
    np.random.Generator,
    np.random.RandomState,
    np.random.BitGenerator,
    np.random.SeedSequence,
)
_METHODS = (types.MethodType, types.BuiltinFunctionType, types.MethodWrapperType)
_VIEWS_OF_DICTS = tuple(map(type, ({}.keys(), {}.values(), {}.items())))
_CACHED = type(functools.cache(abs))


def visit_contents(walk: Walk, found: Found) -> None:
    name, value, is_private = found
    kind = type(value)
    walk.meets_traced |= issubclass(kind, Operators) and getattr(value, "_trace", True) is not None
    if issubclass(kind, Array | np.ndarray):
        walk.meets_numpy |= issubclass(kind, np.ndarray)
        if walk.reads_arrays and walk.is_new(id(value), value):
            walk.keep((probes.of_array if issubclass(kind, Array) else probes.of_ndarray)(name, value), is_private)
            for item in value.flat if value.dtype == object else ():
                walk.add(name, item, is_private)
            if issubclass(kind, np.ma.MaskedArray):
                walk.add(name, walk.entry(f"{name}.mask", value, vars(value), "_mask", is_private), is_private)
    elif issubclass(kind, random.SystemRandom):
        walk.may_ask_the_world = True
    elif issubclass(kind, _GENERATORS):
        walk.generators.append(probes.of_generator(name, value))
        walk.users_generator = walk.users_generator if is_private else name
    elif issubclass(kind, types.ModuleType):
        walk.may_ask_the_world |= not is_private and value.__name__.rpartition(".")[2] in WORLD
        walk.holders.append((found._replace(name=value.__name__), set()))
    else:
        for part in _parts(walk, found):
            walk.add(name, part, is_private)
        _visit_object(walk, found)


def _parts(walk: Walk, found: Found) -> Iterator[Any]:
    name, value, is_private = found
    kind = type(value)
    if issubclass(kind, dict):
        walk.keep(probes.of_dict(name, value), is_private)
        yield from list(value.values())
    elif issubclass(kind, list | set | collections.deque):
        walk.keep(probes.of_items(name, value), is_private)
        yield from list(value)
    elif issubclass(kind, tuple | frozenset):
        yield from value
    elif kind is types.MappingProxyType:
        yield from (walk.entry(name, value, value, key, is_private) for key in value)
    elif issubclass(kind, functools.partial):
        yield from (value.func, value.args, value.keywords or None)
    elif kind in _METHODS:
        walk.may_ask_the_world |= not is_private and getattr(value, "__name__", "") in WORLD
        yield from (value.__self__, getattr(value, "__func__", None))
    elif issubclass(kind, property):
        yield from (value.fget, value.fset)
    elif issubclass(kind, staticmethod | classmethod):
        walk.may_call_any_class |= issubclass(kind, classmethod) and not is_private
        yield value.__func__
    elif issubclass(kind, functools.cached_property | functools.partialmethod | functools.singledispatchmethod):
        yield value.func
    elif kind is _CACHED and not is_private:
        # What it has returned may be changed in place.
        walk.keep(probes.of_contents(name, lambda: value.cache_info()[1:], is_cache=True), is_private)
        held = (each.values() if type(each) is dict else [each] for each in gc.get_referents(value))
        yield from (each for group in held for each in group if isinstance(each, np.ndarray | Array | tuple | list))
    elif kind in _VIEWS_OF_DICTS:
        yield from gc.get_referents(value)
    elif kind in (operator.attrgetter, operator.methodcaller) and not is_private:
        walk.users_attributes.add(kind.__name__)
    elif issubclass(kind, np.void):
        walk.keep(probes.of_contents(name, value.tobytes), is_private)
    elif kind is weakref.ref:
        yield value()
    elif kind is contextvars.ContextVar:
        yield walk.keep(Probe(name, functools.partial(value.get, MISSING), value.get(MISSING)), is_private)
    elif issubclass(kind, bytearray | array.array | memoryview):
        walk.keep(probes.of_contents(name, functools.partial(bytes, value)), is_private)
    elif issubclass(kind, KeyedByIdentity):
        yield from (walk.entry(name, value, vars(value), key, is_private) for key in value.watched)
        yield from value.rules_in_use()


def _visit_object(walk: Walk, found: Found) -> None:
    name, value, is_private = found
    kind = type(value)
    cls = value if issubclass(kind, type) else kind
    module = str(getattr(cls, "__module__", ""))
    walk.may_ask_the_world |= not is_private and module in WORLD
    if module.partition(".")[0] == "tfc" and not issubclass(kind, KeyedByIdentity):
        return
    if (registration := registration_of(kind)) and registration.take_over:
        walk.wholes.append(found)
    if issubclass(kind, io.IOBase):
        if not is_private and not walk.attributes.isdisjoint(("read", "readline", "readlines")):
            walk.unwatched = f"the file {name}"
    elif issubclass(kind, Iterator) and not is_private:
        walk.unwatched = walk.iterator = f"the iterator {name}"
    elif module == "torch._C" and kind.__name__ == "Generator":
        walk.generators.append(probes.of_torch_generator(name, value))
    elif module.startswith(("torch", "pandas")) and hasattr(kind, "__array__"):
        with suppress(TypeError, RuntimeError):  # It is on a GPU, where tfc cannot read it either.
            walk.keep(probes.of_contents(name, functools.partial(_bytes_of, value)), False)
    elif module != "builtins" or is_written_in_python(cls):
        walk.holders.append((found, set()))


def _bytes_of(foreign: Any) -> tuple[Any, bytes]:
    data = np.asarray(foreign.detach().resolve_conj() if hasattr(foreign, "detach") else foreign)
    return (data.dtype, data.shape), data.tobytes()
