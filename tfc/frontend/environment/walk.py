"""The state of a walk over all that a function can reach, and what it has found."""

from __future__ import annotations

import builtins
import collections
import sys
import types
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tfc.frontend.core.callers import Owner, owner_of, package_of
from tfc.frontend.environment import probes
from tfc.frontend.environment.deferred import Deferred
from tfc.frontend.environment.probes import MISSING, Probe

ATOMS = frozenset({int, float, complex, bool, str, bytes, types.NoneType, range, np.float64, np.int64, np.ufunc})
# Code that names none of these is taken to ask no clock, no source of entropy and no file.
WORLD = frozenset(
    {"time", "datetime", "timeit", "random", "secrets", "uuid", "urandom", "qmc", "default_rng", "rvs", "pathlib"}
    | {"open", "input", "load", "loadtxt", "genfromtxt", "fromfile", "read_text", "read_bytes", "read_csv", "loadmat"}
    | {"exists", "isfile", "is_file", "stat", "getsize", "getmtime", "listdir", "scandir", "iterdir", "glob"}
)
# Their code holds no parameters of the user's, and leads to thousands of functions.
KNOWN_LIBRARIES = frozenset(
    {"scipy", "jax", "torch", "numba", "sympy", "pandas", "quimb", "symmray", "autoray", "cotengra", "opt_einsum"}
    | {"einops", "dask", "distributed", "matplotlib", "tqdm", "rich", "_pytest", "hypothesis"}
)
# Their objects change all the time, and hold nothing that a computation reads.
SERVICES = frozenset({"dask", "distributed", "matplotlib", "tqdm", "rich", "_pytest", "hypothesis"})
_MAX_IN_LIBRARIES = 20_000
_HEAP_TYPE = 1 << 9


class Found(NamedTuple):
    name: str
    value: Any
    # Whether it was reached only through a library's own state.
    is_private: bool


def is_written_in_python(cls: type) -> bool:
    return bool(cls.__flags__ & _HEAP_TYPE)


class Walk:
    def __init__(self, reads_arrays: bool, deferred: Deferred) -> None:
        self.reads_arrays, self.deferred = reads_arrays, deferred
        self.meets_traced = self.meets_numpy = self.may_write = False
        self.probes: list[Probe] = []
        self.generators: list[Probe] = []
        # The registered containers of libraries. Their attributes are private, so they change only as wholes.
        self.wholes: list[Found] = []
        # A generator of the user's, and whether the user's code may read the state of one without moving it.
        self.users_generator, self.may_peek = "", False
        self.may_ask_the_world = self.may_miss_attributes = self.compares_with_bools = False
        # What the function may read and nothing can watch, such as an iterator.
        self.unwatched = ""
        self.iterator, self.calls_next = "", False
        # The lists that are only appended to, each with its name and its length.
        self.logs: list[tuple[str, list[Any], int]] = []
        # The classes that code may call, as opposed to those of the instances that it reaches.
        self.called_classes: list[type] = []
        self.may_call_any_class = False
        # The built-ins that need stand-ins, each with the globals of a module that uses it.
        self.built_ins: dict[Hashable, tuple[dict[str, Any], str]] = {}
        # The attributes that any of the code names, and those that the user's does.
        self.attributes, self.users_attributes = {"__call__"}, {"__call__"}
        self.users_packages: set[str] | None = None
        self.library_functions = 0
        self.pending = collections.deque[Found]()
        # What has attributes, each with those that have been followed.
        self.holders: list[tuple[Found, set[str]]] = []
        self._seen: dict[Hashable, Any] = {}
        self._in_libraries = 0

    def is_new(self, key: Hashable, held: Any) -> bool:
        is_new = key not in self._seen
        self._seen[key] = held  # So that its identity is not used again.
        return is_new

    def add(self, name: str, value: Any, is_private: bool) -> None:
        if type(value) not in ATOMS and value is not MISSING:
            self._in_libraries += is_private
            if issubclass(type(value), type) and not is_private:
                self.called_classes.append(value)
            if is_private and self._in_libraries > _MAX_IN_LIBRARIES:
                self.unwatched = f"more of a library's state than can be watched, through {name}"
            else:
                self.pending.append(Found(name, value, is_private))

    def add_class(self, cls: type, is_private: bool) -> None:
        """That of an instance, or a base."""
        self.pending.append(Found(cls.__name__, cls, is_private))

    def keep(self, probe: Probe, is_private: bool) -> Any:
        """Returns the value that the probe has read."""
        probe.is_private = is_private and probe.array is None
        self.probes.append(probe)
        return probe.expected

    def keep_once(self, probe: Probe, holder: Any, key: Hashable, is_private: bool) -> Any:
        probe.holder = holder
        return self.keep(probe, is_private) if self.is_new((id(holder), key, is_private), holder) else probe.expected

    def entry(self, name: str, holder: Any, mapping: Any, key: Hashable, is_private: bool) -> Any:
        return self.keep_once(probes.of_entry(name, mapping, key), holder, key, is_private)

    def owner(self, namespace: Mapping[str, Any]) -> Owner:
        owner = owner_of(namespace)
        return Owner.USER if owner is Owner.LIBRARY and package_of(namespace) in (self.users_packages or ()) else owner

    def owner_of_class(self, cls: type) -> Owner:
        module = sys.modules.get(str(getattr(cls, "__module__", "")))
        # A class that `exec` makes without a module says that it is a built-in.
        is_users = module is None or (module is builtins and is_written_in_python(cls))
        return Owner.USER if is_users else self.owner(vars(module))
