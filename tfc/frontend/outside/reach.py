"""Finding all that a function can read from outside, without running it.

The walk follows the names in the bytecode, from function to function. Which object an attribute is read from is often
known only at run time, so each attribute that any of the code names is watched on every object that it reaches.
"""

from __future__ import annotations

import array
import builtins
import collections
import contextvars
import dataclasses
import functools
import importlib.util
import io
import random
import sys
import threading
import types
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tfc.frontend.array import Array
from tfc.frontend.callers import Owner, owner_of, package_of
from tfc.frontend.outside import probes
from tfc.frontend.outside.bytecode import Chain, names_in
from tfc.frontend.outside.exact_types import Type
from tfc.frontend.outside.probes import MISSING, Probe
from tfc.frontend.static import KeyedByIdentity

_ATOMS = frozenset({int, float, complex, bool, str, bytes, types.NoneType, range, np.float64, np.int64, np.ufunc})
_GENERATORS = (
    random.Random,
    np.random.Generator,
    np.random.RandomState,
    np.random.BitGenerator,
    np.random.SeedSequence,
)
# With any of these, code may read an attribute that it does not name.
_REFLECTION = frozenset({"getattr", "hasattr", "vars", "__dict__", "asdict", "astuple", "attrgetter", "methodcaller"})
# With these it may read any global.
_EVALUATION = frozenset({"eval", "exec", "globals", "__import__", "import_module"})
# Code that names none of these is taken to call no clock, no source of entropy and no file.
_WORLD = frozenset(
    {"time", "datetime", "timeit", "random", "secrets", "uuid", "urandom", "qmc", "default_rng", "rvs"}
    | {"open", "input", "load", "loadtxt", "genfromtxt", "fromfile", "read_text", "read_bytes", "read_csv", "loadmat"}
)
_LIBRARIES = frozenset({"scipy", "quimb", "symmray", "autoray", "cotengra", "opt_einsum", "einops", "torch", "dask"})
_HEAP_TYPE = 1 << 9
_FORM = ("shape", "ndim", "size", "dtype")
# An object of a library may lead to all of that library's state.
_MAX_IN_LIBRARY = 4000


class Reach:
    def __init__(self, roots: Sequence[Any], reads_arrays: bool = True) -> None:
        self._reads_arrays = reads_arrays
        self.probes: list[Probe] = []
        self.generators: list[Probe] = []
        self.may_ask_the_world = False
        # What it may read and nothing can watch, such as an iterator.
        self.unwatched = ""
        # The globals of the modules that test the type of a value.
        self.testing_types: dict[int, dict[str, Any]] = {}
        self._own_packages: set[str] = set()
        self._attributes, self._users_attributes = {"__call__"}, {"__call__"}
        self._seen: dict[Any, Any] = {}
        self._holders: list[tuple[str, Any, bool, set[str]]] = []
        self._in_library = 0
        self._pending = collections.deque(("an argument", root, False) for root in roots)
        self._is_first_function = True
        while self._pending:
            while self._pending:
                self._visit(*self._pending.popleft())
            for holder in self._holders:
                self._follow_attributes(*holder)

    def _is_new(self, key: Any, held: Any) -> bool:
        is_new = key not in self._seen
        self._seen[key] = held  # So that its identity is not used again.
        return is_new

    def _keep(self, probe: Probe, is_private: bool) -> Any:
        probe.is_private = is_private and probe.array is None
        self.probes.append(probe)
        return probe.expected

    def _entry(self, name: str, owner: Any, mapping: Any, key: Any, is_private: bool) -> Any:
        probe = probes.of_entry(name, mapping, key)
        return self._keep(probe, is_private) if self._is_new((id(owner), key), owner) else probe.expected

    def _add(self, name: str, value: Any, is_private: bool) -> None:
        if type(value) not in _ATOMS and value is not MISSING:
            self._in_library += is_private
            if not is_private or self._in_library < _MAX_IN_LIBRARY:
                self._pending.append((name, value, is_private))

    def _owner(self, namespace: Mapping[str, Any]) -> Owner:
        owner = owner_of(namespace)
        return Owner.USER if owner is Owner.LIBRARY and package_of(namespace) in self._own_packages else owner

    def _owner_of_class(self, cls: type) -> Owner:
        module = sys.modules.get(str(getattr(cls, "__module__", "")))
        is_users = module is None or (module is builtins and _is_written_in_python(cls))
        return Owner.USER if is_users else self._owner(vars(module))

    def _visit(self, name: str, value: Any, is_private: bool) -> None:
        kind = type(value)
        if kind in _ATOMS or not self._is_new(id(value), value):
            return
        if issubclass(kind, Array | np.ndarray) and not self._reads_arrays:
            return
        if issubclass(kind, Array):
            self._keep(probes.of_array(name, value), is_private)
        elif issubclass(kind, np.ndarray):
            self._keep(probes.of_ndarray(name, value), is_private)
            for item in value.flat if value.dtype == object else ():
                self._add(name, item, is_private)
        elif kind is types.FunctionType:
            self._visit_function(value, is_private)
        elif issubclass(kind, _GENERATORS):
            self._visit_generator(name, value)
        elif issubclass(kind, types.ModuleType):
            self.may_ask_the_world |= value.__name__.rpartition(".")[2] in _WORLD
            self._holders.append((value.__name__, value, is_private, set()))
        else:
            for part in self._parts(name, value, is_private):
                self._add(name, part, is_private)
            self._visit_object(name, value, is_private)

    def _visit_generator(self, name: str, generator: Any) -> None:
        if isinstance(generator, random.SystemRandom):
            self.may_ask_the_world = True
        else:
            self.generators.append(probes.of_generator(name, generator))

    def _parts(self, name: str, value: Any, is_private: bool) -> Iterator[Any]:
        """What a container or a wrapper of Python's holds."""
        kind = type(value)
        if issubclass(kind, dict):
            self._keep(probes.of_dict(name, value), is_private)
            yield from list(value.values())
        elif issubclass(kind, list | set | collections.deque):
            self._keep(probes.of_items(name, value), is_private)
            yield from list(value)
        elif issubclass(kind, tuple | frozenset):
            yield from value
        elif kind is types.MappingProxyType:
            yield from (self._entry(name, value, value, key, is_private) for key in value)
        elif issubclass(kind, functools.partial):
            yield from (value.func, value.args, value.keywords)
        elif kind in (types.MethodType, types.BuiltinFunctionType, types.MethodWrapperType):
            self.may_ask_the_world |= getattr(value, "__name__", "") in _WORLD
            yield from (value.__self__, getattr(value, "__func__", None))
        elif issubclass(kind, property):
            yield from (value.fget, value.fset)
        elif issubclass(kind, staticmethod | classmethod):
            yield value.__func__
        elif issubclass(kind, functools.cached_property | functools.partialmethod | functools.singledispatchmethod):
            yield vars(value)
        elif kind is weakref.ref:
            yield value()
        elif kind is contextvars.ContextVar:
            yield self._keep(Probe(name, functools.partial(value.get, MISSING), value.get(MISSING)), is_private)
        elif issubclass(kind, bytearray | array.array | memoryview):
            self._keep(probes.of_contents(name, functools.partial(bytes, value)), is_private)
        elif issubclass(kind, KeyedByIdentity):
            yield from (self._entry(name, value, vars(value), key, is_private) for key in value.watched)
            yield from value.rules_in_use()

    def _visit_object(self, name: str, value: Any, is_private: bool) -> None:
        kind = type(value)
        cls = value if issubclass(kind, type) else kind
        module = str(getattr(cls, "__module__", ""))
        self.may_ask_the_world |= module in _WORLD or module == "pathlib"
        if module.partition(".")[0] == "tfc":
            return
        if issubclass(kind, io.IOBase):
            if not is_private and not self._attributes.isdisjoint(("read", "readline", "readlines")):
                self.unwatched = f"the file {name}"
        elif issubclass(kind, Iterator) and not is_private:
            self.unwatched = f"the iterator {name}"
        elif module == "torch._C" and kind.__name__ == "Generator":
            self.generators.append(probes.of_torch_generator(name, value))
        elif module.startswith(("torch", "pandas")) and hasattr(kind, "__array__"):
            with suppress(TypeError, RuntimeError):  # It is on a GPU, and tfc cannot read it either.
                self._keep(probes.of_contents(name, functools.partial(_bytes_of, value)), is_private)
        elif module != "builtins" or _is_written_in_python(cls):
            self._holders.append((name, value, is_private, set()))

    def _visit_function(self, function: types.FunctionType, is_private: bool) -> None:
        namespace, name = function.__globals__, function.__name__
        if self._is_first_function and owner_of(namespace) is not Owner.PLATFORM:
            # The package of the function that is traced is the user's, though it may be installed.
            self._is_first_function = False
            self._own_packages |= {package_of(namespace)} - _LIBRARIES
        owner, cells = self._owner(namespace), dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
        self.may_ask_the_world |= name in _WORLD or package_of(namespace) in _WORLD
        if owner is Owner.PLATFORM:  # It may wrap a function of the user's.
            for variable, cell in cells.items():
                with suppress(ValueError):
                    self._add(variable, cell.cell_contents, True)
            return
        is_private = owner is Owner.LIBRARY
        self._keep(probes.of_attribute(name, function, "__code__"), is_private)
        for attribute in ("__defaults__", "__kwdefaults__"):
            if getattr(function, attribute) is not None:
                defaults = self._keep(probes.of_attribute(name, function, attribute), is_private)
                self._add(f"a default of {name}", defaults, is_private)
        if vars(function):
            self._holders.append((name, function, is_private, set()))
        names = names_in(function.__code__)
        used = names.attributes.union(chain.name for chain in names.chains if not chain.is_free)
        self._attributes |= names.attributes
        if owner is Owner.USER:
            self._users_attributes |= names.attributes | (used & _REFLECTION)
            self.may_ask_the_world |= not used.isdisjoint(_WORLD)
            if names.compares_types and namespace.get("type", Type) is Type:
                self.testing_types[id(namespace)] = namespace
        for chain in names.chains:
            if chain.name == "type" and id(namespace) in self.testing_types and not chain.is_free:
                continue
            if chain.is_free:
                value = self._keep_once(probes.of_cell(chain.name, cells[chain.name]), cells[chain.name], is_private)
            else:
                value = self._entry(chain.name, namespace, namespace, chain.name, is_private)
            if owner is Owner.USER and chain.name in _EVALUATION and value is MISSING:
                self.unwatched = f"any global, by {chain.name}"
            self._follow(chain, value, is_private)
        for module, level in names.imports:
            self._visit_import(module, level, namespace, is_private)

    def _keep_once(self, probe: Probe, owner: Any, is_private: bool) -> Any:
        return self._keep(probe, is_private) if self._is_new((id(owner),), owner) else probe.expected

    def _visit_import(self, module: str, level: int, namespace: dict[str, Any], is_private: bool) -> None:
        with suppress(ImportError):
            parts = importlib.util.resolve_name("." * level + module, namespace.get("__package__")).split(".")
            self.may_ask_the_world |= not is_private and not _WORLD.isdisjoint(parts)
            for end in range(len(parts) * (not is_private)):
                name = ".".join(parts[: end + 1])
                self._add(name, self._entry(name, sys.modules, sys.modules, name, is_private), is_private)

    def _follow(self, chain: Chain, value: Any, is_private: bool) -> None:
        """Only the entries on the way are watched, and then all of what the chain ends at."""
        name = chain.name
        for is_attribute, key in chain.links:
            kind = type(value)
            if is_attribute and ((kind is list and key == "append") or (kind is np.ndarray and key in _FORM)):
                # A list that is only appended to is a log. Like `print`, it gives the function nothing.
                if kind is np.ndarray:
                    self._keep(probes.of_form(name, value), is_private)
                return
            if is_attribute and kind is types.ModuleType and key in vars(value):
                self.may_ask_the_world |= not is_private and value.__name__ in _WORLD
                is_fixed = self._owner(vars(value)) is Owner.PLATFORM and _is_code(vars(value)[key])
                name = f"{name}.{key}"
                value = vars(value)[key] if is_fixed else self._entry(name, value, vars(value), key, is_private)
            elif not is_attribute and kind is dict and type(key) in _ATOMS:
                name = f"{name}[{key!r}]"
                value = self._entry(name, value, value, key, is_private)
            else:
                break
        self._add(name, value, is_private)

    def _follow_attributes(self, name: str, holder: Any, is_private: bool, done: set[str]) -> None:
        """Of a module, a class or an instance, those that the code so far may read."""
        kind, is_reflective = type(holder), not self._users_attributes.isdisjoint(_REFLECTION)
        if issubclass(kind, types.ModuleType):
            is_users = self._owner(vars(holder)) is Owner.USER
            wanted = set(vars(holder)) if is_users and is_reflective else self._users_attributes & vars(holder).keys()
            for key in _unseen(() if is_private else wanted, done):
                if not key.startswith("__") and (is_users or not isinstance(vars(holder)[key], types.ModuleType)):
                    self._add(f"{name}.{key}", self._entry(f"{name}.{key}", holder, vars(holder), key, False), False)
            return
        if issubclass(kind, type):
            self._follow_class(holder, is_reflective, done)
            return
        owner, stored = self._owner_of_class(kind), _stored_names(holder)
        is_opaque = owner is Owner.LIBRARY or (
            owner is Owner.PLATFORM and (callable(holder) or isinstance(holder, Mapping))
        )
        wanted = stored if is_opaque or is_reflective or dataclasses.is_dataclass(kind) else stored & self._attributes
        if not done:
            done.add("")
            self._add(kind.__name__, kind, is_private)
            if hasattr(holder, "__dict__") and not issubclass(kind, threading.local):
                self._keep(probes.of_length(f"the attributes of {name}", vars(holder)), is_private or is_opaque)
        for key in _unseen(wanted, done):
            label, is_hidden = f"{name}.{key}", is_private or (is_opaque and key not in self._users_attributes)
            if key in getattr(holder, "__dict__", ()) and not issubclass(kind, threading.local):
                self._add(label, self._entry(label, holder, vars(holder), key, is_hidden), is_hidden)
            else:
                self._add(label, self._keep(probes.of_attribute(label, holder, key), is_hidden), is_hidden)

    def _follow_class(self, cls: type, is_reflective: bool, done: set[str]) -> None:
        if not done:
            done.add("")
            for base in cls.__bases__:
                self._add(base.__name__, base, False)
            if self._owner_of_class(cls) is Owner.USER:
                self._keep(probes.of_length(f"the attributes of {cls.__name__}", vars(cls)), True)
        if (owner := self._owner_of_class(cls)) is Owner.PLATFORM:
            return
        members, is_private = vars(cls), owner is Owner.LIBRARY
        if is_private:
            wanted = self._users_attributes & members.keys()
        else:  # Operators and other protocols call methods that no code names.
            special = {
                key
                for key, member in members.items()
                if key.startswith("__") and isinstance(member, types.FunctionType)
            }
            plain = {key for key in members if not key.startswith("__")}
            wanted = special | (plain if is_reflective else plain & self._attributes)
        for key in _unseen(wanted, done):
            label = f"{cls.__name__}.{key}"
            self._add(label, self._entry(label, cls, members, key, is_private), is_private)


def _unseen(names: Any, done: set[str]) -> list[str]:
    new = [name for name in names if name not in done and isinstance(name, str)]
    done.update(new)
    return new


def _is_written_in_python(cls: type) -> bool:
    """A class that `exec` makes without a module says that it is a built-in."""
    return bool(cls.__flags__ & _HEAP_TYPE)


def _is_code(value: Any) -> bool:
    return callable(value) or isinstance(value, types.ModuleType)


def _stored_names(instance: Any) -> set[str]:
    slots = (key for cls in type(instance).__mro__ if "__slots__" in vars(cls) for key in _slots_of(cls))
    return {*getattr(instance, "__dict__", ()), *slots}


def _slots_of(cls: type) -> Iterator[str]:
    return (key for key, member in vars(cls).items() if type(member) is types.MemberDescriptorType)


def _bytes_of(foreign: Any) -> tuple[Any, bytes]:
    data = np.asarray(foreign.detach().resolve_conj() if hasattr(foreign, "detach") else foreign)
    return (data.dtype, data.shape), data.tobytes()
